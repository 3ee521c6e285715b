#' Using fits with other packages
#'
#' These packages work on fits at one level or many, with or without quantreg installed. None is
#' loaded until you use it.
#'
#' * broom: see [tidiers].
#' * emmeans: `emmeans()` and `emtrends()`, with a factor `tau` at several levels. They take `se`,
#'   `cluster` or `vcov.`, and `tau` to choose levels.
#' * marginaleffects: predictions, slopes and comparisons, with the level as `group`. `vcov` may be
#'   a kind of error, such as `"nid"`, a formula of clusters or a matrix.
#' * lmtest: `coeftest()` and `coefci()`, which take `se`, `cluster` or `vcov.`; at one level, also
#'   `waldtest()` and `lrtest()`.
#' * car and multcomp: `linearHypothesis()` and `glht()` on the stacked coefficients, and `Anova()`
#'   for each level.
#' * texreg: `screenreg()`, `texreg()` and `htmlreg()`, with a column for each level. They take `se`
#'   and `cluster`.
#' * modelsummary: use `shape = term ~ tau` at several levels. It takes `se`, `cluster` or a matrix
#'   `vcov`.
#' * parsnip: `linear_reg(engine = "tauline")`. Predicted quantiles are put in rising order.
#' * knitr: a summary prints as a table; see [latex()].
#'
#' With fixed effects, emmeans gives contrasts but not means. It needs a model that is linear in its
#' coefficients, so use marginaleffects for [nlrq()]. Count and binary fits are on the scale of
#' their link in emmeans; marginaleffects refuses them, as their quantiles are steps. The terms
#' of a [dynrq()] fit have syntactic names in emmeans, such as `season.y.` for `season(y)`.
#'
#' marginaleffects gives no standard errors for [rqss()] fits. With fixed effects its errors hold
#' for slopes and comparisons, but not for predictions, as they take the effects as known.
#'
#' Covariances include those between levels, so contrasts across levels are valid. The stacked
#' coefficients have the names that `vcov()` gives them. The parsnip engine has the modes
#' `"quantile regression"` and `"regression"`, which fits the median, and takes case weights.
#'
#' @examplesIf requireNamespace("emmeans", quietly = TRUE)
#' fit <- rq(breaks ~ tension, tau = c(0.25, 0.75), data = warpbreaks)
#' emmeans::emmeans(fit, ~ tension | tau)
#' @name other-packages
NULL

# Most packages find their methods through NAMESPACE. These three need a call once they are loaded.
.onLoad <- function(libname, pkgname) {
  when_loaded("texreg", register_texreg)
  when_loaded("parsnip", register_parsnip)
  when_loaded("marginaleffects", register_marginaleffects)
}

when_loaded <- function(package, register) {
  setHook(packageEvent(package, "onLoad"), function(...) register())
  if (isNamespaceLoaded(package)) register()
}

register_marginaleffects <- function() {
  known <- getOption("marginaleffects_model_classes")
  options(marginaleffects_model_classes = union(known, "tauline_fit"))
}

# texreg -------------------------------------------------------------------------------------------

# S4 looks only at the first class of an S3 object that it has not been told of, and telling it,
# with setOldClass(), would attach quantreg. So each of our classes gets the method.
register_texreg <- function() {
  classes <- getNamespaceInfo("tauline", "S3methods")[, 2L]
  for (class in unique(classes[startsWith(classes, "tauline_")])) {
    suppressMessages(methods::setMethod(texreg::extract, class, texreg_tables, new.env()))
  }
}

texreg_tables <- function(model, include.nobs = TRUE, include.percentile = TRUE, ...) {
  table <- do.call(coefficient_table, c(list(quote(model)), error_arguments(model, ...)))
  table <- table[!is.na(table$estimate), ]
  shown <- c(check_flag(include.nobs), check_flag(include.percentile))
  tau <- unique(table$tau)
  tables <- lapply(seq_along(tau), function(k) {
    level <- table[table$tau == tau[k], ]
    errors <- if (all(is.na(level$std.error)) && !all(is.na(level$conf.low))) {
      list(ci.low = level$conf.low, ci.up = level$conf.high)
    } else {
      list(se = level$std.error, pvalues = level$p.value)
    }
    do.call(texreg::createTexreg, c(errors, list(
      coef.names = level$term, coef = level$estimate,
      gof.names = c("Num. obs.", "Percentile")[shown], gof = c(nobs(model), tau[k])[shown],
      gof.decimal = c(FALSE, TRUE)[shown],
      model.name = if (length(tau) > 1L) level_labels(tau, "tau = ")[k] else character()
    )))
  })
  if (length(tables) == 1L) tables[[1L]] else tables
}

# parsnip ------------------------------------------------------------------------------------------

register_parsnip <- function() {
  if ("tauline" %in% parsnip::get_from_env("linear_reg")$engine) {
    return()
  }
  register_parsnip_mode("regression", list(), "numeric", NULL)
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
