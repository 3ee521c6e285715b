# Smooth losses where the dense solvers do not reach: on a sparse matrix, or along a valley too flat
# for gradient steps. Each Newton step is one weighted least-squares fit in C.

#' @param x Double matrix or "dgCMatrix".
#' @return `function(v, weights)`, which gives the coefficients; where aliased, `NA` if `x` is
#'   dense and 0 if it is sparse.
#' @noRd
least_squares_on <- function(x) {
  if (!isS4(x)) {
    return(function(v, weights) c(native_expectiles(x, v, 0.5, weights, FALSE)$coefficients))
  }
  entries <- check_sparse_matrix(x, "x")
  function(v, weights) c(native_sparse_project(entries, matrix(v), weights)$coefficients)
}

#' Newton's method, with a line search
#' @param design List of `x`, `y` and `weights`.
#' @param start Coefficients; `NA` counts as 0.
#' @param loss List of functions of the residuals, before weighting: `score` and a positive
#'   `curvature`; and `precision`, which gives how far a step may move a typical row at the end.
#' @return `NULL` after `steps` steps, or a list: `coefficients`, `residuals` and `iterations`.
#' @noRd
newton_fit <- function(design, start, loss, steps) {
  solve <- least_squares_on(design$x)
  product <- function(b) as.vector(design$x %*% replace(b, is.na(b), 0))
  weights <- design$weights %||% 1
  b <- replace(start, is.na(start), 0)
  r <- design$y - product(b)
  for (iteration in 0:steps) {
    score <- loss$score(r)
    curvature <- loss$curvature(r)
    step <- solve(score / curvature, weights * curvature)
    z <- product(step)
    fall <- function(t) sum(weights * z * loss$score(r - t * z))
    first <- fall(0)
    if (first <= loss$precision(r)^2 * sum(weights * curvature)) {
      return(list(coefficients = b, residuals = r, iterations = iteration))
    }
    t <- step_length(fall, first)
    b <- b + t * replace(step, is.na(step), 0)
    r <- r - t * z
  }
}

#' @param fall Falling function of the step's length, which is `first` at 0.
#' @noRd
step_length <- function(fall, first) {
  if (abs(fall(1)) <= 0.1 * first) {
    return(1)
  }
  exp(uniroot(function(u) fall(exp(u)) - 1e-3 * first, c(-1, 0), extendInt = "downX")$root)
}
