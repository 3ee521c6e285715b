# A call of rq() on a lazy table, as a model whose rows stay in the engine.
#
# A table model is a list:
#   engine, scope, terms
#   variables   named v1, v2 ...: those of `terms`, then `weights` and `offset`. Each has a `role`.
#   subset      NULL or a condition in SQL
#   sizes, mixed   for `sql_hash()`: the usual size of each number, and which it combines
#   n, weight, dropped   the rows used, their weight, and those with a missing value
#   checksum    of the rows used; every pass that the result rests on must find the same
# and the parts of table-columns.R.

most_table_columns <- 1000L

#' @param call The matched call of `rq()`.
#' @param env Environment in which it was made.
#' @param data A `tbl_lazy`.
#' @noRd
table_model <- function(call, env, data, formula = eval(call[["formula"]], env)) {
  engine <- table_engine(data)
  call <- as.list(call)
  for (name in c("weights", "subset", "offset")) {
    call[[name]] <- row_argument(call[[name]], engine, env)
  }
  no_rows <- list2DF(lapply(sql_columns(engine$columns), function(name) logical()))
  terms <- model_terms(formula, no_rows, env)
  if (attr(terms, "response") == 0L) raw_response(structure(no_rows, terms = terms))
  expressions <- model_expressions(terms, call)
  scope <- table_scope(engine, c(expressions, call[["subset"]]), environment(terms))
  if (nrow(scope$preview) == 0L) stop_no_table_rows()
  subset <- if (!is.null(call[["subset"]])) table_subset(call[["subset"]], scope)
  variables <- model_variables(expressions, scope)
  numbers <- Filter(function(v) v$kind == "number" && v$role != "unused", variables)
  model <- list(
    engine = engine, scope = scope, terms = terms, variables = variables, subset = subset,
    sizes = vapply(numbers, function(v) usual_size(v$preview), 0)
  )
  model$mixed <- variables_of(model, if (isTRUE(engine$mixes)) "predictor", "number")
  model <- profile_table(model)
  c(model, table_columns(model, eval(call[["contrasts"]], env)))
}

#' @return An argument's expression as it was typed, or `NULL` if its value is that.
#' @noRd
row_argument <- function(expression, engine, env) {
  expression <- typed_argument(expression, env)
  is_variable <- is.symbol(expression) && !as.character(expression) %in% engine$columns
  if (!is_variable || !is.null(get0(as.character(expression), env, ifnotfound = NA))) expression
}

#' @return The expressions of a model's variables, named by their roles.
#' @noRd
model_expressions <- function(terms, call) {
  expressions <- as.list(attr(terms, "variables"))[-1L]
  roles <- rep("unused", length(expressions))
  roles[predictor_columns(terms)] <- "predictor"
  if (roles[1L] == "predictor") {
    stop_tauline("formula", "`formula` has its response on the right side too. Take it out there.")
  }
  roles[attr(terms, "offset")] <- "offset"
  roles[attr(terms, "response")] <- "response"
  c(structure(expressions, names = roles), weights = call[["weights"]], offset = call[["offset"]])
}

model_variables <- function(expressions, scope) {
  variables <- Map(expressions, names(expressions), f = function(expression, role) {
    label <- if (role == "weights") role else deparse1(expression)
    variable <- c(table_variable(expression, scope, label), role = role)
    if (role %in% c("predictor", "unused")) {
      return(variable)
    }
    if (variable$kind == "category") {
      stop_tauline("data", listed(label), " must be numeric, but it is text or a factor.")
    }
    `[[<-`(variable, "kind", "number")
  })
  structure(variables, names = sprintf("v%d", seq_along(variables)))
}

table_subset <- function(expression, scope) {
  variable <- table_variable(expression, scope, "subset")
  if (variable$kind == "category" || !all(variable$preview %in% c(0, 1, NA))) {
    stop_tauline("argument", "`subset` must be a condition on the columns, such as `x > 0`.")
  }
  if (variable$kind == "number") {
    sql_unless(scope, paste(variable$sql, "NOT IN (0, 1)"), "`subset` is neither true nor false")
  }
  # A row for which the engine cannot decide stays, so that the first pass refuses it.
  sql_chain(c(paste(variable$sql, "<> 0"), scope$checks$conditions), " OR ")
}

