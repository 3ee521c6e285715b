# A short panel that is written with factors, y ~ x + factor(id), gets the slopes' bias and errors
# of y ~ x | id. Its other coefficients keep their own errors, and move with the slopes.

#' @param methods The error methods of a linear fit.
#' @return The same, of which the default allows for any short panel among the fit's terms.
#' @noRd
allowing_for_panels <- function(methods, fit) {
  if (!may_hold_panel(fit)) {
    return(methods)
  }
  usual <- methods[[1L]]
  methods[[1L]] <- if ("hs" %in% method_options(usual)) {
    function(fit, dependence, hs = TRUE) {
      with_panel_bias(usual(fit, dependence, hs), fit, dependence)
    }
  } else {
    function(fit, dependence) with_panel_bias(usual(fit, dependence), fit, dependence)
  }
  methods
}

may_hold_panel <- function(fit) {
  columns <- length(.subset2(fit, "assign"))
  has_room <- columns >= least_short_groups && columns^2 > nobs(fit)
  has_room && length(fit[["xlevels"]]) > 0L && is.null(fit[["constraints"]])
}

#' Give a fit's slopes the intervals of the corrected fixed-effects slopes
#' @param errors What an error method returns, with an `influence`.
#' @param problem `NULL` or a `within_problem()`.
#' @noRd
with_panel_bias <- function(errors, fit, dependence, problem = factor_panel(fit, dependence)) {
  short <- if (!is.null(problem)) short_factors(problem, dependence)
  if (length(short) == 0L) {
    return(errors)
  }
  within <- dependence
  if (is.null(dependence$sums)) {
    within <- new_dependence(fit, list(short[[1L]]$group), counts = dependence$counts)
  }
  b <- coef_by_level(fit)[problem$slopes, , drop = FALSE]
  free <- rep(TRUE, nrow(b))
  usual <- errors$influence
  errors$influence <- function(k) {
    influence <- usual(k)
    found <- solve_effects(problem, fit[["tau"]][k])
    level <- check_level(c(found$residuals), problem$y, fit[["tau"]][k])
    level$score <- c(found$dual) / (problem$weights %||% 1)
    own <- profiled_influence(problem, free, level, found$rank, short, within)
    influence$findings <- c(own$panel_findings, influence$findings)
    if (is.null(own$bias)) {
      return(influence)
    }
    with_corrected_slopes(
      influence, single_sandwich(own, within), b[, k] - found$coefficients + own$bias, problem,
      dependence
    )
  }
  errors
}

#' Give the slopes of an influence the errors of the corrected ones
#'
#' A slope that has none there, as when one group is treated, gets none here, and moves no other
#' coefficient.
#' @param level The `single_sandwich()` of the corrected slopes.
#' @param bias Double vector: the slopes less the corrected ones.
#' @noRd
with_corrected_slopes <- function(influence, level, bias, problem, dependence) {
  slopes <- problem$slopes
  errors <- function(level) sqrt(pmax(rowSums(level$side %*% level$middle * level$side), 0))
  stretch <- errors(level) / errors(single_sandwich(influence, dependence))[slopes]
  stretch[!is.finite(stretch)] <- 1
  for (finding in level$findings) {
    if (!identical(finding$withholds, "intervals") || is.null(finding$directions)) next
    lost <- is_concerned(finding, diag(length(slopes)), level$map, errors(level), TRUE)
    if (!any(lost)) next
    stretch[lost] <- 1
    bias[lost] <- 0
    influence$findings <- c(influence$findings, new_finding(
      finding$note, "intervals", TRUE, term_directions(influence, slopes[lost]), 1e-10
    ))
  }
  added <- (stretch - 1) * influence$map[slopes, , drop = FALSE]
  influence$map <- influence$map + problem$carry %*% added
  influence$bias <- c(problem$carry %*% bias)
  influence
}

# The directions of an influence that move only these terms. A sparse design is not whitened.
term_directions <- function(influence, terms) {
  map <- influence$map
  moves <- t.default(selection(seq_len(nrow(map)) %in% terms))
  qr.Q(qr(if (is_sparse(influence$design$x)) crossprod(map, moves) else preimage(map, moves)))
}

