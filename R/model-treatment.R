#' Quantile treatment effects
#'
#' How a treatment moves the quantiles of the whole distribution of the response: at each level, the
#' quantile if all were treated less the quantile if none were. That is not the effect on any one
#' person, unless treatment keeps people in the same order.
#'
#' With `controls`, treatment must be as good as random among rows with the same controls. A logit
#' estimates each row's chance of treatment, and the two arms are weighted by its inverse (Firpo
#' 2007). The summary reports their overlap and balance. It is an error if the controls all but
#' decide the treatment of enough rows to matter.
#'
#' With an `instrument`, such as a random offer of treatment, the effect is on the compliers: those
#' who take the treatment only when the instrument tells them to (Abadie 2003; Froelich and Melly
#' 2013). It must move nobody the other way. The logit is then that of the instrument. If the share
#' of compliers has an F statistic under 10, there are no intervals.
#'
#' @inheritSection marginal_quantiles Standard errors
#' @inheritParams expectile_reg
#' @inheritParams rq
#' @param formula `response ~ treatment`. The treatment has two values of any type, and the effect
#'   is of the second less the first, in the order of `factor()`.
#' @param controls `NULL`, or a one-sided formula of what was settled before the treatment. A dot
#'   stands for all the other columns of `data`.
#' @param on String: whose distribution is described, that of `"all"` or of the `"treated"`. With an
#'   instrument, that of all compliers or of the treated ones.
#' @param instrument `NULL`, or a one-sided formula of one variable with two values.
#' @param ... Unknown arguments are an error.
#' @return An estimate with one term, named after the treatment. It has `summary()`, `confint()`,
#'   `vcov()`, `anova()`, `plot()` and `tidy()`, and these fields:
#'   * `quantiles`: those of both arms; [marginal_quantiles()] gives their errors;
#'   * `propensity`: the score of each row that has weight;
#'   * `balance`: each control's difference between the arms, in pooled standard deviations,
#'     `before` and `after` weighting;
#'   * `compliers`: with an instrument, their share of the rows; for `on = "treated"`, of the rows
#'     that it encourages.
#' @references Abadie, A. (2003). Semiparametric instrumental variable estimation of treatment
#'   response models. *Journal of Econometrics*, 113, 231-263.
#'
#'   Firpo, S. (2007). Efficient semiparametric estimation of quantile treatment effects.
#'   *Econometrica*, 75, 259-276.
#'
#'   Froelich, M. and Melly, B. (2013). Unconditional quantile treatment effects under endogeneity.
#'   *Journal of Business and Economic Statistics*, 31, 346-357.
#' @seealso [rq_did()] for two periods, [rq_iv()] for conditional effects, and
#'   `vignette("distributions")`.
#' @examplesIf requireNamespace("MASS", quietly = TRUE)
#' fit <- rq_treatment(bwt ~ smoke, 1:3 / 4, MASS::birthwt, controls = ~ age + lwt + factor(race))
#' summary(fit)
#' fit$balance
#' @export
rq_treatment <- function(formula, tau = 0.5, data, subset, weights, na.action, controls = NULL,
                         on = c("all", "treated"), instrument = NULL, ..., cluster = NULL,
                         lag = NULL, counts = FALSE) {
  refuse_dots(...)
  tau <- open_levels(tau)
  on <- check_choice(on, c("all", "treated"))
  formula <- as_formula(formula, parent.frame())
  splits <- list(treatment = lone_variable(formula, "formula", "y ~ d, controls = ~ a + b", 2L))
  if (!is.null(instrument)) splits$instrument <- lone_variable(instrument, "instrument", "~ offer")
  if (!is.null(controls) && !(inherits(controls, "formula") && length(controls) == 2L)) {
    stop_argument(controls, "controls", "a one-sided formula, such as ~ age + sex")
  }
  right <- if (is.null(controls)) 1 else parse_formula(controls, parent.frame())$formula[[2L]]
  design <- split_design(
    match.call(), parent.frame(), formula, if (!missing(data)) data, right, splits,
    list(controls, instrument)
  )
  treatment <- design$splits$treatment
  arms <- split_labels(treatment)
  whom <- if (is.null(instrument)) c("all", "the treated") else c("compliers", "treated compliers")
  whom <- whom[1L + (on == "treated")]
  new_marginal(
    design, tau, "tauline_treatment", treatment_model,
    matrix(c(-1, 1), 1L, dimnames = list(treatment$label, NULL)), arms, lag, counts,
    formula = formula, splits = design$splits, on = on,
    heading = paste0("The effect on ", whom, ": ", arms[2L], " less ", arms[1L], ".")
  )
}

#' @export
declared_traits.tauline_treatment <- function(fit) marginal_traits(treatment_model)

# A treatment without an instrument is its own, with which every row complies.
treatment_model <- function(fit, rows) {
  role <- names(fit$splits)[length(fit$splits)]
  treated <- in_second(fit, rows, "treatment")
  offered <- in_second(fit, rows, role)
  found <- balancing(rows, offered, fit$on, fit[["logit"]])
  uptake <- if (role == "instrument") compliance(rows, treated, offered, found)
  # An instrument may as well be coded so that its first value encourages treatment.
  is_reversed <- isTRUE(uptake$share < 0)
  if (is_reversed) {
    offered <- !offered
    found <- balancing(rows, offered, fit$on, -found$logit)
    uptake <- compliance(rows, treated, offered, found)
  }
  signed <- found$factors * (2 * offered - 1)
  laws <- lapply(list(!treated, treated), function(arm) {
    sample_law(subpopulation(rows, signed * arm, found$first_step))
  })
  model <- separate_laws(laws, fit, function() {
    split <- fit$splits[[role]]
    remedy <- if (fit$on == "all") ". If they are untreated, `on = \"treated\"` does not need them"
    check_overlap(rows, offered, found, fit$on, split, remedy)
    if (is_reversed) split$labels <- rev(split$labels)
    report <- overlap_report(rows, offered, found, split)
    if (role == "instrument") {
      if (is_reversed) report$logit <- -report$logit # as the instrument is coded
      report$compliers <- abs(uptake$share)
      among <- if (fit$on == "treated") paste(" with", split_labels(split)[2L]) else ""
      note <- sprintf("Compliers are %.1f%% of the rows%s.", 100 * report$compliers, among)
      report$notes <- c(note, report$notes)
    }
    report
  })
  model$findings <- uptake$findings
  model
}

#' The first stage
#' @return A list: the `share` of compliers, negative if `offered` discourages treatment; and
#'   `findings`, a function of the dependence.
#' @noRd
compliance <- function(rows, treated, offered, found) {
  sides <- lapply(list(!offered, offered), function(side) {
    subpopulation(rows, found$factors * side, found$first_step)
  })
  taken <- vapply(sides, function(side) sum(side$shares[treated]), 0)
  share <- diff(taken)
  if (!isTRUE(abs(share) > 1e-10)) {
    stop_tauline("empty", "`instrument` does not change who is treated, so nobody complies.")
  }
  findings <- function(dependence) {
    products <- Map(sides, taken, c(-1, 1), f = function(side, mean, sign) {
      side$products(sign * (treated - mean))
    })
    influence <- mean_influence(native_sum_products(do.call(c, products)), rows$weights, dependence)
    strength <- share^2 / sum(influence_root(influence, dependence)^2)
    if (strength < 10) {
      new_finding(withholds = "intervals", sprintf(
        "No intervals: the instrument is weak, with a first-stage F of %.1f, under 10.", strength
      ))
    }
  }
  list(share = share, findings = findings)
}
