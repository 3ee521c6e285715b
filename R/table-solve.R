# The exact fit on a table: screening, with the engine making the passes.
#
# 1. Fit the pilot sample.
# 2. Split the table by a band round that plane. If the band holds too many rows, fetch a sample of
#    them or none: with the exact sums that gives a far better plane, and so a narrower band.
# 3. Solve the near rows, the others entering through their sums.
# 4. Prove that no summed row changed sides, by a bound or else by a pass. If one did, widen the
#    band and repeat.
#
# The planes of the first two steps, and their `error`, come from table-guess.R.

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
  curvatures <- Map(sampled_curvature, list(pilot), planes, tau)
  fit_error <- sqrt(tau * (1 - tau) * ncol(pilot$x) / model$n)
  # The standard errors need the rows a little further out too.
  margin <- 0.7 * widest_kernel * fit_error
  # The share of the rows in a band. A large table's holds the kernel even if the plane is precise.
  share <- function(error) 2 * pmax(band_standard_errors * error + margin, 2 * margin * large)
  most <- 1e8 / ncol(pilot$x)
  # No pass narrows the bands beyond what the errors need.
  allowed <- max(near_rows_per_sample * size, min(2 * sum(share(0)) * model$n, most))
  # The sums alone can improve only the sample's own plane.
  gain <- max(share(refined_error(pilot, error, 0, model$n)) / share(error))
  for (round in seq_len(most_table_rounds)) {
    bands <- Map(new_band, list(pilot), planes, share(error) * sum(pilot$rows$n))
    rate <- fetch_rate(pilot, bands, allowed, gain)
    gain <- 1
    if (rate == 0) bands <- Map(new_band, list(pilot), planes, 0)
    if (rate == 1) bands <- with_kernels(pilot, bands, curvatures, tau, error / fit_error, allowed)
    split <- split_table(model, pilot, bands, tau, rate)
    found <- if (rate == 1) try_exact(model, pilot, bands, split, tau, large)
    if (!is.null(found)) {
      return(c(found, list(allowed = allowed)))
    }
    error <- if (rate == 1) 2 * error else refined_error(pilot, error, rate, model$n)
    guesses <- lapply(seq_along(tau), next_guess, pilot, bands, split, tau, curvatures, error)
    planes <- lapply(guesses, `[[`, "plane")
    error <- vapply(guesses, `[[`, 0, "error")
    if (rate == 1 || round > 3L) allowed <- min(2 * allowed, max(allowed, most))
  }
  stop_tauline(
    "convergence", "No exact fit was found in ", model$engine$tally$scans, " passes over the ",
    "table. Raise `sample_rows`, which was ", round(size), "."
  )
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

#' The bands, widened to each level's `kernel_edge()` if that many rows may be fetched
#' @noRd
with_kernels <- function(pilot, bands, curvatures, tau, errors, allowed) {
  edges <- Map(kernel_edge, list(pilot), curvatures, tau, errors)
  wider <- Map(widened_band, list(pilot), bands, edges)
  if (fetch_rate(pilot, wider, allowed, 1) == 1) wider else bands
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
