# parameters and performance. With the columns that these methods and insight's supply, parameters
# does the rest itself: it selects, adjusts, standardises and prints.

#' @exportS3Method parameters::standard_error
standard_error.tauline_estimate <- function(model, ...) {
  by_parameter(model, SE = insight_tests(model, ...)$std.error)
}

#' @exportS3Method parameters::p_value
p_value.tauline_estimate <- function(model, ...) {
  by_parameter(model, p = insight_tests(model, ...)$p.value)
}

#' @exportS3Method parameters::ci
ci.tauline_estimate <- function(x, ci = 0.95, ...) {
  do.call(rbind, lapply(ci, function(level) {
    level <- check_number(level, 0, 1, open = TRUE, name = "ci")
    errors <- insight_errors(x, ..., coverage = level)
    confirm_coverage(errors, level)
    tests <- requested_tests(errors, x[["tau"]], level)
    by_parameter(x, CI = level, CI_low = tests$conf.low, CI_high = tests$conf.high)
  }))
}

# A method that gives only bounds has them at one coverage, which the table must not relabel.
confirm_coverage <- function(errors, ci) {
  if (any(abs(ci - errors[["level"]]) > 1e-10)) {
    stop_tauline("argument", "This `se` gives one interval. Give one `ci`, and no `alpha`.")
  }
}

# parameters' own bootstrap would resample rows, whatever their clusters.
#' @exportS3Method parameters::bootstrap_model
bootstrap_model.tauline_estimate <- function(model, iterations = 1000, ..., se = "boot") {
  fit <- inferred(model)
  errors <- picked_errors(fit, NULL, ..., se = se, R = check_count(iterations, 2L))
  if (is.null(errors[["draws"]])) stop_argument(se, "se", "a bootstrap")
  b <- errors$coefficients
  draws <- `colnames<-`(errors$draws, stacked_names(b))[, !is.na(c(b)), drop = FALSE]
  structure(
    as.data.frame(na.omit(draws)),
    class = c("bootstrap_model", "see_bootstrap_model", "data.frame"), original_model = model
  )
}

#' @exportS3Method parameters::model_parameters
model_parameters.tauline_estimate <- function(model, ci = 0.95, ..., bootstrap = FALSE,
                                              iterations = 1000, standardize = NULL, vcov = NULL,
                                              ci_method = NULL) {
  fit <- inferred(model)
  options <- error_arguments(fit, ...)
  for (level in ci) check_number(level, 0, 1, open = TRUE, name = "ci")
  if (!all(ci_method %in% c("wald", "residual"))) {
    stop_tauline("argument", "`ci_method` must be \"wald\". Choose other errors with `se`.")
  }
  if (check_flag(bootstrap)) options[c("se", "R")] <- list("boot", check_count(iterations, 2L))
  if (identical(standardize, "refit")) {
    options <- vcov_options(fit, vcov, c(options, options[["vcov_args"]]))
    fit <- standardised_fit(fit, options[names(options) %in% dependence_options])
    options[c(dependence_options, "vcov_args")] <- vcov <- standardize <- NULL
  }
  run <- function(...) insight_errors(fit, ..., vcov = vcov, coverage = (ci %||% 0.95)[1L])
  attr(fit, "tauline_errors") <- do.call(run, options, quote = TRUE)
  confirm_coverage(attr(fit, "tauline_errors"), ci)
  if (is.character(standardize)) confirm_scalable(fit, standardize)
  parameters_table(fit, c(list(ci = ci, standardize = standardize), other_arguments(fit, ...)))
}

# parameters scales only the first level, and of that only the rows with no missing value. It
# shows the others unscaled, under the same heading.
confirm_scalable <- function(fit, standardize) {
  if (length(fit[["tau"]]) > 1L || anyNA(insight_tests(fit)[c("std.error", "conf.low")])) {
    wanted <- "\"refit\" for a fit at several levels, or one that lacks a standard error"
    stop_argument(standardize, "standardize", wanted)
  }
}

# insight knows a model by its class, and parameters has a method for tables with components.
parameters_table <- function(fit, arguments) {
  several <- length(fit[["tau"]]) > 1L
  errors <- attr(fit, "tauline_errors")
  class(fit) <- union(class(fit), if (several) "rqs" else "rq")
  method <- foreign_method("parameters", "model_parameters", if (several) "rqs" else "default")
  table <- do.call(function(...) method(fit, ...), arguments, quote = TRUE)
  names(table)[names(table) == "Statistic"] <- "t"
  if (several) {
    k <- match(table$Component, component_names(fit[["tau"]]))
    table$Tau <- fit[["tau"]][k] # in lower case it would be Kendall's
    # modelsummary, which passes `ci_random`, can set only a `group` beside models without one.
    if ("ci_random" %in% names(arguments)) table$Group <- level_names(fit[["tau"]])[k]
  }
  structure(table, ci_method = NULL, footer_text = paste0("Errors: ", errors$label, "."))
}

# The standardised data lack the clusters, which are carried over instead.
standardised_fit <- function(fit, options) {
  given <- do.call(function(...) fit_dependence(fit, ...), options, quote = TRUE)$given
  fit[["call"]][c("cluster", "subset")] <- NULL
  if (!is.null(fit[["call"]][["tau"]])) fit[["call"]][["tau"]] <- fit[["tau"]]
  class(fit) <- union(class(fit), "rq")
  refit <- datawizard::standardize(fit, verbose = FALSE)
  kept <- function(fit) as.double(c(nobs(fit), fit[["tau"]], fit[["weights"]]))
  if (!identical(kept(refit), kept(fit))) {
    stop_tauline("argument", "This fit cannot be refitted by `standardize`. Scale its data first.")
  }
  `[[<-`(refit, "dependence", given)
}

# performance's own methods would report the R-squared of least squares. The result must be one row.
#' @exportS3Method performance::model_performance
model_performance.tauline_estimate <- function(model, metrics = "all", ...) {
  tau <- model[["tau"]]
  columns <- c(AIC = "AIC", BIC = "BIC", R2 = "pseudo.r.squared", LOSS = "loss")
  wanted <- toupper(metrics)
  if (identical(wanted, "ALL")) wanted <- names(columns)
  if (identical(wanted, "COMMON")) wanted <- c(if (length(tau) == 1L) c("AIC", "BIC"), "R2")
  if (!all(wanted %in% c(names(columns), "NONE"))) {
    stop_argument(metrics, "metrics", paste("\"all\", or among", listed(names(columns), "\"")))
  }
  facts <- glance.tauline_estimate(model)
  labels <- c(AIC = "AIC", BIC = "BIC", R2 = "Pseudo R2", LOSS = "Loss")
  shown <- data.frame(nobs = nobs(model))
  for (metric in setdiff(wanted, "NONE")) {
    values <- facts[[columns[[metric]]]]
    names <- paste0(labels[[metric]], if (length(tau) > 1L) paste0(" (", level_names(tau), ")"))
    if (!all(is.na(values))) shown[names] <- as.list(values)
  }
  if ("gof_map" %in% ...names()) shown <- modelsummary_facts(model, shown, ...)
  structure(shown, class = c("performance_model", "data.frame"))
}

#' @exportS3Method performance::r2
r2.tauline_estimate <- function(model, ...) {
  values <- glance.tauline_estimate(model)$pseudo.r.squared
  labels <- if (length(values) > 1L) paste0(" (", level_names(model[["tau"]]), ")")
  setNames(values, paste0("Pseudo R2", labels))
}
