# Additive models. `x` is a list of terms as in src/additive/tabulated.h: each a `table`, with the
# matrices `node` (from 0) and `share` unless the table holds the rows themselves.

#' @param by Double vector or matrix of coefficients.
#' @return Matrix with a row for each row of `x`.
#' @noRd
native_gam_product <- function(x, by) {
  args <- list(x = x, n = nrow(x[[1L]]$share %||% x[[1L]]$table), by = by)
  checked(.Call(ffi_additive_product, args, runtime()))$product
}

native_gam_gram <- function(x, weights) {
  args <- list(x = x, n = length(weights), weights = weights)
  checked(.Call(ffi_additive_gram, args, runtime()))$gram
}

#' @param stage List with the fields of `tl_additive` in src/additive/additive.h, and the `start`.
#'   Its `penalties` each have `columns`, a `matrix` and a `rank`; `lambda` and the integer flags
#'   `fixed` stand beside them.
#' @return A list with the fields of `tl_additive_fit`, and the chosen `lambda`.
#' @noRd
native_gam_fit <- function(stage) {
  checked(.Call(ffi_additive_fit, c(stage, list(n = length(stage$y))), runtime()))
}
