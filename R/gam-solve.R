# The stages of an additive fit, each a penalised fit by src/additive/additive.h: the centre, the
# spread about it, and then each level as a penalised departure from centre + constant * spread.

gam_settings <- list(
  robust_bandwidth = 3.5, # of the first two stages, in spreads; their loss is then like Huber's
  # Where the spread weights the rows, it is at least this share of its mean, round by round.
  least_spread = 0.2 / 4^(0:3),
  window = 2, # a level's bandwidth in probits, over the cube root of its fit's variance
  caution = 2, # the price of a degree of freedom in a departure; 1 would be the likelihood's
  doubt = 4, # the degrees of freedom, at most, that bands allow for beyond those fitted
  free = 1e-8 # a penalty this far below its natural size only settles what the data cannot
)

#' @param problem List: the terms `x` (see native-gam.R), `y`, `penalties` and `lower` as for
#'   `native_gam_fit()`, and the coefficients `one` that give the constant 1.
#' @param weights Double vector that sums to the effective number of rows.
#' @return A list: the stages `centre` and `spread`, each row's `scale`, the `gram` matrix under it,
#'   and a stage for each of the `levels`. A stage is a result of `native_gam_fit()`; a level's
#'   also has each column's share `df` of the degrees of freedom.
#' @noRd
gam_stages <- function(problem, weights, tau) {
  problem$weights <- weights
  problem$uneven <- if (min(weights) < max(weights)) weights
  middle <- weighted_quantile(problem$y, 0.5, problem$uneven)
  problem$y <- problem$y - middle
  # How far out a response lies changes no fit, but could swamp the digits of the loss.
  problem$y <- pulled_in(problem$y, 1e6 * outlier_bound(problem$y))
  base <- centre_and_spread(problem)
  problem <- with_scale(problem, base$scale)
  problem$gram <- base$gram
  after_centre <- unfitted(problem, base$centre)
  left <- list(centre = after_centre, both = after_centre %*% unfitted(problem, base$spread))
  levels <- lapply_with_progress(tau, label = "levels", function(tau) {
    level <- level_stage(problem, base, tau, left)
    level$coefficients <- level$coefficients + middle * problem$one
    level
  })
  c(base, list(levels = levels))
}

# The penalties start at the size of the data's information, and stay near zero where `fixed`.
run_stage <- function(problem, ..., lambda = NULL, fixed = FALSE) {
  stage <- list(
    tau = 0.5, pooled = TRUE, prior = 0 * problem$one, caution = 1,
    fixed = as.integer(rep_len(fixed, length(problem$penalties)))
  )
  natural <- natural_penalties(problem$penalties, problem$gram)
  stage$lambda <- ifelse(stage$fixed == 1L, gam_settings$free * natural, lambda %||% natural)
  stage$lambda <- as.double(stage$lambda)
  native_gam_fit(replace(c(problem, stage), ...names(), list(...)))
}

natural_penalties <- function(penalties, gram) {
  information <- diag(gram)
  vapply(penalties, function(penalty) {
    own <- sum(information[penalty$columns]) # zero for a group without weight
    (if (own > 0) own else sum(information)) / sum(diag(penalty$matrix))
  }, 0)
}

is_null_penalty <- function(penalties) vapply(penalties, `[[`, NA, "null")

penalty_matrix <- function(penalties, lambda, p) {
  total <- matrix(0, p, p)
  for (j in seq_along(penalties)) {
    at <- penalties[[j]]$columns
    total[at, at] <- total[at, at] + lambda[j] * penalties[[j]]$matrix
  }
  total
}

stage_residuals <- function(problem, coefficients) {
  problem$y - c(native_gam_product(problem$x, coefficients))
}

with_scale <- function(problem, scale) `[[<-`(problem, "scale", scale)

# About the mean size of normal values, from the median of those that are not zero.
robust_size <- function(values, weights) {
  sizes <- abs(values)
  1.18 * weighted_quantile(sizes, 0.5, weights * (sizes > 0))
}

