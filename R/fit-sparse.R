# The sparse, constrained and fixed-effects models that rq() hands over.

wants_sparse_model <- function(formula, method, ...) {
  has_bar(formula) || method %in% c("sfn", "sfnc", "fnc") ||
    (...length() > 0L && asks_constraints(...))
}

asks_constraints <- function(..., R = NULL, r = NULL, noncrossing = FALSE) {
  check_flag(noncrossing) || !is.null(R) || !is.null(r)
}

#' @param call,env The matched call of `rq()`, and where it was made.
#' @param formula,data Their values.
#' @noRd
fit_sparse_model <- function(call, env, formula, data, tau, method, ...) {
  if (method == "model.frame") {
    frame_of <- if (has_bar(formula)) function(...) panel_frame(...)$frame else model_frame
    return(frame_of(call, env, formula, data))
  }
  if (tau[1L] < 0) {
    stop_tauline(
      "tau", "A negative `tau` asks for the whole process, which sparse, constrained and ",
      "fixed-effects fits do not have. Give levels between 0 and 1."
    )
  }
  if (!method %in% c(names(dense_solvers), "sfn", "sfnc", "fnc")) {
    stop_argument(method, "method", "\"auto\" in a fit with fixed effects or constraints")
  }
  if (has_bar(formula)) {
    if (method %in% c("fnc", "sfnc") || asks_constraints(...)) {
      stop_tauline(
        "argument", "A formula with a bar takes no constraints. Write its groups as factors, ",
        "as in y ~ x + factor(id)."
      )
    }
    return(fit_effects(call, env, formula, data, tau, ...))
  }
  frame <- model_frame(call, env, formula, data)
  fit_special_frame(frame, call, eval(call[["contrasts"]], env), tau, method, ...)
}

fit_special_frame <- function(frame, call, contrasts, tau, method, ..., R = NULL, r = NULL,
                              noncrossing = FALSE, control = list()) {
  options <- given_options(...)
  is_sparse <- !noncrossing && (method %in% c("sfn", "sfnc") || wants_sparse_design(frame))
  refuse_unsupported(ci = options$ci, rhs = if (!is_sparse) options$rhs)
  constrained <- method %in% c("fnc", "sfnc") || !is.null(R) || !is.null(r)
  if (!is_sparse) {
    ignore_control(control)
    design <- frame_design(frame, call, contrasts)
    constraints <- if (constrained) check_constraints(R, r, ncol(design$x), design$names)
    return(fit_constrained(design, tau, constraints, noncrossing))
  }
  design <- sparse_frame_design(frame, call, contrasts)
  constraints <- if (constrained) check_constraints(R, r, design$x$p, design$names)
  fit_sparse_design(design, tau, constraints, options$rhs, check_sparse_control(control)$maxiter)
}

refuse_unsupported <- function(...) {
  given <- names(without_nulls(list(...)))
  if (length(given) > 0L) {
    stop_tauline("argument", listed(given), " cannot be used in this kind of fit. Leave it out.")
  }
}

fit_sparse_frame <- function(frame, call, contrasts, tau) {
  fit_sparse_design(sparse_frame_design(frame, call, contrasts), tau)
}

sparse_frame_design <- function(frame, call, contrasts) {
  design <- c(sparse_columns(attr(frame, "terms"), frame, contrasts), frame_parts(frame, call))
  if (design$x$p == 0L) stop_tauline("formula", "`formula` has no term to fit.")
  if (!all_finite(design$x$x, design$y) || !all(is.finite(design$x$value))) stop_not_finite(frame)
  design
}

fit_sparse_design <- function(design, tau, constraints = NULL, rhs = NULL, max_iterations = 0L) {
  data <- list(y = design$y, tau = tau, weights = design$weights)
  found <- solve_sparse_levels(design$x, data, constraints, rhs, max_iterations)
  class <- c("tauline_sparse", if (!is.null(constraints)) "tauline_constrained", rq_classes(tau))
  solved_fit(
    design, found, tau, class,
    method = if (is.null(constraints)) "sfn" else "sfnc", constraints = constraints, rhs = rhs
  )
}

solved_fit <- function(design, found, tau, class, ...) {
  new_fit(
    design, found$coefficients, tau, class, ...,
    unique = rep(NA, length(tau)), fitted = design$y - found$residuals, residuals = found$residuals
  )
}

# Predictions need no dense design either.
#' @export
new_design.tauline_sparse <- function(fit, newdata, na.action = na.pass, response = FALSE,
                                      blocks = FALSE, ...) {
  if (!blocks) {
    return(NextMethod())
  }
  design <- frame_for(fit, newdata, na.action, response)
  design$x <- sparse_columns(attr(design$frame, "terms"), design$frame, fit[["contrasts"]])$x
  design
}

#' @export
predict_by_level.tauline_sparse <- function(fit, design) {
  if (is.matrix(design$x)) {
    return(NextMethod())
  }
  labelled_values(sparse_product(design$x, coef_by_level(fit)), fit, design)
}

labelled_values <- function(values, fit, design) {
  values <- values + (design$offset %||% 0)
  `dimnames<-`(values, list(row_labels(design$frame), level_labels(fit[["tau"]])))
}
