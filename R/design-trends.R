# Group slopes, as in y ~ x | id[t]. Their design is called `trends`: a list of the matrix `x` of
# the variables in brackets; the `owner` of each column, which is a place in the list of groups;
# and, for each of those, the flag `intercept`. It is `NULL` if the groups have only intercepts.

trend_variables <- function(slopes) unlist(lapply(slopes, `[[`, "variables"), use.names = FALSE)

trend_column <- function(expression, data, scope) {
  if (is.call(expression)) data <- plain_data(data, list(expression))
  x <- plain_column(eval(expression, data, scope))
  if (!is.numeric(x) && !is.logical(x) && !inherits(x, time_classes)) {
    stop_tauline(
      "data", "Group slopes need numbers, but ", listed(frame_label(expression)), " is of class ",
      class(x)[1L], ". For an intercept in each of its values, write `:` in place of the brackets."
    )
  }
  x
}

# Units of time may differ between data sets, so spans are measured in days.
trend_numbers <- function(x) {
  if (inherits(x, "difftime")) units(x) <- "days"
  matrix(as_numbers(x), NROW(x))
}

#' @param slopes `parse_formula()`'s.
#' @param columns List: the values of the `trend_variables()` before any row was dropped.
#' @return `trends`, with the expressions that make its columns from new data as `variables`, and
#'   their `kinds`.
#' @noRd
frame_trends <- function(frame, slopes, columns) {
  variables <- trend_variables(slopes)
  if (length(variables) == 0L) {
    return(NULL)
  }
  labels <- vapply(variables, frame_label, "")
  widths <- vapply(columns, NCOL, 0L)
  x <- do.call(cbind, lapply(unname(.subset(frame, labels)), trend_numbers))
  colnames(x) <- paste0(rep(labels, widths), ifelse(rep(widths, widths) > 1L, sequence(widths), ""))
  if (!all(is.finite(x))) {
    stop_tauline(
      "not_finite", listed(colnames(x)[colSums(!is.finite(x)) > 0L]), " must be finite to have ",
      "group slopes. Recode the other values, or leave their rows out with `subset`."
    )
  }
  owner <- rep(seq_along(slopes), lengths(lapply(slopes, `[[`, "variables")))
  list(
    x = x, owner = rep(owner, widths), intercept = vapply(slopes, `[[`, NA, "intercept"),
    variables = unname(Map(stats::makepredictcall, columns, variables)),
    kinds = vapply(columns, trend_kind, "", USE.NAMES = FALSE)
  )
}

trend_kind <- function(x) c(intersect(class(x), time_classes), "numeric")[1L]

#' A fit's `trends` in new data, which has been checked
#' @noRd
new_trends <- function(fit, newdata) {
  trends <- fit[["trends"]]
  columns <- Map(function(expression, kind) {
    x <- trend_column(expression, newdata, terms_scope(fit[["terms"]]))
    if (trend_kind(x) != kind && !all(is.na(x))) {
      stop_tauline(
        "newdata", listed(frame_label(expression)), " was ", kind, " in the fit, but it is ",
        trend_kind(x), " in `newdata`. Convert it."
      )
    }
    trend_numbers(x)
  }, trends$variables, trends$kinds)
  if (!is.null(trends)) replace(trends, "x", list(do.call(cbind, columns)))
}

#' @param pick Function from a matrix to some of its rows.
#' @noRd
trend_rows <- function(trends, pick) {
  if (!is.null(trends)) replace(trends, "x", list(pick(trends$x)))
}

#' The blocks of the design of the effects: first the intercepts, and then the slopes
#' @return A list: for each block its `owner` among the groups, and its `column` in `trends$x` or 0.
#' @noRd
effect_blocks <- function(groups, trends) {
  plain <- which(unname(trends$intercept %||% rep(TRUE, length(groups))))
  list(owner = c(plain, trends$owner), column = c(0L * plain, seq_along(trends$owner)))
}

#' `group_indicators()`, and then the columns of the group slopes
#' @noRd
effects_columns <- function(codes, trends, sizes = vapply(codes, nlevels, 0L)) {
  if (is.null(trends)) {
    return(group_indicators(codes, sizes))
  }
  # Zeros stay as entries, since the solver makes orthogonal the columns that share their rows.
  slopes <- Map(function(k, j) {
    rows <- which(unclass(codes[[k]]) > 0L)
    sparse_design(rows, .subset(codes[[k]], rows), trends$x[rows, j], nrow(trends$x), sizes[[k]])
  }, trends$owner, seq_along(trends$owner))
  plain <- trends$intercept
  intercepts <- if (any(plain)) list(group_indicators(codes[plain], sizes[plain]))
  bind_entries(c(intercepts, slopes), down = FALSE, across = TRUE)
}

#' The sum of the effects in each row
#' @param effects List with a matrix, groups by levels, for each of the `effect_blocks()`.
#' @param codes List of integer vectors, with 0 for a group that has no effect.
#' @noRd
effect_values <- function(effects, codes, trends) {
  blocks <- effect_blocks(codes, trends)
  Reduce(`+`, Map(function(values, k, j) {
    own <- rbind(NA, values)[codes[[k]] + 1L, , drop = FALSE]
    if (j > 0L) own * trends$x[, j] else own
  }, effects, blocks$owner, blocks$column))
}
