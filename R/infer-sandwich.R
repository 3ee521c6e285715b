# Sandwich covariances. They are worked out in a basis that whitens the design, where a raw
# polynomial or a timestamp is as harmless as any other column.

#' A design with its weights, ready for sandwiches
#' @param x Matrix or list of blocks.
#' @param kept Logical vector: the columns to use.
#' @param weights `NULL` or positive doubles.
#' @param counts Flag: do the weights count repeats of the rows?
#' @return A list. `mass` is the weights over `unit`, a scale that makes them add up to `size`, the
#'   effective number of rows; `counts` or `multipliers` is `mass` again, as the case may be; `n`
#'   is the number of rows, repeats included. `basis` makes the weighted rows orthonormal; it has
#'   zero rows for columns that are not `kept`, and its `aliased` columns give zero.
#' @noRd
whitened_design <- function(x, kept, weights = NULL, counts = FALSE) {
  rows <- NROW(if (is.list(x)) x[[1L]] else x)
  design <- list(x = x, kept = kept, unit = 1, n = rows, size = rows)
  squares <- NULL
  if (check_flag(counts) && !is.null(weights)) {
    squares <- design$mass <- design$counts <- check_counts(weights)
    design$n <- design$size <- sum(weights)
  } else if (!is.null(weights)) {
    relative <- weights / max(weights)
    design$unit <- max(weights) * sum(relative^2) / sum(relative)
    design$mass <- design$multipliers <- weights / design$unit
    design$size <- sum(design$mass)
    squares <- design$mass^2
  }
  white <- native_whitening(x, squares, which(kept))
  design$basis <- matrix(0, length(kept), sum(kept))
  design$basis[kept, ] <- white$transform
  c(design, list(aliased = white$aliased))
}

#' Invert a whitened Hessian where it can be
#' @param symmetric Flag.
#' @return A list: the pseudo-inverse `bread`; `open`, whose columns are the directions in which
#'   the Hessian vanishes; and its other `axes`, with their falling `curvatures`.
#' @noRd
invert_hessian <- function(hessian, symmetric = TRUE) {
  if (!all(is.finite(hessian))) hessian[] <- 0
  if (symmetric) {
    parts <- symmetric_eigen(hessian)
    parts <- list(d = parts$values, u = parts$vectors, v = parts$vectors)
  } else {
    parts <- svd(hessian)
  }
  live <- abs(parts$d) > 1e-12 * max(abs(parts$d))
  axes <- parts$v[, live, drop = FALSE]
  list(
    bread = axes %*% (t.default(parts$u[, live, drop = FALSE]) / parts$d[live]),
    open = parts$v[, !live, drop = FALSE], axes = axes, curvatures = parts$d[live]
  )
}

#' The covariance of indicators that a uniform variable lies below each level
#' @noRd
bridge_covariance <- function(tau) pmin.int(tau, rep(tau, each = length(tau))) - tcrossprod(tau)

#' Put the levels' sandwiches together
#' @param design A `whitened_design()`.
#' @param level Function of k that gives, in the design's basis, level k's `bread`; the `sums` of
#'   its scores, unless their cross-product is the identity; and any `undetermined`, `notes` and
#'   `extras`.
#' @param across m x m matrix that multiplies the middle between two levels.
#' @param dependence A `row_dependence()`.
#' @return What an error method returns, with the `breads` too.
#' @noRd
sandwich_errors <- function(design, level, across, dependence, label, joint) {
  factors <- dependence$factors %||% 1
  p <- ncol(design$basis)
  levels <- lapply_with_progress(seq_len(nrow(across)), label = "standard errors", function(k) {
    found <- level(k)
    found$block <- across[k, k] * if (is.null(found$sums)) {
      tcrossprod(found$bread)
    } else {
      congruent(list(found$bread), sums_middle(list(found$sums), factors))
    }
    if (!joint) found$sums <- NULL
    found
  })
  field <- function(name) lapply(levels, `[[`, name)
  errors <- list(
    label = paste(c(label, dependence$label), collapse = ", "), blocks = field("block"),
    basis = design$basis[design$kept, , drop = FALSE], breads = field("bread"),
    df = min(dependence$df, design$n - p), notes = lapply(field("notes"), c, dependence$notes),
    extras = field("extras"), undetermined = field("undetermined")
  )
  if (joint) errors$cov <- joint_sandwich(errors, field("sums"), factors, across)
  errors
}

