# anova(): which test the given fits call for, and its table.

#' Tests on quantile regressions
#'
#' What is tested depends on the fits given:
#'
#' | Fits | Null hypothesis |
#' |---|---|
#' | several models, at the same level or levels | each smaller model is as good as the largest |
#' | one model at several levels, in one fit or several | the slopes are equal at all levels |
#' | one model at one level | for each term, that it can be dropped |
#'
#' Models are nested if the columns of the largest can reproduce those of the others, and their
#' offsets. How the terms are written does not matter: `y ~ x` lies within `y ~ poly(x, 2)`.
#'
#' A term is tested given all the others, except the interactions that contain it (type II). So
#' neither the order of the terms nor the coding of factors matters.
#'
#' Wald tests work for every estimator that has standard errors, with any `se` that gives a
#' covariance, and with clusters. Where the covariance comes from clusters or bootstrap draws, a
#' test of several restrictions has Hotelling's correction for their number. A test whose
#' covariance is singular, through ties or too few clusters or draws, is `NA`. A test of one
#' coefficient has the p-value of `summary()`, also where that is no Wald test, as on a mass point;
#' `Tn` is then the F value that would give it. The rank and `"anowar"` tests are for plain [rq()]
#' fits at one level; see [rq.test.rank()].
#'
#' @section Measurements:
#' The percentage of true nulls rejected at a nominal 5, in 500 samples of 200 rows with t(3) errors
#' (`bench/resampling.R tests`; each is uncertain by about 1). Two of three slopes are tested. In
#' the last column the errors' spread varies with the covariates.
#'
#' | Test | Median | Level 0.9 | Median, unequal spread |
#' |---|---|---|---|
#' | Wald, default errors | 3.4 | 4.4 | 3.8 |
#' | Wald, `"nid"` | 7.4 | 11.8 | 15.6 |
#' | Wald, `"boot"` | 5.4 | 5.0 | 5.2 |
#' | rank, `"tau"` scores | 6.4 | 4.4 | 5.2 |
#' | rank, Wilcoxon scores | 5.0 | 5.6 | 7.6 |
#' | rank, normal scores | 6.0 | 5.8 | 8.2 |
#' | `"anowar"` | 4.4 | 5.8 | 4.4 |
#'
#' The test of equal slopes at the three quartiles rejected 1.6 percent with the default errors, 4.8
#' with `"nid"` and 1.0 with `"boot"`.
#'
#' @param object A fit. The full names `anova.rq()`, `anova.rqs()` and `anova.rqlist()` also take a
#'   list of fits.
#' @param ... Further fits; and, by name, options of the standard errors, such as `cluster` or
#'   `bsmethod`. See [summary.rq()].
#' @param test String: `"Wald"`, `"rank"` or `"anowar"`.
#' @param joint Flag. `FALSE` gives a row for each slope when comparing levels, and a row for each
#'   level when comparing models at several.
#' @param score,trim,iid For the rank test: see [rq.test.rank()].
#' @param se String: the standard errors of a Wald test. `NULL` takes those of [summary.rq()].
#'   quantreg's default is `"nid"`.
#' @param R Whole number: the replicates of `"anowar"`, or of a bootstrap `se`.
#' @return A list with `table`, a data frame of `ndf`, `ddf`, `Tn` and `pvalue`; `topnote`, which
#'   names the models; `method`; and `loss`.
#'   `Tn` is an F statistic, or for `"anowar"` the fall in the loss.
#' @references
#' Koenker and Bassett (1982). Robust tests for heteroscedasticity based on regression quantiles.
#' *Econometrica* 50, 43-61.
#' @seealso [KhmaladzeTest()], for hypotheses on all levels at once.
#' @examples
#' fit <- rq(mpg ~ wt + hp + factor(cyl), data = mtcars)
#' anova(fit)
#' anova(fit, rq(mpg ~ wt, data = mtcars), test = "rank")
#'
#' data(engel)
#' anova(rq(foodexp ~ income, tau = c(0.25, 0.5, 0.75), data = engel))
#'
#' # quantreg's names for the same
#' smaller <- update(fit, . ~ wt)
#' anova.rq(fit, smaller)
#' anova.rqlist(list(fit, smaller))
#' anova.rqs(rq(foodexp ~ income, c(0.25, 0.75), engel))
#' @name anova.rq
#' @aliases anova.rqs anova.rqlist
#' @export
anova.tauline_estimate <- function(object, ..., test = "Wald", joint = TRUE, score = "tau",
                                   se = NULL, iid = TRUE, R = 200, trim = NULL) {
  given <- anova_arguments(object, ...)
  test <- check_choice(test, c("Wald", "rank", "anowar"))
  joint <- check_flag(joint)
  options <- c(given$options, Filter(length, list(
    se = se, R = if (!missing(R)) R, score = if (!identical(score, "tau")) score, trim = trim,
    iid = if (!check_flag(iid)) FALSE
  )))
  fits <- given$fits
  levels <- lapply(fits, `[[`, "tau")
  fits <- with_shared_dependence(fits)
  if (length(unique(levels)) > 1L) fits <- list(merge_levels(fits))
  result <- if (length(fits) > 1L) {
    anova_nested(fits, test, joint, options)
  } else if (length(fits[[1L]][["tau"]]) > 1L) {
    anova_slopes(fits[[1L]], test, joint, options)
  } else {
    anova_terms(fits[[1L]], test, options)
  }
  result$loss <- loss_word(fits[[1L]])
  result
}

