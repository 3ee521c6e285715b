# The cross products that a table's errors need. The engine sums each product of features once,
# grouped by the rows' sides, unless the sample gives them well enough. Moments are a list:
#   gram      the cross product of the weighted design, in the pilot's `basis`
#   tails     the same of the rows beyond each level's plane; NULL at the median
#   sides     the range of the signs of each level's residuals
#   squared_weight   the sum of the squared weights

#' @param sides List: at each level, the sign of the residuals of each of some parts of the table.
#' @param gram Function that gives the cross product of the parts that a logical vector picks.
#' @noRd
new_moments <- function(sides, tau, gram, squared_weight) {
  tail <- function(side, level) if (level != 0.5) gram(side == sign(level - 0.5))
  list(
    gram = gram(TRUE), tails = Map(tail, sides, tau), sides = lapply(sides, range),
    squared_weight = squared_weight
  )
}

#' @param groups Data frame of the `sql_moments()`, by cell and by the sides z1, z2 ...
#' @noRd
summed_moments <- function(model, pilot, groups, tau) {
  gram <- function(rows) design_moment(model, pilot, groups[rows, ], pilot$basis)
  new_moments(groups[paste0("z", seq_along(tau))], tau, gram, sum(groups$m1))
}

#' @param total Number: the sum of the table's squared weights, to which the sample's are scaled.
#' @noRd
sampled_moments <- function(pilot, planes, tau, total = sum(pilot$rows$squared_weight)) {
  weights <- pilot$rows$squared_weight * total / sum(pilot$rows$squared_weight)
  sides <- lapply(planes, function(plane) sign(pilot_residuals(pilot, plane)))
  new_moments(sides, tau, function(rows) rows_gram(pilot$x, weights * rows, pilot$basis), total)
}

# The relative standard deviation allowed to a sampled variance. That of a standard error is half.
moment_noise <- 0.02

#' The sample's moments, or `NULL` if they are too noisy or the table has far-out rows that it lacks
#' @noRd
estimated_moments <- function(pilot, split, planes, tau) {
  rows <- pilot$rows
  exact <- split$totals
  sampled_squares <- sum(rows$squared_weight * pilot$reach$squares) / sum(rows$squared_weight)
  # Each feature adds about 1 to the mean of the squares, and all of a gap may be in one of them.
  if (!isTRUE(abs(exact$squares / exact$squared_weight - sampled_squares) < 3 * moment_noise)) {
    return(NULL)
  }
  parts <- design_product(pilot$x, pilot$basis)^2
  is_precise <- function(used) {
    weights <- rows$squared_weight * used
    noise <- sqrt(column_totals(parts^2, weights^2 / rows$n)) / column_totals(parts, weights)
    isTRUE(all(noise < moment_noise))
  }
  beyond <- Map(planes, tau, f = function(plane, level) {
    level == 0.5 | pilot_residuals(pilot, plane) * (level - 0.5) > 0
  })
  if (all(vapply(unique(c(beyond, TRUE)), is_precise, NA))) {
    sampled_moments(pilot, planes, tau, exact$squared_weight)
  }
}

#' Sums of the products of each two columns, in the order of `upper.tri()`
#' @param columns Character vector of SQL.
#' @noRd
sql_cross_products <- function(columns, multiplier = "") {
  counts <- seq_along(columns)
  sprintf("SUM(%s%s * %s)", multiplier, columns[sequence(counts)], rep(columns, counts))
}

#' @return For each entry of a symmetric matrix, its position among `sql_cross_products()`.
#' @noRd
symmetric_positions <- function(size) {
  outer(seq_len(size), seq_len(size), function(i, j) choose(pmax(i, j), 2) + pmin(i, j))
}

sql_moments <- function(model, features) {
  squared <- strrep(sql_weight_times(model), 2L)
  sql_numbered(sql_cross_products(features, squared), "m")
}

#' The cross product of the weighted design times `basis`, over some groups of rows
#' @noRd
design_moment <- function(model, pilot, groups, basis) {
  total <- matrix(0, ncol(basis), ncol(basis))
  if (nrow(groups) == 0L) {
    return(total)
  }
  back <- pilot$features$back
  positions <- symmetric_positions(ncol(back))
  cells <- cell_totals(model, groups, as.matrix(groups[paste0("m", seq_len(max(positions)))]))
  by_column <- column_sums(model, cells$cells)
  in_basis <- function(sums) by_column(sums %*% back)[, pilot$free, drop = FALSE] %*% basis
  for (i in seq_len(ncol(back))) {
    unit <- outer(rep(1, nrow(cells$sums)), seq_len(ncol(back)) == i)
    total <- total + crossprod(in_basis(unit), in_basis(cells$sums[, positions[i, ], drop = FALSE]))
  }
  (total + t(total)) / 2
}
