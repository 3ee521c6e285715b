#' How often the response falls below a fit
#'
#' A good fit at level `tau` has about that share of the responses below it, overall and in any
#' group. Coverage is a range, because a fit passes through as many points as it has coefficients,
#' and through more if there are ties. On its own data, a fit with an intercept always has
#' `below <= tau <= at_or_below`, so the real tests are new data and groups.
#'
#' The plot shades the range in which 95% of shares would fall by chance if the fit were right
#' and the rows independent.
#'
#' @param fit A fit. The whole process is judged at its deciles.
#' @param newdata Optional data frame with the response and the predictors. The default is the rows
#'   of the fit. Rows with a missing value are left out.
#' @param by Optional groups: names of variables, a one-sided formula, or a vector or list of
#'   vectors with a value for each row.
#' @param weights Optional numeric vector, one for each row. The default is the fit's weights on
#'   its own rows, and none on `newdata` unless that is a survey design.
#' @param bins Whole number. A numeric variable in `by` with more than twice this many values is cut
#'   at its quantiles into this many groups.
#' @param x,object A result of `quantile_coverage()`.
#' @param ... Graphical arguments, as for [plot.tauline_estimate()].
#' @return A data frame of class `"tauline_coverage"`, with a row for each group and level: the
#'   grouping variables, `tau`, the shares `below` and `at_or_below`, and the number of rows, `n`.
#'   With weights, `n` is the effective number, `sum(w)^2 / sum(w^2)`; with a fit's counts, it is
#'   their sum.
#' @seealso [pinball_loss()]
#' @examples
#' fit <- rq(foodexp ~ income, c(0.1, 0.5, 0.9), engel[1:150, ])
#' quantile_coverage(fit)
#' quantile_coverage(fit, engel[-(1:150), ])
#' plot(quantile_coverage(fit, engel, by = ~income, bins = 3))
#' @order 1
#' @export
quantile_coverage <- function(fit, newdata = NULL, by = NULL, weights = NULL, bins = 5) {
  fit <- at_some_levels(check_coverage(fit), 1:9 / 10)
  newdata <- check_data(newdata, "newdata")
  residuals <- if (is.null(newdata)) own_residuals(fit) else new_residuals(fit, newdata)
  n <- nrow(residuals)
  counts <- is.null(newdata) && is.null(weights) && has_counts(fit)
  survey <- attr(newdata, "tauline_survey")
  if (!is.null(survey)) weights <- weights %||% sampling_weights(survey)
  if (is.null(newdata)) {
    weights <- if (!is.null(weights)) on_frame_rows(fit, weights, name = "weights")
    weights <- weights %||% fit[["weights"]]
  }
  if (!counts) weights <- relative_weights(weights, n)
  groups <- lapply(coverage_groups(fit, newdata, by, n), binned, check_count(bins), n)
  coverage_table(residuals, fit[["tau"]], weights, groups, counts)
}

#' @return `NULL`, or a string: why the share of responses below this fit says nothing about it.
#' @noRd
why_no_coverage <- function(fit) {
  why_no_quantiles(fit) %||% if (!traits(fit)$observed) {
    "the response whose quantiles it describes is censored or hidden, or has several columns"
  }
}

check_coverage <- function(fit) {
  if (!inherits(fit, "tauline_fit") && any(startsWith(class(fit), "tauline_"))) {
    stop_unavailable(fit, "one fitted quantile for each row")
  }
  reason <- why_no_coverage(check_fit(fit))
  if (!is.null(reason)) stop_tauline("fit", "Coverage cannot judge this fit: ", reason, ".")
  fit
}

#' @return The n x m matrix of the residuals of the rows that the fit used.
#' @noRd
own_residuals <- function(fit) {
  if (!is.numeric(fit[["residuals"]])) {
    stop_tauline("fit", "This fit keeps no residuals. Use `quantile_coverage()` with `newdata`.")
  }
  residuals <- matrix(fit[["residuals"]], ncol = length(fit[["tau"]]))
  without_rounding(residuals, fit[["fitted.values"]] %||% 0)
}

#' Residuals on new data, in which rounding error counts as lying on the fit
#' @noRd
new_residuals <- function(fit, newdata) {
  y <- new_design(fit, newdata, response = TRUE, blocks = TRUE)$y
  without_rounding(matrix(y - predict(fit, newdata), length(y)), y)
}

