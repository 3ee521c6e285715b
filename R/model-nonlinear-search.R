# Minimising the check loss of a curve: each step solves the linearised problem exactly, inside a
# box that grows or shrinks with how well the last step was predicted (Madsen 1975).

#' @param problem List: `curve`, `y`, `weights` (or `NULL`) and one level `tau`.
#' @param theta Double vector: where to start.
#' @param control Result of `nlrq.control()`.
#' @param trace Flag: print each step?
#' @return A list: `theta`, `values`, `loss`, `iterations`, and `failure`: `NULL`, or the reason
#'   that this may not be a minimum.
#' @noRd
minimise_curve <- function(problem, theta, control, trace = FALSE) {
  point <- curve_point(problem, theta, curve_values(problem$curve, theta))
  scale <- 0
  radius <- NULL
  for (iteration in seq_len(control$maxiter)) {
    if (trace) cat(format(point$loss, digits = 10L), ": ", format(point$theta), "\n")
    jacobian <- curve_jacobian(problem$curve, point$theta, point$values)
    scale <- pmax(scale, sqrt(native_column_squares(jacobian) / nrow(jacobian)))
    residuals <- problem$y - point$values
    spread <- typical_size(residuals)
    radius <- radius %||% (max(control$InitialStepSize, 1e-3) * spread)
    model <- scaled_model(jacobian, scale)
    # With far responses moved in, the loss shows small gains, and the true one falls as much.
    nearby <- problem
    far <- which(abs(residuals) > 1e4 * spread)
    nearby$y[far] <- point$values[far] + pulled_in(residuals[far], 1e4 * spread)
    judged <- function(by, at) if (length(far) > 0L) curve_point(by, at$theta, at$values) else at
    move <- trusted_step(nearby, judged(nearby, point), model, radius, control$eps * spread)
    if (is.null(move$point)) {
      return(c(point, list(iterations = iteration, failure = move$failure %||% flatness(jacobian))))
    }
    point <- judged(problem, move$point)
    radius <- move$radius
  }
  failure <- paste("the loss was still falling after `maxiter` =", control$maxiter, "steps")
  c(point, list(iterations = control$maxiter, failure = failure))
}

curve_point <- function(problem, theta, values = trial_values(problem$curve, theta)) {
  loss <- if (!is.null(values)) level_losses(problem$y - values, problem$tau, problem$weights)
  list(theta = theta, values = values, loss = loss %||% Inf)
}

flatness <- function(jacobian) {
  free <- free_columns(jacobian)
  if (!all(free)) {
    paste("the fit does not depend on", listed(colnames(jacobian)[!free]), "apart from the rest")
  }
}

#' The linearised curve in units that move it by about 1 for each parameter
#' @param scale Double vector: the typical change of the curve for a unit of each parameter.
#' @return A list: the Jacobian `x`, and each parameter's `unit`.
#' @noRd
scaled_model <- function(jacobian, scale) {
  unit <- ifelse(scale > 0, 1 / scale, 0)
  list(x = design_product(jacobian, diag(unit, length(unit))), unit = unit)
}

#' Shrink the box until a step lowers the loss
#' @param model A `scaled_model()`.
#' @param radius,smallest Numbers in the units of the response: the box, and a box of no account.
#' @return A list: `point` and the next `radius`; or, if no step helps, perhaps a `failure`.
#' @noRd
trusted_step <- function(problem, point, model, radius, smallest) {
  residuals <- problem$y - point$values
  trial <- point
  while (radius > smallest) {
    step <- boxed_step(problem, model, residuals, radius)
    change <- drop(design_product(model$x, step))
    promised <- point$loss - level_losses(residuals - change, problem$tau, problem$weights)
    if (promised <= 1e-13 * point$loss) {
      return(list())
    }
    trial <- curve_point(problem, point$theta + step * model$unit)
    if (is.finite(trial$loss) && point$loss - trial$loss < 0.75 * promised) {
      # The second-order correction follows a curved valley: add what the linearisation missed.
      corrected <- boxed_step(problem, model, problem$y - trial$values + change, radius)
      trial <- lower_point(trial, curve_point(problem, point$theta + corrected * model$unit))
    }
    kept <- (point$loss - trial$loss) / promised
    radius <- next_radius(radius, max(abs(step)), kept)
    if (kept > 1e-3) {
      return(list(point = trial, radius = radius))
    }
  }
  list(failure = if (is.infinite(trial$loss)) "it stopped at the edge of the model's domain")
}

lower_point <- function(first, second) if (second$loss < (1 - 1e-12) * first$loss) second else first

#' @param kept Number: the share of the promised fall in loss that came true.
#' @noRd
next_radius <- function(radius, length, kept) {
  if (kept > 0.75) max(radius, 3 * length) else if (kept > 0.25) length else length / 4
}

#' @return The step that minimises the linearised loss, with no entry beyond `radius`.
#' @noRd
boxed_step <- function(problem, model, residuals, radius) {
  p <- ncol(model$x)
  box <- list(rows = rbind(diag(1, p), diag(-1, p)), bounds = rep(-radius, 2L * p))
  native_fit_stack(model$x, residuals, problem$tau, problem$weights, 1, FALSE, box)$coefficients
}
