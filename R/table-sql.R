# Pieces of SQL. Only names that we made up, and numbers, are pasted here: the user's names and
# text enter through sql_name() and sql_constant(), which leave the quoting to dbplyr.

sql_name <- function(engine, names) {
  as.character(dbplyr::escape(dbplyr::ident(names), collapse = NULL, con = engine$connection))
}

#' @param x Double vector.
#' @return Character vector: literals that the engine reads back to the last bit.
#' @noRd
sql_double <- function(engine, x) vapply(as.double(x), engine$literal, "")

#' @param x Atomic vector.
#' @return Character vector of literals.
#' @noRd
sql_constant <- function(engine, x) {
  if (is.double(x) && !is.object(x)) {
    return(sql_double(engine, x))
  }
  if (is.factor(x)) x <- as.character(x)
  as.character(dbplyr::escape(unname(x), parens = FALSE, collapse = NULL, con = engine$connection))
}

#' @param columns Character vector of SQL; a name becomes the column's.
#' @param from String: a query.
#' @param where Character vector of conditions that must all hold.
#' @return A query.
#' @noRd
sql_select <- function(engine, columns, from, where = NULL) {
  labels <- names(columns) %||% character(length(columns))
  paste0(
    "SELECT ", paste0(columns, ifelse(nzchar(labels), " AS ", ""), labels, collapse = ", "),
    " FROM (", from, ") t", if (length(where) > 0L) paste(" WHERE", paste(where, collapse = " AND "))
  )
}

#' A query to build on, with `columns` beside those of `from` or in their place
#' @noRd
sql_layer <- function(engine, from, columns, where = NULL, keep = TRUE) {
  paste0(sql_select(engine, c(if (keep) "*", columns), from, where), engine$fence)
}

sql_group <- function(engine, from, keys, sums) {
  grouping <- if (length(keys) > 0L) paste(" GROUP BY", toString(seq_along(keys)))
  paste0(sql_select(engine, c(keys, sums), from), grouping)
}

sql_limit <- function(query, rows) sprintf("%s LIMIT %.0f", query, rows)

#' @param x Character vector.
#' @return `x` with the names prefix1, prefix2 ...
#' @noRd
sql_numbered <- function(x, prefix) {
  structure(as.character(x), names = sprintf("%s%d", prefix, seq_along(x)))
}

sql_columns <- function(names) structure(as.character(names), names = names)

sql_sum <- function(terms) {
  if (length(terms) == 0L) "0" else paste0("(", paste(terms, collapse = " + "), ")")
}

sql_product <- function(factors) if (length(factors) == 0L) "1" else paste(factors, collapse = " * ")

#' The value of the first condition that holds
#' @param conditions,values Character vectors of one length.
#' @noRd
sql_case <- function(conditions, values, otherwise = "NULL") {
  branches <- paste("WHEN", conditions, "THEN", values, collapse = " ")
  paste("CASE", branches, "ELSE", otherwise, "END")
}

#' `values[index + 1]`, by a search with at most sixteen branches a step
#' @param index String: SQL for a whole number from `first`.
#' @param values Double vector.
#' @noRd
sql_lookup <- function(engine, index, values, first = 0L) {
  if (all(values == values[1L])) {
    return(sql_double(engine, values[1L]))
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

hash_modulus <- 65521L

#' A whole number from 1 to `hash_modulus` that depends on about 38 bits of each column
#'
#' Being whole, its sums are exact in any order. SQLite has no hash function, hence the arithmetic.
#' @param sizes Named double vector: each column's usual size.
#' @noRd
sql_hash <- function(engine, sizes) {
  multipliers <- 2^38 * (1 + (seq_along(sizes) * sqrt(2) + sqrt(seq_along(sizes) + pi)) %% 1) / sizes
  mix <- paste0("abs", sql_sum(paste(names(sizes), "*", sql_double(engine, multipliers))))
  shrink <- 2^c(0, -30, -60)
  whole <- sprintf("CAST(%s * %s AS BIGINT)", mix, sql_double(engine, shrink))
  fits <- paste(mix, "<", sql_double(engine, 2^62 / shrink))
  sprintf("(%s %% %d + 1)", sql_case(fits, whole, "0"), hash_modulus)
}
