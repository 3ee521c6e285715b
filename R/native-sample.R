# Quantiles, expectiles and scores of samples.

# In the order of tl_quantile_rule; the first nine are Hyndman and Fan's types.
quantile_methods <- c(
  "inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf",
  "hazen", "weibull", "linear", "median_unbiased", "normal_unbiased", "lower", "higher",
  "midpoint", "nearest"
)
sample_rules <- c("expectile", quantile_methods, "set", "order_statistic")

# To equal stats::quantile(), whose types 1 to 3 allow for rounding in `n * probs` from R 4.5 on.
rank_fuzz <- if (getRversion() >= "4.5.0") 4 * .Machine$double.eps else 0

#' A statistic of each column in each group
#'
#' A bad weight, or a missing value that is not skipped, raises `tauline_error_not_finite`.
#' @param x Double vector or matrix, or a list of them.
#' @param levels Double vector in any order: probabilities, or ranks for "order_statistic".
#' @param rule String: one of `sample_rules`.
#' @param weights `NULL` or a double vector.
#' @param group `NULL` or a factor.
#' @param skip_missing Flag.
#' @return Double vector: by level, then end (for "set"), column and group. NA for an empty sample.
#' @noRd
native_samples <- function(x, levels, rule, weights = NULL, group = NULL, skip_missing = FALSE) {
  if (is.unsorted(levels)) {
    rising <- order(levels)
    values <- native_samples(x, levels[rising], rule, weights, group, skip_missing)
    return(c(matrix(values, length(levels))[order(rising), ]))
  }
  checked(.Call(ffi_describe_samples, list(
    x = x, levels = levels, rule = match(rule, sample_rules) - 2L, weights = weights, group = group,
    groups = nlevels(group), skip_missing = skip_missing, rank_fuzz = rank_fuzz
  ), runtime()))$values
}

# A short vector has no use for threads or progress, and reading the options would double its time.
short_sample <- 2000L
short_runtime <- list(threads = 1L, isa = 0L)
rule_codes <- as.list(structure(seq_along(sample_rules) - 2L, names = sample_rules))

#' Quantiles of a bare double vector, with no check made in R
#' @param names Flag: label the levels as percentages?
#' @return `NULL` unless `x` is complete and `levels` are rising probabilities.
#' @noRd
native_plain_quantiles <- function(x, levels, rule, names) {
  found <- .Call(
    ffi_plain_quantiles,
    list(x = x, levels = levels, rule = rule_codes[[rule]], rank_fuzz = rank_fuzz, names = names),
    if (length(x) <= short_sample) short_runtime else runtime()
  )
  if (is.double(found)) found
}

#' The least minimiser of the weighted check loss, for each of `probs`
#' @noRd
weighted_quantile <- function(x, probs, weights = NULL) {
  plain <- if (is.null(weights)) native_plain_quantiles(x, probs, "set", FALSE)
  (plain %||% native_samples(x, probs, "set", weights))[seq_along(probs)]
}

#' Mean pinball loss at each level
#' @param y Double vector.
#' @param q Double matrix with a column for each level, and a row for each `y` or one for all.
#' @param tau Double vector.
#' @return Double vector: NA where a difference is missing, unless `skip_missing`.
#' @noRd
native_pinball <- function(y, q, tau, weights = NULL, skip_missing = FALSE) {
  sums <- checked(.Call(ffi_tally, list(x = y, cuts = q, weights = weights), runtime()))
  cost <- function(slope, sum) ifelse(slope == 0, 0, slope * sum)
  loss <- (cost(tau, sums$excess) + cost(1 - tau, sums$shortfall)) / sums$total
  replace(loss, sums$total == 0 | (sums$missing > 0 & !skip_missing), NA)
}

#' @param residuals Double vector, or matrix with a column for each level.
#' @return Double vector: the weighted sum of the check loss at each level.
#' @noRd
level_losses <- function(residuals, tau, weights = NULL) {
  summed_losses(numeric(NROW(residuals)), residuals, 1 - tau, weights, tau)
}

#' @param q As for `native_pinball()`.
#' @param above,below Double vectors: the cost of a unit of `y` on each side of `q`, at each level.
#' @noRd
summed_losses <- function(y, q, above, weights, below = 1 - above) {
  sums <- checked(.Call(ffi_tally, list(x = y, cuts = q, weights = weights), runtime()))
  replace(above * sums$excess + below * sums$shortfall, sums$missing > 0, NA)
}

#' @param y Double vector of finite values.
#' @param tau Rising levels.
#' @param expectiles Flag: take their loss, rather than the check loss?
#' @return The least loss of a constant at each level.
#' @noRd
native_constant_losses <- function(y, tau, weights, expectiles = FALSE) {
  args <- list(x = y, tau = tau, weights = weights, expectiles = expectiles)
  checked(.Call(ffi_constant_losses, args, runtime()))$loss
}
