# The formula layer, step 1: a call becomes a model frame.
#
# The frame is the one that lm() would build, except that columns are plain (design-columns.R),
# text is a factor, and no column is copied unless rows are left out. Step 2 is design-model.R.

#' The model frame of a fitting function's call
#' @param call The matched call. Its `subset`, `weights`, `offset`, `cluster` and `na.action` are
#'   used.
#' @param env Environment in which the call was made.
#' @param formula,data Pass these if they are already evaluated, or differ from the call's.
#' @param extras Named list of further expressions or vectors with a value for each row. They
#'   follow `subset` and `na.action`, and become the columns "(name)".
#' @param inspect Flag: look for identifiers and for numbers read as text among the predictors?
#' @return A data frame with the attributes `terms` and `na.action`; see also `frame_clusters()`.
#' @noRd
model_frame <- function(call, env, formula = eval(call[["formula"]], env),
                        data = eval(call[["data"]], env), extras = NULL, inspect = TRUE) {
  data <- given <- check_data(data)
  terms <- model_terms(formula, data, env)
  extras <- c(list(weights = call[["weights"]], offset = call[["offset"]]), extras)
  data <- plain_data(data, c(terms, extras, call[["subset"]]))
  value_of <- function(expression) evaluate_argument(expression, data, environment(terms), env)
  extras <- extras[lengths(extras) > 0L]
  frame <- evaluate_frame(terms, data, if (length(extras) > 0L) lapply(extras, value_of))
  if (is.call(call[["offset"]])) {
    terms <- with_constants(attr(frame, "terms"), call[["offset"]], data, nrow(frame))
    attr(frame, "terms") <- terms
  }
  if (!is.null(call[["cluster"]])) {
    cluster <- cluster_argument(call[["cluster"]], given, environment(terms), env)
    attr(frame, "clusters") <- data_clusters(cluster, given, nrow(frame))
  }
  if (!is.null(call[["subset"]])) frame <- subset_frame(frame, value_of(call[["subset"]]))
  frame <- drop_missing(frame, chosen_na_action(call, env, data))
  if (.row_names_info(frame, 2L) == 0L) {
    stop_tauline("data", "There are no rows to fit. Check `data` and `subset`.")
  }
  if (!is.null(attr(frame, "clusters"))) frame <- with_complete_clusters(frame)
  settle_factors(frame, inspect)
}

#' @param data The `data` or `newdata` argument.
#' @return `NULL`, a list (such as a data frame) or an environment.
#' @noRd
check_data <- function(data, name = "data") {
  if (inherits(data, c("NULL", "data.frame")) || is.environment(data)) {
    return(data)
  }
  if (inherits(data, "tbl_lazy")) {
    stop_tauline(
      "data", "`", name, "` is a table in a database, which only rq() and predict() of its fits ",
      "can read in place. Bring it into R with `dplyr::collect()`."
    )
  }
  if (is.matrix(data) || (is.object(data) && !is.function(data))) {
    return(as.data.frame(data))
  }
  if (!is.list(data)) stop_argument(data, name, "a data frame, a list or an environment")
  data
}

model_terms <- function(formula, data, env) {
  formula <- as_formula(formula, env)
  refuse_bar(.subset2(formula, length(formula)))
  terms <- terms(formula, data = if (any(all.names(formula) == ".")) data)
  if (is.null(attr(terms, ".Environment"))) environment(terms) <- env
  if (attr(terms, "response") == 1L && any(predictor_columns(terms) == 1L)) {
    terms <- without_response_term(terms)
  }
  terms
}

as_formula <- function(x, env) {
  if (inherits(x, "formula")) {
    return(x)
  }
  if (is_string(x) && grepl("~", x, fixed = TRUE)) {
    return(as.formula(x, env))
  }
  if (!is_call_to(x, "~") || is.object(x)) stop_argument(x, "formula", "a formula, such as y ~ x")
  eval(x, env)
}

# R would read the whole right side as one logical "or".
refuse_bar <- function(right) {
  if (is_call_to(right, "|")) {
    stop_tauline(
      "formula", "`formula` has a bar, but this fit takes no fixed effects. Add ",
      listed(deparse1(right[[3L]])), " as a factor, or write a logical \"or\" inside `I()`."
    )
  }
  if (!"|" %in% all.names(right)) {
    return()
  }
  for (term in operands(right, "+")) {
    if (is_call_to(term, "|") && is.numeric(operands(term[[2L]], "+")[[1L]])) {
      stop_tauline(
        "formula", "`formula` has the random effect `(", deparse1(term), ")`. Write `y ~ x | ",
        deparse1(term[[3L]]), "`, in `rq()` for fixed effects or `rq_panel()` for shrunken ones."
      )
    }
  }
}

without_response_term <- function(terms) {
  factors <- attr(terms, "factors")
  if (!rownames(factors)[1L] %in% colnames(factors)) {
    return(terms)
  }
  warn_tauline("formula", "The response is also on the right of `formula`, and is dropped there.")
  terms(update(formula(terms), bquote(. ~ . - .(terms[[2L]]))))
}

