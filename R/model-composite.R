#' Composite quantile regression
#'
#' Fits several levels with one set of slopes and an intercept for each, by minimising the weighted
#' sum of their losses (Koenker 1984; Zou and Yuan 2008). When the predictors only shift the
#' response, the slopes are nearly as precise as least squares under normal errors, and far more
#' precise under heavy tails.
#'
#' @inheritParams rq
#' @param tau,taus Numeric vector of levels.
#' @param tau_weights Numeric vector: the weight of each level. The default is equal weights.
#' @param weights For `rq_composite()`, the rows' weights as in [rq()]. For `rq.fit.hogg()`, the
#'   levels' weights.
#' @param R,r Optional constraints \eqn{R b \ge r}, where b is the intercepts and then the slopes.
#' @param x Numeric matrix of predictors, without an intercept.
#' @param y Numeric vector: the response.
#' @param beta,eps As in [rq.fit.fnc()]: neither changes the fit, which is exact.
#' @return `rq_composite()` gives a fit with the usual methods, whose slopes are the same at every
#'   level. `rq.fit.hogg()` gives a list of `coefficients` (the intercepts, then the slopes), `rho`
#'   (the weighted loss), `nit` and `flag`, which is 0.
#' @seealso [qrisk()]
#' @examples
#' fit <- rq_composite(stack.loss ~ ., tau = 1:3 / 4, data = stackloss)
#' fit
#' summary(fit)[[2]]
#'
#' rq.fit.hogg(as.matrix(stackloss[1:3]), stack.loss)$coefficients
#' @export
rq_composite <- function(formula, tau = 1:9 / 10, data, subset, weights, na.action,
                         tau_weights = NULL, R = NULL, r = NULL, contrasts = NULL,
                         cluster = NULL, lag = NULL, counts = FALSE) {
  levels <- fit_levels(tau)
  tau_weights <- check_level_weights(tau_weights, tau, levels)
  design <- model_design(match.call(), parent.frame(), formula, if (!missing(data)) data)
  if (attr(design$terms, "intercept") == 0L) {
    stop_tauline("formula", "`formula` must keep its intercept: each level has its own.")
  }
  names <- c(level_labels(levels), design$names[-1L])
  constraints <- if (asks_constraints(R = R, r = r)) check_constraints(R, r, length(names), names)
  found <- composite_by_level(design, levels, tau_weights, constraints)
  fit <- solved_fit(
    design, found, levels, c("tauline_composite", rq_classes(levels)),
    method = "br", tau_weights = tau_weights, constraints = constraints
  )
  with_dependence(fit, lag, counts)
}

#' @export
declared_traits.tauline_composite <- function(fit) {
  new_traits(
    list(sandwich = composite_errors, boot = refit_errors),
    refit = composite_refit, notes = composite_notes, pseudo_r2 = pseudo_r2
  )
}

# Level k's coefficients are A_k theta, and its loss has the Hessian H_k. Were the levels fitted
# apart and off by e_k, theta would be off by (sum v_k A_k' H_k A_k)^-1 sum v_k A_k' H_k e_k.
composite_errors <- function(fit, dependence) {
  m <- length(fit[["tau"]])
  if (m == 1L) {
    return(constrained_errors(fit, dependence))
  }
  label <- "composite kernel sandwich"
  found <- linear_sandwich(fit, dependence, label, function(design, level, k) {
    score <- check_scores(level$residuals, level$tau)
    level$pull <- -column_totals(design$x, times(score, design$mass))[design$free]
    influence <- check_influence(design, level, dependence, misfit = FALSE)
    replace(influence, c("score", "tau", "move"), list(score, NULL, NULL))
  })
  c(found, list(count = m, combine = function(levels) composite_weights(levels, fit)))
}

# The whitening is triangular and the intercept comes first, so whitened slopes are shared too.
composite_weights <- function(levels, fit) {
  m <- length(levels)
  basis <- levels[[1L]]$map
  r <- ncol(basis)
  picks <- lapply(seq_len(m), function(k) some_rows(diag(m + r - 1L), c(k, m + seq_len(r - 1L))))
  pulls <- Map(levels, picks, fit[["tau_weights"]], f = function(level, pick, weight) {
    weight * crossprod(pick, invert_hessian(symmetric_part(level$bread))$bread)
  })
  inverse <- invert_hessian(Reduce(`+`, Map(`%*%`, pulls, picks)))$bread
  to_levels <- do.call(rbind, lapply(picks, function(pick) basis %*% pick))
  lapply(pulls, function(pull) to_levels %*% inverse %*% pull)
}

# Other levels share the fit's slopes.
composite_refit <- function(fit) {
  used <- fit_design(fit)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    drawn <- reweighted(used, multipliers)
    found <- composite_by_level(drawn, fit[["tau"]], fit[["tau_weights"]], fit[["constraints"]])
    b <- found$coefficients
    if (identical(tau, fit[["tau"]])) {
      return(b)
    }
    slopes <- b[-1L, 1L]
    left <- c(used$y - design_product(used$x, c(0, slopes)))
    rbind(weighted_quantile(left, tau, drawn$weights), matrix(slopes, length(slopes), length(tau)))
  }
}

composite_notes <- function(fit) {
  b <- coef_by_level(fit)
  binding <- binding_notes(fit[["constraints"]], as.matrix(c(b[1L, ], b[-1L, 1L])))
  c("All levels share their slopes.", binding[[1L]])
}

composite_by_level <- function(design, tau, tau_weights, constraints) {
  m <- seq_along(tau)
  found <- native_fit_stack(
    design$x[, -1L, drop = FALSE], design$y, tau, design$weights, tau_weights, TRUE,
    dense_constraints(constraints)
  )
  slopes <- matrix(found$coefficients[-m], ncol(design$x) - 1L, length(m))
  list(coefficients = rbind(found$coefficients[m], slopes), residuals = found$residuals)
}

#' @rdname rq_composite
#' @export
rq.fit.hogg <- function(x, y, taus = c(0.1, 0.3, 0.5), weights = c(0.7, 0.2, 0.1), R = NULL,
                        r = NULL, beta = NULL, eps = NULL) {
  ignore_tuning(eps, beta = beta)
  x <- check_design_matrix(x)
  y <- check_response_vector(y, nrow(x))
  taus <- check_levels(taus, open = TRUE)
  weights <- check_level_weights(weights, seq_along(taus), taus, "weights")
  if (!all_finite(x, y)) stop_not_finite_entry(list(y = y, x = x))
  constraints <- if (asks_constraints(R = R, r = r)) check_constraints(R, r, length(taus) + ncol(x))
  found <- native_fit_stack(x, y, taus, NULL, weights, TRUE, dense_constraints(constraints))
  list(coefficients = found$coefficients, rho = found$loss, nit = found$iterations, flag = 0L)
}
