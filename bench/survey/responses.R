# How the time of every estimator grows with the rows, on continuous, heavily tied and zero-inflated
# responses.
#   Rscript bench/survey/responses.R [PATTERN]     SIZES sets the two sizes
# `growth` is the time at the larger size over that at the smaller: above 15 needs a reason. Fits to
# intervals and to mismeasured predictors take more knots and rounds as the rows grow, a mixture's
# draws take more steps, and a regression spectrum makes a fit for every other row. The summary of
# windows resamples those with ties, of which a short series may have none. A step that is refused
# is left out.
source("bench/common.R")
library(survival)
grDevices::pdf(NULL)
options(width = 140)
sizes <- as.numeric(strsplit(Sys.getenv("SIZES", "2000 20000"), " ")[[1L]])

responses <- list(continuous = identity, tied = round, zeros = function(y) pmax(y - 2.5, 0))

draw_rows <- function(n, shape) {
  set.seed(1)
  d <- data.frame(a = rnorm(n), b = runif(n), z = rnorm(n), after = 0:1, id = seq_len(n))
  d$treated <- runif(n) < plogis(d$a / 2)
  d$y <- shape(3 + d$a / 2 + d$b + (1 + d$b) * rnorm(n) / 2)
  d$limit <- shape(rnorm(n, 5))
  d$time <- pmin(d$y, d$limit)
  d$event <- d$y <= d$limit
  d$cause <- factor(d$event * (1 + (runif(n) > 0.8)))
  d$seen <- d$z + rnorm(n) > -0.5
  d$volatile <- shape(3 + rnorm(n) * exp(c(stats::filter(rnorm(n), 0.95, "recursive")) / 8)) -
    shape(3)
  d$person <- factor(d$id %% (n / 40))
  d$firm <- factor(sample(n / 200, n, TRUE))
  d
}

