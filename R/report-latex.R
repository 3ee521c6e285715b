#' LaTeX tables
#'
#' `latex()` writes a summary or a matrix to a `.tex` file. In R Markdown, Quarto or Sweave with
#' knitr, a printed summary becomes a table by itself, with the levels side by side, the number of
#' rows, the pseudo R-squared and the kind of error; set the chunk option
#' `render = knitr::normal_print` for plain text. Names are escaped; captions are LaTeX as given.
#'
#' A summary at several levels has a row for each term and a column for each level, with the
#' standard error or interval under each estimate, which needs the LaTeX package amsmath.
#' `table.rq()` is that summary straight from a formula.
#'
#' @param x A summary of a fit, or a matrix or data frame. For `table.rq()`, a formula.
#' @param file String: the file, to which `.tex` is added. `""` prints to the console. The default
#'   is the name of `x`.
#' @param transpose Flag: a row for each level, in place of a column?
#' @param digits Whole number: decimal places for a summary, significant digits for a matrix.
#' @param caption,caption.lot,label Strings: the caption, its short form for the list of tables,
#'   and the label to refer to.
#' @param rowlabel,rowlabel.just Strings: the heading of the row names, and their alignment: `"l"`,
#'   `"c"` or `"r"`.
#' @param cgroup,rgroup Character vectors: headings of groups of columns and of rows.
#' @param n.cgroup,n.rgroup Integer vectors: the sizes of those groups; equal by default.
#' @param dec,rdec,cdec Decimal places: one number or a matrix; one a row; one a column.
#' @param append Flag: add to the file?
#' @param dcolumn Flag: align decimal points, with the LaTeX package dcolumn?
#' @param cdot Flag: centre the decimal points?
#' @param longtable Flag: let the table span pages, with the LaTeX package longtable?
#' @param lines.page Whole number: the most rows on a page of a long table.
#' @param table.env Flag: put the table in a floating `table` environment?
#' @param double.slash Flag: double each backslash?
#' @param taus Numeric vector of levels.
#' @param ... For a summary, arguments of `latex.table()`. For `table.rq()`, arguments of [rq()].
#' @return The lines of LaTeX, invisibly. `table.rq()` gives a summary with rank intervals.
#' @examples
#' fit <- rq(foodexp ~ income, tau = c(0.25, 0.75), data = engel)
#' latex(summary(fit), file = "", caption = "Engel curves")
#' latex(coef(fit), file = "", dec = 2)
#'
#' # quantreg's names for the same, and its table of rank intervals
#' latex.summary.rqs(summary(fit), file = "", transpose = TRUE)
#' latex.table(coef(fit), file = "", dec = 2, rowlabel = "Term")
#' latex.table.rq(table.rq(foodexp ~ income, c(0.25, 0.75), data = engel), file = "")
#' @export
latex <- function(x, ...) UseMethod("latex")

#' @export
latex.default <- function(x, file = file_name(substitute(x)), ...) latex.table(x, file, ...)

#' @rdname latex
#' @export
#' @rawNamespace S3method(quantreg::latex, tauline_summaries)
latex.tauline_summaries <- function(x, transpose = FALSE, caption = NULL, digits = 3,
                                    file = file_name(substitute(x)), ...) {
  if (!inherits(x, "tauline_summaries")) stop_argument(x, "x", "a summary at several levels")
  formats <- intersect(...names(), c("dec", "rdec", "cdec", "dcolumn", "cdot"))
  warn_idle(list(...)[formats], "at several levels, only `digits` formats the numbers")
  table <- coefficient_table(x)
  number <- function(values) latex_numbers(values, check_count(digits, 0L, 20L))
  bounds <- paste0(number(table$conf.low), ",\\,", number(table$conf.high))
  under <- ifelse(inverted_rows(x), bounds, number(table$std.error))
  cells <- sprintf("$\\underset{(%s)}{%s}$", under, number(table$estimate))
  bare <- is.na(table$std.error) & is.na(table$conf.low)
  cells[bare] <- paste0("$", number(table$estimate[bare]), "$")
  tau <- unique(table$tau)
  cells <- matrix(replace(cells, is.na(table$estimate), ""), ncol = length(tau))
  dimnames(cells) <- list(table$term[seq_len(nrow(cells))], level_labels(tau, ""))
  if (check_flag(transpose)) cells <- t(cells)
  with_rowlabel <- function(..., rowlabel = if (transpose) "Quantiles" else "Covariates") {
    latex.table(I(cells), file, rowlabel, caption = caption, ...)
  }
  with_rowlabel(...)
}

