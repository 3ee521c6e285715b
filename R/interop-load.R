#' Using fits with other packages
#'
#' These packages work on fits at one level or many, with or without quantreg installed. None is
#' loaded until you use it. All use the `cluster`, `lag` or `counts` given when fitting.
#'
#' | Package | What works | At several levels |
#' |---|---|---|
#' | broom, gtsummary | see [tidiers]; `tbl_regression()` | a column `tau` |
#' | mice | `pool()` | terms such as `tau= 0.25:x` |
#' | emmeans | `emmeans()`, `emtrends()` | a factor `tau`; `tau =` picks levels |
#' | marginaleffects | predictions, slopes, comparisons, `hypotheses()` | the `group` |
#' | ggeffects | `ggpredict()` | a last grouping |
#' | lmtest | `coeftest()`, `coefci()`; at one level `waldtest()` | stacked |
#' | car | `linearHypothesis()`, `deltaMethod()`, `Anova()` | stacked; `Anova()` at each |
#' | multcomp | `glht()` | stacked |
#' | insight, parameters | `model_parameters()` and its parts | the `Component` |
#' | performance | `model_performance()`, `r2()` | a column for each |
#' | texreg | `screenreg()`, `texreg()`, `htmlreg()` | a column for each |
#' | modelsummary | `modelsummary()` | set `shape = term ~ model + group` |
#' | parsnip | `linear_reg(engine = "tauline")` | quantiles in rising order |
#' | knitr | a summary prints as a table; see [latex()] | side by side |
#'
#' @section Choosing the errors:
#' Functions that pass arguments on take those of [summary.tauline_estimate()], such as `se` and
#' `cluster`. Their own `vcov` or `vcov.` may be a matrix, a function of the fit, a formula of
#' clusters, a kind of error such as `"nid"`, `"HAC"` or `"bootstrap"`. The `"HC"` kinds are for
#' least squares, and are refused. modelsummary reads `vcov = "iid"` as the fit's default errors,
#' whatever they are; use `se = "iid"`. In `model_parameters()`, `bootstrap = TRUE` is
#' `se = "boot"`, with `iterations` draws. ggeffects and `standardize = "refit"` take no matrix or
#' function.
#'
#' @section Intervals that are not Wald intervals:
#' Some intervals and p-values do not follow from the standard errors: those of the treatments in
#' [rq_iv()], those on a mass point, and a few others that `summary()` prints apart. Tables of
#' coefficients show them as `summary()` and `confint()` do; texreg then prints intervals.
#'
#' emmeans, marginaleffects, car, multcomp, mice and `waldtest()` can only make Wald intervals and
#' tests. They do so where ties lie near the fit but not on it, and where the instruments have a
#' first-stage F above 105; these then differ a little from those of `summary()`. For other such
#' coefficients, and where the interval is withheld, they give `NA` or stop, with the reason.
#' marginaleffects then has no standard errors at all. To have Wald intervals all the same, give
#' [vcov()] as the matrix, or `robust = FALSE` for instruments; in mice, give the rows of `tidy()`
#' to `pool.table()`. For a rounded response, fit [dither()] of it.
#'
#' In short panels, emmeans, car, multcomp and mice take the estimates less their bias, and so
#' agree with `summary()`. marginaleffects and `waldtest()` take those of `coef()`, with the squared
#' bias in their covariance.
#'
#' @section Hypotheses across levels:
#' Covariances include those between levels, so contrasts across levels are valid. For car and
#' multcomp, name a level by its value, as in `"tau= 0.5:x = tau= 0.9:x"`, whatever other levels
#' were fitted; multcomp needs backticks round each name. In `marginaleffects::hypotheses()` the
#' name is `tau (0.5)_x`.
#'
#' @section Limits:
#' With fixed effects, emmeans gives contrasts but not means. It needs a model that is linear in its
#' coefficients, so use marginaleffects for [nlrq()]. Count and binary fits are on the scale of
#' their link in emmeans; marginaleffects refuses them, as their quantiles are steps. The terms
#' of a [dynrq()] fit have syntactic names in emmeans, such as `season.y.` for `season(y)`.
#'
#' Under clusters or fixed effects, car and `waldtest()` give F tests by default. marginaleffects
#' takes the normal law unless given `df = df.residual(fit)`, which matters with few clusters.
#' `lrtest()` warns and gives the Wald test, as a ratio of these likelihoods is not chi-squared.
#' multcomp's `mcp()` needs a fit at one level. So does any `standardize` of `model_parameters()`
#' but `"refit"`, and it needs every standard error too.
#'
#' ggeffects needs version 2 at several levels, and gives no confidence bands under fixed effects
#' or for tail fits. modelsummary leaves an interval with an infinite end blank.
#' marginaleffects gives no standard errors for [rqss()] fits, nor for predictions under fixed
#' effects.
#'
#' The parsnip engine has the modes `"quantile regression"` and `"regression"`, which fits the
#' median, and takes case weights. Its `penalty` is the `lambda` of [rq()], so it needs
#' `set_engine("tauline", method = "lasso")`; `mixture` is refused.
#'
#' @examplesIf requireNamespace("emmeans", quietly = TRUE)
#' fit <- rq(breaks ~ tension, tau = c(0.25, 0.75), data = warpbreaks)
#' emmeans::emmeans(fit, ~ tension | tau)
#' @name other-packages
NULL

