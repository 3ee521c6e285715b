#' Composite quantile regression
#'
#' Fits several levels with one set of slopes and an intercept for each, by minimising the weighted
#' sum of their losses (Koenker 1984; Zou and Yuan 2008). When the predictors only shift the
#' response, the slopes are nearly as precise as least squares under normal errors, and far more
#' precise under heavy tails.
#'
#' @inheritParams rq
#' @param tau,taus Numeric vector of levels.
#' @param tau_weights Numeric vector: the weight of each level. The default is equal weights.
#' @param weights For `rq_composite()`, the rows' weights as in [rq()]. For `rq.fit.hogg()`, the
#'   levels' weights.
#' @param R,r Optional constraints \eqn{R b \ge r}, where b is the intercepts and then the slopes.
#' @param x Numeric matrix of predictors, without an intercept.
#' @param y Numeric vector: the response.
#' @param beta,eps As in [rq.fit.fnc()]: neither changes the fit, which is exact.
#' @return `rq_composite()` gives a fit with the usual methods, whose slopes are the same at every
#'   level. `rq.fit.hogg()` gives a list of `coefficients` (the intercepts, then the slopes), `rho`
#'   (the weighted loss), `nit` and `flag`, which is 0.
#' @seealso [qrisk()]
#' @examples
#' fit <- rq_composite(stack.loss ~ ., tau = 1:3 / 4, data = stackloss)
#' fit
#' summary(fit)[[2]]
#'
#' rq.fit.hogg(as.matrix(stackloss[1:3]), stack.loss)$coefficients
#' @export
rq_composite <- function(formula, tau = 1:9 / 10, data, subset, weights, na.action,
                         tau_weights = NULL, R = NULL, r = NULL, contrasts = NULL) {
  levels <- fit_levels(tau)
  tau_weights <- check_level_weights(tau_weights, tau, levels)
  design <- model_design(match.call(), parent.frame(), formula, if (!missing(data)) data)
  if (attr(design$terms, "intercept") == 0L) {
    stop_tauline("formula", "`formula` must keep its intercept: each level has its own.")
  }
  names <- c(level_labels(levels), design$names[-1L])
  constraints <- if (asks_constraints(R = R, r = r)) check_constraints(R, r, length(names), names)
  found <- composite_by_level(design, levels, tau_weights, constraints)
  solved_fit(
    design, found, levels, c("tauline_composite", rq_classes(levels)),
    method = "br", tau_weights = tau_weights, constraints = constraints
  )
}

composite_by_level <- function(design, tau, tau_weights, constraints) {
  m <- seq_along(tau)
  weights <- outer(design$weights %||% rep(1, length(design$y)), tau_weights)
  found <- solve_composite(design$x[, -1L, drop = FALSE], design$y, tau, weights, constraints)
  slopes <- matrix(found$coefficients[-m], ncol(design$x) - 1L, length(m))
  list(coefficients = rbind(found$coefficients[m], slopes), residuals = found$residuals)
}

#' @rdname rq_composite
#' @export
rq.fit.hogg <- function(x, y, taus = c(0.1, 0.3, 0.5), weights = c(0.7, 0.2, 0.1), R = NULL,
                        r = NULL, beta = NULL, eps = NULL) {
  given_options(beta = beta, eps = eps)
  x <- check_design_matrix(x)
  y <- check_response_vector(y, nrow(x))
  taus <- check_levels(taus, open = TRUE)
  weights <- check_level_weights(weights, seq_along(taus), taus, "weights")
  if (!all_finite(x, y)) stop_not_finite_entry(list(y = y, x = x))
  constraints <- if (asks_constraints(R = R, r = r)) check_constraints(R, r, length(taus) + ncol(x))
  found <- solve_composite(x, y, taus, outer(rep(1, nrow(x)), weights), constraints)
  list(coefficients = found$coefficients, rho = found$loss, nit = found$iterations, flag = 0L)
}

#' @param weights Double matrix, rows by levels.
#' @return `native_solve()`'s list, with the residuals as a matrix of the same shape.
#' @noRd
solve_composite <- function(x, y, tau, weights, constraints) {
  n <- nrow(x)
  m <- length(tau)
  extra <- length(constraints$bounds)
  stacked <- within_memory(n * m + extra, c(levels = m, predictors = ncol(x)), {
    matrix(0, n * m + extra, m + ncol(x))
  })
  for (k in seq_len(m)) {
    stacked[n * (k - 1L) + seq_len(n), k] <- 1
    stacked[n * (k - 1L) + seq_len(n), m + seq_len(ncol(x))] <- x
  }
  if (extra > 0L) stacked[n * m + seq_len(extra), ] <- as_dense(constraints$rows)
  slopes <- bind_slopes(row_slopes(rep(tau, each = n), c(weights)), floor_slopes(extra))
  found <- native_solve(stacked, c(rep(y, m), constraints$bounds), slopes$lo, slopes$hi)
  found$residuals <- matrix(found$residuals[seq_len(n * m)], n)
  found
}

# Portfolios ---------------------------------------------------------------------------------------

