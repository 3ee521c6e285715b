#' Sparse and constrained fits on matrices
#'
#' `rq.fit.sfn()` fits a sparse design. `rq.fit.fnc()` and `rq.fit.sfnc()` fit a dense and a sparse
#' one subject to \eqn{R b \ge r}. With a formula, use [rq()] and `method = "sfn"`, `"fnc"` or
#' `"sfnc"`; it also goes sparse by itself when factors have many levels.
#'
#' The sparse solver is the Frisch-Newton interior point. It eliminates the largest set of columns
#' that share no row, such as the indicators of one factor. If more than 800 sparse columns are
#' left, it needs the Matrix package for CHOLMOD. A fit is returned only with a relative duality
#' gap below 1e-10. Where several coefficients reach the minimum, it lies near the centre of that
#' set, so it can differ from the vertex that a dense fit gives, at the same loss. A column that
#' depends on earlier ones gets `NA`.
#'
#' Write an equation as two opposite inequalities. Constraints that cannot all hold are an error.
#' `as.matrix.csr()` calls SparseM's function, for scripts that count on quantreg to attach it.
#'
#' @param a,x The design, with its intercept: a matrix of base R, Matrix or SparseM.
#' @param y Numeric vector: the response.
#' @param tau Numeric vector of levels, strictly between 0 and 1.
#' @param rhs `NULL`, or the right side of the dual problem, for one level. The default is
#'   `(1 - tau)` times the column sums.
#' @param control A list of arguments of `sfn.control()`.
#' @param weights `NULL` or a numeric vector; zero leaves a row out.
#' @param R Matrix with a row for each constraint and a column for each coefficient.
#' @param r Numeric vector: the lower bounds.
#' @param beta,nsubmax,tmpmax,nnzlmax,cachsz Accepted with a warning: the solver chooses its own
#'   steps and sizes its own workspace.
#' @param eps,small Number: a tolerance. Every fit is at least as accurate as stated above.
#' @param maxiter Whole number: the most iterations of the sparse solver. Reaching it is an error.
#'   A design with at most two sparse columns goes to the dense solver, which has no such limit.
#' @param warn.mesg Flag: warn of arguments that have no effect?
#' @return The fitters give a list of `coefficients`, `residuals`, `fitted.values`, `rho` (the
#'   loss), `tau` and `it` (the iterations); the sparse ones add `control` and `ierr`, which is 0.
#' @seealso [rq_constraints] and [fixed_effects()] for formulas.
#' @examples
#' x <- cbind(1, as.matrix(stackloss[1:3]))
#' rq.fit.fnc(x, stack.loss, R = cbind(0, diag(3)), r = c(0, 0, 0))$coefficients
#' rq.fit.sfnc(x, stack.loss, cbind(0, diag(3)), 0, control = sfn.control(maxiter = 100))$rho
#'
#' indicators <- model.matrix(~ Time + Chick, ChickWeight, list(Chick = "contr.treatment"))
#' rq.fit.sfn(indicators, ChickWeight$weight)$coefficients[1:2]
#' if (requireNamespace("SparseM", quietly = TRUE)) {
#'   rq.fit.sfn(as.matrix.csr(indicators), ChickWeight$weight)$rho
#' }
#' @order 1
#' @export
rq.fit.sfn <- function(a, y, tau = 0.5, rhs = NULL, control = list(), weights = NULL) {
  fit_sparse_matrix(check_sparse_matrix(a, "a"), y, tau, weights, NULL, rhs, control)
}

#' @rdname rq.fit.sfn
#' @export
rq.fit.sfnc <- function(x, y, R = NULL, r = NULL, tau = 0.5, rhs = NULL, control = list(),
                        weights = NULL) {
  a <- check_sparse_matrix(x, "x")
  fit_sparse_matrix(a, y, tau, weights, check_constraints(R, r, a$p, a$names), rhs, control)
}

#' @rdname rq.fit.sfn
#' @export
rq.fit.fnc <- function(x, y, R = NULL, r = NULL, tau = 0.5, beta = NULL, eps = NULL,
                       weights = NULL) {
  ignore_tuning(eps, beta = beta)
  x <- check_design_matrix(x)
  data <- matrix_data(y, tau, weights, nrow(x))
  if (!all_finite(x)) stop_not_finite_entry(list(x = x))
  constraints <- check_constraints(R, r, ncol(x), colnames(x))
  matrix_result(
    solve_constrained(x, data$y, data$tau, data$weights, constraints), data, colnames(x)
  )
}

