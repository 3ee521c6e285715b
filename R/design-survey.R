# A design of the survey package as `data`. Its variables become the data and its sampling weights
# the weights; the rest follows the rows into the fit, for infer-survey.R.

#' Complex surveys
#'
#' The `data` of any estimator with a formula may be a design or a replicate design of the survey
#' package. The fit uses its sampling weights, and all errors, tests and plots allow for its strata,
#' stages of clusters, finite populations and calibration. `subset` and missing values pick out a
#' subpopulation: the rows left out keep their place in the design. Tests have the design's degrees
#' of freedom, which are the clusters less the strata.
#'
#' | Design | Default errors |
#' |---|---|
#' | `svydesign()` and the like | The estimator's usual sandwich, with the design's variance. |
#' | replicate weights | For [rq()], a fit for each replicate. Otherwise the sandwich again. |
#'
#' The sandwich's middle is the variance of a total of the scores, from [survey::svytotal()], so
#' `options(survey.lonely.psu)` applies. Clusters are discounted for their leverage, and terms that
#' rest on few are widened, as without a design. In a replicate design, the rows that share their
#' factor in every replicate count as a cluster.
#'
#' A quantile hardly moves when a few rows are left out, so a jackknife that drops fewer than ten
#' rows at a time gives no consistent error by refitting. It gets the sandwich, as do replicate
#' weights with negative values. `se = "boot"` always refits: with the design's replicate weights,
#' or else with `R` draws of [survey::as.svrepdesign()]'s bootstrap.
#'
#' `weights`, `cluster`, `lag` and `counts` cannot go with a design, nor can methods that assume
#' independent rows, such as `se = "rank"`.
#'
#' @examplesIf requireNamespace("survey", quietly = TRUE)
#' data(api, package = "survey")
#' schools <- survey::svydesign(~1, strata = ~stype, weights = ~pw, fpc = ~fpc, data = apistrat)
#' summary(rq(api00 ~ meals, c(0.25, 0.75), schools))
#' summary(rq(api00 ~ meals, data = schools, subset = stype == "E"))
#' @name rq_survey
NULL

#' @return The design's variables, with the rest of it as the attribute `tauline_survey`.
#' @noRd
survey_variables <- function(design, name) {
  need_package("survey", "A survey design")
  if (inherits(design, c("DBIsvydesign", "DBIrepdesign"))) {
    stop_tauline(
      "data", "`", name, "` is a survey design whose variables are in a database. ",
      "Make the design from a data frame."
    )
  }
  structure(as.data.frame(model.frame(design)), tauline_survey = design)
}

is_survey_design <- function(x) inherits(x, c("survey.design", "svyrep.design"))

is_replicate_design <- function(design) inherits(design, "svyrep.design")

#' @param survey As `with_survey()` makes it.
#' @return Number: the degrees of freedom that the design leaves its `rows`.
#' @noRd
survey_df <- function(survey) {
  design <- survey$design
  within <- seq_along(sampling_weights(design)) %in% survey$rows
  # Outside the survey package, `[` fails on a design with joint probabilities.
  survey::degf(if (all(within)) design else do.call(subset, list(design, within)))
}

sampling_weights <- function(design) {
  weights <- if (is_replicate_design(design)) weights(design, "sampling") else weights(design)
  as.double(unlist(weights, use.names = FALSE))
}

#' @return The `extras` of `model_frame()` that a design supplies.
#' @noRd
survey_extras <- function(design, call) {
  for (name in intersect(c("weights", "cluster"), names(call))) {
    if (!is.null(call[[name]])) stop_beside_survey(name)
  }
  weights <- sampling_weights(design)
  list(weights = weights, "survey row" = seq_along(weights))
}

stop_beside_survey <- function(name) {
  stop_tauline(
    "argument", "`", name, "` cannot go with a survey design, which says itself how the rows were ",
    "drawn. Leave `", name, "` out, or fit the design's `variables`."
  )
}

#' @param frame A model frame made with `survey_extras()`.
#' @return The frame, whose `clusters` are the first stage's units, or else the rows. Its attribute
#'   `survey` has the `design` without its variables, and its `rows` in the frame.
#' @noRd
with_survey <- function(frame, design) {
  rows <- frame[["(survey row)"]]
  frame[["(survey row)"]] <- NULL
  if (anyDuplicated(rows) > 0L) {
    stop_tauline("subset", "`subset` repeats rows of a survey design. Give a condition instead.")
  }
  design$variables <- design$call <- NULL
  units <- if (is_replicate_design(design)) replicate_units(design) else design[["cluster"]][[1L]]
  units <- units[rows] %||% rows
  strata <- design[["strata"]][[1L]][rows] %||% rep(1L, length(rows))
  clusters <- list(crossed_codes(first_appearance(strata), first_appearance(units)))
  structure(frame, clusters = clusters, survey = list(design = design, rows = rows))
}

# A replicate design names no clusters, but the rows of one share their factor in every replicate.
replicate_units <- function(design) {
  weights <- design$repweights
  is_compressed <- inherits(weights, "repweights_compressed")
  factors <- as.matrix(if (is_compressed) weights$weights else weights)
  key <- c(factors %*% (2 + sin(seq_len(ncol(factors)))))
  if (is_compressed) key <- key[weights$index]
  signif(if (isTRUE(design$combined.weights)) key / sampling_weights(design) else key, 10L)
}
