# The rows in use: those of a fit that have weight.

#' @param ... For the usual method, `blocks`.
#' @return A `weighted_rows()`. Its `x`, in any storage, has the aliased columns too.
#' @noRd
fit_design <- function(fit, ...) UseMethod("fit_design")

#' @export
fit_design.tauline_fit <- function(fit, blocks = FALSE, ...) {
  used <- used_frame(fit)
  x <- design_columns(attr(used$frame, "terms"), used$frame, fit[["contrasts"]], blocks)$x
  c(list(x = x), used)
}

#' @return The same without `x`, and with the model `frame` of those rows.
#' @noRd
used_frame <- function(fit) {
  frame <- model.frame(fit)
  used <- framed_rows(frame_response(frame, traits(fit)$response), frame)
  used$x <- NULL
  used
}

#' @param values Vector or matrix over all the rows of the fit.
#' @noRd
in_use <- function(values, fit) {
  weights <- fit[["weights"]]
  if (length(weights) > nobs(fit)) some_rows(values, which(weights > 0)) else values
}

#' @return Number: the rows in use, with their repeats.
#' @noRd
repeated_rows <- function(fit, dependence = .subset2(fit, "dependence")) {
  if (isTRUE(dependence$counts)) sum(fit[["weights"]]) else nobs(fit)
}

has_counts <- function(fit) isTRUE(.subset2(fit, "dependence")$counts)

used_weights <- function(fit) in_use(fit[["weights"]], fit)

used_residuals <- function(fit, k) in_use(level_residuals(fit, k), fit)

# Without their names, whose strings R would otherwise have to make.
level_residuals <- function(fit, k) {
  residuals <- .subset2(fit, "residuals")
  if (!is.matrix(residuals)) {
    return(`attributes<-`(residuals, NULL))
  }
  before <- (k - 1) * nrow(residuals)
  residuals[(before + 1):(before + nrow(residuals))]
}

#' @return Logical vector, named by term: the coefficients that some level has.
#' @noRd
is_estimated <- function(fit) {
  b <- coef_by_level(fit)
  `names<-`(.rowSums(!is.na(b), nrow(b), ncol(b)) > 0, dimnames(b)[[1L]])
}

#' The combinations of a fit's columns that are zero in its data, or that its effects take up
#' @param mixed Flag: give one arbitrary mixture of them, which any row that breaks one will break?
#' @return `NULL` if there are none, or a matrix with one for each aliased column. Its attribute
#'   `size` holds the root mean square of each column of the design, and `effects` any effects that
#'   equal each combination.
#' @noRd
null_directions <- function(fit, mixed = FALSE) {
  if (!keeps_rows(fit)) {
    return(fit[["null"]][[if (mixed) "mixed" else "each"]])
  }
  free <- estimated_columns(fit)
  if (!all(free)) design_relations(fit, fit_design(fit), free, mixed)
}

#' Store the null directions in a fit that will keep no rows
#' @param find Function of `mixed` that gives them.
#' @noRd
with_null_directions <- function(fit, find = function(mixed) null_directions(fit, mixed)) {
  if (!all(estimated_columns(fit))) fit[["null"]] <- lapply(c(each = FALSE, mixed = TRUE), find)
  fit
}

estimated_columns <- function(fit) {
  estimated <- traits(fit)$estimated
  if (!is.null(estimated)) estimated(fit)
}

#' @param design The fit's `fit_design()`.
#' @param free Logical vector: the columns that are not aliased.
#' @param weights `NULL`, or zero for the rows in which the relations need not hold.
#' @noRd
design_relations <- function(fit, design, free, mixed, weights = NULL) {
  # Effects that are shrunk leave an intercept, and make no column aliased.
  if (!traits(fit)$absorbed || "(Intercept)" %in% names(free)) {
    return(null_combinations(design$x, free, mixed, weights = weights))
  }
  projected <- group_projection(design$groups, weights, design$trends)(design$x)
  null <- null_combinations(design$x, free, mixed, projected$residuals, weights)
  structure(null, effects = projected$coefficients %*% null)
}

#' @param within What the effects leave of `x`.
#' @noRd
null_combinations <- function(x, free, mixed, within = x, weights = NULL) {
  squares <- if (is_sparse(x)) sparse_squares(x) else native_column_squares(x)
  size <- sqrt(squares / row_count(x))
  mixture <- cbind((!free) * sin(seq_along(free)) / ifelse(size > 0, size, 1))
  null <- if (mixed) mixture else t(selection(!free))
  if (any(free)) {
    aliased <- rows_product(within, null)
    null[free, ] <- -rows_regression(some_columns(within, free), aliased, weights)
  }
  structure(null, size = size)
}

keeps_rows <- function(fit) !is.null(fit[["model"]] %||% fit[["problem"]])

keeps_columns <- function(fit) keeps_rows(fit) && traits(fit)$linear && !traits(fit)$absorbed

# The rows of the identity matrix that are flagged.
selection <- function(flags) {
  rows <- matrix(0, sum(flags), length(flags))
  rows[cbind(seq_len(sum(flags)), which(flags))] <- 1
  rows
}
