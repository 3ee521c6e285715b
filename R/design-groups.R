# Groups are told apart by their values. Labels are only for showing: two times can print alike.

# Doubles hold whole numbers only up to 2^53.
is_wide_integer <- function(x) {
  inherits(x, "integer64") && any(abs(suppressWarnings(plain_column(x))) >= 2^53, na.rm = TRUE)
}

#' `plain_column()` that keeps every digit of an identifier, as text if need be
#' @noRd
exact_column <- function(x) if (is_wide_integer(x)) as.character(x) else plain_column(x)

#' @return Integer codes, numbered in order of first appearance; `NA` for a missing value.
#' @noRd
first_appearance <- function(ids) {
  if (is.object(ids)) ids <- exact_column(ids)
  attributes(ids) <- NULL
  if (length(ids) > 1000L && are_codes(ids)) {
    return(places_among(ids, ids[first_rows(ids)]))
  }
  match(ids, unique(if (anyNA(ids)) ids[!is.na(ids)] else ids))
}

#' Codes from 1 can index a table, which on many rows is several times as quick as hashing
#' @return Rising integer vector: where each value that is not missing first appears.
#' @noRd
first_rows <- function(x) {
  if (!are_codes(x)) {
    return(which(!duplicated(x) & !is.na(x)))
  }
  backwards <- length(x):1 # nolint: seq_linter.
  first <- replace(integer(max(x)), x[backwards], backwards)
  sort.int(first[first > 0L], method = "radix")
}

places_among <- function(x, values) {
  if (are_codes(x)) replace(integer(max(x)), values, seq_along(values))[x] else match(x, values)
}

crossed_codes <- function(a, b) {
  a <- first_appearance(a)
  first_appearance(a + max(a, 0, na.rm = TRUE) * (first_appearance(b) - 1))
}

# Whole numbers read the same whether they are stored as integers or as doubles.
value_labels <- function(x) {
  if (!is.double(x) || is.object(x)) {
    return(as.character(x))
  }
  ifelse(is.finite(x) & x == round(x), sprintf("%.0f", x + 0), as.character(x))
}

#' @param x Vector of distinct values.
#' @return `labels`, with more digits or the time zone where they are not distinct.
#' @noRd
distinct_labels <- function(x, labels = value_labels(x)) {
  alike <- labels %in% labels[duplicated(labels)]
  if (any(alike) && inherits(x, "POSIXct")) {
    labels <- format(x, if (all(as.double(x) %% 1 == 0)) "%F %T %Z" else "%F %H:%M:%OS6 %Z")
  } else if (is.double(x)) {
    labels[alike] <- sprintf("%.17g", as_numbers(x)[alike])
  }
  make.unique(labels)
}

#' A factor with a level for each value, in their order
#' @param label Function that gives the usual labels of values.
#' @return A factor whose attribute `values` has the value of each level.
#' @noRd
value_factor <- function(x, label = value_labels) {
  x <- exact_column(x)
  if (is.character(x)) x <- enc2utf8(x)
  keys <- as.vector(unclass(x))
  first <- first_rows(keys)
  first <- first[order(keys[first], method = "radix")]
  values <- unname(x[first])
  levels <- distinct_labels(values, label(values))
  structure(places_among(keys, keys[first]), levels = levels, values = values, class = "factor")
}

#' `match()` for a column of new data, which may have another class, time zone or unit than `known`
#' @noRd
match_values <- function(x, known) {
  x <- if (is.double(known)) suppressWarnings(plain_column(x)) else exact_column(x)
  if (inherits(x, "difftime") && inherits(known, "difftime")) units(x) <- units(known)
  kind <- function(v) if (is.numeric(v)) "number" else intersect(class(v), time_classes)[1L]
  by_value <- isTRUE(kind(x) == kind(known))
  found <- if (by_value) match(as_numbers(x), as_numbers(known)) else rep(NA_integer_, length(x))
  # Labels compare text with other classes, and let a typed 0.3 find a computed 0.1 + 0.2.
  rest <- which(is.na(found) & !is.na(x) & (!by_value || is.numeric(x)))
  if (length(rest) > 0L) {
    values <- value_factor(known)
    at <- match(value_labels(x[rest]), levels(values))
    found[rest] <- match(at, unclass(values), incomparables = NA)
  }
  found
}

time_classes <- c("POSIXct", "Date", "difftime")

is_factor_call <- function(expression) {
  is.call(expression) && length(expression) == 2L &&
    call_name(expression) %in% c("factor", "as.factor")
}

#' The term `factor(x)`, for which R would compare doubles and times by their labels
#' @param call The term, and `x` the value of its argument.
#' @param known `NULL`, or the `levels` and `values` that the term had in the fit.
#' @noRd
factor_term <- function(call, x, known = NULL) {
  if (is.null(known) && !is.double(x) && !inherits(x, "POSIXlt")) {
    return(baseenv()[[called_name(call)]](x))
  }
  own <- value_factor(x, as.character)
  if (is.null(known)) {
    return(own)
  }
  at <- match_values(attr(own, "values"), known$values)
  new <- levels(own)[is.na(at)]
  if (is.object(x) && !is.factor(x)) {
    new <- make.unique(c(known$levels, new))[-seq_along(known$levels)]
  }
  labels <- replace(known$levels[at], is.na(at), new)
  factor(labels, unique(labels))[unclass(own)]
}

#' The groups of one effect
#' @param columns List of vectors, whose combinations are the groups.
#' @return A factor. Its attribute `values` is a list like `columns`, with a value for each level.
#' @noRd
group_factor <- function(columns, label) {
  if (any(vapply(columns, anyNA, NA))) {
    stop_tauline("data", "The groups ", listed(label), " have missing values. Use `na.omit`.")
  }
  factors <- lapply(unname(columns), value_factor)
  if (length(factors) == 1L) {
    return(`attr<-`(factors[[1L]], "values", list(attr(factors[[1L]], "values"))))
  }
  codes <- Reduce(crossed_codes, factors)
  first <- which(!duplicated(codes))
  labels <- do.call(paste, c(lapply(factors, function(f) levels(f)[.subset(f, first)]), sep = ":"))
  sorted <- order(labels, method = "radix")
  structure(
    order(sorted)[codes],
    levels = make.unique(labels[sorted]), class = "factor",
    values = lapply(factors, function(f) attr(f, "values")[.subset(f, first[sorted])])
  )
}

#' @param known The attribute `values` of a `group_factor()`.
#' @return Integer vector: the level of each row of `columns`, 0 if it is new, `NA` if missing.
#' @noRd
match_groups <- function(columns, known) {
  missing <- Reduce(`|`, lapply(columns, function(x) is.na(exact_column(x))))
  if (length(known) < length(columns)) { # only the labels of the combinations are known
    labels <- lapply(unname(columns), function(x) value_labels(exact_column(x)))
    columns <- list(do.call(paste, c(labels, sep = ":")))
  }
  stacked <- function(x, values) c(match_values(values, values), match_values(x, values))
  codes <- Reduce(crossed_codes, Map(stacked, columns, known))
  levels <- seq_along(known[[1L]])
  replace(match(codes[-levels], codes[levels], nomatch = 0L), missing, NA)
}
