# Percentile intervals, for quantiles on or beside a mass point of the response. There the estimate
# jumps, and normal theory does not describe it. But the scores' sum is still nearly normal, so it
# can be drawn and the problem solved again (Parzen, Wei and Ying 1994). For one sample that gives
# the interval between two order statistics, which holds for any distribution.

# With this many, the ends of a 95% interval are the tenth draws, and p < 0.05 says the same.
percentile_draws <- 400L

# Fits that take more multiply-adds than this are not solved so often unasked.
most_resampled_work <- 2e9

wants_percentiles <- function(findings) any(vapply(findings, `[[`, NA, "percentile"))

#' @return The influence. If it needs and can give them, it gains the `moves` of its parameters in
#'   each draw, and its bread gives their covariance.
#' @noRd
with_percentiles <- function(influence, dependence) {
  size <- length(influence$design$columns)
  if (!wants_percentiles(influence$findings) || is.null(influence$move)) {
    return(influence)
  }
  if ((row_count(influence$design$x) + 10 * size) * size^2 > most_resampled_work) {
    return(influence)
  }
  # Ties have no score, so clusters' sums understate what they add.
  least <- influence$tau * (1 - influence$tau)
  root <- matrix_function(influence$middle, function(values) sqrt(pmax.int(values, least)))
  influence$middle <- tcrossprod(root)
  student <- qt(0.975, dependence$df %||% Inf) / qnorm(0.975)
  # A plane passes through p rows, so its place among the others is uncertain by p / 2 rows more.
  margin <- min(1 + size / 2 / (qnorm(0.975) * sqrt(least * influence$design$size)), 1.5)
  pulls <- root %*% balanced_normals(size) * student * margin
  moves <- influence$move(if (is.null(influence$stretch)) pulls else influence$stretch %*% pulls)
  if (anyNA(moves)) {
    return(influence)
  }
  # A few pulls can throw the plane very far, and would swamp the covariance but no percentile.
  lengths <- sqrt(colSums(moves^2))
  longest <- 2 * weighted_quantile(lengths[lengths >= 1e-9 * max(lengths)], 0.95)
  tamed <- moves * rep(ifelse(lengths > longest, longest / lengths, 1), each = size)
  spread <- symmetric_root(tcrossprod(tamed - rowMeans(tamed)) / (percentile_draws - 1))
  influence$bread <- spread %*% chol2inv(chol(root)) / student
  influence$moves <- influence$map %*% moves
  influence
}

#' Normal draws that are the same every time, and whose mean and covariance are exact if they can be
#' @return A matrix with `size` rows.
#' @noRd
balanced_normals <- function(size) {
  count <- percentile_draws %/% 2L
  half <- matrix(qnorm(fixed_uniforms(count, size)), count)
  if (2L * size <= count) half <- half %*% backsolve(chol(crossprod(half) / count), diag(size))
  t(rbind(half, -half))
}

#' The moves that pulls cause; one that the rows cannot hold is first cut to what they can
#'
#' The pull u is the sum of the rows' `t * z`, where `t = z'u`. It can be held if every `t` lies
#' between minus the slopes of the check loss.
#' @noRd
bounded_moves <- function(design, level, pulls) {
  moves <- native_pulled_moves(design, level, pulls)
  lost <- which(is.na(colSums(moves)))
  for (k in lost) {
    shares <- times(c(design_product(design$x, design$basis %*% pulls[, k])), design$weights)
    shares <- pmin.int(pmax.int(shares, -0.999 * level$tau), 0.999 * (1 - level$tau))
    pulls[, k] <- crossprod(design$basis, column_totals(design$x, times(shares, design$mass)))
  }
  if (length(lost) > 0L) moves[, lost] <- native_pulled_moves(design, level, pulls[, lost])
  moves
}

#' The ends of percentile intervals for linear functions of some parameters
#' @param x Matrix with a row for each function.
#' @param moves Matrix with a column for each draw, less the estimate.
#' @return A matrix of two columns, less the estimates. Levels beyond what the draws resolve stretch
#'   the extreme ones as a normal law would.
#' @noRd
percentile_reach <- function(x, moves, level) {
  count <- ncol(moves)
  rank <- floor((1 - level) / 2 * (count + 1) + 1e-9)
  stretch <- if (rank < 1) qnorm((1 - level) / 2) / qnorm(1 / (count + 1)) else 1
  rank <- as.integer(max(rank, 1))
  ends <- native_basis_ranked(x, moves, c(rank, count + 1L - rank))
  stretch * cbind(pmin.int(ends[, 1L], 0), pmax.int(ends[, 2L], 0))
}

row_maxima <- function(x) x[cbind(seq_len(nrow(x)), max.col(x, "first"))]

#' @param estimate Double vector, for the first rows of `moves`.
#' @return An inversion; see infer-intervals.R.
#' @noRd
percentile_inversion <- function(estimate, moves) {
  moves <- moves[seq_along(estimate), , drop = FALSE]
  # A value on a mass point at zero is zero, whatever rounding made of it.
  noise <- 1e-9 * (abs(estimate) + row_maxima(abs(moves)))
  snapped <- function(values) replace(values, which(abs(values) <= noise), 0)
  p_values <- function() {
    count <- ncol(moves)
    towards <- -sign(snapped(estimate)) * moves
    beyond <- rowSums(snapped(towards - abs(estimate)) >= 0 | snapped(estimate) == 0)
    farthest <- row_maxima(towards)
    stretched <- 2 * pnorm(qnorm(1 / (count + 1)) * abs(estimate) / farthest)
    ifelse(beyond == 0 & farthest > noise, stretched, pmin.int(2 * (beyond + 1) / (count + 1), 1))
  }
  bounds <- function(level) {
    snapped(estimate + percentile_reach(diag(length(estimate)), moves, level))
  }
  list(terms = !is.na(estimate), bounds = bounds, p_values = p_values, near_wald = TRUE)
}
