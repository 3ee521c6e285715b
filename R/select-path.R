#' Penalised paths: the lasso and its relatives
#'
#' For each `lambda`, minimises the weighted mean loss plus
#' \deqn{\lambda \sum_j v_j (\alpha |c_j| + (1 - \alpha) c_j^2 / 2),}
#' where \eqn{c_j} is slope \eqn{j}, times its column's standard deviation if `standardize`, and
#' \eqn{v_j} is its `penalty.factor`. The intercept is not penalised. There may be far more columns
#' than rows.
#'
#' @section Penalties:
#' | `penalty` | What it is | The solution |
#' |---|---|---|
#' | `"lasso"` | `alpha = 1` | exact |
#' | `"adaptive"` | a lasso that spares the slopes that stand out in a first fit | exact |
#' | `"scad"`, `"mcp"` | flat beyond `gamma * lambda`, so large slopes are not shrunk | local |
#' | `"enet"` | the elastic net, `alpha = 0.5` | within `gap` |
#' | `"group"` | the length of a group's slopes, times the root of its size | within `gap` |
#'
#' Exact means a vertex of the linear program, checked against every row and column; for
#' expectiles, a duality gap at the level of rounding. Zeros are true zeros for every penalty.
#' `alpha` and `group` combine with any of them.
#'
#' The adaptive weight is \eqn{s / (s + |c_j|)}, where \eqn{s} is the first fit's median absolute
#' residual over \eqn{\sqrt n}, or a thousandth of its largest \eqn{|c_j|} if that is more. That
#' fit is unpenalised if there are five rows to a column, and
#' otherwise a lasso at half the pivotal `lambda`. Use `penalty.factor` for weights of your own.
#'
#' SCAD and MCP start from the lasso at the same `lambda`, and solve weighted lassos until the
#' weights settle. Like the elastic net, they depend on the units of `y` under the quantile loss,
#' so give its errors a spread of about 1.
#'
#' @section Size:
#' `x` is read where it lies. Only the columns in play, about twice as many as the slopes that are
#' not zero, are copied and made dense. Time grows with the square or cube of their number, so paths
#' suit fits of up to a thousand slopes or so. The fit refers to `x`, and [saveRDS()] writes it too.
#'
#' @inheritParams rq
#' @param x Numeric matrix of predictors without an intercept: dense, a data frame of numbers, or a
#'   sparse matrix from Matrix or SparseM.
#' @param y Numeric vector, one value for each row of `x`.
#' @param tau Numeric vector of levels strictly between 0 and 1. Several give a list with a result
#'   for each, which has the same methods.
#' @param lambda Numeric vector, none negative; or `"pivotal"` for the one value of that rule (see
#'   [rq_choose()]). `NULL` gives `nlambda` values that fall in even ratios from the first that
#'   selects nothing. That sequence ends early once the fit is all but perfect.
#' @param penalty String: see Penalties.
#' @param standardize Flag: penalise the slopes of standardised columns? The standard deviation is
#'   weighted, and divides by the total weight. Coefficients are always in the units of `x`.
#' @param loss String: `"quantile"` for the check loss, or `"expectile"` for that of
#'   [expectile_reg()].
#' @param intercept Flag: fit an intercept? A formula says so itself.
#' @param alpha Number from 0 (the ridge) to 1 (the lasso).
#' @param gamma Number: the concavity. By default 3.7 for SCAD and 3 for MCP.
#' @param group Vector with a label for each column. For `penalty = "group"` with a formula, the
#'   default is a group for each term.
#' @param penalty.factor Numeric vector, one for each column, or for each group in sorted order. 0
#'   leaves a column unpenalised, and `Inf` leaves it out. As in glmnet, the factors are rescaled to
#'   a mean of 1.
#' @param nlambda Whole number: the length of the default sequence.
#' @param lambda.min.ratio Number: its last value over its first. By default 0.05 if there are no
#'   more rows than columns, and otherwise 0.001.
#' @param dfmax Whole number: stop after the first fit with more slopes. By default there is no
#'   limit, except half the rows for a default sequence with no more rows than columns.
#' @param gap Number: the most by which the objective may exceed its minimum, as a share of itself.
#' @param formula A model formula.
#' @param data A data frame, list or environment.
#' @param ... With a formula, the other arguments of the matrix method.
#' @return A list of class `"tauline_path"`, with the methods of [tauline_steps]:
#'   | Field | Value at each step |
#'   |---|---|
#'   | `lambda` | In the order given. |
#'   | `df` | The number of slopes that are not zero. |
#'   | `rho` | The loss, summed over the rows. |
#'   | `gap` | The relative duality gap reached; 0 at a vertex. |
#'   | `a0`, `slopes` | The intercept, and the slopes of the columns `active`; use `coef()`. |
#' @references Belloni, A. and Chernozhukov, V. (2011). L1-penalized quantile regression in
#'   high-dimensional sparse models. *Annals of Statistics*, 39, 82-130.
#' @seealso [rq_cv()] and [rq_choose()] to choose `lambda`; [rq_effect()] for intervals.
#' @examples
#' x <- matrix(rnorm(100 * 200), 100)
#' y <- 2 * x[, 1] - x[, 2] + rt(100, 3)
#' path <- rq_path(x, y, tau = 0.5, nlambda = 20)
#' path
#' plot(path)
#' rq_choose(path, "bic")
#'
#' coef(rq_path(mpg ~ wt + hp + factor(cyl), 0.5, mtcars, penalty = "group", lambda = c(0.2, 0.02)))
#' @export
rq_path <- function(x, ...) UseMethod("rq_path", formula_or_first(x, ...))

