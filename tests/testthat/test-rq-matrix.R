x <- cbind(one = 1, income = engel$income)
y <- engel$foodexp

test_that("the matrix fitters give quantreg's values in its shapes", {
  skip_if_not_installed("quantreg")
  compare <- function(name, fields, ...) {
    ours <- match.fun(name)(x, y, ...)
    theirs <- suppressWarnings(with_seed(1, getExportedValue("quantreg", name)(x, y, ...)))
    for (field in fields) {
      expect_equal(do.call(`$`, list(ours, field)), theirs[[field]], tolerance = 1e-6)
    }
  }
  whole <- c("coefficients", "residuals", "fitted.values", "x", "y", "dual")
  compare("rq.fit", whole, 0.3)
  compare("rq.wfit", c(whole, "weights"), 0.3, weights = 1 / y)
  compare("rq.fit.br", c("coefficients", "residuals", "dual"), 0.3)
  compare("rq.fit.br", "coefficients", 0.3, ci = TRUE, alpha = 0.2)
  compare("rq.fit.fnb", c("coefficients", "residuals", "tau"), 0.3)
  compare("rq.fit.fnb", "coefficients", 0.3, rhs = colSums(x * (0.4 + 0.2 * (y > 500))))
  compare("rq.fit.pfn", "coefficients", 0.3)
  compare("rq.fit.pfnb", "coefficients", c(0.5, 0.25))
  compare("rq.fit.qfnb", "coefficients", c(0.25, 0.5))
  compare("rq.fit.ppro", "coefficients", c(0.25, 0.5))
})

test_that("several levels keep their order, and have the whole fit", {
  fit <- rq.fit(x, y, c(0.7, 0.2, 0.7))
  single <- rq.fit(x, y, 0.2)
  expect_equal(fit$coef[, 2], single$coef)
  expect_equal(resid(fit)[, 2], c(single$resid))
  expect_equal(fitted(fit)[, 2], c(single$fitted))
  expect_equal(fit$rho[2], single$rho)
  expect_identical(fit$unique, rep(TRUE, 3))
  expect_identical(colSums(fit$residuals == 0), c(2, 2, 2))
  expect_equal(unname(rq.fit(x, y, -1)$sol), unname(rq(y ~ x - 1, -1)$sol))
})

test_that("the short way to a fit gives what the long way does", {
  aliased <- cbind(x, twice = 2 * x[, 2])
  expect_identical(unclass(rq.fit(aliased, y))[], unclass(rq.fit(aliased, y, 0.5, "auto"))[],
    ignore_attr = "problem"
  )
  expect_identical(rq.fit(x, y)$dual, rq.fit(x, y, method = "auto")$dual)
})

test_that("matrices come in many forms", {
  whole <- round(x)
  expected <- rq.fit(whole, y)$coef
  expect_equal(rq.fit(as.data.frame(whole), cbind(y))$coef, expected)
  expect_equal(rq.fit(`storage.mode<-`(whole, "integer"), ts(y))$coef, expected)
  expect_equal(rq.fit(rep(1, 235), y)$coef, median(y))
})

test_that("bad matrices are named", {
  expect_error(rq.fit(x, y[-1]), "`y` must be.*235")
  expect_error(rq.fit(x, factor(y)), "`y`")
  expect_error(rq.fit(replace(x, 240, NA), y), "`x\\[5, 2\\]` is NA")
  expect_error(rq.fit(x, replace(y, 7, Inf), 1:2 / 3), "`y\\[7\\]` is Inf")
  expect_error(rq.fit(iris, 1:150), "`Species`")
  expect_error(rq.fit(x[0, ], numeric()), "no rows")
  expect_error(rq.wfit(x, y), "`weights` is missing")
  expect_error(rq.fit(x, y, speed = 2), "`speed`")
  expect_error(rq.fit.fnb(x, y, rhs = 1), "`rhs`")
  expect_warning(rq.fit.pfn(x, y, Mm.factor = 2), "`Mm.factor` has no effect")
})

test_that("the options of rank intervals warn when no interval is asked for", {
  expect_warning(rq.fit.br(cbind(1, cars$speed), cars$dist, alpha = 0.05), "only with `ci = TRUE`")
})

test_that("a process long enough for nested windows is optimal all along", {
  n <- 12000
  with_seed(1, for (x in list(rnorm(n), rlnorm(n), round(rnorm(n)))) {
    x <- cbind(1, x)
    y <- round(x[, 2] + rt(n, 2), 3)
    path <- native_process(x, y)
    at <- round(seq(2, length(path$tau) - 2, length.out = 25))
    tau <- (path$tau[at] + path$tau[at + 1]) / 2
    residuals <- y - x %*% path$coefficients[, at]
    losses <- colSums(residuals * (rep(tau, each = n) - (residuals < 0)))
    expect_equal(losses, native_fit(x, y, tau, solver = "interior")$loss, tolerance = 1e-11)
  })
})
