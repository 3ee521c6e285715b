#' Conditional autoregressive value at risk
#'
#' Engle and Manganelli's CAViaR: a quantile of a series that follows its own past and the size of
#' the last change, as volatility does in a GARCH model, but with no assumed distribution.
#'
#' | `form` | The quantile \eqn{q_t} |
#' |---|---|
#' | `"absolute"` | \eqn{a + c \vert y_{t-1} \vert + r q_{t-1}}{a + c abs(y[t-1]) + r q[t-1]} |
#' | `"asymmetric"` | \eqn{a + c_1 \max(y_{t-1}, 0) + c_2 \max(-y_{t-1}, 0) + r q_{t-1}} |
#'
#' The recursion starts at the quantile of the first 300 values. Given the `persistence` \eqn{r},
#' the other coefficients are an exact linear fit. That profile of the loss is scanned at 128 values
#' of \eqn{r} from 0 to \eqn{1 - 1/n}, and refined wherever its slopes leave room for a lower loss,
#' so no starting values are needed.
#'
#' The errors are those of [rq()] on the recursion's gradients, or `se = "boot"`, which reweights
#' the periods. The profile is far from a parabola, so the default intervals and tests come from the
#' profile itself. If the series shows too little clustering, \eqn{r} is not identified and
#' all errors are withheld. `vignette("time-series")` reports their coverage.
#'
#' @param y Numeric vector, or `ts` or `zoo` series, such as daily returns. Values may be missing
#'   at its ends; a gap is an error. An index of weekdays may skip up to a week.
#' @param tau Numeric vector of levels strictly between 0 and 1, which are sorted and made distinct.
#' @param form String: see the table.
#' @param lag As for [rq()]. It is needed only if the model is wrong.
#' @param x,object A fit.
#' @param ... For the plots, graphical arguments such as `main`, or those of
#'   [plot.tauline_estimate()].
#' @return A list of class `"tauline_caviar"` and `"tauline_fit"`, with the methods of an [rq()]
#'   fit. `forecast` holds the quantiles of the period after the last, and `profile` a data frame
#'   for each level, of each `persistence` that was tried and its `loss`.
#'
#'   `predict()` takes as `newdata` the values that follow `y`, and forecasts each from those before
#'   it, with the coefficients as fitted. The last may be `NA`, so
#'   `predict(fit, NA, interval = "confidence")` gives `forecast` with its interval.
#' @references Engle, R. F. and Manganelli, S. (2004). CAViaR: conditional autoregressive value at
#'   risk by regression quantiles. *Journal of Business and Economic Statistics*, 22, 367-381.
#' @seealso [quantile_backtest()], [rq_shortfall()]
#' @examples
#' gain <- 100 * diff(log(EuStockMarkets[, "DAX"]))
#' fit <- rq_caviar(gain[1:1400], tau = 0.05, form = "asymmetric")
#' summary(fit)
#' plot(fit)
#'
#' later <- gain[-(1:1400)]
#' quantile_backtest(later, predict(fit, later), 0.05)
#' @export
rq_caviar <- function(y, tau = 0.05, form = c("absolute", "asymmetric"), lag = NULL) {
  tau <- open_levels(tau)
  form <- check_choice(form, c("absolute", "asymmetric"))
  series <- series_columns(y, "y")
  if (ncol(series$values) != 1L) stop_argument(y, "y", "one series")
  rows <- unbroken_rows(series$values, series$time, "y", 20L)
  design <- frame_design(series_frame(series$values), match.call())
  news <- caviar_news(design$y, form)
  if (qr(news[-length(rows), ])$rank < ncol(news)) {
    stop_tauline(
      "data", "`y` must vary in size", if (form == "asymmetric") " and take both signs",
      ". Give changes, such as `diff(log(price))`."
    )
  }
  found <- solve_caviar(design$y, tau, form)
  b <- found$coefficients
  design$names <- c(colnames(news), "persistence")
  q <- caviar_quantiles(design$y, b, tau, form)
  fit <- new_fit(
    design, b, tau, "tauline_caviar",
    form = form, time = series$time[rows], forecast = setNames(q[nrow(q), ], level_labels(tau)),
    profile = found$profile, fitted = q[-nrow(q), , drop = FALSE]
  )
  with_dependence(fit, lag, FALSE)
}

series_frame <- function(values) {
  formula <- eval(quote(y ~ 1), baseenv())
  model_frame(list(na.action = na.exclude), baseenv(), formula, list2DF(list(y = c(values))))
}

# What each value adds to the next quantile.
caviar_news <- function(y, form) {
  switch(form,
    absolute = cbind("(Intercept)" = 1, size = abs(y)),
    asymmetric = cbind("(Intercept)" = 1, rise = pmax(y, 0), fall = pmax(-y, 0))
  )
}

