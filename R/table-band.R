# The band round a plane, and the pass that splits a table by it (Portnoy and Koenker 1997).
#
# At each level a band puts every row in a state: -2 or 2 if it lies far below or above the plane,
# -1 or 1 if near. Far rows are summed by the engine, and near ones fetched. When too many distinct
# rows lie exactly on the plane, they take their states from a second regression, of a hash on the
# same columns. That is the limit of breaking the ties by ever smaller noise, and its sides are
# valid for the data as they are.
#
# A plane is a list: `coefficients` (of the free columns); `slack` and `rounding`; and `ties`,
# NULL or the coefficients of that second regression. A band adds `edges` and `tie_edges`, the
# least and greatest residual of a near row, in units of its reach.

#' Rows whose residual is at most `slack + rounding * abs(y)` count as on the plane
#' @noRd
new_plane <- function(pilot, coefficients) {
  coefficients[is.na(coefficients)] <- 0
  rounding <- (4 + ncol(pilot$x)) * .Machine$double.eps
  slack <- rounding * sum(pilot$sizes * abs(coefficients)) + 1e-12 * pilot$spread
  list(coefficients = coefficients, slack = slack, rounding = rounding)
}

#' @return The residuals of rows in R, those on the plane exactly zero.
#' @noRd
plane_residuals <- function(plane, x, y) {
  r <- drop(y - x %*% plane$coefficients)
  replace(r, abs(r) <= plane$slack + plane$rounding * abs(y), 0)
}

pilot_residuals <- function(pilot, plane) plane_residuals(plane, pilot$x, pilot$rows$y)

#' @param count Number: how many of the pilot's distinct rows the band should hold.
#' @return A band, with the `states` of the pilot's rows.
#' @noRd
new_band <- function(pilot, plane, count) {
  r <- pilot_residuals(pilot, plane) / pilot$reach$values
  band <- plane
  band$edges <- band_edges(r, count)
  band$states <- band_states(r, band$edges)
  if (!is.null(plane$ties)) {
    tied <- which(r == 0)
    r <- (pilot$rows$tie - pilot$x %*% plane$ties)[tied] / pilot$reach$values[tied]
    band$tie_edges <- band_edges(r, count)
    band$states[tied] <- band_states(r, band$tie_edges)
  }
  band
}

# Half the rows go on each side. A sample cannot resolve fewer than 40, so those are interpolated.
band_edges <- function(r, count) {
  if (count == 0) {
    return(c(0, 0))
  }
  position <- max(ceiling(count / 2), 40)
  edge <- function(distances) {
    if (length(distances) < position) {
      return(Inf)
    }
    sort(distances, partial = position)[position] * min(count / 2 / position, 1) * 1.01
  }
  c(-edge(-r[r < 0]), edge(r[r > 0]))
}

band_states <- function(r, edges) ifelse(r >= 0, 1 + (r > edges[2L]), -1 - (r < edges[1L]))

# In SQL -------------------------------------------------------------------------------------------

all_coefficients <- function(model, pilot, coefficients) {
  replace(rep(NA_real_, length(model$names)), pilot$free, coefficients)
}

sql_residual <- function(model, pilot, coefficients, y = "y") {
  paste(y, "-", sql_plane(model$engine, model$blocks, all_coefficients(model, pilot, coefficients)))
}

sql_on_plane <- function(engine, plane, residual) {
  limits <- sql_double(engine, c(plane$slack, plane$rounding))
  sprintf("abs(%s) <= %s + %s * abs(y)", residual, limits[1L], limits[2L])
}

# Without branches, which would go each way at random.
sql_band_state <- function(engine, residual, edges) {
  holds <- function(relation, limit) sprintf("CAST(%s %s %s AS INTEGER)", residual, relation, limit)
  if (all(edges == 0)) {
    return(paste("2 - 4 *", holds("<", 0L)))
  }
  limits <- paste(sql_double(engine, edges), "* reach")
  paste("1 - 2 *", holds("<", 0L), "-", holds("<", limits[1L]), "+", holds(">", limits[2L]))
}

#' A query for the rows used, with the standard features and the states s1, s2 ...
#' @param bands List with a band for each level, or `NULL` for no states.
#' @param more Named character vector: SQL for other columns, in terms of `sql_model_rows()`.
#' @noRd
sql_banded_rows <- function(model, pilot, bands, more = NULL) {
  engine <- model$engine
  residuals <- lapply(bands, function(band) sql_residual(model, pilot, band$coefficients))
  residuals <- sql_numbered(residuals, "r")
  from <- sql_layer(engine, sql_model_rows(model), c(pilot$features$columns, residuals, more))
  if (is.null(bands)) {
    return(from)
  }
  any_ties <- !all(vapply(bands, function(band) is.null(band$ties), NA))
  features <- pilot$features$sql
  from <- sql_layer(engine, from, c(squares = sql_sum(paste(features, "*", features))))
  scales <- c(reach = pilot$reach$sql, tie = if (any_ties) sql_tie_breaker(model))
  states <- Map(bands, names(residuals), f = function(band, residual) {
    on_plane <- if (is.null(band$ties)) {
      "1"
    } else {
      tie_residual <- sprintf("(%s)", sql_residual(model, pilot, band$ties, "tie"))
      sql_band_state(engine, tie_residual, band$tie_edges)
    }
    off_plane <- sql_band_state(engine, residual, band$edges)
    sql_case(sql_on_plane(engine, band, residual), on_plane, off_plane)
  })
  sql_layer(engine, sql_layer(engine, from, scales), sql_numbered(states, "s"))
}

