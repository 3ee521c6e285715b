#' Quantile regression on a matrix
#'
#' The fitters behind [rq()], for a design that you have built. They skip the formula, so they suit
#' simulations and other loops. All reach the same exact minimum and take one level or many.
#'
#' `rq.fit()` and `rq.wfit()` choose by `method`. `rq.fit.br()` is the simplex, `rq.fit.fnb()` the
#' interior point, and the other four are the screening solver of the default method under
#' quantreg's names. No fitter reads or moves R's random stream.
#'
#' @param x Numeric matrix, with a column of ones if you want an intercept.
#' @param y Numeric vector, one value for each row of `x`.
#' @param tau Numeric vector of levels from 0 to 1, in any order. With the default method or
#'   `"br"`, one negative number fits the whole process.
#' @param method String: the solver, as for [rq()].
#' @param weights Numeric vector that multiplies each row's loss. Zero leaves a row out.
#' @param ci Flag: make `coefficients` a table with intervals from inverting the rank test?
#' @param alpha Number: one less the coverage of those intervals.
#' @param iid Flag: do the intervals assume identically distributed errors?
#' @param interp Flag: interpolate each end between the two vertices round it? Otherwise both are
#'   given, with their test statistics `c.values` and their `p.values`.
#' @param tcrit Flag: use Student's critical value, rather than the normal one?
#' @param rhs Numeric vector: the right side of the dual constraint `crossprod(x, dual) == rhs`.
#'   `NULL` means `(1 - tau) * colSums(x)`, which gives quantile regression.
#' @param eps Number: a tolerance, which an exact answer always meets.
#' @param beta,Mm.factor,max.bad.fixups,m0 Tuning constants of quantreg's solvers. These solvers
#'   tune themselves, so giving one draws a warning.
#' @param ... Arguments of the method: for those here, any of the above. Others are an error.
#' @return A list of class `"tauline_solution"`, with `coefficients` (`NA` where aliased), `tau`,
#'   `basis`, `nit` (the iterations), `residuals` and `fitted.values` (a column for each level),
#'   `rho`, `unique`, `x`, `y` and `dual`, as described under [rq()]. The last three are computed
#'   when read; at several levels, so are the four before them. The process has `sol` and
#'   `dsol`.
#' @examples
#' x <- cbind(intercept = 1, income = engel$income)
#' rq.fit(x, engel$foodexp, tau = 0.9)$coefficients
#' rq.wfit(x, engel$foodexp, weights = 1 / engel$income)$coefficients
#' rq.fit.pfnb(x, engel$foodexp, tau = 1:3 / 4)$coefficients
#' rq.fit.br(x, engel$foodexp, ci = TRUE)$coefficients
#'
#' # Every fitter reaches the same loss.
#' c(
#'   rq.fit.fnb(x, engel$foodexp)$rho, rq.fit.pfn(x, engel$foodexp)$rho,
#'   rq.fit.qfnb(x, engel$foodexp, 0.5)$rho, rq.fit.ppro(x, engel$foodexp, 0.5)$rho
#' )
#' @export
rq.fit <- function(x, y, tau = 0.5, method = "auto", ...) {
  plain <- if (missing(method) && ...length() == 0L) native_plain_solution(x, y, tau)
  if (is.object(plain)) plain else fit_matrix(x, y, tau, method, parent.frame(), ...)
}

#' @rdname rq.fit
#' @export
rq.wfit <- function(x, y, tau = 0.5, weights, method = "auto", ...) {
  if (missing(weights)) stop_tauline("weights", "`weights` is missing. Give them, or use rq.fit().")
  fit_matrix(x, y, tau, method, parent.frame(), ..., weights = weights)
}

#' @rdname rq.fit
#' @export
rq.fit.br <- function(x, y, tau = 0.5, alpha = 0.1, ci = FALSE, iid = TRUE, interp = TRUE,
                      tcrit = TRUE, weights = NULL) {
  if (!check_flag(ci) && all(missing(alpha), missing(iid), missing(interp), missing(tcrit))) {
    return(fit_matrix(x, y, tau, "br", weights = weights))
  }
  # Only those that were given are passed on, to draw a warning if `ci` is off.
  fit_matrix(
    x, y, tau, "br",
    weights = weights, ci = ci, alpha = if (!missing(alpha)) alpha, iid = if (!missing(iid)) iid,
    interp = if (!missing(interp)) interp, tcrit = if (!missing(tcrit)) tcrit
  )
}

#' @rdname rq.fit
#' @export
rq.fit.fnb <- function(x, y, tau = 0.5, rhs = NULL, beta = NULL, eps = NULL, weights = NULL) {
  fit_matrix(x, y, tau, "fnb", weights = weights, rhs = rhs, beta = beta, eps = eps)
}

#' @rdname rq.fit
#' @export
rq.fit.pfn <- function(x, y, tau = 0.5, Mm.factor = NULL, max.bad.fixups = NULL, eps = NULL,
                       weights = NULL) {
  fit_matrix(
    x, y, tau, "pfn",
    weights = weights, Mm.factor = Mm.factor, max.bad.fixups = max.bad.fixups, eps = eps
  )
}

#' @rdname rq.fit
#' @export
rq.fit.pfnb <- function(x, y, tau, m0 = NULL, eps = NULL, weights = NULL) {
  fit_matrix(x, y, tau, "pfnb", weights = weights, m0 = m0, eps = eps)
}

#' @rdname rq.fit
#' @export
rq.fit.qfnb <- function(x, y, tau, weights = NULL) fit_matrix(x, y, tau, "qfnb", weights = weights)

#' @rdname rq.fit
#' @export
rq.fit.ppro <- function(x, y, tau, weights = NULL, Mm.factor = NULL, eps = NULL, ...) {
  fit_matrix(x, y, tau, "ppro", ..., weights = weights, Mm.factor = Mm.factor, eps = eps)
}

fit_matrix <- function(x, y, tau, method, env, ..., weights = NULL) {
  tau <- if (is_process(tau)) -1 else inner_levels(tau)
  if (check_method(method) == "auto" && isS4(x)) method <- "sfn"
  if (is.na(dense_solvers[method])) {
    return(call_fitter(named_fitter(method, tau, env), x, y, tau, weights, ...))
  }
  options <- dense_options(method, tau, ...)
  x <- check_design_matrix(x)
  y <- check_response_vector(y, nrow(x))
  weights <- check_weights(weights, nrow(x))
  solution <- if (tau[1L] < 0) {
    solve_process(x, y, weights)
  } else if (length(tau) == 1L && is.na(level_prefixes[method])) {
    solve_one_level(x, y, tau, weights, method, options)
  } else {
    solve_levels(x, y, tau, weights, method, options)
  }
  solution$weights <- weights
  solution$rhs <- options$rhs
  if (is.null(options$ci)) solution else with_rank_intervals(solution, x, y, weights, options$ci)
}
