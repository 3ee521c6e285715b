# Expectile regression on a sparse matrix. The fit has no formula, so it keeps its `problem`.

sparse_expectiles <- function(problem, tau, call, clusters, ..., lag = NULL, counts = FALSE) {
  refuse_dots(...)
  design <- list(x = with_intercept(problem$x, problem), y = problem$y, weights = problem$weights)
  # A response with no pattern gets a coefficient of exactly zero only where a column is aliased.
  free <- least_squares_on(design$x)(sin(seq_along(design$y)^2), design$weights) != 0
  design$x <- design$x[, free, drop = FALSE]
  found <- bind_levels(lapply_with_progress(tau, function(level) {
    newton_fit(design, numeric(sum(free)), expectile_loss(level, design$y), 200L) %||%
      stop_tauline("convergence", failures[["convergence"]])
  }))
  residuals <- found$residuals
  sides <- expectile_weights(residuals, rep(tau, each = nrow(residuals)))
  labels <- if (length(tau) > 1L) level_labels(tau)
  by_row <- function(values) by_level(values, rownames(problem$x), labels)
  fit <- new_estimate(
    list(call = call), with_aliased(found$coefficients, free),
    c(if (problem$intercept) "(Intercept)", problem$names), tau,
    c("tauline_sparse_expectile", "tauline_expectile", "tauline_fit"),
    nobs = rows_with_weight(problem),
    residuals = by_row(residuals), fitted.values = by_row(problem$y - residuals),
    rho = colSums(times(sides * residuals^2, problem$weights)), weights = problem$weights,
    method = "expectile", problem = native_copy(problem)
  )
  with_dependence(fit, lag, counts, clusters)
}

with_intercept <- function(x, problem) if (problem$intercept) cbind(1, x) else x

expectile_loss <- function(tau, y) {
  rounding <- 1e-14 * sqrt(mean(y^2))
  list(
    score = function(r) expectile_weights(r, tau) * r,
    curvature = function(r) expectile_weights(r, tau),
    precision = function(r) 1e-10 * sqrt(mean(r^2)) + rounding
  )
}

#' @export
fit_design.tauline_sparse_expectile <- function(fit, ...) {
  problem <- fit[["problem"]]
  x <- check_sparse_matrix(with_intercept(problem$x, problem), "x")
  weighted_rows(list(x = x, y = problem$y, weights = problem$weights))
}

#' @export
predict.tauline_sparse_expectile <- function(object, newdata = NULL, ...) {
  refuse_dots(...)
  new <- new_features(object[["problem"]], newdata)
  b <- coef_by_level(object)
  x <- with_intercept(new$x, object[["problem"]])
  product <- function(by) as.matrix(x %*% replace(by, is.na(by), 0))
  values <- if (is.null(newdata)) product(b) else determined(product(b), object, product)
  by_level(values, new$rows, if (ncol(b) > 1L) colnames(b))
}
