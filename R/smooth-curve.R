# A smooth term in one variable. Its `places` are the distinct values, and its unknowns are its
# heights at the `knots` in use, less the first, which is 0. src/solver/knots.h says how the knots
# are found.
#
# Each kind of term has three methods:
#   term_rows(term)               its columns, and its penalty and constraint rows, at its knots
#   term_solution(term, found)    the term once solved: `heights` at all places, `penalty`, `edf`,
#                                 the `active` set that describes its shape, and `wanted` knots,
#                                 whose attribute `violation` is the dual infeasibility / tolerance
#   term_basis(term, x, active)   the columns, at new values, of the functions with that shape

term_rows <- function(term) UseMethod("term_rows")
term_solution <- function(term, found, tolerance) UseMethod("term_solution")
term_basis <- function(term, x, active) UseMethod("term_basis")

first_knots <- 9L

#' @param settings Result of `qss()`.
#' @param x Double vector: the variable, on the rows with weight.
#' @noRd
curve_term <- function(settings, x) {
  places <- sort(unique(x), method = "radix")
  count <- length(places)
  if (count < 2L) {
    stop_tauline(
      "data", listed(smooth_name(settings)), " has ", if (count == 1L) "one value" else "no rows",
      ", so `qss()` has nothing to smooth. Drop the term",
      if (!is.null(settings[["group"]])) ", or merge that group with another", "."
    )
  }
  shape <- strsplit(settings$constraint, "")[[1L]]
  direction <- ("I" %in% shape) - ("D" %in% shape)
  is_steps <- settings$Dorder == 0L
  structure(class = "tauline_curve", c(settings, list(
    places = places, index = match(x, places), direction = if (is_steps) 0L else direction,
    bend = if (is_steps) direction else ("V" %in% shape) - ("C" %in% shape),
    knots = unique(as.integer(round(seq(1, count, length.out = first_knots))))
  )))
}

#' @param x Double vector. Beyond the knots a spline goes on straight, and steps stay level.
#' @param active Integer vector: the places that are knots.
#' @export
#' @noRd
term_basis.tauline_curve <- function(term, x, active) {
  at <- term$places[active]
  n <- length(x)
  if (term$Dorder == 0L) {
    step <- pmax(findInterval(x, at), 1L)
    return(without_first_column(seq_len(n), step, rep(1, n), n, length(at)))
  }
  left <- findInterval(x, at, all.inside = TRUE)
  share <- (x - at[left]) / (at[left + 1L] - at[left])
  without_first_column(rep(seq_len(n), 2L), c(left, left + 1L), c(1 - share, share), n, length(at))
}

without_first_column <- function(i, j, value, n, p) {
  kept <- which(j > 1L & value != 0)
  sparse_design(i[kept], as.integer(j[kept]) - 1L, as.double(value[kept]), n, p - 1L)
}

#' @return A list: the `columns` at the data; the `rows` below them, whose responses are zero, and
#'   their `slopes`; and the `scale` that each penalty row was multiplied by to have size 1.
#' @export
#' @noRd
term_rows.tauline_curve <- function(term) {
  pieces <- curve_pieces(term)
  k <- seq_len(length(pieces$run) - 1L)
  share <- pieces$run[k] / (pieces$run[k] + pieces$run[k + 1L])
  scale <- if (term$Dorder == 0L) rep(1, length(pieces$run)) else share * pieces$run[k + 1L]
  penalty <- if (term$Dorder == 0L) piece_rises(pieces, 1) else piece_bends(pieces, share)
  monotone <- if (term$direction != 0L) list(piece_rises(pieces, term$direction))
  links <- piece_links(pieces)
  columns <- term_basis(term, term$places[term$index], term$knots)
  columns$p <- links$p
  list(
    columns = columns, scale = scale,
    rows = bind_entries(c(list(penalty), monotone, list(links)), down = TRUE, across = FALSE),
    slopes = bind_slopes(
      penalty_slopes(term, scale), floor_slopes(length(monotone) * length(pieces$run)),
      list(lo = rep(-Inf, links$n), hi = rep(Inf, links$n))
    )
  )
}

