# Paths, subsets and their cross-validations at several levels: a list with one for each, named by
# level. Its methods call theirs.

#' @param at_level Function of a problem that has its level and loss.
#' @return Its result; or for several levels, a "tauline_levels" of them.
#' @noRd
steps_by_level <- function(problem, tau, loss, at_level) {
  tau <- open_levels(tau)
  found <- lapply_with_progress(tau, function(level) at_level(with_loss(problem, level, loss)))
  if (length(tau) == 1L) {
    return(found[[1L]])
  }
  structure(found, names = level_labels(tau), class = "tauline_levels")
}

each_level <- function(fit, f, ...) {
  if (inherits(fit, "tauline_levels")) `class<-`(lapply(fit, f, ...), class(fit)) else f(fit, ...)
}

first_level <- function(fit) if (inherits(fit, "tauline_levels")) fit[[1L]] else fit

# One step at each level makes a matrix with a column for each.
level_values <- function(fit, f, ...) {
  values <- lapply(fit, f, ...)
  if (!all(vapply(values, function(v) is.numeric(v) && NCOL(v) == 1L, NA))) {
    return(values)
  }
  `colnames<-`(do.call(cbind, values), names(fit))
}

#' @export
coef.tauline_levels <- function(object, ...) level_values(object, coef, ...)

#' @export
predict.tauline_levels <- function(object, ...) level_values(object, predict, ...)

#' @export
fitted.tauline_levels <- function(object, ...) level_values(object, fitted, ...)

#' @export
residuals.tauline_levels <- function(object, ...) level_values(object, residuals, ...)

#' @export
confint.tauline_levels <- function(object, ...) level_values(object, confint, ...)

#' @export
vcov.tauline_levels <- function(object, ...) vcov(object[[1L]], ...)

#' @export
nobs.tauline_levels <- function(object, ...) nobs(object[[1L]])

#' @export
formula.tauline_levels <- function(x, ...) formula(x[[1L]], ...)

#' @method getCall tauline_levels
#' @export
getCall.tauline_levels <- function(x, ...) stats::getCall(x[[1L]])

#' @export
summary.tauline_levels <- function(object, ...) summary.tauline_steps(object, ...)

#' @exportS3Method generics::tidy
tidy.tauline_levels <- function(x, ...) {
  tables <- lapply(unname(x), function(one) {
    table <- generics::tidy(one, ...)
    c(table, list(tau = rep((one[["fit"]] %||% one)$tau, nrow(table))))
  })
  as_tidy(do.call(Map, c(list(c), tables)))
}

#' @export
print.tauline_levels <- function(x, ...) {
  print_call(x[[1L]])
  for (one in x) {
    print(`[[<-`(one, "call", NULL), ...)
    cat("\n")
  }
  invisible(x)
}

#' @export
plot.tauline_levels <- function(x, xvar = NULL, ...) draw_chart(levels_chart(x, xvar), ...)

#' @exportS3Method ggplot2::autoplot
autoplot.tauline_levels <- function(object, xvar = NULL, ...) {
  ggplot_chart(levels_chart(object, xvar), ...)
}

# Each level's own chart is a panel.
levels_chart <- function(fit, xvar) {
  is_cv <- inherits(fit[[1L]], "tauline_cv")
  if (is_cv && !is.null(xvar)) stop_tauline("argument", "`xvar` applies to paths and subsets only.")
  charts <- if (is_cv) {
    lapply(fit, cv_chart, counted = FALSE)
  } else {
    columns <- sort(unique(unlist(lapply(fit, `[[`, "active"))))
    lapply(fit, function(one) steps_chart(with_columns(one, columns), xvar %||% "lambda"))
  }
  layers <- Map(charts, sub("=", " =", names(fit)), f = function(chart, panel) {
    lapply(chart$layers, function(layer) {
      layer$data$panel <- factor(rep(panel, length(layer$data$panel)))
      layer
    })
  })
  axes <- charts[[1L]][c("xlab", "ylab", "log", "yticks", "ylim")]
  do.call(new_chart, c(unlist(unname(layers), recursive = FALSE), axes, free = "xy"))
}

# Fits of one step are drawn against the same list of columns.
with_columns <- function(fit, columns) {
  if (length(fit$a0) == 1L) {
    fit$slopes <- cbind(replace(numeric(length(columns)), match(fit$active, columns), fit$slopes))
    fit$active <- columns
  }
  fit
}
