# Arithmetic on row weights, where `NULL` stands for equal ones.

#' `x * weights`, without a copy if `weights` is `NULL`
#' @noRd
times <- function(x, weights) if (is.null(weights)) x else x * weights

#' @param weights,multipliers `NULL` or numeric vectors.
#' @return Their product as doubles, or `NULL`.
#' @noRd
times_weights <- function(weights, multipliers) {
  if (is.null(multipliers)) weights else as.double(multipliers) * (weights %||% 1)
}

#' @param rows List with the field `weights`, which may be `NULL`.
#' @param multipliers `NULL` or a double vector.
#' @return `rows` with their weights multiplied.
#' @noRd
reweighted <- function(rows, multipliers) {
  if (!is.null(multipliers)) rows$weights <- times_weights(rows$weights, multipliers)
  rows
}

#' @return `n` weights with mean 1.
#' @noRd
unit_weights <- function(weights, n = 1L) {
  if (is.null(weights)) rep(1, n) else weights / mean(weights)
}

#' Checked weights whose sum cannot overflow
#' @noRd
relative_weights <- function(weights, n) {
  weights <- check_weights(weights, n)
  if (!is.null(weights)) weights / max(weights)
}

rows_with_weight <- function(problem) {
  if (is.null(problem$weights)) length(problem$y) else sum(problem$weights > 0)
}

total_weight <- function(problem) {
  if (is.null(problem$weights)) length(problem$y) else sum(problem$weights)
}
