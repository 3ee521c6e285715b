# Charts in base graphics.

#' Draw a chart
#'
#' One panel goes in the current figure and stays open, so users can add to it. Several fill pages
#' of their own, and the graphical parameters are put back afterwards.
#' @param chart From new_chart().
#' @param ... Arguments of restyle_chart(), or graphical parameters for the frame of each panel.
#' @param mfrow,mar Optional layout and margins, as in `par()`.
#' @param add Flag: draw on the current plot, without axes or legend?
#' @return The restyled chart, invisibly.
#' @noRd
draw_chart <- function(chart, ..., mfrow = NULL, mar = NULL, add = FALSE) {
  styled <- take_style(chart, ...)
  chart <- styled$chart
  if (!is.null(mfrow)) check_layout(mfrow)
  frame <- frame_arguments(styled$rest)
  shown <- panel_contents(chart)
  if (check_flag(add)) {
    for (contents in shown) paint_layers(chart, contents)
  } else if (length(chart$panels) == 1L && prod(mfrow) == 1) {
    if (!is.null(mar)) {
      before <- graphics::par(mar = mar)
      on.exit(graphics::par(before))
    }
    draw_panel(chart, shown, 1L, chart$main %||% chart$panels, frame)
    draw_corner_legend(chart)
    if (!is.null(chart$note)) graphics::mtext(chart$note, adj = 1, line = 0.2, cex = 0.7)
  } else {
    draw_pages(chart, shown, mfrow %||% panel_grid(length(chart$panels)), mar, frame)
  }
  invisible(chart)
}

#' @param arguments List of what is left of a user's arguments.
#' @return Those that `draw_frame()` knows; the others draw a warning.
#' @noRd
frame_arguments <- function(arguments) {
  if (length(arguments) == 0L) {
    return(arguments)
  }
  known <- c(names(graphics::par()), names(formals(draw_frame)))
  used <- (names(arguments) %||% character(length(arguments))) %in% known
  do.call(warn_dots, arguments[!used], quote = TRUE)
  arguments[used]
}

check_layout <- function(mfrow) {
  if (!is.numeric(mfrow) || length(mfrow) != 2L || !all(mfrow %in% 1:50)) {
    stop_argument(mfrow, "mfrow", "two whole numbers, such as c(2, 3)")
  }
}

#' @return Integer vector: the rows and columns of a page of at most twelve panels.
#' @noRd
panel_grid <- function(count) {
  if (count == 3L) {
    return(c(1L, 3L))
  }
  columns <- ceiling(sqrt(min(count, 12L)))
  c(ceiling(min(count, 12L) / columns), columns)
}

draw_pages <- function(chart, shown, mfrow, mar, settings) {
  count <- length(chart$panels)
  before <- graphics::par(c("mfrow", "cex", "mar", "oma", "mgp", "tcl"))
  on.exit(graphics::par(before))
  graphics::par(mfrow = mfrow, mar = mar %||% c(3.2, 3.2, 1.9, 0.7), mgp = c(1.9, 0.5, 0))
  graphics::par(cex = if (max(mfrow) > 3L) 0.66 else 0.8, tcl = -0.3)
  legend <- page_legend(chart)
  legend_lines <- legend$height / legend$line
  graphics::par(oma = c(sum(legend_lines, length(chart$note)), 0, 1.6 * any(nzchar(chart$main)), 0))
  if (count > prod(mfrow) && grDevices::dev.interactive()) {
    asked <- grDevices::devAskNewPage(TRUE)
    on.exit(grDevices::devAskNewPage(asked), add = TRUE)
  }
  for (k in seq_len(count)) {
    draw_panel(chart, shown, k, (chart$titles %||% chart$panels)[k], settings, title_size = 1)
    if (k == count || k %% prod(mfrow) == 0) draw_page_margins(chart, legend)
  }
}

draw_page_margins <- function(chart, legend) {
  size <- graphics::par("cex")
  if (!is.null(chart$main)) graphics::mtext(chart$main, outer = TRUE, font = 2, cex = 1.2 * size)
  if (!is.null(chart$note)) {
    last_line <- graphics::par("oma")[1L] - 1.1
    graphics::mtext(chart$note, 1, last_line, outer = TRUE, adj = 0.99, cex = 0.8 * size)
  }
  if (!is.null(legend)) {
    left <- graphics::grconvertX(0.5, "ndc", "inches") - legend$width / 2
    draw_legend(legend, left, graphics::grconvertY(0, "nic", "inches"))
  }
}

