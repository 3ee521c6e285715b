expect_lasso_optimal <- function(fit, x, y, w = rep(1, length(y)), scales = column_sd(x, w)) {
  intercept <- fit$problem$intercept
  design <- if (intercept) cbind(1, x) else x
  for (k in seq_along(fit$lambda)) {
    penalty <- c(if (intercept) 0, sum(w) * fit$lambda[k] * scales)
    expect_equal(
      lasso_objective(design, y, fit$tau, coef(fit)[, k], penalty, w),
      by_lp(design, y, fit$tau, w, penalty)$loss,
      tolerance = 1e-9
    )
  }
}

test_that("the lasso is the linear program's, with true zeros", {
  d <- sparse_truth()
  fit <- rq_path(d$x, d$y, 0.71, c(0.2, 0.1, 0.02), standardize = FALSE)
  for (k in 1:3) {
    want <- by_lp(cbind(1, d$x), d$y, 0.71, penalty = c(0, rep(60 * fit$lambda[k], 90)))$coef
    expect_equal(unname(coef(fit)[, k]), want)
    expect_identical(unname(coef(fit)[, k] == 0), abs(want) < 1e-10)
  }
})

test_that("weights, units, factors and a dropped intercept are honoured", {
  d <- sparse_truth(40, 30)
  x <- sweep(d$x, 2, 10^seq(-3, 3, length.out = 30), "*")
  lambda <- c(0.15, 0.03)
  expect_lasso_optimal(rq_path(x, d$y, 0.3, lambda, weights = d$w), x, d$y, d$w)
  expect_lasso_optimal(rq_path(x, d$y, 0.3, lambda, intercept = FALSE), x, d$y)
  factors <- rep(c(0, 1, 2), 10)
  fit <- rq_path(x, d$y, 0.3, lambda, penalty.factor = 5 * factors)
  expect_lasso_optimal(fit, x, d$y, scales = column_sd(x) * factors)
  expect_true(all(coef(rq_path(x, d$y, penalty.factor = c(Inf, rep(1, 29))))["V1", ] == 0))
})

test_that("ties, repeated and constant columns leave the lasso exact", {
  for (seed in 1:6) {
    d <- sparse_truth(30, 40, seed)
    x <- cbind(d$x > 0.5, d$x[, 1:2] > 0.5, 1) + 0
    y <- pmax(0, round(d$y - seed / 2))
    expect_lasso_optimal(rq_path(x, y, 0.5, c(0.2, 0.05, 0.001, 0)), x, y)
  }
})

test_that("tall and ill-conditioned problems, which go to the core, are certified", {
  d <- sparse_truth(13000, 8)
  powers <- outer(seq(10, 11, length.out = 200), 1:6, "^")
  for (case in list(list(d$x, d$y, 0.01), list(powers, d$y[1:200], 1e-11))) {
    x <- case[[1]]
    b <- coef(rq_path(x, case[[2]], 0.5, case[[3]]))
    rows <- cbind(0, diag(2 * nrow(x) * case[[3]] * column_sd(x)))
    expect_optimal(rbind(cbind(1, x), rows), c(case[[2]], numeric(ncol(x))), 0.5, b[, 1])
  }
})

test_that("the default sequence starts where the first column comes in", {
  d <- sparse_truth(61)
  for (loss in c("quantile", "expectile")) {
    fit <- rq_path(d$x, d$y, 0.4, loss = loss)
    expect_identical(rq_path(d$x, d$y, 0.4, fit$lambda[1] * c(1, 0.999), loss = loss)$df, 0:1)
    expect_lte(max(utils::head(fit$df, -1)), 30)
  }
  expect_identical(rq_path(d$x, rep(2, 61))$df, 0L)
  expect_identical(rq_path(d$x, d$y, lambda = c(0.1, 0.3, 0.1))$lambda, c(0.1, 0.3, 0.1))
})

