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
model.matrix.tauline_estimate <- function(object, ...) stop_unavailable(object, "design matrix")

#' @export
fit_design.tauline_estimate <- function(fit, ...) {
  stop_unavailable(fit, "design to compare with another model's", "Use summary() on each.")
}

# Results that are no estimates --------------------------------------------------------------------

lacking_parts <- c(
  coef = "coefficients", vcov = "covariance", confint = "intervals", anova = "joint tests",
  logLik = "likelihood", predict = "predictions", fitted = "fitted values", residuals = "residuals",
  model.matrix = "design matrix", glance = "measures of fit", augment = "fitted values",
  model.frame = "model frame", terms = "terms", formula = "formula", nobs = "fitted rows",
  update = "call to repeat"
)

# R's default methods serve these.
served_by_default <- list(
  tauline_by = c("model.frame", "terms", "formula", "nobs", "update"),
  tauline_steps = c("formula", "update"), tauline_cv = c("formula", "update"),
  tauline_levels = "update", tauline_spectrum = character()
)

#' The method of each of those generics that a class has none for
#' @evalNamespace refusing_methods()
#' @noRd
refuse_generic <- function(...) {
  object <- ..1 # the generics name it in several ways
  stop_unavailable(object, lacking_parts[[environment()$.Generic]], "See summary() and plot().")
}

refusing_methods <- function() {
  unlist(lapply(names(served_by_default), function(class) {
    generics <- setdiff(names(lacking_parts), served_by_default[[class]])
    generics <- generics[!paste0(generics, ".", class) %in% ls(environment(refusing_methods))]
    generics <- sub("^(glance|augment)$", "generics::\\1", generics)
    sprintf("S3method(%s,%s,refuse_generic)", generics, class)
  }))
}

#' @export
plot.tauline_by_summary <- function(x, ...) stop_unavailable(x, "plot", "Plot the fit itself.")

#' @exportS3Method generics::tidy
tidy.tauline_by_summary <- function(x, ...) {
  warn_dots(...)
  as_tidy(as.list(x))
}
