# Runs the installed package under strain, on Linux. tools/sanitize calls it.
#   Rscript tools/stress.R torture      every C entry with a collection at each allocation
#   Rscript tools/stress.R interrupts   long work stops within a second, and leaks nothing
#   Rscript tools/stress.R limits       oversized requests are refused; run it under ulimit -v
# A second argument is a regular expression that picks jobs by name.

library(tauline)
source("tests/testthat/helper-estimators.R")
options(tauline.progress = FALSE, tauline.threads = 2)

arguments <- commandArgs(TRUE)
picked <- function(jobs) jobs[grepl(c(arguments, "")[2], names(jobs))]
estimators <- c(
  model_calls[setdiff(Filter(can_run, names(model_calls)), "table")], distribution_calls
)

# Prints one line, and returns whether it passed.
verdict <- function(name, passed, ...) {
  cat(sprintf("%-4s %-22s %s\n", if (passed) "ok" else "FAIL", name, paste0(...)))
  passed
}

cpu_seconds <- function() sum(proc.time()[1:2])

# Work beyond the fits themselves, on the catalogue's variables.
inference <- alist(
  errors = summary(rq(y ~ x + g, 1:9 / 10, d)),
  kernel = summary(rq(y ~ x + g, 0.4, d), se = "ker"),
  clusters = summary(rq(y ~ x + g, 0.4, d), cluster = ~id),
  serial = summary(dynrq(y ~ L(y) + x, 0.4, d), lag = 4),
  bootstrap = boot.rq(X, y, R = draws),
  weighted_bootstrap = boot.rq(X, y, R = draws, bsmethod = "wxy"),
  mcmb = boot.rq(X, y, R = draws, bsmethod = "mcmb"),
  rank_intervals = summary(rq(y ~ x + g, 0.4, d), se = "rank"),
  rank_test = anova(rq(y ~ x + g, 0.4, d), rq(y ~ x, 0.4, d), test = "rank", score = "wilcoxon"),
  khmaladze = KhmaladzeTest(y ~ x, d, taus = 2:8 / 10, R = draws),
  bands = predict(rq(y ~ x + g, 0.4, d), d, interval = "confidence"),
  percentiles = predict(rq(y ~ x, 0.4, d), d, "percentile", "confidence", se = "boot", R = draws),
  smoothed_summary = summary(rq(y ~ x, 0.4, d, method = "conquer")),
  surface_errors = summary(rqss(y ~ qss(cbind(x, round(z)), lambda = 2), 0.4, d)),
  coverage = quantile_coverage(rq(y ~ x, 0.4, d)),
  sweep_errors = boot.crq(X, y, seen, 0.4, "PengHuang", R = draws),
  smoothed_errors = rq.fit.conquer(X, y, ci = TRUE, B = draws),
  effects_errors = summary(rq(y ~ x | id, 0.4, d)),
  short_panel_errors = summary(rq(y ~ x | I(seq_along(y) %/% 4), 0.5, d)),
  shrunken_errors = summary(rq_panel(y ~ x | id, 0.4, d)),
  curve_errors = summary(rqss(y ~ qss(x, lambda = 20) + g, 0.4, d)),
  fine_curve = rqss(y ~ qss(z, lambda = 1), 0.4, d),
  surface_values = predict(rqss(y ~ qss(cbind(x, z), lambda = 2), 0.4, d), d),
  iv_set = iv_confidence_set(rq_iv(y ~ 1 | x ~ z, 0.4, d)),
  fan = forecast_fan(dynrq(y ~ L(y), 0.4, d), nsim = 10 * draws),
  mass_point = summary(rq(round(y / 4) ~ g, 0.4, d)),
  tail_intervals = confint(rq(y ~ x + g, 0.06, d)),
  latent_errors = summary(rq_mismeasured(y ~ w + x, 0.4, d, error_sd = c(w = 0.1))),
  mixed_errors = summary(rq_mixed(y ~ x + (1 | id), 0.4, d)),
  additive_errors = summary(rq_gam(y ~ s(x, k = 6), 0.4, d)),
  rif_errors = summary(rq_unconditional(y ~ x + g, 0.41, d)),
  absorbed_errors = summary(rq_unconditional(y ~ x | id, 0.41, d)),
  crossing_levels = rq(y ~ x + g + z + w, 4:8 / 12, d, noncrossing = TRUE),
  pooled_errors = summary(rq_decompose(y ~ x, 0.41, d, group = ~ I(w > 1))),
  rif_parts = summary(rq_decompose(y ~ x, 0.41, d, group = ~ I(w > 1), method = "rif")),
  expectile_errors = summary(expectile_reg(y ~ x, 0.8, d)),
  caviar_errors = summary(rq_caviar(y, 0.2))
)

every_job <- function() {
  matrices <- setNames(matrix_calls, paste0(names(matrix_calls), "()"))
  picked(c(estimators, matrices, inference))
}

job_scope <- function(n, draws) list2env(list(draws = draws), catalogue_scope(catalogue_data(n)))

