# Inverse quantile regression at one level. `problem` is an iv_problem(), `effect` the treatments'
# coefficients, and gamma the instruments' in the regression of y - d'effect on controls and them.

untreated <- function(problem, effect) problem$y - drop(design_product(problem$d, effect))

inverse_fit <- function(problem, tau, effect) {
  found <- native_fit(problem$xz, untreated(problem, effect), tau, problem$weights, drop = TRUE)
  gamma <- found$coefficients[problem$z]
  list(effect = effect, gamma = replace(gamma, is.na(gamma), 0), residuals = found$residuals)
}

residual_density <- function(problem, residuals, tau) {
  density <- quantile_pieces(problem$xz, residuals, tau, problem$weights)$curvature
  replace(density, is.na(density), 0)
}

#' How gamma varies
#' @param density Double vector: each row's density at its quantile.
#' @return A list: `precision`, the inverse covariance of gamma; `slope`, its fall for a unit of
#'   each effect; `net`, the instruments net of the controls, whose products with the scores are
#'   gamma's error; and `instruments()`, the combinations of those that the estimate sets to zero.
#' @noRd
iv_slopes <- function(problem, density, tau) {
  weights <- problem$weights %||% 1
  # The floor keeps the Hessian invertible where a group has no row near the plane.
  density <- if (any(density > 0)) density + 1e-6 * mean(density) else density + 1
  hessian <- native_basis_gram(problem$xz, weights * density)
  net <- design_product(problem$xz, invert_hessian(hessian)$bread[, problem$z])
  precision <- invert_hessian(tau * (1 - tau) * crossprod(weights * net))$bread
  slope <- crossprod(net, weights * density * problem$d)
  list(
    precision = precision, slope = slope, net = net,
    instruments = function() net %*% precision %*% slope
  )
}

wald_of <- function(gamma, precision) sum(gamma * (precision %*% gamma))

with_slopes <- function(problem, tau, point) {
  point$slopes <- iv_slopes(problem, residual_density(problem, point$residuals, tau), tau)
  point$wald <- wald_of(point$gamma, point$slopes$precision)
  point
}

#' The least-squares solution of `slope %*% step = target` in the metric `precision`
#' @noRd
metric_solve <- function(slope, precision, target) {
  parts <- eigen(precision, symmetric = TRUE)
  root <- sqrt(pmax(parts$values, 0)) * t(parts$vectors)
  step <- qr.coef(qr(root %*% slope), root %*% target)
  drop(replace(step, is.na(step), 0))
}

two_stage_effect <- function(problem) {
  z <- (problem$weights %||% 1) * problem$xz[, problem$z, drop = FALSE]
  metric_solve(crossprod(z, problem$d), diag(ncol(z)), crossprod(z, problem$y))
}

#' Damped Newton steps on gamma
#' @return An `inverse_fit()` with its `slopes`, `wald`, and `removable`: the part of that
#'   statistic which the effects could still take away.
#' @noRd
iv_descend <- function(problem, tau, effect) {
  point <- with_slopes(problem, tau, inverse_fit(problem, tau, effect))
  negligible <- 1e-9 * typical_size(problem$y - median(problem$y))
  for (iteration in 1:50) {
    precision <- point$slopes$precision
    step <- metric_solve(point$slopes$slope, precision, point$gamma)
    point$removable <- wald_of(point$slopes$slope %*% step, precision)
    better <- if (point$removable > 1e-6) halved_step(problem, tau, point, step)
    if (is.null(better)) break
    # On a mass point the errors shrink with the steps, which would close in on zero for ever.
    if (typical_size(design_product(problem$d, better$effect)) < negligible) {
      return(c(with_slopes(problem, tau, inverse_fit(problem, tau, 0 * effect)), removable = 0))
    }
    # Within a standard error of the answer the slopes no longer change.
    point <- if (point$removable > 1) with_slopes(problem, tau, better) else better
  }
  point
}

halved_step <- function(problem, tau, point, step) {
  for (share in 2^-(0:5)) {
    trial <- inverse_fit(problem, tau, point$effect + share * step)
    trial$wald <- wald_of(trial$gamma, point$slopes$precision)
    if (trial$wald < point$wald) {
      return(c(trial, point[c("slopes", "removable")]))
    }
  }
}

#' The rank-score statistic for `effect`, chi-squared on the instruments however weak they are
#' @param cluster `NULL` or integer codes.
#' @noRd
iv_score <- function(problem, tau, effect, cluster = NULL) {
  y <- untreated(problem, effect)
  found <- native_fit(problem$x, y, tau, problem$weights, dual = TRUE, drop = TRUE)
  slopes <- iv_slopes(problem, residual_density(problem, found$residuals, tau), tau)
  if (is.null(cluster)) {
    return(wald_of(crossprod(slopes$net, found$dual), slopes$precision))
  }
  sums <- rowsum(slopes$net * found$dual, cluster)
  sum(qr.fitted(qr(sums), rep(1, nrow(sums))))
}

#' Values of one effect that are dense near `centre` and reach as far as can matter
#' @param error Number: its standard error.
#' @noRd
line_of_effects <- function(problem, centre, error, count = 41L) {
  natural <- max(sd(problem$y), .Machine$double.eps) / sd(problem$d)
  near <- 3 * min(error, natural, na.rm = TRUE) * tan(pi * (seq_len(count) / (count + 1) - 0.5))
  far <- natural * c(1, 3, 10, 100, 1e4)
  far <- far[far > max(near)]
  sort(centre + c(near, far, -far))
}

#' @param grid `NULL`, or a matrix with a row for each effect to try.
#' @return A list: all the `coefficients`, `wald` and the flag `converged`.
#' @noRd
iv_level <- function(problem, tau, grid = NULL) {
  point <- if (is.null(grid)) iv_search(problem, tau) else iv_grid_search(problem, tau, grid)
  controls <- native_fit(
    problem$x, untreated(problem, point$effect), tau, problem$weights,
    residuals = FALSE, drop = TRUE
  )$coefficients
  list(
    coefficients = replace(rep(NA_real_, problem$p), problem$place, c(controls, point$effect)),
    wald = point$wald, converged = !is.null(grid) || point$removable < 1
  )
}

iv_search <- function(problem, tau) {
  point <- iv_descend(problem, tau, two_stage_effect(problem))
  spare <- length(problem$z) - ncol(problem$d)
  if (ncol(problem$d) > 1L || (point$removable < 0.1 && point$wald < qchisq(0.9, spare) + 0.1)) {
    return(point)
  }
  error <- 1 / sqrt(wald_of(point$slopes$slope, point$slopes$precision))
  effects <- line_of_effects(problem, point$effect, error)
  effects <- effects[-c(1L, length(effects))]
  scores <- vapply(effects, function(effect) iv_score(problem, tau, effect), 0)
  other <- iv_descend(problem, tau, effects[which.min(scores)])
  fits_better <- iv_score(problem, tau, other$effect) < iv_score(problem, tau, point$effect)
  if (fits_better) other else point
}

iv_grid_search <- function(problem, tau, grid) {
  wald <- unlist(lapply_with_progress(seq_len(nrow(grid)), label = "searching", function(g) {
    with_slopes(problem, tau, inverse_fit(problem, tau, grid[g, ]))$wald
  }))
  best <- grid[which.min(wald), ]
  if (any(best == apply(grid, 2L, min) | best == apply(grid, 2L, max))) {
    warn_tauline("grid", "At tau = ", tau, " the best value is at the edge of `grid`. Widen it.")
  }
  list(effect = best, wald = min(wald))
}
