#' Inference after selection
#'
#' Estimates the coefficients of a few named columns when there are too many others to fit them
#' all. Intervals from a refit on the columns that a lasso chose do not cover: the lasso drops
#' columns whose effect is small, even when they are strongly related to the target. Double
#' selection (Belloni, Chernozhukov and Kato 2019) also keeps the columns that predict the target.
#'
#' For each target and level:
#' 1. A lasso of `y` on all the columns, at the pivotal `lambda`, chooses controls.
#' 2. Refits at two nearby levels estimate each row's density at its quantile.
#' 3. A least-squares lasso of the target on the other columns, weighted by the squared densities,
#'    chooses more controls.
#' 4. The fit on the target and both sets of controls, weighted by the densities, gives the
#'    estimate, with the default standard error of [summary.rq()].
#'
#' For expectiles, the weights of step 3 are the loss's own and step 4 has none. The method needs
#' both `y` and the target to depend mostly on a few columns, far fewer than \eqn{\sqrt n}.
#'
#' @inheritParams rq_path
#' @inheritParams rq
#' @param tau Numeric vector of levels strictly between 0 and 1.
#' @param targets The columns whose coefficients are wanted: their numbers or names, or terms of the
#'   formula.
#' @param keep Columns that are always among the controls, given in the same way.
#' @param level Number: the coverage of the intervals.
#' @return A list of class `"tauline_effect"`: `table`, with a row for each target and level, and
#'   `controls`, the names of the columns chosen for each row. It has the methods of a fit's
#'   coefficients, from `summary()` to `plot()`, and its predictions are the targets' part of the
#'   quantile. `confint()` on a path or subset calls this function for `parm`.
#' @references Belloni, A., Chernozhukov, V. and Kato, K. (2019). Valid post-selection inference in
#'   high-dimensional approximately sparse quantile regression models. *Journal of the American
#'   Statistical Association*, 114, 749-758.
#' @examples
#' x <- matrix(rnorm(200 * 100), 200)
#' dose <- x[, 1] + rnorm(200)
#' y <- 0.5 * dose + 0.3 * x[, 1] + x[, 2] + rnorm(200)
#' rq_effect(cbind(dose, x), y, tau = c(0.25, 0.5), targets = "dose")
#' @export
rq_effect <- function(x, ...) UseMethod("rq_effect", formula_or_first(x, ...))

#' @rdname rq_effect
#' @export
rq_effect.default <- function(x, y, tau = 0.5, targets, keep = NULL, loss = "quantile",
                              weights = NULL, intercept = TRUE, level = 0.95, ...,
                              cluster = NULL, lag = NULL, counts = FALSE) {
  refuse_dots(...)
  call <- generic_call(match.call(), "rq_effect")
  problem <- as_problem(x, y, weights, if (!missing(intercept)) intercept, call)
  targets <- find_columns(problem, if (!missing(targets)) targets, "targets")
  if (length(targets) == 0L) {
    stop_tauline("argument", "`targets` is missing. Name the columns whose effects you want.")
  }
  keep <- find_columns(problem, keep, "keep")
  level <- check_number(level, 0, 1, open = TRUE)
  tau <- open_levels(tau)
  clusters <- problem$clusters %||% matrix_clusters(cluster, problem$weights, length(problem$y))
  found <- double_selections(problem, targets, keep, tau, loss)
  fit <- new_estimate(
    problem["call"], vapply(found, `[[`, 0, "estimate"), problem$names[targets], tau,
    "tauline_effect",
    nobs = rows_with_weight(problem),
    controls = lapply(found, function(one) problem$names[utils::head(one$columns, -1L)]),
    level = level, targets = targets, loss = with_loss(problem, 0.5, loss)$loss,
    weights = problem$weights, edf = max(lengths(lapply(found, `[[`, "columns"))),
    problem = problem, regressions = found
  )
  fit <- with_dependence(fit, lag, counts, clusters)
  errors <- fit_errors(fit)
  b <- errors$coefficients
  fit$table <- data.frame(
    term = rownames(b)[row(b)], tau = tau[col(b)], estimate = c(b),
    std.error = c(errors$std_errors), df = errors$df
  )
  fit
}

#' @rdname rq_effect
#' @export
rq_effect.formula <- function(formula, tau = 0.5, data, subset, weights, na.action,
                              contrasts = NULL, ..., cluster = NULL) {
  data <- if (!missing(data)) data
  tau <- check_levels(tau, open = TRUE)
  problem <- formula_problem(match.call(), parent.frame(), "rq_effect", formula, data)
  rq_effect.default(problem, tau = tau, ...)
}

#' The columns of a lasso at the pivotal lambda
#' @param free,barred Integer vectors: the columns that are always in, and never.
#' @noRd
pivotal_columns <- function(problem, free, barred = NULL) {
  penalty <- new_penalty(replace(replace(rep(1, length(problem$names)), free, 0), barred, Inf))
  union(free, native_path(problem, penalty, pivotal_lambda(problem, penalty))$active)
}

#' Each row's density at its quantile, over the median one; within limits, as the estimate is noisy
#' @noRd
relative_densities <- function(problem, columns, limit = 2) {
  tau <- problem$tau
  h <- min(bandwidth.rq(tau, rows_with_weight(problem), hs = FALSE), tau / 1.5, (1 - tau) / 1.5)
  x <- chosen_design(problem, columns)
  ends <- native_fit(x, problem$y, tau + c(-h, h), problem$weights)$residuals
  spread <- ends[, 1L] - ends[, 2L]
  typical <- weighted_quantile(spread, 0.5, problem$weights)
  if (typical > 0) 1 / pmin(pmax(spread / typical, 1 / limit), limit) else rep(1, length(spread))
}

