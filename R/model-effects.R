#' Fixed effects
#'
#' `rq(y ~ x | firm + year)` gives every firm and every year its own intercept at each level. The
#' fit is exact: it has the loss of `y ~ x + firm + year`, but only the slopes are shown.
#' `fixed_effects()` extracts the intercepts.
#'
#' Any number of variables may follow the bar, of any type; `a:b` makes a group of each
#' combination. Groups with one row and groups that are not connected are allowed. A predictor
#' that the effects absorb gets an `NA` slope. The variable with the most groups costs little. If
#' the others are crossed with it at random, time grows with the cube of their number of groups and
#' memory with its square, which matters from a few thousand.
#'
#' The first variable's effects carry the level of the response. The others are 0 at their first
#' level, and at as many more as the data leave undetermined. `predict()` gives `NA`, with a
#' warning, for a new group or a combination of groups that the data do not connect. Where a range
#' of effects is optimal, as for the median of an even number of rows, the fit is near its centre.
#' `predict()` has prediction intervals, but no confidence intervals.
#'
#' [short_panels] describes the standard errors, the bias of short panels, and `jackknife = TRUE`.
#'
#' @param fit A fit of [rq()] with a bar in its formula, or of [rq_panel()].
#' @return A list with an element for each variable after the bar: a named vector, or a matrix
#'   with a column for each level if they have their own effects.
#' @seealso [rq_panel()] for effects that are shrunken and shared by the levels.
#' @examples
#' fit <- rq(log(weight) ~ Time | Chick, tau = c(0.25, 0.75), data = ChickWeight)
#' summary(fit)
#' head(fixed_effects(fit)$Chick)
#' predict(fit, data.frame(Time = 10, Chick = 3))
#'
#' rq(log(weight) ~ Time | Chick, tau = 0.75, data = ChickWeight, jackknife = ~Time)
#' @export
fixed_effects <- function(fit) {
  if (!inherits(fit, "tauline_grouped")) {
    stop_argument(fit, "fit", "a fit with fixed effects, such as rq(y ~ x | id)")
  }
  Map(function(values, groups) {
    by_level(values, levels(groups), if (ncol(values) > 1L) level_labels(fit[["tau"]]))
  }, fit[["effects"]], fit[["groups"]])
}

fit_effects <- function(spec, ..., jackknife = FALSE, control = list()) {
  options <- given_options(...)
  refuse_unsupported(ci = options$ci, rhs = options$rhs)
  limit <- check_sparse_control(control)$maxiter
  is_order <- inherits(jackknife, "formula") && length(jackknife) == 2L
  tau <- spec$tau
  design <- panel_design(
    spec$call, spec$env, spec$formula, spec$data, if (is_order) jackknife[[2L]]
  )
  design[c("names", "assign")] <- list(design$names[-1L], design$assign[-1L])
  problem <- effects_problem(design$x[, -1L, drop = FALSE], design$y, design$weights, design$groups)
  design$x <- NULL
  found <- solve_effects(problem, tau, limit)
  if (is_order || check_flag(jackknife)) {
    second <- if (length(design$groups) > 1L) design$groups[[2L]]
    problem$time <- design$frame[["(time)"]] %||% second %||% seq_along(design$y)
    found <- jackknifed(problem, tau, found)
  }
  solved_fit(
    design, found, tau, c("tauline_effects", "tauline_grouped", rq_classes(tau)),
    method = "sfn", formula = design$formula, effect_terms = design$effects, groups = design$groups,
    effects = effects_by_factor(found$effects, problem), scores = found$dual, order = problem$time,
    edf = as.integer(colSums(!is.na(found$coefficients)) + colSums(!is.na(found$effects))),
    uncorrected = by_level(found$uncorrected, design$names, if (length(tau) > 1L) level_labels(tau))
  )
}

effects_problem <- function(x, y, weights, groups) {
  list(x = x, y = y, weights = weights, groups = groups, z = group_indicators(groups))
}

