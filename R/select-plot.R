# Charts of paths, subsets and their cross-validation.

#' @rdname tauline_steps
#' @export
plot.tauline_steps <- function(x, xvar = c("lambda", "norm", "loss"), ...) {
  draw_chart(steps_chart(x, xvar), ...)
}

#' @exportS3Method ggplot2::autoplot
autoplot.tauline_steps <- function(object, xvar = c("lambda", "norm", "loss"), ...) {
  ggplot_chart(steps_chart(object, xvar), ...)
}

#' @export
plot.tauline_cv <- function(x, ...) draw_chart(cv_chart(x), ...)

#' @exportS3Method ggplot2::autoplot
autoplot.tauline_cv <- function(object, ...) ggplot_chart(cv_chart(object), ...)

#' @return A list: the steps' places `at`, the axis's `label`, and `log` as in a chart.
#' @noRd
steps_axis <- function(fit, xvar = "lambda") {
  is_path <- inherits(fit, "tauline_path")
  switch(xvar,
    norm = list(at = colSums(abs(fit$slopes)), label = "Sum of absolute slopes", log = ""),
    loss = list(at = fit$rho / total_weight(fit$problem), label = "Mean loss", log = ""),
    list(
      at = tuning(fit), label = if (is_path) "Lambda" else "Size",
      log = if (is_path && all(fit$lambda > 0)) "x" else ""
    )
  )
}

# The columns with the largest effects along the path are named; the others are grey.
steps_chart <- function(fit, xvar, most_named = 7L) {
  xvar <- check_choice(xvar, c("lambda", "norm", "loss"))
  if (length(fit$a0) == 1L) {
    return(one_step_chart(fit))
  }
  if (is.unsorted(tuning(fit)) && is.unsorted(-tuning(fit))) {
    fit <- take_steps(fit, order(tuning(fit)))
  }
  axis <- steps_axis(fit, xvar)
  spread <- rough_spread(fit$problem)[fit$active]
  ranked <- quick_order(-rowSums(abs(fit$slopes)) * spread)
  named <- ranked[seq_along(ranked) <= most_named]
  lines_of <- function(rows, ...) {
    each <- rep(rows, each = length(axis$at))
    chart_lines(axis$at, t(fit$slopes[rows, , drop = FALSE]), group = each, ...)
  }
  new_chart(
    chart_hline(0),
    lines_of(ranked[-seq_len(most_named)], col = palette_of$data, lwd = 0.6, alpha = 0.6),
    lines_of(
      named,
      series = rep(fit$problem$names[fit$active[named]], each = length(axis$at)),
      type = if (inherits(fit, "tauline_subset")) "b" else "l"
    ),
    if (length(named) == 0L) chart_points(axis$at, 0),
    xlab = axis$label, ylab = "Slope", log = axis$log
  )
}

# Enough to rank the columns by, without a pass over a large design.
rough_spread <- function(problem, most = 2000L) {
  if (isS4(problem$x) || nrow(problem$x) <= 10L * most) {
    return(native_moments(problem$x, problem$weights)$sd)
  }
  native_moments(problem$x[thinned_rows(nrow(problem$x), most), , drop = FALSE])$sd
}

one_step_chart <- function(fit) {
  slopes <- fit$slopes[, 1L]
  names <- fit$problem$names[fit$active]
  at <- rev(seq_along(slopes))
  if (length(slopes) == 0L) {
    stop_tauline("plot", "Every slope is zero, so there is nothing to draw.")
  }
  new_chart(
    chart_vline(0), chart_segments(0, at, slopes, at),
    chart_points(slopes, at, col = palette_of$fit, cex = 1),
    xlab = "Slope", ylab = "", yticks = setNames(at, names), ylim = c(0.5, length(at) + 0.5)
  )
}

cv_chart <- function(cv, counted = TRUE) {
  axis <- steps_axis(cv$fit)
  rules <- c("Minimum", "One standard error")
  new_chart(
    chart_band(axis$at, cv$cvlo, cv$cvup), chart_lines(axis$at, cv$cvm),
    chart_points(
      axis$at[cv$index], cv$cvm[cv$index],
      series = paste0(rules, if (counted) paste0(" (", cv$nzero[cv$index], " slopes)")), cex = 1.3
    ),
    chart_vline(axis$at[cv$index]),
    xlab = axis$label, ylab = "Mean loss, held out", log = axis$log
  )
}
