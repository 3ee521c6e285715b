# Guesses at a table's fit, from a sample and the engine's sums. A bad one costs only a pass.
#
# `error` is the standard error of a plane's fitted values, as a share of the rows.

#' @param variance Double vector: that of one row's part in the gradient, at each level.
#' @param rows Number: how many rows a sample of the whole table would have at this rate.
#' @noRd
plane_error <- function(pilot, variance, rows) {
  least <- ncol(pilot$x) / rows
  sqrt(pmax(variance, 9 * least) * least) # few rows make a tail's error far from normal
}

# After a split only the rows that cross the plane add noise, and about 0.8 `error` of them do. Rows
# far out or in rare levels cross most often; the pilot, unlike a later sample, holds few of them.
refined_error <- function(pilot, error, rate, n) {
  if (rate > 0) {
    return(plane_error(pilot, 0.8 * error, n * rate))
  }
  plane_error(pilot, 0.8 * error * pilot$reach$skew, n * pilot$rate)
}

pilot_plane <- function(pilot, level) {
  weights <- pilot$rows$stands_for
  locate_plane(pilot, list(
    x = pilot$x, y = pilot$rows$y, tie = pilot$rows$tie, lo = weights * (level - 1),
    hi = weights * level
  ))
}

#' Solve a problem, and break its ties if they are many
#' @param problem List: the arguments of `native_solve()`, and `tie`, if ties may be broken.
#' @return A plane.
#' @noRd
locate_plane <- function(pilot, problem, start = NULL) {
  found <- solve_rows(problem, start)
  plane <- new_plane(pilot, found$coefficients)
  r <- plane_residuals(plane, problem$x, problem$y)
  tied <- r == 0
  if (is.null(problem$tie) || sum(tied) <= 10 * ncol(pilot$x)) {
    return(plane)
  }
  slopes <- ifelse(tied, 0, ifelse(r > 0, problem$hi, problem$lo))
  second <- if_bounded(solve_rows(list(
    x = lapply(as_blocks(problem$x), some_rows, tied), y = problem$tie[tied],
    lo = problem$lo[tied], hi = problem$hi[tied],
    pull = (problem$pull %||% 0) + column_totals(problem$x, slopes)
  )))
  plane$ties <- if (!is.null(second)) replace(second$coefficients, is.na(second$coefficients), 0)
  plane
}

solve_rows <- function(problem, start = NULL, dual = FALSE) {
  native_solve(
    problem$x, problem$y, problem$lo, problem$hi, problem$pull,
    dual = dual, start = start, crossings = length(problem$y) / 10
  )
}

#' The best guess at level k, after a split that did not give the answer
#' @param curvatures List of each level's `sampled_curvature()`.
#' @param errors Double vector: those of `improved_plane()`.
#' @return A list: the `plane` and its `error`.
#' @noRd
next_guess <- function(k, pilot, bands, split, tau, curvatures, errors) {
  curvature <- if (split$rate == 0) curvatures[[k]] # else the pulls leave out the near rows
  newton_step(pilot, curvature, bands[[k]], split$pulls[[k]], errors[k]) %||%
    list(plane = improved_plane(k, pilot, bands, split, tau), error = errors[k])
}

#' A guess that assumes nothing of the response's density
#'
#' The sums charge each row that stayed behind as if it could not change sides. Sampled rows stand
#' in for them with a hinge: free on their own side of the plane, and costing on the other what the
#' sums leave out. The loss is then exact near the plane and unbiased everywhere.
#' @param k Integer: which level.
#' @noRd
improved_plane <- function(k, pilot, bands, split, tau) {
  rows <- split$rows
  own <- fetched_weights(split)
  hinge <- pmax(rows$stands_for - own, 0)
  above <- rows[[paste0("s", k)]] == 0
  problem <- list(
    x = split$x, y = rows$y, tie = rows$tie, lo = own * (tau[k] - 1) - hinge * above,
    hi = own * tau[k] + hinge * !above, pull = split$pulls[[k]]
  )
  if_bounded(locate_plane(pilot, problem, bands[[k]]$coefficients)) %||% bands[[k]]
}

# Where the density is smooth ----------------------------------------------------------------------

# The shares of the rows in two kernels, over that of the nearer tail.
curvature_kernels <- c(0.2, 0.5)

#' The Hessian of the table's loss, by two kernels on the sample
#' @return A list: its two `inverses`, in the pilot's basis; and the rows' `distances` from `plane`,
#'   over their reach. `NULL` if the response lies on a lattice, which misleads both alike.
#' @noRd
sampled_curvature <- function(pilot, plane, level) {
  rows <- pilot$rows
  distances <- abs(pilot_residuals(pilot, plane))
  widths <- weighted_quantile(distances, curvature_kernels * min(level, 1 - level))
  inside <- which(distances <= widths[1L])
  if (widths[1L] == 0 || 2 * length(unique(rows$y[inside])) < sum(rows$n[inside])) {
    return(NULL)
  }
  inverses <- lapply(widths, function(width) {
    gram <- rows_gram(pilot$x, rows$stands_for * (distances <= width), pilot$basis)
    qr.coef(qr(gram), diag(2 * width, ncol(gram)))
  })
  if (do.call(all_finite, inverses)) {
    list(inverses = inverses, distances = distances / pilot$reach$values)
  }
}

#' Newton's step from the table's gradient
#'
#' Hinges learn the curvature from the few rows that the step crosses, and a kernel from many more.
#' The gap between the steps of the two kernels shows their bias and noise.
#' @param pull Double vector: minus the gradient of the table's loss at `plane`.
#' @param error Number: that of `improved_plane()`.
#' @return A list of the new `plane` and its `error`; `NULL` unless that is smaller.
#' @noRd
newton_step <- function(pilot, curvature, plane, pull, error) {
  if (is.null(curvature)) {
    return(NULL)
  }
  steps <- lapply(curvature$inverses, function(inverse) congruent(pilot$basis, inverse) %*% pull)
  gap <- max(abs(design_product(pilot$x, steps[[1L]] - steps[[2L]])) / pilot$reach$values)
  # A band must hold twice the gap: on each side, as many rows as are within it on both.
  shown <- mean(curvature$distances <= gap) / band_standard_errors
  if (isTRUE(shown < error)) {
    moved <- plane$coefficients + drop(steps[[1L]] + steps[[2L]]) / 2
    list(plane = new_plane(pilot, moved), error = max(shown, error / 3))
  }
}

#' The edge of a band that holds the kernel of the standard errors, or 0 if that is unknown
#'
#' The kernel follows each fitted value's standard error, so it outgrows a band where the response
#' is widely spread. The band's own plane is off in proportion.
#' @param error Number: that of the band's plane, in standard errors of the fit.
#' @noRd
kernel_edge <- function(pilot, curvature, level, error) {
  if (is.null(curvature)) {
    return(0)
  }
  scores <- level * (1 - level) * rows_gram(pilot$x, pilot$rows$squared_weight, pilot$basis)
  root <- pilot$basis %*% curvature$inverses[[2L]] %*% symmetric_root(scores)
  errors <- rows_norms(pilot$x, root / pilot$spread)
  if (!all_finite(errors) || all(errors == 0)) {
    return(0)
  }
  # A row's chance to lie in the kernel grows with its error.
  largest <- weighted_quantile(errors / pilot$reach$values, 0.99, errors)
  (widest_kernel + 1.5 * error) * largest * pilot$spread
}
