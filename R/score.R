#' Scores for predicted quantiles
#'
#' `pinball_loss()` is the mean of the loss that quantile regression minimises: `tau * (y - q)`
#' where `y` is above `q`, and `(1 - tau) * (q - y)` elsewhere. Lower is better, and the true
#' quantile is best on average. `interval_score()` does the same for a central prediction interval:
#' its width, plus `2 / (1 - level)` times the distance by which it misses.
#'
#' `crps_score()` is the mean continuous ranked probability score: twice the pinball loss,
#' integrated over the levels. Each level stands for those nearer to it than to any other, so the
#' levels may be uneven; they should be many, and reach into both tails. Quantiles that cross are
#' scored as they stand.
#'
#' `identification_function()` is `(y <= q) - tau` for each observation. It averages to zero in any
#' subgroup if `q` is the true quantile of a continuous response, so it serves as a residual.
#'
#' @param y Numeric vector of outcomes.
#' @param q Predicted quantiles. For one level, one number or one for each outcome. For several, a
#'   matrix or data frame with a column for each level, or a vector with one number for each level.
#' @param tau Numeric vector of levels from 0 to 1, in the order of the columns of `q`. If
#'   those are labelled with these levels, as by `predict()`, they are matched by label.
#' @param weights Optional numeric vector, one for each outcome: finite and not negative.
#' @param na.rm Flag: leave out rows with a missing value? Otherwise they make the score `NA`.
#' @param lower,upper The ends of the intervals: one number each, or one for each outcome.
#' @param level Number between 0 and 1: the coverage that the intervals claim.
#' @return `pinball_loss()` gives one number for each level, and `interval_score()` and
#'   `crps_score()` one number. `identification_function()` gives a vector, or for several levels a
#'   matrix with a column each.
#' @seealso [quantile_coverage()]
#' @examples
#' train <- cars[c(TRUE, FALSE), ]
#' test <- cars[c(FALSE, TRUE), ]
#' tau <- c(0.1, 0.5, 0.9)
#' q <- predict(rq(dist ~ speed, tau, train), test)
#'
#' pinball_loss(test$dist, q, tau)
#' pinball_loss(test$dist, sample_quantile(train$dist, tau), tau) # without the predictor
#' interval_score(test$dist, q[, 1], q[, 3], level = 0.8)
#' crps_score(test$dist, predict(rq(dist ~ speed, 1:19 / 20, train), test), 1:19 / 20)
#' colMeans(identification_function(test$dist, q, tau))
#' @export
pinball_loss <- function(y, q, tau = 0.5, weights = NULL, na.rm = FALSE) {
  y <- as_outcomes(y)
  tau <- check_levels(tau)
  q <- as_predictions(q, length(y), tau, "q")
  loss <- native_pinball(y, q, tau, relative_weights(weights, length(y)), check_flag(na.rm))
  if (length(tau) > 1L) setNames(loss, percent_labels(tau)) else loss
}

#' @rdname pinball_loss
#' @export
crps_score <- function(y, q, tau, weights = NULL, na.rm = FALSE) {
  if (missing(tau) || length(tau) < 2L || anyDuplicated(tau) > 0L) {
    stop_tauline(
      "argument", "`tau` must give two or more different levels, one for each column of `q`. ",
      "For one level, use `pinball_loss()`."
    )
  }
  loss <- pinball_loss(y, q, tau, weights, na.rm)[order(tau)]
  tau <- sort(tau)
  2 * sum(loss * diff(c(0, (tau[-1L] + tau[-length(tau)]) / 2, 1)))
}

#' @rdname pinball_loss
#' @export
identification_function <- function(y, q, tau = 0.5) {
  y <- as_outcomes(y)
  tau <- check_levels(tau)
  q <- unname(as.matrix(as_predictions(q, length(y), tau, "q")))
  values <- lapply(seq_along(tau), function(k) (y <= q[, k]) - tau[k])
  if (length(tau) == 1L) values[[1L]] else do.call(cbind, setNames(values, percent_labels(tau)))
}

#' @rdname pinball_loss
#' @export
interval_score <- function(y, lower, upper, level = 0.95, weights = NULL, na.rm = FALSE) {
  y <- as_outcomes(y)
  tail <- (1 - check_number(level, 0, 1, open = TRUE)) / 2
  ends <- cbind(
    c(as_predictions(lower, length(y), tail, "lower")),
    c(as_predictions(upper, length(y), tail, "upper"))
  )
  crossed <- which(ends[, 1L] > ends[, 2L])
  if (length(crossed) > 0L) {
    stop_tauline(
      "argument", "`lower` must not exceed `upper`, but it does in row ", crossed[1L],
      ". Where quantiles cross, use `pmin()` and `pmax()` of the two."
    )
  }
  if (anyNA(ends)) ends[!complete.cases(ends), ] <- NA
  weights <- relative_weights(weights, length(y))
  sum(native_pinball(y, ends, c(tail, 1 - tail), weights, check_flag(na.rm))) / tail
}

as_outcomes <- function(y) {
  if (NCOL(y) != 1L || NROW(y) == 0L) stop_argument(y, "y", "a vector of one or more outcomes")
  unlist(as_sample(y, "y"), use.names = FALSE)
}

#' @param n Integer: the number of outcomes.
#' @return A double matrix with a column for each level, and `n` rows or one; for one level,
#'   perhaps a vector.
#' @noRd
as_predictions <- function(q, n, tau, name) {
  values <- as_sample(q, name)
  m <- length(tau)
  if (is.list(values)) values <- do.call(cbind, unname(values))
  if (!is_table(values) && m > 1L) values <- rbind(values)
  if (NCOL(values) != m || !NROW(values) %in% c(1L, n)) {
    stop_tauline(
      "argument", "`", name, "` must have one value, or one for each of the ", n, " outcomes, ",
      if (m == 1L) "in one column" else paste("in a column for each of the", m, "levels"),
      ", but it is ", NROW(q), " by ", NCOL(q), ".", if (name == "q") " Check `tau`."
    )
  }
  # A fit sorts its levels, so its predictions need not be in the order of the user's `tau`.
  found <- match(level_labels(tau), colnames(q) %||% names(q))
  if (!anyNA(found) && is.unsorted(found)) values[, found, drop = FALSE] else values
}
