#' Best subsets
#'
#' Finds the fit of least loss with at most `size` slopes. The coefficients are those of the exact,
#' unshrunken fit on the chosen columns.
#'
#' The search adds columns by their promise given the others. It then splices, taking several in
#' and as many out, and swaps single columns, until no such move lowers the loss; every move is
#' judged by an exact refit. Last, branch and bound goes through all subsets, if that takes about a
#' second or less. `proven` records whether it did. Without that proof the search restarts a few
#' times nearby, and the subset is the best that was found: the problem is NP-hard.
#'
#' @inheritParams rq_path
#' @param size Whole numbers: the most slopes, counting those of `keep` but not the intercept. They
#'   are sorted and made distinct. `NULL` gives every size up to 15 more than `keep`, or up to a
#'   fifth of the rows if that is less.
#' @param keep Columns that every subset has: their numbers or names, or terms of the formula.
#' @param effort Number: a multiple of the usual work for the proof and the restarts. 0 skips both.
#' @return A list of class `"tauline_subset"`, with the methods of [tauline_steps]. It has `size`
#'   and `proven` for each step, and `df`, `rho`, `a0` and `slopes` as [rq_path()] does. Choose
#'   among several sizes with [rq_choose()] or [rq_cv()].
#' @references Zhu, J., Wen, C., Zhu, J., Zhang, H. and Wang, X. (2020). A polynomial algorithm for
#'   best-subset selection problem. *Proceedings of the National Academy of Sciences*, 117,
#'   33117-33123.
#' @examples
#' coef(rq_subset(mpg ~ ., 0.5, mtcars, size = 2))
#' sizes <- rq_subset(mpg ~ ., 0.5, mtcars, size = 1:4, keep = "am")
#' sizes
#' rq_choose(sizes, "bic")
#' @export
rq_subset <- function(x, ...) UseMethod("rq_subset", formula_or_first(x, ...))

#' @rdname rq_subset
#' @export
rq_subset.default <- function(x, y, tau = 0.5, size = NULL, keep = NULL, loss = "quantile",
                              weights = NULL, intercept = TRUE, effort = 1, ...) {
  refuse_dots(...)
  call <- generic_call(match.call(), "rq_subset")
  problem <- as_problem(x, y, weights, if (!missing(intercept)) intercept, call)
  keep <- find_columns(problem, keep, "keep")
  size <- check_sizes(size, problem, length(keep))
  effort <- check_number(effort, 0)
  steps_by_level(problem, tau, loss, function(problem) subsets_at(problem, size, keep, effort))
}

#' @rdname rq_subset
#' @export
rq_subset.formula <- function(formula, tau = 0.5, data, subset, weights, na.action,
                              contrasts = NULL, ...) {
  data <- if (!missing(data)) data
  tau <- check_levels(tau, open = TRUE)
  problem <- formula_problem(match.call(), parent.frame(), "rq_subset", formula, data)
  rq_subset.default(problem, tau = tau, ...)
}

check_sizes <- function(size, problem, kept) {
  p <- length(problem$names)
  if (is.null(size)) {
    return(kept:min(p, kept + min(15L, max(1L, rows_with_weight(problem) %/% 5L))))
  }
  if (!is.numeric(size) || length(size) == 0L || !all(size %in% kept:p)) {
    least <- if (kept > 0L) paste0(kept, " (the columns in `keep`)") else 0L
    stop_argument(size, "size", paste("whole numbers from", least, "to", p))
  }
  sort(unique(as.integer(size)))
}

subsets_at <- function(problem, size, keep, effort) {
  steps <- native_subsets(problem, size, keep, effort)
  steps$proven <- !is.na(steps$gap)
  steps$gap <- NULL
  steps$tuning <- size
  new_steps(steps, problem, "tauline_subset", "size", keep = keep, effort = effort)
}
