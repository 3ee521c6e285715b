# lmtest, car and multcomp. They need only coef() and vcov() at one level. At several they get the
# coefficients as one vector, so that hypotheses can span levels.

#' @return Named vector: the coefficients, level after level, named as by `vcov()`.
#' @noRd
stacked_coef <- function(fit) {
  b <- coef_by_level(fit)
  `names<-`(c(b), stacked_names(b))
}

# A stand-in for a fit, whose coef() is that vector.
stacked_fit <- function(fit, errors) {
  b <- stacked_coef(fit)
  structure(class = "tauline_stacked", list(
    coefficients = b[!is.na(b)], df.residual = min(errors$df), nobs = nobs(fit),
    formula = fit[["formula"]], covariance = estimated_covariance(errors)
  ))
}

#' @export
vcov.tauline_stacked <- function(object, ...) object$covariance

# lmtest hands its dots to `vcov.`, so here one that has no use is the user's mistake.
lmtest_errors <- function(fit, vcov., df, ..., level = 0.95) {
  errors <- requested_errors(fit, vcov., ..., coverage = level)
  if (!is.null(df)) errors$df <- if (identical(df, Inf) || check_number(df) <= 0) Inf else df
  errors
}

estimated_bounds <- function(errors, tau, parm, level) {
  level <- check_number(level, 0, 1, open = TRUE)
  tests <- requested_tests(errors, tau, level)
  bounds <- bounds_matrix(tests, errors$coefficients, errors[["level"]] %||% level)
  bounds <- bounds[!is.na(c(errors$coefficients)), , drop = FALSE]
  bounds[chosen_terms(rownames(bounds), parm, TRUE), , drop = FALSE]
}

#' @exportS3Method lmtest::coeftest
coeftest.tauline_estimate <- function(x, vcov. = NULL, df = NULL, ..., save = FALSE) {
  fit <- inferred(x)
  tau <- fit[["tau"]]
  errors <- lmtest_errors(fit, vcov., df, ...)
  if (!is.null(errors$tables)) stop_tauline("se", "This `se` gives only bounds. Use `coefci()`.")
  table <- as.matrix(requested_tests(errors, tau)[test_columns[1:4]])
  law <- if (is.finite(min(errors$df))) "t" else "z"
  dimnames(table) <- list(
    stacked_names(errors$coefficients),
    c("Estimate", "Std. Error", sprintf(c("%s value", "Pr(>|%s|)"), law))
  )
  structure(
    table[!is.na(table[, 1L]), , drop = FALSE],
    class = c("tauline_coeftest", "coeftest"), method = paste(law, "test of coefficients"),
    df = min(errors$df), nobs = nobs(fit), object = if (check_flag(save)) x,
    logLik = if (length(tau) == 1L && is.numeric(fit[["rho"]])) logLik(fit),
    bounds = function(parm, level) estimated_bounds(errors, tau, parm, level)
  )
}

#' @export
confint.tauline_coeftest <- function(object, parm = NULL, level = 0.95, ...) {
  warn_dots(...)
  attr(object, "bounds")(parm, level)
}

#' @exportS3Method lmtest::coefci
coefci.tauline_estimate <- function(x, parm = NULL, level = 0.95, vcov. = NULL, df = NULL, ...) {
  x <- inferred(x)
  estimated_bounds(lmtest_errors(x, vcov., df, ..., level = level), x[["tau"]], parm, level)
}

#' Call one of car's functions, with the dots divided between it and the errors
#' @param .test Function of the `stacked_fit()` and car's arguments.
#' @noRd
with_car <- function(.fit, .test, vcov., ..., white.adjust = FALSE) {
  if (!isFALSE(white.adjust)) {
    stop_tauline("argument", "`white.adjust` is for least squares. Leave it out, or use `se`.")
  }
  stacked <- stacked_fit(.fit, picked_errors(.fit, vcov., ..., joint = TRUE))
  others <- list(...)
  others[names(error_arguments(.fit, ...))] <- NULL
  do.call(function(...) .test(stacked, ...), others, quote = TRUE)
}

