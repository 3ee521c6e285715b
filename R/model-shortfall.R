#' Expected shortfall regression
#'
#' The mean of the response beyond its quantile, as a linear function of the predictors: below the
#' quantile for levels up to 0.5, and above it for higher ones. In finance it is the expected
#' shortfall, or conditional value at risk, with the sign of the response.
#'
#' The quantile \eqn{q} is fitted as by [rq()]. In the lower tail,
#' \eqn{q + \min(y - q, 0) / \tau} then has the shortfall as its mean, and is fitted by least
#' squares. To first order the error of \eqn{q} drops out (He, Tan and Zhou 2023). Both the quantile
#' and the shortfall must be linear, and the tail must have a finite variance.
#'
#' The fit has the methods of an [rq()] fit. Its errors are `se = "sandwich"`, the default, or
#' `se = "boot"`. The sandwich rests on the few rows in the tail, so it is widened by the ratio of
#' t to normal critical values, at the degrees of freedom that an exponential tail would give. Terms
#' with fewer than two, such as a rare dummy, get no interval. `vignette("time-series")` reports the
#' coverage.
#'
#' @inheritParams rq
#' @param formula A model formula.
#' @param tau Numeric vector of levels strictly between 0 and 1, which are sorted and made distinct.
#' @param data A data frame, list or environment, or a survey design.
#' @param ... Not used. Unknown arguments are an error.
#' @return A list of class `"tauline_shortfall"` and `"tauline_fit"`. Its `coefficients`, fitted
#'   values and predictions are those of the shortfall; `quantile` has the coefficients of the
#'   quantile.
#' @references He, X., Tan, K. M. and Zhou, W.-X. (2023). Robust estimation and inference for
#'   expected shortfall regression with many regressors. *Journal of the Royal Statistical Society
#'   B*, 85, 1223-1246.
#' @seealso [rq_caviar()], [quantile_backtest()]
#' @examples
#' gains <- as.data.frame(100 * diff(log(EuStockMarkets)))
#' fit <- rq_shortfall(DAX ~ FTSE, tau = c(0.05, 0.95), data = gains)
#' summary(fit)
#' predict(fit, data.frame(FTSE = -2), interval = "confidence")
#' @export
rq_shortfall <- function(formula, tau = 0.05, data, subset, weights, na.action, contrasts = NULL,
                         ..., offset, cluster = NULL, lag = NULL, counts = FALSE) {
  refuse_dots(...)
  tau <- open_levels(tau)
  call <- match.call()
  frame <- model_frame(call, parent.frame(), formula, if (!missing(data)) data)
  design <- frame_design(frame, call, contrasts)
  found <- solve_shortfall(design$x, design$y, tau, design$weights)
  labels <- if (length(tau) > 1L) level_labels(tau)
  fit <- new_fit(
    design, found$shortfall, tau, "tauline_shortfall",
    quantile = by_level(found$quantile, design$names, labels)
  )
  with_dependence(without_loss(fit), lag, counts)
}

#' @param residuals Matrix: those of the quantiles, with a column for each level.
#' @return The same beyond the quantile, over the tail's probability, and zero elsewhere.
#' @noRd
tail_excess <- function(residuals, tau) {
  side <- rep(ifelse(tau > 0.5, 1 / (1 - tau), -1 / tau), each = nrow(residuals))
  sign(side) * pmax(residuals * side, 0)
}

solve_shortfall <- function(x, y, tau, weights) {
  found <- native_fit(x, y, tau, weights)
  b <- found$coefficients
  free <- !is.na(b[, 1L])
  excess <- tail_excess(found$residuals, tau)
  b[free, ] <- b[free, ] + rows_regression(some_columns(x, free), excess, weights)
  list(quantile = found$coefficients, shortfall = b)
}

#' @export
declared_traits.tauline_shortfall <- function(fit) {
  new_traits(
    list(sandwich = shortfall_errors, boot = refit_errors),
    refit = shortfall_refit, loss = "shortfall", observed = FALSE,
    residuals = function(fit, k) c(quantile_residuals(fit, fit_design(fit), k)),
    notes = function(fit) {
      as.list(paste("The mean", ifelse(fit[["tau"]] > 0.5, "above", "below"), "the quantile."))
    }
  )
}

quantile_residuals <- function(fit, used, k) {
  b <- as.matrix(fit[["quantile"]])[, k, drop = FALSE]
  without_rounding(used$y - design_product(used$x, b), used$y)
}

shortfall_errors <- function(fit, dependence) {
  used <- fit_design(fit, blocks = TRUE)
  linear_sandwich(fit, dependence, "sandwich", used = used, function(design, level, k) {
    beyond <- quantile_residuals(fit, used, k)
    excess <- c(tail_excess(beyond, level$tau))
    score <- level$residuals - c(beyond) + excess
    influence <- smooth_influence(design, score, rep(1, length(score)), dependence)
    axes <- eigen(kurtosis(design, fit[["assign"]] > 0L), symmetric = TRUE)
    df <- min(level$tau, 1 - level$tau) / (3 * axes$values) * any(excess != 0)
    stretch <- qt(0.975, pmax(df, 2)) / qnorm(0.975)
    influence$bread <- axes$vectors %*% (stretch * crossprod(axes$vectors, influence$bread))
    influence$findings <- c(influence$findings, if (any(df < 2)) {
      new_finding(paste(
        "No standard error for {terms}: too few rows lie beyond the quantile.",
        "Use a level nearer 0.5, fewer terms or more data."
      ), "intervals", directions = axes$vectors[, df < 2, drop = FALSE], share = 0.25)
    })
    influence
  })
}

#' A matrix K for which v'K v bounds the sum of (z'v)^4 over the whitened rows z, if v is the
#' direction of a slope or of the mean
#'
#' Satterthwaite's degrees of freedom for influences u are 2 sum(u^2)^2 / sum(u^4). An exponential
#' excess has E e^4 = 6 (E e^2)^2, so they are the tail's share over 3 v'K v: for a mean, a third of
#' the rows in the tail; for a dummy, a third of its own rows there.
#' @param slopes Logical vector: the columns other than the intercept.
#' @noRd
kurtosis <- function(design, slopes) {
  directions <- design$basis[slopes & design$free, , drop = FALSE]
  directions <- directions / sqrt(rowSums(directions^2))
  largest <- 1 / sum(design$squares %||% design$n)
  for (j in seq_len(nrow(directions))) {
    largest <- pmax.int(largest, design_product(design$x, design$basis %*% directions[j, ])^2)
  }
  largest <- rep_len(largest, row_count(design$x))
  rows_gram(design$x, times(largest * (design$weights %||% 1)^2, design$squares), design$basis)
}

shortfall_refit <- function(fit) {
  used <- fit_design(fit)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    found <- solve_shortfall(used$x, used$y, tau, times_weights(used$weights, multipliers))
    # Levels are named only to bound a new response, which takes quantiles.
    if (missing(tau)) found$shortfall else found$quantile
  }
}