#' @return `NULL`, or a `within_problem()` with the number of `parameters` of each factor's groups.
#' @noRd
factor_panel <- function(fit, dependence) {
  used <- used_frame(fit)
  has <- attr(fit[["terms"]], "factors") > 0L
  is_factor <- vapply(used$frame, is.factor, NA)[seq_len(nrow(has))]
  columns <- tabulate(fit[["assign"]], ncol(has))
  wide <- which(colSums(has & !is_factor) == 0 & columns >= least_short_groups %/% 2L)
  groups <- lapply(wide, function(term) {
    value_factor(Reduce(crossed_codes, lapply(used$frame[which(has[, term])], as.integer)))
  })
  short <- is_short(groups, repeated_rows(fit, dependence))
  if (!any(short)) {
    return(NULL)
  }
  # Terms such as factor(id):t give each group a further parameter.
  nested <- lapply(wide, function(term) which(colSums(has[has[, term], , drop = FALSE] == 0) == 0))
  x <- sparse_columns(fit[["terms"]], used$frame, fit[["contrasts"]])$x
  free <- is_estimated(fit)
  is_slope <- free & !fit[["assign"]] %in% c(0L, unlist(nested))
  problem <- within_problem(x, used, groups, free, is_slope)
  if (is.null(problem)) {
    return(NULL)
  }
  widths <- vapply(nested, function(terms) sum(columns[terms]), 0) / vapply(groups, nlevels, 0L)
  problem$z <- as_entries(some_columns(x, replace(free, problem$slopes, FALSE)))
  c(problem, list(groups = groups[short], parameters = pmax(round(widths[short]), 1)))
}

#' The fixed-effects problem of the columns that vary within groups
#' @param x Matrix or sparse design, over the rows `used`.
#' @param groups List of factors.
#' @param free,is_slope Logical vectors: the columns that are estimated, and those that may vary.
#' @return `NULL` if none varies. Else an `effects_problem()` without its `groups`, but with the
#'   numbers of the `slopes`, and `carry`: how all coefficients move with them, in least squares.
#' @noRd
within_problem <- function(x, used, groups, free, is_slope = free) {
  if (any(is_slope)) {
    slopes <- some_columns(x, is_slope)
    if (is_sparse(slopes)) slopes <- as_dense(slopes)
    varies <- varies_within(slopes, group_projection(groups)(slopes)$residuals)
    is_slope[is_slope] <- varies
  }
  if (!any(is_slope)) {
    return(NULL)
  }
  slopes <- some_columns(slopes, varies)
  others <- free & !is_slope
  carry <- t.default(selection(is_slope))
  carry[others, ] <- -rows_regression(some_columns(x, others), slopes, used$weights)
  list(
    x = slopes, y = used$y, weights = used$weights, z = group_indicators(groups),
    slopes = which(is_slope), carry = carry
  )
}

#' @param left The matrix `x` less its effects.
#' @return Logical vector: the columns that neither the effects nor earlier columns determine.
#' @noRd
varies_within <- function(x, left, weights = NULL) {
  if (!is.null(weights)) {
    x <- some_rows(x, weights > 0)
    left <- some_rows(left, weights > 0)
  }
  squares <- native_column_squares(x)
  noise <- 1e-14 * pmax(squares - colSums(x)^2 / nrow(x), 0) + 1e-26 * squares
  varies <- which(native_column_squares(left) > noise)
  while (length(varies) > 0L) {
    white <- native_whitening(left, NULL, varies)
    # What the earlier columns leave of one may be only the rounding of their projections.
    is_rounding <- !white$aliased & colSums(abs(white$transform) * sqrt(squares[varies])) > 1e13
    varies <- varies[if (any(is_rounding)) -which.max(is_rounding) else !white$aliased]
    if (!any(is_rounding)) break
  }
  seq_along(squares) %in% varies
}
