# The formula layer, step 1: a call becomes a model frame.
#
# The frame is the one that lm() would build, except that columns are plain (design-columns.R),
# text is a factor, and the frame owns its values (design-ownership.R). Step 2 is design-model.R.

#' The model frame of a fitting function's call
#' @param call The matched call. Its `subset`, `weights`, `offset`, `cluster` and `na.action` are
#'   used.
#' @param env Environment in which the call was made.
#' @param formula,data Pass these if they are already evaluated, or differ from the call's.
#' @param extras Named list of further expressions or vectors with a value for each row. They
#'   follow `subset` and `na.action`, and become the columns "(name)".
#' @param inspect Flag: look for identifiers and for numbers read as text among the predictors?
#' @param copy Flag: copy the columns however large they are?
#' @return A data frame with the attributes `terms` and `na.action`; see also `frame_clusters()`.
#' @noRd
model_frame <- function(call, env, formula = eval(call[["formula"]], env),
                        data = eval(call[["data"]], env), extras = NULL, inspect = TRUE,
                        copy = inherits(data, "data.table")) {
  if (is.data.frame(formula)) {
    return(given_frame(formula, call, env, data, extras = extras, inspect = inspect, copy = TRUE))
  }
  data <- check_data(data)
  terms <- model_terms(formula, data, env)
  frame <- if (is.null(extras) && keeps_complete_rows(call, data)) plain_frame(terms, data)
  if (!is.null(frame)) {
    return(owned_frame(frame, copy))
  }
  prepared_frame(terms, data, call, env, extras, inspect, copy)
}

row_requests <- c("subset", "weights", "offset", "cluster", "na.action")

# Is all that is asked of the rows the default, which drops those with a missing value?
keeps_complete_rows <- function(call, data) {
  !any(match(names(call), row_requests, 0L) > 0L) &&
    is.null(c(attr(data, "tauline_survey"), attr(data, "na.action"))) &&
    identical(getOption("na.action"), "na.omit")
}

#' The frame of variables that are short columns of bare numbers, none missing; otherwise `NULL`
#'
#' `prepared_frame()` would give the same, but takes longer to find that it has nothing to do than
#' the solver takes for so few rows.
#' @noRd
plain_frame <- function(terms, data) {
  columns <- if (inherits(data, "data.frame")) .subset(data, symbol_names(attr(terms, "variables")))
  if (length(columns) == 0L || !all(bare_numbers(columns)) || !is.null(attr(terms, "predvars"))) {
    return(NULL)
  }
  n <- .row_names_info(data, 2L)
  if (all(n > 0L, has_few_rows(data), lengths(columns, FALSE) == n) && !anyNA(columns, TRUE)) {
    attr(terms, "predvars") <- attr(terms, "variables")
    as_model_frame(columns, terms, .row_names_info(data, 0L), "numeric")
  }
}

#' `model_frame()` of any terms and data, once both are checked
#' @noRd
prepared_frame <- function(terms, data, call, env, extras, inspect, copy) {
  given <- data
  survey <- attr(data, "tauline_survey")
  drawn <- if (is.null(survey)) list(weights = call[["weights"]]) else survey_extras(survey, call)
  extras <- c(drawn, list(offset = call[["offset"]]), extras)
  data <- plain_data(data, c(terms, extras, call[["subset"]]))
  value_of <- function(expression) evaluate_argument(expression, data, environment(terms), env)
  extras <- without_nulls(extras)
  frame <- evaluate_frame(terms, data, if (length(extras) > 0L) lapply(extras, value_of))
  n <- .row_names_info(frame, 2L)
  if (is.language(call[["offset"]])) {
    attr(frame, "terms") <- with_constants(attr(frame, "terms"), list(call[["offset"]]), data, n)
  }
  if (!is.null(call[["cluster"]])) {
    cluster <- cluster_argument(call[["cluster"]], given, environment(terms), env)
    attr(frame, "clusters") <- data_clusters(cluster, given, n)
  }
  if (!is.null(call[["subset"]])) frame <- subset_frame(frame, value_of(call[["subset"]]))
  frame <- drop_missing(frame, chosen_na_action(call, env, data))
  if (.row_names_info(frame, 2L) == 0L) {
    stop_tauline("data", "There are no rows to fit. Check `data` and `subset`.")
  }
  if (!is.null(attr(frame, "clusters"))) frame <- with_complete_clusters(frame)
  if (!is.null(survey)) frame <- with_survey(frame, survey)
  frame <- prepare_factors(frame, inspect)
  if (.row_names_info(frame, 2L) < n) frame else owned_frame(frame, copy) # taking rows copies them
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
  if (is_survey_design(data)) {
    return(survey_variables(data, name))
  }
  if (is.matrix(data) || (is.object(data) && !is.function(data))) {
    return(as.data.frame(data))
  }
  if (!is.list(data)) stop_argument(data, name, "a data frame, a list or an environment")
  data
}

