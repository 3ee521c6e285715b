crossed <- function(n = 300, seed = 1) {
  with_seed(seed, data.frame(
    f = factor(sample(25, n, TRUE)), g = factor(sample(6, n, TRUE)), x = rnorm(n), y = rt(n, 3),
    w = sample(0:3, n, TRUE)
  ))
}

test_that("a sparse formula fit equals the linear program", {
  d <- crossed(120)
  fit <- rq(y ~ x + f + g, c(0.2, 0.7), d, weights = w, method = "sfn")
  x <- model.matrix(~ x + f + g, d)
  for (k in 1:2) expect_equal(fit$rho[k], by_lp(x, d$y, fit$tau[k], d$w)$loss, tolerance = 1e-10)
  expect_equal(predict(fit, d[d$w > 0, ]), fitted(fit)[d$w > 0, ])
})

test_that("sparse columns are those of model.matrix()", {
  d <- transform(crossed(), o = ordered(g), l = x > 0)
  formulas <- list(
    ~ f * x + o, ~ 0 + g + f:g, ~ l * g + poly(x, 2):g, ~ C(g, contr.sum) * l, ~x, ~1
  )
  for (formula in formulas) {
    frame <- model.frame(formula, d)
    columns <- sparse_columns(terms(frame), frame)
    expected <- model.matrix(formula, d)
    expect_equal(c(as_dense(columns$x)), c(expected))
    expect_identical(columns$names, colnames(expected))
  }
})

test_that("the same columns are aliased as in the dense fit", {
  d <- transform(
    crossed(), sector = factor(as.integer(f) %% 4), size = as.integer(f)^2, twice = 2 * x
  )
  formulas <- list(
    y ~ sector + f + x, y ~ f + sector + x + twice, y ~ size + f + g, y ~ f + size + x, y ~ f * g,
    y ~ sector:x + f:x + twice
  )
  for (formula in formulas) {
    sparse <- rq(formula, 0.3, d, weights = w, method = "sfn")
    dense <- rq(formula, 0.3, d, weights = w, method = "br")
    expect_identical(is.na(coef(sparse)), is.na(coef(dense)))
    expect_equal(sparse$rho, dense$rho, tolerance = 1e-10)
    used <- d$w > 0
    expect_equal(
      c(design_product(model.matrix(dense), coef(sparse)))[used], unname(fitted(sparse))[used]
    )
  }
})

test_that("both factorisations certify the hard problems or refuse them", {
  skip_if_not_installed("Matrix")
  for (name in grep("^large", names(hard_families), value = TRUE, invert = TRUE)) {
    h <- hard_families[[name]](1)
    best <- native_fit(h$x, h$y, h$tau, h$weights)
    a <- with_dense_columns(matrix_entries(h$x))
    for (core in c(800L, -1L)[seq_len(1L + (length(a$i) > 0L))]) {
      found <- solve_sparse(a, h$y, h[c("tau", "weights")], library = cholmod(core))
      noise <- 1e-13 * sum(abs(h$y) * (h$weights %||% 1))
      expect_lte(found$loss, best$loss * (1 + 1e-9) + noise, label = name)
    }
  }
})

test_that("CHOLMOD finds the same fit and the same aliases", {
  skip_if_not_installed("Matrix")
  d <- transform(crossed(), sector = factor(as.integer(f) %% 4))
  x <- model.matrix(~ x + f + sector + g, d)
  found <- lapply(c(800L, -1L), function(core) {
    solve_sparse(
      with_dense_columns(matrix_entries(x)), d$y, list(tau = 0.3), library = cholmod(core)
    )
  })
  expect_equal(found[[2]]$loss, native_fit(x, d$y, 0.3)$loss, tolerance = 1e-11)
  expect_identical(is.na(found[[1]]$coefficients), is.na(found[[2]]$coefficients))
})

test_that("matrices of Matrix and SparseM are taken as they are", {
  skip_if_not_installed("Matrix")
  skip_if_not_installed("SparseM")
  d <- crossed()
  x <- model.matrix(~ x + g, d)
  expected <- rq.fit(x, d$y, 0.37)
  sparse <- Matrix::Matrix(x, sparse = TRUE)
  for (a in list(x, sparse, methods::as(sparse, "TsparseMatrix"), as.matrix.csr(x))) {
    expect_equal(unname(rq.fit.sfn(a, d$y, 0.37)$coefficients), unname(expected$coefficients))
  }
  expect_named(rq.fit(sparse, d$y)$coefficients, colnames(x))
  expect_equal(
    rq.fit.sfn(sparse, d$y, 0.5, rhs = 0.63 * colSums(x))$coefficients, expected$coefficients
  )
  expect_equal(rq.fit.sfn(sparse, d$y, c(0.9, 0.37))$coefficients[, 2], expected$coefficients)
})

