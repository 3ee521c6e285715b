#' Additive quantile models that choose their own smoothness
#'
#' Fits each quantile as a sum of linear and smooth terms, written as in `mgcv::gam()`. The
#' smoothness of every term is chosen from the data, the tails borrow their shape from the centre
#' where the data allow, and several levels never cross. See `vignette("growth-charts")`.
#'
#' @section Terms:
#' | Term | Is |
#' |---|---|
#' | `s(x)` | a curve: a cubic spline with knots at quantiles of `x` |
#' | `s(x, bs = "cc")` | a cyclic curve; any other basis of `mgcv::smooth.terms` serves too |
#' | `s(x, monotone = "increasing")` | a curve that never falls; or `"decreasing"` |
#' | `g + s(x, by = g)` | a curve for each level of a factor |
#' | `s(x, by = z)` | a coefficient of `z`, numeric or logical, that varies with `x` |
#' | `te(x, z)`, `ti(x, z)`, `s(x, z)` | a surface, or its interaction alone |
#' | `s(id, bs = "re")` | a random effect |
#' | `functional(curves, grid)` | the integral of each row of a matrix times a smooth coefficient |
#'
#' `s(x)` includes the straight line in `x`, and `s(x, by = z)` a constant coefficient of `z`. Added
#' as linear terms too, these change little in the fit but get huge standard errors.
#'
#' `k` only limits how much a term can bend. By default a curve has 20 knots, and a surface mgcv's
#' number. If the fit nearly fills that basis, it is doubled while that pays: at most twice, and in
#' models of up to 250 columns. `summary()` says when `k` is still too low, but cannot see a wave
#' that is too quick for the first basis, of more than about nine cycles. The terms take
#' mgcv's arguments except `id` and `sp`, and need mgcv to be installed, but not attached.
#' `functional()` takes `k`, `bs` and `m`. Its `grid` gives the place of each column, evenly spaced
#' or not, and is by default even from 0 to 1. The integral is by the trapezoid rule.
#'
#' @section Method:
#' A robust centre and then the spread about it are fitted with the model's terms, each row weighted
#' by its spread. A level is the centre, plus a multiple of the spread, plus a departure that is
#' penalised towards zero; or a fit of its own, if that has the higher marginal likelihood or the
#' rows crowd at that quantile. Linear terms are never penalised.
#'
#' Each level's curve is the same whichever others are fitted, except where two would cross: there,
#' at any values of the predictors, the predictions are put in order (Chernozhukov, Fernandez-Val
#' and Galichon 2010), which keeps a monotone term monotone.
#'
#' The check loss is smoothed by a kernel that narrows as the rows grow, so a rounded response gets
#' curves that pass between its values. Penalties maximise the marginal likelihood (Wood and Fasiolo
#' 2017), with the loss scaled so that its curvature matches the variance of its slope. Dependent
#' rows hold less information, so `cluster` and `lag` also give smoother curves: pass them here,
#' rather than to `summary()`.
#'
#' A variable with more than 2000 values has its basis interpolated between 2000 points, or 200 for
#' a surface. Time is cubic in the coefficients, so for thousands of groups see [rq_panel()].
#'
#' @inheritParams rq
#' @param formula A model formula, with any of the terms below and an intercept.
#' @param tau Numeric vector of levels strictly between 0 and 1, which are sorted and made distinct.
#' @param data A data frame, list or environment.
#' @param knots Optional list of knots, named by variable, as for `mgcv::gam()`. For a cyclic term,
#'   the two ends of the cycle are enough.
#' @param ... Unknown arguments are an error.
#' @return A list of class `"tauline_gam"` and `"tauline_fit"`, with the fields of an [rq()] fit
#'   that apply, and `edf`: the effective degrees of freedom at each level.
#' @references Chernozhukov, V., Fernandez-Val, I. and Galichon, A. (2010). Quantile and probability
#'   curves without crossing. *Econometrica*, 78, 1093-1125.
#'
#'   Wood, S. N. and Fasiolo, M. (2017). A generalized Fellner-Schall method for smoothing parameter
#'   optimization with application to Tweedie location, scale and shape models. *Biometrics*, 73,
#'   1071-1081.
#' @seealso [summary.tauline_gam()] for tests, bands and plots; [rqss()] for curves with corners.
#' @examplesIf requireNamespace("mgcv", quietly = TRUE)
#' chart <- rq_gam(weight ~ s(Time, monotone = "increasing"), c(0.1, 0.5, 0.9), ChickWeight)
#' predict(chart, data.frame(Time = c(7, 14)))
#' plot(chart, which = "curves")
#'
#' ozone <- rq_gam(Ozone ~ s(Temp) + s(Wind) + Solar.R, 0.75, airquality)
#' summary(ozone)
#' plot(ozone)
#' @aliases functional
#' @export
rq_gam <- function(formula, tau = 0.5, data, subset, weights, na.action, ..., knots = NULL,
                   contrasts = NULL, offset, cluster = NULL, lag = NULL, counts = FALSE) {
  refuse_dots(...)
  need_package("mgcv", "`rq_gam()`")
  tau <- open_levels(tau)
  design <- gam_design(match.call(), parent.frame(), formula, if (!missing(data)) data, contrasts)
  used <- framed_rows(design)
  if (check_flag(counts)) check_counts(used$weights)
  weights <- effective_weights(used$weights, length(used$y), counts)
  check_gam_response(used$y, names(design$frame)[1L], tau, sum(weights))
  check_knots(knots, design$smooths)
  model <- list(
    linear_terms = design$linear_terms, whitening = linear_whitening(used$x, weights),
    counts = counts
  )
  bare <- with_dependence(bare_fit(design, "tauline_gam", list()), lag, counts)
  found <- with_growing_bases(design$smooths, used$frame, knots, function(smooths) {
    gam_solution(c(model, list(smooths = smooths)), used, weights, fit_dependence(bare), tau)
  })
  model <- found$model
  stages <- found$stages
  coefficients <- stage_coefficients(model, stages)
  blocks <- found$blocks
  if (!is.null(used$rows)) blocks <- gam_blocks(model, design$frame, design$contrasts)
  design$names <- c(design$names, unlist(lapply(model$parts, function(part) {
    paste0(part$label, ".", seq_along(part$columns))
  })))
  fit <- new_fit(
    design, coefficients, tau, "tauline_gam",
    fitted = ordered_product(blocks, coefficients), method = "gam", additive = model,
    stages = stages, edf = vapply(stages$levels, function(level) sum(level$df), 0),
    formula = design$formula, assign = gam_assign(design$assign, model),
    line_relations = line_relations(used$x, straight_lines(model$smooths, used$frame))
  )
  with_dependence(fit, lag, counts)
}