# Most packages find their methods through NAMESPACE. These need a call once they are loaded.
.onLoad <- function(libname, pkgname) {
  when_loaded("texreg", register_texreg)
  when_loaded("ggeffects", register_ggeffects)
  when_loaded("parsnip", register_parsnip)
  when_loaded("marginaleffects", register_marginaleffects)
}

when_loaded <- function(package, register) {
  setHook(packageEvent(package, "onLoad"), function(...) register())
  if (isNamespaceLoaded(package)) register()
}

register_marginaleffects <- function() {
  known <- getOption("marginaleffects_model_classes")
  options(marginaleffects_model_classes = union(known, c("tauline_fit", "tauline_estimate")))
}

# parsnip ------------------------------------------------------------------------------------------

register_parsnip <- function() {
  if ("tauline" %in% parsnip::get_from_env("linear_reg")$engine) {
    return()
  }
  register_parsnip_mode("regression", list(), "numeric", NULL)
  # parsnip drops, without a word, any main argument that an engine does not declare.
  for (name in c("penalty", "mixture")) {
    original <- if (name == "penalty") "lambda" else name
    values <- list(pkg = "dials", fun = name)
    parsnip::set_model_arg("linear_reg", "tauline", name, original, values, has_submodel = FALSE)
  }
  if ("quantile regression" %in% parsnip::get_from_env("modes")) {
    register_parsnip_mode(
      "quantile regression", list(tau = quote(quantile_levels)), "quantile",
      function(x, object) parsnip::matrix_to_quantile_pred(rearrange(as.matrix(x)), object)
    )
  }
}

register_parsnip_mode <- function(mode, defaults, type, post) {
  parsnip::set_model_engine("linear_reg", mode, "tauline")
  parsnip::set_dependency("linear_reg", "tauline", "tauline", mode)
  parsnip::set_fit("linear_reg", mode, "tauline", list(
    interface = "formula", protect = c("formula", "data", "weights"),
    func = c(pkg = "tauline", fun = "rq"), defaults = defaults
  ))
  parsnip::set_encoding("linear_reg", mode, "tauline", list(
    predictor_indicators = "traditional", compute_intercept = TRUE, remove_intercept = TRUE,
    allow_sparse_x = FALSE
  ))
  parsnip::set_pred("linear_reg", mode, "tauline", type, list(
    pre = NULL, post = post, func = c(fun = "predict"),
    args = list(object = quote(object$fit), newdata = quote(new_data))
  ))
}
