# What every estimator gets from the one engine for errors.

slope_error <- function(fit, term = "x", ...) {
  table <- coefficient_table(fit, ...)
  table$std.error[table$term == term][1L]
}

# Each fits the straight line y = a + b x at `tau`, and passes `...` on.
line_fitters <- list(
  sparse = function(d, tau, ...) rq(y ~ x, tau, d, weights = w, method = "sfn", ...),
  levels = function(d, tau, ...) rq(y ~ x, c(tau, 0.95), d, weights = w, ...),
  slack = function(d, tau, ...) rq(y ~ x, tau, d, weights = w, R = cbind(0, 1), r = -99, ...),
  nonlinear = function(d, tau, ...) {
    nlrq(y ~ a + x * copy, d, list(a = 0, x = 0.1), c(tau, 0.95), weights = w, ...)
  },
  iv = function(d, tau, ...) rq_iv(y ~ 1 | x ~ copy, tau, d, weights = w, ...),
  additive = function(d, tau, ...) rqss(y ~ x, tau, d, weights = w, ...),
  composite = function(d, tau, ...) rq_composite(y ~ x, tau, d, weights = w, ...)
)

line_data <- function(n = 300) {
  copy <- runif(n)
  y <- (1 + copy) * rnorm(n, sample(c(-2, 2), n, TRUE))
  data.frame(copy, x = copy, y, id = sample(30, n, TRUE), w = sample(3, n, TRUE))
}

test_that("every estimator that reduces to rq() has its errors, under every dependence", {
  set.seed(1)
  d <- line_data()
  for (given in list(NULL, list(cluster = d$id), list(lag = 4), list(counts = TRUE))) {
    want <- slope_error(do.call(rq, c(list(y ~ x, 0.413, d, weights = d$w), given)))
    for (name in names(line_fitters)) {
      rows <- if (name == "nonlinear") d[names(d) != "x"] else d
      fit <- do.call(line_fitters[[name]], c(list(rows, 0.413), given))
      expect_equal(slope_error(fit), want, tolerance = 0.02, label = paste(name, names(given)))
    }
  }
})

test_that("a dependence given when fitting is the one given later, for every estimator", {
  d <- transform(catalogue_data(), unit = seq_len(120) %% 30)
  errors_or_reason <- function(fit, ...) {
    tryCatch(fit_errors(fit, ...)$std_errors, tauline_error = function(e) NULL)
  }
  # rq_gam() also chooses its penalties for the dependence.
  others <- c("chosen", "process", "table", "gam")
  for (name in Filter(can_run, setdiff(names(model_calls), others))) {
    plain <- fit_on(model_calls[[name]], d)
    if (!inherits(plain, "tauline_estimate") || is.null(errors_or_reason(plain))) next
    clustered <- fit_on(`[[<-`(model_calls[[name]], "cluster", quote(~unit)), d)
    later <- errors_or_reason(plain, cluster = d$unit)
    expect_equal(errors_or_reason(clustered), later, label = name)
    if (!all(is.na(later))) expect_false(identical(later, errors_or_reason(plain)), label = name)
  }
})

test_that("every storage and loss reports thin tails", {
  d <- catalogue_data(240)
  fits <- list(
    rq(y ~ x + g, 0.001, d, method = "sfn"), rq(y ~ x | id, 0.001, d),
    expectile_reg(y ~ x + g, 1e-5, d), rq_composite(y ~ x, 0.001, d),
    crq(Curv(pmin(y, 9), 9, "right") ~ x, 0.001, d)
  )
  for (fit in fits) expect_output(print(summary(fit)), "thin|too few")
})

test_that("on a mass point the interval is that between order statistics", {
  set.seed(2)
  for (n in c(60, 200, 1000)) {
    y <- rpois(n, 3.6)
    ends <- confint(rq(y ~ 1))
    exact <- sort(y)[qbinom(c(0.025, 0.975), n, 0.5) + 0:1]
    expect_equal(c(ends), exact, info = n)
  }
})

test_that("percentile intervals cover, and agree with their p-values", {
  set.seed(3)
  truth <- qgamma(0.05 / 0.75, 1.5)
  tables <- replicate(100, simplify = FALSE, {
    x <- rbinom(400, 1, 0.4)
    y <- rbinom(400, 1, 0.65 + 0.1 * x) * rgamma(400, 1.5)
    coefficient_table(rq(y ~ x, 0.3))[2L, ]
  })
  with(do.call(rbind, tables), {
    expect_gte(mean(conf.low <= truth & truth <= conf.high), 0.9)
    expect_equal(p.value <= 0.05, conf.low > 0 | conf.high < 0)
  })
})

