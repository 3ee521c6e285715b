# Data and independent checks for the fits that select columns.

sparse_truth <- function(n = 60, p = 90, seed = 1, correlation = 0) {
  with_seed(seed, {
    x <- sqrt(1 - correlation) * matrix(rnorm(n * p), n) + sqrt(correlation) * rnorm(n)
    list(x = x, y = 1 + 2 * x[, 1] - 1.5 * x[, 2] + rt(n, 3), w = sample(0:3, n, TRUE))
  })
}

column_sd <- function(x, w = rep(1, nrow(x))) {
  apply(x, 2, function(v) sqrt(weighted.mean((v - weighted.mean(v, w))^2, w)))
}

lasso_objective <- function(x, y, tau, b, penalty, w = 1) {
  r <- drop(y - x %*% b)
  sum(w * r * (tau - (r < 0))) + sum(penalty * abs(b))
}

# The least loss over all subsets of `size` columns that hold `keep`.
by_enumeration <- function(x, y, tau, size, loss = "quantile", keep = NULL, w = rep(1, length(y))) {
  free <- setdiff(seq_len(ncol(x)), keep)
  min(utils::combn(free, size - length(keep), function(columns) {
    design <- cbind(1, x[, c(keep, columns)])
    if (loss == "quantile") rq.wfit(design, y, tau, w)$rho else by_irls(design, y, tau, w)$loss
  }))
}

by_irls <- function(x, y, tau, w = rep(1, length(y))) {
  sides <- rep(0.5, length(y))
  for (step in 1:100) {
    fit <- lm.wfit(x, y, w * sides)
    r <- drop(y - x %*% fit$coefficients)
    if (all(sides == abs(tau - (r < 0)))) break
    sides <- abs(tau - (r < 0))
  }
  list(coef = unname(fit$coefficients), loss = sum(w * sides * r^2))
}
