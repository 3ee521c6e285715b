# Pieces of SQL. Only names that we made up, and numbers, are pasted here: the user's names and
# text enter through sql_name() and sql_constant(), which have them quoted.

sql_name <- function(engine, names) {
  if (!is.null(engine$quoting)) {
    return(engine$quoting$name(names))
  }
  as.character(dbplyr::escape(dbplyr::ident(names), collapse = NULL, con = engine$connection))
}

#' @param x Double vector.
#' @return Character vector: literals that the engine reads back to the last bit.
#' @noRd
sql_double <- function(engine, x) vapply(as.double(x), engine$literal, "")

#' @param x Atomic vector.
#' @return Character vector of literals: text, or else doubles.
#' @noRd
sql_constant <- function(engine, x) {
  if (!holds_text(x)) {
    return(sql_double(engine, as_numbers(x)))
  }
  x <- as.character(x)
  if (!is.null(engine$quoting)) {
    return(engine$quoting$text(x))
  }
  as.character(dbplyr::escape(x, parens = FALSE, collapse = NULL, con = engine$connection))
}

sql_cast <- function(engine, sql) sprintf("CAST(%s AS %s)", sql, engine$double)

#' @param columns Character vector of SQL; a name becomes the column's.
#' @param from String: a query.
#' @param where Character vector of conditions that must all hold.
#' @return A query.
#' @noRd
sql_select <- function(columns, from, where = NULL) {
  labels <- names(columns) %||% character(length(columns))
  selected <- paste0(columns, ifelse(nzchar(labels), " AS ", ""), labels, collapse = ", ")
  filter <- if (length(where) > 0L) paste(" WHERE", paste(where, collapse = " AND "))
  paste0("SELECT ", selected, " FROM (", from, ") t", filter)
}

#' A query to build on, with `columns` beside those of `from` or in their place
#' @noRd
sql_layer <- function(engine, from, columns, where = NULL, keep = TRUE) {
  paste0(sql_select(c(if (keep) "*", columns), from, where), engine$fence)
}

sql_group <- function(from, keys, sums) {
  grouping <- if (length(keys) > 0L) paste(" GROUP BY", toString(seq_along(keys)))
  paste0(sql_select(c(keys, sums), from), grouping)
}

#' `sql_group()` by columns of numbers, the `rare` ones being NULL in the rows not `taken`
#'
#' One array is quicker to hash than many keys.
#' @param keys,rare Character vectors of names.
#' @param taken String: the name of a condition.
#' @noRd
sql_group_rare <- function(engine, from, keys, sums, rare, taken) {
  common <- if (isTRUE(engine$one_key) && length(keys) > 1L) keys
  if (is.null(engine$array) || length(c(common, rare)) < 2L) {
    rare <- vapply(rare, sql_case, "", conditions = taken)
    return(sql_group(from, c(rare, sql_columns(keys)), sums))
  }
  pack <- function(names) if (length(names) > 0L) sprintf(engine$array, toString(names)) else "NULL"
  packed <- pack(c(common, rare))
  if (length(rare) > 0L) packed <- sql_case(taken, packed, pack(common))
  apart <- setdiff(keys, common)
  from <- sql_layer(engine, from, c(packed = packed))
  grouped <- sql_group(from, sql_columns(c(apart, "packed")), sums)
  unpacked <- structure(sprintf("packed[%d]", seq_along(c(common, rare))), names = c(common, rare))
  sql_select(c(unpacked, apart, names(sums)), grouped)
}

sql_limit <- function(query, rows) sprintf("%s LIMIT %.0f", query, rows)

#' @param x Character vector.
#' @return `x` with the names prefix1, prefix2 ...
#' @noRd
sql_numbered <- function(x, prefix) {
  structure(as.character(x), names = sprintf("%s%d", prefix, seq_along(x)))
}

sql_columns <- function(names) structure(as.character(names), names = names)

