#' Summaries, intervals and plots of additive fits
#'
#' Given its knots, an [rqss()] fit is a linear quantile regression. Its errors are the kernel
#' sandwich of that regression. They do not count on the penalty or a constraint to reduce the
#' variance, which leaves room for the bias of smoothing; where the curve bends sharply and
#' `lambda` is large, the bands can still miss it. The F tests are approximate. `vcov()`,
#' `confint()` and `tidy()` cover the linear coefficients.
#'
#' `plot()` draws each smooth term: a curve with the other terms at their means, or the contours
#' of a surface. Uniform bands, from Hotelling's tube, cover a whole curve at once; they
#' also allow for a bend halfway between each two knots.
#'
#' @param object,x A fit of [rqss()].
#' @param cov,covariance Flag: add the covariances `Vcov` of the linear coefficients, and `Vqss` of
#'   each smooth term's heights at its knots?
#' @param ... For `summary()` and `predict()`, `cluster` or `lag` as in [summary.rq()]. For
#'   `plot()`, graphical arguments such as `main`, `xlab` and `col`; or `which`, `along` and
#'   `by` for the plots that every fit has.
#' @param newdata `NULL` or a data frame.
#' @param interval String: `"none"` or `"confidence"`.
#' @param se.fit Flag: return a list of the predictions `fit`, their errors `se.fit`, and `df`?
#' @param level,coverage Number: the coverage of the intervals or bands.
#' @param na.action Function for the missing values in `newdata`.
#' @param bands `NULL`, `TRUE` or a string: `"pointwise"`, `"uniform"` or `"both"`.
#' @param rug,jit,shade Flags: mark the data along the axis, jitter them if tied, fill the bands?
#' @param add Flag: draw on the current plot? The curve is then the intercept plus the term.
#' @param select Integer vector: the smooth terms to draw.
#' @param titles `NULL`, or a title for each of them.
#' @param bcol `NULL`, or the colours of the uniform and the pointwise band.
#' @return `summary()` gives that of [summary.rq()] with `qsstab`, `fidelity`, `edf` and `n`.
#'   `predict()` gives a vector, or the columns `yhat`, `ylower` and `yupper`; several levels add a
#'   dimension. `plot()` gives, invisibly, the `x`, `blo` and `bhi` of each curve's bands.
#' @examples
#' fit <- rqss(dist ~ qss(speed, lambda = 5), data = cars)
#' summary(fit)
#' predict(fit, data.frame(speed = c(10, 20)), interval = "confidence")
#' plot(fit, bands = "both")
#'
#' # quantreg's names for the same
#' summary.rqss(fit)$qsstab
#' predict.rqss(fit, data.frame(speed = 15))
#' plot.rqss(fit)
#' @export
summary.tauline_rqss <- function(object, cov = covariance, ..., covariance = FALSE) {
  cov <- check_flag(cov, if (missing(cov)) "covariance" else "cov")
  whole <- summary.tauline_fit(object, covariance = cov, ...)
  options <- list(...)
  options <- options[names(options) %in% binding_options]
  several <- length(object[["tau"]]) > 1L
  levels <- Map(function(summary, k) {
    added <- smooth_summary(object, k, do.call(linearised, c(list(object, k), options)), cov)
    summary[names(added)] <- added
    colnames(summary$coefficients)[1L] <- "Estimate"
    if (cov) summary$Vcov <- summary[["cov"]]
    `class<-`(summary, c("tauline_rqss_summary", "tauline_summary", "summary.rqss"))
  }, if (several) whole else list(whole), seq_along(object[["tau"]]))
  if (!several) {
    return(levels[[1L]])
  }
  attributes(levels) <- attributes(whole)
  `class<-`(levels, c("tauline_rqss_summaries", class(whole)))
}

