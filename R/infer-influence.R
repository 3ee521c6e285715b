# The influence of the rows on one level's estimates. To first order these are off by
#
#   map %*% bread %*% sum over rows of (mass * score * z),   z = t(basis) %*% x.
#
# It stays factored, and whitened, where a raw polynomial or a timestamp is as harmless as any other
# column. An estimator in several steps gives its influence functions to `mean_influence()`.

#' @param design A `whitened_rows()`.
#' @param bread Square matrix.
#' @param score Double vector, without the weights.
#' @param tau `NULL`, or the level if the scores are those of the check loss at a minimum, whose
#'   variance is known to be `tau (1 - tau)` while the rows are independent.
#' @param sums `NULL`, or the dependence's sums of the scores if they are already made.
#' @param findings List; see infer-findings.R.
#' @param extras `NULL`, or a function that gives further fields for `summary(covariance = TRUE)`.
#' @param move `NULL`, or a function that gives, for a matrix of pulls on the scores' sum, the moves
#'   that they really cause. Percentile intervals come from it.
#' @return A list of those and the `map`. Its rows are the level's coefficients, zero if aliased,
#'   and then any other parameters that predictions need. Change it with `mapped()`. An estimator
#'   may add the coefficients' `bias`; the influence is then that on the estimates less their bias.
#' @noRd
new_influence <- function(design, bread, score, tau = NULL, sums = NULL, findings = list(),
                          extras = NULL, move = NULL) {
  list(
    design = design, bread = bread, score = score, tau = tau, sums = sums, findings = findings,
    extras = extras, move = move, map = design$basis %||% t.default(selection(design$free))
  )
}

#' The influence on estimates whose errors are, to first order, the weighted means of `values`
#' @param values Matrix, or list of blocks, with a row for each row in use and a column for each
#'   estimate: the influence functions, first steps included. Its columns may be collinear.
#' @param weights `NULL` or positive doubles.
#' @param ... Passed to `new_influence()`.
#' @noRd
mean_influence <- function(values, weights, dependence, ...) {
  whiten <- function(x) whitened_rows(x, rep(TRUE, column_count(x)), weights, dependence)
  design <- whiten(values)
  varies <- !design$aliased
  ones <- rep(1, row_count(values))
  map <- if (all(varies)) {
    t.default(backsolve(design$triangle, diag(length(varies))))
  } else {
    values <- do.call(cbind, as_blocks(values))
    design <- whiten(if (any(varies)) some_columns(values, varies) else cbind(ones))
    crossprod(values, rows_scaled(design$x, design$squares %||% ones, design$basis))
  }
  influence <- new_influence(design, diag(1 / design$size, ncol(map)), ones, ...)
  influence$map <- map
  if (is.null(dependence$sums)) influence$middle <- diag(ncol(map))
  influence
}

#' The influence on `by` times the coefficients of the design's columns
#' @noRd
mapped <- function(influence, by) {
  influence$map <- by %*% influence$map
  influence$extras <- NULL
  influence
}

#' Rows in use, in the form that influences take
#' @param x Matrix, list of blocks or sparse design.
#' @param free Logical vector: the columns to use.
#' @param weights `NULL` or positive doubles.
#' @param dependence It says whether there are counts.
#' @param counts Those, if they are only one factor of `weights`.
#' @return A list with the fields of src/infer/equations.h. `mass` is the weights over `unit`, and
#'   `n` is the number of rows with their repeats. `basis` is the `triangle` T with a row of zeros
#'   for each column that is not free. A sparse `x` loses those columns, and gets no basis.
#' @noRd
whitened_rows <- function(x, free, weights, dependence, counts = weights) {
  if (!any(free)) stop_tauline("se", "Every coefficient is aliased, so none has a standard error.")
  design <- list(x = x, free = free, columns = which(free), unit = 1, n = row_count(x))
  if (dependence$counts) {
    design$counts <- counts
    design$n <- sum(counts)
    weights <- if (!identical(weights, counts)) weights / counts
  }
  if (!is.null(weights)) {
    relative <- weights / max(weights)
    total <- function(values) sum(times(values, design$counts))
    design$unit <- max(weights) * total(relative^2) / total(relative)
    design$weights <- weights / design$unit
  }
  design$mass <- times_weights(design$counts, design$weights)
  design$squares <- times_weights(design$mass, design$weights)
  design$size <- sum(design$mass %||% design$n)
  if (is_sparse(x)) {
    return(replace(design, "x", list(check_covariance_size(some_columns(x, free)))))
  }
  design[c("triangle", "aliased")] <- native_whitening(x, design$squares, design$columns)
  design$basis <- design$triangle
  if (!all(free)) design$basis <- crossprod(selection(free), design$triangle)
  design
}

largest_covariance <- 6000L

