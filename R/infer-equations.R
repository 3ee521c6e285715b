# Errors of planes that solve sum_i w_i x_i (level_i - 1{y_i <= x_i'b}) = s, where the weights, the
# levels or s come from a first step. The estimator adds that step to its scores.

#' The inverse derivative of such equations, from the check loss's bread
#' @param x Matrix of full rank: the rows that have a kink.
#' @param b Double vector: the plane.
#' @param weights `NULL` or positive doubles.
#' @param counts `NULL`, or the factor of `weights` that says how many rows each stands for.
#' @return A list: the p x p `inverse`; each row's `density`, times its weight; and `findings`.
#' @noRd
equation_bread <- function(x, y, b, weights, counts = NULL) {
  independent <- list(counts = !is.null(counts))
  design <- whitened_rows(x, rep(TRUE, ncol(x)), weights, independent, counts)
  residuals <- settled_residuals(y - c(design_product(x, b)))
  tau <- sum(times(1 - sign(residuals), design$mass)) / 2 / design$size
  pull <- -column_totals(x, times(check_scores(residuals, tau), design$mass))
  level <- check_level(residuals, y, tau, pull)
  found <- check_influence(design, level, independent, misfit = FALSE)
  list(
    inverse = design$basis %*% tcrossprod(found$bread, design$basis) / design$unit,
    density = kernel_weights(design, level, found$kernel) * design$unit,
    # Their directions are in the coordinates of these rows, which the scores do not share.
    findings = lapply(found$findings, replace, c("directions", "least"), list(NULL))
  )
}

#' An error method's answer, from each row's first-order effect on the estimates
#' @param effects Function of the free coefficients of a level that has them, and of its number. It
#'   gives a list: `values`, a matrix of each row's effect for a unit of weight, and `findings`.
#' @noRd
equation_errors <- function(fit, dependence, label, effects) {
  b <- coef_by_level(fit)
  weights <- used_weights(fit)
  list(label = label, influence = function(k) {
    free <- !is.na(b[, k])
    values <- matrix(0, nobs(fit), nrow(b))
    found <- if (any(free)) effects(b[free, k], k)
    if (any(free)) values[, free] <- found$values * sum(weights %||% nobs(fit))
    mean_influence(values, weights, dependence, findings = c(list(), found$findings))
  })
}
