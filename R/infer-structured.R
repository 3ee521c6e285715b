# The errors of sparse, fixed-effects, panel, constrained and composite fits; see infer-protocol.R.

#' Powell's uniform kernel at one level, kept just above zero so that it can weight a mean
#'
#' The rows that the effects fit exactly count in full. With this kernel that makes the Hessian of
#' the slopes right for groups of any size, even two rows.
#' @param size Number: the sample size that sets the bandwidth.
#' @noRd
band_curvature <- function(residuals, tau, weights, size) {
  distance <- abs(residuals)
  off <- distance > 0
  if (!any(off)) {
    stop_tauline("se", "The fit passes through every row, so nothing shows how it would vary.")
  }
  h <- min(bandwidth.rq(tau, size), 0.9 * min(tau, 1 - tau))
  reach <- weighted_quantile(distance[off], 2 * h, weights[off])
  ((distance <= reach) + 1e-8) / (2 * reach)
}

# Fixed effects ------------------------------------------------------------------------------------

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

# Panels -------------------------------------------------------------------------------------------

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

# Constraints --------------------------------------------------------------------------------------

#' @export
error_methods.tauline_constrained <- function(fit) {
  c(linear_error_methods()[c("adaptive", "nid", "ker", "iid")], list(boot = refit_method()))
}

#' @export
refitter.tauline_constrained <- function(fit) {
  data <- fit_design(fit)
  solver <- if (isTRUE(fit[["noncrossing"]])) solve_noncrossing else solve_constrained
  function(multipliers = NULL, tau = fit[["tau"]]) {
    weights <- times_weights(data$weights, multipliers)
    solver(data$x, data$y, tau, weights, fit[["constraints"]])$coefficients
  }
}

#' @export
summary_facts.tauline_constrained <- function(fit) {
  facts <- NextMethod()
  joint <- if (isTRUE(fit[["noncrossing"]])) "The levels were fitted together, so as not to cross."
  facts$notes <- Map(
    c, facts$notes, binding_notes(fit[["constraints"]], coef_by_level(fit)), list(joint)
  )
  facts
}

#' @param coefficients Matrix with a column for each note.
#' @noRd
binding_notes <- function(constraints, coefficients) {
  if (is.null(constraints)) {
    return(list(NULL))
  }
  rows <- constraints$rows
  slack <- sparse_product(rows, coefficients) - constraints$bounds
  rows$value <- abs(rows$value)
  size <- sparse_product(rows, abs(coefficients) + 1e-3 * mean(abs(coefficients), na.rm = TRUE))
  lapply(colSums(slack <= 1e-9 * size), function(count) {
    if (count > 0L) {
      paste0(
        "The fit is at the bound of ", count, " of ", rows$n, " constraints. There the estimates ",
        "are not normal, and the standard errors are only a guide."
      )
    }
  })
}

# Sparse designs -----------------------------------------------------------------------------------

#' @export
error_methods.tauline_sparse <- function(fit) {
  p <- nrow(coef_by_level(fit))
  if (!is.null(fit[["rhs"]]) || (p <= 600L && as.double(p) * nobs(fit) <= largest_dense)) {
    return(NextMethod())
  }
  list(ker = sparse_errors, boot = refit_method())
}

#' @export
refitter.tauline_sparse <- function(fit) {
  data <- sparse_fit_design(fit)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    problem <- list(y = data$y, tau = tau, weights = times_weights(data$weights, multipliers))
    solve_sparse_levels(data$x, problem, fit[["constraints"]])$coefficients
  }
}

sparse_fit_design <- function(fit) {
  frame <- model.frame(fit)
  if (!is.null(fit[["weights"]])) frame <- take_rows(frame, which(fit[["weights"]] > 0))
  c(frame_response(frame), sparse_columns(fit[["terms"]], frame, fit[["contrasts"]])["x"])
}

largest_covariance <- 6000L

sparse_errors <- function(fit, cluster = NULL, joint = FALSE) {
  kept <- !is.na(coef_by_level(fit)[, 1L])
  tau <- fit[["tau"]]
  if (sum(kept) * (if (joint) length(tau) else 1L) > largest_covariance) {
    stop_tauline(
      "se", "The covariance of so many coefficients is too large (the limit is ",
      largest_covariance,
      "). Put the factors with many levels after a bar, as in y ~ x | id."
    )
  }
  data <- sparse_fit_design(fit)
  a <- as_entries(data$x)
  residuals <- lapply(seq_along(tau), function(k) as.vector(weighted_rows_residuals(fit, k)))
  breads <- Map(function(r, level) {
    curvature <- band_curvature(r, level, data$weights, a$n / sum(kept))
    chol2inv(chol(native_sparse_gram(a, times(curvature, data$weights))[kept, kept]))
  }, residuals, tau)
  ids <- cluster_ids(fit, cluster)
  if (length(ids) > 1L) stop_argument(cluster, "cluster", "one variable in so large a fit")
  scores <- if (is.null(ids)) tau else Map(check_scores, residuals, tau)
  middle <- sparse_middle(a, kept, data$weights, scores, ids[[1L]])
  groups <- if (!is.null(ids)) max(ids[[1L]])
  list(
    label = paste0("Powell kernel sandwich", if (!is.null(ids)) paste0(", ", groups, " clusters")),
    blocks = lapply(seq_along(tau), function(k) congruent(breads[k], middle(k, k))),
    cov = if (joint) stack_sandwich(breads, middle), df = if (!is.null(ids)) groups - 1L
  )
}

