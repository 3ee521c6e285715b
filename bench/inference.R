# Coverage of the default intervals in simulations with a known truth, and the time of summaries.
#   Rscript bench/inference.R [coverage] [speed]      REPS=500 samples a case by default
source("bench/common.R")

parts <- if (length(commandArgs(TRUE)) > 0) commandArgs(TRUE) else c("coverage", "speed")
samples <- as.integer(Sys.getenv("REPS", "500"))

#' @param trial Function of no arguments: a named vector that says which intervals held the truth.
share_covered <- function(case, trial) {
  set.seed(sum(utf8ToInt(case)))
  held <- rbind(replicate(samples, trial()))
  held[is.na(held)] <- 0
  data.frame(case = case, interval = rownames(held), coverage = round(rowMeans(held), 3))
}

holds <- function(fit, truth, ...) {
  bounds <- confint(fit, "x", ...)
  all(bounds[, 1] <= truth & truth <= bounds[, 2])
}

# The response is (base + rise * x) * error, and z is noise.
designs <- list(
  constant = list(x = rnorm, base = 1, rise = 0, error = rnorm, quantile = qnorm),
  leverage = list(x = rlnorm, base = 0.5, rise = 1, error = rnorm, quantile = qnorm),
  skewed = list(x = runif, base = 1, rise = 2, error = rexp, quantile = qexp),
  heavy = list(
    x = runif, base = 1, rise = 2, error = function(n) rt(n, 2), quantile = function(p) qt(p, 2)
  ),
  groups = list(
    x = function(n) rep_len(c(1, 0, 0, 0, 0), n), base = 1, rise = 4, error = rnorm,
    quantile = qnorm
  )
)

draw <- function(design, n, noise = 1) {
  x <- design$x(n)
  y <- (design$base + design$rise * x) * design$error(n)
  data.frame(y, x, z = matrix(rnorm(n * noise), n))
}

independent <- function(name, n, tau, noise = 1) {
  design <- designs[[name]]
  share_covered(sprintf("%s, n = %d, p = %d, tau = %g", name, n, noise + 2, tau), function() {
    fit <- rq(y ~ ., tau, draw(design, n, noise))
    truth <- design$rise * design$quantile(tau)
    c(default = holds(fit, truth), nid = holds(fit, truth, se = "nid"))
  })
}

# The fitted line only approximates a parabola; by symmetry its slope is zero.
curved <- function(n, tau) {
  share_covered(sprintf("parabola, n = %d, tau = %g", n, tau), function() {
    x <- rnorm(n)
    fit <- rq(y ~ x, tau, data.frame(x, y = x^2 + rnorm(n)))
    c(default = holds(fit, 0), nid = holds(fit, 0, se = "nid"))
  })
}

# A level of `size` rows among 2000, whose errors are four times as wide as the others'.
rare <- function(size, tau) {
  share_covered(sprintf("a level of %d rows, tau = %g", size, tau), function() {
    x <- rep(1:0, c(size, 2000 - size))
    fit <- rq(y ~ x, tau, data.frame(x, y = (1 + 3 * x) * rnorm(2000)))
    c(default = holds(fit, 3 * qnorm(tau)), nid = holds(fit, 3 * qnorm(tau), se = "nid"))
  })
}

# The truth is the fit to a very large sample. A sample that lands on a mass point has no interval,
# and is drawn again.
responses <- list(
  "top-coded" = list(tau = 0.75, y = function(x) pmin(x + rnorm(length(x)), 0.2)),
  counts = list(tau = 0.5, y = function(x) rpois(length(x), exp(1.5 + 0.3 * x)))
)

heaped <- function(name, n) {
  fit_to <- function(n) {
    x <- rnorm(n)
    rq(y ~ x, responses[[name]]$tau, data.frame(x, y = responses[[name]]$y(x)))
  }
  set.seed(1)
  truth <- coef(fit_to(4e6))[["x"]]
  share_covered(sprintf("%s response, n = %d", name, n), function() {
    fit <- fit_to(n)
    while (is.na(holds(fit, truth))) fit <- fit_to(n)
    c(default = holds(fit, truth), nid = holds(fit, truth, se = "nid"))
  })
}

