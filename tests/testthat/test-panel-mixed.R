growth <- function(groups, rows, seed = 1) {
  with_seed(seed, {
    n <- groups * rows
    d <- data.frame(id = rep(seq_len(groups), each = rows), t = rnorm(n), x = runif(n))
    d$slope <- rnorm(groups, 0, 0.5)[d$id]
    transform(d, y = rnorm(groups)[id] + x + (1 + slope) * t + rnorm(n, 0, 0.5))
  })
}

# The log-likelihood by a fine grid over the effects.
grid_likelihood <- function(fit, d, z, step) {
  v <- as.matrix(expand.grid(rep(list(seq(-6, 6, step)), ncol(z))))
  shifts <- z %*% t(v %*% chol(VarCorr(fit)$id))
  r <- (d$y - predict(fit, d, effects = FALSE) - shifts) / fit$scale
  tau <- fit$tau
  densities <- exp(rowsum(log(tau * (1 - tau) / fit$scale) - r * (tau - (r < 0)), d$id))
  sum(log(densities %*% (exp(rowSums(dnorm(v, log = TRUE))) * step^ncol(z))))
}

test_that("the likelihood is the integral over the effects", {
  d <- growth(12, 5)
  fit <- rq_mixed(y ~ x + t + (1 | id), 0.3, d)
  expect_equal(c(logLik(fit)), grid_likelihood(fit, d, matrix(1, 60), 0.001), tolerance = 1e-6)
  fit <- rq_mixed(y ~ x + (0 + t | id), 0.3, d)
  expect_equal(c(logLik(fit)), grid_likelihood(fit, d, cbind(d$t), 0.001), tolerance = 1e-6)
  fit <- rq_mixed(y ~ x + t + (t | id), 0.3, d)
  expect_equal(c(logLik(fit)), grid_likelihood(fit, d, cbind(1, d$t), 0.05), tolerance = 1e-3)
})

test_that("the gradient is the likelihood's, and vanishes at the fit", {
  fit <- rq_mixed(y ~ x + t + (t + x | id), 0.7, growth(15, 6))
  problem <- replace(fit_mixed_problem(fit), "rule", list(hermite_rule(50, 2)))
  theta <- c(fit$theta) + 0.05
  found <- mixed_likelihood(theta, problem, 0.7)
  differences <- apply(diag(0.01, length(theta)), 2, function(step) {
    value <- function(at) mixed_likelihood(at, problem, 0.7, found)$value
    (value(theta + step) - value(theta - step)) / 0.02
  })
  expect_equal(mixed_likelihood(theta, problem, 0.7, found)$gradient, differences, tolerance = 1e-2)
  expect_lt(sum(mixed_likelihood(c(fit$theta), problem, 0.7)$gradient^2), sum(differences^2) / 100)
})

test_that("variance components and effects are recovered, in any units", {
  d <- growth(300, 10)
  fit <- rq_mixed(y ~ x + t + (1 + t | id), 0.5, d)
  expect_equal(unname(attr(VarCorr(fit)$id, "stddev")), c(1, 0.5), tolerance = 0.12)
  expect_gt(cor(ranef(fit)$id[d$id, "t"], d$slope), 0.9)
  moved <- rq_mixed(I(1e4 * y) ~ x + t + (t | id), 0.5, transform(d, t = 2000 + t))
  expect_equal(fitted(moved) / 1e4, fitted(fit), tolerance = 1e-3)
  steep <- rq_mixed(I(y + 200 * slope * t) ~ x + t + (t | id), 0.5, d[1:400, ])
  expect_equal(attr(VarCorr(steep)$id, "stddev")[[2]], 201 * sd(d$slope[1:400]), tolerance = 0.03)
  apart <- rq_mixed(y ~ x + t + (t || id), 0.5, d)
  expect_identical(VarCorr(apart)$id[1, 2], 0)
  expect_equal(coef(rq_mixed(y ~ x + t + (1 | id) + (0 + t | id), 0.5, d)), coef(apart))
})

test_that("old groups are predicted with their effects, and new ones without", {
  d <- growth(20, 6)
  fit <- rq_mixed(y ~ x + (t | id), c(0.3, 0.6), d)
  expect_equal(predict(fit, d), fitted(fit))
  new <- data.frame(x = 1, t = 2, id = c(3, 99))
  own <- sum(ranef(fit, tau = 0.6)$id["3", ] * 1:2)
  expect_equal(unname(predict(fit, new)[, 2]), sum(coef(fit)[, 2]) + c(own, 0))
  expect_equal(predict(fit, new[1:2], effects = FALSE)[1, ], colSums(coef(fit)))
  ends <- predict(fit, new, interval = "prediction", level = 0.8)[, "lower", 1]
  expect_identical(unname(is.na(ends)), c(FALSE, TRUE))
})

