#' Choose one fit of a path
#'
#' Picks a `lambda` or `size` by a rule, and by default refits the chosen columns without a penalty,
#' which undoes the shrinkage. For intervals that allow for the choice, use [rq_effect()].
#'
#' @section Rules:
#' `"bic"` minimises the extended BIC of Chen and Chen (2008), which allows for the number of
#' subsets: \eqn{(n / c) \log(\rho / n) + k \log n + 2 \log {p \choose k}}, for a loss \eqn{\rho}
#' with \eqn{k \le n / 2} of \eqn{p} slopes. The dispersion \eqn{c} is estimated from the residuals,
#' so that a useless column lowers the first term by a chi-squared amount at any level. It is 1 for
#' least squares.
#'
#' `"pivotal"` is the rule of Belloni and Chernozhukov (2011): `multiple` times the `level` quantile
#' of the largest score at the true coefficients. For quantiles it does not depend on `y`. For
#' expectiles the scores are estimated from refits. The simulation leaves R's random stream alone.
#'
#' `"lambda.min"` and `"lambda.1se"`, or `"size.min"` and `"size.1se"`, need the result of
#' [rq_cv()].
#'
#' @param fit Result of [rq_path()], [rq_subset()] or [rq_cv()].
#' @param s String: a rule. Or a number: the `lambda` or `size`. `NULL` means `"bic"`, or the
#'   one-standard-error rule after cross-validation.
#' @param refit Flag: refit the chosen columns without a penalty?
#' @param multiple,level,draws Numbers for the pivotal rule: its safety factor, the chance that it
#'   keeps out every column of no effect, and the number of simulations.
#' @return A path or subset of one step, with the methods of [tauline_steps].
#' @references Chen, J. and Chen, Z. (2008). Extended Bayesian information criteria for model
#'   selection with large model spaces. *Biometrika*, 95, 759-771.
#' @examples
#' x <- matrix(rnorm(200 * 50), 200)
#' path <- rq_path(x, 2 * x[, 1] - x[, 2] + rt(200, 3), tau = 0.75, nlambda = 20)
#' rq_choose(path, "bic")
#' rq_choose(path, "pivotal", refit = FALSE)
#' @export
rq_choose <- function(fit, s = NULL, refit = TRUE, multiple = 1.1, level = 0.9, draws = 500) {
  if (inherits(fit, "tauline_levels")) {
    given <- mget(setdiff(names(match.call())[-1L], "fit"))
    return(each_level(fit, function(one) do.call(rq_choose, c(list(one), given))))
  }
  if (!inherits(fit, c("tauline_steps", "tauline_cv"))) {
    stop_argument(fit, "fit", "the result of rq_path(), rq_subset() or rq_cv()")
  }
  if (length(s) > 1L) stop_argument(s, "s", "one rule or number")
  steps <- if (inherits(fit, "tauline_cv")) fit$fit else fit
  if (identical(s, "pivotal") && inherits(steps, "tauline_path")) {
    s <- pivotal_lambda(
      steps$problem, steps$penalty, check_number(multiple, 0, open = TRUE),
      check_number(level, 0, 1, open = TRUE), check_count(draws, 10L)
    )
  } else if (!all(missing(multiple), missing(level), missing(draws))) {
    stop_tauline("argument", "`multiple`, `level` and `draws` need a path and `s = \"pivotal\"`.")
  }
  steps_at(fit, s %||% if (inherits(fit, "tauline_steps")) "bic", refit)
}

#' The steps that a user's `s` asks for
#' @param s `NULL` for all the steps, or for the usual one after cross-validation.
#' @return A "tauline_steps".
#' @noRd
steps_at <- function(fit, s, refit = FALSE) {
  if (inherits(fit, "tauline_cv")) {
    return(steps_at(fit$fit, validated_choice(fit, s), refit))
  }
  if (is.character(s)) s <- apply_rule(fit, s)
  if (!is.null(s)) fit <- exact_steps(fit, check_lambda(s, "s"))
  if (check_flag(refit) && inherits(fit, "tauline_path")) without_shrinkage(fit) else fit
}

apply_rule <- function(fit, s) {
  if (any(grepl("[.](min|1se)$", s))) {
    stop_tauline("argument", "`s = \"", s[1L], "\"` needs cross-validation. Run `rq_cv()` first.")
  }
  rule <- check_choice(s, c("bic", if (inherits(fit, "tauline_path")) "pivotal"), "s")
  if (rule == "pivotal") {
    return(pivotal_lambda(fit$problem, fit$penalty))
  }
  tuning(fit)[which.min(extended_bic(fit))]
}

# A quantile lasso path jumps from vertex to vertex, so other values are solved, not interpolated.
exact_steps <- function(fit, s) {
  if (all(s %in% tuning(fit))) {
    return(take_steps(fit, match(s, tuning(fit))))
  }
  if (inherits(fit, "tauline_path")) {
    return(path_at(fit$problem, fit$penalty, s))
  }
  size <- check_sizes(s, fit$problem, length(fit$keep))
  take_steps(subsets_at(fit$problem, size, fit$keep, fit$effort), match(s, size))
}

without_shrinkage <- function(fit) {
  for (k in seq_along(fit$a0)) {
    used <- fit$slopes[, k] != 0
    found <- refit_columns(fit$problem, fit$active[used])
    if (fit$problem$intercept) fit$a0[k] <- found$coefficients[1L]
    fit$slopes[used, k] <- found$coefficients[seq_len(sum(used)) + fit$problem$intercept]
    fit$rho[k] <- found$loss
  }
  fit$df <- as.integer(colSums(fit$slopes != 0))
  fit$refitted <- TRUE
  fit
}

#' @return Double vector, one for each step; `Inf` where there are too many slopes.
#' @noRd
extended_bic <- function(fit) {
  n <- rows_with_weight(fit$problem)
  k <- fit$df
  price <- k * log(n) + 2 * lchoose(length(fit$problem$names), k)
  price[k > max(n / 2, min(k))] <- Inf
  # Perfect fits are equals, whatever rounding has left of their losses.
  least <- max(fit$rho * .Machine$double.eps, .Machine$double.xmin)
  misfit <- n * log(pmax(fit$rho, least) / total_weight(fit$problem))
  bic <- misfit + price
  # The dispersion comes from the best step, which in turn depends on it.
  for (round in 1:2) {
    residuals <- step_residuals(fit$problem, fit, which.min(bic))
    bic <- misfit / loss_dispersion(fit$problem, residuals) + price
  }
  bic
}

#' How much n log(loss) falls, on average, when a useless column is added
#' @noRd
loss_dispersion <- function(problem, residuals) {
  tau <- problem$tau
  n <- rows_with_weight(problem)
  weights <- problem$weights %||% rep(1, length(residuals))
  sides <- weights * expectile_weights(residuals, tau)
  sizes <- abs(residuals)
  dispersion <- if (problem$loss == "expectile") {
    n * sum((sides * sizes)^2) / sum(sides) / sum(sides * sizes^2)
  } else {
    h <- min(bandwidth.rq(tau, n), tau, 1 - tau)
    sparsity <- diff(weighted_quantile(residuals, tau + c(-h, h), problem$weights)) / (2 * h)
    fall <- n * tau * (1 - tau) * sparsity / 2 * sum(weights^2) / sum(weights)
    # Ties can make the sparsity collapse, so the loss without its outliers sets a floor.
    cap <- 3 * weighted_quantile(sizes, 0.9, problem$weights)
    max(fall, sum(sides * pmin(sizes, cap)) / 2) / sum(sides * sizes)
  }
  if (isTRUE(dispersion > 0)) dispersion else 1
}
