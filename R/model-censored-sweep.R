# The estimators of Portnoy and of Peng and Huang, on matrices, and their resampling.

#' Censored quantile regression on a design matrix
#'
#' The fitters behind [crq()], and their resampling.
#'
#' @section Powell's search:
#' Powell's loss is not convex, but some plane through p rows has the least loss. The exact search
#' finds it by minimising along the line of planes through each p - 1 rows. It is the default when
#' `n * choose(n + 1, p - 1)` is at most five million: up to 2235 rows for two coefficients, 215 for
#' three, 74 for four and 41 for five.
#'
#' Beyond that the fit is the best of many local minima, and may not be the global one. Descents
#' start from ordinary fits to all rows and to the uncensored ones; from reweighted fits near the
#' best, with up to 500 rows a coefficient; and from up to 100 planes through random rows, fewer as
#' the data grow. R's random numbers are not used.
#'
#' Under heavy censoring the global minimum can be a steep plane that fits a few rows and leaves
#' all others censored. Give `start` to find the local minimum near a plane of your choice.
#'
#' @param x Numeric matrix, with a column of ones if an intercept is wanted.
#' @param y Numeric vector: the response as observed.
#' @param cen,c Logical or 0/1 vector: is the response seen in full (1) or censored (0)?
#' @param weights `NULL` or a numeric vector, none negative.
#' @param grid Numeric vector of rising levels between 0 and 1; they are the steps of the sweep, so
#'   a coarse grid costs accuracy. The default has 100 to 2000 even steps, more for more rows.
#'   For Portnoy's method, `"pivot"` gives every level at which the plane changes.
#' @param ctype String: the side that is censored, `"right"` or `"left"`.
#' @param yc Numeric vector: the censoring limit of each row.
#' @param tau,taus Numeric: one level, and a vector of levels.
#' @param start `NULL` for the search that is described below. `"global"` asks for the exact search,
#'   if there are at most 1e9 planes through `ncol(x)` rows. A vector of coefficients, or the
#'   numbers of `ncol(x)` rows for the plane to pass through, starts one descent from there.
#' @param left Flag: is the censoring on the left?
#' @param maxit Whole number: the most steps that the descent may take.
#' @param method String: `"Portnoy"` (or `"P"`) or `"PengHuang"` (or `"PH"`).
#' @param R Whole number of replicates.
#' @param bmethod String: `"jack"` deletes `mboot` rows, `"xy-pair"` draws `mboot` rows with
#'   replacement, and `"Bose"` gives the rows exponential weights.
#' @param mboot Whole number; by default `ceiling(2 * sqrt(n))` for `"jack"` and n for `"xy-pair"`.
#' @param ... For `boot.crq()`: `weights` and `grid`.
#' @return The sweeps give a list with `sol` (see [crq()]) and `ctype`, on which `coef()` works.
#'   `crq.fit.pow()` gives `coefficients` and `residuals`. `boot.crq()` gives `A`, the
#'   terms x levels x replicates array of estimates, not rescaled and `NA` where not identified,
#'   with `n`, `mboot` and `bmethod`.
#' @examples
#' x <- cbind(1, cars$speed)
#' y <- pmin(cars$dist, 70)
#' coef(crq.fit.por(x, y, cars$dist < 70), taus = c(0.25, 0.5))
#' coef(crq.fit.por2(x, y, cars$dist < 70), taus = c(0.25, 0.5))
#' coef(crq.fit.pen(x, y, cars$dist < 70), taus = c(0.25, 0.5))
#' crq.fit.pow(x, y, rep(70, 50), left = FALSE)$coefficients
#' dim(boot.crq(x, y, cars$dist < 70, c(0.25, 0.5), "Portnoy", R = 20)$A)
#' @order 1
#' @export
crq.fit.por <- function(x, y, cen, weights = NULL, grid = NULL, ctype = "right") {
  sweep_matrix_fit(x, y, cen, weights, grid, ctype, "Portnoy")
}

#' @rdname crq.fit.por
#' @export
crq.fit.por2 <- crq.fit.por

#' @rdname crq.fit.por
#' @export
crq.fit.pen <- function(x, y, cen, weights = NULL, grid = NULL, ctype = "right") {
  sweep_matrix_fit(x, y, cen, weights, grid, ctype, "PengHuang")
}

sweep_matrix_fit <- function(x, y, cen, weights, grid, ctype, method) {
  ctype <- check_choice(ctype, c("right", "left"))
  used <- censored_matrices(x, y, check_events(cen, NROW(y)), weights)
  sol <- sweep_solution(used$x, used$y[, 1L], used$y[, 2L], used$weights, grid, ctype, method)
  structure(list(sol = sol, ctype = ctype), class = c("tauline_sweep", "crq"))
}

