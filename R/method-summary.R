#' Standard errors and tests of a fit's coefficients
#'
#' The coefficients of any fit with their standard errors, at one level or many. The default gives
#' the same table on every call, draws no random numbers, and prints the name of its method.
#'
#' @section Methods:
#' These are the choices of `se` for [rq()]. Other estimators list theirs on their own pages. The
#' methods `"nid"`, `"ker"`, `"iid"` and `"rank"` give quantreg's numbers.
#'
#' | `se` | Method | Its options |
#' |---|---|---|
#' | `"adaptive"` | The default: a kernel sandwich with a bandwidth for each row. | `hs` |
#' | `"nid"` | Hendricks and Koenker's sandwich, from fits at two nearby levels. | `hs` |
#' | `"ker"` | Powell's sandwich, with one Gaussian kernel for all rows. | `hs` |
#' | `"iid"` | Assumes that the errors have the same density at every row. | `hs` |
#' | `"rank"` | Bounds from inverting a rank test, at 90% by default. | `alpha`, `iid` |
#' | `"boot"` | The bootstrap; see [boot.rq()]. | `R`, `bsmethod`, `mofn`, `U` |
#' | `"BLB"` | The bag of little bootstraps, for large data. | `gamma`, `R` |
#' | `"extreme"` | Bounds by subsampling, for levels far in a tail. | `alpha`, `R`, `mofn`, `kex` |
#'
#' @section The default:
#' It is Powell's sandwich, with a bandwidth for each row that follows the spread of the errors and
#' the leverage. It allows for a plane that only approximates the quantile. In small samples, and
#' for a heaped or top-coded response, it is put to a test by solving the problem again, and widened
#' if it fails. The result does not depend on units, on the order of the rows or on how the terms
#' are coded. `vignette("standard-errors")` derives it, gives its coverage, and has a paragraph to
#' put in a paper.
#'
#' On or beside a mass point of the response, estimates jump between a few values. Intervals and
#' p-values then come from percentiles, and are printed under the table.
#'
#' @section Dependence and weights:
#' Three more arguments say how the rows relate. They can also be given when fitting; the fit then
#' keeps them, and `FALSE` here sets one aside. A method that cannot honour one refuses it.
#'
#' * `cluster`: a formula such as `~ id`, or a vector with a value for each row of the data or of
#'   the fit. `~ firm + year` or a list of two vectors clusters two ways; `~ state:year` clusters on
#'   the combinations. Sandwiches sum the scores by cluster, and tests have one degree of freedom
#'   fewer than there are clusters. The default widens the errors of terms that rest on few
#'   clusters. `se = "boot"` resamples whole clusters.
#' * `lag`: a whole number of lags for Newey and West's errors, the rows being consecutive times.
#'   `"auto"` takes \eqn{1.3 \sqrt{n}} and corrects their bias.
#' * `counts = TRUE`: the weights count repeats, and the result is that of repeating the rows.
#'   Otherwise they are sampling or precision weights, whose scale does not matter.
#'
#' For strata, calibration and replicate weights, see [rq_survey].
#'
#' @section When there is no standard error:
#' It is `NA`, and a note under the table gives the reason. A coefficient may be aliased, or rest on
#' a single row or cluster. No row may lie beyond the fit, so that the tail is too thin. A series
#' may be too persistent. Or ties may fix the estimate, which then still has an interval. For thin
#' tails and ties, a method that you name gives what it can, with the note.
#'
#' @param object A fit.
#' @param se String: the method. The default is the first one listed for the estimator.
#' @param covariance Flag: keep the covariance matrix, and the parts it was made from?
#' @param hs Flag: Hall and Sheather's bandwidth, rather than Bofinger's? See [bandwidth.rq()].
#' @param U Matrix of resampling draws to reuse; see [boot.rq()].
#' @param gamma Number: the subsets of `se = "BLB"` have `n^gamma` rows.
#' @param ... `cluster`, `lag`, `counts`, and the options of the method.
#' @param x A summary.
#' @param digits Whole number: significant digits to print.
#' @return At one level, a list of class `"tauline_summary"` and `"summary.rq"`. At several, an
#'   unnamed list of those, of class `"tauline_summaries"` and `"summary.rqs"`.
#'
#'   | Field | Value |
#'   |---|---|
#'   | `coefficients` | Estimates, standard errors, t values and p-values; or bounds. |
#'   | `corrected` | In [short_panels], the estimates less their bias, on which the tests rest. |
#'   | `pseudo_r2` | Koenker and Machado's: one minus the loss over that of a constant. |
#'   | `method`, `label`, `notes` | The `se` used, its description, and remarks on the result. |
#'   | `rdf` | The degrees of freedom of the tests. |
#'   | `residuals` | The residuals times the weights. |
#'   | `call`, `terms`, `tau` | As in the fit. |
#'   | `cov` | With `covariance = TRUE`. Sandwiches add `Hinv`, `J` and the mean density `scale`. |
#'   | `B` | Likewise, the draws of a bootstrap. |
#' @references Koenker, R. (2005). *Quantile Regression*, chapter 3. Cambridge University Press.
#' @seealso [vcov.tauline_estimate()] for covariances and intervals; [predict.tauline_fit()].
#' @examples
#' fit <- rq(foodexp ~ income, data = engel)
#' summary(fit)
#' summary(fit, se = "nid")
#' summary(rq(foodexp ~ income, c(0.1, 0.5, 0.9), engel))
#'
#' # Scripts for quantreg may call the methods by name.
#' summary.rq(fit, se = "iid")
#' summary.rqs(rq(foodexp ~ income, c(0.25, 0.75), engel), se = "iid")
#'
#' # Each chick is weighed many times.
#' summary(rq(weight ~ Time + Diet, data = ChickWeight), cluster = ~Chick)
#' @aliases summary.rq summary.rqs summary.tauline_fit
#' @order 1
#' @export
summary.tauline_estimate <- function(object, se = NULL, covariance = FALSE, hs = TRUE, U = NULL,
                                     gamma = 0.7, ...) {
  covariance <- check_flag(covariance)
  fit <- migrated(object)
  declared <- traits(fit)
  errors <- if (nargs() == 1L && !is.null(declared$shortcut)) declared$shortcut(fit)
  errors <- errors %||% fit_errors(
    fit, se,
    hs = if (!isTRUE(hs)) hs, U = U, gamma = if (!missing(gamma)) gamma, ...
  )
  summarised(fit, errors, covariance, declared = declared)
}

