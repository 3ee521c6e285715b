# What a censored fit offers: coefficients, predictions and summaries at any level of a sweep.

#' Coefficients, predictions and errors of a censored fit
#'
#' A sweep holds the whole quantile process, so these take any `taus`: coefficients are interpolated
#' between the levels of its grid, and are `NA` at levels that the data do not identify. A Powell
#' fit has only its own levels. `confint()`, `vcov()` and `tidy()` work too, at the `taus` of the
#' fit.
#'
#' The standard errors come from refitting under exponential weights, 200 times. The draws are fixed
#' unless `se = "boot"` is given, and then follow [set.seed()]. Replicates that do not reach a level
#' are left out, and counted. Competing risks and intervals are solved again at other `taus`, and
#' their default errors are a sandwich that allows for the first step.
#'
#' @param object A fit of [crq()].
#' @param taus Numeric vector of levels; by default those of the fit. If a sweep was given none,
#'   `predict()` gives a column for each level of `object$sol`.
#' @param alpha Number: one less the coverage of the intervals.
#' @param se `NULL` or `"boot"`.
#' @param covariance Flag: keep each level's covariance, as `cov`?
#' @param newdata Data frame of predictors; by default the rows of the fit.
#' @param x A summary.
#' @param nrow,ncol Whole numbers: the layout of the panels.
#' @param CoxPHit `NULL`, or a fit of `survival::coxph()` to the same model, whose effects on log
#'   time are added (see [QTECox()]).
#' @param ... For `summary()`: `R`, `cluster`, and `bmethod` and `mboot` (see [boot.crq()]) or for
#'   methods that are no sweeps `bsmethod` and `mofn` (see [boot.rq()]). For `predict()` and
#'   `plot()`, the arguments of their methods for [rq()].
#' @return `summary()` gives a list with an entry for each level, or for one level of Powell's
#'   method that entry itself. Its `coefficients` have the columns `Value`, `Lower Bd`, `Upper Bd`,
#'   `Std Error`, `T Value` and `Pr(>|t|)`; `Brep` and `NAs` count the replicates kept and lost.
#' @examples
#' if (requireNamespace("survival", quietly = TRUE)) {
#'   fit <- crq(survival::Surv(log(time), status) ~ age + sex, data = survival::lung)
#'   print(summary(fit, taus = c(0.25, 0.5)))
#'   plot(summary(fit, taus = 2:16 / 20))
#'
#'   # quantreg's names for the same
#'   print(coef.crq(fit, taus = 0.5))
#'   print(summary.crq(fit, taus = 0.5, R = 20))
#'   print(predict.crq(fit, data.frame(age = 60, sex = 1), taus = 0.5))
#'
#'   predict(fit, data.frame(age = 60, sex = 1:2), taus = 0.5, interval = "confidence")
#' }
#' @name summary.crq
#' @aliases coef.crq predict.crq
#' @export
summary.tauline_crq <- function(object, taus = NULL, alpha = 0.05, se = NULL, covariance = TRUE,
                                ...) {
  coverage <- 1 - check_number(alpha, 0, 1, open = TRUE)
  fit <- sweep_at(object, taus)
  found <- summarised(fit, fit_errors(fit, se, ...), TRUE, NULL, function(level, k) {
    with_bounds(level, coverage, check_flag(covariance))
  })
  if (object[["method"]] == "Powell" && length(fit[["tau"]]) == 1L) {
    return(found)
  }
  levels <- if (length(fit[["tau"]]) > 1L) found else list(found)
  class <- c("tauline_crq_summaries", "tauline_summaries", "summary.crqs")
  structure(levels, fit = attr(found, "fit"), class = class)
}

with_bounds <- function(level, coverage, covariance) {
  tests <- level[["tests"]] <- coef(level)
  ends <- interval_ends(tests, level[["inversion"]], level$rdf, coverage)
  level$coefficients <- cbind(
    tests[, 1L, drop = FALSE], `Lower Bd` = ends[, 1L], `Upper Bd` = ends[, 2L],
    `Std Error` = tests[, 2L], `T Value` = tests[, 3L], tests[, 4L, drop = FALSE]
  )
  if (!covariance) level[["cov"]] <- NULL
  structure(level, class = c("tauline_summary", "summary.crq"))
}

#' @rdname summary.crq
#' @export
coef.tauline_crq <- function(object, taus = NULL, ...) {
  if (object[["method"]] == "Powell") {
    return(coef.tauline_estimate(object, taus, ...))
  }
  coef.tauline_estimate(sweep_at(object, taus), NULL, ...)
}

#' @export
coef.tauline_sweep <- function(object, taus = 1:4 / 5, ...) {
  warn_dots(...)
  sweep_at(c(object, method = "sweep"), taus)[["coefficients"]]
}

#' @export
print.tauline_sweep <- function(x, ...) {
  print(coef(x), ...)
  invisible(x)
}

#' @rdname summary.crq
#' @export
predict.tauline_crq <- function(object, newdata = NULL, taus = NULL, ...) {
  if (is.character(taus)) { # quantreg's method for Powell fits has `type` in this place
    return(predict(object, newdata, type = taus, ...))
  }
  asks_for_errors <- any(c("interval", "se.fit") %in% ...names())
  if (is.null(taus) && isTRUE(object[["whole"]]) && !asks_for_errors) taus <- object[["sol"]][1L, ]
  if (identical(list(...)[["type"]], "conformal")) {
    stop_tauline("argument", "A conformal interval needs responses that are not censored.")
  }
  predict.tauline_fit(sweep_at(object, taus), newdata, ...)
}

