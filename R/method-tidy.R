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
#'   response is known; for [rq_by()] it has no `.resid`, and `.response` if there are several.
#'   The `df.residual` of `glance()` is that of the tests, so it allows for
#'   clusters.
#' @examplesIf requireNamespace("broom", quietly = TRUE)
#' fit <- rq(foodexp ~ income, tau = c(0.25, 0.75), data = engel)
#' broom::tidy(fit, conf.int = TRUE)
#' broom::glance(fit)
#' broom::augment(fit, newdata = data.frame(income = 1000))
#' @name tidiers
NULL

#' @rdname tidiers
#' @method tidy tauline_estimate
#' @exportS3Method generics::tidy tauline_estimate
tidy.tauline_estimate <- function(x, se.type = NULL, conf.int = !missing(conf.level),
                                  conf.level = 0.95, ...) {
  level <- check_number(conf.level %||% 0.95, 0, 1, open = TRUE, name = "conf.level")
  tidy_table(error_table(x, se.type, level, ...), conf.int)
}

# Table makers may pass `exponentiate` and `vcov` to any tidier. mice passes `effects` and
# `parametric`, and pools the standard errors of the rows that share a term.
error_table <- function(fit, se.type, level, ..., se = se.type, exponentiate = FALSE, vcov = NULL,
                        uniform = FALSE, effects = "fixed", parametric = NULL) {
  check_choice(effects, "fixed")
  if (is.null(vcov) && is.null(parametric)) {
    table <- coefficient_table(fit, se = se, ..., level = level, uniform = uniform)
  } else {
    if (check_flag(uniform)) stop_tauline("argument", "`uniform` cannot go with `vcov`. Use `se`.")
    errors <- requested_errors(fit, vcov, se = se, ..., coverage = level)
    table <- requested_tests(errors, fit$tau, level)
  }
  if (!is.null(parametric)) {
    b <- corrected_coefficients(errors)
    table[c("term", "estimate")] <- list(stacked_names(b), c(b))
    lacking <- lacks_wald(errors)
    if (any(lacking)) warn_tauline("se", why_no_wald(errors, lacking))
    table$std.error[!is.na(b)][lacking] <- NA
  }
  if (check_flag(exponentiate)) {
    scaled <- c("estimate", "conf.low", "conf.high")
    table[scaled] <- exp(table[scaled])
  }
  table
}

#' @rdname tidiers
#' @method tidy tauline_summary
#' @exportS3Method generics::tidy tauline_summary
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
#' @method glance tauline_estimate
#' @exportS3Method generics::glance tauline_estimate
glance.tauline_estimate <- function(x, ...) {
  tau <- x[["tau"]]
  scored <- is.numeric(x[["rho"]])
  columns <- list(
    tau = tau, logLik = if (scored) logLik(x), AIC = if (scored) AIC(x), BIC = if (scored) BIC(x),
    df.residual = df.residual(x), nobs = nobs(x),
    loss = if (scored) x[["rho"]] else x[["rho"]][["rho"]],
    pseudo.r.squared = if (!is.null(traits(x)$pseudo_r2)) traits(x)$pseudo_r2(x)
  )
  as_tidy(lapply(columns, function(column) rep_len(column %||% NA_real_, length(tau))))
}

#' @rdname tidiers
#' @method augment tauline_fit
#' @exportS3Method generics::augment tauline_fit
augment.tauline_fit <- function(x, data = NULL, newdata = NULL, ...) {
  if (inherits(newdata, "tbl_lazy")) check_data(newdata, "newdata") # predict() would take it
  if (is.null(newdata)) x <- without_padding(x)
  added <- augmented_columns(x, newdata, ...)
  y <- known_response(x, newdata)
  if (!is.null(y)) added <- c(list(.resid = y - added$.fitted), added)
  if (is.null(newdata) && is.numeric(x[["residuals"]])) added$.resid <- x[["residuals"]]
  augmented(x, data, newdata, added)
}

#' @exportS3Method generics::augment
augment.tauline_by <- function(x, data = NULL, newdata = NULL, ...) {
  added <- list(.fitted = predict(`[[<-`(x, "na.action", NULL), newdata, ...))
  responses <- unique(x$pieces[["response"]])
  labels <- list(.tau = x$tau, .response = rep(responses, each = length(x$tau)))
  x$model[["(row)"]] <- NULL
  names(x$model) <- sub("^[(]by (.*)[)]$", "\\1", names(x$model))
  augmented(x, data, newdata, added, Filter(length, labels))
}

without_padding <- function(fit) `[[<-`(fit, "model", `attr<-`(model.frame(fit), "na.action", NULL))

#' The user's rows, once for each level, beside some columns
#' @param added Named list of vectors that run through the rows at one level and then the next.
#' @param labels Named list of vectors that tell the levels apart.
#' @noRd
augmented <- function(fit, data, newdata, added, labels = list(.tau = fit[["tau"]])) {
  rows <- as.data.frame(newdata %||% data %||% model.frame(fit))
  m <- max(lengths(labels))
  at <- if (is.null(newdata) && !is.null(data)) matching_rows(rows, fit) else seq_len(nrow(rows))
  added <- lapply(added, function(column) c(t(matrix(column, ncol = m)[at, , drop = FALSE])))
  if (is.character(attr(rows, "row.names"))) rows <- cbind(.rownames = row.names(rows), rows)
  repeated <- take_columns(rows[!names(rows) %in% names(added)], rep(seq_along(at), each = m))
  as_tidy(c(repeated, added, lapply(labels, rep_len, m * length(at))))
}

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

#' The user's data may have been sorted, or have lost their row names, so each way of matching them
#' is checked against the values
#' @return For each of `rows`, its position in the model frame or `NA`.
#' @noRd
matching_rows <- function(rows, fit) {
  frame <- model.frame(fit)
  kept <- complete_rows(fit, nrow(frame))
  by_name <- match(attr(frame, "row.names"), attr(rows, "row.names"))
  in_order <- if (nrow(rows) == kept$n) kept$rows else if (nrow(rows) == nrow(frame)) kept$rows > 0
  for (at in list(by_name, seq_len(nrow(rows))[in_order])) {
    found <- list(data = rows, n = nrow(rows), rows = at)
    if (length(at) > 0L && !anyNA(at) && gives_frame(fit, frame, found, partial = TRUE)) {
      return(match(seq_len(nrow(rows)), at))
    }
  }
  stop_tauline(
    "data", "`data` lacks rows that the fit used, or has other values in them. ",
    "Pass other rows as `newdata`."
  )
}
