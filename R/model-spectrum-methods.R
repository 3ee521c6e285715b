# Printing, tidying and plotting quantile spectra.

#' @export
print.tauline_spectrum <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  cat(
    if (x$type == "copula") "Copula" else "Quantile", " spectrum of ", x$n,
    " periods, smoothed over ", 2L * x$span + 1L, " frequencies. Its peaks:\n",
    sep = ""
  )
  heights <- matrix(x$spectrum, length(x$frequency))
  peaks <- apply(heights, 2L, which.max) + nrow(heights) * (seq_len(ncol(heights)) - 1L)
  table <- list2DF(spectrum_columns(x))[peaks, ]
  table$period <- 1 / table$frequency
  shown <- c("tau", "frequency", "period", "estimate", "conf.low", "conf.high")
  if (length(x$series) > 1L) shown <- c("series", shown)
  print(table[shown], digits = digits, row.names = FALSE, ...)
  if (anyNA(x$lower)) {
    cat("A band is NA where the tail holds under five values, or many are tied at the quantile.\n")
  }
  invisible(x)
}

spectrum_columns <- function(x) {
  cells <- length(x$spectrum)
  list(
    series = rep(x$series, each = cells %/% length(x$series)),
    tau = x$tau[slice.index(x$spectrum, 2L)], frequency = rep_len(x$frequency, cells),
    periodogram = c(x$periodogram), estimate = c(x$spectrum), conf.low = c(x$lower),
    conf.high = c(x$upper)
  )
}

#' @export
summary.tauline_spectrum <- function(object, ...) {
  warn_dots(...)
  list2DF(spectrum_columns(object))
}

#' @exportS3Method generics::tidy
tidy.tauline_spectrum <- function(x, ...) {
  warn_dots(...)
  as_tidy(spectrum_columns(x))
}

#' @rdname rq_spectrum
#' @export
plot.tauline_spectrum <- function(x, which = NULL, ...) draw_chart(spectrum_chart(x, which), ...)

#' @rdname rq_spectrum
#' @method autoplot tauline_spectrum
#' @exportS3Method ggplot2::autoplot tauline_spectrum
autoplot.tauline_spectrum <- function(object, which = NULL, ...) {
  ggplot_chart(spectrum_chart(object, which), ...)
}

spectrum_chart <- function(x, which) {
  which <- which %||% if (length(x$tau) > 5L) "levels" else "spectrum"
  which <- check_choice(which, c("spectrum", "levels", "coherence"))
  if (which == "coherence" && length(x$series) == 1L) {
    stop_tauline("argument", "Coherence needs several series. For levels, use cross_spectrum().")
  }
  switch(which,
    levels = level_map(x),
    spectrum = banded_curves(x, x[c("spectrum", "lower", "upper")], ylab = "Spectrum", log = "y"),
    coherence = banded_curves(
      x, paired_spectra(x, c("coherence", "lower", "upper")), ylab = "Coherence", ylim = 0:1
    )
  )
}

#' @param curves List of three arrays: the estimate and its bounds.
#' @noRd
banded_curves <- function(x, curves, ...) {
  values <- curves[[1L]]
  series <- level_series(x$tau[slice.index(values, 2L)])
  panel <- if (is.matrix(values)) NA else dimnames(values)[[3L]][slice.index(values, 3L)]
  new_chart(
    chart_band(x$frequency, curves[[2L]], curves[[3L]], series = series, panel = panel),
    chart_lines(x$frequency, values, series = series, panel = panel),
    xlab = "Frequency", legend = "Quantile", ...
  )
}

# Each run of frequencies with one colour is one rectangle.
level_map <- function(x) {
  rows <- length(x$frequency)
  heights <- matrix(x$spectrum, rows)
  relative <- heights / rep(colMeans(heights), each = rows)
  limits <- log(pmax(range(relative, 0.5, 2, na.rm = TRUE), 0.01))
  breaks <- signif(exp(limits[1L] + diff(limits) * 1:7 / 8), 2L)
  bin <- findInterval(replace(relative, is.na(relative), 1), breaks) + 1L
  first <- which(c(TRUE, diff(bin) != 0L) | row(heights) == 1L)
  ends <- rbind(row(heights)[first] - 0.5, row(heights)[c(first[-1L] - 1L, length(bin))] + 0.5)
  column <- rep(col(heights)[first] - 1L, each = 2L)
  m <- length(x$tau)
  edges <- c(0, (x$tau[-1L] + x$tau[-m]) / 2, 1)
  labels <- c(paste("under", breaks[1L]), paste0(breaks, "+"))
  new_chart(
    chart_band(
      ends * x$frequency[1L], edges[column %% m + 1L], edges[column %% m + 2L],
      series = ordered(rep(bin[first], each = 2L), seq_along(labels), labels), group = c(col(ends)),
      panel = if (length(x$series) > 1L) x$series[column %/% m + 1L] else NA, alpha = 1
    ),
    xlab = "Frequency", ylab = "Quantile level", legend = "Times the mean",
    yticks = setNames(0:4 / 4, percent_labels(0:4 / 4))
  )
}
