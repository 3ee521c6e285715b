#' Read a response against the fitted quantiles
#'
#' Gives the level at which each row's response lies, or its z-score, `qnorm(level)`: a child's
#' centile on a growth chart, or a test result against its reference range.
#'
#' Between two fitted levels the z-score is linear in the response, which is exact for a normal
#' distribution. Beyond the outermost it goes on at the rate of the last interval, so an extreme
#' row keeps its order and gets a finite score; such a score rests on that rule, not on the data.
#' Quantiles that cross are sorted first. A response that equals several quantiles, as a count can,
#' gets the middle of their z-scores.
#'
#' @param fit A fit at two or more levels. The whole process is read at every hundredth.
#' @param newdata Data frame with the predictors and the response. The default is the rows of the
#'   fit.
#' @param type String: `"level"`, from 0 to 1, or `"z"`.
#' @param y Optional numeric vector to read in place of the response: one value, or one for each
#'   row. It is on the scale of the formula's left side. A fit to a censored response needs it.
#' @return A named vector with a value for each row; `NA` where a variable is missing.
#' @seealso [quantile_coverage()]
#' @examples
#' fit <- rq(foodexp ~ income, c(0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97), engel)
#' new <- data.frame(income = 1000, foodexp = c(450, 650, 900))
#' centile(fit, new)
#' centile(fit, new, "z")
#' @export
centile <- function(fit, newdata = NULL, type = c("level", "z"), y = NULL) {
  fit <- at_some_levels(check_fit(fit), 1:99 / 100)
  type <- check_choice(type, c("level", "z"))
  check_quantiles(fit, "`centile()`")
  q <- as.matrix(predict(fit, newdata))
  z <- qnorm(snap_to_ends(fit[["tau"]]))
  known <- if (ncol(q) == length(z)) is.finite(z) & (colSums(!is.na(q)) > 0L | all(is.na(q)))
  if (sum(known) < 2L) {
    stop_tauline(
      "fit", "`centile()` needs a fit with quantiles at two or more levels between 0 and 1. ",
      "Fit several, as in `tau = c(0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)`."
    )
  }
  y <- if (is.null(y)) shown_response(fit, newdata) else as_outcomes(y)
  if (!length(y) %in% c(1L, nrow(q))) {
    stop_argument(y, "y", paste("one number, or one for each of the", nrow(q), "rows"))
  }
  scores <- z_scores(rep_len(y, nrow(q)), q[, known, drop = FALSE], z[known])
  setNames(if (type == "z") scores else pnorm(scores), rownames(q))
}

shown_response <- function(fit, newdata) {
  if (!traits(fit)$observed) {
    stop_tauline(
      "fit", "The response of this fit is censored or hidden, or has several columns. ",
      "Give the values to read as `y`."
    )
  }
  design <- new_design(fit, newdata, response = TRUE, blocks = TRUE)
  napredict(design$na.action, design$y)
}

#' @param q Matrix of quantiles, with a row for each of `y`.
#' @param z Rising double vector: the z-score of each column.
#' @noRd
z_scores <- function(y, q, z) {
  m <- length(z)
  q <- rearrange(unname(q))
  at <- function(k) q[cbind(seq_along(y), k)]
  below <- rowSums(q < y)
  reached <- rowSums(q <= y)
  # In a tail, the interval runs from the outermost quantile to the nearest that differs from it.
  from <- ifelse(below == m, pmax(rowSums(q < q[, m]), 1L), pmax(below, 1L))
  to <- ifelse(below == 0L, pmin(rowSums(q == q[, 1L]) + 1L, m), pmin(below + 1L, m))
  between <- z[from] + (z[to] - z[from]) * (y - at(from)) / (at(to) - at(from))
  ifelse(reached > below, (z[pmin(below + 1L, m)] + z[pmax(reached, 1L)]) / 2, between)
}
