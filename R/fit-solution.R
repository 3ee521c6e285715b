# What the matrix fitters return: a list whose large fields are computed when they are read.

#' @param fields Named list. It is evaluated here, where a value that is not finite can be named.
#' @noRd
new_solution <- function(x, y, weights, fields) {
  solution <- withCallingHandlers(fields, tauline_error_not_finite = function(e) {
    stop_not_finite_entry(list(y = y, x = x))
  })
  attr(solution, "problem") <- list(x = x, y = y, weights = weights)
  oldClass(solution) <- "tauline_solution"
  solution
}

solve_process <- function(x, y, weights) {
  new_solution(x, y, weights, list(sol = process_solution(x, y, weights, colnames(x))))
}

solve_one_level <- function(x, y, tau, weights, method, options) {
  new_solution(x, y, weights, {
    found <- solve_dense(x, y, tau, weights, method, options, drop = FALSE)
    list(
      status = 0L, coefficients = `names<-`(c(found$coefficients), dimnames(x)[[2L]]),
      residuals = found$residuals, fitted.values = found$fitted, rho = found$loss, tau = tau,
      unique = found$unique, basis = c(found$basis), nit = found$iterations
    )
  })
}

# These methods give a matrix even at one level, and label it in their own way.
level_prefixes <- c(pfnb = "tau =  ", qfnb = "tau =  ", ppro = "")

solve_levels <- function(x, y, tau, weights, method, options) {
  rising <- sorted_distinct(tau)
  given <- match(tau, rising)
  prefix <- level_prefixes[method]
  labels <- list(colnames(x), if (is.na(prefix)) level_labels(tau) else paste0(prefix, tau))
  new_solution(x, y, weights, {
    found <- solve_dense(x, y, rising, weights, method, options, whole = FALSE, drop = FALSE)
    list(
      coefficients = `dimnames<-`(as.matrix(found$coefficients)[, given, drop = FALSE], labels),
      tau = tau, basis = as.matrix(found$basis)[, given, drop = FALSE],
      nit = found$iterations[given], flag = integer(length(tau))
    )
  })
}

#' @export
`$.tauline_solution` <- function(x, name) {
  .subset2(x, name, exact = FALSE) %||% x[[name, exact = FALSE]]
}

#' @export
`[[.tauline_solution` <- function(x, i, exact = TRUE) {
  stored <- .subset2(x, i, exact = exact)
  if (!is.null(stored) || !is_string(i)) {
    return(stored)
  }
  problem <- attr(x, "problem")
  per_level <- c("dual", "residuals", "fitted.values", "rho", "unique")
  lazy <- c("x", "y", if (is.null(.subset2(x, "sol"))) per_level else "dsol")
  name <- lazy[if (isTRUE(exact)) match(i, lazy) else pmatch(i, lazy)]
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

#' @param names Character vector or `NULL`: the names of the columns of `x`.
#' @return The (p + 3) x J matrix `sol`.
#' @noRd
process_solution <- function(x, y, weights, names) {
  found <- native_process(x, y, weights)
  means <- column_totals(x, weights) / if (is.null(weights)) length(y) else sum(weights)
  at_mean <- colSums(found$coefficients * means, na.rm = TRUE)
  sol <- rbind(found$tau, at_mean, found$loss, found$coefficients)
  dimnames(sol) <- list(c("tau", "Qbar", "Obj.Fun", names %||% character(length(means))), NULL)
  sol
}
