# Event times, selection and measurement error: time against the peers, and coverage.
#   Rscript bench/events.R [speed | coverage [REPLICATIONS [PATTERN]]]
# The peers are cmprskQR, ctqr and fastqrs, from CRAN; one that is missing is left out.
source("bench/common.R")
library(survival)
asked <- commandArgs(TRUE)

# Designs. In each, the true slope of `x` is known at every level. ---------------------------------

predictors <- function(n) data.frame(x = runif(n), g = rbinom(n, 1, 0.5))
lifetimes <- function(n, noise = rnorm) {
  transform(predictors(n), time = x + g / 2 + (1 + x) * noise(n) / 2)
}
competing <- function(n, follow_up = function(d) log(runif(n, 0, 20))) {
  d <- transform(lifetimes(n), cause = 1 + (runif(n) > 0.7))
  limit <- follow_up(d)
  transform(d, status = factor(cause * (time <= limit), 0:2), time = pmin(time, limit))
}
entering <- function(n, entry = function(d) log(rexp(n, 1))) {
  d <- lifetimes(n)
  d$entry <- entry(d)
  limit <- log(exp(d$entry) + runif(n, 0, 10))
  subset(transform(d, event = time <= limit, time = pmin(time, limit)), time > entry)
}
visited <- function(n, width, last = Inf, noise = rnorm, phase = runif(n)) {
  d <- lifetimes(n, noise)
  visit_before <- function(time) width * (floor(time / width - phase) + phase)
  lower <- visit_before(d$time)
  end <- visit_before(last)
  transform(d, lower = pmin(lower, end), upper = ifelse(lower >= end, NA, lower + width))
}
seen_once <- function(n) {
  d <- transform(lifetimes(n), visit = runif(n, -1.5, 3))
  transform(d, lower = ifelse(time > visit, visit, NA), upper = ifelse(time > visit, NA, visit))
}
recurring <- function(n, late = 0) {
  d <- transform(predictors(n), id = seq_len(n), from = rbinom(n, 1, late) * runif(n, 0, 2))
  d$to <- d$from + runif(n, 0, 10)
  id <- rep(d$id, rpois(n, rgamma(n, 1) * exp(-d$x - d$g / 2) * (d$to - d$from)))
  ends <- rbind(
    data.frame(id, stop = runif(length(id), d$from[id], d$to[id]), event = 1),
    data.frame(id = d$id, stop = d$to, event = 0)
  )
  ends <- ends[order(ends$id, ends$stop), ]
  start <- ifelse(duplicated(ends$id), c(0, head(ends$stop, -1)), d$from[ends$id])
  cbind(ends, start, d[ends$id, c("x", "g")])
}
selected <- function(n, theta = -0.5, power = 1, frank = FALSE) {
  d <- transform(predictors(n), z = rnorm(n), v = runif(n))
  u <- if (frank) {
    w <- runif(n)
    -log1p(w * expm1(-theta) / (w + (1 - w) * exp(-theta * d$v))) / theta
  } else {
    pnorm(theta * qnorm(d$v) + sqrt(1 - theta^2) * rnorm(n))
  }
  d$seen <- qnorm(d$v) <= d$x / 2 + power * d$z
  transform(d, y = ifelse(seen, x + g / 2 + (1 + x) * qnorm(u) / 2, NA))
}
measured <- function(n, error, truth = rnorm, noise = rnorm, scale = 0.5) {
  g <- rbinom(n, 1, 0.5)
  x <- 4 + g / 2 + truth(n)
  data.frame(
    y = x + g / 2 + scale * (1 + x) * noise(n) / 2, g, x = x + rnorm(n, 0, error),
    again = ifelse(runif(n) < 0.5, x + rnorm(n, 0, error), NA)
  )
}

