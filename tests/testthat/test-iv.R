trial <- function(n, strength = 1, seed = 1) {
  with_seed(seed, {
    d <- data.frame(x = rnorm(n), z = rnorm(n), other = rnorm(n), rank = runif(n))
    d$treat <- as.double(strength * (d$z + d$other) + qnorm(d$rank) + rnorm(n) > 0)
    within(d, y <- x + qnorm(rank) + treat * (1 + 2 * rank))
  })
}

test_that("instruments recover an effect that changes with the level", {
  d <- trial(20000)
  tau <- c(0.25, 0.75)
  fit <- rq_iv(y ~ x | treat ~ z + other, tau, d)
  expect_lt(max(abs(coef(fit) - rbind(qnorm(tau), 1, 1 + 2 * tau))), 0.1)
  expect_gt(min(coef(rq(y ~ x + treat, tau, d))["treat", ] - (1 + 2 * tau)), 0.5)
})

test_that("at the estimate the instrument has no effect, as a grid search finds", {
  d <- trial(1000)
  fit <- rq_iv(y ~ x | treat ~ z, 0.4, d)
  effect <- coef(fit)[["treat"]]
  expect_lt(abs(coef(rq(y - effect * treat ~ x + z, 0.4, d))[["z"]]), 1e-3)
  expect_optimal(cbind(1, d$x), d$y - effect * d$treat, 0.4, coef(fit)[1:2])
  expect_equal(coef(update(fit, grid = 50:120 / 50))[["treat"]], effect, tolerance = 0.02)
  expect_equal(unname(predict(fit, data.frame(x = 0, treat = 1))), effect + coef(fit)[[1]])
})

test_that("a treatment that is its own instrument gives rq's fit", {
  d <- toy(501)
  fit <- rq_iv(y ~ g | x ~ I(2 * x), 0.3, d, weights = w)
  plain <- rq(y ~ g + x, 0.3, d, weights = w)
  expect_equal(coef(fit), coef(plain), tolerance = 1e-5)
  expect_equal(unname(coef(rq_iv(0 * y ~ 1 | x ~ I(2 * x), data = d))), c(0, 0))
  expect_equal(sqrt(diag(vcov(fit))), sqrt(diag(vcov(plain))), tolerance = 0.01)
})

test_that("the robust set is near Wald's when instruments are strong, and open when irrelevant", {
  strong <- rq_iv(y ~ x | treat ~ z, data = trial(3000))
  expect_equal(confint(strong, "treat"), confint(strong, "treat", robust = FALSE), tolerance = 0.05)
  expect_output(print(summary(strong)), "robust\\s+to\\s+weak\\s+instruments")
  weak <- suppressWarnings(rq_iv(y ~ x | treat ~ z, data = trial(300, 0)))
  expect_equal(c(confint(weak, "treat")), c(-Inf, Inf))
})

test_that("the robust test keeps its size with irrelevant instruments", {
  rejected <- vapply(1:200, FUN.VALUE = NA, function(seed) {
    d <- trial(150, 0, seed)
    fit <- suppressWarnings(rq_iv(y ~ x | treat ~ z, data = d, grid = 2:3))
    iv_confidence_set(fit, grid = 2:3)$tests$p.value[1] < 0.1
  })
  expect_lt(abs(mean(rejected) - 0.1), 0.06)
})

test_that("several treatments are fitted, and a false instrument is noticed", {
  d <- within(trial(3000), {
    a <- z + qnorm(rank)
    b <- other - z + rank
    y <- a - b + qnorm(rank)
  })
  fit <- rq_iv(y ~ 1 | a + b ~ z + other, data = d)
  expect_lt(max(abs(coef(fit) - c(0, 1, -1))), 0.1)
  set <- iv_confidence_set(fit, grid = expand.grid(a = 1 + -2:2 / 5, b = -1 + -2:2 / 5))
  expect_equal(set$intervals$lower, c(1, -1))
  false <- rq_iv(y + b + x ~ 1 | a ~ z + x, data = d)
  expect_gt(false$wald, 100)
  expect_true(is.na(iv_confidence_set(false)$intervals$lower))
})

test_that("bad input is named", {
  d <- trial(50)
  expect_error(rq_iv(y ~ x + treat, data = d), "instruments")
  expect_error(rq_iv(y ~ x | treat ~ x, data = d), "only 0 instruments")
  expect_error(rq_iv(y ~ treat | treat ~ z, data = d), "add nothing")
  expect_error(rq_iv(y ~ x | treat ~ I(z / 0), data = d), "z/0")
  expect_error(rq_iv(y ~ x | treat ~ z, data = d, grid = "fine"), "grid")
  expect_warning(rq_iv(y ~ x | treat ~ z, data = trial(500), grid = 1:3 / 10), "edge")
})

test_that("the interval, the p-value and the plot come from the set, under any dependence", {
  withr::local_pdf(NULL)
  d <- within(trial(400, 0.4), group <- rep(1:40, 10))
  two_ways <- list(cluster = ~ group + round(x, 1))
  for (given in list(list(), list(cluster = ~group), list(lag = 5), two_ways)) {
    fit <- do.call(rq_iv, c(list(y ~ x | treat ~ z, 0.5, d), given))
    set <- iv_confidence_set(fit)$intervals
    row <- coefficient_table(fit)[3, ]
    expect_equal(c(row$conf.low, row$conf.high), range(set[c("lower", "upper")]))
    expect_identical(row$p.value < 0.05, row$conf.low > 0 || row$conf.high < 0)
    drawn <- plot(summary(fit), level = 0.95)$z["treat", 2:3, 1]
    expect_equal(unname(drawn), c(row$conf.low, row$conf.high))
  }
})

test_that("weak instruments leave no standard error, and no estimate beyond the data", {
  weak <- suppressWarnings(rq_iv(y ~ x | treat ~ z, data = trial(300, 0)))
  expect_true(is.na(vcov(weak)["treat", "treat"]))
  expect_match(summary(weak)$notes, "weak \\(first-stage F", all = FALSE)
  for (seed in 60:75) {
    d <- with_seed(seed, data.frame(z = rbinom(1000, 1, 0.5), u = rnorm(1000), v = rnorm(1000)))
    d <- within(d, y <- u + (treated <- z * (u + v > 0)))
    fit <- suppressWarnings(rq_iv(y ~ 1 | treated ~ z, 0.25, d))
    expect_lt(abs(coef(fit)[["treated"]]), diff(range(d$y)))
  }
})

test_that("on a mass point the effect is exactly zero", {
  d <- with_seed(1, data.frame(z = runif(400), e = rnorm(400), y = rbinom(400, 1, 0.2)))
  fit <- rq_iv(y ~ 1 | I(30 + 9 * z + e) ~ z, 0.5, transform(d, y = y * (1 + 9 * z)))
  expect_identical(unname(coef(fit)), c(0, 0))
})
