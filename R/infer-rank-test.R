# The tests of nested models that need no estimate of a density.

#' Regression ranks, and tests of nested models from matrices
#'
#' `ranks()` gives each row's rank in a fitted quantile process: the score function, averaged over
#' the levels at which the plane passes through the row. `rq.test.rank()` tests whether the ranks
#' under the columns `x0` are related to further columns `x1`. `rq.test.anowar()` tests the fall in
#' the loss when `x1` is added, against its distribution under random exponential weights.
#' [anova.rq()] runs both on fitted models, and reports their sizes.
#'
#' | `score` | Best against |
#' |---|---|
#' | `"wilcoxon"`, `"normal"`, `"sign"` | a shift of logistic, normal or Laplace errors |
#' | `"tau"` | a shift at the level `tau` alone |
#' | `"interquartile"`, `"normalscale"` | a change of scale |
#' | `"halfnormalscale"` | a change of scale above the median |
#' | `"lehmann"` | proportional hazards |
#'
#' Only `"tau"` tests one level. The others test that `x1` matters at no level, and assume
#' identically distributed errors. Equal rows share their mean rank, and `A2` is corrected for
#' that. Memory is linear in the rows.
#'
#' @param v A quantile process, from `rq(tau = -1)`. For `rq.test.rank()` it is optional, and must
#'   be that of `y` on `x0`.
#' @param score String: the score function; see Details.
#' @param tau Number: the level, for `score = "tau"` and for `rq.test.anowar()`.
#' @param trim `NULL`, or for Wilcoxon scores the two levels outside which the function is held
#'   constant. One number is trimmed from both ends.
#' @param x0,x1 Numeric matrices: the columns of the null model, and those to test.
#' @param y Numeric vector.
#' @param weights Numeric vector that multiplies each row's loss. Zero leaves a row out.
#' @param iid Flag: assume identically distributed errors? `FALSE` needs `score = "tau"`, and
#'   weights the rows by estimates of their densities.
#' @param delta0,omega A local alternative to take as the null: the coefficients of `x1` times
#'   `sqrt(n)`, and the score function's integral against the density of the errors' quantiles.
#' @param pvalue String: refer the statistic to the `"F"` or the `"chisq"` distribution.
#' @param R Whole number: how many replicates. They follow [set.seed()].
#' @return `ranks()` gives a list: `ranks`, and `A2`, the variance of the score function. The tests
#'   give a list: `Tn`, `ndf`, `ddf` and `pvalue`. `Tn` is the chi-squared statistic over `ndf`,
#'   or, for `rq.test.anowar()`, the fall in the loss.
#' @references
#' Gutenbrunner, Jureckova, Koenker and Portnoy (1993). Tests of linear hypotheses based on
#' regression rank scores. *Journal of Nonparametric Statistics* 2, 307-331.
#'
#' Chen, Ying, Zhang and Zhao (2008). Analysis of least absolute deviation. *Biometrika* 95,
#' 107-122.
#' @examples
#' head(ranks(rq(dist ~ speed, tau = -1, data = cars))$ranks)
#'
#' x0 <- cbind(1, cars$speed)
#' unlist(rq.test.rank(x0, cars$speed^2, cars$dist))
#' unlist(rq.test.anowar(x0, cars$speed^2, cars$dist, tau = 0.5))
#' @export
ranks <- function(v, score = "wilcoxon", tau = 0.5, trim = NULL) {
  scores <- score_function(score, tau, trim)
  design <- process_design(v)
  problem <- matrix_problem(design$x, design$y, 0.5, design$weights)
  found <- problem_ranks(problem, scores)
  found$ranks <- replace(rep(NA_real_, length(problem$present)), problem$present, found$ranks)
  found
}

process_design <- function(v) {
  if (inherits(v, "tauline_process")) {
    return(fit_design(v))
  }
  if (!inherits(v, "tauline_solution") || is.null(v[["sol"]])) {
    stop_argument(v, "v", "a quantile process, from `rq(tau = -1)`")
  }
  attr(v, "problem")
}

