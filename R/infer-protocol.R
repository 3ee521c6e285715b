# How an estimator gets summary(), vcov(), confint() and prediction errors. Its fit has the class
# "tauline_fit", the field `tau` and a coef_by_level() method (p x m), and it lists the ways in
# which its errors can be estimated. Its error_methods() method returns them by name, the default
# first, as in `list(sandwich = sandwich_method(foo_pieces), boot = refit_method(), own = foo)`.
#
# An error method is a function of `fit` and of the options that it honours, such as `cluster`,
# `lag`, `counts` or `R`. Users' arguments reach it by name; those it lacks are refused for it. If
# it takes `joint`, that flag says whether the covariance across levels is wanted. If it takes `R`
# and the user named no method, it runs on a private random stream. It returns a list with `label`
# (the method in a few words, for printing) and one of
#
#   cov     p m x p m covariance of the coefficients, stacked level after level
#   blocks  list of m covariances, p x p each; enough unless `joint`
#   draws   R x p m replicates, stacked likewise, whose covariance is the estimate's; NA if lost
#   tables  list of m matrices with a row for each term, for a method that gives only bounds;
#           then also `bounds`, the names of their two end columns, and `level`. Such a method takes
#           `alpha`, through which confint() asks for a level.
#
# These cover either all the coefficients or only those that are not NA. It may add
#
#   basis   p x p matrix T, if `cov` or `blocks` are of coordinates a, the coefficients being T a
#   df      degrees of freedom of the t statistics; df.residual() if absent, Inf for normal ones
#   positive   TRUE if the intervals of the coefficients are to be symmetric in their logarithms
#   notes   list of m character vectors, or one for all: sentences to print under the table
#   extras  list of m named lists, or functions that give them, for summary(covariance = TRUE)
#   undetermined   list of m functions or NULLs that withhold errors; see infer-findings.R
#
# Ready-made methods and their parts:
#   sandwich_method(pieces)   from each row's score and curvature; clusters, lags and counts
#   quantile_pieces(x, ...)   those pieces, for any fit whose residuals have the check loss
#   refit_method()            the weighted bootstrap through refitter(); clusters too
#   stack_sandwich(...)       from p x p breads and middles that were summed elsewhere
#   linear_error_methods()    all that rq() has, for fits that are a linear quantile regression
#                             on fit_design(), exactly or after linearising
#   cluster_ids(fit, cluster) a user's `cluster` as integer codes, for a method of one's own
#
# Whatever needs errors calls fit_errors(), or coefficient_table() for a data frame.

#' The ways in which a fit's errors can be estimated
#' @param fit A "tauline_fit".
#' @return A named list of error methods. The names are the choices of `se`.
#' @noRd
error_methods <- function(fit) UseMethod("error_methods")

#' @export
error_methods.default <- function(fit) {
  stop_tauline(
    "se", "A fit of class \"", class(fit)[1L], "\" has no standard errors.",
    if (inherits(fit, "rq.process")) " Fit chosen levels instead, such as `tau = 1:9 / 10`."
  )
}

#' The estimator as a function of its rows' weights and its levels
#'
#' refit_method() and prediction intervals need it.
#' @param fit A "tauline_fit".
#' @return `function(multipliers = NULL, tau = fit$tau)`, which gives the p x `length(tau)`
#'   coefficients after each row of fit_design() has had its weight multiplied; 0 leaves a row out.
#' @noRd
refitter <- function(fit) UseMethod("refitter")

#' @export
refitter.default <- function(fit) {
  stop_tauline(
    "refit", "A fit of class \"", class(fit)[1L], "\" cannot be refitted for this. ",
    "Fit the levels that you need, and predict from those."
  )
}

#' What a summary reports besides the coefficients
#' @param fit A "tauline_fit".
#' @return A list with any of `pseudo_r2` (m numbers), `notes` (as an error method's) and
#'   `class` (put before the classes of each level's summary).
#' @noRd
summary_facts <- function(fit) UseMethod("summary_facts")

#' @export
summary_facts.default <- function(fit) list()