test_that("expectile paths meet their optimality conditions", {
  d <- sparse_truth()
  group <- rep(1:30, 3)
  for (alpha in c(1, 0.4, 0)) {
    for (g in list(seq_len(90), group)) {
      b <- coef(rq_path(
        d$x, d$y, 0.8, 0.1, "lasso", FALSE, "expectile",
        weights = d$w, alpha = alpha, group = g
      ))[, 1]
      r <- drop(d$y - cbind(1, d$x) %*% b)
      gradient <- drop(crossprod(cbind(1, d$x), 2 * d$w * abs(0.8 - (r < 0)) * r)) / sum(d$w)
      size <- sqrt(ave(b[-1]^2, g, FUN = sum))
      is_lasso <- alpha == 1 && !anyDuplicated(g)
      price <- 0.1 * sqrt(max(tabulate(g)))
      slope <- price * b[-1] * (alpha / size + 1 - alpha)
      imbalance <- c(gradient[1], (gradient[-1] - slope)[size > 0])
      expect_lt(max(abs(imbalance)), if (is_lasso) 1e-9 else 1e-6)
      expect_true(all(sqrt(ave(gradient[-1]^2, g, FUN = sum))[size == 0] <= alpha * price))
    }
  }
})

test_that("the elastic net and the group lasso are within their gap", {
  d <- sparse_truth(40, 12)
  design <- cbind(1, d$x)
  group <- rep(1:4, each = 3)
  # Each penalty lies above its tangents, so a linear program with many of them bounds the minimum.
  lower_bound <- function(b, norm, ridge, group) {
    size <- sqrt(ave(b[-1]^2, group, FUN = sum))
    tangent <- ifelse(size > 0, b[-1] * (norm / size + ridge), 0)
    kept <- c(TRUE, size > 0)
    found <- native_solve(design[, kept], d$y, -0.3, 0.7, -c(0, tangent)[kept])
    found$loss + sum(c(0, tangent)[kept] * found$coefficients) - ridge / 2 * sum(b[-1]^2)
  }
  objective <- function(b, norm, ridge, group) {
    lasso_objective(design, d$y, 0.7, b, 0) + norm * sum(sqrt(rowsum(b[-1]^2, group))) +
      ridge / 2 * sum(b[-1]^2)
  }
  enet <- rq_path(d$x, d$y, 0.7, 0.1, "enet", FALSE, gap = 1e-11)
  grouped <- rq_path(d$x, d$y, 0.7, 0.07, "group", FALSE, group = group, gap = 1e-11)
  for (case in list(list(enet, 2, 2, 1:12), list(grouped, 2.8 * sqrt(3), 0, group))) {
    b <- coef(case[[1]])[, 1]
    value <- do.call(objective, c(list(b), case[-1]))
    expect_lte(case[[1]]$gap, 1e-11)
    expect_equal(do.call(lower_bound, c(list(b), case[-1])), value, tolerance = 1e-5)
    nearby <- with_seed(1, replicate(200, b + rnorm(13, 0, 1e-3) * (b != 0 | runif(13) < 0.1)))
    expect_gte(min(apply(nearby, 2, objective, case[[2]], case[[3]], case[[4]])), value)
    expect_true(any(b == 0))
  }
  nearly <- rq_path(d$x, d$y, 0.7, 0.1, alpha = 1 - 1e-9)
  expect_equal(coef(nearly), coef(rq_path(d$x, d$y, 0.7, 0.1)), tolerance = 1e-5)
})

test_that("SCAD and MCP are fixed points of reweighting, and do not shrink large slopes", {
  d <- sparse_truth(80, 20)
  slopes <- list(
    scad = function(size) pmin(1, pmax(0, (3.7 - size / 0.12) / 2.7)),
    mcp = function(size) pmax(0, 1 - size / 0.12 / 3)
  )
  for (name in names(slopes)) {
    b <- unname(coef(rq_path(d$x, d$y, 0.4, 0.12, name, standardize = FALSE))[, 1])
    penalty <- c(0, 80 * 0.12 * slopes[[name]](abs(b[-1])))
    expect_equal(b, by_lp(cbind(1, d$x), d$y, 0.4, penalty = penalty)$coef)
    expect_identical(penalty[2:3], c(0, 0))
  }
  y <- d$y - d$x[, 2]
  b <- coef(rq_path(d$x, y, 0.5, 0.45, "scad", loss = "expectile"))[, 1]
  expect_equal(unname(b[b != 0]), unname(coef(lm(y ~ d$x[, 1:2]))))
})

test_that("the adaptive lasso is a weighted lasso that spares the true columns", {
  d <- sparse_truth(100, 10)
  fit <- rq_path(d$x, d$y, 0.5, 0.1, "adaptive")
  expect_lasso_optimal(fit, d$x, d$y, scales = column_sd(d$x) * fit$penalty$factors)
  expect_setequal(order(fit$penalty$factors)[1:2], 1:2)
})

