mixed_rows <- function(n = 300) {
  d <- toy(n)
  d$g <- as.character(d$g)
  d$k <- rep_len(-5:7, n)
  d$half <- d$k / 2
  d$z[1:5] <- NA
  d$k[6:8] <- NA
  d
}

test_that("functions mean what they mean in R", {
  d <- mixed_rows()
  table <- as_table(d)
  cutoff <- 0.3
  models <- c(
    log(y + 10) ~ I(w / 2) + I(k %% 3) + I(k %/% 2) + round(half) + as.integer(half),
    y ~ log(z) + sqrt(z) + I(x^3) + I(z^2) + log(x, 2):w + log1p(x) + exp(-x) + I(z^0.3),
    y ~ pmax(z, 0) + pmin(x, cutoff) + abs(z) + I((x > cutoff) * w) + ifelse(k > 0, x, -1),
    y ~ is.na(z) + I(k %in% c(1, 2)) + (g == "a") + I(x > 0.5 & !(w == 1 | w == 5)) + offset(2 * x),
    y ~ factor(w) + relevel(factor(g), "b") * x + cut(z, c(-Inf, -1, 0, 1)),
    y ~ 0 + factor(g, levels = c("c", "a")) + ordered(w) + toupper(g):x,
    y ~ factor(half) + ifelse(z > 0, "up", "down"),
    y ~ . - k - half,
    y ~ 1
  )
  for (model in models) expect_same_fit(model, d, table, 0.4)
  expect_same_fit(y ~ g, d, table, subset = z > 0 & g != "c", weights = 1 / w, offset = x)
  expect_same_fit(y ~ g * x, d, table, contrasts = list(g = "contr.sum"))
})

test_that("arguments may come through a wrapper", {
  d <- mixed_rows()
  table <- as_table(d)
  wrapper <- function(...) rq(y ~ x, data = table, ...)
  none <- NULL
  expect_equal(coef(wrapper(weights = w, subset = z > 0)), coef(rq(y ~ x, 0.5, d, z > 0, w)))
  expect_equal(coef(rq(y ~ x, data = table, weights = none)), coef(rq(y ~ x, data = d)))
})

test_that("a lazy query is a table too", {
  skip_if_not_installed("dbplyr")
  d <- mixed_rows()
  steps <- function(data) dplyr::mutate(dplyr::filter(data, x > 0.2), u = x * w)
  expect_same_fit(y ~ u + g, steps(d), dplyr::arrange(steps(as_table(d)), y))
})

test_that("names and levels stay text", {
  d <- toy(200)
  levels <- c("it's", "a\"b", "x'); --", "back\\slash\\", "100% ${a}?", "caf\u00e9", "")
  d$g <- rep_len(levels, 200)
  names(d)[1:3] <- c("select", "v1", "a 'b' \"c\"; --")
  fit <- expect_same_fit(y ~ ., d)
  expect_setequal(fit$xlevels[[1L]], levels)
  expect_same_fit(y ~ select + I(`a 'b' "c"; --` == "it's"), d)
})

test_that("logicals, dates, times and NaN are as in memory", {
  skip_unless_engine("postgresql", "duckdb", "spark")
  d <- transform(toy(300), flag = w > 2, day = as.Date("2020-01-01") + 1:300 %% 50)
  d$z[1:4] <- NaN
  d$flag[5] <- NA
  table <- as_table(d)
  expect_same_fit(y ~ z + flag + day, d, table)
  expect_same_fit(y ~ (z > 0) + I(flag * x) + I(day > as.Date("2020-01-20")), d, table)
  expect_same_fit(y ~ factor(day), d, table)
  skip_unless_engine("duckdb")
  d <- transform(d, time = as.POSIXct(day) + 60 * w, g = factor(g, c("c", "a", "b")))
  expect_same_fit(y ~ time + g, d)
})

test_that("a column whose first rows are all NULL keeps its type", {
  d <- toy(1300)
  d[1:1100, c("x", "g")] <- NA
  expect_same_fit(y ~ log(x) + g, d)
})

test_that("text in a numeric column of SQLite is refused, however it is used", {
  skip_unless_engine("sqlite")
  d <- transform(toy(1300), id = 1:1300)
  table <- as_table(d)
  change <- paste("UPDATE", dbplyr::remote_name(table), "SET x = '', w = 'n/a' WHERE id = 1200")
  DBI::dbExecute(test_connection(), change)
  for (model in c(y ~ x, y ~ pmin(x, 3), y ~ I(x > 0.5), y ~ is.na(x), y ~ cut(x, 0:2 / 2))) {
    expect_error(rq(model, data = table), "`x` holds text")
  }
  expect_error(rq(y ~ factor(w), data = table), "`w` holds text")
  expect_error(rq(y ~ z, data = table, subset = x < 0.5), "`x` holds text")
  expect_same_fit(y ~ x, d, table, subset = id != 1200)
})

test_that("levels are R's, also those that come after the first rows", {
  d <- transform(toy(1500), g = c(rep(c("a", "c"), 600), rep(c("a", "A", "Z"), 100)))
  d$k <- rep(c(1L, 100000L), c(1400, 100))
  table <- as_table(d)
  models <- c(
    y ~ relevel(factor(g), "Z") + factor(k, labels = c("few", "many")) + factor(x > 0.5),
    y ~ I(g < "b") + factor(k) + cut(1000 * x, c(-Inf, 1000 / 3, 1e6), ordered_result = TRUE),
    y ~ ifelse(k > 1, "late", ifelse(z > 0, "up", NA)) + as.character(w)
  )
  for (model in models) {
    fit <- expect_same_fit(model, d, table, 0.3171)
    want <- unname(predict(fit, d))
    expect_equal(want, unname(predict(rq(model, 0.3171, d), d)))
    expect_equal(sort(dplyr::pull(predict(fit, table), ".fitted")), sort(want))
  }
})