smooth_summary <- function(fit, k, model, cov) {
  smooths <- fit[["qss"]]
  roots <- lapply(model$columns[-1L], function(at) model$root[at, , drop = FALSE])
  tests <- vapply(seq_along(smooths), function(j) {
    term <- smooths[[j]]
    white <- whitener(tcrossprod(roots[[j]]))
    df <- ncol(white)
    statistic <- sum(crossprod(white, shape_coordinates(term, k))^2) / df
    c(
      term$edf[k], term$lambda[k], term$penalty[k], statistic,
      pf(statistic, df, model$df, lower.tail = FALSE)
    )
  }, numeric(5L))
  dimnames(tests) <- list(c("EDF", "Lambda", "Penalty", "F value", "Pr(>F)"), names(smooths))
  c(
    list(qsstab = t(tests), fidelity = fit[["fidelity"]][k], edf = fit[["edf"]][k], n = nobs(fit)),
    if (cov) list(Vqss = lapply(roots, tcrossprod))
  )
}

# A term's coefficients on the columns of term_basis().
shape_coordinates <- function(term, k) {
  active <- term$active[[k]]
  if (!is.matrix(term$places)) {
    return(term$heights[active[-1L], k])
  }
  c(crossprod(flat_surfaces(term, active), term$heights[-1L, k]))
}

#' @export
print.tauline_rqss_summary <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  NextMethod()
  print_smooth_tests(x, digits)
  invisible(x)
}

#' @export
print.tauline_rqss_summaries <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  NextMethod()
  for (level in x) print_smooth_tests(level, digits)
  invisible(x)
}

print_smooth_tests <- function(x, digits) {
  if (nrow(x$qsstab) > 0L) {
    cat(
      "\nSmooth terms at ", level_labels(x$tau, "tau = "), ", with approximate tests:\n", sep = ""
    )
    printCoefmat(
      x$qsstab, digits, signif.stars = FALSE, cs.ind = NULL, tst.ind = 4L, has.Pvalue = TRUE
    )
  }
  cat("Fidelity ", format(x$fidelity, digits = digits), "; total edf ", x$edf, ".\n", sep = "")
}

# The linear model at the knots --------------------------------------------------------------------

#' @param frame A model frame with finite values.
#' @return A list of matrices: the linear columns, and those of each smooth term at level k.
#' @noRd
shape_columns <- function(fit, k, frame) {
  linear <- sparse_columns(fit[["linear_terms"]], frame, fit[["contrasts"]])$x
  smooths <- lapply(fit[["qss"]], function(term) {
    term_basis(term, smooth_values(frame, term), term$active[[k]])
  })
  blocks <- c(list(linear), smooths)
  within_memory(nrow(frame), vapply(blocks, `[[`, 0, "p"), lapply(blocks, as_dense))
}

#' @return `quantile_pieces()` on the columns that are not aliased, with `kept`, which marks those,
#'   the `columns` of each block and their `means`.
#' @noRd
shape_pieces <- function(fit, k) {
  if (fit[["edf"]][k] >= nobs(fit)) {
    stop_tauline(
      "se", "The fit passes through every row, so it has no standard errors. Raise `lambda`."
    )
  }
  frame <- model.frame(fit)
  weights <- fit[["weights"]]
  if (!is.null(weights)) frame <- take_rows(frame, which(weights > 0))
  blocks <- shape_columns(fit, k, frame)
  x <- do.call(cbind, blocks)
  kept <- !native_whitening(x, NULL, seq_len(ncol(x)))$aliased
  residuals <- weighted_rows_residuals(fit, k)
  pieces <- quantile_pieces(
    x[, kept, drop = FALSE], residuals, fit[["tau"]][k], weights[weights > 0]
  )
  # A piece with a few rows says nothing of the density, so each borrows a little from the rest.
  pieces$curvature <- 0.9 * pieces$curvature + 0.1 * mean(pieces$curvature)
  c(pieces, list(kept = kept, columns = consecutive(vapply(blocks, ncol, 0L)), means = colMeans(x)))
}

