# R expressions as SQL that means the same.
#
# Only the functions of table-functions.R are translated, and any other is refused. Numbers, dates
# and times become doubles, logicals conditions, and text is compared byte by byte. The first rows
# serve only to tell each part's type; see table-variables.R for `scope`.

preview_value <- function(expression, scope, rows = scope$preview) {
  columns <- plain_data(rows[intersect(all.vars(expression), names(rows))], list(expression))
  typed <- list2env(list(ifelse = typed_ifelse), parent = scope$env)
  suppressWarnings(eval(expression, columns, typed))
}

# The type of ifelse() must not depend on which branches the first rows take.
typed_ifelse <- function(test, yes, no) {
  as.vector(ifelse(test, yes, no), typeof(c(unclass(yes), unclass(no))))
}

# Unlike all.vars(), this knows that other$x is not the column x.
mentioned_names <- function(expression) {
  if (!is.call(expression)) {
    return(all.vars(expression))
  }
  parts <- if (called_name(expression) %in% c("$", "@")) expression[2L] else expression[-1L]
  unlist(lapply(as.list(parts), mentioned_names))
}

mentioned_columns <- function(expression, scope) {
  intersect(mentioned_names(expression), scope$engine$columns)
}

is_constant_term <- function(expression, scope) length(mentioned_columns(expression, scope)) == 0L

holds_text <- function(x) is.character(x) || is.factor(x)

# Functions that change nothing about a value.
bare_expression <- function(expression) {
  while (called_name(expression) %in% c("(", "I", "offset", "identity")) {
    expression <- expression[[2L]]
  }
  expression
}

constant_value <- function(expression, scope, single = TRUE) {
  if (!is_constant_term(expression, scope)) {
    stop("`", deparse1(expression), "` must not depend on a column")
  }
  value <- plain_column(preview_value(expression, scope))
  if (single && (!is.atomic(value) || length(value) != 1L)) {
    stop("`", deparse1(expression), "` is neither a column of the table nor a single value")
  }
  value
}

#' SQL for an expression: as a double, as a condition, or in its own type
#' @param keep_nan Flag: may NaN stay? Engines order it above all numbers, so it is otherwise NULL.
#' @return A string.
#' @noRd
sql_number <- function(expression, scope, keep_nan = FALSE) {
  engine <- scope$engine
  expression <- bare_expression(expression)
  value <- preview_value(expression, scope)
  if (holds_text(value)) stop("`", deparse1(expression), "` is text where a number is needed")
  if (is_constant_term(expression, scope)) {
    value <- as_numbers(constant_value(expression, scope))
    return(sql_double(engine, if (is.na(value)) NA else value))
  }
  if (is.logical(value)) {
    return(sql_case(paste0(c("", "NOT "), sql_value(expression, scope)), sql_double(engine, 1:0)))
  }
  sql <- if (is.call(expression)) sql_value(expression, scope) else sql_column(expression, scope)
  nan <- sql_double(engine, NaN)
  if (keep_nan || is.integer(value) || nan == "NULL") sql else sprintf("NULLIF(%s, %s)", sql, nan)
}

sql_condition <- function(expression, scope) {
  if (is.logical(preview_value(expression, scope)) && !is_constant_term(expression, scope)) {
    return(sql_value(expression, scope))
  }
  sprintf("(%s <> 0)", sql_number(expression, scope))
}

sql_value <- function(expression, scope) {
  engine <- scope$engine
  expression <- bare_expression(expression)
  if (is_constant_term(expression, scope)) {
    return(sql_constant(engine, constant_value(expression, scope)))
  }
  if (is.symbol(expression)) {
    name <- sql_name(engine, as.character(expression))
    return(if (holds_text(preview_value(expression, scope))) sprintf(engine$text, name) else name)
  }
  name <- known_function(expression, scope)
  arguments <- as.list(expression)[-1L]
  if (needs_tabulating(name, arguments, scope)) {
    return(sql_tabulated(expression, scope))
  }
  if (name %in% names(sql_rewrites)) {
    rewritten <- do.call(sql_rewrites[[name]], arguments, quote = TRUE)
    is_logical <- is.logical(preview_value(expression, scope))
    return(if (is_logical) sql_condition(rewritten, scope) else sql_key(rewritten, scope))
  }
  scope$call <- expression
  paste0("(", do.call(sql_rule(name), c(list(name, scope), arguments), quote = TRUE), ")")
}

#' SQL for text or a double, which every driver brings to R unchanged
#' @noRd
sql_key <- function(expression, scope, keep_nan = FALSE) {
  if (holds_text(preview_value(expression, scope))) {
    return(sql_value(expression, scope))
  }
  sql_number(expression, scope, keep_nan)
}

#' The values of `sql_key()`, in the type and class of `like`
#' @noRd
from_keys <- function(keys, like) {
  if (is.factor(like)) {
    return(factor(keys, union(levels(like), sort(keys)), ordered = is.ordered(like)))
  }
  # In SQLite a column that starts with integers may go on with other numbers.
  if (!is.integer(like) || all(keys == trunc(keys) & abs(keys) < 2^31, na.rm = TRUE)) {
    storage.mode(keys) <- typeof(like)
  }
  `attributes<-`(keys, attributes(unname(like[0L])))
}

known_function <- function(call, scope) {
  name <- called_name(call)
  if (is.null(sql_rule(name)) && !name %in% c(names(sql_rewrites), tabulated_functions)) {
    stop("`", name, "()` is not among the functions that ?rq_table lists")
  }
  found <- if (is.symbol(call[[1L]])) get0(name, scope$env, mode = "function")
  is_own <- !is.null(found) && !identical(found, get0(name, baseenv())) && !isS4(found) &&
    !isNamespace(environment(found))
  if (is_own) stop("`", name, "()` has been redefined")
  name
}