#' @param scores The levels if rows are independent; with clusters `ids`, a vector for each level.
#' @return A function of two levels' numbers, as `stack_sandwich()` takes.
#' @noRd
sparse_middle <- function(a, kept, weights, scores, ids) {
  if (is.null(ids)) {
    gram <- native_sparse_gram(a, if (!is.null(weights)) weights^2)[kept, kept]
    return(function(j, k) bridge_covariance(scores)[j, k] * gram)
  }
  groups <- max(ids)
  # A cluster's entries in one column are added up first, since the Gram matrix takes all pairs.
  cells <- first_appearance(ids[a$i] + as.double(groups) * (a$j - 1L))
  first <- !duplicated(cells)
  sums <- lapply(scores, function(score) {
    value <- c(rowsum(a$value * times(score, weights)[a$i], cells, reorder = FALSE))
    sparse_design(ids[a$i[first]], a$j[first], value, groups, a$p)
  })
  function(j, k) {
    both <- native_sparse_gram(bind_entries(sums[unique(c(j, k))], down = FALSE, across = TRUE))
    both[which(kept), (j != k) * a$p + which(kept)] * groups / (groups - 1)
  }
}

# Composite fits -----------------------------------------------------------------------------------

#' @export
error_methods.tauline_composite <- function(fit) {
  list(sandwich = composite_errors, boot = refit_method())
}

# The unknowns are the m intercepts and then the slopes, in a basis that whitens the design.
composite_errors <- function(fit, cluster = NULL, lag = NULL) {
  data <- fit_design(fit)
  tau <- fit[["tau"]]
  design <- whitened_design(data$x, !is.na(coef_by_level(fit)[, 1L]), data$weights)
  z <- design_product(data$x, design$basis)
  places <- lapply(seq_along(tau), function(k) c(k, length(tau) + seq_len(ncol(z) - 1L)))
  scores <- matrix(0, nrow(z), length(tau) + ncol(z) - 1L)
  hessian <- matrix(0, ncol(scores), ncol(scores))
  for (k in seq_along(tau)) {
    pieces <- quantile_pieces(z, weighted_rows_residuals(fit, k), tau[k], data$weights)
    weight <- times(rep(fit[["tau_weights"]][k], nrow(z)), design$mass)
    at <- places[[k]]
    hessian[at, at] <- hessian[at, at] + native_basis_gram(z, weight * pieces$curvature)
    scores[, at] <- scores[, at] + z * (weight * pieces$score)
  }
  dependence <- row_dependence(fit, nrow(z), cluster, lag)
  sums <- if (is.null(dependence)) list(scores) else dependence$sums(scores, rep(1, nrow(z)))
  middle <- sums_middle(list(sums), dependence$factors %||% 1)
  cov <- congruent(list(invert_hessian(hessian)$bread), middle)
  list(
    label = toString(c("composite kernel sandwich", dependence$label)), df = dependence$df,
    cov = cov[unlist(places), unlist(places)], basis = design$basis[design$kept, , drop = FALSE]
  )
}

# Other levels share the fit's slopes.
#' @export
refitter.tauline_composite <- function(fit) {
  data <- fit_design(fit)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    drawn <- replace(data, "weights", list(times_weights(data$weights, multipliers)))
    found <- composite_by_level(drawn, fit[["tau"]], fit[["tau_weights"]], fit[["constraints"]])
    b <- found$coefficients
    if (identical(tau, fit[["tau"]])) {
      return(b)
    }
    slopes <- b[-1L, 1L]
    left <- c(data$y - design_product(data$x, c(0, slopes)))
    rbind(weighted_quantile(left, tau, drawn$weights), matrix(slopes, length(slopes), length(tau)))
  }
}

#' @export
summary_facts.tauline_composite <- function(fit) {
  b <- coef_by_level(fit)
  binding <- binding_notes(fit[["constraints"]], as.matrix(c(b[1L, ], b[-1L, 1L])))
  list(pseudo_r2 = pseudo_r2(fit), notes = c("All levels share their slopes.", binding[[1L]]))
}
