#' Convolution-smoothed quantile regression
#'
#' The fitter behind `rq(method = "conquer")`. It minimises the check loss convolved with a kernel
#' of width `h` (Fernandes, Guerre and Horta 2021), and gives the estimate of the conquer package.
#' That estimate is unique, and a little less variable than the exact fit, at the price of a bias
#' that grows with `h`. It is not needed for speed: the default method of [rq()] is faster.
#'
#' The minimum is found by conjugate gradients from the exact fit, or by Newton's method if `x` is
#' sparse or they stall. `h` is in the units of `y`, and its default suits errors with a spread of
#' about 1. If nine in ten of the exact fit's residuals span less than twice that default, it would
#' bias the fit badly, so it is scaled down to their spread.
#'
#' `summary()` uses the multiplier bootstrap, with the options of any `se = "boot"`.
#' `se = "conquer"` gives its percentile intervals, in quantreg's layout.
#'
#' @inheritParams rq.fit
#' @param x Numeric matrix, dense or sparse, with a column of ones if you want an intercept.
#' @param tau Number from 0 to 1: the level. [rq()] takes several.
#' @param kernel String: `"Gaussian"`, `"logistic"`, `"uniform"`, `"parabolic"` or `"triangular"`.
#' @param h Number: the bandwidth. 0 means `max(((p + log(n)) / n)^0.4, 0.05)` for `p` slopes.
#' @param tol Number: stop when the next step would move the plane by less than this share of `h`.
#' @param iteMax Whole number: the most steps. Reaching it is an error.
#' @param ci Flag: add intervals from the multiplier bootstrap?
#' @param alpha Number: one less their coverage.
#' @param B Whole number: their replicates, drawn from R's random stream.
#' @return A list with `coefficients` (`NA` where aliased), `residuals`, `fitted.values`, `tau`,
#'   `kernel`, `bandwidth`, `tol` and `nit`, the number of steps. With `ci`, also the percentile,
#'   pivotal and normal intervals `perCI`, `pivCI` and `normCI`.
#' @references Fernandes, M., Guerre, E. and Horta, E. (2021). Smoothing quantile regressions.
#'   *Journal of Business and Economic Statistics*, 39, 338-357.
#' @examples
#' fit <- rq(mpg ~ wt, tau = 0.75, data = mtcars, method = "conquer", h = 1)
#' summary(fit)
#' rq.fit.conquer(cbind(1, mtcars$wt), mtcars$mpg, 0.75, h = 1, ci = TRUE)$perCI
#' @export
rq.fit.conquer <- function(x, y, tau = 0.5, kernel = "Gaussian", h = 0, tol = 1e-4, iteMax = 5000,
                           ci = FALSE, alpha = 0.05, B = 200, weights = NULL) {
  x <- check_features(x)
  design <- list(
    x = x, y = check_response_vector(y, nrow(x)), weights = check_weights(weights, nrow(x))
  )
  tau <- single_level(inner_levels(tau))
  if (!check_flag(ci)) {
    unused <- list(alpha = if (!missing(alpha)) alpha, B = if (!missing(B)) B)
    warn_idle(unused, "it applies only with `ci = TRUE`")
  }
  exact <- withCallingHandlers(
    exact_start(design, tau),
    tauline_error_not_finite = function(e) stop_not_finite_entry(design[c("y", "x")])
  )
  settings <- list(
    kernel = check_kernel(kernel), h = smoothing_bandwidth(check_number(h, 0), design, exact),
    tol = check_number(tol, 1e-12), iteMax = check_count(iteMax)
  )
  found <- smooth_from(exact$coefficients, design, tau, design$weights, settings)
  fit <- list(
    coefficients = setNames(c(found$coefficients), colnames(x)), residuals = found$residuals,
    fitted.values = design$y - found$residuals, tau = tau, kernel = settings$kernel,
    bandwidth = settings$h, tol = settings$tol, nit = found$iterations, class = "tauline_conquer"
  )
  if (ci) c(fit, smoothed_intervals(fit, design, settings, alpha, B)) else fit
}

exact_start <- function(design, tau) {
  if (!isS4(design$x)) {
    return(native_fit(design$x, design$y, tau, design$weights, drop = TRUE))
  }
  found <- rq.fit.sfn(design$x, design$y, tau, weights = design$weights)
  list(coefficients = c(found$coefficients), residuals = c(found$residuals))
}

check_kernel <- function(kernel) {
  if (is_string(kernel) && startsWith(kernel, "g")) substr(kernel, 1L, 1L) <- "G"
  check_choice(kernel, smoothing_kernels)
}

#' @param exact Result of `exact_start()`.
#' @noRd
smoothing_bandwidth <- function(h, design, exact) {
  if (h > 0) {
    return(h)
  }
  n <- rows_with_weight(design)
  h <- max(((sum(!is.na(exact$coefficients)) - 1 + log(n)) / n)^0.4, 0.05)
  ends <- weighted_quantile(exact$residuals, c(0.05, 0.95), design$weights)
  spread <- ends[2L] - ends[1L]
  if (spread >= 2 * h) {
    return(h)
  }
  # The rule is meant for standard normal errors, and would swamp these.
  h * min(max(spread / diff(qnorm(c(0.05, 0.95))), 1e-9 * typical_size(design$y), 1e-100), 1)
}