sql_is_near <- function(levels) {
  paste0("(", paste0("abs(s", seq_len(levels), ") = 1", collapse = " OR "), ")")
}

#' Fetch the rows that are near at some level, and sum the others, in one query
#' @param rate Number from 0 to 1: the inclusion probability of an ordinary near row.
#' @return A list: `rows`, as a pilot's, with `x` and the matrix of their `states`; the groups of
#'   the other rows, `summed`; and `pulls`, the gradient of their loss at each level. At a rate
#'   of 1, also the table's `totals` for `estimated_moments()`.
#' @noRd
split_table <- function(model, pilot, bands, tau, rate) {
  engine <- model$engine
  states <- sprintf("s%d", seq_along(bands))
  # A split that only guides the search needs neither the last digits nor the checksum.
  features <- (if (rate == 0) pilot$features$plain) %||% pilot$features
  sums <- sql_numbered(sprintf("SUM(%s%s)", sql_weight_times(model), features$sql), "f")
  if (!is_weighted_table(model)) sums[["f1"]] <- checksum_sums[["n"]]
  query <- list(
    from = sql_banded_rows(model, pilot, bands), keys = c(model$grouped, states),
    sums = c(sums, if (rate == 1) sql_final_sums(model, length(bands)) else checksum_sums["n"])
  )
  if (rate > 0) query <- fetching_near_rows(query, model, pilot, length(bands), rate)
  purpose <- if (rate < 1) "narrowing the search" else "fetching the rows near the fit"
  groups <- scan_groups(engine, query$from, query$keys, query$sums, purpose, query$rare)
  if (rate == 1) confirm_unchanged(model, groups) else confirm_usable(model, groups, query$keys)
  taken <- !is.na(groups[["y"]] %||% rep(NA, nrow(groups)))
  summed <- groups[!taken, ]
  rows <- groups[intersect(c(row_keys(model), states, "n", "tie"), names(groups))]
  rows[c("w", "stands_for")] <- list(groups$f1, groups[["stands_for"]] %||% groups$f1)
  rows <- list2DF(lapply(rows, `[`, which(taken)))
  pull <- function(state, level) summed_pull(model, summed, level - (state < 0), features$back)
  list(
    rows = rows, states = as.matrix(rows[states]), summed = summed,
    pulls = lapply(Map(pull, summed[states], tau), `[`, pilot$free),
    x = if (any(taken)) block_matrix(model$blocks, rows)[, pilot$free, drop = FALSE],
    totals = if (rate == 1) lapply(groups[c("squares", "squared_weight")], sum)
  )
}

# What makes a further pass needless, if the band holds the solution.
sql_final_sums <- function(model, levels) {
  times <- sql_weight_times(model)
  c(
    checksum_sums, sql_numbered(sprintf("SUM(%sr%d)", times, seq_len(levels)), "residual"),
    squares = sprintf("SUM(%1$s%1$ssquares)", times),
    squared_weight = if (is_weighted_table(model)) "SUM(w * w)" else checksum_sums[["n"]]
  )
}

confirm_usable <- function(model, groups, keys) {
  needed <- groups[c(keys, sprintf("f%d", seq_along(model$features)))]
  if (sum(groups$n) != model$n || !all(is.finite(unlist(needed, use.names = FALSE)))) {
    stop_table_changed()
  }
}

fetching_near_rows <- function(query, model, pilot, levels, rate) {
  engine <- model$engine
  near <- sql_is_near(levels)
  oversampling <- c(pilot$oversampling, pilot$reach$oversampling)
  probability <- sql_inclusion_probability(engine, oversampling, rate)
  if (rate < 1) near <- sql_case(near, paste(engine$uniform, "<", probability), "1 = 0")
  list(
    from = sql_layer(engine, query$from, c(taken = near)),
    keys = query$keys, rare = setdiff(row_keys(model), model$grouped),
    sums = c(
      query$sums,
      stands_for = if (rate < 1) sprintf("SUM(%s)", sql_if_taken(paste("w /", probability))),
      tie = sprintf("MAX(%s)", sql_if_taken(sql_tie_breaker(model)))
    )
  )
}

# Within a cell the two sides nearly cancel, so they are added before the features are uncentred.
summed_pull <- function(model, groups, slopes, back) {
  if (nrow(groups) == 0L) {
    return(numeric(length(model$names)))
  }
  sums <- as.matrix(groups[sprintf("f%d", seq_along(model$features))]) * slopes
  cells <- cell_totals(model, groups, sums)
  colSums(column_sums(model, cells$cells)(cells$sums %*% back))
}

#' Add up the rows of `sums` whose groups share a cell
#' @return A list: `cells`, a data frame, and `sums`, a matrix with as many rows.
#' @noRd
cell_totals <- function(model, groups, sums) {
  cell <- do.call(paste, c(list(character(nrow(groups))), unname(groups[model$grouped])))
  list(cells = groups[!duplicated(cell), ], sums = rowsum(sums, cell, reorder = FALSE))
}
