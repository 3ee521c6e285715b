# Expectile regression on a sparse matrix. The fit has no formula, so it keeps its `problem`.

sparse_expectile <- function(problem, tau, call, cluster = NULL, ...) {
  refuse_dots(...)
  design <- sparse_expectile_design(problem)
  # A response with no pattern gets a coefficient of exactly zero only where a column is aliased.
  used <- least_squares_on(design$x)(sin(seq_along(design$y)^2), design$weights) != 0
  design$x <- design$x[, used, drop = FALSE]
  found <- lapply_with_progress(tau, function(level) {
    newton_fit(design, numeric(sum(used)), expectile_loss(level, design$y), 200L) %||%
      stop_tauline("convergence", failures[["convergence"]])
  })
  coefficients <- matrix(NA_real_, length(used), length(tau))
  coefficients[used, ] <- unlist(lapply(found, `[[`, "coefficients"))
  residuals <- do.call(cbind, lapply(found, `[[`, "residuals"))
  sides <- expectile_weights(residuals, rep(tau, each = nrow(residuals)))
  names <- c(if (problem$intercept) "(Intercept)", problem$names)
  labels <- if (length(tau) > 1L) level_labels(tau)
  structure(class = c("tauline_sparse_expectile", "tauline_expectile", "tauline_fit"), list(
    coefficients = by_level(coefficients, names, labels),
    residuals = by_level(residuals, rownames(problem$x), labels),
    fitted.values = by_level(problem$y - residuals, rownames(problem$x), labels),
    rho = colSums((problem$weights %||% 1) * sides * residuals^2), tau = tau,
    weights = problem$weights, nobs = rows_with_weight(problem), method = "expectile",
    cluster = cluster, problem = problem, call = call
  ))
}

sparse_expectile_design <- function(problem) {
  x <- if (problem$intercept) cbind(1, problem$x) else problem$x
  list(x = x, y = problem$y, weights = problem$weights)
}

#' The loss as `newton_fit()` takes it
#' @noRd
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
  design <- sparse_expectile_design(fit[["problem"]])
  if (all(design$weights > 0)) {
    return(design)
  }
  rows <- which(design$weights > 0)
  list(
    x = design$x[rows, , drop = FALSE], y = design$y[rows], weights = design$weights[rows],
    rows = rows
  )
}

#' @export
predict.tauline_sparse_expectile <- function(object, newdata = NULL, ...) {
  refuse_dots(...)
  new <- new_features(object[["problem"]], newdata)
  b <- coef_by_level(object)
  x <- if (object[["problem"]]$intercept) cbind(1, new$x) else new$x
  by_level(as.matrix(x %*% replace(b, is.na(b), 0)), new$rows, if (ncol(b) > 1L) colnames(b))
}

#' @export
error_methods.tauline_sparse_expectile <- function(fit) list(sandwich = sparse_expectile_errors)

sparse_expectile_errors <- function(fit, cluster = fit[["cluster"]]) {
  design <- fit_design(fit)
  ids <- cluster_ids(fit, cluster)
  if (length(ids) > 1L) stop_argument(cluster, "cluster", "one vector, for a sparse fit")
  b <- coef_by_level(fit)
  x <- design$x[, !is.na(b[, 1L]), drop = FALSE]
  units <- ids[[1L]] %||% seq_len(nrow(x))
  inverse_gram <- function(weights) chol2inv(chol(as.matrix(Matrix::crossprod(x, weights * x))))
  weights <- unit_weights(design$weights, nrow(x))
  remoteness <- sparse_quadratic(x, inverse_gram(weights^2)) * nrow(x) / ncol(x)
  parts <- lapply(seq_len(ncol(b)), function(k) {
    r <- design$y - as.vector(x %*% na.omit(b[, k]))
    curvature <- weights * expectile_weights(r, fit[["tau"]][k])
    bread <- inverse_gram(curvature)
    score <- unfitted_scores(curvature * r, curvature * sparse_quadratic(x, bread), remoteness)
    list(bread = bread, scores = Matrix::sparseMatrix(units, seq_along(units), x = score) %*% x)
  })
  count <- max(units)
  inflation <- if (is.null(ids)) 1 else count / (count - 1)
  list(
    label = paste0("sandwich", if (!is.null(ids)) paste0(", ", count, " clusters")),
    df = if (!is.null(ids)) count - 1L,
    cov = inflation * stack_sandwich(lapply(parts, `[[`, "bread"), function(j, k) {
      as.matrix(Matrix::crossprod(parts[[j]]$scores, parts[[k]]$scores))
    })
  )
}

#' `rowSums(x %*% square * x)` for a sparse `x`, a few rows at a time
#' @noRd
sparse_quadratic <- function(x, square) {
  columns <- Matrix::t(x)
  parts <- split(seq_len(nrow(x)), (seq_len(nrow(x)) - 1L) %/% max(4e6 %/% ncol(x), 1))
  unlist(use.names = FALSE, lapply(parts, function(rows) {
    part <- columns[, rows, drop = FALSE]
    Matrix::colSums(part * (square %*% part))
  }))
}

#' @export
refitter.tauline_sparse_expectile <- function(fit) refitter.default(fit)