#' The smoothed fit on the columns whose `start` is not `NA`
#' @return As `native_smoothed()`, with `NA` coefficients for the others.
#' @noRd
smooth_from <- function(start, design, tau, weights, settings, gradient_steps = 60L) {
  used <- !is.na(start)
  if (!any(used)) stop_tauline("rank", "Every column of `x` is zero, so there is nothing to fit.")
  if (!all(used)) design$x <- design$x[, used, drop = FALSE]
  count <- ncol(weights) %||% 1L
  found <- if (isS4(design$x)) {
    list(
      coefficients = matrix(start[used], sum(used), count), iterations = integer(count),
      converged = integer(count)
    )
  } else {
    steps <- min(gradient_steps, settings$iteMax)
    native_smoothed(design$x, design$y, tau, weights, unname(start[used]), settings, steps)
  }
  for (k in which(found$converged == 0L)) {
    design$weights <- if (is.matrix(weights)) weights[, k] else weights
    steps <- settings$iteMax - found$iterations[k]
    last <- newton_fit(design, found$coefficients[, k], smoothed_loss(tau, settings), steps)
    if (is.null(last)) stop_not_smoothed(settings)
    found$coefficients[, k] <- last$coefficients
    found$iterations[k] <- found$iterations[k] + last$iterations
    found$residuals <- matrix(last$residuals)
  }
  if (!all(used)) found$coefficients <- with_aliased(found$coefficients, used)
  found
}

stop_not_smoothed <- function(settings) {
  stop_tauline(
    "convergence", "The smoothed fit did not converge in `iteMax` = ", settings$iteMax,
    " steps. Raise `iteMax`, `tol` or `h`, or use the default method."
  )
}

#' The loss as `newton_fit()` takes it. Rows far from the plane are lent a little curvature.
#' @noRd
smoothed_loss <- function(tau, settings) {
  h <- settings$h
  score <- function(r) native_smoothed_scores(r, tau, settings)
  list(
    score = score, precision = function(r) settings$tol * h,
    curvature = function(r) pmax(500 * (score(r + h / 1000) - score(r - h / 1000)), 1e-10) / h
  )
}

#' The multiplier bootstrap, in batches that the threads share
#' @return A B x p matrix.
#' @noRd
smoothed_draws <- function(estimate, design, tau, settings, B) {
  together <- function(multipliers) {
    smooth_from(estimate, design, tau, times(multipliers, design$weights), settings)$coefficients
  }
  scheme <- new_scheme("wxy", length(design$y), check_count(B, 2L))
  refit_replicates(structure(list(), together = together), scheme)
}

percentile_ends <- function(draws, alpha) {
  t(apply(draws, 2L, quantile, c(alpha / 2, 1 - alpha / 2), na.rm = TRUE))
}

smoothed_intervals <- function(fit, design, settings, alpha, B) {
  alpha <- check_number(alpha, 0, 1, open = TRUE)
  estimate <- fit$coefficients
  draws <- `colnames<-`(smoothed_draws(estimate, design, fit$tau, settings, B), names(estimate))
  percentile <- percentile_ends(draws, alpha)
  margins <- outer(apply(draws, 2L, sd), qnorm(c(alpha / 2, 1 - alpha / 2)))
  lapply(
    list(perCI = percentile, pivCI = 2 * estimate - percentile[, 2:1], normCI = estimate + margins),
    function(ends) matrix(ends, ncol = 2L, dimnames = dimnames(percentile))
  )
}

#' @param k Integer: one of the fit's levels.
#' @noRd
smoothing_settings <- function(fit, k) {
  list(kernel = fit[["kernel"]], h = fit[["bandwidth"]][k], tol = fit[["tol"]][k], iteMax = 5000L)
}

conquer_refit <- function(fit) {
  design <- fit_design(fit)
  batched(function(multipliers, tau = fit[["tau"]]) {
    weights <- times(multipliers, design$weights)
    do.call(rbind, lapply(tau, function(level) {
      k <- which.min(abs(fit[["tau"]] - level))
      smoothed <- function(start, weights) {
        smooth_from(start, design, level, weights, smoothing_settings(fit, k))$coefficients
      }
      if (level == fit[["tau"]][k] && min(multipliers) > 0) {
        return(smoothed(coef_by_level(fit)[, k], weights))
      }
      # A resample without some rows can lose rank, which the exact fit finds out.
      do.call(cbind, lapply(seq_len(ncol(weights)), function(draw) {
        w <- weights[, draw]
        smoothed(c(native_fit(design$x, design$y, level, w, residuals = FALSE)$coefficients), w)
      }))
    }))
  }, fit)
}

percentile_errors <- function(fit, dependence, alpha = 0.05, B = 200) {
  alpha <- check_number(alpha, 0, 1, open = TRUE)
  ends <- percentile_ends(refit_errors(fit, dependence, check_count(B, 2L))$draws, alpha)
  b <- coef_by_level(fit)
  tables <- lapply(seq_len(ncol(b)), function(k) {
    table <- cbind(b[, k], ends[level_span(k, nrow(b)), , drop = FALSE])
    `colnames<-`(table, c("coefficients", "lower bd", "upper bd"))
  })
  list(
    label = "percentiles of the multiplier bootstrap", tables = tables,
    bounds = c("lower bd", "upper bd"), level = 1 - alpha
  )
}

#' @export
declared_traits.tauline_conquer <- function(fit) {
  new_traits(
    list(boot = conquer_errors, conquer = percentile_errors),
    refit = conquer_refit, notes = function(fit) {
      paste0(
        "The loss is smoothed by a ", fit[["kernel"]], " kernel of bandwidth ",
        signif(fit[["bandwidth"]][1L], 3L), "."
      )
    }
  )
}

# `B` is quantreg's name for the replicates here.
conquer_errors <- function(fit, dependence, R = B, B = 200, bsmethod = "wxy", mofn = NULL) {
  refit_errors(fit, dependence, R, bsmethod, mofn)
}
