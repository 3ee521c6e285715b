#' An error method's answer for estimates that can have no errors or intervals
#' @param note String: why, and the way out.
#' @param count Integer: the parameters at each level, with any that predictions need.
#' @noRd
withheld_errors <- function(fit, dependence, note, count = nrow(coef_by_level(fit))) {
  findings <- new_finding(note, "intervals", always = TRUE)
  zeros <- matrix(0, nobs(fit))
  nothing <- mean_influence(zeros, used_weights(fit), dependence, findings = findings)
  list(label = "none", df = Inf, influence = function(k) mapped(nothing, matrix(0, count, 1L)))
}
