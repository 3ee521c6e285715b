# rq_gam() beside qgam, quantregGrowth and gamlss.
# Name some of the parts to run only those: accuracy, charts, coverage, speed.
# qgam runs in a second R, since it needs a recent mgcv; QGAM_RSCRIPT may name that R's Rscript.
source("bench/common.R")
parts <- commandArgs(TRUE)
if (length(parts) == 0) parts <- c("accuracy", "charts", "coverage", "speed")
invisible(loadNamespace("mgcv"))
suppressMessages(library(gamlss))
ps <- quantregGrowth::ps

quietly <- function(code) {
  utils::capture.output(value <- suppressMessages(suppressWarnings(code)))
  value
}

if (!identical(parts, "coverage")) {
  second <- parallel::makePSOCKcluster(1, rscript = Sys.getenv("QGAM_RSCRIPT", "Rscript"))
  invisible(parallel::clusterEvalQ(second, library(qgam)))
}
in_second <- function(f, ...) parallel::clusterCall(second, f, ...)[[1]]

qgam_quantiles <- function(d, tau, new) {
  fits <- qgam::mqgam(list(y ~ s(x, k = 20), ~ s(x)), d, tau)
  sapply(tau, function(level) qgam::qdo(fits, level, predict, newdata = new))
}

# Each fits `y` on `x` at the levels, and gives a matrix of quantiles at the rows of `new`.
fitters <- list(
  rq_gam = function(d, tau, new) predict(rq_gam(y ~ s(x, k = 20), tau, d), new),
  qgam = function(...) in_second(qgam_quantiles, ...),
  quantregGrowth = function(d, tau, new) {
    predict(quietly(quantregGrowth::gcrq(y ~ ps(x), tau, d)), newdata = new)
  },
  gamlss = function(d, tau, new) {
    fit <- quietly(gamlss(y ~ pb(x), ~ pb(x), ~ pb(x), ~1, BCTo, d))
    at <- quietly(predictAll(fit, new["x"], data = d))
    sapply(tau, qBCTo, at$mu, at$sigma, at$nu, at$tau)
  }
)

# Quantile functions of a uniform x. They served in developing the method, so are no blind test.
designs <- list(
  skewed = function(u, x) sin(5 * x) + (0.3 + x) * qexp(u),
  heavy = function(u, x) 4 * x * (1 - x) + 0.3 * qt(u, 2),
  peak = function(u, x) x + 2 * exp(-200 * (x - 0.4)^2) + 0.4 * qnorm(u),
  weak = function(u, x) 0.2 * sin(2 * pi * x) + qnorm(u),
  shifting_skew = function(u, x, a = 1 + 15 * x^2) 3 * x + (qgamma(u, a) - a) / sqrt(a),
  fanning = function(u, x) exp(4 * x) * (1 + 0.3 * qnorm(u)),
  waving_spread = function(u, x) (1.2 + sin(9 * x)) * qlogis(u),
  bounded = function(u, x) qbeta(u, 1 + 6 * x, 2)
)
draw <- function(design, n) transform(data.frame(x = runif(n)), y = design(runif(n), x))
levels <- c(0.05, 0.5, 0.95)
grid <- data.frame(x = 1:49 / 50)

over_designs <- function(summarise) {
  do.call(rbind, Map(designs, names(designs), f = function(design, name) {
    set.seed(1)
    data.frame(design = name, tau = levels, summarise(design, sapply(levels, design, grid$x)))
  }))
}

# Root-mean-square errors against the true curves, at 1000 rows.
if ("accuracy" %in% parts) {
  report("smooth-accuracy", over_designs(function(design, truth) {
    samples <- replicate(5, draw(design, 1000), simplify = FALSE)
    errors <- sapply(fitters[c("rq_gam", "qgam")], function(fitter) {
      rowMeans(sapply(samples, function(d) sqrt(colMeans((fitter(d, levels, grid) - truth)^2))))
    })
    signif(cbind(errors, ratio = errors[, 1] / errors[, 2]), 3)
  }))
}