test_that("a term that rests on two clusters is widened, and on one is withheld", {
  set.seed(4)
  d <- data.frame(state = rep(1:40, each = 20), y = rnorm(800))
  two <- rq(y ~ I(state <= 2), 0.5, d, cluster = ~state)
  expect_gt(vcov(two)[2L, 2L], 4 * vcov(two, se = "ker")[2L, 2L])
  expect_output(print(summary(two)), "fewer than five")
  one <- rq(y ~ I(state == 1), 0.5, d, cluster = ~state)
  expect_equal(unname(is.na(confint(one)[, 1L])), c(FALSE, TRUE))
  expect_output(print(summary(one)), "a single cluster")
})

test_that("a series that never forgets gets no interval", {
  set.seed(5)
  fit <- rq(y ~ 1, 0.5, data.frame(y = cumsum(rnorm(2000))), lag = "auto")
  expect_true(all(is.na(confint(fit))))
  expect_output(print(summary(fit)), "too\\s+persistent")
})

test_that("influence functions give the errors of a mean, also when they are collinear", {
  fit <- rq(weight ~ 1, 0.5, ChickWeight)
  values <- outer(ChickWeight$weight - mean(ChickWeight$weight), c(1, -2, 0))
  dependence <- fit_dependence(fit)
  influence <- function(k) mean_influence(values, NULL, dependence)
  level <- sandwich(list(influence = influence), dependence, 1L, FALSE, TRUE)$levels[[1L]]
  expect_equal(congruent(level$side, level$middle), crossprod(values) / nrow(values)^2)
})

test_that("`tau` picks levels of a fit's values", {
  fit <- rq(foodexp ~ income, 1:3 / 4, engel)
  expect_equal(coef(fit, tau = 0.5), coef(rq(foodexp ~ income, 0.5, engel)))
  expect_error(coef(fit, tau = 0.4), class = "tauline_error")
})

test_that("rows sorted by leverage, which crowd one slice of the pass, change no error", {
  set.seed(1)
  n <- 1e5
  x <- matrix(rnorm(4 * n), n) * rep(c(1, 8), c(7, 1) * n / 8)
  d <- data.frame(x, y = rowSums(x) + rnorm(n))
  errors <- function(rows) sqrt(diag(vcov(rq(y ~ ., 0.8, d[rows, ]))))
  expect_equal(errors(seq_len(n)), errors(sample(n)), tolerance = 1e-8)
})

test_that("a level with one row, or one cluster, gets no interval from the linear estimators", {
  d <- transform(catalogue_data(240), unit = seq_len(240) %% 40)
  d$seen[d$unit == 7] <- TRUE
  with_level <- function(rows) transform(d, g = factor(ifelse(rows, "z", as.character(g))))
  linear <- c(
    "rq", "sparse", "effects", "conquer", "panel", "composite", "gam", "powell", "portnoy",
    "peng_huang", "competing", "late_entry", "intervals", "recurrent", "selection", "mismeasured",
    "iv", "counts", "binary", "expectile", "shortfall"
  )
  is_withheld <- function(call, data) {
    table <- suppressWarnings(coefficient_table(fit_on(call, data)))
    identical(unique(is.na(table$conf.low[grep("gz", table$term)])), TRUE)
  }
  for (name in Filter(can_run, linear)) {
    call <- model_calls[[name]]
    expect_true(is_withheld(call, with_level(seq_len(240) == 7)), label = paste(name, "by rows"))
    call$cluster <- quote(~unit)
    expect_true(is_withheld(call, with_level(d$unit == 7)), label = paste(name, "by clusters"))
  }
})

test_that("terms that each rest on their own single cluster are all withheld", {
  d <- transform(catalogue_data(240), h = factor(seq_len(240) %% 4))
  expect_true(all(is.na(confint(rq(y ~ x * h, 0.5, d, cluster = ~h)))))
})

test_that("resampled errors of a level with three rows are widened until they cover", {
  set.seed(6)
  covered <- replicate(60, {
    d <- data.frame(x = rnorm(100), rare = seq_len(100) <= 3, y = rnorm(100))
    prod(confint(rq(y ~ x + rare, 0.5, d, method = "conquer"))[3L, ]) <= 0
  })
  expect_gte(mean(covered), 0.9)
})
