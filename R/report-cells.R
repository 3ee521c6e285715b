# The text of a summary's table, in any format. Each `summaries` is a list with one for each level.

#' Numbers of one term, all with the same decimals
#'
#' The smallest error gets two significant digits, and the largest estimate at least three.
#' @return A function that formats them; `NA` becomes "".
#' @noRd
term_formatter <- function(estimates, errors) {
  size <- function(x, pick) {
    x <- abs(x[is.finite(x) & x != 0])
    if (length(x) > 0L) floor(log10(pick(x)))
  }
  decimals <- max(0, 1 - size(errors, min), 2 - size(estimates, max))
  is_extreme <- decimals > 8 || any(size(estimates, max) > 11)
  function(x) {
    text <- if (is_extreme) sprintf("%.2e", x) else sprintf("%.*f", decimals, x)
    replace(sub("^-([0.]+)$", "\\1", text), is.na(x), "")
  }
}

#' @return The `coefficient_table()` with text for `estimate`, `std.error` and `interval`, and the
#'   flags `inverted`.
#' @noRd
formatted_tests <- function(summaries) {
  tests <- stacked_tests(summaries, 0.95)
  text <- data.frame(tests[c("term", "p.value")], inverted = inverted_rows(summaries))
  text[c("estimate", "std.error", "interval")] <- ""
  for (at in split(seq_len(nrow(tests)), tests$term)) {
    own <- tests[at, ]
    spread <- ifelse(text$inverted[at], (own$conf.high - own$conf.low) / 4, own$std.error)
    number <- term_formatter(own$estimate, spread)
    interval <- sprintf("[%s, %s]", number(own$conf.low), number(own$conf.high))
    text[at, c("estimate", "std.error", "interval")] <-
      list(number(own$estimate), number(own$std.error), replace(interval, is.na(own$conf.low), ""))
  }
  text
}

#' One level: a row for each term
#' @return Character matrix.
#' @noRd
term_cells <- function(summary) {
  text <- formatted_tests(list(summary))
  cells <- cbind(
    text$estimate, text$std.error, text$interval, p_value_text(text$p.value),
    deparse.level = 0L
  )
  dimnames(cells) <- list(text$term, c("Estimate", "Std. Error", interval_name(summary), "p"))
  cells[, colSums(cells != "") > 0L, drop = FALSE]
}

#' Several levels: a column for each, with the error or interval under each estimate
#' @return Character matrix, with the groups of `rows` that `latex_lines()` takes as an attribute.
#' @noRd
level_cells <- function(summaries) {
  text <- formatted_tests(summaries)
  errors <- ifelse(nzchar(text$std.error), paste0("(", text$std.error, ")"), "")
  m <- length(summaries)
  cells <- matrix(rbind(text$estimate, ifelse(text$inverted, text$interval, errors)), ncol = m)
  rownames(cells) <- c(rbind(text$term[seq_len(nrow(text) %/% m)], ""))
  facts <- do.call(cbind, lapply(summaries, summary_facts))
  tau <- vapply(summaries, `[[`, 0, "tau")
  structure(
    `colnames<-`(rbind(cells, facts), level_labels(tau, if (m > 5L) "" else "tau = ")),
    rows = list(sizes = c(nrow(cells), nrow(facts)))
  )
}

summary_facts <- function(summary) {
  r2 <- summary[["pseudo_r2"]]
  c(
    N = format(summary[["nobs"]], big.mark = ",", scientific = FALSE),
    "Pseudo R-squared" = if (!is.null(r2)) sprintf("%.3f", r2)
  )
}

interval_name <- function(summary) paste(percent_labels(summary[["level"]] %||% 0.95), "interval")

p_value_text <- function(p) replace(ifelse(p < 1e-4, "< 0.0001", sprintf("%.4f", p)), is.na(p), "")

# A table whose columns each have one unit.
column_cells <- function(table) {
  cells <- matrix("", nrow(table), ncol(table), dimnames = dimnames(table))
  for (j in seq_len(ncol(table))) {
    is_p <- startsWith(colnames(table)[j], "Pr")
    cells[, j] <- if (is_p) p_value_text(table[, j]) else term_formatter(table[, j], 0)(table[, j])
  }
  cells
}

summary_title <- function(summaries) {
  first <- summaries[[1L]]
  terms <- first[["terms"]]
  paste(
    if (length(terms) == 3L) deparse1(terms[[2L]]) else "Estimates",
    if (length(summaries) > 1L) "by level" else paste("at", level_names(first[["tau"]]))
  )
}

#' @return Character vector of paragraphs: what the table shows, and the summaries' notes.
#' @noRd
summary_notes <- function(summaries) {
  first <- summaries[[1L]]
  only_bounds <- !is.null(first[["bounds"]])
  several <- length(summaries) > 1L
  facts <- summary_facts(first)
  shown <- c(
    if (!several) paste0(paste(names(facts), "=", facts, collapse = "; "), "."),
    if (only_bounds) {
      paste0("Intervals: ", first[["label"]], ".")
    } else {
      paste0("Standard errors", if (several) " in parentheses", ": ", first[["label"]], ".")
    },
    if (several && any(inverted_rows(summaries))) paste0(interval_name(first), "s in brackets.")
  )
  tau <- level_labels(vapply(summaries, `[[`, 0, "tau"), "")
  notes <- paste(note_lines(lapply(summaries, `[[`, "notes"), tau), collapse = "\n")
  c(paste(shown, collapse = " "), strsplit(gsub("\n +", " ", gsub("`", "", notes)), "\n")[[1L]])
}
