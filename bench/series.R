# Spectra, CAViaR, expected shortfall and backtests.
#   Rscript bench/series.R speed       times beside the peers (quantspec and esreg, from CRAN)
#   Rscript bench/series.R coverage    how often 95% intervals hold the truth, and 5% tests reject
source("bench/common.R")
parts <- if (length(commandArgs(TRUE)) > 0L) commandArgs(TRUE) else c("speed", "coverage")
reps <- as.integer(Sys.getenv("REPS", "400"))

# Returns whose spread follows `0.05 + persistence * spread + news * |y|`.
volatile <- function(n, persistence = 0.85, news = 0.12, shock = rnorm) {
  y <- shock(n + 200)
  spread <- 1
  for (t in seq_along(y)) {
    y[t] <- spread * y[t]
    spread <- 0.05 + persistence * spread + news * abs(y[t])
  }
  y[-(1:200)]
}

autoregression <- function(n, ar) c(arima.sim(list(ar = ar), n, n.start = 200))

# Speed -------------------------------------------------------------------------------------------

# The usual way to fit CAViaR: Nelder and Mead's search from ten random starts.
searched_caviar <- function(y, tau) {
  n <- length(y)
  first <- quantile(y[1:300], tau)
  loss <- function(b) {
    r <- y[-1] - stats::filter(b[1] + b[2] * abs(y[-n]), b[3], "recursive", init = first)
    min(1e9, sum(r * (tau - (r < 0))), na.rm = TRUE)
  }
  min(replicate(10, optim(runif(3) * c(-1, -1, 1), loss)$value))
}

if ("speed" %in% parts) {
  set.seed(1)
  y <- autoregression(2048, 0.5)
  returns <- volatile(5000)
  d <- transform(data.frame(x = rchisq(5e4, 1)), y = (1 + x / 2) * rnorm(5e4) - x)
  periodogram <- function(tau, type) quantspec::quantilePG(y, levels.1 = tau, type = type)
  report("series", rbind(
    race(
      "periodogram, 2048 values, 3 levels", function() rq_spectrum(y, 1:3 / 4),
      list(quantspec = function() periodogram(1:3 / 4, "qr"))
    ),
    race(
      "smoothed copula spectrum, 19 levels", function() rq_spectrum(y, 1:19 / 20, "copula"),
      list(quantspec = function() quantspec::smoothedPG(periodogram(1:19 / 20, "clipped")))
    ),
    race(
      "CAViaR, 5000 values", function() rq_caviar(returns),
      list(optim = function() searched_caviar(returns, 0.05))
    ),
    race(
      "shortfall with errors, 50000 rows", function() summary(rq_shortfall(y ~ x, 0.05, d)),
      list(esreg = function() esreg::esreg(y ~ x, data = d, alpha = 0.05))
    )
  ))
}

# Coverage ----------------------------------------------------------------------------------------

#' @param holds Function that draws a sample, and gives flags: is the truth held? `NA` if withheld.
#' @param terms Integer: the flags of a sample, to report the worst rather than their mean.
study <- function(case, holds, count = reps, terms = 1L) {
  set.seed(1)
  held <- matrix(unlist(replicate(count, holds(), simplify = FALSE)), terms)
  coverage <- min(rowMeans(held, na.rm = TRUE))
  data.frame(case, coverage = round(coverage, 3), withheld = round(mean(is.na(held)), 3))
}

inside <- function(truth, ends) unname(ends[1] <= truth & truth <= ends[2])

shortfall_study <- function(n, tau, df = Inf, predictor = runif, others = 0, groups = NULL) {
  q <- qt(tau, df)
  truth <- -dt(q, df) / tau * (1 + q^2 / df) / (1 - 1 / df) / 2
  case <- sprintf(
    "shortfall: n %d, tau %g, t(%g) errors, %s, %d terms%s", n, tau, df,
    deparse(substitute(predictor)), others + 2, if (is.null(groups)) "" else ", clusters"
  )
  study(case, function() {
    d <- data.frame(x = predictor(n), matrix(rnorm(n * others), n))
    id <- if (!is.null(groups)) rep_len(seq_len(groups), n)
    e <- if (is.null(id)) rt(n, df) else (rnorm(groups)[id] + rnorm(n)) / sqrt(2)
    d$y <- (1 + d$x / 2) * e
    inside(truth, confint(rq_shortfall(y ~ ., tau, d, cluster = id))["x", ])
  })
}

