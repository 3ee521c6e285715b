# Whether the rows hold enough independent information for the default errors.

#' @return `NULL`, or as `native_cluster_degrees()` with an element for each way of clustering.
#' @noRd
cluster_concentration <- function(design, dependence) {
  if (!is.null(dependence$clusters) && !is_sparse(design$x)) {
    lapply(utils::head(dependence$clusters, 2L), native_cluster_degrees, design = design)
  }
}

# Two clusters give one degree of freedom, and fewer mean that one cluster decides a direction.
least_cluster_df <- 0.7

few_cluster_df <- 3.5

# The clusters' sums have been enlarged for their leverage, which at one degree is counted twice.
least_stretched_df <- 1.2

#' Widen the errors along directions that rest on few clusters, such as a treatment of two states
#'
#' They grow by the ratio of the critical values at that direction's degrees of freedom and at those
#' of the tests (Imbens and Kolesar 2016), so that any interval made from the covariance covers.
#' @noRd
with_few_clusters <- function(influence, concentration, dependence) {
  ways <- Filter(function(way) !is.null(way$df), concentration)
  if (length(ways) == 0L) {
    return(influence)
  }
  influence$stretch <- cluster_stretch(ways, dependence$df)
  influence$bread <- influence$stretch %*% influence$bread
  influence$findings <- c(influence$findings, unlist(lapply(ways, cluster_findings), FALSE))
  influence
}

#' @param df Number: the tests' degrees of freedom.
#' @param most Number: directions with more degrees than this are left alone.
#' @noRd
cluster_stretch <- function(ways, df, most = Inf) {
  Reduce(larger_matrix, lapply(ways, function(way) {
    ratio <- qt(0.975, pmax(way$df, least_stretched_df)) / qt(0.975, df)
    ratio[way$df < least_cluster_df | way$df > most] <- 1
    way$axes %*% (pmax(ratio, 1) * t(way$axes))
  }))
}

cluster_findings <- function(way, unit = "cluster") {
  too_few <- way$df < least_cluster_df
  few <- way$df < few_cluster_df & !too_few
  c(
    if (any(too_few)) {
      note <- "No standard error for {terms}: a single %s cannot show how it would vary."
      new_finding(sprintf(note, unit), "intervals", TRUE, way$axes[, too_few, drop = FALSE], 0.05)
    },
    if (any(few)) {
      note <- "The errors of {terms} rest on fewer than five %ss, and are widened for that."
      new_finding(sprintf(note, unit), NULL, FALSE, way$axes[, few, drop = FALSE], 0.25)
    }
  )
}

#' The same for draws. No weight moves a plane off the only row or cluster that determines it.
#' @param errors As in `fit_errors()`, with `draws` over all the terms.
#' @noRd
with_few_units <- function(errors, fit) {
  b <- errors$coefficients
  support <- unit_concentration(fit, errors$dependence, nrow(b))
  ways <- Filter(function(way) any(way$df < few_cluster_df), support$ways)
  if (length(ways) == 0L) {
    return(errors)
  }
  design <- support$design
  findings <- unit_findings(support)
  stretch <- cluster_stretch(ways, errors$df, few_cluster_df) %*% solve(design$triangle, tol = 0)
  for (k in seq_len(ncol(b))) {
    errors$levels[[k]]$findings <- c(errors$levels[[k]]$findings, findings)
    own <- level_span(k, nrow(b))[design$free]
    moves <- t.default(errors$draws[, own, drop = FALSE]) - b[own]
    widened <- design$triangle %*% stretch %*% replace(moves, is.na(moves), 0)
    errors$draws[, own] <- t.default(b[own] + replace(widened, is.na(moves), NA))
  }
  errors
}

#' @return `NULL` unless the fit's `p` terms are those of a dense design. Otherwise that `design`,
#'   the `ways` of `cluster_concentration()`, and the `unit` that is resampled.
#' @noRd
unit_concentration <- function(fit, dependence, p) {
  used <- if (keeps_columns(fit)) fit_design(fit, blocks = TRUE)
  if (is.null(used) || is_sparse(used$x) || column_count(used$x) != p) {
    return(NULL)
  }
  unit <- if (is.null(dependence$clusters)) "row" else "cluster"
  if (unit == "row" && dependence$counts) { # six copies are enough not to be few
    copies <- rep(seq_along(used$weights), pmin(ceiling(used$weights), 6))
    x <- do.call(cbind, as_blocks(used$x))[copies, , drop = FALSE]
    used <- list(x = x, weights = sqrt(used$weights / tabulate(copies))[copies])
    dependence$counts <- FALSE
  }
  dependence$clusters <- dependence$clusters %||% list(seq_len(row_count(used$x)))
  design <- whitened_rows(used$x, free_columns(used$x), used$weights, dependence)
  list(design = design, ways = cluster_concentration(design, dependence), unit = unit)
}

unit_findings <- function(support) {
  findings <- unlist(lapply(support$ways, cluster_findings, support$unit), FALSE)
  lapply(findings, c, list(map = support$design$basis))
}

#' Under `lag = "auto"`, the directions in which rows stay correlated for too long
#'
#' An autocorrelation exp(-2 k / m) at lag k makes m rows count as one. That is too many if m
#' exceeds the window, or leaves the tail fewer than four. The ranks of the residuals show it better
#' than scores do, which in a tail are nearly all the same. A product of two slow series changes in
#' bursts that a sample may lack, so the product of their own autocorrelations is tried too.
#' @noRd
persistence_finding <- function(influence, dependence) {
  design <- influence$design
  if (!identical(dependence$given$lag, "auto") || is_sparse(design$x)) {
    return(NULL)
  }
  residuals <- influence$residuals
  score <- if (is.null(residuals)) influence$score else rank(residuals) - (design$n + 1) / 2
  terms <- rows_scaled(design$x, times(score, design$mass), design$basis)
  white <- whitener(rows_gram(terms))
  if (ncol(white) == 0L) {
    return(NULL)
  }
  tau <- influence$tau %||% 0.5
  longest <- max(min(dependence$lag + 1, design$n * min(tau, 1 - tau) / 4), 8)
  k <- min(longest %/% 4, design$n - 1)
  correlation <- function(series) autocorrelation(series, k, min(longest / design$n, 0.5))
  z <- rows_scaled(design$x, rep(1, design$n), design$basis %*% white)
  of_factors <- correlation(z) * c(correlation(cbind(score)))
  axes <- eigen(larger_matrix(correlation(design_product(terms, white)), of_factors), TRUE)
  lasting <- axes$values > exp(-2 * k / longest)
  if (any(lasting)) {
    note <- paste(
      "No standard error for {terms}: the series is too persistent for its length. Fit its",
      "differences, add lags of the response, or give `lag` as a number."
    )
    new_finding(note, "intervals", FALSE, qr.Q(qr(white %*% axes$vectors[, lasting])), 0.25)
  }
}

#' The autocorrelation of whitened columns at lag k, from their changes
#' @param lost Number: the share of their variance that fitting took, m / n for runs of m rows.
#' @noRd
autocorrelation <- function(series, k, lost) {
  root <- matrix_function(rows_gram(series), function(values) ifelse(values > 0, values, Inf)^-0.5)
  changes <- rows_gram(diff(series, k)) * nrow(series) / (nrow(series) - k)
  diag(ncol(series)) - (1 - lost) * congruent(root, changes) / 2
}

#' Of two symmetric matrices, the larger in each direction
#' @noRd
larger_matrix <- function(a, b) (a + b + matrix_function(a - b, abs)) / 2
