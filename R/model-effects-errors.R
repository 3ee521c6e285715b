# What a fixed-effects fit declares, and what it shares with a panel fit.

#' @export
declared_traits.tauline_effects <- function(fit) {
  methods <- list(sandwich = effects_errors, boot = refit_errors)
  # Where the sandwich corrects nothing, only refitting shows the variance that the jackknife adds.
  if (!is.null(fit[["uncorrected"]]) && !any(is_short(fit[["groups"]], nobs(fit)))) {
    methods <- c(boot = jackknife_errors, methods[1L])
  }
  no_slopes <- "The fit has no slopes, and its effects have no standard errors."
  grouped_traits(if (any(is_estimated(fit))) methods else no_slopes, effects_refit, effects_planes)
}

grouped_traits <- function(errors, refit, planes) {
  new_traits(
    errors, refit, first_groups,
    notes = effects_note, pseudo_r2 = pseudo_r2, absorbed = TRUE,
    restrictions = grouped_restrictions, planes = planes
  )
}

first_groups <- function(fit) {
  units <- first_appearance(in_use(fit[["groups"]][[1L]], fit))
  if (max(units) > 1L) list(units)
}

jackknife_errors <- function(fit, dependence, R = 50L, bsmethod = "wxy", mofn = NULL) {
  refit_errors(fit, dependence, R, bsmethod, mofn)
}

# With a few long groups the errors are those of the same model written with factors.
effects_errors <- function(fit, dependence) {
  problem <- effects_problem(fit_design(fit))
  free <- is_estimated(fit)
  short <- short_factors(problem, dependence)
  columns <- sum(free) + problem$z$p
  most <- min(bread_settings$secant_columns, repeated_rows(fit, dependence) / 10)
  if (length(short) > 0L || columns >= most) {
    return(list(label = "kernel sandwich", influence = function(k) {
      level <- check_level(used_residuals(fit, k), problem$y, fit[["tau"]][k])
      level$score <- in_use(fit[["scores"]][, k], fit) / (problem$weights %||% 1)
      profiled_influence(problem, free, level, fit_rank(fit)[k], short, dependence)
    }))
  }
  x <- cbind(problem$x, as_dense(problem$z))
  free <- c(free, rep(TRUE, problem$z$p))
  free[free] <- free_columns(some_columns(x, free))
  design <- whitened_rows(x, free, problem$weights, dependence)
  list(label = adaptive_label, influence = function(k) {
    level <- solved_level(design, used_residuals(fit, k), problem$y, fit[["tau"]][k])
    influence <- `[[<-`(check_influence(design, level, dependence), "extras", NULL)
    `[[<-`(influence, "findings", c(too_short(problem, level$tau, design$n), influence$findings))
  })
}

#' The effects are profiled out by taking them from the predictors, with the densities as weights
#' @param problem An `effects_problem()` of the rows in use.
#' @param level A `check_level()` with each row's `score`: its dual over its weight.
#' @param short A `short_factors()`.
#' @noRd
profiled_influence <- function(problem, free, level, rank, short, dependence) {
  rows <- whitened_rows(problem$x, free, problem$weights, dependence)
  level$group <- as.integer(problem$groups[[1L]])
  copies <- rows$counts %||% rep(1, length(problem$y))
  # An effect that lies between two rows, not on one, takes a row of the kernel to profile it out.
  # Long groups make up for that with a wider kernel; in short ones it would span the whole group.
  between <- max(1 - sum(copies[level$residuals == 0]) / rank, 0) * max(1 - 4 * rank / rows$n, 0)
  density <- uniform_density(rows, level, 1 + between)
  density <- density * swap_factors(level, level$score, density, copies)
  scores <- short_panel_scores(problem, short, level, rows)
  x <- native_sparse_project(problem$z, problem$x, times(density, problem$weights))$residuals
  design <- whitened_rows(x, free, problem$weights, dependence)
  density <- density * scores$kept
  inverse <- invert_curvature(design, density)
  # A corrected level needs no warning of a thin tail.
  is_said <- function(finding) is.null(scores$size) || !is.null(finding$withholds)
  own <- Filter(is_said, level_findings(design, level, rank = rank))
  findings <- c(scores$findings, own, flat_finding(inverse$flat))
  bread <- inverse$bread * student_factor(design, density, inverse$bread)
  influence <- new_influence(design, bread, scores$score, findings = findings)
  influence$panel_findings <- scores$findings
  if (is.null(scores$size)) {
    return(influence)
  }
  # One Newton step from the fit solves the corrected equations.
  pull <- function(score) crossprod(design$basis, crossprod(x, times(score, design$mass)))
  correction <- pull(scores$score)
  influence$bias <- -c(design$basis %*% inverse$bread %*% correction)
  skew <- if (scores$blindness > 0) {
    scores$blindness * pull(density * x %*% skewness_move(problem, level))
  }
  pulls <- cbind(correction / sqrt(scores$size), pull(scores$leaves), skew)
  with_bias_allowance(influence, pulls, dependence)
}

