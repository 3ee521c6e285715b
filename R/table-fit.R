#' Quantile regression on a table in a database
#'
#' [rq()] takes a lazy table from `dplyr::tbl()` as `data`. The rows stay in the engine, which may
#' be DuckDB, PostgreSQL, SQLite or Spark. The fit is the same optimum as in memory, and is
#' proved so for every row. It only reads, and usually makes three to five passes, however many
#' levels there are. `vignette("tables")` shows it on Parquet files.
#'
#' @section Arguments of `rq()`:
#' `formula`, `tau`, `subset`, `weights`, `offset` and `contrasts` work as in memory. `subset` must
#' be a condition, and `weights` an expression in the table's columns. Rows with a NULL or NaN are
#' left out, unless `na.action` is `na.fail`. There is one `method`, and no whole process. Besides:
#' * `cluster`: a formula such as `~ id` or `~ firm + year`. The fit then keeps clustered standard
#'   errors as its default. This takes one pass more, or three for two ways; and two more for each
#'   way in which some cluster has a hundredth of the leverage, as when the clusters are few.
#' * `sample_rows`: a whole number, about how many rows a sample brings into R. The rows near the
#'   fit may be four times as many, or twice those that the errors of all the levels need. Fewer
#'   need less memory and more passes. The default grows with the table, from 25,000 to 230,000 for
#'   100 million rows and ten columns.
#'
#' @section Formulas:
#' A term means what it does in R, on every row, or is refused with the reason. It may use:
#' * arithmetic, comparisons, `&`, `|`, `!`, `xor()`, `%in%`, `is.na()`, `ifelse()`, `pmin()`,
#'   `pmax()`, and dplyr's `if_else()`, `case_when()` and `coalesce()`;
#' * `abs()`, `sign()`, `floor()`, `ceiling()`, `trunc()`, `round()`, `as.numeric()`,
#'   `as.integer()`, `as.logical()`, and `%%` and `%/%` by whole numbers or a constant like 0.25;
#' * `sqrt()`, `exp()`, `expm1()`, the logarithms, `sin()`, `cos()`, `tan()`, `atan()`, `tanh()`
#'   and `asinh()`, whose last digits, like those of `^`, are the engine's;
#' * `I()`, `offset()`, `factor()`, `ordered()`, `relevel()`, `C()`, `cut()` with given breaks, and
#'   interactions;
#' * on one column of up to 20,000 different values, the order of text and `toupper()`, `tolower()`,
#'   `trimws()`, `substr()`, `substring()`, `nchar()`, `nzchar()`, `startsWith()`, `endsWith()`,
#'   `grepl()`, `sub()`, `gsub()`, `paste()`, `paste0()`, `as.character()`, `as.Date()`, `format()`
#'   of a date, `weekdays()`, `months()`, `quarters()`, and lubridate's `year()`, `quarter()`,
#'   `month()`, `day()`, `mday()`, `wday()` and `yday()`. R computes these on the column's distinct
#'   values, which takes a pass for each, also in `predict()`.
#'
#' For any other function, make a column with `dplyr::mutate()`; it then means what it does in the
#' engine. A term that needs other rows, such as `poly()` or `scale()`, is an error that says what
#' to write instead. A design may have 1,000 columns.
#'
#' A column has the type and values that `dplyr::collect()` gives it, so text is compared exactly
#' even if the column ignores case. SQLite has no logical or date type, so there such columns are
#' numbers; text among a column's numbers is an error.
#'
#' @section Errors and tests:
#' The standard errors are the default ones of [summary.rq()], and the fit keeps them, so
#' `summary()`, `vcov()`, `confint()` and the Wald tests of `anova()` need no connection. A table
#' of up to twice `sample_rows` gets the very errors that it would in memory. A larger one has a
#' narrower kernel, and its errors differ by the noise of estimating a density. If the spread of
#' the response varies widely, fetching the kernel's rows takes one pass more; if those are too
#' many, the sample stands in for some. Above a million rows the sample also gives the design's
#' cross product, where its noise adds less than about 1% to an error. In both cases the errors vary
#' a little from fit to fit. Nested fits are matched by the names of their coefficients.
#'
#' `summary(fit, cluster = ~ id)` goes back to the table, which must not have changed. Give it as
#' `data` if the expression in the call no longer finds it. As in memory, the error of a term that
#' rests on few clusters, such as a treatment of two states, is widened, and that of a term that
#' rests on one is withheld. The correction for each cluster's pull on the fit only approximates
#' that in memory.
#'
#' @section Changes during a fit:
#' The first pass, and each one that the result rests on, counts the rows and sums a hash of them.
#' If two differ, or the connection is lost, the result is an error.
#'
#' @param object A fit on a table.
#' @param newdata A data frame, or a lazy table in any of the engines.
#' @param ... For a data frame, the arguments of [predict.tauline_fit()], such as
#'   `interval = "confidence"`.
#' @return `rq()` gives a fit without residuals, fitted values or a model frame. Its `table` field
#'   holds `engine`, `scans` (the passes made), `fetched` (the rows brought into R) and `dropped`
#'   (the rows with a missing value).
#'
#'   `predict()` on a lazy table gives that table, still lazy, with the column `.fitted`; for
#'   several levels, `.fitted_0.25` and so on. A level that the fit never saw, a value that
#'   it would refuse, or a row that depends on an aliased coefficient gives NULL.
#' @examplesIf all(vapply(c("dbplyr", "RSQLite"), requireNamespace, NA, quietly = TRUE))
#' connection <- DBI::dbConnect(RSQLite::SQLite())
#' quakes_table <- dplyr::copy_to(connection, quakes)
#'
#' fit <- rq(stations ~ mag + log(depth), tau = c(0.5, 0.9), data = quakes_table)
#' predict(fit, quakes_table)
#'
#' DBI::dbDisconnect(connection)
#' summary(fit)
#' @name rq_table
NULL