# The centre and the spread are fitted in turn, each weighted by the last spread.
centre_and_spread <- function(problem) {
  weights <- problem$weights
  unit <- native_gam_gram(problem$x, weights)
  even <- function(size) {
    replace(problem, c("scale", "gram"), list(rep(size, length(weights)), unit / size^2))
  }
  fit_centre <- function(problem, last) {
    run_stage(
      problem,
      bandwidth = gam_settings$robust_bandwidth, start = last$coefficients, lambda = last$lambda,
      fixed = is_null_penalty(problem$penalties)
    )
  }
  whole <- robust_size(problem$y, weights)
  centre <- fit_centre(even(whole), list(coefficients = 0 * problem$one))
  sizes <- abs(stage_residuals(problem, centre$coefficients))
  least <- 1e-9 * whole # for a perfect fit
  size <- robust_size(pmax(sizes, least), weights)
  scaled <- even(size)
  spread <- list(coefficients = size * problem$one)
  for (round in seq_along(gam_settings$least_spread)) {
    if (round > 1L) {
      centre <- fit_centre(scaled, centre)
      sizes <- abs(stage_residuals(problem, centre$coefficients))
    }
    spread <- run_stage(
      scaled,
      y = sizes, bandwidth = gam_settings$robust_bandwidth, start = spread$coefficients,
      lower = rep(-Inf, length(problem$one))
    )
    scale <- c(native_gam_product(problem$x, spread$coefficients))
    floor <- max(gam_settings$least_spread[round] * sum(weights * scale) / sum(weights), least)
    floored <- which(scale < floor)
    scale[floored] <- floor
    scaled <- with_scale(problem, scale)
    scaled$gram <- native_gam_gram(problem$x, weights / scale^2)
    # Further rounds are for a spread that ranges widely, and not for one that ties make zero.
    if (round > 1L && length(unique(problem$y[floored])) < 0.05 * length(scale)) break
  }
  list(centre = centre, spread = spread, scale = scale, gram = scaled$gram)
}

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
    multiple <- multiple + window$shift + if (round > 1L) extra_spread(problem, level, spread) else 0
    settings <- list(
      problem,
      tau = window$tau, bandwidth = window$bandwidth, pooled = FALSE,
      start = level$coefficients + window$shift * spread
    )
    prior <- pmax(base$centre$coefficients + multiple * spread, problem$lower)
    level <- do.call(run_stage, c(settings, list(prior = prior, caution = gam_settings$caution)))
    level[c("multiple", "prior")] <- list(multiple, prior)
  }
  alone <- do.call(run_stage, settings)
  alone$df <- 1 - diag(unfitted(problem, alone))
  own <- unfitted(problem, level)
  level$df <- 1 - rowSums(own * t(left$both))
  # The prior was fitted to the same rows, which flatters it by half for each degree of freedom.
  flattery <- (sum(level$df) - sum(1 - diag(own))) / 2
  cost <- function(stage) stage_cost(problem, stage, level$kappa)
  c(if (cost(alone) < cost(level) + flattery) alone else level, window["sparsity"])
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
  if (score^2 <= gam_settings$caution * information || information <= 0) {
    return(0)
  }
  score * min(1 / information - gam_settings$caution / score^2, 1 / (information + 1))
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
  bandwidth <- max(sqrt(prod(abs(quantiles[1:2] - quantiles[7L]))), 0.01 * reach[1L])
  v <- pmin(pmax((shift - u) / bandwidth, -1), 1)
  pull <- weights / problem$scale
  below <- 0.5 + sum(pull * v * (0.75 - v * v / 4)) / sum(pull)
  sparsity <- (quantiles[11L] - quantiles[3L]) / (1.6 * reach[2L] * dnorm(z))
  list(shift = shift, sparsity = sparsity, bandwidth = bandwidth, tau = below)
}

#' @return A list: the `penalty` matrix S, the `inverse` of H + S, and the `hat` matrix of the
#'   coefficients, which is that times H.
#' @noRd
solve_penalised <- function(penalties, stage, lambda = stage$lambda) {
  penalty <- penalty_matrix(penalties, lambda, nrow(stage$hessian))
  inverse <- chol2inv(steady_cholesky(stage$hessian + penalty))
  list(penalty = penalty, inverse = inverse, hat = inverse %*% stage$hessian)
}

# Rounding must not take a direction that the data leave free below zero.
steady_cholesky <- function(a) chol(`diag<-`(a, diag(a) * (1 + 1e-12) + 1e-300))

# Minus the log of the marginal likelihood, by Laplace's approximation.
stage_cost <- function(problem, stage, kappa) {
  penalty <- penalty_matrix(problem$penalties, stage$lambda, nrow(stage$hessian))
  at <- unique(unlist(lapply(problem$penalties, `[[`, "columns")))
  if (is.null(at)) {
    return(0)
  }
  departure <- stage$coefficients - (stage$prior %||% 0)
  log_root <- function(a) sum(log(diag(steady_cholesky(a))))
  stage$loss / kappa + sum(departure * (penalty %*% departure)) / 2 +
    log_root(stage$hessian * stage$kappa / kappa + penalty) - log_root(penalty[at, at, drop = FALSE])
}
