# The exact fit on a table: screening, with the engine making the passes.
#
# 1. Fit the pilot sample.
# 2. Split the table by a band round that plane. If the band holds too many rows, fetch a sample of
#    them or none: with the exact sums that gives a far better plane, and so a narrower band.
# 3. Solve the near rows, the others entering through their sums.
# 4. Prove that no summed row changed sides, by a bound or else by a pass. If one did, widen the
#    band and repeat.
#
# `error` is the standard error of a plane's fitted values, as a share of the rows.

band_standard_errors <- 5
near_rows_per_sample <- 4
most_table_rounds <- 25L

# Below this a pass costs little, so the errors get their cross products from all the rows.
large_table_rows <- 1e6

#' @param size Number: the rows of a sample.
#' @param large Flag: is it worth much to spare a pass?
#' @return A list: `planes`, one for each level; the last `split` and its `bands`; how many rows
#'   a split was `allowed` to fetch; the `moments`; and each level's `loss`.
#' @noRd
solve_table <- function(model, pilot, tau, size, large = model$n > large_table_rows) {
  found <- if (pilot$rate < 1) {
    screen_table(model, pilot, tau, size, large)
  } else {
    split <- pilot[c("rows", "x")]
    planes <- lapply(seq_along(tau), exact_plane, pilot, split, tau)
    list(planes = planes, split = split, moments = sampled_moments(pilot, planes, tau))
  }
  c(found, list(loss = vapply(seq_along(tau), split_loss, 0, found, tau)))
}

screen_table <- function(model, pilot, tau, size, large) {
  planes <- lapply(tau, pilot_plane, pilot = pilot)
  error <- plane_error(pilot, tau * (1 - tau), pilot$rate * model$n)
  # The standard errors need the rows a little further out too.
  margin <- 0.7 * widest_kernel * sqrt(tau * (1 - tau) * ncol(pilot$x) / model$n)
  # The share of the rows in a band. A large table's holds the kernel even if the plane is precise.
  share <- function(error) 2 * pmax(band_standard_errors * error + margin, 2 * margin * large)
  most <- 1e8 / ncol(pilot$x)
  # No pass narrows the bands beyond what the errors need.
  allowed <- max(near_rows_per_sample * size, min(2 * sum(share(0)) * model$n, most))
  for (round in seq_len(most_table_rounds)) {
    bands <- Map(new_band, list(pilot), planes, share(error) * sum(pilot$rows$n))
    narrowed <- if (round == 1L) refined_error(pilot, error, 0, model$n) else error
    gain <- max(share(narrowed) / share(error))
    rate <- fetch_rate(pilot, bands, allowed, gain)
    if (rate == 0) bands <- Map(new_band, list(pilot), planes, 0)
    split <- split_table(model, pilot, bands, tau, rate)
    found <- if (rate == 1) try_exact(model, pilot, bands, split, tau, large)
    if (!is.null(found)) {
      return(c(found, list(allowed = allowed)))
    }
    planes <- lapply(seq_along(tau), improved_plane, pilot, bands, split, tau)
    error <- if (rate == 1) 2 * error else refined_error(pilot, error, rate, model$n)
    if (rate == 1 || round > 3L) allowed <- min(2 * allowed, max(allowed, most))
  }
  stop_tauline(
    "convergence", "No exact fit was found in ", model$engine$tally$scans, " passes over the ",
    "table. Raise `sample_rows`, which was ", round(size), "."
  )
}

#' @param variance Double vector: that of one row's part in the gradient, at each level.
#' @param rows Number: how many rows a sample of the whole table would have at this rate.
#' @noRd
plane_error <- function(pilot, variance, rows) {
  least <- ncol(pilot$x) / rows
  sqrt(pmax(variance, 9 * least) * least) # few rows make a tail's error far from normal
}

# After a split only the rows that cross the plane add noise, and about 0.8 `error` of them do. Rows
# far out cross most often; the pilot, unlike a later sample, holds no more of them than of others.
refined_error <- function(pilot, error, rate, n) {
  if (rate > 0) {
    return(plane_error(pilot, 0.8 * error, n * rate))
  }
  plane_error(pilot, 0.8 * error * pilot$reach$skew, n * pilot$rate)
}

near_in_pilot <- function(bands) Reduce(`|`, lapply(bands, function(band) abs(band$states) == 1))

#' The share of the near rows to fetch: all if they are few, none if the sums alone will do
#' @param gain Number: the factor by which the sums alone would narrow the bands.
#' @noRd
fetch_rate <- function(pilot, bands, allowed, gain) {
  # A row that the sample holds twice is a common one, whose copies the engine will merge.
  near <- which(near_in_pilot(bands))
  expected <- sum(ifelse(pilot$rows$n[near] > 1, 1, 1 / pilot$rows$probability[near]))
  if (expected <= allowed) {
    return(1)
  }
  if (gain * expected <= 0.9 * allowed) 0 else allowed / 4 / expected
}

