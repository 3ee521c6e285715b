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
  naresid(object[["na.action"]], if (tilted) tilted_residuals(object) else object[["residuals"]])
}

#' @rdname nlrq
#' @export
tau.nlrq <- function(object, ...) check_fit(object)[["tau"]]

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
    rows = problem$rows, residuals = residuals
  )
}

#' @export
fit_design.tauline_nlrq <- function(fit, ...) linearised_design(fit, 1L)

#' @export
refitter.tauline_nlrq <- function(fit) {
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
error_methods.tauline_nlrq <- function(fit) {
  if (length(fit[["tau"]]) == 1L) {
    return(linear_error_methods())
  }
  pieces <- function(fit, k) {
    design <- linearised_design(fit, k)
    quantile_pieces(design$x, design$residuals, fit[["tau"]][k], design$weights)
  }
  list(sandwich = sandwich_method(pieces, "kernel sandwich"), boot = refit_method())
}

#' @export
summary.tauline_nlrq <- function(object, ...) {
  summary <- NextMethod()
  if (inherits(summary, "summary.rq")) class(summary) <- c("tauline_summary", "summary.nlrq")
  summary
}

#' @export
summary_facts.tauline_nlrq <- function(fit) {
  list(notes = lapply(convergence_notes(fit), as.character))
}

#' @export
nesting_restrictions.tauline_nlrq <- function(larger, smaller) restrictions_by_name(larger, smaller)

# `x` is needed only for errors, which are asked for one level at a time.
#' @export
new_design.tauline_nlrq <- function(fit, newdata, na.action = na.pass, response = FALSE,
                                    blocks = FALSE, ...) {
  design <- frame_for(fit, newdata, na.action, response)
  if (!blocks) design$x <- curve_jacobian(fit_curve(fit, design$frame), coef_by_level(fit)[, 1L])
  design
}

#' @export
predict_by_level.tauline_nlrq <- function(fit, design) {
  curve <- fit_curve(fit, design$frame)
  b <- coef_by_level(fit)
  values <- vapply(seq_len(ncol(b)), function(k) curve_values(curve, b[, k]), numeric(curve$n))
  matrix(values, curve$n, ncol(b), dimnames = list(row_labels(design$frame), colnames(b)))
}

#' @rdname nlrq
#' @export
predict.tauline_nlrq <- function(object, newdata = NULL,
                                 interval = c("none", "confidence", "prediction"), level = 0.95,
                                 ..., se.fit = FALSE) {
  interval <- check_choice(interval, c("none", "confidence", "prediction"))
  if (interval == "prediction") {
    return(refitted_interval(object, level, function(fit) predict(fit, newdata, ...)))
  }
  shared <- function(fit) {
    predict.tauline_fit(fit, newdata, interval = interval, level = level, ..., se.fit = se.fit)
  }
  if (length(object[["tau"]]) == 1L || (interval == "none" && !check_flag(se.fit))) {
    return(shared(object))
  }
  found <- lapply(seq_along(object[["tau"]]), function(k) shared(one_curve(object, k)))
  names(found) <- level_labels(object[["tau"]])
  stacked <- function(parts) vapply(parts, identity, parts[[1L]])
  if (!se.fit) {
    return(stacked(found))
  }
  part <- function(name) stacked(lapply(found, `[[`, name))
  list(fit = part("fit"), se.fit = part("se.fit"), df = found[[1L]]$df)
}

one_curve <- function(fit, k) {
  by_level <- c("tau", "rho", "converged", "failures", "iterations")
  fit[by_level] <- lapply(fit[by_level], `[`, k)
  by_column <- c("coefficients", "residuals", "fitted.values")
  fit[by_column] <- lapply(fit[by_column], function(values) values[, k])
  fit
}

#' @rawNamespace export(summary.nlrq)
summary.nlrq <- function(object, ...) summary(check_fit(object), ...)

#' @rawNamespace export(predict.nlrq)
predict.nlrq <- function(object, ...) predict(check_fit(object), ...)
