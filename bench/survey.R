# Every estimator, with its summary, predict and plot, at three sizes and beside the fastest peer;
# then rq() on real data and on awkward designs. The jobs are listed in bench/survey/jobs.R.
#   Rscript bench/survey.R [SECTION...]     the names of `estimators`, "real" and "designs"
# `growth` is the time per row over that at the size before: much above 1 needs a reason.
source("bench/common.R")
invisible(lapply(c("quantreg", "Matrix", "survival", "conquer", "collapse"), loadNamespace))
suppressMessages(library(zoo)) # quantreg's dynrq() needs it attached
source("bench/survey/jobs.R")
grDevices::pdf(NULL)
options(width = 140, scipen = 3)
sizes <- as.numeric(strsplit(Sys.getenv("SIZES", "100 1e4 1e6"), " ")[[1L]])
# Seconds that a call is expected to take, in proportion to its time at 10,000 rows. Beyond them a
# fit of ours runs on a tenth of the rows, and a step or a peer is skipped.
longest <- 10

# Timing ------------------------------------------------------------------------------------------

# A slow job runs once, a quick one many times.
timed <- function(f) {
  before <- bench::hires_time()
  value <- suppressMessages(suppressWarnings(f()))
  time <- bench::hires_time() - before
  if (time < 0.25) time <- min(time, suppressMessages(suppressWarnings(seconds(f, 0.03))))
  list(value = value, time = time)
}

# The time, value and name of the fastest peer that does not fail.
fastest <- function(peers) {
  runs <- lapply(peers, function(f) tryCatch(timed(f), error = function(e) NULL))
  runs <- Filter(Negate(is.null), runs)
  if (length(runs) == 0L) {
    return(list(time = NA, name = NA))
  }
  best <- which.min(vapply(runs, `[[`, 0, "time"))
  c(runs[[best]], name = names(runs)[best])
}

result_row <- function(case, n, own, peer) {
  data.frame(
    case = case, n = as.integer(n), tauline_ms = signif(1e3 * own$time, 3), peer = peer$name,
    peer_ms = signif(1e3 * peer$time, 3), ratio = signif(peer$time / own$time, 3)
  )
}

# Estimators --------------------------------------------------------------------------------------

drawn <- new.env()
use_rows <- function(n) {
  if (is.null(drawn[[format(n)]])) drawn[[format(n)]] <- draw_rows(n)
  list2env(drawn[[format(n)]], globalenv()) # where some peers look
}

on_rows <- function(call, fit = NULL) {
  force(fit)
  function() eval(call, list(fit = fit), globalenv())
}

# `before` holds the results at the size before.
time_job <- function(name, job, n, before) {
  fits_in <- function(step, column) {
    row <- before[before$step == step & before$n >= 1e4, ]
    !isTRUE(row[[column]] / 1e3 * n / row$n > longest)
  }
  if (!fits_in("fit", "tauline_ms")) n <- n / 10
  use_rows(n)
  race <- function(step, ours, peers) {
    too_slow <- n > job$peers_to || !fits_in("fit", "peer_ms") || !fits_in(step, "peer_ms")
    own <- if (step == "fit" || fits_in(step, "tauline_ms")) timed(ours) else list(time = NA)
    peer <- fastest(if (!too_slow) peers)
    skipped <- c(if (is.na(own$time)) "tauline", if (too_slow && length(job$peers) > 0L) "peer")
    row <- cbind(result_row(name, n, own, peer), step, skipped = paste(skipped, collapse = " and "))
    list(own = own$value, peer = peer, row = row)
  }
  # Only the winner goes on to the largest size.
  peers <- if (n > 1e4) job$peers[names(job$peers) %in% before$peer] else job$peers
  fits <- race("fit", on_rows(job$ours), lapply(peers, on_rows))
  steps <- Map(names(job$steps), lapply(job$steps, c), f = function(step, calls) {
    theirs <- setNames(list(on_rows(calls[[length(calls)]], fits$peer$value)), fits$peer$name)
    race(step, on_rows(calls[[1L]], fits$own), theirs[!is.na(fits$peer$name)])$row
  })
  do.call(rbind, c(list(fits$row), unname(steps)))
}

survey_job <- function(name, job) {
  results <- found <- NULL
  per_row <- function(rows) rows$tauline_ms / rows$n
  for (n in sizes) {
    before <- found
    found <- time_job(name, job, n, before)
    found$growth <- if (is.null(before)) NA else signif(per_row(found) / per_row(before), 2)
    results <- rbind(results, found)
  }
  results[order(results$step), c(1L, 7L, 2:6, 9:8)]
}