# Engines limit the depth of an expression, so a long chain is split in halves.
sql_chain <- function(terms, operator) {
  if (length(terms) > 32L) {
    terms <- vapply(split(terms, seq_along(terms) > length(terms) / 2), sql_chain, "", operator)
  }
  paste0("(", paste(terms, collapse = operator), ")")
}

sql_sum <- function(terms) if (length(terms) == 0L) "0" else sql_chain(terms, " + ")

# Spark rebuilds a bare conjunction one level deep for each part, and overflows its stack.
sql_all <- function(conditions) {
  all <- sql_chain(conditions, " AND ")
  if (length(conditions) > 100L) sprintf("COALESCE(%s, 1 = 0)", all) else all
}

sql_product <- function(factors) paste(factors, collapse = " * ")

#' @param a,b Character vectors of SQL for doubles that are never NULL.
#' @noRd
sql_dot <- function(engine, a, b) {
  if (is.null(engine$dot) || length(a) < 3L) {
    return(sql_sum(sprintf("%s * %s", a, b)))
  }
  sprintf(engine$dot, toString(a), toString(b))
}

#' The value of the first condition that holds
#' @param conditions,values Character vectors of one length.
#' @noRd
sql_case <- function(conditions, values, otherwise = "NULL") {
  branches <- paste("WHEN", conditions, "THEN", values, collapse = " ")
  paste("CASE", branches, "ELSE", otherwise, "END")
}

#' `values[index + 1]`, by a subscript or else a search with at most sixteen branches a step
#' @param index String: SQL for a whole number from `first`.
#' @param values Double vector.
#' @noRd
sql_lookup <- function(engine, index, values, first = 0L) {
  if (all(values == values[1L])) {
    return(sql_double(engine, values[1L]))
  }
  if (!is.null(engine$subscript)) {
    return(sprintf(engine$subscript, toString(sql_double(engine, values)), index))
  }
  size <- ceiling(length(values) / 16)
  parts <- split(values, (seq_along(values) - 1L) %/% size)
  starts <- first + size * (seq_along(parts) - 1L)
  found <- mapply(function(part, start) sql_lookup(engine, index, part, start), parts, starts)
  differs <- which(found[-1L] != found[-length(found)])
  if (length(differs) == 0L) {
    return(found[[1L]])
  }
  sql_case(sprintf("%s < %.0f", index, starts[differs + 1L]), found[differs], found[length(found)])
}

hash_values <- 65536

#' A whole number from 0, below `hash_values`, that depends on some columns; its sums are exact
#' @param sizes Named double vector: each column's usual size.
#' @param mixed Names of columns without NULL, of which only a linear combination is hashed. That
#'   sees a change of about one part in 1e15 of the usual size.
#' @noRd
sql_hash <- function(engine, sizes, mixed = NULL) {
  if (is.null(engine$hash)) {
    return(paste0("(", arithmetic_hash(engine, sizes), ")"))
  }
  mix <- if (length(mixed) > 0L) sql_dot(engine, mixed, sql_double(engine, mixing(sizes[mixed])))
  paste0("(", sprintf(engine$hash, toString(c(setdiff(names(sizes), mixed), mix))), ")")
}

# Multipliers in irrational ratios, so that changes to two columns do not cancel.
mixing <- function(sizes) (1 + sqrt(2 * seq_along(sizes) + pi) %% 1) / sizes

# SQLite has no hash function. This sees a change of about one part in 1e11 of the usual size.
arithmetic_hash <- function(engine, sizes) {
  multipliers <- 2^38 * mixing(sizes)
  mix <- paste0("abs", sql_sum(paste(names(sizes), "*", sql_double(engine, multipliers))))
  shrink <- 2^c(0, -30, -60)
  whole <- sprintf("CAST(%s * %s AS INTEGER)", mix, sql_double(engine, shrink))
  fits <- paste(mix, "<", sql_double(engine, 2^62 / shrink))
  paste(sql_case(fits, whole, "0"), "% 65521")
}
