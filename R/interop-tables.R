# texreg and modelsummary. Both show the size, the pseudo R-squared and the kind of error.

# S4 looks only at the first class of an S3 object, and naming the parents with setOldClass() would
# attach quantreg. So our estimates are picked out ahead of texreg's method for unknown classes.
register_texreg <- function() {
  fallback <- methods::getMethod(texreg::extract, "ANY")
  extract <- function(model, ...) {
    is_ours <- inherits(migrated(model), "tauline_estimate")
    if (is_ours) texreg_tables(model, ...) else fallback(model, ...)
  }
  suppressMessages(methods::setMethod(texreg::extract, "ANY", extract, new.env()))
}

# texreg's facts are numbers, so the kind of error labels the degrees of freedom of its tests.
texreg_tables <- function(model, include.nobs = TRUE, include.percentile = TRUE,
                          include.rsquared = TRUE, include.errors = TRUE, level = 0.95, ...,
                          vcov = NULL) {
  model <- inferred(model)
  tau <- model[["tau"]]
  level <- check_number(level, 0, 1, open = TRUE)
  errors <- picked_errors(model, vcov, ..., coverage = level)
  table <- requested_tests(errors, tau, level)
  table <- table[!is.na(table$estimate), ]
  r2 <- glance.tauline_estimate(model)$pseudo.r.squared
  facts <- cbind(nobs(model), tau, r2, min(errors$df))
  labels <- c("Num. obs.", "Percentile", "Pseudo R$^2$", paste0("DF (", errors$label, ")"))
  wanted <- c(
    check_flag(include.nobs), check_flag(include.percentile), check_flag(include.rsquared),
    check_flag(include.errors)
  )
  tables <- lapply(seq_along(tau), function(k) {
    own <- table[table$tau == tau[k], ]
    shown <- wanted & is.finite(facts[k, ])
    # texreg cannot print an infinite end. The p-values tell the same.
    spread <- if (any(own$inverted) && !any(is.infinite(c(own$conf.low, own$conf.high)))) {
      list(ci.low = own$conf.low, ci.up = own$conf.high)
    } else {
      list(se = own$std.error, pvalues = own$p.value)
    }
    do.call(texreg::createTexreg, c(spread, list(
      coef.names = own$term, coef = own$estimate, gof.names = labels[shown],
      gof = unname(facts[k, shown]), gof.decimal = c(FALSE, TRUE, TRUE, FALSE)[shown],
      model.name = if (length(tau) > 1L) level_names(tau)[k] else character()
    )))
  })
  if (length(tables) == 1L) tables[[1L]] else tables
}

#' The facts that modelsummary asks of `model_performance()`, under the names that it formats
#' @param shown One-row data frame of the metrics asked for.
#' @noRd
modelsummary_facts <- function(fit, shown, ...) {
  by_level <- grepl("(", names(shown), fixed = TRUE)
  shown[by_level] <- lapply(shown[by_level], sprintf, fmt = "%.3f")
  names(shown)[names(shown) == "Pseudo R2"] <- "pseudo_r_squared"
  if (is.list(traits(inferred(fit))$errors)) shown$vcov_type <- insight_errors(fit, ...)$label
  shown
}
