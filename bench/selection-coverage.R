# Coverage of 95% intervals after selection, at n = 250 and p = 150, over 200 samples.
# The target depends on controls whose own effects are small, so a lasso of y tends to drop them.
source("bench/common.R")
set.seed(1)
n <- 250
p <- 150
mixing <- chol(toeplitz(0.5^(seq_len(p) - 1)))

one_sample <- function(tau, loss, spread) {
  x <- matrix(rnorm(n * p), n) %*% mixing
  index <- drop(x %*% (1 / seq_len(p)^2))
  dose <- 1.5 * index + rnorm(n)
  # Errors whose quantile or expectile is zero leave the effect at 0.5, however their spread varies.
  centre <- if (loss == "quantile") qnorm(tau) else normal_expectile(tau)
  y <- 0.5 * dose + 0.5 * index + spread(dose) * (rnorm(n) - centre)
  x <- cbind(dose, x)
  path <- rq_path(x, y, tau, "pivotal", loss = loss, penalty.factor = c(0, rep(1, p)))
  chosen <- x[, path$active]
  naive <- (if (loss == "quantile") rq else expectile_reg)(y ~ chosen, tau)
  ends <- rbind(confint(rq_effect(x, y, tau, 1, loss = loss)), confint(naive)[2, ])
  ends[, 1] < 0.5 & 0.5 < ends[, 2]
}

normal_expectile <- function(tau) {
  above <- function(m) dnorm(m) - m * pnorm(-m)
  uniroot(function(m) tau * above(m) - (1 - tau) * above(-m), c(-5, 5), tol = 1e-10)$root
}

spreads <- list(even = function(dose) 1, uneven = function(dose) sqrt(0.5 + dose^2 / 10))
cases <- expand.grid(
  tau = c(0.5, 0.8), errors = names(spreads), loss = c("quantile", "expectile"),
  stringsAsFactors = FALSE
)
covered <- sapply(seq_len(nrow(cases)), function(k) {
  rowMeans(replicate(200, one_sample(cases$tau[k], cases$loss[k], spreads[[cases$errors[k]]])))
})
report("selection-coverage", cbind(
  cases,
  double_selection = round(covered[1, ], 3), lasso_then_refit = round(covered[2, ], 3)
))
