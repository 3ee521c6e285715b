# Predicted quantiles as functions of the level or of the response.

#' @param quantiles Rows x levels matrix.
#' @return A list of functions, or the function itself for one row. A row with `NA` gives `NULL`.
#' @noRd
conditional_functions <- function(quantiles, fit, type, ...) {
  tau <- fit[["tau"]]
  if (length(tau) < 2L) {
    stop_tauline("tau", "A function needs several levels. Fit more, or all with `tau = -1`.")
  }
  if (type %in% c("Fhat", "fhat")) check_quantiles(fit, "A distribution or density function")
  if (type == "fhat") {
    return(conditional_densities(quantiles, tau, ...))
  }
  make <- if (type == "Fhat") distribution_steps else quantile_steps
  whole <- inherits(fit, "tauline_process")
  by_row <- unname(t(quantiles))
  functions <- lapply(seq_len(nrow(quantiles)), function(i) {
    q <- by_row[, i]
    if (!anyNA(q)) make(q, tau, whole)
  })
  if (length(functions) == 1L) functions[[1L]] else `names<-`(functions, rownames(quantiles))
}

quantile_steps <- function(q, tau, whole) stepfun(tau, c(q[1L], q))

# In the whole process, each quantile holds from its level to the next, which is its probability.
distribution_steps <- function(q, tau, whole) {
  rising <- if (is.unsorted(q)) order(q) else seq_along(q)
  below <- if (whole) cumsum(c(diff(tau), 0)[rising]) else tau
  if (whole) below <- below / below[length(below)]
  last <- c(q[rising[-1L]] > q[rising[-length(q)]], TRUE)
  stepfun(q[rising][last], c(0, below[last]))
}

#' Put quantiles in order
#'
#' Quantiles fitted at separate levels can cross. The monotone rearrangement of a step function
#' sorts its steps by height and keeps their widths. It changes nothing that already rises.
#'
#' @param f A step function or a list of them, as from `predict(stepfun = TRUE)`; or a numeric
#'   matrix of predictions with a column for each level, whose rows are then sorted. A missing
#'   value stays at its level.
#' @param xmin,xmax Numbers: the range over which to rearrange. The default is the outer knots.
#' @return An object like `f`. A function keeps its continuity from the left or the right.
#' @examples
#' fit <- rq(foodexp ~ income, tau = 1:9 / 10, data = engel)
#' poor <- data.frame(income = 200)
#' steps <- predict(fit, poor, stepfun = TRUE)
#' rbind(fitted = steps(1:9 / 10), rearranged = rearrange(steps)(1:9 / 10))
#' rearrange(predict(fit, poor))
#' @export
rearrange <- function(f, xmin = NULL, xmax = NULL) {
  if (is.list(f) && !is.object(f)) {
    return(lapply(f, function(each) if (!is.null(each)) rearrange(each, xmin, xmax)))
  }
  if (is.matrix(f) && is.numeric(f)) {
    warn_idle(list(xmin = xmin, xmax = xmax), "it applies only to step functions")
    known <- which(!is.na(f))
    rows <- row(f)[known]
    f[known[order(rows)]] <- f[known][order(rows, f[known])]
    return(f)
  }
  if (!is.stepfun(f)) stop_argument(f, "f", "a step function, a list of them or a numeric matrix")
  knots <- unique(knots(f))
  xmin <- check_number(xmin %||% knots[1L], name = "xmin")
  rearrange_steps(f, knots, xmin, check_number(xmax %||% max(knots), xmin, name = "xmax"))
}

rearrange_steps <- function(f, knots, xmin, xmax) {
  edges <- unique(c(xmin, knots[knots > xmin & knots < xmax], xmax))
  right <- environment(f)$f == 1
  heights <- f(if (right) edges[-1L] else edges[-length(edges)])
  # An end that is a knot belongs to the step beyond it, which counts but has no width.
  outer <- range(heights, f(c(xmin, xmax)))
  rising <- order(heights)
  moved <- xmin + cumsum(c(0, diff(edges)[rising]))
  # Sums of widths miss the original knots by rounding, and users evaluate exactly there.
  rounding <- 1e-12 * (xmax - xmin)
  nearest <- edges[findInterval(moved + rounding, edges)]
  moved <- ifelse(abs(moved - nearest) <= rounding, nearest, moved)
  stepfun(moved, c(outer[1L], heights[rising], outer[2L]), right = right)
}
