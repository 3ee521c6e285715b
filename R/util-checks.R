# Checks of single arguments. Each returns the clean value or stops, naming the argument.

#' @param x The argument's value.
#' @param name String: its name.
#' @param rule String: what it must be.
#' @noRd
stop_argument <- function(x, name, rule) {
  stop_tauline("argument", "`", name, "` must be ", rule, ", not ", describe(x), ".")
}

#' @return `TRUE` or `FALSE`.
#' @noRd
check_flag <- function(x, name = deparse1(substitute(x))) {
  if (!(is.logical(x) || is.numeric(x)) || length(x) != 1L || !any(x == 0:1, na.rm = TRUE)) {
    stop_argument(x, name, "TRUE or FALSE")
  }
  as.logical(x)
}

#' @param lower,upper Numbers: the range allowed.
#' @param open Flag: are the ends themselves refused?
#' @return One finite double.
#' @noRd
check_number <- function(x, lower = -Inf, upper = Inf, open = FALSE,
                         name = deparse1(substitute(x))) {
  is_number <- is.numeric(x) && length(x) == 1L && is.finite(x)
  if (!is_number || !(if (open) x > lower && x < upper else x >= lower && x <= upper)) {
    stop_argument(x, name, paste0("a number", range_words(lower, upper, open)))
  }
  as.double(x)
}

#' @param each String: what there is one number for.
#' @return `n` finite doubles.
#' @noRd
check_numbers <- function(x, n, each, name = deparse1(substitute(x))) {
  if (!is.numeric(x) || length(x) != n || !all(is.finite(x))) {
    stop_argument(x, name, paste(n, "finite numbers, one for each", each))
  }
  as.double(x)
}

#' @return One integer.
#' @noRd
check_count <- function(x, lower = 1L, upper = Inf, name = deparse1(substitute(x))) {
  is_whole <- is.numeric(x) && length(x) == 1L && isTRUE(x == round(x))
  if (!is_whole || x < lower || x > min(upper, .Machine$integer.max)) {
    stop_argument(x, name, paste0("a whole number", range_words(lower, upper, FALSE)))
  }
  as.integer(x)
}

range_words <- function(lower, upper, open) {
  words <- if (open) c(" above ", " below ") else c(" of at least ", " of at most ")
  paste(paste0(words, c(lower, upper))[is.finite(c(lower, upper))], collapse = " and")
}

#' Like `match.arg()`: all the choices mean the first, and a unique prefix is enough
#' @param choices Character vector.
#' @return One of `choices`.
#' @noRd
check_choice <- function(x, choices, name = deparse1(substitute(x))) {
  if (identical(x, choices)) {
    return(choices[1L])
  }
  found <- if (is.character(x) && length(x) == 1L) pmatch(x, choices) else NA
  if (is.na(found)) stop_argument(x, name, paste("one of", listed(choices, "\"")))
  choices[found]
}

#' @param tau Numeric vector of quantile levels.
#' @param open Flag: are 0 and 1 refused?
#' @return The levels as doubles, in the order given.
#' @noRd
check_levels <- function(tau, open = FALSE, name = deparse1(substitute(tau))) {
  if (is.data.frame(tau)) {
    stop_tauline("tau", "`", name, "` is a data frame. Pass the data by name, as `data = `.")
  }
  if (!is.numeric(tau) || length(tau) == 0L) stop_argument(tau, name, "one or more numbers")
  bad <- is.na(tau) | tau < 0 | tau > 1 | (open & (tau == 0 | tau == 1))
  if (any(bad)) {
    stop_tauline(
      "tau", "`", name, "` must lie ", if (open) "strictly ", "between 0 and 1, but it holds ",
      tau[bad][1L], ". For the 95th percentile, use 0.95."
    )
  }
  as.double(tau)
}

#' @param weights `NULL` or a numeric vector.
#' @param n Integer: the number of rows.
#' @return `NULL`, or `n` finite doubles, none negative and not all zero.
#' @noRd
check_weights <- function(weights, n, name = "weights") {
  if (is.null(weights)) {
    return(NULL)
  }
  if (!(is.numeric(weights) || is.logical(weights)) || length(weights) != n) {
    stop_argument(weights, name, paste(n, "numbers, one for each row"))
  }
  weights <- as.double(weights)
  largest <- max(weights, 0)
  if (!is.finite(largest) || min(weights, 0) < 0) {
    bad <- which(!is.finite(weights) | weights < 0)[1L]
    stop_tauline(
      "weights", "`", name, "` must be finite and not negative, but element ", bad, " is ",
      weights[bad], ". Use 0 to leave a row out."
    )
  }
  if (largest == 0) stop_tauline("weights", "`", name, "` are all zero, so no row is left.")
  weights
}

#' Arguments that nothing used: an error when fitting, a warning in methods
#' @param ... The caller's dots.
#' @noRd
refuse_dots <- function(...) {
  if (...length() > 0L) stop_tauline("argument", unknown_arguments(...), " Check the spelling.")
}

warn_dots <- function(...) {
  if (...length() > 0L) warn_tauline("argument", unknown_arguments(...), " It has no effect.")
}

unknown_arguments <- function(...) {
  given <- as.list(substitute(list(...)))[-1L]
  labels <- names(given) %||% character(length(given))
  labels[labels == ""] <- substr(vapply(given[labels == ""], deparse1, ""), 1L, 40L)
  paste0("Unknown argument: ", listed(labels), ".")
}

#' Load a suggested package, or say how to get it
#' @param package String.
#' @param purpose String that starts the message, such as "A sparse fit".
#' @noRd
need_package <- function(package, purpose) {
  if (!requireNamespace(package, quietly = TRUE)) {
    stop_tauline(
      "package", purpose, " needs the package ", package, ". Run `install.packages(\"", package,
      "\")`."
    )
  }
}

#' @return Levels to fit: sorted, distinct and strictly between 0 and 1.
#' @noRd
open_levels <- function(tau, name = "tau") sorted_distinct(check_levels(tau, TRUE, name))

sorted_distinct <- function(x) {
  if (length(x) > 1L && is.unsorted(x, strictly = TRUE)) unique.default(x[quick_order(x)]) else x
}

warn_idle <- function(arguments, reason) {
  for (name in names(arguments)[lengths(arguments) > 0L]) {
    warn_tauline("argument", listed(name), " has no effect: ", reason, ".")
  }
}

is_string <- function(x) is.character(x) && length(x) == 1L && !is.na(x) && nzchar(x)

refuse_unsupported <- function(...) {
  given <- names(without_nulls(list(...)))
  if (length(given) > 0L) {
    stop_tauline("argument", listed(given), " cannot be used in this kind of fit. Leave it out.")
  }
}
