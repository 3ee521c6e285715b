# The censored and binary estimators, recursive least squares, and many responses at once.
# Each needs finite data.

sweep_methods <- c(Portnoy = 0L, PengHuang = 1L)

#' Sweep the levels of a response that is censored from above
#' @param event Integer vector, 0 where `y` is censored.
#' @param weights Double vector with a mean near 1.
#' @param grid Rising double vector, strictly between 0 and 1.
#' @param every_vertex Flag: visit each change of plane between the ends of `grid` (Portnoy)?
#' @return A list: `tau`, the J levels that are identified, and `coefficients`, p x J.
#' @noRd
native_sweep <- function(x, y, event, weights, method, grid, every_vertex = FALSE) {
  checked(.Call(ffi_sweep, list(
    x = x, y = y, event = event, weights = weights, method = sweep_methods[[method]], grid = grid,
    every_vertex = every_vertex
  ), runtime()))
}

#' @param weights Double matrix with a column for each draw.
#' @return Matrix with a column for each draw: the coefficients level after level, NaN if lost.
#' @noRd
native_sweep_draws <- function(x, y, event, weights, method, grid) {
  checked(.Call(ffi_sweep_draws, list(
    x = x, y = y, event = event, weights = weights, method = sweep_methods[[method]], grid = grid
  ), runtime()))$coefficients
}

#' Powell's estimator for `y <= limit`
#' @param start Coefficients to descend from.
#' @param restarts,exchanges Integers: further descents, from reweighted fits and from random rows.
#' @param exact Flag: go on to the global minimum?
#' @return A list: `coefficients`, `loss` and the flag `converged`.
#' @noRd
native_powell <- function(x, y, limit, weights, tau, start, max_steps, restarts = 0L,
                          exchanges = 0L, exact = FALSE) {
  checked(.Call(ffi_powell, list(
    x = x, y = y, limit = limit, weights = weights, tau = tau, start = start,
    max_steps = max_steps, restarts = restarts, exchanges = exchanges, exact = exact
  ), runtime()))
}

#' Local maxima of the smoothed score, over unit vectors
#' @param starts Double matrix with a column for each start.
#' @return A list: `coefficients`, like `starts`, and the `value` of each column.
#' @noRd
native_score_climb <- function(x, gain, bandwidth, starts) {
  checked(.Call(ffi_score_climb, list(
    x = x, gain = gain, bandwidth = bandwidth, starts = starts
  ), runtime()))
}

#' @return The p x n least-squares coefficients of the first 1, 2, ..., n rows.
#' @noRd
native_recursive <- function(x, y) {
  checked(.Call(ffi_recursive, list(x = x, y = y), runtime()))$coefficients
}

#' @param y Double matrix with a column for each response.
#' @return Matrix with the coefficients of each response in a column, NA where aliased.
#' @noRd
native_fit_responses <- function(x, y, tau) {
  checked(.Call(ffi_fit_responses, list(x = x, y = y, tau = tau), runtime()))$coefficients
}

#' The polygons where `normals %*% y` is at least each column of `bounds`
#' @return A list: the two-column matrix of all their `corners`, and the `counts` of each one's.
#' @noRd
native_polygons <- function(normals, bounds) {
  checked(.Call(ffi_polygons, list(normals = normals, bounds = bounds), runtime()))
}
