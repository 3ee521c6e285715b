# The formula of rq_gam(). In the frame, each smooth term stands as its variables.

gam_specials <- c("s", "te", "ti", "t2", "functional")

is_gam_call <- function(expression) {
  is.call(expression) && called_name(expression) %in% gam_specials
}

#' @return A design (see design-model.R) of the linear terms, with their `linear_terms`, the whole
#'   `formula`, and the `smooths` as `gam_term()` gives them.
#' @noRd
gam_design <- function(call, env, formula, data, contrasts) {
  terms <- model_terms(formula, check_data(data), env, gam_specials)
  variables <- as.list(attr(terms, "variables"))[-1L]
  is_smooth <- vapply(variables, is_gam_call, NA)
  pattern <- attr(terms, "factors")
  smoothed <- if (length(pattern) > 0L) colSums(pattern[is_smooth, , drop = FALSE]) > 0 else NA[0L]
  if (any(smoothed & attr(terms, "order") > 1L)) {
    stop_formula(
      "can only add smooth terms, but has ", listed(labels(terms)[smoothed][sum(smoothed)]),
      ". For a curve in each group write `g + s(x, by = g)`, and for a surface `te(x, z)`."
    )
  }
  used <- intersect(which(is_smooth), predictor_columns(terms))
  smooths <- lapply(variables[used], gam_term, check_data(data), environment(terms))
  linear <- c(lapply(labels(terms)[!smoothed], str2lang), variables[attr(terms, "offset")])
  inputs <- unlist(lapply(smooths, function(term) c(term$variables, term$by)))
  frame <- model_frame(call, env, terms_of(terms, c(linear, inputs)), data)
  linear_terms <- delete.response(terms_of(terms, linear))
  design <- c(design_columns(linear_terms, frame, contrasts), frame_parts(frame, call))
  values <- Filter(is.double, lapply(inputs, gam_variable, frame))
  if (!do.call(all_finite, c(list(design$x, design$y), values))) stop_not_finite(frame)
  c(design, list(linear_terms = linear_terms, smooths = smooths, formula = plain_formula(terms)))
}

#' A smooth term as the user wrote it
#' @return A list: its `kind` and `label`; the expressions `variables` and `by`; the `direction` of
#'   a monotone term; a functional term's `grid`; and the other arguments' values, as `options`.
#' @noRd
gam_term <- function(expression, data, home) {
  kind <- called_name(expression)
  arguments <- as.list(expression)[-1L]
  names(arguments) <- names(arguments) %||% character(length(arguments))
  if (kind == "functional") arguments <- functional_arguments(expression)
  variables <- unname(arguments[names(arguments) == ""])
  label <- paste0(kind, "(", paste(vapply(variables, frame_label, ""), collapse = ","), ")")
  if (length(variables) == 0L) stop_term(label, "needs a variable, as in s(x).")
  known <- if (kind == "functional") c("grid", "k", "bs", "m") else names(formals(mgcv_maker(kind)))
  known <- c("", if (kind == "s") "monotone", setdiff(known, c("id", "sp")))
  unknown <- setdiff(names(arguments), known)
  if (length(unknown) > 0L) {
    stop_term(label, "does not take ", listed(unknown), ". See ?rq_gam for its arguments.")
  }
  options <- lapply(arguments[!names(arguments) %in% c("", "by", "grid")], eval, home)
  direction <- if (!is.null(options[["monotone"]])) {
    monotone_signs[[check_choice(options[["monotone"]], names(monotone_signs), "monotone")]]
  }
  protected <- function(x) if (is_call_to(x, c(formula_operators, "("))) call("I", x) else x
  list(
    kind = kind, label = label, variables = lapply(variables, protected),
    by = if (is.language(arguments[["by"]])) protected(arguments[["by"]]), direction = direction,
    grid = eval(arguments[["grid"]], data, home), options = options[names(options) != "monotone"]
  )
}

monotone_signs <- c(increasing = 1, decreasing = -1)

functional_arguments <- function(expression) {
  arguments <- as.list(match.call(function(curves, grid, ...) NULL, expression))[-1L]
  `names<-`(arguments, sub("^curves$", "", names(arguments) %||% character()))
}

mgcv_maker <- function(kind) getExportedValue("mgcv", if (kind == "functional") "s" else kind)

stop_term <- function(label, ...) stop_tauline("formula", "The term ", listed(label), " ", ...)

#' @return A factor, a double vector or a double matrix.
#' @noRd
gam_variable <- function(expression, frame) {
  x <- frame[[frame_label(expression)]]
  if (is.factor(x)) x else if (NCOL(x) > 1L) matrix(as_numbers(x), nrow(x)) else as_numbers(x)
}

# mgcv sees the variables under plain names, so that any name or expression can be one.
term_variables <- function(term, frame) {
  values <- lapply(term$variables, gam_variable, frame)
  `names<-`(values, paste0("v", seq_along(values)))
}
