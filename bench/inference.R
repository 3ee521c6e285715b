# Coverage of the default intervals for dependent rows, whole curves and new responses, and the time
# of summaries. ablation.R has the coverage for independent rows.
#   Rscript bench/inference.R [coverage] [speed]      REPS=500 samples a case by default
source("bench/common.R")

parts <- if (length(commandArgs(TRUE)) > 0) commandArgs(TRUE) else c("coverage", "speed")
samples <- as.integer(Sys.getenv("REPS", "500"))

#' @param trial Function of no arguments: a named vector that says which intervals held the truth.
share_covered <- function(case, trial) {
  set.seed(sum(utf8ToInt(case)))
  held <- do.call(cbind, replicate(samples, trial(), simplify = FALSE))
  held[is.na(held)] <- 0
  data.frame(case = case, interval = rownames(held), coverage = round(rowMeans(held), 3))
}

holds <- function(fit, truth, ...) {
  bounds <- confint(fit, "x", ...)
  all(bounds[, 1] <= truth & truth <= bounds[, 2])
}

# The response is (1 + 2 x) times the error, and z is noise.
draw <- function(n, noise = 1, error = rexp) {
  x <- runif(n)
  data.frame(y = (1 + 2 * x) * error(n), x, z = matrix(rnorm(n * noise), n))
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

few_treated <- function(treated, tau) {
  share_covered(sprintf("%d of 40 clusters treated, tau = %g", treated, tau), function() {
    state <- rep(1:40, each = 30)
    d <- data.frame(state, x = 1 * (state <= treated), y = rnorm(40)[state] / 2 + rnorm(1200))
    c(clustered = holds(rq(y ~ x, tau, d, cluster = ~state), 0))
  })
}

serial <- function(n, tau, ar) {
  share_covered(sprintf("autocorrelation %g, n = %d, tau = %g", ar, n, tau), function() {
    series <- function() c(arima.sim(list(ar = ar), n))
    fit <- rq(y ~ x, tau, data.frame(x = series(), y = series()))
    held <- holds(fit, 0, lag = "auto")
    c("Newey-West" = held, withheld = is.na(held), default = holds(fit, 0))
  })
}

# Strata of two clusters, with unequal weights.
surveyed <- function(strata, size, tau) {
  share_covered(sprintf("%d strata of 2 clusters of %d, tau = %g", strata, size, tau), function() {
    unit <- rep(seq_len(2 * strata), each = size)
    shared <- function() rnorm(2 * strata)[unit] + rnorm(length(unit))
    d <- data.frame(unit, x = shared(), y = shared(), w = runif(length(unit), 1, 5))
    design <- survey::svydesign(~unit, strata = ~ I((unit + 1) %/% 2), weights = ~w, data = d)
    fit_to <- function(...) rq(y ~ x, tau, survey::as.svrepdesign(design, ...))
    c(
      linearised = holds(rq(y ~ x, tau, design), 0), Fay = holds(fit_to("Fay", fay.rho = 0.3), 0),
      jackknife = holds(fit_to("JKn"), 0)
    )
  })
}

# The slope is zero at every level, so each null of the first four is true.
flat_curve <- function(n) {
  share_covered(sprintf("a flat curve over nine deciles, n = %d", n), function() {
    fit <- rq(y ~ x, 1:9 / 10, data.frame(x = rnorm(n), y = rexp(n)))
    tests <- curve_test(fit, "x")[1:4, ]
    difference <- level_difference(fit, c(0.2, 0.8), "x")
    setNames(c(tests$p.value, difference$p.value) > 0.05, c(tests$null, "difference"))
  })
}

all_levels <- function(n) {
  share_covered(sprintf("skewed, n = %d, nine deciles at once", n), function() {
    fit <- rq(y ~ x, 1:9 / 10, draw(n))
    truth <- 2 * qexp(1:9 / 10)
    c(uniform = holds(fit, truth, uniform = TRUE), default = holds(fit, truth))
  })
}

new_responses <- function(n, noise) {
  share_covered(sprintf("skewed, n = %d, p = %d, new responses", n, noise + 2), function() {
    fit <- rq(y ~ ., data = draw(n, noise))
    new <- draw(100, noise)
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
    over(clustered, firms = c(15, 50), years = 20, tau = c(0.5, 0.9)),
    over(clustered, firms = 40, years = 30, tau = c(0.5, 0.9), two_way = TRUE),
    over(few_treated, treated = c(2, 5), tau = c(0.5, 0.9)),
    over(serial, n = c(300, 1000), tau = c(0.5, 0.9), ar = c(0.7, 0.9, 0.99)),
    over(surveyed, strata = 15, size = c(4, 12, 40), tau = c(0.5, 0.9)),
    over(flat_curve, n = c(200, 1000)),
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
    summary_race("1e5 x 20", y ~ ., draw(1e5, 18, function(n) rt(n, 2)))
  ))
}
