# The general problem on a sparse design (design-sparse.R), by whichever solver suits its size.
#
# `slopes` is a list of `tau` and `weights`, or of `lo` and `hi`. Each function returns
# `coefficients`, `residuals` and `dual` with a column for each level, `loss` and `iterations`.

#' A vertex by the simplex where that is quick, and otherwise the sparse solver's answer
#' @param start `NULL`, or coefficients near the answer.
#' @noRd
solve_general <- function(a, y, slopes, start = NULL) {
  size <- as.double(a$n) * a$p
  if (is_hardly_sparse(a) || (a$p <= 160L && size <= 2e6)) {
    solve_as_dense(a, y, slopes, start = start)
  } else {
    solve_sparse(a, y, slopes)
  }
}

is_hardly_sparse <- function(a) a$p - length(a$dense) <= 2L

solve_as_dense <- function(a, y, slopes, pull = NULL, start = NULL) {
  x <- as_dense(a)
  if (!is.null(slopes$tau)) {
    return(native_fit(x, y, slopes$tau, slopes$weights, dual = TRUE))
  }
  found <- native_solve(x, y, slopes$lo, slopes$hi, pull, dual = TRUE, start = start)
  shaped <- c("coefficients", "residuals", "dual")
  replace(found, shaped, lapply(found[shaped], as.matrix))
}

#' @param pull `NULL` or a double vector; it needs `lo` and `hi`.
#' @param max_iterations Integer; 0 for no limit.
#' @param ordered Flag: must the aliased columns be those that depend on earlier ones? Otherwise
#'   they may be any, but the dense columns yield first.
#' @noRd
solve_sparse <- function(a, y, slopes, pull = NULL, max_iterations = 0L, library = cholmod(),
                         ordered = TRUE) {
  is_dense <- seq_len(a$p) %in% a$dense
  columns <- c(which(!is_dense), a$dense)
  z <- list(i = a$i, j = cumsum(!is_dense)[a$j], value = a$value, n = a$n, p = sum(!is_dense))
  tryCatch(
    {
      rank <- if (ordered) columns
      found <- native_sparse_fit(z, a$x, y, slopes, pull[columns], rank, max_iterations, library)
      found$coefficients[columns, ] <- found$coefficients
      found
    },
    # The simplex resolves closer collinearity, and proves infeasibility and unboundedness.
    tauline_error_numerical = function(e) {
      fits_densely <- a$p <= 2500L && as.double(a$n) * a$p <= largest_dense
      if (!fits_densely || a$p > 500L) check_feasible(z, a$x, y, slopes)
      if (fits_densely) solve_as_dense(a, y, slopes, pull) else stop(e)
    }
  )
}

#' Where ties fix a coefficient at zero, an interior point leaves rounding, which would have a sign
#' in every resample
#' @param found List of `coefficients` and `residuals`.
#' @param squares Double vector: the sum of squares of each coefficient's column.
#' @noRd
with_exact_zeros <- function(found, squares, weights) {
  for (k in seq_len(ncol(found$residuals))) {
    distance <- abs(found$residuals[, k])
    sizes <- abs(found$coefficients[, k]) * sqrt(squares / length(distance)) / 1e-10
    if (!any(sizes > 0 & sizes < max(distance), na.rm = TRUE)) next
    mass <- times(distance > 0, weights) + 0
    typical <- if (any(mass > 0)) weighted_quantile(distance, 0.5, mass) else 0
    found$coefficients[which(sizes < typical), k] <- 0
  }
  found
}

# Minimises the constraints' violations alone.
check_feasible <- function(z, x, y, slopes) {
  violations <- list(lo = -as.double(slopes$lo == -Inf), hi = as.double(slopes$hi == Inf))
  bound <- violations$lo < violations$hi
  size <- sum(abs(y[bound]))
  if (size > 0 && native_sparse_fit(z, x, y, violations)$loss > 1e-9 * size) {
    stop_tauline("infeasible", failures[["infeasible"]])
  }
}

#' The slopes of n rows at one level
#' @noRd
row_slopes <- function(tau, weights, n) {
  weights <- weights %||% rep(1, n)
  list(lo = (tau - 1) * weights, hi = tau * weights)
}

#' The slopes of rows that keep their fitted values at or above their responses
#' @noRd
floor_slopes <- function(n) list(lo = numeric(n), hi = rep(Inf, n))

#' @param ... Lists of `lo` and `hi`.
#' @noRd
bind_slopes <- function(...) {
  side <- function(name) as.double(unlist(lapply(list(...), `[[`, name), use.names = FALSE))
  list(lo = side("lo"), hi = side("hi"))
}

#' Results for one level each, side by side
#' @param rows Integer vector: the rows whose residuals are kept, or `NULL` for all.
#' @noRd
bind_levels <- function(found, rows = NULL) {
  gather <- function(field) do.call(cbind, lapply(found, `[[`, field))
  residuals <- if (length(found) == 1L) as.matrix(found[[1L]]$residuals) else gather("residuals")
  list(
    coefficients = gather("coefficients"), iterations = c(gather("iterations")),
    residuals = if (is.null(rows)) residuals else residuals[rows, , drop = FALSE]
  )
}

#' A basis in which the columns of `x` are orthonormal, for solvers that square its condition
#' @return The matrix T, with a row for each column of `x` and a column for each that is not
#'   aliased; the attribute `aliased` marks the others.
#' @noRd
orthonormal_basis <- function(x) {
  white <- native_whitening(x, NULL, seq_len(ncol(x)))
  structure(some_columns(white$transform, !white$aliased) * sqrt(nrow(x)), aliased = white$aliased)
}

#' @param coordinates Vector or matrix, in that basis.
#' @return A matrix of coefficients, `NA` where aliased.
#' @noRd
basis_coefficients <- function(basis, coordinates) {
  coordinates[is.na(coordinates)] <- 0
  coefficients <- basis %*% matrix(coordinates, ncol(basis))
  coefficients[attr(basis, "aliased"), ] <- NA
  coefficients
}

#' @param weights `NULL` for equal ones, or a number for each level.
#' @param given,tau Double vectors: the levels as the user gave them, and as they are fitted.
#' @return The weights in the order of `tau`.
#' @noRd
check_level_weights <- function(weights, given, tau, name = "tau_weights") {
  if (is.null(weights)) {
    return(rep(1 / length(tau), length(tau)))
  }
  are_positive <- is.numeric(weights) && all(is.finite(weights) & weights > 0)
  if (!are_positive || length(weights) != length(given)) {
    stop_argument(weights, name, paste(length(given), "positive numbers, one for each level"))
  }
  c(rowsum(as.double(weights), given))
}
