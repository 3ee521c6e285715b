#' Quantile regression under sample selection
#'
#' Estimates the quantiles of an outcome in the whole population, when it is seen only for those who
#' selected themselves, as wages are for those who work. This is Arellano and Bonhomme's correction.
#'
#' A probit gives each row its chance `p` of being seen. A copula with parameter `theta` joins the
#' outcome's rank to the reluctance to be seen, so **a negative `theta` means that high outcomes are
#' the more likely to be seen**. It turns `tau` into a level of its own for each seen row. `theta`
#' is the value at which `p` no longer predicts on which side of the deciles' planes a row lies.
#'
#' That needs an excluded variable: one that moves selection but not the outcome. The default errors
#' are a sandwich that allows for all three steps; `se = "boot"` repeats them. Where the data say
#' little of `theta`, the intervals are withheld. Fix `theta` at several values to see what then
#' depends on it.
#'
#' @inheritParams rq
#' @param formula A model formula for the outcome, which may be missing where it is not seen. Its
#'   predictors must be known for all rows.
#' @param tau Numeric vector of levels strictly between 0 and 1.
#' @param data A data frame, list or environment, with the rows that are not seen too.
#' @param selection A formula such as `seen ~ x + z`. Its response is logical, 0 or 1, or a factor
#'   whose second level means seen.
#' @param copula String: `"gaussian"`, whose `theta` is a correlation, or `"frank"`.
#' @param theta `NULL` to estimate the copula's parameter, or a number to fix it.
#' @param ... Unknown arguments are an error.
#' @return A fit of class `"tauline_selection"`, with the fields of an [rq()] fit that apply;
#'   `theta` and its standard error `theta_se`; and `probit`, the coefficients of `selection`. The
#'   residuals of rows that are not seen are `NA`.
#' @references Arellano, M. and Bonhomme, S. (2017). Quantile selection models with an application
#'   to understanding changes in wage inequality. *Econometrica*, 85, 1-28.
#' @examples
#' set.seed(1)
#' d <- data.frame(x = runif(2000), z = rnorm(2000), drive = rnorm(2000))
#' d$works <- d$z + d$drive > 0
#' d$wage <- ifelse(d$works, d$x + 0.6 * d$drive + 0.8 * rnorm(2000), NA)
#' summary(rq_selection(wage ~ x, c(0.25, 0.75), d, selection = works ~ x + z))
#' @export
rq_selection <- function(formula, tau = 0.5, data, subset, weights, na.action, selection,
                         copula = c("gaussian", "frank"), theta = NULL, contrasts = NULL, ...,
                         cluster = NULL, lag = NULL, counts = FALSE) {
  refuse_dots(...)
  tau <- open_levels(tau)
  copula <- check_choice(copula, c("gaussian", "frank"))
  bound <- copula_parameter(0.99, copula)
  if (!is.null(theta)) theta <- check_number(theta, -bound, bound)
  selection <- selection_terms(if (!missing(selection)) selection)
  extras <- as.list(attr(selection, "variables"))[-1L]
  names(extras) <- paste0("selection", seq_along(extras))
  design <- screened_design(
    match.call(), parent.frame(), as_formula(formula, parent.frame()), keeping_unseen, extras,
    selected_response
  )
  used <- framed_rows(design)
  rows <- selection_rows(used, selection, copula)
  if (is.null(theta)) check_exclusion(rows, selection, design$terms)
  found <- selection_steps(rows, tau, theta)
  fit <- new_fit(
    design, found$coefficients, tau, "tauline_selection",
    method = "ArellanoBonhomme", selection = selection, copula = copula, probit = found$probit,
    theta = copula_parameter(found$strength, copula), theta_fixed = !is.null(theta), rho = NA,
    search = found[c("strength", "solved", "deciles")]
  )
  fit <- with_dependence(without_loss(fit), lag, counts)
  fit[["theta_se"]] <- theta_error(fit, first_steps(fit, found), fit_dependence(fit))
  fit
}

selection_terms <- function(selection) {
  is_valid <- inherits(selection, "formula") && length(selection) == 3L
  if (!is_valid || any(c(".", "|", "offset") %in% all.names(selection))) {
    stop_argument(selection, "selection", "a formula that names its terms, such as seen ~ x + z")
  }
  terms(`environment<-`(selection, baseenv()))
}

is_seen <- function(frame) {
  seen <- .subset2(frame, "(selection1)")
  if (is.character(seen)) seen <- factor(seen)
  if (is.factor(seen) && nlevels(seen) == 2L) seen <- unclass(seen) - 1L
  is_flag <- (is.numeric(seen) || is.logical(seen)) && all(unclass(seen) %in% c(0, 1, NA))
  if (!is_flag || NCOL(seen) != 1L) {
    stop_tauline(
      "argument", "The response of `selection` must be logical, 0 or 1, or a factor of two levels."
    )
  }
  c(seen == 1)
}

with_unseen <- function(frame, value) {
  with_column(frame, 1L, replace(numeric_response(frame), which(!is_seen(frame)), value))
}

# An outcome that is not seen does not count as missing.
keeping_unseen <- function(frame, drop) {
  frame <- drop(with_unseen(frame, 0))
  refuse_rows(frame, is.na(is_seen(frame)), "`selection` is missing", "Use `na.action = na.omit`.")
  # Checked now, since later the unseen outcomes would get the blame.
  is_finite <- function(x) is.character(x) || all(is.finite(unclass(x)))
  columns <- c(1L, predictor_columns(attr(frame, "terms")), offset_columns(frame))
  if (!all(vapply(.subset(frame, columns), is_finite, NA))) stop_not_finite(frame)
  with_unseen(frame, NA)
}