check_covariance_size <- function(x) {
  if (x$p > largest_covariance) {
    stop_tauline(
      "se", "The covariance of so many coefficients is too large (the limit is ",
      largest_covariance, "). Put the factors with many levels after a bar, as in y ~ x | id."
    )
  }
  x
}

#' @param curvature Double vector: the loss's second derivative at each row, without the weights.
#' @return As `invert_hessian()`.
#' @noRd
invert_curvature <- function(design, curvature) {
  hessian <- rows_gram(design$x, times(curvature, design$mass), design$basis)
  if (is_sparse(design$x)) list(bread = chol2inv(chol(hessian))) else invert_hessian(hessian)
}

#' The slope of the check loss; halfway between its two slopes at zero
#' @noRd
check_scores <- function(residuals, tau) tau - 0.5 + 0.5 * sign(residuals)

#' The influence on an estimate that minimises a smooth loss
#'
#' Each row draws such a fit towards itself, and so shrinks its own score. That is undone row
#' by row (src/infer/scores.h), or for whole clusters at a time.
#' @param score,curvature Double vectors: the loss's first two derivatives in the residual.
#' @noRd
smooth_influence <- function(design, score, curvature, dependence) {
  inverse <- invert_curvature(design, curvature)
  influence <- new_influence(design, inverse$bread, score, findings = flat_finding(inverse$flat))
  if (!is.null(dependence$clusters) && !is_sparse(design$x)) {
    kernel <- list(rows = seq_along(score), density = times(curvature, design$mass))
    sums <- dependence$sums(design, score)
    influence$sums <- without_own_pull(sums, dependence, design, kernel, inverse$bread, 1)
    return(influence)
  }
  norms_under <- function(square) {
    root <- if (is_sparse(design$x)) t(chol(square)) else design$basis %*% symmetric_root(square)
    rows_norms(design$x, root)
  }
  norm <- if (is_sparse(design$x)) {
    norms_under(solve(rows_gram(design$x, design$squares)))
  } else {
    rows_norms(design$x, design$basis)
  }
  influence$score <- native_scores_without_pull(
    score = score, curvature = times(curvature, design$weights), reach = norms_under(inverse$bread),
    norm = norm, usual_norm = sqrt(length(design$columns) / design$size)
  )
  lone <- which(times(norm, design$weights) > sqrt(1 - 1e-8))
  if (length(lone) > 0L && !is_sparse(design$x)) {
    directions <- t.default(native_basis_rows(design$x, design$basis, lone))
    influence$findings <- c(influence$findings, flat_finding(qr.Q(qr(directions))))
  }
  influence
}

# The most leverage that is ascribed to one cluster.
most_cluster_leverage <- 0.5

#' Clusters' summed scores s, as they would be had each not drawn the fit towards itself
#'
#' They are divided by `(1 - l)^power`, where l is the cluster's share of the Hessian H in the
#' direction of its pull, `solve(H, s)`.
#' @param sums List of matrices, as `dependence$sums()` gives it.
#' @param kernel List: the `rows` that make up H, and their weighted `density`.
#' @param inverse Matrix: the inverse of H.
#' @noRd
without_own_pull <- function(sums, dependence, design, kernel, inverse, power) {
  if (length(kernel$rows) == 0L) {
    return(sums)
  }
  z <- native_basis_rows(design$x, design$basis, kernel$rows)
  Map(sums, dependence$clusters, f = function(sums, cluster) {
    by_row <- !is.null(dependence$survey)
    totals <- if (by_row) native_cluster_sums(sums, rep(1, nrow(sums)), cluster) else sums
    pulls <- design_product(totals, inverse)
    moves <- rowSums(z * pulls[cluster[kernel$rows], , drop = FALSE])
    own <- native_cluster_sums(moves^2, kernel$density, cluster[kernel$rows], nrow(totals))
    leverage <- c(own) / pmax(rowSums(pulls * totals), .Machine$double.xmin)
    left <- (1 - pmin(leverage, most_cluster_leverage))^power
    sums / if (by_row) left[cluster] else left
  })
}

expectile_weights <- function(residuals, tau) abs(tau - (residuals < 0))

# An expectile's tail holds the rows that it leaves there, less those that it needs to pass by.
expectile_influence <- function(design, residuals, tau, dependence) {
  curvature <- expectile_weights(residuals, tau)
  influence <- smooth_influence(design, curvature * residuals, curvature, dependence)
  p <- length(design$columns)
  beyond <- sum(times(residuals * (tau - 0.5) > 0, design$counts))
  share <- min(max(beyond - p + 1, 0) / design$n, 0.5)
  thin <- if (abs(tau - 0.5) > 0.25) tail_finding(abs((tau > 0.5) - share), design$n, p, residuals)
  `[[<-`(influence, "findings", c(thin, influence$findings))
}
