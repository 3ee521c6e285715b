#' Fixed effects
#'
#' `rq(y ~ x | firm + year)` gives every firm and every year its own intercept at each level. The
#' fit is exact: it has the loss of `y ~ x + firm + year`, but only the slopes are shown.
#' `fixed_effects()` extracts the intercepts.
#'
#' Any number of variables may follow the bar, of any type; `a:b` makes a group of each
#' combination. Groups with one row and groups that are not connected are allowed. A predictor
#' that the effects absorb gets an `NA` slope.
#'
#' The first variable's effects carry the level of the response. The others are 0 at their first
#' level, and at as many more as the data leave undetermined. `predict()` gives `NA`, with a
#' warning, for a new group or a combination of groups that the data do not connect. Where a range
#' of effects is optimal, as for the median of an even number of rows, the fit is near its centre.
#' `predict()` has prediction intervals, but no confidence intervals.
#'
#' [short_panels] describes the standard errors, the bias of short panels, and `jackknife = TRUE`.
#'
#' @section Group slopes:
#' As in the fixest package, `| id[t]` gives every `id` an intercept and a slope in `t`, and
#' `| id[t, I(t^2)]` two slopes. `| id[[t]]` gives it the slope alone; if no term has intercepts,
#' the model keeps its common one, unless `0 +` removes it. The variables may be numbers, logical
#' values, dates (by the day) or times (by the second). A slope that the data leave undetermined, as
#' in a group with one row, has an arbitrary value, and predictions that would depend on it are
#' `NA`. Every slope takes one more row of each group, which makes a short panel shorter.
#'
#' @section Speed:
#' With one or two variables, such as workers and firms, time and memory are nearly linear in the
#' rows, however the groups are connected. The steps of the solver are then iterative, but the fit
#' has the same certificate as any other. Each group of a further variable costs about as much as
#' a predictor, which matters from a few hundred. Slopes for thousands of groups are quick too,
#' unless another variable with thousands of groups is crossed with them at random: time then grows
#' with the cube of that number.
#'
#' @param fit A fit of [rq()] or [rq_location_scale()] with a bar in its formula, or of
#'   [rq_panel()]. For [rq_mixed()], see [ranef()].
#' @return A list with an element for each variable after the bar: a named vector, or a matrix
#'   with a column for each level if they have their own effects. Group slopes follow, with names
#'   such as `id[[t]]`.
#' @seealso [rq_panel()] for effects that are shrunken and shared by the levels.
#' @examples
#' fit <- rq(log(weight) ~ Time | Chick, tau = c(0.25, 0.75), data = ChickWeight)
#' summary(fit)
#' head(fixed_effects(fit)$Chick)
#' predict(fit, data.frame(Time = 10, Chick = 3))
#'
#' trends <- rq(log(weight) ~ I(Time^2) | Chick[Time], data = ChickWeight)
#' head(fixed_effects(trends)$`Chick[[Time]]`)
#'
#' rq(log(weight) ~ Time | Chick, tau = 0.75, data = ChickWeight, jackknife = ~Time)
#' @export
fixed_effects <- function(fit) {
  if (!inherits(fit, "tauline_grouped") || inherits(fit, "tauline_mixed")) {
    stop_argument(fit, "fit", "a fit with fixed effects, such as rq(y ~ x | id)")
  }
  trends <- fit[["trends"]]
  blocks <- effect_blocks(fit[["groups"]], trends)
  effects <- Map(function(values, groups) {
    by_level(values, levels(groups), if (ncol(values) > 1L) level_labels(fit[["tau"]]))
  }, fit[["effects"]], fit[["groups"]][blocks$owner])
  if (is.null(trends)) {
    return(effects)
  }
  owners <- vapply(fit[["effect_terms"]][blocks$owner], function(variables) {
    paste(vapply(variables, frame_label, ""), collapse = ":")
  }, "")
  brackets <- c("", paste0("[[", colnames(trends$x), "]]"))
  `names<-`(effects, paste0(owners, brackets[blocks$column + 1L]))
}