pilot_plane <- function(pilot, level) {
  weights <- pilot$rows$stands_for
  locate_plane(pilot, list(
    x = pilot$x, y = pilot$rows$y, tie = pilot$rows$tie, lo = weights * (level - 1),
    hi = weights * level
  ))
}

#' Solve a problem, and break its ties if they are many
#' @param problem List: the arguments of `native_solve()`, and `tie`, if ties may be broken.
#' @return A plane.
#' @noRd
locate_plane <- function(pilot, problem, start = NULL) {
  found <- solve_rows(problem, start)
  plane <- new_plane(pilot, found$coefficients)
  r <- plane_residuals(plane, problem$x, problem$y)
  tied <- r == 0
  if (is.null(problem$tie) || sum(tied) <= 10 * ncol(pilot$x)) {
    return(plane)
  }
  slopes <- ifelse(tied, 0, ifelse(r > 0, problem$hi, problem$lo))
  second <- if_bounded(solve_rows(list(
    x = lapply(as_blocks(problem$x), some_rows, tied), y = problem$tie[tied],
    lo = problem$lo[tied], hi = problem$hi[tied],
    pull = (problem$pull %||% 0) + column_totals(problem$x, slopes)
  )))
  plane$ties <- if (!is.null(second)) replace(second$coefficients, is.na(second$coefficients), 0)
  plane
}

solve_rows <- function(problem, start = NULL, dual = FALSE) {
  native_solve(
    problem$x, problem$y, problem$lo, problem$hi, problem$pull,
    dual = dual, start = start, crossings = length(problem$y) / 10
  )
}

#' The best guess at the answer, after a split that did not give it
#'
#' The sums charge each row that stayed behind as if it could not change sides. Sampled rows stand
#' in for them with a hinge: free on their own side of the plane, and costing on the other what the
#' sums leave out. The loss is then exact near the plane and unbiased everywhere.
#' @param k Integer: which level.
#' @noRd
improved_plane <- function(k, pilot, bands, split, tau) {
  rows <- split$rows
  own <- fetched_weights(split)
  hinge <- pmax(rows$stands_for - own, 0)
  above <- rows[[paste0("s", k)]] == 0
  problem <- list(
    x = split$x, y = rows$y, tie = rows$tie, lo = own * (tau[k] - 1) - hinge * above,
    hi = own * tau[k] + hinge * !above, pull = split$pulls[[k]]
  )
  if_bounded(locate_plane(pilot, problem, bands[[k]]$coefficients)) %||% bands[[k]]
}

#' @return What `solve_table()` does, but for the loss; or `NULL` if some band was too narrow.
#' @noRd
try_exact <- function(model, pilot, bands, split, tau, large) {
  far <- split$stand_ins
  planes <- list()
  for (k in seq_along(tau)) {
    plane <- if (fetched_count(split) > 0L) if_bounded(exact_plane(k, pilot, split, tau))
    # The sample may show a miss without the cost of a pass.
    if (is.null(plane) || any((pilot_residuals(pilot, plane) * bands[[k]]$states)[far] < 0)) {
      return(NULL)
    }
    planes[[k]] <- plane
  }
  moments <- if (large) estimated_moments(pilot, split, planes, tau)
  proven <- all(unlist(Map(stays_in_band, planes, bands, list(model), list(pilot), list(split))))
  if (!proven || is.null(moments)) {
    moments <- check_pass(model, pilot, if (!proven) bands, planes, tau, moments)
  }
  if (!is.null(moments)) list(planes = planes, split = split, bands = bands, moments = moments)
}

#' @return A plane, with `unique`. `NULL` if the rows do not determine it.
#' @noRd
exact_plane <- function(k, pilot, split, tau) {
  w <- fetched_weights(split)
  problem <- list(
    x = split$x, y = split$rows$y, lo = w * (tau[k] - 1), hi = w * tau[k], pull = split$pulls[[k]]
  )
  found <- solve_rows(problem, dual = TRUE)
  if (anyNA(found$coefficients) && pilot$rate < 1) {
    return(NULL)
  }
  unique <- found$unique
  if (isFALSE(unique) && pilot$rate < 1) found <- extreme_optimum(problem, found)
  c(new_plane(pilot, found$coefficients), list(unique = unique))
}

#' Of several optima, the one furthest in a fixed direction, so that chance does not choose
#'
#' The optima are the planes that leave each row on the side where its dual is at a bound.
#' @param found The solution of `problem`, with its dual.
#' @noRd
extreme_optimum <- function(problem, found) {
  near <- 1e-7 * (problem$hi - problem$lo)
  face <- list(
    x = problem$x, y = problem$y, lo = ifelse(found$dual <= problem$lo + near, 0, -Inf),
    hi = ifelse(found$dual >= problem$hi - near, 0, Inf),
    pull = -sqrt(seq_along(found$coefficients) + pi)
  )
  # Rounding can leave a thin set of optima empty; any of them is then as right as another.
  tryCatch(solve_rows(face, found$coefficients), tauline_error = function(e) found)
}
