#' Quantile regression for longitudinal data
#'
#' Koenker's (2004) model: each level has its own coefficients, and each individual has one effect
#' that shifts all of its quantiles. The fit minimises
#' \deqn{\sum_k v_k \sum_{i,t} w_{it} \rho_{\tau_k}(y_{it} - \alpha_i - x_{it}'\beta_k) +
#'   \lambda \sum_i |\alpha_i|.}
#' The penalty shrinks the effects, which helps when individuals have few rows, and identifies
#' predictors that are constant within individuals. At `lambda = 0` the effects are free, and those
#' predictors take as much of them as a median regression can.
#'
#' `summary()` bootstraps whole individuals. `predict()` gives a new individual the effect 0.
#' For the package rqpd's `lambda`, use half of it here.
#'
#' @param formula A formula such as `y ~ x | id`, with the individuals after the bar.
#' @param tau Numeric vector of levels.
#' @inheritParams rq
#' @param lambda Number, not negative: the penalty on the effects.
#' @param tau_weights Numeric vector: the weight \eqn{v_k} of each level. The default gives them
#'   equal weights that sum to 1.
#' @return A fit with the usual methods; [fixed_effects()] extracts the effects.
#' @references Koenker, R. (2004). Quantile regression for longitudinal data. *Journal of
#'   Multivariate Analysis*, 91, 74-89.
#' @examples
#' fit <- rq_panel(log(weight) ~ Time + Diet | Chick, data = ChickWeight)
#' fit
#' head(fixed_effects(fit)$Chick)
#' summary(fit, R = 20)[[2]]
#' @export
rq_panel <- function(formula, tau = c(0.25, 0.5, 0.75), data, subset, weights, na.action,
                     lambda = 1, tau_weights = NULL, contrasts = NULL, cluster = NULL, lag = NULL,
                     counts = FALSE) {
  levels <- fit_levels(tau)
  tau_weights <- check_level_weights(tau_weights, tau, levels)
  lambda <- check_number(lambda, 0)
  design <- panel_design(match.call(), parent.frame(), formula, if (!missing(data)) data)
  if (length(design$groups) != 1L) {
    stop_tauline(
      "formula", "`rq_panel()` takes one variable after the bar, not ",
      listed(names(design$groups)),
      ". Put the others before it as factors, or use `rq()`."
    )
  }
  found <- solve_panel(design, levels, tau_weights, rep(lambda, nlevels(design$groups[[1L]])))
  fit <- solved_fit(
    design, found, levels, c("tauline_panel", "tauline_grouped", rq_classes(levels)),
    method = "sfn", formula = design$formula, effect_terms = design$effects, groups = design$groups,
    effects = `names<-`(list(as.matrix(found$effects)), names(design$groups)), lambda = lambda,
    tau_weights = tau_weights,
    edf = as.integer(colSums(!is.na(found$coefficients)) + sum(found$effects != 0))
  )
  with_dependence(fit, lag, counts)
}

#' @param design List of `x`, `y`, `weights` and `groups`.
#' @param lambda Double vector: each individual's penalty.
#' @noRd
solve_panel <- function(design, tau, tau_weights, lambda) {
  n <- length(design$y)
  m <- length(tau)
  weights <- design$weights %||% rep(1, n)
  basis <- orthonormal_basis(design$x * (weights > 0))
  x <- design$x %*% basis
  individuals <- group_indicators(design$groups)
  count <- individuals$p
  penalties <- sparse_design(seq_len(count), seq_len(count), NULL, count, count)
  z <- bind_entries(down = FALSE, across = TRUE, list(
    bind_entries(c(rep(list(individuals), m), list(penalties)), down = TRUE, across = FALSE),
    bind_entries(rep(list(matrix_entries(x)), m), down = TRUE, across = TRUE)
  ))
  slopes <- bind_slopes(
    row_slopes(rep(tau, each = n), rep(tau_weights, each = n) * weights),
    list(lo = -lambda, hi = lambda)
  )
  found <- solve_sparse(z, c(rep(design$y, m), numeric(count)), slopes, ordered = FALSE)
  coordinates <- matrix(found$coefficients[-seq_len(count)], ncol = m)
  coordinates[is.na(coordinates)] <- 0
  effects <- -found$residuals[n * m + seq_len(count)]
  if (all(lambda == 0)) {
    shift <- between_shift(x, individuals, weights, effects)
    effects <- shift$effects
    coordinates <- coordinates + shift$coordinates
  }
  list(
    coefficients = basis_coefficients(basis, coordinates), effects = effects,
    residuals = matrix(found$residuals[seq_len(n * m)], n)
  )
}

# Free effects can trade places with whatever is constant within individuals. This picks the
# smallest ones in the L1 norm, as a vanishing penalty would.
between_shift <- function(x, individuals, weights, effects) {
  used <- as.double(weights > 0)
  means <- native_sparse_project(individuals, x, used)
  within <- svd(means$residuals * used, nu = 0L, nv = ncol(x))
  constant <- within$v[, within$d <= 1e-9 * sqrt(nrow(x)), drop = FALSE]
  present <- as.double(sparse_totals(individuals, used) > 0)
  found <- native_fit(means$coefficients %*% constant, effects, 0.5, present, drop = TRUE)
  list(effects = found$residuals * present, coordinates = c(constant %*% found$coefficients))
}

#' @export
predict_by_level.tauline_panel <- function(fit, design) {
  effects <- c(0, fit[["effects"]][[1L]])[design$codes[[1L]] + 1L]
  labelled_values(design_product(design$x, coef_by_level(fit)) + effects, fit, design)
}

#' @export
declared_traits.tauline_panel <- function(fit) {
  grouped_traits(list(boot = refit_errors), panel_refit, panel_planes)
}

panel_refit <- function(fit) {
  solve <- panel_solver(fit)
  function(multipliers = NULL, tau = fit[["tau"]]) solve(multipliers, tau)$coefficients
}

# An individual's penalty is resampled with its rows.
panel_solver <- function(fit) {
  data <- fit_design(fit)
  individuals <- group_indicators(data$groups)
  counts <- pmax(sparse_totals(individuals, rep(1, individuals$n)), 1)
  function(multipliers, tau = fit[["tau"]]) {
    shares <- sparse_totals(individuals, as.double(multipliers %||% rep(1, individuals$n))) / counts
    solve_panel(reweighted(data, multipliers), tau, fit[["tau_weights"]], fit[["lambda"]] * shares)
  }
}

# The effects are shared by all levels, so the ends of an interval keep those of the fit.
panel_planes <- function(fit) {
  solve <- panel_solver(fit)
  data <- fit_design(fit)
  grouped_planes(fit, rank = ncol(data$x), function(multipliers = NULL, tau) {
    effects <- solve(multipliers)$effects
    left <- data$y - effects[data$groups[[1L]]]
    weights <- times_weights(data$weights, multipliers)
    found <- native_fit(data$x, left, tau, weights, residuals = FALSE)
    list(coefficients = found$coefficients, effects = list(as.matrix(effects)))
  })
}
