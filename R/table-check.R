# The last pass over a table: the proof that the fit is exact, its loss, and its sandwich.
#
# The sandwich is Powell's with a flat kernel: the density comes from the rows in a window round the
# plane. So the engine sums each product of features only once, grouped by the windows a row is in.

# The zones of a row at each level.
zones <- c(on_plane = 0, inner = 1, outer = 2, beyond = 3)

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
  sql_case(c(sql_on_plane(engine, plane, residual), inside), zones[-4L], zones[4L])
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

#' Two windows round a plane, of which the first to hold `share` of the rows will be used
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
    return(list(share = share, widths = c(1, 2) * max(plane$slack, .Machine$double.xmin)))
  }
  counts <- (pilot$rows$n / pilot$rows$chance)[off]
  width <- weighted_quantile(distances[off], min(share * model$n / sum(counts), 1), counts)
  list(share = share, widths = model$spread * 2^(round(log2(width / model$spread)) + 0:1))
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
    own <- with(planes[[k]]$basis, crossprod(design_product(x, basis) * sqrt(weights)))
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
  enough <- sum(counts[zone == zones[["inner"]]]) >= window$share * sum(counts)
  inside <- zone <= zones[[if (enough) "inner" else "outer"]]
  share <- max(sum(counts[inside]) - ncol(own), 1) / sum(counts)
  steadied <- steadied_window(moment(inside), own, share * everything)
  bread <- 2 * window$widths[2L - enough] * invert_hessian(steadied)$bread
  on_plane <- zone == zones[["on_plane"]]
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

# The density of a direction is believed as if this many more rows had shown the average one.
prior_window_rows <- 4

#' A window's cross product, made safe for directions with few rows, such as a rare level's
#'
#' The rows that the plane passes through are always in the window, and say nothing of the density.
#' For one level with c others there, where e are expected, this counts e (c + 4) / (e + 4).
#' @param found,own,expected Cross products: of the window, of those rows, and of a window in which
#'   the density is the same everywhere.
#' @noRd
steadied_window <- function(found, own, expected) {
  whole <- eigen(expected, symmetric = TRUE)
  sizes <- sqrt(pmax(whole$values, 1e-15 * whole$values[1L]))
  root <- t(whole$vectors) * sizes
  inverse <- t(t(whole$vectors) / sizes)
  prior <- eigen(prior_window_rows * crossprod(inverse, own %*% inverse), symmetric = TRUE)
  shrink <- prior$vectors %*% (t(prior$vectors) / sqrt(1 + pmax(prior$values, 0)))
  map <- inverse %*% shrink %*% root
  crossprod(map, (found + (prior_window_rows - 1) * own) %*% map)
}
