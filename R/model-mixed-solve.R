# The likelihood of rq_mixed(), and its maximum. The parameters are, in whitened coordinates, the
# fixed coefficients; the free entries of L, the effects being L v with v standard normal; and the
# logarithm of the Laplace scale. L is upper triangular, so v[1] acts on the first column alone.

#' @param rows List of `x`, `z`, `y`, `weights` and `groups`. Rows of weight zero are left out.
#' @param correlated Logical matrix: which effects may be correlated?
#' @param copies `NULL`, or how many times each row counts within its group. The rest of `weights`
#'   is split into a weight for each group, its mean, and relative weights within it.
#' @return The rows sorted by group and whitened, with the quadrature `rule`.
#' @noRd
mixed_problem <- function(rows, correlated, nodes, copies = NULL) {
  codes <- as.integer(rows$groups[[1L]])
  weights <- rows$weights %||% rep(1, length(codes))
  sorted <- which(weights > 0)
  sorted <- sorted[order(codes[sorted], method = "radix")]
  group <- first_appearance(codes[sorted])
  weights <- weights[sorted]
  sums <- native_cluster_sums(cbind(weights, copies[sorted] %||% 1), weights^0, group)
  importance <- sums[, 1L] / sums[, 2L]
  x <- some_rows(rows$x, sorted)
  free <- free_columns(x)
  x <- whitened(some_columns(x, free))
  z <- some_rows(rows$z, sorted)
  z_back <- diag(1 / sqrt(pmax(colMeans(z^2), .Machine$double.xmin)), ncol(z))
  if (all(correlated) && all(free_columns(z))) z_back <- whitened(z)$back
  list(
    x = x$x, back = x$back, free = free, z = z %*% z_back, z_back = z_back, y = rows$y[sorted],
    weights = weights / importance[group], importance = unit_weights(importance), group = group,
    start = cumsum(c(1L, tabulate(group))), sorted = sorted, codes = unique(codes[sorted]),
    entries = which(correlated & upper.tri(correlated, TRUE)),
    rule = hermite_rule(nodes, ncol(z) - 1L)
  )
}

# Golub and Welsch's (1969) nodes for the standard normal law, as a product over the dimensions.
hermite_rule <- function(count, dimensions) {
  jacobi <- matrix(0, count, count)
  jacobi[row(jacobi) == col(jacobi) + 1L] <- sqrt(seq_len(count - 1L))
  parts <- eigen(jacobi, symmetric = TRUE)
  index <- arrayInd(seq_len(count^dimensions), c(rep(count, dimensions), 1L))[, seq_len(dimensions)]
  each <- function(values) matrix(values[index], count^dimensions, dimensions)
  log_weights <- log(parts$vectors[1L, ]^2) - dnorm(parts$values, log = TRUE)
  list(nodes = each(parts$values), log_weights = rowSums(each(log_weights)))
}

mixed_parameters <- function(theta, problem) {
  p <- ncol(problem$x)
  q <- ncol(problem$z)
  list(
    fixed = theta[seq_len(p)], scale = exp(theta[length(theta)]),
    root = replace(matrix(0, q, q), problem$entries, theta[p + seq_along(problem$entries)])
  )
}

#' @param posterior `NULL`, or an earlier result, near whose posteriors the nodes are placed.
#' @param by_row Flag: give each row's share of the gradient too, as `rows`?
#' @return That of `native_mixed_integrate()`, with the log-likelihood's `value` and `gradient`.
#' @noRd
mixed_likelihood <- function(theta, problem, tau, posterior = NULL, by_row = FALSE) {
  at <- mixed_parameters(theta, problem)
  q <- ncol(problem$z)
  count <- length(problem$importance)
  posterior <- posterior %||%
    list(mean = matrix(0, q, count), root = matrix(diag(q - 1L), (q - 1L)^2, count))
  residuals <- c(problem$y - problem$x %*% at$fixed) / at$scale
  if (all(at$root == 0)) {
    # Without effects the plane passes through some rows, and rounding must not pick their scores.
    rounding <- 1e-12 * c(abs(problem$x) %*% abs(at$fixed)) / at$scale
    residuals[abs(residuals) <= rounding] <- 0
  }
  loadings <- problem$z %*% (at$root / at$scale)
  found <- native_mixed_integrate(residuals, loadings, tau, problem, problem$rule, posterior)
  importance <- problem$importance[problem$group]
  # Fisher's identity: the gradient is the posterior mean of the gradient given the effects.
  score <- found$score[, 1L] * importance
  moments <- found$score[, -1L, drop = FALSE] * importance
  mass <- problem$weights * importance
  excess <- residuals * score - rowSums(loadings * moments) - mass
  found$score <- NULL
  found$value <- sum(problem$importance * found$log_likelihood) +
    sum(mass) * log(tau * (1 - tau) / at$scale)
  slopes <- c(crossprod(problem$x, score), crossprod(problem$z, moments)[problem$entries])
  found$gradient <- c(slopes / at$scale, sum(excess))
  if (by_row) {
    entries <- arrayInd(problem$entries, c(q, q))
    effects <- problem$z[, entries[, 1L], drop = FALSE] * moments[, entries[, 2L], drop = FALSE]
    found$rows <- cbind(cbind(problem$x * score, effects) / at$scale, excess)
  }
  found
}

