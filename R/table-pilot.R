# The second pass over a table: a sample, and what it says about the design.
#
# A pilot sample is a list:
#   rows      data frame of distinct rows: `y`, the predictors, `n` (how many the sample held), `w`
#             (their weight), their inclusion `probability`, and the Horvitz-Thompson sums of their
#             weights, `stands_for`, and of the squares of those, `squared_weight`
#   rate      an ordinary row's probability; `oversampling` is SQL for each row's multiple of it
#   x, free   the design of the rows, without its aliased columns; flags of the columns kept
#   basis     the sparse_whitening() of x
#   features  see standard_features()
#   reach     see row_reach()
#   sizes, spread   the usual size of each column of x, and distance of y from its median

default_sample_rows <- function(n, p) max(min(0.5 * n^(2 / 3) * p^(1 / 3), 5e6 / p), 100 * p, 2.5e4)

#' @param size Number: about how many rows to draw.
#' @noRd
draw_pilot <- function(model, size) {
  rate <- if (model$n <= 2 * size) 1 else size / model$n
  pilot <- list(rate = rate, oversampling = sql_oversampling(model, rate))
  probability <- sql_inclusion_probability(model$engine, pilot$oversampling, rate)
  from <- if (rate < 1) {
    drawn <- paste(model$engine$uniform, "<", probability)
    sql_layer(model$engine, sql_model_rows(model), c(probability = probability), drawn)
  } else {
    sql_hashed_rows(model, c(probability = probability))
  }
  rows <- fetch_distinct(model, from, "drawing a sample", rate == 1)
  if (rate == 1) confirm_unchanged(model, rows)
  if (nrow(rows) == 0L) stop_table_changed()
  pilot <- c(pilot, with_full_rank(model, rows, search = rate < 1))
  pilot$basis <- sparse_whitening(pilot$x)
  pilot$features <- standard_features(model, pilot$rows)
  pilot$reach <- row_reach(model, pilot)
  pilot$sizes <- column_sizes(pilot$x)
  y <- pilot$rows$y
  pilot$spread <- if (all(y == y[1L])) abs(y[1L]) else usual_size(y - weighted_quantile(y, 0.5))
  pilot
}

# Heavy rows are drawn more often, and so are rare levels, of which a sample should hold this many.
rows_per_level <- 30

sql_oversampling <- function(model, rate) {
  engine <- model$engine
  oversampling <- lapply(factor_variables(model), function(name) {
    extra <- pmax(rows_per_level / (rate * pmax(model$variables[[name]]$counts, 1)) - 1, 0)
    if (any(extra > 0)) sql_lookup(engine, name, extra)
  })
  by_weight <- paste0(sql_weight_times(model), sql_double(engine, 0.5 * model$n / model$weight))
  sql_sum(c(sql_double(engine, 0.5), by_weight, unlist(oversampling)))
}

#' @param oversampling Character vector: SQL for the factors that multiply `rate` for a row.
#' @noRd
sql_inclusion_probability <- function(engine, oversampling, rate) {
  certain <- sql_double(engine, 1)
  probability <- sql_product(c(oversampling, sql_double(engine, rate)))
  if (rate >= 1) certain else sql_case(paste(probability, "< 1"), probability, certain)
}

row_keys <- function(model) c("y", variables_of(model, "predictor"))

#' The rows of a query, equal ones merged
#' @param from A query with the columns of `sql_model_rows()` and `probability`.
#' @param whole Flag: are these all the `sql_hashed_rows()`, so that their checksum is of use?
#' @noRd
fetch_distinct <- function(model, from, purpose, whole = FALSE) {
  sums <- c(
    if (whole) checksum_sums else checksum_sums["n"],
    w = "SUM(w)", stands_for = "SUM(w / probability)",
    squared_weight = "SUM(w * w / probability)", probability = "MAX(probability)"
  )
  tie <- c(tie = sql_tie_breaker(model))
  rows <- scan_groups(model$engine, from, row_keys(model), sums, purpose, derived = tie)
  if (!do.call(all_finite, rows)) stop_table_changed()
  rows
}

#' SQL for a number between 0 and 1 that looks random, and that equal rows share
#' @noRd
sql_tie_breaker <- function(model) {
  engine <- model$engine
  sizes <- c(model$sizes[1L], model$sizes[row_keys(model)[-1L]])
  sizes[is.na(sizes)] <- 1e3
  names(sizes) <- sql_cast(engine, row_keys(model)) # a hash depends on the type too
  paste(sql_hash(engine, sizes), "*", sql_double(engine, 1 / hash_values))
}

# Rank ---------------------------------------------------------------------------------------------

