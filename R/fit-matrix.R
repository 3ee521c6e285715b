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
#'   when read with `$`; at several levels, so are the four before them. The process has `sol` and
#'   `dsol`.
#' @examples
#' x <- cbind(intercept = 1, income = engel$income)
#' rq.fit(x, engel$foodexp, tau = 0.9)$coefficients
#' rq.wfit(x, engel$foodexp, weights = 1 / engel$income)$coefficients
#' rq.fit.pfnb(x, engel$foodexp, tau = 1:3 / 4)$coefficients
#' rq.fit.br(x, engel$foodexp, ci = TRUE)$coefficients
#' @export
rq.fit <- function(x, y, tau = 0.5, method = "auto", ...) {
  fit_matrix(x, y, tau, method, parent.frame(), ...)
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
  if (!check_flag(ci)) {
    return(fit_matrix(x, y, tau, "br", weights = weights))
  }
  fit_matrix(
    x, y, tau, "br",
    weights = weights, ci = TRUE, alpha = alpha, iid = iid, interp = interp, tcrit = tcrit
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
  problem <- list(x = x, y = check_response_vector(y, nrow(x)))
  if (!is.null(weights)) problem$weights <- check_weights(weights, nrow(x))
  solution <- withCallingHandlers(
    if (tau[1L] < 0) {
      list(sol = process_solution(x, problem$y, problem$weights, colnames(x)))
    } else if (length(tau) == 1L && !method %in% names(level_prefixes)) {
      solve_one_level(problem, tau, method, options)
    } else {
      solve_levels(problem, tau, method, options)
    },
    tauline_error_not_finite = function(e) stop_not_finite_entry(problem[c("y", "x")])
  )
  if (!is.null(options$ci)) {
    solution <- with_rank_intervals(solution, x, problem$y, problem$weights, options$ci)
  }
  solution$weights <- problem$weights
  solution$rhs <- options$rhs
  attr(solution, "problem") <- problem
  class(solution) <- "tauline_solution"
  solution
}

solve_one_level <- function(problem, tau, method, options) {
  found <- solve_dense(problem$x, problem$y, tau, problem$weights, method, options, drop = FALSE)
  list(
    coefficients = `names<-`(c(found$coefficients), dimnames(problem$x)[[2L]]),
    residuals = found$residuals, fitted.values = found$fitted, rho = found$loss, tau = tau,
    unique = found$unique, basis = c(found$basis), nit = found$iterations
  )
}

# These methods give a matrix even at one level, and label it in their own way.
level_prefixes <- c(pfnb = "tau =  ", qfnb = "tau =  ", ppro = "")

solve_levels <- function(problem, tau, method, options) {
  rising <- if (is.unsorted(tau, strictly = TRUE)) sort(unique(tau)) else tau
  found <- solve_dense(problem$x, problem$y, rising, problem$weights, method, options, FALSE, FALSE)
  given <- match(tau, rising)
  labels <- if (is.na(level_prefixes[method])) {
    level_labels(tau)
  } else {
    paste0(level_prefixes[[method]], tau)
  }
  coefficients <- as.matrix(found$coefficients)[, given, drop = FALSE]
  dimnames(coefficients) <- list(colnames(problem$x), labels)
  list(
    coefficients = coefficients, tau = tau, basis = as.matrix(found$basis)[, given, drop = FALSE],
    nit = found$iterations[given], flag = integer(length(tau))
  )
}

#' @return A double matrix with at least one row and one column.
#' @noRd
check_design_matrix <- function(x, name = "x") {
  if (!is.matrix(x) || !is.double(x) || is.object(x)) x <- as_double_matrix(x, name)
  if (length(x) == 0L) stop_tauline("data", "`", name, "` has no rows or no columns.")
  x
}

as_double_matrix <- function(x, name) {
  if (is.data.frame(x)) {
    x <- list2DF(lapply(x, plain_column))
    text <- !vapply(x, function(column) is.numeric(column) || is.logical(column), NA)
    if (any(text)) {
      stop_tauline(
        "data", "`", name, "` must be numeric, but ", listed(names(x)[text]), " is not. ",
        "Use a formula, or `model.matrix()`."
      )
    }
  }
  if (isS4(x) || is.data.frame(x)) x <- as.matrix(x)
  x <- plain_column(x)
  if (!(is.numeric(x) || is.logical(x)) || length(dim(x)) > 2L) {
    stop_argument(x, name, "a numeric matrix")
  }
  matrix(as_numbers(x), NROW(x), NCOL(x), dimnames = if (is.matrix(x)) dimnames(x))
}

#' @return `n` doubles.
#' @noRd
check_response_vector <- function(y, n, name = "y") {
  if (is.object(y)) y <- plain_column(if (is.data.frame(y) && length(y) == 1L) y[[1L]] else y)
  if (!(is.double(y) || is.numeric(y) || is.logical(y)) || length(y) != n) {
    stop_argument(y, name, paste("a numeric vector of", n, "values, one for each row of `x`"))
  }
  if (is.double(y) && is.null(dim(y)) && !is.object(y)) y else as_numbers(y)
}

#' @param arguments Named list of vectors and matrices, one of which is not finite.
#' @noRd
stop_not_finite_entry <- function(arguments) {
  for (name in names(arguments)) {
    values <- arguments[[name]]
    bad <- which(!is.finite(values))[1L]
    if (is.na(bad)) next
    stop_tauline(
      "not_finite", "`", name, "` must be finite, but `", name, "[",
      toString(arrayInd(bad, dim(values) %||% length(values))), "]` is ", values[bad],
      ". Remove that row, or use a formula and `na.action`."
    )
  }
}

#' @export
`$.tauline_solution` <- function(x, name) {
  stored <- .subset2(x, name, exact = FALSE)
  if (!is.null(stored)) {
    return(stored)
  }
  problem <- attr(x, "problem")
  per_level <- c("dual", "residuals", "fitted.values", "rho", "unique")
  lazy <- c("x", "y", if (is.null(x[["sol"]])) per_level else "dsol")
  name <- lazy[pmatch(name, lazy)]
  if (is.na(name)) {
    return(NULL)
  }
  if (name %in% per_level[-1L]) level_field(name, problem, x) else lazy_field(name, problem, x)
}

level_field <- function(name, problem, solution) {
  tau <- solution[["tau"]]
  if (name == "unique") {
    rising <- sort(unique(tau))
    return(native_fit(problem$x, problem$y, rising, problem$weights)$unique[match(tau, rising)])
  }
  values <- design_product(problem$x, solution[["coefficients"]])
  basis <- solution[["basis"]]
  on_plane <- cbind(c(basis), c(col(basis)))[!is.na(basis), , drop = FALSE]
  values[on_plane] <- problem$y[on_plane[, 1L]]
  if (name != "fitted.values") values <- problem$y - values
  if (name == "rho") level_losses(values, tau, problem$weights) else values
}

#' @export
fitted.tauline_solution <- function(object, ...) object$fitted.values

#' @export
print.tauline_solution <- function(x, ...) {
  shown <- intersect(c("coefficients", "sol", "tau", "rho", "unique"), names(x))
  print(.subset(x, shown), ...)
  invisible(x)
}
