#' Quantiles of a location and a scale
#'
#' Machado and Santos Silva's (2019) quantile regression by moments. The model is
#' \deqn{y = \alpha + x'\beta + (\delta + x'\gamma) U,}
#' where the effects \eqn{\alpha} and \eqn{\delta} belong to the groups after the bar, and \eqn{U}
#' has one distribution in all rows. Least squares gives the location, and least squares of the
#' absolute residuals gives the scale. The slopes at level \eqn{\tau} are
#' \eqn{\beta + q(\tau) \gamma}, with \eqn{q} the quantile of the residuals over their scales.
#'
#' All levels share the effects, so a panel of a few rows a group has slopes even in the tails, and
#' millions of rows take seconds. The price is the model: a slope can only rise or only fall with
#' the level, and outliers in the response act as they do on least squares. Quantiles cross in the
#' rows whose fitted scale is not positive; the fit counts them, in its field `nonpositive`.
#'
#' @section Bias and errors:
#' With T rows in a group, \eqn{q \gamma} is too near zero by a term of order 1 / (T - 1). By
#' default it is estimated again from the earlier and the later half of each group of the first
#' variable, and extrapolated to long groups. The field `uncorrected` holds the plain slopes. Rows
#' are ordered as in [short_panels]; if some predictor does not vary within the halves, as a year's
#' indicator does not, each group's halves start at a different row. The location is not corrected,
#' so lags of the response bias it as they do least squares.
#'
#' `summary()` clusters by the first variable after the bar. Its errors include the variance of the
#' correction, and allow for the bias that it leaves. Groups of two rows show no scale, and give no
#' errors. Without clusters, rows of high leverage count as in HC3 and HC4, and a level of a factor
#' with one row gets no error. [short_panels] has the coverage of the intervals.
#'
#' @param formula A formula such as `y ~ x | id + year`, or one with no bar.
#' @param tau Numeric vector of levels, strictly between 0 and 1.
#' @inheritParams rq
#' @param jackknife Flag: correct the bias of short groups? Or a formula such as `~ date`, which
#'   also gives the order of their rows.
#' @return `rq_location_scale()` gives a fit with the usual methods; [fixed_effects()] extracts the
#'   effects at each level. `location_scale()` gives a data frame of the coefficients of the two
#'   equations, with their errors, tests and intervals. Those are `NA` where the data cannot give
#'   them, for the reasons that `summary()` of the fit notes.
#' @references Machado, J. A. F. and Santos Silva, J. M. C. (2019). Quantiles via moments. *Journal
#'   of Econometrics*, 213, 145-173.
#' @examples
#' fit <- rq_location_scale(weight ~ Time | Chick, c(0.1, 0.9), ChickWeight)
#' summary(fit)
#' location_scale(fit)
#' @order 1
#' @export
rq_location_scale <- function(formula, tau = 0.5, data, subset, weights, na.action,
                              jackknife = TRUE, contrasts = NULL, cluster = NULL, lag = NULL,
                              counts = FALSE) {
  tau <- open_levels(tau)
  data <- if (!missing(data)) data
  if (has_bar(formula)) {
    design <- absorbing_design(match.call(), parent.frame(), formula, data, jackknife)
  } else if (missing(jackknife) || isFALSE(jackknife)) {
    design <- model_design(match.call(), parent.frame(), formula, data)
  } else {
    stop_formula("needs groups after a bar for `jackknife`.")
  }
  problem <- design[intersect(c("x", "y", "weights", "groups", "time"), names(design))]
  if (check_flag(counts) && !is.null(problem$weights)) problem$counts <- problem$weights
  found <- solve_location_scale(problem, tau)
  labels <- if (length(tau) > 1L) level_labels(tau)
  fit <- new_fit(
    design, found$coefficients, tau,
    c("tauline_location_scale", if (has_bar(formula)) c("tauline_effects", "tauline_grouped")),
    fitted = found$fitted, formula = design$formula %||% plain_formula(design$terms),
    effect_terms = design$effects, groups = design$groups, effects = found$effects,
    order = design$time, uncorrected = by_level(found$uncorrected, design$names, labels),
    nonpositive = found$nonpositive, edf = rep(found$rank, length(tau))
  )
  with_dependence(fit, lag, counts)
}

#' @param problem List of `x`, `y` and `weights`; with effects, their `groups`; for the jackknife,
#'   each row's `time`; and any `counts`.
#' @noRd
solve_location_scale <- function(problem, tau) {
  whole <- moment_equations(problem)
  q <- residual_quantiles(whole, tau)
  plain <- whole$location + outer(whole$scale, q)
  found <- list(
    coefficients = plain, fitted = problem$y - whole$residuals + outer(whole$sigma, q),
    nonpositive = sum(whole$sigma < 0 & whole$informs), rank = whole$rank
  )
  if (is.null(problem$groups)) {
    return(found)
  }
  effects <- whole$effects[, 1L] + outer(whole$effects[, 2L], q)
  halves <- panel_halves(problem, whole)
  if (!is.null(halves)) {
    shift <- jackknife_shift(whole, halves, level_spreads(tau))
    found[c("coefficients", "uncorrected")] <- list(plain + shift, plain)
    found$fitted <- found$fitted + whole$x %*% shift
    effects <- effects - whole$means %*% shift
  }
  c(found, list(effects = effects_by_factor(effects, problem)))
}