by_cause <- function(d, tau, ...) crq(Surv(time, status) ~ x + g, tau, d, cause = "1", ...)
by_entry <- function(d, tau) crq(Surv(entry, time, event) ~ x + g, tau, d)
by_interval <- function(d, tau) crq(Surv(lower, upper, type = "interval2") ~ x + g, tau, d)
by_count <- function(d, u) rq_recurrent(Surv(start, stop, event) ~ x + g, u, d, id = ~id)
by_copula <- function(d, tau, ...) rq_selection(y ~ x + g, tau, d, selection = seen ~ x + z, ...)
by_noise <- function(d, tau, ...) rq_mismeasured(y ~ x + g, tau, d, ...)

# Speed --------------------------------------------------------------------------------------------

speed <- function() {
  set.seed(1)
  risks <- competing(5000)
  late <- entering(5000)
  visits <- transform(visited(1000, 1), lower = exp(lower), upper = exp(upper))
  workers <- selected(5000)
  noisy <- measured(1000, 0.5)
  spells <- recurring(1000)
  tau <- c(0.1, 0.3, 0.5)
  alone <- list(none = function() stop("no peer"))
  rbind(
    race("competing risks, 5000 rows", function() summary(by_cause(risks, tau)), list(
      cmprskQR = function() {
        capture.output(with(risks, cmprskQR::crrQR(
          time, as.integer(status) - 1, cbind(x, g), tau.range = range(tau), tau.step = 0.2
        )))
      }
    )),
    race("late entry, 5000 rows", function() summary(by_entry(late, tau)), list(
      ctqr = function() ctqr::ctqr(Surv(entry, time, event) ~ x + g, late, p = tau)
    )),
    race("intervals, 1000 rows", function() summary(by_interval(visits, tau)), list(
      ctqr = function() ctqr::ctqr(Surv(lower, upper, type = "interval2") ~ x + g, visits, p = tau)
    )),
    race("recurrences, 1000 subjects", function() summary(by_count(spells, 1:2)), alone),
    race("selection, 5000 rows", function() summary(by_copula(workers, tau)), list(
      fastqrs = function() {
        with(workers, fastqrs::qrs.fast(
          ifelse(seen, y, 0), cbind(x, g), as.numeric(seen), cbind(x, z), rep(1, 5000), 9, 19, 3,
          "probit", "Gaussian", -9:9 / 10, 1
        ))
      }
    )),
    race("mismeasured, 1000 rows", function() {
      summary(by_noise(noisy, tau, error_sd = c(x = 0.5)))
    }, alone)
  )
}

# Coverage -----------------------------------------------------------------------------------------

