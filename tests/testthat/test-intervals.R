incomes <- data.frame(income = c(500, 2000))

test_that("the three confidence intervals are quantreg's", {
  skip_if_not_installed("quantreg")
  ours <- rq(foodexp ~ income, 0.3, engel)
  theirs <- quantreg::rq(foodexp ~ income, 0.3, engel)
  for (type in c("none", "direct", "percentile")) {
    se <- if (type == "percentile") "boot" else "nid"
    expect_equal(
      with_seed(1, predict(ours, incomes, type, "confidence", se = se)),
      with_seed(1, quantreg::predict.rq(theirs, incomes, type, "confidence", se = se)),
      tolerance = 1e-6
    )
  }
})

test_that("errors of predictions keep their digits on raw polynomials and timestamps", {
  d <- transform(toy(300), year = 1970 + round(50 * x), time = 1.7e9 + 300 * x)
  for (se in c("adaptive", "nid", "boot")) {
    errors <- function(f) with_seed(1, predict(rq(f, 0.4, d), se.fit = TRUE, se = se)$se.fit)
    expect_equal(errors(y ~ poly(year, 3, raw = TRUE)), errors(y ~ poly(year, 3)), tolerance = 1e-4)
    expect_equal(errors(y ~ time), errors(y ~ x), tolerance = 1e-4)
  }
})

test_that("intervals follow levels, offsets and missing rows", {
  d <- toy()
  d$x[2] <- NA
  fit <- rq(y ~ x + offset(z), c(0.3, 0.7), d, na.action = na.exclude)
  shifted <- rq(I(y - z) ~ x, 0.7, d, na.action = na.exclude)
  kinds <- list(
    c("none", "confidence"), c("direct", "confidence"), c("none", "prediction"),
    c("conformal", "prediction")
  )
  for (kind in kinds) {
    got <- predict(fit, type = kind[1], interval = kind[2], level = 0.8)
    expect_identical(dim(got), c(101L, 3L, 2L))
    expect_true(all(is.na(got[2, , ])))
    expect_equal(got[, , 2] - d$z, predict(shifted, NULL, kind[1], kind[2], level = 0.8))
  }
})

test_that("conformal intervals cover in small samples from a wrong model", {
  draw <- function(n) within(data.frame(x = runif(n, -2, 2)), y <- x^3 + rcauchy(n))
  shares <- with_seed(1, replicate(150, {
    new <- draw(100)
    fit <- rq(y ~ x, data = draw(38))
    vapply(list(0.5, draw(19)), FUN.VALUE = 0, function(calibration) {
      bounds <- predict(fit, new, "conformal", "prediction", 0.8, calibration = calibration)
      mean(bounds[, "lower"] <= new$y & new$y <= bounds[, "higher"])
    })
  }))
  expect_equal(rowMeans(shares), c(0.8, 0.8), tolerance = 0.04)
})

test_that("prediction intervals cover with few rows for each coefficient", {
  draw <- function(n) data.frame(x = matrix(rnorm(8 * n), n), y = rexp(n))
  shares <- with_seed(1, replicate(60, {
    new <- draw(200)
    bounds <- predict(rq(y ~ ., data = draw(80)), new, interval = "prediction")
    mean(bounds[, "lower"] <= new$y & new$y <= bounds[, "higher"])
  }))
  expect_equal(mean(shares), 0.95, tolerance = 0.02)
})

test_that("requests that cannot be met are named", {
  fit <- rq(y ~ x, data = toy(20))
  expect_warning(wide <- predict(fit, type = "conformal", interval = "prediction"), "19 rows")
  expect_identical(unname(wide[1, 2:3]), c(-Inf, Inf))
  expect_error(predict(fit, type = "conformal", interval = "confidence"), "needs `interval")
  expect_error(predict(fit, type = "percentile", interval = "conf", se = "nid"), "bootstrap draws")
  expect_error(predict(fit, interval = "confidence", level = 95), "`level` must be")
})

test_that("akj gives quantreg's estimate, whatever the order", {
  skip_if_not_installed("quantreg")
  for (n in c(9, 40, 100, 3500)) {
    x <- with_seed(n, rt(n, 3))
    for (kernel in 0:1) {
      want <- quantreg::akj(sort(x), -2:2, iker1 = kernel)
      expect_equal(akj(x, -2:2, iker1 = kernel), want, tolerance = if (n > 3000) 2e-3 else 1e-6)
    }
  }
  expect_error(akj(c(1, NA)), "finite numbers")
  expect_error(akj(rep(1, 5)), "single value")
})

test_that("a conditional density is near the true one and has mass 1", {
  d <- with_seed(1, within(data.frame(x = runif(20000)), y <- x + (1 + x) * rnorm(20000)))
  density <- predict(rq(y ~ x, 1:99 / 100, d), data.frame(x = 1), type = "fhat")
  expect_equal(density(-1:3), dnorm(-1:3, 1, 2), tolerance = 0.1)
  expect_equal(sum(density(seq(-20, 20, by = 0.01))) * 0.01, 1, tolerance = 0.002)
})
