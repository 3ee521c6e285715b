# Plots of the smooth terms of rq_gam().

#' @rdname summary.tauline_gam
#' @export
plot.tauline_gam <- function(x, which = NULL, select = NULL, bands = NULL, level = 0.95,
                             errors = list(), ...) {
  if (!shows_terms(x, which, select, ...names())) {
    return(plot.tauline_estimate(
      x, ...,
      which = which, bands = bands, level = level, errors = errors
    ))
  }
  chart <- gam_chart(x, select, bands, level, errors)
  draw_chart(chart, ...)
  invisible(chart$value)
}

#' @exportS3Method ggplot2::autoplot
autoplot.tauline_gam <- function(object, which = NULL, select = NULL, bands = NULL, level = 0.95,
                                 errors = list(), ...) {
  if (!shows_terms(object, which, select, ...names())) {
    return(autoplot.tauline_estimate(
      object, ...,
      which = which, bands = bands, level = level, errors = errors
    ))
  }
  ggplot_chart(gam_chart(object, select, bands, level, errors), ...)
}

shows_terms <- function(fit, which, select, given) {
  shown <- if (is.null(which)) {
    length(fit[["additive"]]$parts) > 0L && !any(c("along", "by", "data", "parm") %in% given)
  } else {
    check_choice(which, c("terms", plot_kinds)) == "terms"
  }
  if (!shown && !is.null(select)) stop_tauline("argument", "`select` needs `which = \"terms\"`.")
  shown
}

gam_chart <- function(fit, select, bands, level, errors) {
  parts <- fit[["additive"]]$parts
  parts <- parts[check_selection(select, parts)]
  if (!is.list(errors)) stop_argument(errors, "errors", "a list, such as list(se = \"boot\")")
  level <- check_number(level, 0, 1, open = TRUE)
  found <- if (check_flag(bands %||% (length(fit[["tau"]]) <= 3L), "bands")) {
    do.call(function(...) fit_covariance(fit, ...), errors, quote = TRUE)
  }
  panels <- lapply(parts, part_panels, fit, used_frame(fit)$frame, found, level)
  banded <- any(vapply(panels, function(own) any(!is.na(own$value[["lower"]])), NA))
  chart <- terms_chart(panels, fit, if (banded) paste(percent_labels(level), "confidence bands"))
  chart$value <- `names<-`(lapply(panels, `[[`, "value"), part_labels(parts))
  chart
}

#' @return A list: the `layers` of one term, each panel's `xlab` and `ylab`, and the data frame
#'   `value`.
#' @noRd
part_panels <- function(part, fit, frame, errors, level) {
  term <- fit[["additive"]]$smooths[[part$term]]
  values <- if (term$kind == "functional") list(v1 = term$grid) else term_variables(term, frame)
  inside <- if (!is.null(term$groups)) gam_variable(term$by, frame) == part$group
  if (term$kind != "functional" && any(inside)) values <- lapply(values, `[`, inside)
  labels <- if (term$kind == "functional") "grid" else vapply(term$variables, frame_label, "")
  # The axes are the first two numeric variables, or one and a factor; others are held fixed.
  shown <- utils::head(order(vapply(values, is.factor, NA)), 2L)
  axes <- lapply(values, function(x) typical_value(x, is.factor(x), 1L))
  axes[shown] <- lapply(values[shown], function(x) {
    if (is.factor(x)) sort(unique(x)) else seq(min(x), max(x), length.out = 200 / length(shown)^2)
  })
  grid <- expand.grid(axes, KEEP.OUT.ATTRS = FALSE)
  heights <- part_heights(fit, part, basis_at(term, grid), if (length(shown) == 1L) errors, level)
  drawn <- list(
    title = part$label, labels = labels[shown], axes = axes[shown], values = values[shown],
    effect = if (term$kind == "functional" || (!is.null(term$by) && is.null(term$groups))) {
      "Coefficient"
    } else {
      paste("Effect on", names(frame)[1L])
    }
  )
  draw <- if (length(shown) == 2L) two_way_panels else one_way_panel
  value <- cbind(`names<-`(grid, labels)[rep(seq_len(nrow(grid)), length(fit[["tau"]])), ,
    drop = FALSE
  ], heights, row.names = NULL)
  c(draw(drawn, heights, fit[["tau"]]), list(value = value))
}

#' @param table Matrix: the term's basis at some points.
#' @return A data frame of `tau` and `fit`, level after level; with `errors`, `lower` and `higher`.
#' @noRd
part_heights <- function(fit, part, table, errors, level) {
  b <- coef_by_level(fit)
  heights <- data.frame(
    tau = rep(fit[["tau"]], each = nrow(table)), fit = c(table %*% b[part$columns, , drop = FALSE])
  )
  if (is.null(errors)) {
    return(heights)
  }
  x <- matrix(0, nrow(table), nrow(b))
  x[, part$columns] <- table
  se <- unlist(lapply(errors$levels, function(own) linear_errors(own, x, errors$strict)$se))
  reach <- critical_value(level, errors$df) * se
  cbind(heights, lower = heights$fit - reach, higher = heights$fit + reach)
}

one_way_panel <- function(drawn, heights, tau) {
  x <- drawn$axes[[1L]]
  series <- if (length(tau) > 1L) level_series(heights$tau) else NA
  panel <- drawn$title
  if (is.factor(x)) {
    x <- qnorm(ppoints(length(x)))[order(order(rowMeans(matrix(heights$fit, length(x)))))]
    layers <- list(
      chart_segments(x, heights$lower, x, heights$higher, panel = panel, series = series, lwd = 1),
      chart_points(x, heights$fit, panel = panel, series = series, col = palette_of$fit)
    )
    return(list(layers = layers, xlab = "Normal quantile of the group's rank", ylab = drawn$effect))
  }
  seen <- drawn$values[[1L]]
  layers <- list(
    chart_hline(0, panel = panel),
    chart_band(x, heights$lower, heights$higher, panel = panel, series = series),
    chart_lines(x, heights$fit, panel = panel, series = series),
    chart_rug(seen[thinned_rows(length(seen))], panel = panel)
  )
  list(layers = layers, xlab = drawn$labels, ylab = drawn$effect)
}

# A panel for each level: contours of a surface, or a line for each level of a factor.
two_way_panels <- function(drawn, heights, tau) {
  titles <- paste0(drawn$title, if (length(tau) > 1L) level_labels(tau, ", tau = "))
  axes <- drawn$axes
  grouped <- is.factor(axes[[2L]])
  seen <- lapply(drawn$values, `[`, thinned_rows(length(drawn$values[[1L]])))
  layers <- lapply(seq_along(tau), function(k) {
    z <- matrix(heights$fit[heights$tau == tau[k]], length(axes[[1L]]))
    if (grouped) {
      return(list(chart_lines(as.double(axes[[1L]]), z, panel = titles[k], group = c(col(z)))))
    }
    points <- chart_points(seen[[1L]], seen[[2L]], panel = titles[k], cex = 0.3, alpha = 0.4)
    c(list(points), contour_layers(axes, z, titles[k]))
  })
  list(
    layers = unlist(layers, recursive = FALSE), xlab = rep(drawn$labels[1L], length(tau)),
    ylab = rep(if (grouped) drawn$effect else drawn$labels[2L], length(tau))
  )
}
