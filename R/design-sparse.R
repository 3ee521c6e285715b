# Sparse designs. One is a list of entries, as in native-sparse.R, and of the columns that are
# mostly filled: the matrix `x` holds those, and `dense` says which they are.

#' @param i,j Integer vectors: the rows and columns of the entries.
#' @param value Double vector, or `NULL` for ones.
#' @param x `NULL`, or a double matrix of columns that have no entries.
#' @param dense Integer vector: the places of those among all `p` columns.
#' @noRd
sparse_design <- function(i, j, value, n, p, x = NULL, dense = seq_len(ncol(x) %||% 0L)) {
  list(i = i, j = j, value = value, n = n, p = p, x = x %||% matrix(0, n, 0L), dense = dense)
}

#' Move the entries of the columns `dense` into `x`
#' @noRd
with_dense_columns <- function(a, dense = c(a$dense, which(tabulate(a$j, a$p) > a$n / 2))) {
  dense <- sort(unique(dense))
  place <- match(seq_len(a$p), dense)[a$j]
  moved <- !is.na(place)
  x <- matrix(0, a$n, length(dense))
  x[seq_len(nrow(a$x)), match(a$dense, dense)] <- a$x
  x[a$i[moved] + as.double(a$n) * (place[moved] - 1L)] <- a$value[moved] %||% 1
  sparse_design(a$i[!moved], a$j[!moved], a$value[!moved], a$n, a$p, x, dense)
}

as_dense <- function(a) {
  x <- matrix(0, a$n, a$p)
  x[, a$dense] <- a$x
  x[a$i + as.double(a$n) * (a$j - 1L)] <- a$value %||% 1
  x
}

#' The same design with every column as entries
#' @noRd
as_entries <- function(a) {
  filled <- matrix_entries(a$x)
  value <- c(a$value %||% rep(1, length(a$i)), filled$value)
  sparse_design(c(a$i, filled$i), c(a$j, a$dense[filled$j]), value, a$n, a$p)
}

matrix_entries <- function(x) {
  at <- which(x != 0 | is.na(x)) - 1L
  n <- nrow(x)
  sparse_design(as.integer(at %% n) + 1L, as.integer(at %/% n) + 1L, x[at + 1L], n, ncol(x))
}

#' Designs of entries alone, one below or beside another
#' @param parts List of designs.
#' @param down,across Flags: does each part start a new block of rows, or of columns?
#' @noRd
bind_entries <- function(parts, down, across) {
  join <- function(field, size, shifted) {
    sizes <- vapply(parts, function(a) as.integer(a[[size]]), 0L)
    starts <- shifted * (cumsum(sizes) - sizes)
    list(
      at = as.integer(unlist(Map(`+`, lapply(parts, `[[`, field), starts), use.names = FALSE)),
      size = if (shifted) sum(sizes) else max(sizes, 0L)
    )
  }
  rows <- join("i", "n", down)
  columns <- join("j", "p", across)
  values <- unlist(lapply(parts, function(a) a$value %||% rep(1, length(a$i))), use.names = FALSE)
  sparse_design(rows$at, columns$at, as.double(values), rows$size, columns$size)
}

#' @param rows Design of entries alone, to go below `a`.
#' @noRd
append_rows <- function(a, rows) {
  both <- bind_entries(list(a, rows), down = TRUE, across = FALSE)
  both[c("x", "dense")] <- a[c("x", "dense")]
  with_dense_columns(both, a$dense)
}

#' @param coefficients Vector or p x m matrix; `NA` counts as zero.
#' @return An n x m matrix.
#' @noRd
sparse_product <- function(a, coefficients) {
  coefficients <- as.matrix(coefficients)
  coefficients[is.na(coefficients)] <- 0
  native_sparse_product(a, coefficients) + a$x %*% unname(coefficients[a$dense, , drop = FALSE])
}

#' @return Double vector: `t(a) %*% v`.
#' @noRd
sparse_totals <- function(a, v) {
  totals <- c(native_sparse_product(list(i = a$j, j = a$i, value = a$value, n = a$p, p = a$n), v))
  replace(totals, a$dense, crossprod(a$x, v))
}

#' @return Double vector: each column's sum of squares.
#' @noRd
sparse_squares <- function(a) {
  a[c("x", "value")] <- list(a$x^2, if (!is.null(a$value)) a$value^2)
  sparse_totals(a, rep(1, a$n))
}

# Users' matrices ----------------------------------------------------------------------------------

#' @param x A matrix of base R, Matrix or SparseM.
#' @return A design of entries alone, with the `names` of its columns.
#' @noRd
check_sparse_matrix <- function(x, name) {
  a <- if (!isS4(x)) {
    matrix_entries(check_design_matrix(x, name))
  } else if (identical(attr(class(x), "package"), "SparseM")) {
    sparsem_entries(x)
  } else {
    matrix_package_entries(x, name)
  }
  if (a$n == 0L || a$p == 0L) stop_tauline("data", "`", name, "` has no rows or no columns.")
  bad <- which(!is.finite(a$value))[1L]
  if (!is.na(bad)) {
    stop_tauline(
      "not_finite", "`", name, "` must be finite, but `", name, "[", a$i[bad], ", ", a$j[bad],
      "]` is ", a$value[bad], ". Remove that row."
    )
  }
  a$names <- dimnames(x)[[2L]]
  a
}