# Both the predictor and the error have a part that is shared within each cluster.
clustered <- function(firms, years, tau, two_way = FALSE) {
  ways <- if (two_way) ", two-way" else ""
  share_covered(sprintf("%d clusters of %d%s, tau = %g", firms, years, ways, tau), function() {
    d <- expand.grid(firm = seq_len(firms), year = seq_len(years))
    shared <- function() rnorm(firms)[d$firm] + two_way * rnorm(years)[d$year] + rnorm(nrow(d))
    d <- transform(d, x = shared(), y = shared())
    fit <- rq(y ~ x, tau, d)
    by <- if (two_way) ~ firm + year else ~firm
    c(clustered = holds(fit, 0, cluster = by), default = holds(fit, 0))
  })
}

serial <- function(n, tau) {
  share_covered(sprintf("autocorrelation 0.7, n = %d, tau = %g", n, tau), function() {
    series <- function() c(arima.sim(list(ar = 0.7), n))
    fit <- rq(y ~ x, tau, data.frame(x = series(), y = series()))
    c("Newey-West" = holds(fit, 0, lag = "auto"), default = holds(fit, 0))
  })
}

all_levels <- function(n) {
  share_covered(sprintf("skewed, n = %d, nine deciles at once", n), function() {
    fit <- rq(y ~ x, 1:9 / 10, draw(designs$skewed, n))
    truth <- 2 * qexp(1:9 / 10)
    c(uniform = holds(fit, truth, uniform = TRUE), default = holds(fit, truth))
  })
}

new_responses <- function(n, noise) {
  share_covered(sprintf("skewed, n = %d, p = %d, new responses", n, noise + 2), function() {
    fit <- rq(y ~ ., data = draw(designs$skewed, n, noise))
    new <- draw(designs$skewed, 100, noise)
    vapply(c(prediction = "none", conformal = "conformal"), FUN.VALUE = 0, function(type) {
      bounds <- predict(fit, new, type, "prediction")
      mean(bounds[, "lower"] <= new$y & new$y <= bounds[, "higher"])
    })
  })
}

over <- function(f, ...) {
  do.call(rbind, .mapply(f, expand.grid(..., stringsAsFactors = FALSE), NULL))
}

if ("coverage" %in% parts) {
  report("inference-coverage", rbind(
    over(independent, name = names(designs), n = c(100, 1000), tau = c(0.5, 0.9)),
    over(independent, name = "skewed", n = 400, tau = c(0.5, 0.9), noise = 18),
    over(curved, n = 1000, tau = c(0.5, 0.9)),
    over(rare, size = c(6, 30), tau = c(0.5, 0.9)),
    over(heaped, name = names(responses), n = c(200, 2000)),
    over(clustered, firms = c(15, 50), years = 20, tau = c(0.5, 0.9)),
    over(clustered, firms = 40, years = 30, tau = c(0.5, 0.9), two_way = TRUE),
    over(serial, n = c(200, 1000), tau = c(0.5, 0.9)),
    over(all_levels, n = c(200, 1000)),
    over(new_responses, n = c(100, 1000), noise = c(1, 8))
  ))
}

summary_race <- function(name, formula, data) {
  environment(formula) <- environment()
  ours <- rq(formula, data = data)
  theirs <- quantreg::rq(formula, data = data, method = "fn")
  fitting <- seconds(function() rq(formula, data = data))
  results <- over(se = c("adaptive", "nid", "ker", "iid"), function(se) {
    peer <- if (se == "adaptive") "nid" else se
    peers <- setNames(list(function() quantreg::summary.rq(theirs, se = peer)), peer)
    race(paste0(name, ", ", se), function() summary(ours, se = se), peers)
  })
  cbind(results, in_fits = signif(results$tauline_ms / 1e3 / fitting, 2))
}

if ("speed" %in% parts) {
  set.seed(1)
  data(CPS1988, package = "AER")
  wages <- log(wage) ~ experience + I(experience^2) + education + ethnicity + smsa + region +
    parttime
  report("inference-speed", rbind(
    summary_race("Engel", foodexp ~ income, engel),
    summary_race("CPS1988", wages, CPS1988),
    summary_race("1e5 x 20", y ~ ., draw(designs$heavy, 1e5, 18))
  ))
}