# Coverage of 95% bands along the curve, and at its worst point, over 100 samples of 1000 rows.
if ("coverage" %in% parts) {
  report("smooth-coverage", over_designs(function(design, truth) {
    covered <- rowMeans(dims = 2, replicate(100, {
      band <- predict(rq_gam(y ~ s(x), levels, draw(design, 1000)), grid, interval = "confidence")
      (band[, "lower", ] <= truth & truth <= band[, "higher", ]) %in% TRUE + 0 * truth
    }))
    round(cbind(coverage = colMeans(covered), worst_point = apply(covered, 2, min)), 3)
  }))
  # Then 600 rows that depend on each other, and a group whose errors have another shape.
  band_covers <- function(x, noise, ...) {
    fit <- rq_gam(y ~ s(x), 0.8, data.frame(x, y = sin(6 * x) + noise, id), ...)
    band <- predict(fit, grid, interval = "confidence")
    truth <- sin(6 * grid$x) + qnorm(0.8)
    mean((band[, "lower"] <= truth & truth <= band[, "higher"]) %in% TRUE)
  }
  id <- gl(40, 15)
  shared <- function() (rnorm(40)[id] + rnorm(600)) / sqrt(2)
  set.seed(1)
  covered <- rowMeans(replicate(100, {
    d <- data.frame(x = runif(600), treated = runif(600) < 0.3)
    d$y <- sin(6 * d$x) + ifelse(d$treated, 2 * rexp(600), rnorm(600))
    ends <- confint(rq_gam(y ~ treated + s(x), 0.9, d))["treatedTRUE", ]
    c(
      x_within_clusters = band_covers(runif(600), shared(), cluster = ~id),
      x_between_clusters = band_covers(0.8 * runif(40)[id] + d$x / 5, shared(), cluster = ~id),
      trend = band_covers(1:600 / 600, 0.8 * c(arima.sim(list(ar = 0.6), 600)), lag = "auto"),
      skewed_group = prod(ends - 2 * qexp(0.9) + qnorm(0.9)) < 0
    )
  }))
  report("smooth-coverage-hard", data.frame(case = names(covered), coverage = round(covered, 3)))
}

# Seven centiles from half of the Dutch boys, scored on the other half. `x` is the root of age.
if ("charts" %in% parts) {
  centiles <- c(3, 10, 25, 50, 75, 90, 97) / 100
  charts <- list(
    bmi = with(gamlss.data::dbbmi, data.frame(x = sqrt(age), y = bmi)),
    head = with(gamlss.data::db, data.frame(x = sqrt(age), y = head))
  )
  report("smooth-charts", do.call(rbind, Map(charts, names(charts), f = function(d, name) {
    set.seed(1)
    seen <- union(sample(nrow(d), nrow(d) / 2), c(which.min(d$x), which.max(d$x)))
    new <- d[-seen, ]
    do.call(rbind, Map(fitters, names(fitters), f = function(fitter, method) {
      time <- system.time(q <- as.matrix(fitter(d[seen, ], centiles, new)))[["elapsed"]]
      data.frame(
        chart = name, method, seconds = signif(time, 3),
        loss = signif(mean(pinball_loss(new$y, q, centiles)), 4),
        below_3rd = round(mean(new$y < q[, 1]), 3), above_97th = round(mean(new$y > q[, 7]), 3),
        rows_crossed = sum(apply(q, 1, is.unsorted))
      )
    }))
  })))
}

if ("speed" %in% parts) {
  set.seed(1)
  three_terms <- function(n) {
    d <- data.frame(a = runif(n), b = runif(n), c = runif(n))
    transform(d, y = sin(6 * a) + b^2 + (1 + c) * rnorm(n))
  }
  model <- y ~ s(a, bs = "cr", k = 20) + s(b, bs = "cr", k = 20) + s(c, bs = "cr", k = 20)
  qgam_edf <- function(model, d) sum(qgam::qgam(model, d, 0.9)$edf)
  report("smooth-speed", do.call(rbind, lapply(c(1e3, 1e4), function(n) {
    d <- three_terms(n)
    race(
      sprintf("three terms, %g rows", n), function() rq_gam(model, 0.9, d),
      list(qgam = function() in_second(qgam_edf, model, d))
    )
  })))
  d <- three_terms(1e6)
  megabytes <- peak_megabytes(time <- system.time(summary(rq_gam(model, 0.9, d))))
  report("smooth-large", data.frame(
    case = "three terms, 1e6 rows, with summary", seconds = signif(time[["elapsed"]], 3),
    megabytes = round(megabytes)
  ))
}
