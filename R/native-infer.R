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
#' @param rows `NULL`, or with a `basis` the integer rows to use, to which `weights` then belong.
#' @return `t(z) %*% (weights * z)`, where `z` is `x %*% basis`, or `x` itself.
#' @noRd
native_basis_gram <- function(x, weights = NULL, basis = NULL, rows = NULL) {
  checked(.Call(ffi_basis_gram, list(
    x = x, weights = weights, basis = basis, rows = rows
  ), runtime()))$value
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

#' @return `which(abs(residuals) < reach * size)`.
#' @noRd
native_density_band <- function(residuals, size, reach) {
  checked(.Call(ffi_density_band, list(
    residuals = residuals, size = size, reach = reach
  ), runtime()))$value
}

#' @param width Double vector: the kernel's half-width at each row.
#' @param mass `NULL` or a double vector.
#' @return `mass` times the triweight kernel at each residual.
#' @noRd
native_triweight <- function(residuals, width, mass = NULL) {
  checked(.Call(ffi_triweight, list(
    residuals = residuals, width = width, mass = mass
  ), runtime()))$value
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

#' `eigen()` of a symmetric matrix. For a small one, its checks take ten times as long as the work.
#' @param vectors Flag: are they needed?
#' @noRd
symmetric_eigen <- function(a, vectors = TRUE) {
  if (length(a) > 144L) {
    return(eigen(a, symmetric = TRUE, only.values = !vectors))
  }
  checked(.Call(ffi_eigen, list(a = a), runtime()))
}
