# quantreg's interface to the bootstraps.

#' Bootstrap a quantile regression
#'
#' `boot.rq()` draws replicates of the coefficients. `summary(fit, se = "boot")`, [vcov()],
#' [confint()] and [anova.rq()] take the same options: `R`, `bsmethod`, `mofn`, `U`, `cluster` and
#' `counts`. Every replicate is an exact fit. They run in threads, follow [set.seed()], and are the
#' same at any thread count.
#'
#' @section Methods:
#' | `bsmethod` | A replicate | Assumes |
#' |---|---|---|
#' | `"xy"`, `"pxy"` | samples `mofn` rows with replacement | independent rows |
#' | `"wxy"` | weights the rows by unit exponentials, so it never loses a rare category | the same |
#' | `"pwxy"` | as `"wxy"`, but drawn in threads from one seed: the fastest | the same |
#' | `"jack"` | keeps `mofn` rows, by default all but `2 * sqrt(n)` | the same |
#' | `"pwy"` | sets the gradient to a draw of its distribution (Parzen, Wei, Ying) | a right model |
#' | `"wild"` | gives the residuals new signs (Feng, He, Hu) | a right model |
#' | `"mcmb"` | is a step of a chain over single coefficients (He, Hu) | nearly identical errors |
#' | `"cluster"` | multiplies each cluster's gradient (Hagemann) | independent clusters |
#'
#' With `cluster`, the default, `"wild"` and `"pwy"` all mean `"cluster"`. Naming `"xy"`, `"wxy"`
#' or `"jack"` resamples or reweights whole clusters. Two-way clusters take three such bootstraps,
#' for each dimension and for their cells, and give replicates with the covariance
#' \eqn{V_1 + V_2 - V_{12}}{V1 + V2 - V12}, though at least half of \eqn{V_1 + V_2}{V1 + V2}.
#'
#' After the same seed, `"xy"`, `"pxy"`, `"wxy"`, `"jack"`, `"pwy"` and `"wild"` give quantreg's
#' replicates wherever these are unique.
#'
#' A replicate that does not determine a coefficient, as when it draws no row of a category, has
#' `NA` there. If that could change the meaning of the other coefficients, all are `NA`.
#'
#' With `counts = TRUE` the result is that of the repeated rows. If those would be more than a
#' million, and four times the rows given, `"xy"` and `"wxy"` instead give each row one random
#' weight with the mean and variance of its count.
#'
#' @section Other choices of `se`:
#' `summary(fit, se = "BLB", gamma = 0.7, R = 200)` is the bag of little bootstraps. Each of up to
#' 20 subsets of `n^gamma` rows is reweighted to vary as `n` rows would, and their covariances are
#' averaged. Its cost grows more slowly than `n`.
#'
#' `summary(fit, se = "extreme", alpha = 0.1, R = 200, mofn = n / 5, kex = 20)` is for levels with
#' only tens of rows beyond them, where estimates are far from normal. It resamples a
#' self-normalised statistic on `mofn` rows (Chernozhukov, Fernandez-Val and Kaji), scaled by the
#' distance to the plane `kex` rows further in. The table holds the estimate, its median-unbiased
#' correction `BCcoef`, and an interval from `ciL` to `ciU` that is symmetric about the estimate.
#'
#' @section Measurements:
#' From `bench/resampling.R`. Times are for 200 replicates on two cores of an AMD EPYC with AVX2,
#' against quantreg 5.94: its same method up to 1,000 rows, and its fastest, `"pwxy"`, above.
#'
#' | Method | Rows x columns | Time (ms) | Times faster |
#' |---|---|---|---|
#' | `"xy"` | 200 x 3 | 1.6 | 6 |
#' | `"xy"` | 1,000 x 10 | 5.3 | 62 |
#' | `"pwy"` | 1,000 x 10 | 3.9 | 82 |
#' | `"wild"` | 1,000 x 10 | 6.3 | 54 |
#' | `"mcmb"` | 1,000 x 10 | 5.5 | 26 |
#' | `"cluster"` | 1,000 x 10 | 4.4 | 76 |
#' | `"wxy"` | 10,000 x 10 | 22 | 34 |
#' | `"pwxy"` | 10,000 x 10 | 14 | 52 |
#' | `"xy"` | 28,155 x 10 (CPS1988) | 49 | 34 |
#'
#' Coverage of nominal 95 percent intervals for a slope, in 500 samples (uncertain by about 1):
#'
#' | Data | Percent covered |
#' |---|---|
#' | 200 rows of unequal spread, median | xy 95, wxy 97, jack 93, pwy 95, wild 93, mcmb 95 |
#' | the same, `se = "rank"` | 94, with or without `iid` |
#' | 40 clusters of 10 | cluster 94, xy 94 |
#' | 30 by 30 crossed clusters | cluster 94, xy 92 |
#' | 2,000 rows, median | BLB 99 |
#' | 2,000 rows with t(3) errors, level 0.99 | extreme 94 |
#'
#' @param x,X,a Numeric matrix, with a column of ones if you want an intercept.
#' @param y Numeric vector, one value for each row.
#' @param tau Numeric vector of levels. The same draws serve them all, so inference is joint.
#' @param R Whole number: how many replicates.
#' @param bsmethod String: see Methods.
#' @param mofn Whole number: how many rows, or clusters, a replicate samples.
#' @param coef Not needed: the fit is found again, at a small part of the cost.
#' @param blbn Number: for `bsmethod = "BLB"`, how many rows the given ones stand for.
#' @param cluster Vector with each row's cluster, or a list or data frame of two.
#' @param U The `U` of an earlier result, to use its draws again, or `TRUE` to get `U` as a matrix
#'   at any size. For `boot.rq.pwy()`, the gradients: a matrix with a row for each column of `X`.
#' @param weights Numeric vector that multiplies each row's loss. Zero leaves a row out.
#' @param counts Flag: do the weights count repeated rows?
#' @param s Matrix of row numbers, with a column for each replicate.
#' @param w Matrix of weights, with a column for each replicate.
#' @param W The gradients, as `U`.
#' @param tol,eps Number: a tolerance, which an exact answer always meets.
#' @param method,Mm.factor,m0 Tuning of quantreg's solvers. It has no effect here, and warns.
#' @param ... Nothing; other arguments are an error.
#' @return `boot.rq()` and `boot.rq.pwxy()` give a list:
#'   * `B`: the replicates, R x p, or R x p x m for m levels. For `mofn` rows they are multiplied by
#'     the factor that gives them the estimate's covariance, so they are not centred on it.
#'   * `U`: the random input, with a column for each replicate. Above a million entries it is a
#'     small record of the draws, which `U =`, `[` and `as.matrix()` accept. It is `NULL` for
#'     `"mcmb"` and for two-way clusters.
#'
#'   The other functions give the matrix of replicates.
#' @references
#' Chernozhukov, Fernandez-Val and Kaji (2018). Extremal quantile regression. In *Handbook of
#' Quantile Regression*.
#'
#' Feng, He and Hu (2011). Wild bootstrap for quantile regression. *Biometrika* 98, 995-999.
#'
#' Hagemann (2017). Cluster-robust bootstrap inference in quantile regression models. *JASA* 112,
#' 446-456.
#'
#' He and Hu (2002). Markov chain marginal bootstrap. *JASA* 97, 783-795.
#'
#' Kleiner, Talwalkar, Sarkar and Jordan (2014). A scalable bootstrap for massive data. *JRSS B* 76,
#' 795-816.
#'
#' Parzen, Wei and Ying (1994). A resampling method based on pivotal estimating functions.
#' *Biometrika* 81, 341-350.
#' @examples
#' set.seed(1)
#' x <- cbind(intercept = 1, speed = cars$speed)
#' B <- boot.rq(x, cars$dist, tau = c(0.25, 0.75), bsmethod = "wxy")$B
#'
#' # A percentile interval for the difference between the two slopes
#' quantile(B[, "speed", 2] - B[, "speed", 1], c(0.025, 0.975))
#'
#' summary(rq(weight ~ Time, data = ChickWeight), se = "boot", cluster = ~Chick)
#'
#' # Replicates from your own rows, weights or gradients
#' boot.rq.xy(x, cars$dist, s = replicate(2, sample(50, replace = TRUE)))
#' boot.rq.wxy(x, cars$dist, w = replicate(2, rexp(50)))
#' boot.rq.pxy(x, cars$dist, s = replicate(2, sample(50, replace = TRUE)))
#' boot.rq.pwy(crossprod(x, replicate(2, (runif(50) < 0.5) - 0.5)), x, cars$dist)
#' boot.rq.spwy(crossprod(x, replicate(2, (runif(50) < 0.5) - 0.5)), x, cars$dist)
#'
#' # One scheme by its name
#' boot.rq.pwxy(x, cars$dist, tau = 0.5, R = 2)
#' boot.rq.mcmb(x, cars$dist, R = 2)
#' @export
boot.rq <- function(x, y, tau = 0.5, R = 200, bsmethod = "xy", mofn = length(y), coef = NULL,
                    blbn = NULL, cluster = NULL, U = NULL, ..., weights = NULL, counts = FALSE) {
  check_boot_tuning(...)
  problem <- matrix_problem(x, y, tau, weights)
  if (!is.null(blbn)) check_number(blbn, nrow(problem$x))
  clusters <- matrix_clusters(cluster, weights, length(problem$present))
  for (k in seq_along(clusters)) clusters[[k]] <- first_appearance(clusters[[k]][problem$present])
  found <- boot_draws(
    problem, new_dependence(problem, clusters, counts = counts), R,
    if (!missing(bsmethod)) bsmethod, if (!missing(mofn)) mofn, U, blbn
  )
  list(B = replicate_array(found$B, problem), U = found$U)
}

