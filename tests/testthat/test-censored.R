lifetimes <- function(n, seed = 1) {
  with_seed(seed, {
    d <- data.frame(x = runif(n), limit = runif(n, 0, 7), w = sample(0:3, n, TRUE))
    d$time <- 1 + d$x + (1 + d$x) * rnorm(n)
    within(d, {
      y <- pmin(time, limit)
      event <- time < limit
    })
  })
}
sweep_of <- function(d, fitter = crq.fit.por, ...) fitter(cbind(1, d$x), d$y, d$event, ...)

test_that("Portnoy's path through every vertex is quantreg's", {
  skip_if_not_installed("quantreg")
  d <- lifetimes(80)
  theirs <- quantreg::crq.fit.por(cbind(one = 1, x = d$x), d$y, d$event, grid = "pivot")
  taus <- 1:7 / 10
  expect_equal(
    coef(sweep_of(d, grid = "pivot"), taus), quantreg::coef.crq(theirs, taus),
    tolerance = 1e-3, ignore_attr = TRUE
  )
})

test_that("one sample gives Kaplan-Meier, on tied times too, and stops where it does", {
  skip_if_not_installed("survival")
  d <- within(lifetimes(300), {
    event <- ceiling(time) <= pmin(ceiling(limit), 3)
    y <- pmin(ceiling(time), ceiling(limit), 3)
  })
  curve <- survival::survfit(survival::Surv(y, event) ~ 1, d)
  levels <- 1 - unique(curve$surv)
  middles <- (c(0, levels[-length(levels)]) + levels)[diff(c(0, levels)) > 0.05] / 2
  for (fit in list(
    crq(survival::Surv(y, event) ~ 1, data = d, grid = "pivot"),
    crq(survival::Surv(y, event) ~ 1, data = d),
    crq(survival::Surv(y, event) ~ 1, data = d, method = "PengHuang")
  )) {
    expect_equal(c(coef(fit, middles)), unname(quantile(curve, middles)$quantile), tolerance = 1e-7)
    expect_lt(abs(max(fit$sol["tau", ]) - max(levels)), 0.02)
    expect_true(is.na(coef(fit, 0.97)))
    expect_true(all(is.na(predict(fit, d[1:2, ], taus = 0.97))))
  }
})

test_that("without censoring Portnoy's estimator is the regression quantile", {
  d <- transform(lifetimes(101), event = TRUE)
  for (tau in c(0.1, 0.5, 0.93)) expect_optimal(cbind(1, d$x), d$y, tau, coef(sweep_of(d), tau))
})

test_that("each step of Peng-Huang solves its linear programme", {
  skip_if_not_installed("Rglpk")
  d <- lifetimes(70)
  x <- cbind(1, d$x)
  grid <- c(1e-3 / 70, 1:12 / 20)
  target <- c(0, 0)
  gone <- logical(70)
  want <- sapply(diff(-log(1 - c(0, grid))), function(hazard) {
    target <<- target + hazard * (colSums(x[!gone, ]) - target)
    b <- Rglpk::Rglpk_solve_LP(
      d$y[d$event], t(x[d$event, ]), c("==", "=="), target,
      bounds = list(upper = list(ind = seq_len(sum(d$event)), val = rep(1, sum(d$event))))
    )$auxiliary$dual
    gone <<- !d$event & d$y < drop(x %*% b)
    b
  })
  expect_equal(sweep_of(d, crq.fit.pen, grid = grid[-1])$sol[2:3, ], want, ignore_attr = TRUE)
})

test_that("the sweeps recover the truth that the naive fit misses", {
  d <- lifetimes(20000)
  truth <- rep(1 + qnorm(0.7), 2)
  for (fitter in list(crq.fit.por, crq.fit.pen)) {
    expect_lt(max(abs(coef(sweep_of(d, fitter), 0.7) - truth)), 0.12)
  }
  expect_gt(max(abs(coef(rq(y ~ x, 0.7, d)) - truth)), 0.3)
})

test_that("weights are repeats, units do not matter, and left censoring is the mirror image", {
  d <- lifetimes(150)
  grid <- 1:60 / 100
  for (fitter in list(crq.fit.por, crq.fit.pen)) {
    b <- coef(sweep_of(d, fitter, weights = d$w, grid = grid), 1:3 / 5)
    expect_equal(coef(sweep_of(d[rep(1:150, d$w), ], fitter, grid = grid), 1:3 / 5), b)
    scaled <- transform(d, x = x * 1e8, y = y * 1e-7)
    expect_equal(
      coef(sweep_of(scaled, fitter, weights = d$w * 1e-9, grid = grid), 1:3 / 5) * c(1e7, 1e15), b
    )
    left <- sweep_of(transform(d, y = -y), fitter, weights = d$w, grid = 1 - grid, ctype = "left")
    expect_equal(-coef(left, 4:2 / 5), b, ignore_attr = TRUE)
  }
})