stop_no_table_rows <- function() {
  stop_tauline(
    "data", "There are no rows to fit: the table is empty, or `subset`, missing values and zero ",
    "weights leave none."
  )
}

#' The names of the variables that have one of these roles and kinds
#' @noRd
variables_of <- function(model, roles, kinds = c("number", "logical", "category")) {
  names(Filter(function(v) v$role %in% roles && v$kind %in% kinds, model$variables))
}

factor_variables <- function(model) variables_of(model, "predictor", c("logical", "category"))

#' A query for the variables on all rows of the subset
#' @param more Named character vector: SQL for other columns.
#' @noRd
sql_variables <- function(model, more = NULL) {
  columns <- c(vapply(model$variables, `[[`, "", "sql"), more)
  sql_layer(model$engine, model$engine$table, columns, model$subset, keep = FALSE)
}

# NaN fails the comparison with infinity on every engine, as NULL does.
sql_complete <- function(model, except = NULL) {
  variables <- model$variables[setdiff(names(model$variables), except)]
  tests <- Map(names(variables), variables, f = function(name, variable) {
    if (variable$kind != "category") {
      return(paste(name, "<=", sql_double(model$engine, Inf)))
    }
    excluded <- if (length(variable$excluded) > 0L) sql_constant(model$engine, variable$excluded)
    c(paste(name, "IS NOT NULL"), sprintf("%s <> %s", name, excluded))
  })
  if (length(tests) > 0L) sql_all(unlist(tests))
}

#' A query for the rows used, on which all later passes build
#' @inheritParams sql_variables
#' @return A query with the columns `y` (less any offsets), `w`, each number, and each factor among
#'   the predictors as its code.
#' @noRd
sql_model_rows <- function(model, more = NULL) {
  engine <- model$engine
  weights <- variables_of(model, "weights")
  factors <- factor_variables(model)
  numbers <- variables_of(model, "predictor", "number")
  codes <- vapply(factors, function(v) sql_level_code(engine, model$variables[[v]], v), "")
  columns <- c(
    y = sql_response(model), w = c(weights, sql_double(engine, 1))[1L],
    sql_columns(c(names(model$sizes), names(more))), codes
  )
  # Should a value go missing later, the checksum will tell.
  present <- if (model$dropped > 0) sql_complete(model) else sprintf("%s IS NOT NULL", numbers)
  where <- c(if (model$dropped > 0 || !is.null(engine$dot)) present, sprintf("%s > 0", weights))
  # A fence costs some engines a copy of each row, and only codes are dear to compute again.
  fence <- if (length(codes) > 0L) engine$fence
  paste0(sql_select(columns, sql_variables(model, more), where), fence)
}

# A row adds to the checksum 1 plus its hash, times 1 plus each of its codes modulo this.
code_modulus <- 31L

#' The `sql_model_rows()` with their `hash`, and `row_hash` for the `checksum_sums`
#' @param columns Named character vector: SQL for other columns, in terms of those rows. Beside the
#'   hash, they share its list of the predictors.
#' @noRd
sql_hashed_rows <- function(model, columns = NULL, more = NULL) {
  hash <- sql_hash(model$engine, model$sizes, model$mixed)
  rows <- sql_layer(model$engine, sql_model_rows(model, more), c(hash = hash, columns))
  tags <- sprintf("%s %% %d", factor_variables(model), code_modulus)
  tagged <- if (length(tags) > 0L) paste("(hash + 1) *", sql_sum(tags))
  sql_select(c("*", row_hash = sql_sum(c("hash", tagged))), rows)
}

sql_response <- function(model) {
  paste(c(variables_of(model, "response"), variables_of(model, "offset")), collapse = " - ")
}

is_weighted_table <- function(model) length(variables_of(model, "weights")) > 0L

#' @return SQL that multiplies what follows it by a row's weight.
#' @noRd
sql_weight_times <- function(model) if (is_weighted_table(model)) "w * " else ""

checksum_sums <- c(n = "COUNT(*)", checksum = "SUM(row_hash) + COUNT(*)")

#' Stop unless a pass saw the rows that the first one did
#' @param groups Data frame with the `checksum_sums`, which is returned.
#' @noRd
confirm_unchanged <- function(model, groups) {
  found <- c(sum(groups$n), sum(groups$checksum))
  if (!identical(found, c(model$n, model$checksum))) stop_table_changed()
  groups
}
