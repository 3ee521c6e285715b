# The columns of a table's design, described so that neither R nor the engine builds them all.
#
# A term is a product of `numbers` times a row of its `coding`, chosen by the cell of its `factors`.
# So a plane costs the engine one look-up a term. And sums over rows need only a few "features",
# the distinct products, once the engine groups by the factors: R then applies the codings.

#' @param model A table model.
#' @param contrasts `NULL` or a named list, as for `lm()`.
#' @return A list: `names`, `assign` and `contrasts` of the design; `blocks`, one for each term;
#'   `grouped`, the factors that sums are grouped by; `features`, a block for each; and
#'   `feature_of`, each column's feature.
#' @noRd
table_columns <- function(model, contrasts) {
  blocks <- term_blocks(model)
  check_table_width(blocks)
  design <- design_columns(model$terms, cell_frame(model, list()), contrasts)
  if (length(design$names) == 0L) frame_design(cell_frame(model, list()))
  blocks <- lapply(blocks, function(block) {
    block$columns <- which(design$assign == block$term)
    if (length(block$sizes) == 0L) {
      return(c(block, list(coding = matrix(1))))
    }
    cells <- expand.grid(lapply(block$sizes, function(size) seq_len(size) - 1L))
    x <- design_columns(model$terms, cell_frame(model, cells), contrasts)$x
    block$coding <- unname(x[, block$columns, drop = FALSE])
    block
  })
  grouped <- grouped_factors(model, length(design$names))
  c(
    design[c("names", "assign", "contrasts")], list(blocks = blocks, grouped = grouped),
    table_features(blocks, grouped)
  )
}

term_blocks <- function(model) {
  membership <- attr(model$terms, "factors")
  terms <- c(if (attr(model$terms, "intercept") == 1L) 0L, seq_along(labels(model$terms)))
  all_factors <- factor_variables(model)
  lapply(terms, function(term) {
    members <- if (term > 0L) names(model$variables)[which(membership[, term] > 0L)]
    factors <- intersect(members, all_factors)
    list(
      term = term, numbers = setdiff(members, factors),
      sizes = vapply(model$variables[factors], function(v) length(v$levels), 0L)
    )
  })
}

check_table_width <- function(blocks) {
  least <- sum(vapply(blocks, function(block) prod(pmax(block$sizes - 1, 1)), 0))
  if (least > most_table_columns) {
    stop_tauline(
      "size", "`formula` makes at least ", format(least, big.mark = ","), " columns, but a fit on ",
      "a table takes at most ", most_table_columns, ". Merge levels or drop an interaction."
    )
  }
}

#' A model frame with these codes, the first level of any other factor and 1 for each number
#' @param cells List of integer vectors from 0, named by variable.
#' @noRd
cell_frame <- function(model, cells) {
  rows <- max(lengths(cells), 1L)
  variables <- model$variables[seq_len(length(attr(model$terms, "variables")) - 1L)]
  columns <- Map(names(variables), variables, f = function(name, variable) {
    (variable[["levels"]] %||% 1)[rep_len(cells[[name]] %||% 0L, rows) + 1L]
  })
  names(columns) <- vapply(variables, `[[`, "", "label")
  structure(list2DF(columns), terms = model$terms)
}

# R holds a row of the design for each cell, so the smaller factors may have to become features.
grouped_factors <- function(model, p) {
  sizes <- vapply(model$variables[factor_variables(model)], function(v) length(v$levels), 0L)
  room <- min(2e4, 1e7 / p)
  if (model$cells <= room) {
    return(names(sizes))
  }
  sizes <- sort(sizes, decreasing = TRUE)
  names(sizes)[cumprod(as.double(sizes)) <= room]
}

table_features <- function(blocks, grouped) {
  product <- function(numbers) list(numbers = numbers, sizes = integer(), coding = matrix(1))
  by_column <- unlist(recursive = FALSE, lapply(blocks, function(block) {
    lapply(seq_along(block$columns), function(j) {
      if (all(names(block$sizes) %in% grouped)) {
        return(product(as.character(block$numbers)))
      }
      list(numbers = block$numbers, sizes = block$sizes, coding = block$coding[, j, drop = FALSE])
    })
  }))
  features <- unique(c(list(product(character())), by_column))
  position <- function(feature) Position(function(other) identical(other, feature), features)
  list(features = features, feature_of = vapply(by_column, position, 0L))
}

# In R ---------------------------------------------------------------------------------------------

cell_strides <- function(block) cumprod(c(1L, block$sizes))[seq_along(block$sizes)]

#' @param rows Data frame with the codes of the block's factors.
#' @return Each row's position in the block's coding.
#' @noRd
block_cells <- function(block, rows) {
  Reduce(`+`, Map(`*`, rows[names(block$sizes)], cell_strides(block)), rep(1, nrow(rows)))
}

#' The columns of some blocks, side by side
#' @param rows Data frame with the predictors, as `sql_model_rows()` names them.
#' @param expand `native_expand()`, or `native_expand_blocks()` to share the numbers with `rows`.
#' @noRd
block_matrix <- function(blocks, rows, expand = native_expand) {
  terms <- lapply(blocks, function(block) {
    numbers <- unname(as.list(rows[block$numbers]))
    if (length(block$sizes) == 0L) {
      return(if (length(numbers) == 1L) numbers[[1L]] else numbers)
    }
    c(numbers, list(list(values = block$coding, codes = as.integer(block_cells(block, rows)))))
  })
  expand(terms, nrow(rows))
}

