# rq_gam() beside qgam, quantregGrowth and gamlss.
# Name some of the parts to run only those: accuracy, charts, coverage, dependence, speed, large.
# qgam runs in a second R, since it needs a recent mgcv; QGAM_RSCRIPT may name that R's Rscript.
source("bench/common.R")
parts <- commandArgs(TRUE)
if (length(parts) == 0) parts <- c("accuracy", "charts", "coverage", "dependence", "speed", "large")
invisible(loadNamespace("mgcv"))
if ("charts" %in% parts) {
  suppressMessages(library(gamlss))
  ps <- quantregGrowth::ps
}

quietly <- function(code) {
  utils::capture.output(value <- suppressMessages(suppressWarnings(code)))
  value
}

if (any(c("accuracy", "charts", "speed") %in% parts)) {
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
# These did not.
fresh_designs <- list(
  chirp = function(u, x) sin(12 * x^2) + 0.5 * qnorm(u),
  step = function(u, x) 2 * plogis(40 * (x - 0.6)) + 0.5 * qt(u, 4),
  corner = function(u, x) 4 * abs(x - 0.3) + 0.5 * qlogis(u),
  root = function(u, x) 3 * sqrt(x) * exp(0.25 * qnorm(u)),
  decay = function(u, x) 10 * exp(-6 * x) + (0.2 + exp(-3 * x)) * qnorm(u),
  two_bumps = function(u, x) dbeta(x, 20, 8) / 4 + dbeta(x, 3, 12) / 4 + qweibull(u, 1.5),
  line = function(u, x) x + (1 + x) * qnorm(u),
  changing_tails = function(u, x) cos(3 * x) + qt(u, 2 + 20 * x^2) / 2
)
draw <- function(design, n) transform(data.frame(x = runif(n)), y = design(runif(n), x))
levels <- c(0.05, 0.5, 0.95)
grid <- data.frame(x = 1:49 / 50)

over_designs <- function(designs, summarise) {
  do.call(rbind, Map(designs, names(designs), f = function(design, name) {
    set.seed(1)
    data.frame(design = name, tau = levels, summarise(design, sapply(levels, design, grid$x)))
  }))
}

# Root-mean-square errors against the true curves, at 1000 rows.
if ("accuracy" %in% parts) {
  report("smooth-accuracy", over_designs(designs, function(design, truth) {
    samples <- replicate(5, draw(design, 1000), simplify = FALSE)
    errors <- sapply(fitters[c("rq_gam", "qgam")], function(fitter) {
      rowMeans(sapply(samples, function(d) sqrt(colMeans((fitter(d, levels, grid) - truth)^2))))
    })
    signif(cbind(errors, ratio = errors[, 1] / errors[, 2]), 3)
  }))
}

holds <- function(lower, truth, higher) (lower <= truth & truth <= higher) %in% TRUE

# Coverage of 95% bands along the curve, and at its worst point, over 100 samples. `width` is their
# mean half-width over the mean of the one that each point needed.
if ("coverage" %in% parts) {
  coverage <- function(designs, n, fresh) {
    cbind(n, fresh, over_designs(designs, function(design, truth) {
      bands <- replicate(100, {
        predict(rq_gam(y ~ s(x), levels, draw(design, n)), grid, interval = "confidence")
      })
      part <- function(name) bands[, name, , ]
      covered <- holds(part("lower"), c(truth), part("higher"))
      covered <- rowMeans(array(covered, dim(part("fit"))), dims = 2)
      needed <- apply(abs(part("fit") - c(truth)), 1:2, quantile, 0.95)
      half <- rowMeans(part("higher") - part("fit"), na.rm = TRUE, dims = 2)
      round(digits = 3, cbind(
        coverage = colMeans(covered), worst_point = apply(covered, 2, min),
        width = colMeans(half) / colMeans(needed)
      ))
    }))
  }
  report("smooth-coverage", rbind(
    coverage(designs, 1000, FALSE), coverage(fresh_designs, 400, TRUE),
    coverage(fresh_designs, 3000, TRUE)
  ))
}

# Rows that depend on each other, with standard normal errors `e`: the coverage of the curve and of
# the slope of `v`, over 100 samples. An interval that is withheld counts as a miss.
if ("dependence" %in% parts) {
  series <- function(n, ...) {
    model <- list(...)
    c(arima.sim(model, n)) / sqrt(1 + sum(ARMAtoMA(model$ar, c(model$ma, 0), 500)^2))
  }
  clustered <- function(id, x, share = 0.5, v = rnorm(max(id))[id]) {
    e <- sqrt(share) * rnorm(max(id))[id] + sqrt(1 - share) * rnorm(length(id))
    data.frame(id, x, v, e)
  }
  trend <- function(n, ...) data.frame(x = 1:n / n, v = series(n, ...), e = series(n, ...))
  forty <- rep(1:40, each = 15)
  cases <- alist(
    x_within_clusters = clustered(forty, runif(600), v = rnorm(600)),
    x_between_clusters = clustered(forty, 0.8 * runif(40)[forty] + runif(600) / 5),
    trend = trend(600, ar = 0.6),
    persistent_trend = trend(600, ar = 0.85),
    # The rest played no part in developing the method.
    uneven_clusters = clustered(id <- rep(1:60, 1 + rgeom(60, 0.1)), runif(60)[id], 0.3),
    visits = clustered(id <- rep(1:100, each = 6), 0.7 * runif(100)[id] + 0:5 * 0.06, 0.8),
    moving_average_trend = trend(300, ar = 0.1, ma = c(0.8, 0.6, 0.4)),
    long_trend = trend(3000, ar = 0.9),
    persistent_x = transform(trend(1000, ar = 0.7), x = pnorm(series(1000, ar = 0.95)))
  )
  set.seed(1)
  covered <- sapply(cases, function(case) {
    rowMeans(replicate(100, {
      d <- transform(eval(case), y = sin(6 * x) + e)
      fit <- rq_gam(y ~ v + s(x), 0.8, d, cluster = d[["id"]], lag = if (is.null(d$id)) "auto")
      band <- predict(fit, cbind(grid, v = 0), interval = "confidence")
      curve <- holds(band[, "lower"], sin(6 * grid$x) + qnorm(0.8), band[, "higher"])
      ends <- confint(fit)["v", ]
      c(curve = mean(curve), slope = holds(ends[1], 0, ends[2]), withheld = mean(is.na(band[, 2])))
    }))
  })
  # Independent rows, of which a group's errors have another shape.
  skewed <- mean(replicate(400, {
    d <- data.frame(x = runif(600), treated = runif(600) < 0.3)
    d$y <- sin(6 * d$x) + ifelse(d$treated, 2 * rexp(600), rnorm(600))
    ends <- confint(rq_gam(y ~ treated + s(x), 0.9, d))["treatedTRUE", ]
    holds(ends[1], 2 * qexp(0.9) - qnorm(0.9), ends[2])
  }))
  covered <- round(t(cbind(covered, skewed_group = c(NA, skewed, NA))), 3)
  report("smooth-coverage-hard", data.frame(case = rownames(covered), covered))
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

three_terms <- function(n) {
  d <- data.frame(a = runif(n), b = runif(n), c = runif(n))
  transform(d, y = sin(6 * a) + b^2 + (1 + c) * rnorm(n))
}
model <- y ~ s(a, bs = "cr", k = 20) + s(b, bs = "cr", k = 20) + s(c, bs = "cr", k = 20)

if ("speed" %in% parts) {
  set.seed(1)
  qgam_edf <- function(model, d) sum(qgam::qgam(model, d, 0.9)$edf)
  report("smooth-speed", do.call(rbind, lapply(c(1e3, 1e4), function(n) {
    d <- three_terms(n)
    race(
      sprintf("three terms, %g rows", n), function() rq_gam(model, 0.9, d),
      list(qgam = function() in_second(qgam_edf, model, d))
    )
  })))
}

if ("large" %in% parts) {
  set.seed(1)
  d <- three_terms(1e6)
  megabytes <- peak_megabytes(time <- system.time(summary(rq_gam(model, 0.9, d))))
  report("smooth-large", data.frame(
    case = "three terms, 1e6 rows, with summary", seconds = signif(time[["elapsed"]], 3),
    megabytes = round(megabytes)
  ))
}
