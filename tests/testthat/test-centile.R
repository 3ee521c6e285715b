test_that("z-scores are exact for normal quantiles, in the tails too", {
  z <- qnorm(c(0.03, 0.25, 0.5, 0.9))
  truth <- c(-6, z[1], -1, 0, 0.3, z[4], 5)
  q <- outer(1:7, z, function(mean, z) mean + 2 * z)
  expect_equal(z_scores(1:7 + 2 * truth, q, z), truth)
  expect_equal(z_scores(1:7 + 2 * truth, q[, c(2, 1, 4, 3)], z), truth)
})

test_that("tied quantiles give the middle, and leave the tails finite", {
  q <- matrix(c(0, 0, 1, 2, 2), 6, 5, byrow = TRUE)
  expect_equal(z_scores(c(-1, 0, 0.5, 2, 3, NA), q, -2:2), c(-4, -1.5, -0.5, 1.5, 4, NA))
  expect_equal(z_scores(c(-1, 0, 1), matrix(0, 3, 2), c(-1, 1)), c(-Inf, 0, Inf))
})

test_that("centiles follow the truth, with offsets and missing values", {
  set.seed(1)
  d <- data.frame(x = runif(5000), o = rnorm(5000), u = runif(5000))
  d$y <- d$o + (1 + d$x) * qlogis(d$u)
  d$x[3] <- NA
  fit <- rq(y ~ x + offset(o), c(2, 10, 25, 50, 75, 90, 98) / 100, d, na.action = na.exclude)
  expect_lt(max(abs(centile(fit) - d$u), na.rm = TRUE), 0.04)
  expect_equal(centile(fit), centile(fit, d))
  expect_equal(which(is.na(centile(fit))), c(`3` = 3L))
  expect_equal(pnorm(centile(fit, d[c("x", "o")], "z", y = d$y)), centile(fit))
})

test_that("a fit's own quantile reads as its level", {
  d <- catalogue_data()
  for (name in c("rqs", "noncrossing", "lassos", "conquers", "panel", "composite", "powells")) {
    fit <- fit_on(model_calls[[name]], d)
    lowest <- apply(predict(fit, d[1:3, ]), 1, min)
    expect_equal(unname(centile(fit, d[1:3, ], y = lowest)), rep(0.3, 3), label = name)
  }
  expect_gt(cor(centile(rq(y ~ x, -1, d)), resid(rq(y ~ x, 0.5, d)), method = "spearman"), 0.98)
})

test_that("centile() refuses what it cannot read", {
  d <- catalogue_data()
  expect_error(centile(rq(y ~ x, 0.5, d)), "two or more levels")
  expect_error(centile(expectile_reg(y ~ x, 1:2 / 3, d)), "expectile")
  expect_error(centile(fit_on(model_calls$powells, d)), "as `y`")
  expect_error(centile(rq(y ~ x, 1:2 / 3, d), d["x"]), "lacks `y`")
  expect_error(centile(rq(y ~ x, 1:2 / 3, d), y = 1:2), "120 rows")
})

test_that("the CRPS is that of the normal distribution, on uneven levels in any order", {
  tau <- rev(pnorm(seq(-4, 4, 0.05)))
  exact <- 0.5 * (2 * pnorm(0.5) - 1) + 2 * dnorm(0.5) - 1 / sqrt(pi)
  expect_equal(crps_score(0.5, qnorm(tau), tau), exact, tolerance = 1e-3)
  expect_error(crps_score(1, 1, 0.5), "two or more")
})
