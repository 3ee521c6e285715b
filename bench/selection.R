# Paths, subsets, expectiles and smoothing: time beside the peers, and memory.
# Name some of the parts to run only those: paths, others, large.
source("bench/common.R")
parts <- if (length(commandArgs(TRUE)) > 0) commandArgs(TRUE) else c("paths", "others", "large")
set.seed(1)

draw <- function(n, p, signals = 5, correlation = 0) {
  x <- sqrt(1 - correlation) * rnorm(n * p) + sqrt(correlation) * rnorm(n)
  dim(x) <- c(n, p)
  list(x = x, y = drop(x[, seq_len(signals)] %*% rep(2, signals)) + rt(n, 3))
}

# `excess` is the most by which hqreg's objective passes ours, as a share; `least` is the least.
path_race <- function(n, p, ratio, correlation = 0) {
  d <- draw(n, p, correlation = correlation)
  x <- scale(d$x) * sqrt(n / (n - 1))
  lambda <- rq_path(x, d$y, nlambda = 1)$lambda * ratio^seq(0, 1, length.out = 50)
  found <- new.env()
  row <- race(
    sprintf("lasso %d x %d, correlation %g, to %g of lambda", n, p, correlation, ratio),
    function() found$ours <- coef(rq_path(x, d$y, lambda = lambda)),
    list(hqreg = function() found$peer <- coef(hqreg::hqreg(x, d$y, "quantile", lambda = lambda)))
  )
  objective <- function(b) {
    colMeans(abs(d$y - cbind(1, x) %*% b)) / 2 + lambda * colSums(abs(b[-1, ]))
  }
  excess <- objective(found$peer) / objective(found$ours) - 1
  cbind(row, excess = signif(max(excess), 2), least = signif(min(excess), 2))
}

if ("paths" %in% parts) {
  report("selection-paths", rbind(
    path_race(100, 50, 0.05), path_race(500, 2000, 0.2), path_race(500, 2000, 0.1, 0.5),
    path_race(500, 20000, 0.3), path_race(20000, 100, 0.2), path_race(2000, 200, 0.01),
    path_race(5000, 100, 0.01), path_race(5000, 1000, 0.05)
  ))
}

if ("others" %in% parts) {
  wide <- draw(1e5, 99)
  design <- cbind(1, wide$x)
  small <- draw(2000, 9)
  tall <- with(draw(1e6, 19), data.frame(y, x))
  report("selection-others", rbind(
    race(
      "smoothed 1e5 x 100", function() rq.fit.conquer(design, wide$y, 0.7),
      list(conquer = function() conquer::conquer(wide$x, wide$y, 0.7))
    ),
    race(
      "smoothed 2000 x 10, 200 draws",
      function() rq.fit.conquer(cbind(1, small$x), small$y, ci = TRUE),
      list(conquer = function() conquer::conquer(small$x, small$y, ci = "bootstrap", B = 200))
    ),
    race(
      "expectile 1e6 x 20", function() expectile_reg(y ~ ., 0.9, tall),
      list(lm = function() lm(y ~ ., tall))
    )
  ))
}

measure <- function(name, d, f) {
  force(d)
  megabytes <- peak_megabytes(first <- system.time(fit <- f(d))[["elapsed"]])
  data.frame(
    case = name, seconds = signif(first, 2), peak_mb = round(megabytes),
    x_mb = round(8 * length(d$x) / 2^20), slopes = max(fit$df, fit$nzero)
  )
}

if ("large" %in% parts) {
  medium <- draw(500, 2000)
  others <- lapply(c("scad", "enet", "adaptive"), function(penalty) {
    measure(paste(penalty, "500 x 2000"), medium, function(d) {
      rq_path(d$x, d$y, penalty = penalty, dfmax = 100)
    })
  })
  report("selection-large", rbind(
    measure("subset of 10, 2000 x 5000", draw(2000, 5000, 10), function(d) {
      rq_subset(d$x, d$y, size = 10)
    }),
    measure("default path 1000 x 50,000", draw(1000, 50000), function(d) rq_path(d$x, d$y)),
    measure("10 folds 500 x 2000", medium, function(d) rq_cv(d$x, d$y)),
    do.call(rbind, others)
  ))
}
