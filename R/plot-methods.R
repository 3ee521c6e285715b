#' Plot a fit or its summary
#'
#' `plot()` draws in base graphics, and `ggplot2::autoplot()` makes the same plot as a ggplot.
#'
#' * **Coefficients** are drawn against the level, one panel each, with pointwise confidence bands
#'   and the least-squares estimate. This is the default for several levels, the process and their
#'   summaries. At one level, each coefficient is a point with its interval. In short panels,
#'   crosses mark the estimates less their bias, on which the intervals are centred.
#' * **Curves** are the fitted quantiles along one predictor, over the data, with a panel for each
#'   level of a factor. Other predictors stay at the panel's median or commonest value, so the
#'   points scatter more than the curves suggest. Of more than 10,000 rows, a selection is shown.
#' * **Diagnostics** are the default for one level. They show the residuals, and the share of the
#'   responses below the fit in each tenth of the fitted values and of the rows. If the model is
#'   right and the rows are independent, about 19 shares in 20 fall in the shaded range.
#'
#' @param x,object A fit or its summary.
#' @param parm Names or numbers of the coefficients to show. The default is all.
#' @param ols Flag: show least squares too? By default it is shown for plain linear fits.
#' @param mfrow,mar Layout and margins of the panels, as in [par()]. A page holds up to twelve.
#' @param ylim Two numbers; or, in base graphics, a matrix with such a column for each panel.
#' @param main One title, or one for each panel.
#' @param col Colours for the entries of the legend, in turn. For a summary, those of the estimates
#'   and of their band.
#' @param lty Line types of the quantile fit and of least squares.
#' @param cex,pch,type,xlab,ylab As in [plot.default()].
#' @param ... `xlim`, `log`, `lwd`, and `legend` (a title, or `FALSE` for none). In base graphics,
#'   also `add = TRUE` and graphical parameters. `autoplot()` takes the graphical arguments above
#'   here too, except the layout.
#' @param which String: `"coefficients"`, `"curves"` or `"diagnostics"`. Giving `along` or `by`
#'   implies curves, and `parm`, `level` or `errors` coefficients.
#' @param along String or one-sided formula: the variable on the horizontal axis. The default is
#'   the first numeric predictor.
#' @param by Strings or a one-sided formula: the predictors that make the panels, or `FALSE` for
#'   none. The default is the first factor with at most twelve levels.
#' @param data The data of the fit. They are needed only if the formula transforms its variables
#'   and the data can no longer be found.
#' @param bands Flag: draw confidence bands? By default they are drawn for coefficients and for up
#'   to three curves, unless the fit's default errors need resampling; at one level, coefficients
#'   have their intervals even then.
#' @param level Number: the coverage of the bands; by default that of `confint()`, 95%. Rank
#'   intervals keep that of their summary.
#' @param errors Named list of arguments to `summary()` for the bands, such as `se` or `cluster`.
#' @param border,lcol Colours of the band's outline and of least squares.
#' @param nrow,ncol Whole numbers: the layout of the panels.
#' @return `autoplot()` gives a ggplot. `plot()` gives what it drew, invisibly: a fit's
#'   coefficients with a column `ols`; for a summary, a list of the estimates and bounds, `z`, and
#'   the vertical limits, `Ylim`; for curves, a data frame of them; for diagnostics, one of shares.
#' @seealso [geom_rq()], [quantile_coverage()]
#' @examples
#' fit <- rq(foodexp ~ income, tau = 1:9 / 10, data = engel)
#' plot(fit)
#' plot(summary(fit), parm = "income", level = 0.9)
#' plot(fit, which = "curves")
#' plot(rq(mpg ~ log(hp) + factor(am), c(0.25, 0.75), mtcars), along = "hp")
#' plot(rq(foodexp ~ income, tau = 0.9, data = engel))
#'
#' if (requireNamespace("ggplot2", quietly = TRUE)) ggplot2::autoplot(fit)
#' @export
plot.tauline_estimate <- function(x, parm = NULL, ols = NULL, mfrow = NULL, mar = NULL, ylim = NULL,
                             main = NULL, col = NULL, lty = NULL, cex = NULL, pch = NULL,
                             type = NULL, xlab = NULL, ylab = NULL, ..., which = NULL, along = NULL,
                             by = NULL, data = NULL, bands = NULL, level = NULL,
                             errors = list()) {
  chart <- fit_chart(
    x, which, list(parm = parm, ols = ols, along = along, by = by, data = data, bands = bands),
    level, errors
  )
  draw_chart(
    restyle_lines(chart, type, lty), ...,
    mfrow = mfrow, mar = mar, ylim = ylim, main = main, col = col, cex = cex, pch = pch,
    xlab = xlab, ylab = ylab
  )
  invisible(chart$value)
}

