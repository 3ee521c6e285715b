# A smooth term holds the straight lines in its variables. So if one of those is a linear function
# of the other terms in all the data, the data cannot tell them apart, though no column is aliased.

#' @param smooths List of the terms of `rq_gam()` or `rqss()`.
#' @return A matrix of those lines, each times any numeric `by`; or `NULL` if there are none.
#' @noRd
straight_lines <- function(smooths, frame) {
  curved <- Filter(function(term) !identical(term[["kind"]], "functional"), smooths)
  inputs <- unique(unlist(recursive = FALSE, lapply(unname(curved), function(term) {
    lapply(c(term[["variables"]], term[["variable"]]), list, term[["by"]])
  })))
  lines <- lapply(inputs, function(input) {
    x <- gam_variable(input[[1L]], frame)
    by <- if (!is.null(input[[2L]])) gam_variable(input[[2L]], frame)
    if (is.double(x)) times(x, if (is.double(by)) by)
  })
  lacks_constant <- attr(attr(frame, "terms"), "intercept") == 0L
  do.call(cbind, c(if (lacks_constant) list(rep(1, nrow(frame))), without_nulls(lines)))
}

#' @param linear The linear columns, in any storage.
#' @param lines Result of `straight_lines()` on the same rows.
#' @return `NULL` if no line repeats other terms. Else a mixture of their relations, as from
#'   `null_combinations()`; `linear` times its attribute `effects` equals `lines` times it.
#' @noRd
line_relations <- function(linear, lines) {
  if (is.null(lines) || column_count(linear) + ncol(lines) <= 2L) {
    return(NULL)
  }
  explained <- rows_regression(linear, lines)
  left <- lines - rows_product(linear, explained)
  left[, native_column_squares(left) < 1e-14 * native_column_squares(lines)] <- 0
  free <- free_columns(left)
  if (!all(free)) {
    null <- null_combinations(lines, free, TRUE, left)
    structure(null, effects = explained %*% null)
  }
}

#' Give `NA` to the rows that break the fit's `line_relations()`
#' @inheritParams line_relations
#' @noRd
determined_by_lines <- function(values, fit, linear, lines) {
  null <- fit[["line_relations"]]
  if (is.null(null)) {
    return(values)
  }
  product <- function(null) lines %*% null - rows_product(linear, attr(null, "effects"))
  without_open_rows(values, breaks_relation(null, product), paste(
    "the variable of a smooth term is a linear function of other terms in the data, but not in",
    "these rows"
  ))
}