# The coverage is that of the worst coefficient.
caviar_study <- function(n, tau, persistence, news, form = "absolute", df = Inf) {
  case <- sprintf(
    "CAViaR: n %d, tau %g, t(%g) shocks, persistence %g, news %g, %s",
    n, tau, df, persistence, news, form
  )
  truth <- c(qt(tau, df) * c(0.05, news, if (form == "asymmetric") news), persistence)
  study(case, count = if (n > 1000) reps %/% 2L else reps, terms = length(truth), function() {
    ends <- confint(rq_caviar(volatile(n, persistence, news, function(n) rt(n, df)), tau, form))
    ends[, 1] <= truth & truth <= ends[, 2]
  })
}

# The copula spectrum of a Gaussian autoregression, from the covariances of its indicators.
copula_truth <- function(frequency, tau, ar) {
  covariance <- function(r) {
    integrate(function(s) exp(-qnorm(tau)^2 / (1 + s)) / sqrt(1 - s^2), 0, r)$value / (2 * pi)
  }
  waves <- cospi(2 * outer(frequency, 1:100))
  c(tau * (1 - tau) + 2 * waves %*% vapply(ar^(1:100), covariance, 0)) / (2 * pi)
}

spectrum_study <- function(n, tau, ar, type) {
  truth <- copula_truth(seq_len(n %/% 2) / n, tau, ar)
  if (type == "regression") truth <- truth * 2 * pi / dnorm(qnorm(tau))^2 / (1 - ar^2)
  case <- sprintf("%s spectrum: n %d, tau %g, AR %g", type, n, tau, ar)
  study(case, count = reps %/% 4L, function() {
    found <- rq_spectrum(if (ar == 0) rnorm(n) else autoregression(n, ar), tau, type)
    found$lower <= truth & truth <= found$upper
  })
}

# At the median, the indicators of two normals have the correlation 2 asin(r) / pi.
coherence_study <- function(n, r, type) {
  study(sprintf("%s coherence: n %d, correlation %g", type, n, r), count = reps %/% 4L, function() {
    y <- matrix(rnorm(2 * n), n) %*% chol(matrix(c(1, r, r, 1), 2))
    found <- cross_spectrum(rq_spectrum(y, 0.5, type), tau = 0.5)
    found$lower <= (2 * asin(r) / pi)^2 & (2 * asin(r) / pi)^2 <= found$upper
  })
}

backtest_study <- function(n, tau, nsim) {
  case <- sprintf("dynamic quantile test accepts: n %d, tau %g, nsim %d", n, tau, nsim)
  study(case, function() {
    spread <- exp(autoregression(n, 0.95) / 10)
    quantile_backtest(spread * rnorm(n), spread * qnorm(tau), tau, nsim = nsim)$p.value[4] > 0.05
  })
}

if ("coverage" %in% parts) {
  lognormal <- function(n) rlnorm(n, 0, 0.7)
  rare <- function(n) rbinom(n, 1, 0.08)
  spectra <- expand.grid(
    n = c(256, 2048), tau = c(0.05, 0.5), ar = c(0, 0.8), type = c("regression", "copula"),
    stringsAsFactors = FALSE
  )
  report("series-coverage", rbind(
    shortfall_study(250, 0.1), shortfall_study(1000, 0.025), shortfall_study(1000, 0.05, 4),
    shortfall_study(2000, 0.05, 3), shortfall_study(2000, 0.05, predictor = rexp),
    shortfall_study(1000, 0.1, others = 8), shortfall_study(2000, 0.05, groups = 50),
    shortfall_study(3000, 0.1, predictor = lognormal), shortfall_study(1000, 0.1, predictor = rare),
    caviar_study(750, 0.01, 0.8, 0.15, df = 6), caviar_study(300, 0.05, 0.7, 0.25, df = 5),
    caviar_study(500, 0.05, 0.85, 0.12), caviar_study(1000, 0.05, 0.85, 0.12),
    caviar_study(2000, 0.01, 0.9, 0.08, df = 5), caviar_study(2000, 0.05, 0.5, 0.3),
    caviar_study(2000, 0.05, 0.93, 0.07, "asymmetric"), caviar_study(2000, 0.1, 0.7, 0.05),
    do.call(rbind, .mapply(spectrum_study, spectra, NULL)),
    coherence_study(512, 0, "copula"), coherence_study(512, 0.8, "copula"),
    coherence_study(512, 0.8, "regression"),
    backtest_study(2000, 0.05, 0), backtest_study(500, 0.01, 0), backtest_study(500, 0.01, 39)
  ))
}
