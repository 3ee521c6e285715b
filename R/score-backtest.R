#' Backtest quantile forecasts
#'
#' Tests forecasts of a quantile, such as a value at risk, against what then happened. A *hit* is
#' an outcome beyond its forecast: below it for levels up to 0.5, and above it for higher ones. If
#' the forecasts are right, hits come at the stated rate and cannot be foreseen.
#'
#' | Test | Asks whether |
#' |---|---|
#' | coverage (Kupiec 1995) | the share of hits is right |
#' | independence (Christoffersen 1998) | a hit is as likely after a hit as after none |
#' | conditional coverage | both hold |
#' | dynamic quantile (Engle and Manganelli 2004) | the forecast and past hits predict no hit |
#'
#' The first three are likelihood ratios. Their chi-squared limits need enough hits in a row, so if
#' fewer than five such pairs are expected, the p-values come from 999 simulated series of hits,
#' which for independence are the observed hits in a random order. They are the same on every call.
#' The tests assume one-step forecasts of a continuous outcome, made without seeing it; fitted
#' values flatter a model.
#'
#' @param y Numeric vector, or `ts` or `zoo` series: the outcomes, in order of time.
#' @param q Their forecast quantiles, with a column for each level; or one number for each level.
#'   Two series are lined up by their times. Values may be missing at the ends; a gap is an error.
#' @param tau Numeric vector of levels strictly between 0 and 1, in the order of the columns of `q`.
#' @param lags Whole number: the past hits in the dynamic quantile test.
#' @param nsim `NULL` for the rule above, or a whole number of simulated series; 0 gives the
#'   chi-squared p-values.
#' @return A data frame of class `"tauline_backtest"` with a row for each level and test: `tau`,
#'   `test`, `statistic`, `df`, `p.value`, the periods `n`, the `hits`, the number `expected`, and
#'   `nsim`. `tidy()` gives the same as a tibble.
#' @references Kupiec, P. H. (1995). Techniques for verifying the accuracy of risk measurement
#'   models. *Journal of Derivatives*, 3(2), 73-84.
#'
#'   Christoffersen, P. F. (1998). Evaluating interval forecasts. *International Economic Review*,
#'   39, 841-862.
#' @seealso [rq_caviar()], [rq_by()] for rolling forecasts, and [pinball_loss()] to rank forecasts.
#' @examples
#' gain <- 100 * diff(log(EuStockMarkets[, "DAX"]))
#' rolling <- rq_by(gain ~ 1, 0.05, window = 250)
#' quantile_backtest(gain, predict(rolling), 0.05)
#' @export
quantile_backtest <- function(y, q, tau, lags = 4, nsim = NULL) {
  if (missing(tau)) stop_tauline("tau", "`tau` is missing. Give the level that `q` forecasts.")
  tau <- check_levels(tau, open = TRUE)
  lags <- check_count(lags, 1L, 100L)
  values <- backtest_values(y, q, tau, 2L * lags + 10L)
  tables <- lapply(seq_along(tau), function(k) {
    backtest_level(values[, 1L], values[, k + 1L], tau[k], lags, nsim)
  })
  structure(do.call(rbind, tables), class = c("tauline_backtest", "data.frame"))
}

#' @return Matrix of consecutive periods: the outcome, and then the forecast at each level.
#' @noRd
backtest_values <- function(y, q, tau, fewest) {
  outcomes <- series_columns(y, "y")
  if (ncol(outcomes$values) != 1L) stop_argument(y, "y", "one series")
  n <- nrow(outcomes$values)
  if (inherits(y, c("ts", "zoo")) && inherits(q, c("ts", "zoo"))) {
    forecasts <- series_columns(q, "q")
    key <- function(series) round(as.double(series$time), 6L)
    q <- forecasts$values[match(key(outcomes), key(forecasts)), , drop = FALSE]
  }
  q <- as.matrix(as_predictions(q, n, tau, "q"))
  values <- cbind(outcomes$values, q[rep_len(seq_len(nrow(q)), n), , drop = FALSE])
  values[unbroken_rows(values, outcomes$time, c("y", "q"), fewest), , drop = FALSE]
}

