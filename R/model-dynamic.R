# Quantile regression on time series: the series are lined up, and rq() does the rest.

#' Dynamic quantile regression
#'
#' [rq()] for time series. The variables are lined up by their times, and the formula may use:
#'
#' | Term | Meaning |
#' |---|---|
#' | `L(x, k = 1)` | `x` as it was `k` periods earlier; several `k` give several columns |
#' | `d(x, k = 1)` | `x - L(x, k)` |
#' | `trend(x, scale = TRUE)` | 1, 2, ..., divided by the frequency if `scale` |
#' | `season(x, ref = NULL)` | a factor for the month, quarter or other period of the cycle |
#' | `harmon(x, order = 1)` | cosines and sines of the cycle and its first `order` harmonics |
#'
#' `lag(x, -k)` is `L(x, k)` and `diff(x)` is `d(x)`, for plain vectors too.
#'
#' Series may be `ts` or `zoo` objects. A plain vector takes the times of a series of its length,
#' and if the model has no series its rows are consecutive periods. Regressing a series on its own
#' lags is quantile autoregression, from which [forecast_fan()] simulates the future.
#'
#' A lag never reaches across a gap, whether that is `NA` or a time that the index skips. The times
#' that lack a lag are left out, and `print()` counts them. An index of working days may skip up to
#' a week, and where the times follow no grid at all a lag is the observation before.
#'
#' @inheritParams rq
#' @param formula Formula, which may use the terms above.
#' @param data Data frame, list, or `ts` or `zoo` series with named columns.
#' @param subset,weights Series, or vectors with a value for each time of a series or of the fit.
#' @param start,end The first and last time to fit, as for [window()].
#' @param cluster,lag,counts As for [rq()]. Clusters are lined up like `weights`.
#' @param ... Passed to [rq()].
#' @return An [rq()] fit with the class `"tauline_dynrq"` first, and with `index` and `frequency`.
#'   Its residuals and fitted values are series, and it has methods for [start()], [end()] and
#'   [time()]. `predict()` takes series as `newdata`, and predicts at each time that has its lags;
#'   a trend goes on from the fit's.
#' @references Koenker, R. and Xiao, Z. (2006). Quantile autoregression. *Journal of the American
#'   Statistical Association*, 101, 980-990.
#' @examples
#' deaths <- log10(UKDriverDeaths)
#' fit <- dynrq(deaths ~ L(deaths, c(1, 12)), tau = c(0.1, 0.9), start = c(1975, 1))
#' fit
#' dynrq(d(deaths) ~ season(deaths))
#' @export
dynrq <- function(formula, tau = 0.5, data, subset, weights, na.action, method = "auto",
                  contrasts = NULL, start = NULL, end = NULL, ..., cluster = NULL, lag = NULL,
                  counts = FALSE) {
  call <- match.call()
  if ("model" %in% ...names()) stop_tauline("argument", "`model` is always kept. Leave it out.")
  if ("offset" %in% ...names()) stop_tauline("argument", "Write `offset()` in the formula.")
  data <- if (!missing(data)) series_data(data)
  if (is.data.frame(data) && nrow(data) == 0L) stop_tauline("data", "`data` has no rows.")
  terms <- model_terms(formula, data, parent.frame())
  if (attr(terms, "response") == 0L) raw_response(structure(list(), terms = terms))
  expressions <- as.list(attr(terms, "variables"))[-1L]
  extras <- as.list(call)[intersect(c("subset", "weights"), names(call))]
  refuse_masked_lag(terms)
  scope <- series_scope(c(expressions, extras), data, environment(terms))
  scope$variables <- native_copy(scope$variables)
  terms <- with_constants(terms, expressions, scope$variables, Inf)
  parts <- lapply(expressions, timed_variable, scope)
  predvars <- Map(series_recipe, expressions, list(scope), parts)
  parts <- lapply(shared_times(parts), within_window, start, end)
  frame <- aligned_frame(parts, variable_labels(terms))
  terms <- evaluated_terms(terms)
  by_row <- lapply(extras, function(e) at_times(evaluate_series(e, scope), parts[[1L]]))
  cluster <- cluster_argument(call[["cluster"]], data, environment(terms), parent.frame())
  if (!is.null(cluster)) by_row$cluster <- timed_clusters(cluster, data, scope, parts[[1L]])
  passed <- alist(na.action = na.action, lag = lag, counts = counts)
  fit <- eval(as.call(c(
    quote(rq), alist(terms, tau, frame, method = method, contrasts = contrasts, ...), by_row,
    passed[names(passed) %in% names(call)]
  )))
  if (is.data.frame(fit)) {
    return(fit)
  }
  rows <- match(attr(model.frame(fit), "row.names"), attr(frame, "row.names"))
  clock <- timed_rows(parts[[1L]], rows)
  fit[c("call", "recipes")] <- list(call, predvars)
  as_dynamic(fit, with_values(clock, NULL), scope)
}

