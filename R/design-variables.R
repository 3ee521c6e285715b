# The variables behind a fit's terms, such as `x` behind `poly(x, 2)`.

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

#' The response as typed, also in a formula of several parts, which R nests to the left
#' @noRd
response_expression <- function(fit) {
  left <- formula(fit)
  while (is.call(left) && identical(left[[1L]], quote(`~`))) left <- left[[2L]]
  left
}

#' Variables in the rows that a fit used
#' @param names Character vector.
#' @param data The user's `data`, or `NULL` to look in the model frame and then where the fit did.
#' @return Named list of those that have a value for each row; constants are left out.
#' @noRd
fit_variables <- function(fit, names, data = NULL) {
  frame <- model.frame(fit)
  home <- environment(formula(fit))
  if (all(names %in% names(frame))) {
    return(as.list(frame)[names])
  }
  data <- check_data(data %||% tryCatch(eval(fit[["call"]][["data"]], home), error = lost_data))
  value_of <- function(expression) eval(expression, data, home)
  response <- tryCatch(value_of(response_expression(fit)), error = lost_data)
  labels <- frame_row_names(list(y = response), data, TRUE)
  rows <- attr(frame, "row.names")
  if (!(is.integer(rows) && anyNA(labels))) {
    rows <- match(rows, if (anyNA(labels)) seq_len(NROW(response)) else labels)
  }
  if (anyNA(rows) || max(rows) > NROW(response)) lost_data()
  values <- lapply(setNames(nm = names), function(name) {
    if (name %in% names(data)) data[[name]] else get0(name, home)
  })
  per_row <- function(x) !is.function(x) && !is.data.frame(x) && NROW(x) == NROW(response)
  lapply(Filter(per_row, values), function(x) value_rows(plain_column(x), rows))
}

value_rows <- function(x, rows) if (is.matrix(x)) x[rows, , drop = FALSE] else x[rows]

lost_data <- function(...) {
  stop_tauline("data", "The data of the fit cannot be found, or have changed. Pass them as `data`.")
}
