growth <- function(n = 200) {
  with_seed(1, within(data.frame(x = runif(n, 1, 25), w = sample(0:2, n, TRUE)), {
    y <- SSlogis(x, 10, 12, 2) * rnorm(n, 1, 0.1)
  }))
}

test_that("a linear model gives rq's fit, errors and intervals", {
  d <- toy()
  fit <- nlrq(y ~ a + b * x, d, list(a = 0, b = 0), 0.3, weights = w)
  linear <- rq(y ~ x, 0.3, d, weights = w)
  expect_equal(coef(fit), coef(linear), ignore_attr = TRUE)
  expect_equal(AIC(fit), AIC(linear))
  expect_equal(unname(vcov(fit, se = "nid")), unname(vcov(linear, se = "nid")), tolerance = 1e-5)
  expect_equal(
    predict(fit, d[1:3, ], interval = "confidence"),
    predict(linear, d[1:3, ], interval = "confidence"),
    tolerance = 1e-5
  )
})

test_that("the fit solves its own linearisation, and is no worse than quantreg's", {
  d <- growth()
  fit <- nlrq(y ~ SSlogis(x, top, middle, scale), d, tau = 0.9)
  expect_true(fit$converged)
  expect_equal(nlrqModel(formula(fit), 0.9, d, coef(fit))$deviance(), deviance(fit))
  expect_equal(rq.fit(fit$m$gradient(), fit$m$resid(), 0.9)$rho, deviance(fit), tolerance = 1e-9)
  expect_equal(sum(abs(resid(fit, "rho"))), fit$m$deviance())
  skip_if_not_installed("quantreg")
  theirs <- quantreg::nlrq(y ~ SSlogis(x, top, middle, scale), d, tau = 0.9)
  expect_lte(deviance(fit), theirs$m$deviance() * (1 + 1e-9))
})

test_that("several levels recover the truth from a poor start", {
  tau <- c(0.1, 0.5, 0.9)
  fit <- nlrq(y ~ a / (1 + exp((b - x) / s)), growth(3000), c(a = 1, b = 1, s = 1), tau)
  expect_equal(coef(fit), rbind(qnorm(tau, 10, 1), 12, 2), tolerance = 0.01, ignore_attr = TRUE)
  new <- data.frame(x = c(12, NA))
  expect_equal(unname(predict(fit, new)[1, ]), qnorm(tau, 5, 0.5), tolerance = 0.02)
  expect_identical(dim(predict(fit, new, interval = "confidence")), c(2L, 3L, 3L))
  expect_equal(
    unname(predict(fit, new, interval = "prediction", level = 0.8)[1, -1, 2]),
    qnorm(tau[-2], 5, 0.5),
    tolerance = 0.02
  )
  expect_identical(dim(confint(fit)), c(9L, 2L))
})

test_that("a minimum between vertices is found", {
  d <- data.frame(x = c(0, 0, 0, 1), y = c(0, 0, 0, -1))
  fit <- nlrq(y ~ a + x * (b - 2)^2, d, list(a = 1, b = 5)) |> suppressWarnings()
  expect_equal(coef(fit), c(a = 0, b = 2), tolerance = 1e-4)
})

test_that("weights, units, vector parameters and wrapped models are handled", {
  d <- growth()
  fit <- nlrq(y ~ SSlogis(x, a, b, s), d, weights = w)
  repeated <- nlrq(y ~ SSlogis(x, a, b, s), d[rep(1:200, d$w), ])
  expect_equal(coef(fit), coef(repeated), tolerance = 1e-6)
  tiny <- nlrq(
    I(y * 1e-9) ~ a / (1 + exp((b - x * 1e6) / s)), d, c(a = 8e-9, b = 1e7, s = 1e6),
    weights = w
  )
  expect_equal(coef(tiny) * c(1e9, 1e-6, 1e-6), coef(fit), tolerance = 1e-6)
  doubled <- nlrq(y ~ 2 * SSlogis(x, a, b, s), d, c(a = 4, b = 10, s = 1), weights = w)
  expect_equal(coef(doubled) * c(2, 1, 1), coef(fit), tolerance = 1e-6)
  start <- list(top = c(200, 160), k = 0.1)
  by_state <- nlrq(rate ~ top[state] * conc / (k + conc), Puromycin, start)
  expect_named(coef(by_state), c("top1", "top2", "k"))
  restored <- unserialize(serialize(by_state, NULL))
  expect_equal(predict(restored, Puromycin[20:23, ]), fitted(by_state)[20:23])
})

test_that("a fit that has not converged says so", {
  stop_early <- function() {
    nlrq(dist ~ a * speed^b, cars, c(a = 20, b = 0.1), control = nlrq.control(maxiter = 1))
  }
  expect_warning(fit <- stop_early(), "maxiter", class = "tauline_warning_convergence")
  expect_false(fit$converged)
  expect_output(print(fit), "not converged")
  expect_output(print(summary(fit)), "not converged")
  expect_warning(nlrq(dist ~ a * b * speed, cars, c(a = 1, b = 2)), "does not depend on `b`")
})

test_that("bad input is named", {
  expect_error(nlrq(dist ~ a * speed, cars), "`start` is missing")
  expect_error(nlrq(dist ~ a * speed, cars, c(a = 1, b = 2)), "`b`")
  expect_error(nlrq(dist ~ a * speed^b, cars, c(a = 1)), "`b`")
  expect_error(nlrq(dist ~ a * speed, cars, 1), "names")
  expect_error(nlrq(dist ~ log(a * speed), cars, c(a = -1)), "starting values")
  dated <- transform(cars, day = as.Date("2020-01-01") + speed)
  expect_error(nlrq(dist ~ a * day, dated, c(a = 1)), "dates or times: `day`")
  expect_warning(nlrq.control(k = 1), "no effect")
})

test_that("derivatives are right for elementary, masked and other functions", {
  d <- data.frame(x = 0:20 / 10, y = 1)
  gradient <- function(formula) nlrqModel(formula, 0.5, d, list(a = 2, b = 0.5))$gradient()
  expect_equal(gradient(y ~ a + exp(b * x)), cbind(a = 1, b = d$x * exp(d$x / 2)))
  expect_equal(gradient(y ~ a * pnorm(x, b))[, "b"], -2 * dnorm(d$x, 0.5), tolerance = 1e-7)
  expect_identical(gradient(y ~ a * x^b)[1L, ], c(a = 0, b = 0))
  exp <- function(x) 3 * x
  expect_equal(gradient(y ~ a + exp(b * x))[, "b"], 3 * d$x, tolerance = 1e-7)
})
