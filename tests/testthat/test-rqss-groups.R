grouped_waves <- function(n = 80, seed = 1) {
  with_seed(seed, {
    d <- data.frame(x = round(runif(n), 2), z = rnorm(n), g = rep_len(c("a", "b"), n))
    transform(d, y = ifelse(g == "a", sin(5 * x), x) + rnorm(n, 0, 0.3))
  })
}

# An intercept, a slope and a hinge at each inner value span the curves; only hinges are penalised.
hinges <- function(x) {
  inner <- sort(unique(x))[-1]
  cbind(1, x, outer(x, inner[-length(inner)], function(x, knot) pmax(x - knot, 0)))
}

objective <- function(fit, k = 1) {
  fit$fidelity[k] + sum(vapply(fit$qss, function(s) s$lambda[k] * s$penalty[k] / 2, 0))
}

test_that("a factor `by` gives each group the fit that it has alone", {
  d <- grouped_waves()
  fit <- rqss(y ~ qss(x, lambda = 0.1, by = g), 0.3, d)
  alone <- lapply(split(d, d$g), function(rows) rqss(y ~ qss(x, lambda = 0.1), 0.3, rows))
  expect_equal(objective(fit), sum(vapply(alone, objective, 0)))
  expect_equal(predict(fit, d)[, 1], fitted(fit))
  expect_identical(rownames(summary(fit)$qsstab), c("x:ga", "x:gb"))
  expect_identical(c(predict(fit, data.frame(x = 0.5, g = NA))), NA_real_)
  expect_error(rqss(y ~ qss(x, by = g), data = within(d, g[1] <- "c")), "`x:gc` has one value")
})

test_that("a numeric `by` equals the linear program", {
  d <- grouped_waves()
  fit <- rqss(y ~ qss(x, lambda = 0.2, by = z), 0.6, d)
  x <- cbind(1, d$z * hinges(d$x))
  best <- by_lp(x, d$y, 0.6, penalty = rep(c(0, 0.1), c(3, ncol(x) - 3)))
  expect_equal(objective(fit), best$loss, tolerance = 1e-8)
})

test_that("a level that would cross is the best fit beyond its inner neighbour", {
  d <- grouped_waves()
  tau <- c(0.4, 0.45, 0.5, 0.55, 0.6)
  gaps <- function(fit) apply(predict(fit, data.frame(x = seq(0.03, 0.97, 0.001))), 1, diff)
  expect_lt(min(gaps(rqss(y ~ qss(x, lambda = 0.05), tau, d))), -0.01)
  fit <- rqss(y ~ qss(x, lambda = 0.05), tau, d, noncrossing = TRUE)
  expect_gt(min(gaps(fit)), -1e-9)
  x <- hinges(d$x)
  for (k in c(1, 2, 4, 5)) {
    side <- sign(k - 3)
    best <- by_lp(
      x, d$y, tau[k], penalty = rep(c(0, 0.025), c(2, ncol(x) - 2)),
      r_matrix = side * x, r = side * fitted(fit)[, k - side]
    )
    expect_equal(objective(fit, k), best$loss, tolerance = 1e-7)
  }
})

test_that("the default lambda ignores units and outliers, and keeps the tails of a line straight", {
  d <- grouped_waves(600)[c(TRUE, FALSE), ]
  fit <- rqss(y ~ qss(x), 0.817, d)
  expect_equal(fitted(rqss(I(1e4 * y) ~ qss(I(x / 500)), 0.817, d)) / 1e4, fitted(fit))
  d$y[which.max(resid(fit))] <- 1e6
  expect_equal(fitted(rqss(y ~ qss(x), 0.817, d)), fitted(fit), tolerance = 0.02)
  expect_lte(max(rqss(z ~ qss(x), c(0.03, 0.97), grouped_waves(600))$edf), 5)
  expect_error(rqss(z ~ qss(x), 0.999, d), "`qss\\(x\\)` cannot be chosen: none of the 300 rows")
  expect_error(rqss(0 * z ~ qss(x), data = d), "constant")
})

test_that("bands allow for a bend that the chosen lambda straightens", {
  at <- data.frame(x = 1:9 / 10)
  covered <- with_seed(1, replicate(12, {
    d <- transform(data.frame(x = runif(300)), y = x^2 / 2 + rnorm(300) / 3)
    band <- predict(rqss(y ~ qss(x), data = d), at, "confidence")
    band[, "ylower"] < at$x^2 / 2 & at$x^2 / 2 < band[, "yupper"]
  }))
  expect_gt(mean(covered), 0.93)
})

