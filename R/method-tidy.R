#' Tidy a fit
#'
#' Methods for the generics of broom, which also serve modelsummary and gtsummary. They work at one
#' level or many, and do not need quantreg.
#'
#' @param x A fit; for `tidy()`, also a summary.
#' @param se.type String: the kind of standard error, as `se` in `summary()`.
#' @param conf.int Flag: add confidence intervals? Giving `conf.level` implies it. They are always
#'   there for a kind of error, such as `"rank"`, that gives nothing else.
#' @param conf.level Number: their coverage.
#' @param data Data frame to add the columns to: the fit's data, with or without the rows it left
#'   out. The default is the model frame.
#' @param newdata Data frame to predict for, in place of `data`.
#' @param ... For `tidy()`, arguments of `summary()`, such as `cluster`. For `augment()`, arguments
#'   of [predict.tauline_fit()], such as `interval`, and `se_fit = TRUE`.
#' @return A tibble. `tidy()` has a row for each term and level, and `glance()` one for each level.
#'   `augment()` has one for each row and level, with `.fitted`, `.tau`, and `.resid` if the
#'   response is known. The `df.residual` of `glance()` is that of the tests, so it allows for
#'   clusters.
#' @examplesIf requireNamespace("broom", quietly = TRUE)
#' fit <- rq(foodexp ~ income, tau = c(0.25, 0.75), data = engel)
#' broom::tidy(fit, conf.int = TRUE)
#' broom::glance(fit)
#' broom::augment(fit, newdata = data.frame(income = 1000))
#' @name tidiers
NULL

#' @rdname tidiers
#' @exportS3Method generics::tidy
tidy.tauline_estimate <- function(x, se.type = NULL, conf.int = !missing(conf.level),
                                  conf.level = 0.95, ...) {
  level <- check_number(conf.level %||% 0.95, 0, 1, open = TRUE, name = "conf.level")
  tidy_table(error_table(x, se.type, level, ...), conf.int)
}

# Table makers may pass `exponentiate` and `vcov` to any tidier. mice passes `effects` and
# `parametric`, and pools the rows that share a term, so for it the terms name their level.
error_table <- function(fit, se.type, level, ..., se = se.type, exponentiate = FALSE, vcov = NULL,
                        uniform = FALSE, effects = "fixed", parametric = NULL) {
  check_choice(effects, "fixed")
  table <- if (is.null(vcov)) {
    coefficient_table(fit, se = se, ..., level = level, uniform = uniform)
  } else {
    if (check_flag(uniform)) stop_tauline("argument", "`uniform` cannot go with `vcov`. Use `se`.")
    requested_tests(requested_errors(fit, vcov, se = se, ..., coverage = level), fit$tau, level)
  }
  if (!is.null(parametric)) table$term <- stacked_names(coef_by_level(fit))
  if (check_flag(exponentiate)) {
    scaled <- c("estimate", "conf.low", "conf.high")
    table[scaled] <- exp(table[scaled])
  }
  table
}

#' @rdname tidiers
#' @exportS3Method generics::tidy
tidy.tauline_summary <- function(x, conf.int = !missing(conf.level), conf.level = 0.95, ...) {
  warn_dots(...)
  tidy_table(coefficient_table(x, level = conf.level), conf.int)
}

#' @exportS3Method generics::tidy
tidy.tauline_summaries <- tidy.tauline_summary

#' @exportS3Method generics::tidy
tidy.tauline_process <- function(x, ...) {
  warn_dots(...)
  b <- coef_by_level(x)
  as_tidy(list(term = rownames(b)[row(b)], estimate = c(b), tau = x[["tau"]][col(b)]))
}

tidy_table <- function(table, conf.int) {
  only_bounds <- all(is.na(table$p.value)) && !all(is.na(table$conf.low))
  as_tidy(table[c(
    "term", "estimate", if (!only_bounds) c("std.error", "statistic", "p.value"),
    if (check_flag(conf.int) || only_bounds) c("conf.low", "conf.high"), "tau"
  )])
}

