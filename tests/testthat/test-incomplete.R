# Sample selection and measurement error, against known truths and the bootstrap.

errors_of <- function(fit, ...) unname(sqrt(diag(vcov(fit, ...))))
expect_near <- function(got, want, distance) expect_lt(max(abs(got - want)), distance)

workers <- function(n) {
  set.seed(1)
  d <- data.frame(x = runif(n), z = rnorm(n), v = rnorm(n))
  d$works <- d$v <= d$x / 2 + d$z
  d$y <- ifelse(d$works, d$x + (1 + d$x / 2) * (0.8 * rnorm(n) - 0.6 * d$v), NA)
  d
}
corrected <- function(d, ...) rq_selection(y ~ x, 0.25, d, selection = works ~ x + z, ...)

test_that("a seen row's level is the copula's", {
  index <- c(-3, 0.2, 2)
  problem <- list(x = matrix(1, 3), y = index, index = index, frank = FALSE)
  for (r in c(-0.95, 0.4)) {
    given <- function(v) pnorm((qnorm(0.3) - r * v) / sqrt(1 - r^2)) * dnorm(v)
    want <- vapply(index, function(end) integrate(given, -Inf, end)$value, 0) / pnorm(index)
    expect_near(native_copula_levels(problem, 0.3, r), want, 1e-4)
  }
  p <- pnorm(index)
  want <- -log(1 + (exp(-8 * 0.3) - 1) * (exp(-8 * p) - 1) / (exp(-8) - 1)) / 8 / p
  expect_equal(c(native_copula_levels(replace(problem, "frank", TRUE), 0.3, 0.8)), want)
})

test_that("selection is corrected, and independence is no correction", {
  d <- workers(20000)
  fit <- corrected(d)
  expect_near(c(coef(fit), fit$theta), c(qnorm(0.25) * c(1, 0.5) + 0:1, -0.6), 0.08)
  expect_equal(fit$probit, coef(glm(works ~ x + z, binomial("probit"), d)), tolerance = 1e-5)
  expect_equal(is.na(residuals(fit)), !d$works, ignore_attr = TRUE)
  expect_equal(coef(corrected(d, theta = 0, copula = "frank")), coef(rq(y ~ x, 0.25, d)))
})

test_that("the sandwich of selection agrees with the bootstrap, for theta too", {
  fit <- corrected(workers(1500))
  steps <- selection_stepper(fit)
  draws <- replicate(60, with(steps(rexp(1500)), c(coefficients, strength)))
  expect_near(log(c(errors_of(fit), fit$theta_se) / apply(draws, 1, sd)), 0, 0.3)
})

test_that("selection needs an excluded variable that matters", {
  d <- workers(400)
  expect_error(rq_selection(y ~ x, data = d, selection = works ~ x + I(x^2)), "excluded variable")
  expect_error(corrected(transform(d, z = 2 * x)), "excluded variable")
  expect_error(corrected(d[d$works, ]), "every row is seen")
  expect_error(corrected(transform(d, works = round(z))), "response of `selection`")
  expect_true(all(is.na(confint(corrected(transform(d, z = rnorm(400)))))))
})

measured <- function(n) {
  set.seed(1)
  z <- rnorm(n)
  x <- 5 + z / 2 + rnorm(n)
  noisy <- function() x + rnorm(n, 0, 0.6)
  data.frame(y = 2 * x + z + x * rnorm(n) / 2, z, w = noisy(), w2 = replace(noisy(), 1:(n / 2), NA))
}

test_that("noise is corrected, whether it is known or replicated", {
  d <- measured(3000)
  truth <- rbind(2 + qnorm(c(0.2, 0.8)) / 2, 1)
  known <- rq_mismeasured(y ~ w + z, c(0.2, 0.8), d, error_sd = c(w = 0.6))
  expect_near(coef(known)[-1, ], truth, 0.2)
  replicated <- rq_mismeasured(y ~ w + z, c(0.2, 0.8), d, replicates = w ~ w2)
  expect_near(coef(replicated)[-1, ], truth, 0.2)
  expect_equal(nobs(replicated), 3000)
  expect_equal(replicated$error_sd, c(w = 0.6), tolerance = 0.05)
  expect_gt(max(abs(coef(rq(y ~ w + z, c(0.2, 0.8), d))[-1, ] - truth)), 0.5)
})

test_that("two noisy variables and their functions are corrected", {
  set.seed(1)
  a <- rnorm(1000)
  b <- a / 2 + rnorm(1000)
  d <- data.frame(y = a + a^2 + b + rnorm(1000), a = a + rnorm(1000) / 2, b = b + rnorm(1000) / 2)
  fit <- rq_mismeasured(y ~ a + I(a^2) + b, 0.5, d, error_sd = c(a = 0.5, b = 0.5))
  expect_near(coef(fit)[-1], 1, 0.2)
})

test_that("no noise is no correction, and the sandwich agrees with the bootstrap", {
  d <- measured(300)
  exact <- rq_mismeasured(y ~ w + z, 0.37, d, error_sd = c(w = 0))
  expect_equal(coef(exact), coef(rq(y ~ w + z, 0.37, d)))
  fit <- rq_mismeasured(y ~ w + z, 0.5, d, replicates = w ~ w2)
  expect_near(log(errors_of(fit) / errors_of(fit, se = "boot", R = 50)), 0, 0.35)
})

test_that("noise that cannot be is refused by name", {
  d <- measured(100)
  noisy <- function(formula = y ~ w + z, ...) rq_mismeasured(formula, 0.5, d, ...)
  expect_error(noisy(error_sd = c(w = 2)), "`error_sd` gives `w`", class = "tauline_error_noise")
  expect_error(noisy(error_sd = 0.5), "named")
  expect_error(noisy(error_sd = c(v = 0.5)), "no numeric term")
  expect_error(noisy(), "one to four")
  expect_error(noisy(replicates = w ~ I(w2 * NA)), "two measurements")
  expect_error(noisy(y ~ w + I(w > 5), error_sd = c(w = 0.5)), "uses a mismeasured")
})

test_that("errors grow with a skewed true predictor's bias, and go if noise is nearly all", {
  draw <- function(truth, scale) {
    set.seed(1)
    x <- truth(ppoints(1500))[sample(1500)]
    d <- data.frame(y = x + scale * rnorm(1500), w = x + rnorm(1500, 0, 0.7))
    rq_mismeasured(y ~ w, 0.15, d, error_sd = c(w = 0.7))
  }
  skewed <- draw(qexp, 0.6)
  plain <- errors_of(draw(qnorm, 0.6))[2]
  expect_gt(abs(coef(skewed)[[2]] - 1), 2 * plain)
  expect_lt(abs(coef(skewed)[[2]] - 1), 2 * errors_of(skewed)[2])
  expect_output(print(summary(draw(qnorm, 0.05))), "noise in the predictors")
})