fit_effects <- function(spec, ..., jackknife = FALSE, control = list()) {
  options <- given_options(...)
  refuse_unsupported(ci = options$ci, rhs = options$rhs)
  limit <- check_sparse_control(control)$maxiter
  tau <- spec$tau
  design <- absorbing_design(spec$call, spec$env, spec$formula, spec$data, jackknife, slopes = TRUE)
  problem <- effects_problem(design)
  design$x <- NULL
  found <- solve_effects(problem, tau, limit)
  rank <- found$rank
  if (!is.null(problem$time)) found <- jackknifed(problem, tau, found)
  solved_fit(
    design, found, tau, c("tauline_effects", "tauline_grouped", rq_classes(tau)),
    method = "sfn", formula = design$formula, effect_terms = design$effects, groups = design$groups,
    trends = design$trends,
    effects = effects_by_factor(found$effects, problem), scores = found$dual, order = problem$time,
    edf = rep(rank, length(tau)),
    uncorrected = by_level(found$uncorrected, design$names, if (length(tau) > 1L) level_labels(tau))
  )
}

#' @param rows List of `x`, `y`, `weights`, `groups`, and any `trends` and `time`.
#' @return Those, the design `z` of the effects, and for each factor the number of `parameters` that
#'   a group has.
#' @noRd
effects_problem <- function(rows) {
  c(rows[intersect(c("x", "y", "weights", "groups", "trends", "time"), names(rows))], list(
    z = effects_columns(rows$groups, rows$trends),
    parameters = tabulate(effect_blocks(rows$groups, rows$trends)$owner)
  ))
}

solve_effects <- function(problem, tau, max_iterations = 0L) {
  slopes <- list(tau = tau, weights = problem$weights)
  a <- problem$z
  a[c("x", "dense", "p")] <- list(problem$x, a$p + seq_len(ncol(problem$x)), a$p + ncol(problem$x))
  found <- solve_sparse(a, problem$y, slopes, max_iterations = max_iterations, ordered = FALSE)
  is_effect <- seq_len(nrow(found$coefficients)) <= problem$z$p
  found$effects <- found$coefficients[is_effect, , drop = FALSE]
  found$coefficients <- found$coefficients[!is_effect, , drop = FALSE]
  with_exact_zeros(found, native_column_squares(problem$x), problem$weights)
}

#' @return A list of matrices, groups by levels; `NA` for a group none of whose rows has weight.
#' @noRd
effects_by_factor <- function(effects, problem) {
  effects[is.na(effects)] <- 0
  blocks <- effect_blocks(problem$groups, problem$trends)
  factors <- problem$groups[blocks$owner]
  skipped <- as.integer(seq_along(factors) > 1L & blocks$column == 0L)
  owner <- rep(seq_along(skipped), vapply(factors, nlevels, 0L) - skipped)
  Map(function(groups, k) {
    values <- rbind(matrix(0, skipped[k], ncol(effects)), effects[owner == k, , drop = FALSE])
    if (!is.null(problem$weights)) {
      values[tabulate(groups[problem$weights > 0], nlevels(groups)) == 0L, ] <- NA
    }
    values
  }, factors, seq_along(skipped))
}

# Methods of fits with groups ----------------------------------------------------------------------

#' @export
print.tauline_grouped <- function(x, digits = getOption("digits"), ...) {
  print_call(x)
  if (length(coef(x)) > 0L) {
    cat("Coefficients:\n")
    print(coef(x), digits = digits, ...)
  }
  notes <- traits(x)$notes(x)
  if (length(notes) > 0L) writeLines(c(if (length(coef(x)) > 0L) "", strwrap(notes)))
  print_degrees(x)
}

#' @export
print.tauline_location_scale <- print.tauline_grouped

