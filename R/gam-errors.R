# The errors of an additive fit. With the penalty S, to first order a stage is off by
#
#   V (U + S e - S b),   V = (H + S)^-1,
#
# where U sums its rows' scores, e is the error of its prior, and b is the truth's departure from
# that. A level's prior comes from the centre and the spread, so three stages' scores move it.
#
# The penalty implies that S b has the covariance S (Wahba 1983; Nychka 1988). That spreads the bias
# evenly, though it gathers where a curve bends most. So the square of its estimate is added.

gam_errors <- function(fit, dependence) {
  model <- fit[["additive"]]
  stages <- fit[["stages"]]
  weights <- effective_weights(used_weights(fit), nobs(fit), dependence$counts)
  squares <- if (dependence$counts) weights else weights^2
  dependent <- !is.null(dependence$sums)
  reweighted <- !is.null(fit[["weights"]]) || model$design_effect > 1
  problem <- if (dependent || reweighted) stored_problem(fit)
  gram <- stages$gram
  if (!is.null(problem)) gram <- native_gam_gram(problem$x, squares / stages$scale^2)
  rows <- if (dependent) gam_dependence(fit, problem, weights, dependence)
  sources <- error_sources(fit, sum(weights))
  biases <- smoothing_biases(fit)
  counts <- if (dependence$counts) weights
  basis <- rows$basis %||% diag(nrow(gram))
  bread <- backsolve(basis, diag(nrow(gram)))
  rare <- flat_finding(bread %*% rare_directions(fit, counts))
  # What does not come from the rows' scores.
  allowance <- function(levels) {
    root <- do.call(rbind, lapply(levels, excess_root, fit = fit, squares = squares))
    tau <- rep(fit[["tau"]][levels], each = nrow(gram))
    bridge <- cov2cor(outer(tau, tau, pmin) - tcrossprod(tau))
    bias_covariance(sources[levels]) + tcrossprod(unlist(biases[levels])) +
      bridge * tcrossprod(root)
  }
  independent <- function(levels) sampling_covariance(sources[levels], gram, squares)
  influence <- function(k) {
    own <- list(middle = independent(k))
    if (dependent) own <- dependent_influence(sources[[k]], rows, own$middle, weights, dependence)
    own$middle <- own$middle + allowance(k)
    findings <- c(gam_findings(fit, k, sum(weights), counts), rare)
    c(own, list(map = unwhitened(model, basis), bread = bread, findings = findings))
  }
  joint <- function(levels = seq_along(sources)) independent(levels) + allowance(levels)
  list(
    label = "sandwich, with the bias of smoothing", influence = influence,
    middle = if (!dependent) joint
  )
}

#' @param n Number: the sum of the errors' weights.
#' @return For each level, a list of its three sources of error. Each has the rows' `scores`, the
#'   `side` that takes their sum to the level's error, and its `penalty`.
#' @noRd
error_sources <- function(fit, n) {
  stages <- fit[["stages"]]
  penalties <- gam_penalties(fit[["additive"]])
  rescaled <- n / sum(gam_weights(fit))
  source <- function(stage, lambda = stage$lambda) {
    solved <- solve_penalised(penalties, stage, lambda)
    # The fit draws the residuals in by its degrees of freedom.
    scores <- stage$scores / rescaled * sqrt(n / max(n - sum(diag(solved$hat)), n / 10))
    list(scores = scores, side = solved$inverse, penalty = solved$penalty)
  }
  base <- lapply(stages[c("centre", "spread")], source)
  lapply(stages$levels, function(level) {
    own <- source(level, relaxed_penalties(penalties, level))
    borrowed <- if (is.null(level$multiple)) c(0, 0) else c(1, level$multiple)
    through <- own$side %*% own$penalty
    c(list(own), Map(base, borrowed, f = function(stage, multiple) {
      `[[<-`(stage, "side", multiple * through %*% stage$side)
    }))
  })
}

# What a penalty shrinks away may yet be there. So each term's straight part counts as free, and its
# prior variance 1 / lambda grows by what the data could not have told from zero: a few degrees of
# freedom, of which a large lambda leaves trace(S^- H) / lambda.
relaxed_penalties <- function(penalties, level) {
  free <- gam_settings$free * natural_penalties(penalties, level$hessian)
  vapply(seq_along(penalties), FUN.VALUE = 0, function(j) {
    penalty <- penalties[[j]]
    if (penalty$null) {
      return(free[j])
    }
    axes <- eigen(penalty$matrix, symmetric = TRUE)
    rising <- rev(seq_along(axes$values))
    hessian <- congruent(t(axes$vectors[, rising]), level$hessian[penalty$columns, penalty$columns])
    # The factor's diagonal is each axis's information, given the smoother ones.
    ratios <- diag(steady_cholesky(hessian))^2 / axes$values[rising]
    trace <- sum(ratios[axes$values[rising] > 1e-11 * axes$values[1L]])
    max(1 / (1 / level$lambda[j] + gam_settings$doubt / trace), free[j])
  })
}

# The sides of source j, level above level.
stacked_sides <- function(sources, j) do.call(rbind, lapply(sources, function(own) own[[j]]$side))

#' For independent rows, whose scores covary alike at every row once divided by the spread
#' @param gram Matrix: the cross-products of the rows over their spreads, weighted by `squares`.
#' @noRd
sampling_covariance <- function(sources, gram, squares) {
  level <- rep(seq_along(sources), each = nrow(gram))
  scores <- function(j) lapply(sources, function(own) own[[j]]$scores)
  distinct <- c(scores(1L), scores(2L)[1L], scores(3L)[1L])
  moments <- native_basis_gram(distinct, squares / sum(squares))
  at <- list(level, 0L * level + length(sources) + 1L, 0L * level + length(sources) + 2L)
  sides <- lapply(1:3, stacked_sides, sources = sources)
  total <- 0
  for (i in 1:3) {
    left <- sides[[i]] %*% gram
    for (j in 1:3) total <- total + tcrossprod(left, sides[[j]]) * moments[at[[i]], at[[j]]]
  }
  symmetric_part(total)
}

