# Intervals for a new response: from the fits at two outer levels, or conformal.

#' What a prediction interval needs of a model
#' @return A list: `refit`, as `refitter()` gives it; the fit's `own` planes; `at`, a function
#'   of planes and a design that gives their values, with a column for each level. The planes have
#'   `rank` free coefficients, and cover as they should once each tail holds `tail_rows` rows.
#'   It may be `grouped`.
#' @noRd
linear_planes <- function(fit) {
  at <- function(planes, rows) rows_product(rows$x, planes)
  rank <- max(fit_rank(fit))
  list(refit = refitter(fit), own = coef_by_level(fit), at = at, rank = rank, tail_rows = 2 * rank)
}

response_bounds <- function(fit, rows, estimate, level, conformal, calibration) {
  model <- (traits(fit)$planes %||% linear_planes)(fit)
  band <- if (conformal) {
    conformal_band(fit, model, level, calibration %||% 0.5)
  } else {
    fitted_band(fit, model, level)
  }
  offset <- estimate[, 1L] - model$at(model$own, rows)[, 1L]
  ends <- sorted_ends(model$at(band$planes, rows) + offset)
  # A negative margin can empty an interval; its midpoint then stands for it.
  middle <- (ends[[1L]] + ends[[2L]]) / 2
  list(pmin(ends[[1L]] - band$margin, middle), pmax(ends[[2L]] + band$margin, middle))
}

sorted_ends <- function(ends) list(pmin(ends[, 1L], ends[, 2L]), pmax(ends[, 1L], ends[, 2L]))

# A plane fitted at `tau` has about `tau - (tau - 1/2) p / n` of new responses below it (Bai and
# others 2021), so the levels are moved outwards by that much.
interval_levels <- function(level, model, n) {
  inflated <- level / max(1 - model$rank / n, level)
  pmin(pmax((1 + c(-inflated, inflated)) / 2, level_margin), 1 - level_margin)
}

prediction_folds <- 10L

#' The planes at the two ends of an interval
#'
#' With few rows in each tail for each coefficient, no plane covers as it should: even the one that
#' lies above all the rows misses `p / n` of new ones. Cross-validation then finds the shortfall.
#' @return A list: the two `planes`, and the `margin` by which to widen them.
#' @noRd
fitted_band <- function(fit, model, level) {
  n <- nobs(fit)
  tau <- interval_levels(level, model, n)
  band <- list(planes = model$refit(tau = tau), margin = 0)
  if (n * (1 - level) / 2 < model$tail_rows && n > 1L) {
    data <- fit_design(fit, blocks = TRUE)
    fold <- with_private_stream(sample(rep_len(seq_len(prediction_folds), n)))
    misses <- lapply(split(seq_len(n), fold), held_out_misses, model, data, tau)
    band$margin <- max(0, conformal_margin(unlist(misses, use.names = FALSE), level, model))
  }
  band
}

held_out_misses <- function(rows, model, data, tau) {
  band_misses(model, data, model$refit(replace(rep(1, length(data$y)), rows, 0), tau))[rows]
}

#' How far each response lies outside two planes; negative between them, `NA` where they have none
#' @noRd
band_misses <- function(model, data, planes) {
  ends <- sorted_ends(model$at(planes, data))
  pmax(ends[[1L]] - data$y, data$y - ends[[2L]])
}

#' Conformalised quantile regression (Romano, Patterson and Candes 2019)
#' @return A list like that of `fitted_band()`.
#' @noRd
conformal_band <- function(fit, model, level, calibration) {
  refit <- model$refit
  n <- nobs(fit)
  if (is.list(calibration)) {
    planes <- refit(tau = interval_levels(level, model, n))
    held <- new_design(fit, calibration, na.action = na.omit, response = TRUE)
    held$y <- held$y - (held$offset %||% 0)
    misses <- band_misses(model, held, planes)
  } else {
    share <- check_number(calibration, 0, 1, open = TRUE)
    rows <- with_private_stream(sample.int(n, min(round(share * n), n - 1L)))
    planes <- refit(replace(rep(1, n), rows, 0), interval_levels(level, model, n - length(rows)))
    misses <- band_misses(model, fit_design(fit, blocks = TRUE), planes)[rows]
  }
  list(planes = planes, margin = conformal_margin(misses, level, model))
}

# A plane that the rows do not identify misses by any amount.
# A row whose group had no rows to fit would get no interval, so it says nothing of those that do.
conformal_margin <- function(misses, level, model) {
  if (isTRUE(model$grouped)) misses <- misses[!is.na(misses)]
  misses[is.na(misses)] <- Inf
  rank <- ceiling(level * (length(misses) + 1) - 1e-9)
  if (rank <= length(misses)) {
    return(sort(misses, partial = rank)[rank])
  }
  warn_tauline(
    "calibration", "With ", length(misses), " rows to judge by, only an infinite interval can ",
    "guarantee `level = ", level, "`. That takes ", ceiling(level / (1 - level) - 1e-9), " rows."
  )
  Inf
}

#' A prediction interval for a model whose quantiles are not its linear predictor
#' @param quantiles Function of a fit that gives its predictions.
#' @return As `predict()`: the columns `fit`, `lower` and `higher`, for each level.
#' @noRd
refitted_interval <- function(fit, level, quantiles) {
  outer <- fit
  outer[["tau"]] <- 0.5 + c(-0.5, 0.5) * check_number(level, 0, 1, open = TRUE)
  outer[["coefficients"]] <- by_level(
    refitter(fit)(tau = outer[["tau"]]), rownames(coef_by_level(fit)), level_labels(outer[["tau"]])
  )
  ends <- quantiles(outer)
  centre <- as.matrix(quantiles(fit))
  tables <- vapply(seq_len(ncol(centre)), FUN.VALUE = matrix(0, nrow(ends), 3L), function(k) {
    cbind(centre[, k], pmin(ends[, 1L], ends[, 2L]), pmax(ends[, 1L], ends[, 2L]))
  })
  labels <- list(rownames(centre), c("fit", "lower", "higher"), colnames(centre))
  kept <- seq_len(2L + (ncol(centre) > 1L))
  array(tables, c(nrow(ends), 3L, ncol(centre))[kept], labels[kept])
}
