# Regressions of a quantile's recentred influence function, q + (tau - [y <= q]) / f(q).

#' Where, and how widely, to estimate the density at each quantile of a `sample_law()`
#'
#' The bandwidth is Silverman's rule, with a smaller scale where the law is locally tighter than a
#' normal one. Otherwise the bias at one of two modes would be as large as the standard error.
#' @param bandwidth `NULL`, or the user's number for each level.
#' @return A list with a `heaped_kernel()` for each level.
#' @noRd
rif_kernels <- function(law, tau, bandwidth = NULL) {
  mass <- law$upto - law$below
  deviation <- sqrt(sum(mass * (law$values - sum(mass * law$values))^2) / (1 - 1 / law$size))
  overall <- c(deviation, diff(law_quantile(law, c(0.25, 0.75))) / 1.34)
  lapply(seq_along(tau), function(k) {
    around <- law_quantile(law, pnorm(qnorm(tau[k]) + c(-0.5, 0, 0.5)))
    scales <- c(overall, diff(around) / 0.5)
    usual <- 0.9 * min(scales[which(scales > 0)], Inf) * law$size^-0.2
    heaped_kernel(law, mass, tau[k], if (is.finite(usual)) usual else 1, deviation, bandwidth[k])
  })
}

#' A kernel that allows for heaps
#'
#' A heap with another of a like size nearby is taken for rounding. The quantile is then that of the
#' response plus normal noise of at least 0.6 of their spacing, which smooths a lattice to within
#' 0.2%. A heap with none is a true mass point.
#' @param reach Number: half the distance beyond which heaps are not neighbours.
#' @param given `NULL`, or the bandwidth to use whatever the heaps.
#' @return A list of the fields of `tl_quantile_kernel`, and the flag `on_atom`.
#' @noRd
heaped_kernel <- function(law, mass, tau, bandwidth, reach, given) {
  at <- law_place(law, tau)
  q <- law$values[at]
  ties <- tie_position(law, tau)
  # On a lattice too fine to count as heaped, the kernel stands where the tie would be split.
  gap <- min(diff(law$values[pmin.int(pmax.int(at + -1:1, 1L), length(mass))]), bandwidth)
  if (mass[at] * law$size < 1.5) gap <- 0
  kernel <- list(
    tau = tau, quantile = q, ties = ties, centre = q + (ties - 0.5) * gap,
    bandwidth = given %||% bandwidth, atom = NA_real_, smoothed = FALSE,
    on_atom = length(mass) == 1L
  )
  ends <- findInterval(q + c(-4, 4) * bandwidth, law$values)
  near <- min(ends[1L] + 1L, at):ends[2L]
  if (max(mass[near]) * law$size < least_ties - 1e-6) {
    return(kernel)
  }
  heights <- mass[near] * exp(-((law$values[near] - q) / bandwidth)^2 / 2)
  heap <- near[which.max(heights)]
  if (!is_heap(mass[heap], sum(heights) * mass[heap] / max(heights), law$size)) {
    return(kernel)
  }
  alike <- which(mass >= mass[heap] / 4)
  spacing <- min(abs(law$values[alike[alike != heap]] - law$values[heap]), Inf)
  # Nothing is rounded to the least or greatest value from beyond it: that is a floor or a cap.
  if (spacing > 2 * reach || heap %in% c(1L, length(mass))) {
    return(replace(kernel, c("on_atom", "atom"), list(heap == at, law$values[heap])))
  }
  width <- given %||% max(bandwidth, 0.6 * spacing)
  smoothed <- function(shift) {
    centre <- q + width * shift
    fields <- list(quantile = centre, centre = centre, bandwidth = width, smoothed = TRUE)
    replace(kernel, names(fields), fields)
  }
  shortfall <- function(shift) sum(mass * native_rif_scores(law$values, smoothed(shift)))
  smoothed(uniroot(shortfall, c(-1, 1), extendInt = "downX", tol = 1e-10)$root)
}

#' Least squares on the columns of a `subpopulation()`, once any effects are absorbed
#' @param absorb Function that takes the effects out of a matrix.
#' @return A list: the whitened columns `z`; `back`, which turns their coefficients into the
#'   design's; which columns are `free`; the `level`, a constant's coefficients on `z`; `absorb`;
#'   and a function that gives each row's `leverage`.
#' @noRd
rif_regressors <- function(rows, absorb = NULL) {
  x <- rows$x
  if (!is.null(absorb)) {
    squares <- native_column_squares(x)
    x <- absorb(x)
    x[, native_column_squares(x) <= 1e-18 * squares] <- 0
  }
  white <- native_whitening(x, rows$shares, seq_len(ncol(x)))
  back <- white$transform[, !white$aliased, drop = FALSE]
  if (ncol(back) == 0L) stop_tauline("rank", "No term is left to estimate. Add one that varies.")
  z <- design_product(x, back)
  delayedAssign("leverage", pmin.int(rows$single * rows_norms(x, back)^2, 0.99))
  list(
    z = z, back = back, free = !white$aliased, absorb = absorb,
    level = column_totals(z, rows$shares), leverage = function() leverage
  )
}

#' The regression at each level
#' @param kernels List of `heaped_kernel()`s.
#' @return A list with, for each: the `coefficients`, 0 if aliased; the `density`; the function
#'   `terms`, which gives a matrix of centred values, or with weights their Gram matrix; and a `map`
#'   from the errors of their means to the coefficients'. The last two columns are the errors of the
#'   density and of the quantile.
#' @noRd
rif_regressions <- function(rows, regressors, kernels) {
  sums <- native_rif_sums(regressors$z, rows$y, rows$shares, kernels)
  lapply(seq_along(kernels), function(k) {
    rif_regression(rows$y, regressors, kernels[[k]], sums[, k])
  })
}

rif_regression <- function(y, regressors, kernel, sums) {
  p <- ncol(regressors$z)
  density <- max(sums[2L * p + 1L], 1e-30 / kernel$bandwidth)
  slopes <- sums[seq_len(p)] / density
  white <- slopes + kernel$quantile * regressors$level
  by_quantile <- regressors$level - (sums[p + seq_len(p)] + slopes * sums[2L * p + 2L]) / density
  terms <- function(weights = NULL) {
    fit <- list(
      coefficients = density * white, leverage = regressors$leverage(), density = density,
      shift = if (is.null(regressors$absorb)) density * kernel$quantile else 0
    )
    if (!is.null(regressors$absorb)) {
      fit$response <- c(regressors$absorb(cbind(native_rif_scores(y, kernel))))
    }
    native_rif_terms(regressors$z, y, kernel, fit, weights)
  }
  list(
    coefficients = c(regressors$back %*% white), density = density, terms = terms,
    map = regressors$back %*% cbind(diag(p), -slopes, by_quantile) / density
  )
}

rif_notes <- function(kernel) {
  if (kernel$on_atom) {
    sprintf(paste(
      "The quantile sits on a mass point at %.4g, which has no density and which no small change",
      "moves. Choose a level beyond it."
    ), kernel$quantile)
  } else if (kernel$smoothed) {
    "The response is heaped here. That is taken for rounding, and the heaps are smoothed out."
  }
}
