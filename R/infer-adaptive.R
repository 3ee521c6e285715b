# The Hessian behind the default standard errors: Powell's kernel estimate, with a bandwidth for
# each row in proportion to the standard error of its fitted value (induced smoothing; Brown and
# Wang 2005). The bandwidths thus follow the spread of the errors and the leverage, without a model
# for either and without a refit. The constants were chosen by simulation; see bench/inference.R.

adaptive_tuning <- list(
  width = 1.5, # the kernel's half-width, in Hall-Sheather bandwidths for the rows per column
  least_growth = 2, # how a kernel that holds only its own row widens in a round, at least...
  most_growth = c(3, 2, 1), # ...and at most, in the first rounds and from then on
  discount = 0.5, # the power of one minus a row's leverage that multiplies its weight...
  tail_discount = 1.3, # ...what that power gains towards the extreme levels...
  least_weight = 0.1, # ...and the least that the weight is multiplied by
  cluster_leverage = 0.5, # the most that is ascribed to one cluster
  settled = 1.3, # bandwidths have settled when none would change by more than this factor
  rounds = 8L
)

#' The default's bread at one level
#' @param design A `whitened_design()`.
#' @param norms,y Double vectors: the lengths of its whitened rows, and the response.
#' @param level A `linear_level()`. For rows that stand in for a table, it also has the `pilot`
#'   estimate, the `widest` stretch of the kernel, and the `pull` of the rows that stayed behind.
#' @return A list: the `bread`; the kernel's `band`, and the `inverse` of its Hessian; and `scale`.
#' @noRd
adaptive_level <- function(design, norms, y, level, hs = TRUE) {
  band <- adaptive_hessian(design, norms, level, hs)
  inverse <- invert_hessian(band$hessian)
  bread <- secant_bread(design, y, level, band, inverse)
  list(
    bread = influence_bread(design, norms, level, bread), band = band, inverse = inverse,
    scale = sum(band$density) / design$size
  )
}

#' @inheritParams adaptive_level
#' @return A list: the whitened `hessian`, and the `rows` that count towards it, whitened in `z`,
#'   with their weighted `density`.
#' @noRd
adaptive_hessian <- function(design, norms, level, hs = TRUE) {
  p <- ncol(design$basis)
  tau <- level$tau
  pilot <- level$pilot %||% pilot_estimate(design, level$residuals, tau)
  if (is.na(pilot$sparsity)) {
    return(list(hessian = matrix(0, p, p), rows = integer(), density = numeric()))
  }
  h <- adaptive_tuning$width * level_bandwidth(tau, design$size / level$design_effect / p, hs)
  # Rounding gathers a stretch of residuals at zero, and the kernel must span several of those.
  span <- min(3 * max(pilot$tied - p / design$size, 0), 2 * h, max(0.5 - h, 0))
  gain <- smoothing_gain(tau, h + span)
  usual <- sqrt(p / design$size)
  kernel <- c(
    stretch = (h + span) / usual, widest = (level$widest %||% Inf) + span / usual, usual = usual,
    gain = gain, peak = native_triweight(0, 1, gain)
  )
  band <- settle_bandwidths(design, level$residuals, norms, pilot$sparsity, kernel)
  density <- band$density * leverage_discount(band, design, tau)
  c(band[c("rows", "z")], list(density = density, hessian = native_basis_gram(band$z, density)))
}

discount_power <- function(tau) {
  adaptive_tuning$discount + adaptive_tuning$tail_discount * abs(2 * tau - 1)
}

#' @param widest Number: the most that the bandwidth may be.
#' @return A list: the share of the rows that are `tied` with the fit, and the `sparsity` (one over
#'   the density) of all the others near zero, `NA` if there are none.
#' @noRd
pilot_estimate <- function(design, residuals, tau, widest = Inf) {
  h <- min(level_bandwidth(tau, design$size), 0.9 * min(tau, 1 - tau), widest)
  distance <- abs(residuals)
  off <- distance > 0
  share <- sum(times(off, design$mass)) / design$size
  if (share == 0) {
    return(list(tied = 1, sparsity = NA_real_))
  }
  reach <- weighted_quantile(distance, max(0, 1 - share * (1 - 2 * h)), design$mass)
  list(tied = 1 - share, sparsity = (if (reach > 0) reach else min(distance[off])) / h)
}

# Smoothing flattens a peak and fills a tail. This undoes that for normal errors, and tends to 1.
smoothing_gain <- function(tau, h) {
  z <- qnorm(tau)
  spread <- sqrt(1 + (h / 3 / dnorm(z))^2)
  spread * dnorm(z) / dnorm(z / spread)
}

# The bandwidths give the Hessian and the Hessian gives the bandwidths, so the two take turns. A
# row's bandwidth is its `spread`, the length of its influence on the fit, times its `stretch`.
settle_bandwidths <- function(design, residuals, norms, sparsity, kernel) {
  stretch <- kernel[["stretch"]]
  extent <- kernel_extents(design, norms, kernel)
  root <- diag(sparsity, ncol(design$basis))
  widest <- sparsity
  band <- list(reach = 0)
  for (round in seq_len(adaptive_tuning$rounds)) {
    if (stretch * widest > band$reach) {
      band <- gather_band(design, residuals, norms, extent, 1.5 * stretch * widest, kernel)
    }
    spread <- if (round == 1L) sparsity * band$norms else native_basis_norms(band$z, root)
    most <- adaptive_tuning$most_growth[min(round, 3L)] * band$ceiling
    width <- spread * pmin.int(band$stretch, most)
    band$density <- native_triweight(band$residuals, width, band$mass)
    hessian <- native_basis_gram(band$z, band$density)
    change <- symmetric_eigen(crossprod(hessian %*% root), vectors = FALSE)$values
    band$parts <- floored_eigen(hessian, 1e-3 / widest)
    root <- band$parts$vectors * rep(1 / band$parts$values, each = nrow(root))
    widest <- 1 / min(band$parts$values)
    if (max(change, 1 / max(min(change), 0)) < adaptive_tuning$settled^2) break
  }
  band
}

