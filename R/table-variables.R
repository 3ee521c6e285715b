# The variables of a formula as SQL.
#
# A variable is a list: `label`, `expression`, `sql`, `preview` (its values on the first rows) and
# `kind`, one of "number", "logical" and "category". The SQL of the first two gives a double. The
# SQL and preview of a category give the value inside `factor()` and the like, which R applies to
# all the distinct values to make the levels.

preview_rows <- 1000L

#' What translation needs to know
#' @param expressions List of all the expressions that will be translated.
#' @param env Environment in which names that are not columns are found.
#' @return A list: `engine`; `env`; `preview`, a few values of each column that is mentioned; their
#'   `types` in the engine, if those matter; and `checks`, where `sql_unless()` keeps `conditions`.
#' @noRd
table_scope <- function(engine, expressions, env) {
  used <- intersect(engine$columns, unlist(lapply(expressions, all.vars)))
  if (length(used) == 0L) used <- engine$columns[1L]
  preview <- table_head(engine, used)
  # A column of nothing but NULL may show no type.
  for (name in used[vapply(preview, function(x) !is.object(x) && all(is.na(x)), NA)]) {
    present <- table_head(engine, name, present = TRUE)[[1L]]
    preview[[name]] <- present[rep_len(seq_len(max(length(present), 1L)), nrow(preview))]
  }
  types <- if (!is.null(engine$type)) {
    asked <- sql_numbered(sprintf(engine$type, sql_name(engine, used)), "a")
    found <- engine_query(engine, sql_limit(sql_select(asked, engine$table), 1L))
    structure(as.character(unlist(found))[seq_along(used)], names = used)
  }
  checks <- list2env(list(conditions = character()), parent = emptyenv())
  list(engine = engine, env = env, preview = preview, types = types, checks = checks)
}

table_head <- function(engine, columns, more = NULL, present = FALSE) {
  names <- sql_name(engine, columns)
  where <- if (present) paste(names, "IS NOT NULL")
  query <- sql_select(c(sql_numbered(names, "a"), more), engine$table, where)
  rows <- engine_query(engine, sql_limit(query, preview_rows))
  structure(list2DF(as.list(rows)), names = c(columns, names(more)))
}

factor_makers <- c("factor", "as.factor", "ordered", "as.ordered", "relevel", "as.character", "C")

#' `expression` with `value` in place of what its factor makers are applied to, or that part itself
#' @noRd
factor_core <- function(expression, value = NULL) {
  expression <- bare_expression(expression)
  if (!called_name(expression) %in% factor_makers) {
    return(value %||% expression)
  }
  core <- factor_core(expression[[2L]], value)
  if (is.null(value)) core else `[[<-`(expression, 2L, core)
}

#' @param expression A variable of a formula, or an argument such as `weights`.
#' @param label String: its name in messages.
#' @return A variable.
#' @noRd
table_variable <- function(expression, scope, label = deparse1(expression)) {
  refuse <- function(e) stop_untranslated(expression, label, scope, conditionMessage(e))
  tryCatch(error = refuse, {
    if (is_constant_term(expression, scope)) stop("it mentions no column of the table")
    core <- factor_core(expression)
    preview <- preview_value(core, scope)
    if (!is.atomic(preview) || !is.null(dim(preview))) stop("it is not one plain column")
    is_made <- !identical(core, bare_expression(expression))
    kind <- if (is_made) "category" else variable_kind(preview)
    sql <- sql_key(core, scope, keep_nan = TRUE)
    if (is_made) confirm_factor(expression, sql, scope)
    list(label = label, expression = expression, sql = sql, kind = kind, preview = preview)
  })
}

variable_kind <- function(values) {
  if (holds_text(values)) "category" else if (is.logical(values)) "logical" else "number"
}

