# Quantiles of counts, by averaged jittering.

#' Quantile regression for counts
#'
#' Machado and Santos Silva's estimator. Adding uniform noise to a count gives a continuous
#' variable whose quantile is modelled as `tau + exp(x'b)`. The coefficients, averaged over the
#' jitters, are on the log scale as in a Poisson model, and the quantile of the count itself is
#' `ceiling(tau + exp(x'b) - 1)`. Exposure enters as `offset(log(exposure))`.
#'
#' Each row's jitters are spread evenly over the unit interval, in an order that is fixed: the fit
#' is the same every time and does not use R's random numbers.
#'
#' @inheritParams rq
#' @param formula Formula whose response holds whole numbers, none negative.
#' @param tau Numeric vector of levels, strictly between 0 and 1.
#' @param jitters Whole number of jittered samples to average over.
#' @param object A fit of `rq_counts()`.
#' @param newdata Data frame of predictors; by default the rows of the fit.
#' @param type String: `"response"` for the quantile of the count, `"link"` for `x'b`.
#' @param interval String: `"none"`, `"confidence"` or `"prediction"`.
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
  b <- jittered_coefficients(weighted_rows(design), tau, jitters)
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

#' @param used A `weighted_rows()`.
#' @return A p x m matrix.
#' @noRd
jittered_coefficients <- function(used, tau, jitters) {
  n <- length(used$y)
  phase <- fixed_uniforms(n)
  # Any floor below the quantile gives the same fit.
  floor <- 1e-5
  over_levels(tau, ncol(used$x), function(level) {
    total <- 0
    for (k in seq_len(jitters)) {
      noise <- phase + k / jitters
      y <- log(pmax.int(used$y + noise - (noise >= 1) - level, floor)) - used$offset %||% 0
      total <- total + native_fit(
        used$x, y, level, used$weights,
        residuals = FALSE, drop = TRUE, start = if (k > 1L) total / (k - 1L),
        crossings = 2 * sqrt(n * ncol(used$x))
      )$coefficients
    }
    total / jitters
  })
}

count_refit <- function(fit) {
  used <- fit_design(fit)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    jittered_coefficients(reweighted(used, multipliers), tau, fit[["jitters"]])
  }
}

#' @export
declared_traits.tauline_counts <- function(fit) {
  new_traits(
    list(sandwich = count_errors, boot = refit_errors),
    refit = count_refit, response = count_response, residuals = NULL, link = count_quantiles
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
  influence <- smooth_influence(design, score, curvature, dependence)
  thin <- tail_finding(tau, design$n, length(design$columns), c(-max(gap), 1 - min(gap)))
  `[[<-`(influence, "findings", c(thin, influence$findings))
}

#' @rdname rq_counts
#' @export
predict.tauline_counts <- function(object, newdata = NULL, type = c("response", "link"),
                                   interval = c("none", "confidence", "prediction"), level = 0.95,
                                   ...) {
  type <- check_choice(type, c("response", "link"))
  interval <- check_choice(interval, c("none", "confidence", "prediction"))
  if (type == "response" && interval == "prediction") {
    return(refitted_interval(object, level, function(fit) predict(fit, newdata, ...)))
  }
  predict.tauline_fit(object, newdata, type, interval, level, ...)
}
