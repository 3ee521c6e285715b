# Quantiles of a binary response, by the smoothed maximum score.

#' Quantile regression for a binary response
#'
#' The response is taken to be 1 when a latent variable is positive, and the `tau` quantile of that
#' variable to be `x'b`. So `x'b > 0` exactly where the chance of a 1 exceeds `1 - tau`, whatever
#' the distribution of the errors and however their spread varies. Only the direction of `b` is
#' identified, and it is scaled to unit length; at least one predictor should be continuous.
#'
#' The estimate maximises the smoothed score `sum((y - (1 - tau)) * K(x'b / h))`, where `K` is the
#' integral of the biweight kernel. That is not concave, so Newton's method is run from many starts.
#' The estimate converges more slowly than a probit's, and needs some hundreds of rows. A level is
#' `NA` if the best rule predicts the same outcome for every row. Standard errors come from the
#' weighted bootstrap, with three quarters of the bandwidth.
#'
#' @inheritParams rq_counts
#' @param formula Formula whose response is logical, 0 or 1, or a factor with two levels, of which
#'   the second counts as 1.
#' @param bandwidth Number: `h`, as a multiple of the root mean square of `x'b`. The default is
#'   `2 * n^(-1/5)`.
#' @param starts Whole number of starting points. They are fixed, and do not use R's random numbers.
#' @param object A fit of `rq_binary()`.
#' @param type String: `"response"` for the quantile of the response, 0 or 1; `"link"` for `x'b`.
#' @param ... Passed to [predict.rq()].
#' @return A fit of class `"tauline_binary"`, with the fields of an [rq()] fit and `bandwidth`.
#' @references Horowitz, J. L. (1992). A smoothed maximum score estimator for the binary response
#'   model. *Econometrica*, 60, 505-531.
#'
#'   Kordas, G. (2006). Smoothed binary regression quantiles. *Journal of Applied Econometrics*, 21,
#'   387-407.
#' @examples
#' fit <- rq_binary(eruptions > 4 ~ waiting, c(0.3, 0.5, 0.7), faithful)
#' -coef(fit)[1, ] / coef(fit)[2, ] # the waits at which the chance passes 0.7, 0.5 and 0.3
#' predict(fit, data.frame(waiting = c(60, 75, 90)))
#' @export
rq_binary <- function(formula, tau = 0.5, data, subset, weights, na.action, bandwidth = NULL,
                      starts = 30, contrasts = NULL, cluster = NULL, lag = NULL, counts = FALSE) {
  tau <- open_levels(tau)
  starts <- check_count(starts)
  design <- model_design(match.call(), parent.frame(), response = binary_response)
  problem <- score_problem(weighted_rows(design))
  repeats <- if (check_flag(counts)) total_weight(design) else nrow(problem$x)
  bandwidth <- bandwidth %||% (2 * repeats^-0.2)
  bandwidth <- check_number(bandwidth, 0, open = TRUE)
  b <- over_levels(tau, ncol(design$x), function(level) {
    unit_coefficients(problem, best_direction(problem, level, bandwidth, starts))
  })
  constant <- colSums(!is.na(b)) == 0L
  if (any(constant)) {
    warn_tauline(
      "unidentified", "At tau = ", toString(tau[constant]), " the quantile is the same for every ",
      "row, so its coefficients are NA. Use a level nearer ", round(1 - mean(design$y), 2L), "."
    )
  }
  fit <- new_fit(
    design, b, tau, "tauline_binary",
    bandwidth = bandwidth, starts = starts, fitted = binary_quantiles(design_product(design$x, b)),
    rho = NA
  )
  with_dependence(without_loss(fit), lag, counts)
}

