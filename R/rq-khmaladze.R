# Tests that covariates only shift, or shift and scale, the response (Koenker and Xiao 2002).

#' Do the covariates only shift the response, or shift and scale it?
#'
#' Under a location shift the slopes are the same at all levels. Under a location-scale shift each
#' is a linear function of the intercept. `rqProcess()` gives the standardised departures from such
#' a null over a grid of levels. `KhmaladzeTest()` removes from them the effect of having estimated
#' the null, by Khmaladze's martingale transformation, and tests their largest excursion.
#'
#' The statistic is the largest sum of absolute changes in the transformed process since the first
#' level within `trim`, over the square root of the range of those levels. In the limit the process
#' is a Brownian motion, but not on a finite grid with an estimated score function. So the p-values
#' come from putting simulated Brownian bridges through every step of the statistic. They have a
#' fixed seed of their own: the result is the same on every call. The rows must be independent.
#'
#' `rqProcess()` gives quantreg's `vhat`. `Vhat` and the statistics differ from quantreg's, which
#' change with the units of the data.
#'
#' @section Measurements:
#' In 200 samples of 300 rows with normal errors and the default levels, at a nominal 5 percent
#' (`bench/resampling.R khmaladze`), the joint test rejected a true location shift in 3.5 percent
#' and a true location-scale shift in 0.5. Where the spread tripled over one covariate's range, it
#' rejected a location shift in 86 percent.
#'
#' @param formula A model formula with an intercept.
#' @param data A data frame.
#' @param taus Numeric vector: at least six levels strictly between 0 and 1.
#' @param nullH String: `"location"` or `"location-scale"`.
#' @param trim Two levels, or one to trim from both ends: the range that the statistic covers.
#'   Levels outside it are left out if the tail is too thin to give standard errors there.
#' @param h Number: the pilot bandwidth of [akj()] for the errors' score function, in standard
#'   deviations of the fitted quantiles.
#' @param se String: the standard errors that standardise the process; see [summary.rq()]. `NULL`
#'   takes the default. With `"nid"` or `"ker"` the test rejects too often in small samples.
#' @param ... Options of `se`. For `plot()` and `autoplot()`, graphical settings.
#' @param R Whole number: how many processes to simulate.
#' @param x,object A result of `KhmaladzeTest()`.
#' @return `KhmaladzeTest()` gives a list: `nullH`; `Tn` and `pvalue`, for all slopes jointly; `THn`
#'   and `pvalues`, for each slope; `taus`; and the process before and after the transformation,
#'   `Vhat` and `Vtil`, with a row for each level.
#'
#'   `rqProcess()` gives a list: `taus`; `qtaus`, the fitted quantiles at the mean of the
#'   covariates; `Vhat` and `vhat`, the departures standardised jointly and singly, with a column
#'   for each level; and `n`.
#' @references
#' Koenker and Xiao (2002). Inference on the quantile regression process. *Econometrica* 70,
#' 1583-1612.
#' @examples
#' data(engel)
#' test <- KhmaladzeTest(foodexp ~ income, engel, taus = 2:18 / 20)
#' test
#' plot(test)
#' KhmaladzeTest(foodexp ~ income, engel, taus = 2:18 / 20, nullH = "location-scale")
#' rqProcess(foodexp ~ income, engel, taus = 1:9 / 10)$vhat
#' @export
KhmaladzeTest <- function(formula, data = NULL, taus = 1:99 / 100, nullH = "location",
                          trim = c(0.05, 0.95), h = 1, ..., se = NULL, R = 999) {
  range <- check_trim(trim)
  h <- check_number(h, 0, open = TRUE)
  R <- check_count(R)
  if (any(c("cluster", "lag") %in% ...names()) || is_survey_design(data)) {
    stop_tauline("cluster", "This test needs independent rows. Use `anova()` for dependent ones.")
  }
  process <- null_process(formula, data, taus, nullH, range, se, ...)
  taus <- process$taus
  inside <- which(is_within(taus, range))
  if (length(inside) < 2L) stop_argument(trim, "trim", "a range that holds at least two of `taus`")
  transform <- martingale_transform(process, h)
  span <- diff(taus[range(inside)])
  changes <- sweep(transform[inside, ], 2L, transform[inside[1L], ]) / sqrt(span)
  observed <- excursions(process, changes, process$departures)[, 1L]
  simulated <- excursions(process, changes, simulated_departures(process, R))
  pvalues <- (1 + rowSums(simulated >= observed)) / (1 + R)
  names(observed) <- names(pvalues) <- c("", colnames(process$departures))
  path <- standardised(process, process$departures)$Vhat
  structure(class = c("tauline_khmaladze", "KhmaladzeTest"), list(
    nullH = process$nullH, Tn = observed[[1L]], THn = observed[-1L], pvalue = pvalues[[1L]],
    pvalues = pvalues[-1L], taus = taus, Vhat = path * sqrt(taus * (1 - taus)),
    Vtil = transform %*% path, R = R
  ))
}

