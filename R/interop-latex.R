# quantreg's names for the LaTeX table of a summary. Unlike the other full names they are registered
# too: `latex()` is our own generic, so that takes nothing from quantreg's.

#' @name latex
#' @usage NULL
#' @method latex summary.rqs
#' @export
#' @rawNamespace export(latex.summary.rqs)
latex.summary.rqs <- function(x, transpose = FALSE, caption = NULL, digits = 3,
                              file = file_name(substitute(x)), ...) {
  summaries <- adopted(x)
  if (is_ours(summaries, "x")) {
    latex.tauline_summaries(summaries, transpose, caption, digits, file, ...)
  } else {
    quantreg_function("latex.summary.rqs")(x, transpose, caption %||% "", digits, file, ...)
  }
}

#' @name latex
#' @usage NULL
#' @method latex table.rq
#' @export
#' @rawNamespace export(latex.table.rq)
latex.table.rq <- latex.summary.rqs
