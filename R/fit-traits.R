# What an estimator declares. As with a family of glm(), all else follows from it: summary(),
# intervals, tests, predictions, plots and the methods of other packages read only these traits.

#' @param errors Named list of error methods (see infer-errors.R), the default first; its names are
#'   the choices of `se`. Or a string: why the fit has no errors.
#' @param refit `NULL`, or a function of the fit that gives `function(multipliers = NULL, tau)`: the
#'   coefficients by level, after each row in use has had its weight multiplied. Bootstraps and
#'   prediction intervals need it. See also `batched()`.
#' @param shortcut `NULL`, or a function of the fit that gives just what a default `summary()` reads
#'   of `fit_errors()`, sooner; or `NULL` where it cannot.
#' @param cluster `NULL`, or a function of the fit that gives the clusters to use by default.
#' @param dependence `NULL`, or a function to use in place of `fit_dependence()`.
#' @param notes `NULL`, or a function of the fit that gives remarks for its summary: one character
#'   vector, or a list with one for each level.
#' @param pseudo_r2 `NULL`, or a function of the fit that gives it at each level.
#' @param loss String: "check", "expectile", "shortfall", or "count" if the levels are expected
#'   numbers of events.
#' @param response Function of a model frame, as for `frame_design()`.
#' @param residuals `NULL`, or a function of the fit and a level's number: the residuals of the rows
#'   in use, from which mass points and thin tails are found. `NA` for a row that tells nothing.
#' @param observed Flag: does each row show the one response whose quantiles are described?
#' @param linear Flag: is a prediction, before any link, the row's columns times the coefficients?
#' @param estimated `NULL`, or a function of the fit that flags, by name, the columns of
#'   `fit_design()` that are not aliased. Rows that need one of the others get no prediction.
#' @param determined `NULL`, or a function of some predictions, the fit and their `new_design()`,
#'   which makes `NA` of any others that the data leave open.
#' @param jacobian For a nonlinear model, `NULL` or a function of the fit, a `new_design()` and a
#'   level's number: the derivatives of the predictions in the parameters of its influence.
#' @param link `NULL`, or a function of the linear predictor and the levels: the quantiles.
#' @param plain Flag: is the fit the exact minimum of its loss on its columns, and no more?
#' @param absorbed Flag: has it group effects, which are not among the coefficients?
#' @param restrictions `NULL`, or a function to use in place of `linear_restrictions()`.
#' @param planes `NULL`, or a function to use in place of `linear_planes()`.
#' @param inferred Function of the fit: the estimate that other packages are to test in its place.
#' @noRd
new_traits <- function(errors, refit = NULL, cluster = NULL, dependence = NULL, notes = NULL,
                       pseudo_r2 = NULL, loss = "check", response = numeric_response,
                       residuals = used_residuals, observed = TRUE, linear = TRUE, jacobian = NULL,
                       link = NULL, plain = FALSE, absorbed = FALSE, restrictions = NULL,
                       planes = NULL, inferred = identity, shortcut = NULL,
                       estimated = if (linear) is_estimated, determined = NULL) {
  environment()
}

#' @param fit An estimate, perhaps saved by an earlier release.
#' @return Its `new_traits()`. They are an environment, so each is computed only if it is read.
#' @noRd
traits <- function(fit) declared_traits(migrated(fit))

declared_traits <- function(fit) UseMethod("declared_traits")

#' @return The function that the trait `refit` describes.
#' @noRd
refitter <- function(fit) {
  refit <- traits(fit)$refit %||% stop_tauline(
    "refit", "A fit of class \"", class(fit)[1L], "\" cannot be refitted for this. ",
    "Fit the levels that you need, and predict from those."
  )
  refit(fit)
}

#' A `refitter()` whose bootstrap takes many draws at once, on the threads
#' @param together Function of a matrix of multipliers, rows by draws, and of `tau`. It gives a
#'   column of coefficients, level after level, for each draw.
#' @noRd
batched <- function(together, fit) {
  refit <- function(multipliers = NULL, tau = fit[["tau"]]) {
    matrix(together(matrix(as.double(multipliers %||% 1), nobs(fit)), tau), ncol = length(tau))
  }
  structure(refit, together = together)
}

loss_word <- function(fit) {
  words <- c(
    check = "Quantile", expectile = "Expectile", shortfall = "Shortfall", count = "Event count"
  )
  words[[if (is.null(fit)) "check" else traits(fit)$loss]]
}

#' @return `NULL`, or a string: why the fit's level is not the share of the responses below it.
#' @noRd
why_no_quantiles <- function(fit) {
  switch(traits(fit)$loss,
    expectile = "an expectile has no set share of the responses below it",
    shortfall = "a shortfall is the mean of a tail, and has no set share of the responses below it"
  )
}

check_quantiles <- function(fit, purpose) {
  reason <- why_no_quantiles(fit)
  if (!is.null(reason)) stop_tauline("fit", purpose, " needs a fit of quantiles: ", reason, ".")
}

is_plain_quantile <- function(fit) traits(fit)$plain && traits(fit)$loss == "check"