#' @rdname KhmaladzeTest
#' @export
rqProcess <- function(formula, data = NULL, taus, nullH = "location", ..., se = "nid") {
  process <- null_process(formula, data, taus, nullH, c(0, 1), se, ...)
  structure(class = c("tauline_standardised", "rqProcess"), c(
    list(taus = process$taus, qtaus = process$quantiles),
    lapply(standardised(process, process$departures), t), list(n = process$n)
  ))
}

# Departures from the null have a row for each level and a column for each slope. Those of several
# samples stand side by side.

#' @param needed Two levels. Outside them, a level without standard errors is left out.
#' @return A list: `taus`, `n`, `nullH`, `quantiles`; `null`, the QR decomposition of the functions
#'   of the level that the null allows a slope; the `departures` from those; and at each level the
#'   lower Cholesky factor of their covariance, in `roots`.
#' @noRd
null_process <- function(formula, data, taus, nullH, needed, se, ...) {
  nullH <- check_choice(nullH, c("location", "location-scale"))
  taus <- check_levels(taus, open = TRUE)
  # The call holds the data itself, so that a formula for `cluster` can be looked up there.
  fit <- do.call(rq, list(formula, tau = taus, data = data))
  problem <- if (!traits(fit)$absorbed) linear_problem(fit)
  if (attr(fit[["terms"]], "intercept") == 0L || NCOL(problem$x) < 2L) {
    stop_tauline("formula", "`formula` needs an intercept and at least one covariate, and no bar.")
  }
  kept <- is_estimated(fit)
  blocks <- lapply(fit_covariance(fit, se, ...)$blocks, function(block) block[kept, kept])
  usable <- usable_levels(blocks, problem$tau, needed)
  coef <- `colnames<-`(problem$coef[, usable], NULL)
  slopes <- t(coef[-1L, , drop = FALSE])
  scales <- nullH == "location-scale"
  null <- qr(cbind(rep(1, ncol(coef)), if (scales) coef[1L, ] - mean(coef[1L, ])))
  contrast <- cbind(if (scales) -qr.coef(null, slopes)[2L, ] else 0, diag(ncol(slopes)))
  list(
    taus = problem$tau[usable], n = nrow(problem$x), nullH = nullH, null = null,
    roots = lapply(blocks[usable], function(v) t(chol(contrast %*% tcrossprod(v, contrast)))),
    quantiles = crossprod(coef, colMeans(problem$x)), departures = qr.resid(null, slopes)
  )
}

is_within <- function(taus, range) taus >= range[1L] - 1e-12 & taus <= range[2L] + 1e-12

usable_levels <- function(blocks, taus, needed) {
  usable <- vapply(blocks, function(v) !anyNA(v) && ncol(whitener(v)) == ncol(v), NA)
  missed <- taus[!usable & is_within(taus, needed)]
  if (length(missed) > 0L) stop_no_scale(missed[1L])
  if (sum(usable) < 6L) stop_argument(taus, "taus", "at least six levels, such as `1:19 / 20`")
  usable
}

stop_no_scale <- function(tau) {
  stop_tauline(
    "se", "The slopes have no standard errors at the level ", tau, ", because of ties or too few ",
    "rows beyond it. Narrow `taus`, or dither a discrete response."
  )
}