#' @param call The matched call of `rq()`.
#' @param env Environment in which it was made.
#' @param tau Result of `fit_levels()`, or negative for the process.
#' @param data A `tbl_lazy`.
#' @noRd
fit_table <- function(spec, ..., cluster, lag, counts, sample_rows = NULL) {
  refuse_dots(...)
  refuse_table_dependence(lag, counts)
  call <- spec$call
  env <- spec$env
  tau <- spec$tau
  check_table_request(call, env, tau)
  if (!is.null(sample_rows)) sample_rows <- check_count(sample_rows, lower = 100L)
  if (!is.null(cluster)) cluster_expressions(cluster)
  refuses_missing <- refuses_missing_rows(chosen_na_action(call, env, NULL))
  model <- table_model(call, env, spec$data)
  if (refuses_missing && model$dropped > 0) {
    stop_tauline("data", "`na.action` is na.fail, but the table has missing values.")
  }
  ways <- if (!is.null(cluster)) cluster_variables(model$engine, cluster)
  p <- length(model$names)
  size <- max(sample_rows %||% default_sample_rows(model$n, p), 50 * p)
  # The rows come with about eight more columns, and are held up to twice.
  grow_heap(2 * 8 * (p + 8) * min(model$n, (1 + near_rows_per_sample) * size))
  pilot <- draw_pilot(model, size)
  found <- solve_table(model, pilot, tau, size)
  kept <- table_record(model, pilot, found, tau)
  kept$sandwich <- table_sandwich(model, pilot, found, tau)
  if (!is.null(ways)) kept$sandwich$clustered <- cluster_scores(model, ways, kept)
  kept[c("scans", "fetched")] <- mget(c("scans", "fetched"), model$engine$tally)
  fit <- new_fit(
    table_design(model, call), unlist(lapply(kept$planes, `[[`, "coefficients")), tau,
    c("tauline_table", rq_classes(tau)),
    fitted = numeric(), residuals = numeric(), rho = found$loss, method = "auto", nobs = model$n,
    unique = vapply(found$planes, `[[`, NA, "unique"), table = kept
  )
  fit[c("residuals", "fitted.values")] <- NULL
  # The sample has the table's rank, and so the same relations among its columns.
  with_null_directions(fit, function(mixed) {
    null_combinations(block_matrix(model$blocks, pilot$rows), pilot$free, mixed)
  })
}

# R grows its heap by a fifth at a time, each after a full collection, which is slow once a driver
# and dplyr are loaded. One request does it at once; readBin() leaves the memory untouched.
grow_heap <- function(bytes) readBin(raw(), "raw", min(bytes, 3e8))

check_table_request <- function(call, env, tau) {
  if (tau[1L] < 0) {
    stop_tauline("tau", "A table cannot give the whole process. Give levels, such as 1:19 / 20.")
  }
  method <- eval(call[["method"]], env) %||% "auto"
  if (method != "auto") stop_argument(method, "method", "left out, as a table has only one")
  formula <- eval(call[["formula"]], env)
  if (inherits(formula, "formula") && called_name(formula[[length(formula)]]) == "|") {
    stop_tauline("formula", "A table takes no bar in `formula`. Write y ~ x + factor(id) instead.")
  }
}

refuses_missing_rows <- function(action) {
  if (is_string(action)) action <- get0(action, mode = "function")
  known <- vapply(list(na.fail, na.omit, na.exclude), identical, NA, action)
  if (!any(known)) stop_argument(action, "na.action", "na.omit, na.exclude or na.fail for a table")
  known[1L]
}

# What the fit keeps: enough for errors and predictions, and no row or connection.
table_record <- function(model, pilot, found, tau) {
  kept <- model[c(
    "variables", "subset", "sizes", "mixed", "n", "dropped", "checksum", "cells", "blocks", "names"
  )]
  kept$variables <- lapply(kept$variables, function(v) v[names(v) != "preview"])
  planes <- Map(found$planes, tau, f = function(plane, level) {
    coefficients <- all_coefficients(model, pilot, plane$coefficients)
    c(plane[c("slack", "rounding")], list(coefficients = coefficients, tau = level))
  })
  list(
    engine = model$engine$name, query = model$engine$table, dropped = model$dropped, model = kept,
    planes = planes
  )
}

