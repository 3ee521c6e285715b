# Charts of coverage, and the diagnostics of a fit.

#' @rdname quantile_coverage
#' @export
plot.tauline_coverage <- function(x, ...) {
  draw_chart(coverage_chart(x), ...)
  invisible(x)
}

#' @rdname quantile_coverage
#' @method autoplot tauline_coverage
#' @exportS3Method ggplot2::autoplot tauline_coverage
autoplot.tauline_coverage <- function(object, ...) ggplot_chart(coverage_chart(object), ...)

share_label <- "Share below the fit"
chance_note <- "Shaded: where 95% of shares fall by chance"

coverage_chart <- function(coverage) {
  measures <- c("tau", "below", "at_or_below", "n")
  if (!all(measures %in% names(coverage))) {
    stop_tauline("argument", "The plot needs the columns ", listed(measures), ". Keep them all.")
  }
  groups <- coverage[setdiff(names(coverage), measures)]
  if (length(groups) == 0L) {
    return(do.call(new_chart, c(
      list(chart_lines(0:1, 0:1, col = palette_of$reference, lty = 2, lwd = 1)),
      share_layers(coverage, coverage$tau, NA),
      list(xlab = "Quantile level", ylab = share_label, note = chance_note)
    )))
  }
  group <- interaction(groups, drop = TRUE, sep = ", ")
  series <- level_series(coverage$tau)
  do.call(new_chart, c(share_layers(coverage, as.integer(group), series), list(
    xlab = toString(names(groups)), ylab = share_label, note = chance_note, legend = "Quantile",
    xticks = setNames(seq_len(nlevels(group)), levels(group)), ylim = 0:1
  )))
}

#' Each share as a range, over the range that chance allows
#' @param x Numeric vector: where each row of `coverage` goes.
#' @param series Its level, or NA if the level is on the axis.
#' @return A list of layers.
#' @noRd
share_layers <- function(coverage, x, series, panel = NA) {
  size <- pmax(1, round(coverage$n))
  chance <- function(p) rep(qbinom(p, size, coverage$tau) / size, each = 2L)
  half <- if (anyNA(series)) 0.012 else 0.3
  middle <- (coverage$below + coverage$at_or_below) / 2
  list(
    chart_band(
      rep(x, each = 2L) + c(-half, half), chance(0.025), chance(0.975),
      panel = panel, series = rep(series, each = 2L), group = rep(seq_along(x), each = 2L)
    ),
    if (!anyNA(series)) {
      chart_hline(unique(coverage$tau), panel = panel, series = unique(series), lty = 2)
    },
    chart_segments(x, coverage$below, x, coverage$at_or_below, panel = panel, series = series),
    chart_points(x, middle, panel = panel, series = series, col = palette_of$fit, cex = 0.9)
  )
}

diagnostic_chart <- function(fit) {
  fit <- at_some_levels(check_coverage(fit), c(0.1, 0.5, 0.9))
  tau <- fit[["tau"]]
  residuals <- own_residuals(fit)
  weights <- fit[["weights"]]
  if (!has_counts(fit)) weights <- relative_weights(weights, nrow(residuals))
  rows <- if (is.null(weights)) seq_len(nrow(residuals)) else which(weights > 0)
  fitted <- rowMeans(matrix(fit[["fitted.values"]], nrow(residuals)))[rows]
  residuals <- residuals[rows, , drop = FALSE]
  panels <- c("Coverage by fitted value", "Coverage by row")
  shares <- lapply(list(fitted, rows), function(x) {
    coverage_table(residuals, tau, weights[rows], list(tenth = tenths(x)), has_counts(fit))
  })
  layers <- Map(shares, panels, f = function(table, panel) {
    share_layers(table, as.integer(table$tenth), level_series(table$tau), panel)
  })
  one <- length(tau) == 1L
  chart <- do.call(new_chart, c(
    if (one) residual_layers(fitted, c(residuals), tau, weights[rows]), layers[[1L]], layers[[2L]],
    list(
      xlab = c(if (one) c("Fitted value", "Level"), "Tenth of fitted values", "Tenth of rows"),
      ylab = c(if (one) c("Residual", "Residual"), share_label, share_label), free = "xy",
      legend = if (one) FALSE else "Quantile", note = chance_note
    )
  ))
  chart$value <- setNames(shares, c("fitted", "row"))
  chart
}

#' @return A factor of the tenth that each value is in; tied values share one.
#' @noRd
tenths <- function(x) {
  codes <- findInterval(x, weighted_quantile(as.double(x), 1:9 / 10), left.open = TRUE) + 1L
  structure(codes, levels = as.character(1:10), class = "factor")
}

residual_layers <- function(fitted, residuals, tau, weights) {
  shown <- thinned_rows(length(fitted))
  levels <- 1:199 / 200
  panels <- c("Residuals", "Quantiles of the residuals")
  list(
    chart_points(fitted[shown], residuals[shown], panel = panels[1L], alpha = 0.6),
    chart_hline(0, panel = panels, lty = 2),
    chart_vline(tau, panel = panels[2L], lty = 2),
    chart_lines(levels, weighted_quantile(residuals, levels, weights), panel = panels[2L])
  )
}
