#' Quantile regression
#'
#' Fits the conditional quantiles of a response as linear functions of predictors, by minimising
#' the check loss \eqn{\sum_i w_i r_i (\tau - [r_i < 0])} over the residuals \eqn{r_i}. The result
#' is an exact minimum, whose optimality has been checked; otherwise there is an error.
#'
#' The coefficients are effects on the quantiles given the predictors. For effects on the quantiles
#' of the whole population, see `rq_unconditional()` and `rq_treatment()`.
#'
#' @section Methods:
#' The first four of these reach the same minimum. They can return different coefficients only if
#' the minimum is not unique.
#'
#' * `"auto"`: sets aside rows far from the plane, solves the rest, and checks every row.
#' * `"br"`: the simplex of Barrodale and Roberts on all rows.
#' * `"fn"`, `"fnb"`: the Frisch-Newton interior point, then the simplex to reach a vertex.
#' * `"pfn"`, `"pfnb"`, `"qfnb"`, `"ppro"`: other names for the screening of `"auto"`.
#' * `"sfn"`: sparse, by [rq.fit.sfn()]. `"auto"` picks it for factors with many levels.
#' * `"fnc"`, `"sfnc"`: under linear constraints (see [rq_constraints]).
#' * `"lasso"`, `"scad"`: penalised by `lambda`.
#' * `"conquer"`: the smoothed loss.
#' * `"model.frame"`: returns the model frame and fits nothing.
#'
#' Any other `"foo"` calls your function `rq.fit.foo(x, y, tau, ...)` at each level. It returns a
#' list with `coefficients`. If it has no argument `weights`, it gets rows multiplied by them.
#'
#' @section Data:
#' The formula, `subset`, `na.action`, offsets, contrasts and aliased columns behave as in [lm()].
#' Text and logical predictors are factors. Dates, times, `integer64` and labelled columns are
#' numbers. A factor with one level, or with a level for nearly every row, is refused by name;
#' numbers held as text draw a warning or an error. A dense design takes 8 bytes an entry and is
#' refused if it would not fit in memory; numeric columns are read where they lie.
#'
#' A fit keeps a copy of its data, and of the functions and variables that its formula uses, so
#' nothing that you do later changes it. Above a million values it shares the numeric columns of a
#' plain data frame; if those are then changed in place, as by data.table, its methods stop.
#'
#' @param formula A model formula. Factors after a bar, as in `y ~ x | firm`, are fixed effects
#'   (see [fixed_effects()]).
#' @param tau Numeric vector of levels from 0 to 1, which are sorted and made distinct. One
#'   negative number fits the whole quantile process: every level at which the solution changes.
#' @param data A data frame, list or environment; a survey design (see [rq_survey]); or a dbplyr
#'   table that stays in its database (see [rq_table]).
#' @param subset Logical or index vector: the rows to use.
#' @param weights Numeric vector that multiplies each row's loss. Zero leaves a row out.
#' @param na.action Function that handles missing values, such as [na.omit()] or [na.exclude()].
#' @param method String: the solver. See Methods.
#' @param model Flag: keep the model frame in the fit? Without it, methods read `data` again,
#'   and stop if they have changed.
#' @param contrasts Named list, as for [model.matrix()].
#' @param ... Arguments of the method, listed under [rq.fit()]. For instance, `ci = TRUE` adds
#'   rank-inversion intervals to the coefficients, and `noncrossing = TRUE` fits several levels
#'   whose planes do not cross within the data (see [rq_constraints]).
#'   An unknown argument is an error.
#' @param offset Numeric vector: a known part of the quantile, like an [offset()] term.
#' @param cluster,lag,counts How the rows depend on each other: clusters such as `~ id`, Newey-West
#'   lags, or weights that count repeats. The fit keeps them, and its errors, tests and plots allow
#'   for them. See [summary.rq()].
#'
#' @return A list of class `"tauline_rq"` at one level or `"tauline_rqs"` at several, which also
#'   inherits from `"tauline_fit"` and from quantreg's `"rq"` or `"rqs"`:
#'
#'   * `coefficients`: a vector, or a matrix with a column for each level; `NA` if aliased.
#'   * `residuals`, `fitted.values`: likewise, with a row for each row used.
#'   * `rho`: the minimum loss at each level.
#'   * `unique`: whether no other coefficients reach it; `NA` if that was not decided.
#'   * `basis`: the rows that each plane passes through; their residuals are exactly zero.
#'   * `x`, `y`: the design and response times the weights. Computed when read.
#'   * `dual`: the dual solution at the last level, from 0 to 1. Computed likewise.
#'   * `tau`, `method`, `call`, `terms`, `model`: as given. `method` names a quantreg solver.
#'
#'   The process has class `"tauline_process"` and `"rq.process"`. Each column of its `sol` holds a
#'   level, the quantile at the mean of the design, the loss, and the coefficients from that level
#'   to the next. `$dsol` computes the dual solutions at those levels.
#' @references Koenker, R. and Bassett, G. (1978). Regression quantiles. *Econometrica*, 46, 33-50.
#' @seealso [tauline_fit] and [predict.tauline_fit()] for methods; [rq.fit()] for matrices.
#' @examples
#' fit <- rq(foodexp ~ income, data = engel)
#' fit
#' plot(foodexp ~ income, engel)
#' abline(fit)
#'
#' coef(rq(mpg ~ wt + factor(cyl), tau = c(0.1, 0.5, 0.9), data = mtcars))
#' rq(y ~ x, tau = -1, data = Bosco)
#' @export
rq <- function(formula, tau = 0.5, data, subset, weights, na.action, method = "auto", model = TRUE,
               contrasts = NULL, ..., offset, cluster = NULL, lag = NULL, counts = FALSE) {
  if (missing(formula)) stop_tauline("argument", "`formula` is missing. Give one, such as y ~ x.")
  spec <- list(
    call = match.call(), env = parent.frame(), formula = formula, data = if (!missing(data)) data,
    tau = if (is_process(tau)) -1 else fit_levels(tau), method = check_method(method),
    contrasts = contrasts
  )
  model <- check_flag(model)
  if (inherits(spec$data, "tbl_lazy")) {
    return(fit_table(spec, ..., cluster = cluster, lag = lag, counts = counts))
  }
  if (has_bar(formula)) {
    spec$panel <- TRUE
  } else {
    spec$frame <- model_frame(spec$call, spec$env, formula, spec$data)
  }
  fit <- rq_routes[[rq_route(spec, ...)]](spec, ...)
  if (is.data.frame(fit)) {
    return(fit)
  }
  fit <- with_dependence(fit, lag, counts)
  if (model) fit else without_model(with_null_directions(fit))
}

