#' Tests, bands and plots of an additive quantile model
#'
#' `summary()` gives the linear coefficients with their errors, and each smooth term's effective
#' degrees of freedom with a test that it is zero. `plot()` draws each term with its band, or with
#' `which = "curves"` the whole chart over the data. [predict.tauline_fit()] gives bands for the
#' quantiles themselves, and `tidy()`, `vcov()` and `confint()` cover every coefficient.
#'
#' @section Errors:
#' Smoothing bias gathers where a curve bends most. So the default, `se = "bayes"`, takes the
#' variance of a rougher fit, with a sixteenth of the penalties, and adds the square of the step to
#' that fit and the bias that the penalties imply (Nychka 1988). Its bands are pointwise, and cover
#' on average along a curve: less at a corner, and more elsewhere. They make no use of monotonicity.
#' It takes `cluster`, `lag` and `counts`, and allows for the dependence that a curve can absorb.
#' A group of up to three rows gets no errors, since its spread is unknown.
#' `se = "boot"` repeats the whole fit, but sees no bias.
#'
#' In `Rscript bench/smooth.R coverage`, 95% bands at levels 0.05, 0.5 and 0.95 held 93-99% of the
#' true curve over sixteen designs of 400 to 3000 rows, with skewed, heavy-tailed and bounded errors
#' and uneven spreads. Eight of those played no part in developing the method. At a curve's worst
#' point that fell to 65% at a corner, 61% beside a bound on the response, and 18% where the square
#' root's slope is infinite. In its part `dependence`, they held 95-98% under clusters, and 92-99%
#' under autocorrelation, the least for a trend at 0.85. The coefficient at 0.9 of a group of 180
#' rows whose errors alone are skewed was covered in 92%.
#'
#' A term's test is Wald's, on as many of its smoothest shapes as it has degrees of
#' freedom, rounded up (after Wood 2013). It takes the penalties as known, so it is approximate.
#' `anova()` tests all of a term's coefficients at once, which has less power.
#'
#' @inheritParams summary.tauline_estimate
#' @param object,x A fit of [rq_gam()].
#' @param se String: `"bayes"` or `"boot"`.
#' @param ... For `summary()` and `tidy()`: `cluster`, `lag`, `counts` and the options of the
#'   method. For plots, those of [plot.tauline_estimate()].
#' @param which String: `"terms"`, or one of the plots of [plot.tauline_estimate()]. The default is
#'   `"terms"`, unless there are none or `along` or `by` is given.
#' @param select Optional numbers of the terms to draw, in the order of the summary's table.
#' @param bands Flag: draw bands? By default they are drawn for up to three levels.
#' @param level Number: their coverage.
#' @param errors List of arguments for `summary()`, from which the bands come.
#' @param smooths Flag: give the table of smooth terms, rather than the coefficients?
#' @return `summary()`: as [summary.tauline_estimate()], with the linear terms in `coefficients` and
#'   the others in the matrix `smooths`. `plot()`: invisibly, a list with a data frame of what was
#'   drawn for each term.
#' @references Nychka, D. (1988). Bayesian confidence intervals for smoothing splines. *Journal of
#'   the American Statistical Association*, 83, 1134-1143.
#'
#'   Wood, S. N. (2013). On p-values for smooth components of an extended generalized additive
#'   model. *Biometrika*, 100, 221-228.
#' @examplesIf requireNamespace("mgcv", quietly = TRUE)
#' fit <- rq_gam(Ozone ~ s(Temp) + s(Wind), c(0.25, 0.75), airquality)
#' summary(fit)
#' plot(fit, select = 1)
#' plot(fit, along = "Temp")
#' @order 1
#' @export
summary.tauline_gam <- function(object, se = NULL, covariance = FALSE, ...) {
  errors <- fit_errors(object, se, ...)
  linear <- seq_along(object[["additive"]]$whitening$free)
  summarised(object, errors, check_flag(covariance), finish = function(level, k) {
    level$coefficients <- level$coefficients[linear, , drop = FALSE]
    level$smooths <- smooth_tests(object, errors, k)
    level
  })
}

#' @return `NULL`, or a matrix with a row for each smooth term at level k.
#' @noRd
smooth_tests <- function(fit, errors, k) {
  model <- fit[["additive"]]
  stages <- fit[["stages"]]
  penalty <- penalty_matrix(gam_penalties(model), stages$centre$lambda, nrow(stages$gram))
  information <- stages$centre$hessian + penalty
  rows <- lapply(model$parts, function(part) {
    at <- solved_columns(model, part)
    edf <- max(sum(stages$levels[[k]]$df[at]), 0)
    rank <- min(max(ceiling(edf - 0.05), 1), length(at))
    # The term's values, projected on its smoothest shapes.
    root <- symmetric_root(stages$gram[at, at, drop = FALSE])
    smoother <- congruent(root, chol2inv(steady_cholesky(information[at, at, drop = FALSE])))
    by <- crossprod(eigen(smoother, symmetric = TRUE)$vectors[, seq_len(rank), drop = FALSE], root)
    cov <- congruent(by, errors$blocks[[k]][part$columns, part$columns, drop = FALSE])
    estimate <- by %*% errors$coefficients[part$columns, k]
    statistic <- if (anyNA(cov)) NA else sum(crossprod(whitener(cov), estimate)^2) / rank
    p_value <- pf(statistic, rank, max(errors$df, 1), lower.tail = FALSE)
    c(edf = edf, `Test df` = rank, `F value` = statistic, `Pr(>F)` = p_value)
  })
  do.call(rbind, `names<-`(rows, part_labels(model$parts)))
}

#' @rdname summary.tauline_gam
#' @method tidy tauline_gam
#' @exportS3Method generics::tidy tauline_gam
tidy.tauline_gam <- function(x, ..., smooths = FALSE) {
  if (!check_flag(smooths)) {
    return(tidy.tauline_estimate(x, ...))
  }
  errors <- fit_errors(x, ...)
  tables <- lapply(seq_along(x[["tau"]]), smooth_tests, fit = x, errors = errors)
  table <- do.call(rbind, tables) %||% matrix(0, 0L, 4L)
  column <- function(j) unname(table[, j])
  as_tidy(list(
    term = as.character(rownames(table)), edf = column(1L), df = column(2L), statistic = column(3L),
    p.value = column(4L), tau = rep(x[["tau"]], each = NROW(tables[[1L]]))
  ))
}

#' @export
print.tauline_gam <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  model <- x[["additive"]]
  print_call(x)
  cat("Linear coefficients:\n")
  print(some_rows(coef(x), seq_along(model$whitening$free)), digits = digits, ...)
  if (length(model$parts) > 0L) {
    edf <- lapply(x[["stages"]]$levels, function(level) {
      vapply(model$parts, function(part) sum(level$df[solved_columns(model, part)]), 0)
    })
    labels <- part_labels(model$parts)
    cat("\nEffective degrees of freedom of the smooth terms:\n")
    print(by_level(round(unlist(edf), 1L), labels, colnames(coef(x))))
  }
  cat("\n", format(nobs(x), big.mark = ","), " rows.\n", sep = "")
  invisible(x)
}