anova_arguments <- function(object, ...) {
  is_list <- is.list(object) && (!is.object(object) || inherits(object, "rqlist"))
  given <- c(if (is_list) unname(unclass(object)) else list(object), list(...))
  is_fit <- vapply(given, inherits, NA, c("tauline_fit", "tauline_estimate"))
  unnamed <- (names(given) %||% character(length(given))) == ""
  if (!any(is_fit) || any(unnamed & !is_fit)) {
    stop_argument(c(given[!is_fit], list(object))[[1L]], "object", "fits from this package")
  }
  if (any(vapply(given[is_fit], inherits, NA, "tauline_process"))) {
    stop_tauline("anova", "`anova()` needs fits at given levels. Refit, or see `KhmaladzeTest()`.")
  }
  kinds <- unique(paste0(tolower(vapply(given[is_fit], loss_word, "")), "s"))
  if (length(kinds) > 1L) {
    stop_tauline("anova", "The fits cannot be compared: they estimate ", listed(kinds, ""), ".")
  }
  list(fits = unname(given[is_fit]), options = given[!is_fit])
}

# The errors come from the largest model alone, so it takes a dependence that any was given.
with_shared_dependence <- function(fits) {
  kept <- unique(without_nulls(lapply(fits, `[[`, "dependence")))
  if (length(kept) > 1L) {
    stop_tauline("anova", "The fits differ in `cluster`, `lag` or `counts`. Give them the same.")
  }
  if (length(kept) == 1L) lapply(fits, `[[<-`, "dependence", kept[[1L]]) else fits
}

#' Fits of one model at different levels, as one fit at them all
#' @noRd
merge_levels <- function(fits) {
  tau <- unlist(lapply(fits, `[[`, "tau"))
  if (!all(vapply(fits, is_plain_quantile, NA)) || anyDuplicated(tau) || !same_model(fits)) {
    stop_tauline(
      "anova", "The fits must be at the same levels, or be one `rq()` model at distinct levels. ",
      "To compare levels of another estimator, fit them in one call."
    )
  }
  rising <- order(tau)
  fit <- fits[[1L]]
  for (field in c("coefficients", "residuals", "fitted.values")) {
    parts <- lapply(fits, if (field == "coefficients") coef_by_level else function(f) f[[field]])
    values <- do.call(cbind, parts)[, rising, drop = FALSE]
    fit[[field]] <- `colnames<-`(values, level_labels(tau[rising]))
  }
  for (field in c("tau", "rho", "unique")) fit[[field]] <- unlist(lapply(fits, `[[`, field))[rising]
  own <- setdiff(class(fit), fit_classes(c("tauline_rq", "tauline_rqs", "rq", "rqs")))
  `class<-`(fit, fit_classes(c(own, rq_classes(tau))))
}

