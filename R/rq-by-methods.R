# The methods of rq_by()'s result.

#' @return The coefficients, with `NA` for those that a piece with aliased columns leaves open.
#' @noRd
determined_coefficients <- function(x) {
  b <- replace(x$coefficients, is.na(x$coefficients), NA)
  frame <- verified_frame(x)
  for (k in partly_aliased(x)) {
    null <- null_directions(piece_fit(x, k, frame))
    shares <- abs(null) * attr(null, "size")
    is_open <- rowSums(sweep(shares, 2L, 1e-7 * apply(shares, 2L, max), `>`)) > 0
    b[is_open, k] <- NA
  }
  b
}

partly_aliased <- function(x) {
  missing <- colSums(is.na(x$coefficients))
  which(missing > 0 & missing < nrow(x$coefficients))
}

#' The columns `pieces`, `term`, `tau`, `test_columns` and `note`, piece after piece
#' @noRd
piece_table <- function(x, level) {
  level <- check_number(level, 0, 1, open = TRUE)
  p <- length(x$names)
  size <- p * length(x$tau)
  tails <- tail_findings(x)
  se <- replace(x$errors, rep(tails$withheld, each = p), NA)
  df <- rep(x$pieces$nobs - p, each = size)
  tests <- t_table(c(x$coefficients), c(se), df)
  tests <- cbind(tests, interval_ends(tests, NULL, df, level))
  note <- rep(tails$note, each = p)
  frame <- verified_frame(x)
  others <- which(colSums(!is.finite(x$errors) | x$errors == 0) > 0)
  found <- lapply_with_progress(others, label = "standard errors", function(k) {
    tryCatch(piece_tests(x, k, frame, level), tauline_error = function(e) {
      list(tests = cbind(x$coefficients[, k], matrix(NA, size, 5L)), note = conditionMessage(e))
    })
  })
  at <- c(outer(seq_len(size), (others - 1L) * size, `+`))
  if (length(at) > 0L) {
    tests[at, ] <- do.call(rbind, lapply(found, `[[`, "tests"))
    note[at] <- unlist(lapply(found, function(piece) rep_len(piece$note, size)))
  }
  tests[is.na(determined_coefficients(x)), ] <- NA
  list2DF(c(
    lapply(x$pieces[names(x$pieces) != "nobs"], rep, each = size),
    list(term = rep_len(x$names, nrow(tests)), tau = rep_len(rep(x$tau, each = p), nrow(tests))),
    setNames(lapply(1:6, function(j) tests[, j]), test_columns), list(note = note)
  ))
}

#' `tail_finding()` for each level and piece, which have few distinct cases
#' @noRd
tail_findings <- function(x) {
  n <- rep(x$pieces$nobs, each = length(x$tau))
  tau <- rep_len(x$tau, length(n))
  case <- crossed_codes(2 * n + c(x$beyond), tau)
  found <- lapply(which(!duplicated(case)), function(j) {
    tail_finding(tau[j], n[j], length(x$names), c(-1, 1) * x$beyond[j])[1L][[1L]]
  })
  list(
    note = vapply(found, function(finding) finding$note %||% NA_character_, "")[case],
    withheld = vapply(found, function(finding) !is.null(finding$withholds), NA)[case]
  )
}

piece_tests <- function(x, k, frame, level) {
  fit <- with_dependence(piece_fit(x, k, frame), x[["lag"]], x$counts)
  errors <- fit_errors(fit)
  levels <- lapply(seq_along(x$tau), function(j) level_tests(errors, j, x$tau[j]))
  aliased <- aliased_note(x$names[!is_estimated(fit)], length(x$names))
  notes <- vapply(errors$notes, function(said) paste(c(aliased, said), collapse = " "), "")
  list(
    tests = test_matrix(levels, level),
    note = rep(replace(notes, !nzchar(notes), NA), each = length(x$names))
  )
}

#' @rdname rq_by
#' @export
summary.tauline_by <- function(object, level = 0.95, ...) {
  refuse_dots(...)
  `class<-`(piece_table(object, level), c("tauline_by_summary", "data.frame"))
}