# The slope between two close knots is lost in the difference of their heights. So a short piece
# has an unknown of its own, its rise over the least run, and an equation that links the three.
short_piece <- 0.01

#' @return A list. The rise of a piece over its `run` is the unknown `to`, less the unknown `from`
#'   unless it `is_short`. These count the first knot, and number `size` in all.
#' @noRd
curve_pieces <- function(term) {
  gaps <- diff(term$places[term$knots])
  least_run <- short_piece * max(quantile(gaps, 0.75, names = FALSE), 1e-4 * mean(gaps))
  is_short <- term$Dorder == 1L & gaps < least_run
  from <- seq_along(gaps)
  list(
    gaps = gaps, is_short = is_short, run = pmax(gaps, least_run), from = from,
    to = ifelse(is_short, length(term$knots) + cumsum(is_short), from + 1L),
    size = length(term$knots) + sum(is_short)
  )
}

piece_rises <- function(pieces, sign) {
  k <- pieces$from
  values <- sign * c(rep(1, length(k)), -!pieces$is_short)
  without_first_column(c(k, k), c(pieces$to, k), values, length(k), pieces$size)
}

# Each knot's change of slope: `share` of the rise after it, less the rest of the rise before it.
piece_bends <- function(pieces, share) {
  k <- seq_along(share)
  long_before <- !pieces$is_short[k]
  before <- 1 - share
  columns <- c(ifelse(long_before, k, pieces$to[k]), k + 1L, pieces$to[k + 1L])
  own <- -before * long_before - share * !pieces$is_short[k + 1L]
  values <- c(ifelse(long_before, before, -before), own, share)
  without_first_column(rep(k, 3L), columns, values, length(k), pieces$size)
}

piece_links <- function(pieces) {
  k <- which(pieces$is_short)
  values <- c(rep(c(-1, 1), each = length(k)), -pieces$gaps[k] / pieces$run[k])
  without_first_column(
    rep(seq_along(k), 3L), c(k, k + 1L, pieces$to[k]), values, length(k), pieces$size
  )
}

# A row's residual is minus its change, so a convex term forbids positive ones.
penalty_slopes <- function(term, scale) {
  price <- term$lambda / 2 / scale
  list(
    lo = if (term$bend < 0L) rep(-Inf, length(scale)) else -price,
    hi = if (term$bend > 0L) rep(Inf, length(scale)) else price
  )
}

#' @param found List: the term's `coefficients`; the `residuals`, `dual` and `scale` of its own
#'   rows; and the `scores`, which are the duals of the data.
#' @param tolerance Number: the error in a sum of the scores.
#' @export
#' @noRd
term_solution.tauline_curve <- function(term, found, tolerance) {
  knots <- term$knots
  penalised <- seq_along(found$scale)
  changes <- found$residuals[penalised] / found$scale
  is_active <- c(TRUE, changes != 0, if (term$Dorder == 1L) TRUE)
  term$active <- knots[is_active]
  heights <- c(0, found$coefficients)[which(is_active)]
  term$heights <- c(native_sparse_product(term_basis(term, term$places, term$active), heights[-1L]))
  flat <- if (term$direction != 0L) {
    found$residuals[length(penalised) + which(is_active)[-1L] - 1L] == 0
  }
  term$edf <- length(term$active) - 1L - sum(flat)
  term$penalty <- sum(abs(changes))
  excess <- knot_excess(term, found)
  span <- diff(range(term$places))^term$Dorder
  term$wanted <- which(excess > 1e-11 * term$lambda + tolerance * span)
  attr(term$wanted, "violation") <- max(excess) / span / tolerance
  term
}

knot_excess <- function(term, found) {
  prices <- penalty_slopes(term, 1)
  own <- -found$dual[seq_along(found$scale)] * found$scale
  native_price_knots(
    list(
      places = term$places, index = term$index, knots = term$knots, order = term$Dorder,
      direction = term$direction, lo = -prices$hi, hi = -prices$lo
    ),
    found$scores, c(0, own, if (term$Dorder == 1L) 0)
  )
}