binary_response <- function(frame) {
  if (!is.null(frame_offset(frame))) {
    stop_tauline("formula", "A binary fit has no scale, so it takes no offset. Make it a term.")
  }
  y <- raw_response(frame)
  if (is.factor(y) || is.character(y)) y <- as.integer(factor(y)) - 1L
  if (NCOL(y) != 1L || !setequal(as_numbers(y), 0:1)) {
    stop_tauline(
      "response", "The response ", listed(names(frame)[1L]), " must take exactly two values: 0 ",
      "and 1, FALSE and TRUE, or two levels of a factor. It takes ", length(unique(y)), "."
    )
  }
  as_numbers(y)
}

score_problem <- function(used) {
  free <- free_columns(used$x)
  if (sum(free) < 2L) {
    stop_tauline("formula", "A binary fit needs two or more coefficients, as their scale is fixed.")
  }
  white <- whitened(used$x[, free, drop = FALSE], used$weights)
  c(white, list(y = used$y, weights = unit_weights(used$weights, length(used$y)), free = free))
}

#' @return The whitened unit vector with the highest score.
#' @noRd
best_direction <- function(problem, tau, bandwidth, starts) {
  gain <- problem$weights * (problem$y - (1 - tau))
  n <- length(gain)
  p <- ncol(problem$x)
  # The starts are scattered ever more widely round the linear probability model's direction.
  centre <- drop(crossprod(problem$x, gain))
  centre <- if (any(centre != 0)) centre / sqrt(sum(centre^2)) else rep(1, p)
  spread <- rep(2 * (seq_len(starts) - 1) / (starts * sqrt(p)), each = p)
  directions <- matrix(centre + spread * qnorm(fixed_uniforms(p * starts)), p)
  if (n > 4e4) {
    rows <- ceiling(n * fixed_uniforms(2e4))
    pilot <- bandwidth * (n / length(rows))^0.2
    found <- native_score_climb(problem$x[rows, ], gain[rows], pilot, directions)
    directions <- cbind(centre, found$coefficients[, which.max(found$value)])
  }
  found <- native_score_climb(problem$x, gain, bandwidth, directions)
  best <- found$coefficients[, which.max(found$value)]
  if (prod(range(design_product(problem$x, best))) < 0) best else best * NA
}

unit_coefficients <- function(problem, direction) {
  b <- problem$back %*% direction
  with_aliased(b / sqrt(sum(b^2)), problem$free)
}

binary_refit <- function(fit) {
  problem <- score_problem(fit_design(fit))
  function(multipliers = NULL, tau = fit[["tau"]]) {
    drawn <- reweighted(problem, multipliers)
    starts <- if (is.null(multipliers)) fit[["starts"]] else min(fit[["starts"]], 4L)
    over_levels(tau, length(problem$free), function(level) {
      unit_coefficients(problem, best_direction(drawn, level, fit[["bandwidth"]], starts))
    })
  }
}

binary_quantiles <- function(link, tau) (link > 0) + 0

#' @export
declared_traits.tauline_binary <- function(fit) {
  new_traits(
    list(boot = binary_errors),
    refit = binary_refit, response = binary_response, residuals = NULL, observed = FALSE,
    link = binary_quantiles, notes = function(fit) {
      "The coefficients are scaled to unit length: only their ratios have a meaning."
    }
  )
}

# The draws of a smoothed estimate show none of its bias, and too little of its spread. Those with a
# narrower bandwidth make up for both; the factor was chosen by simulation.
binary_errors <- function(fit, dependence, R = 200L, bsmethod = "wxy", mofn = NULL) {
  fit[["bandwidth"]] <- 0.75 * fit[["bandwidth"]]
  refit_errors(fit, dependence, R, bsmethod, mofn)
}

#' @rdname rq_binary
#' @export
predict.tauline_binary <- function(object, newdata = NULL, type = c("response", "link"),
                                   interval = c("none", "confidence"), ...) {
  type <- check_choice(type, c("response", "link"))
  interval <- check_choice(interval, c("none", "confidence"))
  predict.tauline_fit(object, newdata, type, interval, ...)
}