same_model <- function(fits) {
  data <- lapply(fits, function(fit) lapply(fit_design(fit)[c("x", "y", "weights")], as.vector))
  all(vapply(data, identical, NA, data[[1L]]))
}

anova_nested <- function(fits, test, joint, options) {
  fits <- fits[order(-vapply(fits, function(fit) sum(is_estimated(fit)), 0L))]
  larger <- fits[[1L]]
  models <- paste0("Model ", seq_along(fits), ": ", vapply(fits, model_words, ""), collapse = "\n")
  if (test != "Wald") {
    tester <- matrix_tester(fits, test, options)
    rows <- lapply(fits[-1L], function(smaller) {
      designs <- nested_designs(larger, smaller)
      added <- column_restrictions(designs$larger, designs$smaller)$added
      check_something_tested(ncol(added))
      tester$run(designs$smaller, designs$larger$x %*% added)
    })
    return(new_anova(rows, models, tester$method, larger))
  }
  errors <- joint_errors(larger, options)
  rows <- wald_nested(larger, fits[-1L], errors, joint)
  if (any(inverted_terms(errors))) {
    tested <- lapply(fits[-1L], function(smaller) {
      null <- nesting_restrictions(larger, smaller)
      if (all(null$value == 0)) which(colSums(null$matrix != 0) > 0)
    })
    levels <- seq_len(length(rows) %/% length(tested))
    rows <- Map(with_own_test, rows, rep(tested, each = length(levels)), list(errors), levels)
  }
  if (length(rows) >= length(fits)) {
    levels <- level_labels(larger[["tau"]])
    names(rows) <- outer(levels, seq_along(fits)[-1L], paste, sep = ", model ")
  }
  new_anova(rows, models, wald_words(errors), larger)
}

#' A Wald test that one coefficient is zero gives way to the test that `summary()` has for it
#' @param tested Integer vector: the coefficients that `row` sets to zero, at level `k`.
#' @noRd
with_own_test <- function(row, tested, errors, k = 1L) {
  if (row$ndf == 1L && length(tested) == 1L && inverted_terms(errors, k)[tested]) {
    row$pvalue <- test_table(errors, k)[tested, 4L]
    row$Tn <- qf(row$pvalue, 1, row$ddf, lower.tail = FALSE)
  }
  row
}

anova_slopes <- function(fit, test, joint, options) {
  if (test != "Wald") {
    stop_tauline("anova", "Equal slopes have only a Wald test. Leave out `test = \"", test, "\"`.")
  }
  errors <- joint_errors(fit, options)
  topnote <- paste0(
    "Model: ", model_words(fit), "\n",
    if (joint) "Joint Test of Equality of Slopes" else "Tests of Equality of Distinct Slopes",
    ": tau in { ", paste(signif(fit[["tau"]], 7L), collapse = " "), " }\n"
  )
  new_anova(wald_slopes(fit, errors, joint), topnote, wald_words(errors))
}

anova_terms <- function(fit, test, options) {
  terms <- term_columns(fit)
  topnote <- paste0("Model: ", model_words(fit), "\nEach term, given those that do not contain it")
  if (test == "Wald") {
    errors <- joint_errors(fit, options)
    tested <- lapply(terms, function(term) if (!any(term$above)) which(term$own))
    rows <- Map(with_own_test, wald_terms(terms, errors), tested, list(errors))
    return(new_anova(rows, topnote, wald_words(errors), fit))
  }
  tester <- matrix_tester(list(fit), test, options)
  design <- estimated_design(fit)
  columns <- function(flags) design$x[, flags[is_estimated(fit)], drop = FALSE]
  rows <- lapply(terms, function(term) {
    tester$run(replace(design, "x", list(columns(!term$own & !term$above))), columns(term$own))
  })
  new_anova(rows, topnote, tester$method, fit)
}

