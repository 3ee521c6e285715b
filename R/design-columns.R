# Columns as people hold them, made into plain numbers and factors or refused by name.

wrapped_classes <- c("integer64", "haven_labelled")

#' Unwrap the columns of `data` that a model mentions, so that `log(x)` and `poly(x)` see numbers
#' @param expressions List of expressions.
#' @noRd
plain_data <- function(data, expressions) {
  if (typeof(data) != "list") {
    return(data)
  }
  wrapped <- NULL
  for (j in seq_along(unclass(data))[!bare_numbers(data)]) {
    if (inherits(.subset2(data, j), wrapped_classes)) wrapped <- c(wrapped, names(data)[j])
  }
  if (length(wrapped) == 0L) {
    return(data)
  }
  mentioned <- unlist(lapply(Filter(is.language, expressions), all.names))
  if (any(c("as_factor", "to_factor") %in% mentioned)) { # these read the labels
    wrapped <- wrapped[!vapply(.subset(data, wrapped), inherits, NA, "haven_labelled")]
  }
  wrapped <- intersect(wrapped, mentioned)
  labelling <- c("factor", "as.factor", "ordered", "interaction", "as.character", "paste", "paste0")
  identifiers <- unlist(lapply(unlist(lapply(expressions, calls_to, labelling)), all.vars))
  is_identifier <- function(name) name %in% identifiers && is_wide_integer(data[[name]])
  wrapped <- Filter(Negate(is_identifier), wrapped)
  columns <- unclass(data)
  columns[wrapped] <- lapply(columns[wrapped], plain_column)
  if (is.data.frame(data)) class(columns) <- "data.frame"
  columns
}

plain_column <- function(x) {
  if (!is.object(x)) {
    return(x)
  }
  if (inherits(x, "integer64")) {
    need_package("bit64", "A column of class integer64")
    return(structure(as.double(x), dim = dim(x), dimnames = dimnames(x)))
  }
  if (inherits(x, "haven_labelled")) {
    return(unlabelled(x))
  }
  if (inherits(x, "POSIXlt")) {
    return(as.POSIXct(x))
  }
  if (inherits(x, "ts")) `attr<-`(unclass(x), "tsp", NULL) else x
}

# SPSS files mark some codes as missing.
unlabelled <- function(x) {
  values <- as.vector(unclass(x))
  range <- attr(x, "na_range")
  values[values %in% attr(x, "na_values")] <- NA
  if (!is.null(range)) values[values >= range[1L] & values <= range[2L]] <- NA
  values
}

# What one unit of a time is, so that new data can be put in the same.
time_unit <- function(x) if (inherits(x, "difftime")) units(x) else class(x)[class(x) != "AsIs"][1L]

#' @param labels Strings: the names of this column and of the first.
#' @param n Integer: the rows of the first column.
#' @noRd
check_column <- function(x, labels, n) {
  usable <- is.double(x) | is.integer(x) | is.logical(x) | is.character(x) | inherits(x, "factor")
  if (!usable || length(dim(x)) > 2L) {
    stop_tauline(
      "data", column_words(labels[1L]), " must hold numbers, text or a factor, but it is ",
      describe(x), ".", if (is.function(x)) " Is that column missing from the data?"
    )
  }
  if (NROW(x) != n) {
    stop_tauline(
      "data", "The variable lengths differ: ", column_words(labels[1L]), " has ", NROW(x),
      ngettext(NROW(x), " value", " values"), " and ", column_words(labels[2L]), " has ", n, "."
    )
  }
}

column_words <- function(label) listed(sub("^[(](weights|offset)[)]$", "\\1", label))

#' @return Integer vector: the columns of the frame that some term uses.
#' @noRd
predictor_columns <- function(terms) {
  factors <- attr(terms, "factors")
  size <- dim(factors)
  if (is.null(size)) integer() else seq_len(size[1L])[factors %*% rep.int(1, size[2L]) > 0]
}

#' @return Integer vector: the predictors of a frame that are not plain vectors of numbers.
#' @noRd
classed_predictors <- function(frame) {
  bare <- bare_numbers(frame)
  used <- if (!all(bare)) predictor_columns(attr(frame, "terms"))
  used[!bare[used]]
}

#' Make factors of text predictors, and drop the levels that no row has
#' @noRd
prepare_factors <- function(frame, inspect) {
  for (j in classed_predictors(frame)) {
    x <- .subset2(frame, j)
    if (!is.character(x) && !is.factor(x)) next
    label <- names(frame)[j]
    prepared <- if (is.factor(x)) without_unused_levels(x, label) else text_factor(x, label)
    if (inspect) inspect_levels(prepared, label, is.character(x))
    frame <- with_column(frame, j, prepared)
  }
  frame
}