# A tibble is a data frame with these classes and no row names.
as_tidy <- function(columns) {
  `attributes<-`(columns, list(
    names = names(columns), row.names = .set_row_names(NROW(columns[[1L]])),
    class = c("tbl_df", "tbl", "data.frame")
  ))
}

#' @rdname tidiers
#' @exportS3Method generics::glance
glance.tauline_estimate <- function(x, ...) {
  tau <- x[["tau"]]
  scored <- is.numeric(x[["rho"]])
  columns <- list(
    tau = tau, logLik = if (scored) logLik(x), AIC = if (scored) AIC(x), BIC = if (scored) BIC(x),
    df.residual = test_df(x), nobs = nobs(x),
    loss = if (scored) x[["rho"]] else x[["rho"]][["rho"]],
    pseudo.r.squared = if (!is.null(traits(x)$pseudo_r2)) traits(x)$pseudo_r2(x)
  )
  as_tidy(lapply(columns, function(column) rep_len(column %||% NA_real_, length(tau))))
}

#' @rdname tidiers
#' @exportS3Method generics::augment
augment.tauline_fit <- function(x, data = NULL, newdata = NULL, ...) {
  own_rows <- is.null(newdata)
  if (own_rows) x[["model"]] <- `attr<-`(model.frame(x), "na.action", NULL) # no padding
  rows <- as.data.frame(newdata %||% data %||% model.frame(x))
  added <- augmented_columns(x, newdata, ...)
  y <- known_response(x, newdata)
  if (!is.null(y)) added <- c(list(.resid = y - added$.fitted), added)
  if (own_rows && is.numeric(x[["residuals"]])) added$.resid <- x[["residuals"]]
  m <- length(x[["tau"]])
  at <- if (own_rows) matching_rows(rows, x) else seq_len(nrow(rows))
  added <- lapply(added, function(column) c(t(matrix(column, ncol = m)[at, , drop = FALSE])))
  if (is.character(attr(rows, "row.names"))) rows <- cbind(.rownames = row.names(rows), rows)
  repeated <- take_columns(rows[!names(rows) %in% names(added)], rep(seq_along(at), each = m))
  as_tidy(c(repeated, added, list(.tau = rep(x[["tau"]], length(at)))))
}

#' @return Named list of vectors that run through the rows at one level and then the next.
#' @noRd
augmented_columns <- function(fit, newdata, ..., se_fit = FALSE) {
  at_tau <- function(...) predict(at_own_levels(fit), newdata, ...)
  found <- if (se_fit) at_tau(..., se.fit = TRUE) else at_tau(...)
  values <- if (is.list(found)) found$fit else found
  columns <- if ("higher" %in% colnames(values)) {
    parts <- split(c(values), slice.index(values, 2L))
    `names<-`(parts, c(".fitted", ".lower", ".upper"))
  } else {
    list(.fitted = c(values))
  }
  c(columns, if (is.list(found)) list(.se.fit = c(found$se.fit)))
}

# A censored sweep predicts on its whole grid, where other packages want the levels of coef().
at_own_levels <- function(fit) `[[<-`(fit, "whole", NULL)

known_response <- function(fit, newdata) {
  terms <- fit[["terms"]]
  plain <- is.numeric(fit[["residuals"]]) && NCOL(fit[["model"]][[1L]]) == 1L
  if (plain && !is.null(newdata) && all(all.vars(terms[[2L]]) %in% names(newdata))) {
    new_design(fit, newdata, response = TRUE, blocks = TRUE)$y
  }
}

#' @return For each of `rows`, its position in the model frame or `NA`.
#' @noRd
matching_rows <- function(rows, fit) {
  labels <- attr(model.frame(fit), "row.names")
  at <- match(attr(rows, "row.names"), labels)
  in_order <- !has_subset(fit) || all(is.na(at)) || (is.integer(labels) && !is.unsorted(labels))
  if (in_order && nrow(rows) == length(labels)) {
    return(seq_len(nrow(rows)))
  }
  if (sum(!is.na(at)) != length(labels)) {
    stop_tauline("data", "`data` lacks rows that the fit used. Pass other rows as `newdata`.")
  }
  at
}