#' @rdname boot.rq
#' @export
boot.rq.xy <- function(x, y, s, tau = 0.5, tol = NULL) {
  check_boot_tuning(tol = tol)
  given_replicates(x, y, tau, "xy", check_design_matrix(s, "s"))
}

#' @rdname boot.rq
#' @export
boot.rq.pxy <- function(x, y, s, tau = 0.5, coef = NULL, method = NULL, Mm.factor = NULL) {
  check_boot_tuning(method = method, Mm.factor = Mm.factor)
  boot.rq.xy(x, y, s, tau)
}

#' @rdname boot.rq
#' @export
boot.rq.wxy <- function(x, y, w, tau = 0.5, tol = NULL) {
  check_boot_tuning(tol = tol)
  given_replicates(x, y, tau, "wxy", check_design_matrix(w, "w"))
}

#' @rdname boot.rq
#' @export
boot.rq.pwxy <- function(x, y, tau, coef = NULL, R = 200, m0 = NULL, eps = NULL, ...) {
  boot.rq(x, y, tau, R, "pwxy", m0 = m0, eps = eps, ...)
}

#' @rdname boot.rq
#' @export
boot.rq.pwy <- function(U, X, y, tau = 0.5, tol = NULL) {
  check_boot_tuning(tol = tol)
  problem <- matrix_problem(X, y, tau)
  pulls <- check_design_matrix(U, "U")
  check_multipliers(pulls, length(problem$kept), "any")
  replicate_array(native_pulled(problem, pulls[problem$kept, , drop = FALSE]), problem)
}

