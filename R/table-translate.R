# R expressions as SQL that means the same.
#
# dbplyr translates each function. The rules here cover the places where engines and R disagree:
# integer division, logarithms of zero, NaN, remainders of negative numbers, logicals as numbers.
# Types come from evaluating each part in R on the first rows; see table-variables.R for `scope`.

preview_value <- function(expression, scope, rows = scope$preview) {
  suppressWarnings(eval(expression, plain_data(rows, list(expression)), scope$env))
}

# Unlike all.vars(), this knows that other$x is not the column x.
mentioned_names <- function(expression) {
  if (!is.call(expression)) {
    return(all.vars(expression))
  }
  parts <- if (called_name(expression) %in% c("$", "@")) expression[2L] else expression[-1L]
  unlist(lapply(as.list(parts), mentioned_names))
}

is_constant_term <- function(expression, scope) {
  !any(mentioned_names(expression) %in% scope$engine$columns)
}

holds_text <- function(x) is.character(x) || is.factor(x)

# Functions that change nothing about a value.
bare_expression <- function(expression) {
  while (called_name(expression) %in% c("(", "I", "offset", "identity")) {
    expression <- expression[[2L]]
  }
  expression
}

#' SQL for an expression: as a double, as a condition, or in its own type
#' @param keep_nan Flag: may a column's NaN stay? Engines order it above all numbers.
#' @return A string.
#' @noRd
sql_number <- function(expression, scope, keep_nan = FALSE) {
  engine <- scope$engine
  expression <- bare_expression(expression)
  value <- preview_value(expression, scope)
  if (holds_text(value)) stop("`", deparse1(expression), "` is text where a number is needed")
  if (is_constant_term(expression, scope)) {
    return(sql_double(engine, single_value(expression, value)))
  }
  sql <- sql_value(expression, scope)
  if (called_name(expression) %in% c("+", "-", "*", "/")) {
    return(sql)
  }
  if (is.logical(value)) {
    return(sql_case(paste0(c("", "NOT "), sql), sql_double(engine, 1:0)))
  }
  if (inherits(value, "Date")) sql <- sprintf(engine$days, sql)
  if (inherits(value, "POSIXt")) sql <- sprintf(engine$seconds, sql)
  if (!is.symbol(expression)) {
    return(sprintf(engine$double, sql))
  }
  sql <- sprintf(engine$column, sql)
  nan <- sql_double(engine, NaN)
  if (keep_nan || is.integer(value)) sql else sprintf("NULLIF(%s, %s)", sql, nan)
}

sql_condition <- function(expression, scope) {
  is_logical <- is.logical(preview_value(expression, scope))
  if (is_logical && !is_constant_term(expression, scope)) {
    return(sql_value(expression, scope))
  }
  sprintf("(%s <> 0)", sql_number(expression, scope))
}

sql_value <- function(expression, scope) {
  expression <- bare_expression(expression)
  if (is_constant_term(expression, scope)) {
    return(sql_constant(scope$engine, single_value(expression, preview_value(expression, scope))))
  }
  if (is.symbol(expression)) {
    return(sql_name(scope$engine, as.character(expression)))
  }
  name <- called_name(expression)
  arguments <- as.list(expression)[-1L]
  if (name %in% names(sql_rewrites)) {
    return(sql_value(do.call(sql_rewrites[[name]], arguments, quote = TRUE), scope))
  }
  rule <- sql_rule(name)
  paste0("(", do.call(rule, c(list(name, scope), arguments), quote = TRUE), ")")
}

single_value <- function(expression, value) {
  if (!is.atomic(value) || length(value) != 1L) {
    stop("`", deparse1(expression), "` is neither a column of the table nor a single value")
  }
  plain_column(value)
}

# Functions that R itself can spell with simpler ones.
sql_rewrites <- list(
  `%/%` = function(a, b) bquote(floor(.(a) / .(b))),
  `%%` = function(a, b) bquote(.(a) - floor(.(a) / .(b)) * .(b)),
  as.numeric = function(x) bquote(1 * .(x)),
  as.double = function(x) bquote(1 * .(x)),
  as.integer = function(x) bquote(trunc(.(x))),
  trunc = function(x) bquote(ifelse(.(x) < 0, ceiling(.(x)), floor(.(x)))),
  log2 = function(x) bquote(log(.(x)) / log(2)),
  log10 = function(x) bquote(log(.(x)) / log(10)),
  log1p = function(x) bquote(log(1 + .(x))),
  expm1 = function(x) bquote(exp(.(x)) - 1),
  pmin = function(a, b) bquote(ifelse(.(a) < .(b), .(a), .(b))),
  pmax = function(a, b) bquote(ifelse(.(a) > .(b), .(a), .(b))),
  xor = function(x, y) bquote((.(x) | .(y)) & !(.(x) & .(y)))
)

sql_rule <- function(name) {
  switch(name,
    `+` = , `-` = , `*` = , abs = , sign = , floor = , ceiling = , exp = , sin = , cos = ,
    tan = , atan = translate_arithmetic,
    `==` = , `!=` = , `<` = , `<=` = , `>` = , `>=` = translate_comparison,
    `&` = , `|` = , `!` = translate_logic,
    `/` = translate_division,
    `^` = translate_power,
    `%in%` = translate_membership,
    log = translate_logarithm,
    sqrt = translate_root,
    round = translate_rounding,
    is.na = translate_missing,
    ifelse = translate_choice,
    translate_other
  )
}

