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
  smoothed <- if (length(pattern) > 0L) colSums(pattern[is_smooth, , drop = FALSE]) > 0
  if (any(smoothed & attr(terms, "order") > 1L)) {
    stop_tauline(
      "formula", "`qss()` terms can only be added. For a smooth function of two variables, ",
      "use qss(cbind(x, z))."
    )
  }
  used <- intersect(which(is_smooth), predictor_columns(terms))
  smooths <- lapply(variables[used], smooth_settings, terms)
  names(smooths) <- make.unique(vapply(smooths, `[[`, "", "label"))
  linear <- c(lapply(labels(terms)[!smoothed], str2lang), variables[attr(terms, "offset")])
  whole <- terms_of(terms, c(linear, lapply(smooths, `[[`, "variable")))
  frame <- model_frame(call, env, whole, data, copy = TRUE)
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
  expression[[1L]] <- qss
  settings <- unclass(eval(expression, environment(terms)))
  if (!nzchar(deparse1(settings$variable))) {
    stop_tauline("formula", "`qss()` needs a variable, as in qss(x).")
  }
  settings$label <- frame_label(settings$variable)
  if (is_call_to(settings$variable, c(formula_operators, "("))) {
    settings$variable <- call("I", settings$variable)
  }
  settings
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
