# What all bootstraps share once the replicates exist, and the bootstrap of any estimator.

#' The error method of any estimator that takes weights; see `?boot.rq` for the options
#' @noRd
refit_errors <- function(fit, dependence, R = 200L, bsmethod = "wxy", mofn = NULL) {
  R <- check_count(R, 2L)
  if (!is.null(dependence$survey)) {
    return(replicate_errors(fit, dependence))
  }
  bsmethod <- check_choice(bsmethod, reweighting_methods)
  refit <- refitter(fit)
  b <- coef_by_level(fit)
  over_dependence(dependence, ncol(b), function(cluster) {
    scheme <- new_scheme(bsmethod, nobs(fit), R, mofn, cluster)
    boot_result(refit_replicates(refit, with_row_draws(scheme, fit, dependence)), b, scheme)
  })
}

#' @param refit A `refitter()`.
#' @return A matrix with a row for each replicate of the scheme.
#' @noRd
refit_replicates <- function(refit, scheme) {
  next_weights <- scheme_sampler(scheme)
  # Enough draws at once to occupy the threads, in a few megabytes where the rows allow.
  size <- max(4L, 2e6 %/% length(scheme$unit %||% 1:scheme$units))
  refit_in_batches(refit, scheme$replicates, size, function(batch) next_weights(length(batch)))
}

#' @param size Integer: the replicates that a `batched()` refit takes at once.
#' @param weights_of Function of some replicates' numbers: their multipliers, a column for each.
#' @noRd
refit_in_batches <- function(refit, count, size, weights_of) {
  together <- attr(refit, "together")
  batches <- in_batches(count, if (is.null(together)) 1L else size)
  do.call(rbind, lapply_with_progress(batches, label = "bootstrap", function(batch) {
    multipliers <- weights_of(batch)
    if (is.null(together)) as.double(refit(drop(multipliers))) else t(together(multipliers))
  }))
}

#' Run a one-way bootstrap once, or three times for two-way clusters
#' @param levels Integer: the draws' columns are this many levels, one after another.
#' @param one_way Function of each row's cluster, or `NULL`; it gives a `boot_result()`.
#' @noRd
over_dependence <- function(dependence, levels, one_way) {
  ways <- lapply(dependence$clusters %||% list(NULL), one_way)
  found <- ways[[1L]]
  if (length(ways) > 1L) {
    found <- found[c("draws", "label")]
    for (level in in_batches(ncol(found$draws), ncol(found$draws) %/% levels)) {
      parts <- lapply(ways, function(way) way$draws[, level, drop = FALSE])
      found$draws[, level] <- two_way_draws(parts)
    }
  }
  if (!is.null(dependence$label)) {
    found$label <- sub("(, [0-9]+ draws)$", paste0(", ", dependence$label, "\\1"), found$label)
  }
  found
}

#' @param replicates R x k matrix.
#' @param centre `NULL`, or the k values towards which they are deflated.
#' @noRd
boot_result <- function(replicates, centre, scheme) {
  if (scheme$deflation != 1) {
    centre <- rep(centre %||% colMeans(replicates, na.rm = TRUE), each = nrow(replicates))
    replicates <- centre + scheme$deflation * (replicates - centre)
  }
  list(draws = replicates, label = scheme_label(scheme))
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
  left <- function(share) pmax(1 - share, 0.5)
  total <- replace(total, lost, 0) %*% rescaling(spreads[[1L]] + spreads[[2L]], spreads[[3L]], left)
  replace(sweep(total, 2L, centres[[1L]], "+"), lost, NA)
}