sparsem_entries <- function(x) {
  x <- as.matrix.csr(x)
  size <- as.integer(x@dimension)
  used <- seq_len(x@ia[size[1L] + 1L] - 1L)
  rows <- rep.int(seq_len(size[1L]), diff(x@ia))
  sparse_design(rows, as.integer(x@ja[used]), as.double(x@ra[used]), size[1L], size[2L])
}

matrix_package_entries <- function(x, name) {
  need_package("Matrix", "A sparse matrix")
  if (!methods::is(x, "Matrix")) stop_argument(x, name, "a matrix of base R, Matrix or SparseM")
  for (kind in c("CsparseMatrix", "generalMatrix", "dMatrix")) x <- methods::as(x, kind)
  size <- x@Dim
  sparse_design(x@i + 1L, rep.int(seq_len(size[2L]), diff(x@p)), x@x, size[1L], size[2L])
}

# Formulas -----------------------------------------------------------------------------------------

#' Should `rq()` fit this frame without forming its dense design?
#' @noRd
wants_sparse_design <- function(frame) {
  levels <- if (!all(bare_numbers(frame))) lengths(lapply(unclass(frame), attr, "levels"))
  if (sum(levels) < 30L) {
    return(FALSE)
  }
  pattern <- attr(attr(frame, "terms"), "factors")
  if (length(pattern) == 0L) {
    return(FALSE)
  }
  variables <- seq_len(nrow(pattern))
  levels[vapply(frame, is.ordered, NA)] <- 0L
  widths <- exp(colSums(log(pmax(levels[variables], 1L)) * (pattern > 0L)))
  sparse_pays(nrow(frame), sum(widths[widths > 1]), sum(widths > 1))
}

# For n rows of so many `terms` of factors, with `width` levels in all. An entry costs the sparse
# solver as much as 75 cost the dense one, so many small factors go there only to save memory.
sparse_pays <- function(n, width, terms) {
  columns <- width - terms
  is_quicker <- 75 * terms < columns + columns^3 / (1.5 * n)
  is_leaner <- n * columns > 1e8 && columns > 4 * terms
  (width >= 250 || (width >= 50 && width * n >= 2e7)) && (is_quicker || is_leaner)
}

#' The columns of `design_columns()` as a sparse design
#' @return A list: `x`, `names`, `assign` and `contrasts`.
#' @noRd
sparse_columns <- function(terms, frame, contrasts = NULL) {
  n <- nrow(frame)
  plan <- design_plan(terms, frame, contrasts, code = sparse_variable)
  has_codes <- function(term) is.list(term) && length(without_nulls(lapply(term, `[[`, "codes")))
  is_dense <- !vapply(plan$terms, has_codes, NA)
  a <- bind_entries(lapply(plan$terms[!is_dense], term_entries, n), down = FALSE, across = TRUE)
  dense <- rep(is_dense, plan$widths)
  x <- if (any(dense)) unname(native_expand(plan$terms[is_dense], n))
  value <- if (!isTRUE(all(a$value == 1))) a$value
  a <- sparse_design(a$i, which(!dense)[a$j], value, n, length(dense), x, unname(which(dense)))
  list(x = a, names = plan$names, assign = plan$assign, contrasts = plan$contrasts)
}

# As coded_variable(), but indicators get no matrix: `skipped` of their levels have no column.
sparse_variable <- function(x, label, template, contrasted) {
  if (is.null(template) || !has_indicators(template, contrasted)) {
    return(coded_variable(x, label, template, contrasted))
  }
  levels <- levels(template)
  list(
    codes = as.integer(x) + is.logical(x), skipped = as.integer(contrasted),
    names = paste0(label, if (contrasted) levels[-1L] else levels)
  )
}

# Each of the entries so far is multiplied by every entry that the next variable has in its row.
term_entries <- function(term, n) {
  a <- sparse_design(seq_len(n), rep(1L, n), rep(1, n), n, 1L)
  for (variable in term) {
    own <- variable_entries(variable, a$i)
    a <- sparse_design(
      a$i[own$from], a$j[own$from] + a$p * (own$j - 1L), a$value[own$from] * own$value,
      n, a$p * length(variable$names)
    )
  }
  a
}

#' @return A list: for each entry of the variable in `rows`, its place `from` among those, its
#'   column `j` and its `value`. A missing level gives one missing entry.
#' @noRd
variable_entries <- function(variable, rows) {
  codes <- if (is.null(variable$codes)) rows else as.integer(variable$codes)[rows]
  missing <- which(is.na(codes))
  codes[missing] <- 1L
  found <- if (is.null(variable$values)) {
    from <- which(codes > variable$skipped)
    list(from = from, j = codes[from] - variable$skipped, value = rep(1, length(from)))
  } else {
    by_code <- matrix_entries(t(as.matrix(unclass(variable$values))))
    counts <- tabulate(by_code$j, by_code$p)
    taken <- sequence(counts[codes], (cumsum(counts) - counts + 1L)[codes])
    from <- rep.int(seq_along(codes), counts[codes])
    list(from = from, j = by_code$i[taken], value = by_code$value[taken])
  }
  Map(c, found, list(missing, rep(1L, length(missing)), rep(NA_real_, length(missing))))
}

#' @rdname rq.fit.sfn
#' @usage NULL
#' @rawNamespace export(as.matrix.csr)
as.matrix.csr <- function(x, ...) {
  need_package("SparseM", "`as.matrix.csr()`")
  SparseM::as.matrix.csr(x, ...)
}
