# What the methods that all fits share must do with a fit's dependence and its kind of loss.

set.seed(1)
d <- data.frame(x = runif(600), id = rep(1:30, 20), count = rpois(600, 3) + 1)
d$y <- d$x + rnorm(600)
new <- data.frame(x = 0.5)

test_that("FALSE sets aside only its own kind of dependence", {
  clustered <- rq(y ~ x, data = d, cluster = ~id)
  serial <- rq(y ~ x, data = d, lag = 4)
  independent <- vcov(rq(y ~ x, data = d))
  expect_equal(vcov(clustered, lag = FALSE), vcov(clustered))
  expect_equal(vcov(serial, cluster = FALSE), vcov(serial))
  expect_equal(vcov(clustered, cluster = FALSE), independent)
  expect_equal(vcov(serial, lag = FALSE), independent)
  expect_equal(vcov(clustered, lag = 4), vcov(serial))
  expect_equal(vcov(serial, cluster = ~id), vcov(clustered))
  grouped <- rq(y ~ x | id, data = d)
  expect_equal(vcov(grouped, lag = FALSE), vcov(grouped))
})

test_that("counts give the criteria, coverage and prediction intervals of the repeated rows", {
  for (rows in list(1:600, 1:15)) {
    counted <- rq(y ~ x, 0.37, d[rows, ], weights = count, counts = TRUE)
    repeated <- rq(y ~ x, 0.37, d[rep(rows, d$count[rows]), ])
    bounds <- function(fit) predict(fit, new, interval = "prediction")
    for (method in list(AIC, BIC, extractAIC, quantile_coverage, bounds)) {
      expect_equal(method(counted), method(repeated))
    }
  }
})

test_that("a conformal interval covers the rows that counts stand for", {
  table <- data.frame(y = seq(-4, 4, by = 0.05))
  table$count <- round(1e4 * dnorm(table$y))
  fit <- rq(y ~ 1, data = table, weights = count, counts = TRUE)
  bounds <- predict(fit, new, interval = "prediction", type = "conformal")
  expect_equal(unname(bounds[1, -1]), qnorm(c(0.025, 0.975)), tolerance = 0.03)
})

test_that("coverage on a survey design takes its weights", {
  skip_if_not_installed("survey")
  fit <- rq(y ~ x, data = d[1:100, ])
  design <- survey::svydesign(~1, weights = ~count, data = d)
  expect_equal(quantile_coverage(fit, design), quantile_coverage(fit, d, weights = d$count))
})

test_that("shortfalls and expectiles are not read as quantiles", {
  shortfall <- rq_shortfall(y ~ x, c(0.1, 0.2), d)
  for (method in list(rq_cv, centile, quantile_coverage, function(fit) centile(fit, new, y = 0))) {
    expect_error(method(shortfall), "mean of a tail")
  }
  expect_error(anova(shortfall, rq(y ~ 1, c(0.1, 0.2), d)), "shortfalls, quantiles")
  chart <- fit_chart(shortfall, NULL, list(), NULL, list())
  expect_true("Shortfall regression" %in% names(chart$colours))
  for (fit in list(shortfall, expectile_reg(y ~ x, 1:2 / 3, d))) {
    for (type in c("Fhat", "fhat")) expect_error(predict(fit, new, type), "fit of quantiles")
  }
})

test_that("a difference that rests on percentiles has no t statistic", {
  found <- level_difference(rq(pmax(y, 0.5) ~ x, c(0.45, 0.9), d))
  expect_true(all(is.na(found$statistic)))
  expect_false(anyNA(found$p.value))
  found <- level_difference(rq(y ~ x, c(0.45, 0.9), d))
  expect_equal(found$p.value, 2 * pt(-abs(found$statistic), 598))
})

test_that("rearranging leaves a missing quantile at its level", {
  q <- rbind(c(NA, 3, 2), c(5, NA, 4), c(9, 8, 7))
  expect_identical(rearrange(q), rbind(c(NA, 2, 3), c(4, NA, 5), c(7, 8, 9)))
})

test_that("marginaleffects gets no errors for predictions that need the group effects", {
  skip_if_not_installed("marginaleffects")
  fit <- rq(y ~ x | id, data = d)
  expect_warning(found <- marginaleffects::predictions(fit, d[1:2, ]), "group effects")
  expect_equal(found$estimate, unname(predict(fit, d[1:2, ])))
  expect_null(found$std.error)
  slope <- marginaleffects::avg_slopes(fit, variables = "x", newdata = d)
  expect_equal(slope$std.error, sqrt(vcov(fit)[["x", "x"]]), tolerance = 1e-3)
})

test_that("values for the rows of the data follow a subset that reorders them", {
  sorted <- rq(y ~ x, 0.37, d, subset = order(x))
  plain <- rq(y ~ x, 0.37, d)
  expect_equal(
    quantile_coverage(sorted, by = d$y > 0, weights = d$count),
    quantile_coverage(plain, by = d$y > 0, weights = d$count)
  )
  expect_equal(augment.tauline_fit(sorted, d), augment.tauline_fit(plain, d))
})

test_that("bounds are labelled with the coverage that they have", {
  fit <- rq(y ~ x, data = d)
  expect_equal(confint(fit, se = "rank", alpha = 0.5), confint(fit, level = 0.5, se = "rank"))
})

test_that("nested models can be compared where some outcomes are unseen", {
  d$seen <- d$count + 2 * sin(seq_len(600)) > 3
  d$y[!d$seen] <- NA
  larger <- rq_selection(y ~ x, 0.4, d, selection = seen ~ count)
  test <- anova(larger, update(larger, . ~ 1))$table
  expect_equal(test$Tn, coef(summary(larger))[["x", "t value"]]^2)
})