#' @param ... `cluster`, `lag` or `counts`.
#' @return A list: a `root` of the covariance of the coefficients of `shape_columns()`, its `df`,
#'   and the `columns` and `means` of `shape_pieces()`.
#' @noRd
linearised <- function(fit, k, ...) {
  pieces <- shape_pieces(fit, k)
  level <- structure(unclass(fit), class = "tauline_fit")
  level[c("tau", "edf")] <- list(fit[["tau"]][k], fit[["edf"]][k])
  level[["coefficients"]] <- `names<-`(numeric(ncol(pieces$x)), seq_len(ncol(pieces$x)))
  errors <- sandwich_method(function(fit, k) pieces)(level, ...)
  root <- matrix(0, length(pieces$kept), ncol(pieces$x))
  root[pieces$kept, ] <- errors$basis %*% covariance_root(errors$blocks[[1L]])
  c(list(root = root, df = errors$df), pieces[c("columns", "means")])
}

#' @export
error_methods.tauline_rqss <- function(fit) {
  list(sandwich = sandwich_method(linear_pieces, "kernel sandwich, given the knots"))
}

# The smooth terms are profiled out of the linear columns, with the curvature as weights.
linear_pieces <- function(fit, k) {
  pieces <- shape_pieces(fit, k)
  weights <- fit[["weights"]]
  is_linear <- which(pieces$kept) %in% pieces$columns[[1L]]
  x <- matrix(0, nrow(pieces$x), length(pieces$columns[[1L]]))
  x[, which(pieces$kept)[is_linear]] <- native_sparse_project(
    matrix_entries(pieces$x[, !is_linear, drop = FALSE]), pieces$x[, is_linear, drop = FALSE],
    times(pieces$curvature, weights[weights > 0])
  )$residuals
  replace(pieces, "x", list(x))
}

#' @export
summary_facts.tauline_rqss <- function(fit) list(pseudo_r2 = pseudo_r2(fit))

#' @rdname summary.tauline_rqss
#' @export
predict.tauline_rqss <- function(object, newdata = NULL, interval = c("none", "confidence"),
                                 level = 0.95, na.action = na.pass, ..., se.fit = FALSE) {
  bounded <- check_choice(interval, c("none", "confidence")) == "confidence"
  if (!check_flag(se.fit) && !bounded) {
    return(predict.tauline_fit(object, newdata, na.action = na.action, ...))
  }
  level <- check_number(level, 0, 1, open = TRUE)
  options <- accepted_options(list(...), error_methods(object), "sandwich")
  design <- new_design(object, newdata, na.action = na.action, blocks = TRUE)
  se <- values <- predict_by_level(object, design)
  known <- which(is.finite(values[, 1L]))
  df <- numeric(ncol(values))
  for (k in seq_along(df)) {
    model <- do.call(linearised, c(list(object, k), options))
    x <- do.call(cbind, shape_columns(object, k, take_rows(design$frame, known)))
    se[known, k] <- native_basis_norms(x, model$root)
    df[k] <- model$df
  }
  values <- napredict(design$na.action, values)
  se <- napredict(design$na.action, se)
  result <- drop_level(values)
  if (bounded) {
    reach <- se * rep(vapply(df, critical_value, 0, level = level), each = nrow(se))
    result <- interval_array(values, list(values - reach, values + reach))
    dimnames(result)[[2L]] <- c("yhat", "ylower", "yupper")
  }
  if (se.fit) list(fit = result, se.fit = drop_level(se), df = min(df)) else result
}

#' @export
nesting_restrictions.tauline_rqss <- function(larger, smaller) {
  stop_tauline("anova", "`anova()` cannot compare penalised fits. Use `summary()` or `AIC()`.")
}

#' @rdname summary.tauline_rqss
#' @export summary.rqss
summary.rqss <- function(object, ...) summary(check_fit(object), ...)

#' @rdname summary.tauline_rqss
#' @export predict.rqss
predict.rqss <- function(object, ...) predict(check_fit(object), ...)
