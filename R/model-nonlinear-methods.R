# What a nonlinear fit offers. Near its estimate it is a linear fit whose design is the Jacobian,
# and the shared methods treat it as one.

#' @export
print.tauline_nlrq <- function(x, ...) {
  NextMethod()
  cat("Loss:", format(x[["rho"]]), "\n")
  writeLines(strwrap(unlist(convergence_notes(x))))
  invisible(x)
}

#' @export
formula.tauline_nlrq <- function(x, ...) x[["formula"]]

#' @export
deviance.tauline_nlrq <- function(object, ...) object[["rho"]]

#' @rdname nlrq
#' @export
residuals.tauline_nlrq <- function(object, type = c("response", "rho"), ...) {
  tilted <- check_choice(type, c("response", "rho")) == "rho"
  if (tilted) object[["residuals"]] <- tilted_residuals(object)
  residuals.tauline_fit(object, ...)
}

#' @rdname nlrq
#' @export
tau.nlrq <- function(object, ...) {
  if (!inherits(object, "nlrq")) stop_argument(object, "object", "a fit of `nlrq()`")
  object[["m"]]$tau()
}

#' @return The design of level `k`, whose linear quantile regression has the same estimate.
#' @noRd
linearised_design <- function(fit, k) {
  problem <- nonlinear_problem(fit)
  theta <- coef_by_level(fit)[, k]
  values <- curve_values(problem$curve, theta)
  x <- curve_jacobian(problem$curve, theta, values)
  residuals <- settled_residuals(problem$y - values)
  list(
    x = x, y = residuals + drop(design_product(x, theta)), weights = problem$weights,
    rows = problem$rows, residuals = residuals, response = problem$y
  )
}

#' @export
fit_design.tauline_nlrq <- function(fit, ...) linearised_design(fit, 1L)

nonlinear_refit <- function(fit) {
  problem <- nonlinear_problem(fit)
  estimate <- coef_by_level(fit)
  linear <- lapply(seq_along(fit[["tau"]]), linearised_design, fit = fit)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    weights <- reweighted(problem, multipliers)$weights
    over_levels(tau, nrow(estimate), function(level) {
      k <- which.min(abs(fit[["tau"]] - level))
      if (fit[["tau"]][k] != level) {
        problem[c("weights", "tau")] <- list(weights, level)
        return(search_level(problem, unname(estimate[, k]), fit[["control"]])$theta)
      }
      native_fit(linear[[k]]$x, linear[[k]]$y, level, weights, residuals = FALSE)$coefficients
    })
  }
}

#' @export
declared_traits.tauline_nlrq <- function(fit) {
  one_level <- replace(linear_error_methods(), "adaptive", list(nonlinear_errors))
  several <- list(sandwich = nonlinear_errors, boot = refit_errors)
  new_traits(
    if (length(fit[["tau"]]) == 1L) one_level else several,
    refit = nonlinear_refit, notes = convergence_notes, linear = FALSE,
    jacobian = function(fit, design, k) {
      curve_jacobian(fit_curve(fit, design$frame), coef_by_level(fit)[, k])
    },
    restrictions = restrictions_by_name, planes = nonlinear_planes
  )
}

nonlinear_planes <- function(fit) {
  at <- function(b, rows) {
    values <- curves_at(fit, rows[["frame"]] %||% model.frame(fit), b)
    if (is.null(rows[["frame"]])) in_use(values, fit) else values
  }
  replace(linear_planes(fit), c("at", "rigid"), list(at, TRUE))
}

curves_at <- function(fit, frame, b) {
  curve <- fit_curve(fit, frame)
  values <- vapply(seq_len(ncol(b)), function(k) curve_values(curve, b[, k]), numeric(curve$n))
  matrix(values, curve$n, ncol(b), dimnames = list(row_labels(frame), colnames(b)))
}

nonlinear_errors <- function(fit, dependence, hs = TRUE) {
  list(label = adaptive_label, influence = function(k) {
    rows <- linearised_design(fit, k)
    design <- whitened_rows(rows$x, is_estimated(fit), rows$weights, dependence)
    level <- check_level(rows$residuals, rows$response, fit[["tau"]][k])
    check_influence(design, level, dependence, hs)
  })
}

#' @export
summary.tauline_nlrq <- function(object, se = NULL, covariance = TRUE, ...) {
  summary <- summary.tauline_estimate(object, se, covariance, ...)
  if (inherits(summary, "summary.rq")) class(summary) <- c("tauline_summary", "summary.nlrq")
  summary
}

#' @export
new_design.tauline_nlrq <- function(fit, newdata, na.action = na.pass, response = FALSE,
                                    blocks = FALSE, ...) {
  design <- frame_for(fit, newdata, na.action, response)
  if (!blocks) design$x <- curve_jacobian(fit_curve(fit, design$frame), coef_by_level(fit)[, 1L])
  design
}

#' @export
predict_by_level.tauline_nlrq <- function(fit, design) {
  curves_at(fit, design$frame, coef_by_level(fit))
}

#' @rdname nlrq
#' @export
predict.tauline_nlrq <- function(object, newdata = NULL,
                                 interval = c("none", "confidence", "prediction"), level = 0.95,
                                 ..., se.fit = FALSE) {
  predict.tauline_fit(object, newdata, interval = interval, level = level, ..., se.fit = se.fit)
}
