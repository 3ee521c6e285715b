#' Quantile effects implied by a Cox model
#'
#' Gives the effect of each predictor on the quantiles of log survival time under proportional
#' hazards, at the mean of the predictors, to set beside those of [crq()]. A Cox coefficient b
#' has the effect `-b` times the slope of log time against the log of the cumulative hazard.
#'
#' @param x A fit of `survival::coxph()` without strata.
#' @param smooth Flag: take that slope from a smoothing spline? Otherwise it comes from differences.
#' @return A list: `taus`, and `QTE`, a matrix with a row for each level and a column for each term.
#' @seealso [summary.crq()], whose plot takes the Cox fit as `CoxPHit`.
#' @examples
#' if (requireNamespace("survival", quietly = TRUE)) {
#'   library(survival)
#'   effects <- QTECox(coxph(Surv(time, status) ~ age + sex, lung))
#'   plot(effects$taus, effects$QTE[, "sex"], type = "l")
#' }
#' @export
QTECox <- function(x, smooth = TRUE) {
  if (!inherits(x, "coxph")) stop_argument(x, "x", "a fit of `survival::coxph()`")
  need_package("survival", "`QTECox()`")
  curve <- survival::survfit(x)
  falls <- curve$n.event > 0 & curve$surv > 0 & curve$time > 0
  if (!is.null(curve$strata) || sum(falls) < 4L) {
    stop_tauline("argument", "`x` must have no strata, and events at four or more positive times.")
  }
  log_time <- log(curve$time[falls])
  log_hazard <- log(-log(curve$surv[falls]))
  slope <- if (check_flag(smooth)) {
    spline <- smooth.spline(log_hazard, log_time, df = min(5, sum(falls) - 1))
    predict(spline, log_hazard[-1L], deriv = 1L)$y
  } else {
    diff(log_time) / diff(log_hazard)
  }
  list(QTE = -outer(slope, coef(x)), taus = 1 - curve$surv[falls][-1L])
}
