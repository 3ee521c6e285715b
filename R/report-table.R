# A table of cells as LaTeX, for latex() and for knitr.

escape_latex <- function(text) {
  special <- c(
    "\\" = "\\textbackslash{}", "~" = "\\textasciitilde{}", "^" = "\\textasciicircum{}",
    "<" = "\\textless{}", ">" = "\\textgreater{}", "|" = "\\textbar{}", "`" = "\\textasciigrave{}",
    "[" = "{[}", "]" = "{]}", "*" = "{*}", "&" = "\\&", "%" = "\\%", "$" = "\\$", "#" = "\\#",
    "_" = "\\_", "{" = "\\{", "}" = "\\}"
  )
  vapply(strsplit(as.character(text), ""), function(characters) {
    paste(ifelse(characters %in% names(special), special[characters], characters), collapse = "")
  }, "")
}

#' Numbers for math mode
#' @param decimals Decimal places, or `NULL` for `digits` significant ones.
#' @noRd
latex_numbers <- function(x, decimals, digits = NULL) {
  text <- if (is.null(decimals)) {
    format(x, digits = digits, trim = TRUE)
  } else {
    sprintf("%.*f", as.integer(decimals), as.double(x))
  }
  text <- sub("e[+]?(-?)0*([0-9]+)$", " \\\\times 10^{\\1\\2}", text)
  replace(sub("Inf", "\\infty", text, fixed = TRUE), is.na(x), "")
}

#' @param x Matrix or data frame. Text is escaped, unless `x` is wrapped in `I()`.
#' @return Character matrix, with each column's alignment in the attribute `align`.
#' @noRd
latex_cells <- function(x, decimals = NULL, digits = NULL, dcolumn = FALSE, cdot = FALSE) {
  if (!is.null(digits)) digits <- check_count(digits, 1L, 22L)
  point <- if (cdot) "\\cdot" else "."
  cells <- matrix("", nrow(x), ncol(x), dimnames = dimnames(x))
  align <- rep("c", ncol(x))
  for (j in seq_len(ncol(x))) {
    column <- if (is.data.frame(x)) x[[j]] else unclass(x)[, j]
    if (is.numeric(column)) {
      text <- latex_numbers(column, decimals[, j], digits)
      align[j] <- if (dcolumn) sprintf("D{.}{%s}{-1}", point) else "r"
      cells[, j] <- if (dcolumn) text else in_math(text, cdot)
    } else {
      cells[, j] <- if (inherits(x, "AsIs")) column else escape_latex(column)
    }
  }
  structure(cells, align = align)
}

in_math <- function(text, cdot) {
  if (cdot) text <- sub(".", "{\\cdot}", text, fixed = TRUE)
  ifelse(nzchar(text), paste0("$", text, "$"), "")
}

latex_caption <- function(caption, short, label) {
  if (is.null(caption)) {
    return(NULL)
  }
  paste0(
    "\\caption", if (!is.null(short)) paste0("[", short, "]"), "{", caption, "}",
    if (nzchar(label)) paste0("\\label{", label, "}")
  )
}

#' @param cells Result of `latex_cells()`. Its dimnames are escaped here.
#' @param layout List: `rowlabel` and `just` for the row names; the groups of `columns` and `rows`;
#'   and `page`, the rows on a page of a long table. Any may be absent.
#' @param floating Flag: use a `table` environment?
#' @return Character vector of lines.
#' @noRd
latex_lines <- function(cells, layout = list(), caption = NULL, floating = FALSE) {
  named <- !is.null(rownames(cells))
  align <- paste(c(if (named) layout$just %||% "l", attr(cells, "align")), collapse = "")
  head <- c("\\hline", latex_head(cells, layout, named), "\\hline")
  body <- c(latex_body(cells, layout, named), "\\hline")
  if (!is.null(layout$page)) {
    return(c(
      sprintf("\\begin{longtable}{%s}", align), if (!is.null(caption)) latex_row(caption),
      head, "\\endfirsthead", head, "\\endhead", body, "\\end{longtable}"
    ))
  }
  tabular <- c(sprintf("\\begin{tabular}{%s}", align), head, body, "\\end{tabular}")
  if (floating) {
    return(c("\\begin{table}[htbp]", "\\centering", caption, tabular, "\\end{table}"))
  }
  if (!is.null(caption)) stop_tauline("argument", "A `caption` needs `table.env = TRUE`.")
  tabular
}

latex_row <- function(cells) paste(paste(cells, collapse = " & "), "\\\\")

spanning <- function(text, width = 1L, align = "c") {
  sprintf("\\multicolumn{%d}{%s}{%s}", as.integer(width), align, text)
}

latex_head <- function(cells, layout, named) {
  groups <- layout$columns
  c(
    if (!is.null(groups$labels)) {
      latex_row(c(if (named) "", spanning(escape_latex(groups$labels), groups$sizes)))
    },
    if (!is.null(colnames(cells))) {
      corner <- if (named) escape_latex(layout$rowlabel %||% "")
      latex_row(c(corner, spanning(escape_latex(colnames(cells)))))
    }
  )
}

latex_body <- function(cells, layout, named) {
  groups <- layout$rows
  indent <- if (!is.null(groups$labels)) "\\quad "
  stubs <- if (named) paste0(indent, escape_latex(rownames(cells)))
  rows <- vapply(seq_len(nrow(cells)), function(i) latex_row(c(stubs[i], cells[i, ])), "")
  sizes <- groups$sizes %||% rep(1L, nrow(cells))
  blocks <- split(rows, rep(seq_along(sizes), sizes))
  new_page <- page_starts(sizes, layout$page %||% Inf)
  unlist(lapply(seq_along(blocks), function(k) {
    heading <- sprintf("\\textbf{%s}", escape_latex(groups$labels[k]))
    c(
      if (k > 1L && !is.null(groups)) "\\hline", if (new_page[k]) "\\newpage",
      if (length(heading) > 0L) latex_row(spanning(heading, ncol(cells) + named, "l")), blocks[[k]]
    )
  }))
}

#' @return Logical vector: does each group of rows start a new page?
#' @noRd
page_starts <- function(sizes, page) {
  add <- function(used, size) if (used + size > page) size else used + size
  Reduce(add, sizes, accumulate = TRUE) == sizes & seq_along(sizes) > 1L
}
