# Errors and warnings. Each has a class, and blames the call that the user typed.

#' Signal an error or warning of class `tauline_error_<kind>` or `tauline_warning_<kind>`
#' @param kind String: what went wrong, often an argument's name.
#' @param ... Pieces of the message, pasted together.
#' @noRd
stop_tauline <- function(kind, ...) {
  classes <- c(paste0("tauline_error_", kind), "tauline_error")
  stop(errorCondition(paste0(...), class = classes, call = user_call()))
}

warn_tauline <- function(kind, ...) {
  classes <- c(paste0("tauline_warning_", kind), "tauline_warning")
  warning(warningCondition(paste0(...), class = classes, call = user_call()))
}

#' The outermost call of one of this package's functions
#' @return A call, or `NULL`.
#' @noRd
user_call <- function() {
  home <- topenv()
  for (frame in seq_len(sys.nframe())) {
    if (identical(environment(sys.function(frame)), home)) {
      return(sys.call(frame))
    }
  }
}

#' A value as an error message should show it
#' @param x Any object.
#' @return A string.
#' @noRd
describe <- function(x) {
  if (is.null(x)) {
    return("NULL")
  }
  if (is.object(x) || !is.atomic(x) || is.array(x)) {
    return(paste0("an object of class \"", class(x)[1L], "\""))
  }
  if (length(x) == 0L || length(x) > 4L) {
    return(paste(if (is.integer(x)) "an" else "a", class(x), "vector of length", length(x)))
  }
  deparse1(unname(x), control = NULL)
}

#' Names in backticks or quotes, as a list in a message
#' @param x Character vector.
#' @param mark String put on both sides of each.
#' @return A string.
#' @noRd
listed <- function(x, mark = "`") {
  more <- if (length(x) > 16L) paste0(" and ", length(x) - 16L, " more")
  paste0(toString(paste0(mark, utils::head(x, 16L), mark)), more)
}

#' @return The value of `code`, or `NULL` if it meets a problem that has no minimum.
#' @noRd
if_bounded <- function(code) tryCatch(code, tauline_error_unbounded = function(e) NULL)

`%||%` <- function(x, fallback) if (is.null(x)) fallback else x
