# Errors from subsamples: the bag of little bootstraps, and intervals for extreme levels.

# More subsets than this add little: each gives a whole covariance.
most_little_bootstraps <- 20L

#' The error method "BLB" (Kleiner, Talwalkar, Sarkar and Jordan 2014)
#' @noRd
blb_errors <- function(fit, dependence, gamma = 0.7, R = 200) {
  problem <- subsampling_problem(fit, dependence, "BLB")
  R <- check_count(R, 2L)
  n <- nrow(problem$x)
  size <- min(n, max(floor(n^check_number(gamma, 0.5, 1)), 10L * ncol(problem$x)))
  count <- min(n %/% size, most_little_bootstraps)
  subsets <- split(sample.int(n, size * count), gl(count, size))
  moves <- lapply_with_progress(subsets, function(rows) {
    little_bootstrap(problem_rows(problem, rows), n, R)
  }, "little bootstraps")
  moves <- do.call(rbind, moves)
  list(
    label = paste0("bag of little bootstraps, ", count, " of ", size, " rows, ", R, " draws each"),
    draws = moves + rep(problem$coef, each = nrow(moves))
  )
}

subsampling_problem <- function(fit, dependence, name) {
  refuse_dependence(dependence, paste0("se = \"", name, "\""))
  problem <- linear_problem(fit)
  if (dependence$counts) repeat_rows(problem) else problem
}

#' @return R x p m: the replicates of one subset, less their mean.
#' @noRd
little_bootstrap <- function(subset, population, R) {
  subset$coef <- solve_problem(subset, residuals = FALSE)$coefficients
  subset$coef[is.na(subset$coef)] <- 0
  n <- nrow(subset$x)
  spread <- rep(sqrt(n / population), n)
  draws <- native_bootstrap(subset, new_scheme("BLB", n, R), spread = spread)$coefficients
  sweep(draws, 2L, colMeans(draws))
}

#' The error method "extreme" (Chernozhukov, Fernandez-Val and Kaji 2018)
#' @noRd
extreme_errors <- function(fit, dependence, alpha = 0.1, R = 200, mofn = NULL, kex = 20) {
  problem <- subsampling_problem(fit, dependence, "extreme")
  alpha <- check_number(alpha, 0, 1, open = TRUE)
  kex <- check_number(kex, 1)
  n <- nrow(problem$x)
  p <- ncol(problem$x)
  if (is.numeric(mofn)) mofn <- floor(mofn)
  size <- check_count(mofn %||% min(n, max(n %/% 5L, 3L * p)), p, n, "mofn")
  scheme <- new_scheme("xy", n, check_count(R, 2L), size, seed = new_seed())
  tables <- lapply(seq_along(problem$tau), function(k) {
    errors <- extreme_error_draws(problem, problem$tau[k], scheme, kex)
    # So few rows cannot place each end on its own: equal tails cover 90% in place of 95%.
    reach <- apply(abs(errors), 2L, quantile, 1 - alpha, na.rm = TRUE)
    b <- problem$coef[, k]
    table <- cbind(b, b - apply(errors, 2L, median, na.rm = TRUE), b - reach, b + reach)
    `dimnames<-`(table, list(colnames(problem$x), c("coef", "BCcoef", "ciL", "ciU")))
  })
  list(
    label = paste0("extremal subsampling, ", size, " of ", n, " rows, ", R, " draws"),
    tables = tables, bounds = c("ciL", "ciU"), level = 1 - alpha,
    findings = lapply(tables, function(table) {
      if (anyNA(table)) new_finding("No bounds: this tail is tied, or holds less than one row.")
    })
  )
}

# A subsample's level is moved inward, up to this, to keep as many rows beyond it as the data has.
innermost_extreme_level <- 0.2

#' @return R x p: draws of the estimate's error, from the statistic that the spacing between two
#'   planes normalises.
#' @noRd
extreme_error_draws <- function(problem, tau, scheme, kex) {
  n <- nrow(problem$x)
  p <- ncol(problem$x)
  tail <- min(tau, 1 - tau)
  if (tail * n < 1) {
    return(matrix(NA_real_, 1L, p))
  }
  sub_tail <- max(tail, min(tail * n / scheme$size, innermost_extreme_level))
  spacing <- min(1 + (p + kex) / (tail * n), 0.9 / sub_tail)
  tails <- c(tail, spacing * tail, sub_tail, spacing * sub_tail)
  levels <- if (tau <= 0.5) tails else 1 - tails
  planes <- matrix(nrow = p, vapply(levels, function(level) {
    native_fit(problem$x, problem$y, level, problem$weights, residuals = FALSE)$coefficients
  }, numeric(p)))
  problem[c("tau", "coef")] <- list(levels[3:4], planes[, 3:4])
  draws <- native_bootstrap(problem, scheme)$coefficients
  outer <- draws[, seq_len(p), drop = FALSE]
  centre <- colMeans(problem$x)
  gaps <- abs(c((draws[, p + seq_len(p), drop = FALSE] - outer) %*% centre))
  gap <- abs(sum(centre * (planes[, 2L] - planes[, 1L])))
  rounding <- 1e-12 * sum(abs(centre * planes[, 1L]))
  ratios <- ifelse(gaps > rounding & gap > rounding, gap / gaps, NA)
  sweep(outer, 2L, planes[, 3L]) * ratios * sqrt(sub_tail * scheme$size / (tail * n))
}
