# lmtest, car and multcomp. They need only coef() and vcov() at one level. At several they get the
# coefficients as one vector, so that hypotheses can span levels.

#' @return Named vector: the coefficients, level after level, named as by `vcov()`.
#' @noRd
stacked_coef <- function(fit) {
  b <- coef_by_level(fit)
  `names<-`(c(b), stacked_names(b))
}

# A stand-in for a fit, whose coef() is that vector.
stacked_fit <- function(fit, covariance = NULL, ...) {
  if (is.function(covariance)) covariance <- covariance(fit, ...)
  b <- stacked_coef(fit)
  covariance <- covariance %||% vcov(fit, ...)
  kept <- !is.na(b)
  if (nrow(covariance) == length(b)) covariance <- covariance[kept, kept, drop = FALSE]
  structure(class = "tauline_stacked", list(
    coefficients = b[kept], covariance = covariance, df.residual = df.residual(fit),
    nobs = nobs(fit), formula = formula(fit)
  ))
}

#' @export
vcov.tauline_stacked <- function(object, ...) object$covariance

#' @exportS3Method lmtest::coeftest
coeftest.tauline_fit <- function(x, vcov. = NULL, df = NULL, ..., save = FALSE) {
  table <- lmtest::coeftest(stacked_fit(x, vcov., ...), df = df)
  if (length(x[["tau"]]) == 1L && is.numeric(x[["rho"]])) attr(table, "logLik") <- logLik(x)
  if (check_flag(save)) attr(table, "object") <- x
  table
}

#' @exportS3Method lmtest::coefci
coefci.tauline_fit <- function(x, parm = NULL, level = 0.95, vcov. = NULL, df = NULL, ...) {
  lmtest::coefci(stacked_fit(x, vcov., ...), parm, level, df = df)
}

#' @exportS3Method car::linearHypothesis
linearHypothesis.tauline_rqs <- function(model, hypothesis.matrix, rhs = NULL, ..., vcov. = NULL) {
  car::linearHypothesis(stacked_fit(model, vcov.), hypothesis.matrix, rhs, ...)
}

# Tests each term at each level.
#' @exportS3Method car::Anova
Anova.tauline_rqs <- function(mod, ...) {
  tables <- lapply(seq_along(mod[["tau"]]), function(k) car::Anova(one_level(mod, k), ...))
  `names<-`(tables, level_labels(mod[["tau"]]))
}

#' @return The k-th level of a fit of class "tauline_rqs", as a fit of its own.
#' @noRd
one_level <- function(fit, k) {
  for (name in intersect(c("coefficients", "residuals", "fitted.values", "basis"), names(fit))) {
    fit[[name]] <- by_level(fit[[name]][, k], rownames(fit[[name]]), NULL)
  }
  for (name in intersect(c("tau", "rho", "unique", "edf"), names(fit))) {
    fit[[name]] <- rep_len(fit[[name]], k)[k]
  }
  fit[["call"]][["tau"]] <- fit[["tau"]]
  class(fit) <- sub("(rq|lasso|scad|conquer)s$", "\\1", class(fit))
  fit
}

#' @exportS3Method multcomp::modelparm
modelparm.tauline_fit <- function(model, coef. = stacked_coef, vcov. = NULL, df = NULL, ...) {
  b <- if (is.function(coef.)) coef.(model) else coef.
  stacked <- stacked_fit(model, vcov., ...)
  structure(class = "modelparm", list(
    coef = b[!is.na(b)], vcov = stacked$covariance, df = df %||% floor(stacked$df.residual),
    estimable = unname(!is.na(b))
  ))
}
