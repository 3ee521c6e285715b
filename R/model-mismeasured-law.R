# The normal law of true predictors x, given exact ones z and the means w of r measurements:
# x ~ N(G'z, V), and w ~ N(x, s^2 / r) for each variable. G, V and s^2 are estimated by moments.

#' @param noisy Named double vector: each variable's noise, `NA` if it has replicates.
#' @return A list of matrices with a column for each variable: `means`, `counts` and `squares`.
#' @noRd
measurements <- function(frame, noisy) {
  predictors <- names(frame)[predictor_columns(attr(frame, "terms"))]
  summaries <- lapply(names(noisy), function(name) {
    x <- if (name %in% predictors) frame[[name]]
    if (is.null(x) || is.factor(x) || is.logical(x) || NCOL(x) != 1L) {
      stop_tauline(
        "argument", "`", if (is.na(noisy[[name]])) "replicates" else "error_sd", "` names ",
        listed(name), ", which is no numeric term of `formula`. Its terms use ",
        listed(predictors), "."
      )
    }
    if (is.na(noisy[[name]])) frame[[paste0("(", name, ")")]] else cbind(as_numbers(x), 1, 0)
  })
  lapply(c(means = 1L, counts = 2L, squares = 3L), function(j) {
    `colnames<-`(do.call(cbind, lapply(summaries, function(s) s[, j])), names(noisy))
  })
}

#' @return `measured` and the estimates, with each row's expected values, its `centres`, and its
#'   `pattern` of counts. For each pattern, `roots` has the root of the covariance of x.
#' @noRd
measurement_law <- function(measured, z, weights, noisy) {
  n <- nrow(z)
  share <- unit_weights(weights, n) / n
  z <- whitened(some_columns(z, free_columns(z * sqrt(share))), weights)$x
  repeats <- colSums(share * (measured$counts - 1))
  if (any(is.na(noisy) & repeats == 0)) {
    stop_tauline("noise", "`replicates` has no row with two measurements, so it shows no noise.")
  }
  noise <- ifelse(is.na(noisy), colSums(share * measured$squares) / repeats, noisy^2)
  residuals <- measured$means - z %*% crossprod(z, share * measured$means)
  total <- crossprod(residuals, share * residuals) * n / max(n - ncol(z), 1)
  variance <- total - diag(noise * colSums(share / measured$counts), length(noise))
  check_true_variance(variance, total, noise, noisy)
  pattern <- Reduce(crossed_codes, lapply(asplit(measured$counts, 2L), first_appearance))
  centres <- measured$means
  roots <- lapply(seq_len(max(pattern)), function(k) {
    rows <- which(pattern == k)
    blur <- diag(noise / measured$counts[rows[1L], ], length(noise))
    shrinkage <- chol2inv(chol(variance + blur)) %*% blur
    centres[rows, ] <<- centres[rows, ] - residuals[rows, , drop = FALSE] %*% shrinkage
    symmetric_root(symmetric_part(variance %*% shrinkage))
  })
  c(measured, list(
    z = z, residuals = residuals, variance = variance, noise = noise, repeats = repeats,
    estimated = is.na(noisy) & noise > 0, reliability = diag(variance) / (diag(variance) + noise),
    centres = centres, pattern = pattern, roots = roots
  ))
}

check_true_variance <- function(variance, total, noise, noisy) {
  scale <- sqrt(pmax(diag(total), .Machine$double.xmin))
  if (min(eigen(variance / outer(scale, scale), TRUE, TRUE)$values) > 1e-8) {
    return()
  }
  worst <- which.max(noise / scale^2)
  stop_tauline(
    "noise", "`", if (is.na(noisy[worst])) "replicates" else "error_sd", "` gives ",
    listed(names(noisy)[worst]), " noise with a standard deviation of ",
    signif(sqrt(noise[worst]), 3L), ", which leaves it no variation of its own: given the exact ",
    "predictors, its whole deviation is ", signif(scale[worst], 3L), ". Check the units, or drop ",
    "a predictor that determines it."
  )
}

#' The `prior` of `latent_errors()`, for the parameters G, V and those of s^2 that are estimated
#' @param problem A `mismeasured_problem()`.
#' @noRd
measurement_effects <- function(problem) {
  law <- problem$law
  rows <- problem$owner
  pairs <- function(a, b) {
    a[, rep(seq_len(ncol(a)), ncol(b)), drop = FALSE] * b[, rep(seq_len(ncol(b)), each = ncol(a))]
  }
  by_column <- function(values) rep(values, each = problem$first[length(problem$first)])
  errors <- law$means[rows, , drop = FALSE] - problem$values
  pulls <- (law$residuals[rows, , drop = FALSE] - errors) %*% chol2inv(chol(law$variance))
  noise_scores <- law$counts[rows, , drop = FALSE] * errors^2 / by_column(2 * law$noise^2)

  share <- proportions(problem$weights)
  on_noise <- t((t(law$squares) - law$noise * t(law$counts - 1)) / law$repeats)
  on_noise[, !law$estimated] <- 0
  on_variance <- pairs(law$residuals, law$residuals)
  diagonal <- which(diag(length(law$noise)) == 1)
  on_variance[, diagonal] <- on_variance[, diagonal] -
    t(law$noise / t(law$counts) + colSums(share / law$counts) * t(on_noise))
  on_variance <- sweep(on_variance, 2L, colSums(share * on_variance))
  shape <- departure(law, law$residuals[rows, , drop = FALSE] - errors, share)
  list(
    scores = cbind(
      pairs(law$z[rows, , drop = FALSE], pulls), pairs(pulls, pulls) / 2,
      noise_scores[, law$estimated], shape$scores
    ),
    omitted = shape$estimates,
    effects = cbind(pairs(law$z, law$residuals), on_variance, on_noise[, law$estimated]) /
      sum(problem$weights)
  )
}

#' How far each true variable is from normal
#'
#' For its standardised value u, sin(u) and cos(u), less their projections on 1, u and u^2, tilt the
#' normal law towards skewness and kurtosis. Unlike powers of u they stay small in a long tail, and
#' normal noise only scales their means.
#' @param values Matrix: the candidates' x - G'z.
#' @return A list: the candidates' `scores` for those tilts, and their `estimates`.
#' @noRd
departure <- function(law, values, share) {
  deviation <- sqrt(diag(law$variance))
  u <- t(t(values) / deviation)
  blur <- law$noise / deviation^2 / t(law$counts)
  means <- colSums(share * t(exp(1i * t(law$residuals) / deviation + (1 + blur) / 2)))
  list(
    scores = cbind(exp(0.5) * sin(u) - u, exp(0.5) * cos(u) + u^2 / 2),
    estimates = c(Im(means) / (sinh(1) - 1), (Re(means) - 1) / (cosh(1) - 1.5))
  )
}
