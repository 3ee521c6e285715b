#' Covariances and confidence intervals of a fit's coefficients
#'
#' Both cover all the levels of a fit at once, so they serve to compare levels.
#'
#' A uniform band holds a term's coefficients at all the fitted levels together with probability
#' `level`. Its critical value is that quantile of the largest absolute t statistic over the levels,
#' simulated from their correlations. The simulation has a fixed seed of its own and leaves R's
#' random stream alone. `vignette("standard-errors")` reports the coverage.
#'
#' @inheritParams summary.tauline_estimate
#' @param ... Arguments of [summary.tauline_estimate()]: `cluster`, `lag`, `counts`, and the
#'   options of the method.
#' @param complete Flag: keep the rows and columns, all `NA`, of aliased coefficients?
#' @param parm Character or numeric vector: the terms wanted. The default is all.
#' @param level Number: the coverage.
#' @param uniform Flag: should each term's intervals hold at all levels at once?
#' @return A matrix with a row for each coefficient. With several levels these come level after
#'   level, under names such as `"tau= 0.25:income"`.
#' @examples
#' fit <- rq(foodexp ~ income, c(0.25, 0.5, 0.75), engel)
#' confint(fit, "income")
#' confint(fit, "income", uniform = TRUE)
#' vcov(fit)[c(2, 6), c(2, 6)]
#' @seealso [curve_test()] and [level_difference()], which compare levels.
#' @export
vcov.tauline_estimate <- function(object, se = NULL, ..., complete = TRUE) {
  errors <- fit_covariance(object, se, ..., joint = TRUE)
  b <- errors$coefficients
  shown <- check_flag(complete) | !is.na(c(b))
  cov <- `dimnames<-`(mean_squared_errors(errors), rep(list(stacked_names(b)), 2L))
  cov[shown, shown, drop = FALSE]
}

#' @rdname vcov.tauline_estimate
#' @export
confint.tauline_estimate <- function(object, parm = NULL, level = 0.95, se = NULL, ...,
                                     uniform = FALSE) {
  b <- coef_by_level(object)
  rows <- seq_len(nrow(b))
  if (!missing(parm)) rows <- match(chosen_terms(rownames(b), parm, TRUE), rownames(b))
  table <- coefficient_table(object, se, ..., level = level, uniform = uniform)
  rows <- c(outer(rows, nrow(b) * (seq_len(ncol(b)) - 1L), `+`))
  bounds_matrix(table, b, attr(table, "level") %||% level)[rows, , drop = FALSE]
}

bounds_matrix <- function(table, b, level) {
  percent <- format(50 * (1 + c(-level, level)), trim = TRUE, scientific = FALSE, digits = 3L)
  `dimnames<-`(cbind(table$conf.low, table$conf.high), list(stacked_names(b), paste(percent, "%")))
}

#' Estimates, tests and intervals as a data frame, level after level
#' @param fit An estimate, or its summary. One with other columns keeps the usual table as `tests`.
#' @inheritParams confint.tauline_estimate
#' @return The columns `term`, `tau`, `estimate`, `std.error`, `statistic`, `p.value`, `conf.low`
#'   and `conf.high`. Bounds that have a coverage of their own give it as the attribute `level`.
#' @noRd
coefficient_table <- function(fit, se = NULL, ..., level = 0.95, uniform = FALSE) {
  level <- check_number(level, 0, 1, open = TRUE)
  if (inherits(fit, c("tauline_summary", "tauline_summaries"))) {
    if (!is.null(se) || check_flag(uniform)) {
      stop_tauline("argument", "A summary keeps its errors. For `se` or `uniform`, pass the fit.")
    }
    warn_dots(...)
    levels <- if (inherits(fit, "tauline_summaries")) unclass(fit) else list(fit)
    return(structure(stacked_tests(levels, level), level = levels[[1L]][["level"]]))
  }
  uniform <- check_flag(uniform) && length(fit[["tau"]]) > 1L
  errors <- if (uniform) {
    fit_covariance(fit, se, ..., joint = TRUE)
  } else {
    errors_at(fit, se, level, ...)
  }
  if (uniform) level <- uniform_levels(errors, level)
  structure(stacked_tests(all_level_tests(errors, fit[["tau"]]), level), level = errors[["level"]])
}

# A method that gives only bounds is asked for those of this coverage.
errors_at <- function(fit, se, .level, ...) {
  methods <- error_methods(traits(fit), fit)
  takes <- method_options(methods[[error_method_name(methods, se)]])
  fit_errors(fit, se, alpha = if ("alpha" %in% takes && !"alpha" %in% ...names()) 1 - .level, ...)
}

#' @return The fields of level k's summary from which its intervals follow.
#' @noRd
level_tests <- function(errors, k, tau) {
  inversion <- if (is.null(errors$tables)) level_inversion(errors, k)
  table <- if (is.null(errors$tables)) test_table(errors, k, inversion) else errors$tables[[k]]
  list(
    coefficients = table, tau = tau, rdf = errors$df, bounds = errors[["bounds"]],
    inversion = inversion
  )
}

all_level_tests <- function(errors, tau) Map(level_tests, list(errors), seq_along(tau), tau)

#' @param levels List of `level_tests()`, or of summaries.
#' @param level The coverage: one number, or one for each term.
#' @noRd
stacked_tests <- function(levels, level) {
  stacked <- test_matrix(levels, level)
  tau <- rep(vapply(levels, `[[`, 0, "tau"), each = nrow(stacked) %/% length(levels))
  list2DF(setNames(
    c(list(rownames(stacked), tau), lapply(1:6, function(j) unname(stacked[, j]))),
    c("term", "tau", test_columns)
  ))
}

# Its `test_columns` alone.
test_matrix <- function(levels, level) {
  do.call(rbind, lapply(levels, function(each) {
    table <- each[["tests"]] %||% each[["coefficients"]]
    if (is.null(each[["bounds"]])) {
      cbind(table, interval_ends(table, each[["inversion"]], each[["rdf"]], level))
    } else {
      cbind(table[, 1L, drop = FALSE], NA, NA, NA, table[, each[["bounds"]], drop = FALSE])
    }
  }))
}

test_columns <- c("estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high")

#' @param estimated Logical vector: which terms have a value at some level?
#' @return Character vector: the terms that `parm` names, or else those estimated.
#' @noRd
chosen_terms <- function(terms, parm, estimated) {
  if (is.null(parm) && !any(estimated & nzchar(terms))) {
    stop_tauline("se", "The fit has no estimated coefficients.")
  }
  is_index <- is.numeric(parm) || is.logical(parm)
  chosen <- if (is_index) terms[parm] else parm %||% terms[estimated]
  if (!is.character(chosen) || length(chosen) == 0L || !all(chosen %in% terms)) {
    stop_argument(parm, "parm", paste("names or numbers of the coefficients", listed(terms)))
  }
  unique(chosen)
}