# Each takes the `spec` that rq() makes, and the arguments of its method.
rq_routes <- list(
  frame = function(spec, ...) {
    spec$frame %||% panel_frame(spec$call, spec$env, spec$formula, spec$data)$frame
  },
  effects = fit_effects, named = fit_named, constrained = fit_constrained, sparse = fit_sparse,
  process = fit_process, dense = fit_dense
)

rq_route <- function(spec, ...) {
  method <- spec$method
  if (...length() > 0L && "lambda" %in% ...names() && !is.na(dense_solvers[method])) {
    stop_tauline("argument", "`lambda` needs a penalty. Add `method = \"lasso\"` or \"scad\".")
  }
  constrained <- any(method == c("fnc", "sfnc")) || (...length() > 0L && asks_constraints(...))
  if (method == "model.frame") {
    "frame"
  } else if (any(spec$panel, constrained, method == "sfn")) {
    structured_route(spec, constrained, ...)
  } else {
    plain_route(spec, ...length() > 0L)
  }
}

plain_route <- function(spec, has_options) {
  if (is.na(dense_solvers[spec$method])) {
    return("named")
  }
  if (spec$tau[1L] < 0) {
    return("process")
  }
  is_automatic <- spec$method == "auto" && !has_options
  if (is_automatic && wants_sparse_design(spec$frame)) "sparse" else "dense"
}

structured_route <- function(spec, constrained, ..., noncrossing = FALSE) {
  method <- spec$method
  if (spec$tau[1L] < 0) {
    stop_tauline(
      "tau", "A negative `tau` asks for the whole process, which sparse, constrained and ",
      "fixed-effects fits do not have. Give levels between 0 and 1."
    )
  }
  if (!method %in% c(names(dense_solvers), "sfn", "sfnc", "fnc")) {
    stop_argument(method, "method", "\"auto\" in a fit with fixed effects or constraints")
  }
  if (!isTRUE(spec$panel)) {
    is_sparse <- method %in% c("sfn", "sfnc") || wants_sparse_design(spec$frame)
    return(if (is_sparse && !noncrossing) "sparse" else "constrained")
  }
  if (constrained) {
    stop_tauline(
      "argument", "A formula with a bar takes no constraints. Write its groups as factors, ",
      "as in y ~ x + factor(id)."
    )
  }
  "effects"
}