test_that("errors with many knots are near those with all the heights", {
  d <- with_seed(1, data.frame(x = runif(500), u = runif(500), z = rnorm(500), e = rnorm(500)))
  fit <- rqss(I(z + 3 * x * u + e) ~ qss(cbind(x, u), lambda = 0.5) + z, data = d)
  sparse <- summary(fit)
  dense <- summary(fit, cov = TRUE)
  expect_match(capture_output(print(sparse)), "uniform kernel")
  expect_equal(coef(sparse)["z", 2] / coef(dense)["z", 2], 1, tolerance = 0.3)
  expect_equal(sparse$qsstab[, "F value"] / dense$qsstab[, "F value"], 1, tolerance = 0.5)
})

test_that("a point gets the height of the nearest point of a surface", {
  d <- with_seed(1, data.frame(x = c(0, 0, 1, 1, runif(200)^4), u = c(0, 1, 0, 1, runif(200))))
  fit <- rqss(I(x + 2 * u) ~ qss(cbind(x, u), lambda = 1), data = d)
  new <- expand.grid(x = seq(-1, 2, 0.07), u = seq(-1, 2, 0.07))
  inside <- function(v) pmin(pmax(v, 0), 1)
  expect_equal(c(predict(fit, new)), inside(new$x) + 2 * inside(new$u), tolerance = 1e-7)
})

test_that("fits without a curve, or through every row, have summaries", {
  expect_equal(unname(coef(rqss(foodexp ~ 1, 0.1, engel))), sort(engel$foodexp)[24])
  fit <- rqss(y ~ qss(x, lambda = 0), data = data.frame(x = 1:10, y = sin(1:10)))
  expect_equal(unname(fit$y), sin(1:10))
  expect_output(print(summary(fit)), "passes through every row")
  expect_true(is.na(predict(fit, data.frame(x = 2.5), "confidence")[, "ylower"]))
})

test_that("each package's qss() works in the other's rqss()", {
  skip_if_not_installed("quantreg")
  ours <- with(list(qss = qss), dist ~ qss(speed, lambda = 2))
  theirs <- with(list(qss = quantreg::qss), dist ~ qss(speed, lambda = 2))
  crossed <- quantreg::rqss(ours, data = cars)
  predicted <- function(fit) quantreg::predict.rqss(fit, cars)
  expect_equal(predicted(crossed), predicted(quantreg::rqss(theirs, data = cars)))
  expect_equal(fitted(rqss(theirs, data = cars)), fitted(rqss(ours, data = cars)))
})

test_that("a table of counts gets the smoothness that its rows get", {
  rows <- transform(data.frame(x = rep(1:20, 150), n = 1), y = round(3 * sin(x)) + (1:3000 > 2100))
  table <- aggregate(n ~ x + y, rows, sum)
  counted <- rqss(y ~ qss(x), c(0.01, 0.5), table, weights = n, counts = TRUE)
  repeated <- rqss(y ~ qss(x), c(0.01, 0.5), rows)
  expect_equal(counted$fidelity, repeated$fidelity)
  expect_equal(predict(counted, table), predict(repeated, table))
})

test_that("a tail too thin for errors gets no test and no band", {
  withr::local_pdf(NULL)
  fit <- rqss(y ~ qss(x, lambda = 1), c(0.5, 0.999), grouped_waves())
  tests <- vapply(summary(fit), function(level) level$qsstab[, "Pr(>F)"], 0)
  expect_identical(unname(is.na(tests)), c(FALSE, TRUE))
  expect_identical(colMeans(is.na(plot(fit, bands = TRUE)[[1]]$blo)), c(0, 1))
})

test_that("steps that never leave zero have a summary", {
  fit <- rqss(dist ~ qss(speed, "D", Dorder = 0), data = cars)
  expect_equal(summary(fit, cov = TRUE)$qsstab[, "Pr(>F)"], 1)
})

test_that("the plot of a varying slope does not depend on the name of `by`", {
  withr::local_pdf(NULL)
  d <- grouped_waves()
  d$`my z` <- d$z
  band <- function(formula) plot(rqss(formula, data = d), bands = TRUE)[[1]]
  expect_equal(band(y ~ qss(x, by = `my z`)), band(y ~ qss(x, by = z)))
})

test_that("qss() written as mgcv's s() says what is wrong", {
  refused <- function(formula, words) {
    expect_error(rqss(formula, data = cars), words, fixed = TRUE, class = "tauline_error")
  }
  refused(dist ~ qss(dist, speed), "qss(cbind(x, z))")
  refused(dist ~ qss(speed, k = 5), "`qss(speed, k = 5)` cannot be read")
  refused(dist ~ qss(speed, by = "dist"), "without quotes")
})

test_that("with few clusters, a curve is tested on Hotelling's degrees of freedom", {
  d <- transform(grouped_waves(300), id = 1:10)
  fit <- rqss(y ~ qss(x, lambda = 0.5), data = d, cluster = ~id)
  test <- summary(fit)$qsstab
  q <- test[, "EDF"]
  expect_gt(q, 1)
  expect_equal(test[, "Pr(>F)"], pf(test[, "F value"], q, 10 - q, lower.tail = FALSE))
})
