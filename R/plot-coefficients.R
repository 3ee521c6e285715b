# Charts of coefficients, by level or at one level.

least_squares_label <- "Least squares"
corrected_label <- "Corrected for bias"

is_plain_linear <- function(fit) {
  !is.null(fit) && traits(fit)$plain && length(fit[["assign"]]) <= 500L
}

#' @param ols The user's flag, or `NULL`.
#' @return `NULL`, or a matrix with a row for each term: the estimate and the ends of its interval.
#' @noRd
least_squares <- function(fit, ols, level, terms = if (!is.null(fit)) variable.names(fit),
                          dependence = NULL) {
  if (!check_flag(ols %||% is_plain_linear(fit), "ols")) {
    return(NULL)
  }
  used <- if (!is.null(fit[["terms"]]) && traits(fit)$linear) fit_design(fit)
  used$x <- dense_if_small(used$x)
  if (!identical(ncol(used$x), length(terms))) {
    stop_tauline("argument", "This model has no least-squares counterpart. Use `ols = FALSE`.")
  }
  dependence <- dependence %||% fit_dependence(fit)
  found <- native_expectiles(used$x, used$y, 0.5, used$weights)
  estimate <- c(found$coefficients)
  df <- min(dependence$df, repeated_rows(fit, dependence) - sum(!is.na(estimate)))
  se <- if (df > 0L) least_squares_errors(used, found, dependence, df) else NA
  half <- critical_value(level, df) * se
  `rownames<-`(cbind(estimate, estimate - half, estimate + half, deparse.level = 0L), terms)
}

# Those of lm() for independent rows, and otherwise a sandwich.
least_squares_errors <- function(used, found, dependence, df) {
  estimate <- c(found$coefficients)
  if (is.null(dependence$sums)) {
    white <- native_whitening(used$x, used$weights, seq_along(estimate))
    return(sqrt(2 * found$loss / df * rowSums(white$transform^2)))
  }
  design <- whitened_rows(used$x, !is.na(estimate), used$weights, dependence)
  influence <- smooth_influence(design, c(found$residuals), rep(1, length(used$y)), dependence)
  coefficient_errors(single_sandwich(influence, dependence), estimate, TRUE)$se
}

#' @param errors List of arguments to coefficient_table(), `level` among them.
#' @noRd
fit_coefficient_chart <- function(fit, errors, parm = NULL, ols = NULL, bands = NULL) {
  b <- coef_by_level(fit)
  terms <- chosen_terms(rownames(b), parm, rowSums(!is.na(b)) > 0L)
  estimates <- list(
    term = rep.int(terms, ncol(b)), tau = rep(fit[["tau"]], each = length(terms)),
    estimate = c(b[terms, ])
  )
  # One point in each panel would show nothing without its interval.
  if (ncol(b) == 1L && residual_df(fit) > 0L) bands <- bands %||% TRUE
  bounds <- if (wants_bands(fit, bands)) {
    table_of <- function(...) coefficient_table(at_some_levels(fit, 1:19 / 20), ...)
    do.call(table_of, errors, quote = TRUE)
  }
  given <- c(list(quote(fit)), errors[names(errors) %in% dependence_options])
  lines <- least_squares(fit, ols, errors$level, rownames(b), do.call(fit_dependence, given))
  lines <- lines[terms, , drop = FALSE]
  chart <- coefficient_chart(fit, estimates, bounds, lines, errors$level)
  chart$value <- cbind(b[terms, , drop = FALSE], ols = lines[, 1L])
  chart
}

# By default a plot has the bands that need no resampling.
wants_bands <- function(fit, bands, by_default = TRUE) {
  are_quick <- function() {
    methods <- traits(fit)$errors
    traits(fit)$plain || (is.list(methods) && !"R" %in% method_options(methods[[1L]]))
  }
  check_flag(bands %||% (by_default && are_quick() && residual_df(fit) > 0L), "bands")
}

#' @param paint List of the user's `col`, `border` and `lcol`.
#' @noRd
summary_chart <- function(summary, parm, level, ols, paint) {
  table <- coefficient_table(summary, level = check_number(level, 0, 1, open = TRUE))
  level <- attr(table, "level") %||% level
  all_terms <- unique(table$term)
  terms <- chosen_terms(all_terms, parm, all_terms %in% table$term[!is.na(table$estimate)])
  table <- column_rows(as.list(table), order(table$tau, match(table$term, terms), na.last = NA))
  fit <- if (is.function(attr(summary, "fit"))) attr(summary, "fit")()
  lines <- least_squares(fit, ols, level)[terms, , drop = FALSE]
  chart <- coefficient_chart(fit, table, table, lines, level, paint)
  levels <- length(table$tau) %/% length(terms)
  values <- array(c(table$estimate, table$conf.low, table$conf.high), c(length(terms), levels, 3L))
  chart$value <- array(
    c(aperm(values, c(1L, 3L, 2L)), lines), c(length(terms), 3L, levels + !is.null(lines)),
    list(
      terms, c("coefficients", "lower bd", "upper bd"),
      c(level_labels(unique(table$tau)), if (!is.null(lines)) "ols")
    )
  )
  chart
}

