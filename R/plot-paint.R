# The layers of a chart in base graphics.

#' @param contents One panel of `panel_contents()`.
#' @param add Flag: is there a plot underneath?
#' @noRd
paint_layers <- function(chart, contents, add = FALSE) {
  layers <- chart$layers
  paint <- function(j) {
    rows <- contents[[j]]
    is_one <- all(rows$piece == rows$piece[1L])
    pieces <- if (is_one) TRUE else split(seq_along(rows$piece), match(rows$piece, rows$piece))
    for (piece in pieces) paint_piece(column_rows(rows, piece), layers[[j]])
  }
  drawn <- which(lengths(contents) > 0L)
  # A solid area hides what it covers. So it is filled before all else, and outlined in its turn.
  is_area <- vapply(layers[drawn], `[[`, "", "kind") %in% c("band", "polygons")
  for (j in if (any(is_area) && !has_transparency()) drawn[is_area]) {
    if (!add) paint(j)
    layers[[j]]$outline <- TRUE
  }
  for (j in drawn) paint(j)
}

has_transparency <- function() !isFALSE(grDevices::dev.capabilities()$semiTransparency)

#' A colour at opacity `alpha`; on a device such as `postscript()`, as it would look over white
#' @noRd
device_colour <- function(colour, alpha = 1) faded(colour, alpha, has_transparency())

device_keys <- function(keys) {
  filled <- !is.na(keys$fill)
  if (any(filled)) keys$fill[filled] <- device_colour(keys$fill[filled])
  keys
}

#' @param rows List of the columns of one line, band or set of points, in one colour.
#' @noRd
paint_piece <- function(rows, layer) {
  delayedAssign("colour", device_colour(rows$colour[1L]))
  shade <- device_colour(rows$colour[1L], layer$alpha)
  if (isTRUE(layer$outline)) {
    shade <- NA
    if (identical(layer$border, NA)) layer$border <- device_colour(colour, 0.5)
  }
  stroke <- function(draw, ...) draw(..., col = shade, lty = layer$lty, lwd = layer$lwd)
  across <- function(x) to_edge(x, graphics::grconvertX)
  up <- function(y) to_edge(y, graphics::grconvertY)
  switch(layer$kind,
    points = graphics::points(rows$x, rows$y, col = shade, pch = layer$pch, cex = layer$cex),
    lines = stroke(
      graphics::lines, rows$x, rows$y,
      type = if (layer$type == "b") "o" else layer$type, pch = layer$pch, cex = layer$cex
    ),
    band = paint_band(rows$x, up(rows$y), up(rows$yend), col = shade, border = layer$border),
    segments = stroke(
      graphics::segments, across(rows$x), up(rows$y), across(rows$xend), up(rows$yend)
    ),
    polygons = stroke(graphics::polygon, rows$x, rows$y, border = colour),
    text = graphics::text(rows$x, rows$y, rows$label, col = colour, cex = layer$cex, xpd = NA),
    hline = stroke(graphics::abline, h = rows$y),
    vline = stroke(graphics::abline, v = rows$x),
    rug = graphics::rug(rows$x, col = colour, quiet = TRUE)
  )
}

#' Move infinite coordinates just past the edge of the panel
#' @param convert Function: `grconvertX` or `grconvertY`.
#' @noRd
to_edge <- function(values, convert) {
  edges <- range(convert(c(-0.1, 1.1), "npc"))
  ifelse(is.infinite(values), edges[1L + (values > 0)], values)
}

paint_band <- function(x, lower, upper, ...) {
  known <- !(is.na(x) | is.na(lower) | is.na(upper))
  for (run in split(which(known), cumsum(!known)[known])) {
    graphics::polygon(x[c(run, rev(run))], c(lower[run], upper[rev(run)]), ...)
  }
}