test_that("counts repeat rows, and a group's weight repeats the group", {
  d <- transform(growth(20, 5), w = 1 + seq_len(100) %% 3, own = 1 + id %% 2)
  fitted_to <- function(data) coef(rq_mixed(y ~ t + (1 | id), 0.4, data))
  counted <- rq_mixed(y ~ t + (1 | id), 0.4, d, weights = w, counts = TRUE)
  expect_equal(coef(counted), fitted_to(d[rep(1:100, d$w), ]), tolerance = 1e-3)
  doubled <- rbind(d, transform(d[d$own == 2, ], id = id + 100))
  weighted <- rq_mixed(y ~ t + (1 | id), 0.4, d, weights = own)
  expect_equal(coef(weighted), fitted_to(doubled), tolerance = 1e-3)
})

test_that("nlme's generics and ours serve each other's fits", {
  skip_if_not_installed("nlme")
  d <- growth(10, 5)
  fit <- rq_mixed(y ~ t + (1 | id), 0.5, d)
  expect_identical(nlme::ranef(fit), ranef(fit))
  expect_identical(nlme::VarCorr(fit), VarCorr(fit))
  theirs <- nlme::lme(y ~ t, d, ~ 1 | id)
  expect_identical(ranef(theirs), nlme::ranef(theirs))
})

test_that("what the model cannot take is refused", {
  d <- growth(10, 5)
  expect_error(rq_mixed(y ~ x, data = d), "random effects of one")
  expect_error(rq_mixed(y ~ x + (1 | id) + (1 | slope), data = d), "random effects of one")
  expect_error(rq_mixed(y ~ 0 + x + (1 | id), data = d), "intercept")
  expect_error(rq_mixed(y ~ t + (1 | x), data = d), "several rows")
  expect_error(rq_mixed(y ~ t + (t | id), data = d, nodes = 1), "nodes")
  expect_error(summary(rq_mixed(y ~ t + (1 | id), data = d), cluster = FALSE), "whole groups")
  expect_error(rq_mixed(id ~ t + (1 | id), data = d), "exactly")
})

test_that("the intercept's interval allows for the shift of short groups", {
  d <- with_seed(1, data.frame(id = rep(1:500, each = 4), x = rnorm(2000), e = rnorm(2000)))
  fit <- rq_mixed(I(sin(id) + x + e) ~ x + (1 | id), 0.95, d)
  expect_lt(coef(fit)[[1]], qnorm(0.95) - 0.2)
  expect_gt(confint(fit)[1, 2], qnorm(0.95))
})

test_that("a random slope leaves the fixed columns as lm() has them", {
  d <- with_seed(1, data.frame(id = rep(1:30, each = 6), t = 1:6, x = rnorm(180), f = gl(3, 1)))
  d$y <- with_seed(2, rnorm(30)[d$id] + d$x + rnorm(180))
  fit <- rq_mixed(y ~ x:f + (1 + x | id), 0.5, d)
  expect_named(coef(fit), names(coef(lm(y ~ x:f, d))))
  expect_error(fixed_effects(fit), "fixed effects")
  expect_equal(predict(fit, d), fitted(fit))
  d$by_f <- model.matrix(~ 0 + x:f, d)
  expect_equal(unname(vcov(fit)), unname(vcov(rq_mixed(y ~ by_f + (1 + x | id), 0.5, d))))
  dotted <- rq_mixed(y ~ . - t + (1 + t | id), 0.5, d[c("y", "x", "t", "id")])
  expect_equal(coef(dotted), coef(rq_mixed(y ~ x + (1 + t | id), 0.5, d)))
})

test_that("one wild response leaves the errors near those of the pooled fit", {
  d <- with_seed(1, data.frame(id = rep(1:200, each = 8), x = rnorm(1600), y = rnorm(1600)))
  d <- transform(d, y = replace(y + x + sin(3 * id), 4, 9999))
  pooled <- vcov(rq(y ~ x, 0.5, d, cluster = ~id))
  expect_lt(max(diag(vcov(rq_mixed(y ~ x + (1 | id), 0.5, d))) / diag(pooled)), 3^2)
})