#' Add to a sample the rows that it needs to have the rank of the table
#' @param search Flag: may the table have rows that the sample lacks?
#' @return A list: `rows`, `x` and `free`.
#' @noRd
with_full_rank <- function(model, rows, search) {
  known <- NULL
  repeat {
    x <- block_matrix(model$blocks, rows)
    white <- native_whitening(x, NULL, seq_len(ncol(x)))
    if (!search || !any(white$aliased) || identical(white$aliased, known)) break
    known <- white$aliased
    outside <- rows_outside_span(model, x, white)
    if (nrow(outside) == 0L) break
    rows <- rbind(rows, outside)
  }
  if (all(white$aliased)) stop_tauline("formula", "Every column of the design is zero in all rows.")
  list(rows = rows, x = some_columns(x, !white$aliased), free = !white$aliased)
}

# The share of a column's size by which a row must break its aliasing to be fetched.
aliasing_slack <- 1e-10

#' The rows of the table that break a relation among the columns of the sample
#' @param white Result of `native_whitening()` on `x`.
#' @noRd
rows_outside_span <- function(model, x, white) {
  engine <- model$engine
  sizes <- column_sizes(x)
  aliased <- which(white$aliased)
  orthonormal <- design_product(x, white$transform)
  explain <- function(y) white$transform %*% crossprod(orthonormal, y)
  relations <- explain(x[, aliased, drop = FALSE])
  relations <- relations + explain(x[, aliased, drop = FALSE] - design_product(x, relations))
  tests <- vapply(seq_along(aliased), function(k) {
    relation <- replace(relations[, k], aliased[k], -1)
    slack <- aliasing_slack * sizes[aliased[k]] + 1e-13 * sum(abs(relation) * sizes)
    relation[abs(relation) * sizes < 1e-3 * slack / ncol(x) & sizes > 0] <- 0
    sprintf("abs(%s) > %s", sql_plane(engine, model$blocks, relation), sql_double(engine, slack))
  }, "")
  outside <- paste(sql_case(tests, 1L, "0"), "= 1")
  columns <- c("*", probability = sql_double(engine, 1))
  from <- sql_limit(sql_select(columns, sql_model_rows(model), outside), 1e5)
  fetch_distinct(model, sql_select("*", from), "looking for rare rows")
}

# Reach --------------------------------------------------------------------------------------------

#' How far each row's fitted value may be off, relative to the others'
#'
#' This is about the root of its leverage in the sample: the squares of the standard features, and
#' for each term with factors a part that grows as the row's cell gets rarer. A row that is far out
#' gets more still, since few rows decide the plane there and later samples add few.
#' @return A list: SQL for the `leverage`, from `squares`; `sql` for the reach, from both; SQL for
#'   the `oversampling` of far-out rows; `values` and `squares`, for the pilot's rows; the `blocks`
#'   with factors, each with its cells' `rarity`; and `skew`, above 1 if the leverages differ.
#' @noRd
row_reach <- function(model, pilot) {
  rows <- pilot$rows
  features <- pilot$features$sql
  squares <- pilot$features$sampled_squares
  far_out <- 10 * length(features)
  excess <- paste("squares *", sql_double(model$engine, 1 / far_out))
  leverages <- squares
  sql <- "squares"
  blocks <- list()
  for (block in Filter(function(block) length(block$sizes) > 0L, model$blocks)) {
    cells <- block_cells(block, rows)
    counts <- pmax(totals_by(rows$n, cells, nrow(block$coding)), 0.5)
    sloped <- length(block$numbers) > 0L
    rarity <- sum(rows$n) / counts / if (sloped) length(features) else 1
    leverages <- leverages + rarity[cells] * if (sloped) squares else 1
    sql <- c(sql, sql_block(model$engine, block, rarity, if (sloped) "squares"))
    blocks <- c(blocks, list(c(block, list(rarity = rarity))))
  }
  list(
    leverage = sql_sum(sql), sql = sprintf("sqrt(leverage + squares * %s)", excess),
    oversampling = sprintf("(1 + %s)", excess), values = sqrt(leverages + squares^2 / far_out),
    squares = squares, blocks = blocks,
    skew = mean(leverages * sqrt(leverages)) / mean(leverages) / mean(sqrt(leverages))
  )
}

#' @param cells Data frame with the codes of the grouped factors.
#' @return A matrix d of cells by features: a row with standard features u has a reach of at least
#'   `sqrt(sum(d * u^2))`.
#' @noRd
least_reach <- function(model, pilot, cells) {
  d <- matrix(1, nrow(cells), length(model$features))
  for (block in pilot$reach$blocks) {
    if (!all(names(block$sizes) %in% model$grouped)) next
    features <- if (length(block$numbers) > 0L) TRUE else 1L
    d[, features] <- d[, features] + block$rarity[block_cells(block, cells)]
  }
  d
}
