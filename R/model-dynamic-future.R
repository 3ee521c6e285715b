# The terms of a dynamic model at future times, on simulated paths.

#' @return A list: `state`, the response without its differences; its `history`; the `horizon`;
#'   and `known(expression, step)`, the value of what does not depend on the paths.
#' @noRd
future_model <- function(fit, horizon, newdata) {
  state <- fit[["recipes"]][[1L]]
  while (call_name(state) %in% c("d", "diff")) state <- state[[2L]]
  clock <- fit[["clock"]]
  now <- if (clock$regular) max(clock$time) else irregular_position(fit)
  frequency <- if (clock$regular) clock$frequency else 1
  home <- terms_scope(fit[["terms"]])
  before <- series_scope(fit[["recipes"]], fit[["series"]], home)
  variables <- Map(
    extended_variable, before$variables, names(before$variables),
    MoreArgs = list(scope = before, horizon = horizon, newdata = check_data(newdata, "newdata"))
  )
  scope <- series_scope(fit[["recipes"]], variables, home)
  past <- timed_variable(state, scope)
  past <- timed_rows(past, which(past$time < now + 0.5 / frequency))
  list(
    state = state, history = ts(past$values, end = now, frequency = frequency), horizon = horizon,
    known = known_values(scope, now, frequency), home = home, scope = scope
  )
}

irregular_position <- function(fit) {
  series <- lapply(Filter(is_series, fit[["series"]]), as_timed)
  if (length(unique(lapply(series, `[[`, "time"))) != 1L) {
    stop_tauline("data", "Forecasts from irregular series need them all to have the same times.")
  }
  period_numbers(series[[1L]])[match(max(fit[["clock"]]$time), series[[1L]]$time)]
}

#' A variable as a ts that runs `horizon` periods further, on `newdata` or on NA
#' @noRd
extended_variable <- function(value, name, scope, horizon, newdata) {
  timed <- on_clock(value, name, scope)
  if (!is_timed(timed)) {
    return(value)
  }
  place <- period_numbers(timed)
  n <- max(place)
  values <- some_rows(timed$values, match(seq_len(n + horizon), place))
  given <- some_rows(plain_column(newdata[[name]]), seq_len(min(NROW(newdata[[name]]), horizon)))
  if (is.factor(given)) given <- as.character(given)
  values[row(as.matrix(values)) %in% (n + seq_len(NROW(given)))] <- given
  if (!is.numeric(values)) {
    return(values)
  }
  if (timed$regular) ts(values, timed$time[1L], frequency = timed$frequency) else ts(values)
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
        "newdata", "The forecast needs ", listed(label), " at ", step, " periods from the end of ",
        "the fit. Give the future values of its variables in `newdata`, or shorten `horizon`."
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