censored_matrices <- function(x, y, censoring, weights) {
  given <- check_matrices(x, y)
  weights <- check_weights(weights, nrow(given$x))
  weighted_rows(list(x = given$x, y = cbind(given$y, censoring), weights = weights))
}

check_events <- function(cen, n, name = "cen") {
  if (!(is.logical(cen) || is.numeric(cen)) || length(cen) != n || !all(cen %in% 0:1)) {
    stop_argument(cen, name, paste(n, "values that are 1 for an event and 0 if censored"))
  }
  as.double(cen)
}

#' What the solver sweeps: censoring from above, free columns, and weights with mean 1
#' @param entry `NULL` or a double vector. Each finite entry becomes a further row.
#' @return A list; its `rows` say which of the given rows each came from.
#' @noRd
sweep_problem <- function(x, y, event, weights, ctype, method, entry = NULL) {
  free <- free_columns(x)
  late <- which(is.finite(entry))
  rows <- c(seq_along(y), late)
  weights <- unit_weights(weights, length(y))[rows]
  if (length(late) > 0L) x <- x[rows, , drop = FALSE]
  y <- censoring_sign(ctype) * c(y, entry[late])
  event <- c(event, rep(-1L, length(late)))
  # A row that is censored or enters at the time of an event does so just after it.
  nudge <- pmax(1e-9 * typical_size(y - median(y)), 1e-13 * typical_size(y), 1e-15 * abs(y))
  list(
    x = some_columns(x, free), y = y + nudge * (event != 1), event = as.integer(event),
    weights = weights, free = free, rows = rows, method = sub("2$", "", method), ctype = ctype
  )
}

# A level so near 0 or 1 that its plane is the limit there.
end_margin <- function(n) 1e-3 / n

sweep_steps <- function(n) min(100 * ceiling(n^0.7 / 50), 2000)

# The error of a grid is shared by the replicates, so a coarse one does for their spread.
draw_steps <- 50

#' @return The rising levels of the sweep, after mirroring.
#' @noRd
sweep_grid <- function(grid, problem, steps = NULL) {
  n <- length(problem$y)
  ends <- c(end_margin(n), if (problem$method == "Portnoy") 1 - end_margin(n))
  if (identical(grid, "pivot") && problem$method == "Portnoy") {
    return(ends)
  }
  if (is.null(grid)) {
    steps <- steps %||% sweep_steps(n)
    return(sorted_distinct(c(ends[1L], seq_len(steps - 1) / steps, ends[-1L])))
  }
  if (!is.numeric(grid)) stop_argument(grid, "grid", "levels, or \"pivot\" for Portnoy's method")
  grid <- mirrored_levels(check_levels(grid), problem$ctype)
  sort(unique(c(ends[1L], pmin(pmax(grid, end_margin(n)), 1 - end_margin(n)))))
}

#' @return The matrix `sol` of [crq()].
#' @noRd
sweep_solution <- function(x, y, event, weights, grid, ctype, method, entry = NULL) {
  problem <- sweep_problem(x, y, event, weights, ctype, method, entry)
  path <- native_sweep(
    problem$x, problem$y, problem$event, problem$weights, problem$method, sweep_grid(grid, problem),
    every_vertex = identical(grid, "pivot")
  )
  if (identical(grid, "pivot")) path <- with_plateaus(path, length(y))
  tau <- path$tau
  if (!any(tau > end_margin(length(y)))) {
    stop_tauline(
      "unbounded", "No quantile is identified: ", sum(event == 0), " of ", length(y), " rows are ",
      "censored, and the others do not determine a plane. Check that the status is 1 for an ",
      "event, and drop or merge groups that have no event."
    )
  }
  at_end <- pmin(tau, 1 - tau) < 1.001 * end_margin(length(y))
  tau <- mirrored_levels(ifelse(at_end, round(tau), tau), ctype)
  b <- censoring_sign(ctype) * path$coefficients
  centre <- crossprod(problem$weights * (problem$event >= 0L), problem$x) / length(y)
  sol <- rbind(tau, with_aliased(b, problem$free), centre %*% b)[, order(tau), drop = FALSE]
  rownames(sol) <- c(
    "tau", colnames(x) %||% character(ncol(x)), if (method == "PengHuang") "Qhat" else "Qbar"
  )
  sol
}

