# Questions about a term's whole curve over the levels.

#' Test a coefficient's whole curve
#'
#' Is an effect zero at every level, the same at every level, or positive at every level? These
#' tests answer for any estimate at several levels, and allow for looking at many. They speak of the
#' fitted levels that have an interval, so fit a fine grid to speak of a range.
#'
#' | `null` | A small p-value shows that the effect is | Test |
#' |---|---|---|
#' | `"zero"` | not zero at some level | the largest absolute t statistic |
#' | `"constant"` | not the same at all levels | the same, of deviations from the curve's mean |
#' | `"nowhere negative"` | negative at some level | the smallest t statistic |
#' | `"nowhere positive"` | positive at some level | the largest t statistic |
#' | `"not all positive"` | positive at every level | each level's one-sided test must reject |
#' | `"not all negative"` | negative at every level | likewise |
#'
#' The first four take their p-values from 10,000 normal draws with the estimates' correlations,
#' which leave R's random stream alone. `"zero"` rejects just when the uniform band of
#' [confint.tauline_estimate()] leaves out zero somewhere. For a treatment effect,
#' `"nowhere negative"` is first-order stochastic dominance. Where intervals do not come from the
#' standard errors, as on a mass point, the tests use Bonferroni's bound on those intervals.
#'
#' @param fit An estimate at two or more levels.
#' @param parm Character or numeric vector: the terms wanted. The default is all.
#' @param null Character vector: the hypotheses to test.
#' @param ... `se`, `cluster` and the other arguments of [summary.tauline_estimate()].
#' @return A data frame with the columns `term`, `null`, `levels` (how many were used) and
#'   `p.value`.
#' @seealso [level_difference()] for two levels; [anova.rq()] for all slopes jointly.
#' @examples
#' curve_test(rq(foodexp ~ income, 1:9 / 10, engel), "income")
#' @export
curve_test <- function(fit, parm = NULL, null = c(
                         "zero", "constant", "nowhere negative", "nowhere positive",
                         "not all positive", "not all negative"
                       ), ...) {
  choices <- eval(formals(curve_test)$null)
  if (length(null) == 0L) stop_argument(null, "null", "one or more hypotheses, such as \"zero\"")
  null <- vapply(null, check_choice, "", choices, "null", USE.NAMES = FALSE)
  curves <- curve_errors(fit, parm, ...)
  cov <- stacked_covariance(curves$errors)
  extremes <- extreme_sampler(length(curves$tests))
  do.call(rbind, lapply(curves$rows, function(j) {
    found <- curve_p_values(curves$errors, curves$tests, j, cov, extremes)
    p.value <- found$p[match(null, choices)]
    data.frame(term = rownames(curves$tests[[1L]])[j], null, levels = found$levels, p.value)
  }))
}

curve_errors <- function(fit, parm, ...) {
  fit <- migrated(fit)
  if (!inherits(fit, "tauline_estimate") || length(fit[["tau"]]) < 2L) {
    stop_argument(fit, "fit", "an estimate at several levels, such as rq(y ~ x, tau = 1:9 / 10)")
  }
  errors <- fit_covariance(fit, ..., joint = TRUE)
  terms <- rownames(errors$coefficients)
  list(
    errors = errors, rows = match(chosen_terms(terms, parm, is_estimated(fit)), terms),
    tests = lapply(seq_along(fit[["tau"]]), test_table, errors = errors)
  )
}