# A row on the plane is neither above it nor below.
without_rounding <- function(residuals, y) {
  spread <- weighted_quantile(abs(residuals[is.finite(residuals)]), 0.5)
  residuals[abs(residuals) <= 1e-9 * spread + 1e-14 * abs(c(y)) & is.finite(residuals)] <- 0
  residuals
}

#' @return Named list of vectors.
#' @noRd
coverage_groups <- function(fit, newdata, by, n) {
  if (is.null(by)) {
    return(list())
  }
  if (!inherits(by, "formula") && !(is.character(by) && length(by) < n)) {
    groups <- if (is.list(by)) as.list(by) else list(group = by)
    if (is.null(newdata)) groups <- lapply(groups, on_frame_rows, fit = fit, name = "by")
    return(setNames(groups, make.names(names(groups) %||% rep("group", length(groups)), TRUE)))
  }
  wanted <- variable_names(by, "by")
  variables <- if (is.null(newdata)) fit_variables(fit, wanted) else as.list(newdata)
  absent <- setdiff(wanted, names(variables))
  if (length(absent) > 0L) {
    stop_tauline("argument", "`by` names ", listed(absent), ", which the data lack.")
  }
  if (is.character(by)) variables[wanted] else formula_columns(by, variables)
}

#' Users may give a value for each row of the data, or for each of the `n` that the fit kept
#' @noRd
without_omitted <- function(x, omitted, n) {
  if (length(omitted) > 0L && length(x) == n + length(omitted)) x[-omitted] else x
}

formula_columns <- function(formula, variables) {
  terms <- terms(formula)
  columns <- eval(attr(terms, "variables"), variables, environment(formula))
  setNames(columns, variable_labels(terms))
}

#' @return A factor: the values of `x`, or its quantile groups if it is numeric and has many.
#' @noRd
binned <- function(x, bins, n) {
  continuous <- (is.numeric(x) || is_temporal(x)) && length(x) == n && length(unique(x)) > 2 * bins
  if (!continuous) {
    return(as_groups(x, n))
  }
  ends <- unique(sample_quantile(x, 0:bins / bins, "lower", na.rm = TRUE, names = FALSE))
  if (length(ends) == 1L) ends <- rep(ends, 2L)
  text <- if (is.numeric(ends)) distinct_numbers(ends) else format(ends)
  codes <- .bincode(as_sample(x, "by"), as_numbers(ends), include.lowest = TRUE)
  structure(codes, levels = paste(text[-length(text)], "to", text[-1L]), class = "factor")
}

#' @param residuals n x m matrix.
#' @param groups Named list of factors.
#' @param counts Flag: do the weights count repeated rows?
#' @noRd
coverage_table <- function(residuals, tau, weights, groups, counts = FALSE) {
  n <- nrow(residuals)
  cell <- if (length(groups) > 0L) as.integer(as_groups(groups, n)) else rep(1L, n)
  weights <- weights %||% rep(1, n)
  if (anyNA(residuals)) weights[rowSums(!is.na(residuals)) == 0] <- 0
  rows <- which(!is.na(cell) & weights > 0)
  if (length(rows) == 0L) stop_tauline("data", "There are no rows without a missing value.")
  if (length(rows) < n) residuals <- residuals[rows, , drop = FALSE]
  weights <- weights[rows]
  cell <- cell[rows]
  filled <- which(tabulate(cell) > 0L)
  sum_by_cell <- function(x) c(t(native_cluster_sums(x, weights, cell)[filled, , drop = FALSE]))
  total <- rep(sum_by_cell(rep(1, length(rows))), each = length(tau))
  first <- rows[match(filled, cell)]
  table <- list2DF(c(lapply(groups, function(x) rep(x[first], each = length(tau))), list(
    tau = rep(tau, length(first)), below = sum_by_cell((residuals < 0) + 0) / total,
    at_or_below = sum_by_cell((residuals <= 0) + 0) / total,
    n = if (counts) total else total^2 / rep(sum_by_cell(weights), each = length(tau))
  )))
  names(table) <- rev(make.unique(rev(names(table))))
  class(table) <- c("tauline_coverage", "data.frame")
  table
}
