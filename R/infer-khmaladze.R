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
#' is a Brownian motion, but that limit is approached slowly. So the p-values come from a weighted
#' bootstrap of the whole statistic under the null (Chernozhukov and Fernandez-Val 2005). It runs on
#' a fixed seed of its own: the result is the same on every call.
#'
#' `rqProcess()` gives quantreg's `vhat`. `Vhat` and the statistics differ from quantreg's, which
#' change with the units of the data.
#'
#' @section Measurements:
#' KHMALADZE_FIGURES
#'
#' @param formula A model formula with an intercept.
#' @param data A data frame.
#' @param taus Numeric vector: at least six levels strictly between 0 and 1.
#' @param nullH String: `"location"` or `"location-scale"`.
#' @param trim Two levels, or one to trim from both ends: the range that the statistic covers.
#' @param h Number: the pilot bandwidth of [akj()] for the errors' score function, in standard
#'   deviations of the fitted quantiles.
#' @param ... For the first two functions, `se` (by default `"nid"`) and its options, which
#'   standardise the process; see [summary.rq()]. A `cluster` also applies to the bootstrap. For
#'   `plot()` and `autoplot()`, graphical settings.
#' @param R Whole number: how many bootstrap replicates.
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
#'
#' Chernozhukov and Fernandez-Val (2005). Subsampling inference on quantile regression processes.
#' *Sankhya* 67, 253-276.
#' @examples
#' data(engel)
#' test <- KhmaladzeTest(foodexp ~ income, engel, taus = 2:18 / 20)
#' test
#' plot(test)
#' KhmaladzeTest(foodexp ~ income, engel, taus = 2:18 / 20, nullH = "location-scale")
#' @export
KhmaladzeTest <- function(formula, data = NULL, taus = 1:99 / 100, nullH = "location",
                          trim = c(0.05, 0.95), h = 1, ..., R = 200) {
  range <- check_trim(trim)
  h <- check_number(h, 0, open = TRUE)
  process <- null_process(formula, data, taus, nullH, ...)
  taus <- process$problem$tau
  inside <- which(taus >= range[1L] - 1e-12 & taus <= range[2L] + 1e-12)
  if (length(inside) < 2L) stop_argument(trim, "trim", "a range that holds at least two of `taus`")
  transform <- martingale_transform(process, h)
  statistics <- function(departures) {
    paths <- lapply(standardised(process, departures), function(v) transform %*% t(v))
    c(excursion(paths$Vhat, taus, inside), apply(paths$vhat, 2L, excursion, taus, inside))
  }
  observed <- statistics(process$departures)
  draws <- null_departures(process, R)
  reached <- vapply(draws, function(draw) statistics(draw) >= observed, logical(length(observed)))
  pvalues <- (1 + rowSums(reached)) / (1 + length(draws))
  path <- t(standardised(process, process$departures)$Vhat)
  structure(class = c("tauline_khmaladze", "KhmaladzeTest"), list(
    nullH = process$nullH, Tn = observed[[1L]], THn = observed[-1L], pvalue = pvalues[[1L]],
    pvalues = pvalues[-1L], taus = taus, Vhat = path * sqrt(taus * (1 - taus)),
    Vtil = transform %*% path, R = length(draws)
  ))
}

#' @rdname KhmaladzeTest
#' @export
rqProcess <- function(formula, data = NULL, taus, nullH = "location", ...) {
  process <- null_process(formula, data, taus, nullH, ...)
  structure(class = c("tauline_standardised", "rqProcess"), c(
    list(taus = process$problem$tau, qtaus = process$quantiles),
    standardised(process, process$departures), list(n = nrow(process$problem$x))
  ))
}

