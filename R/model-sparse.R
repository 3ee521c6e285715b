# Linear quantile regression on a sparse design, perhaps under constraints.

fit_sparse <- function(spec, ..., R = NULL, r = NULL, control = list()) {
  options <- given_options(...)
  refuse_unsupported(ci = options$ci)
  tau <- spec$tau
  design <- sparse_frame_design(spec$frame, spec$call, spec$contrasts)
  constraints <- requested_constraints(spec, R, r, design$names)
  data <- list(y = design$y, tau = tau, weights = design$weights)
  limit <- check_sparse_control(control)$maxiter
  found <- solve_sparse_levels(design$x, data, constraints, options$rhs, limit)
  class <- c("tauline_sparse", if (!is.null(constraints)) "tauline_constrained", rq_classes(tau))
  solved_fit(
    design, found, tau, class,
    method = if (is.null(constraints)) "sfn" else "sfnc", constraints = constraints,
    rhs = options$rhs, ierr = 0L # quantreg's code for success, which scripts check
  )
}

sparse_frame_design <- function(frame, call, contrasts) {
  design <- c(sparse_columns(attr(frame, "terms"), frame, contrasts), frame_parts(frame, call))
  if (design$x$p == 0L) stop_tauline("formula", "`formula` has no term to fit.")
  if (!all_finite(design$x$x, design$y) || !all(is.finite(design$x$value))) stop_not_finite(frame)
  design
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
fit_design.tauline_sparse <- function(fit, ...) {
  used <- used_frame(fit)
  c(sparse_columns(fit[["terms"]], used$frame, fit[["contrasts"]])["x"], used)
}

#' @export
declared_traits.tauline_sparse <- function(fit) {
  declared <- NextMethod()
  declared$refit <- sparse_refit
  if (is.null(fit[["rhs"]]) && !suits_dense(nobs(fit), nrow(coef_by_level(fit)))) {
    declared$errors <- allowing_for_panels(list(ker = sparse_errors, boot = refit_errors), fit)
  }
  declared
}

sparse_errors <- function(fit, dependence) {
  linear_sandwich(fit, dependence, "Powell kernel sandwich", function(design, level, k) {
    influence <- density_influence(design, level, uniform_density(design, level))
    `[[<-`(influence, "findings", level_findings(design, level))
  })
}

sparse_refit <- function(fit) {
  used <- fit_design(fit)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    problem <- list(y = used$y, tau = tau, weights = times_weights(used$weights, multipliers))
    solve_sparse_levels(used$x, problem, fit[["constraints"]])$coefficients
  }
}
