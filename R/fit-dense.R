# What the formula and matrix interfaces share: the dense methods and their options.

dense_solvers <- c(
  auto = "screen", br = "simplex", fn = "interior", fnb = "interior",
  pfn = "screen", pfnb = "screen", qfnb = "screen", ppro = "screen"
)

#' Check the options of a dense method
#' @param tau Double vector; negative for the process.
#' @return `NULL`, or a list that may hold `ci`, the arguments of `rank_intervals()`, and `rhs`.
#' @noRd
dense_options <- function(method, tau, ...) {
  if (tau[1L] < 0 && !method %in% c("auto", "br")) stop_no_process(method)
  if (...length() == 0L) {
    return(NULL)
  }
  options <- given_options(...)
  several <- length(tau) > 1L | tau[1L] < 0
  if (!is.null(options$rhs) && any(several, !is.null(options$ci))) {
    stop_tauline("argument", "`rhs` needs one level in `tau`, and cannot be used with `ci`.")
  }
  if (!is.null(options$ci) && several) {
    stop_tauline("argument", "`ci = TRUE` needs one level. Use `summary(fit, se = \"rank\")`.")
  }
  options
}

# In the order of rq.fit.br(), since scripts abbreviate these and pass them by position.
given_options <- function(alpha = NULL, ci = FALSE, iid = NULL, interp = NULL, tcrit = NULL,
                          rhs = NULL, eps = NULL, beta = NULL, Mm.factor = NULL,
                          max.bad.fixups = NULL, m0 = NULL, ..., noncrossing = FALSE) {
  refuse_dots(...)
  check_flag(noncrossing)
  rank <- without_nulls(list(alpha = alpha, iid = iid, interp = interp, tcrit = tcrit))
  ci <- check_flag(ci)
  if (!ci) warn_idle(rank, "it applies only with `ci = TRUE`")
  ignore_tuning(eps, beta = beta, Mm.factor = Mm.factor, max.bad.fixups = max.bad.fixups, m0 = m0)
  list(ci = if (ci) rank, rhs = rhs)
}

ignore_tuning <- function(eps, ...) {
  if (!is.null(eps)) check_number(eps, 0) # an exact answer is within any tolerance
  warn_idle(list(...), "the solver tunes itself, and always ends at an exact minimum")
}

#' @param options Result of `dense_options()`.
#' @param whole Flag: compute the residuals, the fitted values and the loss?
#' @return As `native_fit()`.
#' @noRd
solve_dense <- function(x, y, tau, weights, method, options, whole = TRUE, drop = TRUE) {
  solver <- dense_solvers[[method]]
  if (is.null(options$rhs)) {
    return(native_fit(x, y, tau, weights, solver, residuals = whole, fitted = whole, drop = drop))
  }
  found <- solve_with_rhs(x, y, tau, weights, options$rhs, solver)
  found$fitted <- y - found$residuals
  found$loss <- level_losses(found$residuals, tau, weights)
  found
}

# The dual solution a, from 0 to 1, must have X'Wa = rhs.
solve_with_rhs <- function(x, y, tau, weights, rhs, solver = "screen", ...) {
  w <- weights %||% 1
  totals <- column_totals(x, weights)
  pull <- (1 - tau) * totals - check_numbers(rhs, length(totals), "column")
  native_solve(x, y, (tau - 1) * w, tau * w, pull, solver, ...)
}

#' The fields `x`, `y`, `dual` and `dsol`, which are large and seldom read
#' @param problem List of `x` (a matrix), `y` and `weights`, over all rows.
#' @param fit List with `tau`, `coefficients` and perhaps `rhs`.
#' @noRd
lazy_field <- function(name, problem, fit) {
  weights <- problem$weights
  switch(name,
    dual = dual_solution(problem, fit),
    dsol = native_process(problem$x, problem$y, weights, dual = TRUE)$dual,
    if (is.null(weights)) problem[[name]] else problem[[name]] * weights
  )
}

dual_solution <- function(problem, fit) {
  last <- length(fit[["tau"]])
  tau <- fit[["tau"]][last]
  start <- unname(as.matrix(fit[["coefficients"]])[, last])
  start[is.na(start)] <- 0
  weights <- problem$weights
  found <- if (is.null(fit[["rhs"]])) {
    native_fit(problem$x, problem$y, tau, weights, dual = TRUE, drop = TRUE, start = start)
  } else {
    solve_with_rhs(problem$x, problem$y, tau, weights, fit[["rhs"]], dual = TRUE)
  }
  dual <- pmin(pmax(found$dual / (weights %||% 1) + (1 - tau), 0), 1)
  settled <- found$residuals != 0 | is.na(dual)
  dual[settled] <- found$residuals[settled] > 0
  dual
}

is_process <- function(tau) is.numeric(tau) && length(tau) == 1L && !is.na(tau) && tau < 0

check_method <- function(method) {
  if (!is_string(method)) stop_argument(method, "method", "a string, such as \"br\"")
  method
}

stop_no_process <- function(method) {
  stop_tauline(
    "tau", "A negative `tau` asks for the whole process, which `method = \"", method,
    "\"` cannot fit. Use the default method, or give levels between 0 and 1."
  )
}
