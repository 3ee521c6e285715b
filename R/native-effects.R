# RIF regressions, counterfactual distributions and mixtures of regressions. A `process` is a list
# of rising `levels` and their `planes`, a column each and without NA; see src/model/pooled.h.

#' @param kernel List with the fields of `tl_rif_kernel` in src/model/rif.h.
#' @return A list of the `scores`, `heights` and `sums` described there.
#' @noRd
native_rif_scores <- function(z, y, weights, kernel) {
  checked(.Call(ffi_rif_scores, c(kernel, list(z = z, y = y, weights = weights)), runtime()))
}

#' @return The matrix `z` times its adjusted residuals; see src/model/rif.h.
#' @noRd
native_rif_terms <- function(z, response, coefficients, leverage) {
  checked(.Call(ffi_rif_terms, list(
    z = z, response = response, coefficients = coefficients, leverage = leverage
  ), runtime()))$terms
}

#' @param y Double vector: one value, or one for each row.
#' @return Each row's chance of a response of at most `y`.
#' @noRd
native_pooled_ranks <- function(x, process, y) {
  args <- c(process, list(x = x, y = rep_len(y, nrow(x))))
  checked(.Call(ffi_pooled_ranks, args, runtime()))$ranks
}

#' @param points Rising double vector.
#' @return The weighted sum of those chances at each point.
#' @noRd
native_pooled_shares <- function(x, process, weights, points) {
  args <- c(process, list(x = x, weights = weights, points = points))
  checked(.Call(ffi_pooled_shares, args, runtime()))$shares
}

#' @param problem List with `x`, `y`, `repeats`, `tolerance` and `least_scale`, as in
#'   src/model/mixture.h.
#' @param weights Double vector, or a matrix with a column for each run.
#' @param start Double matrix of memberships, rows by components.
#' @return A list: each run's `coefficients` (component after component) and `state` as columns, and
#'   its `log_likelihood` and last `change`; and the first run's `memberships`.
#' @noRd
native_regression_mixture <- function(problem, tau, weights, start, max_steps) {
  found <- checked(.Call(ffi_regression_mixture, c(
    list(
      tau = tau, weights = weights, count = NCOL(weights), start = start, components = ncol(start),
      max_steps = max_steps
    ),
    problem[c("x", "y", "repeats", "tolerance", "least_scale")]
  ), runtime()))
  found$coefficients[is.na(found$coefficients)] <- NA_real_
  found
}