draw_panel <- function(chart, shown, k, title, settings, title_size = 1.2) {
  for_panel <- function(labels) if (is.character(labels)) rep_len(labels, k)[k] else labels
  frame <- list(
    xlim = panel_limits(chart, k, "x", shown), ylim = panel_limits(chart, k, "y", shown),
    log = chart$log, main = title, cex.main = title_size, xlab = for_panel(chart$xlab),
    ylab = for_panel(chart$ylab), bty = "l"
  )
  if (!is.null(chart$xticks)) frame$xaxt <- "n"
  if (!is.null(chart$yticks)) frame$yaxt <- "n"
  frame[names(settings)] <- settings
  grDevices::dev.hold()
  on.exit(grDevices::dev.flush())
  do.call(draw_frame, frame, quote = TRUE)
  if (!is.null(chart$xticks)) draw_named_ticks(chart$xticks)
  if (!is.null(chart$yticks)) graphics::axis(2, chart$yticks, names(chart$yticks), las = 1)
  paint_layers(chart, shown[[k]])
}

#' An empty plot, in a quarter of the time that `plot.default()` takes
#' @param ... Graphical parameters. The other arguments are those of `plot.default()`.
#' @noRd
draw_frame <- function(..., xlim, ylim, log, main, xlab, ylab, sub = NULL, asp = NA, axes = TRUE,
                       ann = graphics::par("ann"), frame.plot = axes, xgap.axis = NA,
                       ygap.axis = NA) {
  graphics::plot.new()
  graphics::plot.window(xlim, ylim, log, asp, ...)
  if (axes) {
    if (is.object(xlim)) {
      graphics::Axis(xlim, side = 1, gap.axis = xgap.axis, ...)
    } else {
      graphics::axis(1, gap.axis = xgap.axis, ...)
    }
    graphics::axis(2, gap.axis = ygap.axis, ...)
  }
  if (frame.plot) graphics::box(...)
  if (ann) graphics::title(main, sub, xlab, ylab, ...)
}

#' Labels shrink to fit, since `axis()` would drop those that touch
#' @noRd
draw_named_ticks <- function(ticks) {
  widest <- max(graphics::strwidth(paste0(names(ticks), "m")))
  room <- min(diff(sorted_distinct(ticks)), Inf) / widest
  graphics::axis(1, ticks, names(ticks), cex.axis = max(0.55, min(1, room)), gap.axis = 0.25)
}

# Rows travel as lists of columns, since indexing a data frame takes longer than drawing it.
column_rows <- function(columns, rows) {
  for (j in seq_along(columns)) columns[[j]] <- columns[[j]][rows]
  columns
}

#' @return For each panel, a list with the rows that it shows of each layer, or `NULL` for none.
#'   Rows have plain coordinates, a `colour`, and a `piece` that numbers their lines or bands.
#' @noRd
panel_contents <- function(chart) {
  shown <- rep(list(vector("list", length(chart$layers))), length(chart$panels))
  for (j in seq_along(chart$layers)) {
    layer <- chart$layers[[j]]
    rows <- plain_rows(layer, chart$colours)
    place <- match(attr(layer$data$panel, "levels"), chart$panels, 0L)[unclass(layer$data$panel)]
    everywhere <- is.na(place)
    for (k in seq_along(shown)) {
      here <- everywhere | place == k
      if (any(here)) shown[[k]][[j]] <- if (all(here)) rows else column_rows(rows, here)
    }
  }
  shown
}

plain_rows <- function(layer, colours) {
  data <- layer$data
  rows <- data[seq_len(length(data) - 3L)]
  for (j in seq_along(rows)) if (!is.character(rows[[j]])) rows[[j]] <- as.double(rows[[j]])
  labels <- attr(data$series, "levels")
  series <- unclass(data$series)
  series[is.na(series)] <- length(labels) + 1L
  rows$colour <- c(as.vector(colours[labels]), layer$col)[series]
  rows$piece <- series + (length(labels) + 1) * match(data$group, data$group)
  rows
}

#' The limits given for panel `k`, or else the range of what it shows
#' @param axis String: "x" or "y".
#' @param shown Result of `panel_contents()`.
#' @noRd
panel_limits <- function(chart, k, axis, shown = panel_contents(chart)) {
  given <- if (axis == "x") chart$xlim else chart$ylim
  if (!is.null(given)) {
    return(if (is.matrix(given)) given[, (k - 1L) %% ncol(given) + 1L] else given)
  }
  applies <- function(axes) axes == axis || nchar(axes) > 1L
  contents <- if (applies(chart$free)) shown[[k]] else unlist(shown, FALSE)
  limits <- contents_range(contents, axis, applies(chart$log))
  for (layer in if (axis == "x") chart$layers) {
    if (is.object(layer$data[["x"]])) limits <- like(limits, layer$data[["x"]])
  }
  limits
}

contents_range <- function(contents, axis, positive) {
  end <- if (axis == "x") "xend" else "yend"
  values <- NULL
  for (rows in contents) values <- c(values, rows[[axis]], rows[[end]])
  values <- values[is.finite(values) & (!positive | values > 0)]
  if (length(values) > 0L) c(min(values), max(values)) else c(1, 2)
}
