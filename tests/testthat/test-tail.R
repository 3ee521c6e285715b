pareto <- function(n) with_seed(1, within(data.frame(x = runif(n)), y <- (1 + x) / sqrt(runif(n))))

test_that("both estimators recover a Pareto index, and extrapolate its quantiles", {
  d <- pareto(1e5)
  for (fit in list(Hill(y ~ x, 0.9, d), Pickands(y ~ x, 0.9, d), Pickands(y ~ x, 0.95, d, m = 3))) {
    expect_equal(fit$xi, 0.5, tolerance = 0.08)
    far <- predict(fit, data.frame(x = 0.5), tau = 0.999)
    expect_equal(c(far), 1.5 * sqrt(1000), tolerance = 0.15)
  }
  expect_equal(Hill(-y ~ x, 0.1, d)$xi, Hill(y ~ x, 0.9, d)$xi)
})

test_that("the estimates are quantreg's", {
  skip_if_not_installed("quantreg")
  d <- pareto(501)
  x <- cbind(1, d$x)
  expect_equal(Hill.fit(x, -d$y, 0.1)$xi, quantreg::Hill.fit(x, -d$y, 0.1)$xi)
  expect_equal(Pickands.fit(x, -d$y, 0.1)$xi, unname(quantreg::Pickands.fit(x, -d$y, 0.1, 2)$xi))
})

test_that("the summary has the error that theory gives", {
  d <- pareto(4000)
  z <- ParetoTest(y ~ x, 0.9, d, cicov = 0.8, B = 100, subset = x > 0.5)$z
  expect_equal(z[["Std. Error"]], 0.5 / sqrt(0.1 * sum(d$x > 0.5)), tolerance = 0.25)
  fit <- Hill(y ~ x, 0.9, d, subset = x > 0.5)
  expect_equal(unname(z[c("Lower 10%", "Upper 90%")]), c(confint(fit, level = 0.8, R = 100)))
})

test_that("bad input is named", {
  d <- pareto(100)
  expect_error(Hill(y ~ x, 0.1, d), "Pickands")
  expect_error(Pickands(y ~ x, 0.3, d), "tau")
  expect_error(Pickands(pmin(y, 1.5) ~ 1, 0.9, d), "distinct values")
  expect_error(Hill(y ~ x, 0.9, d, wieghts = x), "wieghts")
})

test_that("a fit to a matrix answers as the fit to its formula does", {
  d <- list(x = cbind(one = 1, speed = cars$speed), y = cars$dist + cars$speed / 7)
  by_matrix <- Hill.fit(d$x, d$y, 0.8)
  by_formula <- Hill(y ~ x - 1, 0.8, d)
  expect_identical(by_matrix$planes, by_formula$planes)
  expect_identical(predict(by_matrix), predict(by_formula))
  expect_identical(predict(by_matrix, d, tau = 0.99), predict(by_formula, d, tau = 0.99))
  expect_identical(summary(by_matrix, B = 20)$z, summary(by_formula, B = 20)$z)
})

test_that("the summary takes the arguments of the other summaries", {
  fit <- Hill(y ~ x, 0.9, pareto(500))
  expect_equal(summary(fit, R = 20)$z, summary(fit, B = 20)$z)
  expect_null(summary(fit, R = 20, covariance = FALSE)[["cov"]])
})

test_that("Hill's interval is symmetric in the logarithm, from the fit and from its summary", {
  fit <- Hill(y ~ 1, 0.9, data.frame(y = 1 / sqrt(ppoints(200))))
  bounds <- c(confint(fit, level = 0.9))
  expect_equal(prod(bounds), fit$xi^2)
  expect_equal(unname(summary(fit)$z[3:4]), bounds)
})

test_that("Hill's estimator leaves out rows whose quantile is on the wrong side of zero", {
  d <- transform(pareto(1001), odd = x < 0.2)
  d$y <- d$y - 50 * d$odd
  expect_warning(fit <- Hill(y ~ odd, 0.9, d), "left out")
  expect_equal(fit$xi, Hill(y ~ 1, 0.9, d, subset = !odd)$xi)
})

test_that("a handful of rows in the tail give no interval", {
  expect_output(print(summary(Hill(dist ~ speed, 0.95, cars))), "too few rows")
})
