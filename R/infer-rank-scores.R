# Regression rank scores (Gutenbrunner and Jureckova 1992), and the ranks made from them.

#' A score function, whose mean over the levels is zero
#' @param score String.
#' @return A list: `A2`, its variance, and either `at` and `jumps`, if it is a step function, or
#'   `value` and `integral`, functions of the level, and `range`, outside which it is constant.
#' @noRd
score_function <- function(score, tau, trim) {
  score <- check_choice(score, c(
    "wilcoxon", "normal", "sign", "tau", "interquartile", "normalscale", "halfnormalscale",
    "lehmann"
  ))
  if (!is.null(trim) && score != "wilcoxon") {
    stop_tauline("argument", "`trim` applies only to `score = \"wilcoxon\"`. Leave it out.")
  }
  smooth <- function(value, integral, A2, range = c(0, 1)) {
    list(value = value, integral = integral, A2 = A2, range = range)
  }
  inside <- function(t) pmin(pmax(t, 1e-300), 1 - .Machine$double.neg.eps)
  z <- function(t) qnorm(inside(t))
  switch(score,
    tau = list(at = check_number(tau, 0, 1, open = TRUE), jumps = 1, A2 = tau * (1 - tau)),
    sign = list(at = 0.5, jumps = 2, A2 = 1),
    interquartile = list(at = c(0.25, 0.75), jumps = c(-1, 1), A2 = 0.25),
    wilcoxon = wilcoxon_scores(check_trim(trim %||% 0)),
    normal = smooth(z, function(t) -dnorm(z(t)), 1),
    normalscale = smooth(function(t) 1 - z(t)^2, function(t) z(t) * dnorm(z(t)), 2),
    halfnormalscale = smooth(
      function(t) 0.5 - pmax(z(t), 0)^2,
      function(t) pmax(z(t), 0) * dnorm(z(t)) - abs(t - 0.5) / 2, 1.25, c(0.5, 1)
    ),
    lehmann = smooth(function(t) 1 + log1p(-inside(t)), function(t) (t - 1) * log1p(-inside(t)), 1)
  )
}

wilcoxon_scores <- function(range) {
  clamp <- function(t) pmin(pmax(t, range[1L]), range[2L])
  moment <- function(k) {
    range[1L]^(k + 1) + diff(range^(k + 1)) / (k + 1) + (1 - range[2L]) * range[2L]^k
  }
  list(
    value = function(t) clamp(t) - moment(1),
    integral = function(t) clamp(t) * (t - clamp(t) / 2) - moment(1) * t,
    A2 = moment(2) - moment(1)^2, range = range
  )
}

#' @return Two rising levels: those given, or one and its mirror image.
#' @noRd
check_trim <- function(trim) {
  range <- check_levels(trim, name = "trim")
  if (length(range) == 1L) range <- c(range, 1 - range)
  if (length(range) != 2L || range[1L] >= range[2L]) {
    stop_argument(trim, "trim", "one number below 0.5, or two rising numbers")
  }
  range
}

# The mean of the score function between pairs of levels.
mean_scores <- function(scores, from, to) {
  ifelse(
    abs(to - from) > 1e-10, (scores$integral(to) - scores$integral(from)) / (to - from),
    scores$value((from + to) / 2)
  )
}

#' Each row's rank: the score function averaged over the levels at which the plane passes the row
#' @param problem List of `x` (full rank), `y` and `weights`.
#' @param scores Result of `score_function()`.
#' @return A list: `ranks`, and `A2`, their variance. Equal rows share their mean rank.
#' @noRd
problem_ranks <- function(problem, scores) {
  ranks <- c(in_shuffled_order(problem, function(shuffled) untied_ranks(shuffled, scores)))
  if (!anyDuplicated(problem$y)) {
    return(list(ranks = ranks, A2 = scores$A2))
  }
  groups <- equal_rows(cbind(problem$y, problem$weights, problem$x))
  sizes <- tabulate(groups)
  means <- unname(rowsum(ranks, groups)[, 1L] / sizes)[groups]
  list(ranks = means, A2 = max(scores$A2 - mean((ranks - means)^2), 0))
}

#' Where rows tie on the plane their duals are not unique, and a solver's follow their order.
#' In sorted data that would look like a signal, so such rows are solved in a fixed, shuffled order.
#' @param by_row Function of a problem, which gives a value or a row of them for each of its rows.
#' @noRd
in_shuffled_order <- function(problem, by_row) {
  if (!anyDuplicated(problem$y)) {
    return(by_row(problem))
  }
  rows <- quick_order(fixed_uniforms(length(problem$y)))
  as.matrix(by_row(problem_rows(problem, rows)))[quick_order(rows), , drop = FALSE]
}

#' @return Integer codes from 1, the same for rows that are equal.
#' @noRd
equal_rows <- function(x) {
  rising <- do.call(order, lapply(seq_len(ncol(x)), function(j) x[, j]))
  differs <- x[rising[-1L], , drop = FALSE] != x[rising[-nrow(x)], , drop = FALSE]
  cumsum(c(1L, rowSums(differs) > 0L))[quick_order(rising)]
}

untied_ranks <- function(problem, scores) {
  if (!is.null(scores$at)) {
    duals <- native_fit(problem$x, problem$y, scores$at, problem$weights, dual = TRUE)$dual
    return(c(duals %*% scores$jumps) / problem$weights %||% 1)
  }
  # Only the levels where the score function varies are swept, outward from the middle of them.
  # By parts, a rank is the value there plus the integral of (a - [t < middle]) d(value).
  middle <- mean(scores$range)
  ranks <- scores$value(middle)
  for (end in scores$range) {
    ranks <- ranks + swept_ranks(problem, scores, middle, end)
  }
  ranks
}

swept_ranks <- function(problem, scores, middle, end) {
  path <- native_rank_scores(problem$x, problem$y, problem$weights, middle, end)
  n <- length(path$start)
  rows <- c(path$rows, seq_len(n))
  steps <- rep(mean_scores(scores, path$from, path$to), each = nrow(path$fall))
  falls <- c(path$fall)
  sums <- rowsum(rbind(cbind(falls, falls * steps), matrix(0, n, 2L)), rows)
  # The share of each row that the plane passes on this side of the middle, and beyond the end.
  share <- if (end > middle) path$start else 1 - path$start
  beyond <- share - sums[, 1L]
  beyond[abs(beyond) < 1e-9] <- 0
  unname(sums[, 2L] + beyond * scores$value(end) - share * scores$value(middle))
}
