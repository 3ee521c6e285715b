# The columns of a design, equal to those of model.matrix().

#' @param blocks Flag: return a list of vectors and matrices that stand side by side?
#' @return A list: `x`, `names`, `assign` and `contrasts`.
#' @noRd
design_columns <- function(terms, frame, contrasts = NULL, blocks = FALSE) {
  x <- model.matrix(terms, frame, contrasts)
  rownames(x) <- NULL
  list(
    x = if (blocks) list(x) else x, names = colnames(x), assign = attr(x, "assign"),
    contrasts = attr(x, "contrasts")
  )
}

#' @param ... Double vectors and matrices, or `NULL`.
#' @noRd
all_finite <- function(...) all(vapply(list(...), function(x) all(is.finite(x)), NA))

#' @param x Matrix or list of blocks.
#' @param coefficients Vector or p x m matrix; `NA` counts as zero.
#' @return An n x m matrix without names.
#' @noRd
design_product <- function(x, coefficients) {
  coefficients[is.na(coefficients)] <- 0
  unname((if (is.list(x)) do.call(cbind, x) else x) %*% coefficients)
}
