# Plots of the smooth terms of an additive fit.

#' @rdname summary.tauline_rqss
#' @export
plot.tauline_rqss <- function(x, rug = TRUE, jit = TRUE, bands = NULL, coverage = 0.95, add = FALSE,
                              shade = TRUE, select = NULL, titles = NULL, bcol = NULL, ...,
                              pages = 0, render = "contour") {
  check_choice(render, "contour")
  if (check_count(pages, 0L) > 1L) warn_idle(list(pages = pages), "use `select` for fewer terms")
  if (asks_usual_plot(...)) {
    refuse_term_options(match.call())
    return(plot.tauline_estimate(x, ..., bands = bands, add = add))
  }
  add <- check_flag(add)
  chart <- smooth_chart(x, rug, jit, bands, coverage, shade, select, titles, bcol, at_means = !add)
  draw_chart(chart, add = add, ...)
  invisible(attr(chart, "bands"))
}

#' @exportS3Method ggplot2::autoplot
autoplot.tauline_rqss <- function(object, rug = TRUE, jit = TRUE, bands = NULL, coverage = 0.95,
                                  shade = TRUE, select = NULL, titles = NULL, bcol = NULL, ...) {
  if (asks_usual_plot(...)) {
    refuse_term_options(match.call())
    return(autoplot.tauline_estimate(object, ..., bands = bands))
  }
  ggplot_chart(smooth_chart(object, rug, jit, bands, coverage, shade, select, titles, bcol), ...)
}

asks_usual_plot <- function(...) any(c("which", "along", "by") %in% ...names())

refuse_term_options <- function(call) {
  given <- intersect(names(call), c("rug", "jit", "coverage", "shade", "select", "titles", "bcol"))
  if (length(given) > 0L) {
    stop_tauline(
      "argument", listed(given), " applies to the plot of smooth terms. Leave it out, or leave ",
      "out `which`, `along` and `by`."
    )
  }
}

smooth_chart <- function(fit, rug, jit, bands, coverage, shade, select, titles, bcol,
                         at_means = TRUE) {
  select <- check_selection(select, fit[["qss"]])
  if (!is.null(titles) && (!is.character(titles) || length(titles) != length(select))) {
    stop_argument(titles, "titles", paste(length(select), "strings, one for each term drawn"))
  }
  style <- list(
    rug = check_flag(rug), jit = check_flag(jit), shade = check_flag(shade),
    kinds = band_kinds(bands),
    coverage = check_number(coverage, 0, 1, open = TRUE), at_means = at_means,
    colours = `names<-`(rep_len(bcol %||% palette_of$fit, 2L), c("uniform", "pointwise"))
  )
  models <- lapply(style$kinds, band_models, fit)
  panels <- Map(function(j, title) {
    draw <- if (is.matrix(fit[["qss"]][[j]]$places)) surface_panels else curve_panel
    draw(fit, j, title, style, models)
  }, select, titles %||% paste0("qss(", names(fit[["qss"]])[select], ")"))
  chart <- terms_chart(panels, fit, band_note(style, panels))
  structure(chart, bands = if (length(models) > 0L) lapply(panels, `[[`, "bands"))
}

#' Dates and times were fitted as numbers. A chart has one kind of x axis, so beside other
#' variables they are drawn in years.
#' @param panels List with the `layers`, `xlab` and `ylab` of each term.
#' @noRd
terms_chart <- function(panels, fit, note) {
  gather <- function(field) unlist(lapply(panels, `[[`, field), recursive = FALSE)
  units <- c(attr(fit[["terms"]], "times"), NA)[vapply(panels, function(own) own$xlab[1L], "")]
  for (j in which(units %in% c("Date", "POSIXct"))) {
    is_date <- units[j] == "Date"
    shown <- if (is_date) .Date else .POSIXct
    if (!all(units %in% units[j])) {
      shown <- function(x) 1970 + x / 365.2425 / if (is_date) 1 else 86400
      panels[[j]]$xlab <- paste(panels[[j]]$xlab, "(year)")
    }
    panels[[j]]$layers <- lapply(panels[[j]]$layers, function(layer) {
      if (!is.null(layer$data[["x"]])) layer$data$x <- shown(layer$data$x)
      layer
    })
  }
  do.call(new_chart, c(gather("layers"), list(
    xlab = gather("xlab"), ylab = gather("ylab"), legend = "Quantile", free = "xy", note = note
  )))
}

