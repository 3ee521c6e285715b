# The variables of a formula as SQL, each checked against R on the first rows of the table.
#
# A variable is a list: `label`, `expression`, `sql`, `preview` (its values on those rows) and
# `kind`, one of "number", "logical" and "category". The SQL of the first two gives a double. That
# of a category gives the value inside `factor()` and the like, which R applies to make the levels.

preview_rows <- 1000L

#' What translation needs to know
#' @param expressions List of all the expressions that will be translated.
#' @param env Environment in which names that are not columns are found.
#' @return A list: `engine`, `env` and `preview`, a few values of each column that is mentioned.
#' @noRd
table_scope <- function(engine, expressions, env) {
  used <- intersect(engine$columns, unlist(lapply(expressions, all.vars)))
  preview <- table_head(engine, if (length(used) > 0L) used else engine$columns[1L])
  # A column of nothing but NULL may show no type.
  for (name in used[vapply(preview[used], function(x) is.logical(x) && all(is.na(x)), NA)]) {
    present <- table_head(engine, name, where = paste(sql_name(engine, name), "IS NOT NULL"))[[1L]]
    preview[[name]] <- present[rep_len(seq_len(max(length(present), 1L)), nrow(preview))]
  }
  list(engine = engine, env = env, preview = preview)
}

table_head <- function(engine, columns, more = NULL, where = NULL) {
  selected <- c(sql_numbered(sql_name(engine, columns), "a"), more)
  query <- sql_limit(sql_select(selected, engine$table, where), preview_rows)
  structure(list2DF(as.list(engine_query(engine, query))), names = c(columns, names(more)))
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
    preview <- preview_value(expression, scope)
    if (!is.atomic(preview) || !is.null(dim(preview))) stop("it is not one plain column")
    kind <- variable_kind(preview)
    core <- if (kind == "category") factor_core(expression) else expression
    values <- preview_value(core, scope)
    as_number <- kind != "category" || (is.double(values) && !is.object(values))
    sql <- if (as_number) sql_number(core, scope, kind == "number") else sql_value(core, scope)
    if (is.call(core)) confirm_translation(core, sql, scope)
    list(
      label = label, expression = expression, sql = sql, kind = kind, preview = preview,
      core_preview = values
    )
  })
}

variable_kind <- function(values) {
  if (holds_text(values)) "category" else if (is.logical(values)) "logical" else "number"
}

# dbplyr passes on functions that it does not know, and an engine may mean another thing by them.
confirm_translation <- function(expression, sql, scope) {
  columns <- intersect(scope$engine$columns, all.vars(expression))
  rows <- table_head(scope$engine, columns, c(tauline_value = sql))
  ours <- plain_column(preview_value(expression, scope, rows))
  if (nrow(rows) != nrow(scope$preview) || length(ours) != nrow(rows)) {
    stop("it depends on other rows than its own")
  }
  theirs <- plain_column(rows$tauline_value)
  same <- if (holds_text(ours)) {
    as.character(ours) == as.character(theirs)
  } else {
    ours <- as_numbers(ours)
    theirs <- as_numbers(theirs)
    # The slack is for columns of single precision, which some drivers round on the way to R.
    ours == theirs | abs(ours - theirs) <= 1e-5 * (abs(theirs) + usual_size(ours))
  }
  bad <- which(!same | is.na(ours) != is.na(theirs))[1L]
  if (!is.na(bad)) stop("the engine gives ", theirs[bad], " where R gives ", ours[bad])
}

usual_size <- function(x) {
  x <- abs(as_numbers(plain_column(x)))
  x <- x[is.finite(x) & x > 0]
  if (length(x) > 0L) median(x) else 1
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
#' @return A list: `levels`, a factor with each level once, and `codes`, the position from 0 of
#'   each value's level (`NA` if it has none).
#' @noRd
category_levels <- function(variable, values, env) {
  if (is.factor(variable$core_preview)) {
    known <- union(levels(variable$core_preview), sort(as.character(values)))
    values <- factor(values, known, ordered = is.ordered(variable$core_preview))
  }
  made <- eval(factor_core(variable$expression, quote(.values)), list(.values = values), env)
  made <- if (is.factor(made)) without_unused_levels(made, variable$label) else factor(made)
  list(levels = made[match(levels(made), made)], codes = as.integer(made) - 1L)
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