# Each column's term. The attribute `factors` is as that of `terms()`, with the smooths as terms.
gam_assign <- function(linear, model) {
  pattern <- attr(model$linear_terms, "factors")
  labels <- c(colnames(pattern), part_labels(model$parts))
  smooth <- length(colnames(pattern)) + seq_along(model$parts)
  factors <- matrix(0L, NROW(pattern) + length(smooth), length(labels))
  factors[seq_len(NROW(pattern)), seq_along(colnames(pattern))] <- pattern
  factors[cbind(NROW(pattern) + seq_along(smooth), smooth)] <- 1L
  sizes <- vapply(model$parts, function(part) length(part$columns), 0L)
  structure(c(linear, rep(smooth, sizes)), factors = `colnames<-`(factors, labels))
}

# Weights that sum to Kish's effective number of rows, unless they count rows.
effective_weights <- function(weights, n, counts) {
  if (is.null(weights) || counts) {
    return(weights %||% rep(1, n))
  }
  weights <- weights / max(weights)
  weights * sum(weights) / sum(weights^2)
}

check_gam_response <- function(y, name, tau, n) {
  if (min(y) == max(y)) {
    stop_tauline(
      "data", "The response ", listed(name), " is constant, so it has no curve to fit. ",
      "Check `formula` and `subset`."
    )
  }
  beyond <- pmin(tau, 1 - tau)
  if (n * min(beyond) < 1 - 1e-9) {
    stop_tauline(
      "tau", "With ", round(n), " rows, no value of ", listed(name), " should lie beyond `tau = ",
      tau[which.min(beyond)], "`, which needs ", format(ceiling(1 / min(beyond) - 1e-6)),
      ". Use a level nearer 0.5, or more data."
    )
  }
}

