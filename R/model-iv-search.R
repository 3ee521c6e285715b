# Inverse quantile regression at one level. `problem` is an iv_problem(), `effect` the treatments'
# coefficients, and gamma the instruments' in the regression of y - d'effect on controls and them.

untreated <- function(problem, effect) problem$y - drop(design_product(problem$d, effect))

inverse_fit <- function(problem, tau, effect) {
  found <- native_fit(problem$xz, untreated(problem, effect), tau, problem$weights, drop = TRUE)
  gamma <- found$coefficients[problem$z]
  list(effect = effect, gamma = replace(gamma, is.na(gamma), 0), residuals = found$residuals)
}

#' How gamma varies
#' @param kernel As for `kernel_weights()`.
#' @return A list: the rows' `weights` in the `hessian` of `xz`; `net`, the combinations of its
#'   columns whose products with the scores are gamma's error; `precision`, the inverse covariance
#'   of gamma for independent rows; and `slope`, its fall for a unit of each effect.
#' @noRd
iv_slopes <- function(problem, residuals, tau, kernel = NULL) {
  weights <- kernel_weights(problem$design, check_level(residuals, problem$y, tau), kernel)
  hessian <- native_basis_gram(problem$xz, weights)
  net <- invert_hessian(hessian)$bread[, problem$z, drop = FALSE]
  variance <- tau * (1 - tau) * native_basis_gram(problem$xz, problem$design$squares, net)
  list(
    weights = weights, hessian = hessian, net = net, precision = invert_hessian(variance)$bread,
    slope = crossprod(net, crossprod(problem$xz, weights * problem$d))
  )
}

wald_of <- function(gamma, precision) sum(gamma * (precision %*% gamma))

with_slopes <- function(problem, tau, point) {
  point$slopes <- iv_slopes(problem, point$residuals, tau)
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
    # Where gamma is nearly flat the step has no bound, so it may span at most half the response.
    step <- step * min(1, 0.5 / relative_span(problem, step), na.rm = TRUE)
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

#' The range of what an effect adds to the response, over the range of the response
#' @noRd
relative_span <- function(problem, effect) {
  diff(range(design_product(problem$d, effect))) / diff(range(problem$y))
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
#' @noRd
iv_score <- function(problem, tau, effect, dependence = NULL) {
  y <- untreated(problem, effect)
  found <- native_fit(problem$x, y, tau, problem$weights, dual = TRUE, drop = TRUE)
  slopes <- iv_slopes(problem, found$residuals, tau)
  precision <- slopes$precision
  if (!is.null(dependence$sums)) {
    net <- replace(problem$design, "basis", list(slopes$net))
    sums <- dependence$sums(net, found$dual / problem$weights %||% 1)
    precision <- invert_hessian(score_covariance(list(list(sums = sums)), dependence))$bread
  }
  wald_of(crossprod(slopes$net, crossprod(problem$xz, found$dual)), precision)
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
  start <- two_stage_effect(problem)
  start <- start * min(1, 1 / relative_span(problem, start), na.rm = TRUE)
  point <- iv_descend(problem, tau, start)
  spare <- length(problem$z) - ncol(problem$d)
  if (point$removable < 0.1 && point$wald < qchisq(0.9, spare) + 0.1) {
    return(off_plateau(problem, tau, point))
  }
  if (ncol(problem$d) == 1L) {
    error <- 1 / sqrt(wald_of(point$slopes$slope, point$slopes$precision))
    effects <- line_of_effects(problem, point$effect, error)
    effects <- effects[-c(1L, length(effects))]
    scores <- vapply(effects, function(effect) iv_score(problem, tau, effect), 0)
    other <- iv_descend(problem, tau, effects[which.min(scores)])
    fits_better <- iv_score(problem, tau, other$effect) < iv_score(problem, tau, point$effect)
    if (fits_better) point <- other
  }
  off_plateau(problem, tau, point)
}

#' Bring an effect that is beyond the response's range back to the nearest that fits as well
#'
#' Once an effect has moved all the treated rows past the plane, a larger one changes nothing. A
#' statistic within 1 of the least is no worse: that is one standard error.
#' @noRd
off_plateau <- function(problem, tau, point) {
  if (!isTRUE(relative_span(problem, point$effect) > 0.5)) {
    return(point)
  }
  allowed <- iv_score(problem, tau, point$effect) + if (point$removable < 0.1) 1e-6 else 1
  at <- function(span) point$effect * span / relative_span(problem, point$effect)
  spans <- 0.5 * 1.25^(0:80)
  for (span in spans[spans < relative_span(problem, point$effect)]) {
    if (iv_score(problem, tau, at(span)) <= allowed) {
      return(c(with_slopes(problem, tau, inverse_fit(problem, tau, at(span))), point["removable"]))
    }
  }
  point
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
