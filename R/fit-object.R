# The objects that estimators return. Both are plain lists, whose classes end in ours and then any
# of quantreg's. An estimate has `coefficients` by term and level, and traits (fit-traits.R) that
# give their errors. A fit is an estimate that also has a design, and predicts. At one level its
# `coefficients`, `residuals` and `fitted.values` are named vectors; at several they have a column
# for each.

#' @param design A design (see design-model.R), or its `frame_parts()`.
#' @param coefficients Vector or matrix, level after level.
#' @param terms Character vector: their names at each level.
#' @param tau Double vector: the levels.
#' @param class Character vector.
#' @param ... Further fields.
#' @noRd
new_estimate <- function(design, coefficients, terms, tau, class, ...) {
  coefficients <- by_level(coefficients, terms, if (length(tau) > 1L) level_labels(tau))
  fields <- with_model_fields(list(coefficients = coefficients, tau = tau, ...), design)
  `oldClass<-`(fields, c(class, "tauline_estimate"))
}

#' @param design A design (see design-model.R). `x` is read only if `fitted` is not given.
#' @param coefficients Vector or p x m matrix, `NA` where aliased. Names are added.
#' @param tau Double vector: the m levels.
#' @param class Character vector, such as `c("tauline_crq", "crq")`; the parents are put in.
#' @param ... Further fields, such as `method`. They replace the usual ones; `NULL` removes one.
#' @param fitted,residuals,rho The fitted values without the offset, the residuals and the loss at
#'   each level, if the solver gave them. Without them they are computed, if `design$y` is a vector.
#' @noRd
new_fit <- function(design, coefficients, tau, class, ..., fitted = NULL, residuals = NULL,
                    rho = NULL) {
  fitted <- fitted %||% design_product(design[["x"]], coefficients)
  weights <- design[["weights"]]
  if (is.null(residuals) && is.null(dim(design[["y"]]))) residuals <- design[["y"]] - fitted
  if (is.null(rho) && !is.null(residuals)) rho <- level_losses(residuals, tau, weights)
  if (!is.null(design[["offset"]])) fitted <- fitted + design[["offset"]]
  rows <- row_labels(design[["frame"]])
  labels <- if (length(tau) > 1L) level_labels(tau)
  bare_fit(design, class, list(
    coefficients = by_level(coefficients, design[["names"]], labels),
    residuals = by_level(residuals, rows, labels), fitted.values = by_level(fitted, rows, labels),
    rho = rho, tau = tau, ...
  ))
}

#' A fit that holds only `fields` and what describes the model
#' @param fields Named list. They replace the usual fields; `NULL` removes one.
#' @noRd
bare_fit <- function(design, class, fields) {
  `oldClass<-`(with_model_fields(fields, design), fit_classes(class))
}

with_model_fields <- function(fields, design) {
  weights <- design[["weights"]]
  terms <- design[["terms"]]
  fit <- c(fields, list(
    weights = weights, offset = design[["offset"]], assign = design[["assign"]],
    nobs = if (is.null(weights)) .row_names_info(design[["frame"]], 2L) else sum(weights > 0),
    formula = if (!is.null(terms)) plain_formula(terms), terms = terms,
    xlevels = design[["xlevels"]], contrasts = design[["contrasts"]],
    na.action = design[["na.action"]], call = design[["call"]], model = design[["frame"]]
  ))
  without_nulls(fit, first = TRUE)
}

fit_classes <- function(own) {
  ours <- startsWith(own, "tauline_")
  c(own[ours], "tauline_fit", "tauline_estimate", own[!ours])
}

#' @param labels Character vector, or `NULL` for one level.
#' @return `values` as a named vector, or as a matrix with a column for each label.
#' @noRd
by_level <- function(values, rows, labels) {
  if (is.null(values)) {
    return(NULL)
  }
  attributes(values) <- if (is.null(labels)) {
    list(names = rows)
  } else {
    list(dim = c(length(values) %/% length(labels), length(labels)), dimnames = list(rows, labels))
  }
  values
}