# `frame[[j]] <- value`, without the checks that make that slow.
with_column <- function(frame, j, value) {
  frame <- unclass(frame)
  frame[[j]] <- value
  `oldClass<-`(frame, "data.frame")
}

text_factor <- function(x, label) {
  if (is.matrix(x) && ncol(x) > 1L) {
    stop_tauline("data", listed(label), " is a matrix of text. Convert it to numbers.")
  }
  sorted_factor(as.vector(x))
}

without_unused_levels <- function(x, label) {
  used <- tabulate(x, length(attr(x, "levels"))) > 0L
  if (all(used)) {
    return(x)
  }
  contrasts <- attr(x, "contrasts")
  if (!is.null(contrasts) && !is.character(contrasts)) {
    warn_tauline("data", listed(label), " loses its contrasts, as some levels have no row.")
    contrasts <- NULL
  }
  structure(cumsum(used)[x], levels = levels(x)[used], class = class(x), contrasts = contrasts)
}

# An identifier, or numbers read as text, would give a factor with a level for nearly every row.
inspect_levels <- function(x, label, was_text) {
  count <- nlevels(x)
  if (count <= 10L) {
    return()
  }
  if (was_text) inspect_text(levels(x), label, mostly_distinct = count > length(x) / 2)
  if (count > 20L && count > 0.95 * length(x)) {
    stop_tauline(
      "data", listed(label), " has ", count, " different values in ", length(x), " rows, so it ",
      "looks like an identifier. Leave it out of the formula, as in `y ~ . - ", label, "`."
    )
  }
}

inspect_text <- function(values, label, mostly_distinct) {
  number <- "^\\s*[-+$]?[0-9.,]*[0-9][.]?([eE][-+]?[0-9]+)?%?\\s*$"
  is_number <- grepl(number, values, useBytes = TRUE)
  if (mean(is_number) < 0.8) {
    return()
  }
  signal <- if (mostly_distinct) stop_tauline else warn_tauline
  signal(
    "data", listed(label), " holds numbers as text, such as ", listed(values[is_number][1L], "\""),
    if (!all(is_number)) paste(" beside", listed(values[!is_number][1L], "\"")),
    ", so each of its ", length(values), " values is a category. Convert it with `as.numeric()`, ",
    "write `factor(", label, ")` if categories are meant, or leave it out if it is an identifier."
  )
}

#' The response of a frame
#' @return A double vector.
#' @noRd
numeric_response <- function(frame) {
  y <- raw_response(frame)
  if (bare_numbers(list(y))) {
    return(as.double(y))
  }
  if (is.factor(y) || is.character(y)) {
    stop_tauline(
      "response", "The response ", listed(names(frame)[1L]), " must be numeric, but it is ",
      if (is.factor(y)) "a factor" else "text", ". If it holds numbers, convert it with ",
      if (is.factor(y)) "`as.numeric(as.character())`." else "`as.numeric()`."
    )
  }
  if (NCOL(y) != 1L) {
    stop_tauline(
      "response", "The response ", listed(names(frame)[1L]), " must be one numeric column, but it ",
      "has ", NCOL(y), ". Use `crq()` for a censored response and `rqs.fit()` for several."
    )
  }
  as_numbers(y)
}

#' @return The response as it stands in the frame, such as a `Surv` object.
#' @noRd
raw_response <- function(frame) {
  if (attr(attr(frame, "terms"), "response") == 0L) {
    stop_tauline("response", "`formula` has no response. Put one on its left, as in y ~ x.")
  }
  .subset2(frame, 1L)
}

as_numbers <- function(x) as.double(if (is.object(x)) unclass(x) else x)

#' Stop, naming the first variable that holds a missing or infinite value
#' @noRd
stop_not_finite <- function(frame) {
  for (j in c(1L, predictor_columns(attr(frame, "terms")), offset_columns(frame))) {
    x <- unclass(.subset2(frame, j))
    bad <- if (!is.character(x)) which(!is.finite(x))
    if (length(bad) == 0L) next
    stop_tauline(
      "not_finite", column_words(names(frame)[j]), " must be finite, but it is ", x[bad[1L]],
      " in row ", row_labels(frame)[(bad[1L] - 1) %% NROW(x) + 1],
      if (length(bad) > 1L) paste0(" (", length(bad), " such values in all)"),
      ". Recode these values, or leave their rows out with `subset` or `na.action`."
    )
  }
  stop_tauline("not_finite", "A product of predictors is too large to be finite. Rescale them.")
}