#' dbplyr's SQL for one call
#' @param arguments List of values and of `dbplyr::sql()` strings, or a character vector of SQL.
#' @noRd
by_dbplyr <- function(name, scope, arguments) {
  if (is.character(arguments)) arguments <- lapply(unname(arguments), dbplyr::sql)
  call <- as.call(c(as.name(name), arguments))
  # Its warnings are about summaries, which are refused anyway.
  as.character(suppressWarnings(
    dbplyr::translate_sql_(list(call), con = scope$engine$connection, window = FALSE)
  ))
}

translate_arithmetic <- function(name, scope, ...) {
  by_dbplyr(name, scope, vapply(list(...), sql_number, "", scope))
}

translate_logic <- function(name, scope, ...) {
  by_dbplyr(name, scope, vapply(list(...), sql_condition, "", scope))
}

translate_comparison <- function(name, scope, a, b) {
  by_dbplyr(name, scope, sql_alike(list(a, b), scope))
}

# Operands that must have one type: numbers, unless one is text.
sql_alike <- function(expressions, scope) {
  any_text <- any(vapply(expressions, function(e) holds_text(preview_value(e, scope)), NA))
  vapply(expressions, if (any_text) sql_value else sql_number, "", scope)
}

# Engines answer x / 0 with NULL or an error; R's answer is x * Inf.
translate_division <- function(name, scope, a, b) {
  parts <- c(sql_number(a, scope), sql_number(b, scope))
  quotient <- paste(parts, collapse = " / ")
  if (is_constant_term(b, scope) && isTRUE(preview_value(b, scope) != 0)) {
    return(quotient)
  }
  by_zero <- sql_case(paste(parts[1L], c("> 0", "< 0")), sql_double(scope$engine, c(Inf, -Inf)))
  sql_case(paste(parts[2L], "= 0"), by_zero, quotient)
}

translate_power <- function(name, scope, a, b) {
  base <- sql_number(a, scope)
  exponent <- sql_number(b, scope)
  if (is_constant_term(b, scope) && isTRUE(preview_value(b, scope) == 2)) {
    return(sql_product(c(base, base)))
  }
  undefined <- c(
    sprintf("%s < 0 AND %s <> floor(%2$s)", base, exponent),
    sprintf("%s = 0 AND %s < 0", base, exponent)
  )
  power <- by_dbplyr(name, scope, c(base, exponent))
  sql_case(undefined, c("NULL", sql_double(scope$engine, Inf)), power)
}

translate_logarithm <- function(name, scope, x, base = NULL) {
  if (!is.null(base)) {
    return(sql_value(bquote(log(.(x)) / log(.(base))), scope))
  }
  x <- sql_number(x, scope)
  sql_case(paste(x, c("> 0", "= 0")), c(by_dbplyr(name, scope, x), sql_double(scope$engine, -Inf)))
}

translate_root <- function(name, scope, x) {
  x <- sql_number(x, scope)
  sql_case(paste(x, ">= 0"), by_dbplyr(name, scope, x))
}

# R rounds a half to the even number; engines round it away from zero.
translate_rounding <- function(name, scope, x, digits = 0) {
  if (!identical(as.double(preview_value(digits, scope)), 0)) {
    return(translate_other(name, scope, x, digits))
  }
  even <- bquote(2 * floor(.(x) / 2 + 0.5))
  sql_value(bquote(ifelse(.(x) - floor(.(x)) == 0.5, .(even), floor(.(x) + 0.5))), scope)
}

translate_missing <- function(name, scope, x) paste(sql_alike(list(x), scope), "IS NULL")

translate_membership <- function(name, scope, x, table) {
  if (!is_constant_term(table, scope)) stop("the right side of `%in%` must not hold a column")
  set <- preview_value(table, scope)
  parts <- sql_alike(c(list(x), as.list(set[!is.na(set)])), scope)
  among <- sprintf("%s IN (%s)", parts[1L], toString(c(parts[-1L], "NULL"))) # never an empty list
  sprintf("%s = 1", sql_case(c(paste(parts[1L], "IS NULL"), among), c(+anyNA(set), 1L), "0"))
}

translate_choice <- function(name, scope, test, yes, no) {
  test <- sql_condition(test, scope)
  chosen <- sql_case(paste0(c("", "NOT "), test), sql_alike(list(yes, no), scope))
  both_logical <- is.logical(preview_value(yes, scope)) && is.logical(preview_value(no, scope))
  if (both_logical) paste(chosen, "<> 0") else chosen
}

# dbplyr reads constants such as breaks itself, so they stay values unless they need our quoting.
translate_other <- function(name, scope, ...) {
  by_dbplyr(name, scope, lapply(list(...), function(argument) {
    if (!is_constant_term(argument, scope)) {
      return(dbplyr::sql(sql_value(argument, scope)))
    }
    value <- preview_value(argument, scope)
    is_delicate <- is.character(value) && any(grepl("[\\\"$]", value))
    if (is_delicate) dbplyr::sql(sql_constant(scope$engine, value)) else value
  }))
}
