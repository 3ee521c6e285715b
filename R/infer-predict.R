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
#' misses on the other half, each row counting once unless the fit has `counts = TRUE`. The argument
#' `calibration` sets the share held out, or gives a data frame of further rows to use instead. The
#' split is the same on every call.
#'
#' A fit with a bar in its formula has both kinds of prediction interval, for the groups that it
#' has seen, and no confidence interval. In short panels they cover on average over the groups.
#' @name predict.tauline_fit
#' @order 2
NULL

#' What `predict()` returns when it is asked for more than points
#' @param rows The `new_design()` of the rows to predict.
#' @param estimate Matrix with their predictions at each level.
#' @param calibration For a conformal interval: the share of the rows to hold out, or a data frame.
#' @inheritParams predict.tauline_fit
#' @noRd
predict_with_errors <- function(fit, rows, estimate, interval, level, type, se.fit, ..., se = NULL,
                                calibration = NULL) {
  check_interval_type(interval, type, calibration)
  if (type == "percentile") se <- se %||% "boot"
  if (se.fit || interval == "confidence") {
    errors <- fit_covariance(fit, se, ...)
    found <- confidence_bounds(fit, errors, rows, estimate, level, type)
  } else if (!is.null(se) || ...length() > 0L) {
    warn_tauline("argument", "A prediction interval uses no standard errors, nor their options.")
  }
  bounds <- switch(interval,
    prediction = response_bounds(fit, rows, estimate, level, type == "conformal", calibration),
    confidence = found[c("lower", "upper")]
  )
  padded <- function(values) napredict(rows$na.action, values)
  result <- if (is.null(bounds)) {
    drop_level(padded(estimate))
  } else {
    interval_array(padded(estimate), lapply(bounds, padded))
  }
  if (se.fit) list(fit = result, se.fit = drop_level(padded(found$se)), df = errors$df) else result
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

#' @return A list of matrices like `estimate`: `se`, `lower` and `upper`.
#' @noRd
confidence_bounds <- function(fit, errors, rows, estimate, level, type) {
  se <- lower <- upper <- estimate
  jacobian <- traits(fit)$jacobian
  for (k in seq_len(ncol(estimate))) {
    x <- if (is.null(jacobian)) rows$x else jacobian(fit, rows, k)
    own <- errors$levels[[k]]
    found <- linear_errors(own, x, errors$strict)
    se[, k] <- replace(found$se, is.na(found$se) | is.na(estimate[, k]), NA)
    reach <- if (type == "percentile") {
      bootstrap_reach(errors, x, k, level)
    } else if (type == "direct") {
      direct_reach(fit, errors, x, k, critical_value(level, errors$df) * se[, k])
    } else if (NROW(own$moves) == ncol(x)) {
      percentile_reach(x, own$moves, level)
    } else {
      outer(se[, k], c(-1, 1) * critical_value(level, errors$df))
    }
    reach[found$withheld, ] <- NA
    lower[, k] <- estimate[, k] + reach[, 1L]
    upper[, k] <- estimate[, k] + reach[, 2L]
  }
  list(se = se, lower = lower, upper = upper)
}

# The quantiles of the draws' predictions, interpolated as quantile() does.
bootstrap_reach <- function(errors, x, k, level) {
  if (is.null(errors[["draws"]])) {
    stop_tauline("se", "`type = \"percentile\"` needs bootstrap draws. Use `se = \"boot\"`.")
  }
  moves <- level_moves(errors$draws, errors$coefficients, k) %||%
    stop_tauline("se", "Too few bootstrap draws estimate every coefficient. Choose another `se`.")
  position <- 1 + (ncol(moves) - 1) * (1 + c(-level, level)) / 2
  ends <- native_basis_ranked(x, moves, as.integer(c(floor(position), ceiling(position))))
  beyond <- rep(position %% 1, each = nrow(x))
  (1 - beyond) * ends[, 1:2, drop = FALSE] + beyond * ends[, 3:4, drop = FALSE]
}

# Zhou and Portnoy's interval reads the fit at the levels that are as far from `tau` as the interval
# is long in probability. The default's density is each row's own; quantreg's is their mean.
direct_reach <- function(fit, errors, x, k, reach) {
  own <- errors$levels[[k]]
  if (is.null(own$extras) || !traits(fit)$linear) {
    stop_tauline("se", "`type = \"direct\"` needs a linear fit, and a sandwich as its `se`.")
  }
  density <- if (errors$strict) rows_norms(x, own$map) / rows_norms(x, own$side)
  tau <- fit[["tau"]][k] + outer(reach * (density %||% own$extras()$scale), c(-1, 1))
  ends <- quantiles_at(refitter(fit), x, pmin(pmax(tau, level_margin), 1 - level_margin))
  ends - c(design_product(x, errors$coefficients[, k]))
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
