# A summary printed in a knitr document becomes a table in the document's own format.

#' @exportS3Method knitr::knit_print
knit_print.tauline_summary <- function(x, ...) knitted(list(x))

#' @exportS3Method knitr::knit_print
knit_print.tauline_summaries <- function(x, ...) knitted(x)

knitted <- function(summaries) {
  latex <- knitr::is_latex_output()
  html <- !latex && knitr::is_html_output(excludes = c("markdown", "gfm"))
  render <- if (latex) latex_summary else if (html) html_summary else markdown_summary
  text <- unlist(lapply(summaries, function(s) {
    smooths <- if (NROW(s[["qsstab"]]) > 0L) {
      c(render(table_cells(s[["qsstab"]]), "Smooth terms, with approximate tests", NULL), "")
    }
    c(render(table_cells(coef(s)), summary_title(s), s[["notes"]]), "", smooths)
  }))
  # The fence keeps pandoc from reading names as Markdown. It is of tildes, as `collapse = TRUE`
  # would merge backticks with those of the code that follows.
  if ((latex || html) && !is.null(knitr::pandoc_to())) {
    text <- c(if (latex) "~~~{=latex}" else "~~~{=html}", text, "~~~")
  }
  knitr::asis_output(paste(c("", "", text, ""), collapse = "\n"))
}

summary_title <- function(s) {
  paste0(deparse1(s[["terms"]][[2L]]), " at tau = ", format(s[["tau"]]), "; ", s[["label"]])
}

#' @return A table of a summary as a character matrix.
#' @noRd
table_cells <- function(table) {
  digits <- max(3L, getOption("digits") - 3L)
  cells <- matrix("", nrow(table), ncol(table), dimnames = dimnames(table))
  for (j in seq_len(ncol(table))) {
    cells[, j] <- if (startsWith(colnames(table)[j], "Pr")) {
      ifelse(table[, j] < 1e-4, "< 0.0001", sprintf("%.4f", table[, j]))
    } else {
      format(table[, j], digits = digits, trim = TRUE)
    }
  }
  replace(cells, is.na(table), "")
}

latex_summary <- function(cells, title, notes) {
  cells[] <- sub("^-", "$-$", escape_latex(cells))
  attr(cells, "align") <- rep("r", ncol(cells))
  c(
    "\\begin{center}", paste0(escape_latex(title), "\\par\\nopagebreak\\smallskip"),
    latex_lines(cells), sprintf("\\par{\\small %s}", escape_latex(notes)), "\\end{center}"
  )
}

html_summary <- function(cells, title, notes) {
  escape <- function(text) gsub(">", "&gt;", gsub("<", "&lt;", gsub("&", "&amp;", text)))
  c(
    knitr::kable(cells, "html", align = "r", caption = escape(title), table.attr = "class='table'"),
    sprintf("<p><small>%s</small></p>", escape(notes))
  )
}

markdown_summary <- function(cells, title, notes) {
  escape <- function(text) gsub("([][\\\\`*_<>$^~&@#])", "\\\\\\1", text)
  dimnames(cells) <- lapply(dimnames(cells), escape)
  c(knitr::kable(cells, "pipe", align = "r", caption = escape(title)), "", escape(notes))
}