#' @rdname ranks
#' @export
rq.test.rank <- function(x0, x1, y, v = NULL, score = "wilcoxon", weights = NULL, tau = 0.5,
                         iid = TRUE, delta0 = rep(0, NCOL(x1)), omega = 1, trim = NULL,
                         pvalue = "F") {
  scores <- score_function(score, tau, trim)
  pvalue <- check_choice(pvalue, c("F", "chisq"))
  pair <- nested_pair(x0, x1, y, tau, weights)
  if (!is.null(v) && !isTRUE(all.equal(c(process_design(v)$y), pair$null$y, check.names = FALSE))) {
    stop_tauline("argument", "`v` is not the process of this `y`. Leave it out.")
  }
  if (!check_flag(iid) && !identical(scores$jumps, 1)) {
    stop_tauline("argument", "`iid = FALSE` needs `score = \"tau\"`.")
  }
  check_numbers(delta0, NCOL(x1), "column of `x1`")
  added <- partialled_columns(pair, iid)
  found <- problem_ranks(pair$null, scores)
  # If every rank is tied, none can be related to anything.
  variance <- if (found$A2 > 1e-12) found$A2 else Inf
  ndf <- ncol(added)
  ddf <- nrow(added) - ncol(pair$full$x)
  chisq <- sum(qr.qty(full_qr(added), found$ranks)[seq_len(ndf)]^2) / variance
  ncp <- check_number(omega)^2 * mean((added %*% delta0[pair$tested])^2) / variance
  list(
    Tn = chisq / ndf, ndf = ndf, ddf = ddf,
    pvalue = upper_f(chisq / ndf, ndf, if (pvalue == "F") ddf else Inf, ncp)
  )
}

upper_f <- function(statistic, ndf, ddf, ncp = 0) {
  if (ddf <= 0) {
    return(NA_real_)
  }
  if (ncp > 0) {
    pf(statistic, ndf, ddf, ncp, lower.tail = FALSE)
  } else {
    pf(statistic, ndf, ddf, lower.tail = FALSE)
  }
}

#' @return A list: the problems `null` and `full`, and `tested`, flags for the columns of `x1` that
#'   add something.
#' @noRd
nested_pair <- function(x0, x1, y, tau, weights) {
  x0 <- check_design_matrix(x0, "x0")
  x1 <- check_design_matrix(x1, "x1")
  if (nrow(x1) != nrow(x0)) {
    stop_tauline("data", "`x1` must have the ", nrow(x0), " rows of `x0`, not ", nrow(x1), ".")
  }
  tau <- check_number(tau, 0, 1, open = TRUE)
  full <- matrix_problem(cbind(x0, x1), y, tau, weights)
  tested <- full$kept[-seq_len(ncol(x0))]
  if (!any(tested)) stop_tauline("anova", "`x1` adds nothing to `x0`, so there is nothing to test.")
  list(null = matrix_problem(x0, y, tau, weights), full = full, tested = tested)
}

# What the null model's columns leave of those tested.
partialled_columns <- function(pair, iid) {
  x <- pair$full$x * pair$full$weights %||% 1
  null <- seq_len(ncol(pair$null$x))
  root <- qr.R(full_qr(if (iid) x else x * sqrt(rank_densities(pair$null))))
  slopes <- backsolve(root[null, null, drop = FALSE], root[null, -null, drop = FALSE])
  x[, -null, drop = FALSE] - x[, null, drop = FALSE] %*% slopes
}

#' @rdname ranks
#' @export
rq.test.anowar <- function(x0, x1, y, tau, R = 200, weights = NULL) {
  pair <- nested_pair(x0, x1, y, tau, weights)
  n <- nrow(pair$full$x)
  scheme <- new_scheme("pwxy", n, R)
  parts <- lapply(pair[c("null", "full")], function(problem) {
    list(
      loss = level_losses(problem$y - problem$x %*% problem$coef, tau, problem$weights),
      gain = c(native_bootstrap(problem, scheme, gain = TRUE)$gain)
    )
  })
  fall <- max(parts$null$loss - parts$full$loss, 0)
  # A replicate's fall, less what it would be between the two fitted planes, has the null's law.
  replicates <- parts$full$gain - parts$null$gain
  reached <- sum(replicates >= fall - 1e-10 * parts$null$loss)
  list(
    Tn = fall, ndf = sum(pair$tested), ddf = n - ncol(pair$full$x),
    pvalue = if (fall > 1e-10 * parts$null$loss) (1 + reached) / (1 + scheme$replicates) else 1
  )
}