#' Labels such as "tau= 0.25", with three decimals or as many as tell the levels apart
#' @noRd
level_labels <- function(tau, prefix = "tau= ") {
  if (length(tau) == 1L && tau >= 0.001 && tau <= 0.999) {
    return(sprintf("%s%.3g", prefix, round(tau, 3L)))
  }
  digits <- telling_digits(unique.default(c(0, 1, snap_to_ends(tau))))
  rounded <- round(tau, digits)
  while (digits > 0L && all(round(rounded * 10^digits) %% 10 == 0)) digits <- digits - 1L
  sprintf(paste0(prefix, "%.", digits, "f"), rounded)
}

# The fewest decimals, from three, that tell the levels apart.
telling_digits <- function(levels) {
  for (digits in 3:17) {
    # Rounding to whole numbers is much the quicker, and rules out most.
    if (anyDuplicated.default(round(levels * 10^digits)) > 0L) next
    if (anyDuplicated.default(round(levels, digits)) == 0L) break
  }
  digits
}

# Levels 0 and 1 are fitted this far inside, where the loss still has a bounded set of minima.
level_margin <- .Machine$double.eps^(2 / 3)

snap_to_ends <- function(tau) {
  tau[tau == level_margin] <- 0
  tau[tau == 1 - level_margin] <- 1
  tau
}

#' @return The checked levels, with 0 and 1 moved just inside.
#' @noRd
inner_levels <- function(tau, name = "tau") {
  if (is.double(tau) && length(tau) == 1L && !is.na(tau) && all(tau > 0, tau < 1)) {
    return(tau[[1L]])
  }
  tau <- check_levels(tau, name = name)
  tau[tau == 0] <- level_margin
  tau[tau == 1] <- 1 - level_margin
  tau
}

#' @return The levels to fit: sorted, distinct, and with 0 and 1 moved just inside.
#' @noRd
fit_levels <- function(tau, name = "tau") sorted_distinct(inner_levels(tau, name))

check_fit <- function(fit, name = deparse1(substitute(fit))) {
  if (!inherits(fit, "tauline_fit")) stop_argument(fit, name, "a model fitted by tauline")
  fit
}

#' @return The p x m matrix of coefficients, named by term and level.
#' @noRd
coef_by_level <- function(fit) UseMethod("coef_by_level")

#' @export
coef_by_level.default <- function(fit) {
  fit <- migrated(fit)
  b <- .subset2(fit, "coefficients")
  tau <- .subset2(fit, "tau")
  if (is.matrix(b) && ncol(b) == length(tau)) {
    return(b)
  }
  if (is.matrix(b)) b <- structure(b[, 1L], names = rownames(b)) # a table of rank intervals
  by_level(b, names(b), level_labels(tau))
}

#' @return Integer vector: the number of free parameters at each level.
#' @noRd
fit_rank <- function(fit) {
  edf <- .subset2(fit, "edf")
  if (!is.null(edf)) {
    return(edf)
  }
  b <- coef_by_level(fit)
  as.integer(.colSums(!is.na(b), nrow(b), ncol(b)))
}

drop_level <- function(values) {
  if (ncol(values) == 1L) by_level(values, rownames(values), NULL) else values
}

stacked_names <- function(b) {
  if (ncol(b) == 1L) rownames(b) else paste0(colnames(b)[col(b)], ":", rownames(b))
}

# An estimator that does not minimise the check loss has no likelihood.
without_loss <- function(fit) {
  fit[["rho"]] <- NULL
  fit
}

rq_classes <- function(tau) {
  if (length(tau) == 1L) c("tauline_rq", "rq") else c("tauline_rqs", "rqs")
}

solved_fit <- function(design, found, tau, class, ...) {
  new_fit(
    design, found$coefficients, tau, class, ...,
    unique = rep(NA, length(tau)), fitted = design$y - found$residuals, residuals = found$residuals
  )
}

labelled_values <- function(values, fit, design) {
  values <- values + (design$offset %||% 0)
  `dimnames<-`(values, list(row_labels(design$frame), level_labels(fit[["tau"]])))
}

#' @return The rows x levels matrix of fitted quantiles at a `new_design()`.
#' @noRd
predict_by_level <- function(fit, design) UseMethod("predict_by_level")

#' @export
predict_by_level.tauline_fit <- function(fit, design) {
  b <- coef_by_level(fit)
  values <- rows_product(design$x, b)
  if (!is.null(design$offset)) values <- values + design$offset
  dimnames(values) <- list(row_labels(design$frame), colnames(b))
  values
}
