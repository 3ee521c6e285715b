# Charts in ggplot2.

#' @param chart From new_chart().
#' @param ... Arguments of restyle_chart().
#' @return A ggplot.
#' @noRd
ggplot_chart <- function(chart, ...) {
  need_package("ggplot2", "`autoplot()`")
  styled <- take_style(chart, ...)
  do.call(warn_dots, styled$rest, quote = TRUE)
  chart <- styled$chart
  shared <- function(labels) if (!varies(labels)) if (is.character(labels)) labels[1L] else labels
  title <- chart$main %||% if (length(chart$panels) == 1L && nzchar(chart$panels)) chart$panels
  ggplot2::ggplot() +
    unlist(lapply(chart$layers, gg_layer, chart), recursive = FALSE) +
    gg_legend(chart) +
    gg_axes(chart) +
    gg_facets(chart) +
    ggplot2::labs(
      x = shared(chart$xlab), y = shared(chart$ylab), title = title, caption = chart$note
    )
}

varies <- function(labels) is.character(labels) && length(unique(labels)) > 1L

gg_facets <- function(chart) {
  if (length(chart$panels) == 1L) {
    return(NULL)
  }
  titles <- chart$titles %||% chart$panels
  # Facets share their axis titles, so those that differ go in the strips.
  if (varies(chart$xlab) || varies(chart$ylab)) {
    axes <- paste(chart$ylab, "against", chart$xlab)
    titles <- ifelse(titles == chart$xlab, titles, paste0(titles, "\n", axes))
  }
  ggplot2::facet_wrap(
    "panel",
    scales = c("fixed", "free_x", "free_y", "free")[match(chart$free, c("", "x", "y", "xy"))],
    labeller = ggplot2::as_labeller(setNames(titles, chart$panels))
  )
}

gg_axes <- function(chart) {
  for (name in c("xlim", "ylim")) {
    if (NCOL(chart[[name]]) > 1L) stop_argument(chart[[name]], name, "two numbers in ggplot2")
  }
  scale <- function(axis, linear, logarithmic) {
    ticks <- chart[[paste0(axis, "ticks")]]
    if (grepl(axis, chart$log)) {
      logarithmic()
    } else if (!is.null(ticks)) {
      linear(breaks = unname(ticks), labels = names(ticks), minor_breaks = NULL)
    }
  }
  list(
    scale("x", ggplot2::scale_x_continuous, ggplot2::scale_x_log10),
    scale("y", ggplot2::scale_y_continuous, ggplot2::scale_y_log10),
    ggplot2::guides(x = ggplot2::guide_axis(check.overlap = TRUE)),
    ggplot2::coord_cartesian(xlim = c(chart$xlim), ylim = c(chart$ylim))
  )
}

gg_legend <- function(chart) {
  if (length(chart$colours) == 0L) {
    return(NULL)
  }
  keys <- legend_keys(chart)
  guide <- if (is.null(keys)) {
    "none"
  } else {
    ggplot2::guide_legend(
      override.aes = list(linetype = keys$lty, shape = keys$pch, fill = keys$fill, alpha = NA)
    )
  }
  list(
    ggplot2::scale_colour_manual(
      name = if (!isFALSE(chart$legend)) chart$legend, values = chart$colours,
      limits = names(chart$colours), breaks = keys$label, guide = guide
    ),
    ggplot2::scale_fill_manual(values = chart$colours, guide = "none")
  )
}

#' @return A list of ggplot2 layers.
#' @noRd
gg_layer <- function(layer, chart) {
  data <- list2DF(layer$data)
  data$group <- paste(as.integer(data$series), data$group)
  data$panel <- if (!anyNA(data$panel)) factor(data$panel, chart$panels)
  keyed <- !is.na(data$series)
  parts <- Filter(nrow, list(data[!keyed, , drop = FALSE], data[keyed, , drop = FALSE]))
  unlist(lapply(parts, gg_geoms, layer), recursive = FALSE)
}

gg_geoms <- function(data, layer) {
  # `columns` maps aesthetics to columns; `paints` are the aesthetics that carry the colour.
  geom <- function(constructor, columns, ..., paints = "colour") {
    fixed <- list(...)
    if (anyNA(data$series)) fixed[paints] <- layer$col else columns[paints] <- "series"
    mapping <- do.call(ggplot2::aes, lapply(columns, as.name))
    if (identical(paints, "fill") && !anyNA(data$series)) fixed$show.legend <- TRUE
    do.call(constructor, c(list(mapping = mapping, data = data, na.rm = TRUE), fixed))
  }
  stroke <- function(constructor, columns, ..., alpha = layer$alpha) {
    geom(
      constructor, columns, ...,
      linetype = line_type_name(layer$lty), linewidth = 0.4 * layer$lwd, alpha = alpha
    )
  }
  xy <- c(x = "x", y = "y")
  path <- c(xy, group = "group")
  points <- function() {
    geom(ggplot2::geom_point, xy, shape = layer$pch, size = 2 * layer$cex, alpha = layer$alpha)
  }
  line <- if (layer$type == "s") ggplot2::geom_step else ggplot2::geom_path
  switch(layer$kind,
    points = list(points()),
    lines = list(
      if (!layer$type %in% c("p", "n")) stroke(line, path),
      if (layer$type %in% c("b", "o", "p")) points()
    ),
    band = list(geom(
      ggplot2::geom_ribbon, c(x = "x", ymin = "y", ymax = "yend", group = "group"),
      alpha = layer$alpha, colour = layer$border, paints = "fill"
    )),
    segments = list(stroke(ggplot2::geom_segment, c(xy, xend = "xend", yend = "yend"))),
    polygons = list(stroke(ggplot2::geom_polygon, path, paints = c("colour", "fill"))),
    text = list(
      geom(ggplot2::geom_text, c(xy, label = "label"), size = 4 * layer$cex, show.legend = FALSE)
    ),
    hline = list(stroke(ggplot2::geom_hline, c(yintercept = "y"))),
    vline = list(stroke(ggplot2::geom_vline, c(xintercept = "x"))),
    rug = list(geom(ggplot2::geom_rug, c(x = "x"), alpha = 0.5))
  )
}
