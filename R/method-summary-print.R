# How a summary prints.

#' @rdname summary.tauline_estimate
#' @export
print.tauline_summary <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  print_levels(list(x), digits, ...)
  invisible(x)
}

#' @rdname summary.tauline_estimate
#' @export
print.tauline_summaries <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  print_levels(unclass(x), digits, ...)
  invisible(x)
}

# With more levels than this, each term gets a table, with a row for each level.
most_level_tables <- 3L

print_levels <- function(levels, digits, ...) {
  digits <- check_count(digits, 1L, 22L)
  tables <- lapply(levels, function(level) {
    table <- level$coefficients
    cbind(table[, 1L, drop = FALSE], Corrected = level[["corrected"]], table[, -1L, drop = FALSE])
  })
  first <- levels[[1L]]
  tau <- level_labels(vapply(levels, `[[`, 0, "tau"), "")
  named <- paste(first[["level_name"]] %||% "tau", "=", tau)
  r2 <- unlist(lapply(levels, `[[`, "pseudo_r2"))
  if (!is.null(r2)) r2 <- round(r2, 12L) + 0 # no negative zero
  cat("Call:\n", paste(deparse(first[["call"]]), collapse = "\n"), "\n", sep = "")
  by_term <- length(levels) > most_level_tables
  if (by_term) {
    for (j in seq_len(nrow(first$coefficients))) {
      table <- t(vapply(tables, function(table) table[j, ], tables[[1L]][1L, ]))
      rownames(table) <- named
      print_table(rownames(first$coefficients)[j], table, digits, ...)
    }
    if (!is.null(r2)) print_table("Pseudo R-squared", setNames(round(r2, 3L), tau), digits)
  } else {
    titles <- paste0(named, if (!is.null(r2)) sprintf(", pseudo R-squared %.3f", r2))
    for (k in seq_along(levels)) print_table(titles[k], tables[[k]], digits, ...)
  }
  print_smooths(lapply(levels, `[[`, "smooths"), tau, digits)
  print_inversions(levels, tau, digits)
  cat("", method_lines(first), note_lines(lapply(levels, `[[`, "notes"), tau), sep = "\n")
}

# The tests of an additive model's terms, each at all its levels.
print_smooths <- function(tables, tau, digits) {
  table <- do.call(rbind, tables)
  if (is.null(table)) {
    return()
  }
  terms <- nrow(tables[[1L]])
  if (length(tau) > 1L) {
    rownames(table) <- paste0(rownames(table), ", tau = ", rep(tau, each = terms))
  }
  table[, 1L] <- round(table[, 1L], 1L)
  cat("\nSmooth terms:\n")
  printCoefmat(
    table[order(rep(seq_len(terms), length(tau))), , drop = FALSE], digits,
    signif.stars = FALSE, cs.ind = NULL, zap.ind = 1:2, tst.ind = 3L, na.print = "NA"
  )
}

# Intervals that the standard errors do not give.
print_inversions <- function(levels, tau, digits) {
  ends <- do.call(rbind, Map(levels, tau, f = function(level, tau) {
    inversion <- level[["inversion"]]
    if (is.null(inversion) || !is.null(level[["tests"]] %||% inversion$corrected)) {
      return(NULL)
    }
    prefix <- if (length(levels) > 1L) paste0("tau = ", tau, ": ")
    labels <- list(paste0(prefix, rownames(level$coefficients)), c("2.5 %", "97.5 %"))
    some_rows(`dimnames<-`(inversion$bounds(0.95), labels), inversion$terms)
  }))
  if (!is.null(ends)) print_table("Intervals", ends, digits)
}

print_table <- function(title, table, digits, signif.stars = FALSE, ...) {
  cat("\n", title, ":\n", sep = "")
  if ("Pr(>|t|)" %in% colnames(table) && !all(is.na(table[, ncol(table) - 2L]))) {
    printCoefmat(table, digits = digits, signif.stars = signif.stars, na.print = "NA", ...)
  } else {
    print(table, digits = digits, ...)
  }
}

method_lines <- function(summary) {
  count <- function(n) format(n, big.mark = ",", scientific = FALSE)
  what <- if (is.null(summary[["bounds"]])) "Standard errors" else "Bounds"
  is_inverted <- all(summary[["inversion"]]$terms %||% FALSE) && is.null(summary[["corrected"]])
  has_t_tests <- what != "Bounds" && !is_inverted
  tests <- if (has_t_tests && is.finite(summary$rdf)) {
    paste0("; t tests on ", count(round(summary$rdf, 1L)), " degrees of freedom")
  }
  c(
    strwrap(paste0(what, " (se = \"", summary$method, "\"): ", summary$label, "."), exdent = 2L),
    paste0(count(summary$nobs), " rows", tests, ".")
  )
}

#' Each distinct note once, with the levels that it concerns unless those are all
#' @noRd
note_lines <- function(notes, tau) {
  unlist(lapply(unique(unlist(notes)), function(note) {
    at <- vapply(notes, function(said) note %in% said, NA)
    where <- if (!all(at)) paste0(" (tau = ", listed(tau[at], ""), ")")
    strwrap(paste0("Note", where, ": ", note), exdent = 2L)
  }))
}
