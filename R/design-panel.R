# Formulas with a bar, y ~ x | firm + year: slopes before it, and groups after it.

has_bar <- function(formula) {
  if (is_string(formula) && grepl("|", formula, fixed = TRUE)) formula <- str2lang(formula)
  is.call(formula) && is_call_to(.subset2(formula, length(formula)), "|")
}

# The name that an expression has in a model frame.
frame_label <- function(expression) {
  variable_labels(structure(list(), variables = call("list", expression)))
}

#' The operands of nested calls to `operators`
#' @return A list of expressions.
#' @noRd
operands <- function(expression, operators) {
  if (!is_call_to(expression, c(operators, "("))) {
    return(list(expression))
  }
  unlist(lapply(as.list(expression)[-1L], operands, operators))
}

#' @return A list: the whole `formula`, that of the `slopes`, and the named `effects`, each a list
#'   of the variables whose combinations are its groups.
#' @noRd
split_at_bar <- function(formula, env) {
  formula <- as_formula(formula, env)
  if (!has_bar(formula)) {
    stop_tauline("formula", "`formula` must name the groups after a bar, as in y ~ x | id.")
  }
  right <- formula[[length(formula)]]
  effects <- unique(operands(right[[3L]], "+"))
  names(effects) <- vapply(effects, frame_label, "")
  effects <- lapply(effects, operands, c(":", "^"))
  is_odd <- function(e) !is.language(e) || identical(e, quote(.)) || is_call_to(e, c("*", "/", "-"))
  if (is_call_to(right[[2L]], "|") || any(vapply(unlist(effects), is_odd, NA))) {
    stop_tauline(
      "formula", "`formula` may have one bar, and after it variables joined by `+` or `:`, as in ",
      "y ~ x | firm + region:year. It has `", deparse1(right), "`."
    )
  }
  slopes <- formula
  slopes[[length(slopes)]] <- right[[2L]]
  list(formula = formula, slopes = slopes, effects = effects)
}

#' @param time `NULL`, or an expression to evaluate beside the variables.
#' @return `split_at_bar()`'s list, with the model `frame`.
#' @noRd
panel_frame <- function(call, env, formula, data, time = NULL) {
  model <- split_at_bar(formula, env)
  data <- check_data(data)
  variables <- unlist(model$effects, use.names = FALSE)
  names(variables) <- vapply(variables, frame_label, "")
  terms <- model_terms(model$slopes, if (is.list(data)) {
    grouping <- setdiff(unlist(lapply(variables, all.vars)), all.vars(model$slopes))
    .subset(data, setdiff(names(data), grouping))
  }, env)
  attr(terms, "intercept") <- 1L
  extras <- variables[!duplicated(names(variables))]
  names(extras) <- paste("by", names(extras))
  frame <- model_frame(call, env, terms, data, c(extras, list(time = time)))
  # The groups stand under their own names, for `cluster` and augment() to find.
  for (label in unique(names(variables))) {
    column <- paste0("(by ", label, ")")
    frame[[label]] <- frame[[label]] %||% frame[[column]]
    frame[[column]] <- NULL
  }
  c(model, list(frame = frame))
}

#' @return A design whose `x` has an intercept, with the `formula`, its `effects`, and the `groups`:
#'   a factor for each effect.
#' @noRd
panel_design <- function(call, env, formula, data, time = NULL) {
  model <- panel_frame(call, env, formula, data, time)
  design <- frame_design(model$frame, call, eval(call[["contrasts"]], env))
  column_of <- function(variable) model$frame[[frame_label(variable)]]
  design$groups <- Map(function(variables, label) {
    group_factor(combined_values(lapply(variables, column_of), label), label)
  }, model$effects, names(model$effects))
  c(design, model[c("formula", "effects")])
}

combined_values <- function(values, label) {
  if (any(vapply(values, NCOL, 0L) != 1L)) {
    stop_tauline("data", "The groups ", listed(label), " must be one column, not a matrix.")
  }
  if (length(values) == 1L) {
    return(values[[1L]])
  }
  missing <- Reduce(`|`, lapply(values, is.na))
  replace(do.call(paste, c(lapply(values, group_labels), sep = ":")), missing, NA)
}

# Whole numbers read the same whether they are stored as integers or as doubles.
group_labels <- function(values) {
  if (!is.double(values) || is.object(values)) {
    return(as.character(values))
  }
  distinct <- unique(values)
  is_whole <- is.finite(distinct) & distinct == round(distinct)
  ifelse(is_whole, sprintf("%.0f", distinct), as.character(distinct))[match(values, distinct)]
}

group_factor <- function(values, label) {
  if (anyNA(values)) {
    stop_tauline("data", "The groups ", listed(label), " have missing values. Use `na.omit`.")
  }
  if (is.factor(values)) {
    return(without_unused_levels(`attr<-`(values, "contrasts", NULL), label))
  }
  distinct <- sort(unique(values), method = "radix")
  structure(match(values, distinct), levels = make.unique(group_labels(distinct)), class = "factor")
}

#' The groups of new data, as the codes of a fit's `groups`
#' @return A list of integer vectors; `NA` for a missing value, and 0 for a group that is new.
#' @noRd
new_groups <- function(fit, newdata) {
  variables <- unlist(fit[["effect_terms"]], use.names = FALSE)
  newdata <- plain_data(check_data(newdata, "newdata"), variables)
  terms <- structure(list(), predvars = as.call(c(quote(list), variables)))
  environment(terms) <- environment(fit[["terms"]])
  stop_if_absent(attr(terms, "predvars"), newdata, terms_scope(terms))
  Map(function(variables, groups, label) {
    values <- lapply(variables, function(e) plain_column(eval(e, newdata, environment(terms))))
    values <- combined_values(values, label)
    codes <- match(group_labels(values), levels(groups), nomatch = 0L)
    replace(codes, is.na(values), NA)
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