# The terms record the classes that new data must have. The first rows may lack a level that a
# call such as relevel() needs, so the frame is made of each variable's values and not of its call.
table_design <- function(model, call) {
  preview <- model$scope$preview
  calls <- attr(model$terms, "variables")
  variables <- `names<-`(model$variables[seq_along(calls[-1L])], variable_labels(model$terms))
  columns <- lapply(unname(variables), function(v) {
    (if (isTRUE(v$is_text)) "" else v[["levels"]] %||% v$preview)[1L]
  })
  given <- `attr<-`(model$terms, "predvars", as.call(c(quote(list), columns)))
  terms <- attr(evaluate_frame(given, NULL), "terms")
  terms <- with_constants(terms, as.list(calls)[-1L], preview, nrow(preview))
  attr(terms, "predvars") <- calls
  attr(terms, "factor_values") <- without_nulls(lapply(variables, `[[`, "known"))
  c(
    model[c("names", "assign", "contrasts")],
    list(terms = terms, xlevels = frame_levels(cell_frame(model, list())), call = call)
  )
}

stop_rows_in_table <- function(what) {
  stop_tauline(
    "table", "A fit on a table holds no rows, so it has no ", what, ". For fitted values, call ",
    "`predict()` on the table; for anything else, fit a sample brought in by `dplyr::collect()`."
  )
}

#' @export
fitted.tauline_table <- function(object, ...) stop_rows_in_table("fitted values")

#' @export
residuals.tauline_table <- function(object, ...) stop_rows_in_table("residuals")

#' @export
model.frame.tauline_table <- function(formula, ...) stop_rows_in_table("model frame")

#' @rdname rq_table
#' @export
predict.tauline_table <- function(object, newdata = NULL, ...) {
  if (is.null(newdata)) {
    stop_tauline("newdata", "A fit on a table holds no rows. Give `newdata`, such as that table.")
  }
  if (!inherits(newdata, "tbl_lazy")) {
    return(NextMethod())
  }
  if (...length() > 0L) {
    stop_tauline(
      "argument", "A lazy table gets only the fitted quantiles. For intervals and other options, ",
      "bring `newdata` into R with `dplyr::collect()`."
    )
  }
  predict_in_engine(object, newdata)
}

predict_in_engine <- function(fit, newdata) {
  engine <- `[[<-`(table_engine(newdata), "dot", NULL) # new rows may hold NULL
  model <- fit[["table"]]$model
  needed <- variables_of(model, c("predictor", "offset"))
  expressions <- lapply(model$variables[needed], `[[`, "expression")
  scope <- table_scope(engine, expressions, environment(fit[["terms"]]))
  inputs <- vapply(model$variables[needed], sql_new_variable, "", scope)
  factors <- factor_variables(model)
  codes <- structure(inputs[factors], names = sprintf("tauline_%s", factors))
  inputs[factors] <- names(codes)
  blocks <- lapply(model$blocks, function(block) {
    names(block$sizes) <- inputs[names(block$sizes)]
    `[[<-`(block, "numbers", inputs[block$numbers])
  })
  # Adding 0 times each input makes a row NULL if any of them is.
  rest <- c(inputs[variables_of(model, "offset")], sprintf("0 * %s", inputs))
  null <- null_directions(fit, mixed = TRUE)
  if (!is.null(null)) {
    slack <- sql_double(engine, null_tolerance(null))
    holds <- sprintf("abs(%s) <= %s", sql_plane(engine, blocks, c(null)), slack)
    rest <- c(rest, sql_case(holds, 0L, "NULL"))
  }
  fitted <- function(b) sql_sum(c(sql_plane(engine, blocks, b), rest))
  planes <- apply(coef_by_level(fit), 2L, fitted)
  tau <- fit[["tau"]]
  names(planes) <- if (length(tau) == 1L) ".fitted" else paste0(".fitted_", snap_to_ends(tau))
  add <- function(table, sql) do.call(dplyr::mutate, c(list(table), lapply(sql, dbplyr::sql)))
  dplyr::select(add(add(newdata, codes), planes), !dplyr::all_of(as.character(names(codes))))
}

sql_new_variable <- function(variable, scope) {
  given <- table_variable(variable$expression, scope, variable$label)
  is_category <- variable$kind == "category"
  if ((given$kind == "category") != is_category ||
        is_category && holds_text(given$preview) != holds_text(variable$values)) {
    stop_changed_type(variable$label, variable$kind, given$preview)
  }
  if (variable$kind == "number") given$sql else sql_level_code(scope$engine, variable, given$sql)
}