#' @return A list: the number of `levels` with a test, and `p` in the order of `curve_test()`.
#' @noRd
curve_p_values <- function(errors, tests, j, cov, extremes) {
  p <- vapply(tests, function(table) table[j, 4L], 0)
  levels <- which(!is.na(p))
  if (length(levels) == 0L) {
    return(list(levels = 0L, p = rep(NA_real_, 6L)))
  }
  # An interval need not be centred on its estimate.
  above <- colSums(all_interval_ends(errors, tests, 0.5)[j, , ]) > 0
  greater <- ifelse(above %in% TRUE, p / 2, 1 - p / 2)
  less <- ifelse(above %in% FALSE, p / 2, 1 - p / 2)
  own <- curve_covariance(errors, cov, j)
  draws <- if (!is.null(own)) extremes(own)
  constant <- if (length(levels) < 2L) {
    NA_real_
  } else if (inverted_terms(errors)[j]) {
    overlap_p_value(errors, tests, j, levels)
  } else {
    constant_p_value(corrected_coefficients(errors)[j, levels], own, errors$df, extremes)
  }
  list(levels = length(levels), p = c(
    smallest_p_value(p, if (!is.null(draws)) largest_size(draws), 2), constant,
    smallest_p_value(less, if (!is.null(draws)) -draws[, 1L], 1),
    smallest_p_value(greater, draws[, 2L], 1), max(greater[levels]), max(less[levels])
  ))
}

# The mean is weighted by precision, so that noisy tails do not hide a slope in the centre.
constant_p_value <- function(estimate, cov, df, extremes) {
  precision <- 1 / diag(cov)
  deviations <- diag(length(estimate)) - rep(precision / sum(precision), each = length(estimate))
  spread <- congruent(deviations, cov)
  varies <- diag(spread) > 1e-12 * diag(cov)
  if (!any(varies)) {
    return(NA_real_)
  }
  statistic <- c(deviations %*% estimate)[varies] / sqrt(diag(spread)[varies])
  draws <- largest_size(extremes(spread[varies, varies, drop = FALSE]))
  smallest_p_value(2 * pt(-abs(statistic), max(df, 1)), draws, 2)
}

#' The difference between two levels
#'
#' Each coefficient at the higher of two levels less that at the lower, with an error that allows
#' for their correlation. Between the quartiles it is the effect on the interquartile range, as in
#' Stata's `iqreg`. Where a level's interval does not come from its standard error, as on a mass
#' point, the two intervals are combined by Bonferroni's bound, and there is no `statistic`.
#'
#' @inheritParams curve_test
#' @param tau Numeric vector: two of the fitted levels. The default is the lowest and the highest.
#' @param level Number: the coverage.
#' @return A data frame with the columns `term`, `from`, `to`, `estimate`, `std.error`, `statistic`,
#'   `p.value`, `conf.low` and `conf.high`.
#' @seealso [curve_test()]
#' @examples
#' level_difference(rq(foodexp ~ income, c(0.25, 0.5, 0.75), engel))
#' @export
level_difference <- function(fit, tau = NULL, parm = NULL, level = 0.95, ...) {
  level <- check_number(level, 0, 1, open = TRUE)
  curves <- curve_errors(fit, parm, ...)
  errors <- curves$errors
  pair <- sorted_distinct(matching_levels(tau %||% range(fit[["tau"]]), fit[["tau"]]))
  if (length(pair) != 2L) stop_argument(tau, "tau", "two of the fitted levels")
  b <- corrected_coefficients(errors)
  contrast <- rbind((seq_len(ncol(b)) == pair[2L]) - (seq_len(ncol(b)) == pair[1L]))
  se <- sqrt(pmax(diag(restricted_covariance(errors, diag(nrow(b)), contrast)), 0))
  se[is.na(rowSums(errors$std_errors[, pair, drop = FALSE])) | se == 0] <- NA
  table <- t_table(b[, pair[2L]] - b[, pair[1L]], se, errors$df)
  table <- cbind(table, interval_ends(table, NULL, errors$df, level))
  for (j in intersect(which(inverted_terms(errors, pair)), curves$rows)) {
    ends <- all_interval_ends(errors, curves$tests, (1 + level) / 2)[j, , pair]
    p <- if (anyNA(ends)) NA else overlap_p_value(errors, curves$tests, j, pair)
    table[j, 3:6] <- c(NA, p, ends[, 2L] - rev(ends[, 1L]))
  }
  dimnames(table) <- list(NULL, test_columns)
  levels <- list(from = fit[["tau"]][pair[1L]], to = fit[["tau"]][pair[2L]])
  data.frame(term = rownames(b)[curves$rows], levels, table[curves$rows, , drop = FALSE])
}