#' @param class `NULL`, or a class to put first at several levels.
#' @param finish Function of a level's summary and its number, for what an estimator adds.
#' @noRd
summarised <- function(fit, errors, covariance, class = NULL, finish = function(level, k) level,
                       declared = traits(fit)) {
  fields <- unclass(fit)
  m <- length(fields[["tau"]])
  r2 <- if (!is.null(declared$pseudo_r2)) declared$pseudo_r2(fit)
  notes <- if (!is.null(declared$notes)) declared$notes(fit)
  levels <- lapply(seq_len(m), function(k) {
    own_notes <- if (is.list(notes)) notes[[k]] else notes
    summary <- level_summary(fields, errors, k, r2[k], own_notes)
    if (declared$loss == "count") summary$level_name <- "events"
    if (covariance) {
      extras <- errors$levels[[k]]$extras
      extras <- if (is.null(extras)) errors$extras[[k]] else extras()
      summary <- c(summary, list(cov = errors$blocks[[k]]), extras)
    }
    finish(`class<-`(without_nulls(summary), c("tauline_summary", "summary.rq")), k)
  })
  if (m > 1L) class(levels) <- c(class, "tauline_summaries", "summary.rqs")
  # The plot of a summary compares it with least squares under the same dependence.
  fields[["dependence"]] <- errors$dependence$given
  oldClass(fields) <- oldClass(fit)
  `attr<-`(if (m > 1L) levels else levels[[1L]], "fit", fit_reader(fields))
}

level_summary <- function(fit, errors, k, pseudo_r2, notes) {
  b <- errors$coefficients
  residuals <- fit[["residuals"]]
  terms <- dimnames(b)[[1L]]
  if (dim(b)[2L] > 1L && NCOL(residuals) == ncol(b)) residuals <- residuals[, k]
  tests <- level_tests(errors, k, fit[["tau"]][k])
  inverted <- if (!is.null(tests$inversion$note)) tests$inversion$note()
  aliased <- if (anyNA(b)) aliased_note(terms[is.na(b[, k])], length(terms))
  c(list(call = fit[["call"]], terms = fit[["terms"]]), tests, list(
    residuals = if (is.numeric(residuals)) times(residuals, fit[["weights"]]),
    nobs = fit[["nobs"]], method = errors$method, label = errors$label, level = errors[["level"]],
    corrected = if (!is.null(errors[["bias"]])) {
      setNames(replace(corrected_coefficients(errors)[, k], errors$withheld[, k], NA), terms)
    },
    pseudo_r2 = pseudo_r2, notes = c(aliased, errors$notes[[k]], inverted, notes, character())
  ))
}

# In a function, so that str() and all.equal() do not wander through the whole fit.
fit_reader <- function(fit) {
  force(fit)
  function() fit
}

aliased_note <- function(terms, p) {
  if (length(terms) == p) {
    "The data do not identify the coefficients at this level."
  } else if (length(terms) > 0L) {
    paste0("Not estimated, since other terms determine them: ", listed(terms), ".")
  }
}

#' @export
coef.tauline_summary <- function(object, ...) object[["coefficients"]]

#' @export
coef.tauline_summaries <- function(object, ...) {
  tables <- lapply(object, coef)
  names(tables) <- level_labels(vapply(object, `[[`, 0, "tau"))
  simplify2array(tables)
}
