# Standard errors and intervals of predictions, in memory that is linear in the rows.

#' @section Intervals:
#' A confidence interval is for the quantile, and shrinks to nothing as the data grow. By default it
#' is the prediction plus and minus a multiple of its standard error. `"percentile"` takes quantiles
#' of the bootstrap's predictions. `"direct"` reads fits at levels on both sides of `tau`; if the
#' rows ask for more than 400 levels, each takes the nearest of 400.
#'
#' A prediction interval is for a new response, whatever `tau` was fitted. It refits the model at
#' the two ends of the central `level`, moved outwards a little for overfitting. If fewer than two
#' rows for each coefficient lie in each tail, ten-fold cross-validation widens it as needed.
#'
#' `type = "conformal"` covers a new row with probability at least `level`, even if the model is
#' wrong, provided that the rows are exchangeable. That is on average over the predictors, not at
#' each value of them. It fits both ends on half the rows and widens them by a quantile of their
#' misses on the other half, each row counting once whatever its weight. The argument `calibration`
#' sets the share held out, or gives a data frame of further rows to use instead. The split is the
#' same on every call. [summary.tauline_fit()] reports the coverage of both kinds.
#'
#' A fit with a bar in its formula has both kinds of prediction interval, for the groups that it
#' has seen, and no confidence interval. In short panels they cover on average over the groups.
#' @name predict.tauline_fit
#' @order 2
NULL

#' What `predict()` returns when it is asked for more than points
#' @param rows List: the design `x` of the rows to predict, and the `codes` of any groups.
#' @param estimate Matrix with their predictions at each level.
#' @param calibration For a conformal interval: the share of the rows to hold out, or a data frame.
#' @inheritParams predict.tauline_fit
#' @noRd
predict_with_errors <- function(fit, rows, estimate, interval, level, type, se.fit, ..., se = NULL,
                                calibration = NULL) {
  x <- rows$x
  level <- check_number(level, 0, 1, open = TRUE)
  check_interval_type(interval, type, calibration)
  if (type == "percentile") se <- se %||% "boot"
  if (se.fit || interval == "confidence") {
    errors <- fit_covariance(fit, se, ...)
    spread <- prediction_errors(errors, x, estimate)
  } else if (!is.null(se) || ...length() > 0L) {
    warn_tauline("argument", "A prediction interval uses no standard errors, nor their options.")
  }
  bounds <- switch(interval,
    prediction = response_bounds(fit, rows, estimate, level, type == "conformal", calibration),
    confidence = switch(type,
      none = lapply(c(-1, 1) * critical_value(level, errors$df), function(t) estimate + t * spread),
      percentile = percentile_bounds(errors, x, estimate, level),
      direct = direct_bounds(fit, errors, x, estimate, spread, level)
    )
  )
  result <- if (is.null(bounds)) drop_level(estimate) else interval_array(estimate, bounds)
  if (se.fit) list(fit = result, se.fit = drop_level(spread), df = errors$df) else result
}

check_interval_type <- function(interval, type, calibration) {
  needs <- c(percentile = "confidence", direct = "confidence", conformal = "prediction")[type]
  if (!is.na(needs) && needs != interval) {
    stop_tauline("argument", "`type = \"", type, "\"` needs `interval = \"", needs, "\"`.")
  }
  if (!is.null(calibration) && type != "conformal") {
    stop_tauline("argument", "`calibration` needs `type = \"conformal\"`.")
  }
}

#' @param bounds List of the lower and the upper ends, each a vector or a matrix like `estimate`.
#' @noRd
interval_array <- function(estimate, bounds) {
  labels <- list(rownames(estimate), c("fit", "lower", "higher"), colnames(estimate))
  result <- array(NA_real_, c(nrow(estimate), 3L, ncol(estimate)))
  result[, 1L, ] <- estimate
  result[, 2L, ] <- bounds[[1L]]
  result[, 3L, ] <- bounds[[2L]]
  result[is.na(result)] <- NA_real_
  shown <- seq_len(if (ncol(estimate) == 1L) 2L else 3L)
  array(result, dim(result)[shown], labels[shown])
}

# Confidence ---------------------------------------------------------------------------------------

#' @return A matrix like `estimate` of its standard errors.
#' @noRd
prediction_errors <- function(errors, x, estimate) {
  for (k in seq_len(ncol(estimate))) {
    se <- native_basis_norms(x, level_root(errors, k))
    unknown <- is.na(errors$std_errors[, k]) & !is.na(errors$coefficients[, k])
    judge <- errors[["undetermined"]][[k]]
    if (!is.null(judge)) {
      se[which(judge(x, se))] <- NA
    } else if (any(unknown)) {
      se[which(rowSums(x[, unknown, drop = FALSE] != 0) > 0)] <- NA
    }
    estimate[, k] <- replace(se, is.na(se) | is.na(estimate[, k]), NA)
  }
  estimate
}