levels <- c(0.15, 0.5, 0.8)
tails <- c(0.02, 0.1, 0.9)
incidences <- c(0.1, 0.3, 0.5)
slope <- function(z, scale = 1) 1 + scale * z / 2
normal <- slope(qnorm(levels))
incident <- slope(qnorm(incidences / 0.7))
t3 <- function(n) rt(n, 3)
design <- function(fit, truth) list(fit = substitute(fit), truth = truth)
noisy <- function(n, error, truth, scale) {
  d <- substitute(measured(n, error, truth, scale = scale))
  fit <- bquote(by_noise(.(d), levels, error_sd = c(x = .(error))))
  list(fit = fit, truth = slope(qnorm(levels), scale))
}
designs <- list(
  "competing, 200 rows" = design(by_cause(competing(200), incidences), incident),
  "competing, censoring follows x" = design(
    by_cause(competing(2000, function(d) log(rexp(2000, 0.3)) + 2 * d$x), incidences), incident
  ),
  "competing, study ends early" = design(
    by_cause(competing(1000, function(d) 1.5), incidences), incident
  ),
  "late entry, 400 rows" = design(by_entry(entering(400), levels), normal),
  "late entry follows x" = design(
    by_entry(entering(600, function(d) log(rexp(600, 2)) + 1.5 * d$x), levels), normal
  ),
  "intervals, 200 rows" = design(by_interval(visited(200, 1), levels), normal),
  "intervals, t3, censored tail" = design(
    by_interval(visited(500, 1, 3, t3), levels), slope(qt(levels, 3))
  ),
  "intervals, skewed, far tails" = design(
    by_interval(visited(1000, 1, 5, function(n) 2 * exp(rnorm(n) / 2)), tails),
    1 + exp(qnorm(tails) / 2)
  ),
  "intervals on one grid" = design(by_interval(visited(500, 0.75, phase = 0), levels), normal),
  "intervals, current status" = design(by_interval(seen_once(500), levels), normal),
  "recurrences, 100 subjects" = design(by_count(recurring(100), c(0.3, 1, 2)), 1),
  "recurrences, half enter late" = design(by_count(recurring(200, 0.5), c(0.3, 1, 2)), 1),
  "selection, 500 rows" = design(by_copula(selected(500), levels), normal),
  "selection, strong" = design(by_copula(selected(1500, -0.85), levels), normal),
  "selection, Frank" = design(
    by_copula(selected(1500, 4, frank = TRUE), levels, copula = "frank"), normal
  ),
  "selection, weak exclusion" = design(by_copula(selected(1000, power = 0.25), levels), normal),
  "mismeasured, replicates for half" = design(
    by_noise(measured(400, 0.7), levels, replicates = x ~ again), slope(qnorm(levels), 0.5)
  ),
  "mismeasured, t3, tight fit" = design(
    by_noise(measured(400, 0.5, noise = t3, scale = 0.15), levels, error_sd = c(x = 0.5)),
    slope(qt(levels, 3), 0.15)
  ),
  "mismeasured, skewed truth" = design(
    by_noise(measured(400, 0.5, rexp), levels, error_sd = c(x = 0.5)), slope(qnorm(levels), 0.5)
  ),
  "mismeasured, lognormal truth, 1000 rows" = noisy(1000, 0.6, function(n) rlnorm(n, 0, 0.6), 0.3),
  "mismeasured, uniform truth" = noisy(500, 0.8, function(n) runif(n, -2, 2), 0.3),
  "mismeasured, Laplace truth" = noisy(600, 0.5, function(n) (rexp(n) - rexp(n)) / 2, 0.2),
  "mismeasured, noise is half the residual" = noisy(300, 0.6, rnorm, 0.18),
  "mismeasured, noise is 80% of the residual" = noisy(500, 0.5, rnorm, 0.08),
  "mismeasured, logistic truth, tight fit" = noisy(800, 0.6, function(n) rlogis(n) / 2, 0.13)
)

#' @return A row for each level. Coverage is among the intervals that are given; `width` is their
#'   median over what the estimates' errors need.
coverage <- function(name, replications) {
  set.seed(1)
  rows <- replicate(replications, simplify = "array", {
    fit <- tryCatch(eval(designs[[name]]$fit), tauline_error = function(e) NULL)
    table <- if (!is.null(fit)) subset(generics::tidy(fit, conf.int = TRUE), term == "x")
    if (is.null(fit)) matrix(NA, 3, 3) else as.matrix(table[c("estimate", "conf.low", "conf.high")])
  }) - designs[[name]]$truth
  by_level <- function(values, f, ...) apply(values, 1, f, ..., na.rm = TRUE)
  width <- rows[, 3, ] - rows[, 2, ]
  data.frame(design = name, level = c("low", "middle", "high"), round(digits = 3, cbind(
    bias = by_level(rows[, 1, ], mean), sd = by_level(rows[, 1, ], sd),
    coverage = by_level(rows[, 2, ] <= 0 & rows[, 3, ] >= 0, mean),
    withheld = rowMeans(is.na(width)),
    width = by_level(width, median) / (2 * by_level(abs(rows[, 1, ]), quantile, 0.95))
  )))
}

if (!"coverage" %in% asked) report("events-speed", speed())
if (!"speed" %in% asked) {
  chosen <- grep(c(asked[-(1:2)], "")[1], names(designs), value = TRUE)
  found <- lapply(chosen, coverage, as.integer(c(asked[-1], 200)[1]))
  report("events-coverage", do.call(rbind, found))
}
