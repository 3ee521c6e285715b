# The split-panel jackknife of fixed effects; `?short_panels` describes it.

jackknifed <- function(problem, tau, plain) {
  slopes <- jackknife_slopes(problem, tau, plain$coefficients)
  lost <- is.na(slopes[, 1L]) & !is.na(plain$coefficients[, 1L])
  if (any(lost)) stop_constant_in_halves(colnames(problem$x)[lost])
  left <- problem$y - slope_values(problem$x, slopes)
  problem$x <- problem$x[, 0L, drop = FALSE]
  refits <- lapply(seq_along(tau), function(k) {
    solve_effects(replace(problem, "y", list(left[, k])), tau[k])
  })
  gather <- function(field) do.call(cbind, lapply(refits, `[[`, field))
  list(
    coefficients = slopes, effects = gather("effects"), residuals = gather("residuals"),
    dual = gather("dual"), uncorrected = plain$coefficients
  )
}

stop_constant_in_halves <- function(terms) {
  stop_tauline(
    "jackknife", "The jackknife needs each predictor to vary within the groups of both halves of ",
    "the panel, but ", listed(terms), ngettext(length(terms), " does", " do"),
    " not. Use `jackknife = FALSE`."
  )
}

jackknife_slopes <- function(problem, tau, plain) {
  weights <- problem$weights %||% rep(1, length(problem$y))
  unit <- as.integer(problem$groups[[1L]])
  counts <- tabulate(unit[weights > 0], nlevels(problem$groups[[1L]]))
  place <- places_in_time(unit, problem$time, which(weights > 0))
  # A middle row goes with the earlier half, and then with the later one.
  cuts <- unique(list(counts %/% 2L, (counts + 1L) %/% 2L))
  halves <- unlist(recursive = FALSE, lapply(cuts, function(cut) {
    list(place <= cut[unit], place > cut[unit])
  }))
  slopes <- lapply_with_progress(halves, function(half) {
    solve_effects(replace(problem, "weights", list(weights * half)), tau)$coefficients
  })
  2 * plain - Reduce(`+`, slopes) / length(slopes)
}

#' @return Each row's place in time among the `used` rows of its unit; 0 for the others.
#' @noRd
places_in_time <- function(unit, time, used = seq_along(unit)) {
  sorted <- used[order(unit[used], time[used], method = "radix")]
  replace(integer(length(unit)), sorted, sequence(tabulate(unit[used])))
}
