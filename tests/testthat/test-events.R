# Competing risks, late entry, intervals and recurrences, against survival and known truths.
skip_if_not_installed("survival")
Surv <- survival::Surv # nolint: object_name_linter.

lifetimes <- function(n) {
  set.seed(1)
  x <- runif(n)
  data.frame(x, time = x + (1 + x) * rnorm(n) / 2, cause = 1 + (runif(n) > 0.7))
}
censored_at <- function(d, limit) {
  transform(d, status = factor(d$cause * (d$time <= limit), 0:2), time = pmin(d$time, limit))
}
errors_of <- function(fit, ...) unname(sqrt(diag(vcov(fit, ...))))
expect_near <- function(got, want, distance) expect_lt(max(abs(got - want)), distance)

test_that("without predictors, competing risks invert Aalen-Johansen, also under ties", {
  d <- censored_at(transform(lifetimes(300), time = round(time, 1)), round(runif(300, 0, 3), 1))
  curve <- survival::survfit(Surv(time, status) ~ 1, d)
  tau <- c(0.111, 0.33, 0.52)
  want <- vapply(tau, function(level) min(curve$time[curve$pstate[, 2] >= level]), 0)
  fit <- crq(Surv(time, status) ~ 1, c(tau, 0.9), d, cause = "1")
  expect_equal(c(coef(fit)), c(want, NA))
  expect_output(print(fit), "NA: for some")
  expect_equal(unname(coef(fit, taus = 0.33)), want[2])
})

test_that("censoring that follows a predictor, or ends early, does not bias competing risks", {
  d <- lifetimes(30000)
  truth <- qnorm(0.5 / 0.7) / 2 + 0:1
  follows <- censored_at(d, log(rexp(30000, 0.5)) + 2 * d$x)
  by_cause <- function(data, ...) coef(crq(Surv(time, status) ~ x, 0.5, data, cause = "1", ...))
  expect_near(by_cause(follows), truth, 0.08)
  expect_gt(max(abs(by_cause(follows, censoring = ~1) - truth)), 0.15)
  expect_near(by_cause(censored_at(d, 1.3)), truth, 0.08)
})

test_that("the sandwich of competing risks agrees with the bootstrap, and counts with repeats", {
  d <- censored_at(lifetimes(3000), rnorm(3000, 1.2))
  fit <- crq(Surv(time, status) ~ x, 0.3, d, cause = 1)
  expect_equal(errors_of(fit), errors_of(fit, se = "boot"), tolerance = 0.25)
  d$w <- rep(1:2, 1500)
  counted <- update(fit, weights = w, counts = TRUE)
  repeated <- update(fit, data = d[rep(1:3000, d$w), ])
  expect_equal(coef(counted), coef(repeated))
  expect_equal(errors_of(counted), errors_of(repeated), tolerance = 0.1)
})

test_that("late entry gives Kaplan-Meier's quantiles, and the truth when it follows a predictor", {
  d <- lifetimes(20000)
  d <- subset(transform(d, entry = log(rexp(20000, 2)) + 1.5 * x), time > entry)
  expect_near(coef(crq(Surv(entry, time, cause > 0) ~ x, 0.5, d)), 0:1, 0.06)
  d <- transform(d[1:400, ], entry = round(entry, 1) - 0.1, time = round(time, 1))
  response <- with(d, Surv(entry, time, cause == 1))
  want <- quantile(survival::survfit(response ~ 1), 1:3 / 4)$quantile
  expect_equal(c(coef(crq(response ~ 1, 1:3 / 4))), unname(want), tolerance = 1e-6)
})

test_that("intervals recover the truth, and exact ones are plain data", {
  d <- transform(lifetimes(3000), time = (1 + x) * exp(rnorm(3000) / 2), phase = runif(3000))
  d$lower <- floor(d$time - d$phase) + d$phase
  d <- transform(d, upper = ifelse(lower > 2, NA, lower + 1), lower = pmin(lower, 2 + phase))
  fit <- crq(Surv(lower, upper, type = "interval2") ~ x, 0.5, d)
  expect_near(coef(fit), 1, 0.08)
  expect_true(all(is.na(coef(fit, taus = 0.999))))
  exact <- crq(Surv(time, time, type = "interval2") ~ x, 0.37, d)
  expect_equal(coef(exact), coef(rq(time ~ x, 0.37, d)))
  expect_equal(errors_of(exact), errors_of(rq(time ~ x, 0.37, d)), tolerance = 0.1)
})

test_that("grouped visits give the quantiles of a probit that fits them, in the tails too", {
  skip_if_not_installed("MASS")
  girls <- with(MASS::menarche, data.frame(
    lower = c(NA * Age, Age), upper = c(Age, NA * Age), n = c(Menarche, Total - Menarche)
  ))
  tau <- c(0.05, 0.5, 0.95)
  fit <- crq(Surv(lower, upper, type = "interval2") ~ 1, tau, girls, weights = n, counts = TRUE)
  b <- coef(glm(cbind(Menarche, Total - Menarche) ~ Age, binomial("probit"), MASS::menarche))
  expect_near(c(coef(fit)), (qnorm(tau) - b[[1]]) / b[[2]], 0.2)
})