solve_effects <- function(problem, tau, max_iterations = 0L) {
  slopes <- list(tau = tau, weights = problem$weights)
  a <- problem$z
  a[c("x", "dense", "p")] <- list(problem$x, a$p + seq_len(ncol(problem$x)), a$p + ncol(problem$x))
  found <- solve_sparse(a, problem$y, slopes, max_iterations = max_iterations, ordered = FALSE)
  is_effect <- seq_len(nrow(found$coefficients)) <= problem$z$p
  found$effects <- found$coefficients[is_effect, , drop = FALSE]
  found$coefficients <- found$coefficients[!is_effect, , drop = FALSE]
  found
}

#' @return A list of matrices, groups by levels; `NA` for a group none of whose rows has weight.
#' @noRd
effects_by_factor <- function(effects, problem) {
  effects[is.na(effects)] <- 0
  skipped <- as.integer(seq_along(problem$groups) > 1L)
  owner <- rep(seq_along(skipped), vapply(problem$groups, nlevels, 0L) - skipped)
  Map(function(groups, k) {
    values <- rbind(matrix(0, skipped[k], ncol(effects)), effects[owner == k, , drop = FALSE])
    if (!is.null(problem$weights)) {
      values[tabulate(groups[problem$weights > 0], nlevels(groups)) == 0L, ] <- NA
    }
    values
  }, problem$groups, seq_along(skipped))
}

# Methods of fits with groups ----------------------------------------------------------------------

#' @export
print.tauline_grouped <- function(x, digits = getOption("digits"), ...) {
  print_call(x)
  if (length(coef(x)) > 0L) {
    cat("Coefficients:\n")
    print(coef(x), digits = digits, ...)
    cat("\n")
  }
  writeLines(strwrap(effects_note(x)))
  print_degrees(x)
}

#' @export
new_design.tauline_grouped <- function(fit, newdata, na.action = na.pass, response = FALSE,
                                       blocks = FALSE, ...) {
  design <- frame_for(fit, newdata, na.action, response)
  design$x <- slope_columns(fit, design$frame)
  if (is.null(newdata)) {
    return(c(design, list(codes = lapply(fit[["groups"]], as.integer))))
  }
  codes <- new_groups(fit, newdata)
  rows <- length(codes[[1L]]) - length(design$na.action)
  # A model with no slopes takes its rows from the groups.
  if (ncol(design$frame) == 0L) design$frame <- list2DF(nrow = rows)
  design$x <- slope_columns(fit, design$frame)
  design$codes <- lapply(codes, function(code) code[!seq_along(code) %in% design$na.action])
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
  values <- slope_values(design$x, coef_by_level(fit))
  for (k in seq_along(design$codes)) {
    values <- values + rbind(NA, fit[["effects"]][[k]])[design$codes[[k]] + 1L, , drop = FALSE]
  }
  if (isTRUE(design$is_new)) {
    complete <- complete.cases(design$x, list2DF(design$codes))
    unknown <- complete & (is.na(values[, 1L]) | is_unconnected(fit, design$codes))
    values[unknown, ] <- NA
    if (any(unknown)) {
      warn_tauline(
        "newdata", sum(unknown), " of the rows of `newdata` get NA: they have a new group, or ",
        "groups that the data do not connect."
      )
    }
  }
  labelled_values(values, fit, design)
}

# Adding to the effects any combination that cancels on the data must leave a prediction alone.
is_unconnected <- function(fit, codes) {
  z <- group_indicators(fit[["groups"]])
  if (fit[["edf"]][1L] == z$p + sum(!is.na(coef_by_level(fit)[, 1L]))) {
    return(FALSE)
  }
  arbitrary <- sin(seq_len(z$p)^1.5)
  matching <- native_sparse_project(z, native_sparse_product(z, arbitrary), fit[["weights"]])
  new <- group_indicators(codes, vapply(fit[["groups"]], nlevels, 0L))
  abs(c(native_sparse_product(new, arbitrary - matching$coefficients))) > 1e-7
}
