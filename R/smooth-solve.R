# Solving an additive model, and choosing its penalties. A `problem` has the `linear` sparse design,
# `y`, positive `weights` (or NULL), the `lasso` penalty of each linear column, and `ztol`.

most_knot_rounds <- 300L

# Values that nearly tie leave the duals a little uncertain, and each solve then asks for other
# knots. A dual infeasibility below this many tolerances is put down to that, once such knots have
# been tried and gained nothing.
rounding_violation <- 1000

#' Add knots until the duals show that no other would help
#' @param terms List of smooth terms, whose knots are the first guess.
#' @return A list: the solved `terms`, the `linear` coefficients, `residuals`, `fidelity`,
#'   `objective` and `edf`.
#' @noRd
solve_additive <- function(problem, terms, tau) {
  best <- Inf
  for (round in seq_len(most_knot_rounds)) {
    found <- solve_at_knots(problem, terms, tau)
    terms <- found$terms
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
  parts <- lapply(terms, term_rows)
  shrunk <- which(problem$lasso > 0)
  lasso <- list(
    rows = sparse_design(seq_along(shrunk), shrunk, NULL, length(shrunk), linear$p),
    slopes = list(lo = -problem$lasso[shrunk] / 2, hi = problem$lasso[shrunk] / 2)
  )
  extra <- c(list(lasso), parts)
  a <- bind_entries(c(list(linear), lapply(parts, `[[`, "columns")), down = FALSE, across = TRUE)
  a[c("x", "dense")] <- linear[c("x", "dense")]
  a <- append_rows(a, bind_entries(lapply(extra, `[[`, "rows"), down = TRUE, across = TRUE))
  slopes <- c(list(row_slopes(tau, problem$weights, n)), lapply(extra, `[[`, "slopes"))
  slopes <- do.call(bind_slopes, slopes)
  found <- solve_general(a, c(problem$y, numeric(a$n - n)), slopes, first_guess(terms, parts))

  rows <- consecutive(c(n, vapply(extra, function(part) part$rows$n, 0L)))
  columns <- consecutive(vapply(extra, function(part) part$rows$p, 0L))
  b <- found$coefficients
  b[shrunk[found$residuals[rows[[2L]]] == 0]] <- 0
  scores <- found$dual[rows[[1L]]]
  tolerance <- 1e-13 * sum(abs(scores))
  terms[] <- Map(function(term, part, own, unknowns) {
    term_solution(term, tolerance = tolerance, list(
      coefficients = replace(b[unknowns], is.na(b[unknowns]), 0), scale = part$scale,
      residuals = found$residuals[own], dual = found$dual[own], scores = scores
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

# Choosing lambda ----------------------------------------------------------------------------------

lambda_search <- list(ratio = 0.6, steps = 24L, sweeps = 3L, patience = 4, most_edf = 0.25)

#' The fit at one level, with the penalties that are `NA` chosen by Schwarz's criterion
#' @noRd
tune_additive <- function(problem, terms, tau) {
  open <- which(is.na(vapply(terms, `[[`, 0, "lambda")))
  for (k in open) terms[[k]]$lambda <- largest_lambda(problem, terms[[k]], tau)
  best <- solve_additive(problem, terms, tau)
  for (sweep in seq_len(if (length(open) > 1L) lambda_search$sweeps else 1L)) {
    before <- best$objective
    for (k in open) best <- descend_lambda(problem, best, k, tau)
    if (best$objective == before) break
  }
  best
}

# Several times what the scores of pure noise add up to, so that noise alone makes no knot.
largest_lambda <- function(problem, term, tau) {
  noise <- sqrt(tau * (1 - tau) * sum((problem$weights %||% rep(1, length(problem$y)))^2))
  noise * if (is.matrix(term$places)) 1 else if (term$Dorder == 0L) 4 else diff(range(term$places))
}

#' Schwarz's criterion of one fit less that of another
#'
#' An outlier adds the same to both losses, which would hide their ratio, so that part is left out.
#' @noRd
schwarz_excess <- function(found, other, problem, tau) {
  n <- length(problem$y)
  rise <- found$fidelity - other$fidelity
  closer <- if (rise < 0) found else other
  loss <- level_losses(pulled_in(closer$residuals), tau, problem$weights)
  misfit <- if (rise == 0) 0 else sign(rise) * log1p(abs(rise) / loss)
  2 * n * misfit + (found$edf - other$edf) * log(n)
}

descend_lambda <- function(problem, best, k, tau) {
  n <- length(problem$y)
  found <- best
  largest <- largest_lambda(problem, best$terms[[k]], tau)
  for (lambda in largest * lambda_search$ratio^(seq_len(lambda_search$steps) - 1L)) {
    found$terms[[k]]$lambda <- lambda
    found <- solve_additive(problem, lapply(found$terms, with_wanted_knots, TRUE), tau)
    # The criterion falls without limit as a fit comes to interpolate.
    if (found$edf > lambda_search$most_edf * n) break
    excess <- schwarz_excess(found, best, problem, tau)
    if (excess < -1e-6) best <- found
    if (excess > (lambda_search$patience + best$edf / 2) * log(n)) break
  }
  best
}
