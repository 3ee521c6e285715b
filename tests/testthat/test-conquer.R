kernel_distributions <- list(
  Gaussian = pnorm, logistic = plogis, uniform = function(u) punif(u, -1, 1),
  parabolic = function(u) pbeta((u + 1) / 2, 2, 2),
  triangular = function(u) ifelse(u < 0, pmax(0, 1 + u)^2 / 2, 1 - pmax(0, 1 - u)^2 / 2)
)

test_that("each kernel's gradient vanishes, at any bandwidth and instruction set", {
  d <- toy(501)
  x <- model.matrix(~ x + z + g, d)
  for (kernel in names(kernel_distributions)) {
    for (h in c(0.001, 0.3, 20)) {
      fit <- with_options(
        list(tauline.kernels = if (h == 0.3) "base"),
        rq.fit.conquer(x, d$y, 0.8, kernel, h, tol = 1e-9, weights = d$w - 1)
      )
      below <- kernel_distributions[[kernel]](drop(x %*% fit$coefficients - d$y) / h)
      expect_lt(max(abs(crossprod(x, (d$w - 1) * (below - 0.8)))), 1e-6)
    }
  }
})

test_that("the estimate and default bandwidth are conquer's", {
  skip_if_not_installed("conquer")
  d <- toy(1000)
  for (kernel in names(kernel_distributions)) {
    theirs <- conquer::conquer(cbind(d$x, d$z), d$y, 0.3, kernel, tol = 1e-9)
    fit <- rq(y ~ x + z, 0.3, d, method = "conquer", kernel = kernel)
    expect_equal(fit$bandwidth, theirs$bandwidth)
    expect_equal(unname(coef(fit)), c(theirs$coeff), tolerance = 1e-4)
  }
})

test_that("the multiplier bootstrap agrees with the sandwich of the smoothed loss", {
  d <- toy(800)
  fit <- rq(y ~ x + I(2 * x), 0.6, d, method = "conquer", h = 0.5)
  expect_identical(unname(is.na(coef(fit))), c(FALSE, FALSE, TRUE))
  x <- cbind(1, d$x)
  u <- resid(fit) / 0.5
  bread <- solve(crossprod(x, dnorm(u) / 0.5 * x))
  errors <- sqrt(diag(bread %*% crossprod(x * (0.6 - pnorm(-u))) %*% bread))
  expect_equal(unname(coef(summary(fit))[1:2, 2]), errors, tolerance = 0.15)
  bounds <- with_seed(1, coef(summary(fit, se = "conquer", B = 400)))[1:2, ]
  expect_equal(unname(bounds[, 3] - bounds[, 2]), 2 * 1.96 * errors, tolerance = 0.15)
  normal <- with_seed(1, rq.fit.conquer(x, d$y, 0.6, h = 0.5, ci = TRUE))$normCI
  expect_equal(normal[, 2] - normal[, 1], 2 * 1.96 * errors, tolerance = 0.15)
})

test_that("the default bandwidth does not swamp small errors", {
  d <- toy(1000)
  fit <- rq(I(y / 1000) ~ x, 0.1, d, method = "conquer")
  expect_lt(abs(mean(residuals(fit) < 0) - 0.1), 0.02)
  for (y in list(0 * d$x, 1 + d$x, replace(0 * d$x, 1:20, 1))) {
    expect_equal(coef(rq(y ~ d$x, method = "conquer")), coef(rq(y ~ d$x)), tolerance = 1e-6)
  }
})

test_that("limits are reported", {
  d <- toy()
  expect_error(rq(y ~ x + z, 0.9, d, method = "conquer", iteMax = 1, tol = 1e-10), "iteMax")
  expect_error(rq(y ~ x, data = d, method = "conquer", kernel = "cosine"), "`kernel`")
})

test_that("a sparse design gives the dense estimate", {
  skip_if_not_installed("Matrix")
  d <- toy(300)
  x <- model.matrix(~ x + g + I(g == "b"), d)
  fits <- lapply(list(x, Matrix::Matrix(x, sparse = TRUE)), rq.fit.conquer, d$y, 0.3,
    tol = 1e-8, weights = d$w - 1
  )
  expect_equal(fits[[2]][1:3], fits[[1]][1:3], tolerance = 1e-6)
})