#' @rdname boot.rq
#' @export
boot.rq.spwy <- function(W, a, y, tau = 0.5) boot.rq.pwy(W, a, y, tau)

#' @rdname boot.rq
#' @export
boot.rq.mcmb <- function(x, y, tau = 0.5, R = 200) boot.rq(x, y, tau, R, "mcmb")$B

check_boot_tuning <- function(..., tol = NULL, eps = NULL, m0 = NULL, Mm.factor = NULL,
                              method = NULL) {
  refuse_dots(...)
  if (!is.null(tol)) check_number(tol, 0)
  if (!is.null(eps)) check_number(eps, 0)
  warn_idle(list(m0 = m0, Mm.factor = Mm.factor, method = method), "every replicate is exact")
}

given_replicates <- function(x, y, tau, bsmethod, U) {
  problem <- matrix_problem(x, y, tau)
  source <- given_draws(new_scheme(bsmethod, nrow(problem$x), 1L), U, nrow(problem$x))
  replicate_array(linear_replicates(problem, source$scheme, source$given), problem)
}

#' A user's matrix and response as a fitted problem, without absent rows and aliased columns
#' @return The problem, with `basis`, and what relates it to the input: `present` and `kept` (flags
#'   for the rows and columns), `names`, and `order` (where each given level is in `tau`).
#' @noRd
matrix_problem <- function(x, y, tau, weights = NULL) {
  x <- check_design_matrix(x)
  y <- check_response_vector(y, nrow(x))
  weights <- check_weights(weights, nrow(x))
  given <- inner_levels(tau)
  problem <- list(x = x, y = y, weights = weights, tau = sorted_distinct(given))
  present <- if (is.null(weights)) rep(TRUE, nrow(x)) else weights > 0
  if (!all(present)) problem <- problem_rows(problem, present)
  fit <- withCallingHandlers(
    solve_problem(problem, residuals = FALSE),
    tauline_error_not_finite = function(e) stop_not_finite_entry(list(y = y, x = x))
  )
  kept <- !is.na(fit$coefficients[, 1L])
  if (!any(kept)) stop_tauline("data", "`x` has no column that is not zero.")
  if (!all(kept)) problem$x <- problem$x[, kept, drop = FALSE]
  c(problem, list(
    coef = fit$coefficients[kept, , drop = FALSE], basis = fit$basis[seq_len(sum(kept)), ],
    present = present, kept = kept, names = colnames(x), order = match(given, problem$tau)
  ))
}

replicate_array <- function(replicates, problem) {
  all <- array(NA_real_, c(nrow(replicates), length(problem$kept), length(problem$tau)))
  all[, problem$kept, ] <- replicates
  if (length(problem$order) == 1L) {
    return(`colnames<-`(matrix(all, nrow(all)), problem$names))
  }
  dimnames(all) <- list(NULL, problem$names, level_labels(problem$tau))
  all[, , problem$order, drop = FALSE]
}