# Single fits -------------------------------------------------------------------------------------

# `excess` is our loss over the fastest peer's, less one.
race_fit <- function(name, x, y, tau) {
  n <- nrow(x)
  p <- ncol(x)
  fitters <- c(if (n <= 5000 && p <= 20) "br", if (n <= 3e4) "fnb", if (n > 500 * p) "pfn")
  peer <- fastest(sapply(fitters, function(method) {
    fitter <- getExportedValue("quantreg", paste0("rq.fit.", method))
    function() fitter(x, y, tau)
  }))
  own <- timed(function() rq.fit(x, y, tau))
  loss <- function(run) pinball_loss(y, drop(x %*% run$value$coefficients), tau)
  excess <- if (is.na(peer$name)) NA else loss(own) / loss(peer) - 1
  stopifnot(is.na(excess) || excess < 1e-9)
  cbind(result_row(name, n, own, peer), p, tau, excess = signif(excess, 2))
}

real_models <- list(
  "AER::Affairs" = affairs ~ .,
  "AER::CollegeDistance" = score ~ .,
  "AER::CreditCard" = expenditure ~ . - share - card,
  "AER::Guns" = log(violent) ~ .,
  "AER::HealthInsurance" = age ~ .,
  "AER::HousePrices" = price ~ .,
  "AER::Journals" = log(subs) ~ log(price / citations) + pages + society,
  "AER::PSID7682" = log(wage) ~ . - id,
  "AER::TeachingRatings" = eval ~ . - prof,
  "MASS::Sitka89" = size ~ Time * treat,
  "MASS::nlschools" = lang ~ IQ + GS + SES + COMB,
  "survival::nwtco" = edrel ~ . - seqno,
  "survival::rotterdam" = pgr ~ . - pid,
  "mlbench::PimaIndiansDiabetes" = insulin ~ .,
  "mlbench::Sonar" = V1 ~ .,
  "mlbench::Vehicle" = Comp ~ .,
  "mlbench::DNA" = as.integer(Class) ~ .
)

race_real <- function(name) {
  where <- strsplit(name, "::")[[1L]]
  found <- new.env()
  suppressWarnings(utils::data(list = where[2L], package = where[1L], envir = found))
  d <- found[[where[2L]]]
  if (is.null(d)) d <- getExportedValue(where[1L], where[2L])
  formula <- real_models[[name]]
  frame <- model.frame(formula, d)
  x <- model.matrix(terms(frame), frame)
  matrices <- lapply(c(0.5, 0.9), race_fit, name = name, x = x, y = model.response(frame))
  method <- sub("fnb", "fn", matrices[[1L]]$peer)
  peer <- fastest(setNames(list(function() quantreg::rq(formula, 0.5, d, method = method)), method))
  own <- timed(function() rq(formula, 0.5, d))
  whole <- result_row(paste0(name, ", formula"), nrow(x), own, peer)
  do.call(rbind, c(matrices, list(cbind(whole, p = ncol(x), tau = 0.5, excess = NA))))
}

columns <- list(
  skewed = function(n, p) matrix(rlnorm(n * p, sdlog = 2), n),
  correlated = function(n, p) rnorm(n) + matrix(rnorm(n * p, sd = 0.03), n),
  rare = function(n, p) matrix(rbinom(n * p, 1, 0.02), n)
)
shapes <- list(c(100, 2), c(1e4, 2), c(1e6, 2), c(1e4, 20), c(1e5, 20), c(1000, 300), c(1e4, 300))

race_designs <- function(kind) {
  do.call(rbind, lapply(shapes, function(shape) {
    set.seed(1)
    x <- cbind(1, columns[[kind]](shape[1L], shape[2L] - 1))
    race_fit(kind, x, rowSums(x) + (1 + abs(x[, 2L])) * rt(shape[1L], 3), 0.7)
  }))
}

# Sections ----------------------------------------------------------------------------------------

sections <- commandArgs(TRUE)
if (length(sections) == 0L) sections <- c(names(estimators), "real", "designs")
for (section in sections) {
  results <- switch(section,
    real = lapply(names(real_models), race_real),
    designs = lapply(names(columns), race_designs),
    Map(survey_job, names(estimators[[section]]), estimators[[section]])
  )
  report(paste0("survey-", section), do.call(rbind, unname(results)))
}