check_selection <- function(select, smooths) {
  if (length(smooths) == 0L) stop_tauline("fit", "The fit has no smooth term to plot.")
  select <- select %||% seq_along(smooths)
  if (!is.numeric(select) || length(select) == 0L || !all(select %in% seq_along(smooths))) {
    stop_argument(select, "select", paste("numbers of smooth terms, from 1 to", length(smooths)))
  }
  unique(select)
}

band_kinds <- function(bands) {
  if (!is.character(bands)) {
    return(if (check_flag(bands %||% FALSE, "bands")) "pointwise")
  }
  bands <- check_choice(bands, c("pointwise", "uniform", "both"))
  if (bands == "both") c("uniform", "pointwise") else bands
}

# A straight piece misses a curved truth most in its middle, and a uniform band must hold there too.
band_models <- function(kind, fit) {
  fit <- with_spare_knots(fit)
  with_midpoints <- function(knots) {
    long <- which(diff(knots) >= 20L)
    sort(c(knots, (knots[long] + knots[long + 1L]) %/% 2L))
  }
  for (j in seq_along(fit[["qss"]])) {
    if (kind == "uniform" && !is.matrix(fit[["qss"]][[j]]$places)) {
      fit[["qss"]][[j]]$active <- lapply(fit[["qss"]][[j]]$active, with_midpoints)
    }
  }
  if (interpolates(fit)) {
    stop_tauline("se", "The fit passes through every row, so it has no bands. Raise `lambda`.")
  }
  errors <- fit_errors(with_all_errors(fit))
  lapply(seq_along(fit[["tau"]]), function(k) {
    active <- lapply(fit[["qss"]], function(term) term$active[[k]])
    c(shape_model(fit, errors, k), list(kind = kind, active = active))
  })
}

band_note <- function(style, panels) {
  if (length(style$kinds) > 0L) {
    is_missing <- anyNA(lapply(panels, `[[`, "bands"), recursive = TRUE)
    paste0(
      100 * style$coverage, "% bands: ", paste(style$kinds, collapse = " and "),
      if (is_missing) "; where one is missing, summary() says why"
    )
  }
}

#' What is added to a term in its plot: the other terms at their means, within its group if it has
#' one; or one linear coefficient, which is that of a numeric `by` or else the intercept
#' @return A list: the `shares` of the rows in use in that mean, or flags for that `column`.
#' @noRd
term_anchor <- function(fit, term, at_means) {
  if (!is.null(term[["by"]]) && is.null(term[["group"]])) {
    return(list(column = rownames(coef_by_level(fit)) == deparse1(term[["by"]], backtick = TRUE)))
  }
  if (!at_means && is.null(term[["group"]])) {
    return(list(column = fit[["assign"]] == 0L))
  }
  inside <- smooth_multiplier(used_frame(fit)$frame, term) %||% rep(1, nobs(fit))
  list(shares = inside / sum(inside))
}

term_base <- function(fit, j, at_means) {
  anchor <- term_anchor(fit, fit[["qss"]][[j]], at_means)
  if (is.null(anchor$shares)) {
    return(colSums(coef_by_level(fit)[anchor$column, , drop = FALSE], na.rm = TRUE))
  }
  others <- as.matrix(fit[["fitted.values"]]) - smooth_total(fit[["qss"]][j], model.frame(fit))
  colSums(anchor$shares * in_use(others, fit))
}

curve_panel <- function(fit, j, title, style, models) {
  term <- fit[["qss"]][[j]]
  tau <- fit[["tau"]]
  ends <- range(term$places)
  knots <- term$places[unlist(term$active)]
  # A point just before each knot makes steps upright.
  before <- if (term$Dorder == 0L) pmax(knots - 1e-6 * diff(ends), ends[1L])
  x <- sorted_distinct(c(seq.int(ends[1L], ends[2L], length.out = 200L), knots, before))
  heights <- term_heights(term, x) + rep(term_base(fit, j, style$at_means), each = length(x))
  series <- if (length(tau) > 1L) level_series(rep(tau, each = length(x))) else NA
  reach <- lapply(models, vapply, band_reach, x, fit, j, x, style)
  bands <- Map(function(half, kind) {
    chart_band(
      x, heights - half, heights + half,
      panel = title, series = series, col = style$colours[[kind]], alpha = 0.2 * style$shade,
      border = if (style$shade) NA else style$colours[[kind]]
    )
  }, reach, style$kinds)
  edge <- function(side) {
    drop(simplify2array(lapply(reach, function(half) drop(heights + side * half))))
  }
  rug <- if (style$rug) {
    inside <- (smooth_multiplier(model.frame(fit), term) %||% 1) != 0
    chart_rug(rug_marks(smooth_values(model.frame(fit), term)[inside], style$jit), panel = title)
  }
  varies <- !is.null(term[["by"]]) && is.null(term[["group"]])
  list(
    layers = c(bands, list(chart_lines(x, heights, panel = title, series = series), rug)),
    xlab = term$label,
    ylab = if (varies) paste("Slope of", frame_label(term$by)) else names(model.frame(fit))[1L],
    bands = if (length(reach) > 0L) list(x = x, blo = edge(-1), bhi = edge(1))
  )
}

