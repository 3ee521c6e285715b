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
    scale <- pmax(scale, sqrt(colMeans(jacobian^2)))
    spread <- mean(abs(problem$y - point$values))
    radius <- radius %||% (max(control$InitialStepSize, 1e-3) * spread)
    move <- trusted_step(problem, point, jacobian, scale, radius, control$eps * spread)
    if (is.null(move$point)) {
      return(c(point, list(iterations = iteration, failure = move$failure %||% flatness(jacobian))))
    }
    point <- move$point
    radius <- move$radius
  }
  failure <- paste("the loss was still falling after `maxiter` =", control$maxiter, "steps")
  c(point, list(iterations = control$maxiter, failure = failure))
}

curve_point <- function(problem, theta, values = trial_values(problem$curve, theta)) {
  loss <- if (is.null(values)) Inf else level_losses(problem$y - values, problem$tau, problem$weights)
  list(theta = theta, values = values, loss = loss)
}

flatness <- function(jacobian) {
  free <- free_columns(jacobian)
  if (!all(free)) {
    paste("the fit does not depend on", listed(colnames(jacobian)[!free]), "apart from the rest")
  }
}

#' Shrink the box until a step lowers the loss
#' @param scale Double vector: the typical change of the curve for a unit of each parameter.
#' @param radius,smallest Numbers in the units of the response: the box, and a box of no account.
#' @return A list: `point` and the next `radius`; or, if no step helps, perhaps a `failure`.
#' @noRd
trusted_step <- function(problem, point, jacobian, scale, radius, smallest) {
  residuals <- problem$y - point$values
  trial <- point
  while (radius > smallest) {
    linear <- boxed_step(problem, jacobian, residuals, radius / scale)
    promised <- point$loss - linear$loss
    if (promised <= 1e-13 * point$loss) {
      return(list())
    }
    trial <- curve_point(problem, point$theta + linear$step)
    if (is.finite(trial$loss) && point$loss - trial$loss < 0.75 * promised) {
      trial <- corrected_step(problem, point, trial, jacobian, radius / scale)
    }
    kept <- (point$loss - trial$loss) / promised
    length <- max(abs(linear$step) * scale)
    radius <- if (kept > 0.75) max(radius, 3 * length) else length / if (kept > 0.25) 1 else 4
    if (kept > 1e-3) {
      return(list(point = trial, radius = radius))
    }
  }
  list(failure = if (is.infinite(trial$loss)) "it stopped at the edge of the model's domain")
}

#' The linearised problem, with each parameter's step at most its `reach`
#' @return A list: `step` and `loss`.
#' @noRd
boxed_step <- function(problem, jacobian, residuals, reach) {
  reach[!is.finite(reach)] <- 0
  p <- length(reach)
  weights <- problem$weights %||% rep.int(1, length(residuals))
  found <- native_solve(
    rbind(jacobian, diag(1, p), diag(-1, p)), c(residuals, reach, reach),
    lo = c((problem$tau - 1) * weights, rep(-Inf, 2L * p)),
    hi = c(problem$tau * weights, numeric(2L * p)), residuals = FALSE
  )
  step <- replace(found$coefficients, is.na(found$coefficients), 0)
  left <- residuals - drop(design_product(jacobian, step))
  list(step = step, loss = level_losses(left, problem$tau, problem$weights))
}

# The second-order correction, which follows a curved valley: solve again with what the
# linearisation missed at the trial point.
corrected_step <- function(problem, point, trial, jacobian, reach) {
  residuals <- problem$y - trial$values + drop(design_product(jacobian, trial$theta - point$theta))
  again <- curve_point(problem, point$theta + boxed_step(problem, jacobian, residuals, reach)$step)
  if (again$loss < trial$loss) again else trial
}
