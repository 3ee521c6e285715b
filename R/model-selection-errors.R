# The errors of rq_selection(). A seen row's level G depends on the probit's index and on the
# copula's strength, so their errors add to the scores x (G - 1{y <= x'b}) of every plane.

#' Each seen row's `score` at each of some planes, and the derivatives of its level
#' @param steps Result of `selection_steps()`.
#' @return A list of matrices with a column for each level.
#' @noRd
rotated_scores <- function(steps, tau, b) {
  problem <- steps$problem
  h <- 1e-5
  own <- native_copula_levels(problem, tau, steps$strength)
  shifted <- replace(problem, "index", list(problem$index + h))
  residuals <- apply(problem$y - design_product(problem$x, b), 2L, settled_residuals)
  list(
    level = own, score = check_scores(residuals, own),
    by_index = (native_copula_levels(shifted, tau, steps$strength) - own) / h,
    by_strength = (native_copula_levels(problem, tau, steps$strength + h) - own) / h
  )
}

#' @param level Double vector: each seen row's own.
#' @noRd
selection_bread <- function(problem, b, level, counts = FALSE) {
  target <- column_totals(problem$x, problem$weights * level)
  equation_bread(problem$x, problem$y, b, problem$weights, if (counts) problem$weights, target)
}

#' Each row's effects on the first two steps
#' @return `steps` with `white`, the probit's whitened columns; `on_probit`, the effects on their
#'   coefficients; and `on_strength`.
#' @noRd
first_steps <- function(fit, steps = selection_stepper(fit)()) {
  z <- steps$white <- whitened(steps$z)$x
  ratio <- function(index) exp(dnorm(index, log = TRUE) - pnorm(index, log.p = TRUE))
  side <- 2 * steps$seen - 1
  information <- crossprod(z, steps$weights * ratio(steps$index) * ratio(-steps$index) * z)
  steps$on_probit <- (side * ratio(side * steps$index) * z) %*% invert_hessian(information)$bread
  steps$on_strength <- numeric(nrow(z))
  if (fit[["theta_fixed"]]) {
    return(steps)
  }
  # The planes absorb the part of the chances that x predicts, under weights that are densities.
  x <- steps$x
  chance <- pnorm(steps$problem$index)
  rotated <- rotated_scores(steps, selection_levels, steps$deciles)
  excess <- vapply(seq_along(selection_levels), FUN.VALUE = chance, function(k) {
    root <- sqrt(selection_bread(steps$problem, steps$deciles[, k], rotated$level[, k])$density)
    .lm.fit(root * x, root * chance, tol = 1e-11)$residuals / root
  })
  parts <- lapply(rotated, function(part) rowSums(excess * part))
  slope <- sum(steps$problem$weights * parts$by_strength)
  steps$on_strength <- -c(with_probit(steps, cbind(parts$score), cbind(parts$by_index))) / slope
  steps
}

#' All rows' effects on some sums over the seen rows
#' @param terms,by_index Matrices: the seen rows' terms, and their derivatives in the index.
#' @noRd
with_probit <- function(steps, terms, by_index) {
  z <- steps$white[steps$seen, , drop = FALSE]
  effects <- steps$on_probit %*% crossprod(z, steps$problem$weights * by_index)
  effects[steps$seen, ] <- effects[steps$seen, ] + terms
  effects
}

strength_error <- function(fit, steps, dependence) {
  values <- cbind(steps$on_strength * sum(steps$weights))
  if (!steps$solved || !all_finite(values)) {
    return(NA_real_)
  }
  sqrt(sum(influence_root(mean_influence(values, used_weights(fit), dependence), dependence)^2))
}

theta_error <- function(fit, steps, dependence, se = strength_error(fit, steps, dependence)) {
  if (fit[["copula"]] == "frank") se * 6 / (1 - steps$strength^2)^1.5 else se
}

# With a larger error, the strength's interval is half its range, over which the planes bend.
most_strength_error <- 0.3

selection_errors <- function(fit, dependence) {
  steps <- first_steps(fit)
  se <- strength_error(fit, steps, dependence)
  findings <- new_finding(copula_note(fit, theta_error(fit, steps, dependence, se)))
  if (!isTRUE(se <= most_strength_error)) {
    steps$on_strength[] <- 0
    findings <- new_finding(withholds = "intervals", paste(
      "No standard errors: the excluded variables say too little of the copula's parameter",
      if (steps$solved) sprintf("(its error is %.2g).", theta_error(fit, steps, dependence, se)),
      if (!steps$solved) "(no value fits).", "Find stronger ones, or fix `theta`."
    ))
  }
  equation_errors(fit, dependence, "sandwich of all three steps", function(b, k) {
    rotated <- rotated_scores(steps, fit[["tau"]][k], b)
    parts <- lapply(rotated, function(part) steps$x * c(part))
    scores <- with_probit(steps, parts$score, parts$by_index) +
      outer(steps$on_strength, colSums(steps$problem$weights * parts$by_strength))
    bread <- selection_bread(steps$problem, b, c(rotated$level), dependence$counts)
    bread$findings <- c(findings, bread$findings)
    c(bread, list(scores = scores))
  })
}