#' @export
print.tauline_crq <- function(x, ...) {
  NextMethod()
  used <- fit_design(x)
  where <- if (x[["ctype"]] == "interval") "to an interval" else paste("on the", x[["ctype"]])
  cat(x[["method"]], " fit; ", sum(is_censored(x, used)), " rows are censored ", where, sep = "")
  if (!is.null(used$entry)) cat(", with late entry")
  if (!is.null(x[["sol"]])) {
    cat("; levels", paste(round(range(x[["sol"]][1L, ]), 3L), collapse = " to "), "are identified")
  }
  cat(".\n")
  print_notes(x)
}

is_censored <- function(fit, used) {
  switch(fit[["method"]],
    Powell = used$censoring == used$y,
    Turnbull = used$censoring != used$y,
    used$censoring == 0
  )
}

#' @export
declared_traits.tauline_crq <- function(fit) {
  is_powell <- fit[["method"]] == "Powell"
  new_traits(
    list(boot = if (is_powell) refit_errors else sweep_errors),
    refit = if (is_powell) powell_refit else sweep_refit, response = censored_response,
    residuals = censored_residuals, observed = FALSE
  )
}

# A row says nothing of ties or tails if both it and its quantile lie beyond its censoring.
censored_residuals <- function(fit, k) {
  used <- fit_design(fit)
  residuals <- settled_residuals(used$y - c(design_product(used$x, coef_by_level(fit)[, k])))
  hidden <- is_censored(fit, used) & censoring_sign(fit[["ctype"]]) * residuals <= 0
  replace(residuals, hidden, NA)
}

sweep_refit <- function(fit) {
  used <- fit_design(fit)
  refit <- function(multipliers = NULL, tau = fit[["tau"]]) {
    sol <- fit[["sol"]]
    if (!is.null(multipliers)) {
      sol <- sweep_solution(
        used$x, used$y, used$censoring, reweighted(used, multipliers)$weights,
        fit[["grid"]], fit[["ctype"]], fit[["method"]], used$entry
      )
    }
    interpolate_solution(sol, tau)
  }
  problem <- sweep_problem(
    used$x, used$y, used$censoring, used$weights, fit[["ctype"]], fit[["method"]], used$entry
  )
  structure(refit, together = sweep_draws(problem, fit[["tau"]], fit[["grid"]]))
}

sweep_errors <- function(fit, dependence, R = 200, bmethod = "Bose", mboot = NULL) {
  scheme <- sweep_scheme(bmethod, mboot, max(dependence$clusters[[1L]] %||% nobs(fit)), R)
  errors <- refit_errors(fit, dependence, R, scheme$method, if (!is.null(mboot)) scheme$size)
  b <- coef_by_level(fit)
  lost <- matrix(colSums(is.na(errors$draws)), nrow(b))[which.max(is_estimated(fit)), ]
  errors$extras <- lapply(lost, function(count) {
    list(NAs = count, Brep = R - count, bmethod = scheme$bmethod)
  })
  errors$findings <- lapply(lost * (colSums(!is.na(b)) > 0L), unreached_finding, R)
  errors
}

# The replicates that are lost are the extreme ones, so those that are left vary too little.
unreached_finding <- function(lost, replicates) {
  if (lost > 0.05 * replicates) {
    new_finding(
      paste(
        lost, "of", replicates, "replicates do not reach this level, which the data barely",
        if (lost > 0.25 * replicates) "identify. It has no standard errors." else "identify."
      ),
      if (lost > 0.25 * replicates) "intervals"
    )
  }
}

censored_summary_chart <- function(summary, cox, parm, level) {
  chart <- summary_chart(summary, parm, level, FALSE, list())
  if (is.null(cox)) {
    return(chart)
  }
  effects <- QTECox(cox)
  terms <- intersect(chart$panels, colnames(effects$QTE))
  tau <- range(vapply(summary, `[[`, 0, "tau"))
  shown <- effects$taus >= tau[1L] & effects$taus <= tau[2L]
  chart$layers <- c(chart$layers, without_nulls(list(chart_lines(
    effects$taus[shown], effects$QTE[shown, terms],
    panel = rep(terms, each = sum(shown)), series = "Cox model", lty = 2
  ))))
  chart$colours[["Cox model"]] <- palette_of$contrast
  chart
}

#' @rdname summary.crq
#' @param parm,level The terms to draw, and the coverage of their bands.
#' @export
plot.tauline_crq_summaries <- function(x, nrow = NULL, ncol = NULL, CoxPHit = NULL, parm = NULL,
                                       level = 0.95, ...) {
  mfrow <- if (!is.null(c(nrow, ncol))) c(check_count(nrow %||% 3L), check_count(ncol %||% 3L))
  chart <- censored_summary_chart(x, CoxPHit, parm, level)
  if (is.null(mfrow)) draw_chart(chart, ...) else draw_chart(chart, ..., mfrow = mfrow)
}

#' @exportS3Method ggplot2::autoplot
autoplot.tauline_crq_summaries <- function(object, CoxPHit = NULL, parm = NULL, level = 0.95, ...) {
  ggplot_chart(censored_summary_chart(object, CoxPHit, parm, level), ...)
}
