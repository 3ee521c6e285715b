# lmtest, car and multcomp. They get the coefficients of all levels as one vector, so that
# hypotheses can span levels, and the covariances of method-wald.R.

#' @param b Matrix of coefficients, terms by levels.
#' @return Those that are not aliased, level after level, named as by `vcov()`.
#' @noRd
estimated_coef <- function(b) `names<-`(c(b), stacked_names(b))[!is.na(c(b))]

# A stand-in for a fit, whose coef() is that vector.
stacked_fit <- function(fit, errors, covariance) {
  structure(class = "tauline_stacked", list(
    coefficients = estimated_coef(errors$coefficients), df.residual = min(errors$df),
    nobs = nobs(fit), formula = fit[["formula"]], covariance = covariance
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
#' @param .test Function of the errors and car's arguments.
#' @noRd
with_car <- function(.fit, vcov., ..., .test, white.adjust = FALSE) {
  if (!isFALSE(white.adjust)) {
    stop_tauline("argument", "`white.adjust` is for least squares. Leave it out, or use `se`.")
  }
  errors <- centred(picked_errors(.fit, vcov., ..., joint = TRUE))
  do.call(function(...) .test(errors, ...), other_arguments(.fit, ...), quote = TRUE)
}

#' @exportS3Method car::linearHypothesis
linearHypothesis.tauline_estimate <- function(model, hypothesis.matrix, rhs = NULL, ...,
                                              vcov. = NULL, test = NULL) {
  model <- inferred(model)
  typed <- typed_levels(hypothesis.matrix, model)
  for (text in names(typed)) {
    prefix <- stacked_prefixes(model)[typed[[text]]]
    hypothesis.matrix <- gsub(text, prefix, hypothesis.matrix, fixed = TRUE)
  }
  with_car(model, vcov., ..., .test = function(errors, ...) {
    x <- hypothesis.matrix
    if (is.character(x)) {
      x <- rbind(car::makeHypothesis(names(estimated_coef(errors$coefficients)), x, rhs))
      x <- x[, -ncol(x), drop = FALSE]
    }
    stacked <- stacked_fit(model, errors, tested_covariance(errors, rbind(x)))
    test <- test %||% test_law(errors$df, model)
    car::linearHypothesis(stacked, hypothesis.matrix, rhs, ..., test = test)
  })
}

#' @exportS3Method car::deltaMethod
deltaMethod.tauline_estimate <- function(object, g., vcov. = NULL, ..., envir = parent.frame(),
                                         parameterNames = NULL) {
  force(envir)
  with_car(inferred(object), vcov., ..., .test = function(errors, ...) {
    b <- estimated_coef(errors$coefficients)
    names(b) <- parameterNames %||% names(b)
    # car reads "(Intercept)" as a name.
    named <- function(text) gsub("(Intercept)", "Intercept", text, fixed = TRUE)
    involved <- rbind(as.double(named(names(b)) %in% all.vars(str2lang(named(g.)))))
    car::deltaMethod(b, g., tested_covariance(errors, involved), ..., envir = envir)
  })
}

#' @exportS3Method lmtest::waldtest
waldtest.tauline_estimate <- function(object, ..., vcov = NULL, test = NULL) {
  if (length(object[["tau"]]) > 1L) {
    stop_tauline("tau", "`waldtest()` needs fits at one level. Use `anova()`.")
  }
  options <- error_arguments(object, ...)
  df <- numeric()
  covariance <- function(fit) {
    errors <- requested_errors(fit, vcov, vcov_args = options, joint = TRUE)
    df <<- c(df, min(errors$df))
    # lmtest does not pass on which coefficients it tests. If they cannot be seen, all count.
    at <- seq_len(sum(!is.na(errors$coefficients)))
    tested <- get0("ovar", parent.frame(), inherits = FALSE, ifnotfound = at)
    tested_covariance(errors, rbind(as.double(at %in% tested)))
  }
  given <- c(list(object), other_arguments(object, ...), list(vcov = covariance, test = "Chisq"))
  table <- do.call(lmtest::waldtest.default, given, quote = TRUE)
  # Clusters that are given only here leave fewer degrees of freedom than the fits have.
  larger <- seq_along(df) + (table$Df[-1L] > 0)
  if (any(df != table$Res.Df[larger])) table$Res.Df <- c(df[1L], df)
  if (check_choice(test %||% test_law(df, object), c("Chisq", "F"), "test") == "F") {
    table[[3L]] <- table[[3L]] / abs(table$Df)
    table[[4L]] <- pf(table[[3L]], abs(table$Df), c(NA, df), lower.tail = FALSE)
    names(table)[3:4] <- c("F", "Pr(>F)")
  }
  table
}

# A chi-squared test on few clusters rejects too often.
test_law <- function(df, fit) if (min(df) < floor(residual_df(fit))) "F" else "Chisq"

#' @exportS3Method lmtest::lrtest
lrtest.tauline_fit <- function(object, ...) {
  warn_tauline("anova", no_ratio_test, " This is the Wald test.")
  eval(`[[<-`(match.call(), 1L, quote(lmtest::waldtest)), parent.frame())
}

#' @exportS3Method sandwich::estfun
estfun.tauline_fit <- function(x, ...) {
  stop_tauline("se", "The default errors are robust already. Use vcov(), with `cluster` or `lag`.")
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
  has_terms <- (traits(mod)$linear || !is.null(mod[["qss"]])) && any(mod[["assign"]] > 0L)
  if (!has_terms || length(mod[["assign"]]) != nrow(coef_by_level(mod))) {
    stop_tauline("anova", "The coefficients of this fit belong to no terms. Use `summary()`.")
  }
  with_car(mod, vcov., ..., .test = function(errors, ...) anova_by_level(mod, errors, ...))
}

# A term without a standard error is tested with a stand-in for it, and then blanked.
anova_by_level <- function(mod, errors, type = "II", test.statistic = NULL, ...) {
  test.statistic <- test.statistic %||% test_law(errors$df, mod)
  b <- errors$coefficients
  cov <- wald_covariance(errors)
  unknown <- replace(is.na(b) & FALSE, !is.na(b), is.na(diag(cov)))
  cov[is.na(cov)] <- 0
  diag(cov)[diag(cov) == 0] <- 1
  whole <- stacked_fit(mod, errors, cov)
  whole$terms <- mod[["linear_terms"]] %||% mod[["terms"]]
  whole$assign <- mod[["assign"]]
  level <- col(b)[!is.na(b)]
  tables <- lapply(seq_len(ncol(b)), function(k) {
    whole$coefficients <- `names<-`(b[, k], rownames(b))
    whole$covariance <- whole$covariance[level == k, level == k, drop = FALSE]
    dimnames(whole$covariance) <- rep(list(rownames(b)[!is.na(b[, k])]), 2L)
    table <- if (any(level == k)) car::Anova(whole, type, test.statistic, ...)
    if (any(unknown[, k])) {
      blank <- Filter(function(term) any(unknown[term$own | term$above, k]), term_columns(mod))
      table[rownames(table) %in% c(names(blank), rownames(b)[unknown[, k]]), -1L] <- NA
    }
    table
  })
  if (ncol(b) == 1L) tables[[1L]] else `names<-`(tables, colnames(b))
}

# car reads only which term each column belongs to.
#' @export
model.matrix.tauline_stacked <- function(object, ...) {
  structure(t(object$coefficients)[0L, , drop = FALSE], assign = object$assign)
}

#' @exportS3Method multcomp::modelparm
modelparm.tauline_estimate <- function(model, coef. = NULL, vcov. = NULL, df = NULL, ...) {
  model <- inferred(model)
  errors <- requested_errors(model, vcov., ..., joint = TRUE)
  if (is.null(coef.)) errors <- centred(errors)
  b <- if (is.function(coef.)) coef.(model) else coef.
  b <- b %||% `names<-`(c(errors$coefficients), stacked_names(errors$coefficients))
  # glht() does not pass its hypotheses on, and may have none.
  hypotheses <- tryCatch(dynGet("linfct"), error = function(e) NULL)
  if (is.matrix(hypotheses) && length(model[["tau"]]) > 1L &&
        ncol(hypotheses) == nrow(errors$coefficients)) {
    stop_tauline(
      "tau", "These hypotheses are for one level, as those of `mcp()` are, but the fit has ",
      "several. Fit one level, or use emmeans."
    )
  }
  covariance <- tested_covariance(errors, if (is.matrix(hypotheses)) hypotheses)
  typed <- typed_levels(hypotheses, model)
  if (length(typed) > 0L) { # the names must spell the levels as the hypotheses do
    prefixes <- replace(stacked_prefixes(model), typed, names(typed))
    names(b) <- c(outer(variable.names(model), prefixes, function(term, level) paste0(level, term)))
    dimnames(covariance) <- rep(list(names(b)[!is.na(b)]), 2L)
  }
  structure(class = "modelparm", list(
    coef = b[!is.na(b)], vcov = covariance, estimable = unname(!is.na(b)),
    df = df %||% if (is.finite(min(errors$df))) floor(min(errors$df)) else 0
  ))
}