# Torture ------------------------------------------------------------------------------------------

# Torturing R code would take hours. Entries are called as `checked(.Call(...))`, so a stand-in
# for checked() can note the arguments, and the calls are then made again with nothing round them.
recorded_calls <- function(work) {
  calls <- list()
  checked <- tauline:::checked
  utils::assignInNamespace(ns = "tauline", "checked", function(result) {
    typed <- substitute(result)
    if (is.call(typed) && identical(typed[[1]], quote(.Call))) {
      values <- lapply(typed[-1], eval, parent.frame())
      given <- names(Filter(length, values[[2]]))
      calls[[paste(c(values[[1]]$name, given), collapse = " ")]] <<- values
    }
    checked(result)
  })
  on.exit(utils::assignInNamespace("checked", checked, "tauline"))
  force(work)
  calls
}

survives_torture <- function(values) {
  set.seed(1)
  calm <- do.call(.Call, unname(values), quote = TRUE)
  set.seed(1)
  gctorture(TRUE)
  tortured <- do.call(.Call, unname(values), quote = TRUE)
  gctorture(FALSE)
  identical(calm, tortured)
}

run_torture <- function() {
  scope <- job_scope(120, draws = 20)
  calls <- recorded_calls({
    for (job in every_job()) eval(job, scope)
    # These entries serve only long data.
    long <- job_scope(6000, draws = 20)
    long$d$y[1] <- NA
    for (job in inference[c("errors", "fine_curve")]) eval(job, long)
    akj(long$y)
    tauline:::native_hashes(list(long$y))
    tauline:::available_memory()
    tauline:::native_polygons(cbind(cos(1:12 / 2), sin(1:12 / 2)), matrix(-1, 12, 2))
    tauline:::native_smoothed_scores(scope$y - 5, 0.4, list(kernel = "Gaussian", h = 1))
  })
  # These entries report no status, so they do not pass through checked().
  runtime <- tauline:::runtime()
  quantiles <- list(
    x = scope$y, levels = 1:3 / 4, rule = tauline:::rule_codes[["linear"]],
    rank_fuzz = tauline:::rank_fuzz, names = TRUE
  )
  unchecked <- list(
    ffi_plain_solution = list(list(x = scope$X, y = scope$y, tau = 0.4), runtime),
    ffi_plain_quantiles = list(quantiles, runtime),
    ffi_design_product = list(list(x = scope$X, by = t(scope$X[1:2, ])), runtime),
    ffi_core_count = list(), ffi_allowed_cores = list(),
    ffi_changed_options = list(tauline:::option_symbols, NULL),
    ffi_given = list(list(a = 1, b = NULL, a = 2), TRUE),
    ffi_bare_numbers = list(scope$d), ffi_order = list(scope$y),
    ffi_symbol_names = list(quote(list(y, log(x)))), ffi_copy = list(scope$d),
    ffi_copy_columns = list(scope$d, NULL)
  )
  for (entry in names(unchecked)) {
    calls[[entry]] <- c(list(get(entry, asNamespace("tauline"))), unchecked[[entry]])
  }
  entry_of <- vapply(calls, function(values) values[[1]]$name, "")
  vapply(names(getDLLRegisteredRoutines("tauline")$.Call), function(entry) {
    same <- vapply(calls[entry_of == entry], survives_torture, NA)
    verdict(entry, length(same) > 0 && all(same), sum(same), " of ", length(same), " calls agree")
  }, NA)
}

# Interrupts ---------------------------------------------------------------------------------------

# "stopped", "finished" or the message of another error.
outcome_of <- function(job, scope, limit = Inf) {
  on.exit(setTimeLimit())
  tryCatch(
    {
      setTimeLimit(cpu = limit)
      suppressWarnings(eval(job, scope))
      "finished"
    },
    interrupt = function(e) "stopped",
    error = function(e) sub(".*reached CPU time limit.*", "stopped", conditionMessage(e))
  )
}

# The job runs in a fork, which can be killed if it is deaf. Lateness is the processor time used
# after the signal or limit was due, so a busy machine does not fail the check.
lateness <- function(job, scope, after, signal) {
  child <- parallel::mcparallel({
    started <- cpu_seconds()
    outcome <- outcome_of(job, scope, if (signal) Inf else after)
    list(outcome = outcome, late = max(0, cpu_seconds() - started - after))
  })
  found <- if (signal) parallel::mccollect(child, wait = FALSE, timeout = after)
  if (signal && is.null(found)) tools::pskill(child$pid, tools::SIGINT)
  if (is.null(found)) found <- parallel::mccollect(child, wait = FALSE, timeout = 20)
  if (is.null(found)) {
    tools::pskill(child$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(child))
  }
  if (is.list(found[[1]])) found[[1]] else list(outcome = "no answer", late = Inf)
}

