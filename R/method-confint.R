#' Covariances and confidence intervals of a fit's coefficients
#'
#' Both cover all the levels of a fit at once, so they serve to compare levels.
#'
#' A uniform band holds a term's coefficients at all the fitted levels together with probability
#' `level`. Its critical value is that quantile of the largest absolute t statistic over the levels,
#' simulated from their correlations. The simulation has a fixed seed of its own and leaves R's
#' random stream alone. [summary.tauline_fit()] reports the coverage.
#'
#' @inheritParams summary.tauline_fit
#' @param ... Arguments of [summary.tauline_fit()]: `cluster`, `lag`, `counts`, and the options of
#'   the method.
#' @param complete Flag: keep the rows and columns, all `NA`, of aliased coefficients?
#' @param parm Character or numeric vector: the terms wanted. The default is all.
#' @param level Number: the coverage.
#' @param uniform Flag: should each term's intervals hold at all levels at once?
#' @return A matrix with a row for each coefficient. With several levels these come level after
#'   level, under names such as `"tau= 0.25:income"`.
#' @examples
#' fit <- rq(foodexp ~ income, c(0.25, 0.5, 0.75), engel)
#' confint(fit, "income")
#' confint(fit, "income", uniform = TRUE)
#'
#' # The standard error of the difference between the quartiles' slopes.
#' contrast <- c(0, -1, 0, 0, 0, 1)
#' sqrt(contrast %*% vcov(fit) %*% contrast)
#' @export
vcov.tauline_fit <- function(object, se = NULL, ..., complete = TRUE) {
  errors <- fit_covariance(object, se, ..., joint = TRUE)
  if (is.null(errors[["cov"]])) {
    stop_tauline(
      "se", "`se = \"", errors$method, "\"` gives no covariance across levels for this fit. ",
      "Choose another `se`, or fit one level."
    )
  }
  b <- errors$coefficients
  shown <- check_flag(complete) | !is.na(c(b))
  `dimnames<-`(errors$cov, rep(list(stacked_names(b)), 2L))[shown, shown, drop = FALSE]
}

#' @rdname vcov.tauline_fit
#' @export
confint.tauline_fit <- function(object, parm, level = 0.95, se = NULL, ..., uniform = FALSE) {
  b <- coef_by_level(object)
  rows <- seq_len(nrow(b))
  if (!missing(parm)) rows <- match(chosen_terms(rownames(b), parm, TRUE), rownames(b))
  table <- coefficient_table(object, se, ..., level = level, uniform = uniform)
  percent <- format(50 * (1 + c(-level, level)), trim = TRUE, scientific = FALSE, digits = 3L)
  bounds <- cbind(table$conf.low, table$conf.high)
  dimnames(bounds) <- list(stacked_names(b), paste(percent, "%"))
  bounds[c(outer(rows, nrow(b) * (seq_len(ncol(b)) - 1L), `+`)), , drop = FALSE]
}

#' Estimates, tests and intervals as a data frame, level after level
#' @param fit A fit, or its summary. One with other columns keeps the usual table as `tests`.
#' @inheritParams confint.tauline_fit
#' @return The columns `term`, `tau`, `estimate`, `std.error`, `statistic`, `p.value`, `conf.low`
#'   and `conf.high`. The bounds in a summary keep their own coverage, as the attribute `level`.
#' @noRd
coefficient_table <- function(fit, se = NULL, ..., level = 0.95, uniform = FALSE) {
  level <- check_number(level, 0, 1, open = TRUE)
  if (!inherits(fit, "tauline_fit")) {
    if (!is.null(se) || check_flag(uniform)) {
      stop_tauline("argument", "A summary keeps its errors. For `se` or `uniform`, pass the fit.")
    }
    warn_dots(...)
    levels <- if (inherits(fit, "tauline_summaries")) unclass(fit) else list(fit)
    table <- stack_tables(
      lapply(levels, function(s) s[["tests"]] %||% coef(s)), vapply(levels, `[[`, 0, "tau"),
      levels[[1L]], critical_value(level, levels[[1L]]$rdf)
    )
    return(structure(table, level = levels[[1L]][["level"]]))
  }
  uniform <- check_flag(uniform) && length(fit[["tau"]]) > 1L
  errors <- interval_errors(fit, se, level, uniform, ...)
  critical <- critical_value(level, errors$df)
  if (uniform) critical <- uniform_critical_values(errors, level)
  tables <- errors[["tables"]] %||% lapply(seq_along(fit[["tau"]]), test_table, errors = errors)
  stack_tables(tables, fit[["tau"]], errors, critical)
}

interval_errors <- function(fit, se, .level, .uniform, ...) {
  if (.uniform) {
    return(fit_covariance(fit, se, ..., joint = TRUE))
  }
  methods <- error_methods(fit)
  takes <- method_options(methods[[error_method_name(methods, se)]])
  wants_alpha <- "alpha" %in% takes && !"alpha" %in% ...names()
  fit_errors(fit, se, alpha = if (wants_alpha) 1 - .level, ...)
}

#' @param errors List with any `bounds` and `positive` of an error method.
#' @param critical A number, or one for each term.
#' @noRd
stack_tables <- function(tables, tau, errors, critical) {
  bounds <- errors[["bounds"]]
  stacked <- do.call(rbind, tables)
  column <- function(j) unname(stacked[, j])
  tests <- lapply(2:4, function(j) if (is.null(bounds)) column(j) else rep(NA_real_, nrow(stacked)))
  ends <- if (is.null(bounds)) {
    lapply(c(-1, 1), function(side) {
      interval_end(column(1L), side * critical * column(2L), errors[["positive"]])
    })
  } else {
    lapply(bounds, column)
  }
  list2DF(setNames(
    c(list(rownames(stacked), rep(tau, each = nrow(tables[[1L]])), column(1L)), tests, ends),
    c("term", "tau", "estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high")
  ))
}

interval_end <- function(estimate, reach, positive) {
  if (isTRUE(positive)) estimate * exp(reach / estimate) else estimate + reach
}

uniform_draws <- 10000L

#' For each term, a quantile of its largest absolute t statistic over the levels
#' @noRd
uniform_critical_values <- function(errors, level) {
  se <- errors$std_errors
  if (is.null(errors[["cov"]])) {
    stop_tauline("se", "`uniform` needs a covariance across levels. Choose another `se`.")
  }
  normal <- with_private_stream(matrix(rnorm(uniform_draws * ncol(se)), uniform_draws))
  vapply(seq_len(nrow(se)), function(j) {
    usable <- which(!is.na(se[j, ]))
    m <- length(usable)
    if (m < 2L) {
      return(critical_value(level, errors$df))
    }
    at <- j + nrow(se) * (usable - 1L)
    correlation <- errors$cov[at, at] / tcrossprod(se[j, usable])
    root <- matrix(0, ncol(se), m)
    root[seq_len(m), ] <- t(symmetric_root(replace(correlation, is.na(correlation), 0)))
    extremes <- native_basis_ranked(normal, root, c(1L, m))
    largest <- weighted_quantile(pmax(-extremes[, 1L], extremes[, 2L]), level)
    # Each interval's own coverage lies between the band's and Bonferroni's.
    critical_value(min(max(2 * pnorm(largest) - 1, level), 1 - (1 - level) / m), errors$df)
  }, 0)
}

# Unlike a root made of eigenvectors, this one does not depend on their signs.
symmetric_root <- function(correlation) {
  parts <- eigen(correlation, symmetric = TRUE)
  root <- parts$vectors %*% (sqrt(pmax(parts$values, 0)) * t(parts$vectors))
  root / sqrt(rowSums(root^2))
}
