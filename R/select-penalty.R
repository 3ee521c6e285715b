# Penalties: their arguments, adaptive weights, and the pivotal rule for lambda.

penalty_names <- c(
  lasso = "lasso", adaptive = "adaptive lasso", scad = "SCAD", mcp = "MCP", enet = "elastic net",
  group = "group lasso"
)

#' A penalty as `native_path()` takes it, and src/select/path.h defines it
#' @param factors Double vector, one for each group.
#' @param group Integer vector: each column's group, from 1.
#' @noRd
new_penalty <- function(factors, group = seq_along(factors), name = "lasso", alpha = 1,
                        standardize = TRUE, gamma = NULL, gap = 1e-8, knot = 1, unshrunk = FALSE,
                        summed = FALSE) {
  list(
    factors = factors, group = group, name = name, alpha = alpha, standardize = standardize,
    gamma = gamma, gap = gap, knot = knot, unshrunk = unshrunk, summed = summed
  )
}

#' The penalty that the arguments of `rq_path()` describe
#' @noRd
check_penalty <- function(problem, penalty, standardize, alpha, gamma, group, factors, gap) {
  if (is.character(penalty)) penalty <- tolower(penalty)
  name <- check_choice(penalty, names(penalty_names))
  if (name == "group") group <- group %||% problem$assign %||% stop_no_groups()
  group <- check_groups(group, length(problem$names))
  sizes <- tabulate(group)
  factors <- check_factors(factors, length(sizes)) * sqrt(sizes)
  # The solver takes unpenalised columns one by one.
  label <- ifelse(factors[group] == 0, -seq_along(group), group)
  new_penalty(
    factors[group[!duplicated(label)]], match(label, unique(label)), name,
    alpha = check_number(alpha %||% if (name == "enet") 0.5 else 1, 0, 1, name = "alpha"),
    standardize = check_flag(standardize), gamma = check_concavity(gamma, name),
    gap = check_number(gap, 1e-12, 0.1)
  )
}

stop_no_groups <- function() {
  stop_tauline("argument", "`penalty = \"group\"` needs `group`, a label for each column of `x`.")
}

#' @return Each column's group, numbered in the order of the sorted labels.
#' @noRd
check_groups <- function(group, p) {
  if (is.null(group)) {
    return(seq_len(p))
  }
  if (!is.atomic(group) || length(group) != p || anyNA(group)) {
    stop_argument(group, "group", paste(p, "labels, one for each column and none missing"))
  }
  as.integer(factor(group))
}

check_factors <- function(factors, count) {
  if (is.null(factors)) {
    return(rep(1, count))
  }
  if (!is.numeric(factors) || length(factors) != count || !isTRUE(all(factors >= 0))) {
    stop_argument(factors, "penalty.factor", paste(count, "numbers, none of them negative"))
  }
  total <- sum(ifelse(is.finite(factors), factors, 1))
  as.double(factors) * if (total > 0) count / total else 1
}

check_concavity <- function(gamma, name) {
  switch(name,
    scad = check_number(gamma %||% 3.7, 2, open = TRUE, name = "gamma"),
    mcp = check_number(gamma %||% 3, 1, open = TRUE, name = "gamma"),
    if (!is.null(gamma)) stop_tauline("argument", "`gamma` needs `penalty = \"scad\"` or \"mcp\".")
  )
}

#' What each column is divided by before it is penalised
#' @param moments Result of `native_moments()`.
#' @noRd
penalty_scales <- function(penalty, moments) {
  ifelse(penalty$standardize & moments$sd > 0, moments$sd, 1)
}

#' Adaptive weights, from a first fit: 1 where it is zero, and less the more it stands out
#' @return Double vector, one for each group.
#' @noRd
adaptive_weights <- function(problem, penalty) {
  n <- rows_with_weight(problem)
  plain <- new_penalty(penalty$factors[penalty$group])
  lambda <- if (n >= 5 * length(problem$names)) 0 else pivotal_lambda(problem, plain) / 2
  first <- native_path(problem, plain, lambda)
  effects <- numeric(length(problem$names))
  effects[first$active] <- first$slopes
  effects <- effects * native_moments(problem$x, problem$weights)$sd
  residuals <- abs(step_residuals(problem, first, 1L)[(problem$weights %||% 1) > 0])
  noise <- max(median(residuals) / sqrt(n), 1e-3 * abs(effects), .Machine$double.xmin)
  noise / (noise + sqrt(c(rowsum(effects^2, penalty$group)) / tabulate(penalty$group)))
}

#' @param steps Result of `native_path()`, or a fit.
#' @param k Integer: one of its steps.
#' @noRd
step_residuals <- function(problem, steps, k) {
  b <- replace(numeric(ncol(problem$x)), steps$active, steps$slopes[, k])
  slopes <- if (isS4(problem$x)) as.vector(problem$x %*% b) else design_product(problem$x, b)
  `dim<-`(problem$y - steps$a0[k] - slopes, NULL)
}

#' The least lambda that keeps out all columns of no effect, with probability `level`
#'
#' For quantiles the score's law is known. For expectiles the scores are estimated from a refit,
#' which is repeated until it keeps the same columns, and are given random signs.
#' @param multiple Number by which the quantile is multiplied.
#' @noRd
pivotal_lambda <- function(problem, penalty, multiple = 1.1, level = 0.9, draws = 500L) {
  if (penalty$alpha == 0 || anyDuplicated(penalty$group) > 0L) {
    stop_tauline("argument", "The pivotal rule is not for groups or a ridge. Use BIC or rq_cv().")
  }
  moments <- native_moments(problem$x, problem$weights)
  factors <- penalty$factors[penalty$group]
  loadings <- ifelse(factors > 0, 1 / (factors * penalty_scales(penalty, moments)), 0)
  center <- moments$mean * problem$intercept
  from_scores <- function(sizes, tau) {
    largest <- native_pivotal(problem$x, center, loadings, sizes, tau, draws)
    multiple * quantile(largest, level, names = FALSE) / total_weight(problem) / penalty$alpha
  }
  if (problem$loss == "quantile") {
    return(from_scores(problem$weights, problem$tau))
  }
  lasso <- new_penalty(factors * penalty$alpha, standardize = penalty$standardize)
  columns <- which(factors == 0)
  n <- rows_with_weight(problem)
  # The first residuals still hold the signal, so the first lambda is halved.
  for (share in c(0.5, rep(1, 5L))) {
    r <- refit_columns(problem, columns)$residuals * sqrt(n / max(1, n - length(columns) - 1))
    lambda <- from_scores(4 * expectile_weights(r, problem$tau) * r * (problem$weights %||% 1), 0.5)
    chosen <- native_path(problem, lasso, share * lambda)$active
    if (length(chosen) > n / 2) chosen <- columns
    if (share == 1 && identical(chosen, columns)) break
    columns <- chosen
  }
  lambda
}