#' @return A list named by term, of flags over the coefficients: `own`, and `above` for those of the
#'   interactions that contain it. Where the fit has no terms, each coefficient is one.
#' @noRd
term_columns <- function(fit) {
  estimated <- is_estimated(fit)
  assign <- fit[["assign"]]
  factors <- (attr(assign, "factors") %||% attr(fit[["terms"]], "factors")) != 0
  if (length(assign) != length(estimated)) {
    assign <- seq_along(estimated) * (names(estimated) != "(Intercept)")
    factors <- `colnames<-`(diag(length(assign)) != 0, names(estimated))
  }
  present <- setdiff(assign[estimated], 0L)
  if (length(present) == 0L) stop_tauline("anova", "The model has no terms to test.")
  lapply(setNames(present, colnames(factors)[present]), function(term) {
    containing <- setdiff(which(colSums(factors[, term] & !factors) == 0), term)
    list(own = estimated & assign == term, above = estimated & assign %in% containing)
  })
}

#' @return A list: `run`, a function of a null design and the added columns, and `method`, in words.
#' @noRd
matrix_tester <- function(fits, test, options) {
  tau <- fits[[1L]][["tau"]]
  if (!all(vapply(fits, is_plain_quantile, NA)) || length(tau) > 1L) {
    stop_tauline("anova", "The ", test, " test needs plain `rq()` fits at one level. Use \"Wald\".")
  }
  taken <- names(options) %in% if (test == "rank") c("score", "trim", "iid") else "R"
  is_dependence <- names(options) %in% dependence_options
  dependence <- do.call(fit_dependence, c(list(quote(fits[[1L]])), options[is_dependence]))
  refuse_dependence(dependence, paste0("test = \"", test, "\""), dependence_options)
  warn_idle(options[!taken & !is_dependence], paste0("`test = \"", test, "\"` does not use it"))
  options <- options[taken]
  if (test == "rank") options$score <- options$score %||% "tau"
  list(
    run = function(null, added) {
      if (ncol(null$x) == 0L) stop_tauline("anova", "The null model needs a column. Use \"Wald\".")
      arguments <- list(null$x, added, null$y, tau = tau, weights = null$weights)
      do.call(if (test == "rank") rq.test.rank else rq.test.anowar, c(arguments, options))
    },
    method = if (test == "rank") {
      paste0("Rank test, ", options$score, " scores")
    } else {
      paste0("Fall in the loss, against ", options$R %||% 200, " weighted draws")
    }
  )
}

model_words <- function(fit) deparse1(fit[["formula"]] %||% fit[["call"]])

wald_words <- function(errors) paste0("Wald test; errors: ", errors$label)

#' @param rows List, perhaps named, of lists of `ndf`, `ddf`, `Tn` and `pvalue`.
#' @param fit `NULL`, or a fit whose levels are to be printed.
#' @noRd
new_anova <- function(rows, topnote, method, fit = NULL) {
  fields <- c(ndf = "ndf", ddf = "ddf", Tn = "Tn", pvalue = "pvalue")
  table <- list2DF(lapply(fields, function(field) unname(vapply(rows, `[[`, 0, field))))
  if (!is.null(names(rows))) rownames(table) <- make.unique(names(rows))
  if (!is.null(fit)) method <- paste0(method, "; tau = ", toString(signif(fit[["tau"]], 7L)))
  structure(
    list(table = table, topnote = topnote, method = method),
    class = c("tauline_anova", "anova.rq")
  )
}

#' @export
print.tauline_anova <- function(x, ...) {
  table <- x$table
  is_f <- !startsWith(x$method, "Fall")
  names(table) <- c("Df", "Resid Df", if (is_f) c("F value", "Pr(>F)") else c("Fall", "Pr(>Fall)"))
  heading <- c(
    paste(x$loss, "Regression Analysis of Deviance Table\n"), trimws(x$topnote),
    strwrap(x$method, exdent = 2L), ""
  )
  print(structure(table, heading = heading, class = c("anova", "data.frame")), ...)
  if (anyNA(table)) {
    writeLines(strwrap(paste(
      "A test is missing where its covariance is singular or unknown. The causes are tied",
      "responses, too thin a tail, and fewer clusters or draws than restrictions."
    )))
  }
  invisible(x)
}
