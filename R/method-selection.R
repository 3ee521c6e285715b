# Paths, best subsets, cross-validations and effects after selection are not "tauline_fit"s. These
# methods keep the shared generics from falling to R's defaults on them.

# Their printed form is already their summary.
#' @export
summary.tauline_steps <- function(object, ...) {
  warn_dots(...)
  object
}

#' @export
summary.tauline_cv <- function(object, ...) summary.tauline_steps(object, ...)

#' @export
summary.tauline_effect <- function(object, ...) summary.tauline_steps(object, ...)

#' @export
vcov.tauline_steps <- function(object, ...) {
  stop_tauline(
    "se", "Coefficients that were selected from the data have no covariance. For errors that ",
    "allow for the selection, use `confint(fit, parm)` or `rq_effect()`."
  )
}

#' @export
vcov.tauline_cv <- function(object, ...) vcov(object[["fit"]], ...)

#' @export
vcov.tauline_effect <- function(object, ...) {
  stop_tauline(
    "se", "Each effect comes from a fit of its own, so there is no joint covariance. Use ",
    "`confint()`, or `tidy()` for the standard errors."
  )
}
