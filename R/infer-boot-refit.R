# What all bootstraps share once the replicates exist, and the bootstrap of any estimator.

#' The bootstrap of an estimator that takes weights
#' @param refit Function of `n` multipliers of the rows' weights, which gives a numeric vector.
#' @param bsmethod String: one of `reweighting_methods`.
#' @param cluster `NULL`, a vector, or a list of one or two.
#' @param estimate `NULL`, or the estimate, as a matrix if it has several levels.
#' @param seed `NULL` for R's stream, or an integer to leave it alone.
#' @return A list: `draws`, a row for each replicate, with the estimate's covariance; `label`; and,
#'   if clustered, `df`.
#' @noRd
boot_refits <- function(refit, n, R = 200, bsmethod = "xy", mofn = NULL, cluster = NULL,
                        estimate = NULL, seed = NULL) {
  bsmethod <- check_choice(bsmethod, reweighting_methods)
  over_clusterings(cluster, NCOL(estimate), seed, function(cluster, seed) {
    scheme <- new_scheme(bsmethod, n, R, mofn, cluster, seed)
    next_weights <- scheme_sampler(scheme)
    together <- attr(refit, "together")
    size <- if (is.null(together)) 1L else draws_at_once(n)
    sizes <- diff(unique(c(seq.int(0L, scheme$replicates, size), scheme$replicates)))
    replicates <- lapply_with_progress(sizes, label = "bootstrap", function(size) {
      multipliers <- next_weights(size)
      if (is.null(together)) as.double(refit(drop(multipliers))) else t(together(multipliers))
    })
    boot_result(do.call(rbind, replicates), estimate, scheme)
  })
}

# Enough to occupy the threads, in a few megabytes where the rows allow.
draws_at_once <- function(n) max(4L, min(200L, 5e5 %/% n))

#' A `refitter()` whose bootstrap takes many draws at once, on the threads
#' @param together Function of a matrix of multipliers, rows by draws, and of `tau`. It gives a
#'   column of coefficients, level after level, for each draw.
#' @noRd
batched <- function(together, fit) {
  refit <- function(multipliers = NULL, tau = fit[["tau"]]) {
    matrix(together(matrix(as.double(multipliers %||% 1), nobs(fit)), tau), ncol = length(tau))
  }
  structure(refit, together = together)
}

#' @param replicates R x k matrix.
#' @param centre `NULL`, or the k values towards which they are deflated.
#' @noRd
boot_result <- function(replicates, centre, scheme) {
  if (scheme$deflation != 1) {
    centre <- rep(centre %||% colMeans(replicates, na.rm = TRUE), each = nrow(replicates))
    replicates <- centre + scheme$deflation * (replicates - centre)
  }
  list(
    draws = replicates, label = scheme_label(scheme),
    df = if (!is.null(scheme$unit)) scheme$units - 1L
  )
}

#' Replicates without gaps, for a covariance that is positive semi-definite
#'
#' A lost value is put at its column's mean, and the column stretched to the variance of the values
#' that it has. Rows that are wholly lost are dropped, and columns with under two values stay `NA`.
#' @noRd
fill_lost_draws <- function(draws) {
  if (!anyNA(draws)) {
    return(draws)
  }
  draws <- draws[rowSums(!is.na(draws)) > 0L, , drop = FALSE]
  for (j in which(colSums(is.na(draws)) > 0L)) {
    known <- !is.na(draws[, j])
    centre <- mean(draws[known, j])
    stretch <- if (sum(known) > 1L) sqrt((nrow(draws) - 1) / (sum(known) - 1)) else NA
    draws[, j] <- centre + stretch * ifelse(known, draws[, j] - centre, 0)
  }
  draws
}

#' Run a one-way bootstrap once, or three times for two-way clusters
#' @param levels Integer: the draws' columns are this many levels, one after another.
#' @param one_way Function of a cluster vector (or `NULL`) and a seed; gives a `boot_result()`.
#' @noRd
over_clusterings <- function(cluster, levels, seed, one_way) {
  if (!is.list(cluster)) cluster <- list(cluster)
  if (!length(cluster) %in% 1:2) stop_argument(cluster, "cluster", "one or two vectors")
  first <- one_way(cluster[[1L]], seed)
  if (length(cluster) == 1L) {
    return(first)
  }
  second <- one_way(cluster[[2L]], if (!is.null(seed)) bitwXor(seed, 1L))
  codes <- lapply(cluster, cluster_codes, length(cluster[[1L]]))
  cells <- codes[[1L]] + as.double(max(codes[[1L]])) * codes[[2L]]
  both <- one_way(cells, if (!is.null(seed)) bitwXor(seed, 2L))
  draws <- first$draws
  for (level in split(seq_len(ncol(draws)), gl(levels, ncol(draws) / levels))) {
    draws[, level] <- two_way_draws(lapply(list(first, second, both), function(one) {
      one$draws[, level, drop = FALSE]
    }))
  }
  sizes <- paste(first$df + 1L, "by", second$df + 1L, "clusters")
  list(
    draws = draws, label = sub("[0-9]+ clusters", sizes, first$label),
    df = min(first$df, second$df)
  )
}

# The sum of the two one-way moves has the covariance V1 + V2. It is shrunk to V1 + V2 - V12
# (Cameron, Gelbach and Miller 2011), but in no direction below half, which would mean that rows of
# one cluster are correlated negatively; so the result is always a covariance.
two_way_draws <- function(parts) {
  centres <- lapply(parts, colMeans, na.rm = TRUE)
  moves <- Map(function(draws, centre) sweep(draws, 2L, centre), parts, centres)
  spreads <- lapply(moves, function(move) {
    move <- fill_lost_draws(move)
    crossprod(replace(move, is.na(move), 0)) / max(1, nrow(move) - 1)
  })
  total <- moves[[1L]] + moves[[2L]]
  lost <- is.na(total)
  total <- replace(total, lost, 0) %*% shrinkage(spreads[[1L]] + spreads[[2L]], spreads[[3L]])
  replace(sweep(total, 2L, centres[[1L]], "+"), lost, NA)
}

#' @return A matrix S for which `t(S) %*% whole %*% S` is `whole - part`, but at least `whole / 2`.
#' @noRd
shrinkage <- function(whole, part) {
  white <- whitener(whole)
  if (ncol(white) == 0L) {
    return(whole)
  }
  shares <- eigen(crossprod(white, part %*% white), symmetric = TRUE)
  axes <- white %*% shares$vectors
  axes %*% (sqrt(pmax(1 - shares$values, 0.5)) * crossprod(axes, whole))
}

#' @param covariance Symmetric matrix, in any units.
#' @return A matrix W, with as many columns as its rank, for which `t(W) %*% covariance %*% W` is I.
#' @noRd
whitener <- function(covariance) {
  units <- sqrt(pmax(diag(covariance), 0))
  units[units == 0] <- 1
  parts <- eigen(covariance / outer(units, units), symmetric = TRUE)
  kept <- parts$values > 1e-13 * max(parts$values[1L], 0)
  sweep(parts$vectors[, kept, drop = FALSE] / units, 2L, sqrt(parts$values[kept]), "/")
}