# Arguments are looked up in the data and then where the formula was written, as in lm(). One that
# a wrapper passed on through its dots, or that only the wrapper has, belongs to the wrapper.
evaluate_argument <- function(expression, data, home, caller) {
  typed <- typed_argument(expression, caller)
  if (!identical(typed, expression) && !any(all.vars(typed) %in% names(data))) {
    return(eval(expression, caller))
  }
  only_in_caller <- function(name) !name %in% names(data) && !exists(name, home)
  eval(typed, data, if (is.symbol(typed) && only_in_caller(as.character(typed))) caller else home)
}

#' @return What the user typed, if `expression` is such as `..2`; otherwise `expression`.
#' @noRd
typed_argument <- function(expression, caller) {
  if (!is.symbol(expression) || !grepl("^[.][.][0-9]+$", expression)) {
    return(expression)
  }
  eval(quote(substitute(list(...))), caller)[[as.integer(substring(expression, 3L)) + 1L]]
}

#' Evaluate the variables of `terms` on all rows
#' @param extras Named list of vectors; `NULL` ones are skipped.
#' @return A data frame whose `terms` know how to evaluate new data.
#' @noRd
evaluate_frame <- function(terms, data, extras = NULL) {
  recipes <- attr(terms, "predvars")
  columns <- eval(recipes %||% attr(terms, "variables"), data, terms_scope(terms))
  if (is.null(recipes)) terms <- with_recipes(terms, columns, data)
  names(columns) <- variable_labels(terms)
  for (name in names(extras)) columns[[paste0("(", name, ")")]] <- extras[[name]]
  classes <- `names<-`(rep.int("numeric", length(columns)), names(columns))
  times <- NULL
  for (j in seq_along(columns)[!bare_numbers(columns)]) {
    columns[j] <- list(plain_column(columns[[j]]))
    classes[j] <- .MFclass(columns[[j]])
    if (classes[j] == "other") times[names(columns)[j]] <- time_unit(columns[[j]])
  }
  attr(terms, "dataClasses") <- classes
  attr(terms, "times") <- times
  row_names <- frame_row_names(columns, data, attr(terms, "response") == 1L)
  `attributes<-`(columns, list(
    names = names(columns), terms = terms, row.names = row_names, class = "data.frame"
  ))
}

# Record how to compute `columns` on new data.
with_recipes <- function(terms, columns, data) {
  expressions <- attr(terms, "variables")
  for (j in seq_along(columns)[is.na(symbol_names(expressions))]) {
    expressions[[j + 1L]] <- makepredictcall(columns[[j]], expressions[[j + 1L]])
    terms <- with_constants(terms, expressions[[j + 1L]], data, NROW(columns[[j]]))
  }
  `attr<-`(terms, "predvars", expressions)
}

#' Keep the constants of an expression, such as `k` in `I(x^k)`, which a loop may go on to change
#' @param n Integer: the rows. A constant is a shorter vector that is not in `data`.
#' @noRd
with_constants <- function(terms, expression, data, n) {
  mentioned <- all.vars(expression)
  for (name in mentioned[!mentioned %in% names(data)]) {
    # A name after `$` need not be a variable, and may be an argument that was not given.
    value <- tryCatch(get0(name, environment(terms)), error = function(e) NULL)
    if (!is.null(value) && is.atomic(value) && length(value) < n) {
      attr(terms, "constants")[name] <- list(value)
    }
  }
  terms
}

#' @return The environment in which to look up what the data lack.
#' @noRd
terms_scope <- function(terms) {
  constants <- attr(terms, "constants")
  home <- attr(terms, ".Environment")
  if (is.null(constants)) home else list2env(constants, parent = home)
}

#' @return The names that the variables of `terms` have in a frame.
#' @noRd
variable_labels <- function(terms) {
  variables <- attr(terms, "variables")
  labels <- symbol_names(variables)
  for (j in seq_along(labels)[is.na(labels)]) {
    labels[j] <- deparse1(variables[[j + 1L]], backtick = TRUE)
  }
  labels
}

# Also checks that every column is a vector or matrix with that many rows.
frame_row_names <- function(columns, data, has_response) {
  from_data <- if (inherits(data, "data.frame")) .row_names_info(data, 0L)
  if (length(columns) == 0L) {
    return(from_data %||% integer())
  }
  n <- NROW(columns[[1L]])
  doubtful <- !bare_numbers(columns) | lengths(columns, FALSE) != n
  for (j in seq_along(columns)[doubtful]) check_column(columns[[j]], names(columns)[c(j, 1L)], n)
  if (!is.null(from_data) && .row_names_info(data, 2L) == n) {
    return(from_data)
  }
  from_response <- if (has_response) names(columns[[1L]])
  if (length(from_response) == n) from_response else .set_row_names(n)
}