#' @exportS3Method car::linearHypothesis
linearHypothesis.tauline_estimate <- function(model, hypothesis.matrix, rhs = NULL, ...,
                                              vcov. = NULL) {
  model <- inferred(model)
  typed <- typed_levels(hypothesis.matrix, model)
  for (text in names(typed)) {
    prefix <- stacked_prefixes(model)[typed[[text]]]
    hypothesis.matrix <- gsub(text, prefix, hypothesis.matrix, fixed = TRUE)
  }
  test <- function(stacked, ...) car::linearHypothesis(stacked, hypothesis.matrix, rhs, ...)
  with_car(model, test, vcov., ...)
}

#' The levels that hypotheses name by their values, as in "tau = .5:x"
#' @return Integer vector of the levels' numbers, named by the text up to the colon.
#' @noRd
typed_levels <- function(hypotheses, fit) {
  # A composite fit's intercepts have such names of their own.
  if (!is.character(hypotheses) || any(startsWith(variable.names(fit), "tau="))) {
    return(integer())
  }
  typed <- unique(unlist(regmatches(hypotheses, gregexpr("\\btau *= *[0-9.]+ *:", hypotheses))))
  vapply(typed, function(text) {
    tau <- as.double(gsub("[^0-9.]", "", text))
    labelled <- match(tau, as.double(level_labels(fit[["tau"]], "")))
    if (is.na(labelled)) matching_levels(tau, fit[["tau"]]) else labelled
  }, 0L)
}

# What `stacked_names()` puts before the terms of each level.
stacked_prefixes <- function(fit) {
  b <- coef_by_level(fit)
  if (ncol(b) == 1L) "" else paste0(colnames(b), ":")
}

# Tests each term at each level, with that level's block of the joint covariance.
#' @exportS3Method car::Anova
Anova.tauline_fit <- function(mod, ..., vcov. = NULL) {
  has_terms <- traits(mod)$linear || !is.null(mod[["qss"]])
  if (!has_terms || length(mod[["assign"]]) != nrow(coef_by_level(mod))) {
    stop_tauline("anova", "The coefficients of this fit belong to no terms. Use `summary()`.")
  }
  with_car(mod, function(whole, ...) anova_by_level(mod, whole, ...), vcov., ...)
}

anova_by_level <- function(mod, whole, ...) {
  b <- coef_by_level(mod)
  whole$terms <- mod[["linear_terms"]] %||% mod[["terms"]]
  whole$assign <- mod[["assign"]]
  level <- col(b)[!is.na(b)]
  tables <- lapply(seq_len(ncol(b)), function(k) {
    whole$coefficients <- `names<-`(b[, k], rownames(b))
    whole$covariance <- whole$covariance[level == k, level == k, drop = FALSE]
    dimnames(whole$covariance) <- rep(list(rownames(b)[!is.na(b[, k])]), 2L)
    if (any(level == k)) car::Anova(whole, ...)
  })
  if (ncol(b) == 1L) tables[[1L]] else `names<-`(tables, colnames(b))
}

# car reads only which term each column belongs to.
#' @export
model.matrix.tauline_stacked <- function(object, ...) {
  structure(t(object$coefficients)[0L, , drop = FALSE], assign = object$assign)
}

#' @exportS3Method multcomp::modelparm
modelparm.tauline_estimate <- function(model, coef. = stacked_coef, vcov. = NULL, df = NULL, ...) {
  model <- inferred(model)
  b <- if (is.function(coef.)) coef.(model) else coef.
  errors <- requested_errors(model, vcov., ..., joint = TRUE)
  covariance <- estimated_covariance(errors)
  # glht() does not pass its hypotheses on, so the names follow their spelling of the levels.
  typed <- typed_levels(dynGet("linfct", NULL), model)
  if (length(typed) > 0L) {
    prefixes <- replace(stacked_prefixes(model), typed, names(typed))
    names(b) <- c(outer(variable.names(model), prefixes, function(term, level) paste0(level, term)))
    dimnames(covariance) <- rep(list(names(b)[!is.na(b)]), 2L)
  }
  structure(class = "modelparm", list(
    coef = b[!is.na(b)], vcov = covariance, estimable = unname(!is.na(b)),
    df = df %||% if (is.finite(min(errors$df))) floor(min(errors$df)) else 0
  ))
}
