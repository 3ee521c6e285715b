# Calls into the sparse solver. `z` is a list of entries: rows `i`, columns `j`, `value` (`NULL`
# for ones), and the dimensions `n` and `p`. Entries in the same place add up.

#' The general problem of `native_solve()`, or quantiles, on the columns `z` and then `x`
#' @param x Double matrix, perhaps with no columns, or a list of blocks.
#' @param slopes List: `tau` and `weights`, or `lo` and `hi`.
#' @param rank `NULL`, or each column's place in the order that decides which are aliased.
#' @param max_iterations Integer; 0 for no limit.
#' @return A list of `coefficients`, `residuals` and `dual`, with a column for each level, and of
#'   `loss` and `iterations`; and the design's `rank`.
#' @noRd
native_sparse_fit <- function(z, x, y, slopes, pull = NULL, rank = NULL, max_iterations = 0L,
                              library = cholmod()) {
  checked(.Call(ffi_sparse_fit, c(slopes, list(
    z = z, x = x, y = y, whole_pull = pull, rank = rank, max_iterations = max_iterations,
    library = library
  )), runtime()))
}

#' Weighted least squares of each column of the matrix `v` on `z`
#' @return A list: `coefficients`, 0 where aliased, `residuals`, and the `rank` of `z`.
#' @noRd
native_sparse_project <- function(z, v, weights = NULL) {
  checked(.Call(ffi_sparse_project, list(
    z = z, v = v, weights = weights %||% rep(1, z$n), library = cholmod()
  ), runtime()))
}

#' @param by Double vector or matrix.
#' @return The matrix `z %*% by`.
#' @noRd
native_sparse_product <- function(z, by) {
  checked(.Call(ffi_sparse_product, list(z = z, by = by, count = NCOL(by)), runtime()))$product
}

#' @return The dense matrix `t(z) %*% (weights * z)`.
#' @noRd
native_sparse_gram <- function(z, weights = NULL) {
  checked(.Call(ffi_sparse_gram, list(z = z, weights = weights %||% rep(1, z$n)), runtime()))$gram
}

#' @param spline List of the fields of `tl_spline` in src/solver/knots.h.
#' @return Double vector: for each place, the rate at which a knot there would lower the objective.
#' @noRd
native_price_knots <- function(spline, dual, knot_dual) {
  args <- c(spline, list(dual = dual, knot_dual = knot_dual))
  checked(.Call(ffi_price_knots, args, runtime()))$excess
}

#' @param cells,aspect The columns and the aspect of `tl_grid_points` in src/geometry/delaunay.h.
#' @return Integer vector: three rows of `cells` for each triangle.
#' @noRd
native_delaunay <- function(cells, aspect) {
  args <- list(x = as.integer(cells[, 1L]), y = as.integer(cells[, 2L]), aspect = aspect)
  checked(.Call(ffi_delaunay, args, runtime()))$corners
}

#' @param vertices,points Double matrices of two columns.
#' @param corners Integer matrix with a column for each triangle.
#' @return A list: each point's `triangle`, and the 3 x n `shares` of its corners.
#' @noRd
native_locate_points <- function(vertices, corners, points) {
  checked(.Call(
    ffi_locate_points, list(vertices = vertices, corners = corners, points = points), runtime()
  ))
}

#' CHOLMOD, as the functions that src/bridge/sparse.c calls for one pattern
#' @param largest_core Integer: up to this many columns beside the largest factor's, a dense
#'   factorisation in C takes less time than loading Matrix does.
#' @noRd
cholmod <- function(largest_core = 800L) {
  upper <- factored <- NULL
  refactor <- function(parts) {
    if (is.null(upper)) {
      need_package("Matrix", "A sparse fit of this size")
      upper <<- Matrix::sparseMatrix(
        i = parts$index, p = parts$start, x = parts$value, index1 = FALSE, symmetric = TRUE
      )
    }
    # Matrix keeps a factorisation inside the matrix that it was given, so it gets a copy.
    current <- upper
    current@x <- parts$value
    # CHOLMOD reports an indefinite matrix by a warning, which some versions follow with an error.
    is_definite <- TRUE
    attempt <- tryCatch(
      withCallingHandlers(
        if (is.null(factored)) {
          Matrix::Cholesky(current, perm = TRUE, LDL = FALSE, super = NA)
        } else {
          Matrix::update(factored, current)
        },
        warning = function(w) {
          is_definite <<- FALSE
          invokeRestart("muffleWarning")
        }
      ),
      error = function(e) if (is_definite) stop(e)
    )
    if (is_definite) factored <<- attempt
    is_definite
  }
  list(
    largest_core = largest_core, factor = refactor,
    solve = function(v) as.vector(Matrix::solve(factored, v, system = "A")),
    pivots = function(unused) {
      Matrix::diag(methods::as(factored, "CsparseMatrix"))[order(factored@perm)]^2
    }
  )
}