#' @return A list of the clusters' codes at the times of `clock`.
#' @noRd
timed_clusters <- function(cluster, data, scope, clock) {
  aligned <- function(ids) {
    if (is_series(ids)) {
      return(at_times(as_timed(ids), clock))
    }
    ids <- coded_cluster(ids)
    at_times(if (length(ids) == length(clock$time)) ids else on_clock(ids, "cluster", scope), clock)
  }
  if (inherits(cluster, "formula")) {
    return(cluster_columns(cluster, function(variables) {
      lapply(eval(variables, data, environment(cluster)), aligned)
    }))
  }
  is_one_series <- is_series(cluster) && NCOL(cluster) == 1L
  lapply(if (is_one_series) list(cluster) else cluster_columns(cluster), aligned)
}

#' @param clock Timed value: the times of the rows that were fitted.
#' @noRd
as_dynamic <- function(fit, clock, scope) {
  fit[c("index", "frequency", "clock", "series")] <- list(
    clock$index %||% clock$time, clock$frequency, clock, scope$variables
  )
  # The times that the lags cost count as omitted, so that clusters can be given for all the data.
  whole <- scope$clocks[[1L]]
  unused <- which(is.na(at_times(with_values(clock, clock$time), whole)))
  fit[["na.action"]] <- if (length(unused) > 0L) structure(unused, class = "omit")
  ours <- startsWith(class(fit), "tauline_")
  theirs <- if (inherits(fit, "rqs")) "dynrqs" else "dynrq"
  structure(fit, class = c("tauline_dynrq", class(fit)[ours], theirs, class(fit)[!ours]))
}

# Writing out the times of a long series would cost more than fitting it.
aligned_frame <- function(parts, labels) {
  n <- length(parts[[1L]]$time)
  rows <- if (n > 1e4) seq_len(n) else time_labels(parts[[1L]])
  structure(
    lapply(parts, `[[`, "values"),
    names = labels, row.names = rows,
    class = "data.frame"
  )
}

# A row beyond the span of a `subset` or of `weights` counts as missing.
at_times <- function(value, clock) {
  if (!is_timed(value)) {
    return(value)
  }
  key <- time_keys(list(value, clock))
  some_rows(value$values, sorted_match(key(clock$time), key(value$time)))
}

within_window <- function(timed, start, end) {
  if (is.null(start) && is.null(end)) {
    return(timed)
  }
  slack <- if (is.null(timed$frequency)) 0 else 1e-5 / timed$frequency
  first <- if (is.null(start)) -Inf else window_time(start, timed, "start")
  last <- if (is.null(end)) Inf else window_time(end, timed, "end")
  rows <- which(timed$time >= first - slack & timed$time <= last + slack)
  if (length(rows) == 0L) {
    stop_tauline("data", "`start` and `end` leave no time. The data span ", span_of(timed), ".")
  }
  timed_rows(timed, rows)
}

window_time <- function(when, timed, name) {
  if (is.character(when) && is.object(timed$index)) {
    when <- tryCatch(replace(timed$index[1L], 1L, when), error = function(e) when)
  }
  if (!is.numeric(unclass(when)) || !length(when) %in% 1:2 || anyNA(when)) {
    stop_argument(when, name, "a time, or a year and a period such as c(1975, 1)")
  }
  when <- as.double(when)
  if (length(when) == 2L) when[1L] + (when[2L] - 1) / timed$frequency %||% 1 else when
}

