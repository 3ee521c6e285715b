# Evaluating a formula on time series. A timed value is a list of class "tauline_timed":
#   values      vector, factor or matrix with a row for each time
#   time        rising double vector
#   frequency   rows in a unit of time, or NULL
#   regular     flag: is a lag a fixed span of time (ts, zooreg), or a number of rows (zoo)?
#   index       the times in a zoo series' own class, or NULL
# Parts of a formula without L(), d() and the like are left to R, which knows ts and zoo. Above
# those, a function gets plain values at the times that its arguments share.

is_series <- function(x) inherits(x, c("ts", "zoo"))
is_timed <- function(x) inherits(x, "tauline_timed")

as_timed <- function(x) {
  is_zoo <- inherits(x, "zoo")
  if (is_zoo) need_package("zoo", "A zoo series")
  index <- if (is_zoo) zoo::index(x)
  if (is_zoo && (!is.numeric(unclass(index)) || anyNA(index) || anyDuplicated(index))) {
    stop_tauline("data", "A zoo series needs distinct dates, times or numbers as its index.")
  }
  structure(class = "tauline_timed", list(
    values = if (is_zoo) zoo::coredata(x) else plain_column(x),
    time = as.double(index %||% time(x)),
    frequency = frequency(x), regular = !is_zoo || inherits(x, "zooreg"), index = index
  ))
}

with_values <- function(timed, values) replace(timed, "values", list(values))

timed_rows <- function(timed, rows) {
  parts <- c("values", "time", "index")
  replace(timed, parts, lapply(timed[parts], some_rows, rows))
}

#' Each row's period, counted from 1. An irregular series has one for each row, unless its times lie
#' on a grid with gaps. Its usual step is then its shortest, but for the lengths of months.
#' @noRd
period_numbers <- function(timed) {
  if (timed$regular) {
    return(round((timed$time - timed$time[1L]) * timed$frequency) + 1)
  }
  steps <- diff(timed$time)
  steps <- steps / median(steps)
  gaps <- if (all(steps > 0.85)) skipped_periods(timed$index)
  cumsum(c(1, replace(rep(1, length(steps)), gaps, round(steps[gaps]))))[seq_along(timed$time)]
}

#' The periods of `timed`, counted from the first of the series `origin`
#' @noRd
periods_from <- function(timed, origin) {
  unit <- function(x) list(inherits(x$index, "Date"), inherits(x$index, "POSIXt"))
  same <- !(timed$regular && origin$regular) || isTRUE(all.equal(timed$frequency, origin$frequency))
  if (!same || !identical(unit(timed), unit(origin))) {
    stop_tauline("newdata", "`newdata` must have the index class and frequency of the fitted data.")
  }
  if (origin$regular) {
    return(round((timed$time - origin$time[1L]) * origin$frequency) + 1)
  }
  time <- sort(unique(c(origin$time, timed$time)))
  index <- `attributes<-`(time, attributes(unname(origin$index)))
  periods <- period_numbers(list(time = time, index = index, regular = FALSE))
  periods[match(timed$time, time)] - periods[match(origin$time[1L], time)] + 1
}

#' Times as numbers that are equal exactly when the times are
#' @param parts List of timed values.
#' @return A function of times.
#' @noRd
time_keys <- function(parts) {
  frequencies <- unlist(lapply(parts, function(part) if (part$regular) part$frequency))
  if (length(frequencies) == 0L) {
    return(identity)
  }
  if (diff(range(frequencies)) > 1e-8 * frequencies[1L]) {
    stop_tauline(
      "data", "The series have different frequencies: ", toString(unique(frequencies)),
      ". Bring them to one, as with `aggregate()`."
    )
  }
  function(time) round(time * frequencies[1L] + 0.2345)
}

#' @return The timed values in `parts`, cut to the times that they all have.
#' @noRd
shared_times <- function(parts) {
  keys <- lapply(lapply(parts, `[[`, "time"), time_keys(parts))
  shared <- Reduce(function(a, b) a[!is.na(sorted_match(a, b))], keys)
  if (length(shared) == 0L) {
    stop_tauline("data", "The series share no time once lagged. Use shorter lags or longer series.")
  }
  Map(function(part, key) timed_rows(part, sorted_match(shared, key)), parts, keys)
}

# match() in a rising table, which needs no hashing.
sorted_match <- function(x, table) {
  at <- pmax(findInterval(x, table), 1L)
  replace(at, table[at] != x | length(table) == 0L, NA)
}

# The functions of a formula -----------------------------------------------------------------------

check_lags <- function(k) {
  if (!is.numeric(k) || length(k) == 0L || !all(is.finite(k) & k == round(k))) {
    stop_argument(k, "k", "whole numbers of periods")
  }
  k
}

lag_once <- function(k, x) {
  if (x$regular) {
    return(replace(x, c("time", "index"), list(x$time + k / x$frequency, NULL)))
  }
  periods <- period_numbers(x)
  earlier <- sorted_match(periods - k, periods)
  timed_rows(with_values(x, some_rows(x$values, earlier)), which(!is.na(earlier)))
}

