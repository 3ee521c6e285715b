# Leaving rows out of a model frame, by `subset` or because values are missing.

subset_frame <- function(frame, subset) {
  n <- .row_names_info(frame, 2L)
  if (is.null(subset)) {
    return(frame)
  }
  if (is.character(subset)) subset <- match(subset, row.names(frame))
  if (!(is.numeric(subset) || is.logical(subset)) || (is.logical(subset) && length(subset) > n)) {
    stop_argument(subset, "subset", paste("row numbers, row names or", n, "logical values"))
  }
  take_rows(frame, seq_len(n)[subset])
}

#' `frame[rows, ]` that keeps the attributes of the frame, and leaves row names as numbers
#' @param rows Integer vector of row numbers; `NA` gives a row of missing values.
#' @noRd
take_rows <- function(frame, rows) {
  taken <- take_columns(frame, rows)
  kept <- attributes(frame)
  kept$row.names <- taken_row_names(kept$row.names, rows)
  if (!is.null(kept$clusters)) kept$clusters <- lapply(kept$clusters, `[`, rows)
  if (!is.null(kept$survey)) kept$survey$rows <- kept$survey$rows[rows]
  kept$hashes <- NULL
  attributes(taken) <- kept
  taken
}

take_columns <- function(frame, rows) {
  columns <- as.list(frame)
  long <- long_doubles(frame)
  if (any(long)) columns[long] <- native_take_rows(columns[long], rows)
  columns[!long] <- lapply(columns[!long], function(x) {
    if (length(dim(x)) == 2L) x[rows, , drop = FALSE] else x[rows]
  })
  `attributes<-`(columns, list(names = names(frame)))
}

taken_row_names <- function(labels, rows) {
  taken <- labels[rows]
  if (anyNA(rows)) {
    absent <- is.na(rows)
    taken[absent] <- if (is.integer(labels)) -seq_len(sum(absent)) else paste0("NA.", which(absent))
    rows <- rows[!absent]
  }
  repeated <- is.unsorted(rows, strictly = TRUE) && anyDuplicated(rows) > 0L
  if (repeated) make.unique(as.character(taken)) else taken
}

#' @return Character vector. R makes the strings of numbered rows only when they are read.
#' @noRd
row_labels <- function(frame) as.character(attr(frame, "row.names"))

# Missing values -----------------------------------------------------------------------------------

#' @return Logical vector: does each column hold a missing value?
#' @noRd
incomplete_columns <- function(frame) {
  columns <- unclass(frame)
  incomplete <- logical(length(columns))
  long <- long_doubles(frame)
  if (any(long)) incomplete[long] <- is.na(native_column_squares(columns[long]))
  for (j in seq_along(columns)[!long]) incomplete[j] <- anyNA(unclass(columns[[j]]))
  incomplete
}

#' @return Logical vector: the columns that are bare doubles, and long enough to be worth C.
#' @noRd
long_doubles <- function(frame) {
  if (has_few_rows(frame)) {
    return(logical(length(frame)))
  }
  bare_numbers(frame) & vapply(unclass(frame), is.double, NA)
}

has_few_rows <- function(frame) .row_names_info(frame, 2L) < 5000L

chosen_na_action <- function(call, env, data) {
  if (any(names(call) == "na.action")) {
    return(eval(call[["na.action"]], env))
  }
  own <- attr(data, "na.action")
  if (is.null(own) || mode(own) == "numeric") getOption("na.action", na.fail) else own
}

#' @param action Function, its name, or `NULL` for none.
#' @noRd
drop_missing <- function(frame, action) {
  if (is_string(action)) action <- get0(action, mode = "function", ifnotfound = action)
  if (identical(action, na.omit)) {
    return(omit_rows(frame, "omit"))
  }
  if (is.null(action) || identical(action, na.pass)) {
    return(frame)
  }
  if (identical(action, na.exclude)) {
    return(omit_rows(frame, "exclude"))
  }
  if (!is.function(action)) stop_argument(action, "na.action", "a function, such as na.omit")
  kept <- action(frame)
  clusters <- attr(frame, "clusters")
  if (!is.null(clusters)) {
    clusters <- lapply(clusters, `[`, match(attr(kept, "row.names"), attr(frame, "row.names")))
  }
  structure(kept, terms = attr(frame, "terms"), clusters = clusters)
}

# What na.omit() and na.exclude() return, in a fraction of their time.
omit_rows <- function(frame, kind) {
  incomplete <- if (!has_few_rows(frame) || anyNA(unclass(frame), TRUE)) incomplete_columns(frame)
  if (!any(incomplete)) {
    return(frame)
  }
  complete <- do.call(complete.cases, unname(lapply(unclass(frame)[incomplete], unclass)))
  if (!any(complete)) {
    stop_tauline(
      "data", "There are no rows without a missing value. Values are missing in ",
      listed(names(frame)[incomplete]), "."
    )
  }
  omitted <- which(!complete)
  names(omitted) <- as.character(attr(frame, "row.names")[omitted])
  structure(take_rows(frame, which(complete)), na.action = structure(omitted, class = kind))
}