# A plane that holds over the mass of many rows, as on tied times, is repeated where it ends, so
# that interpolation stays on it.
with_plateaus <- function(path, n) {
  long <- which(diff(path$tau) > 10 / n)
  long <- long[long < length(path$tau) - 1L]
  tau <- c(path$tau, path$tau[long + 1L] - end_margin(n))
  planes <- c(seq_along(path$tau), long)
  list(tau = tau, coefficients = path$coefficients[, planes, drop = FALSE])
}

#' Coefficients between the levels of `sol`; NA outside them
#' @return A p x m matrix with row names.
#' @noRd
interpolate_solution <- function(sol, taus) {
  known <- sol[1L, ]
  b <- sol[-c(1L, nrow(sol)), , drop = FALSE]
  rounding <- 1e-12
  left <- findInterval(taus + rounding, known)
  left[left == 0L | taus > known[length(known)] + rounding] <- NA
  right <- pmin(left + 1L, length(known))
  past <- taus - known[left]
  share <- rep(ifelse(past < rounding, 0, past / (known[right] - known[left])), each = nrow(b))
  b[, left, drop = FALSE] * (1 - share) + b[, right, drop = FALSE] * share
}

# Resampling ---------------------------------------------------------------------------------------

#' @rdname crq.fit.por
#' @export
boot.crq <- function(x, y, c, taus, method, ctype = "right", R = 100, mboot = NULL,
                     bmethod = "jack", ...) {
  method <- switch(toString(method), P = "Portnoy", PH = "PengHuang", method)
  method <- check_choice(method, c("Portnoy", "Portnoy2", "PengHuang"))
  ctype <- check_choice(ctype, c("right", "left"))
  resample <- function(weights = NULL, grid = NULL, ...) {
    refuse_dots(...)
    used <- censored_matrices(x, y, check_events(c, NROW(y), "c"), weights)
    problem <- sweep_problem(used$x, used$y[, 1L], used$y[, 2L], used$weights, ctype, method)
    scheme <- sweep_scheme(bmethod, mboot, length(problem$y), R)
    together <- sweep_draws(problem, check_levels(taus, TRUE), grid)
    draws <- t(refit_replicates(structure(list(), together = together), scheme))
    list(
      A = array(draws, c(ncol(used$x), length(taus), ncol(draws))), n = length(problem$y),
      mboot = scheme$mboot, bmethod = scheme$bmethod
    )
  }
  resample(...)
}

#' @param n Integer: the rows, or the clusters.
#' @return A `new_scheme()`, with `bmethod` and `mboot` as the user would give them.
#' @noRd
sweep_scheme <- function(bmethod, mboot, n, R) {
  bsmethods <- c(jack = "jack", `xy-pair` = "xy", Bose = "wxy")
  bmethod <- check_choice(bmethod, names(bsmethods))
  if (bmethod == "Bose" && !is.null(mboot)) {
    stop_tauline("argument", "`mboot` needs `bmethod = \"jack\"` or `\"xy-pair\"`.")
  }
  recount <- function(m) if (bmethod == "jack") n - m else m
  size <- if (!is.null(mboot)) recount(check_count(mboot, 1L, n - (bmethod == "jack")))
  scheme <- new_scheme(bsmethods[[bmethod]], n, check_count(R, 2L), size)
  c(scheme, list(bmethod = bmethod, mboot = recount(scheme$size)))
}

#' @return A function of multipliers, rows by draws, that gives a column of coefficients for each.
#' @noRd
sweep_draws <- function(problem, taus, grid) {
  n <- length(problem$y)
  wanted <- pmin(pmax(mirrored_levels(taus, problem$ctype), end_margin(n)), 1 - end_margin(n))
  levels <- sweep_grid(if (is.numeric(grid)) grid, problem, draw_steps)
  levels <- sort(unique(c(wanted, levels[levels < max(wanted)])))
  function(multipliers) swept_planes(problem, multipliers, levels, wanted)
}

#' One sweep of `levels` for each column of `multipliers`
#' @return A matrix with a column for each: the coefficients at the `wanted` levels, `NA` if lost.
#' @noRd
swept_planes <- function(problem, multipliers, levels, wanted) {
  p <- ncol(problem$x)
  kept <- rep((match(wanted, levels) - 1L) * p, each = p) + seq_len(p)
  if (length(problem$rows) > nrow(multipliers)) {
    multipliers <- multipliers[problem$rows, , drop = FALSE]
  }
  found <- native_sweep_draws(
    problem$x, problem$y, problem$event, problem$weights * multipliers, problem$method, levels
  )
  found <- censoring_sign(problem$ctype) * found[kept, , drop = FALSE]
  with_aliased(replace(found, is.nan(found), NA), rep(problem$free, length(wanted)))
}