#' How much wider a 95% interval must be because the Hessian comes from few rows
#'
#' With leverages l in the Hessian, a curvature has the squared relative error
#' `3 sum(l^2) / (p (p + 2))`.
#' @noRd
student_factor <- function(design, density, inverse) {
  p <- ncol(inverse)
  norms <- rows_norms(design$x, design$basis %*% symmetric_root(inverse))
  leverage <- times(density, design$weights) * norms^2
  1 + 1.5 * 3 * sum(times(leverage^2, design$counts)) / (p * (p + 2))
}

#' Factors for the density in groups that have one row on the plane and one more in the kernel
#'
#' When those two change places, the loss bends by the difference of their scores. The kernel takes
#' that to be a half, which in a short group away from the median it is not.
#' @noRd
swap_factors <- function(level, score, density, copies) {
  on <- level$residuals == 0
  near <- !on & density > max(density) / 2
  total <- function(x) c(native_cluster_sums(x + 0, copies, level$group))
  is_pair <- total(on) == 1 & total(near) == 1
  ifelse(is_pair, pmax(2 * abs(total(score * (near - on))), 0.01), 1)[level$group]
}

effects_refit <- function(fit) {
  problem <- effects_problem(fit_design(fit))
  function(multipliers = NULL, tau = fit[["tau"]]) {
    drawn <- reweighted(problem, multipliers)
    slopes <- solve_effects(drawn, tau)$coefficients
    if (is.null(drawn$time)) slopes else jackknife_slopes(drawn, tau, slopes)
  }
}

effects_planes <- function(fit) {
  problem <- effects_problem(fit_design(fit))
  grouped_planes(fit, function(multipliers = NULL, tau) {
    drawn <- reweighted(problem, multipliers)
    found <- solve_effects(drawn, tau)
    list(coefficients = found$coefficients, effects = effects_by_factor(found$effects, drawn))
  })
}

grouped_planes <- function(fit, refit, rank = max(fit_rank(fit))) {
  at <- function(planes, rows) {
    codes <- rows$codes %||% lapply(rows$groups, as.integer)
    effects <- effect_values(planes$effects, codes, rows$trends)
    slope_values(rows$x, planes$coefficients) + c(effects)
  }
  own <- list(coefficients = coef_by_level(fit), effects = fit[["effects"]])
  # An effect is one of its group's rows, so it moves in steps that only many rows make small.
  tail_rows <- 10 * max(fit_rank(fit))
  list(refit = refit, at = at, own = own, rank = rank, tail_rows = tail_rows, grouped = TRUE)
}

# Only slopes can be tested, so both models must absorb the same groups.
grouped_restrictions <- function(larger, smaller) {
  partitions <- function(fit) {
    blocks <- effect_blocks(fit[["groups"]], fit[["trends"]])
    Map(function(k, j) {
      list(first_appearance(fit[["groups"]][[k]]), if (j > 0L) fit[["trends"]]$x[, j])
    }, blocks$owner, blocks$column)
  }
  if (!setequal(partitions(larger), partitions(smaller))) {
    stop_tauline(
      "anova", "The models must have the same terms after the bar. To test those, write the ",
      "groups as factors."
    )
  }
  linear_restrictions(larger, smaller)
}

effects_note <- function(fit) {
  groups <- fit[["groups"]]
  sizes <- toString(paste0(names(groups), " (", vapply(groups, nlevels, 0L), ")"))
  if (!is.null(fit[["targets"]])) {
    return(paste0(
      "Individual effects: ", sizes, ", shrunken towards what their means of the predictors ",
      "suggest, at lambda = ", format(fit[["lambda"]], digits = 3L), "."
    ))
  }
  if (!is.null(fit[["lambda"]])) {
    return(paste0(
      "Individual effects: ", sizes, ", of which ", sum(fit[["effects"]][[1L]] != 0),
      " are not zero at lambda = ", format(fit[["lambda"]]), "."
    ))
  }
  c(
    paste0("Fixed effects: ", sizes, "."),
    if (!is.null(fit[["uncorrected"]])) "The slopes are corrected by the split-panel jackknife."
  )
}

#' A `mean_influence()` on the coefficients of `x`, whose columns decide how many clusters each
#' rests on
#' @param rows List of `x` and `weights`.
#' @param free Logical vector: the coefficients that are estimated.
#' @noRd
coefficient_influence <- function(values, rows, free, dependence, findings = list()) {
  influence <- mean_influence(values, rows$weights, dependence, findings = findings)
  if (is.null(dependence$clusters)) {
    return(influence)
  }
  design <- whitened_rows(rows$x, free, rows$weights, dependence)
  white <- backsolve(design$triangle, some_rows(influence$map %*% influence$bread, free))
  sums <- lapply(dependence$sums(influence$design, influence$score), tcrossprod, white)
  new_influence(design, diag(sum(free)), NULL, sums = sums, findings = findings)
}
