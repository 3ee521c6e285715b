# Series whose rows must be consecutive periods.

#' @param x Vector, matrix, data frame, or `ts` or `zoo` series.
#' @return A list: the double matrix of `values`, their `time`, and the `frequency` of a `ts`, or 1.
#' @noRd
series_columns <- function(x, name) {
  is_zoo <- inherits(x, "zoo")
  if (is_zoo) need_package("zoo", "A zoo series")
  values <- as_sample(if (is_zoo) zoo::coredata(x) else x, name)
  if (is.data.frame(x) && any(vapply(x, is_temporal, NA))) {
    stop_tauline("data", "`", name, "` has a column of times. Give only the series, in time order.")
  }
  values <- matrix(unlist(values, use.names = FALSE), NROW(x), NCOL(x))
  if (is_table(x)) colnames(values) <- colnames(x)
  time <- if (is_zoo) zoo::index(x) else if (is.ts(x)) c(time(x)) else seq_len(nrow(values))
  frequency <- if (inherits(x, c("ts", "zooreg")) || is_zoo && !is_temporal(time)) frequency(x)
  list(values = values, time = time, frequency = frequency %||% 1)
}

#' The rows from the first complete one to the last, among which there may be no gap
#' @param values,time As from `series_columns()`.
#' @param name Character vector: the arguments that they came from.
#' @param fewest Integer: the rows that are needed.
#' @noRd
unbroken_rows <- function(values, time, name, fewest) {
  complete <- which(rowSums(is.na(values)) == 0)
  if (length(complete) < fewest) {
    stop_tauline(
      "data", "At least ", fewest, " complete rows of ", listed(name), " are needed, not ",
      length(complete), "."
    )
  }
  refuse_gaps(values, time, complete[1L]:complete[length(complete)], name)
}

#' @return `rows`.
#' @noRd
refuse_gaps <- function(values, time, rows, name) {
  faults <- list(
    "is infinite in" = rows[rowSums(is.infinite(values))[rows] > 0],
    "is missing in" = rows[rowSums(is.na(values))[rows] > 0],
    "skips periods after" = rows[skipped_periods(time[rows])]
  )
  for (fault in names(faults)[lengths(faults) > 0L]) {
    stop_tauline(
      "data", paste0("`", name, "`", collapse = " or "), " ", fault,
      ngettext(length(faults[[fault]]), " row ", " rows "), listed(faults[[fault]], ""),
      ". Consecutive periods are needed: fill the gaps, or use a stretch without any."
    )
  }
  rows
}

#' Where the step to the next time is too long. Months may differ, and markets close for days.
#' @noRd
skipped_periods <- function(time) {
  step <- diff(as.double(time))
  longest <- 1.5 * median(step)
  if (inherits(time, c("Date", "POSIXt"))) {
    day <- if (inherits(time, "Date")) 1 else 86400
    closed <- setdiff(0:6, as.POSIXlt(time)$wday)
    is_working <- all(c(0, 6) %in% closed) || length(closed) > 0L && sum(step) >= 7 * day
    if (is_working) longest <- max(longest, 7.5 * day)
  }
  which(step > longest)
}