#' A root of level k's covariance, zero for aliased terms
#'
#' It is taken from the whitened covariance or the draws where there are any: with a timestamp among
#' the predictors, the covariance of the coefficients has lost the digits that predictions need.
#' @noRd
level_root <- function(errors, k) {
  kept <- !is.na(errors$coefficients[, k])
  if (!is.null(errors[["core_blocks"]])) {
    return(full_basis(errors, k) %*% covariance_root(errors$core_blocks[[k]]))
  }
  if (!is.null(errors[["draws"]])) {
    draws <- level_draws(errors, k)
    factor <- qr(scale(draws, scale = FALSE) / sqrt(nrow(draws) - 1), LAPACK = TRUE)
    return(t(qr.R(factor)[, order(factor$pivot), drop = FALSE]))
  }
  se <- errors$std_errors[, k]
  correlation <- errors$blocks[[k]] / tcrossprod(se)
  covariance_root(replace(correlation, is.na(correlation), 0)) * replace(se, is.na(se) | !kept, 0)
}

full_basis <- function(errors, k) {
  kept <- !is.na(errors$coefficients[, k])
  basis <- matrix(0, length(kept), ncol(errors$basis))
  basis[if (nrow(errors$basis) == length(kept)) TRUE else kept, ] <- errors$basis
  basis
}

#' The complete draws of level k, less the estimate; zero for aliased terms
#' @noRd
level_draws <- function(errors, k) {
  b <- errors$coefficients[, k]
  draws <- sweep(errors$draws[, level_span(k, length(b)), drop = FALSE], 2L, b)
  draws[, is.na(b)] <- 0
  complete <- complete.cases(draws)
  if (sum(complete) < 2L) {
    stop_tauline("se", "Too few bootstrap draws estimate every coefficient. Choose another `se`.")
  }
  draws[complete, , drop = FALSE]
}

percentile_bounds <- function(errors, x, estimate, level) {
  if (is.null(errors[["draws"]])) {
    stop_tauline("se", "`type = \"percentile\"` needs bootstrap draws. Use `se = \"boot\"`.")
  }
  bounds <- list(estimate, estimate)
  for (k in seq_len(ncol(estimate))) {
    draws <- level_draws(errors, k)
    position <- 1 + (nrow(draws) - 1) * (1 + c(-level, level)) / 2
    ends <- native_basis_ranked(x, t(draws), as.integer(c(floor(position), ceiling(position))))
    for (side in 1:2) {
      beyond <- position[side] %% 1
      end <- (1 - beyond) * ends[, side] + beyond * ends[, side + 2L]
      bounds[[side]][, k] <- estimate[, k] + end
    }
  }
  bounds
}

# Zhou and Portnoy's interval reads the fit at the levels that are as far from `tau` as the interval
# is long in probability. The default's density is each row's own; quantreg's is their mean.
direct_bounds <- function(fit, errors, x, estimate, spread, level) {
  bounds <- list(estimate, estimate)
  offset <- c(estimate[, 1L] - design_product(x, coef_by_level(fit)[, 1L]))
  refit <- refitter(fit)
  for (k in seq_len(ncol(estimate))) {
    reach <- critical_value(level, errors$df) * spread[, k] * row_densities(errors, x, k)
    tau <- fit[["tau"]][k] + cbind(-reach, reach)
    ends <- offset + quantiles_at(refit, x, pmin(pmax(tau, level_margin), 1 - level_margin))
    for (side in 1:2) bounds[[side]][, k] <- ends[, side]
  }
  bounds
}

row_densities <- function(errors, x, k) {
  if (errors$method == "adaptive") {
    basis <- full_basis(errors, k)
    return(native_basis_norms(x, basis) / native_basis_norms(x, basis %*% errors$breads[[k]]))
  }
  level_extras(errors, k)[["scale"]] %||%
    stop_tauline("se", "`type = \"direct\"` needs a sandwich, such as the default `se`.")
}

most_direct_levels <- 400L

#' Each row's quantile at its own levels, which are rounded to a grid if they are many
#' @param tau Matrix with a row for each row of `x`.
#' @noRd
quantiles_at <- function(refit, x, tau) {
  levels <- sort(unique(c(tau)))
  if (length(levels) > most_direct_levels) {
    levels <- levels[round(seq(1, length(levels), length.out = most_direct_levels))]
  }
  if (length(levels) == 0L) {
    return(tau)
  }
  planes <- refit(tau = levels)
  nearest <- findInterval(tau, (levels[-1L] + levels[-length(levels)]) / 2) + 1L
  total <- 0
  for (j in which(!is.na(planes[, 1L]))) total <- total + x[, j] * planes[j, nearest]
  array(total, dim(tau))
}

# A new response -----------------------------------------------------------------------------------

#' What a prediction interval needs of a model
#' @return A list: `refit`, as `refitter()` gives it; the fit's `own` planes; `at`, a function
#'   of planes and a design that gives their values, with a column for each level. The planes have
#'   `rank` free coefficients, and cover as they should once each tail holds `tail_rows` rows.
#'   It may be `grouped`.
#' @noRd
band_model <- function(fit) UseMethod("band_model")

#' @export
band_model.default <- function(fit) {
  at <- function(planes, rows) design_product(rows$x, planes)
  rank <- max(fit_rank(fit))
  list(refit = refitter(fit), own = coef_by_level(fit), at = at, rank = rank, tail_rows = 2 * rank)
}

response_bounds <- function(fit, rows, estimate, level, conformal, calibration) {
  model <- band_model(fit)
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
