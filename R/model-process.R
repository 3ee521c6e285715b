# The whole quantile process: a fit whose levels are all those at which the solution changes.

fit_process <- function(spec, ...) {
  design <- frame_design(spec$frame, spec$call, spec$contrasts, blocks = TRUE)
  dense_options(spec$method, spec$tau, ...)
  sol <- naming_bad_values(
    spec$frame, process_solution(design$x, design$y, design$weights, design$names)
  )
  process_fit(design, sol)
}

process_fit <- function(design, sol) {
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
declared_traits.tauline_process <- function(fit) {
  reason <- "The whole process has no standard errors. Fit chosen levels, such as `tau = 1:9 / 10`."
  # One level shows the aliased columns; labelling them all would take as long as a prediction.
  new_traits(reason, plain = TRUE, estimated = function(fit) !is.na(fit[["sol"]][-(1:3), 1L]))
}

#' @export
coef.tauline_process <- function(object, tau = NULL, ...) {
  warn_dots(...)
  b <- coef_by_level(object)
  if (is.null(tau)) {
    return(b)
  }
  planes <- b[, findInterval(check_levels(tau), object[["tau"]]), drop = FALSE]
  drop_level(`colnames<-`(planes, level_labels(tau)))
}

#' @export
fitted.tauline_process <- function(object, ...) predict(object, ...)

#' @export
residuals.tauline_process <- function(object, ...) {
  naresid(object[["na.action"]], numeric_response(model.frame(object))) - predict(object, ...)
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
