# The censored and binary estimators, recursive least squares, and many responses at once.
# Each needs finite data.

sweep_methods <- c(Portnoy = 0L, PengHuang = 1L, recurrent = 2L)

#' Sweep the levels of a response that is censored from above
#' @param event Integer vector, 1 for an event, 0 where `y` is censored, -1 for a late entry.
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

#' The quantile process of a model with hidden values; see src/model/latent.h
#' @param problem List with the fields of `tl_latent`; `first` counts from 0.
#' @param process Double matrix, p x K: the planes to start from.
#' @return A list: the final `process`, the number of `rounds`, and the candidates' `y` and `share`.
#' @noRd
native_latent <- function(problem, process, max_rounds = 0L, tolerance = 0) {
  settings <- list(process = process, max_rounds = max_rounds, tolerance = tolerance)
  checked(.Call(ffi_latent, c(problem, settings), runtime()))
}

#' @param planes,tau Double matrix, p x L, and their levels.
#' @param prior_scores Double matrix with a row for each candidate and q columns.
#' @return A list with the outputs of `tl_latent_information`.
#' @noRd
native_latent_information <- function(problem, process, planes, tau, prior_scores) {
  given <- list(process = process, planes = planes, tau = tau, prior_scores = prior_scores)
  checked(.Call(ffi_latent_information, c(problem, given), runtime()))
}

#' Fits under sample selection; see src/model/copula.h
#' @param problem List: `x`, `y`, `weights`, the probit's `index`, and the flag `frank`.
#' @param strength Number between -1 and 1, or `NA` to estimate it from the levels `tau`.
#' @return A list: `strength`, the flag `solved`, and the p x m `coefficients`.
#' @noRd
native_copula_fit <- function(problem, tau, strength) {
  levels <- list(tau = tau, normal = qnorm(tau), strength = strength)
  checked(.Call(ffi_copula_fit, c(problem, levels), runtime()))
}

#' @return The n x m matrix of each seen row's own level.
#' @noRd
native_copula_levels <- function(problem, tau, strength) {
  levels <- list(tau = tau, normal = qnorm(tau), strength = strength)
  checked(.Call(ffi_copula_levels, c(problem, levels), runtime()))$levels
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
