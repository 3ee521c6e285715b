# The errors of fits on sparse designs; see infer-protocol.R.

#' Powell's uniform kernel at one level, kept just above zero so that it can weight a mean
#'
#' The rows that the effects fit exactly count in full. With this kernel that makes the Hessian of
#' the slopes right for groups of any size, even two rows.
#' @param size Number: the sample size that sets the bandwidth.
#' @param widening Number: a factor for that bandwidth.
#' @noRd
band_curvature <- function(residuals, tau, weights, size, widening = 1) {
  distance <- abs(residuals)
  off <- distance > 0
  if (!any(off)) {
    stop_tauline("se", "The fit passes through every row, so nothing shows how it would vary.")
  }
  h <- min(bandwidth.rq(tau, size), 0.9 * min(tau, 1 - tau))
  reach <- weighted_quantile(distance[off], min(2 * h * widening, 1), weights[off])
  ((distance <= reach) + 1e-8) / (2 * reach)
}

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
