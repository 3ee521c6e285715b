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
  limits <- list(rows = cbind(matrix(0, nrow(rows), length(alpha)), rows), bounds = bounds)
  found <- native_fit_stack(assets$swaps, assets$first, alpha, NULL, w / alpha, TRUE, limits)
  chosen <- portfolio(assets, found$coefficients[-seq_along(alpha)])
  risk <- found$loss / nrow(assets$x) - sum(w) * chosen$muhat
  c(chosen, list(qrisk = -risk, shortfall = risk))
}

#' @rdname qrisk
#' @export
srisk <- function(x, mu = 0.07, lambda = NULL, alpha = NULL, eps = NULL) {
  warn_idle(list(lambda = lambda), "the mean return is imposed exactly")
  warn_idle(list(alpha = alpha), "the variance has no tail share")
  ignore_tuning(eps)
  assets <- check_assets(x, mu)
  # The asset whose mean differs most from the first's meets the target; the others are free.
  lead <- which.max(abs(assets$gains))
  per_gain <- if (assets$gains[lead] == 0) 0 else 1 / assets$gains[lead]
  free <- diag(length(assets$gains))
  free[lead, ] <- free[lead, ] - assets$gains * per_gain
  free <- free[, per_gain == 0 | seq_len(ncol(free)) != lead, drop = FALSE]
  held <- replace(numeric(nrow(free)), lead, assets$needed * per_gain)
  if (ncol(free) > 0L) {
    left <- assets$first - mu - c(design_product(assets$swaps, held))
    moves <- native_expectiles(design_product(assets$swaps, free), left, 0.5, NULL, FALSE)
    held <- held + c(free %*% replace(moves$coefficients, is.na(moves$coefficients), 0))
  }
  chosen <- portfolio(assets, held)
  c(chosen, list(sigma = sd(design_product(assets$x, chosen$pihat))))
}

#' @return A list: the returns `x`, their `means` and their `first` column; the `swaps`, by which
#'   holding each other asset in place of the first lowers them; the mean `gains` from that; and
#'   the gain that is `needed`.
#' @noRd
check_assets <- function(x, mu) {
  x <- check_design_matrix(x)
  mu <- check_number(mu)
  if (!all_finite(x)) stop_not_finite_entry(list(x = x))
  if (ncol(x) < 2L) stop_tauline("data", "`x` has one column, but a portfolio needs two assets.")
  first <- unname(x[, 1L])
  swaps <- unname(first - x[, -1L, drop = FALSE])
  means <- colMeans(x)
  gaps <- c(mu - means[[1L]], -colMeans(swaps))
  gaps[abs(gaps) <= 1e-14 * sqrt(sum(native_column_squares(x)) / length(x))] <- 0
  if (all(gaps[-1L] == 0) && gaps[1L] != 0) {
    stop_tauline(
      "infeasible", "`mu` is ", mu, ", which is infeasible: every asset has the mean return ",
      signif(mean(x), 6L), "."
    )
  }
  list(x = x, first = first, swaps = swaps, means = means, gains = gaps[-1L], needed = gaps[1L])
}

# The first asset's holding is 1 less the others'.
holding_limits <- function(R, r, assets) {
  width <- if (is.null(dim(R))) length(R) else ncol(R)
  limits <- check_constraints(R, r, if (width == assets - 1L) width else assets)
  rows <- as_dense(limits$rows)
  if (width < assets) rows <- cbind(0, rows)
  list(rows = rows[, -1L, drop = FALSE] - rows[, 1L], bounds = limits$bounds - rows[, 1L])
}

portfolio <- function(assets, others) {
  others[is.na(others)] <- 0
  holdings <- `names<-`(c(1 - sum(others), others), colnames(assets$x))
  list(pihat = holdings, muhat = sum(assets$means * holdings))
}
