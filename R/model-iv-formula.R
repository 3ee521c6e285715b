# The formula of rq_iv(): y ~ controls | treatments ~ instruments.

#' @return Four `terms`: `all` the variables; the `model`, over those same variables; its
#'   `controls`; and the `first` stage, of controls and instruments.
#' @noRd
iv_terms <- function(formula, data) {
  head <- if (inherits(formula, "formula") && length(formula) == 3L) formula[[2L]]
  if (call_name(head) != "~" || length(head) != 3L || call_name(head[[3L]]) != "|") {
    stop_tauline(
      "formula", "`formula` must read `y ~ controls | treatments ~ instruments`, such as ",
      "`wage ~ age | school ~ distance`. With no controls, write `y ~ 1 | d ~ z`."
    )
  }
  treatments <- head[[3L]][[3L]]
  refuse_bar(head[[3L]][[2L]])
  instruments <- formula[[3L]]
  taken <- c(all.vars(treatments), all.vars(instruments))
  others <- if (is.data.frame(data)) data[setdiff(names(data), taken)]
  terms_of <- function(right) {
    terms(as.formula(call("~", head[[2L]], right), environment(formula)), data = others)
  }
  controls <- terms_of(head[[3L]][[2L]])[[3L]]
  model <- bquote((.(controls)) + (.(treatments)))
  # The controls alone say whether there is an intercept.
  labels <- attr(terms_of(instruments), "term.labels")
  if (length(labels) == 0L) stop_tauline("formula", "`formula` must end with an instrument.")
  instruments <- reformulate(labels)[[2L]]
  lapply(FUN = terms_of, list(
    all = bquote(.(model) + (.(instruments))), controls = controls,
    model = bquote(.(model) + (.(instruments)) - (.(instruments)) + .(model)),
    first = bquote((.(controls)) + (.(instruments)))
  ))
}
