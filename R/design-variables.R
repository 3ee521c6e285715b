# The one resolver of variables that a fit's frame lacks, such as `x` behind `poly(x, 2)` or a
# cluster named later. The data are found again by name, and used only if they still give the frame.

#' @param x Character vector or one-sided formula.
#' @param name String: the argument's name.
#' @return Character vector.
#' @noRd
variable_names <- function(x, name) {
  names <- if (inherits(x, "formula") && length(x) == 2L) all.vars(x) else x
  if (!is.character(names) || length(names) == 0L || anyNA(names)) {
    stop_argument(x, name, "names of variables, or a formula such as ~ x")
  }
  names
}

# The response as typed, also in a formula with instruments.
response_expression <- function(fit) split_formula(formula(fit))$model[[2L]]

#' Variables in the rows that a fit used
#' @param names Character vector.
#' @param data The user's `data`, or `NULL` to look in the model frame and then where the fit did.
#' @return Named list of those that have a value for each row; constants are left out.
#' @noRd
fit_variables <- function(fit, names, data = NULL) {
  frame <- model.frame(fit)
  kept <- attr(fit[["terms"]], "constants")
  outside <- setdiff(names, names(frame))
  source <- if (length(outside) == 0L || (all(outside %in% names(kept)) && !has_subset(fit))) {
    complete_rows(fit, nrow(frame))
  } else {
    fit_source(fit, data = data)
  }
  if (is.null(source)) {
    stop_tauline(
      "data", "The data of the fit cannot be found, or have changed. Pass them as `data`."
    )
  }
  without_nulls(lapply(setNames(nm = names), function(name) {
    if (!name %in% outside) {
      return(frame[[name]])
    }
    x <- find_variable(name, source$data, terms_scope(fit[["terms"]]))
    if (is.atomic(x) && NROW(x) == source$n) some_rows(x, source$rows)
  }))
}

find_variable <- function(name, data, home) {
  plain_column(if (name %in% names(data)) data[[name]] else get0(name, data_home(data, home)))
}

#' Try the data that a fit's call names: from the home of its formula, `env`, and each caller
#' @param use Function of the data and the environment. It fails or gives `NULL` to reject them.
#' @return The first value of `use`, or `NULL`.
#' @noRd
search_data <- function(fit, use, env = NULL) {
  typed <- fit[["call"]][["data"]]
  is_users <- function(k) !isNamespace(environment(sys.function(k)) %||% .BaseNamespaceEnv)
  callers <- sys.frames()[rev(Filter(is_users, seq_len(sys.nframe())))]
  callers <- Filter(function(frame) any(all.vars(typed) %in% names(frame)), callers)
  for (place in unique(c(environment(fit[["terms"]]), env, callers, globalenv()))) {
    found <- tryCatch(
      with_private_stream(suppressWarnings(use(check_data(eval(typed, place)), place))),
      error = function(e) NULL
    )
    if (!is.null(found)) {
      return(found)
    }
  }
}

#' The data of a fit, verified against every value of its frame
#' @param env `NULL`, or one more environment in which to look.
#' @param data `NULL`, or data that the user gives. They may lack variables or be reordered.
#' @return `NULL`, or a list: the `data`, their number of rows `n`, and the frame's `rows` in them.
#' @noRd
fit_source <- function(fit, env = NULL, data = NULL) {
  frame <- model.frame(fit)
  given <- !is.null(data)
  from_matrix <- is.null(fit[["call"]][["data"]]) && identical(environment(fit$terms), baseenv())
  verified <- function(data, ...) {
    source <- if (given || has_subset(fit)) named_rows(fit, frame, data)
    source <- c(source %||% complete_rows(fit, nrow(frame)), list(data = data))
    if (gives_frame(fit, frame, source, given || from_matrix)) source
  }
  if (given) with_private_stream(verified(check_data(data))) else search_data(fit, verified, env)
}

# A dynamic fit counts the times outside its subset as omitted.
has_subset <- function(fit) !is.null(fit[["call"]][["subset"]]) && is.null(fit[["series"]])

