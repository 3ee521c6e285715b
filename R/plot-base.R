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
  if (check_flag(add)) {
    for (panel in chart$panels) draw_layers(chart, panel)
  } else if (length(chart$panels) == 1L && prod(mfrow) == 1) {
    if (!is.null(mar)) {
      before <- graphics::par(mar = mar)
      on.exit(graphics::par(before))
    }
    draw_panel(chart, 1L, chart$main %||% chart$panels, frame)
    draw_corner_legend(chart)
    if (!is.null(chart$note)) graphics::mtext(chart$note, adj = 1, line = 0.2, cex = 0.7)
  } else {
    draw_pages(chart, mfrow %||% panel_grid(length(chart$panels)), mar, frame)
  }
  invisible(chart)
}

#' @param arguments List of what is left of a user's arguments.
#' @return Those that `plot.default()` knows; the others draw a warning.
#' @noRd
frame_arguments <- function(arguments) {
  if (length(arguments) == 0L) {
    return(arguments)
  }
  known <- c(names(graphics::par()), names(formals(graphics::plot.default)))
  used <- (names(arguments) %||% character(length(arguments))) %in% setdiff(known, c("x", "y"))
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

draw_pages <- function(chart, mfrow, mar, settings) {
  keys <- legend_keys(chart)
  count <- length(chart$panels)
  before <- graphics::par(c("mfrow", "cex", "mar", "oma", "mgp", "tcl"))
  on.exit(graphics::par(before))
  graphics::par(mfrow = mfrow, mar = mar %||% c(3.2, 3.2, 1.9, 0.7), mgp = c(1.9, 0.5, 0))
  graphics::par(cex = if (max(mfrow) > 3L) 0.66 else 0.8, tcl = -0.3)
  legend_lines <- if (!is.null(keys)) 0.5 + ceiling(nrow(keys) / legend_columns(keys, chart))
  graphics::par(oma = c(sum(legend_lines, length(chart$note)), 0, 1.6 * any(nzchar(chart$main)), 0))
  if (count > prod(mfrow) && grDevices::dev.interactive()) {
    asked <- grDevices::devAskNewPage(TRUE)
    on.exit(grDevices::devAskNewPage(asked), add = TRUE)
  }
  for (k in seq_len(count)) {
    draw_panel(chart, k, (chart$titles %||% chart$panels)[k], settings, title_size = 1)
    if (k == count || k %% prod(mfrow) == 0) draw_page_margins(chart, keys)
  }
}

draw_page_margins <- function(chart, keys) {
  size <- graphics::par("cex")
  if (!is.null(chart$main)) graphics::mtext(chart$main, outer = TRUE, font = 2, cex = 1.2 * size)
  if (!is.null(chart$note)) {
    last_line <- graphics::par("oma")[1L] - 1.1
    graphics::mtext(chart$note, 1, last_line, outer = TRUE, adj = 0.99, cex = 0.8 * size)
  }
  if (!is.null(keys)) {
    columns <- legend_columns(keys, chart)
    if (is.character(chart$legend)) keys <- rbind(title_key(chart$legend), keys)
    keys$label <- paste0(keys$label, "   ")
    draw_legend(
      keys, graphics::grconvertX(0.5, "ndc"), graphics::grconvertY(0, "nic"),
      xjust = 0.5, yjust = 0.9, ncol = min(nrow(keys), columns + is.character(chart$legend)),
      xpd = NA, bty = "n"
    )
  }
}

title_key <- function(title) {
  data.frame(label = paste0(title, ":"), colour = NA, lty = "blank", pch = NA, fill = NA)
}

#' How many keys fit across the page
#' @noRd
legend_columns <- function(keys, chart) {
  letters_across <- graphics::par("din")[1L] / graphics::par("cin")[1L] / graphics::par("cex")
  letters_each <- 0.6 * max(nchar(c(keys$label, if (is.character(chart$legend)) chart$legend))) + 4
  max(1, floor(letters_across / letters_each) - is.character(chart$legend))
}

draw_legend <- function(keys, ...) {
  arguments <- list(..., legend = keys$label, col = keys$colour, pch = keys$pch, seg.len = 1.6)
  if (any(keys$lty != "blank")) arguments[c("lty", "lwd")] <- list(keys$lty, 1.8)
  if (!all(is.na(keys$fill))) {
    only_band <- keys$lty == "blank" & is.na(keys$pch) & !is.na(keys$fill)
    arguments$pch[only_band] <- 15
    arguments$col[only_band] <- keys$fill[only_band]
    arguments$pt.cex <- ifelse(only_band, 2, 1)
  }
  do.call(graphics::legend, arguments)
}

#' Put the legend in the corner where it hides least
#' @noRd
draw_corner_legend <- function(chart) {
  keys <- legend_keys(chart)
  if (is.null(keys)) {
    return()
  }
  show <- function(corner, ...) {
    draw_legend(
      keys, corner, ...,
      title = chart$legend, cex = 0.8, inset = 0.01, box.lty = 0, bg = translucent("white", 0.7)
    )
  }
  corners <- c("topleft", "topright", "bottomright", "bottomleft")
  hidden <- vapply(corners, function(corner) {
    box <- show(corner, plot = FALSE)$rect
    sum(vapply(chart$layers, share_inside, 0, box, chart$log))
  }, 0)
  show(corners[which.min(hidden)])
}

share_inside <- function(layer, box, log) {
  on_axis <- function(axis) {
    values <- as.numeric(layer$data[[axis]])
    if (grepl(axis, log)) log10(pmax(values, 0)) else values
  }
  x <- on_axis("x") - box$left
  y <- box$top - on_axis("y")
  sum(x >= 0 & x <= box$w & y >= 0 & y <= box$h, na.rm = TRUE) / nrow(layer$data)
}

draw_panel <- function(chart, k, title, settings, title_size = 1.2) {
  panel <- chart$panels[k]
  for_panel <- function(labels) if (is.character(labels)) rep_len(labels, k)[k] else labels
  xlim <- panel_limits(chart, k, "x")
  ylim <- panel_limits(chart, k, "y")
  frame <- list(
    x = xlim, y = ylim, xlim = xlim, ylim = ylim, type = "n", log = chart$log, main = title,
    cex.main = title_size, xlab = for_panel(chart$xlab), ylab = for_panel(chart$ylab), bty = "l"
  )
  if (!is.null(chart$xticks)) frame$xaxt <- "n"
  if (!is.null(chart$yticks)) frame$yaxt <- "n"
  frame <- c(frame[!names(frame) %in% names(settings)], settings)
  do.call(graphics::plot.default, frame, quote = TRUE)
  if (!is.null(chart$xticks)) draw_named_ticks(chart$xticks)
  if (!is.null(chart$yticks)) graphics::axis(2, chart$yticks, names(chart$yticks), las = 1)
  draw_layers(chart, panel)
}

#' Labels shrink to fit, since `axis()` would drop those that touch
#' @noRd
draw_named_ticks <- function(ticks) {
  room <- min(diff(sort(ticks)), Inf) / max(graphics::strwidth(paste0(names(ticks), "m")))
  graphics::axis(1, ticks, names(ticks), cex.axis = max(0.55, min(1, room)), gap.axis = 0.25)
}

# Rows travel as lists of columns, since indexing a data frame takes longer than drawing it.
column_rows <- function(columns, rows) lapply(columns, `[`, rows)

panel_rows <- function(layer, panels, columns = TRUE) {
  panel <- .subset2(layer$data, "panel")
  rows <- which(is.na(unclass(panel)) | (levels(panel) %in% panels)[panel])
  column_rows(.subset(layer$data, columns), rows)
}

#' The limits given for panel `k`, or else the range of what it shows
#' @param axis String: "x" or "y".
#' @noRd
panel_limits <- function(chart, k, axis) {
  given <- chart[[paste0(axis, "lim")]]
  if (!is.null(given)) {
    return(if (is.matrix(given)) given[, (k - 1L) %% ncol(given) + 1L] else given)
  }
  panels <- if (grepl(axis, chart$free)) chart$panels[k] else chart$panels
  values <- unlist(recursive = FALSE, lapply(chart$layers, function(layer) {
    panel_rows(layer, panels, names(layer$data) %in% paste0(axis, c("", "end")))
  }))
  values <- do.call(c, unname(values[lengths(values) > 0L]))
  values <- values[is.finite(values) & (!grepl(axis, chart$log) | unclass(values) > 0)]
  if (length(values) > 0L) range(values) else c(1, 2)
}

draw_layers <- function(chart, panel) {
  for (layer in chart$layers) {
    rows <- panel_rows(layer, panel)
    count <- length(rows$group)
    if (count == 0L) next
    rows$colour <- unname(chart$colours[levels(rows$series)])[rows$series] %||% rep(NA, count)
    rows$colour[is.na(rows$colour)] <- layer$col
    joined <- layer$kind %in% c("lines", "band", "polygons")
    for (piece in if (joined) joined_pieces(rows) else list(rows)) {
      painters[[layer$kind]](piece, layer)
    }
  }
}

joined_pieces <- function(rows) {
  if (length(unique(unclass(rows$series))) == 1L && length(unique(rows$group)) == 1L) {
    return(list(rows))
  }
  pieces <- split(seq_along(rows$group), paste(as.integer(rows$series), rows$group))
  lapply(pieces, column_rows, columns = rows)
}

#' Move infinite coordinates just past the edge of the panel
#' @param convert Function: `grconvertX` or `grconvertY`.
#' @noRd
to_edge <- function(values, convert) {
  values <- as.numeric(values)
  edges <- range(convert(c(-0.1, 1.1), "npc"))
  values[values %in% -Inf] <- edges[1L]
  values[values %in% Inf] <- edges[2L]
  values
}

# One colour for all the rows, where they share it, spares the device a look-up for each.
row_colours <- function(rows, layer) {
  distinct <- unique(rows$colour)
  shades <- if (layer$alpha == 1) distinct else translucent(distinct, layer$alpha)
  if (length(shades) == 1L) shades else shades[match(rows$colour, distinct)]
}

paint_band <- function(rows, layer) {
  known <- !(is.na(rows$x) | is.na(rows$y) | is.na(rows$yend))
  runs <- if (all(known)) list(known) else split(which(known), cumsum(!known)[known])
  for (run in lapply(runs, column_rows, columns = rows)) {
    graphics::polygon(
      c(run$x, rev(run$x)), to_edge(c(run$y, rev(run$yend)), graphics::grconvertY),
      col = translucent(run$colour[1L], layer$alpha), border = layer$border
    )
  }
}

paint_rule <- function(rows, layer) {
  graphics::abline(h = rows$y, v = rows$x, col = rows$colour, lty = layer$lty, lwd = layer$lwd)
}

painters <- list(
  points = function(rows, layer) {
    colour <- row_colours(rows, layer)
    graphics::points(rows$x, rows$y, col = colour, pch = layer$pch, cex = layer$cex)
  },
  lines = function(rows, layer) {
    graphics::lines(
      rows$x, rows$y,
      type = sub("b", "o", layer$type), col = row_colours(rows, layer)[1L],
      lty = layer$lty, lwd = layer$lwd, pch = layer$pch, cex = layer$cex
    )
  },
  band = paint_band,
  segments = function(rows, layer) {
    x <- lapply(rows[c("x", "xend")], to_edge, graphics::grconvertX)
    y <- lapply(rows[c("y", "yend")], to_edge, graphics::grconvertY)
    graphics::segments(
      x[[1L]], y[[1L]], x[[2L]], y[[2L]],
      col = row_colours(rows, layer), lty = layer$lty, lwd = layer$lwd
    )
  },
  polygons = function(rows, layer) {
    graphics::polygon(
      rows$x, rows$y,
      col = translucent(rows$colour[1L], layer$alpha), border = rows$colour[1L], lty = layer$lty,
      lwd = layer$lwd
    )
  },
  text = function(rows, layer) {
    graphics::text(rows$x, rows$y, rows$label, col = rows$colour, cex = layer$cex, xpd = NA)
  },
  hline = paint_rule,
  vline = paint_rule,
  rug = function(rows, layer) graphics::rug(rows$x, col = layer$col, quiet = TRUE)
)
