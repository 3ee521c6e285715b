# One level of an additive fit, given the centre and the spread of gam-solve.R.

#' One level: a departure from the centre and spread, or a fit of its own if that is more likely
#' @param left List: what is `unfitted()` by the `centre`, and by `both` it and the spread.
#' @return A stage, with the `multiple` of the spread in its prior, or `NULL` if it borrows nothing.
#' @noRd
level_stage <- function(problem, base, tau, left) {
  spread <- base$spread$coefficients
  level <- list(coefficients = base$centre$coefficients)
  multiple <- 0
  for (round in 1:2) {
    residuals <- stage_residuals(problem, level$coefficients)
    window <- level_window(residuals / problem$scale, problem, tau, sum(1 - diag(left$centre)))
    if (round > 1L) multiple <- multiple + extra_spread(problem, level, spread)
    multiple <- multiple + window$shift
    settings <- list(
      problem,
      tau = window$tau, bandwidth = window$bandwidth, pooled = FALSE,
      start = level$coefficients + window$shift * spread
    )
    prior <- pmax(base$centre$coefficients + multiple * spread, problem$lower)
    level <- do.call(run_stage, c(settings, list(prior = prior)))
    level[c("multiple", "prior")] <- list(multiple, prior)
  }
  alone <- do.call(run_stage, settings)
  alone$df <- 1 - diag(unfitted(problem, alone))
  own <- unfitted(problem, level)
  level$df <- 1 - rowSums(own * t(left$both))
  # The prior was fitted to the same rows, which flatters it by half for each degree of freedom.
  flattery <- (sum(level$df) - sum(1 - diag(own))) / 2
  cost <- function(stage) stage_cost(problem, stage, level$kappa)
  # Where rows crowd at the quantile, as at a hard edge, it is far better known than its prior.
  noise <- function(stage) 1 / sum(problem$weights * stage$scores^2)
  is_sharper <- 2 * noise(alone) < noise(base$centre) + multiple^2 * noise(base$spread)
  borrows <- !is_sharper && cost(level) + flattery <= cost(alone)
  c(if (borrows) level else alone, window["sparsity"])
}

# Groups whose errors differ in shape are biased unequally by a wide kernel. So linear terms beyond
# the intercept are fitted again, given the curves, with the narrow one.
with_sharp_linear <- function(problem, level, tau) {
  linear <- seq_len(ncol(problem$x[[1L]]$table))
  if (length(linear) == 1L) {
    return(level)
  }
  residuals <- stage_residuals(problem, level$coefficients)
  window <- level_window(residuals / problem$scale, problem, tau, 1)
  problem[c("x", "y", "penalties", "gram", "one", "lower")] <- list(
    problem$x[1L], residuals, list(), problem$gram[linear, linear], problem$one[linear],
    problem$lower[linear]
  )
  sharp <- run_stage(
    problem,
    tau = window$tau, bandwidth = window$bandwidth, pooled = FALSE, start = 0 * problem$one
  )
  level$coefficients[linear] <- level$coefficients[linear] + sharp$coefficients
  level
}

# The share of each direction that a stage leaves to its prior.
unfitted <- function(problem, stage) {
  diag(length(problem$one)) - solve_penalised(problem$penalties, stage)$hat
}

#' How much more of the spread's shape a level has than its height implies, as in a skewed tail
#'
#' It is the multiple that maximises the marginal likelihood, shrunk as any departure is, and at
#' least as much as by a standard normal prior.
#' @noRd
extra_spread <- function(problem, level, spread) {
  solved <- solve_penalised(problem$penalties, level)
  pull <- c(solved$penalty %*% spread)
  score <- sum(pull * (level$coefficients - level$prior))
  information <- sum(pull * (solved$hat %*% spread))
  if (score^2 <= information || information <= 0) {
    return(0)
  }
  score * min(1 / information - 1 / score^2, 1 / (information + 1))
}

#' The smoothed loss for one level
#'
#' A curve with `df` degrees of freedom gains from a wide kernel, which would bias its level. So the
#' level is found with the kernel that suits one number, and `tau` is moved until the wide kernel
#' agrees with it.
#' @param u Double vector: residuals over their scales.
#' @return A list: the `shift` of `u` to its quantile and the `sparsity` there, and the `bandwidth`
#'   and `tau` to fit with.
#' @noRd
level_window <- function(u, problem, tau, df) {
  weights <- problem$weights
  n <- sum(weights)
  z <- qnorm(tau)
  variance <- tau * (1 - tau) / dnorm(z)^2 / n
  reach <- pmin(gam_settings$window * (variance * c(df, 1))^(1 / 3), 1.5)
  # A mean of quantiles, evenly spaced in probits, has no bias for normal residuals.
  steps <- -4:4 / 5
  levels <- pnorm(z + c(c(-1, 1) * reach[1L], steps * reach[2L]))
  quantiles <- weighted_quantile(u, levels, problem$uneven)
  shift <- sum((1 - steps^2) * quantiles[-1:-2]) / sum(1 - steps^2)
  least <- max(0.01 * reach[1L], problem$least / mean(problem$scale))
  bandwidth <- max(sqrt(prod(abs(quantiles[1:2] - quantiles[7L]))), least)
  v <- pmin(pmax((shift - u) / bandwidth, -1), 1)
  pull <- weights / problem$scale
  below <- 0.5 + sum(pull * v * (0.75 - v * v / 4)) / sum(pull)
  sparsity <- (quantiles[11L] - quantiles[3L]) / (1.6 * reach[2L] * dnorm(z))
  list(shift = shift, sparsity = sparsity, bandwidth = bandwidth, tau = below)
}

# Minus the log of the marginal likelihood, by Laplace's approximation.
stage_cost <- function(problem, stage, kappa) {
  penalty <- penalty_matrix(problem$penalties, stage$lambda, nrow(stage$hessian))
  at <- unique(unlist(lapply(problem$penalties, `[[`, "columns")))
  if (is.null(at)) {
    return(0)
  }
  departure <- stage$coefficients - (stage$prior %||% 0)
  log_root <- function(a) sum(log(diag(steady_cholesky(a))))
  hessian <- stage$hessian * stage$kappa / kappa
  stage$loss / kappa + sum(departure * (penalty %*% departure)) / 2 +
    log_root(hessian + penalty) - log_root(penalty[at, at, drop = FALSE])
}
