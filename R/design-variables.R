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
  given <- !is.null(data)
  data <- check_data(data %||% tryCatch(eval(fit[["call"]][["data"]], home), error = lost_data))
  source <- with_private_stream(frame_source(fit, data))
  locate <- function(n) if (n == source$n) source$rows
  if (is.null(source) || !(given || is_unchanged(fit, data, locate))) lost_data()
  values <- lapply(setNames(nm = names), function(name) {
    if (name %in% names(data)) data[[name]] else get0(name, home)
  })
  per_row <- function(x) !is.function(x) && !is.data.frame(x) && NROW(x) == source$n
  lapply(Filter(per_row, values), function(x) some_rows(plain_column(x), source$rows))
}

#' Where the rows of a fit's frame lie in `data`
#' @return A list: `rows` and `n`, the rows of the data; or `NULL` if they are not all there.
#' @noRd
frame_source <- function(fit, data) {
  response <- value_again(response_expression(fit), data, fit)
  if (is.null(response)) {
    return(NULL)
  }
  labels <- frame_row_names(list(y = response), data, TRUE)
  rows <- attr(model.frame(fit), "row.names")
  if (!(is.integer(rows) && anyNA(labels))) {
    known <- if (anyNA(labels)) seq_len(NROW(response)) else labels
    rows <- match_row_names(rows, known)
  }
  if (!anyNA(rows) && max(rows) <= NROW(response)) list(rows = rows, n = NROW(response))
}

match_row_names <- function(labels, known) {
  found <- match(labels, known)
  repeats <- which(is.na(found)) # a row taken twice has a suffix
  replace(found, repeats, match(sub("[.][0-9]+$", "", labels[repeats]), known))
}

#' @return The value of a variable of the model, or `NULL` if it can no longer be computed.
#' @noRd
value_again <- function(expression, data, fit) {
  data <- plain_data(data, list(expression))
  scope <- terms_scope(fit[["terms"]])
  tryCatch(plain_column(suppressWarnings(eval(expression, data, scope))), error = function(e) NULL)
}

#' Do `data`, which were found by name, still give the numbers in the fit's frame?
#' @param locate Function of a variable's length: the frame's rows in it, or `NULL` to pass it over.
#' @param witnesses Number: how many of the variables to try.
#' @noRd
is_unchanged <- function(fit, data, locate, witnesses = Inf) {
  frame <- model.frame(fit)
  recipes <- as.list(attr(attr(frame, "terms"), "predvars"))[-1L]
  agrees <- function(j) {
    now <- value_again(recipes[[j]], data, fit)
    rows <- if (!is.null(now) && !is.character(now) && !is.list(now)) locate(NROW(now))
    if (is.null(rows)) {
      return(TRUE)
    }
    then <- as_numbers(frame[[j]])
    again <- as_numbers(some_rows(now, rows))
    is_random <- function() !identical(now, value_again(recipes[[j]], data, fit)) # as dither(y) is
    identical(then, again) || isTRUE(all.equal(then, again)) || is_random()
  }
  numbers <- Filter(function(j) !is.factor(frame[[j]]), seq_along(recipes))
  with_private_stream(all(vapply(utils::head(numbers, witnesses), agrees, NA)))
}

lost_data <- function(...) {
  stop_tauline("data", "The data of the fit cannot be found, or have changed. Pass them as `data`.")
}

# Fits without a frame -----------------------------------------------------------------------------

#' Drop the frame, and keep enough of it to notice that the data have changed
#' @noRd
without_model <- function(fit) {
  if (!is.null(fit[["model"]])) fit[["checksum"]] <- frame_checksum(fit[["model"]])
  fit[["model"]] <- NULL
  fit
}

# The sum of squares notices an edit, and a few spread values notice another order.
frame_checksum <- function(frame) {
  lapply(unname(unclass(frame)), function(x) {
    x <- if (is.character(x)) match(x, x) else as_numbers(x)
    c(crossprod(x), x[seq.int(1, length(x), length.out = min(length(x), 32L))])
  })
}

#' @param rebuild Function that gives the frame from the data as they are now.
#' @noRd
rebuilt_frame <- function(fit, rebuild) {
  refuse <- function(reason) {
    stop_tauline(
      "data", "The fit keeps no model frame, and its data ", reason,
      ". Fit again, or keep the data in the fit with `model = TRUE`."
    )
  }
  frame <- tryCatch(rebuild(), error = function(e) {
    refuse(paste0("cannot be read again (", conditionMessage(e), ")"))
  })
  n <- if (is.null(fit[["weights"]])) nobs(fit) else length(fit[["weights"]])
  if (nrow(frame) != n) refuse(paste("now give", nrow(frame), "rows in place of", n))
  then <- fit[["checksum"]]
  shared <- seq_len(min(length(then), length(frame)))
  same <- all.equal(then[shared], frame_checksum(frame)[shared], tolerance = 1e-12)
  if (!is.null(then) && !isTRUE(same)) refuse("have changed")
  frame
}