check_knots <- function(knots, smooths) {
  variables <- unlist(lapply(smooths, function(term) lapply(term$variables, frame_label)))
  named <- is.list(knots) && !is.null(names(knots)) && all(names(knots) %in% variables)
  if (!is.null(knots) && !(named && all(vapply(knots, is.numeric, NA)))) {
    stop_argument(knots, "knots", "a list of numbers, named by variables of the smooth terms")
  }
}

#' @return A list: the flags of the `free` linear columns; the `basis` that makes them orthogonal
#'   and of unit size; and in it, the coefficients `one` of a constant.
#' @noRd
linear_whitening <- function(x, weights) {
  free <- if (ncol(x) > 0L) free_columns(x)
  if (any(free)) {
    squares <- weights^2 / sum(weights^2)
    basis <- crossprod(selection(free), native_whitening(x, squares, which(free))$transform)
    one <- c(crossprod(basis, crossprod(x, squares)))
  }
  if (!any(free) || abs(sum(one^2) - 1) > 1e-6) {
    stop_formula("needs an intercept, since the levels differ by at least a constant. Put it back.")
  }
  list(free = free, basis = basis, one = one)
}

#' @export
declared_traits.tauline_gam <- function(fit) {
  new_traits(
    list(bayes = gam_errors, boot = refit_errors),
    refit = gam_refit, notes = gam_notes, planes = gam_planes,
    determined = function(values, fit, design) {
      determined_by_lines(
        values, fit, design$blocks[[1L]]$table,
        straight_lines(fit[["additive"]]$smooths, design$frame)
      )
    }
  )
}

#' @export
new_design.tauline_gam <- function(fit, newdata, na.action = na.pass, response = FALSE,
                                   blocks = FALSE, ...) {
  design <- frame_for(fit, newdata, na.action, response)
  design$blocks <- gam_blocks(fit[["additive"]], design$frame, fit[["contrasts"]])
  # Without aliased columns, points need no matrix.
  if (!blocks || !all(is_estimated(fit))) design$x <- gam_matrix(design$blocks)
  design
}

#' @export
fit_design.tauline_gam <- function(fit, blocks = FALSE, ...) {
  used <- used_frame(fit)
  used$blocks <- gam_blocks(fit[["additive"]], used$frame, fit[["contrasts"]])
  c(used, if (!blocks) list(x = gam_matrix(used$blocks)))
}

#' @export
predict_by_level.tauline_gam <- function(fit, design) {
  labelled_values(ordered_product(design$blocks, coef_by_level(fit)), fit, design)
}

stored_problem <- function(fit) {
  used <- fit_design(fit, blocks = TRUE)
  gam_problem(fit[["additive"]], list(x = used$blocks, y = used$y))
}

gam_weights <- function(fit) {
  model <- fit[["additive"]]
  effective_weights(used_weights(fit), nobs(fit), model$counts) / model$design_effect
}

# Multipliers count as repeats, so that a resample is smoothed as much as the data were.
gam_refit <- function(fit) {
  problem <- stored_problem(fit)
  weights <- gam_weights(fit)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    stages <- gam_stages(problem, times_weights(weights, multipliers), tau)
    stage_coefficients(fit[["additive"]], stages)
  }
}

gam_planes <- function(fit) {
  at <- function(planes, rows) native_gam_product(rows$blocks, replace(planes, is.na(planes), 0))
  # A refit keeps the whole fit's coordinates, so it does not mark the linear terms that it loses.
  free <- function(planes, rows, multipliers) {
    linear <- free_columns(some_rows(rows$blocks[[1L]]$table, which(multipliers > 0)))
    replace(!is.na(planes[, 1L]), which(!linear), FALSE)
  }
  replace(linear_planes(fit), c("at", "free"), list(at, free))
}
