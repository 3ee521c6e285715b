# What is done to the columns of a design, in each storage. `x` is a double matrix, a list of blocks
# that stand side by side, or a sparse design (design-sparse.R). A `basis` has a row for each
# column; a sparse design goes without one, since `x %*% basis` would be dense.

is_sparse <- function(x) is.list(x) && !is.null(x[["dense"]])

row_count <- function(x) if (is_sparse(x)) x$n else NROW(if (is.list(x)) x[[1L]] else x)

column_count <- function(x) if (is_sparse(x)) x$p else sum(vapply(as_blocks(x), NCOL, 0L))

as_blocks <- function(x) if (is.list(x)) x else list(x)

rows_product <- function(x, by) if (is_sparse(x)) sparse_product(x, by) else design_product(x, by)

#' @return `t(z) %*% (weights * z)`, where `z` is `x %*% basis`, or `x` itself.
#' @noRd
rows_gram <- function(x, weights = NULL, basis = NULL) {
  if (is_sparse(x)) {
    return(native_sparse_gram(as_entries(x), weights))
  }
  native_basis_gram(x, weights, basis)
}

#' @return The length of each row of `x %*% by`.
#' @noRd
rows_norms <- function(x, by) {
  if (!is_sparse(x)) {
    return(native_basis_norms(x, by))
  }
  squares <- 0
  for (columns in in_batches(ncol(by), 4e6 %/% x$n)) {
    squares <- squares + rowSums(sparse_product(x, by[, columns, drop = FALSE])^2)
  }
  sqrt(squares)
}

#' @param score Double vector.
#' @param group `NULL`, or each row's code from 1.
#' @return The rows of `score * x %*% basis`, summed by any `group`; sparse if `x` is.
#' @noRd
rows_scaled <- function(x, score, basis, group = NULL) {
  if (!is_sparse(x)) {
    sums <- if (!is.null(group)) native_cluster_sums(x, score, group)
    return(if (is.null(sums)) score * design_product(x, basis) else design_product(sums, basis))
  }
  x <- as_entries(x)
  x$value <- x$value * rep_len(score, x$n)[x$i]
  if (is.null(group)) {
    return(x)
  }
  cells <- first_appearance(group[x$i] + as.double(max(group)) * (x$j - 1L))
  first <- !duplicated(cells)
  value <- c(native_cluster_sums(x$value, rep(1, length(cells)), cells))
  sparse_design(group[x$i[first]], x$j[first], value, max(group), x$p)
}

#' @param parts List of dense matrices, or of sparse designs.
#' @noRd
side_by_side_rows <- function(parts) {
  if (is_sparse(parts[[1L]])) bind_entries(lapply(parts, as_entries), FALSE, TRUE) else parts
}

#' @param rows Rising integer vector, if `x` is sparse.
#' @noRd
some_rows <- function(x, rows) {
  if (!is_sparse(x)) {
    return(if (is.matrix(x)) x[rows, , drop = FALSE] else x[rows])
  }
  i <- match(x$i, rows)
  at <- which(!is.na(i))
  sparse_design(i[at], x$j[at], x$value[at], length(rows), x$p, some_rows(x$x, rows), x$dense)
}

#' @param wanted Logical vector.
#' @noRd
some_columns <- function(x, wanted) {
  if (all(wanted)) {
    return(x)
  }
  if (!is_sparse(x)) {
    return((if (is.list(x)) do.call(cbind, x) else x)[, wanted, drop = FALSE])
  }
  place <- cumsum(wanted)
  at <- which(wanted[x$j])
  dense <- wanted[x$dense]
  sparse_design(
    x$i[at], place[x$j[at]], x$value[at], x$n, sum(wanted), some_columns(x$x, dense),
    place[x$dense[dense]]
  )
}

#' @param v Double matrix.
#' @return The weighted least-squares coefficients of each of its columns on `x`; 0 where aliased.
#' @noRd
rows_regression <- function(x, v, weights = NULL) {
  if (is_sparse(x)) {
    return(native_sparse_project(as_entries(x), v, weights)$coefficients)
  }
  b <- do.call(cbind, lapply(seq_len(ncol(v)), function(j) {
    native_expectiles(x, v[, j], 0.5, weights, FALSE)$coefficients
  }))
  replace(b, is.na(b), 0)
}

# A dense design with more entries than this (400 MB) is never made of a sparse one.
largest_dense <- 5e7

# A sparse design of at most this many columns gets the errors of a dense one.
most_dense_columns <- 600L

suits_dense <- function(n, p) p <= most_dense_columns && as.double(n) * p <= largest_dense

dense_if_small <- function(x) if (is_sparse(x) && suits_dense(x$n, x$p)) as_dense(x) else x
