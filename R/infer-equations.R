# Errors of planes that solve sum_i w_i x_i (level_i - 1{y_i <= x_i'b}) = s, where the weights, the
# levels or s come from a first step. The estimator adds that step to its scores.

#' The inverse derivative of such equations, from the check loss's bread
#' @param x Matrix of full rank: the rows that have a kink.
#' @param b Double vector: the plane.
#' @param weights `NULL` or positive doubles.
#' @param counts `NULL`, or the factor of `weights` that says how many rows each stands for.
#' @param target Double vector: what the equations make of `sum_i w_i x_i 1{y_i <= x_i'b}`. On ties
#'   the residuals do not show it.
#' @return A list: the p x p `inverse`; each row's `density`, times its weight; `findings`; and
#'   `moves`, a function of the root of the equations' covariance and of the dependence.
#' @noRd
equation_bread <- function(x, y, b, weights, counts, target) {
  independent <- list(counts = !is.null(counts))
  design <- whitened_rows(x, rep(TRUE, ncol(x)), weights, independent, counts)
  residuals <- settled_residuals(y - c(design_product(x, b)))
  tau <- sum(times(1 - sign(residuals), design$mass)) / 2 / design$size
  pull <- target / design$unit - tau * column_totals(x, design$mass)
  level <- check_level(residuals, y, tau, pull)
  found <- check_influence(design, level, independent, misfit = FALSE)
  moves <- function(root, dependence) {
    found$middle <- tcrossprod(crossprod(design$basis, root / design$unit))
    with_percentiles(found, dependence)$moves
  }
  list(
    inverse = design$basis %*% tcrossprod(found$bread, design$basis) / design$unit,
    density = kernel_weights(design, level, found$kernel) * design$unit, moves = moves,
    # Their directions are in the coordinates of these rows, which the scores do not share.
    findings = lapply(found$findings, function(finding) {
      if (finding$always && !is.null(finding$directions)) {
        return(c(finding, list(map = design$basis)))
      }
      replace(finding, c("directions", "least"), list(NULL))
    })
  )
}

#' An error method's answer, from each row's first-order effect on the equations
#' @param effects Function of the free coefficients of a level that has them, and of its number. It
#'   gives an `equation_bread()` with `scores`, a matrix of each row's effect for a unit of weight.
#'   It may add `shifts`, whose columns estimate the equations' biases, by which the errors grow.
#' @noRd
equation_errors <- function(fit, dependence, label, effects) {
  b <- coef_by_level(fit)
  weights <- used_weights(fit)
  # A first step spreads the scores of a term over all the clusters, even if only one has the term.
  support <- if (!is.null(dependence$clusters)) unit_concentration(fit, dependence, nrow(b))
  lone <- Filter(function(finding) finding$always, unit_findings(support))
  list(label = label, influence = function(k) {
    free <- !is.na(b[, k])
    if (!any(free)) {
      return(mean_influence(matrix(0, nobs(fit), nrow(b)), weights, dependence))
    }
    found <- effects(b[free, k], k)
    found$findings <- lapply(found$findings, function(finding) {
      if (!is.null(finding$map)) finding$map <- crossprod(selection(free), finding$map)
      finding
    })
    scores <- found$scores * sum(weights %||% nobs(fit))
    influence <- mean_influence(scores, weights, dependence, findings = c(found$findings, lone))
    delayedAssign("alone", single_sandwich(influence, dependence))
    if (wants_percentiles(found$findings)) {
      moves <- found$moves(level_root(alone), dependence)
      influence$moves <- if (!is.null(moves)) crossprod(selection(free), moves)
    }
    if (any(found$shifts != 0)) {
      white <- qr.coef(qr(alone$side, LAPACK = TRUE), found$shifts)
      stretch <- rescaling(alone$middle, tcrossprod(white), function(ratio) 1 + ratio)
      influence$bread <- influence$bread %*% t.default(stretch)
    }
    mapped(influence, crossprod(selection(free), found$inverse))
  })
}
