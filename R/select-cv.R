#' Cross-validation of paths and subsets
#'
#' Fits a path, or best subsets if `size` is given, and estimates each step's loss on rows that it
#' has not seen. The folds run in threads and share `x`. Each fold standardises, and finds any
#' adaptive weights, from its own rows. Under the quantile loss, a gross outlier adds the same to
#' every step's loss, so that part is left out of the standard errors.
#'
#' @inheritParams rq_path
#' @param x As for [rq_path()]; or a path or subset that is already fitted.
#' @param ... Arguments of [rq_path()], or of [rq_subset()] if they include `size` or `keep`.
#' @param nfolds Whole number: the number of folds, which are drawn from R's random stream.
#' @param foldid Vector with a label for each row that is used, to set the folds yourself. Keep the
#'   rows of a cluster in one fold.
#' @return A list of class `"tauline_cv"`, with the methods of [tauline_steps], which use the
#'   one-standard-error rule unless `s` says otherwise:
#'   | Field | Value |
#'   |---|---|
#'   | `lambda` or `size` | The steps. |
#'   | `cvm`, `cvsd` | The mean loss of the rows held out, and its standard error over the folds. |
#'   | `cvlo`, `cvup`, `nzero` | `cvm` less and plus `cvsd`, and the number of slopes. |
#'   | `lambda.min` or `size.min` | The step of least `cvm`. |
#'   | `lambda.1se` or `size.1se` | The simplest step within one standard error of it. |
#'   | `fit`, `foldid` | The fit on all the rows, and the folds. |
#' @examples
#' x <- matrix(rnorm(150 * 30), 150)
#' y <- 2 * x[, 1] - x[, 2] + rt(150, 3)
#' cv <- rq_cv(x, y, tau = 0.5, nlambda = 20, nfolds = 5)
#' cv
#' plot(cv)
#' predict(cv, x[1:3, ], s = "lambda.min")
#' rq_cv(x, y, size = 0:4, loss = "expectile", nfolds = 5)
#' @export
rq_cv <- function(x, ...) UseMethod("rq_cv", formula_or_first(x, ...))

#' @rdname rq_cv
#' @export
rq_cv.default <- function(x, y, tau = 0.5, ..., nfolds = 10, foldid = NULL) {
  fitter <- if (any(c("size", "keep") %in% ...names())) rq_subset.default else rq_path.default
  fit <- fitter(x, y, tau, ...)
  call <- if (inherits(x, "tauline_problem")) x$call else generic_call(match.call(), "rq_cv")
  fit$call <- fit$problem$call <- call
  cross_validate(fit, if (!missing(nfolds)) nfolds, foldid, call)
}

#' @rdname rq_cv
#' @export
rq_cv.formula <- function(formula, tau = 0.5, data, subset, weights, na.action, contrasts = NULL,
                          ...) {
  data <- if (!missing(data)) data
  tau <- check_levels(tau, open = TRUE)
  problem <- formula_problem(match.call(), parent.frame(), "rq_cv", formula, data)
  rq_cv.default(problem, tau = tau, ...)
}

#' @rdname rq_cv
#' @export
rq_cv.tauline_steps <- function(x, ..., nfolds = 10, foldid = NULL) {
  refuse_dots(...)
  if (isTRUE(x$refitted)) {
    stop_tauline("argument", "`x` is a refit. Give the path that it came from.")
  }
  cross_validate(x, if (!missing(nfolds)) nfolds, foldid, generic_call(match.call(), "rq_cv"))
}

#' @param nfolds `NULL` if the user did not give it.
#' @return Each row's fold, from 1. Every fold has some weight.
#' @noRd
check_folds <- function(problem, nfolds, foldid) {
  n <- length(problem$y)
  used <- rep_len((problem$weights %||% 1) > 0, n)
  if (is.null(foldid)) {
    nfolds <- check_count(nfolds %||% min(10L, sum(used)), 2L, sum(used), "nfolds")
    foldid <- replace(integer(n), used, sample(rep_len(seq_len(nfolds), sum(used))))
  }
  omitted <- problem$model$na.action
  if (length(omitted) > 0L && length(foldid) == n + length(omitted)) foldid <- foldid[-omitted]
  if (!is.atomic(foldid) || length(foldid) != n || anyNA(foldid)) {
    stop_argument(foldid, "foldid", paste(n, "labels, one for each row and none missing"))
  }
  fold <- match(foldid, sort(unique(foldid[used])), nomatch = 1L)
  if (max(fold) < 2L) stop_tauline("argument", "`foldid` must have at least two different labels.")
  if (!is.null(nfolds) && check_count(nfolds) != max(fold)) {
    stop_tauline("argument", "`nfolds` is ", nfolds, ", but `foldid` has ", max(fold), " folds.")
  }
  fold
}

