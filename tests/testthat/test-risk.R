gain <- c(100 * diff(log(EuStockMarkets[, "DAX"])))

test_that("CAViaR's loss is at most that of any persistence on a fine grid", {
  y <- gain[1:500]
  for (case in list(list(0.05, "absolute"), list(0.01, "asymmetric"), list(0.7, "asymmetric"))) {
    tau <- case[[1]]
    fit <- rq_caviar(y, tau, case[[2]])
    news <- cbind(1, if (case[[2]] == "absolute") abs(y) else cbind(pmax(y, 0), pmax(-y, 0)))
    first <- quantile(y[1:300], tau, names = FALSE)
    profile <- function(r) {
      x <- matrix(stats::filter(news[-500, ], r, "recursive"), 499)
      native_fit(x, y[-1] - first * r^(1:499), tau)$loss
    }
    own <- 499 * pinball_loss(y[-1], fitted(fit)[-1], tau)
    expect_equal(own, profile(coef(fit)[["persistence"]]))
    expect_lte(own, min(sapply(0:499 / 501, profile)) * (1 + 1e-9))
  }
})

test_that("CAViaR forecasts continue the recursion, from earlier values only", {
  fit <- rq_caviar(gain[1:1500], c(0.05, 0.95))
  b <- coef(fit)
  step <- function(y, q) b[1, ] + b[2, ] * abs(y) + b[3, ] * q
  expect_equal(fit$forecast, step(gain[1500], fitted(fit)[1500, ]))
  expect_equal(predict(fit), fitted(fit))
  later <- predict(fit, c(-4, NA))
  expect_equal(later, rbind(fit$forecast, step(-4, fit$forecast)), ignore_attr = TRUE)
  expect_equal(dim(predict(fit, NA, interval = "confidence")), c(1, 3, 2))
  ends <- predict(fit, c(-4, NA), interval = "prediction", level = 0.9)
  expect_equal(ends[, 2:3, 1], later, tolerance = 0.05, ignore_attr = TRUE)
  expect_error(predict(fit, c(1, NA, 2)), "missing in row 2")
})

test_that("CAViaR's gradients are derivatives, and its errors need clustering", {
  fit <- rq_caviar(gain, 0.05, "asymmetric")
  moved <- function(j, by) {
    caviar_quantiles(gain, cbind(coef(fit) + by * (1:4 == j)), 0.05, "asymmetric")
  }
  slopes <- sapply(1:4, function(j) (moved(j, 1e-6) - moved(j, -1e-6)) / 2e-6)
  expect_equal(caviar_gradients(fit, 1), slopes, tolerance = 1e-6)
  ends <- confint(fit)["persistence", ]
  rise <- with(fit$profile[[1]], approx(persistence, loss - min(loss), ends)$y)
  expect_equal(rise[1], rise[2], tolerance = 0.02)
  expect_equal(diff(ends)[[1]], 4 * sqrt(vcov(fit)[4, 4]), tolerance = 0.5)
  expect_true(all(is.finite(confint(fit, lag = 5))))
  expect_true(all(is.finite(vcov(fit, se = "boot", R = 5))))
  noise <- rq_caviar(with_seed(1, rnorm(1000)))
  expect_true(all(is.na(confint(noise))))
  expect_output(print(summary(noise)), "constant quantile")
})

test_that("CAViaR refuses what breaks its premise", {
  expect_error(rq_caviar(replace(gain, 30, NA)), "missing in row 30")
  expect_error(rq_caviar(abs(gain), form = "asymmetric"), "both signs")
  early <- rq_caviar(ts(gain[1:100], start = 1901))
  expect_equal(predict(early, ts(0, start = 2001)), early$forecast, ignore_attr = TRUE)
  expect_error(predict(early, ts(0, start = 2002)), "must follow")
  expect_error(predict(early, ts(gain, start = 1901)), "must follow")
  expect_error(rq_caviar(cbind(gain, gain)), "one series")
  quantiles <- function(y) unname(fitted(rq_caviar(y)))
  expect_equal(quantiles(c(NA, gain[1:99])), c(NA, quantiles(gain[1:99])))
})

test_that("the shortfall of a sample is the mean of its nearer tail", {
  y <- gain[1:1000]
  expected <- c(mean(sort(y)[1:50]), mean(sort(y)[901:1000]))
  expect_equal(c(coef(rq_shortfall(y ~ 1, c(0.05, 0.9)))), expected)
})