#' @param size Integer: the rows of the frame.
#' @return A list: `n`, the rows before incomplete ones were dropped, and the `rows` that stayed.
#' @noRd
complete_rows <- function(fit, size) {
  omitted <- fit[["na.action"]]
  n <- size + length(omitted)
  list(n = n, rows = if (n > size) seq_len(n)[-omitted] else seq_len(n))
}

# Row names are safer than `subset` itself, whose variables may have changed since.
named_rows <- function(fit, frame, data) {
  first <- data
  if (!is.data.frame(data)) first <- eval(response_expression(fit), data, environment(fit$terms))
  known <- (if (is.data.frame(data)) attr(data, "row.names") else names(first))
  known <- known %||% seq_len(NROW(first))
  labels <- attr(frame, "row.names")
  rows <- match(labels, known)
  repeats <- which(is.na(rows)) # a row taken twice has a suffix
  rows[repeats] <- match(sub("[.][0-9]+$", "", labels[repeats]), known)
  if (!anyNA(rows)) list(n = NROW(first), rows = rows)
}

#' @return A list: the `expressions` that were evaluated on the data, and their `values`.
#' @noRd
fitted_variables <- function(fit, frame, data) {
  if (!is.null(fit[["series"]])) {
    values <- Filter(function(x) NROW(x) >= nrow(frame) && is.atomic(x), fit[["series"]])
    return(list(expressions = lapply(names(values), as.name), values = values))
  }
  predvars <- as.list(attr(attr(frame, "terms"), "predvars"))[-1L]
  others <- as.list(unlist(fit[["effect_terms"]], use.names = FALSE))
  names(others) <- vapply(others, frame_label, "")
  others[["(weights)"]] <- fit[["call"]][["weights"]]
  in_data <- vapply(others, function(e) is.symbol(e) && as.character(e) %in% names(data), NA)
  others <- others[in_data & names(others) %in% names(frame)]
  values <- c(.subset(frame, seq_along(predvars)), .subset(frame, names(others)))
  list(expressions = c(predvars, others), values = values)
}

#' @param partial Flag: pass over the variables that cannot be computed?
#' @noRd
gives_frame <- function(fit, frame, source, partial) {
  terms <- attr(frame, "terms")
  scope <- terms_scope(terms, shorter_than(attr(terms, "constants"), source$n))
  value_of <- function(e) {
    if (is_factor_call(e)) e <- e[[2L]]
    data <- if (is.call(e)) plain_data(source$data, list(e)) else source$data
    tryCatch(suppressWarnings(eval(e, data, scope)), error = function(e) NULL)
  }
  agrees <- function(e, then) {
    now <- value_of(e)
    if (is.null(now) || is.function(now)) {
      return(partial)
    }
    if (!is.null(fit[["series"]])) {
      return(same_values(then, now))
    }
    is_random <- function() is.call(e) && !identical(now, value_of(e)) # as dither(y) is
    NROW(now) == source$n && (same_values(then, some_rows(now, source$rows)) || is_random())
  }
  fitted <- fitted_variables(fit, frame, source$data)
  all(unlist(Map(agrees, fitted$expressions, fitted$values)))
}

# Categories must split the rows alike. Numbers must agree to the rounding of such terms as poly().
same_values <- function(then, now) {
  if (inherits(now, "POSIXlt")) now <- as.POSIXct(now)
  if (!is.atomic(now) || length(then) != length(now)) {
    return(FALSE)
  }
  if (is.factor(then) || is.character(then) || is.character(now)) {
    return(identical(first_appearance(then), first_appearance(now)))
  }
  then <- as_numbers(plain_column(then))
  now <- as_numbers(plain_column(now))
  seen <- !is.na(then) # rq_selection() blanks the outcomes that it must not use
  identical(then, now) ||
    (any(seen) && isTRUE(all(abs(then - now)[seen] <= 1e-8 * diff(range(then[seen])))))
}
