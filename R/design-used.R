# The rows and columns of a design that an estimator solves on.

#' The rows of a design that have weight
#' @param design List with `x` (a matrix or a sparse design), `y` (a vector or matrix), and
#'   optionally `weights` and `offset`.
#' @return A list of those, and `rows`: their positions, or `NULL` if they are all there.
#' @noRd
weighted_rows <- function(design) {
  parts <- list(x = design$x, y = design$y, weights = design$weights, offset = design$offset)
  if (is.null(parts$weights) || min(parts$weights) > 0) {
    return(parts)
  }
  rows <- which(parts$weights > 0)
  c(lapply(parts, some_rows, rows), list(rows = rows))
}

#' `weighted_rows()`, with the model `frame` of those rows
#' @noRd
framed_rows <- function(design, frame = design$frame) {
  used <- weighted_rows(design)
  used$frame <- if (is.null(used$rows)) frame else take_rows(frame, used$rows)
  used
}

#' @return Logical vector: the columns that are not aliased with earlier ones, as `rq()` sees it.
#' @noRd
free_columns <- function(x) !native_whitening(x, NULL, seq_len(column_count(x)))$aliased

#' @param b Matrix with a row for each free column.
#' @return `b` with a row of NA for each of the others.
#' @noRd
with_aliased <- function(b, free) {
  whole <- matrix(NA_real_, length(free), NCOL(b))
  whole[free, ] <- b
  whole
}

#' Orthogonal columns with unit mean square; the first k span what the first k of `x` do
#' @param x Matrix of full rank.
#' @return A list: the new `x`, and `back`, which turns its coefficients into those of the old.
#' @noRd
whitened <- function(x, weights = NULL) {
  shares <- unit_weights(weights, nrow(x)) / nrow(x)
  back <- native_whitening(x, shares, seq_len(ncol(x)))$transform
  list(x = design_product(x, back), back = back)
}

#' Terms that take each variable from the column of its name, as a model frame holds them
#' @noRd
evaluated_terms <- function(terms) {
  `attr<-`(terms, "predvars", as.call(c(quote(list), lapply(variable_labels(terms), as.name))))
}
