# Variables that split the rows in two: a treatment, an instrument, a group or a period.

#' @param formula A formula, whose right side is to be one variable.
#' @param name,example Strings: the argument, and a value that it could have.
#' @param sides Integer: 1 for a one-sided formula, 2 for one with a response.
#' @return The variable's expression.
#' @noRd
lone_variable <- function(formula, name, example, sides = 1L) {
  is_formula <- inherits(formula, "formula")
  right <- if (is_formula && length(formula) == sides + 1L) formula[[sides + 1L]]
  while (is_call_to(right, "(")) right <- right[[2L]]
  is_sum <- is_call_to(right, c(formula_operators, "|", "offset")) || identical(right, quote(.))
  if (!is.language(right) || is_sum) {
    stop_tauline(
      "formula", "`", name, "` must name one variable with two values, as in ", example,
      ", but it is ", if (is_formula) listed(deparse1(formula)) else describe(formula), "."
    )
  }
  right
}

#' The design of a response and covariates, whose frame has the `splits` as further columns
#' @param right Expression: the covariates. A dot stands for all variables that have no other part.
#' @param splits Named list of expressions.
#' @param others List: the estimator's other formulas, or `NULL`s.
#' @return A design, with a `two_values()` for each of its `splits`.
#' @noRd
split_design <- function(call, env, formula, data, right, splits, others) {
  columns <- names(check_data(data))
  for (other in others) environment(formula) <- shared_scope(formula, other, columns)
  labels <- attr(terms(as.formula(call("~", right)), allowDotAsName = TRUE), "term.labels")
  lone <- unlist(lapply(Filter(is.symbol, splits), as.character))
  twice <- intersect(all.vars(str2expression(labels)), lone)
  if (length(twice) > 0L) {
    stop_tauline("formula", listed(twice), " splits the rows, so it cannot be a covariate too.")
  }
  used <- intersect(unlist(lapply(splits, all.vars)), columns)
  dot <- Reduce(function(rest, name) call("-", rest, as.name(name)), used, quote(.))
  formula[[3L]] <- call("+", do.call(substitute, list(right, list(. = dot))), 1)
  frame <- model_frame(call, env, formula, data, splits)
  design <- refuse_offset(frame_design(frame, call, eval(call[["contrasts"]], env)))
  design$splits <- Map(names(splits), splits, f = function(role, expression) {
    two_values(frame[[paste0("(", role, ")")]], design$weights, role, frame_label(expression))
  })
  design
}

#' @return The environment of `formula`, with the outside objects that only `other` names.
#' @noRd
shared_scope <- function(formula, other, columns) {
  home <- environment(formula)
  away <- if (!is.null(other)) environment(other)
  if (is.null(home) || is.null(away) || identical(home, away)) {
    return(home)
  }
  names <- setdiff(free_names(other), c(columns, all.vars(formula)))
  found <- without_nulls(sapply(names, get0, away, simplify = FALSE))
  is_new <- vapply(names(found), function(name) !identical(found[[name]], get0(name, home)), NA)
  if (any(is_new)) list2env(found[is_new], parent = home) else home
}

# It would silently change whose distribution is described.
refuse_offset <- function(design) {
  if (!is.null(design$offset)) {
    stop_tauline("formula", "This estimate takes no `offset()`. Subtract it from the response.")
  }
  design
}

#' @return A list: the variable's `label`, the `labels` of its two values in order, and the
#'   `second`.
#' @noRd
two_values <- function(x, weights, role, label) {
  values <- if (NCOL(x) == 1L) sort(unique(x[(weights %||% 1) > 0]), na.last = TRUE)
  if (length(values) != 2L || anyNA(values)) {
    stop_tauline(
      "data", "The ", role, " ", listed(label), " must have two values, but it has ",
      if (is.null(values)) "several columns" else listed(value_labels(values), ""),
      ". Recode it, or choose two with `subset`."
    )
  }
  list(label = label, labels = distinct_labels(values), second = values[2L])
}

#' @return Logical vector: which of an estimate's `rows` have the second value of a split?
#' @noRd
in_second <- function(fit, rows, role) {
  c(unclass(rows$frame[[paste0("(", role, ")")]]) == c(unclass(fit$splits[[role]]$second)))
}

# Such as "sex = female".
split_labels <- function(split) paste(split$label, "=", split$labels)
