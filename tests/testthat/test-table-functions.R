# Each translation against R, on the values where engines and R tend to part.

awkward_rows <- function() {
  a <- c(NA, NaN, -Inf, Inf, 0, 1, -1, 0.5, -2.5, 0.15, 2.675, 1000, 2^29, 1e-9, -800, 1e19)
  d <- expand.grid(a = a, b = c(NA, Inf, 0, 1, -3, 0.5, 2))
  d <- rbind(d, data.frame(a = c(-200:200 / 200, 5 * -50:50, 0.5 - 2^-54), b = 3))
  d$id <- seq_len(nrow(d))
  d$k <- rep_len(c(NA, -7:7), nrow(d))
  d$m <- rep_len(c(NA, -2:4), nrow(d))[c(2:nrow(d), 1L)] * rep_len(c(1L, 1L, 0L), nrow(d))
  d$g <- rep_len(c(NA, "a", "A", "a ", "b", "Z", "", "10", "\u00e9"), nrow(d))
  d
}

expect_translations <- function(expressions, d, table, tolerance = 0) {
  scope <- table_scope(table_engine(table), c(expressions, quote(id)), globalenv())
  sql <- sql_numbered(lapply(expressions, sql_key, scope), "e")
  got <- engine_query(scope$engine, sql_select(c("id", sql), scope$engine$table))
  for (j in seq_along(expressions)) {
    want <- suppressWarnings(eval(expressions[[j]], d))
    convert <- if (holds_text(want)) as.character else as.double
    want <- replace(convert(want), is.na(want), NA)
    found <- convert(got[[j + 1L]][order(got$id)])
    same <- found == want
    if (tolerance > 0) same <- same | abs(found / want - 1) < tolerance
    wrong <- which(!(same %in% TRUE | is.na(found) & is.na(want)))
    testthat::expect_identical(wrong, integer(), label = deparse1(expressions[[j]]))
  }
}

test_that("translations give R's values, to the last bit where they round or compare", {
  d <- awkward_rows()
  table <- as_table(d)
  expect_translations(d = d, table = table, alist(
    -a + b, a * b, a / b, k / m, k %/% m, k %% m, k %% 0.25, (k / 3) %% 2, (k / 3) %/% -2,
    floor(a), ceiling(a), trunc(a), sign(a), abs(a), as.integer(k / 2), as.numeric(a > 0),
    round(a), round(a, 1), round(a, 2), round(a, -1), round(a / 7, 14), round(k / 2),
    floor(log10(a)), floor(log2(a)), pmin(a, b), pmax(a, b, k), pmax(a, b, 0.2, na.rm = TRUE),
    pmin(a > 0, b > 0), a - b > 0, a * b != 1, is.na(a - b), a > 0 & b > 0, a > 0 | !b, xor(a, k),
    ifelse(a > 0, b, k), ifelse(k, TRUE, NA), ifelse(a > 0, g, NA), k %in% c(1, NA), a %in% 0:1,
    k %in% integer(), g %in% c("a", NA), g == "a", g != "", g < "b", g >= "Z", g == 10, k == "1",
    toupper(g), nchar(g), grepl("^a", g), paste0(substr(g, 1, 1), "x"), as.numeric(g),
    dplyr::coalesce(a, b, 0), dplyr::if_else(a > 0, a, b),
    dplyr::case_when(a > 0 ~ "up", b > 0 ~ g, TRUE ~ "rest"), dplyr::case_when(k > 0 ~ a),
    cut(a, c(-Inf, 0, 1 / 3, 1000, Inf)), cut(a, c(1, 0, 0.5), include.lowest = TRUE),
    cut(a, c(0, 0.5, 1, Inf), right = FALSE, include.lowest = TRUE, dig.lab = 1),
    cut(a, -1:1, FALSE), cut(k, c(-7, 0, 7), labels = c("it's", "b"), right = FALSE)
  ))
  expect_translations(d = d, table = table, tolerance = 1e-11, alist(
    log(a), log(a, 3), log10(a), log1p(a), exp(a), expm1(a), sqrt(a), a^2, k^m, abs(a)^b, k^0.5,
    sin(a / 1e15), cos(b), tan(b), atan(a), tanh(a), asinh(a)
  ))
})

test_that("dates and times keep their units", {
  skip_unless_engine("postgresql", "duckdb", "spark")
  d <- data.frame(id = 1:400, day = as.Date("1969-12-01") + c(NA, 1:399))
  table <- as_table(d)
  expect_translations(d = d, table = table, alist(
    day > "1970-02-01", day - as.Date("1970-03-01"), day %in% as.Date("1970-01-05"), months(day),
    format(day + 1, "%Y"), pmin(day, as.Date("1970-06-01")), as.numeric(day) %% 7,
    cut(day, as.Date(c("1970-01-01", "1970-02-01", "1970-06-01")))
  ))
  expect_error(rq(id ~ I(day > Sys.time()), data = table), "units of time")
})