# The levels share the biases of the centre and the spread.
bias_covariance <- function(sources) {
  shared <- function(j) congruent(stacked_sides(sources, j), sources[[1L]][[j]]$penalty)
  total <- shared(2L) + shared(3L)
  for (k in seq_along(sources)) {
    own <- sources[[k]][[1L]]
    at <- level_span(k, nrow(own$side))
    total[at, at] <- total[at, at] + congruent(own$side, own$penalty)
  }
  total
}

#' Each level's bias of smoothing: minus its first-order step to the fit with smaller penalties
#' @return A list with a vector for each level.
#' @noRd
smoothing_biases <- function(fit) {
  stages <- fit[["stages"]]
  penalties <- gam_penalties(fit[["additive"]])
  bias <- function(stage, inherited = 0) {
    share <- gam_settings$rougher
    rough <- solve_penalised(penalties, stage, share * stage$lambda)
    departure <- stage$coefficients - (stage$prior %||% 0)
    c(rough$inverse %*% rough$penalty %*% (inherited - (1 / share - 1) * departure))
  }
  centre <- bias(stages$centre)
  spread <- bias(stages$spread)
  lapply(stages$levels, function(level) {
    bias(level, if (is.null(level$multiple)) 0 else centre + level$multiple * spread)
  })
}

#' The linear terms, or else the multiple of the spread, come from a narrow kernel, and so vary as a
#' sample quantile does
#' @return A root of the covariance that they have beyond the wide kernel's.
#' @noRd
excess_root <- function(fit, k, squares) {
  level <- fit[["stages"]]$levels[[k]]
  tau <- fit[["tau"]][k]
  information <- sum(squares * level$scores^2) / sum(squares)
  sparsity <- max(level$sparsity, 1 / (level$kappa * information))
  excess <- max(tau * (1 - tau) * sparsity^2 * information - 1, 0)
  linear <- length(fit[["additive"]]$whitening$one)
  spread <- cbind(fit[["stages"]]$spread$coefficients)
  axes <- if (linear > 1L) diag(1, nrow(spread), linear) else spread
  root <- steady_cholesky(congruent(t(axes), level$hessian))
  sqrt(excess) * axes %*% backsolve(root, diag(ncol(axes)))
}

# Each group has a spread of its own, which this many rows or fewer cannot tell.
rare_rows <- 3L

#' @param counts `NULL`, or how often each row in use is repeated.
#' @return Orthonormal columns: the directions of the problem that only rare groups determine.
#' @noRd
rare_directions <- function(fit, counts) {
  model <- fit[["additive"]]
  frame <- used_frame(fit)$frame
  counts <- counts %||% rep(1, nrow(frame))
  x <- design_columns(model$linear_terms, frame, fit[["contrasts"]])$x
  x <- design_product(x, model$whitening$basis)
  # A row of a group of m has a leverage of at least 1 / m.
  leverage <- rows_norms(x, whitener(rows_gram(x, counts)))^2
  rest <- eigen(rows_gram(x, counts * (leverage < 1 / rare_rows - 1e-8)), symmetric = TRUE)
  axes <- diag(nrow(fit[["stages"]]$gram))
  linear <- axes[, seq_len(ncol(x)), drop = FALSE] %*% rest$vectors
  curves <- unlist(lapply(model$parts, function(part) {
    term <- model$smooths[[part$term]]
    rows <- if (!is.null(term$groups)) sum(counts[gam_variable(term$by, frame) == part$group])
    if (isTRUE(rows <= rare_rows)) solved_columns(model, part)
  }))
  cbind(linear[, rest$values < 1e-12 * sum(counts), drop = FALSE], axes[, curves, drop = FALSE])
}

gam_findings <- function(fit, k, n, counts) {
  residuals <- used_residuals(fit, k)
  tau <- fit[["tau"]][k]
  distance <- abs(residuals) / fit[["stages"]]$scale
  share <- min(max(0.05, 20 / sum(counts %||% length(distance))), 1)
  near <- which(distance <= weighted_quantile(distance, share, counts))
  y <- in_use(frame_response(model.frame(fit))$y, fit)[near]
  tied <- if (is.null(counts)) tabulate(match(y, y)) else rowsum(counts[near], y)
  if (max(tied) >= max(2L * least_ties, sum(tied) / 2)) {
    return(new_finding(withholds = "intervals", paste(
      "No standard errors: most rows near the fit have the same response, so this quantile sits on",
      "a mass point. For rounded values see dither(), and for counts rq_counts()."
    )))
  }
  tail_finding(tau, n, round(fit[["edf"]][k]), residuals)
}

gam_notes <- function(fit) {
  model <- fit[["additive"]]
  lapply(fit[["stages"]]$levels, function(level) {
    cramped <- Filter(x = model$parts, function(part) {
      term <- model$smooths[[part$term]]
      bends <- length(term$penalties) > 0L && !any(term$options[["bs"]] %in% c("re", "fs", "mrf"))
      bends && !isTRUE(term$ample) && mean(level$df[solved_columns(model, part)]) > 0.95
    })
    labels <- listed(part_labels(cramped))
    c(
      if (length(cramped) > 0L) paste0("Nearly all the basis of ", labels, " is used. Raise `k`."),
      if (!level$converged) "The fit had not settled after its last step, and may be rough."
    )
  })
}
