# The proof that a fit on a table is exact, and its loss: from what the split gave if that is
# enough, and else from a pass over all rows.

#' Has the plane moved so little that no summed row can have changed sides?
#'
#' In a cell of the grouped factors, the move changes a row's fitted value by g'u, where u is its
#' standard features. Its reach is at least sqrt(sum(d u^2)), so by the Cauchy-Schwarz inequality
#' |g'u| <= reach sqrt(sum(g^2 / d)). A summed row lay further off than its reach times an edge.
#' @noRd
stays_in_band <- function(plane, band, model, pilot, split) {
  cells <- split$summed
  if (nrow(cells) == 0L) {
    return(TRUE)
  }
  if (!is.null(band$ties)) { # then summed rows lie on the plane itself
    return(FALSE)
  }
  move <- plane$coefficients - band$coefficients
  by_column <- column_sums(model, cells)
  back <- pilot$features$back
  g <- vapply(seq_len(nrow(back)), FUN.VALUE = numeric(nrow(cells)), function(j) {
    drop(by_column(back[rep(j, nrow(cells)), , drop = FALSE])[, pilot$free, drop = FALSE] %*% move)
  })
  furthest <- sqrt(max(rowSums(g^2 / least_reach(model, pilot, cells))))
  isTRUE(1.01 * furthest + 4 * (plane$slack + band$slack) < min(abs(band$edges)))
}

#' The loss at level k, given that no summed row changed sides: theirs is then linear in the plane
#' @noRd
split_loss <- function(k, found, tau) {
  split <- found$split
  r <- plane_residuals(found$planes[[k]], split$x, split$rows$y)
  slopes <- tau[k] - split$summed[[paste0("s", k)]]
  move <- found$planes[[k]]$coefficients - found$bands[[k]]$coefficients
  summed <- sum(slopes * split$summed[[paste0("residual", k)]]) - sum(split$pulls[[k]] * move)
  is_perfect <- all(found$moments$sides[[k]] == 0) # the sums then hold only rounding
  sum(fetched_weights(split) * r * (tau[k] - (r < 0))) + if (is_perfect) 0 else max(summed, 0)
}

#' @param bands List: those under which rows were summed, or `NULL` if none can have changed sides.
#' @param planes List: the solution at each level.
#' @param moments See table-moments.R; or `NULL` for this pass to sum them.
#' @return The moments; `NULL` if a summed row changed sides.
#' @noRd
check_pass <- function(model, pilot, bands, planes, tau, moments) {
  engine <- model$engine
  residuals <- lapply(planes, function(plane) sql_residual(model, pilot, plane$coefficients))
  from <- sql_banded_rows(model, pilot, bands, sql_numbered(residuals, "e"))
  sides <- sql_by_side(engine, planes, "z", function(plane) c(-1L, 0L, 1L))
  features <- if (is.null(moments)) sql_numbered(pilot$features$sql, "u")
  below <- sprintf("s%d", seq_along(bands))
  passed <- c("w", "row_hash", model$grouped, below, if (!is.null(bands)) "near")
  from <- sql_layer(engine, from, c(passed, features, sides), keep = FALSE)
  changed <- sql_chain(sprintf("(1 - 2 * %s) * %s < 0", below, names(sides)), " OR ")
  crossed <- sprintf("SUM(%s)", sql_case(paste(changed, "AND NOT near"), 1L, 0L))
  sums <- c(
    checksum_sums, crossed = if (!is.null(bands)) crossed,
    if (is.null(moments)) sql_moments(model, names(features))
  )
  keys <- if (is.null(moments)) c(model$grouped, names(sides))
  groups <- confirm_unchanged(model, scan_groups(engine, from, keys, sums, "checking every row"))
  if (sum(groups$crossed) == 0) moments %||% summed_moments(model, pilot, groups, tau)
}

#' Numbered columns that depend on the sides of the residuals e1, e2 ... from some planes
#' @param values Function of a plane: SQL for the rows below, on and above it.
#' @noRd
sql_by_side <- function(engine, planes, prefix, values) {
  sql_numbered(prefix = prefix, Map(planes, paste0("e", seq_along(planes)), f = function(plane, e) {
    sides <- c(sql_on_plane(engine, plane, e), paste(e, "< 0"))
    sql_case(sides, values(plane)[2:1], values(plane)[3L])
  }))
}
