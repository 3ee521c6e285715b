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
  # An effect that lies between two rows, not on one, takes a row of the kernel to profile it out.
  # Long groups make up for that with a wider kernel; in short ones it would span the whole group.
  fitted <- fit_rank(fit)[k]
  between <- max(1 - sum(residuals == 0) / fitted, 0) * max(1 - 4 * fitted / nrow(x), 0)
  size <- nrow(x) / ncol(x)
  curvature <- band_curvature(residuals, fit[["tau"]][k], data$weights, size, 1 + between)
  score <- fit[["scores"]][data$rows %||% TRUE, k] / (data$weights %||% 1)
  curvature <- curvature * swap_factors(residuals, score, curvature, data$groups[[1L]])
  indicators <- group_indicators(data$groups)
  weights <- times(curvature, data$weights)
  x <- native_sparse_project(indicators, x, weights)$residuals
  list(x = x, score = score, curvature = curvature / student_factor(x, weights))
}

#' How much wider a 95% interval must be because the Hessian comes from few rows
#' @param weights Double vector: the rows' weights in that Hessian.
#' @noRd
student_factor <- function(x, weights) {
  p <- ncol(x)
  leverage <- weights * native_basis_norms(x, native_whitening(x, weights, seq_len(p))$transform)^2
  variation <- 3 * sum(leverage^2) / (p * (p + 2)) # the squared relative error of a curvature
  1 + 1.5 * variation
}

#' Factors for the curvature in groups that have one row on the plane and one more in the kernel
#'
#' When those two change places, the loss bends by the difference of their scores. The kernel takes
#' that to be a half, which in a short group away from the median it is not.
#' @noRd
swap_factors <- function(residuals, score, curvature, groups) {
  on <- residuals == 0
  near <- !on & curvature > max(curvature) / 2
  total <- function(x) c(native_cluster_sums(x, rep(1, length(x)), as.integer(groups)))
  is_pair <- total(on + 0) == 1 & total(near + 0) == 1
  ifelse(is_pair, pmax(2 * abs(total(score * (near - on))), 0.01), 1)[groups]
}

#' @export
refitter.tauline_effects <- function(fit) {
  problem <- refit_problem(fit)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    drawn <- reweighted(problem, multipliers)
    slopes <- solve_effects(drawn, tau)$coefficients
    if (is.null(drawn$time)) slopes else jackknife_slopes(drawn, tau, slopes)
  }
}

refit_problem <- function(fit) {
  data <- fit_design(fit)
  problem <- effects_problem(data$x, data$y, data$weights, data$groups)
  c(problem, list(time = fit[["order"]][data$rows %||% TRUE]))
}

#' @export
band_model.tauline_effects <- function(fit) {
  problem <- refit_problem(fit)
  grouped_band_model(fit, function(multipliers = NULL, tau) {
    drawn <- reweighted(problem, multipliers)
    found <- solve_effects(drawn, tau)
    list(coefficients = found$coefficients, effects = effects_by_factor(found$effects, drawn))
  })
}

# The effects are shared by all levels, so the ends of an interval keep those of the fit.
#' @export
band_model.tauline_panel <- function(fit) {
  solve <- panel_solver(fit)
  data <- fit_design(fit)
  grouped_band_model(fit, rank = ncol(data$x), function(multipliers = NULL, tau) {
    effects <- solve(multipliers)$effects
    left <- data$y - effects[data$groups[[1L]]]
    weights <- times_weights(data$weights, multipliers)
    found <- native_fit(data$x, left, tau, weights, residuals = FALSE)
    list(coefficients = found$coefficients, effects = list(as.matrix(effects)))
  })
}

grouped_band_model <- function(fit, refit, rank = max(fit_rank(fit))) {
  at <- function(planes, rows) {
    values <- slope_values(rows$x, planes$coefficients)
    codes <- rows$codes %||% lapply(rows$groups, as.integer)
    for (k in seq_along(codes)) {
      values <- values + c(rbind(NA, planes$effects[[k]])[codes[[k]] + 1L, ])
    }
    values
  }
  own <- list(coefficients = coef_by_level(fit), effects = fit[["effects"]])
  # An effect is one of its group's rows, so it moves in steps that only many rows make small.
  tail_rows <- 10 * max(fit_rank(fit))
  list(refit = refit, at = at, own = own, rank = rank, tail_rows = tail_rows, grouped = TRUE)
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

#' @export
refitter.tauline_panel <- function(fit) {
  solve <- panel_solver(fit)
  function(multipliers = NULL, tau = fit[["tau"]]) solve(multipliers, tau)$coefficients
}

# An individual's penalty is resampled with its rows.
panel_solver <- function(fit) {
  data <- fit_design(fit)
  individuals <- group_indicators(data$groups)
  counts <- pmax(sparse_totals(individuals, rep(1, individuals$n)), 1)
  function(multipliers, tau = fit[["tau"]]) {
    shares <- sparse_totals(individuals, as.double(multipliers %||% rep(1, individuals$n))) / counts
    solve_panel(reweighted(data, multipliers), tau, fit[["tau_weights"]], fit[["lambda"]] * shares)
  }
}
