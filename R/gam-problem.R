# From an additive model to the problem that gam-solve.R takes, and back to coefficients.

smooth_blocks <- function(model, frame) {
  unlist(lapply(model$smooths, smooth_rows, frame), recursive = FALSE)
}

gam_blocks <- function(model, frame, contrasts) {
  linear <- design_columns(model$linear_terms, frame, contrasts)$x
  c(list(list(table = linear)), smooth_blocks(model, frame))
}

#' What `gam_stages()` takes. Its columns are the free linear ones, whitened, and then the smooths'.
#' @param used List: the `gam_blocks()` `x`, and `y`.
#' @noRd
gam_problem <- function(model, used) {
  used$x[[1L]]$table <- design_product(used$x[[1L]]$table, model$whitening$basis)
  lower <- lapply(model$parts, function(part) {
    rep(if (is.null(model$smooths[[part$term]]$direction)) -Inf else 0, length(part$columns))
  })
  one <- model$whitening$one
  list(
    x = used$x, y = used$y, penalties = gam_penalties(model),
    lower = c(rep(-Inf, length(one)), unlist(lower)), one = c(one, double(sum(lengths(lower))))
  )
}

# A smooth's columns among those of the problem.
solved_columns <- function(model, part) part$columns - sum(!model$whitening$free)

smooth_columns <- function(model) lapply(model$parts, solved_columns, model = model)

gam_penalties <- function(model) {
  c(list(), unlist(recursive = FALSE, lapply(model$parts, function(part) {
    lapply(model$smooths[[part$term]]$penalties, c, list(columns = solved_columns(model, part)))
  })))
}

#' @param solved Matrix with a row for each column of the problem.
#' @return The same with a row for each coefficient, of zeros if it is aliased.
#' @noRd
unwhitened <- function(model, solved) {
  linear <- seq_along(model$whitening$one)
  rbind(model$whitening$basis %*% solved[linear, , drop = FALSE], solved[-linear, , drop = FALSE])
}

stage_coefficients <- function(model, stages) {
  b <- unwhitened(model, do.call(cbind, lapply(stages$levels, `[[`, "coefficients")))
  b[which(!model$whitening$free), ] <- NA
  b
}

# Each row's quantiles, in order.
ordered_product <- function(blocks, coefficients) {
  values <- native_gam_product(blocks, replace(coefficients, is.na(coefficients), 0))
  m <- ncol(values)
  crossed <- which(rowSums(values[, -1L, drop = FALSE] < values[, -m, drop = FALSE]) > 0)
  some <- values[crossed, , drop = FALSE]
  values[crossed, ] <- matrix(some[order(row(some), some)], ncol = m, byrow = TRUE)
  values
}

#' @return A list: the whole `model`, its `blocks` and `stages`; and of the centre, its `values`,
#'   their `information`, and each column's degrees of freedom `df`.
#' @noRd
gam_solution <- function(model, used, weights, dependence, tau) {
  model$parts <- smooth_parts(model$smooths, ncol(used$x))
  blocks <- c(list(list(table = used$x)), smooth_blocks(model, used$frame))
  problem <- gam_problem(model, list(x = blocks, y = used$y))
  model$design_effect <- settled_design_effect(problem, smooth_columns(model), weights, dependence)
  weights <- weights / model$design_effect
  stages <- gam_stages(problem, weights, tau)
  centre <- stages$centre
  list(
    model = model, blocks = blocks, stages = stages, df = 1 - diag(unfitted(problem, centre)),
    values = native_gam_product(problem$x, centre$coefficients),
    information = weights / stages$scale^2 * centre$hessian[1L] / stages$gram[1L]
  )
}

#' Double the default bases that the fit nearly fills, while that pays by Mallows' criterion
#'
#' The centre decides, so that no level's curve depends on which others are fitted.
#' @param solve Function of the terms with their bases, which gives a `gam_solution()`.
#' @noRd
with_growing_bases <- function(terms, frame, knots, solve) {
  found <- solve(lapply(terms, with_basis, frame, knots))
  for (round in seq_len(gam_basis_settings$doublings)) {
    smooths <- found$model$smooths
    shares <- vapply(smooth_columns(found$model), function(at) mean(found$df[at]), 0)
    full <- vapply(found$model$parts, `[[`, 0L, "term")[shares > gam_basis_settings$share]
    full <- Filter(function(j) !is.null(smooths[[j]]$larger), unique(full))
    if (length(full) == 0L || length(found$df) > gam_basis_settings$columns) break
    for (j in full) smooths[[j]] <- with_basis(c(terms[[j]], smooths[[j]]["larger"]), frame, knots)
    larger <- solve(smooths)
    change <- sum(larger$information * (larger$values - found$values)^2)
    if (change < 2 * (sum(larger$df) - sum(found$df))) {
      for (j in full) found$model$smooths[[j]]$ample <- TRUE
      break
    }
    found <- larger
  }
  found
}
