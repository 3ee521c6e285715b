# Small dense matrices, as covariances need them.

#' @return The positions of level `k` in a stack of levels with `p` entries each.
#' @noRd
level_span <- function(k, p) (k - 1L) * p + seq_len(p)

#' `side %*% middle %*% t(side)`, exactly symmetric
#' @noRd
congruent <- function(side, middle) symmetric_part(tcrossprod(side %*% middle, side))

symmetric_part <- function(square) (square + t.default(square)) / 2

#' A square matrix over all the coefficients, from one that may lack those not `kept`
#' @noRd
padded <- function(square, kept) {
  whole <- matrix(NA_real_, length(kept), length(kept))
  whole[kept, kept] <- square
  whole
}

#' The symmetric matrix with the eigenvectors of `a`, and the eigenvalues `f()` of its own
#' @noRd
matrix_function <- function(a, f) {
  parts <- eigen(a, symmetric = TRUE)
  parts$vectors %*% (f(parts$values) * t.default(parts$vectors))
}

# Unlike a root made of eigenvectors, this one does not depend on their signs.
symmetric_root <- function(cov) matrix_function(cov, function(values) sqrt(pmax.int(values, 0)))

#' Invert a whitened Hessian where it can be
#' @return A list: its pseudo-inverse, the `bread`; and `flat`, whose columns are the directions in
#'   which it vanishes.
#' @noRd
invert_hessian <- function(hessian) {
  if (!all(is.finite(hessian))) hessian[] <- 0
  parts <- eigen(hessian, symmetric = TRUE)
  live <- abs(parts$values) > 1e-12 * max(abs(parts$values))
  axes <- parts$vectors[, live, drop = FALSE]
  list(
    bread = axes %*% (t.default(axes) / parts$values[live]),
    flat = parts$vectors[, !live, drop = FALSE]
  )
}

#' @param covariance Symmetric matrix, in any units.
#' @return A matrix W, with as many columns as its rank, for which `t(W) %*% covariance %*% W` is I.
#' @noRd
whitener <- function(covariance) {
  units <- sqrt(pmax(diag(covariance), 0))
  units[units == 0] <- 1
  parts <- eigen(covariance / outer(units, units), symmetric = TRUE)
  kept <- parts$values > 1e-13 * max(parts$values[1L], 0)
  sweep(parts$vectors[, kept, drop = FALSE] / units, 2L, sqrt(parts$values[kept]), "/")
}

#' Rescale a covariance along the axes that it shares with another
#' @param f Function of the ratios of `part` to `whole` along those axes.
#' @return A matrix S for which `t(S) %*% whole %*% S` is `whole` times `f()` along each.
#' @noRd
rescaling <- function(whole, part, f) {
  white <- whitener(whole)
  if (ncol(white) == 0L) {
    return(whole)
  }
  ratios <- eigen(crossprod(white, part %*% white), symmetric = TRUE)
  axes <- white %*% ratios$vectors
  axes %*% (sqrt(f(ratios$values)) * crossprod(axes, whole))
}
