# The decomposition by conditional quantiles. A group's `process` (native-effects.R) gives each row
# a law, and those of one group's rows are pooled.

# Whose process and whose rows make up the first, the counterfactual and the second distribution.
pooled_sources <- c(1L, 1L, 2L)
pooled_targets <- c(1L, 2L, 2L)

conditional_model <- function(fit, rows, second) {
  groups <- lapply(list(!second, second), function(side) {
    at <- which(side & rows$shares > 0)
    if (length(at) == 0L) stop_tauline("empty", "A group has no row with any weight.")
    whole <- subpopulation(rows, side)
    c(lapply(whole[c("x", "y", "shares")], some_rows, at), whole["size"], list(at = at))
  })
  pooled <- fit[["pooled"]] %||% pooled_laws(groups, fit[["tau"]])
  delayedAssign("effects", Map(process_effect, groups, pooled$processes))
  laws <- Map(pooled$laws, pooled_sources, pooled_targets, f = function(law, from, to) {
    source <- groups[[from]]
    target <- groups[[to]]
    process <- pooled$processes[[from]]
    law$size <- min(source$size, target$size)
    law$influence <- function(cut) {
      point <- if (is.null(law$borders)) {
        cut$value + (if (cut$strict) -1 else 1) * process$blur
      } else {
        law$borders[max(match(cut$value, law$values) - cut$strict, 1L)]
      }
      ranks <- native_pooled_ranks(target$x, process, point)
      total <- numeric(length(second))
      total[target$at] <- target$shares * (ranks - sum(target$shares * ranks))
      total[source$at] <- total[source$at] + source$shares * effects[[from]](target, ranks)
      total / rows$shares
    }
    law
  })
  separate_laws(laws, fit, function() {
    list(pooled = pooled, notes = extrapolation_note(groups, split_labels(fit$splits$group)))
  })
}

#' @return A list of the two groups' `processes`, and the three `laws` without size or influence.
#' @noRd
pooled_laws <- function(groups, tau) {
  # The levels are a tenth apart in normal scores, and reach well beyond those that are asked for.
  reach <- ceiling(10 * min(max(3, abs(qnorm(tau)) + 1), 6))
  # They avoid 0.5, where the order of the rows would choose among several optima.
  levels <- pnorm(seq(-reach, reach) / 10 + 10 * tie_breaker)
  processes <- lapply(groups, function(group) {
    weights <- if (min(group$shares) < max(group$shares)) group$shares / max(group$shares)
    planes <- native_fit(group$x, group$y, levels, weights, residuals = FALSE)$coefficients
    # Predictions that differ by less than this are ties, blurred by rounding.
    blur <- 1e-11 * max(weighted_quantile(abs(group$y), 0.9), 1e-100)
    list(levels = levels, planes = replace(planes, is.na(planes), 0), blur = blur)
  })
  grids <- lapply(groups, function(group) {
    values <- unique(group$y)
    if (length(values) > 1L && length(values) <= min(group$size / 10, 1000)) sort(values)
  })
  laws <- Map(pooled_sources, pooled_targets, f = function(from, to) {
    grid <- grids[[from]]
    if (is.null(grid)) {
      pooled_law(processes[[from]], groups[[from]], groups[[to]])
    } else {
      rounded_law(processes[[from]], grid, groups[[to]])
    }
  })
  list(processes = processes, laws = laws)
}

# The law is exact at the source's own quantiles, its mass points among them, and at as many again
# after the shift that the target's covariates cause.
pooled_law <- function(process, source, target) {
  own <- weighted_quantile(source$y, pnorm(seq(-5, 5, by = 0.025)), source$shares)
  centres <- function(group) c(column_totals(group$x, group$shares) %*% process$planes)
  shift <- median(centres(target) - centres(source))
  outermost <- process$planes[, c(1L, length(process$levels)), drop = FALSE]
  ends <- range(design_product(target$x, outermost))
  spaced <- c(seq(ends[1L], ends[2L], length.out = 50L), own[c(TRUE, FALSE, FALSE)] + shift)
  margin <- 4 * process$blur
  is_apart <- findInterval(spaced - margin, own) == findInterval(spaced + margin, own)
  values <- sort(c(own, spaced[is_apart]))
  values <- values[c(TRUE, diff(values) > 2 * process$blur)]
  points <- c(rbind(values - process$blur, values + process$blur))
  shares <- matrix(pooled_shares(process, target, points), 2L)
  # Only values within the law's range are kept, or next to a stretch that has mass.
  held <- c(shares[1L, -1L], 1) > 1e-9 & c(0, shares[2L, -length(values)]) < 1 - 1e-9
  list(values = values[held], below = shares[1L, held], upto = shares[2L, held])
}

