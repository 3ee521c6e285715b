# The database engines: the little in which their SQL differs, and the one place that runs a query.

# SQLite reads some decimals an ulp off, so it gets a whole number and exact powers of two.
sqlite_literal <- function(x) {
  if (!is.finite(x)) {
    return(if (is.na(x)) "NULL" else if (x > 0) "9e999" else "(-9e999)")
  }
  exponent <- 0
  while (x != round(x)) {
    x <- x * 2
    exponent <- exponent - 1
  }
  while (abs(x) > 2^53) {
    x <- x / 2
    exponent <- exponent + 1
  }
  steps <- c(rep(62, abs(exponent) %/% 62), if (exponent %% 62 != 0) abs(exponent) %% 62)
  scaling <- sprintf(if (exponent < 0) " / %.0f" else " * %.0f", 2^steps)
  paste0(sprintf("(%.0f * 1.0", x), paste(scaling, collapse = ""), ")")
}

decimal_literal <- function(type) {
  function(x) {
    digits <- if (is.nan(x)) "NaN" else sub("Inf", "Infinity", sprintf("%.17g", x), fixed = TRUE)
    if (digits == "NA") "NULL" else sprintf("CAST('%s' AS %s)", digits, type)
  }
}

# sparklyr leaves backslashes and backticks unescaped, and Spark expands ${name} inside a string.
spark_quoting <- list(
  name = function(x) paste0("`", gsub("`", "``", x, fixed = TRUE), "`"),
  text = function(x) {
    x <- enc2utf8(x)
    for (mark in c("\\", "'", "\"", "`", "$", "?")) {
      x <- gsub(mark, sprintf("\\u%04X", utf8ToInt(mark)), x, fixed = TRUE)
    }
    ifelse(is.na(x), "NULL", paste0("'", x, "'"))
  }
)

# classes         of the connections that speak the dialect
# double          the name of that type
# text            a column as the text that R gets, compared byte by byte whatever its collation
# type            names a column's type
# readers         what to cast to a double, by the column's class in R or its type
# not_number      holds if a value in a column of numbers is something else
# log             the natural logarithm
# subscript       picks from a list of values by an index from 0, which it mentions only once
# uniform         a random number between 0 and 1
# hash            of a list of columns, from 0 to 65535
# mixes           is a linear combination of columns quicker than their hash?
# array           packs a list of columns into one
# dot, distance   of two lists without NULL, if quicker than their arithmetic
# exact_sum       a compensated SUM()
# turn            deals rows into more groups by a column, so that no sum waits for its last step
# one_key         does grouping by several keys make the planner expect many groups, and sort?
# fence           ends a subquery, so that its columns are computed once and not at each use
# literal         writes one double without loss
# quoting         of names and text, where dbplyr's cannot be used
sql_dialects <- list(
  SQLite = list(
    classes = "SQLiteConnection", double = "REAL", text = "(CAST(%s AS TEXT) COLLATE BINARY)",
    not_number = "typeof(%s) IN ('text', 'blob')", log = "log(%s)",
    uniform = "(random() / 18446744073709551616.0 + 0.5)",
    fence = " LIMIT -1 OFFSET 0", literal = sqlite_literal
  ),
  PostgreSQL = list(
    classes = c("PostgreSQLConnection", "PqConnection", "PostgreSQL"),
    double = "float8", type = "CAST(pg_typeof(%s) AS text)",
    # Unlike a cast, concat() keeps the padding of char(n).
    text = "(CASE WHEN %1$s IS NOT NULL THEN concat(%1$s) END COLLATE \"C\")",
    readers = c(
      Date = "%s - DATE '1970-01-01'", POSIXt = "EXTRACT(EPOCH FROM %s)",
      difftime = "EXTRACT(EPOCH FROM %s)", money = "CAST(%s AS numeric)",
      real = "CAST(%s AS text)" # drivers read the decimal that it prints as
    ),
    log = "ln(%s)", subscript = "(ARRAY[%s])[%s + 1]", uniform = "random()",
    hash = "(hash_array(ARRAY[%s]) & 65535)", mixes = TRUE, array = "ARRAY[%s]", one_key = TRUE,
    # A plain 0 would need a cast, which keeps the planner from using parallel workers.
    fence = " OFFSET bigint '0'", literal = decimal_literal("float8")
  ),
  DuckDB = list(
    classes = "duckdb_connection", double = "DOUBLE",
    text = "(CAST(%s AS VARCHAR) COLLATE \"binary\")",
    readers = c(
      Date = "%s - DATE '1970-01-01'", POSIXt = "epoch_us(%s) / 1e6",
      difftime = "epoch_us(%s) / 1e6"
    ),
    log = "ln(%s)", uniform = "random()",
    hash = "CAST(hash(%s) >> 48 AS INTEGER)", mixes = TRUE, array = "[%s]",
    dot = "list_inner_product([%s], [%s])", distance = "list_distance([%s], [%s])",
    exact_sum = "fsum", turn = "hash(%s) & 31",
    fence = "", literal = decimal_literal("DOUBLE")
  ),
  Spark = list(
    classes = "spark_connection", double = "DOUBLE", text = "CAST(%s AS STRING)",
    readers = c(Date = "unix_date(%s)"), log = "ln(%s)", uniform = "rand()",
    hash = "(hash(%s) & 65535)",
    fence = "", literal = decimal_literal("DOUBLE"), quoting = spark_quoting
  )
)

