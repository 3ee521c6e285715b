# The estimated distribution of one variable. A law is a list:
#   values        rising double vector
#   below, upto   the shares under each value, and at or under it; linear between the values
#   size          the number of equally weighted rows that would be as precise (Kish's)
#   count         NULL, or the number of rows if they all weigh the same
#   influence     function of a `law_cut()`: each row's influence on the share under the cut

#' The rows in use of an estimate
#' @param counts Flag: do the weights count repeats?
#' @param design `NULL`, or the design that the estimate was made from, if that is still at hand.
#' @return A `used_frame()` with the design `x`, its `assign`, and as in `with_shares()`.
#' @noRd
estimate_rows <- function(fit, counts = has_counts(fit), design = NULL) {
  rows <- used_frame(fit)
  columns <- if (is.null(design) || !is.null(rows$rows)) {
    design_columns(attr(rows$frame, "terms"), rows$frame, fit[["contrasts"]])
  } else {
    design
  }
  with_shares(c(rows, columns[c("x", "assign")], list(repeats = if (counts) rows$weights)))
}

#' @return `rows` with each row's `shares` of the weight, and the share of a `single` repeat of it.
#' @noRd
with_shares <- function(rows, multipliers = NULL) {
  weights <- times_weights(rows$weights, multipliers)
  n <- length(rows$y)
  rows$shares <- if (is.null(weights)) rep(1 / n, n) else proportions(weights / max(weights))
  rows$single <- if (is.null(rows$repeats)) rows$shares else rows$shares / rows$repeats
  rows
}

#' Some of the rows, or all of them reweighted
#' @param factors Numeric vector that multiplies the weights. It may be negative in places.
#' @param first_step `NULL`, or a function of the factors, `values` and `by`: the product that
#'   estimating the factors adds to those below.
#' @return `rows` with new `shares` and `single`, their `size`, and `products`: a function of
#'   `values` and a matrix `by`, whose product is centred. The `native_sum_products()` of its result
#'   is each row's influence on the means of that product.
#' @noRd
subpopulation <- function(rows, factors, first_step = NULL) {
  factors <- factors / sum(factors * rows$shares)
  rows[c("shares", "single")] <- list(factors * rows$shares, factors * rows$single)
  rows$size <- 1 / sum(rows$shares * rows$single)
  # A heavy row draws the mean towards itself, which hides that much of its deviation.
  delayedAssign("enlarged", factors / pmax.int(1 - rows$single, 0.5))
  rows$products <- function(values, by = diag(1)) {
    own <- list(scale = enlarged, x = values, by = by)
    c(list(own), if (!is.null(first_step)) list(first_step(factors, values, by)))
  }
  rows
}

#' The law of the response in a `subpopulation()`; rearranged, if some weights are negative
#' @noRd
sample_law <- function(rows) {
  held <- which(rows$shares != 0)
  if (length(held) == 0L) stop_tauline("empty", "A group has no row with any weight.")
  held <- held[order(rows$y[held])]
  values <- rows$y[held]
  last <- c(values[-1L] != values[-length(values)], TRUE)
  upto <- cumsum(rows$shares[held])[last]
  if (is.unsorted(upto)) upto <- sort(upto)
  single <- rows$single[held]
  count <- if (max(single) - min(single) < 1e-12 / rows$size) round(rows$size)
  if (!is.null(count)) upto <- round(upto * count) / count
  influence <- function(cut) {
    under <- if (cut$strict) rows$y < cut$value else rows$y <= cut$value
    drop(native_sum_products(rows$products(under - sum(rows$shares[under]))))
  }
  list(
    values = values[last], below = c(min(upto[1L], 0), upto[-length(upto)]), upto = upto,
    size = rows$size, count = count, influence = influence
  )
}

# The place of the first value whose share reaches each level. Equal rows are counted as by
# quantile(type = 1).
law_place <- function(law, levels) {
  if (!is.null(law$count)) levels <- ceiling(law$count * levels) / law$count
  pmin.int(findInterval(levels - 1e-12, law$upto, left.open = TRUE) + 1L, length(law$upto))
}

law_quantile <- function(law, levels) {
  at <- law_place(law, levels)
  before <- pmax.int(at - 1L, 1L)
  short <- (law$below[at] - levels) / (law$below[at] - law$upto[before])
  short[!(is.finite(short) & short > 0) | at == 1L] <- 0
  law$values[at] - pmin.int(short, 1) * (law$values[at] - law$values[before])
}

#' The share of a sample's law under each of `values`
#' @param ties Doubles from 0 to 1: how much of the share that equals the value counts as under it.
#' @noRd
law_share <- function(law, values, ties) {
  at <- findInterval(values, law$values)
  known <- pmax.int(at, 1L)
  tied <- (law$upto[known] - law$below[known]) * (law$values[known] == values)
  (at > 0L) * law$upto[known] - (1 - ties) * tied
}

# How far each level lies through the mass at its quantile, from 0 to 1.
tie_position <- function(law, levels) {
  at <- law_place(law, levels)
  pmin.int(pmax.int((levels - law$below[at]) / (law$upto[at] - law$below[at]), 0), 1)
}

#' Where to cut the response to see how a quantile varies
#'
#' A quantile leaves a mass point by the nearer of its two ends that has rows beyond it.
#' @return A list: the `value`, and the flag `strict`: do its ties count as above the cut?
#' @noRd
law_cut <- function(law, level) {
  at <- law_place(law, level)
  is_lower <- at == length(law$values) || isTRUE(tie_position(law, level) < 0.5)
  list(value = law_quantile(law, level), strict = law$below[at] > 0 && is_lower)
}

#' What the errors need of one quantile
#' @param name String: the law's, for notes.
#' @return A list: the rows' influence on the share under it, as `score`; the half-`width` of the
#'   levels over which to take the law's slope, and the most `room` for that; and its `findings`.
#' @noRd
law_part <- function(law, level, name) {
  level <- min(max(level, 0.1 / law$size), 1 - 0.1 / law$size)
  room <- 0.9 * min(level, 1 - level)
  width <- min(level_bandwidth(level, law$size), room)
  cut <- law_cut(law, level)
  ends <- law$values[c(1L, length(law$values))]
  findings <- c(
    tail_finding(level, law$size, 1L, ends - cut$value), tie_findings(law, level, width, name)
  )
  list(score = law$influence(cut), width = width, room = room, findings = findings)
}

tie_findings <- function(law, level, width, name) {
  if (length(law$values) == 1L) {
    return(mass_point_finding(paste("All the rows of", listed(name))))
  }
  at <- law_place(law, level + c(-width, 0, width))
  mass <- function(places) max(law$upto[places] - law$below[places])
  if (mass(at[2L]) >= max(2 * width, least_ties / law$size)) {
    percent <- signif(100 * min(mass(at[2L]), 1), 2L)
    mass_point_finding(paste0(percent, "% of the rows of ", listed(name)))
  } else if (is_heap(mass(at[1L]:at[3L]), 2 * width, law$size)) {
    heap_finding()
  }
}

#' @param mass,window Numbers: the shares of the weight at one value, and near it.
#' @noRd
is_heap <- function(mass, window, size) {
  mass >= bread_settings$percentile_heap * window && mass * size >= least_ties - 1e-6
}
