# Instrumental-variable quantile regression: the interface and the fit.

#' Quantile regression with instruments
#'
#' Chernozhukov and Hansen's inverse quantile regression, for treatments that are not independent
#' of the error. The estimate of the treatment's coefficient `a` is the value at which the
#' instruments explain least of the quantile of `y - d'a`, by the Wald statistic of their
#' coefficients. It is found by Newton's method from two-stage least squares; with one treatment,
#' the whole line is searched if that leaves the instruments any effect.
#'
#' A standard error assumes strong instruments, and [iv_confidence_set()] does not. So the interval
#' and the p-value of a single treatment come from that set, in `summary()`, `confint()`, `tidy()`
#' and plots alike. They do for two or three treatments if the instruments are weak, with a
#' first-stage F statistic (Cragg and Donald's) below 10; the standard errors that rest on the
#' instruments are then `NA`. Give those methods `robust = TRUE` or `FALSE` to choose. `se = "boot"`
#' is the bootstrap.
#'
#' @inheritParams rq_counts
#' @param formula Formula `y ~ controls | treatments ~ instruments`. Write `1` for no controls.
#'   In [update()], `. ~ . + x` changes the controls, and `. ~ . | . ~ . + z` the instruments.
#' @param grid `NULL`, or the only values of the treatment's coefficient to try: a numeric vector,
#'   or a matrix with a column for each treatment.
#' @return A fit of class `"tauline_iv"`, with the fields of an [rq()] fit and with `endogenous` and
#'   `instruments`, the names of those columns. `wald` is the statistic at each level's estimate:
#'   with more instruments than treatments, a chi-squared test of whether they agree.
#' @references Chernozhukov, V. and Hansen, C. (2008). Instrumental variable quantile regression: a
#'   robust inference approach. *Journal of Econometrics*, 142, 379-398.
#' @examples
#' set.seed(1)
#' d <- data.frame(offer = rnorm(1000), ability = rnorm(1000), age = runif(1000))
#' d$training <- d$offer + d$ability + rnorm(1000)
#' d$wage <- d$training + d$age + d$ability
#' coef(rq(wage ~ age + training, data = d)) # too high
#' summary(rq_iv(wage ~ age | training ~ offer, data = d))
#' @export
rq_iv <- function(formula, tau = 0.5, data, subset, weights, na.action, grid = NULL,
                  contrasts = NULL, cluster = NULL, lag = NULL, counts = FALSE) {
  call <- match.call()
  tau <- open_levels(tau)
  data <- if (!missing(data)) check_data(data)
  formula <- as_formula(formula, parent.frame())
  parts <- iv_terms(formula, data)
  frame <- model_frame(call, parent.frame(), parts$all, data)
  described <- attributes(attr(frame, "terms"))
  added <- setdiff(names(described), names(attributes(parts$model)))
  attributes(parts$model)[added] <- described[added]
  design <- frame_design(structure(frame, terms = parts$model), call, contrasts)
  problem <- iv_problem(design, parts, contrasts, check_flag(counts))
  grid <- if (!is.null(grid)) check_iv_grid(grid, problem)
  found <- lapply_with_progress(tau, function(level) iv_level(problem, level, grid), "fitting")
  for (k in which(!vapply(found, `[[`, NA, "converged"))) {
    warn_tauline(
      "convergence", "At tau = ", tau[k], " no value of the coefficients was found at which the ",
      "instruments have no effect. They may be too weak: see `iv_confidence_set()`."
    )
  }
  fit <- new_fit(
    design, do.call(cbind, lapply(found, `[[`, "coefficients")), tau, "tauline_iv",
    formula = formula, parts = parts[c("controls", "first")], grid = grid,
    endogenous = colnames(problem$d), instruments = problem$instruments,
    wald = vapply(found, `[[`, 0, "wald"), rho = NA
  )
  with_dependence(without_loss(fit), lag, counts)
}

#' The rows that have weight, as the search needs them
#' @return A list: `y`, `weights`, the treatments `d`, the controls `x`, and `xz`, the controls and
#'   instruments times the triangle `back` that whitens them, with the latter in columns `z`. Their
#'   `whitened_rows()` are the `design`. `place` gives the positions of the columns of `x` and `d`
#'   among the model's `p`.
#' @noRd
iv_problem <- function(design, parts, contrasts, counts) {
  columns <- function(terms) {
    own <- contrasts[names(contrasts) %in% variable_labels(terms)]
    design_columns(terms, design$frame, own)$x
  }
  controls <- colnames(design$x) %in% colnames(columns(parts$controls))
  first <- columns(parts$first)
  first <- first[, !colnames(first) %in% colnames(design$x)[controls], drop = FALSE]
  if (!all_finite(first)) stop_not_finite(structure(design$frame, terms = parts$all))
  used <- weighted_rows(design)
  if (!is.null(used$rows)) first <- first[used$rows, , drop = FALSE]
  place <- order(!controls)
  place <- place[free_columns(used$x[, place, drop = FALSE])]
  x <- used$x[, place[controls[place]], drop = FALSE]
  d <- used$x[, place[!controls[place]], drop = FALSE]
  xz <- cbind(x, first)
  xz <- xz[, free_columns(xz), drop = FALSE]
  z <- seq_len(ncol(xz))[-seq_len(ncol(x))]
  check_iv_counts(ncol(x), ncol(d), length(z))
  white <- whitened(xz, used$weights)
  problem <- list(
    y = used$y, x = x, d = d, xz = white$x, back = white$back, z = z, instruments = colnames(xz)[z],
    place = place, p = length(controls), counts = counts && !is.null(used$weights)
  )
  with_iv_weights(problem, used$weights)
}

with_iv_weights <- function(problem, weights) {
  free <- rep(TRUE, ncol(problem$xz))
  problem$design <- whitened_rows(problem$xz, free, weights, problem["counts"])
  problem$weights <- problem$design$mass
  problem
}

check_iv_counts <- function(controls, treatments, instruments) {
  if (controls == 0L) stop_tauline("formula", "`formula` needs an intercept or a control.")
  if (treatments == 0L) {
    stop_tauline("formula", "The treatments add nothing to the controls. List each only after `|`.")
  }
  if (instruments < treatments) {
    stop_tauline(
      "formula", "There are ", treatments, " treatment columns but only ", instruments,
      " instruments that add to the controls. Add instruments."
    )
  }
}

check_iv_grid <- function(grid, problem) {
  values <- if (is.data.frame(grid) || is.numeric(grid)) as.matrix(grid)
  names <- colnames(problem$d)
  has_shape <- is.numeric(values) && ncol(values) == length(names) && nrow(values) > 1L
  if (!has_shape || !all(is.finite(values))) {
    stop_argument(grid, "grid", paste("two or more finite values for each of", listed(names)))
  }
  if (setequal(colnames(values), names)) values <- values[, names, drop = FALSE]
  unname(values) + 0
}

fit_iv_problem <- function(fit, dependence = fit[["dependence"]]) {
  contrasts <- fit[["contrasts"]]
  design <- frame_design(model.frame(fit), NULL, contrasts)
  iv_problem(design, fit[["parts"]], contrasts, isTRUE(dependence$counts))
}