#' The least-squares equations of the location and the scale
#' @return A list: the slopes `location` and `scale`, `NA` unless `free`; each row's `residuals`,
#'   fitted scale `sigma`, and `x` less its effects, which are `means`; that `x` made `white`; the
#'   `weights` and their sum `mass`; flags for the rows whose residual `informs`; the equations'
#'   `effects`, and their `burden`, 1 / (T - 1) in a balanced panel; and the `rank`. `regress()`
#'   fits any other response.
#' @noRd
moment_equations <- function(problem) {
  weights <- problem$weights
  project <- function(v) list(residuals = v, rank = 0L)
  if (!is.null(problem$groups)) project <- group_projection(problem$groups, weights)
  both <- project(cbind(problem$y, problem$x))
  columns <- function(j) lapply(Filter(is.matrix, both), function(part) part[, j, drop = FALSE])
  within <- columns(-1L)
  x <- within$residuals
  free <- varies_within(problem$x, x, weights)
  if (!any(free)) stop_formula("has no predictor that varies within the groups.")
  white <- whitened(some_columns(x, free), weights)
  mass <- total_weight(problem)
  regress <- function(y, left = project(cbind(y))) {
    b <- column_totals(white$x, times(left$residuals, weights)) / mass
    slopes <- c(with_aliased(white$back %*% b, free))
    list(
      slopes = slopes, residuals = drop(left$residuals - design_product(white$x, b)),
      effects = if (!is.null(left$coefficients)) {
        left$coefficients - slope_values(within$coefficients, slopes)
      }
    )
  }
  location <- regress(left = columns(1L))
  rank <- sum(free) + both$rank
  rm(both)
  size <- abs(location$residuals)
  scale <- regress(size)
  sigma <- size - scale$residuals
  # The residual of a group's only row is zero, and so is its scale.
  informs <- abs(sigma) > 1e-8 * mean(size) + 1e-14 * abs(problem$y)
  if (!is.null(weights)) informs <- informs & weights > 0
  informed <- effect_count(problem$groups, informs)
  list(
    location = location$slopes, scale = scale$slopes, free = free, residuals = location$residuals,
    sigma = sigma, x = x, white = white, means = within$coefficients, weights = weights,
    mass = mass, informs = informs, effects = cbind(location$effects, scale$effects),
    rank = rank, regress = regress,
    burden = informed / (sum(times(informs, problem$counts)) - informed)
  )
}

# The effects that the flagged rows have, if their groups are connected.
effect_count <- function(groups, rows) {
  present <- function(codes) sum(tabulate(if (all(rows)) codes else .subset(codes, rows)) > 0L)
  sum(vapply(groups, present, 0L)) - max(length(groups) - 1L, 0L)
}

residual_quantiles <- function(equations, tau) {
  rows <- equations$informs
  if (!any(rows)) {
    return(numeric(length(tau)))
  }
  ratios <- equations$residuals / equations$sigma
  weighted_quantile(if (all(rows)) ratios else ratios[rows], tau, equations$weights[rows])
}

#' @return `NULL` if there is no jackknife, or the halves' `moment_equations()` with their `rows`.
#' @noRd
panel_halves <- function(problem, whole) {
  if (is.null(problem$time) || !isTRUE(whole$burden < 1)) {
    return(NULL)
  }
  unit <- as.integer(problem$groups[[1L]])
  used <- which(rep_len(problem$weights %||% 1, length(unit)) > 0)
  # Groups with no weight are numbered last, so that they change the halves of no other.
  unit <- first_appearance(c(unit[used], unit))[-seq_along(used)]
  place <- places_in_time(unit, problem$time, used)
  size <- tabulate(unit[used], max(unit))[unit]
  for (staggered in c(FALSE, TRUE)) {
    if (staggered) place <- (place + unit) %% pmax(size, 1L) + 1L
    # A middle row goes with the earlier half in every other group.
    is_first <- 2L * place <= size + unit %% 2L
    halves <- lapply(list(which(is_first), which(!is_first)), half_equations, problem)
    kept <- Reduce(`&`, lapply(halves, function(half) half$free %||% FALSE))
    if (all(kept == whole$free)) {
      return(halves)
    }
  }
  stop_constant_in_halves(colnames(problem$x)[kept != whole$free])
}

half_equations <- function(rows, problem) {
  half <- lapply(problem[names(problem) %in% c("x", "y", "weights", "counts")], some_rows, rows)
  half$groups <- lapply(problem$groups, `[`, rows)
  tryCatch(c(moment_equations(half), list(rows = rows)), tauline_error_formula = function(e) NULL)
}

# The bias is proportional to the burden, so this multiple of the halves' excess is the whole's.
jackknife_factor <- function(whole, halves) {
  if (length(halves) == 0L) {
    return(0)
  }
  ratio <- (halves[[1L]]$burden + halves[[2L]]$burden) / 2 / whole$burden
  1 / (max(ratio, 2, na.rm = TRUE) - 1)
}

#' @param statistic Function of the equations of the whole or a half.
#' @return What the jackknife adds to it; 0 for aliased terms.
#' @noRd
jackknife_shift <- function(whole, halves, statistic) {
  excess <- Reduce(`+`, lapply(halves, statistic), 0) / 2 - statistic(whole)
  -jackknife_factor(whole, halves) * replace(excess, is.na(excess), 0)
}

level_spreads <- function(tau) {
  function(equations) outer(equations$scale, residual_quantiles(equations, tau))
}