#' @rdname plot.tauline_estimate
#' @export
plot.tauline_process <- function(x, nrow = NULL, ncol = NULL, ..., mfrow = NULL) {
  if (!is.null(c(nrow, ncol))) {
    mfrow <- c(check_count(nrow %||% 3L, name = "nrow"), check_count(ncol %||% 2L, name = "ncol"))
  }
  plot.tauline_estimate(x, ..., mfrow = mfrow)
}

#' @rdname plot.tauline_estimate
#' @export
plot.tauline_summaries <- function(x, parm = NULL, level = 0.95, ols = NULL, mfrow = NULL,
                                   mar = NULL, ylim = NULL, main = NULL, col = NULL, border = NULL,
                                   lcol = NULL, lty = NULL, cex = NULL, pch = NULL, type = NULL,
                                   xlab = NULL, ylab = NULL, ...) {
  chart <- summary_chart(x, parm, level, ols, list(col = col, border = border, lcol = lcol))
  drawn <- draw_chart(
    restyle_lines(chart, type, lty), ...,
    mfrow = mfrow, mar = mar, ylim = ylim, main = main, cex = cex, pch = pch, xlab = xlab,
    ylab = ylab
  )
  shown <- panel_contents(drawn)
  limits <- vapply(seq_along(shown), function(k) panel_limits(drawn, k, "y", shown), c(0, 0))
  invisible(list(z = chart$value, Ylim = limits))
}

#' @export
plot.tauline_summary <- plot.tauline_summaries

#' @rdname plot.tauline_estimate
#' @method autoplot tauline_estimate
#' @exportS3Method ggplot2::autoplot tauline_estimate
autoplot.tauline_estimate <- function(object, parm = NULL, ols = NULL, ..., lty = NULL, type = NULL,
                                 which = NULL, along = NULL, by = NULL, data = NULL, bands = NULL,
                                 level = NULL, errors = list()) {
  chart <- fit_chart(
    object, which, list(parm = parm, ols = ols, along = along, by = by, data = data, bands = bands),
    level, errors
  )
  ggplot_chart(restyle_lines(chart, type, lty), ...)
}

#' @rdname plot.tauline_estimate
#' @method autoplot tauline_summaries
#' @exportS3Method ggplot2::autoplot tauline_summaries
autoplot.tauline_summaries <- function(object, parm = NULL, level = 0.95, ols = NULL, ...,
                                       col = NULL, border = NULL, lcol = NULL, lty = NULL,
                                       type = NULL) {
  chart <- summary_chart(object, parm, level, ols, list(col = col, border = border, lcol = lcol))
  ggplot_chart(restyle_lines(chart, type, lty), ...)
}

#' @exportS3Method ggplot2::autoplot
autoplot.tauline_summary <- autoplot.tauline_summaries

#' @param options Named list of the arguments that only some plots take.
#' @return A chart, with what `plot()` returns as its `value`.
#' @noRd
fit_chart <- function(fit, which, options, level, errors) {
  options <- without_nulls(options)
  for_bands <- c(if (length(errors) > 0L) "errors", if (!is.null(level)) "level")
  given <- c(names(options), for_bands)
  which <- check_choice(which %||% implied_plot(fit, given), plot_kinds, "which")
  build <- switch(which,
    coefficients = fit_coefficient_chart,
    curves = curve_chart,
    diagnostics = diagnostic_chart
  )
  unused <- given[!given %in% c(names(formals(build)), if (which != "diagnostics") for_bands)]
  if (length(unused) > 0L) {
    stop_tauline("argument", listed(unused), " has no use for ", which, ". Change `which`.")
  }
  if (!is.list(errors)) stop_argument(errors, "errors", "a list, such as list(se = \"boot\")")
  if (which != "diagnostics") {
    level <- level %||% fit[["level"]] %||% 0.95
    options$errors <- c(list(level = check_number(level, 0, 1, open = TRUE)), errors)
  }
  do.call(function(...) build(fit, ...), options, quote = TRUE)
}

plot_kinds <- c("coefficients", "curves", "diagnostics")

implied_plot <- function(fit, given) {
  if (any(c("along", "by", "data") %in% given)) {
    return("curves")
  }
  has_residuals <- is.numeric(fit[["residuals"]]) && is.null(why_no_coverage(fit))
  unasked <- length(fit[["tau"]]) == 1L && length(given) == 0L
  if (unasked && has_residuals) "diagnostics" else "coefficients"
}

#' Apply `type` to the lines of the fit, and `lty` to those and to least squares in turn
#' @noRd
restyle_lines <- function(chart, type, lty) {
  if (is.null(type) && is.null(lty)) {
    return(chart)
  }
  if (!is.null(type)) type <- check_choice(type, c("l", "b", "o", "p", "s", "n"))
  chart$layers <- lapply(chart$layers, function(layer) {
    if (identical(levels(layer$data$series), least_squares_label)) {
      layer$lty <- if (length(lty) > 1L) lty[2L] else layer$lty
    } else if (layer$kind == "lines") {
      layer[c("type", "lty")] <- list(type %||% layer$type, lty[1L] %||% layer$lty)
    }
    layer
  })
  chart
}
