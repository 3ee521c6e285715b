# Legends: what they show, and their drawing in base graphics. graphics::legend() takes longer than
# all the rest of a plot, and would be called for each corner that is tried.

#' What the legend shows: of a long run of series, an even selection
#' @return `NULL`, or a list of the columns `label`, `colour`, `lty`, `pch` and `fill`.
#' @noRd
legend_keys <- function(chart, most = 11L) {
  if (isFALSE(chart$legend) || length(chart$colours) == 0L) {
    return(NULL)
  }
  count <- length(chart$colours)
  in_ramp <- logical(count)
  keys <- list(
    label = names(chart$colours), colour = as.vector(chart$colours), lty = rep.int("blank", count),
    pch = rep.int(NA, count), fill = rep.int(NA, count)
  )
  for (layer in chart$layers) {
    used <- keys$label %in% attr(layer$data$series, "levels")
    if (!any(used)) next
    in_ramp[used] <- is.ordered(layer$data$series)
    keys <- with_symbol(keys, used, layer)
  }
  ramp <- which(in_ramp)
  if (length(ramp) > most) in_ramp[ramp[round(seq(1, length(ramp), length.out = 7L))]] <- FALSE
  if (length(ramp) > most) column_rows(keys, !in_ramp) else keys
}

with_symbol <- function(keys, used, layer) {
  if (layer$kind == "band") {
    keys$fill[used] <- translucent(keys$colour[used], layer$alpha)
  } else if (layer$kind == "points" || layer$type == "p") {
    keys$pch[used] <- layer$pch
  } else if (layer$kind != "text") {
    keys$lty[used & keys$lty == "blank"] <- line_type_name(layer$lty)
  }
  keys
}

line_type_name <- function(lty) {
  names <- c("blank", "solid", "dashed", "dotted", "dotdash", "longdash", "twodash")
  if (is.numeric(lty)) names[if (lty == 0) 1L else (lty - 1L) %% 6L + 2L] else lty
}

# Sizes are in lines of the legend's text.
legend_spacing <- list(symbol = 1.3, gap = 0.45)

#' @param most_width Number: inches that the keys may take side by side; 0 for one column.
#' @return A list: the `keys`, `title`, `cex` and `columns`, and in inches a `line`, the `cell` of
#'   a key, and the `width` and `height` of the whole.
#' @noRd
legend_layout <- function(keys, title, cex, most_width = 0) {
  line <- graphics::par("cin")[2L] * graphics::par("cex") * cex
  text_width <- function(text) max(graphics::strwidth(text, "inches", cex))
  cell <- text_width(keys$label) + line * (legend_spacing$symbol + 3 * legend_spacing$gap)
  count <- length(keys$label)
  rows <- ceiling(count / max(1, floor(most_width / cell)))
  columns <- ceiling(count / rows)
  list(
    keys = keys, title = title, cex = cex, columns = columns, line = line, cell = cell,
    width = max(columns * cell, if (!is.null(title)) text_width(title) + line),
    height = line * (rows + length(title) + legend_spacing$gap)
  )
}

#' @param left,top Numbers: the legend's corner, in inches on the device.
#' @param background Optional colour.
#' @noRd
draw_legend <- function(layout, left, top, background = NULL) {
  across <- function(inches) graphics::grconvertX(left + inches, "inches")
  down <- function(inches) graphics::grconvertY(top - inches, "inches")
  write <- function(x, y, text, side) {
    graphics::text.default(x, y, text, adj = c(side, 0.5), cex = layout$cex, xpd = NA)
  }
  keys <- layout$keys
  line <- layout$line
  if (!is.null(background)) {
    x <- across(c(0, layout$width))
    y <- down(c(0, layout$height))
    graphics::rect(x[1L], y[1L], x[2L], y[2L], col = background, border = NA)
  }
  first <- 0.5 + legend_spacing$gap / 2
  if (!is.null(layout$title)) write(across(layout$width / 2), down(line * first), layout$title, 0.5)
  place <- seq_along(keys$label) - 1L
  y <- down(line * (first + length(layout$title) + place %/% layout$columns))
  start <- layout$cell * (place %% layout$columns) + line * legend_spacing$gap
  x <- function(lines) across(start + line * lines)
  write(x(legend_spacing$symbol + legend_spacing$gap), y, keys$label, 0)
  graphics::segments(x(0), y, x(legend_spacing$symbol), y, keys$colour, keys$lty, 1.8, xpd = NA)
  only_band <- keys$lty == "blank" & is.na(keys$pch) & !is.na(keys$fill)
  keys$pch[only_band] <- 15
  keys$colour[only_band] <- keys$fill[only_band]
  if (!all(is.na(keys$pch))) {
    paint_xy(
      x(legend_spacing$symbol / 2), y, "p",
      pch = keys$pch, col = keys$colour, cex = layout$cex * (1 + only_band), xpd = NA
    )
  }
}

#' The legend under a page of panels, whose title stands first among the keys
#' @noRd
page_legend <- function(chart) {
  keys <- legend_keys(chart)
  if (is.null(keys)) {
    return(NULL)
  }
  if (is.character(chart$legend)) {
    title <- list(paste0(chart$legend, ":"), NA, "blank", NA, NA)
    keys[] <- Map(c, title, keys)
  }
  legend_layout(keys, NULL, 1, graphics::par("din")[1L])
}

#' Put the legend in the corner where it hides least
#' @noRd
draw_corner_legend <- function(chart) {
  keys <- legend_keys(chart)
  if (is.null(keys)) {
    return()
  }
  layout <- legend_layout(keys, chart$legend, 0.8)
  left <- graphics::grconvertX(c(0.01, 0.99), "npc", "inches") - c(0, layout$width)
  top <- graphics::grconvertY(c(0.99, 0.01), "npc", "inches") + c(0, layout$height)
  left <- left[c(1L, 2L, 2L, 1L)]
  top <- top[c(1L, 1L, 2L, 2L)]
  hidden <- numeric(4L)
  for (layer in chart$layers) {
    x <- graphics::grconvertX(as.double(layer$data[["x"]]), "user", "inches")
    heights <- c(layer$data[["y"]], layer$data[["yend"]])
    y <- graphics::grconvertY(as.double(heights), "user", "inches")
    for (k in 1:4) {
      inside <- x >= left[k] & x <= left[k] + layout$width &
        y <= top[k] & y >= top[k] - layout$height
      hidden[k] <- hidden[k] + sum(inside, na.rm = TRUE) / length(layer$data$group)
    }
  }
  best <- which.min(hidden)
  draw_legend(layout, left[best], top[best], "#FFFFFFB3")
}
