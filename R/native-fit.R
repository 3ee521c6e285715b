# Exact dense fits. Both functions return a list:
#   coefficients  p x m, NA where a column is aliased
#   basis         p x m rows that each plane passes through, NA for each aliased column
#   residuals, fitted, dual   n x m, if asked for; the dual lies between each row's slopes
#   loss, unique  length m; they need `residuals`
#   iterations    length m
# With `drop = TRUE` and one level, the matrices are vectors. Nothing has names.
# Data that are not finite raise `tauline_error_not_finite`, so callers need no pass of their own.

solvers <- c(screen = 0L, simplex = 1L, interior = 2L)

#' Quantile regression at one level or many
#' @param x Double matrix, or a list of double vectors and matrices that stand side by side.
#' @param y Double vector.
#' @param tau Rising double vector, strictly between 0 and 1.
#' @param weights `NULL` or a double vector; zero leaves a row out.
#' @param solver String: a name in `solvers`.
#' @param residuals,fitted,dual,drop Flags; `fitted` needs `residuals`.
#' @param start `NULL`, or coefficients near the answer, for one level.
#' @param crossings Number: about how many rows lie on another side of `start` than of the answer.
#' @noRd
native_fit <- function(x, y, tau, weights = NULL, solver = "screen", residuals = TRUE,
                       fitted = FALSE, dual = FALSE, drop = FALSE, start = NULL, crossings = 0) {
  checked(.Call(ffi_fit, list(
    x = x, y = y, tau = tau, weights = weights, method = solvers[[solver]], residuals = residuals,
    fitted = fitted, dual = dual, drop = drop, start = start, crossings = crossings
  ), runtime()))
}

#' The general problem: minimise `sum(pmax(lo * r, hi * r)) - sum(pull * b)`, r being the residuals
#' @param lo,hi Doubles, one each or one a row. An infinite slope forbids that side.
#' @param pull `NULL` or a double vector, one for each column.
#' @return The list above, of vectors.
#' @noRd
native_solve <- function(x, y, lo, hi, pull = NULL, solver = "screen", residuals = TRUE,
                         dual = FALSE, start = NULL, crossings = 0) {
  checked(.Call(ffi_fit, list(
    x = x, y = y, lo = lo, hi = hi, pull = pull, method = solvers[[solver]], residuals = residuals,
    fitted = FALSE, dual = dual, drop = TRUE, start = start, crossings = crossings
  ), runtime()))
}

#' The whole quantile process, by parametric pivoting
#' @return A list: `tau`, the J levels at which the plane changes, from 0 to 1; `coefficients`,
#'   p x J, each optimal from its level to the next (the last repeats the one before); `loss`, the
#'   minimum at each level; and, if `dual`, the n x J duals at those levels, from 0 to 1.
#' @noRd
native_process <- function(x, y, weights = NULL, dual = FALSE) {
  args <- list(x = x, y = y, tau = 0, weights = weights, dual = dual)
  checked(.Call(ffi_process, args, runtime()))
}

#' One set of slopes for all the levels `tau`, under constraints
#' @param x Double matrix.
#' @param level_weights Double vector like `tau`.
#' @param intercepts Flag: give each level an intercept, before the slopes?
#' @param constraints `NULL`, or a list: the matrix `rows` times the coefficients is at least
#'   `bounds`.
#' @return A list: a vector of `coefficients`, the n x m `residuals`, `loss` and `iterations`.
#' @noRd
native_fit_stack <- function(x, y, tau, weights, level_weights, intercepts, constraints) {
  checked(.Call(ffi_fit_stack, list(
    x = x, y = y, tau = tau, weights = weights, level_weights = level_weights,
    intercepts = intercepts, bounds = as.double(constraints$bounds),
    constraint = constraints$rows %||% matrix(0, 0L, ncol(x) + intercepts * length(tau))
  ), runtime()))
}

#' Levels fitted together, so that their planes do not cross at any row with weight
#' @param x Double matrix with no aliased column.
#' @param constraints As above, for each level.
#' @param separate Double matrix: the coefficients of each level, fitted alone.
#' @param slack Number: a crossing or a residual up to this is rounding.
#' @return A list: the flag `crossed`, for the separate fits, and only if it is set the p x m
#'   `coefficients` and n x m `residuals`.
#' @noRd
native_fit_noncrossing <- function(x, y, tau, weights, constraints, separate, slack) {
  checked(.Call(ffi_fit_noncrossing, list(
    x = x, y = y, tau = tau, weights = weights, level_weights = rep(1, length(tau)),
    intercepts = FALSE, bounds = as.double(constraints$bounds),
    constraint = constraints$rows %||% matrix(0, 0L, ncol(x)), separate = separate, slack = slack,
    library = cholmod()
  ), runtime()))
}