rug_marks <- function(x, jit) {
  x <- x[thinned_rows(length(x))]
  if (jit && anyDuplicated(x) > 0L) with_private_stream(jitter(x)) else x
}

#' @return Double vector: the half-widths of a band at `x`.
#' @noRd
band_reach <- function(model, fit, j, x, style) {
  term <- fit[["qss"]][[j]]
  anchor <- term_anchor(fit, term, style$at_means)
  others <- if (is.null(anchor$shares)) {
    replace(numeric(length(unlist(model$columns))), which(anchor$column), 1)
  } else {
    unlist(lapply(model$blocks, sparse_totals, anchor$shares), use.names = FALSE)
  }
  rows <- matrix(others, length(x), length(others), byrow = TRUE)
  rows[, model$columns[[j + 1L]]] <- as_dense(term_basis(term, x, model$active[[j]]))
  curve <- rows %*% model$root
  se <- sqrt(rowSums(curve^2))
  critical <- if (model$kind == "pointwise") {
    critical_value(style$coverage, model$df)
  } else {
    tube <- sum(sqrt(rowSums(diff(curve[se > 0, , drop = FALSE] / se[se > 0])^2)))
    critval(tube, 1 - style$coverage, model$df)
  }
  replace(critical * se, model$withheld(rows), NA)
}

surface_panels <- function(fit, j, title, style, models) {
  term <- fit[["qss"]][[j]]
  tau <- fit[["tau"]]
  axes <- lapply(1:2, function(k) {
    seq(min(term$places[, k]), max(term$places[, k]), length.out = 100L)
  })
  grid <- unname(as.matrix(expand.grid(axes)))
  inside <- in_hull(term$places, grid)
  heights <- matrix(NA_real_, nrow(grid), length(tau))
  heights[inside, ] <- term_heights(term, grid[inside, , drop = FALSE]) +
    rep(term_base(fit, j, style$at_means), each = sum(inside))
  titles <- if (length(tau) > 1L) paste0(title, level_labels(tau, ", tau = ")) else title
  points <- term$places[thinned_rows(nrow(term$places)), , drop = FALSE]
  layers <- lapply(seq_along(tau), function(k) {
    marks <- if (style$rug) chart_points(points[, 1L], points[, 2L], panel = titles[k], cex = 0.4)
    c(list(marks), contour_layers(axes, matrix(heights[, k], length(axes[[1L]])), titles[k]))
  })
  labels <- colnames(smooth_values(model.frame(fit), term)) %||% character(2L)
  labels[labels == ""] <- paste0(term$label, "[, ", 1:2, "]")[labels == ""]
  list(
    layers = unlist(layers, recursive = FALSE), xlab = rep(labels[1L], length(tau)),
    ylab = rep(labels[2L], length(tau))
  )
}

contour_layers <- function(axes, heights, panel) {
  is_level <- diff(range(heights, na.rm = TRUE)) <= 1e-10 * max(abs(heights), na.rm = TRUE)
  lines <- if (!is_level) grDevices::contourLines(axes[[1L]], axes[[2L]], heights, nlevels = 8L)
  along <- function(field) lapply(lines, `[[`, field)
  middle <- function(field) vapply(along(field), function(v) v[ceiling(length(v) / 2)], 0)
  list(
    chart_lines(
      as.double(unlist(along("x"))), as.double(unlist(along("y"))),
      panel = panel, group = rep(seq_along(lines), lengths(along("x"))), lwd = 1
    ),
    chart_text(
      middle("x"), middle("y"), format(middle("level"), trim = TRUE), panel = panel,
      col = palette_of$contrast
    )
  )
}