lag_series <- function(x, k = 1) {
  lags <- shared_times(lapply(check_lags(k), lag_once, x))
  with_values(lags[[1L]], side_by_side(lapply(lags, `[[`, "values"), k))
}

side_by_side <- function(values, k) {
  if (length(k) == 1L) {
    return(values[[1L]])
  }
  if (!is.numeric(values[[1L]])) stop_argument(k, "k", "one lag, for a series that is not numeric")
  columns <- if (NCOL(values[[1L]]) > 1L) colnames(values[[1L]]) %||% seq_len(ncol(values[[1L]]))
  values <- do.call(cbind, values)
  `colnames<-`(values, if (is.null(columns)) k else outer(columns, k, paste, sep = "."))
}

difference_series <- function(x, lag = 1, differences = 1, k = lag) {
  for (round in seq_len(check_count(differences))) {
    both <- shared_times(list(x, lag_series(x, check_count(k))))
    x <- with_values(both[[1L]], both[[1L]]$values - both[[2L]]$values)
  }
  x
}

trend_series <- function(x, scale = TRUE, periods = period_numbers(x), frequency = x$frequency) {
  with_values(x, periods / if (check_flag(scale)) frequency %||% 1 else 1)
}

seasonal_frequency <- function(x, name) {
  if (!isTRUE(x$frequency > 1)) {
    stop_tauline(
      "data", "`", name, "()` needs a series with a frequency above 1, such as ",
      "`ts(x, frequency = 12)`."
    )
  }
  x$frequency
}

season_series <- function(x, ref = NULL) {
  count <- round(seasonal_frequency(x, "season"))
  labels <- switch(as.character(count), "12" = month.abb, "4" = paste0("Q", 1:4), seq_len(count))
  period <- as.integer(round(x$time * x$frequency) %% count + 1)
  season <- structure(period, levels = as.character(labels), class = "factor")
  with_values(x, if (is.null(ref)) season else relevel(season, ref))
}

harmonic_series <- function(x, order = 1) {
  frequency <- seasonal_frequency(x, "harmon")
  order <- check_count(order, upper = frequency %/% 2)
  turns <- outer(2 * x$time %% 1, seq_len(order))
  waves <- cbind(cospi(turns), sinpi(turns))
  colnames(waves) <- paste0(rep(c("cos", "sin"), each = order), if (order > 1L) seq_len(order))
  with_values(x, waves[, seq_len(ncol(waves) - (2 * order == frequency)), drop = FALSE])
}

series_functions <- list(
  L = lag_series, d = difference_series, trend = trend_series, season = season_series,
  harmon = harmonic_series
)

# R's own, for plain vectors and the results of those above.
series_generics <- list(
  lag = function(x, k = 1) lag_series(x, -k), diff = difference_series,
  time = function(x) with_values(x, x$time)
)

# Evaluation ---------------------------------------------------------------------------------------

# R's lag() and diff() are left to R only for a series: a plain vector has no times to shift.
is_dynamic <- function(expression, scope) {
  if (!is.call(expression)) {
    return(FALSE)
  }
  name <- call_name(expression)
  name %in% names(series_functions) ||
    any(vapply(as.list(expression)[-1L], is_dynamic, NA, scope)) ||
    (name %in% c("lag", "diff") && is_plain_series(expression[[2L]], scope))
}

is_plain_series <- function(expression, scope) {
  value <- eval(expression, scope$variables, scope$home)
  !is_series(value) && is_timed(on_clock(value, all.vars(expression), scope))
}

# dplyr's lag(x, 1) looks back, and R's looks ahead.
refuse_masked_lag <- function(terms) {
  for (call in calls_to(attr(terms, "variables"), "lag")) {
    found <- get("lag", environment(terms), mode = "function")
    if (is.symbol(call[[1L]]) && !identical(found, stats::lag)) {
      stop_formula(
        "has ", listed(deparse1(call)), ", but another `lag()` masks R's, so its direction is ",
        "unclear. Write `L(x, k)` for the value `k` periods earlier."
      )
    }
  }
}

#' Where a formula's variables are found
#' @param expressions List of expressions, the response first.
#' @return A list: `variables` (named), `home` (an environment), `clocks`, the timed values whose
#'   times a plain vector of the same length takes, and the flag `by_row` if there is no series.
#'   For new data, the scope that was `fitted` is added.
#' @noRd
series_scope <- function(expressions, data, home) {
  names <- unique(unlist(lapply(expressions, all.vars)))
  variables <- lapply(structure(names, names = names), function(name) {
    if (name %in% names(data)) data[[name]] else get0(name, data_home(data, home))
  })
  variables <- Filter(function(v) !is.null(v) && !is.function(v), variables)
  clocks <- unlist(lapply(variables, function(v) {
    Filter(is_series, if (is.list(v)) unname(as.list(v)) else list(v))
  }), recursive = FALSE)
  by_row <- length(clocks) == 0L
  if (by_row) clocks <- list(ts(seq_len(c(vapply(variables, NROW, 0L), 1L)[[1L]])))
  list(variables = variables, home = home, clocks = lapply(clocks, as_timed), by_row = by_row)
}

