# Solving an additive model, and choosing its penalties. A `problem` has the `linear` sparse design,
# `y`, positive `weights` (or NULL), the `lasso` penalty of each linear column, `ztol`, the flag
# `counts`, and perhaps a `bound`: values that the fit must stay above (`side` 1) or below (-1).

most_knot_rounds <- 300L

# Values that nearly tie leave the duals a little uncertain, and each solve then asks for other
# knots. A dual infeasibility below this many tolerances is put down to that, once such knots have
# been tried and gained nothing.
rounding_violation <- 1000

#' Add knots until the duals show that no other would help
#' @param terms List of smooth terms, whose knots are the first guess.
#' @param slack Number: if positive, stop short once a round of knots gains less than this.
#' @return A list: the solved `terms`, the `linear` coefficients, `residuals`, `fidelity`,
#'   `objective` and `edf`.
#' @noRd
solve_additive <- function(problem, terms, tau, slack = 0) {
  best <- Inf
  for (round in seq_len(most_knot_rounds)) {
    found <- solve_at_knots(problem, terms, tau)
    terms <- found$terms
    if (slack > 0 && best - found$objective < slack) {
      return(found)
    }
    gained <- found$objective < best * (1 - 1e-12)
    best <- min(best, found$objective)
    wanted <- Filter(length, lapply(terms, `[[`, "wanted"))
    violation <- vapply(wanted, attr, 0, "violation")
    if (best <= 0 || all(!gained & violation < rounding_violation)) {
      return(found)
    }
    # Idle knots go only after a gain, so no set of knots can come round again.
    terms <- lapply(terms, with_wanted_knots, gained)
  }
  stop_tauline(
    "convergence", "The search for knots did not end. Raise `lambda`, or round the variable."
  )
}

with_wanted_knots <- function(term, drop_idle) {
  if (!is.null(term$knots)) {
    crowded <- drop_idle && length(term$knots) > 2L * length(term$active) + first_knots
    term$knots <- sort(c(if (crowded) term$active else term$knots, term$wanted))
  }
  term
}

solve_at_knots <- function(problem, terms, tau) {
  n <- length(problem$y)
  linear <- problem$linear
  parts <- lapply(terms, function(term) {
    part <- term_rows(term)
    part$columns$value <- times(part$columns$value, term$multiplier[part$columns$i])
    part
  })
  shrunk <- which(problem$lasso > 0)
  lasso <- list(
    rows = sparse_design(seq_along(shrunk), shrunk, NULL, length(shrunk), linear$p),
    slopes = list(lo = -problem$lasso[shrunk] / 2, hi = problem$lasso[shrunk] / 2)
  )
  extra <- c(list(lasso), parts)
  a <- bind_entries(c(list(linear), lapply(parts, `[[`, "columns")), down = FALSE, across = TRUE)
  a[c("x", "dense")] <- linear[c("x", "dense")]
  below <- bind_entries(lapply(extra, `[[`, "rows"), down = TRUE, across = TRUE)
  slopes <- c(list(row_slopes(tau, problem$weights, n)), lapply(extra, `[[`, "slopes"))
  y <- c(problem$y, numeric(below$n), problem$bound$values)
  bounded <- n + below$n + seq_along(problem$bound$values)
  if (length(bounded) > 0L) {
    below <- bind_entries(list(below, as_entries(a)), down = TRUE, across = FALSE)
    ceiling <- list(lo = rep(-Inf, n), hi = numeric(n))
    slopes <- c(slopes, list(if (problem$bound$side > 0) floor_slopes(n) else ceiling))
  }
  slopes <- do.call(bind_slopes, slopes)
  found <- solve_general(append_rows(a, below), y, slopes, first_guess(terms, parts))

  rows <- consecutive(c(n, vapply(extra, function(part) part$rows$n, 0L)))
  columns <- consecutive(vapply(extra, function(part) part$rows$p, 0L))
  b <- found$coefficients
  b[shrunk[found$residuals[rows[[2L]]] == 0]] <- 0
  scores <- found$dual[rows[[1L]]]
  held <- if (length(bounded) > 0L) found$dual[bounded] else 0
  sizes <- abs(scores) + abs(held)
  terms[] <- Map(function(term, part, own, unknowns) {
    term_solution(term, tolerance = 1e-13 * sum(abs(times(sizes, term$multiplier))), list(
      coefficients = replace(b[unknowns], is.na(b[unknowns]), 0), scale = part$scale,
      residuals = found$residuals[own], dual = found$dual[own],
      scores = times(scores + held, term$multiplier)
    ))
  }, terms, parts, rows[-(1:2)], columns[-1L])
  additive_solution(problem, terms, tau, b[columns[[1L]]], found$residuals[rows[[1L]]], found$loss)
}

consecutive <- function(sizes) {
  Map(function(size, end) end - size + seq_len(size), sizes, cumsum(sizes))
}

# The last solution, if there is one; further unknowns start from zero.
first_guess <- function(terms, parts) {
  if (length(terms) > 0L && !is.null(terms[[1L]]$heights)) {
    c(terms[[1L]]$linear, unlist(use.names = FALSE, Map(function(term, part) {
      heights <- term$heights[term$knots %||% TRUE][-1L]
      c(heights, numeric(part$rows$p - length(heights)))
    }, terms, parts)))
  }
}