#' @param f Function of one level's root and its departures, a column for each sample.
#' @noRd
at_each_level <- function(process, departures, f) {
  for (k in seq_along(process$roots)) {
    root <- process$roots[[k]]
    departures[k, ] <- f(root, matrix(departures[k, ], nrow(root)))
  }
  departures
}

standardised <- function(process, departures) {
  list(
    Vhat = at_each_level(process, departures, forwardsolve),
    vhat = at_each_level(process, departures, function(root, v) v / sqrt(rowSums(root^2)))
  )
}

simulated_departures <- function(process, R) {
  taus <- process$taus
  normal <- matrix(qnorm(fixed_uniforms(length(taus), ncol(process$departures) * R)), length(taus))
  spans <- diff(c(0, taus / (1 - taus)))
  # A bridge at t, over its standard deviation, is a Brownian motion at t / (1 - t), over its own.
  bridges <- apply(sqrt(spans) * normal, 2L, cumsum) / sqrt(cumsum(spans))
  qr.resid(process$null, at_each_level(process, bridges, `%*%`))
}

#' The linear map from a standardised process to its transform
#'
#' Scaled to a Brownian bridge, the process has increments that hold an unknown multiple of the
#' score functions. Each increment loses its prediction from a regression of the later ones on them.
#' @return An m x m matrix.
#' @noRd
martingale_transform <- function(process, h) {
  taus <- process$taus
  widths <- diff(taus)
  steps <- length(widths)
  quantiles <- sort(c(process$quantiles))
  points <- c(scale((quantiles[-1L] + quantiles[-length(taus)]) / 2))
  psi <- akj(points, points, p = widths / sum(widths), h = h)$psi
  scores <- cbind(1, psi, if (process$nullH == "location-scale") psi * points)
  residual <- diag(steps)
  for (k in seq_len(steps)) {
    later <- k:steps
    root <- sqrt(widths[later])
    first <- root * (later == k)
    residual[k, later] <- qr.resid(qr(root * scores[later, , drop = FALSE]), first) / root
  }
  increments <- residual %*% diff(diag(sqrt(taus * (1 - taus))))
  rbind(0, apply(increments, 2L, cumsum))
}

#' @param changes Matrix that takes a standardised process to the scaled changes in its transform.
#' @return The joint statistic and then each slope's, with a column for each sample.
#' @noRd
excursions <- function(process, changes, departures) {
  slopes <- ncol(process$departures)
  sizes <- lapply(standardised(process, departures), function(v) t(abs(changes %*% v)))
  joint <- rowsum(sizes$Vhat, gl(ncol(departures) / slopes, slopes))
  rbind(row_maxima(joint), matrix(row_maxima(sizes$vhat), slopes))
}

#' @export
print.tauline_khmaladze <- function(x, digits = 4L, ...) {
  cat("\nKhmaladze test of a ", x$nullH, " shift\n\n", sep = "")
  table <- cbind(Statistic = c(x$Tn, x$THn), `p-value` = c(x$pvalue, x$pvalues))
  rownames(table) <- c("All slopes", names(x$THn))
  print(table, digits = digits, ...)
  cat(
    "\n", length(x$taus), " levels from ", min(x$taus), " to ", max(x$taus), "; p-values from ",
    x$R, " simulated processes.\n",
    sep = ""
  )
  invisible(x)
}

khmaladze_chart <- function(x) {
  panel <- rep(colnames(x$Vhat), each = length(x$taus))
  new_chart(
    chart_hline(0),
    chart_lines(x$taus, x$Vhat, panel = panel, series = "standardised"),
    chart_lines(x$taus, x$Vtil, panel = panel, series = "transformed"),
    xlab = "Quantile level", ylab = paste("Departure from a", x$nullH, "shift"), free = ""
  )
}

#' @rdname KhmaladzeTest
#' @export
plot.tauline_khmaladze <- function(x, ...) draw_chart(khmaladze_chart(x), ...)

#' @rdname KhmaladzeTest
#' @method autoplot tauline_khmaladze
#' @exportS3Method ggplot2::autoplot tauline_khmaladze
autoplot.tauline_khmaladze <- function(object, ...) ggplot_chart(khmaladze_chart(object), ...)