#' @rdname latex
#' @export
#' @rawNamespace S3method(quantreg::latex, tauline_summary)
latex.tauline_summary <- function(x, caption = NULL, digits = 3, file = file_name(substitute(x)),
                                  ...) {
  with_decimals <- function(..., rdec = NULL, cdec = NULL,
                            dec = if (is.null(c(rdec, cdec))) digits) {
    latex.table(coef(x), file, dec = dec, rdec = rdec, cdec = cdec, caption = caption, ...)
  }
  with_decimals(...)
}

#' @rdname latex
#' @export
table.rq <- function(x, taus = c(0.05, 0.25, 0.5, 0.75, 0.95), ...) {
  call <- match.call()
  call[[1L]] <- quote(tauline::rq)
  names(call)[names(call) == "x"] <- "formula"
  call$taus <- NULL
  call$tau <- taus
  summary(eval(call, parent.frame()), se = "rank")
}

file_name <- function(expression) if (is.symbol(expression)) as.character(expression) else "table"

#' @rdname latex
#' @export
#' @rawNamespace export(latex.table)
latex.table <- function(x, file, rowlabel = "", rowlabel.just = "l", cgroup = NULL,
                        n.cgroup = NULL, rgroup = NULL, n.rgroup = NULL, digits = NULL, dec = NULL,
                        rdec = NULL, cdec = NULL, append = FALSE, dcolumn = FALSE, cdot = FALSE,
                        longtable = FALSE, table.env = TRUE, lines.page = 40, caption = NULL,
                        caption.lot = NULL, label = basename(file), double.slash = FALSE, ...) {
  warn_dots(...)
  if (missing(file)) file <- file_name(substitute(x))
  if (!identical(file, "") && !is_string(file)) stop_argument(file, "file", "a string")
  if (length(dim(x)) != 2L) stop_argument(x, "x", "a summary, a matrix or a data frame")
  decimals <- cell_decimals(dim(x), dec, rdec, cdec)
  cells <- latex_cells(x, decimals, digits, check_flag(dcolumn), check_flag(cdot))
  layout <- list(
    rowlabel = rowlabel, just = check_choice(rowlabel.just, c("l", "c", "r")),
    columns = table_groups(cgroup, n.cgroup, ncol(x), "n.cgroup"),
    rows = table_groups(rgroup, n.rgroup, nrow(x), "n.rgroup"),
    page = if (check_flag(longtable)) check_count(lines.page)
  )
  caption <- latex_caption(caption, caption.lot, label)
  lines <- latex_lines(cells, layout, caption, check_flag(table.env))
  if (check_flag(double.slash)) lines <- gsub("\\", "\\\\", lines, fixed = TRUE)
  path <- if (nzchar(file)) paste0(sub("[.]tex$", "", file), ".tex") else ""
  cat(lines, file = path, sep = "\n", append = check_flag(append))
  invisible(lines)
}

#' @return Matrix of decimal places, or `NULL`.
#' @noRd
cell_decimals <- function(size, dec, rdec, cdec) {
  given <- Filter(length, list(dec = dec, rdec = rdec, cdec = cdec))
  if (length(given) == 0L) {
    return(NULL)
  }
  if (length(given) > 1L) stop_tauline("argument", "Give only one of ", listed(names(given)), ".")
  count <- c(dec = prod(size), rdec = size[1L], cdec = size[2L])[[names(given)]]
  places <- given[[1L]]
  if (!is.numeric(places) || !all(places %in% 0:20) || !length(places) %in% c(1L, count)) {
    stop_argument(places, names(given), paste("one or", count, "whole numbers from 0 to 20"))
  }
  matrix(places, size[1L], size[2L], byrow = names(given) == "cdec")
}

#' @return `NULL`, or a list of `labels` (perhaps `NULL`) and `sizes`.
#' @noRd
table_groups <- function(labels, sizes, total, name) {
  if (is.null(labels) && is.null(sizes)) {
    return(NULL)
  }
  sizes <- sizes %||% rep(total / length(labels), length(labels))
  fits <- is.numeric(sizes) && all(sizes %in% seq_len(total)) && sum(sizes) == total
  if (!fits || !length(labels) %in% c(0L, length(sizes))) {
    stop_argument(sizes, name, paste("a whole number for each group, adding up to", total))
  }
  list(labels = labels, sizes = sizes)
}
