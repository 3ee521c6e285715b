# Fits that use few of many columns. A `problem` is described in select-problem.R.
#
# native_path() and native_subsets() return a list with an element for each step: `a0` (the
# intercepts), `df` (the slopes that are not zero), `rho` (the summed loss), `tuning` and `gap`; and
# `slopes`, which has a column for each step and a row for each of the columns `active`. Given
# `fold`, each row's fold from 1, they return the steps x folds losses of the rows held out.

feature_fields <- function(x) {
  if (isS4(x)) list(x = x@x, rows = x@i, starts = x@p, dim = x@Dim) else list(x = x)
}

sequence_fields <- function(problem, fold) {
  c(feature_fields(problem$x), list(
    y = problem$y, weights = problem$weights, tau = problem$tau, intercept = problem$intercept,
    expectile = problem$loss == "expectile", fold = if (!is.null(fold)) fold - 1L,
    folds = max(fold, 0L),
    tame = if (problem$loss == "quantile") tame_range(problem$y) else c(-Inf, Inf)
  ))
}

#' @param penalty Result of `new_penalty()`. Its `factors` may have a column for each fold.
#' @param lambda Falling double vector.
#' @param relative Flag: is `lambda` in multiples of the least one that selects nothing?
#' @param dfmax Integer: stop after the first step with more slopes.
#' @param draws `NULL`, or a matrix of weights. Then the result is the last step's slopes and
#'   intercept under each of its columns.
#' @noRd
native_path <- function(problem, penalty, lambda, relative = FALSE, dfmax = ncol(problem$x),
                        fold = NULL, draws = NULL) {
  members <- if (is.unsorted(penalty$group)) order(penalty$group) else seq_along(penalty$group)
  found <- checked(.Call(ffi_path, c(sequence_fields(problem, fold), list(
    group_starts = c(0L, cumsum(tabulate(penalty$group))), members = members - 1L,
    factors = penalty$factors, alpha = penalty$alpha, standardize = penalty$standardize,
    shape = match(penalty$name, c("scad", "mcp"), 0L), gamma = penalty$gamma %||% 0,
    knot = penalty$knot, unshrunk = penalty$unshrunk, gap = penalty$gap, lambda = lambda,
    relative = relative, dfmax = dfmax, summed = penalty$summed %||% FALSE, draws = draws
  )), runtime()))
  found$losses %||% found$coefficients %||% gather_steps(found$steps, ncol(problem$x))
}

#' @param size Rising integer vector.
#' @param keep Integer vector of columns.
#' @noRd
native_subsets <- function(problem, size, keep, effort, fold = NULL) {
  found <- checked(.Call(ffi_subsets, c(sequence_fields(problem, fold), list(
    size = size, keep = keep - 1L, effort = effort
  )), runtime()))
  found$losses %||% gather_steps(found$steps, ncol(problem$x))
}

gather_steps <- function(steps, p) {
  parts <- unlist(steps, recursive = FALSE)
  columns <- parts[c(TRUE, FALSE, FALSE)]
  facts <- matrix(unlist(parts[c(FALSE, FALSE, TRUE)]), 3L)
  used <- unlist(columns)
  active <- seq_len(p)[tabulate(used, p) > 0L]
  values <- matrix(0, length(active) + 1L, length(columns))
  step <- rep.int(seq_along(columns), lengths(columns))
  values[cbind(match(used, c(p + 1L, active)), step)] <- unlist(parts[c(FALSE, TRUE, FALSE)])
  slopes <- values[-1L, , drop = FALSE]
  list(
    a0 = values[1L, ], slopes = slopes, active = active,
    df = as.integer(.colSums(slopes != 0, length(active), length(columns))),
    rho = facts[1L, ], tuning = facts[2L, ], gap = facts[3L, ]
  )
}

#' @param x Double matrix or "dgCMatrix".
#' @return A list: each column's weighted `mean`, and its `sd` with the total weight as divisor.
#' @noRd
native_moments <- function(x, weights = NULL) {
  checked(.Call(ffi_moments, c(feature_fields(x), list(weights = weights)), runtime()))
}

#' Draws of `max(loadings * abs(crossprod(x - center, sizes * (tau - (runif(n) <= tau)))))`
#'
#' They come from the core's own generator, so they are always the same.
#' @noRd
native_pivotal <- function(x, center, loadings, sizes, tau, draws) {
  checked(.Call(ffi_pivotal, c(feature_fields(x), list(
    center = center, loadings = loadings, sizes = sizes, tau = tau, draws = draws
  )), runtime()))$largest
}

#' Expectile regression
#' @inheritParams native_fit
#' @return A list: `coefficients` (p x m, `NA` if aliased), `loss`, and, if `residuals`, the n x m
#'   `residuals` and `fitted`.
#' @noRd
native_expectiles <- function(x, y, tau, weights = NULL, residuals = TRUE, start = NULL) {
  checked(.Call(ffi_expectiles, list(
    x = x, y = y, tau = tau, weights = weights, residuals = residuals, start = start
  ), runtime()))
}

smoothing_kernels <- c("Gaussian", "logistic", "uniform", "parabolic", "triangular")

#' Convolution-smoothed regression, on columns of full rank
#' @param weights `NULL`, a double vector, or a matrix with a column for each fit.
#' @param settings List: `kernel`, `h` and `tol`.
#' @param steps Integer: the most steps.
#' @return A list: `coefficients`, `iterations` and `converged` (0 or 1) for each fit, and for a
#'   single one `residuals`.
#' @noRd
native_smoothed <- function(x, y, tau, weights, start, settings, steps) {
  checked(.Call(ffi_smoothed, list(
    x = x, y = y, tau = tau, weights = weights, count = ncol(weights) %||% 1L, start = start,
    kernel = match(settings$kernel, smoothing_kernels) - 1L, h = settings$h, tol = settings$tol,
    steps = steps
  ), runtime()))
}

#' @return The derivative of the smoothed loss at each of the `residuals`.
#' @noRd
native_smoothed_scores <- function(residuals, tau, settings) {
  kernel <- match(settings$kernel, smoothing_kernels) - 1L
  checked(.Call(ffi_smoothed_scores, list(
    residuals = residuals, tau = tau, kernel = kernel, h = settings$h
  ), runtime()))$scores
}