#' A matrix whose columns are steps of about one standard error, from the groups' gradients
#' @param found A `mixed_likelihood()` at `theta`, by row.
#' @noRd
mixed_steps <- function(theta, problem, found) {
  at <- mixed_parameters(theta, problem)
  groups <- native_cluster_sums(found$rows, problem$weights^0, problem$group)
  groups <- sweep(groups, 2L, colMeans(groups))
  # Every parameter is known about as well as from one group, even where the groups are too few.
  units <- c(rep(sqrt(sum(at$root^2) + 25 * at$scale^2), length(theta) - 1L), 1)
  information <- crossprod(groups * rep(units, each = nrow(groups))) + diag(length(theta))
  units * backsolve(chol(information), diag(length(theta)))
}

most_mixed_rounds <- 20L

#' Quasi-Newton steps, in rounds that each place the nodes and scale the parameters afresh
#' @return A `mixed_likelihood()` at the maximum, with its `theta`.
#' @noRd
climb_mixed <- function(theta, problem, tau) {
  found <- mixed_likelihood(theta, problem, tau, by_row = TRUE)
  least_log_scale <- theta[length(theta)] - log(1e7)
  for (round in seq_len(most_mixed_rounds)) {
    steps <- mixed_steps(theta, problem, found)
    at <- last_result(function(move) {
      mixed_likelihood(theta + c(steps %*% move), problem, tau, found)
    })
    # The offset makes the tolerance one of the log-likelihood itself.
    fall <- function(move) {
      value <- found$value - at(move)$value - 1e3
      if (is.finite(value)) value else Inf
    }
    best <- nlminb(
      0 * theta, fall, function(move) -c(crossprod(steps, at(move)$gradient)),
      control = list(rel.tol = 1e-9, iter.max = if (round == 1L) 8L else 20L)
    )
    theta <- theta + c(steps %*% best$par)
    before <- found$value
    found <- mixed_likelihood(theta, problem, tau, found, by_row = TRUE)
    if (theta[length(theta)] < least_log_scale) break
    if (found$value < before + 0.01) {
      return(c(found, list(theta = theta)))
    }
  }
  stop_tauline(
    "convergence", "The likelihood at `tau` = ", tau, " keeps rising, as it does when the effects ",
    "fit every row exactly. Use fewer random effects, or dither() a response with many ties."
  )
}

#' The better of the maxima from the pooled fit: with no effects, and with effects of each size
#' @noRd
solve_mixed <- function(problem, tau) {
  mass <- problem$weights * problem$importance[problem$group]
  pooled <- native_fit(problem$x, problem$y, tau, mass, drop = TRUE)
  loss <- pooled$loss / sum(mass)
  if (!loss > 0) stop_tauline("data", "The fixed coefficients fit every row exactly.")
  centred <- pooled$residuals - weighted_quantile(pooled$residuals, 0.5, mass)
  spread <- sum(mass * abs(centred)) / sum(mass)
  q <- ncol(problem$z)
  start <- function(share) {
    root <- diag(share * spread / sqrt(q), q)
    c(pooled$coefficients, root[problem$entries], log(loss * sqrt(1 - share^2 / 2)))
  }
  none <- c(mixed_likelihood(start(0), problem, tau), list(theta = start(0)))
  # With few groups the likelihood can have several maxima, and further starts cost little.
  shares <- if (length(problem$importance) < 100L) c(1, 0.3) else 1
  maxima <- c(list(none), lapply(lapply(shares, start), climb_mixed, problem, tau))
  maxima[[which.max(vapply(maxima, `[[`, 0, "value"))]]
}

#' A maximum in the user's terms
#' @return A list: `coefficients`; the `effects` of the `count` groups, 0 for those with no rows;
#'   and their `covariance`.
#' @noRd
mixed_estimates <- function(found, problem, count) {
  at <- mixed_parameters(found$theta, problem)
  root <- problem$z_back %*% at$root
  effects <- matrix(0, count, ncol(root))
  effects[problem$codes, ] <- t.default(root %*% found$mean)
  list(
    coefficients = c(with_aliased(problem$back %*% at$fixed, problem$free)), effects = effects,
    covariance = tcrossprod(root), scale = at$scale, likelihood = found$value, theta = found$theta
  )
}