model <- y ~ a + b
tau <- c(0.2, 0.6)
calls <- alist(
  rq = rq(model, tau, d),
  "rq, process" = rq(model, -1, d),
  "rq, noncrossing" = rq(model, 1:9 / 10, d, noncrossing = TRUE),
  "rq, effects" = rq(y ~ a + b | person, tau, d),
  "rq, crossed" = rq(y ~ a + b | person + firm, tau, d),
  "rq, lasso" = rq(model, 0.6, d, method = "lasso", lambda = 5),
  "rq, conquer" = rq(model, 0.6, d, method = "conquer"),
  "rq_by, groups" = rq_by(model, tau, d, by = ~person),
  "rq_by, windows" = rq_by(model, 0.6, d, window = 200, step = 10),
  rq_composite = rq_composite(model, tau, d),
  rq_panel = rq_panel(y ~ a + b | person, tau, d),
  rq_location_scale = rq_location_scale(y ~ a + b | person, tau, d),
  rq_mixed = rq_mixed(y ~ a + b + (1 | person), 0.6, d),
  rq_gam = rq_gam(y ~ s(a) + s(b), tau, d),
  rqss = rqss(y ~ qss(b, lambda = 1) + a, 0.6, d),
  "rqss, search" = rqss(y ~ qss(b) + a, 0.6, d),
  nlrq = nlrq(y ~ k * exp(r * b), d, list(k = 3, r = 0.3), 0.6),
  rq_iv = rq_iv(y ~ b | I(a + z) ~ a, 0.6, d),
  rq_contour = rq_contour(cbind(y, z) ~ 1, 0.2, d),
  expectile_reg = expectile_reg(model, tau, d),
  rq_path = rq_path(y ~ a + b + z, 0.6, d),
  rq_cv = rq_cv(y ~ a + b + z, 0.6, d),
  rq_subset = rq_subset(y ~ a + b + z, 0.6, d),
  rq_effect = rq_effect(y ~ a + b + z, 0.6, d, targets = "a"),
  rq_treatment = rq_treatment(y ~ treated, tau, d, controls = ~ a + b),
  rq_did = rq_did(y ~ treated, tau, d, period = ~after),
  rq_unconditional = rq_unconditional(model, tau, d),
  "rq_decompose, conditional" = rq_decompose(model, tau, d, group = ~treated),
  "rq_decompose, rif" = rq_decompose(model, tau, d, group = ~treated, method = "rif"),
  rq_mixture = rq_mixture(I(y + 8 * after) ~ a, 0.6, d),
  rq_selection = rq_selection(model, tau, d, selection = seen ~ a + z),
  rq_mismeasured = rq_mismeasured(model, tau, d, error_sd = c(a = 0.4)),
  "crq, Portnoy" = crq(Surv(time, event) ~ a + b, tau, d),
  "crq, late entry" = crq(Surv(time - 4 * b - 0.1, time, event) ~ a, tau, d),
  "crq, competing" = crq(Surv(time, cause) ~ a + b, tau, d, cause = "1"),
  "crq, intervals" = crq(Surv(y - b, y - b + 1, type = "interval2") ~ a, tau, d),
  "crq, Powell" = crq(Curv(pmin(y, 5), 5, "right") ~ a + b, tau, d),
  rq_recurrent = rq_recurrent(Surv(0 * b, exp(time), event) ~ a + b, tau, d, id = ~id),
  rq_counts = rq_counts(round(abs(y)) ~ a + b, tau, d),
  rq_binary = rq_binary(y > mean(y) ~ a + b, 0.6, d),
  Hill = Hill(I(y + 1) ~ b, 0.9, d),
  rq_shortfall = rq_shortfall(model, c(0.2, 0.9), d),
  rq_caviar = rq_caviar(d$volatile, 0.9),
  dynrq = dynrq(y ~ L(y, 1:2), tau, d),
  "rq_spectrum, regression" = rq_spectrum(d$y, tau),
  "rq_spectrum, copula" = rq_spectrum(d$y, tau, "copula"),
  quantile_backtest = quantile_backtest(d$y, quantile(d$y, 0.95) + d$z / 9, 0.95)
)
steps <- alist(summary = summary(fit), predict = predict(fit), plot = plot(fit))

# CPU milliseconds. A quick call is repeated, since the clock is coarse and R may collect garbage.
timed <- function(call, scope) {
  run <- function() suppressWarnings(eval(call, scope, globalenv()))
  cpu <- function(code) 1e3 * sum(system.time(code, gcFirst = FALSE)[1:2])
  time <- tryCatch(cpu(value <- run()), tauline_error = function(e) NA)
  if (isTRUE(time < 400)) time <- min(replicate(2L, cpu(for (i in 1:2) run()) / 2))
  list(value = if (!is.na(time)) value, time = time)
}

time_steps <- function(call, d) {
  found <- timed(call, list(d = d))
  is_model <- is.object(found$value) && !inherits(found$value, c("htest", "data.frame"))
  # The whole process has about as many levels as rows, and would predict each for each.
  if (inherits(found$value, "tauline_process")) steps$predict$newdata <- d[1:10, ]
  later <- function(step) if (is_model) timed(step, list(fit = found$value))$time else NA
  c(fit = found$time, vapply(steps, later, 0))
}

chosen <- grep(c(commandArgs(TRUE), "")[1L], names(calls), value = TRUE)
report("survey-responses", do.call(rbind, lapply(names(responses), function(response) {
  rows <- lapply(sizes, draw_rows, responses[[response]])
  do.call(rbind, lapply(chosen, function(name) {
    times <- vapply(rows, time_steps, numeric(4L), call = calls[[name]])
    stats::na.omit(data.frame(
      case = name, response, step = rownames(times), small_ms = signif(times[, 1L], 3L),
      large_ms = signif(times[, 2L], 3L), growth = signif(times[, 2L] / pmax(times[, 1L], 1), 2L)
    ))
  }))
})))
