# How rows depend on each other: clusters, serial correlation, and weights that count repeats.

#' @param weights `NULL` or a double vector that a user has declared to be counts.
#' @return `weights`.
#' @noRd
check_counts <- function(weights) {
  fractional <- weights[weights != trunc(weights %||% 0)]
  if (length(fractional) > 0L) {
    stop_tauline(
      "weights", "With `counts = TRUE` the weights must be whole numbers, but one is ",
      format(fractional[1L]), ". Leave `counts` out for sampling or precision weights."
    )
  }
  weights
}

#' The dependence that a sandwich allows for
#' @param n Integer: the number of rows.
#' @param counts `NULL`, or how often each row is repeated.
#' @return `NULL` for independent rows, or a list: `sums(x, score)` gives a list of matrices whose
#'   cross-products, times `factors`, add up to the middle; `label`, `df` and `notes`; and the codes
#'   of any `clusters` behind each matrix.
#' @noRd
row_dependence <- function(fit, n, cluster = NULL, lag = NULL, counts = NULL) {
  if (!is.null(cluster) && !is.null(lag)) {
    stop_tauline("argument", "Give `cluster` or `lag`, not both.")
  }
  if (!is.null(cluster)) {
    return(cluster_dependence(cluster_ids(fit, cluster)))
  }
  if (!is.null(lag)) serial_dependence(lag, n, counts)
}

few_clusters <- 20L

cluster_dependence <- function(ids) {
  ways <- if (length(ids) == 2L) c(ids, list(crossed_codes(ids[[1L]], ids[[2L]]))) else ids
  sums <- function(x, score) lapply(ways, native_cluster_sums, x = x, score = score)
  c(list(sums = sums, clusters = ways), cluster_facts(vapply(ways, max, 0L)))
}

#' @param groups The number of clusters; for two ways, that of each and of their combinations.
#' @return A list: the `factors`, `df`, `label` and `notes` of `row_dependence()`.
#' @noRd
cluster_facts <- function(groups) {
  sizes <- utils::head(groups, 2L)
  list(
    factors = c(1, 1, -1)[seq_along(groups)] * groups / (groups - 1), df = min(sizes) - 1L,
    label = paste(paste(sprintf("%.0f", sizes), collapse = " by "), "clusters"),
    notes = if (min(sizes) < few_clusters) {
      paste("With only", min(sizes), "clusters, the standard errors are rough.")
    }
  )
}

serial_dependence <- function(lag, n, counts) {
  if (!is.null(counts)) {
    stop_tauline("argument", "`lag` needs a row for each time, so it cannot go with `counts`.")
  }
  if (is.character(lag)) {
    check_choice(lag, "auto")
    lag <- min(floor(1.3 * sqrt(n)), n - 1L)
  }
  lag <- check_count(lag, 0L, n - 1L)
  list(
    sums = function(x, score) list(native_window_sums(x, score, lag)), factors = 1 / (lag + 1),
    label = paste("Newey-West with", lag, if (lag == 1L) "lag" else "lags"),
    # Bartlett's sum varies like a chi-squared with this many degrees of freedom.
    df = floor(n / (1 + lag * (2 * lag + 1) / (3 * (lag + 1))))
  )
}
