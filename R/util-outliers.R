# Sizes that a few wild values cannot inflate. A quantile fit ignores how far out a response lies,
# so its tolerances and its choices of model must too.

#' Ten times the size that nine in ten of the non-zero values stay within
#' @param v Double vector or matrix; `NA` is left out.
#' @noRd
outlier_bound <- function(v) {
  sizes <- abs(v[which(v != 0)])
  if (length(sizes) > 0L) 10 * weighted_quantile(sizes, 0.9) else 0
}

#' Roughly the mean absolute value, with outliers pulled in
#' @noRd
typical_size <- function(v) {
  some <- if (length(v) > 2000L) v[seq.int(1L, length(v), length.out = 2000L)]
  if (any(some != 0, na.rm = TRUE)) v <- some
  mean(pmin.int(abs(v), outlier_bound(v)), na.rm = TRUE)
}

pulled_in <- function(v, bound = outlier_bound(v)) pmin(pmax(v, -bound), bound)

#' The ends beyond which a response is wild enough to swamp the other rows' loss
#' @noRd
tame_range <- function(y) {
  centre <- weighted_quantile(y, 0.5)
  reach <- 100 * outlier_bound(y - centre)
  centre + c(-1, 1) * if (reach > 0) reach else Inf
}

# A search ends within rounding of the rows that its fit passes through.
settled_residuals <- function(residuals) {
  replace(residuals, which(abs(residuals) < 1e-9 * typical_size(residuals)), 0)
}
