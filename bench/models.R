# The censored, nonlinear, dynamic, discrete, instrumental and directional estimators.
#   Rscript bench/models.R speed       times beside the fastest peer
#   Rscript bench/models.R coverage    how often default 95% intervals hold the truth
# SAMPLES sets the samples of each study, and ONLY is a pattern that picks some studies.
source("bench/common.R")
library(survival)
parts <- if (length(commandArgs(TRUE)) > 0L) commandArgs(TRUE) else c("speed", "coverage")

# Speed -------------------------------------------------------------------------------------------

lifetimes <- function(n) {
  d <- data.frame(x = rnorm(n), z = rnorm(n), limit = rnorm(n, 1.5))
  within(d, time <- x + z + rnorm(n))
}
lifetime_model <- Surv(pmin(time, limit), time < limit) ~ x + z

both <- function(name, fitter, ...) {
  arguments <- list(...)
  with_package <- function(package) {
    function() do.call(getExportedValue(package, fitter), arguments)
  }
  race(name, with_package("tauline"), list(quantreg = with_package("quantreg")))
}

alone <- function(name, f) {
  own <- signif(1e3 * seconds(f), 3)
  data.frame(case = name, tauline_ms = own, peer = NA, peer_ms = NA, ratio = NA)
}

# quantreg looks for these in the workspace.
set.seed(1)
d <- lifetimes(1000)
series <- arima.sim(list(ar = 0.7), 5000)

peer_races <- function() {
  fits <- list(
    crq(lifetime_model, data = d), quantreg::crq(lifetime_model, data = d, method = "Portnoy")
  )
  x <- cbind(1, d$x, d$z)
  curve <- data.frame(x = runif(5000, 1, 25))
  curve$y <- SSlogis(curve$x, 10, 12, 2) * rnorm(5000, 1, 0.1)
  suppressMessages(library(zoo)) # quantreg's dynrq() needs it attached
  rbind(
    both("Portnoy 1000 x 3", "crq", lifetime_model, data = d, method = "Portnoy"),
    both("Portnoy, pivots", "crq", lifetime_model, data = d, method = "Portnoy", grid = "pivot"),
    both("Peng-Huang 1000 x 3", "crq", lifetime_model, data = d, method = "PengHuang"),
    both("Powell 1000 x 3", "crq.fit.pow", x, pmax(d$time, 0), numeric(1000)),
    race("Portnoy summary, 100 draws", function() summary(fits[[1L]], R = 100), list(
      quantreg = function() quantreg::summary.crq(fits[[2L]], R = 100)
    )),
    both("nlrq 5000 x 3", "nlrq", y ~ SSlogis(x, a, b, s), curve, list(a = 8, b = 10, s = 1), 0.9),
    race("dynrq 5000 x 5", function() dynrq(series ~ L(series, 1:4)), list(
      quantreg = function() quantreg::dynrq(series ~ L(series, 1:4), method = "fn")
    )),
    both("Hill 1000 x 3", "Hill.fit", x, exp(d$limit), 0.9),
    both("rqs.fit 1000 x 3, 100 responses", "rqs.fit", x, matrix(rnorm(1e5), 1000))
  )
}

large_fits <- function(n = 1e5) {
  d <- within(lifetimes(n), {
    count <- rpois(n, exp(0.5 * x))
    treat <- z + time
  })
  start <- c(a = 0, b = 1, k = 0)
  rbind(
    alone("Portnoy 1e5 x 3", function() crq(lifetime_model, data = d)),
    alone("Peng-Huang 1e5 x 3", function() crq(lifetime_model, data = d, method = "PengHuang")),
    alone("Powell 1e5 x 3", function() crq(Curv(pmax(time, 0), 0) ~ x + z, data = d)),
    alone("nlrq 1e5 x 3", function() nlrq(time ~ a + exp(b * x) + k * z, d, start)),
    alone("rq_counts 1e5 x 3", function() rq_counts(count ~ x + z, data = d)),
    alone("rq_binary 1e5 x 3", function() rq_binary(time > 0 ~ x + z, data = d)),
    alone("rq_iv 1e5 x 3", function() rq_iv(time ~ x | treat ~ z, data = d)),
    alone("rq_contour 1e5 x 2", function() rq_contour(cbind(time, limit) ~ x, data = d))
  )
}

if ("speed" %in% parts) {
  report("models", rbind(peer_races(), large_fits()))
}

# Coverage ----------------------------------------------------------------------------------------

# The spread of the errors doubles along x, so the slope at level tau is 1 + qnorm(tau).
fanning <- function(n) within(data.frame(x = runif(n), u = rnorm(n)), y <- 1 + x + (1 + x) * u)
fanning_slope <- function(tau) 1 + qnorm(tau)

survival_interval <- function(method) {
  d <- within(fanning(300), limit <- runif(300, 0, 7))
  fit <- crq(Surv(pmin(y, limit), y < limit) ~ x, 0.6, d, method = method)
  confint(fit, "x", R = 100)
}

