# update(). stats::update() would read the parts of a formula, or a curve, as one sum of terms.

#' @export
update.tauline_fit <- function(object, formula., ..., evaluate = TRUE) {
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
updated_formula.tauline_fit <- function(fit, new) {
  old <- formula(fit)
  groups <- if (has_bar(old)) old[[3L]][[3L]]
  if (!is.null(groups)) old <- plain_formula(fit[["terms"]])
  updated_at_bar(old, groups, new)
}

#' Change the two sides of a bar separately
#' @param old The formula before the bar.
#' @param after The expression after it, or `NULL`.
#' @noRd
updated_at_bar <- function(old, after, new) {
  if (has_bar(new)) {
    right <- new[[length(new)]]
    after <- if (is.null(after)) right[[3L]] else updated_sum(after, right[[3L]])
    new[[length(new)]] <- right[[2L]]
  }
  result <- update(old, new)
  if (!is.null(after) && !identical(after, 1)) result[[3L]] <- call("|", result[[3L]], after)
  result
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
  old <- formula(fit)
  head <- as.call(as.list(new))
  if (length(new) == 3L && is_call_to(new[[2L]], "~")) {
    old[[3L]] <- updated_sum(old[[3L]], new[[3L]])
    head <- new[[2L]]
  }
  head <- updated_at_bar(plain_formula(fit[["parts"]]$controls), old[[2L]][[3L]][[3L]], head)
  old[[2L]] <- as.call(as.list(head))
  old
}

#' @export
updated_formula.tauline_nlrq <- function(fit, new) {
  old <- formula(fit)
  if (length(new) == 3L && length(old) == 3L) old[[2L]] <- in_place_of_dot(new[[2L]], old[[2L]])
  old[[length(old)]] <- in_place_of_dot(new[[length(new)]], old[[length(old)]])
  old
}
