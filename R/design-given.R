# A model frame that R has already built, given in place of a formula or held by quantreg's fit.

#' `model_frame()` of a data frame
#'
#' As in `lm()`, one without terms stands for its first column on the others, and with `data` only
#' its formula is used.
#' @param frame Data frame.
#' @param ... Passed to `model_frame()`.
#' @noRd
given_frame <- function(frame, call = quote(rq()), env = globalenv(), data = NULL, ...) {
  terms <- attr(frame, "terms")
  if (is.null(terms) || !is.null(data)) {
    return(model_frame(call, env, formula(frame, env = env), data %||% frame, ...))
  }
  for (name in c("weights", "offset")) {
    column <- paste0("(", name, ")")
    if (column %in% names(frame) && is.null(call[[name]])) call[[name]] <- as.name(column)
  }
  # The columns are computed already, so they are read by name; new data still need the formula.
  columns <- lapply(names(frame)[seq_along(variable_labels(terms))], as.name)
  stored <- `attr<-`(terms, "predvars", as.call(c(quote(list), columns)))
  made <- model_frame(call, env, stored, frame, ...)
  attr(attr(made, "terms"), "predvars") <- attr(terms, "predvars")
  if (nrow(made) == nrow(frame)) attr(made, "na.action") <- attr(frame, "na.action")
  made
}
