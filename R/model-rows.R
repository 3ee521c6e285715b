# What the censored, discrete and instrumental estimators share before they solve.

#' The rows of a design that have weight, in the shape of `fit_design()`
#' @param design List with `x`, `y` (vector or matrix), and optionally `weights` and `offset`.
#' @noRd
weighted_rows <- function(design) {
  parts <- list(x = design$x, y = design$y, weights = design$weights, offset = design$offset)
  if (is.null(parts$weights) || min(parts$weights) > 0) {
    return(parts)
  }
  rows <- which(parts$weights > 0)
  c(lapply(parts, some_rows, rows), list(rows = rows))
}

some_rows <- function(x, rows) if (is.matrix(x)) x[rows, , drop = FALSE] else x[rows]

#' `fit_design()` for a fit whose response is not plain numbers
#' @param response Function of the frame, as for `frame_design()`.
#' @noRd
response_design <- function(fit, response) {
  weighted_rows(frame_design(model.frame(fit), NULL, fit[["contrasts"]], response))
}

#' @return Logical vector: the columns that are not aliased with earlier ones, as `rq()` sees it.
#' @noRd
free_columns <- function(x) !native_whitening(x, NULL, seq_len(ncol(x)))$aliased

#' @param b Matrix with a row for each free column.
#' @return `b` with a row of NA for each of the others.
#' @noRd
with_aliased <- function(b, free) {
  whole <- matrix(NA_real_, length(free), NCOL(b))
  whole[free, ] <- b
  whole
}

#' @return `n` weights with mean 1.
#' @noRd
unit_weights <- function(weights, n = 1L) {
  if (is.null(weights)) rep(1, n) else weights / mean(weights)
}

#' @param rows List with the field `weights`, which may be `NULL`.
#' @param multipliers `NULL` or a double vector.
#' @return `rows` with their weights multiplied.
#' @noRd
reweighted <- function(rows, multipliers) {
  if (!is.null(multipliers)) rows$weights <- times(multipliers, rows$weights)
  rows
}

#' @return Levels to fit: sorted, distinct and strictly between 0 and 1.
#' @noRd
open_levels <- function(tau, name = "tau") sort(unique(check_levels(tau, TRUE, name)))

#' @param f Function of one level that gives `size` numbers.
#' @return A `size` x m matrix.
#' @noRd
over_levels <- function(tau, size, f) {
  matrix(unlist(lapply_with_progress(tau, f, "fitting"), use.names = FALSE), size, length(tau))
}

# An estimator that does not minimise the check loss has no likelihood.
without_loss <- function(fit) {
  fit[["rho"]] <- NULL
  fit
}

#' The `x` and `y` of a matrix fitter
#' @return A list of the two, as finite doubles.
#' @noRd
check_matrices <- function(x, y) {
  x <- check_design_matrix(x)
  y <- check_response_vector(y, nrow(x))
  if (!all_finite(x, y)) stop_not_finite_entry(list(x = x, y = y))
  list(x = x, y = y)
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

#' @return `n` uniform numbers that are the same every time, and not from R's stream.
#' @noRd
fixed_uniforms <- function(n) c(native_draw(new_scheme("pwy", n, 1L, seed = 1L)))

#' Terms that take each variable from the column of its name, as a model frame holds them
#' @noRd
evaluated_terms <- function(terms) {
  `attr<-`(terms, "predvars", as.call(c(quote(list), lapply(variable_labels(terms), as.name))))
}