stops_in_time <- function(name, job, scope) {
  runs <- list(lateness(job, scope, 0.6, signal = FALSE))
  if (runs[[1]]$outcome != "finished") runs[[2]] <- lateness(job, scope, 0.3, signal = TRUE)
  outcomes <- unique(vapply(runs, `[[`, "", "outcome"))
  late <- max(vapply(runs, `[[`, 0, "late"))
  passed <- late < 1 && all(outcomes %in% c("stopped", "finished"))
  verdict(name, passed, toString(outcomes), sprintf(", %.2f s late", late))
}

process_status <- function() {
  gc()
  lines <- grep("^(VmRSS|Threads):", readLines("/proc/self/status"), value = TRUE)
  setNames(as.double(gsub("\\D", "", lines)) / c(1024, 1), c("megabytes", "threads"))
}

# The allocator's pools grow and shrink for a while, but a leak grows in every round.
leaks_nothing <- function(name, job, scope) {
  one_round <- function() {
    stopped <- sum(replicate(8, outcome_of(job, scope, 0.1)) == "stopped")
    c(process_status(), stopped = stopped)
  }
  rounds <- replicate(4, one_round())
  grown <- min(diff(rounds["megabytes", ]))
  threads <- rounds["threads", 4] - rounds["threads", 1]
  verdict(
    paste("leaks of", name), grown < 2 && threads <= 0 && all(rounds["stopped", ] > 0),
    sum(rounds["stopped", ]), " interrupts; MB in use ", toString(round(rounds["megabytes", ])),
    "; ", threads, " more threads"
  )
}

run_interrupts <- function() {
  jobs <- every_job()
  repeated <- jobs[names(jobs) %in% c("panel", "portnoy", "bootstrap", "rank_intervals")]
  scope <- list(job_scope(300000, draws = 2000))
  c(
    unlist(Map(stops_in_time, names(jobs), jobs, scope)),
    unlist(Map(leaks_nothing, names(repeated), repeated, scope))
  )
}

# Limits -------------------------------------------------------------------------------------------

oversized <- alist(
  dense_factor = rq(y ~ id, 0.4, d, method = "br"),
  interaction = rq(y ~ id * factor(x) * factor(round(w, 2)), 0.4, d, method = "fn"),
  levels = rq(y ~ x, 1:9999 / 10000, d),
  effects_levels = rq(y ~ x | id, 1:9999 / 10000, d),
  noncrossing = rq(y ~ x, 1:9999 / 10000, d, noncrossing = TRUE),
  composite = rq_composite(y ~ x, 1:9999 / 10000, d),
  panel = rq_panel(y ~ x | id, 1:9999 / 10000, d),
  expectiles = expectile_reg(y ~ x, 1:9999 / 10000, d),
  dual_process = rq(y ~ x, -1, d[1:15000, ])$dsol,
  predictions = predict(rq(y ~ x, 1:9999 / 10000, few), d),
  covariance = vcov(rq(y ~ x + z + g, 1:9999 / 10000, few)),
  bootstrap = boot.rq(X, y, R = 1e9),
  refits = summary(rq_composite(y ~ x, 1:2 / 3, few), se = "boot", R = 1e9),
  sweep_grid = crq.fit.pen(X, y, seen, grid = 1:1e9 / 1e9),
  path = rq_path(y ~ x + z, 0.4, few, nlambda = 1e9),
  wide_path = rq_path(y ~ id, 0.4, d),
  directions = rq_contour(cbind(y, z) ~ 1, 0.2, few, directions = 1e9),
  starts = rq_binary(y > 6 ~ x, 0.4, few, starts = 1e9),
  fan = forecast_fan(dynrq(y ~ L(y), 0.4, few), horizon = 1e4, nsim = 1e6),
  local = lprq(few$x, few$y, h = 5, m = 1e9),
  combinations = combos(100, 50),
  pivotal = LassoLambdaHat(X, R = 1e9)
)

is_refused <- function(name, job, scope) {
  started <- cpu_seconds()
  outcome <- outcome_of(job, scope, limit = 5)
  spent <- cpu_seconds() - started
  clear <- grepl("memory|cannot allocate|too (many|large)|at most", outcome)
  verdict(name, clear && spent < 5, sprintf("%.1f s: ", spent), substr(outcome, 1, 90))
}

run_limits <- function() {
  if (system("ulimit -v", intern = TRUE) == "unlimited") stop("Run this under `ulimit -v 1500000`.")
  scope <- list2env(list(few = catalogue_data()), job_scope(100000, draws = 20))
  before <- coef(rq(y ~ x, 0.4, scope$d))
  jobs <- picked(oversized)
  c(
    unlist(Map(is_refused, names(jobs), jobs, list(scope))),
    verdict("afterwards", identical(coef(rq(y ~ x, 0.4, scope$d)), before), "a fit is as before")
  )
}

checks <- list(torture = run_torture, interrupts = run_interrupts, limits = run_limits)
passed <- checks[[match.arg(arguments[1], names(checks))]]()
cat(sum(passed), "of", length(passed), "passed\n")
if (!all(passed)) quit(status = 1)
