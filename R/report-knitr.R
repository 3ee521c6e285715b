# A summary printed in a knitr document becomes a table in the document's own format.

#' @exportS3Method knitr::knit_print
knit_print.tauline_summary <- function(x, ...) knitted(list(x))

#' @exportS3Method knitr::knit_print
knit_print.tauline_summaries <- function(x, ...) knitted(x)

knitted_smooths <- function(summary, render) {
  smooths <- summary[["smooths"]] %||% summary[["qsstab"]]
  title <- paste0("Smooth terms at ", level_names(summary[["tau"]]), ", with approximate tests")
  if (NROW(smooths) > 0L) c(render(column_cells(smooths), title, NULL), "")
}

knitted <- function(summaries) {
  latex <- knitr::is_latex_output()
  html <- !latex && knitr::is_html_output(excludes = c("markdown", "gfm"))
  render <- if (latex) latex_summary else if (html) html_summary else markdown_summary
  cells <- if (length(summaries) > 1L) level_cells(summaries) else term_cells(summaries[[1L]])
  text <- c(render(cells, summary_title(summaries), summary_notes(summaries)), "")
  text <- c(text, unlist(lapply(summaries, knitted_smooths, render)))
  # The fence keeps pandoc from reading names as Markdown. It is of tildes, as `collapse = TRUE`
  # would merge backticks with those of the code that follows.
  if (any(latex, html) && !is.null(knitr::pandoc_to())) {
    text <- c(if (latex) "~~~{=latex}" else "~~~{=html}", text, "~~~")
  }
  knitr::asis_output(paste(c("", "", text, ""), collapse = "\n"))
}

# Wider tables would leave the page, so they go on below.
most_latex_columns <- 9L

latex_summary <- function(cells, title, notes) {
  layout <- list(rows = attr(cells, "rows"))
  cells[] <- gsub("(^|[[ ])-", "\\1$-$", gsub("{[}", "{}[", escape_latex(cells), fixed = TRUE))
  tables <- lapply(in_batches(ncol(cells), most_latex_columns), function(at) {
    block <- structure(cells[, at, drop = FALSE], align = rep("r", length(at)))
    c(latex_lines(block, layout), "\\par\\smallskip")
  })
  c(
    "\\begin{center}", paste0(escape_latex(title), "\\par\\nopagebreak\\smallskip"),
    if (ncol(cells) > 5L) "\\footnotesize\\setlength{\\tabcolsep}{3pt}", unlist(tables),
    sprintf("\\nopagebreak{\\footnotesize %s\\par}", escape_latex(notes)), "\\end{center}"
  )
}

html_summary <- function(cells, title, notes) {
  escape <- function(text) gsub(">", "&gt;", gsub("<", "&lt;", gsub("&", "&amp;", text)))
  c(
    knitr::kable(
      cells, "html",
      align = "r", caption = escape(title), row.names = TRUE, table.attr = "class='table'"
    ),
    sprintf("<p><small>%s</small></p>", escape(notes))
  )
}

markdown_summary <- function(cells, title, notes) {
  escape <- function(text) gsub("([][\\\\`*_<>$^~&@#])", "\\\\\\1", text)
  dimnames(cells) <- lapply(dimnames(cells), escape)
  table <- knitr::kable(cells, "pipe", align = "r", caption = escape(title), row.names = TRUE)
  c(table, rbind("", escape(notes)))
}