first_quantile <- function(y, tau) quantile(utils::head(y, 300L), tau, names = FALSE)

solve_caviar <- function(y, tau, form, weights = NULL) {
  news <- caviar_news(y[-length(y)], form)
  found <- lapply_with_progress(tau, label = "fitting", function(level) {
    native_caviar(news, y[-1L], level, first_quantile(y, level), weights[-1L])
  })
  list(
    coefficients = vapply(found, `[[`, numeric(ncol(news) + 1L), "coefficients"),
    profile = lapply(found, function(level) list2DF(level[c("persistence", "loss")]))
  )
}

#' @param y,later Double vectors: the series that was fitted, and any values that follow it.
#' @return Matrix with a column for each level, and a row for each value and the period after.
#' @noRd
caviar_quantiles <- function(y, b, tau, form, later = NULL) {
  p <- nrow(b)
  pushes <- rbind(first_quantile(y, tau), caviar_news(c(y, later), form) %*% b[-p, , drop = FALSE])
  for (k in seq_along(tau)) pushes[, k] <- stats::filter(pushes[, k], b[p, k], "recursive")
  pushes
}

#' @export
declared_traits.tauline_caviar <- function(fit) {
  new_traits(
    list(adaptive = caviar_errors, boot = refit_errors),
    refit = caviar_refit, linear = FALSE, planes = caviar_planes,
    jacobian = function(fit, rows, k) some_rows(caviar_gradients(fit, k, rows$later), rows$periods)
  )
}

caviar_refit <- function(fit) {
  y <- model.frame(fit)$y
  function(multipliers = NULL, tau = fit[["tau"]]) {
    weights <- if (!is.null(multipliers)) as.double(multipliers)
    structure(solve_caviar(y, tau, fit[["form"]], weights)$coefficients, tau = tau)
  }
}

# Coefficients carry their levels, which set the first quantile.
caviar_planes <- function(fit) {
  y <- model.frame(fit)$y
  at <- function(planes, rows) {
    tau <- attr(planes, "tau") %||% fit[["tau"]]
    q <- caviar_quantiles(y, planes, tau, fit[["form"]], rows$later)
    some_rows(q, rows$periods %||% seq_along(y))
  }
  replace(linear_planes(fit), "at", list(at))
}

#' @export
new_design.tauline_caviar <- function(fit, newdata, ...) {
  frame <- model.frame(fit)
  n <- nrow(frame)
  if (is.null(newdata)) {
    return(list(y = frame$y, frame = frame, periods = seq_len(n), na.action = fit[["na.action"]]))
  }
  series <- series_columns(newdata, "newdata")
  if (ncol(series$values) != 1L || nrow(series$values) == 0L) {
    stop_argument(newdata, "newdata", "the values that follow the fitted series")
  }
  time <- fit[["time"]] # row numbers, if a plain vector was fitted
  if (is_series(newdata) && !is.integer(time)) check_follows(time, series$time[1L])
  y <- c(series$values)
  later <- y[-length(y)]
  refuse_gaps(cbind(later), series$time, seq_along(later), "newdata")
  list(y = y, later = later, frame = list2DF(list(y = y)), periods = n + seq_along(y))
}

check_follows <- function(time, first) {
  n <- length(time)
  if (!identical(class(first), class(time)) || first <= time[n] ||
        n %in% skipped_periods(c(time, first))) {
    stop_tauline(
      "newdata", "`newdata` starts at ", format(first), ", but must follow the fitted series, ",
      "which ends at ", format(time[n]), ". Cut it with `window()`."
    )
  }
}

#' @export
predict_by_level.tauline_caviar <- function(fit, design) {
  labelled_values(caviar_planes(fit)$at(coef_by_level(fit), design), fit, design)
}

caviar_chart <- function(fit) {
  time <- fit[["time"]]
  levels <- level_series(rep(fit[["tau"]], each = length(time)))
  new_chart(
    chart_lines(time, model.frame(fit)$y, col = palette_of$data, lwd = 0.6),
    chart_lines(time, fit[["fitted.values"]], series = levels, lwd = 1.2),
    xlab = "Time", ylab = deparse1(fit[["call"]][["y"]], nlines = 1L), legend = "Quantile"
  )
}

#' @rdname rq_caviar
#' @param which `NULL` for the series with its quantiles, or as for [plot.tauline_estimate()].
#' @export
plot.tauline_caviar <- function(x, ..., which = NULL) {
  if (is.null(which)) draw_chart(caviar_chart(x), ...) else NextMethod()
}

#' @rdname rq_caviar
#' @method autoplot tauline_caviar
#' @exportS3Method ggplot2::autoplot tauline_caviar
autoplot.tauline_caviar <- function(object, ..., which = NULL) {
  if (is.null(which)) ggplot_chart(caviar_chart(object), ...) else NextMethod()
}