#' Make a fit stop if any row meets a condition under which the engine would differ from R
#' @param reason String: ends the sentence "In some rows ...".
#' @return `sql`, but NULL in those rows, which is what a prediction gives there.
#' @noRd
sql_unless <- function(scope, condition, reason, sql = "NULL") {
  scope$checks$conditions[reason] <- condition
  sql_case(condition, "NULL", sql)
}

# Columns ------------------------------------------------------------------------------------------

#' SQL for the double that the driver makes of a column
#' @noRd
sql_column <- function(symbol, scope) {
  engine <- scope$engine
  column <- as.character(symbol)
  name <- sql_name(engine, column)
  value <- preview_value(symbol, scope)
  if (!is.null(engine$not_number)) {
    reason <- paste0(
      listed(column), " holds text, perhaps blank, among its numbers. Set it to NULL, or leave ",
      "those rows out with `dplyr::filter()`"
    )
    return(sql_unless(scope, sprintf(engine$not_number, name), reason, sql_cast(engine, name)))
  }
  type <- scope$types[column]
  if (identical(unname(type), "timestamp without time zone")) {
    zone <- c(setdiff(attr(value, "tzone")[1L], ""), setdiff(Sys.getenv("TZ"), ""))[1L]
    zone <- if (is.na(zone)) Sys.timezone() else zone
    name <- sprintf("(%s AT TIME ZONE %s)", name, sql_constant(engine, zone))
  }
  reader <- engine$readers[intersect(c(class(value), type), names(engine$readers))]
  sql <- sql_cast(engine, sprintf(c(reader, "%s")[1L], name))
  if (is.object(value)) confirm_column(symbol, sql, scope)
  sql
}

# How a date or time reaches R depends on the driver and its settings, which only its rows show.
confirm_column <- function(symbol, sql, scope) {
  rows <- table_head(scope$engine, as.character(symbol), c(tauline_value = sql), present = TRUE)
  ours <- as_numbers(preview_value(symbol, scope, rows))
  bad <- which(abs(ours - rows$tauline_value) > 1e-3)[1L]
  if (!is.na(bad)) {
    stop("the engine reads `", symbol, "` as ", rows$tauline_value[bad], " and R as ", ours[bad])
  }
}

# Functions that R computes ------------------------------------------------------------------------

# These depend on R's locale, calendar or regular expressions, so R applies them to each distinct
# value of a column, and the engine looks the results up.
tabulated_functions <- c(
  "toupper", "tolower", "trimws", "substr", "substring", "nchar", "nzchar", "startsWith",
  "endsWith", "grepl", "sub", "gsub", "paste", "paste0", "as.character", "as.Date", "format",
  "weekdays", "months", "quarters", "year", "quarter", "month", "day", "mday", "wday", "yday"
)

most_tabulated_values <- 20000L

# So do the order of text, and its conversion to or from numbers and dates.
needs_tabulating <- function(name, arguments, scope) {
  converts <- c("<", "<=", ">", ">=", "as.numeric", "as.double", "as.integer", "as.logical")
  if (!name %in% c(converts, "==", "!=", "%in%")) {
    return(name %in% tabulated_functions)
  }
  values <- lapply(arguments, preview_value, scope)
  text <- vapply(values, holds_text, NA)
  is_dated <- name != "%in%" && any(vapply(values, inherits, NA, c("Date", "POSIXt")))
  any(text) && !is_dated && (name %in% converts || !all(text))
}

confirm_rowwise <- function(expression, scope, single = TRUE) {
  expression <- bare_expression(expression)
  if (is_constant_term(expression, scope)) {
    return(constant_value(expression, scope, single))
  }
  if (is.call(expression)) {
    name <- known_function(expression, scope)
    is_dated <- inherits(preview_value(expression[[2L]], scope), c("Date", "POSIXt"))
    if (name == "format" && !is_dated) stop("`format()` of anything but a date looks at other rows")
    lapply(expression[-1L], confirm_rowwise, scope, !name %in% c("%in%", "cut"))
  }
}

sql_tabulated <- function(expression, scope) {
  engine <- scope$engine
  column <- mentioned_columns(expression, scope)
  if (length(column) > 1L) stop("`", deparse1(expression), "` needs R, and so a single column")
  confirm_rowwise(expression, scope)
  key <- sql_key(as.name(column), scope)
  query <- sql_limit(sql_group(engine$table, c(k = key), NULL), most_tabulated_values + 1L)
  keys <- engine_scan(engine, query, "listing a column's values")$k
  if (length(keys) > most_tabulated_values) {
    stop("it needs R, and `", column, "` has over ", most_tabulated_values, " different values")
  }
  keys <- c(keys[!is.na(keys)], NA)
  values <- from_keys(keys, preview_value(as.name(column), scope))
  compute <- function(x) unname(preview_value(expression, scope, `names<-`(list(x), column)))
  results <- compute(values)
  if (length(results) != length(keys) || !identical(results, rev(compute(rev(values))))) {
    stop("it depends on other rows than its own")
  }
  among <- function(keys) {
    listing <- toString(c(sql_constant(engine, keys[!is.na(keys)]), if (all(is.na(keys))) "NULL"))
    paste0(key, " IN (", listing, ")", if (anyNA(keys)) paste(" OR", key, "IS NULL"))
  }
  sql_unless(scope, sprintf("NOT (%s)", among(keys)), paste(listed(column), "has just changed"))
  distinct <- unique(results)
  conditions <- vapply(split(keys, match(results, distinct)), among, "")
  sql <- sql_case(conditions, sql_constant(engine, distinct))
  if (is.logical(results)) sprintf("(%s <> 0)", sql) else sql
}
