# Legends: what they show, and where they go in base graphics.

#' What the legend shows: of a long run of series, an even selection
#' @return `NULL`, or a data frame of `label`, `colour`, `lty`, `pch` and `fill`.
#' @noRd
legend_keys <- function(chart, most = 11L) {
  drawn <- lapply(chart$layers, drawn_series)
  colours <- chart$colours[names(chart$colours) %in% unlist(drawn)]
  if (isFALSE(chart$legend) || length(colours) == 0L) {
    return(NULL)
  }
  keys <- list(label = names(colours), colour = unname(colours), lty = "blank", pch = NA, fill = NA)
  keys <- lapply(keys, rep_len, length(colours))
  for (j in seq_along(drawn)) keys <- with_symbol(keys, chart$layers[[j]], drawn[[j]])
  ramp <- which(keys$label %in% ordered_series(chart$layers))
  if (length(ramp) > most) {
    keys <- column_rows(keys, -ramp[-round(seq(1, length(ramp), length.out = 7L))])
  }
  list2DF(keys)
}

#' @return Character vector: the series of which a layer shows something. A band or a bare line
#'   needs two points.
#' @noRd
drawn_series <- function(layer) {
  data <- layer$data
  if (nlevels(data$series) == 0L || layer$type == "n") {
    return(NULL)
  }
  complete <- !Reduce(`|`, lapply(data[names(data) %in% c("x", "y", "xend", "yend")], is.na))
  series <- as.integer(data$series)[complete]
  if (layer$kind == "band" || (layer$kind == "lines" && layer$type %in% c("l", "s"))) {
    panel <- match(as.integer(data$panel), as.integer(data$panel))[complete]
    series <- series[duplicated(series + as.double(nlevels(data$series)) * panel)]
  }
  levels(data$series)[unique(series[!is.na(series)])]
}

with_symbol <- function(keys, layer, series) {
  used <- keys$label %in% series
  if (layer$kind == "band") {
    keys$fill[used] <- faded(keys$colour, layer$alpha)[used]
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

#' @param ... Arguments of `legend()`.
#' @noRd
draw_legend <- function(keys, ..., cex) {
  is_band <- keys$lty == "blank" & is.na(keys$pch) & !is.na(keys$fill)
  graphics::legend(
    ...,
    legend = paste0(keys$label, "  "), col = ifelse(is_band, keys$fill, keys$colour),
    lty = keys$lty, lwd = 1.8, seg.len = 1.5, pch = replace(keys$pch, is_band, 15),
    cex = cex, pt.cex = cex * (1 + is_band), box.lty = 0, inset = 0.015, xpd = NA
  )
}

#' The keys under a page of panels, among which the title stands first
#' @noRd
page_keys <- function(chart) {
  keys <- legend_keys(chart)
  has_title <- !is.null(keys) && is.character(chart$legend)
  if (has_title) rbind(list(paste0(chart$legend, ":"), NA, "blank", NA, NA), keys) else keys
}

#' Keys side by side, in as few rows as `inches` of width allow
#' @return A list: `ncol`, `rows`, and a `cex` that is lowered if even one key would be too wide.
#' @noRd
legend_rows <- function(keys, inches, cex) {
  cell <- max(graphics::strwidth(paste0(keys$label, "MMMMM"), "inches", cex))
  rows <- ceiling(nrow(keys) / max(1, floor(inches / cell)))
  list(ncol = ceiling(nrow(keys) / rows), rows = rows, cex = cex * min(1, inches / cell))
}

#' The place for a legend that needs the least stretching of an axis to clear the data
#'
#' Needs an open plot. Limits that the chart or the user has set are kept.
#' @param contents One panel of `panel_contents()`.
#' @return A list: the `arguments` of `draw_legend()`, and the `limits` that change.
#' @noRd
legend_place <- function(chart, contents, keys) {
  at <- drawn_points(chart, contents)
  column <- measured_legend(keys, chart$legend, 1L)
  row <- measured_legend(keys, chart$legend, legend_rows(keys, graphics::par("pin")[1L], 0.8)$ncol)
  places <- c("topleft", "topright", "bottomright", "bottomleft", "right", "top")
  places <- Map(legend_fit, places, c(rep(list(column), 5L), list(row)), list(at))
  is_set <- function(place) !is.null(chart[[place$limit]])
  cost <- function(place) place$stretch^(if (is_set(place)) 10 else 1) / place$arguments$cex
  best <- places[[which.min(vapply(places, cost, 0))]]
  convert <- if (best$limit == "xlim") graphics::grconvertX else graphics::grconvertY
  limits <- setNames(list(convert((best$ends + 0.04) / 1.08, "npc")), best$limit)
  list(arguments = best$arguments, limits = if (best$stretch > 1 && !is_set(best)) limits)
}

#' @return A list: the `arguments` of `draw_legend()`, and its `size` as two shares of the plot.
#' @noRd
measured_legend <- function(keys, title, ncol) {
  arguments <- list(keys, title = title, ncol = ncol, bg = "#FFFFFFB3")
  box <- do.call(draw_legend, c(arguments, x = "top", cex = 0.8, plot = FALSE), quote = TRUE)$rect
  list(arguments = arguments, size = abs(c(box$w, box$h) / diff(graphics::par("usr"))[-2L]))
}

# The legend shrinks to at most half of the axis whose `limit` must `stretch` to the new `ends`.
legend_fit <- function(place, legend, at) {
  is_side <- place == "right"
  shrink <- min(1, (if (is_side) c(0.5, 0.97) else c(0.97, 0.5)) / legend$size)
  clear <- 0.99 - 1.08 * shrink * legend$size
  towards <- function(share, low_end) if (grepl(low_end, place)) 1 - share else share
  beneath <- place == "top" | towards(at$x, "left") > clear[1L]
  reach <- if (is_side) at$x / clear[1L] else towards(at$y, "bottom")[beneath] / clear[2L]
  stretch <- max(1, reach)
  list(
    arguments = c(legend$arguments, x = place, cex = 0.8 * shrink), stretch = stretch,
    limit = if (is_side) "xlim" else "ylim", ends = sort(towards(c(0, stretch), "bottom"))
  )
}

#' The points of a panel, and points along its lines and bands
#' @return A list of `x` and `y`, as shares of the limits, which `plot.window()` pads by 4%.
#' @noRd
drawn_points <- function(chart, contents) {
  x <- y <- NULL
  for (j in which(lengths(contents) > 0L)) {
    rows <- contents[[j]]
    kind <- chart$layers[[j]]$kind
    if (kind %in% c("vline", "rug")) next
    along <- function(v) {
      joined <- which(diff(rows$piece) == 0 & kind %in% c("lines", "band", "polygons"))
      c(v, v[joined] + outer(diff(v)[joined], 1:7 / 8))
    }
    if (kind == "hline") rows <- expand.grid(x = graphics::grconvertX(0:1, "npc"), y = rows$y)
    x <- c(x, along(rows$x), along(rows[["xend"]] %||% rows$x))
    y <- c(y, along(rows$y), along(rows[["yend"]] %||% rows$y))
  }
  at <- list(x = graphics::grconvertX(x, to = "npc"), y = graphics::grconvertY(y, to = "npc"))
  visible <- which(abs(at$x - 0.5) < 0.501 & abs(at$y - 0.5) < 0.501)
  lapply(at, function(npc) 1.08 * npc[visible] - 0.04)
}
