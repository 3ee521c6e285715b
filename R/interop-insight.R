# insight, on which parameters, performance, ggeffects and modelsummary are built. Its own methods
# for quantreg's classes pass over a requested covariance. At several levels, the level is the
# `Component`, as it is for quantreg's fits.

component_names <- function(tau) sprintf("tau (%s)", level_names(tau, ""))

#' Columns with a value for each term and level, without the aliased rows
#' @noRd
by_parameter <- function(fit, ...) {
  b <- coef_by_level(inferred(fit))
  table <- data.frame(Parameter = rownames(b)[row(b)], ...)
  if (ncol(b) > 1L) table$Component <- component_names(fit[["tau"]])[col(b)]
  `row.names<-`(table[!is.na(c(b)), , drop = FALSE], NULL)
}

# model_parameters() asks for each column in turn, and all must come from the same draws. So it
# leaves the errors on the copy of the fit that it passes round.
insight_errors <- function(x, ..., vcov = NULL, coverage = 0.95) {
  attr(x, "tauline_errors") %||% picked_errors(inferred(x), vcov, ..., coverage = coverage)
}

insight_tests <- function(x, ..., coverage = 0.95) {
  requested_tests(insight_errors(x, ..., coverage = coverage), x[["tau"]], coverage)
}

#' @exportS3Method insight::get_parameters
get_parameters.tauline_estimate <- function(x, ...) {
  by_parameter(x, Estimate = c(coef_by_level(inferred(x))))
}

#' @exportS3Method insight::find_parameters
find_parameters.tauline_estimate <- function(x, flatten = FALSE, ...) {
  terms <- unique(by_parameter(x)$Parameter)
  if (check_flag(flatten)) terms else list(conditional = terms)
}

#' @exportS3Method insight::get_statistic
get_statistic.tauline_estimate <- function(x, ...) {
  structure(by_parameter(x, Statistic = insight_tests(x, ...)$statistic), statistic = "t-statistic")
}

#' @exportS3Method insight::get_varcov
get_varcov.tauline_estimate <- function(x, ..., vcov = NULL) {
  errors <- picked_errors(inferred(x), vcov, ..., joint = TRUE)
  structure(estimated_covariance(errors), errors = fit_reader(errors)) # see matrix_errors()
}

#' @exportS3Method insight::get_df
get_df.tauline_estimate <- function(x, type = "residual", ...) {
  if (identical(type, "model")) {
    return(max(fit_rank(x)))
  }
  df <- attr(x, "tauline_errors")$df %||% df.residual(inferred(x))
  if (identical(type, "normal")) Inf else min(df)
}

#' @exportS3Method insight::n_obs
n_obs.tauline_estimate <- function(x, ...) nobs(x)

#' @exportS3Method insight::model_info
model_info.tauline_estimate <- function(x, ...) {
  foreign_method("insight", "model_info", "rq")(x, ...)
}

# predict() gives quantiles of the response itself, whatever the link.
#' @exportS3Method insight::link_inverse
link_inverse.tauline_estimate <- function(x, ...) identity

#' @exportS3Method insight::link_function
link_function.tauline_estimate <- link_inverse.tauline_estimate

# insight would take a bar for a random effect, and cannot read a second tilde.
#' @exportS3Method insight::find_formula
find_formula.tauline_estimate <- function(x, ...) {
  parts <- if (!is.null(x[["formula"]])) split_formula(formula(x))
  if (length(parts$bars) == 0L && is.null(parts$instruments)) {
    return(foreign_method("insight", "find_formula", "default")(x, ...))
  }
  home <- environment(x[["terms"]])
  one_sided <- function(terms) if (!is.null(terms)) as.formula(call("~", terms), home)
  structure(class = c("insight_formula", "list"), without_nulls(list(
    conditional = plain_formula(x[["terms"]]), cluster = one_sided(parts$bars[1L][[1L]]),
    instruments = one_sided(parts$instruments)
  )))
}

foreign_method <- function(package, generic, class) {
  utils::getS3method(generic, class, envir = asNamespace(package))
}
