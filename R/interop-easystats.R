# parameters and performance, which modelsummary asks before it asks broom. Their own methods for
# quantreg's classes pass over a requested covariance, and report the R-squared of least squares.

#' @exportS3Method parameters::model_parameters
model_parameters.tauline_estimate <- function(model, ci = 0.95, ..., exponentiate = FALSE,
                                              vcov = NULL) {
  ci <- check_number(ci %||% 0.95, 0, 1, open = TRUE, name = "ci")
  table <- do.call(error_table, c(
    list(quote(model), NULL, ci, exponentiate = exponentiate, vcov = vcov),
    error_arguments(model, ...)
  ))
  table <- table[!is.na(table$estimate), ]
  shown <- data.frame(
    Parameter = table$term, Coefficient = table$estimate, SE = table$std.error, CI = ci,
    CI_low = table$conf.low, CI_high = table$conf.high, t = table$statistic, p = table$p.value
  )
  if (length(model[["tau"]]) > 1L) shown$Tau <- table$tau # in lower case it would be Kendall's
  structure(shown, ci = ci, class = c("parameters_model", "see_parameters_model", "data.frame"))
}

# It must be one row, so a fit at several levels has only its size.
#' @exportS3Method performance::model_performance
model_performance.tauline_fit <- function(model, ...) {
  shown <- data.frame(nobs = nobs(model))
  if (length(model[["tau"]]) == 1L) {
    facts <- glance.tauline_estimate(model)
    shown[c("AIC", "BIC")] <- c(facts$AIC, facts$BIC)
    shown[["Pseudo R2"]] <- round(facts$pseudo.r.squared, 3L)
  }
  structure(shown, class = c("performance_model", "data.frame"))
}