#' @param estimates List of the columns `term`, `tau` and `estimate`.
#' @param bounds `NULL`, or a data frame with `term`, `tau`, `conf.low` and `conf.high`.
#' @param lines From least_squares().
#' @noRd
coefficient_chart <- function(fit, estimates, bounds, lines, level, paint = list()) {
  terms <- unique(estimates$term)
  level <- attr(bounds, "level") %||% level
  bounds <- column_rows(as.list(bounds), bounds$term %in% terms)
  confidence <- paste(percent_labels(level), "confidence")
  labels <- c(paste(loss_word(fit), "regression"), least_squares_label, confidence, corrected_label)
  own <- rep_len(as_colours(paint$col) %||% palette_of$fit, 2L)
  contrast <- as_colours(paint$lcol[1L]) %||% palette_of$contrast
  colours <- setNames(c(own[1L], contrast, own[2L], palette_of$reference), labels)
  chart <- if (all(estimates$tau == estimates$tau[1L])) {
    interval_chart(estimates, bounds, lines, colours)
  } else {
    level_chart(estimates, bounds, lines, labels, paint, inherits(fit, "tauline_process"))
  }
  chart$xlab <- paste(loss_word(fit), "level")
  chart$panels <- terms
  if (anyNA(bounds$conf.low[!is.na(bounds$estimate)])) {
    chart$note <- "Where an interval is missing, summary() says why"
  }
  chart$colours <- colours[labels %in% names(chart$colours)]
  chart
}

#' Intervals and t statistics are centred on the estimates less any known bias
#' @return The rows of `bounds` for the terms that have one, with those centres as `estimate`.
#' @noRd
corrected_rows <- function(bounds) {
  centres <- bounds$statistic * bounds$std.error
  moved <- which(abs(centres - bounds$estimate) > 1e-6 * (bounds$std.error + abs(centres)))
  column_rows(replace(bounds, "estimate", list(centres)), bounds$term %in% bounds$term[moved])
}

#' @param labels Strings: the series of the fit, least squares and the band.
#' @param steps Flag: does each estimate hold up to the next level?
#' @noRd
level_chart <- function(estimates, bounds, lines, labels, paint, steps) {
  terms <- unique(estimates$term)
  dense <- length(estimates$tau) > 40L * length(terms)
  corrected <- corrected_rows(bounds)
  new_chart(
    chart_band(
      bounds$tau, bounds$conf.low, bounds$conf.high,
      panel = bounds$term, series = labels[3L], border = paint$border %||% NA,
      alpha = if (length(paint$col) > 1L) 1 else 0.22
    ),
    zero_lines(estimates, bounds),
    chart_hline(lines[, 1L], panel = terms, series = labels[2L], lty = 2, lwd = 1.6),
    chart_hline(lines[, -1L], panel = terms, series = labels[2L], lty = 3),
    chart_points(
      corrected$tau, corrected$estimate,
      panel = corrected$term, series = corrected_label, pch = 4
    ),
    chart_lines(
      estimates$tau, estimates$estimate,
      panel = estimates$term, series = labels[1L], cex = 0.6,
      type = if (steps) "s" else if (dense) "l" else "b"
    ),
    xlab = NULL, ylab = "Coefficient"
  )
}

#' A line at zero, in the panels that reach it anyway
#' @noRd
zero_lines <- function(estimates, bounds) {
  values <- c(estimates$estimate, bounds$conf.low, bounds$conf.high)
  terms <- c(estimates$term, bounds$term, bounds$term)
  negative <- unique.default(terms[which(values < 0)])
  spanning <- negative[negative %in% terms[which(values > 0)]]
  chart_hline(0, panel = spanning, lty = 1, lwd = 0.6)
}

#' One level: each term has a panel, since their units differ
#' @param colours Those of the fit, least squares, the intervals and their centres, by label.
#' @noRd
interval_chart <- function(estimates, bounds, lines, colours) {
  terms <- estimates$term
  labels <- names(colours)
  tau <- estimates$tau[1L]
  places <- setNames(1:2, c(if (tau < 1) levels(level_series(tau)) else format(tau), "Mean"))
  if (is.null(lines)) places <- places[1L]
  corrected <- corrected_rows(bounds)
  new_chart(
    zero_lines(estimates, bounds),
    chart_segments(
      1, bounds$conf.low, 1, bounds$conf.high,
      panel = bounds$term, series = labels[3L]
    ),
    chart_segments(2, lines[, 2L], 2, lines[, 3L], panel = terms, col = colours[[2L]]),
    chart_points(1, estimates$estimate, panel = terms, series = labels[1L], cex = 1.2),
    chart_points(1, corrected$estimate, panel = corrected$term, series = corrected_label, pch = 4),
    chart_points(2, lines[, 1L], panel = terms, series = labels[2L], cex = 1.2),
    xlab = NULL, ylab = "Coefficient", xticks = places, xlim = range(places) + c(-0.6, 0.6)
  )
}
