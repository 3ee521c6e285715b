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
split_loss <- function(k, planes, bands, split, tau) {
  r <- plane_residuals(planes[[k]], split$x, split$rows$y)
  slopes <- tau[k] - (split$summed[[paste0("s", k)]] < 0)
  move <- planes[[k]]$coefficients - bands[[k]]$coefficients
  summed <- sum(slopes * split$summed[[paste0("residual", k)]]) - sum(split$pulls[[k]] * move)
  summed + sum(split$rows$w * r * (tau[k] - (r < 0)))
}

#' @param bands List: those under which rows were summed, or `NULL` if none can have changed sides.
#' @param planes List: the solution at each level.
#' @param moments See table-moments.R; or `NULL` for this pass to sum them.
#' @return A list of the `loss` and the `moments`; `NULL` if a summed row changed sides.
#' @noRd
check_pass <- function(model, pilot, bands, planes, tau, moments) {
  engine <- model$engine
  levels <- seq_along(tau)
  residuals <- lapply(planes, function(plane) sql_residual(model, pilot, plane$coefficients))
  from <- sql_banded_rows(model, pilot, bands, sql_numbered(residuals, "e"))
  sides <- Map(sql_side, list(engine), planes, paste0("e", levels))
  features <- if (is.null(moments)) sql_numbered(pilot$features$sql, "u")
  states <- sprintf("s%d", seq_along(bands))
  passed <- c("w", "row_hash", model$grouped, paste0("e", levels), states)
  from <- sql_layer(engine, from, c(passed, features, sql_numbered(sides, "z")), keep = FALSE)
  keys <- if (is.null(moments)) c(model$grouped, paste0("z", levels))
  sums <- c(
    checksum_sums, crossed = if (!is.null(bands)) sql_crossed(levels),
    sql_numbered(Map(sql_loss, list(engine), levels, tau), "loss"),
    if (is.null(moments)) sql_moments(model, names(features))
  )
  groups <- scan_groups(engine, from, keys, sums, "checking every row")
  confirm_unchanged(model, groups)
  if (sum(groups$crossed) == 0) {
    list(
      loss = unname(colSums(groups[paste0("loss", levels)])),
      moments = moments %||% summed_moments(model, pilot, groups, tau)
    )
  }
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
