# Forecasts from a quantile autoregression, by simulation.

#' Forecast fan of a quantile autoregression
#'
#' Simulates a [dynrq()] model forward from the last time of its fit. At each step every path draws
#' a level at random and takes the fitted quantile at that level, given its own past. So the fan
#' follows any skewness or changing spread in the model. The model is refitted at 200 levels for
#' this, whatever its own `tau`. The fan does not include the error in the coefficients.
#'
#' If the response is a difference such as `d(log(y))`, the paths are those of `log(y)`. The draws
#' follow [set.seed()].
#'
#' @param object A fit of [dynrq()], whose terms use the response only through its lags.
#' @param horizon Whole number of periods ahead.
#' @param tau Numeric vector: the levels of the fan.
#' @param nsim Whole number of paths.
#' @param newdata Data frame or list with the next values of the model's other variables, one row
#'   a period. Trends and seasons need none.
#' @param seed `NULL`, or a number for [set.seed()].
#' @param x A fan.
#' @param history Whole number: how many past periods to draw.
#' @param ... For the plots, graphical arguments such as `main` and `ylab`.
#' @return `forecast_fan()` gives a list of class `"tauline_fan"`: `quantiles` and `paths`, which
#'   are `ts` matrices with a row for each period, `tau` and `history`. `simulate()` gives the
#'   paths.
#' @examples
#' z <- log(lynx)
#' fan <- forecast_fan(dynrq(z ~ L(z, 1:2)), horizon = 12)
#' fan
#' plot(fan)
#' @export
forecast_fan <- function(object, horizon = 12, tau = c(0.05, 0.25, 0.5, 0.75, 0.95), nsim = 5000,
                         newdata = NULL) {
  if (!inherits(object, "tauline_dynrq")) stop_argument(object, "object", "a fit of `dynrq()`")
  tau <- open_levels(tau)
  future <- future_model(object, check_count(horizon), newdata)
  paths <- simulate_paths(object, future, check_count(nsim))
  quantiles <- matrix(apply(paths, 1L, weighted_quantile, tau), ncol = length(tau), byrow = TRUE)
  labels <- level_labels(tau)
  structure(class = "tauline_fan", list(
    quantiles = ts(quantiles, tsp(paths)[1L], frequency = frequency(paths), names = labels),
    paths = paths, tau = tau, history = future$history, label = deparse1(future$state)
  ))
}

#' @rdname forecast_fan
#' @export
simulate.tauline_dynrq <- function(object, nsim = 1, seed = NULL, horizon = 12, newdata = NULL,
                                   ...) {
  warn_dots(...)
  future <- future_model(object, check_count(horizon), newdata)
  paths <- function() {
    if (!is.null(seed)) set.seed(check_number(seed))
    simulate_paths(object, future, check_count(nsim))
  }
  if (is.null(seed)) paths() else with_private_stream(paths())
}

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
  times <- lapply(Filter(is_series, fit[["series"]]), function(x) as_timed(x)$time)
  if (length(unique(times)) != 1L) {
    stop_tauline("data", "Forecasts from irregular series need them all to have the same times.")
  }
  match(max(fit[["clock"]]$time), times[[1L]])
}

#' A variable as a ts that runs `horizon` periods further, on `newdata` or on NA
#' @noRd
extended_variable <- function(value, name, scope, horizon, newdata) {
  timed <- on_clock(value, name, scope)
  if (!is_timed(timed)) {
    return(value)
  }
  n <- length(timed$time)
  values <- some_rows(timed$values, c(seq_len(n), rep(NA, horizon)))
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

simulate_paths <- function(fit, future, nsim) {
  b <- refitter(fit)(tau = (1:200 - 0.5) / 200)
  b[is.na(b)] <- 0
  labels <- variable_labels(fit[["terms"]])[-1L]
  paths <- matrix(0, nsim, future$horizon) # whole, so that too many fail at once
  for (step in seq_len(future$horizon)) {
    so_far <- paths[, seq_len(step), drop = FALSE]
    before <- so_far[, -step, drop = FALSE]
    columns <- lapply(fit[["recipes"]][-1L], path_values, step, future, before)
    frame <- structure(columns, names = labels, row.names = seq_len(nsim), class = "data.frame")
    design <- new_design(fit, frame)
    drawn <- t(b)[sample.int(ncol(b), nsim, replace = TRUE), , drop = FALSE]
    response <- rowSums(design$x * drawn) + design$offset %||% 0
    # The response is the new state plus what differencing takes from the past.
    from_past <- path_values(fit[["recipes"]][[1L]], step, future, so_far)
    paths[, step] <- response - from_past
  }
  if (!all_finite(paths)) {
    stop_tauline("not_finite", "Some paths explode or leave the model's domain. Shorten `horizon`.")
  }
  frequency <- frequency(future$history)
  first <- tsp(future$history)[2L] + 1 / frequency
  ts(t(paths), first, frequency = frequency, names = paste0("sim_", seq_len(nsim)))
}

#' @export
print.tauline_fan <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  cat("Forecast quantiles of ", x$label, ", from ", ncol(x$paths), " simulated paths:\n", sep = "")
  table <- plain_column(x$quantiles)
  rownames(table) <- time_labels(as_timed(x$quantiles))
  print(table, digits = digits, ...)
  invisible(x)
}

fan_chart <- function(fan, history) {
  past <- as_timed(fan$history)
  shown <- check_count(history %||% max(3L * nrow(fan$paths), 20L))
  past <- timed_rows(past, utils::tail(seq_along(past$time), shown))
  last <- length(past$time)
  time <- c(past$time[last], time(fan$quantiles))
  values <- rbind(past$values[last], plain_column(fan$quantiles))
  m <- length(fan$tau)
  outer <- seq_len(m %/% 2L)
  new_chart(
    chart_band(time, values[, outer], values[, m + 1L - outer], group = c(col(values)[, outer])),
    chart_lines(past$time, past$values, col = palette_of$data),
    chart_lines(time, values, series = level_series(rep(fan$tau, each = length(time))), lwd = 1.2),
    xlab = "Time", ylab = fan$label, legend = "Quantile"
  )
}

#' @rdname forecast_fan
#' @export
plot.tauline_fan <- function(x, history = NULL, ...) draw_chart(fan_chart(x, history), ...)

#' @exportS3Method ggplot2::autoplot
autoplot.tauline_fan <- function(object, history = NULL, ...) {
  ggplot_chart(fan_chart(object, history), ...)
}
