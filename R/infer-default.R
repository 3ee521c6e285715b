# The default influence of every estimator that minimises the check loss, once it is linearised.
# src/infer/bread.h computes its bread, and vignette("standard-errors") derives it.

# The vignette explains these, and bench/ablation.R shows what each stage is worth.
bread_settings <- list(
  # The kernel. A row whose norm is r times the mean gets r^-remote_power times the usual `width`,
  # which is in Hall-Sheather bandwidths for the rows per column.
  hall_sheather = TRUE, width = 1.4, remote_power = 1 / 3, rounds = 8L, borrow = 0,
  # A row's density is multiplied by (1 - leverage)^(discount + tail_discount |2 tau - 1|).
  discount = 0.3, tail_discount = 1.4, least_discount = 0.1,
  # Secants are tried along the flattest axes on which v, the effective rows times tau (1 - tau), is
  # small, if the columns are few; and always if one response holds a share of the kernel.
  secant_axes = 4L, secant_rows = 200, secant_columns = 40L, secant_heap = 0.05,
  # The pull is secant_pull / (1 + (caution + tail_caution |2 tau - 1|) / sqrt(v)) deviations.
  secant_pull = 2, caution = 0.4, tail_caution = 1,
  # A secant counts in full from 1 + secant_ramp tangents, and for at most 1 + secant_limit sqrt(v).
  secant_ramp = 0.6, secant_margin = 1.1, secant_limit = 1.25,
  # A row lies far out if it has this leverage, and this multiple of the mean.
  remote_leverage = 0.1, remoteness = 30,
  misfit_threshold = 2, # in standard deviations
  percentile_heap = 0.2 # the share of the kernel from which one response calls for percentiles
)

#' One level of a linear quantile regression, as src/infer/equations.h takes it
#' @param response Double vector in which ties show as equal values.
#' @param pull `NULL`, or the pull under which `residuals` are those of a minimum.
#' @noRd
check_level <- function(residuals, response, tau, pull = NULL) {
  list(tau = tau, residuals = residuals, response = response, pull = pull, design_effect = 1)
}

#' The same after solving the regression again, for an estimate that does not minimise its loss
#' @noRd
solved_level <- function(design, residuals, response, tau) {
  x <- some_columns(design$x, design$free)
  check_level(native_fit(x, residuals, tau, design$mass, drop = TRUE)$residuals, response, tau)
}

#' @param design A `whitened_rows()`.
#' @param level A `check_level()`.
#' @param hs Flag: Hall and Sheather's bandwidth, rather than Bofinger's?
#' @param misfit Flag: allow for a plane that only approximates the quantile?
#' @param borrow Number: the share of each row's density that is replaced by the mean of them all.
#' @param ... `widest` and `tail` of `native_check_bread()`.
#' @return An influence, with the `kernel` that `native_check_bread()` gives.
#' @noRd
check_influence <- function(design, level, dependence, hs = TRUE, misfit = TRUE,
                            borrow = 0, ...) {
  tau <- level$tau
  sums <- if (!is.null(dependence$sums)) dependence$sums(design, check_scores(level$residuals, tau))
  if (!is.null(sums)) {
    trace <- function(s) sum(if (is.null(dependence$gram)) s^2 else diag(dependence$gram(s)))
    total <- sum(dependence$factors * vapply(sums, trace, 0))
    level$design_effect <- max(1, total / (length(design$columns) * tau * (1 - tau)))
  }
  settings <- replace(bread_settings, c("hall_sheather", "borrow"), list(check_flag(hs), borrow))
  found <- native_check_bread(design, level, settings, misfit && is.null(sums), ...)
  if (!is.null(dependence$clusters)) {
    power <- discount_power(tau)
    sums <- without_own_pull(sums, dependence, design, found, found$inverse, power)
  }
  bread <- if (is.null(found$misfit)) found$bread else found$bread %*% found$misfit
  influence <- new_influence(
    design, bread, NULL, tau, sums,
    c(level_findings(design, level, found$heap, zeros = found$zeros), flat_finding(found$flat)),
    sandwich_extras(design, found$inverse, sum(found$density) / design$size),
    function(pulls) bounded_moves(design, level, pulls)
  )
  c(influence, list(kernel = found, residuals = level$residuals))
}

discount_power <- function(tau) {
  bread_settings$discount + bread_settings$tail_discount * abs(2 * tau - 1)
}

#' The default's kernel alone, for weighting the rows by their densities
#' @return Each row's mass times its density, which is kept just above zero.
#' @noRd
kernel_weights <- function(design, level, kernel = NULL) {
  kernel_only <- replace(bread_settings, c("secant_axes", "remoteness"), list(0L, Inf))
  kernel <- kernel %||% native_check_bread(design, level, kernel_only, misfit = FALSE)
  floor <- if (length(kernel$rows) > 0L) 1e-6 * sum(kernel$density) / design$size else 1
  weights <- times(rep(floor, length(level$residuals)), design$mass)
  replace(weights, kernel$rows, weights[kernel$rows] + kernel$density)
}

#' @param density Double vector: each row's density at its quantile.
#' @noRd
density_influence <- function(design, level, density) {
  inverse <- invert_curvature(design, density)
  scale <- sum(times(density / (design$weights %||% 1), design$counts)) / design$n / design$unit
  new_influence(
    design, inverse$bread, check_scores(level$residuals, level$tau), level$tau,
    findings = flat_finding(inverse$flat),
    extras = if (!is_sparse(design$x)) sandwich_extras(design, inverse$bread, scale)
  )
}

#' What quantreg adds under `covariance = TRUE`
#' @param scale Number: the mean density of the residuals times their weights.
#' @noRd
sandwich_extras <- function(design, inverse, scale) {
  design <- design[c("basis", "triangle", "unit", "free")]
  force(list(inverse, scale))
  function() {
    gram <- crossprod(backsolve(design$triangle, diag(design$unit, ncol(inverse))))
    list(
      Hinv = congruent(design$basis, inverse) / design$unit,
      J = `dimnames<-`(padded(gram, design$free), rep(list(names(design$free)), 2L)), scale = scale
    )
  }
}

#' Powell's uniform kernel, for designs with too many columns for the default's
#'
#' The rows that are fitted exactly count in full. With this kernel that makes the Hessian of the
#' slopes right for groups of any size, even two rows. It is kept just above zero.
#' @param widening Number: a factor for the bandwidth.
#' @noRd
uniform_density <- function(design, level, widening = 1) {
  distance <- abs(level$residuals)
  off <- distance > 0
  if (!any(off)) {
    return(rep(1, length(off)))
  }
  tau <- level$tau
  h <- min(level_bandwidth(tau, design$n / length(design$columns)), 0.9 * min(tau, 1 - tau))
  reach <- weighted_quantile(distance[off], min(2 * h * widening, 1), design$mass[off])
  ((distance <= reach) + 1e-8) / (2 * reach)
}
