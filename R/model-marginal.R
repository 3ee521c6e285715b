# Estimates that compare the quantiles of whole distributions: their `contrast`, a matrix, times
# some quantiles. An estimator supplies a function of the estimate and its `estimate_rows()`, which
# gives a model: a list with
#   quantiles   function of a level's number and a matrix of `shifts`, with a row for each part and
#               a column for each draw: the quantiles, had each part's share been that much larger
#   parts       function of a level's number: a `law_part()` for each share that is estimated; one
#               whose `score` is a matrix stands for as many as that has columns
#   count       the number of shares
#   missing     NULL, or a logical matrix, quantiles by levels: those that are not identified
#   findings    NULL, or a function of the dependence: those that concern every level
#   describe    function that checks the data, and gives further fields of the estimate
# The errors of the shares are nearly normal whatever the response, so all else is made from them.

#' The distributions behind an effect or a gap
#'
#' The quantiles that [rq_treatment()], [rq_did()] and [rq_decompose()] compare, the counterfactual
#' ones among them, as an estimate with its own errors, bands and plots.
#'
#' @section Standard errors:
#' These estimators share their errors. The default, `se = "influence"`, needs no bootstrap. It
#' takes each row's influence on the share of a distribution that lies under the quantile, first
#' steps included, and multiplies by the slope of the quantile function. That slope is the steeper
#' of two secants: across Hall and Sheather's bandwidth, and across Woodruff's (1952) interval.
#' `se = "boot"` repeats every step under random weights.
#'
#' On or beside a mass point the shares are drawn from their normal law and the quantiles read
#' again, which gives percentile intervals. Where less than one row should lie beyond a quantile
#' there is no interval.
#'
#' @param fit An estimate from one of those functions.
#' @return An estimate like `fit`, with a term for each distribution.
#' @references Woodruff, R. S. (1952). Confidence intervals for medians and other position measures.
#'   *Journal of the American Statistical Association*, 47, 635-646.
#' @examples
#' fit <- rq_treatment(len ~ supp, 1:3 / 4, ToothGrowth, controls = ~dose)
#' confint(marginal_quantiles(fit))
#' @export
marginal_quantiles <- function(fit) {
  if (!inherits(fit, "tauline_marginal")) {
    stop_argument(fit, "fit", "an estimate from rq_treatment(), rq_did() or rq_decompose()")
  }
  shown <- seq_len(nrow(fit$quantiles))
  fit$contrast <- diag(ncol(fit$contrast))[shown, , drop = FALSE]
  fit$coefficients <- drop_level(fit$quantiles)
  fit$heading <- "The quantiles of each distribution."
  fit
}

#' @param design A design of the response and any covariates.
#' @param build The estimator's function, described above.
#' @param contrast Matrix with a named row for each term, and a column for each quantile.
#' @param laws Character vector: the names of the first quantiles, those of distributions.
#' @param ... Further fields, which `build` may read. The `heading` says what the terms are.
#' @noRd
new_marginal <- function(design, tau, class, build, contrast, laws, lag, counts, ...) {
  terms <- rownames(contrast)
  fit <- new_estimate(
    design, rep(NA_real_, length(terms) * length(tau)), terms, tau, c(class, "tauline_marginal"),
    contrast = contrast, laws = laws, assign = NULL, ...
  )
  fit <- with_dependence(fit, lag, counts)
  model <- build(fit, estimate_rows(fit, design = design))
  described <- model$describe()
  fit[names(described)] <- described
  quantiles <- model_quantiles(model, tau)
  fit$coefficients[] <- contrasted(contrast, quantiles)
  fit$quantiles <- by_level(quantiles[seq_along(laws), ], laws, level_labels(tau))
  fit
}

model_quantiles <- function(model, tau) {
  quantiles <- do.call(cbind, lapply(seq_along(tau), model$quantiles, matrix(0, model$count)))
  replace(quantiles, model$missing, NA)
}

# A term is NA only if a quantile that it uses is.
contrasted <- function(contrast, quantiles) {
  unknown <- is.na(quantiles)
  replace(contrast %*% replace(quantiles, unknown, 0), abs(contrast) %*% unknown > 0, NA)
}

#' The model of laws whose quantiles are each read at the level itself
#' @noRd
separate_laws <- function(laws, fit, describe) {
  tau <- fit[["tau"]]
  list(
    quantiles = function(k, shifts) {
      do.call(rbind, lapply(seq_along(laws), function(j) {
        law_quantile(laws[[j]], tau[k] - shifts[j, ])
      }))
    },
    parts = function(k) Map(law_part, laws, tau[k], fit$laws), count = length(laws),
    describe = describe
  )
}

marginal_traits <- function(build) {
  errors <- function(fit, dependence) {
    rows <- estimate_rows(fit, dependence$counts)
    model <- build(fit, rows)
    findings <- if (!is.null(model$findings)) model$findings(dependence)
    list(label = "influence functions", influence = function(k) {
      influence <- marginal_influence(model, k, fit$contrast, rows$weights, dependence)
      `[[<-`(influence, "findings", c(findings, influence$findings))
    })
  }
  refit <- function(fit) {
    rows <- estimate_rows(fit)
    fit$pooled <- NULL
    function(multipliers = NULL, tau = fit[["tau"]]) {
      fit[["tau"]] <- tau
      tryCatch(
        contrasted(fit$contrast, model_quantiles(build(fit, with_shares(rows, multipliers)), tau)),
        tauline_error_empty = function(e) matrix(NA_real_, nrow(fit$contrast), length(tau))
      )
    }
  }
  new_traits(
    list(influence = errors, boot = refit_errors), refit,
    notes = marginal_notes, residuals = NULL, linear = FALSE, observed = FALSE
  )
}

marginal_notes <- function(fit) {
  lapply(seq_along(fit[["tau"]]), function(k) c(fit$heading, fit$notes, fit$level_notes[[k]]))
}

marginal_influence <- function(model, k, contrast, weights, dependence) {
  parts <- model$parts(k)
  field <- function(name) lapply(unname(parts), `[[`, name)
  shares <- mean_influence(field("score"), weights, dependence)
  root <- influence_root(shares, dependence)
  critical <- critical_value(0.95, dependence$df %||% Inf)
  secants <- function(width) {
    steps <- diag(width, length(width))
    sweep(model$quantiles(k, steps) - model$quantiles(k, -steps), 2L, 2 * width, "/")
  }
  width <- unlist(field("width"))
  wide <- secants(width)
  woodruff <- pmin(pmax(critical * sqrt(rowSums(root^2)), width / 100), unlist(field("room")))
  narrow <- secants(woodruff)
  influence <- mapped(shares, contrast %*% ifelse(abs(narrow) > abs(wide), narrow, wide))
  influence$findings <- c(list(), unlist(field("findings"), FALSE))
  if (wants_percentiles(influence$findings)) {
    shifts <- root %*% balanced_normals(ncol(root)) * critical / qnorm(0.975)
    drawn <- model$quantiles(k, cbind(0, shifts))
    influence$moves <- contrast %*% (drawn[, -1L] - drawn[, 1L])
  }
  influence
}

#' @return A matrix with a row for each estimate, whose `tcrossprod()` is their covariance.
#' @noRd
influence_root <- function(influence, dependence) {
  level_root(single_sandwich(influence, dependence))
}
