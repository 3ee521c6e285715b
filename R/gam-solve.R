# The stages of an additive fit, each a penalised fit by src/additive/additive.h: the centre, the
# spread about it, and then each level as a penalised departure from centre + constant * spread.

gam_settings <- list(
  robust_bandwidth = 3.5, # of the first two stages, in spreads; their loss is then like Huber's
  # Where the spread weights the rows, it is at least this share of its mean, round by round.
  least_spread = 0.2 / 4^(0:3),
  window = 2, # a level's bandwidth in probits, over the cube root of its fit's variance
  rougher = 2^-4, # the penalties' factor in a fit that shows the bias: it halves a spline's window
  doubt = 4, # the degrees of freedom, at most, that bands allow for beyond those fitted
  # The least spread and kernel, as a share of the response's size. In a fit closer than this, the
  # rounding in a stiff penalty would outweigh the loss.
  resolution = 1e-5,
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
  problem[c("gram", "least")] <- base[c("gram", "least")]
  after_centre <- unfitted(problem, base$centre)
  left <- list(centre = after_centre, both = after_centre %*% unfitted(problem, base$spread))
  levels <- lapply_with_progress(tau, label = "levels", function(tau) {
    level <- with_sharp_linear(problem, level_stage(problem, base, tau, left), tau)
    level$coefficients <- level$coefficients + middle * problem$one
    level
  })
  c(base, list(levels = levels))
}

# The penalties start at the size of the data's information, and stay near zero where `fixed`.
run_stage <- function(problem, ..., lambda = NULL, fixed = FALSE) {
  stage <- list(
    tau = 0.5, pooled = TRUE, prior = 0 * problem$one,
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
  least <- gam_settings$resolution * whole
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
  list(centre = centre, spread = spread, scale = scale, gram = scaled$gram, least = least)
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
