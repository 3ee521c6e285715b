# The whole quantile process: a fit whose levels are all those at which the solution changes.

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

fit_process <- function(design) {
  sol <- process_solution(design$x, design$y, design$weights, design$names)
  tau <- sol[1L, ]
  bare_fit(design, c("tauline_process", "rq.process"), list(
    sol = sol, rho = list(tau = tau, rho = sol[3L, ]), tau = tau, method = "br"
  ))
}

#' @export
coef_by_level.tauline_process <- function(fit) {
  `colnames<-`(fit[["sol"]][-(1:3), , drop = FALSE], level_labels(fit[["tau"]]))
}

#' @export
fit_rank.tauline_process <- function(fit) sum(!is.na(fit[["sol"]][-(1:3), 1L]))

#' @export
coef.tauline_process <- function(object, ...) coef_by_level(object)

#' @export
fitted.tauline_process <- function(object, ...) predict(object)

#' @export
residuals.tauline_process <- function(object, ...) {
  naresid(object[["na.action"]], numeric_response(model.frame(object))) - predict(object)
}

#' @export
logLik.tauline_process <- function(object, ...) {
  stop_tauline("tau", "The whole process has no likelihood. Fit the levels that you need.")
}

#' @export
print.tauline_process <- function(x, digits = getOption("digits"), ...) {
  tau <- x[["tau"]]
  count <- length(tau) - 1L
  print_call(x)
  if (count <= 9L) {
    shown <- seq_len(count)
    labels <- paste(level_labels(tau, "")[shown], "to", level_labels(tau, "")[shown + 1L])
  } else {
    shown <- findInterval(c(0.1, 0.25, 0.5, 0.75, 0.9), tau)
    labels <- level_labels(c(0.1, 0.25, 0.5, 0.75, 0.9))
  }
  cat(
    "The quantile process has ", count, ngettext(count, " solution", " solutions"),
    if (count > 9L) "; coef() gives them all. At five levels", ":\n",
    sep = ""
  )
  print(`colnames<-`(x[["sol"]][-(1:3), shown, drop = FALSE], labels), digits = digits, ...)
  print_degrees(x)
}
