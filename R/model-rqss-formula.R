# The formula of rqss(), with its qss() terms.

is_smooth_call <- function(expression) {
  is.call(expression) && deparse1(expression[[1L]]) %in% c("qss", "tauline::qss", "quantreg::qss")
}

# In the frame, each smooth term stands as its variable.
additive_design <- function(call, env, formula, data, contrasts) {
  terms <- model_terms(formula, check_data(data), env, "qss")
  variables <- as.list(attr(terms, "variables"))[-1L]
  is_smooth <- vapply(variables, is_smooth_call, NA)
  pattern <- attr(terms, "factors")
  smoothed <- logical()
  if (length(pattern) > 0L) smoothed <- colSums(pattern[is_smooth, , drop = FALSE]) > 0
  if (any(smoothed & attr(terms, "order") > 1L)) {
    stop_tauline(
      "formula", "`qss()` terms can only be added. For a curve in each group use qss(x, by = g), ",
      "and for a smooth function of two variables qss(cbind(x, z))."
    )
  }
  used <- intersect(which(is_smooth), predictor_columns(terms))
  smooths <- lapply(variables[used], smooth_settings, terms)
  by <- without_nulls(lapply(smooths, `[[`, "by"))
  linear <- c(lapply(labels(terms)[!smoothed], str2lang), by, variables[attr(terms, "offset")])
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

terms_of <- function(terms, parts) {
  formula <- plain_formula(terms)
  plus <- function(a, b) call("+", a, b)
  formula[[length(formula)]] <- Reduce(plus, parts, as.double(attr(terms, "intercept")))
  terms(formula)
}

smooth_settings <- function(expression, terms) {
  expression[[1L]] <- smooth_term
  settings <- unclass(eval(expression, environment(terms)))
  if (!nzchar(deparse1(settings$variable))) {
    stop_tauline("formula", "`qss()` needs a variable, as in qss(x).")
  }
  settings$label <- frame_label(settings$variable)
  for (field in c("variable", "by")) {
    if (is_call_to(settings[[field]], c(formula_operators, "("))) {
      settings[[field]] <- call("I", settings[[field]])
    }
  }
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
