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
  r <- y - drop(design_product(x, plane$coefficients))
  r[abs(r) <= plane$slack + plane$rounding * abs(y)] <- 0
  r
}

pilot_residuals <- function(pilot, plane) plane_residuals(plane, pilot$x, pilot$rows$y)

#' @param count Number: how many of the pilot's distinct rows the band should hold.
#' @return A band, with the `states` of the pilot's rows.
#' @noRd
new_band <- function(pilot, plane, count) {
  r <- pilot_residuals(pilot, plane) / pilot$reach$values
  band <- plane
  band$edges <- band_edges(r, count) + c(-2, 2) * plane$slack # so rows on the plane are near
  band$states <- band_states(r, band$edges)
  if (!is.null(plane$ties)) {
    tied <- which(r == 0)
    r <- (pilot$rows$tie - design_product(pilot$x, plane$ties))[tied] / pilot$reach$values[tied]
    band$tie_edges <- band_edges(r, count)
    band$states[tied] <- band_states(r, band$tie_edges)
  }
  band
}

#' @param edge Number: the least size of the band's edges.
#' @noRd
widened_band <- function(pilot, band, edge) {
  if (all(abs(band$edges) >= edge)) {
    return(band)
  }
  band$edges <- c(-1, 1) * pmax(abs(band$edges), edge)
  band$states <- band_states(pilot_residuals(pilot, band) / pilot$reach$values, band$edges)
  band
}

# Half the rows go on each side. A sample cannot resolve fewer than 40, so those are interpolated.
band_edges <- function(r, count) {
  position <- max(ceiling(count / 2), 40)
  edge <- function(distances) {
    if (length(distances) < position) {
      return(if (count > 0) Inf else 0)
    }
    sort(distances, partial = position)[position] * min(count / 2 / position, 1) * 1.01
  }
  c(-edge(-r[r < 0]), edge(r[r > 0]))
}

band_states <- function(r, edges) 1 - 2 * (r < 0) + (r > edges[2L]) - (r < edges[1L])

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

# Is a row below, and is it near? Roots and comparisons are slow in some engines. A leverage is at
# least 1, so the reach is under sqrt(1.1) times it, and one comparison with that settles most rows.
sql_placed <- function(engine, residual, edges, slack, reach) {
  limits <- sql_double(engine, c(1.05 * max(abs(edges)), edges))
  limits <- paste(limits, "*", c("leverage", reach, reach))
  between <- paste(residual, "BETWEEN", limits[2L], "AND", limits[3L])
  near <- sql_case(sprintf("abs(%s) <= %s", residual, limits[1L]), between, "1 = 0")
  c(paste(residual, "<", sql_double(engine, -slack)), near)
}

#' A query for the rows used, with the standard features; and for `bands` with the residuals r1, r2
#' ..., the flags s1, s2 ... of lying below, and whether a row is `near` at some level
#' @param bands List with a band for each level, or `NULL`.
#' @param more Named character vector: SQL for other columns, in terms of `sql_model_rows()`.
#' @param near Flag: is that last column wanted?
#' @noRd
sql_banded_rows <- function(model, pilot, bands, more = NULL, near = TRUE) {
  engine <- model$engine
  residuals <- lapply(bands, function(band) sql_residual(model, pilot, band$coefficients))
  residuals <- sql_numbered(residuals, "r")
  tie <- if (any(lengths(lapply(bands, `[[`, "ties")) > 0L)) sql_tie_breaker(model)
  from <- sql_hashed_rows(model, c(pilot$features$columns, residuals, more, tie = tie))
  if (is.null(bands)) {
    return(from)
  }
  if (near) {
    from <- sql_layer(engine, from, c(squares = pilot$features$squares))
    from <- sql_layer(engine, from, c(leverage = pilot$reach$leverage))
  }
  tests <- mapply(bands, names(residuals), FUN = function(band, r) {
    off_plane <- sql_placed(engine, r, band$edges, band$slack, pilot$reach$sql)
    if (is.null(band$ties)) {
      return(off_plane)
    }
    tied <- sprintf("(%s)", sql_residual(model, pilot, band$ties, "tie"))
    on_plane <- sql_placed(engine, tied, band$tie_edges, 0, pilot$reach$sql)
    mapply(sql_case, sql_on_plane(engine, band, r), on_plane, off_plane)
  })
  below <- sql_numbered(sprintf("CAST(%s AS INTEGER)", tests[1L, ]), "s")
  sql_select(c("*", below, near = if (near) sql_chain(tests[2L, ], " OR ")), from)
}

