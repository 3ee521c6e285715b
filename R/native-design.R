# The formula layer's passes over the data. `x` is a double matrix, or a list of double vectors and
# matrices that stand side by side.

#' The columns of some terms
#' @param terms List of terms: a double vector or matrix, or a list of variables (none for the
#'   intercept). A variable is a list of such `values`, and for a factor the `codes` of its rows.
#' @param n Integer: the number of rows.
#' @param names `NULL` or the column names.
#' @param like `NULL`, or an object whose attributes the result takes.
#' @return A double matrix.
#' @noRd
native_expand <- function(terms, n, names = NULL, like = NULL) {
  checked(.Call(ffi_expand, list(
    terms = terms, n = n, dimnames = if (!is.null(names)) list(NULL, names), like = like
  ), runtime()))$x
}

#' The same as a list of blocks: numeric terms as they are, and a matrix for each run of the others
#' @noRd
native_expand_blocks <- function(terms, n) {
  checked(.Call(ffi_expand_blocks, list(terms = terms, n = n), runtime()))$blocks
}

#' @param coefficients Double vector or p x m matrix. `NA` counts as zero, unless a whole level
#'   is `NA`: then so is its product.
#' @return The n x m product, without names.
#' @noRd
design_product <- function(x, coefficients) {
  if (!is.double(coefficients)) storage.mode(coefficients) <- "double"
  product <- .Call(ffi_design_product, list(x = x, by = coefficients), runtime())
  if (is.list(product)) checked(product) else product
}

#' @param x Double matrix or list of blocks.
#' @return The weighted sum of each column.
#' @noRd
column_totals <- function(x, weights = NULL) {
  weights <- as.double(weights %||% rep(1, NROW(if (is.list(x)) x[[1L]] else x)))
  checked(.Call(ffi_column_totals, list(x = x, weights = weights), runtime()))$totals
}

#' @return Each column's sum of squares: `NaN` or `NA` exactly when the column holds one.
#' @noRd
native_column_squares <- function(x) {
  checked(.Call(ffi_column_squares, list(x = x), runtime()))$squares
}

#' @param rows Integer vector of row numbers; `NA` gives `NA`.
#' @return A list with those rows of each column.
#' @noRd
native_take_rows <- function(x, rows) {
  checked(.Call(ffi_take_rows, list(x = x, rows = as.integer(rows)), runtime()))$columns
}

#' @param x List of double, integer or logical vectors and matrices.
#' @return Double vector: a hash of the values of each.
#' @noRd
native_hashes <- function(x) checked(.Call(ffi_hashes, list(x = x), runtime()))$hashes

#' A deep copy, which no change in place can reach
#' @noRd
native_copy <- function(x) .Call(ffi_copy, x)

#' @param shared `NULL`, or a logical vector: the columns not to copy.
#' @noRd
native_copy_columns <- function(frame, shared = NULL) .Call(ffi_copy_columns, frame, shared)

#' @return Logical vector: the elements of a list that are numbers, without class or dimensions.
#' @noRd
bare_numbers <- function(x) .Call(ffi_bare_numbers, x)

#' @param first Flag: keep only the first element of each name, or none if that is `NULL`?
#' @noRd
without_nulls <- function(x, first = FALSE) .Call(ffi_given, x, first)

#' @return Character vector: the arguments of a call that are names, and NA for the others.
#' @noRd
symbol_names <- function(call) .Call(ffi_symbol_names, call)

#' `order()` of numbers, which for a few spends its time choosing a method
#' @noRd
quick_order <- function(x) if (length(x) > 300L) order(x) else .Call(ffi_order, x)