span_of <- function(timed) {
  paste(time_labels(timed_rows(timed, unique(c(1L, length(timed$time))))), collapse = " to ")
}

#' Values for the rows of a fit, as a series like its response. A ts has NA at the times left out.
#' @noRd
as_series <- function(values, clock) {
  if (!is.null(clock$index)) {
    need_package("zoo", "A zoo series")
    values <- if (is.matrix(values)) `rownames<-`(values, NULL) else unname(values)
    return(zoo::zoo(values, clock$index, frequency = if (clock$regular) clock$frequency))
  }
  place <- round((clock$time - min(clock$time)) * clock$frequency) + 1
  values <- some_rows(values, match(seq_len(max(place)), place))
  ts(values, min(clock$time), frequency = clock$frequency)
}

#' @export
residuals.tauline_dynrq <- function(object, ...) as_series(object[["residuals"]], object[["clock"]])

#' @export
fitted.tauline_dynrq <- function(object, ...) {
  as_series(object[["fitted.values"]], object[["clock"]])
}

#' @export
`$.tauline_dynrq` <- function(x, name) {
  value <- NextMethod()
  is_by_row <- nchar(name) > 2L && any(startsWith(c("residuals", "fitted.values"), name))
  if (is_by_row && !is.null(value)) as_series(value, x[["clock"]]) else value
}

#' @export
start.tauline_dynrq <- function(x, ...) start(residuals(x), ...)

#' @export
end.tauline_dynrq <- function(x, ...) end(residuals(x), ...)

#' @export
time.tauline_dynrq <- function(x, ...) time(residuals(x), ...)

#' @exportS3Method zoo::index
index.tauline_dynrq <- function(x, ...) x[["index"]]

#' @export
print.tauline_dynrq <- function(x, ...) {
  periods <- period_numbers(x[["clock"]])
  gaps <- diff(range(periods)) + 1 - length(periods)
  left_out <- if (gaps > 0) paste(", without", gaps, "of the times between")
  cat("Dynamic quantile regression, ", span_of(x[["clock"]]), left_out, "\n", sep = "")
  NextMethod()
}

# New data either hold the terms themselves, as the model frame does, or the series they come from.
#' @export
new_design.tauline_dynrq <- function(fit, newdata, response = FALSE, ...) {
  used <- if (response) TRUE else -1L
  predvars <- fit[["recipes"]][used]
  labels <- variable_labels(fit[["terms"]])[used]
  holds_terms <- is.data.frame(newdata) && all(labels %in% names(newdata))
  if (!is.null(newdata) && !holds_terms && length(predvars) > 0L) {
    newdata <- aligned_frame(new_series(fit, predvars, newdata), labels)
  }
  new_design.tauline_fit(fit, newdata, response = response, ...)
}

#' @return A list of timed values, one for each of the `predvars`.
#' @noRd
new_series <- function(fit, predvars, newdata) {
  is_constant <- function(v) is.atomic(v) && !is_series(v) && length(v) < nobs(fit)
  home <- list2env(Filter(is_constant, fit[["series"]]), parent = terms_scope(fit[["terms"]]))
  if (NROW(newdata) == 0L) stop_tauline("newdata", "`newdata` has no rows to take lags of.")
  series <- series_data(newdata, "newdata")
  scope <- series_scope(predvars, series, home)
  scope$fitted <- series_scope(fit[["recipes"]], fit[["series"]], parent.env(home))
  parts <- shared_times(withCallingHandlers(
    lapply(predvars, timed_variable, scope),
    simpleError = function(e) stop_if_absent(as.call(c(quote(list), predvars)), series, home)
  ))
  if (is.data.frame(newdata) && !any(vapply(newdata, is_series, NA))) {
    rows <- list(time = seq_len(nrow(newdata)), frequency = 1, regular = TRUE)
    parts <- lapply(parts, function(part) with_values(rows, at_times(part, rows)))
  }
  parts
}
