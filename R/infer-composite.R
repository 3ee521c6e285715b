# The errors of composite fits; see infer-protocol.R.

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
