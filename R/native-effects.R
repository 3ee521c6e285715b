# RIF regressions, counterfactual distributions and mixtures of regressions. A `process` is a list
# of rising `levels` and their `planes`, a column each and without NA; see src/model/pooled.h.

#' @param kernel List with the fields of `tl_quantile_kernel` in src/kernel/convolution.h.
#' @return Each row's score: the level less the row's share under the quantile.
#' @noRd
native_rif_scores <- function(y, kernel) {
  checked(.Call(ffi_rif_scores, list(y = y, kernel = kernel), runtime()))$scores
}

#' @return A matrix with a column for each of the `kernels`; see src/model/rif.h.
#' @noRd
native_rif_sums <- function(z, y, weights, kernels) {
  args <- list(z = z, y = y, weights = weights, kernels = kernels)
  checked(.Call(ffi_rif_sums, args, runtime()))$sums
}

#' @param fit List with the fields of `tl_rif_fit` in src/model/rif.h.
#' @return The terms described there; or, given `weights`, only their Gram matrix.
#' @noRd
native_rif_terms <- function(z, y, kernel, fit, weights = NULL) {
  args <- c(fit, list(z = z, y = y, kernels = list(kernel), weights = weights))
  checked(.Call(ffi_rif_terms, args, runtime()))$value
}

#' @param products List of lists, each with a `scale` for the rows, blocks `x` and a matrix `by`.
#' @return The sum of their `scale * x %*% by`.
#' @noRd
native_sum_products <- function(products) {
  checked(.Call(ffi_sum_products, list(products = products), runtime()))$sum
}

#' @return A list of the coefficients `logit`, and the `odds`, `curvature`, `gradient` and `loss`
#'   there; see src/model/logit.h.
#' @noRd
native_logit_point <- function(x, sign, weights, logit) {
  args <- list(x = x, sign = sign, weights = weights, logit = logit)
  found <- checked(.Call(ffi_logit_point, args, runtime()))
  last <- length(found$sums)
  c(found, list(logit = logit, gradient = found$sums[-last], loss = found$sums[last]))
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
    problem[c("x", "y", "repeats", "smoothing", "tolerance", "least_scale")]
  ), runtime()))
  found$coefficients[is.na(found$coefficients)] <- NA_real_
  found
}
