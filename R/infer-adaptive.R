# The Hessian behind the default standard errors: Powell's kernel estimate, with a bandwidth for
# each row in proportion to the standard error of its fitted value (induced smoothing; Brown and
# Wang 2005). The bandwidths thus follow the spread of the errors and the leverage, without a model
# for either and without a refit. The constants were chosen by simulation; see bench/inference.R.

adaptive_tuning <- list(
  width = 1.5, # the kernel's half-width, in Hall-Sheather bandwidths for the rows per column
  discount = 0.6, # the power of one minus a row's leverage that multiplies its weight...
  tail_discount = 1.6, # ...and what that power gains towards the extreme levels
  settled = 1.3, # bandwidths have settled when none would change by more than this factor
  rounds = 8L
)

#' @param design A `whitened_design()`.
#' @return A function of a level's `residuals`, `tau`, `hs` and the effective number of rows. It
#'   gives the whitened `hessian`, and the `rows` that count with their weighted `density`.
#' @noRd
adaptive_kernel <- function(design) {
  norms <- native_basis_norms(design$x, design$basis)
  p <- ncol(design$basis)
  function(residuals, tau, hs = TRUE, size = design$size) {
    h <- adaptive_tuning$width * bandwidth.rq(tau, size / p, hs)
    sparsity <- pilot_sparsity(design, residuals, tau)
    if (is.na(sparsity)) {
      return(list(hessian = matrix(0, p, p), rows = integer(), density = numeric()))
    }
    band <- settle_bandwidths(design, residuals, norms, sparsity, c(
      stretch = h * sqrt(design$size / p), gain = smoothing_gain(tau, h)
    ))
    power <- adaptive_tuning$discount + adaptive_tuning$tail_discount * abs(2 * tau - 1)
    density <- band$density * (1 - band_leverage(band, design$counts))^power
    list(hessian = native_basis_gram(band$z, density), rows = band$rows, density = density)
  }
}

#' One over the density of all the residuals near zero, apart from those that are zero
#' @return A number, `NA` if every residual is zero.
#' @noRd
pilot_sparsity <- function(design, residuals, tau) {
  h <- min(bandwidth.rq(tau, design$size), 0.9 * min(tau, 1 - tau))
  distance <- abs(residuals)
  off <- distance > 0
  share <- sum(times(off, design$mass)) / design$size
  if (share == 0) {
    return(NA_real_)
  }
  reach <- weighted_quantile(distance, max(0, 1 - share * (1 - 2 * h)), design$mass)
  (if (reach > 0) reach else min(distance[off])) / h
}

# Smoothing flattens a peak and fills a tail. This undoes that for normal errors, and tends to 1.
smoothing_gain <- function(tau, h) {
  z <- qnorm(tau)
  spread <- sqrt(1 + (h / 3 / dnorm(z))^2)
  spread * dnorm(z) / dnorm(z / spread)
}

# The bandwidths give the Hessian and the Hessian gives the bandwidths, so the two take turns.
settle_bandwidths <- function(design, residuals, norms, sparsity, kernel) {
  root <- diag(sparsity, ncol(design$basis))
  widest <- sparsity
  band <- list(reach = 0)
  for (round in seq_len(adaptive_tuning$rounds)) {
    reach <- kernel[["stretch"]] * widest
    if (reach > band$reach) band <- gather_band(design, residuals, norms, 1.5 * reach, kernel)
    width <- if (round == 1L) {
      reach * norms[band$rows]
    } else {
      native_basis_norms(band$z, kernel[["stretch"]] * root)
    }
    band$density <- native_triweight(band$residuals, width, band$mass)
    hessian <- native_basis_gram(band$z, band$density)
    change <- eigen(crossprod(hessian %*% root), symmetric = TRUE, only.values = TRUE)$values
    band$parts <- floored_eigen(hessian, 1e-3 / widest)
    root <- band$parts$vectors * rep(1 / band$parts$values, each = nrow(root))
    widest <- 1 / min(band$parts$values)
    if (max(change, 1 / max(min(change), 0)) < adaptive_tuning$settled^2) break
  }
  band
}

# A direction without any row in the band widens its bandwidths in the next round.
floored_eigen <- function(hessian, floor) {
  parts <- eigen(hessian, symmetric = TRUE)
  parts$values <- pmax(parts$values, floor, 1e-13 * parts$values[1L])
  parts
}

gather_band <- function(design, residuals, norms, reach, kernel) {
  rows <- native_density_band(residuals, norms, reach)
  list(
    reach = reach, rows = rows, z = native_basis_rows(design$x, design$basis, rows),
    residuals = residuals[rows], mass = times(rep(kernel[["gain"]], length(rows)), design$mass[rows])
  )
}

# A row that makes up much of the Hessian is near the plane because it pulled the plane to itself,
# and says little about the density. One that the plane must pass through says nothing.
band_leverage <- function(band, counts) {
  root <- band$parts$vectors * rep(band$parts$values^-0.5, each = ncol(band$z))
  leverage <- band$density * native_basis_norms(band$z, root)^2 / (counts[band$rows] %||% 1)
  replace(leverage, leverage > 1 - 1e-8, 1)
}

#' The default's density at zero of each residual, for any estimator
#' @param x Double matrix: what the bandwidths may depend on. A constant is added if it has none.
#' @return A double vector.
#' @noRd
kernel_density_at_zero <- function(x, residuals, tau, weights = NULL) {
  # Fixed effects and the like fit many more rows exactly than `x` has columns.
  zero <- residuals == 0
  rows <- which(!zero | sum(zero) <= 2 * ncol(x) + 1)
  density <- numeric(length(residuals))
  if (length(rows) == 0L) {
    return(density)
  }
  x <- cbind(1, x[rows, , drop = FALSE])
  design <- whitened_design(x, rep(TRUE, ncol(x)), weights[rows])
  design$basis <- design$basis[, !design$aliased, drop = FALSE]
  found <- adaptive_kernel(design)(residuals[rows], tau)
  density[rows[found$rows]] <- found$density / (design$mass[found$rows] %||% 1)
  density
}
