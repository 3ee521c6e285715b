# Fitted quantile curves over the data.

#' @param errors List of arguments to predict() for the bands, `level` among them.
#' @noRd
curve_chart <- function(fit, errors, along = NULL, by = NULL, data = NULL, ols = NULL,
                        bands = NULL) {
  if (inherits(fit, c("dynrq", "dynrqs"))) {
    stop_tauline("fit", "A dynamic model has no curves. Plot its `fitted()` or `forecast_fan()`.")
  }
  fit <- at_some_levels(fit, 1:9 / 10)
  observed <- curve_data(fit, along, by, data)
  grid <- curve_grid(observed)
  tau <- fit[["tau"]]
  with_bands <- wants_bands(fit, bands, length(tau) <= 3L)
  curves <- predicted_curves(fit, grid$newdata, if (with_bands) errors)
  mean_curve <- least_squares_curve(fit, ols, grid$newdata)
  shown <- thinned_rows(length(observed$y))
  series <- if (traits(fit)$loss == "count") ordered(curves$tau) else level_series(curves$tau)
  discrete <- !is.null(observed$ticks)
  alpha <- if (length(shown) > 1000L) 0.3 else 0.7
  marks <- function(kind, pch) {
    rows <- shown[observed$kind[shown] == kind]
    chart_points(
      observed$x[rows], observed$y[rows], panel = observed$panel[rows], pch = pch,
      alpha = if (kind == "Observed") alpha else 0.7,
      series = if (any(observed$kind != "Observed")) kind else NA
    )
  }
  spans <- shown[observed$kind[shown] == "Interval"]
  chart <- new_chart(
    chart_segments(
      observed$x[spans], observed$y[spans], observed$x[spans], observed$upper[spans],
      panel = observed$panel[spans], series = "Interval", alpha = alpha / 2, lwd = 1
    ),
    marks("Observed", 16), marks("Other cause", 4), marks("Right-censored", 2),
    marks("Left-censored", 6),
    chart_band(grid$x, curves$lower, curves$higher, panel = grid$panel, series = series),
    chart_lines(
      grid$x, curves$fit,
      panel = grid$panel, series = series, group = curves$component %||% 1L, lwd = 2,
      type = if (discrete) "b" else "l"
    ),
    chart_lines(grid$x, mean_curve, panel = grid$panel, series = least_squares_label, lty = 2),
    xlab = observed$along, ylab = deparse1(response_expression(fit)),
    legend = loss_word(fit), free = "",
    colours = setNames(palette_of$contrast, least_squares_label), xticks = observed$ticks,
    note = curve_note(observed, if (with_bands) errors$level, length(shown))
  )
  chart$colours <- with_mark_colours(chart$colours, observed$kind)
  chart$value <- cbind(take_rows(grid$newdata, rep_len(seq_along(grid$x), nrow(curves))), curves)
  rownames(chart$value) <- NULL
  chart
}

curve_note <- function(observed, level, shown) {
  held <- setdiff(names(observed$variables), c(observed$along, observed$by))
  notes <- c(
    if (!is.null(level)) paste(percent_labels(level), "confidence bands"),
    if (length(held) > 0L) "other predictors held fixed",
    if (shown < length(observed$y)) paste(shown, "of", length(observed$y), "rows shown")
  )
  if (!is.null(notes)) sub("^(.)", "\\U\\1", paste(notes, collapse = "; "), perl = TRUE)
}

#' The data that a plot of curves shows
#' @return A list: the predictors, as `variables`; which are `discrete`; the names `along` and `by`;
#'   each row's `x`, `panel` and `response_marks()`; and the `ticks` of a discrete axis.
#' @noRd
curve_data <- function(fit, along, by, data) {
  frame <- model.frame(fit)
  mentioned <- all.vars(call("+", formula(fit), fit[["call"]][["offset"]]))
  predictors <- union(
    setdiff(mentioned, all.vars(response_expression(fit))), all.vars(formula(fit)[[3L]])
  )
  rows <- if (is.null(fit[["weights"]])) seq_len(nrow(frame)) else which(fit[["weights"]] > 0)
  variables <- lapply(fit_variables(fit, predictors, data), some_rows, rows)
  in_factor <- unlist(lapply(setdiff(names(fit[["xlevels"]]), predictors), factor_arguments))
  discrete <- vapply(variables, function(x) is.factor(x) || is.character(x) || is.logical(x), NA)
  discrete <- discrete | names(variables) %in% in_factor
  plain <- names(variables)[!vapply(variables, is.matrix, NA)]
  along <- chosen_predictors(along %||% plain[order(discrete[plain])][1L], plain, "along", 1L)
  by <- panel_predictors(by, variables[setdiff(plain, along)], discrete)
  observed <- list(
    variables = variables, discrete = discrete, along = along, by = by, x = variables[[along]],
    panel = panel_labels(variables[by], rows)
  )
  observed <- c(observed, lapply(response_marks(frame[[1L]], fit[["cause"]]), `[`, rows))
  if (discrete[[along]]) {
    x <- as_groups(observed$x, length(rows))
    observed$ticks <- setNames(seq_len(nlevels(x)), levels(x))
    observed$x <- as.integer(x) + 0.3 * ((seq_along(x) * sqrt(2)) %% 1 - 0.5) # a fixed jitter
  }
  observed
}

