# The second pass over a table: a sample, and what it says about the design.
#
# A pilot is a list:
#   rows      data frame of distinct rows: `y`, the predictors, `n` (how many the sample held), `w`
#             (their weight), `stands_for` (the weight of the table that they represent), `chance`
#   rate      the chance of an ordinary row to be in it; `boost` is SQL for each row's multiple
#   x, free   the design of the rows, without its aliased columns; the positions of those kept
#   features  see standard_features()
#   reach     see row_reach()
#   sizes, spread   the usual size of each column of x, and distance of y from its median

default_sample_rows <- function(n, p) max(min(0.5 * n^(2 / 3) * p^(1 / 3), 5e6 / p), 100 * p, 1e4)

#' @param size Number: about how many rows to draw.
#' @noRd
draw_pilot <- function(model, size) {
  rate <- if (model$n <= 2 * size) 1 else size / model$n
  pilot <- list(rate = rate, boost = sql_boost(model, rate))
  chance <- c(chance = sql_chance(model$engine, pilot, rate))
  from <- sql_layer(model$engine, sql_model_rows(model), chance)
  drawn <- if (rate < 1) paste(model$engine$uniform, "< chance")
  rows <- fetch_distinct(model, sql_select(model$engine, "*", from, drawn), "drawing a sample")
  if (rate == 1) confirm_unchanged(model, rows)
  if (nrow(rows) == 0L) stop_table_changed()
  pilot <- c(pilot, with_full_rank(model, rows, search = rate < 1))
  pilot$features <- standard_features(model, pilot$rows)
  pilot$reach <- row_reach(model, pilot)
  pilot$sizes <- sqrt(native_column_squares(pilot$x) / nrow(pilot$x))
  y <- pilot$rows$y
  pilot$spread <- if (all(y == y[1L])) abs(y[1L]) else usual_size(y - median(y))
  pilot
}

# Heavy rows are drawn more often, and so are rare levels, of which a sample should hold this many.
rows_per_level <- 30

sql_boost <- function(model, rate) {
  engine <- model$engine
  boosts <- lapply(factor_variables(model), function(name) {
    extra <- pmax(rows_per_level / (rate * pmax(model$variables[[name]]$counts, 1)) - 1, 0)
    if (any(extra > 0)) sql_lookup(engine, name, extra)
  })
  by_weight <- paste("w *", sql_double(engine, 0.5 * model$n / model$weight))
  sql_sum(c(sql_double(engine, 0.5), by_weight, unlist(boosts)))
}

sql_chance <- function(engine, pilot, rate) {
  certain <- sql_double(engine, 1)
  chance <- paste(pilot$boost, "*", sql_double(engine, rate))
  if (rate >= 1) certain else sql_case(paste(chance, "< 1"), chance, certain)
}

row_keys <- function(model) c("y", variables_of(model, "predictor"))

#' The rows of a query, equal ones merged
#' @param from A query with the columns of `sql_model_rows()` and `chance`.
#' @noRd
fetch_distinct <- function(model, from, purpose) {
  sums <- c(checksum_sums, w = "SUM(w)", stands_for = "SUM(w / chance)", chance = "MAX(chance)")
  sums["tie"] <- sprintf("MAX(%s)", sql_tie_breaker(model))
  scan_groups(model$engine, from, sql_columns(row_keys(model)), sums, purpose)
}

#' SQL for a number between 0 and 1 that looks random, and that equal rows share
#' @noRd
sql_tie_breaker <- function(model) {
  numbers <- variables_of(model, "predictor", "number")
  factors <- factor_variables(model)
  sizes <- c(y = model$sizes[[1L]], model$sizes[numbers], sapply(factors, function(name) 1e3))
  paste(sql_hash(model$engine, unlist(sizes)), "*", sql_double(model$engine, 1 / hash_modulus))
}

# Rank ---------------------------------------------------------------------------------------------

#' Add to a sample the rows that it needs to have the rank of the table
#' @param search Flag: may the table have rows that the sample lacks?
#' @return A list: `rows`, `x` and `free`.
#' @noRd
with_full_rank <- function(model, rows, search) {
  rank <- -1L
  repeat {
    x <- block_matrix(model$blocks, rows)
    decomposition <- qr(x, tol = aliasing_tolerance)
    if (!search || decomposition$rank %in% c(rank, ncol(x))) break
    rank <- decomposition$rank
    outside <- rows_outside_span(model, x, decomposition)
    if (nrow(outside) == 0L) break
    rows <- rbind(rows, outside)
  }
  free <- decomposition$pivot[seq_len(decomposition$rank)]
  if (length(free) == 0L) stop_tauline("formula", "Every column of the design is zero in all rows.")
  list(rows = rows, x = if (length(free) < ncol(x)) x[, free, drop = FALSE] else x, free = free)
}

aliasing_tolerance <- 1e-11

rows_outside_span <- function(model, x, decomposition) {
  engine <- model$engine
  sizes <- sqrt(colMeans(x^2))
  aliased <- setdiff(seq_len(ncol(x)), decomposition$pivot[seq_len(decomposition$rank)])
  directions <- qr.coef(decomposition, x[, aliased, drop = FALSE])
  tests <- vapply(seq_along(aliased), function(k) {
    direction <- replace(directions[, k], is.na(directions[, k]), 0)
    noise <- aliasing_tolerance * sizes[aliased[k]]
    direction[abs(direction) * sizes <= noise / ncol(x)] <- 0
    direction[aliased[k]] <- -1
    slack <- 10 * noise + 1e-13 * sum(abs(direction) * sizes)
    sprintf("abs(%s) > %s", sql_plane(engine, model$blocks, direction), sql_double(engine, slack))
  }, "")
  outside <- paste(sql_case(tests, 1L, "0"), "= 1")
  columns <- c("*", chance = sql_double(engine, 1))
  from <- sql_limit(sql_select(engine, columns, sql_model_rows(model), outside), 1e5)
  fetch_distinct(model, sql_select(engine, "*", from), "looking for rare rows")
}

# Reach --------------------------------------------------------------------------------------------

#' How far each row's fitted value may be off, relative to the others'
#'
#' This is about the root of its leverage in the sample: the squares of the standard features, and
#' for each term with factors a part that grows as the row's cell gets rarer.
#' @return A list: `sql`, in terms of those features, and `values`, for the pilot's rows.
#' @noRd
row_reach <- function(model, pilot) {
  rows <- pilot$rows
  features <- names(pilot$features$sql)
  squares <- rowSums(pilot$features$values(rows)^2)
  sql_squares <- sql_sum(paste(features, "*", features))
  values <- squares
  sql <- sql_squares
  for (block in Filter(function(block) length(block$sizes) > 0L, model$blocks)) {
    cells <- block_cells(block, rows)
    counts <- as.vector(tapply(rows$n, factor(cells, seq_len(nrow(block$coding))), sum, default = 0.5))
    sloped <- length(block$numbers) > 0L
    rarity <- sum(rows$n) / counts / if (sloped) length(features) else 1
    values <- values + rarity[cells] * if (sloped) squares else 1
    sql <- c(sql, sql_block(model$engine, block, rarity, if (sloped) sql_squares))
  }
  list(sql = paste0("sqrt", sql_sum(sql)), values = sqrt(values))
}
