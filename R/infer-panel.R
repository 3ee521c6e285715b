# The errors of fixed-effects and panel fits; see infer-protocol.R.

#' @export
error_methods.tauline_effects <- function(fit) {
  if (all(is.na(coef(fit)))) {
    stop_tauline("se", "The fit has no slopes, and its effects have no standard errors.")
  }
  units <- used_groups(fit)[[1L]]
  cluster <- if (any(unclass(units) != unclass(units)[1L])) list(units)
  methods <- list(
    sandwich = sandwich_method(effects_pieces, "kernel sandwich", cluster),
    boot = refit_method(cluster)
  )
  # In short panels the jackknife adds variance, which only refitting shows.
  if (is.null(fit[["uncorrected"]])) {
    methods
  } else {
    c(list(boot = refit_method(cluster, 50L)), methods[1L])
  }
}

used_groups <- function(fit) {
  weights <- fit[["weights"]]
  if (is.null(weights)) fit[["groups"]] else lapply(fit[["groups"]], `[`, weights > 0)
}

# The effects are profiled out by taking them from the predictors, with the curvature as weights.
effects_pieces <- function(fit, k) {
  data <- fit_design(fit)
  x <- data$x[, !is.na(coef_by_level(fit)[, 1L]), drop = FALSE]
  residuals <- as.vector(weighted_rows_residuals(fit, k))
  curvature <- band_curvature(residuals, fit[["tau"]][k], data$weights, nrow(x) / ncol(x))
  indicators <- group_indicators(data$groups)
  list(
    x = native_sparse_project(indicators, x, times(curvature, data$weights))$residuals,
    score = fit[["scores"]][data$rows %||% TRUE, k] / (data$weights %||% 1), curvature = curvature
  )
}

#' @export
refitter.tauline_effects <- function(fit) {
  data <- fit_design(fit)
  problem <- effects_problem(data$x, data$y, data$weights, data$groups)
  problem$time <- fit[["order"]][data$rows %||% TRUE]
  function(multipliers = NULL, tau = fit[["tau"]]) {
    problem$weights <- times_weights(data$weights, multipliers)
    slopes <- solve_effects(problem, tau)$coefficients
    if (is.null(problem$time)) slopes else jackknife_slopes(problem, tau, slopes)
  }
}

#' @export
summary_facts.tauline_grouped <- function(fit) {
  list(pseudo_r2 = pseudo_r2(fit), notes = effects_note(fit))
}

# Only slopes can be tested, so both models must absorb the same groups.
#' @export
nesting_restrictions.tauline_grouped <- function(larger, smaller) {
  partitions <- function(fit) unname(lapply(fit[["groups"]], first_appearance))
  if (!setequal(partitions(larger), partitions(smaller))) {
    stop_tauline(
      "anova", "The models must have the same groups after the bar. To test those, write them as ",
      "factors."
    )
  }
  NextMethod()
}

#' @export
error_methods.tauline_panel <- function(fit) list(boot = refit_method(used_groups(fit)))

# An individual's penalty is resampled with its rows.
#' @export
refitter.tauline_panel <- function(fit) {
  data <- fit_design(fit)
  individuals <- group_indicators(data$groups)
  counts <- pmax(sparse_totals(individuals, rep(1, individuals$n)), 1)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    shares <- sparse_totals(individuals, as.double(multipliers %||% rep(1, individuals$n))) / counts
    data$weights <- times_weights(data$weights, multipliers)
    solve_panel(data, tau, fit[["tau_weights"]], fit[["lambda"]] * shares)$coefficients
  }
}
