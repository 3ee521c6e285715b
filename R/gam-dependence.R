# Additive fits on dependent rows. A smooth term can follow the errors that a cluster or a stretch
# of time shares, and the residuals then show too little dependence.

most_hidden <- 0.8 # the largest share of the dependence that a fit is taken to hide

#' How many dependent rows tell as much about each term of the centre as one independent row
#'
#' The share `hidden` is what the sums of residuals would lose were the rows independent (as in Bell
#' and McCaffrey 2002): with smoother A, it is m'(2 A - A^2) m / m'm over the rows m of each sum.
#' @param problem List with the terms `x` and the `penalties`.
#' @param terms List of their columns.
#' @param stages Result of `gam_stages()`.
#' @return A matrix with a column for each term, and the rows `hidden` and `effect`. That is the
#'   ratio of the term's variances along its four main axes, and at least 1.
#' @noRd
design_effects <- function(problem, terms, stages, weights, dependence) {
  centre <- stages$centre
  scores <- centre$scores
  solved <- solve_penalised(problem$penalties, centre)
  at_rows <- function(by) native_gam_product(problem$x, by) / stages$scale
  squares <- if (dependence$counts) weights else weights^2
  # The automatic lag's correction only ever adds to a sum, so it hides nothing more.
  plain <- dependence
  if (!is.null(plain$lag)) plain <- serial_dependence(plain$lag, length(weights))
  variance <- function(x, score, dependence) {
    design <- list(x = x, mass = weights, basis = diag(ncol(x)), n = length(weights))
    sum(diag(score_covariance(list(list(sums = dependence$sums(design, score))), dependence)))
  }
  # The smoother's eigenvectors at the rows, scaled so that their outer products sum to 2 A - A^2.
  root <- steady_cholesky(centre$hessian + solved$penalty)
  shapes <- backsolve(root, diag(nrow(root)))
  smoother <- eigen(congruent(t(shapes), centre$hessian), symmetric = TRUE)
  kept <- smoother$values > 0.01
  shapes <- at_rows(shapes %*% smoother$vectors[, kept, drop = FALSE])
  sizes <- (1 - (1 - smoother$values[kept])^2) / colSums(weights * shapes^2)
  shapes <- shapes * rep(sqrt(sizes), each = nrow(shapes))
  vapply(terms, FUN.VALUE = c(hidden = 0, effect = 0), function(at) {
    side <- solved$inverse[, at, drop = FALSE] %*%
      symmetric_root(centre$hessian[at, at, drop = FALSE])
    axes <- eigen(congruent(t(side), centre$hessian), symmetric = TRUE)$vectors
    moves <- at_rows(side %*% axes[, seq_len(min(length(at), 4L))])
    hidden <- variance(shapes, moves[, 1L], plain) / sum(weights * moves[, 1L]^2)
    hidden <- min(hidden, most_hidden)
    effect <- variance(moves, scores, dependence) / sum(squares * scores^2 * moves^2)
    pmax(c(hidden, effect / (1 - hidden)), 0:1, na.rm = TRUE)
  })
}

# Smoother curves hide less of the dependence, so both are found in turn.
settled_design_effect <- function(problem, terms, weights, dependence) {
  effect <- 1
  for (round in seq_len(if (is.null(dependence$sums) || length(terms) == 0L) 0L else 4L)) {
    last <- effect
    stages <- gam_stages(problem, weights / last, double())
    effect <- mean(design_effects(problem, terms, stages, weights, dependence)["effect", ])
    if (effect < 1.1 * last) break
  }
  effect
}

#' What the errors of all the levels need to know of the dependence
#' @return A list: the rows `x` over their spreads; the share `hidden` of each linear column, and
#'   the `effect` of each other, both 0 elsewhere; and the `concentration` of the clusters, whose
#'   axes are in the coordinates of `basis`.
#' @noRd
gam_dependence <- function(fit, problem, weights, dependence) {
  model <- fit[["additive"]]
  linear <- seq_along(model$whitening$one)
  terms <- c(as.list(linear), smooth_columns(model))
  found <- design_effects(problem, terms, fit[["stages"]], weights, dependence)
  found <- found[, rep(seq_along(terms), lengths(terms)), drop = FALSE]
  x <- gam_matrix(problem$x) / fit[["stages"]]$scale
  # Only the linear terms are examined for resting on few clusters. A small spread within a cluster
  # says nothing of how clusters vary, so their rows are not divided by it.
  rows <- whitened_rows(problem$x[[1L]]$table, linear > 0L, weights, dependence)
  basis <- diag(ncol(x))
  if (!is.null(dependence$clusters)) basis[linear, linear] <- rows$basis / rows$basis[1L]
  concentration <- lapply(cluster_concentration(rows, dependence), function(way) {
    axes <- diag(ncol(x))
    if (!is.null(way$df)) axes[linear, linear] <- way$axes
    rest <- rep(dependence$df, ncol(x) - length(linear))
    list(axes = axes, df = if (!is.null(way$df)) c(way$df, rest))
  })
  list(
    x = x, hidden = replace(found["hidden", ], -linear, 0),
    effect = replace(found["effect", ], linear, 0), concentration = concentration, basis = basis
  )
}

#' Few clusters or times lie near any one point of a curve, so their sums say little of its variance
#' there. It is kept to at least that for independent rows, times the term's design effect.
#' @param rows A `gam_dependence()`.
#' @param independent Matrix: the covariance were the rows independent.
#' @return The fields of an influence that depend on how the rows do.
#' @noRd
dependent_influence <- function(sources, rows, independent, weights, dependence) {
  moves <- Reduce(`+`, lapply(sources, function(own) {
    own$scores * design_product(rows$x, t(own$side / sqrt(1 - rows$hidden)))
  }))
  n <- nrow(moves)
  design <- list(x = moves, mass = weights, squares = weights^2, basis = diag(ncol(moves)), n = n)
  influence <- list(design = design, score = rep(1, n), concentration = rows$concentration)
  influence$sums <- dependence$sums(design, influence$score)
  middle <- score_covariance(list(influence), dependence)
  least <- independent * tcrossprod(sqrt(rows$effect))
  lacking <- rescaling(least, middle, function(share) pmax(1 - share, 0))
  c(influence, list(middle = middle + congruent(t(lacking), least)))
}