confirm_factor <- function(expression, sql, scope) {
  if (!is_constant_term(factor_core(expression, NA), scope)) {
    stop("its levels must be given as values")
  }
  core <- factor_core(expression)
  partial <- c("log", "log2", "log10", "log1p", "sqrt", "^", "/", "%%", "%/%")
  if (is.double(preview_value(core, scope)) && any(all.names(core) %in% partial)) {
    present <- paste(sql_name(scope$engine, mentioned_columns(core, scope)), "IS NOT NULL")
    reason <- paste(listed(deparse1(core)), "is NaN, which R would make a level. Leave them out")
    sql_unless(scope, sql_all(c(paste(sql, "IS NULL"), present)), reason)
  }
}

usual_size <- function(x) {
  x <- abs(as_numbers(plain_column(x)))
  x <- x[is.finite(x) & x > 0]
  if (length(x) > 0L) weighted_quantile(x, 0.5) else 1
}

term_advice <- c(
  poly = "Write the powers out, as in `x + I(x^2)`.",
  scale = "Write the centre and the scale as numbers, as in `I((x - 10) / 2)`.",
  bs = "Write a term for each knot, as in `x + pmax(x - 10, 0)`, or its cube for a cubic spline.",
  cut = "Give the breaks as numbers, as in `cut(x, c(0, 10, 20))`.",
  mean = "Compute the summary first, with `dplyr::summarise()`, and write it as a number.",
  interaction = "Write the interaction as `a:b`.",
  cbind = "Write each column as a term of its own."
)
term_advice[c("ns", "sd", "median", "min", "max", "sum")] <- term_advice[c("bs", rep("mean", 5L))]

stop_untranslated <- function(expression, label, scope, reason) {
  called <- setdiff(all.names(expression), all.vars(expression))
  advice <- term_advice[intersect(called, names(term_advice))]
  if (is_constant_term(expression, scope)) {
    advice <- paste0("The table has the columns ", listed(scope$engine$columns), ".")
  }
  reason <- sub("[.]?\\s*$", "", sub("^.*It said: ", "", reason))
  stop_tauline(
    "term", listed(label), " cannot be computed in ", scope$engine$name, ": ", reason, ". ",
    c(advice, "Make it a column with `dplyr::mutate()`, and use that column instead.")[1L]
  )
}

#' The levels of a category, as R would make them
#' @param values Vector: the distinct values that the engine found.
#' @return A list: `levels`, a factor with each level once; `codes`, the position from 0 of each
#'   value's level (`NA` if it has none); `is_text`, if R holds it as strings and not a factor; and
#'   `known`, for `factor_term()` on new data.
#' @noRd
category_levels <- function(variable, values, scope) {
  refuse <- function(reason) stop_untranslated(variable$expression, variable$label, scope, reason)
  call <- factor_core(variable$expression, quote(.values))
  evaluate <- function(call) {
    eval(call, list(.values = from_keys(c(values, NA), variable$preview)), scope$env)
  }
  made <- tryCatch(
    if (is_factor_call(variable$expression)) factor_term(call, evaluate(call[[2L]])) else
      evaluate(call),
    error = function(e) refuse(conditionMessage(e))
  )
  if (!is.na(made[length(made)])) refuse("a missing value cannot be a level")
  is_text <- is.character(made)
  known <- if (!is.null(attr(made, "values"))) attributes(made)[c("levels", "values")]
  made <- made[-length(made)]
  made <- if (is_text) factor(made) else without_unused_levels(made, variable$label)
  list(
    levels = made[match(levels(made), made)], codes = as.integer(made) - 1L, is_text = is_text,
    known = known
  )
}

#' SQL for the position from 0 of a row's level; NULL if it has none
#' @param variable A logical variable, or a category with its `values` and `codes`.
#' @param sql String: SQL for its value.
#' @noRd
sql_level_code <- function(engine, variable, sql) {
  if (variable$kind == "logical") {
    return(sprintf("CAST(%s AS INTEGER)", sql))
  }
  branches <- paste("WHEN", sql_constant(engine, variable$values), "THEN", variable$codes)
  paste("CASE", sql, paste(branches, collapse = " "), "END")
}
