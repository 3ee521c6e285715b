test_that("the difference between levels follows from the joint covariance", {
  fit <- rq(foodexp ~ income, 1:3 / 4, engel)
  found <- level_difference(fit)
  contrasts <- cbind(-diag(2), 0, 0, diag(2))
  expect_equal(found$estimate, c(contrasts %*% c(coef(fit))))
  expect_equal(found$std.error, sqrt(diag(contrasts %*% vcov(fit) %*% t(contrasts))))
  pair <- rq(foodexp ~ income, c(0.25, 0.5), engel)
  expect_equal(level_difference(fit, c(0.5, 0.25), "income")$statistic^2, anova(pair)$table$Tn)
  expect_equal(curve_test(pair, "income", "constant")$p.value, level_difference(pair)$p.value[2],
    tolerance = 0.1
  )
  expect_error(level_difference(fit, c(0.1, 0.5)), "among the fitted levels 0.25, 0.5, 0.75")
  expect_error(curve_test(rq(foodexp ~ income, 0.5, engel)), "several levels")
  expect_error(curve_test(fit, null = "flat"), "`null`")
})

test_that("each question about a curve gets its known answer", {
  set.seed(1)
  d <- data.frame(none = runif(3000), shift = runif(3000), spread = runif(3000))
  d$y <- d$shift + (1 + d$spread) * rnorm(3000)
  found <- curve_test(rq(y ~ ., 1:9 / 10, d), -1)
  expect_equal(unname(split(found$p.value < 0.01, found$term)), list(
    rep(FALSE, 6), c(TRUE, FALSE, FALSE, TRUE, TRUE, FALSE), c(TRUE, TRUE, TRUE, TRUE, FALSE, FALSE)
  ))
})

test_that("the test of zero agrees with the uniform band", {
  fit <- rq(mpg ~ wt + qsec, c(0.3, 0.5, 0.7), mtcars)
  p <- curve_test(fit, "qsec", "zero")$p.value
  leaves_zero <- function(alpha) any(confint(fit, "qsec", 1 - alpha, uniform = TRUE)[, 1] > 0)
  expect_true(leaves_zero(1.05 * p))
  expect_false(leaves_zero(0.95 * p))
})

test_that("levels on a mass point are compared through their intervals", {
  set.seed(2)
  d <- data.frame(x = rep(0:1, 400))
  d$y <- rpois(800, 3) * (1 + 2 * d$x)
  fit <- rq(y ~ x, c(0.25, 0.75), d)
  found <- level_difference(fit, parm = "x")
  expect_true(found$conf.low > 0 && found$conf.low <= 4 && found$conf.high >= 4)
  expect_lt(found$p.value, 0.05)
  expect_lt(curve_test(fit, "x", "constant")$p.value, 0.05)
})

test_that("a test needs a hypothesis", {
  expect_error(curve_test(rq(foodexp ~ income, 1:2 / 3, engel), null = NULL), "`null` must be")
})