#' @return A list: `problem`; `nullH`; `quantiles`; the slopes' `departures` from the null, a column
#'   for each level; and at each level the lower Cholesky factor of their covariance, in `roots`.
#' @noRd
null_process <- function(formula, data, taus, nullH, ..., se = "nid", cluster = NULL) {
  nullH <- check_choice(nullH, c("location", "location-scale"))
  taus <- unique(check_levels(taus, open = TRUE))
  if (length(taus) < 6L) stop_argument(taus, "taus", "at least six levels, such as `1:19 / 20`")
  # The call holds the data itself, so that a formula for `cluster` can be looked up there.
  fit <- do.call(rq, list(formula, tau = taus, data = data))
  problem <- linear_problem(fit, cluster)
  if (attr(fit[["terms"]], "intercept") == 0L || ncol(problem$x) < 2L) {
    stop_tauline("formula", "`formula` needs an intercept and at least one covariate.")
  }
  kept <- is_estimated(fit)
  rownames(problem$coef) <- names(kept)[kept]
  null <- fit_null(problem$coef, nullH)
  blocks <- fit_covariance(fit, se, ..., cluster = cluster)$blocks
  contrast <- cbind(-null$loadings, diag(nrow(null$departures)))
  roots <- Map(blocks, problem$tau, f = function(block, tau) {
    covariance <- contrast %*% tcrossprod(block[kept, kept], contrast)
    if (anyNA(covariance) || ncol(whitener(covariance)) < ncol(covariance)) stop_no_scale(tau)
    t(chol(covariance))
  })
  list(
    problem = problem, nullH = nullH, quantiles = crossprod(problem$coef, colMeans(problem$x)),
    departures = null$departures, roots = roots,
    errors = vapply(roots, function(root) sqrt(rowSums(root^2)), numeric(nrow(contrast)))
  )
}

stop_no_scale <- function(tau) {
  stop_tauline(
    "se", "The slopes have no standard errors at the level ", tau, ", because of ties or too few ",
    "rows beyond it. Narrow `taus`, or dither a discrete response."
  )
}

#' @param coefficients p x m, the intercept first.
#' @return A list: the slopes' `departures` from the null, and their `loadings` on the intercept.
#' @noRd
fit_null <- function(coefficients, nullH) {
  centred <- coefficients - rowMeans(coefficients)
  intercept <- centred[1L, ]
  slopes <- centred[-1L, , drop = FALSE]
  scales <- nullH == "location-scale" && any(intercept != 0)
  loadings <- if (scales) c(slopes %*% intercept) / sum(intercept^2) else numeric(nrow(slopes))
  list(departures = slopes - outer(loadings, intercept), loadings = loadings)
}

standardised <- function(process, departures) {
  dimnames(departures) <- list(rownames(process$departures), NULL)
  joint <- departures
  for (k in seq_along(process$roots)) joint[, k] <- forwardsolve(process$roots[[k]], departures[, k])
  list(Vhat = joint, vhat = departures / process$errors)
}

#' The departures of bootstrap replicates that have been moved onto the fitted null
#' @noRd
null_departures <- function(process, R) {
  problem <- process$problem
  draws <- boot_draws(
    problem$x, problem$y, problem$tau, problem$coef, problem$weights, R, "pwxy",
    cluster = problem$cluster, seed = 1L
  )$draws
  lapply(which(complete.cases(draws)), function(k) {
    fit_null(matrix(draws[k, ], ncol(problem$x)) - rbind(0, process$departures), process$nullH)[[1L]]
  })
}

#' The linear map from a standardised process to its transform
#'
#' Scaled to a Brownian bridge, the process has increments that hold an unknown multiple of the
#' score functions. Each increment loses its prediction from a regression of the later ones on them.
#' @return An m x m matrix.
#' @noRd
martingale_transform <- function(process, h) {
  taus <- process$problem$tau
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
    first <- as.double(later == k)
    residual[k, later] <- qr.resid(qr(root * scores[later, , drop = FALSE]), first) * root[1L] / root
  }
  increments <- residual %*% diff(diag(sqrt(taus * (1 - taus))))
  rbind(0, apply(increments, 2L, cumsum))
}

excursion <- function(path, taus, inside) {
  path <- as.matrix(path)[inside, , drop = FALSE]
  max(colSums(abs(t(path) - path[1L, ]))) / sqrt(diff(range(taus[inside])))
}

#' @export
print.tauline_khmaladze <- function(x, digits = 4L, ...) {
  cat("\nKhmaladze test of a ", x$nullH, " shift\n\n", sep = "")
  table <- cbind(Statistic = c(x$Tn, x$THn), `p-value` = c(x$pvalue, x$pvalues))
  rownames(table) <- c("All slopes", names(x$THn))
  print(table, digits = digits, ...)
  cat(
    "\n", length(x$taus), " levels from ", min(x$taus), " to ", max(x$taus), "; p-values from ", x$R,
    " bootstrap draws.\n",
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
#' @exportS3Method ggplot2::autoplot
autoplot.tauline_khmaladze <- function(object, ...) ggplot_chart(khmaladze_chart(object), ...)