#' @param accept As for `parse_formula()`.
#' @noRd
model_terms <- function(formula, data, env, accept = character()) {
  formula <- as_formula(formula, env)
  words <- all.names(formula)[-1L]
  if (any(match(words, parsed_words, 0L) > 0L)) parse_formula(formula, env, accept)
  terms <- terms(formula, data = if (any(words == ".")) data)
  if (is.null(attr(terms, ".Environment"))) environment(terms) <- env
  factors <- attr(terms, "factors")
  if (attr(terms, "response") == 1L && length(factors) > 0L && any(factors[1L, ] > 0L)) {
    terms <- without_response_term(terms)
  }
  terms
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
  variables <- attr(terms, "predvars") %||% attr(terms, "variables")
  if (anyNA(symbol_names(variables))) {
    columns <- computed_columns(terms, data)
    terms <- attr(columns, "terms")
  } else {
    columns <- `names<-`(eval(variables, data, terms_scope(terms)), variable_labels(terms))
    attr(terms, "predvars") <- variables
  }
  for (name in names(extras)) columns[[paste0("(", name, ")")]] <- extras[[name]]
  classes <- rep.int("numeric", length(columns))
  times <- NULL
  for (j in seq_along(columns)[!bare_numbers(columns)]) {
    columns[j] <- list(plain_column(columns[[j]]))
    classes[j] <- .MFclass(columns[[j]])
    if (classes[j] == "other") times[names(columns)[j]] <- time_unit(columns[[j]])
  }
  attr(terms, "times") <- times
  row_names <- frame_row_names(columns, data, attr(terms, "response") == 1L)
  as_model_frame(columns, terms, row_names, classes)
}

#' @param classes Character: the `.MFclass()` of each column, or of all.
#' @noRd
as_model_frame <- function(columns, terms, row_names, classes) {
  attr(terms, "dataClasses") <- `names<-`(rep_len(classes, length(columns)), names(columns))
  `attributes<-`(columns, list(
    names = names(columns), terms = terms, row.names = row_names, class = "data.frame"
  ))
}

#' The variables of `terms`, some of which are calls
#' @return A list. Its attribute `terms` records how to compute them on new data.
#' @noRd
computed_columns <- function(terms, data) {
  is_fitted <- !is.null(attr(terms, "predvars"))
  predvars <- variables <- attr(terms, if (is_fitted) "predvars" else "variables")
  computed <- which(is.na(symbol_names(variables)))
  if (!is_fitted) refuse_idle_lags(terms, data)
  factors <- computed[vapply(computed, function(j) is_factor_call(variables[[j + 1L]]), NA)]
  for (j in factors) variables[[j + 1L]] <- variables[[j + 1L]][[2L]]
  columns <- eval(variables, data, terms_scope(terms))
  names(columns) <- variable_labels(terms)
  for (j in factors) {
    label <- names(columns)[j]
    x <- factor_term(predvars[[j + 1L]], columns[[j]], attr(terms, "factor_values")[[label]])
    if (!is_fitted && !is.null(attr(x, "values"))) {
      attr(terms, "factor_values")[[label]] <- attributes(x)[c("levels", "values")]
    }
    columns[[j]] <- `attr<-`(x, "values", NULL)
  }
  if (!is_fitted) {
    terms <- with_constants(terms, as.list(predvars)[computed + 1L], data, NROW(columns[[1L]]))
    for (j in computed) predvars[[j + 1L]] <- makepredictcall(columns[[j]], predvars[[j + 1L]])
    attr(terms, "predvars") <- predvars
  }
  `attr<-`(columns, "terms", terms)
}

# The name that an expression has in a model frame.
frame_label <- function(expression) {
  variable_labels(structure(list(), variables = call("list", expression)))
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
  unchecked <- !bare_numbers(columns) | lengths(columns, FALSE) != n
  for (j in seq_along(columns)[unchecked]) check_column(columns[[j]], names(columns)[c(j, 1L)], n)
  if (!is.null(from_data) && .row_names_info(data, 2L) == n) {
    return(from_data)
  }
  from_response <- if (has_response) names(columns[[1L]])
  if (length(from_response) == n) from_response else .set_row_names(n)
}