#' @param label String: a column of the model frame that is a factor.
#' @return Character vector: the variable that it only recodes, as `factor(x)` does, if any.
#' @noRd
factor_arguments <- function(label) {
  if (grepl("^(as[.])?(factor|ordered|character)[(]", label)) all.vars(str2lang(label))[1L]
}

chosen_predictors <- function(x, choices, name, most = Inf) {
  if (length(choices) == 0L && name == "along") {
    stop_tauline(
      "argument", "Curves need a predictor that is a column of `data`, and this model has none. ",
      "Use `which = \"coefficients\"`."
    )
  }
  names <- variable_names(x, name)
  if (length(names) > most || !all(names %in% choices)) {
    stop_argument(names, name, paste0("among the model's other predictors (", listed(choices), ")"))
  }
  names
}

panel_predictors <- function(by, variables, discrete, most = 12L) {
  if (isFALSE(by)) {
    return(character())
  }
  few <- function(x) length(unique(x)) <= most
  if (is.null(by)) {
    return(utils::head(names(Filter(few, variables[discrete[names(variables)]])), 1L))
  }
  by <- chosen_predictors(by, names(variables), "by")
  crowded <- names(Filter(Negate(few), variables[by][!discrete[by]]))
  if (length(crowded) > 0L) {
    stop_tauline("argument", "`by` needs factors, but ", listed(crowded), " has many values.")
  }
  by
}

#' @return A factor with a value for each row, such as "male", or "am = 1" where that says little.
#' @noRd
panel_labels <- function(variables, rows) {
  if (length(variables) == 0L) {
    return(factor(character(length(rows))))
  }
  groups <- Map(names(variables), variables, f = function(name, x) {
    x <- droplevels(as_groups(x, length(rows)))
    are_words <- all(grepl("[[:alpha:]]{4}", levels(x)) & !levels(x) %in% c("TRUE", "FALSE"))
    if (are_words) x else `levels<-`(x, paste(name, "=", levels(x)))
  })
  interaction(groups, drop = TRUE, sep = ", ")
}

#' The points at which to predict
#' @return A list: `newdata`, and the `x` and `panel` of each of its rows.
#' @noRd
curve_grid <- function(observed, points = 101L) {
  pieces <- lapply(split(seq_along(observed$y), observed$panel), function(rows) {
    variables <- lapply(observed$variables, some_rows, rows)
    x <- variables[[observed$along]]
    x <- if (is.null(observed$ticks)) {
      min(x) + as.double(diff(range(unclass(x)))) * seq(0, 1, length.out = points)
    } else {
      sort(unique(x))
    }
    held <- Map(typical_value, variables, observed$discrete, length(x))
    held[[observed$along]] <- x
    structure(held, class = "data.frame", row.names = seq_along(x))
  })
  newdata <- do.call(rbind, unname(pieces))
  x <- newdata[[observed$along]]
  list(
    newdata = newdata,
    x = if (is.null(observed$ticks)) x else unname(observed$ticks[as.character(x)]),
    panel = factor(rep(names(pieces), vapply(pieces, nrow, 0L)), names(pieces))
  )
}

#' The median or the commonest value, `times` times
#' @noRd
typical_value <- function(x, discrete, times) {
  if (is.matrix(x)) {
    return(`rownames<-`(sample_quantile(x, rep(0.5, times), na.rm = TRUE), NULL))
  }
  if (discrete) {
    return(rep(x[which.max(tabulate(match(x, x)))], times))
  }
  rep(sample_quantile(x, 0.5, "lower", na.rm = TRUE, names = FALSE), times)
}

#' @param errors `NULL` for no bands.
#' @return A data frame, level after level: `tau`, `fit` and perhaps `lower` and `higher`.
#' @noRd
predicted_curves <- function(fit, newdata, errors) {
  tau <- rep(fit[["tau"]], each = nrow(newdata))
  if (is.null(errors)) {
    swept <- isTRUE(fit[["whole"]]) # a censored fit would predict at every step of its sweep
    values <- if (swept) predict(fit, newdata, taus = fit[["tau"]]) else predict(fit, newdata)
    curves <- data.frame(tau = rep(tau, each = length(values) %/% length(tau)), fit = c(values))
    # A mixture has a curve for each component.
    if (length(values) > length(tau)) curves$component <- c(slice.index(values, 2L))
    return(`row.names<-`(curves, NULL))
  }
  with_interval <- function(...) predict(fit, newdata, interval = "confidence", ...)
  values <- do.call(with_interval, errors, quote = TRUE)
  dim(values) <- c(nrow(newdata), 3L, length(fit[["tau"]]))
  data.frame(tau, fit = c(values[, 1L, ]), lower = c(values[, 2L, ]), higher = c(values[, 3L, ]))
}

least_squares_curve <- function(fit, ols, newdata) {
  lines <- least_squares(fit, ols, 0.9)
  if (is.null(lines)) {
    return(NULL)
  }
  design <- new_design(fit, newdata)
  c(design_product(design$x, lines[, 1L])) + (design$offset %||% 0)
}
