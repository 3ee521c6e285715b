#' Expectile regression
#'
#' Expectiles are to the mean what quantiles are to the median (Newey and Powell 1987). The fit
#' minimises \eqn{\sum_i w_i |\tau - [r_i < 0]| r_i^2} over the residuals \eqn{r_i}, so
#' `tau = 0.5` is least squares. Expectiles are unique, and more precise than quantiles under light
#' tails, but one outlier can move them any distance.
#'
#' The fit has the methods of an [rq()] fit, such as `summary()`, `confint()`, `predict()`,
#' `plot()` and `tidy()`. Its errors are `se = "sandwich"`, the default, which allows for unequal
#' variances, corrects for leverage (HC3, rising to HC4 for far-out rows) and takes `cluster` and
#' `lag`; or `se = "boot"`. `logLik()` is that of asymmetric normal errors with the best scale.
#' Prediction intervals come from quantile fits.
#'
#' @inheritParams rq
#' @param formula A model formula.
#' @param tau Numeric vector of levels strictly between 0 and 1, which are sorted and made distinct.
#' @param data A data frame, list or environment.
#' @param x,y Numeric matrix of predictors without an intercept, dense or sparse, and the response.
#'   A sparse `x` stays sparse. Its fit predicts from matrices, without intervals, and takes one
#'   clustering, as a vector.
#' @param intercept Flag: fit an intercept?
#' @param ... Passed from the matrix method to the formula method. Unknown arguments are an error.
#' @return A list of class `"tauline_expectile"` and `"tauline_fit"`, with the fields of an [rq()]
#'   fit that apply. `rho` is the minimum loss at each level.
#' @references Newey, W. K. and Powell, J. L. (1987). Asymmetric least squares estimation and
#'   testing. *Econometrica*, 55, 819-847.
#' @examples
#' fit <- expectile_reg(foodexp ~ income, tau = c(0.1, 0.5, 0.9), data = engel)
#' fit
#' summary(expectile_reg(mpg ~ wt, 0.9, mtcars), cluster = ~carb)
#' @export
expectile_reg <- function(x, ...) UseMethod("expectile_reg", formula_or_first(x, ...))

#' @rdname expectile_reg
#' @export
expectile_reg.formula <- function(formula, tau = 0.5, data, weights, subset, na.action,
                                  model = TRUE, contrasts = NULL, cluster = NULL, ..., offset,
                                  lag = NULL, counts = FALSE) {
  refuse_dots(...)
  tau <- open_levels(tau)
  call <- generic_call(match.call(), "expectile_reg")
  frame <- model_frame(call, parent.frame(), formula, if (!missing(data)) data)
  fit_expectiles(frame, call, tau, model = model, contrasts = contrasts, lag = lag, counts = counts)
}

fit_expectiles <- function(frame, call, tau, ..., model = TRUE, contrasts = NULL, lag = NULL,
                           counts = FALSE) {
  refuse_dots(...)
  design <- frame_design(frame, call, contrasts, blocks = TRUE)
  found <- naming_bad_values(frame, native_expectiles(design$x, design$y, tau, design$weights))
  fit <- new_fit(
    design, found$coefficients, tau, "tauline_expectile",
    method = "expectile", fitted = found$fitted, residuals = found$residuals, rho = found$loss
  )
  fit <- with_dependence(fit, lag, counts)
  if (check_flag(model)) fit else without_model(with_null_directions(fit))
}

#' @rdname expectile_reg
#' @export
expectile_reg.default <- function(x, y, tau = 0.5, weights = NULL, intercept = TRUE, ...,
                                  cluster = NULL) {
  problem <- feature_problem(x, y, weights, intercept)
  call <- generic_call(match.call(), "expectile_reg")
  clusters <- matrix_clusters(cluster, problem$weights, length(problem$y))
  if (isS4(problem$x)) {
    return(sparse_expectiles(problem, open_levels(tau), call, clusters, ...))
  }
  frame <- structure(problem_frame(problem), clusters = clusters)
  fit_expectiles(frame, call, open_levels(tau), ...)
}

#' The model frame of a formula that names each column of a dense problem
#' @noRd
problem_frame <- function(problem) {
  n <- length(problem$y)
  rows <- rownames(problem$x)
  names <- make.unique(c(problem$names, "y"))
  data <- `attributes<-`(c(native_take_rows(problem$x, seq_len(n)), list(problem$y)), list(
    names = names, class = "data.frame",
    row.names = if (is.null(rows)) .set_row_names(n) else make.unique(rows)
  ))
  right <- if (problem$intercept) quote(.) else quote(. - 1)
  formula <- eval(call("~", as.name(names[length(names)]), right), baseenv())
  evaluate_frame(terms(formula, data = data), data, list(weights = problem$weights))
}

#' @export
declared_traits.tauline_expectile <- function(fit) {
  new_traits(
    list(sandwich = expectile_errors, boot = refit_errors),
    refit = if (is.null(fit[["problem"]])) expectile_refit, pseudo_r2 = expectile_r2,
    notes = function(fit) "The levels are expectiles.", loss = "expectile", residuals = NULL,
    plain = is.null(fit[["problem"]])
  )
}

expectile_errors <- function(fit, dependence) {
  linear_sandwich(fit, dependence, "sandwich", function(design, level, k) {
    expectile_influence(design, level$residuals, level$tau, dependence)
  })
}

expectile_r2 <- function(fit) pseudo_r2(fit, fit[["problem"]], expectiles = TRUE)

expectile_refit <- function(fit) {
  design <- fit_design(fit)
  start <- unname(coef_by_level(fit)[, 1L])
  function(multipliers = NULL, tau = fit[["tau"]]) {
    weights <- times_weights(design$weights, multipliers)
    # Levels are named only to bound a new response, and expectiles have no stated coverage.
    if (!missing(tau)) {
      return(native_fit(design$x, design$y, tau, weights, residuals = FALSE)$coefficients)
    }
    native_expectiles(design$x, design$y, tau, weights, FALSE, start)$coefficients
  }
}

#' @export
logLik.tauline_expectile <- function(object, ...) {
  warn_dots(...)
  n <- repeated_rows(object)
  tau <- object[["tau"]]
  height <- 2 / (1 / sqrt(tau) + 1 / sqrt(1 - tau))
  value <- n * (log(height) - (log(2 * pi * object[["rho"]] / n) + 1) / 2)
  structure(value, n = n, nobs = n, df = max(fit_rank(object)), class = "logLik")
}