# The dimension of a fit is the number of rows that it passes through, unless ties make that more
# than its free coefficients. A surface gets what the other terms leave of it.
additive_solution <- function(problem, terms, tau, linear, residuals, objective) {
  free <- sum(!is.na(linear) & (linear != 0 | problem$lasso == 0))
  sizes <- vapply(terms, `[[`, 0L, "edf")
  edf <- min(free + sum(sizes), sum(abs(residuals) <= problem$ztol))
  is_surface <- vapply(terms, inherits, NA, "tauline_surface")
  left <- max(edf - free - sum(sizes[!is_surface]), 2L * sum(is_surface))
  for (k in seq_along(terms)) {
    if (is_surface[k]) terms[[k]]$edf <- as.integer(round(left * sizes[k] / sum(sizes[is_surface])))
    terms[[k]]$linear <- linear
  }
  list(
    terms = terms, linear = linear, residuals = residuals, objective = objective,
    edf = free + sum(vapply(terms, `[[`, 0L, "edf")),
    fidelity = level_losses(residuals, tau, problem$weights)
  )
}

#' Hold each level beyond its inner neighbour, from the median outwards (Wu and Liu 2009)
#' @param found List of the separate fits, whose penalties are kept.
#' @noRd
without_crossings <- function(problem, found, tau) {
  centre <- which.min(abs(tau - 0.5))
  for (k in order(abs(seq_along(tau) - centre))[-1L]) {
    side <- sign(k - centre)
    inner <- found[[k - side]]
    if (all(side * (inner$residuals - found[[k]]$residuals) >= 0)) next
    problem$bound <- list(values = problem$y - inner$residuals, side = side)
    # With the neighbour's knots, the neighbour itself meets the bound.
    terms <- Map(found[[k]]$terms, inner$terms, f = function(term, other) {
      if (!is.null(term$knots)) term$knots <- sort(union(term$knots, other$active))
      term
    })
    found[[k]] <- solve_additive(problem, terms, tau[k])
    found[[k]]$residuals <- side * pmin(side * found[[k]]$residuals, side * inner$residuals)
  }
  found
}

# Choosing lambda ----------------------------------------------------------------------------------

# `price` is in what a useless parameter gains. The descent ends `patience` dimensions' price, and
# half that of the best fit's, above the best.
lambda_search <- list(
  ratio = 0.6, steps = 24L, sweeps = 3L, price = 3, patience = 4, most_edf = 0.25
)

#' The fit at one level, with the penalties that are `NA` chosen as `?rqss` describes
#' @noRd
tune_additive <- function(problem, terms, tau) {
  penalties <- function(fit) vapply(fit$terms, `[[`, 0, "lambda")
  open <- which(is.na(penalties(list(terms = terms))))
  for (k in open) terms[[k]]$lambda <- largest_lambda(problem, terms[[k]], tau)
  best <- solve_additive(problem, terms, tau)
  for (sweep in seq_len(if (length(open) > 1L) lambda_search$sweeps else 1L)) {
    before <- penalties(best)
    for (k in open) best <- descend_lambda(problem, best, k, tau)
    if (identical(penalties(best), before)) break
  }
  is_short <- length(open) > 0L && any(lengths(lapply(best$terms, `[[`, "wanted")) > 0L)
  if (is_short) solve_additive(problem, lapply(best$terms, with_wanted_knots, TRUE), tau) else best
}

# Several times what the scores of pure noise add up to, so that noise alone makes no knot.
largest_lambda <- function(problem, term, tau) {
  weights <- problem$weights %||% rep(1, length(problem$y))
  if (problem$counts) weights <- sqrt(weights)
  noise <- sqrt(tau * (1 - tau) * sum(times(weights, term$multiplier)^2))
  noise * if (is.matrix(term$places)) 1 else if (term$Dorder == 0L) 4 else diff(range(term$places))
}

#' How much a useless parameter lowers the loss, on average
#'
#' The rows that a fit passes through would make the density seem the higher, the rougher it is.
#' @noRd
parameter_gain <- function(problem, found, tau) {
  off <- found$residuals != 0
  if (!any(off)) {
    return(0)
  }
  weights <- problem$weights[off]
  rows <- list(y = problem$y[off], weights = weights, tau = tau, loss = "quantile")
  gain <- loss_dispersion(rows, found$residuals[off]) * found$fidelity / sum(off)
  if (problem$counts && !is.null(weights)) gain * sum(weights) / sum(weights^2) else gain
}

descend_lambda <- function(problem, best, k, tau) {
  n <- if (problem$counts) total_weight(problem) else length(problem$y)
  # As in the corrected AIC, of a sample twice the size of the nearer tail.
  size <- function(edf) edf * (1 + edf / (2 * n * min(tau, 1 - tau)))
  misfit <- function(fit) (fit$fidelity + fit$objective) / 2
  price <- 0
  found <- best
  largest <- largest_lambda(problem, best$terms[[k]], tau)
  for (lambda in largest * lambda_search$ratio^(seq_len(lambda_search$steps) - 1L)) {
    found$terms[[k]]$lambda <- lambda
    found <- solve_additive(problem, lapply(found$terms, with_wanted_knots, TRUE), tau, price / 30)
    # The criterion falls without limit as a fit comes to interpolate.
    if (found$edf > lambda_search$most_edf * n) break
    price <- lambda_search$price * parameter_gain(problem, found, tau)
    # The other terms' knots come and go by chance, so only this one's are counted.
    edf <- best$edf + found$terms[[k]]$edf - best$terms[[k]]$edf
    excess <- misfit(found) - misfit(best) + price * (size(edf) - size(best$edf))
    # The first knot is the best of all places, so it pays twice.
    if (excess < -price * if (best$terms[[k]]$penalty == 0) 1 else 1e-6) best <- found
    if (excess >= (lambda_search$patience + best$edf / 2) * price) break
  }
  best
}