#' @return A timed value, or a constant as it is.
#' @noRd
evaluate_series <- function(expression, scope) {
  if (!is_dynamic(expression, scope)) {
    return(on_clock(eval(expression, scope$variables, scope$home), all.vars(expression), scope))
  }
  arguments <- as.list(expression)[-1L]
  own <- c(series_functions, series_generics)[[call_name(expression)]]
  if (!is.null(own)) {
    x <- timed_variable(arguments[[1L]], scope)
    options <- lapply(arguments[-1L], eval, scope$variables, scope$home)
    if (call_name(expression) == "trend" && !is.null(scope$fitted)) {
      fitted <- timed_variable(arguments[[1L]], scope$fitted)
      options <- c(options, continued_trend(x, fitted, scope$by_row || scope$fitted$by_row))
    }
    return(do.call(own, c(list(x), options)))
  }
  given <- vapply(arguments, function(a) !is.symbol(a) || nzchar(as.character(a)), NA)
  arguments[given] <- lapply(arguments[given], evaluate_series, scope)
  timed <- vapply(arguments, is_timed, NA)
  parts <- shared_times(arguments[timed])
  arguments[timed] <- lapply(parts, `[[`, "values")
  values <- do.call(eval(expression[[1L]], scope$home), arguments)
  if (NROW(values) == length(parts[[1L]]$time)) with_values(parts[[1L]], values) else values
}

#' The arguments of `trend_series()` with which new data go on from the fit's count
#' @param x,fitted Timed values: the series in the new data, and in the fit.
#' @param by_row Flag: does either lack times? Then they must start alike.
#' @noRd
continued_trend <- function(x, fitted, by_row) {
  first <- function(timed) as.vector(some_rows(timed$values, 1L))
  if (by_row && !isTRUE(all.equal(first(x), first(fitted)))) {
    stop_tauline(
      "newdata", "`trend()` needs the times of `newdata`. Start it at the first row of the fitted ",
      "data, or give both as `ts` or `zoo` series."
    )
  }
  periods <- if (by_row) period_numbers(x) else periods_from(x, fitted)
  list(periods = periods, frequency = fitted$frequency)
}

on_clock <- function(value, mentioned, scope) {
  if (is_series(value)) {
    return(as_timed(value))
  }
  clocks <- c(scope$clocks[names(scope$clocks) %in% mentioned], scope$clocks)
  for (clock in if (is.atomic(value) && length(mentioned) > 0L) clocks) {
    if (NROW(value) == length(clock$time)) {
      return(with_values(clock, plain_column(value)))
    }
  }
  value
}

timed_variable <- function(expression, scope) {
  value <- evaluate_series(expression, scope)
  if (!is_timed(value) && is.atomic(value)) value <- on_clock(value, "", scope)
  if (!is_timed(value)) {
    stop_tauline(
      "data", listed(deparse1(expression)), " is not a time series, nor as long as one in the ",
      "model, so its times are unknown. Make it one with `ts()`."
    )
  }
  value
}

#' As `makepredictcall()`, but also within lags, so that `L(poly(x, 2))` keeps its basis
#' @noRd
series_recipe <- function(expression, scope, value = evaluate_series(expression, scope)) {
  recipe <- expression
  for (j in if (is_dynamic(expression, scope)) seq_along(expression)[-1L]) {
    if (is.call(expression[[j]])) recipe[[j]] <- series_recipe(expression[[j]], scope)
  }
  if (call_name(expression) %in% c(names(series_functions), names(series_generics))) {
    return(recipe)
  }
  makepredictcall(if (is_timed(value)) value$values else value, recipe)
}

#' A ts or zoo matrix as a list of series; other data as they are
#' @noRd
series_data <- function(data, name = "data") {
  if (is_survey_design(data)) {
    stop_tauline("data", "`", name, "` is a survey design, not a series. Use rq() for it.")
  }
  if (!is_series(data)) {
    return(check_data(data, name))
  }
  if (is.null(colnames(data))) stop_argument(data, name, "a series with named columns")
  sapply(colnames(data), function(column) data[, column], simplify = FALSE)
}

time_labels <- function(timed) {
  if (!is.null(timed$index)) {
    return(make.unique(as.character(timed$index)))
  }
  if (timed$frequency <= 1) {
    time <- round(timed$time, 6L)
    return(if (all(time %% 1 == 0 & abs(time) < 2^31)) as.integer(time) else as.character(time))
  }
  tick <- round(timed$time * timed$frequency)
  period <- tick %% timed$frequency + 1
  year <- tick %/% timed$frequency
  switch(as.character(timed$frequency),
    "12" = paste(month.abb[period], year),
    "4" = paste0(year, " Q", period),
    make.unique(paste0(year, "(", floor(period), ")"))
  )
}
