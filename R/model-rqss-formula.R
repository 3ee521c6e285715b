# The formula of rqss(), with its qss() terms.

is_smooth_call <- function(expression) {
  is.call(expression) && deparse1(expression[[1L]]) %in% c("qss", "tauline::qss", "quantreg::qss")
}

# In the frame, each smooth term stands as its variable.
additive_design <- function(call, env, formula, data, contrasts) {
  terms <- model_terms(formula, check_data(data), env, "qss")
  parts <- split_smooths(terms, is_smooth_call, "qss(x, by = g)", "qss(cbind(x, z))")
  smooths <- lapply(parts$smooth, smooth_settings, terms)
  linear <- c(parts$linear, without_nulls(lapply(smooths, `[[`, "by")))
  whole <- terms_of(terms, c(linear, lapply(smooths, `[[`, "variable")))
  frame <- model_frame(call, env, whole, data, copy = TRUE)
  smooths <- c(list(), unlist(lapply(smooths, split_by, frame), recursive = FALSE))
  names(smooths) <- make.unique(vapply(smooths, smooth_name, ""))
  linear_terms <- delete.response(terms_of(terms, linear))
  design <- c(sparse_columns(linear_terms, frame, contrasts), frame_parts(frame, call))
  values <- c(list(design$x$x, design$y), lapply(smooths, smooth_values, frame = frame))
  if (!do.call(all_finite, values) || !all(is.finite(design$x$value))) stop_not_finite(frame)
  if (design$x$p + length(smooths) == 0L) stop_tauline("formula", "`formula` has no term to fit.")
  c(design, list(linear_terms = linear_terms, smooths = smooths, formula = plain_formula(terms)))
}

#' @param is_smooth Function that tells a smooth term's call.
#' @param by_group,surface Strings: how to write those, in place of an interaction.
#' @return A list of expressions: the `smooth` terms, and the `linear` ones with any offsets.
#' @noRd
split_smooths <- function(terms, is_smooth, by_group, surface) {
  variables <- as.list(attr(terms, "variables"))[-1L]
  marked <- vapply(variables, is_smooth, NA)
  pattern <- attr(terms, "factors")
  smoothed <- if (length(pattern) > 0L) colSums(pattern[marked, , drop = FALSE]) > 0 else NA[0L]
  crossed <- labels(terms)[smoothed & attr(terms, "order") > 1L]
  if (length(crossed) > 0L) {
    stop_formula(
      "has ", listed(crossed[1L]), ", but smooth terms can only be added. For a curve in each ",
      "group write `", by_group, "`, and for a surface `", surface, "`."
    )
  }
  list(
    smooth = variables[intersect(which(marked), predictor_columns(terms))],
    linear = c(lapply(labels(terms)[!smoothed], str2lang), variables[attr(terms, "offset")])
  )
}

# A smooth term's variable, as it can stand in a formula. `label` is the term's.
as_variable <- function(expression, label) {
  if (!is.null(expression) && !is.language(expression)) {
    stop_term(
      label, "has ", listed(deparse1(expression)), " where a variable belongs. Write variables ",
      "without quotes, and name the other arguments."
    )
  }
  if (is_call_to(expression, c(formula_operators, "("))) call("I", expression) else expression
}

stop_term <- function(label, ...) stop_tauline("formula", "The term ", listed(label), " ", ...)

terms_of <- function(terms, parts) {
  formula <- plain_formula(terms)
  plus <- function(a, b) call("+", a, b)
  formula[[length(formula)]] <- Reduce(plus, parts, as.double(attr(terms, "intercept")))
  terms(formula)
}

smooth_settings <- function(expression, terms) {
  typed <- deparse1(expression)
  expression[[1L]] <- smooth_term
  settings <- withCallingHandlers(
    unclass(eval(expression, environment(terms))),
    simpleError = function(e) {
      stop_term(
        typed, "cannot be read: ", conditionMessage(e), ". See ?qss for its arguments; a surface ",
        "is `qss(cbind(x, z))`."
      )
    }
  )
  if (!nzchar(deparse1(settings$variable))) {
    stop_tauline("formula", "`qss()` needs a variable, as in qss(x).")
  }
  settings$label <- frame_label(settings$variable)
  settings[c("variable", "by")] <- lapply(settings[c("variable", "by")], as_variable, typed)
  settings
}

#' @return A list of settings: one for each `group` of a factor `by`, or else just these.
#' @noRd
split_by <- function(settings, frame) {
  by <- if (!is.null(settings[["by"]])) frame[[frame_label(settings[["by"]])]]
  if (!is.null(settings[["by"]]) && (is.null(by) || NCOL(by) != 1L)) {
    stop_tauline(
      "formula", "`by` in `qss()` must be one variable, which ", listed(deparse1(settings[["by"]])),
      " is not. Join several factors with `interaction()`."
    )
  }
  if (!is.factor(by) && !is.logical(by)) {
    return(list(settings))
  }
  lapply(levels(factor(by)), function(group) c(settings, list(group = group)))
}

smooth_name <- function(term) {
  by <- term[["by"]]
  paste0(term$label, if (!is.null(by)) paste0(":", frame_label(by), term[["group"]]))
}

#' @return `NULL`, or what `by` multiplies the term by in each row.
#' @noRd
smooth_multiplier <- function(frame, term) {
  if (!is.null(term[["by"]])) {
    by <- frame[[frame_label(term[["by"]])]]
    if (is.null(term[["group"]])) as_numbers(by) else as.double(by == term[["group"]])
  }
}

#' @return A double vector, or a matrix of two columns.
#' @noRd
smooth_values <- function(frame, settings) {
  x <- frame[[frame_label(settings$variable)]]
  if (is.null(x) || is.factor(x) || NCOL(x) > 2L) {
    stop_tauline(
      "data", "`qss()` takes one or two columns of numbers, which ", listed(settings$label),
      " is not."
    )
  }
  if (NCOL(x) == 1L) {
    if (settings$ndum > 0L || !is.null(settings$dummies)) {
      stop_tauline("argument", "`ndum` and `dummies` apply only to `qss()` of two variables.")
    }
    return(as_numbers(x))
  }
  if (settings$Dorder == 0L || !settings$constraint %in% c("N", "V", "C")) {
    stop_tauline(
      "argument",
      "`qss()` of two variables takes `Dorder = 1` and the `constraint` \"N\", \"V\" or \"C\"."
    )
  }
  matrix(as_numbers(x), ncol = 2L, dimnames = list(NULL, colnames(x)))
}