#' @rdname rq.fit.sfn
#' @export
sfn.control <- function(nsubmax = NULL, tmpmax = NULL, nnzlmax = NULL, cachsz = NULL, small = 1e-10,
                        maxiter = 500, warn.mesg = TRUE) {
  list(
    nsubmax = nsubmax, tmpmax = tmpmax, nnzlmax = nnzlmax, cachsz = cachsz,
    small = check_number(small, 0), maxiter = check_count(maxiter),
    warn.mesg = check_flag(warn.mesg)
  )
}

check_sparse_control <- function(control) {
  known <- names(formals(sfn.control))
  if (!is.list(control) || sum(names(control) %in% known) < length(control)) {
    stop_argument(
      names(control) %||% control, "control", paste("a list with any of", listed(known))
    )
  }
  control <- do.call(sfn.control, control)
  if (control$warn.mesg) warn_idle(control[1:4], "the solver sizes its own workspace")
  control
}

# For fits that may not use the sparse solver at all.
ignore_control <- function(control) {
  warn_idle(list(control = control), "this fit sizes its own workspace and is always exact")
}

matrix_data <- function(y, tau, weights, n) {
  y <- check_response_vector(y, n)
  if (!all_finite(y)) stop_not_finite_entry(list(y = y))
  list(y = y, tau = inner_levels(tau), weights = check_weights(weights, n))
}

matrix_result <- function(found, data, names) {
  labels <- if (length(data$tau) > 1L) level_labels(data$tau)
  list(
    coefficients = by_level(found$coefficients, names, labels), residuals = found$residuals,
    fitted.values = data$y - found$residuals,
    rho = level_losses(found$residuals, data$tau, data$weights), tau = data$tau,
    it = found$iterations
  )
}

fit_sparse_matrix <- function(a, y, tau, weights, constraints, rhs, control) {
  data <- matrix_data(y, tau, weights, a$n)
  control <- check_sparse_control(control)
  found <- solve_sparse_levels(with_dense_columns(a), data, constraints, rhs, control$maxiter)
  c(matrix_result(found, data, a$names), list(control = control, ierr = 0L))
}

#' @param data List of `y`, `tau` and `weights`.
#' @param constraints `NULL`, or the result of `check_constraints()`.
#' @noRd
solve_sparse_levels <- function(a, data, constraints = NULL, rhs = NULL, max_iterations = 0L) {
  tau <- data$tau
  plain <- is.null(rhs) && !is.unsorted(tau, strictly = TRUE)
  if (plain && is_hardly_sparse(a)) {
    return(solve_constrained(as_dense(a), data$y, tau, data$weights, constraints))
  }
  if (plain && is.null(constraints)) {
    found <- solve_sparse(a, data$y, list(tau = tau, weights = data$weights), NULL, max_iterations)
    return(with_exact_zeros(found, sparse_squares(a), data$weights))
  }
  pull <- if (!is.null(rhs)) pull_of_rhs(a, data, rhs)
  whole <- if (is.null(constraints)) a else append_rows(a, constraints$rows)
  bind_levels(rows = seq_len(a$n), lapply_with_progress(tau, function(level) {
    slopes <- bind_slopes(row_slopes(level, data$weights, a$n), floor_slopes(whole$n - a$n))
    solve_sparse(whole, c(data$y, constraints$bounds), slopes, pull, max_iterations)
  }))
}

pull_of_rhs <- function(a, data, rhs) {
  if (length(data$tau) > 1L) stop_tauline("argument", "`rhs` needs one level in `tau`.")
  if (isS4(rhs)) rhs <- as_dense(check_sparse_matrix(rhs, "rhs"))
  usual <- (1 - data$tau) * sparse_totals(a, data$weights %||% rep(1, a$n))
  pull <- usual - check_numbers(rhs, a$p, "column", "rhs")
  replace(pull, abs(pull) <= 1e-13 * abs(usual), 0)
}
