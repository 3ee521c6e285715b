#' Quantile effects implied by a Cox model
#'
#' Gives the effect of each predictor on the quantiles of log survival time under proportional
#' hazards, at the mean of the predictors, to set beside those of [crq()]. With survival function S,
#' quantile function Q and Cox coefficient b, the effect at level 1 - S is `b S log(S) Q' / Q`.
#'
#' @param x A fit of `survival::coxph()` without strata.
#' @param smooth Flag: smooth the survival curve before taking its differences?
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
  if (!is.null(curve$strata) || sum(falls) < 3L) {
    stop_tauline("argument", "`x` must have no strata, and events at three or more positive times.")
  }
  time <- curve$time[falls]
  surviving <- curve$surv[falls]
  if (check_flag(smooth)) surviving <- supsmu(time, surviving)$y
  middle <- function(v) (v[-1L] + v[-length(v)]) / 2
  kept <- diff(surviving) < 0 & middle(surviving) > 0 & middle(surviving) < 1
  share <- middle(surviving)[kept]
  slope <- -(diff(time) / diff(surviving) / middle(time))[kept]
  list(QTE = outer(slope * share * log(share), coef(x)), taus = 1 - share)
}