test_that("sparse matrices, threads and instruction sets give the same path", {
  skip_if_not_installed("Matrix")
  d <- sparse_truth(300, 1500)
  x <- d$x * (abs(d$x) > 1)
  path <- function(x) coef(rq_path(x, d$y, 0.6, c(0.2, 0.1, 0.07), weights = d$w))
  want <- path(x)
  expect_equal(path(Matrix::Matrix(x, sparse = TRUE)), want)
  expect_identical(with_options(list(tauline.threads = 1), path(x)), want)
  expect_equal(with_options(list(tauline.kernels = "base"), path(x)), want)
})

test_that("screening columns on their rounded copy misses none, whatever their shape", {
  d <- sparse_truth(101, 1400)
  x <- cbind(d$x[, 1:400], exp(3 * d$x[, 401:800]), 1e9 + d$x[, 801:1100], d$x[, 1101:1400] > 2)
  lambda <- 0.25 * 0.9^(0:11)
  # A short path reads the columns themselves.
  want <- rq_path(x, d$y, 0.4, lambda[c(4, 8, 12)])$rho
  for (kernels in c("base", "avx2", "avx512")) {
    fit <- with_options(list(tauline.kernels = kernels), rq_path(x, d$y, 0.4, lambda))
    expect_equal(fit$rho[c(4, 8, 12)], want)
  }
})

test_that("formulas match matrices, and predict with levels, offsets and missing rows", {
  d <- toy()
  d$x[3] <- NA
  fit <- rq_path(y ~ x + g + offset(z), 0.3, d, weights = w, na.action = na.exclude, lambda = 0.02)
  used <- d[-3, ]
  x <- model.matrix(~ x + g, used)[, -1]
  expect_equal(coef(fit), coef(rq_path(x, used$y - used$z, 0.3, 0.02, weights = used$w)))
  expect_equal(predict(fit, d), fitted(fit))
  expect_equal(fitted(fit)[-3], c(cbind(1, x) %*% coef(fit) + used$z))
  expect_equal(c(residuals(fit) + fitted(fit))[-3], used$y)
  expect_equal(coef(update(fit, lambda = 0.05)), coef(fit, s = 0.05))
  grouped <- rq_path(data = toy(), formula = y ~ x + g, penalty = "group")
  expect_identical(coef(grouped)["gb", ] == 0, coef(grouped)["gc", ] == 0)
})

test_that("methods read a path", {
  d <- sparse_truth(60, 8)
  colnames(d$x) <- letters[1:8]
  fit <- rq_path(d$x, d$y, nlambda = 20)
  expect_equal(predict(fit, d$x[1:3, 8:1]), cbind(1, d$x[1:3, ]) %*% coef(fit))
  expect_equal(predict(fit, d$x[2, ]), predict(fit, d$x[2, , drop = FALSE]))
  expect_identical(unname(lengths(predict(fit, type = "nonzero"))), fit$df)
  table <- tidy.tauline_steps(fit)
  expect_equal(table$estimate, coef(fit)[coef(fit) != 0])
  expect_identical(unserialize(serialize(fit, NULL)), fit)
  expect_output(print(fit), "least BIC")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_silent(plot(fit, xvar = "norm"))
  expect_silent(plot(rq_choose(fit)))
})

test_that("bad input to a path is named", {
  d <- sparse_truth(20, 4)
  expect_error(rq_path(replace(d$x, 23, NA), d$y), "x[3, 2]", fixed = TRUE)
  expect_error(rq_path(d$x, d$y[-1]), "`y`")
  expect_error(rq_path(d$x), "response")
  expect_error(rq_path(d$x, d$y, lambda = -1), "`lambda`")
  expect_error(rq_path(d$x, d$y, penalty = "group"), "`group`")
  expect_error(rq_path(d$x, d$y, gamma = 3), "`gamma`")
  expect_error(rq_path(d$x, d$y, lamda = 1), "lamda")
  expect_error(predict(rq_path(d$x, d$y), d$x[, -1]), "4 columns")
  expect_error(coef(rq_path(d$x, d$y), s = "lambda.min"), "rq_cv")
})