# Notes are long and often repeat, so each stands once, under the table.
#' @export
print.tauline_by_summary <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  table <- as.data.frame(x)
  notes <- unique(table[["note"]][!is.na(table[["note"]])])
  table$note <- if (length(notes) > 0L) match(table$note, notes, 0L)
  if (length(notes) > 0L) table$note <- c("", seq_along(notes))[table$note + 1L]
  print(table, digits = digits, row.names = FALSE, ...)
  writeLines(strwrap(sprintf("Note %d: %s", seq_along(notes), notes), exdent = 2L))
  invisible(x)
}

#' @rdname rq_by
#' @method tidy tauline_by
#' @exportS3Method generics::tidy tauline_by
tidy.tauline_by <- function(x, conf.int = TRUE, conf.level = 0.95, ...) {
  refuse_dots(...)
  table <- piece_table(x, conf.level)
  as_tidy(table[check_flag(conf.int) | !names(table) %in% c("conf.low", "conf.high")])
}

#' @export
confint.tauline_by <- function(object, parm = NULL, level = 0.95, ...) {
  refuse_dots(...)
  table <- piece_table(object, level)
  shown <- table$term %in% chosen_terms(object$names, parm, TRUE)
  table[shown, setdiff(names(table), c(test_columns[1:4], "note"))]
}

#' @export
vcov.tauline_by <- function(object, ...) {
  stop_tauline("se", "rq_by() keeps no covariances. Use summary(), or rq() on one piece's rows.")
}

#' @exportS3Method generics::glance
glance.tauline_by <- function(x, ...) as_tidy(x$pieces)

#' @export
coef.tauline_by <- function(object, ...) {
  refuse_dots(...)
  b <- t.default(matrix(determined_coefficients(object), length(object$names)))
  pieces <- lapply(object$pieces, rep, each = length(object$tau))
  tau <- rep_len(object$tau, nrow(b))
  data.frame(pieces, tau, `colnames<-`(b, object$names), check.names = FALSE)
}

#' @export
print.tauline_by <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  print_call(x)
  table <- coef(x)
  print(utils::head(table, 12L), digits = digits, row.names = FALSE, ...)
  cat(
    if (nrow(table) > 12L) "...\n", "\n", format(nrow(x$pieces), big.mark = ","),
    ngettext(nrow(x$pieces), " piece", " pieces"),
    ". See coef() for all, and summary() for errors and notes.\n",
    sep = ""
  )
  invisible(x)
}

#' @rdname rq_by
#' @export
predict.tauline_by <- function(object, newdata = NULL, ...) {
  refuse_dots(...)
  frame <- if (is.null(newdata)) verified_frame(object) else new_frame(object, newdata)
  x <- design_columns(attr(frame, "terms"), frame, object[["contrasts"]])$x
  span <- predicting_spans(object, newdata, frame)
  responses <- unique(object$pieces[["response"]])
  cells <- expand.grid(k = seq_along(object$tau), response = seq_len(max(length(responses), 1L)))
  b <- determined_coefficients(object)
  values <- matrix(NA_real_, nrow(x), nrow(cells))
  for (j in seq_len(nrow(cells))) {
    piece <- span + (cells$response[j] - 1L) * length(object$spans$from)
    terms <- x * t.default(b[level_span(cells$k[j], ncol(x)), piece, drop = FALSE])
    values[, j] <- rowSums(replace(terms, which(x == 0 & !is.na(piece)), 0))
  }
  labels <- paste0(responses[cells$response], if (length(responses) > 0L) ", ")
  dimnames(values) <- list(row_labels(frame), paste0(labels, level_labels(object$tau)))
  values <- drop_level(values + frame_offset(frame) %||% 0)
  if (is.null(newdata)) napredict(object[["na.action"]], values) else values
}

