# The layers of a chart in base graphics. All the lines or bands of one colour take one call.

#' @param contents One panel of `panel_contents()`.
#' @noRd
paint_layers <- function(chart, contents) {
  for (j in seq_along(contents)) {
    rows <- contents[[j]]
    if (is.null(rows)) next
    layer <- chart$layers[[j]]
    paint <- painters[[layer$kind]]
    colours <- unique.default(rows$colour)
    for (colour in colours) {
      paint(if (length(colours) > 1L) column_rows(rows, rows$colour %in% colour) else rows, layer)
    }
  }
}

# points() and lines(), without their search for coordinates.
paint_xy <- function(x, y, type, ..., lty = 1, lwd = 1) {
  graphics::plot.xy(list(x = x, y = y), type, ..., lty = lty, lwd = lwd)
}

#' Move infinite coordinates just past the edge of the panel
#' @param convert Function: `grconvertX` or `grconvertY`.
#' @noRd
to_edge <- function(values, convert) {
  endless <- is.infinite(values)
  edges <- if (any(endless)) range(convert(c(-0.1, 1.1), "npc"))
  if (is.null(edges)) values else replace(values, endless, edges[1L + (values[endless] > 0)])
}

shade_of <- function(rows, layer) {
  if (layer$alpha == 1) rows$colour[1L] else translucent(rows$colour[1L], layer$alpha)
}

#' @return The rows piece after piece, with a row of NA between pieces.
#' @noRd
separated <- function(rows) {
  piece <- match(rows$piece, unique.default(rows$piece))
  if (max(piece) == 1L) {
    return(rows)
  }
  order <- if (is.unsorted(piece)) order(piece) else seq_along(piece)
  taken <- rep.int(NA_integer_, length(piece) + max(piece) - 1L)
  taken[seq_along(piece) + piece[order] - 1L] <- order
  column_rows(rows, taken)
}

# Each run of known rows goes out along its lower edge and back along its upper one.
paint_band <- function(rows, layer) {
  band <- separated(rows)
  known <- !(is.na(band$x) | is.na(band$y) | is.na(band$yend))
  if (!any(known)) {
    return()
  }
  run <- cumsum(known & !c(FALSE, known[-length(known)]))[known]
  last <- cumsum(tabulate(run))[run]
  out <- seq_along(run) + match(run, run) + run - 2L
  back <- 2L * last + run - 1L - (seq_along(run) - match(run, run))
  x <- y <- rep.int(NA_real_, max(back))
  x[out] <- x[back] <- band$x[known]
  y[c(out, back)] <- to_edge(c(band$y[known], band$yend[known]), graphics::grconvertY)
  graphics::polygon(x, y, col = shade_of(rows, layer), border = layer$border)
}

paint_rule <- function(rows, layer) {
  graphics::abline(h = rows$y, v = rows$x, col = rows$colour[1L], lty = layer$lty, lwd = layer$lwd)
}

# Each takes rows of one colour.
painters <- list(
  points = function(rows, layer) {
    paint_xy(rows$x, rows$y, "p", col = shade_of(rows, layer), pch = layer$pch, cex = layer$cex)
  },
  lines = function(rows, layer) {
    path <- separated(rows)
    paint_xy(
      path$x, path$y, if (layer$type == "b") "o" else layer$type,
      col = shade_of(rows, layer), lty = layer$lty, lwd = layer$lwd, pch = layer$pch,
      cex = layer$cex
    )
  },
  band = paint_band,
  segments = function(rows, layer) {
    graphics::segments(
      to_edge(rows$x, graphics::grconvertX), to_edge(rows$y, graphics::grconvertY),
      to_edge(rows$xend, graphics::grconvertX), to_edge(rows$yend, graphics::grconvertY),
      col = shade_of(rows, layer), lty = layer$lty, lwd = layer$lwd
    )
  },
  polygons = function(rows, layer) {
    path <- separated(rows)
    graphics::polygon(
      path$x, path$y,
      col = shade_of(rows, layer), border = rows$colour[1L], lty = layer$lty, lwd = layer$lwd
    )
  },
  text = function(rows, layer) {
    graphics::text(rows$x, rows$y, rows$label, col = rows$colour[1L], cex = layer$cex, xpd = NA)
  },
  hline = paint_rule,
  vline = paint_rule,
  rug = function(rows, layer) {
    graphics::axis(1, rows$x, FALSE, lwd = 0, lwd.ticks = 0.5, col.ticks = layer$col, tck = 0.03)
  }
)
