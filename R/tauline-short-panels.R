#' Errors and bias in short panels
#'
#' With T rows in a group, fixed effects bias the slope of any predictor that changes the spread or
#' shape of the response, by a term of order 1 / T. More groups do not shrink it. `rq(y ~ x | id)`
#' stays the exact fit, and its default errors, tests, intervals and plots allow for the bias.
#'
#' @section What the summary shows:
#' Errors are clustered by the first variable after the bar; `cluster` chooses others. A variable is
#' *short* if it has at least 20 groups, and more groups than rows in a mean group. Then:
#'
#' * `summary()` prints each corrected slope beside the plain one, and keeps them in its field
#'   `corrected`. Errors, p-values, intervals, bands and `anova()` are those of the corrected
#'   slopes.
#' * `coef()` and predictions stay those of the exact fit. `vcov()` adds the squared bias, because
#'   other packages centre their intervals on `coef()`.
#' * A group of T rows tells nothing of levels below 1 / T or above 1 - 1 / T. The corrected slopes
#'   leave such groups out. If the others hold under a quarter of the rows, the level gets no
#'   interval; use [rq_location_scale()] there.
#' * `y ~ x + factor(id)` gets the same corrected slopes and errors.
#' * `se = "boot"` resamples the clusters, and like any other method that is not the default, shows
#'   the variation alone.
#'
#' @section The correction:
#' Once the effects are profiled out, a row's score depends on its rank in its group. A step in the
#' scores between the ranks k and k + 1 estimates the slopes at levels drawn from Beta(k, T - k).
#' The check loss has its step at \eqn{k = T \tau}, so it averages the slopes around \eqn{\tau}. The
#' correction spreads further steps over the neighbouring ranks, such that the average has no first
#' or second moment in normal scores, and takes one Newton step on the resulting equations. With
#' several short variables their corrections add up. It needs no further fit.
#'
#' The errors include the variance of the correction, and three further standard deviations for the
#' bias that it leaves:
#'
#' * The correction over \eqn{\sqrt{T}}, which is the order of the next term.
#' * Its excess over the correction that is exact for uniform errors, times the errors' distance
#'   from normality. That distance compares the groups' outermost gap between residuals with the
#'   next one; it is 0 for normal errors, 1 for uniform ones, and at most 1.
#' * In groups of two or three rows, which cannot show skewness, the bias that exponential errors
#'   would give: 0.26 of the predictor's slope in the mean deviation.
#'
#' @section Coverage:
#' How often the default 95% interval of a slope held the truth, from `Rscript bench/panel.R` in the
#' source repository. The designs have 25 to 4,000 groups of 1 to 20 rows, levels from 0.1 to 0.9,
#' and mostly a spread that grows with the predictor. Errors are normal, long-tailed, skewed or
#' bounded. The first set also has weights, serial correlation, second factors and group slopes. The
#' last column is the only one that no allowance of `rq()` was made with in view.
#'
#' | Estimator | First set | Four further designs | Seven more |
#' |---|---|---|---|
#' | [rq()] | 93-100% in 17 designs | 95-100% | 94-100% |
#' | [rq_panel()] | 95-100% in 13 designs | 95-100% | |
#' | [rq_location_scale()] | 93-100% in 14 designs | 97-100% | |
#' | [rq_mixed()] | 92-99% in 7 designs | 98-100% | |
#'
#' Each design has 200 samples. The worst case of `rq()`, 93%, is 80 groups of 6 rows at level 0.8.
#' The price is width: with a thousand groups of under ten rows, and errors that are far from
#' normal, intervals are often two to four times as wide as the variation alone would make them. In
#' every design the predictor moves only the location and scale, as `rq_location_scale()` assumes.
#'
#' @section The jackknife:
#' `rq(..., jackknife = TRUE)` changes the coefficients themselves, by the split-panel jackknife
#' (Dhaene and Jochmans 2015): twice the estimate, less the mean of those from the earlier and the
#' later half of each group of the first variable. Rows are ordered by the second variable after the
#' bar or, if there is none, as they come; `jackknife = ~ date` names another order. The effects and
#' residuals are then the best ones at those slopes, and the field `uncorrected` holds the plain
#' ones. It overshoots where the halves are too short for the level, so in a short panel the
#' intervals are still those described above.
#'
#' @references Dhaene, G. and Jochmans, K. (2015). Split-panel jackknife estimation of fixed-effect
#'   models. *Review of Economic Studies*, 82, 991-1030.
#' @seealso [fixed_effects()], `vignette("panels")`.
#' @examples
#' # The slope at 0.8 is 1 + qnorm(0.8) = 1.84.
#' panel <- data.frame(id = rep(1:2000, each = 6), x = runif(12000, 0, 3))
#' panel$y <- rnorm(2000)[panel$id] + panel$x + (1 + panel$x) * rnorm(12000)
#' summary(rq(y ~ x | id, c(0.8, 0.95), panel))
#' @name short_panels
NULL
