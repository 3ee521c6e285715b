# Estimates whose coefficients cannot be read without their notes, which print() therefore shows.

#' @evalNamespace sprintf("S3method(print,tauline_%s,print_with_notes)", noted_classes)
#' @noRd
print_with_notes <- function(x, ...) {
  print.tauline_estimate(x, ...)
  print_notes(x)
}

noted_classes <- c("marginal", "mismeasured", "mixture", "recurrent", "unconditional")

print_notes <- function(x) {
  notes <- if (!is.null(traits(x)$notes)) traits(x)$notes(x)
  if (!is.list(notes)) notes <- list(notes)
  writeLines(as.character(note_lines(notes, level_labels(x[["tau"]], ""))))
  invisible(x)
}

#' The trait `notes` of an estimator whose levels can be beyond the data
#' @param always `NULL`, or a character vector for every level.
#' @param reason String: why a level is `NA`.
#' @noRd
level_notes <- function(always, reason) {
  lost <- paste("NA: for some or all values of the predictors,", reason)
  function(fit) {
    lapply(unname(colSums(!is.na(coef_by_level(fit)))), function(k) c(always, if (k == 0L) lost))
  }
}
