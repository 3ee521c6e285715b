# How a plot of the data shows a response that may be censored.

#' @param y The response in a model frame: numbers, a `Surv` or a `Curv`.
#' @param cause `NULL`, or the state of interest among competing ones.
#' @return A list: each row's `y`, its `kind` of mark, and for intervals the `upper` end.
#' @noRd
response_marks <- function(y, cause = NULL) {
  if (!inherits(y, c("Surv", "tauline_curv"))) {
    return(list(y = as_numbers(as.matrix(y)[, 1L]), kind = rep("Observed", NROW(y))))
  }
  type <- attr(y, "ctype") %||% attr(y, "type")
  own <- if (is.null(cause)) 1L else match(cause, attr(y, "states"))
  y <- unclass(y)
  status <- if (colnames(y)[2L] == "ctime") y[, 1L] != y[, 2L] else y[, ncol(y)]
  bounds <- c("Right-censored", "Left-censored")
  kind <- if (type == "interval") {
    c(bounds[1L], "Observed", bounds[2L], "Interval")[status + 1L]
  } else {
    events <- ifelse(status == own, "Observed", "Other cause")
    replace(events, status == 0, bounds[1L + (type == "left")])
  }
  list(y = y[, 1L + (type == "counting")], kind = kind, upper = y[, 2L])
}

# The marks follow the levels in the legend, and those of censoring stand out.
with_mark_colours <- function(colours, kinds) {
  is_mark <- names(colours) %in% kinds
  is_bound <- endsWith(as.character(names(colours)), "-censored")
  colours[is_mark] <- ifelse(is_bound[is_mark], palette_of$contrast, palette_of$data)
  colours[order(is_mark)]
}
