# What only a fit of rows can give. Other results refuse, where R's defaults would return `NULL`.

stop_unavailable <- function(object, what, instead = "See coef(), summary() and plot().") {
  stop_tauline("fit", "A result of class \"", class(object)[1L], "\" has no ", what, ". ", instead)
}

#' @export
predict.tauline_estimate <- function(object, ...) stop_unavailable(object, "predictions for rows")

#' @export
fitted.tauline_estimate <- function(object, ...) stop_unavailable(object, "fitted values")

#' Intervals and recurrent events have no one response to take the fit from
#' @rawNamespace S3method(residuals,tauline_interval,residuals.tauline_estimate)
#' @rawNamespace S3method(residuals,tauline_recurrent,residuals.tauline_estimate)
#' @noRd
#' @export
residuals.tauline_estimate <- function(object, ...) stop_unavailable(object, "residuals")

#' @export
logLik.tauline_estimate <- function(object, ...) stop_unavailable(object, "likelihood")

#' @exportS3Method generics::augment
augment.tauline_estimate <- function(x, ...) stop_unavailable(x, "fitted values")

#' @export
fit_design.tauline_estimate <- function(fit, ...) {
  stop_unavailable(fit, "design to compare with another model's", "Use summary() on each.")
}
