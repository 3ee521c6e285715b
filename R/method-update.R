# update(). stats::update() would read the parts of a formula, or a curve, as one sum of terms.

#' @export
update.tauline_estimate <- function(object, formula., ..., evaluate = TRUE) {
  call <- match.call()
  call[[1L]] <- quote(stats::update.default)
  if (!missing(formula.)) {
    new <- as_formula(formula., parent.frame())
    object[["call"]][["formula"]] <- updated_formula(object, new)
    call[["formula."]] <- NULL
  }
  call[["object"]] <- object
  eval(call, parent.frame())
}

updated_formula <- function(fit, new) UseMethod("updated_formula")

#' @export
updated_formula.tauline_estimate <- function(fit, new) {
  old <- split_formula(formula(fit))
  if (length(old$bars) > 0L) old$model <- plain_formula(fit[["terms"]])
  updated_at_bar(old$model, old$bars[1L][[1L]], split_formula(new))
}

#' Change the two sides of a bar separately
#' @param old The formula before the bar.
#' @param after The expression after it, or `NULL`.
#' @param new Result of `split_formula()`.
#' @noRd
updated_at_bar <- function(old, after, new) {
  bars <- c(new$bars, new$treatments)
  if (length(bars) > 0L && !is.null(after)) bars[[1L]] <- updated_sum(after, bars[[1L]])
  if (length(bars) == 0L) bars <- c(list(), after)
  result <- update(old, new$model)
  for (bar in bars) if (!identical(bar, 1)) result[[3L]] <- call("|", result[[3L]], bar)
  if (is.null(new$instruments)) result else with_instruments(result, new$instruments)
}

with_instruments <- function(formula, instruments) {
  as.formula(call("~", as.call(as.list(formula)), instruments), environment(formula))
}

# Simplified only to take terms away, since groups may be joined by `^`, which terms() refuses.
updated_sum <- function(old, new) {
  sum <- in_place_of_dot(new, old)
  if ("-" %in% all.names(new)) update.formula(~1, call("~", sum))[[2L]] else sum
}

in_place_of_dot <- function(expression, old) do.call(substitute, list(expression, list(. = old)))

# A formula of the usual two sides changes the response and the controls.
#' @export
updated_formula.tauline_iv <- function(fit, new) {
  old <- split_formula(formula(fit))
  new <- split_formula(new)
  new$instruments <- updated_sum(old$instruments, new$instruments %||% quote(.))
  updated_at_bar(plain_formula(fit[["parts"]]$controls), old$treatments, new)
}

#' @export
updated_formula.tauline_nlrq <- function(fit, new) {
  old <- formula(fit)
  if (length(new) == 3L && length(old) == 3L) old[[2L]] <- in_place_of_dot(new[[2L]], old[[2L]])
  old[[length(old)]] <- in_place_of_dot(new[[length(new)]], old[[length(old)]])
  old
}

#' The process at a few levels, as an ordinary fit; any other fit as it is
#' @noRd
at_some_levels <- function(fit, tau) {
  if (!inherits(fit, "tauline_process")) {
    return(fit)
  }
  design <- frame_design(model.frame(fit), fit[["call"]], fit[["contrasts"]])
  solved <- native_fit(design$x, design$y, tau, design$weights, fitted = TRUE)
  new_fit(
    design, solved$coefficients, tau, rq_classes(tau),
    method = "br", basis = solved$basis, fitted = solved$fitted, residuals = solved$residuals,
    dependence = fit[["dependence"]]
  )
}
