# Paths, best subsets and cross-validations are no estimates with errors. These methods keep the
# shared generics from falling to R's defaults on them.

# Their printed form is already their summary.
#' @export
summary.tauline_steps <- function(object, ...) {
  warn_dots(...)
  object
}

#' @export
summary.tauline_cv <- function(object, ...) summary.tauline_steps(object, ...)

#' @export
vcov.tauline_steps <- function(object, ...) {
  stop_tauline(
    "se", "Coefficients that were selected from the data have no covariance. For errors that ",
    "allow for the selection, use `confint(fit, parm)` or `rq_effect()`."
  )
}

#' @export
vcov.tauline_cv <- function(object, ...) vcov(object[["fit"]], ...)