test_that("offsets, aliased columns and missing values go through the formula layer", {
  skip_if_not_installed("survival")
  d <- lifetimes(200)
  d$x[1:3] <- NA
  plain <- crq(survival::Surv(y, event) ~ x, 0.4, d)
  fit <- crq(
    survival::Surv(y + 2 * x, event) ~ x + I(-x) + offset(2 * x), 0.4, d,
    na.action = na.exclude
  )
  expect_equal(unname(coef(fit)), c(unname(coef(plain)), NA))
  expect_length(fitted(fit), 200)
  expect_equal(coef(summary(fit)[[1]])[1:2, ], coef(summary(plain)[[1]]), tolerance = 1e-6)
})

test_that("summaries have quantreg's shape, and the same draws at any thread count", {
  skip_if_not_installed("survival")
  fit <- crq(survival::Surv(y, event) ~ x, data = lifetimes(200))
  expect_identical(dim(predict(fit, data.frame(x = 0:1))), c(2L, ncol(fit$sol)))
  with_seed(1, {
    before <- .Random.seed
    s <- summary(fit, taus = c(0.3, 0.5), R = 60)
    expect_identical(.Random.seed, before)
  })
  expect_s3_class(s, "summary.crqs")
  table <- coef(s[[2]])
  expect_identical(
    colnames(table), c("Value", "Lower Bd", "Upper Bd", "Std Error", "T Value", "Pr(>|t|)")
  )
  expect_equal(sqrt(diag(s[[2]]$cov)), table[, "Std Error"], ignore_attr = TRUE)
  expect_equal(coefficient_table(s)$conf.low[3:4], unname(table[, "Lower Bd"]))
  alone <- with_options(list(tauline.threads = 1), summary(fit, taus = c(0.3, 0.5), R = 60))
  expect_identical(coef(alone[[2]]), table)
  for (bmethod in c("jack", "xy-pair")) {
    other <- coef(summary(fit, taus = 0.5, bmethod = bmethod)[[1]])[, "Std Error"]
    expect_lt(max(abs(log(other / table[, "Std Error"]))), 0.5)
  }
})

test_that("boot.crq follows the seed and refits its samples", {
  d <- lifetimes(100)
  x <- cbind(1, d$x)
  grid <- 1:40 / 100
  drawn <- with_seed(2, {
    boot.crq(x, d$y, d$event, c(0.2, 0.4), "PH", R = 3, bmethod = "Bose", grid = grid)
  })
  first <- sweep_of(d, crq.fit.pen, weights = with_seed(2, rexp(100)), grid = grid)
  expect_identical(dim(drawn$A), c(2L, 2L, 3L))
  expect_equal(drawn$A[, , 1], coef(first, c(0.2, 0.4)), ignore_attr = TRUE)
})

powell_loss <- function(b, d, tau) {
  r <- d$y - pmax(1, b[1] + b[2] * d$x)
  sum(r * (tau - (r < 0)))
}

test_that("Powell's fit is a minimum, and the global one when asked", {
  for (seed in 1:5) {
    d <- transform(lifetimes(30, seed), y = pmax(time, 1))
    planes <- apply(combn(30, 2), 2, function(rows) solve(cbind(1, d$x[rows]), d$y[rows]))
    lowest <- min(apply(planes, 2, powell_loss, d, 0.6))
    global <- crq(Curv(y, 1) ~ x, 0.6, d, start = "global")
    expect_equal(c(global$rho, powell_loss(coef(global), d, 0.6)), rep(lowest, 2))
    local <- crq(Curv(y, 1) ~ x, 0.6, d, start = c(1.5, 0.5))
    nearby <- coef(local) + with_seed(1, matrix(rnorm(200, 0, 1e-4), 2))
    expect_gte(min(apply(nearby, 2, powell_loss, d, 0.6)), local$rho - 1e-12)
  }
})

test_that("Powell's fit is as good as quantreg's, and recovers the truth", {
  d <- transform(lifetimes(20000), y = pmax(time, 1))
  expect_lt(max(abs(coef(crq(Curv(y, 1) ~ x, 0.5, d)) - 1)), 0.1)
  mirrored <- crq(Curv(-y, -1, "right") ~ x, c(0.2, 0.4), d[1:200, ])
  expect_equal(-coef(mirrored)[, 2], coef(crq(Curv(y, 1) ~ x, 0.6, d[1:200, ])))
  expect_s3_class(summary(crq(Curv(y, 1) ~ x, 0.6, d[1:200, ]), R = 10), "summary.crq")
  skip_if_not_installed("quantreg")
  theirs <- quantreg::crq.fit.pow(cbind(1, d$x[1:200]), d$y[1:200], rep(1, 200), 0.8)
  expect_lte(mirrored$rho[1], powell_loss(theirs$coefficients, d[1:200, ], 0.8) * (1 + 1e-10))
})

test_that("a perfect Powell fit converges", {
  d <- data.frame(x = toy()$x, y = pmax(0.1 + toy()$x / 3, 0.2))
  expect_silent(fit <- crq(Curv(y, 0.2) ~ x, data = d))
  expect_equal(unname(coef(fit)), c(0.1, 1 / 3))
})