#' What turns sums of features into sums of the design's columns
#' @param cells Data frame with the codes of the grouped factors, and a row for each group.
#' @return A function from a matrix of groups by features to one of groups by columns.
#' @noRd
column_sums <- function(model, cells) {
  codings <- do.call(cbind, lapply(model$blocks, function(block) {
    if (!all(names(block$sizes) %in% model$grouped)) {
      return(matrix(1, nrow(cells), length(block$columns)))
    }
    block$coding[block_cells(block, cells), , drop = FALSE]
  }))
  function(sums) sums[, model$feature_of, drop = FALSE] * codings
}

# In SQL -------------------------------------------------------------------------------------------

#' @param values Double vector: one for each of the block's cells.
#' @return SQL for the value of a row's cell, times `numbers`.
#' @noRd
sql_block <- function(engine, block, values, numbers = block$numbers) {
  index <- sql_sum(sprintf("%s * %d", names(block$sizes), as.integer(cell_strides(block))))
  if (all(values == 1) && length(numbers) > 0L) {
    return(sql_product(numbers))
  }
  sql_product(c(sql_lookup(engine, index, values), numbers))
}

#' @param coefficients Double vector, one for each column; `NA` counts as zero.
#' @return SQL for a row's fitted value.
#' @noRd
sql_plane <- function(engine, blocks, coefficients) {
  coefficients[is.na(coefficients)] <- 0
  values <- lapply(blocks, function(block) drop(block$coding %*% coefficients[block$columns]))
  used <- vapply(values, function(value) any(value != 0), NA)
  plain <- used & vapply(blocks, function(b) length(b$sizes) == 0L && length(b$numbers) > 0L, NA)
  numbers <- vapply(blocks[plain], function(block) sql_product(block$numbers), "")
  sql_sum(c(
    vapply(which(used & !plain), function(i) sql_block(engine, blocks[[i]], values[[i]]), ""),
    if (any(plain)) sql_dot(engine, numbers, sql_double(engine, unlist(values[plain])))
  ))
}

# Standard features --------------------------------------------------------------------------------

#' A change of coordinates under which sums of products lose no digits
#'
#' Any invertible map would be exact, so the entries that hardly matter are zero: for the engine,
#' uncorrelated columns cost only centring and scaling.
#' @param z Matrix: a sample of the columns.
#' @return An upper triangular matrix; `z` times it has nearly orthogonal columns of size 1.
#' @noRd
sparse_whitening <- function(z) {
  sizes <- column_sizes(z)
  sizes[sizes == 0] <- 1
  white <- native_whitening(z, NULL, seq_len(ncol(z)))
  map <- white$transform * sqrt(nrow(z))
  diag(map)[white$aliased] <- 1 / sizes[white$aliased]
  map[abs(map) * sizes < 0.1 & upper.tri(map)] <- 0
  map
}

column_sizes <- function(x) sqrt(native_column_squares(x) / nrow(x))

#' @param columns Character vector of SQL.
#' @return SQL for each column of their product with `map`.
#' @noRd
sql_mapped <- function(engine, columns, map) {
  vapply(seq_len(ncol(map)), function(j) {
    used <- which(map[, j] != 0)
    times <- ifelse(map[used, j] == 1, "", paste(" *", sql_double(engine, map[used, j])))
    sql_sum(sprintf("%s%s", columns[used], times))
  }, "")
}

#' The features, centred and whitened on a sample; the first is still the constant 1
#' @param rows Data frame: the sample.
#' @return A list: `columns`, SQL to add to the rows as u1, u2 ...; in terms of those, `sql` for
#'   each feature and for the sum of their `squares`; `sampled_squares`, that of each row; `back`,
#'   the matrix that turns sums of them into sums of the features; `plain`, the `sql` and `back` of
#'   the features as they are; and `condition`, the factor by which sums of those lose precision.
#' @noRd
standard_features <- function(model, rows) {
  engine <- model$engine
  z <- block_matrix(model$features, rows)
  centre <- c(0, colMeans(z)[-1L])
  z <- z - rep(centre, each = nrow(z))
  map <- sparse_whitening(z)
  usual <- weighted_quantile(diag(map), 0.5)
  diag(map)[abs(diag(map) / usual - 1) < 0.1] <- usual # one product then scales all of these
  map[1L, ] <- c(1, numeric(ncol(map) - 1L))
  back <- backsolve(map, diag(ncol(map)))
  back[1L, ] <- back[1L, ] + centre
  condition <- max(sqrt(colSums(back^2)) * abs(map))
  plain <- vapply(model$features, function(block) sql_block(engine, block, block$coding), "")
  sql <- sql_mapped(engine, sprintf("(%s - %s)", plain, sql_double(engine, centre)), map)
  sql[1L] <- plain[1L]
  # If a row has no room for them beside the variables, they are computed at each use.
  columns <- if (length(sql) + length(model$variables) < most_result_columns) sql_numbered(sql, "u")
  sql <- names(columns) %||% sql
  squares <- sql_dot(engine, sql, sql)
  if (!is.null(engine$distance) && length(sql) > 3L && condition < 1e4) {
    relative <- map[, -1L] / usual
    point <- toString(sql_mapped(engine, plain, relative))
    far <- sprintf(engine$distance, point, toString(sql_double(engine, centre %*% relative)))
    columns <- c(columns, far = far)
    squares <- sprintf("(1 + far * far * %s)", sql_double(engine, usual^2))
  }
  list(
    columns = columns, sql = sql, squares = squares, back = back, condition = condition,
    sampled_squares = rows_norms(z, map)^2,
    plain = list(sql = plain, back = diag(ncol(map)))
  )
}