#' @rdname rq_path
#' @export
rq_path.default <- function(x, y, tau = 0.5, lambda = NULL, penalty = "lasso", standardize = TRUE,
                            loss = "quantile", weights = NULL, intercept = TRUE, alpha = NULL,
                            gamma = NULL, group = NULL, penalty.factor = NULL, nlambda = 100,
                            lambda.min.ratio = NULL, dfmax = NULL, gap = 1e-8, ...) {
  refuse_dots(...)
  call <- generic_call(match.call(), "rq_path")
  problem <- as_problem(x, y, weights, if (!missing(intercept)) intercept, call)
  penalty <- check_penalty(problem, penalty, standardize, alpha, gamma, group, penalty.factor, gap)
  if (!is.null(dfmax)) dfmax <- check_count(dfmax, 0L)
  if (!is.null(lambda) && (!missing(nlambda) || !is.null(lambda.min.ratio))) {
    stop_tauline("argument", "Give either `lambda`, or `nlambda` and `lambda.min.ratio`.")
  }
  steps_by_level(problem, tau, loss, function(problem) {
    if (penalty$name == "adaptive") {
      penalty$prior <- penalty$factors
      penalty$factors <- penalty$prior * adaptive_weights(problem, penalty)
    }
    if (is.null(lambda)) {
      return(default_path(problem, penalty, check_count(nlambda), lambda.min.ratio, dfmax))
    }
    if (identical(lambda, "pivotal")) lambda <- pivotal_lambda(problem, penalty)
    path_at(problem, penalty, check_lambda(lambda), dfmax)
  })
}

#' @rdname rq_path
#' @export
rq_path.formula <- function(formula, tau = 0.5, data, subset, weights, na.action, contrasts = NULL,
                            ...) {
  data <- if (!missing(data)) data
  tau <- check_levels(tau, open = TRUE)
  problem <- formula_problem(match.call(), parent.frame(), "rq_path", formula, data)
  rq_path.default(problem, tau = tau, ...)
}

check_lambda <- function(lambda, name = "lambda") {
  if (!is.numeric(lambda) || length(lambda) == 0L || !all(is.finite(lambda) & lambda >= 0)) {
    stop_argument(lambda, name, "finite numbers, none of them negative")
  }
  as.double(lambda)
}

default_path <- function(problem, penalty, count, ratio, dfmax) {
  n <- rows_with_weight(problem)
  p <- length(problem$names)
  # Adaptive weights raise the first lambda, and not the one at which noise comes in.
  least_weight <- min(1, penalty$factors / penalty$prior, na.rm = TRUE)
  ratio <- ratio %||% (least_weight * if (n <= p) 0.05 else 1e-3)
  ratio <- check_number(ratio, 0, 1, open = TRUE, name = "lambda.min.ratio")
  dfmax <- dfmax %||% if (n <= p && penalty$alpha > 0) n %/% 2L else p
  steps <- native_path(problem, penalty, ratio^seq(0, 1, length.out = count), TRUE, dfmax)
  new_steps(steps, problem, "tauline_path", "lambda", penalty = penalty)
}

path_at <- function(problem, penalty, lambda, dfmax = NULL) {
  falling <- sort(unique(lambda), decreasing = TRUE)
  steps <- native_path(problem, penalty, falling, dfmax = dfmax %||% length(problem$names))
  fit <- new_steps(steps, problem, "tauline_path", "lambda", penalty = penalty)
  take_steps(fit, na.omit(match(lambda, fit$lambda)))
}
