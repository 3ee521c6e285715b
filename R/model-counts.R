# Quantiles of counts, by jittering.

#' Quantile regression for counts
#'
#' Machado and Santos Silva's estimator. Adding uniform noise to a count gives a continuous
#' variable whose quantile is modelled as `tau + exp(x'b)`. The coefficients are on the log scale as
#' in a Poisson model, and the quantile of the count itself is `ceiling(tau + exp(x'b) - 1)`.
#' Exposure enters as `offset(log(exposure))`.
#'
#' Each row's jitters are spread evenly over the unit interval, and do not use R's random numbers.
#' They are fitted together, since the mean of separate fits is biased where most counts are zero;
#' for large data, in batches whose fits are averaged. `vignette("models")` reports the coverage of
#' the intervals.
#'
#' @inheritParams rq
#' @param formula Formula whose response holds whole numbers, none negative.
#' @param tau Numeric vector of levels, strictly between 0 and 1.
#' @param jitters Whole number of jitters for each row. Under `counts = TRUE`, heavy rows get more.
#' @param object A fit of `rq_counts()`.
#' @param newdata Data frame of predictors; by default the rows of the fit.
#' @param type String: `"response"` for the quantile of the count, `"link"` for `x'b`.
#' @param interval String: `"none"`, `"confidence"`, or `"prediction"` for a new count.
#' @param level Number: the coverage of the interval.
#' @param ... Passed to [predict.rq()].
#' @return A fit of class `"tauline_counts"`, with the fields of an [rq()] fit. Its fitted values
#'   and residuals are on the scale of the counts.
#' @references Machado, J. A. F. and Santos Silva, J. M. C. (2005). Quantiles for counts. *Journal
#'   of the American Statistical Association*, 100, 1226-1237.
#' @examples
#' fit <- rq_counts(breaks ~ wool + tension, c(0.25, 0.75), warpbreaks)
#' summary(fit)
#' predict(fit, data.frame(wool = "A", tension = c("L", "H")))
#' @export
rq_counts <- function(formula, tau = 0.5, data, subset, weights, na.action, jitters = 50,
                      contrasts = NULL, cluster = NULL, lag = NULL, counts = FALSE) {
  tau <- open_levels(tau)
  jitters <- check_count(jitters)
  design <- model_design(match.call(), parent.frame(), response = count_response)
  b <- jittered_solver(weighted_rows(design), jitters, check_flag(counts))(NULL, tau)
  link <- design_product(design$x, b) + design$offset %||% 0
  offset <- design$offset
  design$offset <- NULL
  fit <- new_fit(
    design, b, tau, "tauline_counts",
    jitters = jitters, offset = offset, fitted = count_quantiles(link, tau), rho = NA
  )
  with_dependence(without_loss(fit), lag, counts)
}

count_response <- function(frame) {
  y <- numeric_response(frame)
  if (!all_finite(y, frame_offset(frame))) stop_not_finite(frame)
  bad <- which(y < 0 | y != round(y))[1L]
  if (!is.na(bad)) {
    stop_tauline(
      "response", "The response ", listed(names(frame)[1L]), " must hold counts, but it is ",
      y[bad], " in row ", row_labels(frame)[bad], ". For a rate, add `offset(log(exposure))`."
    )
  }
  y
}

#' @param link Array whose last dimension runs over `tau`.
#' @noRd
count_quantiles <- function(link, tau) {
  ceiling(rep(tau, each = length(link) / length(tau)) + exp(link) - 1) + 0
}

# The values of the design that a batch of jitters may copy.
most_jittered_values <- 1e6

#' @param used A `weighted_rows()`.
#' @return A function of the rows' multipliers and of levels, which gives a p x m matrix.
#' @noRd
jittered_solver <- function(used, jitters, counts) {
  # The noise of c jitters falls as 1 / c, and over m separate rows as 1 / sqrt(m) besides.
  repeats <- (if (counts) used$weights) %||% rep(1, length(used$y))
  wanted <- jitters * pmin(sqrt(repeats), 1000)
  batches <- ceiling(min(sum(wanted) * ncol(used$x) / most_jittered_values, jitters))
  copies <- ceiling(wanted / batches)
  rows <- rep.int(seq_along(copies), copies)
  phase <- fixed_uniforms(length(copies))[rows] + sequence(copies) - 1
  own <- lapply(used[c("x", "y", "offset")], some_rows, rows)
  floor <- 1e-5 # any below the quantile gives the same fit
  function(multipliers, tau) {
    weights <- times_weights(used$weights, multipliers)
    if (!is.null(weights)) weights <- (weights / copies)[rows]
    over_levels(tau, ncol(own$x), function(level) {
      total <- 0
      for (k in seq_len(batches)) {
        noise <- ((phase + k / batches) / copies[rows]) %% 1
        y <- log(pmax.int(own$y + noise - level, floor)) - own$offset %||% 0
        total <- total + native_fit(
          own$x, y, level, weights,
          residuals = FALSE, drop = TRUE, start = if (k > 1L) total / (k - 1L),
          crossings = 2 * sqrt(length(own$x))
        )$coefficients
      }
      total / batches
    })
  }
}