#' @return Integer vector: the span whose fit predicts each row of `frame`, or `NA`.
#' @noRd
predicting_spans <- function(fit, newdata, frame) {
  variables <- by_variables(fit[["by"]])
  spans <- seq_along(fit$spans$from)
  own <- rep(1L, length(spans))
  group <- rep(1L, nrow(frame))
  if (length(variables) > 0L) {
    known <- lapply(fit$pieces[names(variables)], `[`, spans)
    columns <- if (is.null(newdata)) {
      .subset(frame, sprintf("(by %s)", names(variables)))
    } else {
      # A constant such as a threshold need not be in `newdata`; a column of groups must.
      constants <- Filter(function(x) NROW(x) < nrow(fit$model), attr(fit$by, "constants"))
      absent <- setdiff(all.vars(fit$by), c(names(newdata), names(constants)))
      if (length(absent) > 0L) stop_tauline("newdata", "`newdata` lacks ", listed(absent), ".")
      lapply(variables, group_column, newdata, terms_scope(fit$by))
    }
    own <- match_groups(known, known)
    group <- match_groups(columns, known)
  }
  # Windows are sorted by group and then by their ends, so one search finds the last before a row.
  ends <- fit$spans$order[fit$spans$from + fit$spans$size - 1L] * !is.null(fit$pieces[["end"]])
  stride <- length(fit$model[[1L]]) + 2
  place <- if (is.null(newdata)) seq_len(nrow(frame)) else stride - 1
  span <- findInterval(group * stride + place - 0.5, own * stride + ends)
  replace(span, !(c(NA, own)[span + 1L] == group) %in% TRUE, NA)
}

#' @rdname rq_by
#' @export
plot.tauline_by <- function(x, parm = NULL, level = 0.95, ...) {
  draw_chart(piece_chart(x, parm, level), ...)
}

#' @rdname rq_by
#' @method autoplot tauline_by
#' @exportS3Method ggplot2::autoplot tauline_by
autoplot.tauline_by <- function(object, parm = NULL, level = 0.95, ...) {
  ggplot_chart(piece_chart(object, parm, level), ...)
}

# More pieces than this have no room for their names, and are sorted by their estimates.
most_named_pieces <- 24L

piece_chart <- function(x, parm, level) {
  table <- piece_table(x, level)
  count <- nrow(x$pieces)
  piece <- rep(seq_len(count), each = nrow(table) %/% count)
  keys <- x$pieces[setdiff(names(x$pieces), c("end", "nobs"))]
  labels <- do.call(paste, c(lapply(unname(keys), value_labels), sep = ":"))
  shown <- table$term %in% chosen_terms(x$names, parm, TRUE)
  piece <- piece[shown]
  table <- table[shown, ]
  series <- if (length(x$tau) > 1L) level_series(table$tau) else NA
  layer <- function(f, ...) f(..., panel = table$term, series = series)
  chart <- function(..., intervals = TRUE) {
    note <- if (intervals) paste("With", percent_labels(level), "intervals")
    new_chart(..., ylab = "Coefficient", legend = "Level", note = note)
  }
  if (!is.null(table[["end"]])) {
    group <- if (length(keys) > 0L) labels[piece] else 1L
    band <- if (length(keys) == 0L) layer(chart_band, table$end, table$conf.low, table$conf.high)
    lines <- layer(chart_lines, table$end, table$estimate, group = group, lwd = 1.2)
    return(chart(band, lines, xlab = "Last row of the window", intervals = length(keys) == 0L))
  }
  if (count > most_named_pieces) {
    at <- ave(table$estimate, table$term, table$tau, FUN = function(b) rank(b, "keep", "first"))
    ranges <- layer(chart_segments, at, table$conf.low, at, table$conf.high, lwd = 0.8, alpha = 0.5)
    points <- layer(chart_points, at, table$estimate, col = palette_of$fit, cex = 0.5)
    return(chart(ranges, points, xlab = paste(toString(names(keys)), "by rank")))
  }
  at <- piece + 0.5 * (match(table$tau, x$tau) - (length(x$tau) + 1) / 2) / length(x$tau)
  chart(
    layer(chart_segments, at, table$conf.low, at, table$conf.high),
    layer(chart_points, at, table$estimate, col = palette_of$fit, cex = 1),
    xlab = toString(names(keys)), xlim = c(0.5, count + 0.5),
    xticks = if (length(keys) > 0L) setNames(seq_len(count), labels)
  )
}
