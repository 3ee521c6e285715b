# The terms of a dynamic model at future times, on simulated paths.

#' @return A list: `state`, the response without its differences; its `history`; the `horizon`;
#'   and `known(expression, step)`, the value of what does not depend on the paths.
#' @noRd
future_model <- function(fit, horizon, newdata) {
  state <- fit[["recipes"]][[1L]]
  while (call_name(state) %in% c("d", "diff")) state <- state[[2L]]
  clock <- fit[["clock"]]
  end <- if (!clock$regular) irregular_end(fit)
  now <- end$time %||% max(clock$time)
  frequency <- clock$frequency %||% 1
  home <- terms_scope(fit[["terms"]])
  before <- series_scope(fit[["recipes"]], fit[["series"]], home)
  newdata <- series_data(newdata, "newdata")
  variables <- Map(before$variables, names(before$variables), f = function(value, name) {
    timed <- on_clock(value, name, before)
    given <- newdata[[name]]
    if (before$by_row && is_series(given)) given <- as_timed(given)$values
    if (is_timed(timed)) extended_series(timed, given, now, horizon) else value
  })
  scope <- series_scope(fit[["recipes"]], variables, home)
  past <- timed_variable(state, scope)
  past <- timed_rows(past, which(past$time < now + 0.5 / frequency))
  history <- if (clock$regular || frequency > 1) {
    ts(past$values, end = now, frequency = frequency)
  } else {
    ts(past$values, end = end$period) # a ts cannot hold dates
  }
  list(
    state = state, history = history, horizon = horizon,
    known = known_values(scope, now, frequency), home = home, scope = scope
  )
}

#' The start of a series as a ts. An irregular one has its periods numbered from 1, unless it has a
#' frequency, on which its trend and seasons depend.
#' @noRd
ts_start <- function(timed) if (timed$regular || isTRUE(timed$frequency != 1)) timed$time[1L] else 1

#' @return A list: the fit's last `period`, and its `time` in that ts.
#' @noRd
irregular_end <- function(fit) {
  series <- lapply(Filter(is_series, fit[["series"]]), as_timed)
  if (length(unique(lapply(series, `[[`, "time"))) != 1L) {
    stop_tauline("data", "Forecasts from irregular series need them all to have the same times.")
  }
  if (length(calls_to(attr(fit[["terms"]], "variables"), c("time", "index"))) > 0L) {
    stop_tauline("formula", "An irregular series has no known future `time()`. Use `trend()`.")
  }
  timed <- series[[1L]]
  period <- period_numbers(timed)[match(max(fit[["clock"]]$time), timed$time)]
  list(period = period, time = ts_start(timed) + (period - 1) / timed$frequency %||% 1)
}

#' A variable that runs `horizon` periods further, as a ts if it is numeric
#' @param given `NULL`, or its values after the time `now`, or after its own end if that is sooner.
#' @noRd
extended_series <- function(timed, given, now, horizon) {
  frequency <- timed$frequency %||% 1
  place <- period_numbers(timed)
  values <- some_rows(timed$values, match(seq_len(max(place) + horizon), place))
  last <- min(max(place), round((now - ts_start(timed)) * frequency) + 1)
  rows <- seq_len(min(NROW(given), NROW(values) - last))
  if (is_series(given)) {
    given <- as_timed(given)
    rows <- match((last + 1):NROW(values), periods_from(given, timed))
    given <- given$values
  }
  given <- some_rows(plain_column(given), rows)
  if (is.factor(given)) given <- as.character(given)
  if (is.factor(values)) levels(values) <- union(levels(values), given[!is.na(given)])
  values[row(as.matrix(values)) %in% (last + seq_len(NROW(given)))] <- given
  if (is.numeric(values)) ts(values, ts_start(timed), frequency = frequency) else values
}

known_values <- function(scope, now, frequency) {
  evaluated <- list()
  function(expression, step) {
    label <- deparse1(expression)
    value <- evaluated[[label]] <<- evaluated[[label]] %||% evaluate_series(expression, scope)
    if (!is_timed(value)) {
      return(value)
    }
    row <- round((now - value$time[1L]) * frequency) + step + 1
    value <- if (row >= 1 && row <= length(value$time)) some_rows(value$values, row) else NA
    if (anyNA(value) && step <= 0) {
      stop_tauline(
        "data", "The forecast needs ", listed(label), " in row ", row, " of its series, where ",
        "there is a gap. Fill it, or set `end` so that the fit stops before it."
      )
    }
    if (anyNA(value)) {
      stop_tauline(
        "newdata", "The forecast needs ", listed(label), " at step ", step, ". Give the future ",
        "values of its variables in `newdata`, or shorten `horizon`."
      )
    }
    structure(list(values = value), class = "tauline_timed")
  }
}

uses_state <- function(expression, state) {
  if (!is.call(expression)) {
    return(is.symbol(expression) && as.character(expression) %in% all.vars(state))
  }
  !call_name(expression) %in% c("trend", "season", "harmon", "time", "cycle") &&
    any(vapply(as.list(expression)[-1L], uses_state, NA, state))
}

#' An expression on every path, `step` periods ahead
#' @param paths Matrix with a row for each path and a column for each step taken so far.
#' @noRd
path_values <- function(expression, step, future, paths) {
  is_state <- identical(expression, future$state)
  is_known <- if (is_state) step <= 0 else !uses_state(expression, future$state)
  if (is_known) {
    value <- future$known(expression, step)
    return(if (is_timed(value)) some_rows(value$values, rep(1L, nrow(paths))) else value)
  }
  if (is_state && step <= ncol(paths)) {
    return(paths[, step])
  }
  if (is_state || !is.call(expression)) {
    stop_tauline(
      "formula", "To forecast, the terms may use the response only through lags of ",
      listed(deparse1(future$state)), "."
    )
  }
  path_call(expression, step, future, paths)
}

path_call <- function(expression, step, future, paths) {
  arguments <- as.list(expression)[-1L]
  at <- function(lag) path_values(arguments[[1L]], step - lag, future, paths)
  shift <- path_shifts(at)[[call_name(expression)]]
  if (!is.null(shift)) {
    return(do.call(shift, lapply(arguments[-1L], eval, future$scope$variables, future$home)))
  }
  do.call(eval(expression[[1L]], future$home), lapply(arguments, path_values, step, future, paths))
}

#' @param at Function of a lag.
#' @noRd
path_shifts <- function(at) {
  difference <- function(lag = 1, differences = 1, k = lag) {
    terms <- lapply(0:differences, function(j) (-1)^j * choose(differences, j) * at(j * k))
    Reduce(`+`, terms)
  }
  list(
    L = function(k = 1) side_by_side(lapply(k, at), k), lag = function(k = 1) at(-k),
    d = difference, diff = difference
  )
}
