# Runs `action` just before a given pass, which the progress messages announce.
before_pass <- function(pass, action, code) {
  with_options(list(tauline.progress = TRUE), withCallingHandlers(code, message = function(m) {
    if (grepl(paste0("pass ", pass, ","), conditionMessage(m))) action()
    invokeRestart("muffleMessage")
  }))
}

test_that("progress shows by pass", {
  table <- as_table(toy(50))
  said <- with_options(list(tauline.progress = TRUE), capture_messages(rq(y ~ x, data = table)))
  expect_match(paste(said, collapse = ""), "pass 1, counting.*pass 2, drawing")
})

test_that("a table that changes between passes gives an error", {
  skip_unless_engine("sqlite", "postgresql", "duckdb")
  d <- transform(toy(5000), id = 1:5000, g = as.character(g))
  changes <- c(
    "UPDATE %s SET y = y + 1e-6 WHERE id = 4321",
    "UPDATE %s SET w = w + 1 WHERE id = 4321",
    "UPDATE %s SET g = CASE WHEN g = 'a' THEN 'b' ELSE 'a' END WHERE id = 4321",
    "UPDATE %s SET g = 'new' WHERE id = 4321",
    "UPDATE %s SET x = NULL WHERE id = 4321",
    "UPDATE %s SET g = 'new'",
    "INSERT INTO %1$s SELECT * FROM %1$s WHERE id = 1"
  )
  for (k in seq_along(changes)) {
    table <- as_table(d)
    statement <- sprintf(changes[k], dbplyr::remote_name(table))
    change <- function() DBI::dbExecute(test_connection(), statement)
    expect_error(
      before_pass(2 + k %% 3, change, rq(y ~ x + g, data = table, weights = w, sample_rows = 1000)),
      class = "tauline_error_table_changed"
    )
  }
})

test_that("a change shows in a small column beside a large one, and when two changes cancel", {
  skip_unless_engine("sqlite", "postgresql", "duckdb")
  d <- transform(toy(5000), id = 1:5000, a = 0:1, b = c(1, 0, 0, 0), time = 1e15 * runif(5000))
  d$small <- 1e-9 * rnorm(5000)
  for (update in c("a = b, b = a", "small = small * 1.000001")) {
    table <- as_table(d)
    statement <- sprintf("UPDATE %s SET %s WHERE id = 4321", dbplyr::remote_name(table), update)
    change <- function() DBI::dbExecute(test_connection(), statement)
    expect_error(
      before_pass(3, change, rq(y ~ a + b + time + small, data = table, sample_rows = 1000)),
      class = "tauline_error_table_changed"
    )
  }
})

test_that("a lost connection gives an error", {
  skip_unless_engine("sqlite", "postgresql", "duckdb")
  test_connection()
  connection <- connect_engine()
  table <- as_table(toy(100), connection)
  expect_error(
    before_pass(2, function() DBI::dbDisconnect(connection), rq(y ~ x, data = table)),
    class = "tauline_error_engine"
  )
  expect_error(rq(y ~ x, data = table), class = "tauline_error_engine")
})

test_that("a session that the server ends gives an error", {
  skip_unless_engine("postgresql")
  connection <- connect_engine()
  on.exit(DBI::dbDisconnect(connection))
  table <- as_table(toy(100), connection)
  session <- DBI::dbGetQuery(connection, "SELECT pg_backend_pid()")[[1L]]
  statement <- sprintf("SELECT pg_terminate_backend(%d, 5000)", session)
  end <- function() DBI::dbGetQuery(test_connection(), statement)
  expect_error(before_pass(2, end, rq(y ~ x, data = table)), class = "tauline_error_engine")
})

test_that("reading is all it needs", {
  skip_unless_engine("sqlite", "postgresql")
  test_connection()
  connection <- connect_engine()
  on.exit(DBI::dbDisconnect(connection))
  d <- toy(5000)
  table <- as_table(d, connection)
  read_only <- c(
    sqlite = "PRAGMA query_only = 1", postgresql = "SET default_transaction_read_only = on"
  )
  DBI::dbExecute(connection, read_only[[table_engine_name()]])
  fit <- expect_same_fit(y ~ x + g, d, table, sample_rows = 1000)
  expect_true(all(diag(vcov(fit, cluster = ~w, data = table)) > 0))
})
