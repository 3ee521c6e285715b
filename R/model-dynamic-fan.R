# Forecasts from a quantile autoregression, by simulation.

#' Forecast fan of a quantile autoregression
#'
#' Simulates a [dynrq()] model forward from the last time of its fit. At each step every path draws
#' a level at random and takes the fitted quantile at that level, given its own past. So the fan
#' follows any skewness or changing spread in the model. The model is refitted at 200 to 2,000
#' levels for this, closest together in the tails, whatever its own `tau`.
#'
#' One step ahead, and for as long as the terms are known, the fan is the model's prediction at each
#' level, put in order if levels cross. After that it is the quantile of all the paths' conditional
#' distributions together, which varies much less with the draws than that of the paths. The fan
#' does not include the error in the coefficients, and knows no shock beyond those in the data.
#'
#' If the response is a difference such as `d(log(y))`, the paths are those of `log(y)`. The draws
#' follow [set.seed()].
#'
#' @param object A fit of [dynrq()], whose terms use the response only through its lags.
#' @param horizon Whole number of periods ahead.
#' @param tau Numeric vector: the levels of the fan.
#' @param nsim Whole number of paths. For a fan the default puts 250 beyond its outermost level,
#'   with at least 5,000 and at most 500,000 in all.
#' @param newdata Data frame or list with the values of the model's other variables after the last
#'   time of the fit, one row a period; series are lined up by their times. They replace any later
#'   values in the fit's own data. Trends and seasons need none.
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
forecast_fan <- function(object, horizon = 12, tau = c(0.05, 0.25, 0.5, 0.75, 0.95), nsim = NULL,
                         newdata = NULL) {
  if (!inherits(object, "tauline_dynrq")) stop_argument(object, "object", "a fit of `dynrq()`")
  tau <- open_levels(tau)
  future <- future_model(object, check_count(horizon), newdata)
  nsim <- nsim %||% min(max(round(250 / min(tau, 1 - tau)), 5000), 5e5)
  found <- simulate_paths(object, future, check_count(nsim), tau)
  paths <- found$paths
  labels <- level_labels(tau)
  structure(class = "tauline_fan", list(
    quantiles = ts(found$quantiles, tsp(paths)[1L], frequency = frequency(paths), names = labels),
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
    simulate_paths(object, future, check_count(nsim))$paths
  }
  if (is.null(seed)) paths() else with_private_stream(paths())
}

#' The model at all levels, in cells that are about 0.4 standard errors of a level wide
#' @return A list: the cells' `edges`, and the coefficients `b` at their middles.
#' @noRd
process_cells <- function(fit) {
  count <- min(max(ceiling(8 * sqrt(nobs(fit))), 200), 2000)
  level_at <- function(place) sinpi(place / count / 2)^2
  b <- refitter(fit)(tau = level_at(seq_len(count) - 0.5))
  list(edges = level_at(0:count), b = replace(b, is.na(b), 0))
}

# Optima need not be unique, so the levels that were fitted keep their coefficients.
fan_coefficients <- function(fit, tau) {
  b <- refitter(fit)(tau = tau)
  own <- match(round(tau, 9L), round(fit[["tau"]], 9L), 0L)
  b[, own > 0L] <- coef_by_level(fit)[, own]
  replace(b, is.na(b), 0)
}

#' @param tau `NULL` for independent paths. Or the levels of a fan, for which each step's draws are
#'   spread evenly over the levels.
#' @return A list: the `paths`, and the fan's `quantiles`.
#' @noRd
simulate_paths <- function(fit, future, nsim, tau = NULL) {
  cells <- process_cells(fit)
  asked <- if (!is.null(tau)) fan_coefficients(fit, tau)
  labels <- variable_labels(fit[["terms"]])[-1L]
  paths <- matrix(0, nsim, future$horizon) # whole, so that too many fail at once
  quantiles <- matrix(0, future$horizon, length(tau))
  for (step in seq_len(future$horizon)) {
    so_far <- paths[, seq_len(step), drop = FALSE]
    before <- so_far[, -step, drop = FALSE]
    columns <- lapply(fit[["recipes"]][-1L], path_values, step, future, before)
    frame <- structure(columns, names = labels, row.names = seq_len(nsim), class = "data.frame")
    design <- new_design(fit, frame)
    # The response is the new state plus what differencing takes from the past.
    shift <- (design$offset %||% 0) - path_values(fit[["recipes"]][[1L]], step, future, so_far)
    level <- if (is.null(tau)) runif(nsim) else (sample.int(nsim) - runif(nsim)) / nsim
    drawn <- t(cells$b)[findInterval(level, cells$edges, all.inside = TRUE), , drop = FALSE]
    paths[, step] <- rowSums(design$x * drawn) + shift
    if (!all_finite(paths[, step])) {
      stop_tauline("not_finite", "Paths explode or leave the model's domain. Shorten `horizon`.")
    }
    if (is.null(tau)) next
    quantiles[step, ] <- step_quantiles(cbind(design$x, shift), cells, asked, tau)
  }
  frequency <- frequency(future$history)
  first <- tsp(future$history)[2L] + 1 / frequency
  paths <- ts(t(paths), first, frequency = frequency, names = paste0("sim_", seq_len(nsim)))
  list(paths = paths, quantiles = quantiles)
}

#' The quantiles of the next value, over all paths and all levels
#'
#' To bound the work, the paths are dealt into groups that each take every so many of the cells.
#' @param x Matrix with a row for each path: its columns, and last what is added to their product.
#' @param asked Matrix: the coefficients at the levels `tau`.
#' @noRd
step_quantiles <- function(x, cells, asked, tau) {
  if (all(t(x) == x[1L, ])) {
    return(sort(x[1L, ] %*% rbind(asked, 1)))
  }
  b <- rbind(cells$b, 1)
  groups <- min(ceiling(nrow(x) / 1e6 * ncol(b)), ncol(b))
  parts <- lapply(seq_len(groups), function(group) {
    rows <- seq.int(group, nrow(x), groups)
    own <- seq.int(group, ncol(b), groups)
    list(
      design_product(some_rows(x, rows), b[, own, drop = FALSE]),
      rep(diff(cells$edges)[own] / length(rows), each = length(rows))
    )
  })
  weighted_quantile(unlist(lapply(parts, `[[`, 1L)), tau, unlist(lapply(parts, `[[`, 2L)))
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
