# The formula of rq_iv(): y ~ controls | treatments ~ instruments.

#' @return Four `terms`: `all` the variables; the `model`, over those same variables; its
#'   `controls`; and the `first` stage, of controls and instruments.
#' @noRd
iv_terms <- function(formula, data) {
  parts <- parse_formula(formula, environment(formula), "instruments")
  treatments <- parts$treatments
  instruments <- parts$instruments
  taken <- c(all.vars(treatments), all.vars(instruments))
  others <- if (is.data.frame(data)) data[setdiff(names(data), taken)]
  terms_of <- function(right) {
    terms(as.formula(call("~", parts$model[[2L]], right), environment(formula)), data = others)
  }
  controls <- terms_of(parts$model[[3L]])[[3L]]
  model <- bquote((.(controls)) + (.(treatments)))
  # The controls alone say whether there is an intercept.
  labels <- attr(terms_of(instruments), "term.labels")
  if (length(labels) == 0L) stop_formula("must end with an instrument.")
  instruments <- reformulate(labels)[[2L]]
  lapply(FUN = terms_of, list(
    all = bquote(.(model) + (.(instruments))), controls = controls,
    model = bquote(.(model) + (.(instruments)) - (.(instruments)) + .(model)),
    first = bquote((.(controls)) + (.(instruments)))
  ))
}