test_that("a quantile inside an interval that all rows share has no confidence interval", {
  d <- transform(lifetimes(600), lower = 3 * floor(time / 3), g = x > 0.5)
  fit <- crq(Surv(lower, lower + 3, type = "interval2") ~ g, 0.65, d)
  expect_true(all(is.na(confint(fit))))
})

test_that("without predictors, recurrences invert Nelson and Aalen's mean count", {
  spells <- subset(survival::cgd, !(id %% 3 == 0 & enum == 1 & status == 1)) # some enter late
  curve <- survival::survfit(Surv(tstart, tstop, status) ~ 1, spells)
  events <- c(0.1, 0.3, 0.5)
  want <- vapply(events, function(count) min(curve$time[curve$cumhaz >= count]), 0)
  fit <- rq_recurrent(Surv(tstart, tstop, status) ~ 1, c(events, 9), spells, id = ~id)
  expect_equal(c(predict(fit, spells[1, ])), c(want, NA), tolerance = 0.02)
  expect_equal(vcov(fit), vcov(fit, cluster = ~id))
  expect_error(predict(fit, interval = "prediction"), "no interval")
})

test_that("rows that break a premise are named", {
  d <- data.frame(id = c(1, 1, 2, 2), from = c(0, 2, 0, 1), to = c(3, 4, 1, 5), event = 1)
  refused <- function(code, words) {
    expect_error(suppressWarnings(code), words, class = "tauline_error")
  }
  recurrent <- function(data) rq_recurrent(Surv(from, to, event) ~ 1, 1, data, id = ~id)
  refused(recurrent(d), "overlap in rows 1, 2[.]")
  refused(recurrent(transform(d, id = 1:4, from = from + 0.5)), "time 0")
  refused(rq_recurrent(Surv(from, to, event) ~ 1, 1, d), "`id`")
  d$from[3] <- 2
  refused(recurrent(d), "not after the entry in row 3[.]")
  refused(crq(Surv(from, to, event) ~ 1, 0.5, d), "not after the entry in row 3[.]")
  refused(crq(Surv(from, to, type = "interval2") ~ 1, 0.5, d), "before it starts in row 3[.]")
  refused(crq(Surv(to, c(0, 1, 2, 1)) ~ 1, 0.5, d), "make it a factor")
  refused(crq(Surv(to, factor(c(0, 1, 2, 1))) ~ 1, 0.5, d), "`cause`")
  refused(crq(Surv(to, event) ~ 1, 0.5, d, cause = 1), "competing risks")
  refused(crq(Surv(from, to, event) ~ 1, 0.5, d[-3, ], method = "Portnoy"), "PengHuang")
  refused(crq(Surv(c(0, 5 + 1:9), c(1, 20 + 1:9), rep(1, 10)) ~ 1), "yet to enter")
})

test_that("plots tell censored rows from events", {
  d <- censored_at(lifetimes(200), 1.5)
  chart <- curve_chart(crq(Surv(time, status) ~ x, 0.1, d, cause = "2"), list(), bands = FALSE)
  marks <- Filter(function(layer) layer$kind == "points", chart$layers)
  counts <- vapply(marks, function(layer) length(layer$data$x), 0L)
  names(counts) <- vapply(marks, function(layer) levels(layer$data$series), "")
  expect_equal(unname(counts[c("Right-censored", "Other cause", "Observed")]), tabulate(d$status))
})

test_that("on tied times, competing risks ignore the rows' order", {
  d <- censored_at(transform(lifetimes(600), time = round(time, 1)), round(rnorm(600, 1.5), 1))
  fit <- function(data, ...) crq(Surv(time, status) ~ x, 0.3, data, cause = 1, ...)
  expect_equal(confint(fit(d[600:1, ])), confint(fit(d)))
  # All who remain are censored at once, which says nothing of who is censored.
  expect_null(fit(censored_at(lifetimes(3000), 1))$strata)
  coarse <- confint(crq(Surv(round(2 * time), status) ~ x > 0.5, 0.3, d, cause = 1))
  expect_equal(coarse, round(coarse))
})

test_that("a bare column where a formula is due is named", {
  skip_if_not_installed("survival")
  expect_error(
    rq_recurrent(survival::Surv(tstart, tstop, status) ~ treat, 0.1, survival::cgd, id = center),
    "`id` must be a one-sided formula"
  )
})

test_that("a level with one row has no error, and the other terms keep theirs", {
  skip_if_not_installed("survival")
  d <- transform(survival::lung, score = factor(ph.ecog), from = time %/% 30 * 30)
  d$to <- ifelse(d$status == 2, d$from + 30, Inf)
  fits <- list(
    crq(survival::Surv(time, status) ~ score + age, 0.5, d),
    crq(Curv(pmin(time, 600), 600, "right") ~ score + age, 0.5, d),
    crq(survival::Surv(from, to, type = "interval2") ~ score + age, 0.5, d),
    crq(survival::Surv(time, factor(status)) ~ score + age, 0.3, d),
    rq_mismeasured(time ~ score + age, 0.5, d, error_sd = c(age = 2))
  )
  for (fit in fits) expect_equal(unname(is.na(confint(fit)[, 1])), 1:5 == 4)
})