test_that("a level that censoring hides is NA", {
  d <- data.frame(g = gl(2, 20), y = c(1:20, rep(0, 15), 1:5))
  expect_warning(fit <- crq(Curv(y, 0) ~ g, c(0.5, 0.9), d), class = "tauline_warning_unidentified")
  expect_identical(unname(is.na(coef(fit))), cbind(c(TRUE, TRUE), FALSE))
})

test_that("bad input is named", {
  d <- lifetimes(40)
  expect_error(crq(y ~ x, data = d), "Curv")
  expect_error(Curv(1:3, 2), "ctype")
  expect_error(crq(Curv(y, limit, "right") ~ x, data = d, method = "Portnoy"), "Surv")
  expect_error(crq(Curv(y, limit, "right") ~ x, data = d, grid = 0.5), "grid")
  expect_error(crq(Curv(y, limit, "right") ~ x, 1, d), "taus")
  expect_error(crq(Curv(y, limit, "right") ~ poly(x, 12), data = d, start = "global"), "1e9")
  expect_error(sweep_of(transform(d, event = event + 1)), "cen")
  expect_error(sweep_of(transform(d, event = FALSE), crq.fit.pen), "No quantile is identified")
  expect_error(sweep_of(d, crq.fit.pen, grid = "pivot"), "grid")
})

test_that("a Weibull model's Cox effects are its log-time coefficients", {
  skip_if_not_installed("survival")
  d <- with_seed(1, within(data.frame(x = rnorm(2000)), time <- exp(0.5 * x) * sqrt(rexp(2000))))
  cox <- survival::coxph(survival::Surv(time) ~ x, d, model = TRUE)
  effects <- QTECox(cox)
  expect_lt(max(abs(effects$QTE[effects$taus > 0.2 & effects$taus < 0.9, "x"] - 0.5)), 0.06)
  s <- summary(crq(survival::Surv(log(time)) ~ x, data = d[1:200, ]), R = 10)
  chart <- censored_summary_chart(s, cox, NULL, 0.9)
  expect_true("Cox model" %in% names(chart$colours))
})

# Varying limits, weights, a dummy and, for even seeds, ties.
censored_sample <- function(n, p, seed) {
  with_seed(seed, {
    x <- cbind(1, matrix(rnorm(n * (p - 1)), n))
    if (p > 2) x[, 2] <- rep_len(0:1, n)
    d <- list(x = x, limit = rnorm(n, 0.3, 0.5), w = rexp(n), time = x %*% rnorm(p) + rt(n, 3))
    d$limit[seq_len(seed %% 3)] <- Inf
    if (seed %% 2 == 0) d[-3] <- lapply(d[-3], round, 1)
    c(d, list(y = pmin(drop(d$time), d$limit), tau = c(0.15, 0.5, 0.85)[seed %% 3 + 1]))
  })
}
searched_loss <- function(d, start = NULL, rows = seq_along(d$y)) {
  x <- d$x[rows, , drop = FALSE]
  b <- powell_search(x, d$y[rows], d$limit[rows], d$w[rows], d$tau, start, 500L)$coefficients
  censored_loss(b, d)
}
censored_loss <- function(b, d) {
  r <- d$y - pmin(d$limit, d$x %*% b)
  sum(d$w * r * (d$tau - (r < 0)))
}

test_that("Powell's default is the best plane through p rows in small samples", {
  for (p in 1:5) {
    for (seed in 1:6) {
      d <- censored_sample(c(30, 40, 18, 13, 12)[p], p, seed)
      through <- function(rows) qr.coef(qr(d$x[rows, , drop = FALSE]), d$y[rows])
      losses <- combn(length(d$y), p, function(rows) censored_loss(through(rows), d))
      expect_equal(searched_loss(d), min(losses, na.rm = TRUE))
    }
  }
})

test_that("Powell's default escapes local minima in larger samples, in any row order", {
  losses <- vapply(1:12, FUN.VALUE = numeric(4), function(seed) {
    d <- censored_sample(80, 4, seed)
    ordinary <- rq.wfit(d$x, d$y, d$tau, d$w)$coefficients
    c(
      searched_loss(d, "global"), searched_loss(d), searched_loss(d, rows = 80:1),
      searched_loss(d, ordinary)
    )
  })
  expect_equal(losses[2:3, ], losses[c(1, 1), ])
  expect_gt(sum(losses[4, ] > losses[1, ] * (1 + 1e-6)), 0) # one descent is not enough
})

test_that("Powell's searches do not depend on the number of threads", {
  for (n in c(100, 400)) {
    d <- censored_sample(n, 3, 2)
    fit <- function() crq.fit.pow(d$x, d$y, d$limit, 0.3, d$w, left = FALSE)
    expect_identical(
      with_options(list(tauline.threads = 1), fit()), with_options(list(tauline.threads = 3), fit())
    )
  }
})