test_that("text is compared exactly, whatever the column's collation", {
  types <- list(
    sqlite = c("TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"), duckdb = "VARCHAR COLLATE NOCASE",
    postgresql = c("char(3)", "text COLLATE caseless"), spark = "STRING"
  )
  if (table_engine_name() == "postgresql") {
    DBI::dbExecute(test_connection(), paste(
      "CREATE COLLATION IF NOT EXISTS caseless",
      "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    ))
  }
  table <- as_table(transform(toy(200), g = rep_len(c("a", "A", "a ", "b", "B"), 200)))
  for (type in types[[table_engine_name()]]) {
    typed <- with_columns(table, g = sub("^(\\S+)", "CAST(g AS \\1)", type))
    rows <- dplyr::collect(typed)
    expect_same_fit(y ~ x + g, rows, typed)
    expect_same_fit(y ~ I(g == "a") + I(g %in% c("b", "b  ")), rows, typed, subset = g != "A")
  }
})

test_that("columns of other types are what the driver makes of them", {
  skip_unless_engine("postgresql", "duckdb", "spark")
  withr::local_timezone("America/New_York")
  stamp <- "(TIMESTAMP '2020-01-01 00:00:00' + w * INTERVAL '1000' HOUR)"
  columns <- c(
    "CAST(w / 10.0 AS REAL)", "CAST(w / 10.0 AS DECIMAL(9, 2))", "CAST(w AS BIGINT) * 10000000000",
    stamp, sprintf("CAST(%s AS DATE)", stamp)
  )
  if (table_engine_name() != "spark") {
    columns <- c(
      columns, sprintf("CAST(%s AS %s)", stamp, c("TIME", "TIMESTAMPTZ")),
      "w * INTERVAL '7' HOUR", "w * INTERVAL '7' MONTH"
    )
  }
  if (table_engine_name() == "postgresql") {
    columns <- c(columns, "CAST(w * 1000.5 AS money)", "TIMETZ '01:00+02' + w * INTERVAL '1h'")
  }
  table <- as_table(transform(toy(200), w = as.integer(w)))
  for (column in columns) {
    typed <- with_columns(table, u = column)
    rows <- suppressWarnings(dplyr::collect(typed))
    third <- sort(unique(rows$u))[3L]
    for (model in c(y ~ u, y ~ factor(u), y ~ I(u == third) + I(u > third))) {
      fit <- expect_same_fit(model, rows, typed, 0.3171)
      want <- unname(fitted(rq(model, 0.3171, rows)))
      expect_equal(unname(predict(fit, rows)), want, label = column)
      lazy <- suppressWarnings(dplyr::pull(predict(fit, typed), ".fitted"))
      expect_equal(sort(lazy), sort(want), label = column)
    }
  }
})

test_that("a term that cannot be translated is named, with what to write", {
  table <- as_table(mixed_rows())
  refused <- function(model, words) {
    expect_error(rq(model, data = table), words, class = "tauline_error_term")
  }
  own <- function(x) x + 1
  outside <- 1:300
  refused(y ~ poly(x, 2), "`poly\\(x, 2\\)`.*x \\+ I\\(x\\^2\\)")
  refused(y ~ scale(x), "`scale\\(x\\)`.*as numbers")
  refused(y ~ I(x / max(x)), "`I\\(x/max\\(x\\)\\)`.*summarise")
  refused(y ~ cut(x, 3), "`cut\\(x, 3\\)`.*breaks")
  refused(y ~ own(x), "`own\\(x\\)`.*mutate")
  refused(y ~ I(x * outside), "`outside` is neither a column")
  refused(y ~ xx, "`xx`.*The table has the columns `x`")
  refused(y ~ cumsum(x), "not among the functions")
  refused(y ~ paste(g, w), "a single column")
  refused(y ~ format(x), "other rows")
  refused(y ~ ifelse(x > 0.5, g, 1), "both numbers or both")
  refused(y ~ factor(g, levels = unique(g)), "given as values")
  refused(y ~ factor(k, exclude = NULL), "cannot be a level")
  refused(y ~ relevel(factor(g), "none"), "existing level")
  refused(y ~ factor(floor(log(z))), "NaN")
  refused(y ~ I(x %% 0.1), "fractional divisor")
  refused(y ~ I(k * 1000000000L), "overflows")
  sin <- function(x) 2 * x
  refused(y ~ sin(x), "redefined")
})

test_that("an empty cell is not predicted", {
  d <- subset(warpbreaks, wool != "A" | tension != "M")
  fit <- rq(breaks ~ wool * tension, 0.4, as_table(d))
  empty <- with(warpbreaks, wool == "A" & tension == "M")
  expect_warning(values <- predict(fit, warpbreaks), "depends on the aliased")
  expect_equal(unname(is.na(values)), empty)
  lazy <- dplyr::collect(predict(fit, as_table(warpbreaks)))
  expect_equal(is.na(lazy$.fitted), lazy$wool == "A" & lazy$tension == "M")
  expect_error(rq(breaks ~ wool, 0.4, as_table(d), cluster = ~.), "one or two columns")
  skip_if_not_installed("emmeans")
  means <- as.data.frame(emmeans::emmeans(fit, ~ wool * tension))
  expect_equal(is.na(means$emmean), means$wool == "A" & means$tension == "M")
})
