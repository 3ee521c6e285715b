# One exact fit on a large table, as a multiple of one scan that aggregates the same ten columns.
#   tools/with-conda-engines Rscript bench/tables.R duckdb 1e8
#   tools/with-conda-engines Rscript bench/tables.R spark 1e7
#   tools/with-postgresql Rscript bench/tables.R postgresql 1e7
# DuckDB and Spark read a folder of Parquet files. A third argument names a folder in which to keep
# them between runs; with a fourth, "write", the script stops once the data are there.
source("bench/common.R")
source("tests/testthat/helper-table.R")

arguments <- commandArgs(TRUE)
engine <- arguments[1]
rows <- as.numeric(arguments[2])
folder <- if (length(arguments) > 2) arguments[3] else tempfile()
predictors <- paste0("x", 1:9)

# Uniform and exponential columns, and logistic errors that fan out with the first.
generator <- function(rows) {
  draws <- rep_len(c("random()", "-ln(1 - random())"), 9)
  sprintf(
    "SELECT %s + (1 + x1) * ln(u / (1 - u)) AS y, %s
     FROM (SELECT %s, 1e-12 + (1 - 2e-12) * random() AS u FROM generate_series(1, %.0f)) t",
    paste(predictors, collapse = " + "), toString(predictors),
    toString(paste(draws, "AS", predictors)), rows
  )
}

write_parquet <- function() {
  dir.create(folder)
  writer <- connect_engine("duckdb")
  on.exit(DBI::dbDisconnect(writer))
  for (path in file.path(folder, sprintf("part-%d.parquet", 1:10))) {
    query <- generator(rows / 10)
    DBI::dbExecute(writer, sprintf("COPY (%s) TO %s", query, DBI::dbQuoteString(writer, path)))
  }
}

if (engine != "postgresql" && !dir.exists(folder)) write_parquet()
connection <- connect_engine(engine)
invisible(switch(engine,
  duckdb = DBI::dbExecute(connection, sprintf("CREATE VIEW big AS FROM '%s/*.parquet'", folder)),
  spark = sparklyr::spark_read_parquet(connection, "big", folder, memory = FALSE),
  postgresql = if (!DBI::dbExistsTable(connection, "big")) {
    DBI::dbExecute(connection, paste("CREATE TABLE big AS", generator(rows)))
    DBI::dbExecute(connection, "VACUUM ANALYZE big")
  }
))
if (length(arguments) > 3) quit()
table <- dplyr::tbl(connection, "big")

sums <- sprintf("SUM(%1$s) AS %1$s", c("y", predictors))
scan_query <- paste("SELECT", toString(sums), "FROM big")
scan_time <- min(replicate(2, system.time(DBI::dbGetQuery(connection, scan_query))[["elapsed"]]))
megabytes <- peak_megabytes(fit_time <- system.time(fit <- rq(y ~ ., 0.5, table))[["elapsed"]])
print(summary(fit))

# The process includes DuckDB, which runs inside it.
result <- data.frame(
  engine, rows,
  scans = fit$table$scans, percent_fetched = signif(100 * fit$table$fetched / rows, 3),
  fit_seconds = signif(fit_time, 3), scan_seconds = signif(scan_time, 3),
  multiple = signif(fit_time / scan_time, 3), process_mb = round(megabytes)
)
earlier <- if (file.exists("bench/results/tables.csv")) read.csv("bench/results/tables.csv")
report("tables", rbind(earlier[earlier$engine != engine, ], result))
