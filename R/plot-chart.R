# A plot described as data. Every plot method builds a chart and hands it to a renderer: plot() to
# draw_chart(), and autoplot() to ggplot_chart(). Both take the arguments of restyle_chart(), so
# users can set `main`, `xlab`, `ylim`, `col` and so on in every plot.
#
# A chart is a list of layers, drawn in order. Besides its coordinates, a layer takes
#   panel    the panel of each row; NA, the default, means every panel
#   series   each row's entry in the legend, which sets its colour; an ordered factor, such as
#            level_series(), gets a ramp of colours; NA, the default, means none
#   group    which rows form one line, band or polygon, within a panel and series
#   col, lty, lwd, pch, cex, alpha   one value each, as in par(); `col` is for rows without a series
# Coordinates are recycled, and matrices are read column by column. `x` may hold dates or times.

#' @param ... Layers; `NULL` is skipped.
#' @param xlab,ylab Strings: one, or one for each panel.
#' @param main,note Optional strings: a title, and small print.
#' @param legend String: the legend's title; `NULL` for no title, `FALSE` for no legend.
#' @param colours Optional character vector named by series, for those that need a fixed colour.
#' @param free String: which axes differ between panels: "y", "x", "xy" or "".
#' @param log String: which axes are logarithmic, as in `plot.default()`.
#' @param xlim,ylim Optional limits: two numbers, or a matrix with a column for each panel.
#' @param xticks,yticks Optional named numeric vectors: the places and labels of the ticks.
#' @return A chart. Panels and series keep the order of their levels, or of first appearance.
#' @noRd
new_chart <- function(..., xlab, ylab, main = NULL, note = NULL, legend = NULL, colours = NULL,
                      free = "y", log = "", xlim = NULL, ylim = NULL, xticks = NULL,
                      yticks = NULL) {
  layers <- without_nulls(list(...))
  list(
    layers = layers, panels = layer_levels(layers, "panel") %||% "",
    colours = series_colours(layers, colours), xlab = xlab, ylab = ylab, main = main, note = note,
    legend = legend, free = free, log = log, xlim = xlim, ylim = ylim, xticks = xticks,
    yticks = yticks
  )
}

chart_points <- function(x, y, ..., col = palette_of$data, pch = 16, cex = 0.7) {
  new_layer("points", list(x = x, y = y), ..., col = col, pch = pch, cex = cex)
}

#' Lines through the rows in the order given; NA breaks a line
#' @param type String: "l", "b" (with points), "p" or "s" (steps).
#' @noRd
chart_lines <- function(x, y, ..., type = "l", lwd = 1.6) {
  new_layer("lines", list(x = x, y = y), ..., type = type, lwd = lwd)
}

#' A band whose infinite ends run to the edge of the panel; NA breaks it
#' @param border Optional colour of its outline.
#' @noRd
chart_band <- function(x, lower, upper, ..., alpha = 0.22, border = NA) {
  if (all(is.na(lower))) {
    return(NULL)
  }
  new_layer("band", list(x = x, y = lower, yend = upper), ..., alpha = alpha, border = border)
}

chart_segments <- function(x, y, xend, yend, ..., lwd = 1.6) {
  new_layer("segments", list(x = x, y = y, xend = xend, yend = yend), ..., lwd = lwd)
}

chart_polygons <- function(x, y, ..., alpha = 0.12, lwd = 1.6) {
  new_layer("polygons", list(x = x, y = y), ..., alpha = alpha, lwd = lwd)
}

chart_text <- function(x, y, label, ..., cex = 0.75) {
  new_layer("text", list(x = x, y = y, label = label), ..., cex = cex)
}

chart_hline <- function(y, ..., col = palette_of$reference, lty = 3) {
  new_layer("hline", list(y = y), ..., col = col, lty = lty)
}

chart_vline <- function(x, ..., col = palette_of$reference, lty = 3) {
  new_layer("vline", list(x = x), ..., col = col, lty = lty)
}

chart_rug <- function(x, ..., col = palette_of$data) new_layer("rug", list(x = x), ..., col = col)