#' @param sums List by level of lists of matrices, one for each of `factors`.
#' @noRd
sums_middle <- function(sums, factors) {
  middle <- 0
  for (way in seq_along(factors)) {
    middle <- middle + factors[way] * native_basis_gram(lapply(sums, `[[`, way))
  }
  # Two-way clustering subtracts, which can leave a negative variance.
  if (any(factors < 0) && length(sums) == 1L) tcrossprod(covariance_root(middle)) else middle
}

joint_sandwich <- function(errors, sums, factors, across) {
  p <- ncol(errors$basis)
  middle <- if (is.null(sums[[1L]])) {
    across %x% diag(p)
  } else {
    sums_middle(sums, factors) * (across %x% matrix(1, p, p))
  }
  cov <- congruent(errors$breads, middle)
  for (k in seq_along(sums)) cov[level_span(k, p), level_span(k, p)] <- errors$blocks[[k]]
  cov
}

#' @return A matrix whose `tcrossprod()` is `cov` without its negative eigenvalues.
#' @noRd
covariance_root <- function(cov) {
  parts <- eigen(cov, symmetric = TRUE)
  parts$vectors * rep(sqrt(pmax(parts$values, 0)), each = nrow(cov))
}

#' The covariance across levels, from parts that were summed elsewhere
#' @param breads List of m inverse Hessians, p x p each.
#' @param middle Function of two levels' numbers: the p x p covariance of their summed scores.
#' @return A p m x p m matrix.
#' @noRd
stack_sandwich <- function(breads, middle) {
  p <- ncol(breads[[1L]])
  stacked <- matrix(0, p * length(breads), p * length(breads))
  for (k in seq_along(breads)) {
    for (j in seq_len(k)) {
      block <- middle(j, k)
      stacked[level_span(k, p), level_span(j, p)] <- t(block)
      stacked[level_span(j, p), level_span(k, p)] <- block
    }
  }
  congruent(breads, stacked)
}

# Any estimator that solves sum(weights * score * instruments) = 0 ---------------------------------

#' An error method from each row's score and curvature
#' @param pieces Function of a fit and a level's number. It gives, without weights and for the rows
#'   of `fit_design()`: `x`, the derivative of the fitted values; `score` and `curvature`, the
#'   first two derivatives of the loss in the residual; any `instruments`, which stand in for `x`
#'   in the equations; and `quantile = TRUE` if the scores are those of the check loss, or
#'   `smooth = TRUE` if they shrink as the fit comes nearer.
#' @param label String.
#' @param cluster The clustering to use unless the user gives `cluster` or `lag`.
#' @noRd
sandwich_method <- function(pieces, label = "sandwich", cluster = NULL) {
  usual <- cluster
  function(fit, cluster = if (is.null(lag)) usual, lag = NULL, counts = FALSE, joint = FALSE) {
    first <- pieces(fit, 1L)
    kept <- !is.na(coef_by_level(fit)[, 1L])
    used <- if (NCOL(first$x) == sum(kept) && !is.list(first$x)) kept[kept] else kept
    weights <- fit[["weights"]]
    design <- whitened_design(first$x, used, weights[weights > 0], counts)
    dependence <- row_dependence(fit, length(first$score), cluster, lag, design$counts)
    known <- is.null(dependence) && isTRUE(first$quantile)
    tau <- fit[["tau"]]
    errors <- sandwich_errors(design, function(k) {
      level <- equations_level(design, if (k == 1L) first else pieces(fit, k), dependence, known)
      c(level, open_findings(design, level$open, kept, rownames(coef_by_level(fit))))
    }, if (known) bridge_covariance(tau) else tcrossprod(tau * 0 + 1), dependence, label, joint)
    errors$df <- min(dependence$df, df.residual(fit) + design$n - length(first$score))
    errors
  }
}

