#' Adaptive kernel density estimate
#'
#' Silverman's two-stage estimate: a pilot estimate with one bandwidth sets a bandwidth for each
#' observation, wider where the data are sparse. It is behind `predict(type = "fhat")`.
#'
#' With more than 3000 observations, those within `h / 32` of each other are merged at their mean,
#' which changes the density by about 1 part in 10,000.
#'
#' @param x Numeric vector of observations, in any order.
#' @param z Numeric vector: the points at which to estimate.
#' @param p Numeric vector: the weight of each observation. They are scaled to add up to 1.
#' @param h Number: the pilot's bandwidth. If it is not positive, `kappa * n^(-1/5)` times the
#'   lesser of the standard deviation and the interquartile range over 1.34.
#' @param alpha Number from 0 to 1: each bandwidth is proportional to the pilot density to the power
#'   `-alpha`, so 0 gives one bandwidth for all.
#' @param kappa Positive number; see `h`.
#' @param iker1 0 for the normal kernel, 1 for the Cauchy kernel, whose `score` is smoother.
#' @return A list: at each of `z` the density `dens`, `psi` (minus the derivative of its logarithm)
#'   and `score` (the derivative of `psi`); and the pilot's bandwidth `h`.
#' @references Silverman, B. W. (1986). *Density Estimation for Statistics and Data Analysis*,
#'   section 5.3. Chapman and Hall.
#' @examples
#' minutes <- seq(1, 6, by = 0.05)
#' plot(minutes, akj(faithful$eruptions, minutes)$dens, type = "l", ylab = "Density")
#' @export
akj <- function(x, z = seq(min(x), max(x), length.out = 2 * length(x)),
                p = rep(1 / length(x), length(x)), h = -1, alpha = 0.5, kappa = 0.9, iker1 = 0) {
  centre <- x <- check_points(x)
  points <- check_points(z)
  mass <- check_weights(p %||% rep(1, length(x)), length(x), "p")
  alpha <- check_number(alpha, 0, 1)
  kappa <- check_number(kappa, 0, open = TRUE)
  cauchy <- check_count(iker1, 0L, 1L) == 1L
  used <- quick_order(centre)
  used <- used[mass[used] > 0]
  centre <- centre[used]
  mass <- mass[used] / sum(mass)
  h <- check_number(h)
  if (h <= 0) h <- kappa * robust_spread(centre, mass) / length(used)^0.2
  if (h == 0) stop_tauline("x", "`x` has a single value, so it sets no bandwidth. Give `h`.")
  found <- adaptive_mixture(points, merged_neighbours(centre, mass, h), h, alpha, cauchy)
  psi <- -found[, 2L] / found[, 1L]
  list(dens = found[, 1L], psi = psi, score = psi^2 - found[, 3L] / found[, 1L], h = h)
}

adaptive_mixture <- function(points, sample, h, alpha, cauchy) {
  mixture <- function(at, scale) native_mixture(at, sample$centre, scale, sample$mass, cauchy)
  pilot <- log(mixture(sample$centre, rep(h, length(sample$mass)))[, 1L])
  mixture(points, h * exp(alpha * (sum(sample$mass * pilot) - pilot)))
}

most_exact_centres <- 3000L

# Putting neighbours at their mean keeps the pilot's cost from growing as their number squared.
merged_neighbours <- function(centre, mass, h) {
  if (length(centre) <= most_exact_centres) {
    return(list(centre = centre, mass = mass))
  }
  cell <- floor((centre - centre[length(centre) %/% 2L]) / (h / 32))
  sums <- native_cluster_sums(cbind(1, centre), mass, cumsum(c(TRUE, diff(cell) > 0)))
  list(centre = cummax(sums[, 2L] / sums[, 1L]), mass = sums[, 1L])
}

check_points <- function(x, name = deparse1(substitute(x))) {
  if (!is.numeric(x) || length(x) == 0L || !all(is.finite(x))) {
    stop_argument(x, name, "one or more finite numbers")
  }
  as.double(x)
}

#' @param x Sorted double vector.
#' @param mass Double vector that adds up to 1.
#' @noRd
robust_spread <- function(x, mass) {
  if (x[1L] == x[length(x)]) {
    return(0)
  }
  deviation <- sqrt(sum(mass * (x - sum(mass * x))^2))
  # Running sums in plain doubles, whose rounding picks the same quartiles as quantreg.
  lower <- x[which.max(diffinv(mass)[-1L] >= 0.25)]
  upper <- rev(x)[which.max(diffinv(-rev(mass), xi = 1)[-1L] <= 0.75)]
  if (upper > lower) min(deviation, (upper - lower) / 1.34) else deviation
}

#' Each row's density, from its quantiles
#' @param quantiles Matrix with a column for each of the rising levels `tau`.
#' @param h,alpha,kappa,iker1 As for `akj()`.
#' @return A list of functions, or a bare one for one row; `NULL` where quantiles are missing.
#' @noRd
conditional_densities <- function(quantiles, tau, ..., h = -1, alpha = 0.5, kappa = 0.9,
                                  iker1 = 0) {
  warn_dots(...)
  h <- check_number(h)
  # Each quantile stands for the levels that are nearer to it than to another.
  mass <- diff(c(0, (tau[-1L] + tau[-length(tau)]) / 2, 1))
  densities <- lapply_with_progress(seq_len(nrow(quantiles)), label = "densities", function(i) {
    q <- sort(quantiles[i, ])
    if (length(q) == length(tau)) quantile_density(q, mass, h, alpha, kappa, iker1)
  })
  if (length(densities) == 1L) densities[[1L]] else `names<-`(densities, rownames(quantiles))
}

quantile_density <- function(q, mass, h, ...) {
  spread <- max(robust_spread(q, mass), 2 * h)
  if (spread == 0) {
    stop_tauline("type", "A row's quantiles are all equal, so it has no density. Give `h`.")
  }
  # Dense where the quantiles are, and reaching far enough past them to hold all the mass.
  ends <- range(q) + c(-3, 3) * max(spread, diff(range(q)) / 6)
  grid <- sort(c(seq(ends[1L], ends[2L], length.out = 256L), approx(q, n = 256L)$y))
  approxfun(grid, akj(q, grid, mass, h, ...)$dens, yleft = 0, yright = 0, ties = mean)
}