# A direction without any row in the band widens its bandwidths in the next round.
floored_eigen <- function(hessian, floor) {
  parts <- symmetric_eigen(hessian)
  parts$values <- pmax.int(parts$values, floor, 1e-13 * parts$values[1L])
  parts
}

# A kernel that holds only its own row, of leverage l, is scaled each round by its stretch over
# `peak * sqrt(l)`. A floor and a ceiling on the stretch keep it from closing or running away.
least_stretch <- function(roots, kernel) adaptive_tuning$least_growth * kernel[["peak"]] * roots

#' @return For each row, its norm times the most by which its stretch exceeds the kernel's.
#' @noRd
kernel_extents <- function(design, norms, kernel) {
  roots <- times(norms, design$multipliers)
  floor <- least_stretch(1, kernel) / kernel[["stretch"]]
  if (floor * max(roots) > 1) norms * pmax.int(1, floor * roots) else norms
}

# A row of leverage l has about 1 / l rows to learn from, and gets the bandwidth of such a sample.
gather_band <- function(design, residuals, norms, extent, reach, kernel) {
  rows <- native_density_band(residuals, extent, reach)
  norms <- norms[rows]
  roots <- times(norms, design$multipliers[rows])
  stretch <- rep(kernel[["stretch"]], length(rows))
  remote <- norms > kernel[["usual"]]
  stretch[remote] <- stretch[remote] * (kernel[["usual"]] / norms[remote])^(1 / 3)
  stretch <- pmin.int(stretch, kernel[["widest"]])
  list(
    reach = reach, rows = rows, z = native_basis_rows(design$x, design$basis, rows), norms = norms,
    stretch = pmax.int(stretch, least_stretch(roots, kernel)), residuals = residuals[rows],
    ceiling = kernel[["peak"]] / roots,
    mass = times(rep(kernel[["gain"]], length(rows)), design$mass[rows])
  )
}

# A row that makes up much of the Hessian is near the plane because it pulled the plane to itself,
# and says little about the density. One that the plane must pass through says nothing.
leverage_discount <- function(band, design, tau) {
  root <- band$parts$vectors * rep(band$parts$values^-0.5, each = ncol(band$z))
  leverage <- band$density * native_basis_norms(band$z, root)^2 / (design$counts[band$rows] %||% 1)
  discount <- pmax.int(pmax.int(1 - leverage, 0)^discount_power(tau), adaptive_tuning$least_weight)
  discount * (times(band$norms, design$multipliers[band$rows]) < 1 - 1e-12)
}

#' The bread, widened where the plane only approximates a curved quantile
#'
#' The scores then have the covariance `sum(psi^2 z z')` (Angrist, Chernozhukov and Fernandez-Val
#' 2006). Only its excess over `tau (1 - tau)` that chance would not explain is counted.
#' @param fourth_moment Number: the weighted, whitened rows' summed lengths to the fourth, over p.
#' @param beyond Matrix: the cross product of those of them that lie in the nearer tail.
#' @noRd
curved_bread <- function(bread, tau, fourth_moment, beyond) {
  if (tau == 0.5) {
    return(bread)
  }
  parts <- symmetric_eigen(beyond)
  variance <- tau * (1 - tau)
  chance <- 2 * sqrt(variance * fourth_moment)
  excess <- abs(2 * tau - 1) * pmax.int(parts$values - min(tau, 1 - tau) - chance, 0) / variance
  if (excess[1L] > 0) bread %*% parts$vectors %*% (sqrt(1 + excess) * t(parts$vectors)) else bread
}

tail_gram <- function(design, residuals, tau) {
  rows <- which(if (tau > 0.5) residuals > 0 else residuals < 0)
  squares <- if (is.null(design$multipliers)) design$counts[rows] else design$multipliers[rows]^2
  native_basis_gram(design$x, squares, design$basis, rows)
}

#' Clusters' summed scores, as they would be had each not pulled the fit towards itself
#'
#' A cluster's leverage is its share of the Hessian in the direction of its pull.
#' @param sums Matrix with a whitened row for each cluster.
#' @param cluster Integer vector: each row's cluster.
#' @param band,bread What `adaptive_hessian()` gives, and the inverse of its Hessian.
#' @param power Number: that of one minus the leverage, by which the sums are divided.
#' @noRd
without_own_pull <- function(sums, cluster, band, bread, power) {
  if (length(band$rows) == 0L) {
    return(sums)
  }
  pulls <- design_product(sums, bread)
  cluster <- cluster[band$rows]
  moves <- rowSums(band$z * pulls[cluster, , drop = FALSE])
  own <- native_cluster_sums(moves^2, band$density, cluster, nrow(sums))
  leverage <- c(own) / pmax(rowSums(pulls * sums), .Machine$double.xmin)
  sums / (1 - pmin(leverage, adaptive_tuning$cluster_leverage))^power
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
  level <- list(residuals = residuals[rows], tau = tau, design_effect = 1)
  found <- adaptive_hessian(design, native_basis_norms(x, design$basis), level)
  density[rows[found$rows]] <- found$density / (design$mass[found$rows] %||% 1)
  density
}
