# The last pass over a table: the proof that the fit is exact, its loss, and its sandwich.
#
# The sandwich is Powell's with a flat kernel: the density comes from the rows in a window round the
# plane. So the engine sums each product of features only once, grouped by the windows a row is in.

# The widths of the nested windows. A row's zone is the first that holds it, or 0 on the plane.
window_steps <- c(1, 2, 8, 16)

#' @param bands List: those under which rows were summed, or `NULL` if none was.
#' @param planes List: the solution at each level.
#' @return A list: `crossed`, the number of summed rows that changed sides; and if that is zero,
#'   `loss` and `sandwich` (see `table_sandwich()`).
#' @noRd
check_pass <- function(model, pilot, bands, planes, tau) {
  engine <- model$engine
  levels <- seq_along(tau)
  residuals <- lapply(planes, function(plane) sql_residual(model, pilot, plane$coefficients))
  from <- sql_banded_rows(model, pilot, bands, sql_numbered(residuals, "e"))
  windows <- Map(density_window, planes, tau, MoreArgs = list(model = model, pilot = pilot))
  zone <- Map(sql_zone, planes, windows, paste0("e", levels), MoreArgs = list(engine = engine))
  from <- sql_layer(engine, from, sql_numbered(zone, "z"))
  keys <- c(model$grouped, paste0("z", levels))
  sums <- c(
    checksum_sums, crossed = if (!is.null(bands)) sql_crossed(levels),
    sql_numbered(Map(sql_loss, list(engine), levels, tau), "loss"), sql_moments(model, pilot),
    sql_numbered(Map(sql_tail, levels, tau), "tail")
  )
  groups <- scan_groups(engine, from, keys, sums, "checking every row")
  confirm_unchanged(model, groups)
  if (sum(groups$crossed) > 0) {
    return(list(crossed = sum(groups$crossed)))
  }
  list(
    crossed = 0, loss = unname(colSums(groups[paste0("loss", levels)])),
    sandwich = table_sandwich(model, pilot, groups, planes, windows)
  )
}

sql_zone <- function(plane, window, residual, engine) {
  inside <- sprintf("abs(%s) <= %s", residual, sql_double(engine, window$widths))
  sql_case(c(sql_on_plane(engine, plane, residual), inside), 0:4, 5L)
}

sql_crossed <- function(levels) {
  changed <- paste(sprintf("(z%1$d > 0 AND s%1$d * e%1$d < 0)", levels), collapse = " OR ")
  crossed <- sprintf("(%s) AND NOT %s", changed, sql_is_near(length(levels)))
  sprintf("SUM(%s)", sql_case(crossed, 1L, 0L))
}

sql_loss <- function(engine, k, level) {
  slopes <- sql_double(engine, c(0, level - 1, level))
  slope <- sql_case(sprintf(c("z%d = 0", "e%d < 0"), k), slopes[1:2], slopes[3L])
  sprintf("SUM(w * e%d * %s)", k, slope)
}

# The residual furthest into the nearer tail.
sql_tail <- function(k, level) {
  residual <- sql_case(sprintf("z%d > 0", k), paste0("e", k), 0L)
  sprintf(if (level < 0.5) "MIN(%s)" else "MAX(%s)", residual)
}

#' Sums of the products of each two columns, in the order of `upper.tri()`
#' @param columns Character vector of SQL.
#' @noRd
sql_cross_products <- function(columns, multiplier = "") {
  products <- outer(columns, columns, paste, sep = " * ")
  sprintf("SUM(%s%s)", multiplier, products[upper.tri(products, diag = TRUE)])
}

#' @return For each entry of a symmetric matrix, its position among `sql_cross_products()`.
#' @noRd
symmetric_positions <- function(size) {
  outer(seq_len(size), seq_len(size), function(i, j) choose(pmax(i, j), 2) + pmin(i, j))
}

sql_moments <- function(model, pilot) {
  features <- names(pilot$features$sql)
  c(
    sql_numbered(sql_cross_products(features, sql_weight_times(model)), "m"),
    if (is_weighted_table(model)) sql_numbered(sql_cross_products(features, "w * w * "), "square")
  )
}

#' Windows round a plane; of the first two, the first to hold `share` of the rows will be used
#'
#' The share is Hall and Sheather's. Widths are the range of y times a power of two, and the whole
#' table picks between the two, so the errors do not depend on which sample was drawn.
#' @noRd
density_window <- function(model, pilot, plane, level) {
  tail <- min(level, 1 - level)
  fewest <- (10 + 2 * ncol(pilot$x)) / model$n
  share <- min(max(sqrt(2) * min(bandwidth.rq(level, model$n), tail), fewest), 1)
  distances <- abs(pilot_residuals(pilot, plane))
  off <- distances > 0
  if (!any(off) || model$spread == 0) {
    return(list(share = share, widths = window_steps * max(plane$slack, .Machine$double.xmin)))
  }
  counts <- (pilot$rows$n / pilot$rows$chance)[off]
  width <- weighted_quantile(distances[off], min(share * model$n / sum(counts), 1), counts)
  list(share = share, widths = model$spread * 2^round(log2(width / model$spread)) * window_steps)
}