test_that("the shortfall's errors are those of least squares on the adjusted response", {
  d <- with_seed(1, transform(data.frame(x = runif(2e4, 0, 3)), y = (1 + x / 2) * rnorm(2e4) - x))
  fit <- rq_shortfall(y ~ x, 0.05, d)
  q <- fitted(rq(y ~ x, 0.05, d))
  plain <- lm(I(q + pmin(y - q, 0) / 0.05) ~ x, d)
  expect_equal(coef(fit), coef(plain))
  pulls <- (model.matrix(plain) * residuals(plain)) %*% summary(plain)$cov.unscaled
  expect_equal(vcov(fit), crossprod(pulls), tolerance = 0.03)
  truth <- c(0, -1) - c(1, 0.5) * dnorm(qnorm(0.05)) / 0.05
  expect_lt(max(abs(coef(fit) - truth) / sqrt(diag(vcov(fit)))), 3)
  expect_true(all(is.na(confint(rq_shortfall(y ~ x, 0.05, d[1:100, ])))))
})

test_that("counts of rows give the shortfall of the repeated rows", {
  d <- catalogue_data(300)
  counted <- rq_shortfall(y ~ x + I(2 * x), 0.77, d, weights = count, counts = TRUE)
  repeated <- rq_shortfall(y ~ x + I(2 * x), 0.77, d[rep(1:300, d$count), ])
  expect_equal(confint(counted), confint(repeated))
})

test_that("backtest statistics equal those of the regressions that define them", {
  q <- -1 - 0.3 * abs(c(0, gain[-length(gain)]))
  hit <- as.numeric(gain < q)
  n <- length(hit)
  found <- quantile_backtest(gain, q, 0.1)
  lagged <- embed(hit, 5)
  explained <- sum(fitted(lm(I(lagged[, 1] - 0.1) ~ lagged[, -1] + q[-(1:4)]))^2)
  coverage <- 2 * diff(dbinom(sum(hit), n, c(0.1, mean(hit)), log = TRUE))
  markov <- with(glm(hit[-1] ~ hit[-n], binomial), null.deviance - deviance)
  expect_equal(found$statistic, c(coverage, markov, coverage + markov, explained / 0.09))
  expect_equal(found$p.value, pchisq(found$statistic, c(1, 1, 2, 6), lower.tail = FALSE))
  expect_equal(quantile_backtest(-gain, -q, 0.9)[-1], found[-1])
  expect_equal(quantile_backtest(gain, -1, 0.1)$df[4], 5)
})

test_that("with few hits, a backtest's p-values are simulated", {
  found <- quantile_backtest(gain[1:250], -100, 0.01)
  ratio <- 2 * (dbinom(0:250, 250, 0:250 / 250, TRUE) - dbinom(0:250, 250, 0.01, TRUE))
  expect_lt(abs(found$p.value[1] - sum(dbinom(0:250, 250, 0.01)[ratio >= ratio[1]])), 0.03)
  expect_output(print(found), "0 hits in 250 periods.*999 simulated")
})

test_that("a backtest lines up series, skips missing ends and names gaps", {
  y <- ts(gain, start = 1991, frequency = 260)
  q <- fitted(dynrq(y ~ L(abs(y), 1:2), 0.1))
  expect_equal(quantile_backtest(y, q, 0.1), quantile_backtest(gain, c(NA, NA, q), 0.1))
  expect_error(quantile_backtest(gain, c(NA, replace(q, 9, NA), NA), 0.1), "missing in row 10")
  expect_error(quantile_backtest(gain, c(q), 0.1), "one for each")
})

test_that("a rare dummy gets no interval for its shortfall, and the other terms keep theirs", {
  d <- data.frame(y = gain, x = sin(seq_along(gain)), rare = seq_along(gain) %% 50 == 0)
  expect_equal(unname(is.na(confint(rq_shortfall(y ~ x + rare, 0.05, d))[, 1])), 1:3 == 3)
})

test_that("CAViaR's intervals hold the exact fits at each likely persistence, as its tests do", {
  fit <- rq_caviar(gain, 0.05)
  ends <- confint(fit)
  for (r in seq(ends[3, 1], ends[3, 2], length.out = 7)[2:6]) {
    x <- matrix(stats::filter(cbind(1, abs(gain))[-1859, ], r, "recursive"), 1858)
    b <- rq.fit(x, gain[-1] - fitted(fit)[1] * r^(1:1858), 0.05)$coefficients
    expect_true(all(ends[1:2, 1] < b & b < ends[1:2, 2]))
  }
  level <- 1 - coef(summary(fit))[1, 4]
  expect_lt(min(abs(confint(fit, 1, level))), 1e-4)
})

test_that("too many hits are not taken for dependent ones", {
  # Twelve hits among 250 periods have no neighbours with this chance, which is over a half.
  apart <- choose(250 - 11, 12) / choose(250, 12)
  found <- quantile_backtest(replace(rep(1, 250), 1:12 * 20, -1), 0, 0.01)
  expect_lt(found$p.value[1], 0.01)
  expect_gt(found$p.value[2], apart - 0.1)
})
