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
  fit <- traits(fit)$inferred(fit)
  errors <- errors_for_others(fit, covariance, ...)
  b <- stacked_coef(fit)
  kept <- !is.na(b)
  structure(class = "tauline_stacked", list(
    coefficients = b[kept], df.residual = errors$df, nobs = nobs(fit), formula = fit[["formula"]],
    covariance = `dimnames<-`(errors$cov[kept, kept, drop = FALSE], rep(list(names(b)[kept]), 2L))
  ))
}

#' @export
vcov.tauline_stacked <- function(object, ...) object$covariance

#' @exportS3Method lmtest::coeftest
coeftest.tauline_estimate <- function(x, vcov. = NULL, df = NULL, ..., save = FALSE) {
  table <- lmtest::coeftest(stacked_fit(x, vcov., ...), df = df)
  if (length(x[["tau"]]) == 1L && is.numeric(x[["rho"]])) attr(table, "logLik") <- logLik(x)
  if (check_flag(save)) attr(table, "object") <- x
  table
}

#' @exportS3Method lmtest::coefci
coefci.tauline_estimate <- function(x, parm = NULL, level = 0.95, vcov. = NULL, df = NULL, ...) {
  lmtest::coefci(stacked_fit(x, vcov., ...), parm, level, df = df)
}

#' @exportS3Method car::linearHypothesis
linearHypothesis.tauline_estimate <- function(model, hypothesis.matrix, rhs = NULL, ...,
                                              vcov. = NULL) {
  car::linearHypothesis(stacked_fit(model, vcov.), hypothesis.matrix, rhs, ...)
}

# Tests each term at each level, with that level's block of the joint covariance.
#' @exportS3Method car::Anova
Anova.tauline_fit <- function(mod, ..., vcov. = NULL) {
  b <- coef_by_level(mod)
  if (length(mod[["assign"]]) != nrow(b) || (!traits(mod)$linear && is.null(mod[["qss"]]))) {
    stop_tauline("anova", "The coefficients of this fit belong to no terms. Use `summary()`.")
  }
  whole <- stacked_fit(mod, vcov.)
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
  b <- if (is.function(coef.)) coef.(model) else coef.
  stacked <- stacked_fit(model, vcov., ...)
  structure(class = "modelparm", list(
    coef = b[!is.na(b)], vcov = stacked$covariance, df = df %||% floor(stacked$df.residual),
    estimable = unname(!is.na(b))
  ))
}
