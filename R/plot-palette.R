# Colours that colour-blind readers can tell apart: Okabe and Ito's for categories, and viridis
# for anything ordered.

palette_of <- list(fit = "#0072B2", contrast = "#D55E00", data = "#8C8C8C", reference = "#4D4D4D")

viridis <- grDevices::hcl.colors(1000L, "viridis")

#' @param n Integer: how many.
#' @return Character vector of colours.
#' @noRd
category_colours <- function(n) {
  okabe_ito <- c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
  if (n <= length(okabe_ito)) okabe_ito[seq_len(n)] else ramp_colours(n)
}

#' From dark to light, stopping short of the yellow that vanishes on white
#' @noRd
ramp_colours <- function(n) {
  if (n == 1L) palette_of$fit else viridis[round(seq.int(1, 780, length.out = n))]
}

#' @return Character vector: the series of these layers that are ordered factors.
#' @noRd
ordered_series <- function(layers) {
  layer_levels(Filter(function(layer) is.ordered(layer$data$series), layers), "series")
}

#' @param layers List of a chart's layers.
#' @param fixed `NULL`, or a character vector named by series.
#' @return Character vector of colours, named by series.
#' @noRd
series_colours <- function(layers, fixed) {
  labels <- layer_levels(layers, "series")
  ordered <- ordered_series(layers)
  plain <- setdiff(labels, c(ordered, names(fixed)))
  colours <- c(ramp_colours(length(ordered)), category_colours(length(plain)))
  c(fixed, setNames(colours, c(ordered, plain)))[labels]
}

#' Colours as users give them, numbers included, as strings
#' @return `NULL`, or a character vector.
#' @noRd
as_colours <- function(col) if (!is.null(col)) faded(col)

#' As `adjustcolor()`, which would take a quarter of a plot's time
#' @param translucent Flag, read only if it matters. `FALSE` gives the colour as seen over white.
#' @noRd
faded <- function(colour, alpha = 1, translucent = TRUE) {
  parts <- grDevices::col2rgb(colour, alpha = TRUE) / 255 * c(1, 1, 1, alpha)
  opacity <- parts[4L, ]
  if (any(opacity < 1) && !translucent) {
    parts <- 1 - rep(opacity, each = 4L) * (1 - parts)
    opacity <- ceiling(opacity)
  }
  grDevices::rgb(parts[1L, ], parts[2L, ], parts[3L, ], opacity)
}
