#' Penalised fits with quantreg's interface
#'
#' The fitters behind `rq(method = "lasso")` and `rq(method = "scad")`. They keep quantreg's
#' convention: the summed check loss plus **half** of \eqn{\sum_j \lambda_j |b_j|}, on columns that
#' are not standardised. The solver is that of [rq_path()], so zeros are exact.
#'
#' SCAD's slope is that of the lasso up to \eqn{|b_j| = \lambda_j}, and falls evenly to zero at
#' `alpha` times that. Weighted lassos are solved until their weights settle.
#'
#' `LassoLambdaHat()` gives the pivotal rule of Belloni and Chernozhukov (2011) in this convention:
#' twice `C` times the `alpha` quantile of the largest standardised score, times each column's
#' spread. A constant column gets 0, and the others are then centred. The simulation leaves R's
#' random stream alone.
#'
#' The penalty pulls the coefficients towards zero, so no interval about them covers, and by default
#' `summary()` and `confint()` give none. For intervals that cover, use [rq_effect()].
#' `se = "boot"` bootstraps the penalised fit, which describes its stability.
#'
#' @inheritParams rq.fit
#' @param x,X Numeric matrix, dense or sparse, with a first column of ones if you want an intercept.
#' @param tau Number from 0 to 1: the level. [rq()] takes several.
#' @param lambda Numeric vector with a penalty for each column, none negative; or one number for all
#'   columns but the first. `NULL` uses `LassoLambdaHat()`.
#' @param alpha Number. For SCAD, its concavity, above 1. For `LassoLambdaHat()`, the chance that
#'   the penalty keeps out every column of no effect.
#' @param start String: start from the unpenalised fit, `"rq"`, or from the `"lasso"`.
#' @param beta A tuning constant of quantreg's solver, which draws a warning.
#' @param R Whole number: the number of simulations.
#' @param C Number that multiplies the penalty.
#' @return The fitters give a list with `coefficients`, `residuals`, `fitted.values`, `tau`,
#'   `lambda` (one for each column) and `edf`, the number of coefficients that are not zero.
#'   `LassoLambdaHat()` gives a `lambda`.
#' @inherit rq_path references
#' @examples
#' coef(rq(mpg ~ ., data = mtcars, method = "lasso", lambda = 10))
#' coef(rq(mpg ~ ., data = mtcars, method = "scad", lambda = 2))
#' LassoLambdaHat(model.matrix(mpg ~ wt + hp, mtcars))
#'
#' x <- model.matrix(mpg ~ wt + qsec + drat, mtcars)
#' rq.fit.lasso(x, mtcars$mpg, lambda = 5)$coefficients
#' rq.fit.scad(x, mtcars$mpg, lambda = 2)$coefficients
#' @export
rq.fit.lasso <- function(x, y, tau = 0.5, lambda = NULL, beta = NULL, eps = NULL, weights = NULL) {
  problem <- classic_problem(x, y, tau, weights, beta, eps)
  lambda <- lambda %||% LassoLambdaHat(problem$x, tau = problem$tau, weights = problem$weights)
  c(classic_fit(problem, lambda), list(class = c("tauline_lasso", "lassorq")))
}

#' @rdname rq.fit.lasso
#' @export
rq.fit.scad <- function(x, y, tau = 0.5, alpha = 3.2, lambda = 1, start = "rq", beta = NULL,
                        eps = NULL, weights = NULL) {
  problem <- classic_problem(x, y, tau, weights, beta, eps)
  alpha <- check_number(alpha, 1, open = TRUE)
  start <- check_choice(start, c("rq", "lasso"))
  fit <- classic_fit(problem, lambda, alpha, start)
  c(fit, list(alpha = alpha, start = start, class = c("tauline_lasso", "scadrq")))
}

#' @rdname rq.fit.lasso
#' @export
LassoLambdaHat <- function(X, R = 1000, tau = 0.5, C = 1, alpha = 0.95, weights = NULL) {
  X <- check_features(X, "X")
  problem <- with_loss(feature_problem(X, numeric(nrow(X)), weights, FALSE), tau, "quantile")
  moments <- native_moments(X, problem$weights)
  problem$intercept <- any(moments$sd == 0 & moments$mean != 0)
  spread <- if (problem$intercept) moments$sd else sqrt(moments$sd^2 + moments$mean^2)
  lambda <- pivotal_lambda(
    problem, new_penalty(spread, standardize = FALSE), check_number(C, 0),
    check_number(alpha, 0, 1), check_count(R)
  )
  setNames(2 * total_weight(problem) * lambda * spread, colnames(X))
}

classic_problem <- function(x, y, tau, weights, beta, eps) {
  ignore_tuning(eps, beta = beta)
  c(feature_problem(x, y, weights, FALSE), tau = single_level(inner_levels(tau)), loss = "quantile")
}

#' @param ... Passed to `classic_step()`.
#' @noRd
classic_fit <- function(problem, lambda, ...) {
  p <- ncol(problem$x)
  lambda <- check_lambda(lambda)
  if (length(lambda) == 1L) lambda <- c(0, rep(lambda, p - 1L))
  if (length(lambda) != p) stop_argument(lambda, "lambda", paste("one number, or", p, "of them"))
  step <- classic_step(problem, lambda, ...)
  residuals <- `dim<-`(step_residuals(problem, step, 1L), c(length(problem$y), 1L))
  list(
    coefficients = setNames(replace(numeric(p), step$active, step$slopes), colnames(problem$x)),
    residuals = residuals, fitted.values = problem$y - residuals, tau = problem$tau,
    lambda = lambda, edf = step$df
  )
}

#' @param alpha,start `NULL` for the lasso, or as in `rq.fit.scad()`.
#' @param draws As for `native_path()`.
#' @noRd
classic_step <- function(problem, lambda, alpha = NULL, start = NULL, draws = NULL) {
  penalty <- new_penalty(
    lambda,
    name = if (is.null(alpha)) "lasso" else "scad", standardize = FALSE, gamma = alpha, knot = 2,
    unshrunk = identical(start, "rq"), summed = TRUE
  )
  native_path(problem, penalty, 1 / 2, draws = draws)
}

#' @export
declared_traits.tauline_lasso <- function(fit) {
  new_traits(list(none = shrunken_errors, boot = lasso_boot), refit = lasso_refit, residuals = NULL)
}

shrunken_errors <- function(fit, dependence) {
  withheld_errors(fit, dependence, paste(
    "The penalty biases the coefficients, so intervals about them would not cover. Use rq_effect()",
    "for intervals, or se = \"boot\" to see how the penalised fit varies."
  ))
}

lasso_boot <- function(fit, dependence, R = 200L, bsmethod = "wxy", mofn = NULL) {
  note <- new_finding("The fit is penalised, so its intervals need not cover. See rq_effect().")
  errors <- refit_errors(fit, dependence, R, bsmethod, mofn)
  c(errors, list(findings = rep(list(note), length(fit[["tau"]]))))
}

lasso_refit <- function(fit) {
  design <- fit_design(fit)
  lambda <- matrix(fit[["lambda"]], ncol = length(fit[["tau"]]))
  batched(function(multipliers, tau = fit[["tau"]]) {
    draws <- times(multipliers, design$weights)
    do.call(rbind, lapply(tau, function(level) {
      nearest <- lambda[, which.min(abs(fit[["tau"]] - level))]
      problem <- list(x = design$x, y = design$y, tau = level, intercept = FALSE, loss = "quantile")
      found <- classic_step(problem, nearest, fit[["alpha"]][1L], fit[["start"]], draws)
      found[-nrow(found), , drop = FALSE]
    }))
  }, fit)
}
