# Charts of coefficients, by level or at one level.

least_squares_label <- "Least squares"

#' Is this a plain linear fit, whose errors are cheap and which least squares can be set beside?
#' @noRd
is_plain_linear <- function(fit) {
  linear <- c("tauline_rq", "tauline_rqs", "tauline_process", "tauline_expectile")
  series <- inherits(fit, c("dynrq", "dynrqs"))
  (series || class(fit)[1L] %in% linear) && length(fit[["assign"]]) <= 500L
}

#' @param ols The user's flag, or `NULL`.
#' @return `NULL`, or a matrix with a row for each term: the estimate and the ends of its interval.
#' @noRd
least_squares <- function(fit, ols, level, terms = if (!is.null(fit)) variable.names(fit)) {
  if (!check_flag(ols %||% is_plain_linear(fit), "ols")) {
    return(NULL)
  }
  design <- if (!is.null(fit)) fit_design(fit)
  if (!is.matrix(design$x) || NCOL(design$y) != 1L || !identical(colnames(design$x), terms)) {
    stop_tauline("argument", "This model has no least-squares counterpart. Use `ols = FALSE`.")
  }
  white <- native_whitening(design$x, design$weights, seq_along(terms))
  found <- native_expectiles(design$x, design$y, 0.5, design$weights, residuals = FALSE)
  estimate <- c(found$coefficients)
  df <- length(design$y) - sum(!white$aliased)
  spread <- if (df > 0L) qt((1 + level) / 2, df) * sqrt(2 * found$loss / df) else NA
  half <- spread * sqrt(rowSums(white$transform^2))
  `rownames<-`(cbind(estimate, estimate - half, estimate + half, deparse.level = 0L), terms)
}

#' The process at a few levels, as an ordinary fit; any other fit as it is
#' @noRd
at_some_levels <- function(fit, tau) {
  if (!inherits(fit, "tauline_process")) {
    return(fit)
  }
  design <- frame_design(model.frame(fit), fit[["call"]], fit[["contrasts"]])
  solved <- native_fit(design$x, design$y, tau, design$weights, fitted = TRUE)
  new_fit(
    design, solved$coefficients, tau, rq_classes(tau),
    method = "br", basis = solved$basis, fitted = solved$fitted, residuals = solved$residuals
  )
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
  if (ncol(b) == 1L && df.residual(fit) > 0L) bands <- bands %||% TRUE
  bounds <- if (wants_bands(fit, bands)) {
    table_of <- function(...) coefficient_table(at_some_levels(fit, 1:19 / 20), ...)
    do.call(table_of, errors, quote = TRUE)
  }
  lines <- least_squares(fit, ols, errors$level, rownames(b))[terms, , drop = FALSE]
  chart <- coefficient_chart(fit, estimates, bounds, lines, errors$level)
  chart$value <- cbind(b[terms, , drop = FALSE], ols = lines[, 1L])
  chart
}

wants_bands <- function(fit, bands, by_default = TRUE) {
  check_flag(bands %||% (by_default && is_plain_linear(fit) && df.residual(fit) > 0L), "bands")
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

#' @param estimated Logical vector: which terms have a value at some level?
#' @return Character vector: the terms that `parm` names, or else those estimated.
#' @noRd
chosen_terms <- function(terms, parm, estimated) {
  is_index <- is.numeric(parm) || is.logical(parm)
  chosen <- if (is_index) terms[parm] else parm %||% terms[estimated]
  if (!is.character(chosen) || length(chosen) == 0L || !all(chosen %in% terms)) {
    stop_argument(parm, "parm", paste("names or numbers of the coefficients", listed(terms)))
  }
  unique(chosen)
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
  labels <- c(paste(loss_word(fit), "regression"), least_squares_label, confidence)
  own <- rep_len(as_colours(paint$col) %||% palette_of$fit, 2L)
  contrast <- as_colours(paint$lcol[1L]) %||% palette_of$contrast
  colours <- setNames(c(own[1L], contrast, own[2L]), labels)
  chart <- if (all(estimates$tau == estimates$tau[1L])) {
    interval_chart(estimates, bounds, lines, colours)
  } else {
    level_chart(estimates, bounds, lines, labels, paint, inherits(fit, "tauline_process"))
  }
  chart$xlab <- paste(loss_word(fit), "level")
  chart$panels <- terms
  chart$colours <- colours[labels %in% names(chart$colours)]
  chart
}

#' @param labels Strings: the series of the fit, least squares and the band.
#' @param steps Flag: does each estimate hold up to the next level?
#' @noRd
level_chart <- function(estimates, bounds, lines, labels, paint, steps) {
  terms <- unique(estimates$term)
  dense <- length(estimates$tau) > 40L * length(terms)
  new_chart(
    chart_band(
      bounds$tau, bounds$conf.low, bounds$conf.high,
      panel = bounds$term, series = labels[3L], border = paint$border %||% NA,
      alpha = if (length(paint$col) > 1L) 1 else 0.22
    ),
    zero_lines(estimates, bounds),
    chart_hline(lines[, 1L], panel = terms, series = labels[2L], lty = 2, lwd = 1.6),
    chart_hline(lines[, -1L], panel = terms, series = labels[2L], lty = 3),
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
#' @param colours Those of the fit, least squares and the intervals, named by their labels.
#' @noRd
interval_chart <- function(estimates, bounds, lines, colours) {
  terms <- estimates$term
  labels <- names(colours)
  places <- setNames(1:2, c(levels(level_series(estimates$tau)), "Mean"))
  if (is.null(lines)) places <- places[1L]
  new_chart(
    zero_lines(estimates, bounds),
    chart_segments(
      1, bounds$conf.low, 1, bounds$conf.high,
      panel = bounds$term, series = labels[3L]
    ),
    chart_segments(2, lines[, 2L], 2, lines[, 3L], panel = terms, col = colours[[2L]]),
    chart_points(1, estimates$estimate, panel = terms, series = labels[1L], cex = 1.2),
    chart_points(2, lines[, 1L], panel = terms, series = labels[2L], cex = 1.2),
    xlab = NULL, ylab = "Coefficient", xticks = places, xlim = range(places) + c(-0.6, 0.6)
  )
}
