# A check on the default's kernel. A Hessian says how far the fit moves when its scores are pulled,
# and that can be tried: pull as hard as sampling would, and solve again. Where the fit goes clearly
# further than the kernel said, the secant takes the tangent's place. That happens next to a ceiling
# or a heap of the response, across a gap, and in a skewed tail. The constants were chosen by
# simulation; see bench/inference.R.

secant_tuning <- list(
  axes = 4L, # how many of the flattest directions are tried
  many = 200, # a direction whose scores vary as this many rows' do needs no trial...
  columns = 40L, # ...and so many columns make one too dear...
  heap = 0.05, # ...unless one value of the response holds this share of the kernel's rows
  pull = 2, # in standard deviations of the scores...
  caution = c(0.3, 1.2), # ...and less for few rows: at the median, and more at the extreme levels
  doubt = 0.6, # the secant counts in full once it exceeds the tangent by this share
  margin = 1.1, # so that an interval takes in the mass point at which the fit stops
  longest = 1.25 # the secant is at most 1 + this times the root of the rows, in tangents
)

#' @inheritParams adaptive_level
#' @param band,inverse Results of `adaptive_hessian()`, and of `invert_hessian()` on its Hessian.
#' @return The bread, which need not be symmetric.
#' @noRd
secant_bread <- function(design, y, level, band, inverse) {
  bread <- inverse$bread
  count <- length(inverse$curvatures)
  flattest <- seq_len(count)[seq_len(count) > count - secant_tuning$axes]
  if (length(flattest) == 0L) {
    return(bread)
  }
  rows <- rows_behind(design, band, inverse, flattest) *
    level$tau * (1 - level$tau) / level$design_effect
  tried <- rows < secant_tuning$many & ncol(bread) < secant_tuning$columns
  if (!all(tried) && is_heaped(y[band$rows], band$density)) tried[] <- TRUE
  if (!any(tried)) {
    return(bread)
  }
  axes <- inverse$axes[, flattest[tried], drop = FALSE]
  rows <- rows[tried]
  caution <- sum(secant_tuning$caution * c(1, abs(2 * level$tau - 1)))
  pulls <- axes * rep(secant_tuning$pull / (1 + caution / sqrt(rows)), each = nrow(axes))
  moves <- pulled_moves(design, level, cbind(-pulls, pulls)) / qnorm(0.975)
  tcrossprod(secant_excess(moves, axes, inverse$curvatures[flattest[tried]], rows), axes) + bread
}

#' The effective number of rows along some of the Hessian's axes, judged by those in the kernel
#' @noRd
rows_behind <- function(design, band, inverse, which) {
  squares <- design_product(band$z, inverse$axes[, which, drop = FALSE])^2
  weights <- times(band$density, if (!is.null(design$multipliers)) design$multipliers[band$rows]^3)
  inverse$curvatures[which] / c(crossprod(weights, squares^2))
}

is_heaped <- function(y, density) {
  max(native_cluster_sums(density, density^0, match(y, y))) >= secant_tuning$heap * sum(density)
}

#' @param pulls Matrix of whitened pulls, in standard deviations of the scores, a column for each.
#' @return How far each moves the fit, in those units too; NA if the rows cannot hold it.
#' @noRd
pulled_moves <- function(design, level, pulls) {
  deviation <- sqrt(level$tau * (1 - level$tau) * level$design_effect)
  kept <- design$kept
  x <- design$x
  if (!all(kept)) x <- design_product(x, diag(length(kept))[, kept, drop = FALSE])
  whiten <- solve.default(design$basis[kept, , drop = FALSE], tol = 0)
  problem <- list(
    x = x, y = level$residuals, weights = design$mass, tau = level$tau, coef = numeric(sum(kept))
  )
  pulls <- (level$pull %||% 0) + deviation * crossprod(whiten, pulls)
  tcrossprod(whiten, native_pulled(problem, pulls)) / deviation
}

#' What the longer of the two secants along each of the `axes` adds to its tangent
#' @param moves Matrix: the moves against the axes, and then those along them.
#' @param rows Double vector: as how many rows' the scores vary along each.
#' @return A matrix like `axes`.
#' @noRd
secant_excess <- function(moves, axes, curvatures, rows) {
  p <- nrow(axes)
  count <- length(rows)
  by_axis <- function(values) rep(values, each = p)
  tangents <- axes / by_axis(curvatures)
  longest <- 1 + secant_tuning$longest * sqrt(rows)
  secants <- moves * rep(c(-1, 1), each = p * count)
  lost <- is.na(secants)
  secants[lost] <- rep.int(tangents * by_axis(longest), 2L)[lost]
  ratios <- .colSums(secants * c(axes), p, 2L * count) * curvatures
  k <- seq_len(count)
  longer <- k + count * (ratios[k + count] > ratios[k])
  trust <- pmin.int(pmax.int(ratios[longer] - 1, 0) / secant_tuning$doubt, 1)^2
  reach <- pmin.int(secant_tuning$margin, longest / abs(ratios[longer]))
  by_axis(trust) * (by_axis(reach) * secants[, longer, drop = FALSE] - tangents)
}