# Planes cut across the few `values` of a rounded response, so their predictions are rounded again.
rounded_law <- function(process, values, target) {
  borders <- values[-1L] - diff(values) / 2
  shares <- pooled_shares(process, target, borders)
  list(
    values = values, below = c(0, shares), upto = c(shares, 1),
    borders = c(borders, values[length(values)] + process$blur)
  )
}

pooled_shares <- function(process, target, points) {
  cummax(pmin(pmax(native_pooled_shares(target$x, process, target$shares, points), 0), 1))
}

rank_bins <- 2000L

#' How the rows that a process was fitted to move a pooled share
#'
#' A target row l whose rank at the cut is u gains `x_l' solve(J(u)) x_i ([r_i <= u] - u) / s_l(u)`
#' from a source row i of rank r_i. There s is the slope of a row's quantiles in u, and J the mean
#' of `x x' / s`. Only the ratios of s between rows matter, so it is taken over six wide stretches.
#' @return A function of a target group and its ranks: the influence of each of the source's rows.
#' @noRd
process_effect <- function(source, process) {
  edges <- round(seq(1, length(process$levels), length.out = 7L))
  rises <- process$planes[, edges[-1L], drop = FALSE] - process$planes[, edges[-7L], drop = FALSE]
  typical <- c(column_totals(source$x, source$shares) %*% rises)
  flat <- typical <= process$blur
  rises <- sweep(rises, 2L, ifelse(flat, Inf, typical), "/")
  rises[1L, flat] <- 1
  # Within limits, since estimated planes can meet.
  densities <- function(x) 1 / pmin.int(pmax.int(design_product(x, rises), 1 / 3), 3)
  basis <- white_basis(source)
  own <- matrix(densities(source$x), ncol = 6L)
  inverses <- lapply(1:6, function(j) {
    congruent(basis, invert_hessian(rows_gram(source$x, source$shares * own[, j], basis))$bread)
  })
  bin_of <- function(ranks) pmin.int(as.integer(ranks * rank_bins + 1e-6) + 1L, rank_bins)
  own_bins <- bin_of(native_pooled_ranks(source$x, process, source$y + process$blur))
  u <- (seq_len(rank_bins) - 0.5) / rank_bins
  stretch <- findInterval(u, process$levels[edges], all.inside = TRUE)
  inflation <- 1 / sqrt(max(1 - ncol(source$x) / source$size, 0.1))
  target_densities <- last_result(densities)
  function(target, ranks) {
    bins <- bin_of(ranks)
    density <- target_densities(target$x)[seq_along(bins) + length(bins) * (stretch[bins] - 1)]
    inside <- ranks > 0 & ranks < 1 - 1e-9
    pulls <- native_cluster_sums(target$x, target$shares * density * inside, bins, rank_bins)
    for (j in 1:6) pulls[stretch == j, ] <- pulls[stretch == j, , drop = FALSE] %*% inverses[[j]]
    from_above <- apply(pulls, 2L, function(pull) rev(cumsum(rev(pull))) - sum(u * pull))
    effect <- rowSums(source$x * from_above[own_bins, , drop = FALSE])
    inflation * (effect - sum(source$shares * effect))
  }
}

#' Stop if the first group's fits say nothing of some rows of the second
#' @return `NULL`, or a note if they must be extrapolated far.
#' @noRd
extrapolation_note <- function(groups, labels) {
  first <- groups[[1L]]
  white <- native_whitening(first$x, first$shares, seq_len(ncol(first$x)))
  if (any(white$aliased)) {
    lacking <- white$aliased & free_columns(rbind(first$x, groups[[2L]]$x))
    if (any(lacking)) {
      stop_tauline(
        "overlap", "There is no overlap: the rows with ", labels[1L], " cannot show the effect of ",
        listed(colnames(first$x)[lacking]), ", which those with ", labels[2L], " need. Leave ",
        "those rows out with `subset`, merge levels, or drop the term."
      )
    }
  }
  basis <- white$transform[, !white$aliased, drop = FALSE]
  remoteness <- lapply(groups, function(group) rows_norms(group$x, basis))
  beyond <- sum(groups[[2L]]$shares[remoteness[[2L]] > max(remoteness[[1L]]) * (1 + 1e-8)])
  if (beyond > 0.05) {
    sprintf(paste(
      "Poor overlap: %.0f%% of the rows with %s have covariates beyond any with %s, so the",
      "counterfactual extrapolates."
    ), 100 * beyond, labels[2L], labels[1L])
  }
}
