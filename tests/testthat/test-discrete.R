# The quantile of a Poisson count plus uniform noise, on the scale of the coefficients.
jittered_link <- function(mean, tau) {
  k <- qpois(tau, mean)
  log(k + (tau - ppois(k - 1, mean)) / dpois(k, mean) - tau)
}
visits <- function(n) {
  with_seed(1, within(data.frame(g = rep(0:1, n / 2)), y <- rpois(n, 1.5 + 4 * g)))
}

test_that("jittering recovers Poisson quantiles, on both scales", {
  tau <- c(0.3, 0.75)
  fit <- rq_counts(y ~ g, tau, visits(10000), jitters = 10)
  new <- data.frame(g = 0:1)
  expect_equal(
    predict(fit, new, "link"), outer(c(1.5, 5.5), tau, jittered_link),
    tolerance = 0.03, ignore_attr = TRUE
  )
  expect_equal(predict(fit, new), t(outer(tau, c(1.5, 5.5), qpois)), ignore_attr = TRUE)
  expect_equal(fitted(fit)[1:2, ], predict(fit, new))
  expect_equal(
    unname(predict(fit, new, interval = "prediction", level = 0.7)[2, -1, 1]),
    qpois(c(0.15, 0.85), 5.5)
  )
})

test_that("one jitter is a linear programme", {
  d <- visits(100)
  noise <- fixed_uniforms(100)
  b <- coef(rq_counts(y ~ g, 0.45, d, jitters = 1))
  expect_optimal(cbind(1, d$g), log(pmax(d$y + noise - 0.45, 1e-5)), 0.45, b)
})

test_that("exposure is an offset, and the sandwich agrees with the bootstrap", {
  d <- visits(600)
  fit <- rq_counts(y ~ g, 0.6, d, jitters = 10)
  exposed <- rq_counts(y ~ g + offset(log(2) * g), 0.6, d, jitters = 10)
  expect_equal(coef(exposed), coef(fit) - c(0, log(2)), tolerance = 0.01)
  ratio <- with_seed(1, diag(vcov(fit)) / diag(vcov(fit, se = "boot", R = 100)))
  expect_lt(max(abs(log(ratio))) / 2, 0.3)
})

choices <- function(n) {
  with_seed(1, within(data.frame(x = rnorm(n), z = rnorm(n)), y <- x - 2 * z + rlogis(n) > 0))
}

test_that("the binary fit reaches the maximum of an exhaustive search", {
  d <- choices(300)
  x <- cbind(d$x, d$z)
  score <- function(b) {
    index <- drop(x %*% b)
    u <- index / (0.3 * sqrt(mean(index^2)))
    sum((d$y - 0.6) * pbeta((u + 1) / 2, 3, 3))
  }
  searched <- vapply(1:1000 * pi / 500, function(angle) score(c(cos(angle), sin(angle))), 0)
  expect_gte(score(coef(rq_binary(y ~ x + z - 1, 0.4, d, bandwidth = 0.3))), max(searched) - 1e-9)
})

test_that("the binary fit recovers the latent quantiles, in any units", {
  d <- choices(20000)
  fit <- rq_binary(y ~ x + z, c(0.25, 0.5), d, starts = 4)
  truth <- rbind(qlogis(c(0.25, 0.5)), 1, -2)
  expect_lt(max(abs(coef(fit) - t(t(truth) / sqrt(colSums(truth^2))))), 0.05)
  expect_equal(c(predict(fit, data.frame(x = c(0.5, 3), z = 0))), c(0, 1, 1, 1))
  small <- d[1:500, ]
  expect_equal(
    fitted(rq_binary(factor(y) ~ I(x * 1e6 + 1e9) + z, data = small)),
    fitted(rq_binary(y ~ x + z, data = small))
  )
})

test_that("discrete fits and their summaries leave the random stream alone", {
  with_seed(1, {
    before <- .Random.seed
    summary(rq_counts(y ~ g, data = visits(100)))
    summary(rq_binary(y ~ x + z, data = choices(200)), R = 10)
    expect_identical(.Random.seed, before)
  })
})

test_that("bad input is named", {
  expect_error(rq_counts(y / 2 ~ g, data = visits(20)), "counts")
  expect_error(rq_counts(y ~ g, data = visits(20), jitters = 0), "jitters")
  expect_error(rq_binary(y ~ g, data = visits(20)), "two values")
  expect_error(rq_binary(y ~ 1, data = choices(20)), "two or more")
  rare <- data.frame(x = 1:200, y = 1:200 %% 20 == 10)
  expect_warning(fit <- rq_binary(y ~ x, data = rare), "same for every row")
  expect_true(all(is.na(predict(fit))))
})

test_that("a frequency table gives the fit of its rows", {
  d <- visits(2000)
  table <- aggregate(list(n = d$y), d, length)
  counted <- rq_counts(y ~ g, 0.6, table, weights = n, counts = TRUE)
  expect_equal(confint(counted), confint(rq_counts(y ~ g, 0.6, d)), tolerance = 0.01)
  d <- transform(choices(300), n = 3)
  expect_equal(rq_binary(y ~ x, data = d, weights = n, counts = TRUE)$bandwidth, 2 * 900^-0.2)
})

test_that("intervals for a new count follow the exposure, and are whole even from few rows", {
  d <- with_seed(1, transform(data.frame(time = runif(3000, 5, 20)), y = rpois(3000, time)))
  ends <- function(rows) {
    fit <- rq_counts(y ~ offset(log(time)), 0.5, d[rows, ], jitters = 5)
    predict(fit, data.frame(time = c(10, 15)), interval = "prediction", level = 0.8)[, -1]
  }
  expect_lte(max(abs(ends(TRUE) - outer(c(10, 15), c(0.1, 0.9), function(m, p) qpois(p, m)))), 1)
  expect_equal(ends(1:15), round(ends(1:15)))
})

test_that("rare counts give the jittered quantile of their shares, and all zeros no interval", {
  d <- data.frame(g = gl(3, 400), y = c(1:400 <= 8, 1:400 <= 40, logical(400)) + 0)
  fit <- rq_counts(y ~ g - 1, 0.5, d)
  expect_equal(unname(coef(fit)[1:2]), log(0.5 / c(0.98, 0.9) - 0.5), tolerance = 0.02)
  expect_equal(unname(is.na(confint(fit)[, 1])), 1:3 == 3)
  expect_error(predict(fit, interval = "prediction", se.fit = TRUE), "se.fit")
})
