workers <- function(n) {
  d <- data.frame(second = seq_len(n) %% 2, z = rnorm(n), id = seq_len(n) %% 25)
  d$x <- rnorm(n, d$second / 2)
  transform(d, y = (1 + second) * x + z + rnorm(n))
}

test_that("RIF regression is least squares of the recentred influence function", {
  set.seed(1)
  d <- workers(501)
  q <- quantile(d$y, 0.7, type = 1)
  under <- (d$y < q) + (d$y == q) * (0.7 * 501 - sum(d$y < q))
  fit <- rq_unconditional(y ~ x + z, 0.7, d)
  expect_equal(fit$bandwidth, bw.nrd0(d$y), tolerance = 0.15)
  d$rif <- q + (0.7 - under) / mean(dnorm(d$y, q, fit$bandwidth))
  expect_equal(coef(fit), coef(lm(rif ~ x + z, d)), tolerance = 1e-3)
  absorbed <- coef(rq_unconditional(y ~ x + I(id^2) | id + second, 0.7, d))
  want <- coef(lm(rif ~ x + factor(id) + second, d))[["x"]]
  expect_equal(unname(absorbed), c(want, NA), tolerance = 1e-3)
  expect_equal(rq_unconditional(y ~ x, c(0.7, 0.2), d, bandwidth = 1:2)$bandwidth, c(2, 1))
})

test_that("RIF regression sees through rounding, and not through a floor", {
  set.seed(2)
  d <- transform(data.frame(x = rnorm(5e4)), y = x + rnorm(5e4))
  fit <- rq_unconditional(round(y) ~ x, 1:9 / 10, d)
  expect_lt(max(abs(coef(fit)["x", ] - 1)), 0.06)
  mirrored <- rq_unconditional(-round(y) ~ x, 1:9 / 10, d)
  expect_equal(unname(coef(mirrored)[, 9:1]), -unname(coef(fit)), tolerance = 1e-6)
  floored <- rq_unconditional(pmax(y, 0) ~ x, c(0.3, 0.8), d)
  expect_equal(unname(coef(floored)["x", ]), c(NA, 1), tolerance = 0.05)
  expect_output(print(summary(floored)), "mass point")
})

test_that("pooled laws are those of the interpolated planes, even where they cross", {
  x <- cbind(1, c(-3, 0, 0.5, 2))
  process <- list(levels = c(0.1, 0.4, 0.6, 0.9), planes = rbind(c(-1, 0, 0, 2), c(0, 1, 1, 1.5)))
  u <- ppoints(1e5)
  values <- apply(x %*% process$planes, 1L, function(q) approx(process$levels, q, u, rule = 2)$y)
  points <- c(-9, -2.7, -0.5, 0, 0.5, 1.2, 9)
  want <- sapply(points, function(point) colMeans(values <= point))
  expect_equal(
    sapply(points, native_pooled_ranks, x = x, process = process), want, tolerance = 1e-4
  )
  expect_equal(
    native_pooled_shares(x, process, 1:4 / 10, points), c(1:4 %*% want) / 10, tolerance = 1e-4
  )
})

test_that("every method finds a known decomposition", {
  set.seed(3)
  d <- workers(2e4)
  z <- qnorm(c(0.2, 0.8))
  want <- rbind(1 + (sqrt(6) - sqrt(3)) * z, 0.5 + (sqrt(6) - sqrt(3)) * z, 0.5)
  for (method in c("conditional", "reweighted", "rif")) {
    b <- coef(rq_decompose(y ~ x + z, pnorm(z), d, group = ~second, method = method))
    expect_lt(max(abs(b[1:3, ] - want)), 0.1, label = method)
    expect_equal(b["total", ], b["structure", ] + b["composition", ])
  }
  expect_equal(colSums(b[startsWith(rownames(b), "structure:"), ]), b["structure", ])
  expect_lt(max(abs(b[c("composition:x", "composition:z"), ] - c(0.5, 0))), 0.06)
})

test_that("the conditional method keeps mass points, and refuses rows without counterparts", {
  set.seed(4)
  d <- workers(2000)
  fit <- rq_decompose(round(y) ~ x + z, 0.6, d, group = ~second)
  expect_equal(fit$quantiles, round(fit$quantiles))
  floored <- rq_decompose(pmax(y, 0) ~ 1, 0.2, d, group = ~second)
  expect_equal(c(floored$quantiles, confint(floored)), numeric(9))
  d$lone <- d$second & d$z > 1
  for (method in c("conditional", "reweighted")) {
    expect_error(
      rq_decompose(y ~ lone, 0.5, d, group = ~second, method = method), "no overlap"
    )
  }
})

test_that("RIF errors of independent rows are those of clusters of one row, across levels too", {
  set.seed(1)
  d <- data.frame(x = rnorm(3000), w = runif(3000, 1, 3), id = 1:3000)
  d$y <- d$x + rnorm(3000)
  for (digits in c(0, 9)) {
    fit <- rq_unconditional(round(y, digits) ~ x, 1:3 / 4, d, weights = w)
    expect_equal(1e4 * vcov(fit), 1e4 * vcov(fit, cluster = d$id), tolerance = 0.01)
  }
})

test_that("an offset is refused, since it would change whose distribution is described", {
  d <- with_seed(1, workers(100))
  expect_error(rq_unconditional(y ~ x + offset(z), 0.5, d), "offset")
  expect_error(rq_decompose(y ~ x + offset(z), 0.5, d, group = ~second), "offset")
  expect_error(rq_treatment(y ~ second, 0.5, d, controls = ~ x + offset(z)), "offset")
})
