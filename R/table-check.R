# The last pass over a table: the proof that the fit is exact, its loss, and the cross products that
# its errors need. The engine sums each product of features once, grouped by the rows' sides.

#' @param bands List: those under which rows were summed, or `NULL` if none was.
#' @param planes List: the solution at each level.
#' @return A list: `crossed`, the number of summed rows that changed sides; and if that is zero,
#'   the `loss` and the `groups` with their sums.
#' @noRd
check_pass <- function(model, pilot, bands, planes, tau) {
  engine <- model$engine
  levels <- seq_along(tau)
  residuals <- lapply(planes, function(plane) sql_residual(model, pilot, plane$coefficients))
  from <- sql_banded_rows(model, pilot, bands, sql_numbered(residuals, "e"))
  sides <- Map(sql_side, list(engine), planes, paste0("e", levels))
  from <- sql_layer(engine, from, sql_numbered(sides, "z"))
  keys <- c(model$grouped, paste0("z", levels))
  sums <- c(
    checksum_sums, crossed = if (!is.null(bands)) sql_crossed(levels),
    sql_numbered(Map(sql_loss, list(engine), levels, tau), "loss"),
    weight = "SUM(w)", sql_moments(model, pilot)
  )
  groups <- scan_groups(engine, from, keys, sums, "checking every row")
  confirm_unchanged(model, groups)
  if (sum(groups$crossed) > 0) {
    return(list(crossed = sum(groups$crossed)))
  }
  list(crossed = 0, loss = unname(colSums(groups[paste0("loss", levels)])), groups = groups)
}

sql_side <- function(engine, plane, residual) {
  sql_case(c(sql_on_plane(engine, plane, residual), paste(residual, "< 0")), c(0L, -1L), 1L)
}

sql_crossed <- function(levels) {
  changed <- paste(sprintf("s%1$d * z%1$d < 0", levels), collapse = " OR ")
  crossed <- sprintf("(%s) AND NOT %s", changed, sql_is_near(length(levels)))
  sprintf("SUM(%s)", sql_case(crossed, 1L, 0L))
}

sql_loss <- function(engine, k, level) {
  slopes <- sql_double(engine, c(0, level - 1, level))
  slope <- sql_case(sprintf(c("z%d = 0", "z%d < 0"), k), slopes[1:2], slopes[3L])
  sprintf("SUM(w * e%d * %s)", k, slope)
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
  squared <- strrep(sql_weight_times(model), 2L)
  sql_numbered(sql_cross_products(names(pilot$features$sql), squared), "m")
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
  in_basis <- function(sums) {
    column_sums(model, cells$cells, sums %*% back)[, pilot$free, drop = FALSE] %*% basis
  }
  for (i in seq_len(ncol(back))) {
    unit <- outer(rep(1, nrow(cells$sums)), seq_len(ncol(back)) == i)
    total <- total + crossprod(in_basis(unit), in_basis(cells$sums[, positions[i, ], drop = FALSE]))
  }
  (total + t(total)) / 2
}
