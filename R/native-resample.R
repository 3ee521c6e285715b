# Bootstraps and rank statistics. A `scheme` is the result of new_scheme().

# In the order of tl_draw_kind and tl_boot_effect.
draw_kinds <- c(uniform = 0L, exponential = 1L, mammen = 2L, replace = 3L, subset = 4L)
boot_effects <- c(weight = 0L, wild = 1L, gradient = 2L, pivot = 3L, pull = 4L)

scheme_arguments <- function(scheme) {
  list(
    kind = draw_kinds[[scheme$kind]], units = scheme$units, size = scheme$size,
    rounding = scheme$rounding, seed = scheme$seed, replicates = scheme$replicates
  )
}

#' The random input of a scheme's replicates
#' @param first Integer: how many replicates of a seeded scheme to skip.
#' @return A double matrix with a column for each replicate.
#' @noRd
native_draw <- function(scheme, first = 0L) {
  checked(.Call(ffi_draw, c(scheme_arguments(scheme), first = first), runtime()))$draws
}

#' @param problem List of `x` (full rank), `y`, `weights`, `tau` and `coef` (p x m).
#' @param given `NULL`, or the result of `native_draw()`.
#' @param scale,spread,mirrored As in resample/bootstrap.h.
#' @param gain Flag: also find how far each replicate's loss falls from `coef` to its minimum?
#' @return A list: `coefficients`, R x p m with `NA` where undetermined, and `gain`, m x R.
#' @noRd
native_bootstrap <- function(problem, scheme, given = NULL, scale = NULL, spread = NULL,
                             mirrored = FALSE, gain = FALSE) {
  found <- checked(.Call(ffi_bootstrap, c(scheme_arguments(scheme), list(
    x = problem$x, y = problem$y, weights = problem$weights, tau = problem$tau,
    coef = problem$coef, effect = boot_effects[[scheme$effect]], unit = scheme$unit,
    given = given, scale = scale, spread = spread, mirrored = mirrored, gain = gain
  )), runtime()))
  replicates <- t.default(found$coefficients)
  list(coefficients = replace(replicates, is.na(replicates), NA), gain = found$gain)
}

#' @param pulls Double matrix with a row for each column of the problem.
#' @return A row of coefficients for each pull; NA where it leaves the problem no minimum.
#' @noRd
native_pulled <- function(problem, pulls) {
  scheme <- list(
    kind = "uniform", effect = "pull", units = nrow(pulls), size = nrow(pulls), rounding = FALSE,
    replicates = ncol(pulls), unit = NULL
  )
  native_bootstrap(problem, scheme, pulls)$coefficients
}

#' @param x Double matrix with orthonormal columns.
#' @param residuals,duals n x m, of the fits.
#' @return p m x R: each replicate less the fit.
#' @noRd
native_mcmb <- function(x, residuals, duals, tau, replicates, seed) {
  checked(.Call(ffi_mcmb, list(
    x = x, residuals = residuals, duals = duals, tau = tau, replicates = replicates, seed = seed
  ), runtime()))$moves
}

#' @param problem List of `x` (full rank), `y`, `weights`, one `tau`, and its `coef` and `basis`.
#' @param critical,resolution,bounds_only As in infer/rank.h.
#' @return A list of two p x 4 matrices: `bounds`, the vertices on both sides of the lower and of
#'   the upper end, in rising order; and `statistics`, the pull just beyond each.
#' @noRd
native_rank_invert <- function(problem, critical, resolution, bounds_only) {
  checked(.Call(ffi_rank_invert, list(
    x = problem$x, y = problem$y, weights = problem$weights, tau = problem$tau,
    coef = problem$coef, basis = problem$basis, critical = critical, resolution = resolution,
    bounds_only = bounds_only
  ), runtime()))
}

#' The regression rank scores between two levels
#' @param from,to Levels, in either order; `from` is strictly between 0 and 1.
#' @return A list: `start`, the n scores at `from`; and for each of J steps its two levels, `from`
#'   and `to`, and the p x J `rows` whose scores `fall` between them.
#' @noRd
native_rank_scores <- function(x, y, weights, from, to) {
  checked(.Call(ffi_rank_scores, list(
    x = x, y = y, weights = weights, tau = from, to = to
  ), runtime()))
}

#' Uniform numbers that are the same every time, and not from R's stream
#' @return A vector of `count` runs of `n`.
#' @noRd
fixed_uniforms <- function(n, count = 1L) {
  c(native_draw(list(
    kind = "uniform", units = n, size = n, rounding = FALSE, seed = 1L, replicates = count
  )))
}
