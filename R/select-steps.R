#' Methods for paths and subsets
#'
#' These read the results of [rq_path()], [rq_subset()], [rq_choose()] and [rq_cv()]. `fitted()` and
#' `residuals()` take `s` and `refit` too, and `confint()` calls [rq_effect()].
#'
#' @param object,x A path, a subset or a cross-validation.
#' @param s The steps to use: values of `lambda` or `size`, or a rule of [rq_choose()]. A value that
#'   was not fitted is solved exactly. `NULL` means all the steps, or after cross-validation the
#'   one-standard-error rule.
#' @param refit Flag: refit each step's columns without the penalty?
#' @param newx,newdata New rows, under either name: a matrix like `x`, or a data frame for a fit
#'   from a formula. Named columns are matched by name. `NULL` means the rows of the fit.
#' @param type String: `"response"` for the fitted quantiles or expectiles, `"coefficients"`, or
#'   `"nonzero"` for a list of each step's columns.
#' @param return_zeros Flag: keep the rows of coefficients that are zero?
#' @param xvar String: draw the coefficients against `"lambda"` (or the size), against `"norm"`, the
#'   sum of their sizes, or against `"loss"`.
#' @param ... For `plot()`, graphical arguments such as `main` and `col`. Others draw a warning.
#' @return `coef()` gives a matrix with a row for the intercept and each column, and a column for
#'   each step; `predict()` has a row for each new row. For a subset of one size, both are vectors.
#'   `tidy()` gives a data frame of `term`, `step`, `estimate`, and `lambda` or `size`; after
#'   cross-validation, of each step's loss. `plot()` draws the same, and so does
#'   `ggplot2::autoplot()`.
#'
#'   At several levels, `coef()`, `predict()`, `fitted()` and `residuals()` give a matrix with a
#'   column for each level if `s` picks one step, and otherwise a list. `tidy()` adds `tau`.
#' @examples
#' path <- rq_path(mpg ~ ., 0.5, mtcars, nlambda = 20)
#' coef(path, s = c(0.2, 0.1))
#' predict(path, mtcars[1:3, ], s = "bic", refit = TRUE)
#' plot(path, xvar = "norm")
#' @name tauline_steps
NULL

#' @param steps Result of `native_path()` or `native_subsets()`.
#' @param name String: the field that holds the steps' `tuning`.
#' @noRd
new_steps <- function(steps, problem, class, name, ...) {
  names(steps)[names(steps) == "tuning"] <- name
  fields <- c(problem[c("tau", "loss", "call")], list(..., problem = problem))
  structure(c(steps, fields), class = c(class, "tauline_steps"))
}

tuning_name <- function(fit) if (inherits(fit, "tauline_subset")) "size" else "lambda"

tuning <- function(fit) fit[[tuning_name(fit)]]

#' @param which Integer vector of steps.
#' @noRd
take_steps <- function(fit, which) {
  for (name in intersect(c("a0", "df", "rho", "gap", "proven", "lambda", "size"), names(fit))) {
    fit[[name]] <- fit[[name]][which]
  }
  used <- rowSums(fit$slopes[, which, drop = FALSE] != 0) > 0
  fit$slopes <- fit$slopes[used, which, drop = FALSE]
  fit$active <- fit$active[used]
  fit
}

#' @return The intercepts, if any, above the slopes of the active columns; named.
#' @noRd
active_coefficients <- function(fit) {
  intercept <- fit$problem$intercept
  values <- rbind(if (intercept) fit$a0, fit$slopes)
  names <- c(if (intercept) "(Intercept)", fit$problem$names[fit$active])
  `dimnames<-`(values, list(names, step_labels(fit)))
}

step_labels <- function(fit) paste0(tuning_name(fit), "=", signif(tuning(fit), 4L))

simplified <- function(values, fit) {
  one_subset <- inherits(fit, "tauline_subset") && ncol(values) == 1L
  if (one_subset) setNames(values[, 1L], rownames(values)) else values
}

full_coefficients <- function(fit) {
  intercept <- fit$problem$intercept
  active <- active_coefficients(fit)
  names <- c(if (intercept) "(Intercept)", fit$problem$names)
  values <- matrix(0, length(names), ncol(active), dimnames = list(names, colnames(active)))
  values[c(if (intercept) 1L, fit$active + intercept), ] <- active
  values
}

#' @rdname tauline_steps
#' @order 1
#' @export
coef.tauline_steps <- function(object, s = NULL, refit = FALSE, ...) {
  warn_dots(...)
  fit <- steps_at(object, s, refit)
  simplified(full_coefficients(fit), fit)
}

#' @rdname tauline_steps
#' @export
predict.tauline_steps <- function(object, newx = NULL, s = NULL, refit = FALSE,
                                  type = c("response", "coefficients", "nonzero"), newdata = NULL,
                                  ...) {
  warn_dots(...)
  newx <- either_name(newx, newdata)
  fit <- steps_at(object, s, refit)
  switch(check_choice(type, c("response", "coefficients", "nonzero")),
    response = simplified(step_predictions(fit, newx), fit),
    coefficients = coef(fit),
    nonzero = step_columns(fit)
  )
}