#' @return The steps x folds matrix of summed losses.
#' @noRd
held_out_losses <- function(fit, fold) {
  problem <- fit$problem
  if (inherits(fit, "tauline_subset")) {
    return(native_subsets(problem, fit$size, fit$keep, fit$effort / max(fold), fold))
  }
  penalty <- fit$penalty
  if (penalty$name == "adaptive") {
    penalty$factors <- penalty$prior
    penalty$factors <- penalty$prior * unlist(lapply_with_progress(seq_len(max(fold)), function(k) {
      problem$weights <- times_weights(problem$weights, fold != k)
      adaptive_weights(problem, penalty)
    }))
  }
  native_path(problem, penalty, fit$lambda, fold = fold)
}

#' What gross outliers add to each fold's check loss. It is the same at every step, so it says
#' nothing of how well the steps can be told apart.
#' @noRd
outlying_losses <- function(fit, step, fold) {
  problem <- fit$problem
  if (problem$loss != "quantile") {
    return(0)
  }
  residuals <- step_residuals(problem, fit, step)
  beyond <- residuals - pulled_in(residuals, outlier_bound(residuals[problem$weights %||% 1 > 0]))
  c(rowsum(times(beyond * (problem$tau - (beyond < 0)), problem$weights), fold))
}

cross_validate <- function(fit, nfolds, foldid, call) {
  name <- tuning_name(fit)
  fit <- take_steps(fit, match(sort(unique(tuning(fit)), name == "lambda"), tuning(fit)))
  fold <- check_folds(fit$problem, nfolds, foldid)
  totals <- c(rowsum(fit$problem$weights %||% rep(1, length(fold)), fold))
  means <- t(held_out_losses(fit, fold)) / totals
  shares <- totals / sum(totals)
  cvm <- colSums(shares * means)
  best <- which.min(cvm)
  means <- means - outlying_losses(fit, best, fold) / totals
  cvsd <- sqrt(colSums(shares * sweep(means, 2L, colSums(shares * means))^2) / (length(totals) - 1))
  index <- c(min = best, `1se` = which(cvm <= cvm[best] + cvsd[best])[1L])
  structure(class = "tauline_cv", c(
    setNames(list(tuning(fit)), name),
    list(cvm = cvm, cvsd = cvsd, cvlo = cvm - cvsd, cvup = cvm + cvsd, nzero = fit$df),
    setNames(as.list(tuning(fit)[index]), paste0(name, ".", names(index))),
    list(index = index, fit = fit, foldid = fold, call = call)
  ))
}

#' @return `s`, with a rule of cross-validation replaced by its number.
#' @noRd
validated_choice <- function(cv, s) {
  rules <- paste0(tuning_name(cv$fit), c(".1se", ".min"))
  if (is.numeric(s)) {
    return(s)
  }
  s <- check_choice(s %||% rules[1L], c(rules, "bic", "pivotal"), "s")
  if (s %in% rules) cv[[s]] else s
}

#' @export
print.tauline_cv <- function(x, digits = 4L, ...) {
  warn_dots(...)
  print_call(x)
  cat(steps_title(x$fit), "; ", max(x$foldid), "-fold cross-validation\n\n", sep = "")
  table <- as.data.frame(tidy.tauline_cv(x))[x$index, 1:4]
  names(table)[-1L] <- c("mean loss", "std. error", "slopes")
  rownames(table) <- names(x$index)
  print(table, digits = digits)
  invisible(x)
}

#' @exportS3Method generics::tidy
tidy.tauline_cv <- function(x, ...) {
  warn_dots(...)
  as_tidy(c(x[tuning_name(x$fit)], list(
    estimate = x$cvm, std.error = x$cvsd, nzero = x$nzero, conf.low = x$cvlo, conf.high = x$cvup
  )))
}

#' @export
coef.tauline_cv <- function(object, s = NULL, refit = FALSE, ...) {
  coef(steps_at(object, s, refit), ...)
}

#' @export
predict.tauline_cv <- function(object, newx = NULL, s = NULL, refit = FALSE, ...) {
  predict(steps_at(object, s, refit), newx, ...)
}

#' @export
fitted.tauline_cv <- function(object, s = NULL, refit = FALSE, ...) {
  fitted(steps_at(object, s, refit), ...)
}

#' @export
residuals.tauline_cv <- function(object, s = NULL, refit = FALSE, ...) {
  residuals(steps_at(object, s, refit), ...)
}

#' @export
nobs.tauline_cv <- function(object, ...) nobs(object$fit)

#' @export
confint.tauline_cv <- function(object, ...) confint(object$fit, ...)