#' Portfolios of least risk at a given mean return
#'
#' `qrisk()` minimises a Choquet risk (Bassett, Koenker and Kordas 2004): the sum, with weights `w`,
#' of the expected losses in the worst shares `alpha` of outcomes. `srisk()` minimises the variance.
#' The holdings sum to 1 and have the mean return `mu` exactly.
#'
#' quantreg's `qrisk()` minimises the risk with the weights `w * alpha` instead; pass those to
#' reproduce its holdings.
#'
#' @param x Numeric matrix of returns, with a column for each asset.
#' @param alpha Numeric vector of tail shares, between 0 and 1. `srisk()` does not use it.
#' @param w Numeric vector: their weights.
#' @param mu Number: the mean return.
#' @param R,r Optional constraints \eqn{R h \ge r} on the holdings h. `R` has a column for every
#'   asset, or for all but the first.
#' @param lambda Accepted with a warning: the mean is imposed exactly, not by a penalty.
#' @param eps Number: a tolerance for the mean, which is always met.
#' @return A list: the holdings `pihat` and their mean return `muhat`. `qrisk()` adds `qrisk`, the
#'   weighted mean return in the tails, and `shortfall`, its negative, which is the risk. `srisk()`
#'   adds the standard deviation `sigma`.
#' @examples
#' returns <- diff(log(EuStockMarkets))
#' qrisk(returns, alpha = 0.05, w = 1, mu = 6e-4, R = diag(4), r = 0)
#' srisk(returns, mu = 6e-4)
#' @export
qrisk <- function(x, alpha = c(0.1, 0.3), w = c(0.7, 0.3), mu = 0.07, R = NULL, r = NULL,
                  lambda = NULL) {
  warn_idle(list(lambda = lambda), "the mean return is imposed exactly")
  assets <- check_assets(x, mu)
  alpha <- check_levels(alpha, open = TRUE)
  w <- check_level_weights(w, seq_along(alpha), alpha, "w")
  rows <- rbind(assets$gains, -assets$gains)
  bounds <- c(assets$needed, -assets$needed)
  if (asks_constraints(R = R, r = r)) {
    limits <- holding_limits(R, r, ncol(assets$x))
    rows <- rbind(rows, limits$rows)
    bounds <- c(bounds, limits$bounds)
  }
  rows <- matrix_entries(cbind(matrix(0, nrow(rows), length(alpha)), rows))
  found <- solve_composite(
    assets$swaps, assets$x[, 1L], alpha, outer(rep(1, nrow(assets$x)), w / alpha),
    list(rows = rows, bounds = bounds)
  )
  chosen <- portfolio(assets$x, found$coefficients[-seq_along(alpha)])
  risk <- found$loss / nrow(assets$x) - sum(w) * chosen$muhat
  c(chosen, list(qrisk = -risk, shortfall = risk))
}

#' @rdname qrisk
#' @export
srisk <- function(x, mu = 0.07, lambda = NULL, alpha = NULL, eps = NULL) {
  warn_idle(list(lambda = lambda), "the mean return is imposed exactly")
  warn_idle(list(alpha = alpha), "the variance has no tail share")
  given_options(eps = eps)
  assets <- check_assets(x, mu)
  # The asset whose mean differs most from the first's meets the target; the others are free.
  lead <- which.max(abs(assets$gains))
  per_gain <- if (assets$gains[lead] == 0) 0 else 1 / assets$gains[lead]
  others <- assets$swaps - outer(assets$swaps[, lead], assets$gains * per_gain)
  others[, lead] <- 0
  base <- assets$x[, 1L] - assets$swaps[, lead] * assets$needed * per_gain
  held <- qr.coef(qr(others, tol = 1e-11), base - mu)
  held[is.na(held)] <- 0
  held[lead] <- (assets$needed - sum(assets$gains * held)) * per_gain
  chosen <- portfolio(assets$x, held)
  c(chosen, list(sigma = sd(assets$x %*% chosen$pihat)))
}

#' @return A list: the returns `x`; the `swaps`, by which holding each other asset in place of the
#'   first lowers them; the mean `gains` from that; and the gain that is `needed`.
#' @noRd
check_assets <- function(x, mu) {
  x <- check_design_matrix(x)
  mu <- check_number(mu)
  if (!all_finite(x)) stop_not_finite_entry(list(x = x))
  if (ncol(x) < 2L) stop_tauline("data", "`x` has one column, but a portfolio needs two assets.")
  swaps <- unname(x[, 1L] - x[, -1L, drop = FALSE])
  gaps <- c(mu - mean(x[, 1L]), -colMeans(swaps))
  gaps[abs(gaps) <= 1e-14 * mean(abs(x))] <- 0
  if (all(gaps[-1L] == 0) && gaps[1L] != 0) {
    stop_tauline(
      "infeasible", "`mu` is ", mu, ", which is infeasible: every asset has the mean return ",
      signif(mean(x), 6L), "."
    )
  }
  list(x = x, swaps = swaps, gains = gaps[-1L], needed = gaps[1L])
}

# The first asset's holding is 1 less the others'.
holding_limits <- function(R, r, assets) {
  width <- if (is.null(dim(R))) length(R) else ncol(R)
  limits <- check_constraints(R, r, if (width == assets - 1L) width else assets)
  rows <- as_dense(limits$rows)
  if (width < assets) rows <- cbind(0, rows)
  list(rows = rows[, -1L, drop = FALSE] - rows[, 1L], bounds = limits$bounds - rows[, 1L])
}

portfolio <- function(x, others) {
  others[is.na(others)] <- 0
  holdings <- `names<-`(c(1 - sum(others), others), colnames(x))
  list(pihat = holdings, muhat = sum(colMeans(x) * holdings))
}
