scaled_panel <- function(groups, rows, seed = 1) {
  with_seed(seed, {
    n <- groups * rows
    d <- data.frame(id = rep(seq_len(groups), each = rows), year = seq_len(rows))
    d$x <- runif(n, 0, 3)
    transform(d, w = runif(n), y = rnorm(groups)[id] + x + (1 + x) * rnorm(n))
  })
}

test_that("the plain estimator is two weighted regressions and a quantile", {
  d <- scaled_panel(30, 9)
  by_hand <- function(right, tau) {
    location <- lm(update(right, y ~ .), d, weights = w)
    d$size <- abs(resid(location))
    scale <- lm(update(right, size ~ .), d, weights = w)
    u <- resid(location) / fitted(scale)
    q <- unname(sort(u)[which(cumsum(d$w[order(u)]) >= tau * sum(d$w))[1]])
    list(
      equations = unname(c(coef(location)["x"], coef(scale)["x"])), q = q,
      fitted = fitted(location) + q * fitted(scale), nonpositive = sum(fitted(scale) <= 0)
    )
  }
  want <- by_hand(~ x + factor(id) + factor(year), 0.8)
  fit <- rq_location_scale(y ~ x | id + year, 0.8, d, weights = w, jackknife = FALSE)
  expect_equal(unname(coef(fit)), sum(want$equations * c(1, want$q)))
  expect_equal(location_scale(fit)$estimate, want$equations)
  expect_equal(predict(fit, d), want$fitted)
  expect_identical(fit$nonpositive, want$nonpositive)
  expect_equal(fitted(rq_location_scale(y ~ x, 0.8, d, weights = w)), by_hand(~x, 0.8)$fitted)
})

test_that("the jackknife removes most of the bias, and the effects follow it", {
  d <- scaled_panel(8000, 7)
  fit <- rq_location_scale(y ~ x | id, c(0.1, 0.9), d)
  truth <- 1 + qnorm(c(0.1, 0.9))
  expect_true(all(abs(coef(fit) - truth) < abs(fit$uncorrected - truth) / 3))
  expect_equal(predict(fit, d), fitted(fit))
  expect_equal(location_scale(fit)$estimate, c(1, sqrt(2 / pi)), tolerance = 0.05)
  expect_output(print(fit), "not positive in")
})

test_that("the errors match the spread of the estimates", {
  for (formula in c(y ~ x, y ~ x | id)) {
    tables <- vapply(1:80, function(seed) {
      coef(summary(rq_location_scale(formula, 0.85, scaled_panel(40, 20, seed))))["x", 1:2]
    }, numeric(2))
    expect_equal(mean(tables[2, ]) / sd(tables[1, ]), 1, tolerance = 0.25)
  }
})

test_that("singletons, absorbed predictors, steps in time and pairs are handled", {
  d <- transform(scaled_panel(40, 8), size = sqrt(id), after = year > 4 & id > 20)
  fit <- rq_location_scale(y ~ size + x + after | id, 0.8, d)
  expect_identical(unname(is.na(confint(fit)[, 1])), c(TRUE, FALSE, FALSE))
  longer <- rbind(d, transform(d[1:5, ], id = 101:105))
  expect_equal(coef(update(fit, data = longer)), coef(fit))
  expect_output(print(summary(rq_location_scale(y ~ x | id, 0.8, d[d$year < 3, ]))), "two rows")
  expect_error(rq_location_scale(y ~ size | id, 0.8, d), "varies within")
  expect_error(rq_location_scale(y ~ x, 0.8, d, jackknife = TRUE), "after a bar")
  expect_error(location_scale(rq(y ~ x, data = d)), "rq_location_scale")
})

test_that("groups that the data do not connect predict nothing", {
  d <- with_seed(1, data.frame(id = rep(1:40, each = 6), x = runif(240), y = rnorm(240)))
  d$period <- 1:6 + 6 * (d$id > 20)
  fit <- rq_location_scale(y ~ x | id + period, 0.7, d)
  expect_equal(residual_df(fit), df.residual(lm(y ~ x + factor(id) + factor(period), d)))
  expect_warning(values <- predict(fit, data.frame(x = 0, id = 1, period = 6:7)), "connect")
  expect_identical(unname(is.na(values)), c(FALSE, TRUE))
})

test_that("indicators of the years keep their jackknife, and prediction intervals their scale", {
  d <- with_seed(1, data.frame(id = rep(1:400, each = 6), year = 1:6, x = runif(2400, 0, 3)))
  draw <- function(seed) with_seed(seed, sin(d$id) + d$x + (1 + d$x) * rnorm(2400))
  d$y <- draw(2)
  fit <- rq_location_scale(y ~ x + factor(year) | id, 0.9, d)
  expect_lt(abs(coef(fit)[["x"]] - 1 - qnorm(0.9)), abs(fit$uncorrected[["x"]] - 1 - qnorm(0.9)))
  band <- predict(fit, d, interval = "prediction", level = 0.9)
  expect_equal(mean(draw(3) > band[, 2] & draw(3) < band[, 3]), 0.9, tolerance = 0.03)
  expect_error(rq_location_scale(y ~ x + I(x == max(x)) | id, 0.9, d), "max(x)", fixed = TRUE)
})

test_that("the two equations give no error where the fit's summary has none", {
  d <- transform(scaled_panel(60, 6), treated = id == 1 & year > 3)
  lacks <- function(...) is.na(location_scale(rq_location_scale(...))$std.error)
  expect_identical(lacks(y ~ x + treated | id, 0.5, d), c(FALSE, TRUE, FALSE, TRUE))
  expect_identical(lacks(y ~ x | id, 0.5, d[d$year < 3, ]), c(FALSE, TRUE))
  expect_true(all(lacks(I(2 * x) ~ x + w | id, 0.5, d)))
})

test_that("independent rows allow for their leverage, and a level with one row has no error", {
  d <- transform(scaled_panel(50, 6), rare = id == 1 & year < 5, lone = id == 2 & year == 1)
  fit <- rq_location_scale(y ~ x + lone, 0.7, d)
  expect_identical(unname(is.na(confint(fit)[, 1])), c(FALSE, FALSE, TRUE))
  expect_identical(is.na(location_scale(fit)$std.error), rep(c(FALSE, FALSE, TRUE), 2))
  # The mean of four rows has the error of HC4: their residuals over (1 - 1 / 4)^2.
  own <- d$y[d$rare] - mean(d$y[d$rare])
  means <- location_scale(rq_location_scale(y ~ 0 + rare, 0.7, d))
  expect_equal(means$std.error[2], sqrt(sum(own^2)) / 4 / (3 / 4)^2)
})

test_that("groups with no weight change nothing", {
  d <- scaled_panel(40, 7)
  weighted <- rq_location_scale(y ~ x | id, 0.8, d, weights = 1 * (id > 3))
  expect_equal(coef(weighted), coef(rq_location_scale(y ~ x | id, 0.8, d, subset = id > 3)))
})