backtest_level <- function(y, q, tau, lags, nsim) {
  n <- length(y)
  rate <- min(tau, 1 - tau)
  nsim <- check_count(nsim %||% if (n * rate^2 < 5) 999L else 0L, 0L, name = "nsim")
  hits <- which(if (tau > 0.5) y > q else y < q)
  dynamic <- dynamic_quantile_test(q, rate, lags)
  statistics <- function(hits) c(markov_ratios(hits, n, rate), dynamic(hits)$statistic)
  found <- statistics(hits)
  df <- c(1L, 1L, 2L, dynamic(hits)$df)
  p <- pchisq(found, df, lower.tail = FALSE)
  if (nsim > 0L) {
    simulated <- function(draw) simplify2array(lapply_with_progress(seq_len(nsim), draw))
    drawn <- with_private_stream(rbind(
      simulated(function(i) statistics(sample.int(n, stats::rbinom(1L, n, rate)))),
      # Independence holds at any rate, so its series have as many hits as were seen.
      simulated(function(i) markov_ratios(sample.int(n, length(hits)), n, rate)[2L])
    ))
    p <- (1 + rowSums(drawn[c(1L, 5L, 3L, 4L), , drop = FALSE] >= found * (1 - 1e-9))) / (1 + nsim)
  }
  data.frame(
    tau, test = c("coverage", "independence", "conditional coverage", "dynamic quantile"),
    statistic = found, df, p.value = p, n, hits = length(hits), expected = n * rate, nsim
  )
}

#' The likelihood ratios of coverage, of independence, and of both
#' @param hits Integer vector: the periods with a hit.
#' @noRd
markov_ratios <- function(hits, n, rate) {
  ratio <- function(seen, expected) max(2 * sum((seen * log(seen / expected))[seen > 0]), 0)
  coverage <- ratio(c(length(hits), n - length(hits)), n * c(rate, 1 - rate))
  before <- sum(hits < n)
  after <- sum(hits > 1L)
  both <- sum((hits + 1L) %in% hits)
  seen <- c(both, after - both, before - both, n - 1 - before - after + both)
  expected <- outer(c(before, n - 1 - before), c(after, n - 1 - after)) / (n - 1)
  independence <- ratio(seen, c(expected))
  c(coverage, independence, coverage + independence)
}

#' h'Z (Z'Z)^-1 Z'h / (rate (1 - rate)), where h is the hit less its rate and Z = (1, q, past hits)
#' @return A function of the periods with a hit, which reads only the rows that follow those.
#' @noRd
dynamic_quantile_test <- function(q, rate, lags) {
  n <- length(q)
  used <- q[-seq_len(lags)]
  fixed <- cbind(1, if (any(used != used[1L])) (q - mean(used)) / sd(used) else numeric(n))
  totals <- crossprod(fixed[-seq_len(lags), ])
  function(hits) {
    rows <- unique(rep(hits, each = lags + 1L) + 0:lags)
    rows <- rows[rows > lags & rows <= n]
    past <- matrix(outer(rows, c(seq_len(lags), 0L), `-`) %in% hits, ncol = lags + 1L)
    gram <- crossprod(cbind(fixed[rows, , drop = FALSE], past))
    gram[1:2, 1:2] <- totals
    now <- ncol(gram)
    moments <- gram[-now, now] - rate * gram[-now, 1L]
    factored <- qr(gram[-now, -now])
    explained <- sum(moments * qr.coef(factored, moments), na.rm = TRUE)
    list(statistic = explained / (rate * (1 - rate)), df = factored$rank)
  }
}

#' @export
print.tauline_backtest <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  read <- c("tau", "test", "statistic", "df", "p.value", "n", "hits", "expected", "nsim")
  if (!all(read %in% names(x))) {
    return(NextMethod())
  }
  for (rows in split(as.data.frame(x), match(x$tau, x$tau))) {
    cat(
      "Backtest of the ", percent_labels(rows$tau[1L]), " quantile: ", rows$hits[1L], " hits in ",
      rows$n[1L], " periods, ", format(rows$expected[1L], digits = digits), " expected\n",
      sep = ""
    )
    rows$p.value <- format.pval(rows$p.value, digits)
    rownames(rows) <- make.unique(rows$test)
    print(rows[c("statistic", "df", "p.value")], digits = digits, ...)
    if (rows$nsim[1L] > 0L) cat("P-values from", rows$nsim[1L], "simulated series.\n")
  }
  invisible(x)
}

#' @exportS3Method generics::tidy
tidy.tauline_backtest <- function(x, ...) as_tidy(as.list(x))
