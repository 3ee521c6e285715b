# The passes over rows that standard errors need. `x` is a double matrix or a list of blocks, and
# `basis` a double matrix with a row for each of its columns; `x %*% basis` is never held whole.

#' @param columns Integer vector: the columns to use.
#' @return A list: the upper triangle `transform` that makes them orthonormal under `weights`, and
#'   which are `aliased`. The transform turns those into zero.
#' @noRd
native_whitening <- function(x, weights, columns) {
  found <- checked(.Call(ffi_whitening, list(
    x = x, weights = weights, columns = columns
  ), runtime()))
  list(transform = found$transform, aliased = found$aliased == 1L)
}

#' @param weights `NULL` or a double vector.
#' @return `t(z) %*% (weights * z)`, where `z` is `x %*% basis`, or `x` itself.
#' @noRd
native_basis_gram <- function(x, weights = NULL, basis = NULL) {
  checked(.Call(ffi_basis_gram, list(x = x, weights = weights, basis = basis), runtime()))$value
}

#' @param rows Integer vector.
#' @return `x[rows, ] %*% basis`.
#' @noRd
native_basis_rows <- function(x, basis, rows) {
  checked(.Call(ffi_basis_rows, list(x = x, basis = basis, rows = rows), runtime()))$value
}

#' @return The length of each row of `x %*% basis`.
#' @noRd
native_basis_norms <- function(x, basis) {
  checked(.Call(ffi_basis_norms, list(x = x, basis = basis), runtime()))$value
}

#' @param ranks Integer vector.
#' @return A matrix with a column for each rank: that order statistic of each row of `x %*% basis`.
#' @noRd
native_basis_ranked <- function(x, basis, ranks) {
  checked(.Call(ffi_basis_ranked, list(x = x, basis = basis, ranks = ranks), runtime()))$value
}

#' @param score Double vector.
#' @param cluster Integer vector of codes from 1 to `count`.
#' @return The sums of `score * x` by cluster.
#' @noRd
native_cluster_sums <- function(x, score, cluster, count = max(cluster)) {
  checked(.Call(ffi_cluster_sums, list(
    x = x, score = score, cluster = cluster, count = count
  ), runtime()))$value
}

#' @param lag Integer, not negative.
#' @return The sums of `score * x` over each window of `lag + 1` rows that meets the data.
#' @noRd
native_window_sums <- function(x, score, lag) {
  checked(.Call(ffi_window_sums, list(x = x, score = score, lag = lag), runtime()))$value
}

#' @param ... The fields of `tl_score_rows` in src/infer/scores.h, but for `n`.
#' @noRd
native_scores_without_pull <- function(...) {
  checked(.Call(ffi_scores_without_pull, list(...), runtime()))$value
}

#' A mixture of normal or Cauchy laws
#' @param centre,scale,mass Double vectors with an entry for each component; `centre` rises.
#' @return A matrix with a row for each of `points`: the density and its first two derivatives.
#' @noRd
native_mixture <- function(points, centre, scale, mass, cauchy) {
  checked(.Call(ffi_mixture, list(
    points = points, centre = centre, scale = scale, mass = mass, cauchy = cauchy
  ), runtime()))$value
}

#' @param design A `whitened_rows()`.
#' @return A list of the `axes` and `df` of src/infer/clusters.h; no `df` if no cluster stands out.
#' @noRd
native_cluster_degrees <- function(cluster, design) {
  checked(.Call(ffi_cluster_degrees, list(
    x = design$x, basis = design$basis, weights = design$squares, cluster = cluster,
    count = max(cluster)
  ), runtime()))
}

# These take a `whitened_rows()` and a `check_level()`.

equations <- function(design, level, ...) {
  list(design = design, level = level, normal_quantile = qnorm(level$tau), ...)
}

#' @param misfit Flag: look for it?
#' @param widest,tail As in src/infer/bread.h.
#' @return A list: the fields of `tl_bread`, with the kernel's `rows` and their weighted `density`;
#'   the rows with zero residuals, `zeros`; and `misfit`, `NULL` or its root.
#' @noRd
native_check_bread <- function(design, level, settings, misfit, widest = Inf, tail = NULL) {
  checked(.Call(ffi_check_bread, equations(
    design, level,
    settings = settings, misfit = misfit, widest = widest, tail = tail
  ), runtime()))
}

#' @return A list: the `directions` of src/infer/ties.h and, if there are any, the `sparsity`.
#' @noRd
native_tied_directions <- function(design, level) {
  checked(.Call(ffi_tied_directions, equations(design, level), runtime()))
}

#' @param pulls Matrix with a whitened column for each.
#' @return The moves, likewise; NaN where a pull leaves no minimum.
#' @noRd
native_pulled_moves <- function(design, level, pulls) {
  checked(.Call(ffi_pulled_moves, equations(design, level, pulls = pulls), runtime()))$moves
}

#' One model on many pieces of the data; see src/model/pieces.h
#' @param spans List of `order`, `from`, `size` and `overlap`.
#' @return A list: `coefficients` and `errors`, with a column for each piece; `rows`; and `beyond`.
#' @noRd
native_fit_pieces <- function(x, y, tau, weights, spans, settings) {
  checked(.Call(ffi_fit_pieces, c(spans, list(
    x = x, y = y, tau = tau, normal_quantile = qnorm(tau), weights = weights, settings = settings
  )), runtime()))
}

#' @param design List of `x`, `y` and `weights`, which are positive or `NULL`.
#' @return The p x m errors of src/infer/plain.h, or `NULL` if a column is aliased.
#' @noRd
native_plain_errors <- function(design, residuals, tau, settings) {
  checked(.Call(ffi_plain_errors, list(
    x = design$x, y = design$y, weights = design$weights, residuals = residuals, tau = tau,
    normal_quantile = qnorm(tau), settings = settings
  ), runtime()))$errors
}
