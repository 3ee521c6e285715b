# The generics of lm(), for every fit.

#' @export
print.tauline_fit <- function(x, digits = getOption("digits"), ...) {
  cat("Call:\n", paste(deparse(x[["call"]]), collapse = "\n"), "\n\nCoefficients:\n", sep = "")
  print(coef(x), digits = digits, ...)
  cat("\nDegrees of freedom:", nobs(x), "total;", df.residual(x), "residual\n")
  invisible(x)
}

#' @export
coef.tauline_fit <- function(object, ...) object[["coefficients"]]

#' @export
fitted.tauline_fit <- function(object, ...) {
  napredict(object[["na.action"]], object[["fitted.values"]])
}

#' @export
residuals.tauline_fit <- function(object, ...) naresid(object[["na.action"]], object[["residuals"]])

#' @export
nobs.tauline_fit <- function(object, ...) object[["nobs"]]

#' @export
df.residual.tauline_fit <- function(object, ...) nobs(object) - max(fit_rank(object))

#' @export
formula.tauline_fit <- function(x, ...) x[["formula"]]

#' @export
model.frame.tauline_fit <- function(formula, ...) {
  terms <- formula[["terms"]]
  formula[["model"]] %||% model_frame(formula[["call"]], environment(terms), terms, inspect = FALSE)
}

#' @export
model.matrix.tauline_fit <- function(object, ...) {
  design <- new_design(object, NULL)
  `rownames<-`(design$x, row_labels(design$frame))
}

#' @export
logLik.tauline_fit <- function(object, ...) {
  n <- nobs(object)
  tau <- object[["tau"]]
  value <- n * (log(tau * (1 - tau)) - 1 - log(object[["rho"]] / n))
  structure(value, n = n, nobs = n, df = max(fit_rank(object)), class = "logLik")
}