test_that("quantreg's lasso and SCAD keep the halved penalty, levels and weights", {
  d <- toy()
  x <- cbind(1, d$x, d$z)
  fit <- rq(y ~ x + z, c(0.2, 0.9), d, weights = w, method = "lasso", lambda = 6)
  expect_s3_class(fit, "lassorqs")
  expect_equal(unname(coef(fit)[, 2]), by_lp(x, d$y, 0.9, d$w, c(0, 3, 3))$coef)
  for (start in c("rq", "lasso")) {
    b <- rq.fit.scad(x, 5 * d$y, 0.4, lambda = 2, start = start)$coefficients
    penalty <- c(0, pmin(1, pmax(0, (3.2 - abs(b[-1]) / 2) / 2.2)))
    expect_equal(b, by_lp(x, 5 * d$y, 0.4, penalty = penalty)$coef)
  }
  one <- rq(y ~ x + z, 0.4, d, method = "scad")
  expect_s3_class(one, "scadrq")
  expect_equal(coef(summary(one, se = "boot", R = 20))[, 1], coef(one))
})

test_that("LassoLambdaHat is the pivotal rule, and scales with the columns", {
  x <- cbind(1, sparse_truth(100, 20)$x)
  lambda <- LassoLambdaHat(x, R = 4000, tau = 0.3)
  scaled <- scale(x[, -1], scale = column_sd(x[, -1]))
  draws <- with_seed(1, replicate(4000, max(abs(crossprod(scaled, 0.3 - (runif(100) <= 0.3))))))
  expect_equal(lambda, 2 * quantile(draws, 0.95, names = FALSE) * column_sd(x), tolerance = 0.03)
  expect_equal(LassoLambdaHat(10 * x, R = 4000, tau = 0.3), 10 * lambda)
})

test_that("long paths on tall data, which pivot near the plane only, match the simplex", {
  d <- sparse_truth(4000, 6)
  cases <- list(
    list(x = d$x, y = d$y, w = d$w + 0),
    list(x = exp(2 * d$x), y = d$y, w = rep(1, 4000)),
    list(x = round(d$x), y = round(d$y), w = rep(1, 4000))
  )
  for (case in cases) {
    path <- rq_path(case$x, case$y, 0.3, weights = case$w, nlambda = 60, standardize = FALSE)
    x <- cbind(1, case$x)
    for (k in seq(3L, length(path$lambda), 8L)) {
      penalty <- c(0, rep(path$lambda[k] * sum(case$w), 6))
      whole <- native_solve(
        rbind(x, diag(7)), c(case$y, numeric(7)), c(-0.7 * case$w, -penalty),
        c(0.3 * case$w, penalty),
        solver = "simplex"
      )
      expect_equal(lasso_objective(x, case$y, 0.3, coef(path)[, k], penalty, case$w), whole$loss)
    }
  }
})

test_that("draws that are refitted together equal fits made one by one", {
  d <- sparse_truth(80, 3)
  w <- d$w + 1
  draws <- with_seed(1, matrix(rexp(80 * 3), 80))
  fitters <- list(list("lasso", lambda = 4), list("scad", lambda = 4), list("conquer", h = 1))
  for (options in fitters) {
    names(options)[1] <- "method"
    fit_under <- function(w) do.call(rq, c(list(d$y ~ d$x, c(0.3, 0.6), weights = w), options))
    one_by_one <- apply(draws, 2, function(draw) coef(fit_under(w * draw)))
    expect_equal(attr(refitter(fit_under(w)), "together")(draws), one_by_one, tolerance = 1e-3)
  }
})

test_that("a wild response changes no smooth penalty's fit, unless a column can reach it", {
  d <- sparse_truth(80, 6)
  fit <- function(size, x = d$x) {
    coef(rq_path(x, replace(d$y, 5, size), lambda = c(0.1, 0.01), penalty = "enet"))
  }
  for (size in c(1e12, 1e30)) expect_equal(fit(size), fit(100), tolerance = 1e-3)
  own <- cbind(d$x, seq_along(d$y) == 5)
  reached <- rq_path(own, replace(d$y, 5, 1e6), lambda = 0.01, penalty = "group", group = c(1, 1:6))
  expect_equal(predict(reached)[[5]], 1e6, tolerance = 1e-5)
})

test_that("a dominant column does not end the path", {
  d <- with_seed(1, data.frame(a = rnorm(100), b = rnorm(100), c = rnorm(100), e = rnorm(100)))
  chosen <- rq_choose(rq_path(I(1e5 * a + 2 * b + e) ~ a + b + c, data = d), "bic")
  expect_equal(coef(chosen)[[3]], 2, tolerance = 0.15)
})
