# Linear constraints on the coefficients, R b >= r.

asks_constraints <- function(..., R = NULL, r = NULL, noncrossing = FALSE) {
  check_flag(noncrossing) || !is.null(R) || !is.null(r)
}

#' @param p Integer: the number of coefficients.
#' @param names `NULL` or their names.
#' @return A list: `rows`, a sparse design, and `bounds`.
#' @noRd
check_constraints <- function(R, r, p, names = NULL) {
  if (is.null(R) || is.null(r)) {
    stop_tauline("argument", "Constraints need both `R` and `r`; they mean `R %*% b >= r`.")
  }
  if (is.vector(R, "numeric")) R <- t(R)
  rows <- constraint_columns(check_sparse_matrix(R, "R"), p, names)
  if (!is.numeric(r) || !all(length(r) %in% c(1L, rows$n), is.finite(r))) {
    stop_argument(r, "r", paste(rows$n, "finite numbers, one for each row of `R`"))
  }
  list(rows = rows, bounds = rep_len(as.double(r), rows$n))
}

constraint_columns <- function(rows, p, names) {
  named <- match(rows$names, names)
  if (length(named) > 0L && !anyNA(named) && !anyDuplicated(named)) {
    return(sparse_design(rows$i, named[rows$j], rows$value, rows$n, p))
  }
  if (rows$p != p) {
    stop_tauline(
      "argument", "`R` must have ", p, " columns, one for each coefficient, but it has ", rows$p,
      ".", if (!is.null(names)) paste0(" Or name its columns from ", listed(names), ".")
    )
  }
  rows
}

#' @param x Double matrix.
#' @param constraints `NULL`, or the result of `check_constraints()`.
#' @noRd
solve_constrained <- function(x, y, tau, weights, constraints) {
  if (is.null(constraints)) {
    return(native_fit(x, y, tau, weights))
  }
  constraints <- dense_constraints(constraints)
  bind_levels(lapply_with_progress(tau, function(level) {
    native_fit_stack(x, y, level, weights, 1, FALSE, constraints)
  }))
}

dense_constraints <- function(constraints) {
  if (!is.null(constraints)) list(rows = as_dense(constraints$rows), bounds = constraints$bounds)
}

# The levels fitted together, so that their planes do not cross within the data.
solve_noncrossing <- function(x, y, tau, weights, constraints) {
  found <- solve_constrained(x, y, tau, weights, constraints)
  used <- !is.na(found$coefficients[, 1L])
  if (!any(used)) {
    return(found)
  }
  constraints <- dense_constraints(constraints)
  constraints$rows <- constraints$rows[, used, drop = FALSE]
  joint <- native_fit_noncrossing(
    x[, used, drop = FALSE], y, tau, weights, constraints, found$coefficients[used, , drop = FALSE],
    slack = 1e-12 * typical_size(found$residuals[, 1L])
  )
  if (joint$crossed) {
    found$coefficients[used, ] <- joint$coefficients
    found$residuals <- joint$residuals
  }
  found
}