#' Fetch the rows that are near at some level, and sum the others, in one query
#' @param rate Number from 0 to 1: the inclusion probability of an ordinary near row.
#' @return A list: the `rate`; the groups of the rows not fetched, `summed`; `pulls`, the gradient
#'   of their loss at each level; and the `rows` with a design `x`. Those are as a pilot's, with the
#'   flags s1, s2 ... First come the fetched ones, and then the pilot's `stand_ins` for the rest. At
#'   a rate of 1, also the table's `totals` for `estimated_moments()`.
#' @noRd
split_table <- function(model, pilot, bands, tau, rate) {
  engine <- model$engine
  below <- sprintf("s%d", seq_along(bands))
  # A split that only guides the search needs neither the last digits nor the checksum.
  spare <- if (rate == 0) 1e4 else 100 * length(engine$exact_sum)
  features <- if (pilot$features$condition < spare) pilot$features$plain else pilot$features
  total <- c(engine$exact_sum[rate > 0], "SUM")[1L]
  sums <- sql_numbered(sprintf("%s(%s%s)", total, sql_weight_times(model), features$sql), "f")
  if (!is_weighted_table(model)) sums[["f1"]] <- checksum_sums[["n"]]
  groups <- scan_split(model, pilot, bands, c(model$grouped, below), sums, rate)
  usable <- do.call(all_finite, groups[c(model$grouped, below, names(sums))])
  if (sum(groups$n) != model$n || !usable) stop_table_changed()
  is_row <- !is.na(groups[["y"]] %||% rep(NA, nrow(groups)))
  summed <- groups[which(!is_row), ]
  totals <- list(squares = sum(groups$squares), squared_weight = sum(groups$squared_weight))
  fetched <- which(is_row)
  stand_ins <- which(!near_in_pilot(bands) | length(fetched) == 0L)
  sampled <- c(pilot$rows, structure(lapply(bands, function(band) band$states < 0), names = below))
  groups <- c(groups, list(w = groups$f1), if (rate == 1) list(stands_for = groups$f1))
  wanted <- c(row_keys(model), below, "n", "tie", "w", "stands_for")
  if (length(fetched) == 0L) {
    groups <- sampled[wanted]
  } else {
    # Each column takes the place of its source, so the rows are never held twice.
    groups <- groups[wanted]
    picked <- c(fetched, rep(NA, length(stand_ins)))
    places <- length(fetched) + seq_along(stand_ins)
    for (name in wanted) {
      groups[[name]] <- groups[[name]][picked]
      groups[[name]][places] <- sampled[[name]][stand_ins]
    }
  }
  rows <- list2DF(groups)
  pull <- function(below, level) summed_pull(model, summed, level - below, features$back)
  list(
    rate = rate, rows = rows, stand_ins = stand_ins, totals = totals,
    x = some_columns(block_matrix(model$blocks, rows, native_expand_blocks), pilot$free),
    summed = summed, pulls = lapply(Map(pull, summed[below], tau), `[`, pilot$free)
  )
}

fetched_count <- function(split) nrow(split$rows) - length(split$stand_ins)

stand_in_places <- function(split) fetched_count(split) + seq_along(split$stand_ins)

# The weights of a split's rows, with none for those that only stand in.
fetched_weights <- function(split) replace(split$rows$w, stand_in_places(split), 0)

#' @return The `scan_groups()` of the rows, each one that is fetched making a group with its equals.
#' @noRd
scan_split <- function(model, pilot, bands, keys, sums, rate) {
  engine <- model$engine
  from <- sql_banded_rows(model, pilot, bands, near = rate > 0)
  rare <- setdiff(row_keys(model), keys)
  tie <- c(tie = sql_tie_breaker(model))
  spare <- names(sums)[-1L]
  if (!is.null(engine$turn) && length(model$grouped) == 0L) {
    from <- sql_layer(engine, from, c(turn = sprintf(engine$turn, if (rate == 1) "hash" else "r1")))
    keys <- c(keys, "turn")
  }
  if (rate == 1) {
    sums <- c(sums, sql_final_sums(model, length(bands)))
    groups <- scan_groups(
      engine, from, keys, sums, "fetching the near rows", rare, "near", tie, spare
    )
    return(confirm_unchanged(model, groups))
  }
  sums <- c(sums, checksum_sums["n"])
  if (rate == 0) {
    return(scan_groups(engine, from, keys, sums, "narrowing the search"))
  }
  oversampling <- c(pilot$oversampling, pilot$reach$oversampling)
  probability <- sql_inclusion_probability(engine, oversampling, rate)
  drawn <- sql_case("near", paste(engine$uniform, "<", probability), "1 = 0")
  sums[["stands_for"]] <- sprintf("SUM(%s)", sql_case("drawn", paste("w /", probability)))
  from <- sql_layer(engine, from, c(drawn = drawn))
  scan_groups(engine, from, keys, sums, "narrowing the search", rare, "drawn", tie, spare)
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
