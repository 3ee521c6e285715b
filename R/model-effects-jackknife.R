#' Errors and bias of fixed effects
#'
#' `summary()` clusters by the first variable after the bar. Choose other clusters with `cluster`,
#' or use `se = "boot"` to resample them. In simulated panels of 2 to 50 rows a group, the default
#' 95% intervals covered 92% to 97% of the time, least in short panels away from the median.
#'
#' @section Short panels:
#' With T rows in a group, slopes away from the median have a bias of order 1 / T.
#' `rq(..., jackknife = TRUE)` removes that term by the split-panel jackknife (Dhaene and Jochmans
#' 2015): twice the estimate, less the mean of those from the earlier and the later half of each
#' group of the first variable. Rows are ordered by the second variable after the bar or, if there
#' is none, as they come; `jackknife = ~ date` names another order. The effects and residuals are
#' then the best ones at the corrected slopes, and the field `uncorrected` holds the plain slopes.
#'
#' @name short_panels
NULL

# The split-panel jackknife ------------------------------------------------------------------------

jackknifed <- function(problem, tau, plain) {
  slopes <- jackknife_slopes(problem, tau, plain$coefficients)
  lost <- is.na(slopes[, 1L]) & !is.na(plain$coefficients[, 1L])
  if (any(lost)) {
    stop_tauline(
      "jackknife", "The jackknife needs each predictor to vary within the groups of both halves ",
      "of the panel, but ", listed(colnames(problem$x)[lost]), " does not. Leave out `jackknife`."
    )
  }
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

jackknife_slopes <- function(problem, tau, plain) {
  weights <- problem$weights %||% rep(1, length(problem$y))
  used <- which(weights > 0)
  unit <- as.integer(problem$groups[[1L]])
  counts <- tabulate(unit[used], nlevels(problem$groups[[1L]]))
  place <- numeric(length(unit))
  place[used[order(unit[used], problem$time[used], method = "radix")]] <- sequence(counts)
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