either_name <- function(newx, newdata) {
  if (!is.null(newx) && !is.null(newdata)) {
    stop_tauline("argument", "Give `newx` or `newdata`, not both.")
  }
  newx %||% newdata
}

step_columns <- function(fit) {
  active <- setNames(fit$active, fit$problem$names[fit$active])
  columns <- lapply(seq_along(fit$a0), function(k) active[fit$slopes[, k] != 0])
  setNames(columns, step_labels(fit))
}

step_predictions <- function(fit, newx) {
  new <- new_features(fit$problem, newx)
  x <- if (length(fit$active) < ncol(new$x)) new$x[, fit$active, drop = FALSE] else new$x
  b <- rbind(fit$a0, fit$slopes)
  ones <- rep.int(1, nrow(x))
  values <- if (isS4(x)) as.matrix(cbind(ones, x) %*% b) else design_product(list(ones, x), b)
  if (!is.null(new$offset)) values <- values + new$offset
  dimnames(values) <- list(new$rows, step_labels(fit))
  if (is.null(newx)) napredict(fit$problem$model$na.action, values) else values
}

#' @export
fitted.tauline_steps <- function(object, s = NULL, refit = FALSE, ...) {
  refuse_dots(...)
  predict(object, s = s, refit = refit)
}

#' @export
residuals.tauline_steps <- function(object, ...) {
  problem <- object$problem
  naresid(problem$model$na.action, problem$y + (problem$offset %||% 0)) - fitted(object, ...)
}

#' @export
nobs.tauline_steps <- function(object, ...) rows_with_weight(object$problem)

#' @rdname tauline_steps
#' @method tidy tauline_steps
#' @exportS3Method generics::tidy tauline_steps
tidy.tauline_steps <- function(x, s = NULL, refit = FALSE, return_zeros = FALSE, ...) {
  warn_dots(...)
  fit <- steps_at(x, s, refit)
  values <- if (check_flag(return_zeros)) full_coefficients(fit) else active_coefficients(fit)
  kept <- which(values != 0 | return_zeros, arr.ind = TRUE, useNames = FALSE)
  table <- list(
    term = as.character(rownames(values)[kept[, 1L]]), step = kept[, 2L], estimate = values[kept]
  )
  table[[tuning_name(fit)]] <- tuning(fit)[table$step]
  as_tidy(table)
}

steps_title <- function(fit) {
  kind <- if (inherits(fit, "tauline_subset")) "best subset" else penalty_names[[fit$penalty$name]]
  if (kind == "lasso" && anyDuplicated(fit$penalty$group) > 0L) kind <- penalty_names[["group"]]
  if (kind == "lasso" && fit$penalty$alpha < 1) kind <- penalty_names[["enet"]]
  paste0(
    if (fit$loss == "quantile") "Quantile " else "Expectile ", kind, " at tau = ", format(fit$tau),
    ", on ", nobs(fit), " rows and ", length(fit$problem$names), " columns"
  )
}

#' @export
print.tauline_steps <- function(x, digits = 4L, ...) {
  warn_dots(...)
  if (!is.null(x$call)) print_call(x)
  cat(steps_title(x), "\n\n", sep = "")
  if (length(x$a0) == 1L) print_one_step(x, digits) else print_steps(x, digits)
  invisible(x)
}

print_one_step <- function(fit, digits) {
  state <- if (isTRUE(fit$refitted)) {
    ", refitted without the penalty"
  } else if (!is.null(fit$proven)) {
    if (fit$proven) ", proven best" else ", the best found"
  }
  cat("Coefficients that are not zero at ", tuning_name(fit), " = ", sep = "")
  cat(format(tuning(fit), digits = digits), state, ":\n", sep = "")
  values <- active_coefficients(fit)
  if (nrow(values) > 0L) print(setNames(values[, 1L], rownames(values)), digits = digits)
}

# Of a long path, an even selection and the step of least BIC.
print_steps <- function(fit, digits, most = 16L) {
  steps <- length(fit$a0)
  bic <- extended_bic(fit)
  table <- data.frame(
    fit[tuning_name(fit)],
    slopes = fit$df, `mean loss` = fit$rho / total_weight(fit$problem), BIC = round(bic, 1L),
    check.names = FALSE
  )
  table$proven <- fit$proven
  table[[" "]] <- ifelse(seq_len(steps) == which.min(bic), "<- least BIC", "")
  shown <- sort(union(round(seq(1L, steps, length.out = min(steps, most))), which.min(bic)))
  print(table[shown, ], digits = digits)
  if (length(shown) < steps) cat("Showing", length(shown), "of", steps, "steps.\n")
  if (any(fit$gap > 0)) {
    cat("Largest relative duality gap:", format(max(fit$gap), digits = 2L), "\n")
  }
}
