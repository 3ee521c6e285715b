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
    for (contents in shown) paint_layers(chart, contents, add = TRUE)
  } else if (length(chart$panels) == 1L && prod(mfrow) == 1) {
    if (!is.null(mar)) {
      before <- graphics::par(mar = mar)
      on.exit(graphics::par(before))
    }
    keys <- device_keys(legend_keys(chart))
    draw_panel(chart, shown, 1L, chart$main %||% chart$panels, frame, keys)
    if (!is.null(chart$note)) graphics::mtext(chart$note, adj = 1, line = 0.2, cex = 0.7)
  } else {
    draw_pages(chart, shown, mfrow %||% panel_grid(length(chart$panels)), mar, frame)
  }
  invisible(chart)
}

#' @param arguments List of what is left of a user's arguments.
#' @return Those that style the frame in `plot.default()`; the others draw a warning.
#' @noRd
frame_arguments <- function(arguments) {
  known <- c(names(graphics::par()), "sub", "asp", "axes", "frame.plot", "xgap.axis", "ygap.axis")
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
  columns <- if (count == 3L) 3L else ceiling(sqrt(min(count, 12L)))
  c(ceiling(min(count, 12L) / columns), columns)
}

draw_pages <- function(chart, shown, mfrow, mar, settings) {
  count <- length(chart$panels)
  before <- graphics::par(c("mfrow", "cex", "mar", "oma", "mgp", "tcl"))
  on.exit(graphics::par(before))
  graphics::par(mfrow = mfrow, mar = mar %||% c(3.2, 3.2, 1.9, 0.7), mgp = c(1.9, 0.5, 0))
  graphics::par(cex = if (max(mfrow) > 3L) 0.66 else 0.8, tcl = -0.3)
  keys <- device_keys(page_keys(chart))
  layout <- if (!is.null(keys)) legend_rows(keys, graphics::par("din")[1L], 1)
  legend_lines <- layout$rows + 0.7
  graphics::par(oma = c(sum(legend_lines, length(chart$note)), 0, 1.6 * any(nzchar(chart$main)), 0))
  if (count > prod(mfrow) && grDevices::dev.interactive()) {
    asked <- grDevices::devAskNewPage(TRUE)
    on.exit(grDevices::devAskNewPage(asked), add = TRUE)
  }
  for (k in seq_len(count)) {
    draw_panel(chart, shown, k, (chart$titles %||% chart$panels)[k], settings, cex.main = 1)
    if (k == count || k %% prod(mfrow) == 0) draw_page_margins(chart, keys, layout)
  }
}

draw_page_margins <- function(chart, keys, layout) {
  size <- graphics::par("cex")
  if (!is.null(chart$main)) graphics::mtext(chart$main, outer = TRUE, font = 2, cex = 1.2 * size)
  if (!is.null(chart$note)) {
    last_line <- graphics::par("oma")[1L] - 1.1
    graphics::mtext(chart$note, 1, last_line, outer = TRUE, adj = 0.99, cex = 0.8 * size)
  }
  if (!is.null(keys)) {
    draw_legend(
      keys, graphics::grconvertX(0.5, "ndc"), graphics::grconvertY(0, "nic"),
      xjust = 0.5, ncol = layout$ncol, cex = layout$cex, bty = "n"
    )
  }
}

#' @param keys `NULL`, or the keys of a legend to put inside the panel.
#' @noRd
draw_panel <- function(chart, shown, k, title, settings, keys = NULL, cex.main = 1.2) {
  for_panel <- function(labels) if (is.character(labels)) rep_len(labels, k)[k] else labels
  xlim <- panel_limits(chart, k, "x", shown)
  frame <- list(
    x = xlim, xlim = as.double(xlim), ylim = panel_limits(chart, k, "y", shown),
    log = chart$log, main = title, cex.main = cex.main, xlab = for_panel(chart$xlab) %||% "",
    ylab = for_panel(chart$ylab) %||% "", bty = "l"
  )
  if (!is.null(chart$xticks)) frame$xaxt <- "n"
  if (!is.null(chart$yticks)) frame$yaxt <- "n"
  frame[names(settings)] <- settings
  grDevices::dev.hold()
  on.exit(grDevices::dev.flush())
  if (!is.null(keys)) {
    graphics::plot.new()
    graphics::plot.window(frame$xlim, frame$ylim, frame$log, frame[["asp"]] %||% NA)
    place <- legend_place(chart, shown[[k]], keys)
    place$arguments$bg <- device_colour(place$arguments$bg)
    frame[names(place$limits)] <- place$limits
    graphics::par(new = TRUE)
  }
  do.call(draw_frame, frame, quote = TRUE)
  if (!is.null(chart$xticks)) draw_named_ticks(chart$xticks)
  if (!is.null(chart$yticks)) graphics::axis(2, chart$yticks, names(chart$yticks), las = 1)
  paint_layers(chart, shown[[k]])
  if (!is.null(keys)) do.call(draw_legend, place$arguments, quote = TRUE)
}

# Through this, plot.default() has only names to deparse.
draw_frame <- function(x, ..., y = c(NA, NA)) graphics::plot.default(x, y, "n", ...)

#' Labels shrink to fit, since `axis()` would drop those that touch
#' @noRd
draw_named_ticks <- function(ticks) {
  widest <- max(graphics::strwidth(paste0(names(ticks), "m")))
  room <- min(diff(sorted_distinct(ticks)), Inf) / widest
  graphics::axis(1, ticks, names(ticks), cex.axis = max(0.55, min(1, room)), gap.axis = 0.25)
}

column_rows <- function(columns, rows) lapply(columns, `[`, rows)

#' @return For each panel, a list with the rows that it shows of each layer, or `NULL` for none.
#'   Rows have plain coordinates, a `colour`, and a `piece` that numbers their lines or bands.
#' @noRd
panel_contents <- function(chart) {
  layers <- lapply(chart$layers, function(layer) {
    rows <- lapply(layer$data, function(x) if (is.factor(x)) as.character(x) else as.vector(x))
    series <- match(rows$series, names(chart$colours), length(chart$colours) + 1L)
    rows$colour <- c(unname(chart$colours), layer$col)[series]
    rows$piece <- match(rows$group, rows$group) + 1e9 * series
    rows
  })
  labels <- c("panel", "series", "group")
  lapply(chart$panels, function(panel) {
    lapply(layers, function(rows) {
      here <- which(is.na(rows$panel) | rows$panel == panel)
      if (length(here) > 0L) column_rows(rows[!names(rows) %in% labels], here)
    })
  })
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
  contents <- if (grepl(axis, chart$free)) shown[[k]] else unlist(shown, FALSE)
  values <- unlist(lapply(contents, `[`, paste0(axis, c("", "end"))), use.names = FALSE)
  values <- values[is.finite(values) & (!grepl(axis, chart$log) | values > 0)]
  limits <- if (length(values) > 0L) range(values) else c(1, 2)
  for (layer in chart$layers) {
    if (is.object(layer$data[[axis]])) limits <- like(limits, layer$data[[axis]])
  }
  limits
}