#' The engine behind a lazy table
#' @param data A `tbl_lazy`.
#' @return A dialect, with `name`, `connection`, `table` (its query), `columns` (their names) and
#'   `tally`, an environment that counts `scans` and the rows `fetched`.
#' @noRd
table_engine <- function(data) {
  for (package in c("DBI", "dbplyr", "dplyr")) need_package(package, "A table in a database")
  connection <- dbplyr::remote_con(data)
  known <- vapply(sql_dialects, function(dialect) inherits(connection, dialect$classes), NA)
  if (!any(known)) {
    stop_tauline(
      "engine", "The table must be in ", toString(names(sql_dialects)), ", but its connection is ",
      describe(connection), ". Bring the rows into R with `dplyr::collect()`, or export them to ",
      "Parquet and read that through DuckDB."
    )
  }
  name <- names(sql_dialects)[known][1L]
  c(sql_dialects[[name]], list(
    name = name, connection = connection, columns = as.character(dplyr::tbl_vars(data)),
    table = asking_engine(name, as.character(dbplyr::remote_query(data))),
    tally = list2env(list(scans = 0L, fetched = 0), parent = emptyenv())
  ))
}

asking_engine <- function(name, code) {
  tryCatch(code, error = function(e) {
    stop_tauline(
      "engine", name, " did not answer, so there is no result. Check that the connection is open ",
      "and the table is there. It said: ", substr(trimws(conditionMessage(e)), 1L, 600L)
    )
  })
}

#' @param query String.
#' @return A data frame.
#' @noRd
engine_query <- function(engine, query) {
  asking_engine(engine$name, {
    # RPostgreSQL reports a failure only by a warning, and all drivers warn of types they lack.
    warned <- "no rows came back"
    rows <- withCallingHandlers(DBI::dbGetQuery(engine$connection, query), warning = function(w) {
      warned <<- conditionMessage(w)
      invokeRestart("muffleWarning")
    })
    if (!is.data.frame(rows)) stop(warned)
    engine$tally$fetched <- engine$tally$fetched + nrow(rows)
    rows
  })
}

#' A query that reads the whole table, shown as progress
#' @param purpose String: a few words for the user.
#' @noRd
engine_scan <- function(engine, query, purpose) {
  engine$tally$scans <- engine$tally$scans + 1L
  if (progress_wanted()) {
    show_progress(-1, paste0("pass ", engine$tally$scans, ", ", purpose))
    on.exit(show_progress(NULL))
  }
  engine_query(engine, query)
}

# PostgreSQL allows 1664 columns in a result, and SQLite 2000.
most_result_columns <- 1500L

#' Aggregates by group, in as many scans as the engine's limit on columns requires
#' @param from String: a query.
#' @param keys Character vector: the names of columns of numbers.
#' @param sums Named character vector of SQL.
#' @param rare,taken Names of columns that are keys too, but only in the rows where `taken` is true.
#' @param derived Named character vector: SQL in terms of the keys, computed once for each group.
#' @param spare Names of sums that are not wanted where `taken` is true. There their columns bring
#'   the `rare` keys after the first, which elsewhere then mean nothing.
#' @return A data frame of doubles, sorted by the keys unless some are `rare`.
#' @noRd
scan_groups <- function(engine, from, keys, sums, purpose, rare = NULL, taken = NULL,
                        derived = NULL, spare = NULL) {
  all_keys <- c(rare, keys)
  room <- max(most_result_columns - length(all_keys), 100L)
  is_fetch <- !is.null(rare) && length(sums) <= room # whose order decides nothing
  carried <- utils::head(rare[-1L], length(spare) * is_fetch)
  carriers <- spare[seq_along(carried)]
  parts <- lapply(split(sums, (seq_along(sums) - 1L) %/% room), function(part) {
    columns <- sql_columns(c(all_keys, names(part)))
    columns[carriers] <- vapply(seq_along(carried), FUN.VALUE = "", function(j) {
      sql_case(paste(rare[1L], "IS NULL"), carriers[j], carried[j])
    })
    columns <- c(columns[setdiff(names(columns), carried)], derived)
    query <- sql_select(columns, sql_group_rare(engine, from, keys, part, rare, taken))
    rows <- as_doubles(engine_scan(engine, query, purpose))
    rows[carried] <- rows[carriers]
    if (is_fetch || length(all_keys) == 0L) rows else
      lapply(rows, `[`, do.call(order, unname(rows[all_keys])))
  })
  for (part in parts[-1L]) {
    if (!identical(part[all_keys], parts[[1L]][all_keys])) stop_table_changed()
    parts[[1L]][names(part)] <- part
  }
  list2DF(parts[[1L]])
}

as_doubles <- function(rows) lapply(rows, function(column) as.double(plain_column(column)))

stop_table_changed <- function() {
  stop_tauline(
    "table_changed", "The table changed between two passes over it, so there is no result. Fit ",
    "inside a transaction that sees one snapshot, or on a copy made with `dplyr::compute()`. A ",
    "query that picks rows at random, or by `head()` with no order, changes on every pass."
  )
}
