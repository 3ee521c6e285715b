# Formulas with a bar, y ~ x | firm + year: slopes before it, and groups after it.

#' @param time `NULL`, or an expression to evaluate beside the variables.
#' @param slopes Flag: may the groups have slopes?
#' @param coding `NULL`, or the attribute `factors` of a model with some of the terms. Their factors
#'   are coded as in that model, whatever margins the other terms supply.
#' @return `parse_formula()`'s list, with the model `frame`, the `trends` of design-trends.R, and
#'   whether the formula as written has an `intercept`.
#' @noRd
panel_frame <- function(call, env, formula, data, time = NULL, slopes = TRUE, coding = NULL) {
  parts <- parse_formula(formula, env, c("effects", if (slopes) "slopes"))
  if (is.null(parts$effects)) stop_formula("must name the groups after a bar, as in y ~ x | id.")
  data <- check_data(data)
  grouping <- unique(unlist(parts$effects, use.names = FALSE))
  varying <- trend_variables(parts$slopes)
  variables <- unique(c(varying, grouping))
  labels <- vapply(variables, frame_label, "")
  terms <- terms_without(parts$model, variables, data, env)
  if (length(coding) > 0L) attr(terms, "factors")[rownames(coding), colnames(coding)] <- coding
  parts$intercept <- attr(terms, "intercept") == 1L
  # Groups with intercepts span the common one, so factors take contrasts even after `0 +`.
  if (length(varying) == 0L || any(vapply(parts$slopes, `[[`, NA, "intercept"))) {
    attr(terms, "intercept") <- 1L
  }
  groups <- lapply(lapply(grouping, group_column, data, environment(terms)), exact_column)
  for (k in seq_along(groups)) refuse_collapsed(grouping[[k]], groups[[k]])
  columns <- lapply(varying, trend_column, data, environment(terms))
  terms <- with_constants(terms, Filter(is.call, variables), data, length(groups[[1L]]))
  extras <- c(columns, groups)[!duplicated(c(varying, grouping))]
  names(extras) <- paste("by", labels)
  frame <- model_frame(call, env, terms, data, c(extras, list(time = time)))
  # The groups stand under their own names, for `cluster` and augment() to find.
  for (label in labels) {
    column <- paste0("(by ", label, ")")
    frame[[label]] <- .subset2(frame, label) %||% .subset2(frame, column)
    frame[[column]] <- NULL
  }
  c(parts, list(frame = frame, trends = frame_trends(frame, parts$slopes, columns)))
}

# The terms of a model whose dot does not stand for the grouping `variables`.
terms_without <- function(model, variables, data, env) {
  model_terms(model, if (is.list(data)) {
    grouping <- setdiff(unlist(lapply(variables, all.vars)), all.vars(model))
    .subset(data, setdiff(names(data), grouping))
  }, env)
}

group_column <- function(expression, data, scope) {
  if (is_factor_call(expression)) expression <- expression[[2L]]
  if (is.call(expression)) data <- plain_data(data, list(expression))
  x <- eval(expression, data, scope)
  if (NCOL(x) != 1L) {
    stop_tauline(
      "data", "The groups ", listed(frame_label(expression)), " must be one column, not a matrix."
    )
  }
  x
}

refuse_collapsed <- function(expression, values) {
  is_computed <- is.call(expression) && !is_factor_call(expression) &&
    !is_call_to(expression, c("$", "[", "[["))
  if (is_computed && is.atomic(values) && max(first_appearance(values), 0L, na.rm = TRUE) == 1L) {
    stop_formula(
      "has ", listed(frame_label(expression)), " after its bar, which puts all rows in one group. ",
      "Name the variable that tells the groups apart."
    )
  }
}

#' @return A design with the `formula`, `effects`, `trends` and `intercept` of `panel_frame()`, and
#'   the `groups`: a factor for each effect. If any has intercepts, `x` has the common one.
#' @noRd
panel_design <- function(call, env, formula, data, time = NULL, slopes = FALSE, coding = NULL) {
  model <- panel_frame(call, env, formula, data, time, slopes, coding)
  design <- frame_design(model$frame, call, eval(call[["contrasts"]], env))
  design$groups <- Map(function(variables, label) {
    group_factor(.subset(model$frame, vapply(variables, frame_label, "")), label)
  }, model$effects, names(model$effects))
  c(design, model[c("formula", "effects", "trends", "intercept")])
}

#' A `panel_design()` without the intercept, unless the groups have only slopes
#' @param jackknife The user's flag or formula.
#' @return If that asks for a jackknife, the design has each row's `time`: what the formula names,
#'   else the second variable after the bar, else the row's number.
#' @noRd
absorbing_design <- function(call, env, formula, data, jackknife, slopes = FALSE) {
  time <- if (inherits(jackknife, "formula") && length(jackknife) == 2L) jackknife[[2L]]
  if (is_call_to(time, c("+", ":", "*", "|"))) {
    stop_tauline(
      "argument", "`jackknife` takes one variable that orders the rows, not ",
      listed(deparse1(time)), ". Combine them, as in ~ I(12 * year + month)."
    )
  }
  corrects <- !is.null(time) || check_flag(jackknife)
  design <- panel_design(call, env, formula, data, time, slopes)
  if (any(design$trends$intercept %||% TRUE)) {
    design[c("names", "assign")] <- list(design$names[-1L], design$assign[-1L])
    design$x <- design$x[, -1L, drop = FALSE]
  }
  if (corrects) {
    second <- if (length(design$groups) > 1L) design$groups[[2L]]
    design$time <- design$frame[["(time)"]] %||% second %||% seq_along(design$y)
  }
  design
}

#' The groups of new data, as the codes of a fit's `groups`
#' @return A list of integer vectors; `NA` for a missing value, and 0 for a group that is new.
#' @noRd
new_groups <- function(fit, newdata) {
  newdata <- check_data(newdata, "newdata")
  scope <- terms_scope(fit[["terms"]])
  variables <- as.call(c(
    quote(list), unlist(fit[["effect_terms"]], use.names = FALSE), fit[["trends"]]$variables
  ))
  stop_if_absent(variables, newdata, scope)
  refuse_stale_variables(fit[["model"]], symbol_names(variables), newdata, fit[["terms"]])
  Map(function(variables, groups, label) {
    known <- attr(groups, "values") %||% old_group_values(fit, label)
    match_groups(lapply(variables, group_column, newdata, scope), known)
  }, fit[["effect_terms"]], fit[["groups"]], names(fit[["groups"]]))
}

#' The indicators of groups. Every factor but the first has no column for its first level.
#' @param codes List of factors or integer vectors.
#' @param sizes Integer vector: their numbers of levels.
#' @noRd
group_indicators <- function(codes, sizes = vapply(codes, nlevels, 0L)) {
  skipped <- as.integer(seq_along(codes) > 1L)
  widths <- sizes - skipped
  starts <- cumsum(widths) - widths - skipped
  rows <- Map(function(code, skip) which(unclass(code) > skip), codes, skipped)
  columns <- Map(function(code, at, start) .subset(code, at) + start, codes, rows, starts)
  sparse_design(
    unlist(rows, use.names = FALSE), unlist(columns, use.names = FALSE), NULL,
    length(codes[[1L]]), sum(widths)
  )
}