#' @export
new_design.tauline_grouped <- function(fit, newdata, na.action = na.pass, response = FALSE,
                                       blocks = FALSE, ...) {
  design <- frame_for(fit, newdata, na.action, response)
  if (is.null(newdata)) {
    design$x <- slope_columns(fit, design$frame)
    return(c(design, list(codes = lapply(fit[["groups"]], as.integer), trends = fit[["trends"]])))
  }
  codes <- new_groups(fit, newdata)
  rows <- length(codes[[1L]]) - length(design$na.action)
  # A model with no slopes takes its rows from the groups.
  if (nrow(design$frame) != rows) design$frame <- list2DF(nrow = rows)
  design$x <- slope_columns(fit, design$frame)
  kept <- which(!seq_along(codes[[1L]]) %in% design$na.action)
  design$codes <- lapply(codes, `[`, kept)
  design$trends <- trend_rows(new_trends(fit, check_data(newdata)), function(x) some_rows(x, kept))
  c(design, list(is_new = TRUE))
}

# Unlike other fits, one with effects may have no slope at all.
slope_values <- function(x, slopes) unname(x %*% replace(slopes, is.na(slopes), 0))

slope_columns <- function(fit, frame) {
  x <- design_columns(attr(frame, "terms") %||% terms(~1), frame, fit[["contrasts"]])$x
  x[, rownames(coef_by_level(fit)), drop = FALSE]
}

#' @export
fit_design.tauline_grouped <- function(fit, ...) {
  design <- NextMethod(blocks = FALSE)
  design$x <- design$x[, rownames(coef_by_level(fit)), drop = FALSE]
  design$groups <- lapply(fit[["groups"]], in_use, fit)
  design$trends <- trend_rows(fit[["trends"]], function(x) in_use(x, fit))
  design$time <- in_use(fit[["order"]], fit)
  design
}

#' @export
predict.tauline_grouped <- function(object, newdata = NULL, type = "none", interval = "none", ...,
                                    se.fit = FALSE) {
  interval <- check_choice(interval, c("none", "confidence", "prediction"))
  if (interval == "confidence" || check_flag(se.fit)) {
    stop_tauline(
      "argument", "A fit with a bar has no confidence interval or `se.fit`, since its effects ",
      "have no standard errors. Write the groups as factors, or use `interval = \"prediction\"`."
    )
  }
  NextMethod()
}

#' @export
predict_by_level.tauline_effects <- function(fit, design) {
  values <- slope_values(design$x, coef_by_level(fit)) +
    effect_values(fit[["effects"]], design$codes, design$trends)
  if (isTRUE(design$is_new)) {
    complete <- complete.cases(design$x, list2DF(design$codes), design$trends$x)
    unknown <- complete & (is.na(values[, 1L]) | is_unconnected(fit, design))
    values[unknown, ] <- NA
    if (any(unknown)) {
      warn_tauline(
        "newdata", sum(unknown), " of the rows of `newdata` get NA: they have a new group, or ",
        "groups that the data do not connect",
        if (!is.null(design$trends)) ", or a group whose slopes the data do not determine", "."
      )
    }
  }
  labelled_values(values, fit, design)
}

# Adding to the effects any combination that cancels on the data must leave a prediction alone.
is_unconnected <- function(fit, design) {
  trends <- fit[["trends"]]
  z <- effects_columns(fit[["groups"]], trends)
  if (fit[["edf"]][1L] == z$p + sum(!is.na(coef_by_level(fit)[, 1L]))) {
    return(FALSE)
  }
  sizes <- vapply(fit[["groups"]], nlevels, 0L)
  units <- vapply(seq_along(trends$owner), function(j) diff(range(trends$x[, j])), 0)
  units <- rep(replace(units, units == 0, 1), sizes[trends$owner])
  arbitrary <- sin(seq_len(z$p)^1.5) / c(rep(1, z$p - length(units)), units)
  matching <- native_sparse_project(z, native_sparse_product(z, arbitrary), fit[["weights"]])
  new <- effects_columns(design$codes, design$trends, sizes)
  abs(c(native_sparse_product(new, arbitrary - matching$coefficients))) > 1e-7
}