#' @export
declared_traits.tauline_counts <- function(fit) {
  refit <- function(fit) {
    solve <- jittered_solver(fit_design(fit), fit[["jitters"]], has_counts(fit))
    function(multipliers = NULL, tau = fit[["tau"]]) structure(solve(multipliers, tau), tau = tau)
  }
  # The planes that bound a new count carry their levels, and are read as counts.
  at <- function(planes, rows) {
    link <- rows_product(rows$x, planes) + rows$offset %||% 0
    if (is.null(attr(planes, "tau"))) link else count_quantiles(link, attr(planes, "tau"))
  }
  new_traits(
    list(sandwich = count_errors, boot = refit_errors), refit,
    response = count_response, residuals = NULL, link = count_quantiles,
    planes = function(fit) replace(linear_planes(fit), "at", list(at))
  )
}

count_errors <- function(fit, dependence) {
  used <- fit_design(fit)
  design <- whitened_rows(used$x, is_estimated(fit), used$weights, dependence)
  list(label = "averaged-jitter sandwich", influence = function(k) {
    count_influence(fit, k, used, design, dependence)
  })
}

# Over the jitters, a row's score averages to tau less the share of its unit interval that lies
# below the quantile. Its curvature is that share's slope, smoothed over a window.
count_influence <- function(fit, k, used, design, dependence) {
  tau <- fit[["tau"]][k]
  growth <- exp(drop(design_product(used$x, coef_by_level(fit)[, k])) + used$offset %||% 0)
  gap <- tau + growth - used$y
  share <- function(gap) pmin(pmax(gap, 0), 1)
  unit <- sqrt(growth + 0.25)
  step <- min(level_bandwidth(tau, design$size), 0.9 * min(tau, 1 - tau))
  reach <- diff(weighted_quantile((0.5 - gap) / unit, tau + c(-step, step), design$mass)) / 2
  window <- pmin(pmax(reach * unit, step), growth)
  below <- share(gap)
  # What is left of the jitter's own variance after averaging.
  jitter <- pmin(below * (1 - below), 1 / (6 * fit[["jitters"]])) / fit[["jitters"]]
  score <- sign(tau - below) * sqrt((tau - below)^2 + jitter)
  curvature <- growth * (share(gap + window) - share(gap - window)) / (2 * window)
  score <- score * allowance_for_window(design, curvature)
  influence <- smooth_influence(design, score, curvature, dependence)
  thin <- tail_finding(tau, design$n, length(design$columns), c(-max(gap), 1 - min(gap)))
  zeros <- invert_curvature(design, as.double(used$y > 0))$flat
  influence$findings <- c(thin, if (length(zeros) > 0L) {
    note <- "No standard error for {terms}: the counts there are all zero, which has no logarithm."
    new_finding(note, "intervals", TRUE, zeros, 1e-10)
  } else {
    influence$findings
  })
  influence
}

# The curvature rests on the m rows in the window. In one direction its relative variance is p / m
# for p cells, and 3 / m for normal predictors. The error's square then has 1 / df of twice that,
# and Student's 97.5% point exceeds the normal one by the share 1.21 / df.
allowance_for_window <- function(design, curvature) {
  m <- sum(times(curvature, design$mass))^2 / sum(times(curvature^2, design$squares))
  1 + 1.21 * 2 * min(length(design$columns), 3) / max(m, 1, na.rm = TRUE)
}

#' @rdname rq_counts
#' @export
predict.tauline_counts <- function(object, newdata = NULL, type = c("response", "link"),
                                   interval = c("none", "confidence", "prediction"), level = 0.95,
                                   ...) {
  type <- check_choice(type, c("response", "link"))
  interval <- check_choice(interval, c("none", "confidence", "prediction"))
  if (interval != "prediction") {
    return(predict.tauline_fit(object, newdata, type, interval, level, ...))
  }
  check_linked_request(isTRUE(list(...)[["se.fit"]]), FALSE)
  if (type == "link") stop_argument(type, "type", "\"response\" for the interval of a new count")
  found <- predict.tauline_fit(object, newdata, "link", interval, level, ...)
  is_fit <- slice.index(found, 2L) == 1L
  pmax(replace(found, is_fit, count_quantiles(found[is_fit], object[["tau"]])), 0)
}