#' The parts of the sandwich, in coordinates where the design is about orthonormal
#' @param groups Data frame from the last pass.
#' @return A list: `basis`, which turns those coordinates into coefficients; `gram`, the cross
#'   product of the weighted design; and `levels`, see `level_sandwich()`.
#' @noRd
table_sandwich <- function(model, pilot, groups, planes, windows) {
  basis <- sparse_whitening(pilot$x)
  moment <- function(rows, prefix = "m") design_moment(model, pilot, groups[rows, ], prefix, basis)
  everything <- moment(TRUE)
  levels <- lapply(seq_along(planes), function(k) {
    defining <- planes[[k]]$basis
    own <- crossprod(design_product(defining$x, basis) * sqrt(defining$weights))
    zone <- groups[[paste0("z", k)]]
    parts <- level_sandwich(zone, groups$n, moment, everything, own, windows[[k]])
    c(parts, list(tail = range(groups[[paste0("tail", k)]])))
  })
  gram <- if (is_weighted_table(model)) moment(TRUE, "square") else everything
  list(basis = basis, gram = gram, levels = levels)
}

#' @param zone,counts Double vectors: each group's zone and rows.
#' @param moment Function that gives the cross product of some groups.
#' @param everything,own Cross products: of all rows, and of those that define the plane.
#' @return A list: `bread`; `perfect`, whether all rows are on the plane; and `excess`, a quadratic
#'   form that is positive where more of them are than the window was to hold, as on a mass point.
#' @noRd
level_sandwich <- function(zone, counts, moment, everything, own, window) {
  narrow <- if (sum(counts[zone <= 1]) >= window$share * sum(counts)) 1L else 2L
  rows_within <- function(last) max(sum(counts[zone <= last]) - ncol(own), 1)
  # A direction with few rows in the window leans on one eight times as wide, and that on all rows.
  average <- everything * rows_within(narrow + 2L) / sum(counts)
  wide <- steadied_window(moment(zone <= narrow + 2L), own, average, prior = 1)
  # Such a direction may be flat where the bulk of the rows has a peak, so a peak is discounted.
  ratio <- rows_within(narrow) / rows_within(narrow + 2L)
  ratio <- min(ratio, max(1 / 8, ratio / 1.4))
  steadied <- steadied_window(moment(zone <= narrow), own, ratio * wide, prior = 20)
  bread <- 2 * window$widths[narrow] * invert_hessian(steadied)$bread
  on_plane <- zone == 0
  excess <- moment(on_plane) - least_ties * own - window$share * everything
  list(bread = bread, perfect = all(on_plane), excess = congruent(list(bread), excess))
}

#' The cross product of the design times `basis`, over some groups of rows
#' @param prefix String: the start of the names of the columns that hold the features' products.
#' @noRd
design_moment <- function(model, pilot, groups, prefix, basis) {
  total <- matrix(0, ncol(basis), ncol(basis))
  if (nrow(groups) == 0L) {
    return(total)
  }
  back <- pilot$features$back
  positions <- symmetric_positions(ncol(back))
  cells <- cell_totals(model, groups, as.matrix(groups[paste0(prefix, seq_len(max(positions)))]))
  in_basis <- function(sums) {
    column_sums(model, cells$cells, sums %*% back)[, pilot$free, drop = FALSE] %*% basis
  }
  for (i in seq_len(ncol(back))) {
    unit <- outer(rep(1, nrow(cells$sums)), seq_len(ncol(back)) == i)
    total <- total + crossprod(in_basis(unit), in_basis(cells$sums[, positions[i, ], drop = FALSE]))
  }
  (total + t(total)) / 2
}

#' A window's cross product, made safe for directions with few rows, such as a rare level's
#'
#' The rows that the plane passes through are always in the window, and say nothing of the density.
#' For a level with c others there and e expected, this counts e (c + prior) / (e + prior).
#' @param found,own,expected Cross products: of the window, of those rows, and as expected.
#' @param prior Number: how many rows the expectation is worth.
#' @noRd
steadied_window <- function(found, own, expected, prior) {
  whole <- eigen(expected, symmetric = TRUE)
  sizes <- sqrt(pmax(whole$values, 1e-15 * whole$values[1L]))
  root <- t(whole$vectors) * sizes
  inverse <- t(t(whole$vectors) / sizes)
  belief <- eigen(prior * crossprod(inverse, own %*% inverse), symmetric = TRUE)
  shrink <- belief$vectors %*% (t(belief$vectors) / sqrt(1 + pmax(belief$values, 0)))
  map <- inverse %*% shrink %*% root
  crossprod(map, (found + (prior - 1) * own) %*% map)
}
