test_that("scores equal their definitions", {
  d <- toy(1003)
  tau <- c(0.8, 0, 0.3, 1)
  q <- cbind(d$x, d$z, 2, d$w)
  by_hand <- function(q, tau, w = d$w) weighted.mean((d$y - q) * (tau - (d$y < q)), w)
  for (kernels in instruction_sets) {
    loss <- with_options(list(tauline.kernels = kernels), pinball_loss(d$y, q, tau, d$w))
    expect_equal(unname(loss), mapply(by_hand, as.data.frame(q), tau, USE.NAMES = FALSE))
  }
  expect_equal(pinball_loss(d$y, as.data.frame(q), tau, d$w * 1e307), loss)
  expect_equal(unname(pinball_loss(d$y, 1:4, tau)), mapply(by_hand, 1:4, tau, list(d$x^0)))
  expect_equal(pinball_loss(c(1, 2), 1, tau = 0.2), 0.1)
  expect_equal(pinball_loss(1:2e5, 0, 0.3), 0.3 * mean(1:2e5))
  expect_equal(interval_score(c(0, 2, 6), 1, c(3, 3, 4), 0.8), mean(c(2 + 10, 2, 3 + 20)))
  expect_equal(identification_function(1:3, 2, 0.25), c(0.75, 0.75, -0.25))
  expect_equal(colMeans(identification_function(1:4, 1:2, 1:2 / 4)), c(`25%` = 0, `50%` = 0))
})

test_that("scores handle missing values and name bad input", {
  expect_identical(pinball_loss(c(1, NA), 0), NA_real_)
  expect_equal(pinball_loss(c(1, NA, 3), c(0, 0, NA), na.rm = TRUE), 0.5)
  expect_equal(pinball_loss(c(1, NA, Inf), 0, weights = c(1, 0, 0)), 0.5)
  expect_equal(interval_score(c(1, 9), c(0, NA), 2, na.rm = TRUE), 2)
  expect_error(pinball_loss(1:4, 1:2), "each of the 4 outcomes")
  expect_error(pinball_loss(1:4, cbind(1:4, 1:4)), "tau")
  expect_error(pinball_loss(letters, 1), "`y`")
  expect_error(interval_score(1:2, 1:2, 2:1), "row 2")
})

test_that("coverage brackets the level, overall and in the model's groups", {
  d <- toy(300)
  fit <- rq(y ~ x + g, c(0.2, 0.7), d, weights = w)
  for (by in list(NULL, ~g, "g", d$g, d["g"])) {
    coverage <- quantile_coverage(fit, by = by)
    expect_true(all(coverage$below <= coverage$tau & coverage$tau <= coverage$at_or_below))
    expect_equal(quantile_coverage(fit, d, by, d$w), coverage)
  }
  expect_equal(nrow(quantile_coverage(rq(y ~ x, -1, d))), 9)
})

test_that("coverage on new data is the plain share", {
  fit <- rq(log(y + 5) ~ poly(x, 2), 0.3, toy())
  new <- toy(200, seed = 2)
  new$y[1] <- NA
  below <- log(new$y + 5) < predict(fit, new)
  coverage <- quantile_coverage(fit, new, by = ~ I(z > 0))
  expect_equal(coverage$below, unname(c(tapply(below, new$z > 0, mean, na.rm = TRUE))))
  expect_equal(sum(coverage$n), 199)
  expect_equal(quantile_coverage(fit, new[-1, ], ~z, bins = 2)$n, c(100, 99))
  expect_error(quantile_coverage(fit, new["x"]), "`y`")
  expect_error(quantile_coverage(fit, by = ~nothing), "nothing")
  expect_error(quantile_coverage(lm(y ~ x, new)), "`fit`")
})

test_that("groups follow the rows that the fit kept", {
  d <- toy()
  d$y[c(2, 50)] <- NA
  rownames(d) <- paste0("r", 101:1)
  want <- quantile_coverage(rq(y ~ x, data = na.omit(d)), by = ~g)
  expect_equal(quantile_coverage(rq(y ~ x, data = d, na.action = na.exclude), by = ~g), want)
  expect_equal(quantile_coverage(rq(y ~ x, data = d), by = d["g"]), want)
})

test_that("rows on the plane count as on it, however the fit rounds their residuals", {
  fit <- rq(stack.loss ~ ., 0.4, stackloss, method = "lasso", lambda = 2)
  expect_equal(quantile_coverage(fit), quantile_coverage(fit, stackloss))
})

test_that("predictions are matched to levels by their labels", {
  d <- toy()
  fit <- rq(y ~ x, c(0.9, 0.1), d)
  expect_equal(unname(pinball_loss(d$y, predict(fit), c(0.9, 0.1))), rev(fit$rho) / nrow(d))
})
