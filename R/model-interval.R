# Interval censoring: each interval is spread over the law that the fitted process gives its row.

interval_candidates <- 20L

interval_fit <- function(design, taus, counts, ...) {
  refuse_dots(...)
  used <- weighted_rows(design)
  problem <- interval_problem(used, used$y[, 1L], used$y[, 2L], counts)
  found <- latent_solution(problem)
  b <- with_aliased(interval_planes(problem, found, taus), problem$free)
  new_fit(
    design, b, taus, c("tauline_interval", "tauline_crq", "crq"),
    method = "Turnbull", ctype = "interval", process = found$process, rounds = found$rounds,
    edf = sum(problem$free)
  )
}

interval_problem <- function(used, lower, upper, counts) {
  free <- free_columns(used$x)
  x <- some_columns(used$x, free)
  repeats <- if (counts) pmin(used$weights %||% 1, 20) else 1
  sizes <- as.integer(ifelse(lower == upper, 1, interval_candidates * repeats))
  edge <- function(cell) sin(pi / 2 * cell / rep.int(sizes, sizes))^2 # finer in the tails
  ends <- c(lower, upper)[is.finite(c(lower, upper))]
  # The start spreads each interval evenly, and an open one over a deviation of all the ends.
  reach <- typical_size(ends - median(ends))
  from <- ifelse(is.finite(lower), lower, pmin(upper, max(ends)) - reach)
  to <- ifelse(is.finite(upper), upper, pmax(lower, from) + reach)
  thrice <- rep(seq_along(lower), 3L)
  guess <- list(
    x = x[thrice, , drop = FALSE], y = c(from + outer(to - from, c(1, 3, 5) / 6)),
    weights = used$weights[thrice]
  )
  # Open intervals are closed far out, or a tail that no end holds could grow without limit.
  far <- range(ends) + c(-1, 1) * diff(range(ends))
  problem <- latent_problem(
    x[rep.int(seq_along(sizes), sizes), , drop = FALSE], sizes, pmax(lower, far[1L]),
    pmin(upper, far[2L]), used$weights, edge(sequence(sizes)) - edge(sequence(sizes) - 1L), guess,
    counts
  )
  c(problem, list(
    free = free, lowest = ifelse(is.finite(lower), lower, upper),
    highest = ifelse(is.finite(upper), upper, lower)
  ))
}

# A plane is identified only if, on each side of it, the rows that have an end there hold it.
interval_planes <- function(problem, found, taus) {
  b <- latent_planes(problem, found, taus)
  x <- problem$x[problem$first[-1L], , drop = FALSE]
  holds <- function(gap) {
    rows <- which(gap >= -1e-9 * problem$spread & problem$weights > 0)
    length(rows) > 0L && all(free_columns(x[rows, , drop = FALSE]))
  }
  for (k in seq_along(taus)) {
    fitted <- c(design_product(x, b[, k]))
    if (!holds(problem$highest - fitted) || !holds(fitted - problem$lowest)) b[, k] <- NA
  }
  b
}

#' @export
declared_traits.tauline_interval <- function(fit) {
  delayedAssign("used", fit_design(fit))
  delayedAssign("problem", interval_problem(used, used$y, used$censoring, has_counts(fit)))
  errors <- function(fit, dependence) latent_errors(fit, dependence, problem)
  refit <- function(fit) latent_refit(fit, function(by) reweighted(problem, by), interval_planes)
  new_traits(
    list(sandwich = errors, boot = refit_errors), refit,
    notes = level_notes(NULL, "no interval ends beyond this level."),
    response = censored_response, residuals = NULL, observed = FALSE
  )
}
