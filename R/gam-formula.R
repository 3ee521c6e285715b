# The formula of rq_gam(). In the frame, each smooth term stands as its variables.

gam_specials <- c("s", "te", "ti", "t2", "functional")

is_gam_call <- function(expression) called_name(expression) %in% gam_specials

#' @return A design (see design-model.R) of the linear terms, with their `linear_terms`, the whole
#'   `formula`, and the `smooths` as `gam_term()` gives them.
#' @noRd
gam_design <- function(call, env, formula, data, contrasts) {
  terms <- model_terms(formula, check_data(data), env, gam_specials)
  parts <- split_smooths(terms, is_gam_call, "g + s(x, by = g)", "te(x, z)")
  smooths <- lapply(parts$smooth, gam_term, check_data(data), environment(terms))
  inputs <- unlist(lapply(smooths, function(term) c(term$variables, term$by)))
  frame <- model_frame(call, env, terms_of(terms, c(parts$linear, inputs)), data)
  linear_terms <- delete.response(terms_of(terms, parts$linear))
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
  by <- if (!identical(arguments[["by"]], NA)) arguments[["by"]] # NA is mgcv's default
  list(
    kind = kind, label = label, variables = lapply(variables, as_variable, label),
    by = as_variable(by, label), direction = direction,
    grid = eval(arguments[["grid"]], data, home), options = options[names(options) != "monotone"]
  )
}

monotone_signs <- c(increasing = 1, decreasing = -1)

functional_arguments <- function(expression) {
  arguments <- as.list(match.call(function(curves, grid, ...) NULL, expression))[-1L]
  `names<-`(arguments, sub("^curves$", "", names(arguments) %||% character()))
}

mgcv_maker <- function(kind) getExportedValue("mgcv", if (kind == "functional") "s" else kind)

#' @return A factor, a double vector or a double matrix.
#' @noRd
gam_variable <- function(expression, frame) {
  x <- frame[[frame_label(expression)]]
  if (is.factor(x)) x else if (NCOL(x) > 1L) array(as_numbers(x), dim(x)) else as_numbers(x)
}

# mgcv sees the variables under plain names, so that any name or expression can be one.
term_variables <- function(term, frame) {
  values <- lapply(term$variables, gam_variable, frame)
  `names<-`(values, paste0("v", seq_along(values)))
}
