#' Unconditional quantile regression
#'
#' How a quantile of the whole population would move if everybody's predictor rose a little (Firpo,
#' Fortin and Lemieux 2009). [rq()] answers another question: how the quantile differs between rows
#' that are alike in the other predictors. For a dummy, the coefficient is the effect of a small
#' rise in its share, per unit of share. For the effect of treating all, see [rq_treatment()].
#'
#' The fit is least squares of the recentred influence function (RIF) \eqn{q + (\tau - [y \le q]) /
#' f(q)}, where \eqn{q} is the sample quantile and \eqn{f} a normal kernel density. The default
#' errors, `se = "influence"`, allow for the estimation of both; those of plain least squares can be
#' half the true size. `se = "boot"` repeats every step. `vignette("distributions")` reports the
#' coverage.
#'
#' The bandwidth is Silverman's, as in [bw.nrd0()], or narrower where the response is locally
#' tighter than its overall spread, as at the low end of incomes or at one of two modes. Among
#' large heaps it is at least 0.6 of their spacing, and the kernel smooths the indicator too, so
#' that the effect is near that on the response before rounding. Smaller ties are shared between the
#' two sides of the quantile, so nothing hinges on whether one writes `<` or `<=`. A level is `NA`
#' on a mass point that is not due to rounding: a floor, a cap or a lone spike.
#'
#' @inheritParams rq_treatment
#' @inheritParams rq
#' @param formula A model formula. Fixed effects follow a bar, as in `y ~ x | id + year`. The errors
#'   are then clustered by the first of them, unless `cluster` says otherwise.
#' @param bandwidth `NULL`, or the kernel's standard deviation: one number, or one for each level.
#' @return An estimate with the methods of [rq_treatment()], and each level's `quantiles`, `density`
#'   and `bandwidth`.
#' @references Firpo, S., Fortin, N. M. and Lemieux, T. (2009). Unconditional quantile regressions.
#'   *Econometrica*, 77, 953-973.
#' @seealso [rq_decompose()], and `vignette("distributions")`.
#' @examples
#' summary(rq_unconditional(log(foodexp) ~ log(income), 1:3 / 4, engel))
#' rq_unconditional(weight ~ Time | Chick, c(0.5, 0.9), ChickWeight)
#' @export
rq_unconditional <- function(formula, tau = 0.5, data, subset, weights, na.action, contrasts = NULL,
                             bandwidth = NULL, ..., cluster = NULL, lag = NULL, counts = FALSE) {
  refuse_dots(...)
  levels <- open_levels(tau)
  if (!is.null(bandwidth)) {
    if (!length(bandwidth) %in% c(1L, length(tau))) {
      stop_argument(bandwidth, "bandwidth", "one number, or one for each level")
    }
    bandwidth <- vapply(bandwidth, check_number, 0, 0, open = TRUE, name = "bandwidth")
    bandwidth <- rep_len(bandwidth, length(tau))[match(levels, tau)]
  }
  data <- if (!missing(data)) data
  design <- if (has_bar(formula)) {
    panel_design(match.call(), parent.frame(), formula, data)
  } else {
    model_design(match.call(), parent.frame(), formula, data)
  }
  refuse_offset(design)
  terms <- design$names[is.null(design$groups) | design$assign > 0L]
  fit <- new_estimate(
    design, rep(NA_real_, length(terms) * length(levels)), terms, levels, "tauline_unconditional",
    formula = design$formula %||% plain_formula(design$terms), groups = design$groups
  )
  fit <- with_dependence(fit, lag, counts)
  found <- unconditional_levels(fit, estimate_rows(fit, design = design), levels, bandwidth)
  fit$coefficients[] <- found$coefficients
  field <- function(name) vapply(found$kernels, `[[`, 0, name)
  fit[c("quantiles", "bandwidth")] <- list(field("quantile"), field("bandwidth"))
  fit[c("kernels", "density")] <- found[c("kernels", "density")]
  fit
}

unconditional_regressors <- function(fit, rows) {
  if (is.null(fit[["groups"]])) {
    return(rif_regressors(rows))
  }
  rows$x <- rows$x[, rows$assign > 0L, drop = FALSE]
  project <- group_projection(lapply(fit[["groups"]], in_use, fit), rows$shares / max(rows$shares))
  rif_regressors(rows, function(v) project(v)$residuals)
}