selected_response <- function(frame) numeric_response(frame) - (frame_offset(frame) %||% 0)

#' @param used A `framed_rows()`.
#' @return A list: `seen`, `weights` and the probit's columns `z` for all rows; `x` and `y` for the
#'   seen ones; the `free` columns, and the flag `frank`.
#' @noRd
selection_rows <- function(used, selection, copula) {
  seen <- !is.na(used$y)
  if (all(seen) || !any(seen)) {
    stop_tauline(
      "data", "`selection` says that ", if (any(seen)) "every" else "no", " row is seen. The data ",
      "must hold both kinds, with their predictors known."
    )
  }
  labels <- variable_labels(selection)
  columns <- setNames(.subset(used$frame, paste0("(selection", seq_along(labels), ")")), labels)
  frame <- structure(columns, class = "data.frame", row.names = attr(used$frame, "row.names"))
  frame <- prepare_factors(`attr<-`(frame, "terms", selection), TRUE)
  z <- design_columns(selection, frame)$x
  if (!all_finite(z)) stop_not_finite(frame)
  x <- used$x[seen, , drop = FALSE]
  free <- free_columns(x)
  list(
    seen = seen, weights = used$weights %||% rep(1, length(seen)),
    z = some_columns(z, free_columns(z)), x = some_columns(x, free), y = used$y[seen], free = free,
    frank = copula == "frank"
  )
}

check_exclusion <- function(rows, selection, terms) {
  excluded <- setdiff(all.vars(selection[[3L]]), all.vars(delete.response(terms)))
  rank <- function(...) sum(free_columns(cbind(1, rows$x, ...)))
  if (length(excluded) == 0L || rank(rows$z[rows$seen, , drop = FALSE]) == rank()) {
    stop_tauline(
      "selection", "`selection` needs an excluded variable: one that affects who is seen, but is ",
      "not in `formula`. Without it, only the assumed shapes could tell selection from the ",
      "predictors' own effects. Add one, or fix `theta`."
    )
  }
}

# The solver's strength is the Gaussian's correlation; see src/model/copula.h.
copula_parameter <- function(strength, copula) {
  if (copula == "frank") 6 * strength / sqrt(1 - strength^2) else strength
}

selection_levels <- 1:9 / 10

#' All three steps
#' @param theta `NULL`, or the copula's parameter if it is fixed.
#' @param known `NULL`, or the `strength`, `solved` and `deciles` that these rows gave before.
#' @return `rows` with the `probit` and its `index`; the `problem` of the seen rows; the `strength`,
#'   with the flag `solved` and the `deciles` if it was estimated; and the `coefficients`.
#' @noRd
selection_steps <- function(rows, tau, theta = NULL, known = NULL) {
  white <- whitened(rows$z)
  probit <- suppressWarnings(glm.fit(
    white$x, rows$seen, unit_weights(rows$weights), family = quasibinomial("probit"),
    control = list(epsilon = 1e-10, maxit = 50L)
  ))
  index <- c(probit$linear.predictors)
  if (all(((index > 0) == rows$seen)[rows$weights > 0])) {
    stop_tauline("selection", "`selection` predicts exactly who is seen. Drop the term that does.")
  }
  problem <- list(
    x = rows$x, y = rows$y, weights = rows$weights[rows$seen], index = index[rows$seen],
    frank = rows$frank
  )
  copula <- if (!is.null(known)) {
    c(known, list(coefficients = known$deciles))
  } else if (is.null(theta)) {
    native_copula_fit(problem, selection_levels, NA_real_)
  } else {
    list(strength = if (rows$frank) theta / sqrt(36 + theta^2) else theta, solved = TRUE)
  }
  b <- native_copula_fit(problem, tau, copula$strength)$coefficients
  c(rows, list(
    probit = setNames(c(white$back %*% probit$coefficients), colnames(rows$z)), index = index,
    problem = problem, strength = copula$strength, solved = copula$solved,
    deciles = copula$coefficients, coefficients = with_aliased(replace(b, is.nan(b), NA), rows$free)
  ))
}

#' @export
declared_traits.tauline_selection <- function(fit) {
  new_traits(
    list(sandwich = selection_errors, boot = refit_errors),
    refit = function(fit) {
      steps <- selection_stepper(fit)
      function(multipliers = NULL, tau = fit[["tau"]]) steps(multipliers, tau)$coefficients
    },
    response = selected_response, residuals = NULL, observed = FALSE
  )
}

selection_stepper <- function(fit) {
  rows <- selection_rows(fit_design(fit), fit[["selection"]], fit[["copula"]])
  function(multipliers = NULL, tau = fit[["tau"]]) {
    theta <- if (fit[["theta_fixed"]]) fit[["theta"]]
    known <- if (is.null(multipliers)) fit[["search"]]
    selection_steps(reweighted(rows, multipliers), tau, theta, known)
  }
}

#' @export
print.tauline_selection <- function(x, ...) {
  NextMethod()
  writeLines(strwrap(copula_note(x, x[["theta_se"]])))
  invisible(x)
}

copula_note <- function(fit, se) {
  theta <- fit[["theta"]]
  paste0(
    if (fit[["copula"]] == "frank") "Frank" else "Gaussian", " copula: theta = ", signif(theta, 3L),
    if (fit[["theta_fixed"]]) " (fixed)" else paste0(" (standard error ", signif(se, 3L), ")"),
    ". Below 0, high outcomes are the more likely to be seen."
  )
}
