# Whether one model lies inside another, and what the smaller one then says of the larger.

#' The restrictions under which a fit is a smaller one; an error if there are none
#' @return A list: `matrix`, with a column for each coefficient of `larger`, and `value` (`NULL`
#'   for zeros). The smaller model is `matrix %*% b == value`.
#' @noRd
nesting_restrictions <- function(larger, smaller) {
  (traits(larger)$restrictions %||% linear_restrictions)(larger, smaller)
}

linear_restrictions <- function(larger, smaller) {
  designs <- nested_designs(larger, smaller)
  if (is.null(designs)) {
    return(restrictions_by_name(larger, smaller))
  }
  found <- column_restrictions(designs$larger, designs$smaller)
  list(matrix = found$matrix %*% selection(is_estimated(larger)), value = found$value)
}

#' For models without columns to compare: the coefficients that the smaller one lacks are zero
#' @noRd
restrictions_by_name <- function(larger, smaller) {
  if (nobs(larger) != nobs(smaller)) stop_other_rows(nobs(larger), nobs(smaller))
  names <- rownames(coef_by_level(larger))
  within <- rownames(coef_by_level(smaller))
  if (!all(within %in% names)) stop_not_nested(setdiff(within, names))
  list(matrix = selection(is_estimated(larger) & !names %in% within))
}

stop_other_rows <- function(first, second) {
  stop_tauline(
    "anova", "The models must be fitted to the same rows, but they have ", first, " and ", second,
    ". Drop the rows with missing values first."
  )
}

stop_not_nested <- function(columns) {
  stop_tauline(
    "anova", "The models are not nested: the larger cannot reproduce ", listed(columns),
    " of the smaller. Compare such models with `AIC()`."
  )
}

#' A fit's data without its aliased columns
#' @return As `fit_design()`, or `NULL` if the coefficients are not those of the columns.
#' @noRd
estimated_design <- function(fit) {
  design <- fit_design(fit)
  kept <- is_estimated(fit)
  if (column_count(design$x) != length(kept)) {
    return(NULL)
  }
  design$y[!is.finite(design$y)] <- 0 # an unseen outcome, or an open end
  x <- some_columns(design$x, kept)
  design$x <- if (is_sparse(x)) within_memory(x$n, x$p, as_dense(x)) else x
  colnames(design$x) <- rownames(coef_by_level(fit))[kept]
  design
}

#' @return A list of the two `estimated_design()`s, once they are known to be of the same data.
#' @noRd
nested_designs <- function(larger, smaller) {
  if (nobs(larger) != nobs(smaller)) stop_other_rows(nobs(larger), nobs(smaller))
  designs <- list(larger = estimated_design(larger), smaller = estimated_design(smaller))
  if (is.null(designs$larger) || is.null(designs$smaller)) {
    return(NULL)
  }
  observed <- lapply(designs, function(design) {
    response <- as.matrix(design$y)[, 1L] + design$offset %||% 0
    c(response, design$weights %||% rep(1, NROW(response)))
  })
  if (!nearly_equal(observed[[1L]], observed[[2L]])) {
    stop_tauline("anova", "The models must have the same response and weights, on the same rows.")
  }
  designs
}

nearly_equal <- function(a, b) {
  length(a) == length(b) && isTRUE(all(a == b | abs(a - b) <= 1e-9 * (abs(a) + mean(abs(a)))))
}

#' @param larger,smaller Designs of full rank, on the same rows.
#' @return A list: `matrix` and `value`, as for `nesting_restrictions()`, and `added`, the
#'   combinations of the larger design's columns that complete the smaller.
#' @noRd
column_restrictions <- function(larger, smaller) {
  shared <- match(colnames(smaller$x), colnames(larger$x))
  gap <- as.matrix(larger$y - smaller$y)[, 1L]
  same_offset <- all(gap == 0)
  if (same_offset && !anyNA(shared) && all(larger$x[, shared] == smaller$x)) {
    rows <- selection(!seq_len(ncol(larger$x)) %in% shared)
    return(list(matrix = rows, added = t(rows)))
  }
  parts <- full_qr(larger$x)
  inside <- seq_len(ncol(larger$x))
  targets <- cbind(smaller$x, "the offset" = gap)
  rotated <- qr.qty(parts, targets)
  # A column is measured about its mean, lest a large one hide a real difference.
  allowed <- 1e-14 * colSums(sweep(targets, 2L, colMeans(targets))^2) + 1e-22 * colSums(targets^2)
  outside <- colSums(rotated[-inside, , drop = FALSE]^2) > allowed
  if (any(outside)) stop_not_nested(colnames(targets)[outside])
  spanned <- seq_len(ncol(smaller$x))
  axes <- qr.Q(full_qr(rotated[inside, spanned, drop = FALSE]), complete = TRUE)
  complement <- axes[, setdiff(inside, spanned), drop = FALSE]
  list(
    matrix = crossprod(complement, qr.R(parts)), added = backsolve(qr.R(parts), complement),
    value = c(crossprod(complement, rotated[inside, ncol(targets)]))
  )
}