unconditional_levels <- function(fit, rows, tau, bandwidth) {
  regressors <- unconditional_regressors(fit, rows)
  kernels <- rif_kernels(sample_law(subpopulation(rows, 1)), tau, bandwidth)
  found <- do.call(cbind, lapply(rif_regressions(rows, regressors, kernels), function(level) {
    c(level$density, level$coefficients)
  }))
  found[, vapply(kernels, `[[`, NA, "on_atom")] <- NA
  coefficients <- replace(found[-1L, , drop = FALSE], !regressors$free, NA)
  list(coefficients = coefficients, density = found[1L, ], kernels = kernels)
}

#' @export
declared_traits.tauline_unconditional <- function(fit) {
  grouped <- !is.null(fit[["groups"]])
  notes <- function(fit) {
    lapply(fit$kernels, function(kernel) c(rif_notes(kernel), if (grouped) effects_note(fit)))
  }
  new_traits(
    list(influence = unconditional_errors, boot = refit_errors), unconditional_refit,
    cluster = if (grouped) first_groups, notes = notes, residuals = NULL, linear = FALSE,
    observed = FALSE, absorbed = grouped, restrictions = grouped_restrictions
  )
}

#' @export
fit_design.tauline_unconditional <- function(fit, ...) {
  rows <- estimate_rows(fit)
  rows$x <- some_columns(rows$x, is.null(fit[["groups"]]) | rows$assign > 0L)
  rows
}

unconditional_errors <- function(fit, dependence) {
  rows <- estimate_rows(fit, dependence$counts)
  regressors <- unconditional_regressors(fit, rows)
  size <- 1 / sum(rows$shares * rows$single)
  # Effects use up residuals, except those whose groups the clusters hold whole.
  absorbed <- vapply(fit[["groups"]], function(groups) {
    codes <- first_appearance(in_use(groups, fit))
    within <- function(clusters) max(crossed_codes(codes, clusters)) == max(codes)
    if (any(vapply(dependence$clusters, within, NA))) 0 else max(codes)
  }, 0)
  inflation <- 1 / sqrt(max(1 - sum(absorbed) / repeated_rows(fit, dependence), 0.01))
  ends <- range(rows$y)
  own <- seq_len(ncol(regressors$z))
  levels <- rif_regressions(rows, regressors, fit$kernels)
  squares <- rows$shares * rows$single
  is_independent <- is.null(dependence$sums)
  influence <- function(k) {
    findings <- c(
      tail_finding(fit[["tau"]][k], size, length(own), ends - fit$kernels[[k]]$quantile),
      if (length(own) + sum(absorbed) >= length(rows$y) && !dependence$counts) perfect_finding()
    )
    # A density that came out too high shrinks the estimate and its error alike, so the error is
    # taken at a density lower by its own deviation, and by its bias under a normal law.
    deviation <- (2 * sqrt(pi) * size * fit$bandwidth[k] * fit$density[k])^-0.5
    bias <- (0.9 * size^-0.2)^2 / 2 * max(qnorm(fit[["tau"]][k])^2 - 1, 0)
    map <- levels[[k]]$map / max(1 - deviation - bias, 0.5, na.rm = TRUE)
    map[, own] <- inflation * map[, own]
    if (is_independent) { # then the terms' Gram matrix is all that is needed
      middle <- levels[[k]]$terms(squares)
      return(list(map = map, bread = diag(ncol(map)), middle = middle, findings = findings))
    }
    mapped(mean_influence(levels[[k]]$terms(), rows$weights, dependence, findings = findings), map)
  }
  joint <- function() rows_gram(lapply(levels, function(level) level$terms()), squares)
  list(label = "influence functions", influence = influence, middle = if (is_independent) joint)
}

unconditional_refit <- function(fit) {
  rows <- estimate_rows(fit)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    bandwidth <- if (identical(tau, fit[["tau"]])) fit$bandwidth
    unconditional_levels(fit, with_shares(rows, multipliers), tau, bandwidth)$coefficients
  }
}
