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
  flattest <- utils::tail(seq_along(inverse$curvatures), secant_tuning$axes)
  if (length(flattest) == 0L) {
    return(bread)
  }
  rows <- rows_behind(design, band, inverse, flattest) *
    level$tau * (1 - level$tau) / level$design_effect
  tried <- rows < secant_tuning$many & ncol(bread) < secant_tuning$columns
  if (!all(tried) && is_heaped(y[band$rows], band$density)) tried[] <- TRUE
  move <- if (any(tried)) pulled_fit(design, level)
  for (k in which(tried)) {
    axis <- inverse$axes[, flattest[k]]
    tangent <- axis / inverse$curvatures[flattest[k]]
    bread <- bread + tcrossprod(secant_excess(move, axis, tangent, rows[k], level$tau), axis)
  }
  bread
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

#' @return A function of a whitened pull, in standard deviations of the scores: how far the fit
#'   moves, in those units too. It gives `NULL` if the rows cannot hold the pull.
#' @noRd
pulled_fit <- function(design, level) {
  tau <- level$tau
  lo <- times(tau - 1, design$mass)
  hi <- times(tau, design$mass)
  deviation <- sqrt(tau * (1 - tau) * level$design_effect)
  kept <- design$kept
  x <- design$x
  if (!all(kept)) x <- design_product(x, diag(length(kept))[, kept, drop = FALSE])
  whiten <- solve(design$basis[kept, , drop = FALSE], tol = 0)
  function(pull) {
    pull <- (level$pull %||% 0) + deviation * c(pull %*% whiten)
    b <- if_bounded(native_solve(
      x, level$residuals, lo, hi, pull,
      residuals = FALSE, start = numeric(length(pull)), doubt = sqrt(length(level$residuals))
    ))$coefficients
    if (!is.null(b)) c(whiten %*% replace(b, is.na(b), 0)) / deviation
  }
}

#' What the longer of the two secants along an `axis` adds to the `tangent`
#' @param rows Number: as how many rows' the scores vary there.
#' @noRd
secant_excess <- function(move, axis, tangent, rows, tau) {
  caution <- sum(secant_tuning$caution * c(1, abs(2 * tau - 1)))
  pull <- secant_tuning$pull / (1 + caution / sqrt(rows))
  longest <- 1 + secant_tuning$longest * sqrt(rows)
  secants <- lapply(c(-1, 1), function(side) {
    moved <- move(side * pull * axis)
    if (is.null(moved)) longest * tangent else side * moved / qnorm(0.975)
  })
  ratios <- c(sum(axis * secants[[1L]]), sum(axis * secants[[2L]])) / sum(axis * tangent)
  ratio <- max(ratios)
  trust <- min(max(ratio - 1, 0) / secant_tuning$doubt, 1)^2
  trust * (min(secant_tuning$margin, longest / abs(ratio)) * secants[[which.max(ratios)]] - tangent)
}
