# Wald tests of linear restrictions on any fit. `errors` is the result of fit_errors(joint = TRUE).

#' @param restrictions q x p matrix, applied at each level.
#' @param contrasts k x m matrix, applied across the levels.
#' @param value `NULL` or q numbers: what the restrictions equal at each level.
#' @return The chi-squared statistic, or `NA` if the restrictions' covariance is singular.
#' @noRd
wald_chisq <- function(errors, restrictions, contrasts, value = NULL) {
  coefficients <- corrected_coefficients(errors)
  used <- colSums(restrictions != 0) > 0
  gaps <- restrictions[, used, drop = FALSE] %*% coefficients[used, , drop = FALSE] - value %||% 0
  gaps <- c(tcrossprod(gaps, contrasts))
  if (length(gaps) == 0L) {
    return(0)
  }
  covariance <- restricted_covariance(errors, restrictions, contrasts)
  if (!all(is.finite(c(gaps, covariance, errors$std_errors[used, colSums(contrasts != 0) > 0])))) {
    return(NA_real_)
  }
  white <- whitener(covariance)
  if (ncol(white) < length(gaps)) NA_real_ else sum(crossprod(white, gaps)^2)
}

# The restrictions are applied in the whitened coordinates, which keep more digits.
restricted_covariance <- function(errors, restrictions, contrasts) {
  across <- contrasts %x% diag(nrow(restrictions))
  used <- colSums(across != 0) > 0
  covariance <- joint_covariance(errors, ncol(restrictions), restrictions)
  congruent(across[, used, drop = FALSE], covariance[used, used, drop = FALSE])
}

#' A chi-squared statistic as a row of the table
#'
#' A covariance estimated from few clusters or draws makes a test of several restrictions too
#' large, which Hotelling's factor undoes.
#' @param ddf The residual degrees of freedom.
#' @param sample `NULL`, or the degrees of freedom of the covariance.
#' @noRd
wald_row <- function(chisq, ndf, ddf, sample = NULL) {
  statistic <- chisq / ndf
  if (!is.null(sample) && ndf > 1L) {
    ddf <- min(ddf, sample - ndf + 1)
    statistic <- if (ddf > 0) statistic * (sample - ndf + 1) / sample else NA_real_
  }
  list(ndf = ndf, ddf = max(ddf, 0), Tn = statistic, pvalue = upper_f(statistic, ndf, ddf))
}

#' @return A function of `chisq`, `ndf` and the usual `ddf`, which gives a row of the table.
#' @noRd
wald_rows <- function(errors) {
  df <- errors$df
  own_df <- !is.null(errors$dependence$df)
  sample <- c(if (own_df) df, if (is.matrix(errors$draws)) nrow(errors$draws) - 1)
  function(chisq, ndf, ddf = df) {
    wald_row(chisq, ndf, if (own_df) df else ddf, if (length(sample) > 0L) min(sample))
  }
}

joint_errors <- function(fit, options) {
  for_ranks <- names(options) %in% c("score", "trim", "iid")
  warn_idle(options[for_ranks], "it applies only with `test = \"rank\"`")
  do.call(fit_covariance, c(list(quote(fit)), options[!for_ranks], joint = TRUE))
}

#' @param joint Flag: one test over all the levels, or one at each?
#' @return A list of rows, each for one smaller model.
#' @noRd
wald_nested <- function(larger, others, errors, joint) {
  row_of <- wald_rows(errors)
  levels <- diag(length(larger[["tau"]]))
  sets <- if (joint) list(levels) else lapply(asplit(levels, 1L), rbind)
  unlist(recursive = FALSE, lapply(others, function(smaller) {
    null <- nesting_restrictions(larger, smaller)
    check_something_tested(nrow(null$matrix))
    lapply(sets, function(contrasts) {
      chisq <- wald_chisq(errors, null$matrix, contrasts, null$value)
      row_of(chisq, nrow(null$matrix) * nrow(contrasts))
    })
  }))
}

check_something_tested <- function(count) {
  if (count == 0L) {
    stop_tauline("anova", "Two of the models span the same columns, so there is nothing to test.")
  }
}

#' @param terms Result of `term_columns()`.
#' @noRd
wald_terms <- function(terms, errors) {
  row_of <- wald_rows(errors)
  chisq <- function(flags) wald_chisq(errors, selection(flags), diag(1L))
  lapply(terms, function(term) {
    row_of(max(chisq(term$own | term$above) - chisq(term$above), 0), sum(term$own))
  })
}

#' Koenker and Bassett's (1982) test that the slopes are the same at all the levels
#' @param joint Flag: one test of all the slopes, or one of each?
#' @noRd
wald_slopes <- function(fit, errors, joint) {
  row_of <- wald_rows(errors)
  names <- rownames(coef_by_level(fit))
  slopes <- is_estimated(fit) & names != "(Intercept)"
  if (identical(attr(fit[["terms"]], "intercept"), 0L) || !any(slopes)) {
    stop_tauline("anova", "A test of equal slopes needs a model with an intercept and a slope.")
  }
  contrasts <- diff(diag(length(fit[["tau"]])))
  sets <- if (joint) list(which(slopes)) else as.list(setNames(which(slopes), names[slopes]))
  lapply(sets, function(set) {
    ndf <- length(set) * nrow(contrasts)
    chisq <- wald_chisq(errors, selection(seq_along(names) %in% set), contrasts)
    row_of(chisq, ndf, as.double(repeated_rows(fit, errors$dependence)) * ncol(contrasts) - ndf)
  })
}
