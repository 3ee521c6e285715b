# Predictions of every fit.

#' @return The rows x levels matrix of fitted quantiles at a `new_design()`.
#' @noRd
predict_by_level <- function(fit, design) {
  b <- coef_by_level(fit)
  values <- design_product(design$x, b)
  if (!is.null(design$offset)) values <- values + design$offset
  dimnames(values) <- list(row_labels(design$frame), colnames(b))
  values
}

#' @export
predict.tauline_fit <- function(object, newdata = NULL, na.action = na.pass, ...) {
  design <- new_design(object, newdata, na.action = na.action, blocks = TRUE)
  values <- napredict(design$na.action, predict_by_level(object, design))
  if (ncol(values) == 1L) by_level(values, rownames(values), NULL) else values
}