#' @return A list of `double_selection()`s: each target in turn, level after level.
#' @noRd
double_selections <- function(problem, targets, keep, tau, loss) {
  cells <- expand.grid(target = targets, tau = tau)
  lapply_with_progress(seq_len(nrow(cells)), function(k) {
    target <- cells$target[k]
    double_selection(with_loss(problem, cells$tau[k], loss), target, setdiff(keep, target))
  })
}

#' @return The last regression, as a list: its `columns`, the target last; its `tau`, `weights` and
#'   `residuals`; which of its design's columns are `free`; and the target's `estimate`.
#' @noRd
double_selection <- function(problem, target, keep) {
  is_quantile <- problem$loss == "quantile"
  first <- pivotal_columns(problem, c(target, keep))
  densities <- if (is_quantile) relative_densities(problem, first)
  curvature <- if (is_quantile) {
    densities^2
  } else {
    expectile_weights(refit_columns(problem, first)$residuals, problem$tau)
  }

  auxiliary <- with_loss(problem, 0.5, "expectile")
  auxiliary$y <- as.vector(problem$x[, target])
  auxiliary$weights <- times_weights(problem$weights, curvature)
  controls <- sort(setdiff(union(first, pivotal_columns(auxiliary, keep, target)), target))

  # The target comes last, so that it is the one found aliased if the controls explain it.
  x <- chosen_design(problem, c(controls, target))
  weights <- times_weights(problem$weights, densities)
  fit <- (if (is_quantile) native_fit else native_expectiles)(x, problem$y, problem$tau, weights)
  free <- !is.na(c(fit$coefficients))
  if (!free[ncol(x)] || sum(free) >= rows_with_weight(problem)) {
    stop_tauline(
      "rank", "The effect of ", listed(problem$names[target]), " cannot be told from those of the ",
      "other columns. Drop the columns that repeat it."
    )
  }
  list(
    columns = c(controls, target), tau = problem$tau, weights = weights,
    residuals = c(fit$residuals), free = free, estimate = fit$coefficients[ncol(x)]
  )
}

#' @export
declared_traits.tauline_effect <- function(fit) {
  loss <- if (fit$loss == "quantile") "check" else fit$loss
  new_traits(list(sandwich = effect_errors), loss = loss)
}

# Each estimate is the last coefficient of a regression of its own.
effect_errors <- function(fit, dependence) {
  problem <- fit$problem
  found <- fit$regressions %||% double_selections(problem, fit$targets, NULL, fit$tau, fit$loss)
  influence <- function(j) {
    own <- found[[j]]
    x <- chosen_design(problem, own$columns)
    used <- weighted_rows(list(x = x, y = problem$y, weights = own$weights))
    design <- whitened_rows(used$x, own$free, used$weights, dependence, used_weights(fit))
    residuals <- in_use(own$residuals, fit)
    if (fit$loss == "expectile") {
      return(expectile_influence(design, residuals, own$tau, dependence))
    }
    check_influence(design, check_level(residuals, used$y, own$tau), dependence)
  }
  combine <- function(influences) {
    Map(influences, seq_along(found), f = function(influence, j) {
      outer(seq_along(found) == j, influence$map[nrow(influence$map), ])
    })
  }
  label <- "sandwich after double selection"
  list(label = label, influence = influence, count = length(found), combine = combine)
}

#' @exportS3Method generics::tidy
tidy.tauline_effect <- function(x, conf.level = x$level, conf.int = TRUE, ...) {
  tidy.tauline_estimate(x, conf.int = conf.int, conf.level = conf.level, ...)
}

#' @export
print.tauline_effect <- function(x, digits = 4L, ...) {
  warn_dots(...)
  print_call(x)
  cat(
    "Effects on the ", x$loss, " after double selection from ", length(x$problem$names),
    " columns, with ", percent_labels(x$level), " intervals\n\n",
    sep = ""
  )
  table <- data.frame(coefficient_table(x, level = x$level)[-5L], controls = lengths(x$controls))
  table$p.value <- format.pval(table$p.value, 2L, 1e-4)
  print(table, digits = digits, row.names = FALSE)
  invisible(x)
}

#' @export
confint.tauline_effect <- function(object, parm = NULL, level = object$level, ...) {
  confint.tauline_estimate(object, parm, level, ...)
}

#' @export
confint.tauline_steps <- function(object, parm, level = 0.95, ...) {
  if (missing(parm)) stop_tauline("argument", "`parm` is missing. Name the columns that you want.")
  problem <- structure(object$problem, class = "tauline_problem")
  keep <- object$keep %||% which(object$penalty$factors[object$penalty$group] == 0)
  targets <- find_columns(problem, parm, "parm")
  fit <- rq_effect.default(problem, NULL, object$tau, targets, keep, object$loss)
  confint(fit, level = level, ...)
}

#' @export
predict.tauline_effect <- function(object, newx = NULL, newdata = NULL, ...) {
  warn_dots(...)
  new <- new_features(object$problem, either_name(newx, newdata))
  values <- as.matrix(new$x[, object$targets, drop = FALSE] %*% coef(object))
  by_level(values, new$rows, if (length(object$tau) > 1L) level_labels(object$tau))
}
