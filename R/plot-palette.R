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
  if (n == 1L) {
    return(palette_of$fit)
  }
  viridis[round(seq.int(1, 780, length.out = n))]
}

#' @param layers List of a chart's layers.
#' @param fixed `NULL`, or a character vector named by series.
#' @return Character vector of colours, named by series.
#' @noRd
series_colours <- function(layers, fixed) {
  labels <- ordered <- NULL
  for (layer in layers) {
    own <- attr(layer$data$series, "levels")
    labels <- c(labels, own[!own %in% labels])
    if (inherits(layer$data$series, "ordered")) ordered <- c(ordered, own[!own %in% ordered])
  }
  plain <- labels[!labels %in% c(ordered, names(fixed))]
  colours <- c(ramp_colours(length(ordered)), category_colours(length(plain)))
  c(fixed, `names<-`(colours, c(ordered, plain)))[labels]
}

#' Colours as users give them, numbers included, as strings
#' @return `NULL`, or a character vector.
#' @noRd
as_colours <- function(col) if (!is.null(col)) translucent(col, 1)

translucent <- function(col, alpha) {
  parts <- grDevices::col2rgb(col, alpha = TRUE)
  opacity <- as.integer(parts[4L, ] * alpha + 0.5)
  sprintf("#%02X%02X%02X%02X", parts[1L, ], parts[2L, ], parts[3L, ], opacity)
}
