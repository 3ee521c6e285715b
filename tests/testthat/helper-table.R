# The table tests run on SQLite, or on the engine that TAULINE_ENGINE names. tools/test-tables
# starts the others.

table_engine_name <- function() Sys.getenv("TAULINE_ENGINE", "sqlite")

connect_engine <- function(engine = table_engine_name()) {
  switch(engine,
    sqlite = DBI::dbConnect(RSQLite::SQLite()),
    duckdb = DBI::dbConnect(duckdb::duckdb()),
    postgresql = DBI::dbConnect(
      RPostgreSQL::PostgreSQL(),
      host = "127.0.0.1", port = Sys.getenv("TAULINE_PG_PORT"), dbname = "postgres",
      user = "tauline", password = Sys.getenv("TAULINE_PG_PASSWORD")
    ),
    # Spark leaves its log and catalogue where it starts.
    spark = withr::with_dir(tempdir(), sparklyr::spark_connect("local[2]", config = list(
      spark.sql.shuffle.partitions = 2, spark.driver.bindAddress = "127.0.0.1",
      `sparklyr.shell.driver-memory` = "4g"
    )))
  )
}

engine_state <- new.env()

test_connection <- function() {
  testthat::skip_if_not_installed("dbplyr")
  if (table_engine_name() == "sqlite") testthat::skip_if_not_installed("RSQLite")
  if (is.null(engine_state$connection)) engine_state$connection <- connect_engine()
  engine_state$connection
}

# A lazy table with exactly the values of `data`.
as_table <- function(data, connection = test_connection()) {
  force(connection)
  name <- basename(tempfile("t"))
  switch(class(connection)[1L],
    PostgreSQLConnection = write_postgresql(connection, name, data),
    spark_connection = write_spark(connection, name, data),
    DBI::dbWriteTable(connection, name, data)
  )
  dplyr::tbl(connection, name)
}

# RPostgreSQL would write only 15 digits.
write_postgresql <- function(connection, name, data) {
  types <- lapply(data, function(x) DBI::dbDataType(connection, x))
  doubles <- vapply(data, function(x) is.double(x) && !is.object(x), NA)
  data[doubles] <- lapply(data[doubles], function(x) {
    ifelse(is.na(x) & !is.nan(x), NA, sprintf("%.17g", x))
  })
  DBI::dbWriteTable(connection, name, data, row.names = FALSE, field.types = types)
}

write_spark <- function(connection, name, data) {
  path <- tempfile(fileext = ".parquet")
  writer <- connect_engine("duckdb")
  on.exit(DBI::dbDisconnect(writer))
  DBI::dbWriteTable(writer, "data", data)
  DBI::dbExecute(writer, paste("COPY data TO", DBI::dbQuoteString(writer, path)))
  view <- sprintf("CREATE TEMPORARY VIEW %s USING parquet OPTIONS (path '%s')", name, path)
  DBI::dbGetQuery(connection, view)
}

# `table` with more columns, each given as SQL.
with_columns <- function(table, ...) dplyr::mutate(table, !!!lapply(list(...), dbplyr::sql))

skip_unless_engine <- function(...) {
  testthat::skip_if_not(table_engine_name() %in% c(...), paste("not for", table_engine_name()))
}

# Fits the table and the data frame by one call, and expects one optimum.
expect_same_fit <- function(formula, data, table = as_table(data), tau = 0.5, ...,
                            sample_rows = NULL) {
  call <- as.call(c(quote(rq), formula, tau = list(tau), as.list(substitute(list(...)))[-1L]))
  in_memory <- suppressWarnings(eval(`$<-`(call, "data", quote(data))))
  call[c("data", "sample_rows")] <- list(quote(table), sample_rows)
  fit <- eval(call)
  testthat::expect_equal(fit$rho, in_memory$rho, tolerance = 1e-10)
  testthat::expect_identical(is.na(coef(fit)), is.na(coef(in_memory)))
  testthat::expect_equal(nobs(fit), nobs(in_memory))
  design <- fit_design(in_memory)
  for (k in seq_along(tau)) {
    expect_optimal(design$x, design$y, tau[k], coef_by_level(fit)[, k], design$weights)
  }
  invisible(fit)
}

# A hard problem as a data frame and a formula.
hard_table <- function(problem) {
  data <- data.frame(problem$x, y = problem$y)
  formula <- reformulate(colnames(problem$x), "y", intercept = FALSE)
  data$w <- problem$weights
  list(data = data, formula = formula)
}