test_that("many levels go sparse by themselves, at any thread count alike", {
  d <- with_seed(1, data.frame(f = factor(sample(900, 3e4, TRUE)), x = rnorm(3e4), y = rnorm(3e4)))
  fits <- lapply(1:2, function(n) with_options(list(tauline.threads = n), rq(y ~ x + f, 0.3, d)))
  expect_identical(fits[[1]]$method, "sfn")
  expect_identical(coef(fits[[1]]), coef(fits[[2]]))
  within <- rq(y ~ x | f, 0.3, d)
  expect_equal(fits[[1]]$rho, within$rho, tolerance = 1e-10)
  expect_equal(coef(summary(fits[[1]]))["x", 2], coef(summary(within))["x", 2], tolerance = 0.15)
  expect_equal(
    coef(summary(fits[[1]], cluster = ~f))["x", 2], coef(summary(within))["x", 2],
    tolerance = 0.15
  )
})

test_that("bad sparse input is named", {
  x <- cbind(1, c(1, NA, 3))
  expect_error(rq.fit.sfn(x, 1:3), "`a[2, 2]` is NA", fixed = TRUE)
  expect_error(rq.fit.sfn(diag(3), 1:2), "`y` must be")
  expect_error(rq.fit.sfn(diag(3), 1:3, control = list(tmp = 1)), "`control`")
  expect_warning(rq.fit.sfn(diag(3), 1:3, control = list(tmpmax = 1)), "no effect")
  expect_error(rq.fit.sfn(diag(3), 1:3, rhs = c(2, 0, 0)), class = "tauline_error_unbounded")
  expect_error(
    rq(y ~ x + f, data = crossed(), method = "sfn", control = sfn.control(maxiter = 2)),
    class = "tauline_error_convergence"
  )
  expect_error(rq(y ~ x, -1, crossed(), method = "sfn"), "whole process")
})

# The solver itself, with no dense fit to fall back on.
expect_sparse_optimum <- function(formula, d, tau = 0.3, tolerance = 1e-9) {
  frame <- model.frame(formula, d)
  a <- sparse_columns(terms(frame), frame)$x
  columns <- c(setdiff(seq_len(a$p), a$dense), a$dense)
  z <- list(i = a$i, j = match(a$j, columns), value = a$value, n = a$n, p = a$p - ncol(a$x))
  found <- native_sparse_fit(z, a$x, d$y, list(tau = tau, weights = d$w), rank = columns)
  x <- as_dense(a)
  best <- native_fit(x, d$y, tau, d$w)
  b <- found$coefficients[order(columns)]
  expect_identical(is.na(b), is.na(c(best$coefficients)))
  excess <- excess_loss(x[, !is.na(b)], d$y, tau, d$w, b[!is.na(b)])
  expect_lt(excess[["relative"]], tolerance)
}

test_that("each group can have its own trend in calendar time", {
  d <- transform(crossed(), w = 1, year = 2000 + round(5 * x), stamp = 1.7e9 + 1e4 * x)
  d$f[1] <- d$f[2] <- levels(d$f)[25]
  d <- d[d$f != 25 | seq_len(300) <= 2, ]
  expect_sparse_optimum(y ~ f * (year + I(year^2)), d)
  expect_sparse_optimum(y ~ f * stamp, d)
})

test_that("outliers, light groups and constant responses cost the sparse solver no accuracy", {
  d <- transform(crossed(), w = 1)
  expect_sparse_optimum(y ~ x + g, transform(d, y = replace(y, 1:20, 1e15)))
  expect_sparse_optimum(y ~ x + g, transform(d, y = replace(y, 1, 1e15))[1:18, ], 0.1)
  expect_sparse_optimum(y ~ x + g + f, transform(d, w = dnorm(as.integer(f), 13, 1.6)))
  expect_sparse_optimum(y ~ x + g, transform(d, y = 0))
})

test_that("weights over twelve decades, with outliers, leave tiny sparse fits optimal", {
  for (seed in c(69, 195, 240, 486, 524, 588)) {
    d <- with_seed(seed, data.frame(
      f = factor(sample(6, 30, TRUE)), x = rnorm(30), w = 10^runif(30, -6, 6),
      y = c(10^sample(15, 2), rnorm(28))
    ))
    a <- matrix_entries(model.matrix(~ x + f, d))
    tau <- c(0.01, 0.5, 0.999)[seed %% 3 + 1]
    found <- native_sparse_fit(a, a$x, d$y, list(tau = tau, weights = d$w))
    expect_equal(found$loss, native_fit(as_dense(a), d$y, tau, d$w)$loss, tolerance = 1e-9)
  }
})
