#' Cross-validation of paths and subsets
#'
#' Fits a path, or best subsets if `size` is given, and estimates each step's loss on rows that it
#' has not seen. The folds run in threads and share `x`. Each fold standardises, and finds any
#' adaptive weights, from its own rows. Under the quantile loss, a gross outlier adds the same to
#' every step's loss, so that part is left out of the standard errors. For a model that
#' is already fitted, such as one of [rq()], see [rq_cv.tauline_fit()].
#'
#' @inheritParams rq_path
#' @param x As for [rq_path()]; or a path or subset that is already fitted.
#' @param ... Arguments of [rq_path()], or of [rq_subset()] if they include `size` or `keep`.
#' @inheritParams rq_cv.tauline_fit
#' @param cluster Groups of rows that stay in one fold: a vector, or with `data` a formula.
#' @param forward Flag: predict each fold only from those before it, as in [rq_cv.tauline_fit()]?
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
#'
#'   Several levels share their folds, and give a list with one such result for each.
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
rq_cv.default <- function(x, y, tau = 0.5, ..., nfolds = 10, foldid = NULL, cluster = NULL,
                          forward = FALSE) {
  fitter <- if (any(c("size", "keep") %in% ...names())) rq_subset.default else rq_path.default
  call <- if (inherits(x, "tauline_problem")) x$call else generic_call(match.call(), "rq_cv")
  fit <- each_level(fitter(x, y, tau, ...), function(fit) {
    fit$call <- fit$problem$call <- call
    fit
  })
  validate_steps(fit, if (!missing(nfolds)) nfolds, foldid, cluster, forward, call)
}

#' @rdname rq_cv
#' @export
rq_cv.formula <- function(formula, tau = 0.5, data, subset, weights, na.action, contrasts = NULL,
                          ..., cluster = NULL) {
  data <- if (!missing(data)) data
  tau <- check_levels(tau, open = TRUE)
  problem <- formula_problem(match.call(), parent.frame(), "rq_cv", formula, data)
  rq_cv.default(problem, tau = tau, ...)
}

#' @rdname rq_cv
#' @export
rq_cv.tauline_steps <- function(x, nfolds = 10, foldid = NULL, ..., cluster = NULL,
                                forward = FALSE) {
  refuse_dots(...)
  if (!inherits(first_level(x), "tauline_steps") || isTRUE(first_level(x)$refitted)) {
    stop_tauline("argument", "`x` is a refit or a validation. Give the path that it came from.")
  }
  call <- generic_call(match.call(), "rq_cv")
  validate_steps(x, if (!missing(nfolds)) nfolds, foldid, cluster, forward, call)
}

#' @export
rq_cv.tauline_levels <- rq_cv.tauline_steps

validate_steps <- function(fit, nfolds, foldid, cluster, forward, call) {
  problem <- first_level(fit)$problem
  used <- rep_len((problem$weights %||% 1) > 0, length(problem$y))
  if (isTRUE(problem[["reordered"]]) && max(length(foldid), length(cluster)) > 2L) {
    stop_tauline(
      "argument", "`subset` reorders the rows, so `foldid` or `cluster` cannot be matched to ",
      "them. Take those rows from `data` first."
    )
  }
  omitted <- problem$model$na.action
  if (is.atomic(cluster)) cluster <- without_omitted(cluster, omitted, length(used))
  clusters <- matrix_clusters(cluster, problem$weights, length(used)) %||% problem$clusters
  if (!is.null(clusters)) clusters <- lapply(clusters, `[`, used)
  each_level(fit, cross_validate, new_folds(used, omitted, nfolds, foldid, clusters, forward), call)
}

#' @return The matrix of summed losses: steps by the folds that are scored.
#' @noRd
held_out_losses <- function(fit, folds) {
  problem <- fit$problem
  penalty <- fit$penalty
  training <- function(k) {
    `[[<-`(problem, "weights", times_weights(problem$weights, training_rows(folds, k)))
  }
  if (!is.null(penalty$prior)) penalty$factors <- penalty$prior
  fold_factors <- function(k) penalty$prior * adaptive_weights(training(k), penalty)
  if (folds$forward) {
    return(do.call(cbind, lapply_with_progress(folds$scored, function(k) {
      if (!is.null(penalty$prior)) penalty$factors <- fold_factors(k)
      steps <- if (is.null(penalty)) {
        subsets_at(training(k), fit$size, fit$keep, fit$effort / length(folds$scored))
      } else {
        path_at(training(k), penalty, fit$lambda)
      }
      held <- folds$id == k
      vapply(seq_along(steps$a0), FUN.VALUE = 0, function(step) {
        summed_loss(problem, step_residuals(problem, steps, step)[held], problem$weights[held])
      })
    })))
  }
  if (is.null(penalty)) {
    return(native_subsets(problem, fit$size, fit$keep, fit$effort / max(folds$id), folds$id))
  }
  if (!is.null(penalty$prior)) {
    penalty$factors <- unlist(lapply_with_progress(folds$scored, fold_factors))
  }
  native_path(problem, penalty, fit$lambda, fold = folds$id)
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

cross_validate <- function(fit, folds, call) {
  name <- tuning_name(fit)
  fit <- take_steps(fit, match(sort(unique(tuning(fit)), name == "lambda"), tuning(fit)))
  fold <- folds$id
  totals <- c(rowsum(fit$problem$weights %||% rep(1, length(fold)), fold))[folds$scored]
  means <- t(held_out_losses(fit, folds)) / totals
  shares <- totals / sum(totals)
  cvm <- colSums(shares * means)
  best <- which.min(cvm)
  means <- means - rep_len(outlying_losses(fit, best, fold), max(fold))[folds$scored] / totals
  cvsd <- if (length(totals) > 1L) fold_errors(means, shares) else 0 * cvm
  index <- c(min = best, `1se` = which(cvm <= cvm[best] + cvsd[best])[1L])
  structure(class = "tauline_cv", c(
    setNames(list(tuning(fit)), name),
    list(cvm = cvm, cvsd = cvsd, cvlo = cvm - cvsd, cvup = cvm + cvsd, nzero = fit$df),
    setNames(as.list(tuning(fit)[index]), paste0(name, ".", names(index))),
    list(index = index, fit = fit, foldid = fold, label = folds$label, call = call)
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
  if (!is.null(x$call)) print_call(x)
  cat(steps_title(x$fit), "; ", x$label %||% "cross-validation", "\n\n", sep = "")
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
