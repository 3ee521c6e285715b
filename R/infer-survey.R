# A survey's design as a dependence; see `?rq_survey`. A `survey` is a list: the `design`, its
# `rows` that are in use, and the `df` of those.

#' @param units Integer vector: the first stage's unit of each row in use.
#' @return As `new_dependence()`. The `sums` are the rows' own terms, and `gram()` gives the
#'   variance of their totals.
#' @noRd
survey_dependence <- function(survey, units, lag, counts) {
  if (!is.null(lag) || check_flag(counts)) stop_beside_survey(if (counts) "counts" else "lag")
  need_package("survey", "A fit to a survey design")
  if (survey$df < 1) {
    stop_tauline(
      "data", "The survey design leaves these rows no degrees of freedom: no stratum has two ",
      "clusters among them. Widen the subpopulation, or merge strata."
    )
  }
  sums <- function(design, score) {
    terms <- rows_scaled(design$x, times(score, design$mass), design$basis)
    list(if (is_sparse(terms)) within_memory(terms$n, terms$p, as_dense(terms)) else terms)
  }
  list(
    survey = survey, sums = sums, factors = 1, gram = function(terms) total_variance(terms, survey),
    clusters = if (max(units) < length(units) && max(units) > 1L) list(units),
    df = survey$df, label = survey_label(survey$design), counts = FALSE,
    given = list(clusters = list(units), counts = FALSE, survey = survey),
    notes = if (survey$df < few_clusters) {
      paste("With only", survey$df, "degrees of freedom in the design, the errors are rough.")
    }
  )
}

survey_label <- function(design) {
  if (is_replicate_design(design)) {
    paste0(ncol(design$repweights), " replicate weights (", design$type, ")")
  } else {
    "survey design"
  }
}

#' @param terms Matrix, or a list of blocks: each row's weighted contribution to some totals.
#' @noRd
total_variance <- function(terms, survey) {
  if (is.list(terms)) terms <- do.call(cbind, terms)
  weights <- sampling_weights(survey$design)
  values <- matrix(0, length(weights), ncol(terms))
  values[survey$rows, ] <- terms / weights[survey$rows]
  way_out <- "options(survey.lonely.psu)"
  total <- from_survey_package(survey::svytotal(values, survey$design), way_out)
  matrix(vcov(total), ncol(terms))
}

from_survey_package <- function(code, way_out) {
  tryCatch(code, error = function(e) {
    stop_tauline(
      "data", "The survey package cannot give the variance of this design: ", conditionMessage(e),
      ". See `", way_out, "`."
    )
  })
}

# A jackknife that leaves out fewer rows than this sees too little of the density near the fit.
least_deleted_rows <- 10

#' @return Flag: do fits with the design's replicate weights give errors to rely on?
#' @noRd
has_usable_replicates <- function(survey) {
  design <- survey$design
  if (!is_replicate_design(design)) {
    return(FALSE)
  }
  weights <- design$repweights
  deletes_few <- length(survey$rows) < least_deleted_rows * ncol(weights)
  if (inherits(weights, "repweights_compressed")) weights <- weights$weights
  min(weights) >= 0 && !(startsWith(design$type, "JK") && deletes_few)
}

#' The error methods of a fit to a survey. Every bootstrap gives way to the design's replicates.
#' @noRd
survey_methods <- function(traits, survey) {
  methods <- traits$errors
  is_bootstrap <- names(methods) == "boot"
  is_bootstrap[1L] <- "R" %in% method_options(methods[[1L]])
  methods[is_bootstrap] <- list(replicate_errors)
  prefers <- traits$plain && !is.null(traits$refit) && has_usable_replicates(survey)
  if (prefers) methods[order(!is_bootstrap)] else methods
}

#' The error method that refits with each set of replicate weights
#' @noRd
replicate_errors <- function(fit, dependence, R = NULL) {
  if (is.null(traits(fit)$refit)) refuse_dependence(dependence, class(fit)[1L])
  design <- replicate_design(dependence$survey$design, R)
  rows <- dependence$survey$rows
  multipliers <- some_rows(weights(design, "analysis"), rows) / sampling_weights(design)[rows]
  if (min(multipliers) < 0) {
    stop_tauline("se", "Some replicate weights are negative, and give no fit. Leave out `se`.")
  }
  b <- coef_by_level(fit)
  count <- ncol(multipliers)
  columns <- function(batch) if (length(batch) < count) multipliers[, batch] else multipliers
  draws <- over_all_terms(refit_in_batches(refitter(fit), count, count, columns), b)
  centre <- if (isTRUE(design$mse)) c(b) else colMeans(draws, na.rm = TRUE)
  # Mirrored about the estimate, their covariance is the design's: scale * sum(rscales * move^2).
  stretch <- sqrt(design$scale * design$rscales * (nrow(draws) - 0.5))
  moves <- stretch * sweep(draws, 2L, centre)
  label <- paste("a fit for each of", survey_label(design))
  list(draws = sweep(rbind(moves, -moves), 2L, c(b), `+`), label = label, by_design = TRUE)
}

can_resample <- function(design) {
  is.null(design) || is_replicate_design(design) ||
    (inherits(design, "survey.design2") && is.null(design$postStrata))
}

replicate_design <- function(design, R) {
  if (is_replicate_design(design)) {
    warn_idle(list(R = R), "the design has its own replicates")
    return(design)
  }
  R <- check_count(R %||% 200L, 2L, name = "R")
  if (!can_resample(design)) {
    stop_tauline("se", if (is.null(design$postStrata)) {
      paste(
        "A survey design with two phases or with joint probabilities cannot be resampled.",
        "Choose an `se` that does not refit, or give a design with replicate weights."
      )
    } else {
      paste(
        "A calibrated survey design cannot be resampled. Call `survey::as.svrepdesign()` first,",
        "and calibrate the result."
      )
    })
  }
  type <- if (is.null(design$fpc$popsize)) "subbootstrap" else "bootstrap"
  from_survey_package(survey::as.svrepdesign(design, type, replicates = R), "survey::svrepdesign()")
}