#' @param known Flag: is the variance of the scores known, so that only their rows count?
#' @noRd
equations_level <- function(design, pieces, dependence, known) {
  z <- design_product(pieces$x, design$basis)
  curvature <- pieces$curvature * (design$mass %||% 1) + numeric(nrow(z))
  if (is.null(pieces$instruments)) {
    level <- invert_hessian(native_basis_gram(z, curvature))
  } else {
    columns <- if (NCOL(pieces$instruments) == ncol(z)) rep(TRUE, ncol(z)) else design$kept
    white <- whitened_design(pieces$instruments, columns, design$mass)
    regressors <- z
    z <- design_product(pieces$instruments, white$basis)
    level <- invert_hessian(crossprod(z, curvature * regressors), symmetric = FALSE)
  }
  score <- if (known) 1 else pieces$score
  smooth <- isTRUE(pieces$smooth)
  if (smooth && is.null(dependence$clusters)) score <- smooth_scores(design, pieces, z, level)
  level$sums <- if (is.null(dependence)) {
    list(z * (score * (design$multipliers %||% sqrt(design$counts %||% 1))))
  } else {
    dependence$sums(z, score * (design$mass %||% 1))
  }
  if (smooth && !is.null(dependence$clusters)) {
    unpulled <- list(list(rows = seq_along(score), z = z, density = curvature), level$bread, 1)
    level$sums <- Map(without_own_pull, level$sums, dependence$clusters, MoreArgs = unpulled)
  }
  level
}

#' @param z,inverse The whitened rows, and the `invert_hessian()` of their Hessian.
#' @noRd
smooth_scores <- function(design, pieces, z, inverse) {
  root <- inverse$axes * rep(abs(inverse$curvatures)^-0.5, each = ncol(z))
  leverage <- times(pieces$curvature, design$multipliers) * native_basis_norms(z, root)^2
  remoteness <- native_basis_norms(z, diag(ncol(z)))^2 * design$size / ncol(z)
  unfitted_scores(pieces$score, leverage, remoteness)
}

#' The scores of a smooth loss, as they would be had each row not drawn the fit towards itself
#'
#' This is the HC3 correction, rising to HC4 (Cribari-Neto 2004) for rows that lie far out.
#' @param leverage,remoteness Double vectors: each row's share of the Hessian, and its squared
#'   length in the whitened design over the mean of those.
#' @noRd
unfitted_scores <- function(score, leverage, remoteness) {
  left <- pmax.int(1 - leverage, 0.01)
  far <- which(remoteness > 2)
  left[far] <- pmax.int(left[far]^pmin.int(remoteness[far] / 2, 2), 0.01)
  score / left
}

#' The `pieces` of `sandwich_method()` for residuals under the check loss
#'
#' The curvature is the default's kernel density, kept just above zero so that it can weight a mean.
#' @param x,instruments Double matrices; `instruments` may be `NULL`.
#' @param residuals Double vector.
#' @param tau Number.
#' @param weights `NULL` or positive doubles.
#' @noRd
quantile_pieces <- function(x, residuals, tau, weights = NULL, instruments = NULL) {
  residuals <- c(residuals, use.names = FALSE)
  density <- kernel_density_at_zero(instruments %||% x, residuals, tau, weights)
  list(
    x = x, instruments = instruments, score = check_scores(residuals, tau), quantile = TRUE,
    curvature = pmax(density, 1e-9 * mean(density))
  )
}

#' The slope of the check loss; halfway between its two slopes at zero
#' @noRd
check_scores <- function(residuals, tau) tau - 0.5 + 0.5 * sign(residuals)

# The bootstrap of any estimator -------------------------------------------------------------------

#' An error method that refits under random weights, through `refitter()`
#' @param cluster The clustering to use unless the user gives one.
#' @param replicates Integer: the default number of draws.
#' @noRd
refit_method <- function(cluster = NULL, replicates = 200L) {
  usual <- cluster
  function(fit, R = replicates, bsmethod = "wxy", mofn = NULL, cluster = usual) {
    refit <- refitter(fit)
    boot_refits(
      refit, nobs(fit), check_count(R, 2L), bsmethod, mofn, cluster_ids(fit, cluster),
      coef_by_level(fit)
    )
  }
}
