# The density of each row's response at its fitted quantile, by the methods that quantreg names.
# A `problem` has the design `x`, `y`, `weights` (or NULL), the p x m `coef` and the m levels `tau`.

#' Bandwidth for the sparsity of a quantile
#'
#' The half-width, on the scale of probabilities, of the window in which the density at a quantile
#' is estimated.
#'
#' With \eqn{z} the normal quantile at `p` and \eqn{\phi} the normal density, Hall and Sheather's
#' rule is \eqn{n^{-1/3} z_{1-\alpha/2}^{2/3} (1.5 \phi(z)^2 / (2 z^2 + 1))^{1/3}}, and
#' Bofinger's is \eqn{n^{-1/5} (4.5 \phi(z)^4 / (2 z^2 + 1)^2)^{1/5}}.
#'
#' @param p Numeric vector of quantile levels, strictly between 0 and 1.
#' @param n Number: the sample size.
#' @param hs Flag: Hall and Sheather's rule, made for intervals? Otherwise Bofinger's.
#' @param alpha Number: one minus the coverage of the interval, for Hall and Sheather's rule.
#' @return A numeric vector as long as `p`.
#' @examples
#' bandwidth.rq(c(0.5, 0.9), n = 1000)
#' @export bandwidth.rq
bandwidth.rq <- function(p, n, hs = TRUE, alpha = 0.05) {
  p <- check_levels(p, open = TRUE)
  n <- check_number(n, 0, open = TRUE)
  alpha <- check_number(alpha, 0, 1, open = TRUE)
  level_bandwidth(p, n, hs, alpha)
}

level_bandwidth <- function(tau, n, hs = TRUE, alpha = 0.05) {
  z <- qnorm(tau)
  shape <- dnorm(z)^2 / (2 * z^2 + 1)
  critical <- qnorm(1 - alpha / 2)
  if (check_flag(hs)) (1.5 * critical^2 * shape / n)^(1 / 3) else (4.5 * shape^2 / n)^(1 / 5)
}

#' The bandwidth, halved until it stays within 0 and 1
#' @noRd
inner_bandwidth <- function(tau, n, hs = TRUE) {
  h <- level_bandwidth(tau, n, hs)
  h / 2^pmax.int(0, ceiling(log2(h / pmin.int(tau, 1 - tau))))
}

#' Hendricks and Koenker's difference quotients, from fits on both sides of each level
#' @param n Number: the sample size.
#' @return A function of a level's number, which gives a density for each row.
#' @noRd
nid_densities <- function(problem, hs, n) {
  tau <- problem$tau
  h <- inner_bandwidth(tau, n, hs)
  ends <- cbind(pmax.int(tau - h, level_margin / 4), pmin.int(tau + h, 1 - level_margin / 4))
  wanted <- sorted_distinct(c(ends))
  fits <- native_fit(problem$x, problem$y, wanted, problem$weights, residuals = FALSE)
  planes <- replace(fits$coefficients, is.na(fits$coefficients), 0)
  function(k) {
    pair <- match(ends[k, ], wanted)
    rise <- design_product(problem$x, planes[, pair[2L]] - planes[, pair[1L]])
    # A row that lies on both planes rises by nothing but rounding.
    rows <- fits$basis[, pair]
    touched <- native_basis_rows(problem$x, diag(nrow(planes)), rows[!is.na(rows)])
    noise <- 16 * .Machine$double.eps * max(abs(touched) %*% abs(planes[, pair, drop = FALSE]))
    density <- 2 * h[k] / rise
    density[rise <= max(noise, sqrt(.Machine$double.eps) * mean(rise))] <- 0
    `dim<-`(density, NULL)
  }
}

#' Powell's Gaussian kernel, on residuals that are multiplied by their weights
#' @param design A `whitened_rows()`.
#' @noRd
powell_density <- function(design, residuals, tau, hs) {
  n <- design$n
  h <- inner_bandwidth(tau, n, hs)
  u <- times(residuals, design$weights)
  centred <- u - sum(times(u, design$counts)) / n
  deviation <- sqrt(sum(times(centred^2, design$counts)) / (n - 1))
  position <- 1 + (n - 1) * c(0.25, 0.75)
  ranks <- c(rbind(floor(position), ceiling(position)))
  ends <- weighted_quantile(u, (ranks - 0.5) / n, design$counts)
  quartiles <- ends[c(1L, 3L)] + (ends[c(2L, 4L)] - ends[c(1L, 3L)]) * (position %% 1)
  spread <- min(deviation, (quartiles[2L] - quartiles[1L]) / 1.34)
  width <- (qnorm(tau + h) - qnorm(tau - h)) * spread
  times(exp(-0.5 * (u / width)^2) / (sqrt(2 * pi) * width), design$weights)
}

#' One sparsity for all rows: the slope of the sorted residuals next to zero
#' @return A number, `NA` if there are too few residuals.
#' @noRd
iid_sparsity <- function(design, residuals, tau, hs) {
  n <- design$n
  p <- ncol(design$basis)
  u <- times(residuals, design$weights)
  zeros <- sum(times(u == 0, design$counts))
  count <- min(max(p + 1, ceiling(n * level_bandwidth(tau, n, hs))) + 1, n - zeros)
  if (count < 2) {
    return(NA_real_)
  }
  distance <- abs(u)
  reach <- weighted_quantile(distance, (zeros + count - 0.5) / n, design$counts)
  near <- which(distance <= reach & distance > 0)
  near <- near[order(distance[near])]
  nearest <- sort(rep(u[near], pmin(design$counts[near] %||% 1, count))[seq_len(count)])
  rank <- (zeros + seq_len(count)) / (n - p)
  native_fit(cbind(1, rank), nearest, 0.5, residuals = FALSE)$coefficients[2L]
}
