# Small tools that quantreg exports and scripts call.

#' Fit many responses, or growing samples
#'
#' `rqs.fit()` fits one design to each column of a matrix of responses. `lm.fit.recursive()` gives
#' the least-squares fits to the first 1, 2, ..., n rows.
#'
#' @param x,X Numeric matrix. `x` needs its own column of ones for an intercept.
#' @param y Numeric matrix with a column for each response; for `lm.fit.recursive()`, a vector.
#' @param tau Number: the level.
#' @param tol Not used, as the fits are exact. A value gives a warning.
#' @param int Flag: put a column of ones before `X`?
#' @return `rqs.fit()` gives a matrix with a row of coefficients for each response.
#'   `lm.fit.recursive()` gives one with a column for each row, zero until the rows have full rank.
#' @examples
#' rqs.fit(cbind(1, iris$Petal.Length), as.matrix(iris[1:2]), tau = 0.9)
#' lm.fit.recursive(cars$speed, cars$dist)[, c(10, 50)]
#' @export
rqs.fit <- function(x, y, tau = 0.5, tol = NULL) {
  x <- check_design_matrix(x)
  y <- check_design_matrix(y, "y")
  tau <- inner_levels(check_number(tau, 0, 1))
  if (nrow(y) != nrow(x)) stop_argument(y, "y", paste("a matrix of", nrow(x), "rows, like `x`"))
  if (!is.null(tol)) warn_idle(list(tol = tol), "the fits are exact")
  b <- t.default(withCallingHandlers(
    native_fit_responses(x, y, tau),
    tauline_error_not_finite = function(e) stop_not_finite_entry(list(x = x, y = y))
  ))
  if (!is.null(c(colnames(y), colnames(x)))) dimnames(b) <- list(colnames(y), colnames(x))
  b
}

#' @rdname rqs.fit
#' @export
lm.fit.recursive <- function(X, y, int = TRUE) {
  given <- check_matrices(X, y)
  native_recursive(if (check_flag(int)) cbind(1, given$x) else given$x, given$y)
}

#' Combinations, tube critical values and formula substitution
#'
#' `combos()` lists the subsets of `p` of the first `n` whole numbers so that neighbours differ by
#' one member. `critval()` gives the multiplier of a uniform confidence band for a curve, by
#' Hotelling's tube formula. `Munge()` writes values into a formula, such as the `lambda` of each
#' [qss()] term.
#'
#' @param n,p Whole numbers.
#' @param kappa Number: the length of the curve that the normalised design traces on the sphere.
#' @param alpha Number: one less the coverage.
#' @param rdf Number: the residual degrees of freedom, or 0 for the normal distribution.
#' @param formula Formula.
#' @param ... Named values. Each name in the formula is replaced, and so is each indexing of one.
#' @return A `p` by `choose(n, p)` integer matrix; a number; a formula.
#' @examples
#' combos(5, 3)
#' critval(kappa = 10, rdf = 50)
#' Munge(y ~ qss(x, lambda = penalty[1]) + qss(z, lambda = penalty[2]), penalty = c(1.3, 3.3))
#' @export
combos <- function(n, p) {
  n <- check_count(n)
  p <- check_count(p, upper = n)
  if (p * choose(n, p) > 1e9) {
    stop_tauline(
      "argument", "There are ", signif(choose(n, p), 3L), " such subsets, too many to list. ",
      "Lower `n` or `p`."
    )
  }
  # Those whose largest member is m are the subsets of fewer than m, which come first, backwards.
  subsets <- matrix(0L, 0L, 1L)
  for (k in seq_len(p)) {
    largest <- k:(n - p + k)
    counts <- choose(largest - 1L, k - 1L)
    earlier <- subsets[, sequence(counts, counts, -1L), drop = FALSE]
    subsets <- rbind(earlier, rep(largest, counts), deparse.level = 0L)
  }
  subsets
}

#' @rdname combos
#' @export
Munge <- function(formula, ...) {
  if (!inherits(formula, "formula")) stop_argument(formula, "formula", "a formula")
  values <- list(...)
  if (sum(nzchar(names(values))) < length(values)) {
    stop_tauline("argument", "Each value in `...` needs the name that it replaces.")
  }
  replaced <- function(part) {
    if (!any(all.names(part) %in% names(values))) {
      return(part)
    }
    head <- if (call_name(part) %in% c("[", "[[", "$")) part[[2L]] else part
    if (is.symbol(head) && as.character(head) %in% names(values)) {
      return(eval(part, values, environment(formula)))
    }
    as.call(c(part[[1L]], lapply(as.list(part)[-1L], replaced)))
  }
  as.formula(replaced(formula), environment(formula))
}
