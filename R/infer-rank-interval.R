# Confidence intervals from inverting the rank test (Koenker 1994).

#' The error method "rank"; see `?rq.fit` for the options
#' @noRd
rank_errors <- function(fit, dependence, alpha = 0.1, iid = TRUE, interp = TRUE, tcrit = TRUE) {
  refuse_dependence(dependence, "se = \"rank\"")
  problem <- linear_problem(fit)
  tables <- lapply(problem$tau, function(tau) {
    rank_intervals(
      problem$x, problem$y, tau, problem$weights, alpha, iid, interp, tcrit, dependence$counts
    )$coefficients
  })
  # Where several planes are optimal, the table shows the fit's own.
  for (k in seq_along(tables)) tables[[k]][, 1L] <- problem$coef[, k]
  list(
    label = paste0("rank test inversion, ", if (!iid) "not ", "assuming identical errors"),
    tables = tables, level = 1 - alpha, findings = lapply(tables, point_interval_finding),
    bounds = if (interp) c("lower bd", "upper bd") else c("lower bound", "Upper Bound")
  )
}

point_interval_finding <- function(table) {
  if (any(table[, ncol(table)] - table[, 2L] <= 1e-12 * abs(table[, 1L]))) {
    new_finding("An interval is a single point: many responses tie on the plane and hold it there.")
  }
}

#' @param x Double matrix.
#' @param tau One level.
#' @param counts Flag: do the weights count repeated rows?
#' @return A list: `coefficients`, a table with the estimates and their bounds; and, without
#'   `interp`, `c.values` and `p.values`, the test's statistics at those bounds in rising order.
#' @noRd
rank_intervals <- function(x, y, tau, weights = NULL, alpha = 0.1, iid = TRUE, interp = TRUE,
                           tcrit = TRUE, counts = FALSE) {
  alpha <- check_number(alpha, 0, 1, open = TRUE)
  interp <- check_flag(interp)
  problem <- matrix_problem(x, y, tau, weights)
  n <- if (counts) sum(problem$weights) else nrow(problem$x)
  df <- if (check_flag(tcrit)) n - ncol(problem$x) else Inf
  cutoff <- if (df > 0) qt(alpha / 2, df, lower.tail = FALSE) else Inf
  ends <- rank_test_ends(problem, cutoff, check_flag(iid), counts, interp)
  tabled <- function(values, columns) {
    table <- matrix(NA_real_, ncol(x), length(columns), dimnames = list(problem$names, columns))
    table[problem$kept, ] <- values
    table
  }
  if (interp) {
    bounds <- cbind(crossing(ends, 2L, 1L, cutoff), crossing(ends, 3L, 4L, cutoff))
    columns <- c("coefficients", "lower bd", "upper bd")
    return(list(coefficients = tabled(cbind(problem$coef, bounds), columns)))
  }
  columns <- c("lower bound", "Lower Bound", "upper bd", "Upper Bound")
  statistics <- sweep(ends$statistics[, 4:1, drop = FALSE], 2L, c(-1, -1, 1, 1), "*")
  list(
    coefficients = tabled(cbind(problem$coef, ends$bounds), c("coefficients", columns)),
    c.values = tabled(statistics, columns),
    p.values = tabled(if (df > 0) pt(statistics, df) else NA, columns)
  )
}

#' @return As `native_rank_invert()`, with the statistics standardised.
#' @noRd
rank_test_ends <- function(problem, cutoff, iid, counts, bounds_only) {
  norms <- partial_norms(problem, iid, counts)
  deviations <- sqrt(problem$tau * (1 - problem$tau)) * norms
  weights <- problem$weights %||% 1
  typical_residual <- median(weights * abs(problem$y - problem$x %*% problem$coef))
  resolution <- 1e-10 * typical_residual / norms + 1e-13 * abs(c(problem$coef))
  # No statistic exceeds a column's absolute sum, so twice that stands in for an infinite cutoff.
  critical <- pmin(cutoff * deviations, 2 * colSums(abs(problem$x) * weights))
  ends <- native_rank_invert(problem, critical, resolution, bounds_only)
  ends$statistics <- ends$statistics / deviations
  ends
}

# Where the statistic, drawn as a line from one vertex to the next, reaches the cutoff.
crossing <- function(ends, inner, outer, cutoff) {
  from <- ends$bounds[, inner]
  rise <- ends$statistics[, outer] - ends$statistics[, inner]
  share <- ifelse(rise > 0, pmin(pmax((cutoff - ends$statistics[, inner]) / rise, 0), 1), 1)
  ifelse(is.finite(from), from + share * (ends$bounds[, outer] - from), from)
}

#' The length of what the other columns leave of each, in a fit weighted by the rows' densities
#' @noRd
partial_norms <- function(problem, iid, counts) {
  weights <- problem$weights %||% 1
  x <- problem$x * if (counts) sqrt(weights) else weights
  density <- if (iid) 1 else rank_densities(problem, counts)
  root <- qr.R(full_qr(x * sqrt(density)))
  inverse <- backsolve(root, diag(ncol(x)))
  precision <- rowSums(inverse^2)
  if (iid) {
    return(1 / sqrt(precision))
  }
  sqrt(colSums((x %*% inverse %*% t(inverse))^2)) / precision
}

#' Densities of the weighted residuals at one level, up to a factor, and never quite zero
#' @noRd
rank_densities <- function(problem, counts = FALSE) {
  n <- if (counts) total_weight(problem) else length(problem$y)
  density <- nid_densities(problem, TRUE, n)(1L) / if (counts) 1 else problem$weights %||% 1
  largest <- max(density)
  if (largest > 0) pmax(density / largest, 1e-12) else rep(1, length(density))
}

with_rank_intervals <- function(fit, x, y, weights, options) {
  intervals <- do.call(rank_intervals, c(list(quote(x), quote(y), fit[["tau"]], weights), options))
  fit[names(intervals)] <- intervals
  fit
}
