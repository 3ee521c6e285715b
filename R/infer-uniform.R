# What holds at all the levels at once. `errors` is the result of `fit_covariance(joint = TRUE)`.

uniform_draws <- 10000L

#' @return A function of a covariance of at most `size` values. It gives draws of the smallest and
#'   the largest of their normal z statistics, in two columns.
#' @noRd
extreme_sampler <- function(size) {
  normal <- with_private_stream(matrix(rnorm(uniform_draws * size), uniform_draws))
  function(cov) {
    own <- symmetric_root(cov / tcrossprod(sqrt(diag(cov))))
    root <- matrix(0, size, ncol(cov))
    root[seq_len(ncol(cov)), ] <- t(own / sqrt(rowSums(own^2)))
    native_basis_ranked(normal, root, c(1L, ncol(cov)))
  }
}

largest_size <- function(extremes) pmax(-extremes[, 1L], extremes[, 2L])

#' @return Logical vector: the terms whose intervals do not come from their errors at all `levels`.
#' @noRd
inverted_terms <- function(errors, levels = seq_along(errors$levels)) {
  terms <- lapply(levels, function(k) {
    inversion <- level_inversion(errors, k)
    is_shifted <- !is.null(inversion$corrected) && is.null(errors$levels[[k]]$moves)
    if (is.null(inversion) || is_shifted) FALSE else inversion$terms
  })
  Reduce(`|`, terms, logical(nrow(errors$coefficients)))
}

#' @param cov Result of `stacked_covariance()`.
#' @return Term j's covariance over the levels at which it has an error; `NULL` if it has intervals
#'   at other levels too, so that only Bonferroni's bound holds.
#' @noRd
curve_covariance <- function(errors, cov, j) {
  usable <- !is.na(errors$std_errors[j, ])
  at <- j + nrow(errors$std_errors) * (which(usable) - 1L)
  if (all(usable) || !inverted_terms(errors, which(!usable))[j]) cov[at, at, drop = FALSE]
}

#' For each term, the coverage at each level that makes its intervals hold at all of them at once
#' @noRd
uniform_levels <- function(errors, level) {
  m <- ncol(errors$std_errors)
  cov <- stacked_covariance(errors)
  extremes <- extreme_sampler(m)
  vapply(seq_len(nrow(errors$std_errors)), function(j) {
    own <- curve_covariance(errors, cov, j)
    bonferroni <- 1 - (1 - level) / max(ncol(own) %||% m, 1)
    if (NCOL(own) < 2L) {
      return(bonferroni)
    }
    largest <- weighted_quantile(largest_size(extremes(own)), level)
    min(max(2 * pnorm(largest) - 1, level), bonferroni)
  }, 0)
}

#' The p-value of the most extreme of some tests, allowing for their number
#' @param p Double vector: their own p-values, with `NA` for any that are not made.
#' @param draws `NULL` for Bonferroni's bound, or draws of the largest z statistic under the null.
#' @param sides Number: 1 or 2.
#' @noRd
smallest_p_value <- function(p, draws, sides) {
  if (all(is.na(p))) {
    return(NA_real_)
  }
  least <- min(p, na.rm = TRUE)
  bonferroni <- min(least * sum(!is.na(p)), 1)
  beyond <- sum(draws >= qnorm(least / sides, lower.tail = FALSE))
  # Few draws lie far in the tail, where the bound is close.
  if (beyond < 10L) bonferroni else min(max(beyond / length(draws), least), bonferroni)
}

#' @return The p x 2 x m ends of all the intervals at one coverage.
#' @noRd
all_interval_ends <- function(errors, tests, level) {
  vapply(seq_along(tests), function(k) {
    unname(interval_ends(tests[[k]], level_inversion(errors, k), errors$df, level))
  }, matrix(0, nrow(errors$coefficients), 2L))
}

#' Bonferroni's test that term j is the same at some levels: do their intervals share a point?
#' @param tests List with a `test_table()` for each level.
#' @noRd
overlap_p_value <- function(errors, tests, j, levels) {
  are_apart <- function(p) {
    ends <- all_interval_ends(errors, tests, 1 - p / length(levels))[j, , levels]
    isTRUE(max(ends[1L, ], -Inf, na.rm = TRUE) > min(ends[2L, ], Inf, na.rm = TRUE))
  }
  limits <- c(1e-8, 1)
  for (step in 1:16) {
    middle <- sqrt(prod(limits))
    limits[1L + are_apart(middle)] <- middle
  }
  limits[2L]
}