#' @return A layer, whose `data` is a list of columns; or `NULL` if it would have no row.
#' @noRd
new_layer <- function(kind, coordinates, panel = NA, series = NA, group = 1L,
                      col = palette_of$fit, lty = 1, lwd = 1, pch = 16, cex = 0.7, alpha = 1,
                      type = "l", border = NA) {
  labels <- list(panel = in_order(panel), series = in_order(series), group = group)
  data <- c(lapply(coordinates, plain_coordinate), labels)
  if (min(lengths(data)) == 0L) {
    return(NULL)
  }
  data <- lapply(data, rep, length.out = max(lengths(data)))
  list(
    kind = kind, data = data, col = col, lty = lty, lwd = lwd, pch = pch, cex = cex, alpha = alpha,
    type = type, border = border
  )
}

plain_coordinate <- function(x) {
  if (inherits(x, c("Date", "POSIXt"))) unname(plain_column(x)) else as.vector(unclass(x))
}

#' @return A factor with the levels in use: a factor's own, or by appearance.
#' @noRd
in_order <- function(x) {
  if (is.factor(x)) {
    return(droplevels(x))
  }
  values <- unique.default(x[!is.na(x)])
  `attributes<-`(match(x, values), list(levels = as.character(values), class = "factor"))
}

layer_levels <- function(layers, column) {
  found <- unlist(lapply(layers, function(layer) levels(layer$data[[column]])))
  if (length(found) > 0L) unique(found)
}

#' Quantile levels as a series
#' @param tau Numeric vector, repeats allowed.
#' @return An ordered factor with labels such as "5%".
#' @noRd
level_series <- function(tau) {
  levels <- sort(unique(tau))
  digits <- if (any(levels > 0.999)) 7L else 3L
  labels <- percent_labels(snap_to_ends(levels), digits)
  ordered(match(tau, levels), seq_along(levels), labels)
}

#' Which of `n` points to draw, since a million of them are slow and no clearer
#' @return Rising integer vector: all, or `most` that follow no period in the rows.
#' @noRd
thinned_rows <- function(n, most = 10000L) {
  if (n <= most) {
    return(seq_len(n))
  }
  golden_ratio <- (sqrt(5) - 1) / 2
  step <- seq_len(most)
  as.integer(floor((step - 1 + (step * golden_ratio) %% 1) * n / most)) + 1L
}

#' Apply a user's graphical arguments to a chart
#' @param main One title, or one for each panel.
#' @param col Colours for the series in turn; in a chart without series, for the fit.
#' @param lty,lwd,pch,cex One value each, for the lines or the points.
#' @return A chart.
#' @noRd
restyle_chart <- function(chart, main = NULL, xlab = NULL, ylab = NULL, xlim = NULL, ylim = NULL,
                          log = NULL, legend = NULL, col = NULL, lty = NULL, lwd = NULL,
                          pch = NULL, cex = NULL) {
  given <- function(...) without_nulls(list(...))
  settings <- given(
    main = main, xlab = xlab, ylab = ylab, xlim = check_limits(xlim), ylim = check_limits(ylim),
    log = log, legend = if (!isTRUE(legend)) legend
  )
  chart[names(settings)] <- settings
  if (length(main) > 1L) {
    chart$titles <- rep_len(main, length(chart$panels))
    chart$main <- NULL
  }
  chart$colours[] <- rep_len(as_colours(col) %||% chart$colours, length(chart$colours))
  style <- given(pch = pch[1L], cex = cex[1L], lwd = lwd[1L])
  chart$layers <- lapply(chart$layers, function(layer) {
    if (layer$kind == "lines") layer$lty <- lty[1L] %||% layer$lty
    if (identical(layer$col, palette_of$fit)) layer$col <- as_colours(col[1L]) %||% layer$col
    replace(layer, names(style), style)
  })
  chart
}

check_limits <- function(limits, name = deparse1(substitute(limits))) {
  values <- unclass(limits)
  if (!is.null(limits) && !(is.numeric(values) && NROW(values) == 2L && all(is.finite(values)))) {
    stop_argument(limits, name, "two finite numbers, or a matrix with such a column for each panel")
  }
  limits
}

#' Divide a user's arguments between restyle_chart() and the renderer
#' @return A list: the restyled `chart`, and the `rest` of the arguments.
#' @noRd
take_style <- function(chart, ...) {
  arguments <- without_nulls(list(...))
  labels <- names(arguments) %||% character(length(arguments))
  ours <- labels %in% names(formals(restyle_chart))
  list(
    chart = do.call(restyle_chart, c(list(chart), arguments[ours]), quote = TRUE),
    rest = arguments[!ours]
  )
}