instrumented <- function(strength, ...) {
  d <- within(fanning(500), z <- rnorm(500))
  d$treat <- as.double(strength * d$z + d$u + rnorm(500) > 0)
  confint(rq_iv(I(y + treat) ~ x | treat ~ z, 0.5, d), "treat", ...)
}

counted <- function(n, tau, type = "response", interval = "confidence") {
  d <- within(data.frame(g = rep(0:1, n / 2)), y <- rpois(n, 3 + 5 * g))
  predict(rq_counts(y ~ g, tau, d), data.frame(g = 1), type, interval)[, -1]
}

studies <- list(
  "Portnoy, n = 300" = list(fanning_slope(0.6), function() survival_interval("Portnoy")),
  "Peng-Huang, n = 300" = list(fanning_slope(0.6), function() survival_interval("PengHuang")),
  "Powell, n = 300" = list(1, function() {
    confint(crq(Curv(pmax(y, 0.8), 0.8) ~ x, 0.5, fanning(300)), "x", R = 50)
  }),
  "nlrq, n = 300" = list(0.7, function() {
    d <- within(fanning(300), y <- exp(0.7 * x) * (2 + 0.3 * u))
    confint(nlrq(y ~ a * exp(b * x), d, c(a = 1, b = 1), 0.8), "b")
  }),
  "dynrq, n = 300" = list(0.6, function() {
    y <- arima.sim(list(ar = 0.6), 300, rand.gen = function(n, ...) rt(n, 4))
    confint(dynrq(y ~ L(y), 0.75), 2)
  }),
  "rq_counts, n = 500" = list(count_link(4, 0.5) - count_link(1.5, 0.5), function() {
    g <- rbinom(500, 1, 0.5)
    confint(rq_counts(rpois(500, 1.5 + 2.5 * g) ~ g), "g")
  }),
  "rq_counts, 93% zeros, n = 2000" = list(count_link(0.1, 0.5) - count_link(0.05, 0.5), function() {
    g <- rep(1:2, 1000)
    confint(rq_counts(rpois(2000, g / 20) ~ g), "g")
  }),
  "rq_counts, link at 0.9, n = 100" = list(count_link(8, 0.9), function() {
    counted(100, 0.9, "link")
  }),
  "rq_counts, quantile, n = 100" = list(qpois(0.6, 8), function() counted(100, 0.6)),
  "rq_counts, a new count, n = 60" = list(0, function() {
    counted(60, 0.5, interval = "prediction") - rpois(1, 8)
  }),
  "rq_binary, n = 1000" = list(sqrt(0.5), function() {
    d <- within(fanning(1000), z <- rnorm(1000))
    d$v <- rnorm(1000)
    confint(rq_binary(z + v + (0.5 + x) * u > 0 ~ z + v, data = d), "z")
  }),
  "rq_iv, strong, standard errors" = list(1, function() instrumented(1.5, robust = FALSE)),
  "rq_iv, strong, robust set" = list(1, function() instrumented(1.5)),
  "rq_iv, weak, standard errors" = list(1, function() instrumented(0.1, robust = FALSE)),
  "rq_iv, weak, robust set" = list(1, function() instrumented(0.1)),
  "rq_contour, n = 300" = list(0.5, function() {
    d <- within(fanning(300), other <- rnorm(300))
    confint(rq_contour(cbind(y + other / 2, other) ~ x, 0.2, d, directions = 3), "other")
  }),
  "expectile_reg, leverage, n = 300" = list(1, function() {
    x <- rlnorm(300, 0, 0.75)
    confint(expectile_reg(I((1 + x) * rexp(300)) ~ x), "x")
  }),
  "Hill, n = 2000" = list(0.5, function() {
    x <- runif(2000)
    confint(Hill(I((1 + x) / sqrt(runif(2000))) ~ x, 0.9))
  }),
  "Hill, 6 terms, n = 250" = list(0.5, function() {
    x <- matrix(runif(1250), 250)
    confint(Hill(I((1 + x[, 1]) / sqrt(runif(250))) ~ x, 0.9), R = 50)
  }),
  "Pickands, n = 2000" = list(0.5, function() {
    x <- runif(2000)
    confint(Pickands(I(x + 1 / sqrt(runif(2000))) ~ x, 0.9), R = 50)
  })
)

if ("coverage" %in% parts) {
  samples <- as.integer(Sys.getenv("SAMPLES", "200"))
  chosen <- grep(Sys.getenv("ONLY"), names(studies), value = TRUE)
  report("models-coverage", do.call(rbind, lapply(chosen, function(name) {
    message(name)
    set.seed(1)
    truth <- studies[[name]][[1L]]
    ends <- replicate(samples, c(suppressWarnings(studies[[name]][[2L]]())))
    data.frame(
      case = name, samples = samples,
      coverage = sum(ends[1L, ] <= truth & truth <= ends[2L, ], na.rm = TRUE) / samples,
      no_interval = sum(is.na(ends[1L, ])),
      median_width = signif(median(ends[2L, ] - ends[1L, ], na.rm = TRUE), 3)
    )
  })))
}
