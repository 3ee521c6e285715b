#' Quantile regression
#'
#' Fits the conditional quantiles of a response as linear functions of predictors, by minimising
#' the check loss \eqn{\sum_i w_i r_i (\tau - [r_i < 0])} over the residuals \eqn{r_i}. The result
#' is an exact minimum, whose optimality has been checked; otherwise there is an error.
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
#' @param formula A model formula. Factors after a bar, as in `y ~ x | firm`, are fixed effects
#'   (see [fixed_effects()]).
#' @param tau Numeric vector of levels from 0 to 1, which are sorted and made distinct. One
#'   negative number fits the whole quantile process: every level at which the solution changes.
#' @param data A data frame, list or environment, or a dbplyr table that stays in its database
#'   (see [rq_table]).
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
#'
#' @return A list of class `"tauline_rq"` at one level or `"tauline_rqs"` at several, which also
#'   inherits from `"tauline_fit"` and from quantreg's `"rq"` or `"rqs"`:
#'
#'   * `coefficients`: a vector, or a matrix with a column for each level; `NA` if aliased.
#'   * `residuals`, `fitted.values`: likewise, with a row for each row used.
#'   * `rho`: the minimum loss at each level.
#'   * `unique`: whether no other coefficients reach it; `NA` if that was too dear to decide.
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
               contrasts = NULL, ..., offset) {
  call <- match.call()
  env <- parent.frame()
  if (missing(formula)) stop_tauline("argument", "`formula` is missing. Give one, such as y ~ x.")
  if (missing(data)) data <- NULL
  tau <- if (is_process(tau)) -1 else fit_levels(tau)
  method <- check_method(method)
  model <- check_flag(model)
  fit <- if (inherits(data, "tbl_lazy")) {
    fit_table(call, env, tau, data, ...)
  } else if (wants_sparse_model(formula, method, ...)) {
    fit_sparse_model(call, env, formula, data, tau, method, ...)
  } else {
    frame <- model_frame(call, env, formula, data)
    if (method == "model.frame") {
      return(frame)
    }
    fit_frame(frame, call, env, tau, method, contrasts, ...)
  }
  if (model) fit else without_model(fit)
}

is_process <- function(tau) is.numeric(tau) && length(tau) == 1L && isTRUE(tau < 0)

check_method <- function(method) {
  if (!is_string(method)) stop_argument(method, "method", "a string, such as \"br\"")
  method
}

rq_classes <- function(tau) {
  if (length(tau) == 1L) c("tauline_rq", "rq") else c("tauline_rqs", "rqs")
}

fit_frame <- function(frame, call, env, tau, method, contrasts, ...) {
  if (!method %in% names(dense_solvers)) {
    fitter <- named_fitter(method, tau, env)
    return(fit_with(fitter, frame_design(frame, call, contrasts), tau, method, ...))
  }
  if (method == "auto" && tau[1L] > 0 && ...length() == 0L && wants_sparse_design(frame)) {
    return(fit_sparse_frame(frame, call, contrasts, tau))
  }
  design <- frame_design(frame, call, contrasts, blocks = TRUE)
  options <- dense_options(method, tau, ...)
  naming_bad_values(frame, if (tau[1L] < 0) {
    fit_process(design)
  } else {
    fit_dense(design, tau, method, options)
  })
}

fit_dense <- function(design, tau, method, options) {
  found <- solve_dense(design$x, design$y, tau, design$weights, method, options)
  fit <- new_fit(
    design, found$coefficients, tau, rq_classes(tau),
    method = public_method(method, length(design$y)), unique = found$unique, basis = found$basis,
    rhs = options$rhs, fitted = found$fitted, residuals = found$residuals, rho = found$loss
  )
  if (is.null(options$ci)) {
    return(fit)
  }
  with_rank_intervals(fit, new_design(fit, NULL)$x, design$y, design$weights, options$ci)
}

# Other packages refit with `fit$method`, so it names a solver that serves them at this size.
public_method <- function(method, n) {
  if (method != "auto") method else if (n <= 5000L) "br" else "fn"
}

# Methods that are functions of their own ----------------------------------------------------------

named_fitter <- function(method, tau, env) {
  name <- paste0("rq.fit.", method)
  fitter <- get0(name, topenv(), "function", inherits = FALSE) %||% get0(name, env, "function")
  if (is.null(fitter)) {
    known <- c(names(dense_solvers), "sfn", "fnc", "sfnc", "lasso", "scad", "conquer")
    rule <- paste0("one of ", listed(known, "\""), " or the end of a function's name `rq.fit.*`")
    stop_argument(method, "method", rule)
  }
  if (tau[1L] < 0) stop_no_process(method)
  fitter
}

stop_no_process <- function(method) {
  stop_tauline(
    "tau", "A negative `tau` asks for the whole process, which `method = \"", method,
    "\"` cannot fit. Use the default method, or give levels between 0 and 1."
  )
}

call_fitter <- function(fitter, x, y, tau, weights, ...) {
  if (is.null(weights)) {
    fitter(x, y, tau = tau, ...)
  } else if ("weights" %in% names(formals(fitter))) {
    fitter(x, y, tau = tau, weights = weights, ...)
  } else {
    fitter(x * weights, y * weights, tau = tau, ...)
  }
}

# A fitter may add fields, and in `class` the classes that go before those of a plain fit.
fit_with <- function(fitter, design, tau, method, ...) {
  found <- lapply_with_progress(tau, function(level) {
    call_fitter(fitter, design$x, design$y, level, design$weights, ...)
  })
  coefficients <- unlist(lapply(found, `[[`, "coefficients"), use.names = FALSE)
  if (!is.numeric(coefficients) || length(coefficients) != ncol(design$x) * length(tau)) {
    stop_tauline("method", "`rq.fit.", method, "` must return one coefficient for each column.")
  }
  own <- found[[1L]][["class"]]
  if (length(tau) > 1L) own <- paste0(own, "s", recycle0 = TRUE)
  coefficients <- matrix(as.double(coefficients), ncol = length(tau))
  fit <- new_fit(design, coefficients, tau, c(own, rq_classes(tau)), method = method)
  for (name in setdiff(names(found[[1L]]), c(names(fit), "class", "x", "y"))) {
    fit[[name]] <- if (length(tau) == 1L) found[[1L]][[name]] else across_levels(found, name)
  }
  fit
}

across_levels <- function(found, name) {
  values <- lapply(found, `[[`, name)
  if (is.character(values[[1L]]) && length(unique(values)) == 1L) {
    return(values[[1L]])
  }
  if (all(vapply(values, is.atomic, NA))) simplify2array(values) else values
}
