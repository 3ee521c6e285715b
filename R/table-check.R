# The last pass over a table: the proof that the fit is exact, its loss, and the cross products that
# its errors need. The engine sums each product of features once, grouped by the rows' sides; if the
# sample is the whole table, R does.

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
  screened <- !is.null(bands)
  features <- if (screened) sql_numbered(pilot$features$sql, "u")
  states <- if (screened) paste0("s", levels)
  passed <- c("w", "row_hash", model$grouped, paste0("e", levels), states)
  from <- sql_layer(engine, from, c(passed, features, sql_numbered(sides, "z")), keep = FALSE)
  keys <- c(model$grouped, paste0("z", levels))
  sums <- c(
    checksum_sums, crossed = if (screened) sql_crossed(levels),
    sql_numbered(Map(sql_loss, list(engine), levels, tau), "loss"),
    weight = "SUM(w)", if (screened) sql_moments(model, names(features))
  )
  groups <- scan_groups(engine, from, keys, sums, "checking every row")
  confirm_unchanged(model, groups)
  if (sum(groups$crossed) > 0) {
    return(list(crossed = sum(groups$crossed)))
  }
  loss <- unname(colSums(groups[paste0("loss", levels)]))
  if (!screened) groups <- sample_moments(model, pilot, planes)
  list(crossed = 0, loss = loss, groups = groups)
}

sample_moments <- function(model, pilot, planes) {
  rows <- pilot$rows
  sides <- lapply(planes, function(plane) sign(pilot_residuals(pilot, plane)))
  keys <- c(rows[model$grouped], structure(sides, names = paste0("z", seq_along(sides))))
  features <- pilot$features$values(rows) * sqrt(rows$squared_weight)
  upper <- upper.tri(diag(ncol(features)), diag = TRUE)
  members <- split(seq_len(nrow(rows)), do.call(paste, unname(keys)))
  sums <- do.call(rbind, lapply(unname(members), function(i) {
    c(sum(rows$n[i]), sum(rows$w[i]), crossprod(features[i, , drop = FALSE])[upper])
  }))
  sums <- lapply(seq_len(ncol(sums)), function(j) sums[, j])
  names(sums) <- c("n", "weight", paste0("m", seq_len(sum(upper))))
  list2DF(c(lapply(keys, `[`, vapply(members, `[`, 0L, 1L)), sums))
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
