# Samples and groups as users hold them.

is_table <- function(x) length(dim(x)) == 2L

is_temporal <- function(x) inherits(x, c("Date", "POSIXt", "difftime"))

#' @param x A vector, matrix or data frame of numbers, logicals, dates or times.
#' @param name String: the argument's name.
#' @return A double vector or matrix, not copied if it is one already; or a list of double vectors.
#' @noRd
as_sample <- function(x, name) {
  if (is.data.frame(x)) {
    nested <- vapply(x, NCOL, 0L) != 1L
    if (length(x) == 0L || any(nested)) stop_argument(x, name, "one or more plain columns")
    return(Map(as_sample, as.list(x), paste0(name, "$", names(x))))
  }
  check_sample(x, name)
  if (is.double(x) && !is.object(x)) {
    return(x)
  }
  values <- as_numbers(plain_column(x))
  if (is_table(x)) matrix(values, nrow(x), ncol(x)) else values
}

check_sample <- function(x, name) {
  if (!(is.numeric(x) || is.logical(x) || is_temporal(x))) {
    hint <- if (is.character(x) || is.factor(x)) {
      " If it holds numbers as text, convert it with `as.numeric(as.character())`."
    }
    stop_tauline("argument", "`", name, "` must be numeric, not ", describe(x), ".", hint)
  }
  if (length(dim(x)) > 2L) stop_argument(x, name, "a vector or matrix; flatten it with `c()`")
  if (NROW(x) > .Machine$integer.max) stop_argument(x, name, "shorter than 2^31 values")
}

#' Give results the class of the dates, times or time differences that they describe
#' @noRd
like <- function(values, x) {
  if (!is_temporal(x)) {
    return(values)
  }
  if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  structure(values, class = oldClass(x), tzone = attr(x, "tzone"), units = attr(x, "units"))
}

#' @param by `NULL`, a vector, or a list of vectors.
#' @param n Integer: the number of rows.
#' @return `NULL`, or a factor. Of several vectors, it has the combinations that occur.
#' @noRd
as_groups <- function(by, n) {
  if (is.null(by)) {
    return(NULL)
  }
  if (is.list(by) && !inherits(by, "POSIXlt") && length(by) > 0L) {
    return(Reduce(cross_groups, lapply(by, as_groups, n)))
  }
  if (!mode(by) %in% c("numeric", "character", "logical", "list") || length(by) != n) {
    stop_argument(by, "by", paste("a vector of", n, "values, one for each row, or a list of them"))
  }
  if (is.factor(by)) by else column_factor(by)
}

column_factor <- function(x) {
  if (inherits(x, "integer64")) { # as doubles, long identifiers could merge
    return(factor(as.character(x), as.character(sort(unique(x)))))
  }
  sorted_factor(plain_column(x))
}

#' Like `factor()`, but only the distinct values are turned into text
#' @noRd
sorted_factor <- function(x, label = as.character) {
  if (are_codes(x)) {
    used <- tabulate(x, max(x)) > 0L
    return(structure(cumsum(used)[x], levels = label(which(used)), class = "factor"))
  }
  values <- sort(unique(x))
  structure(match(x, values), levels = make.unique(label(values)), class = "factor")
}

#' Are these small positive integers, which can be counted instead of hashed?
#' @noRd
are_codes <- function(x) {
  plain <- is.integer(x) && !is.object(x) && length(x) > 0L
  plain && isTRUE(min(x) >= 1L && max(x) <= 4 * length(x))
}

cross_groups <- function(first, second) {
  count <- nlevels(first)
  sorted_factor(as.integer(first) - 1 + count * (as.integer(second) - 1), function(cell) {
    paste(levels(first)[cell %% count + 1], levels(second)[cell %/% count + 1], sep = ".")
  })
}
