# The one path to every estimate's errors:
#
#   error method -> influence -> dependence -> covariance -> findings -> intervals
#                -> refits    -> dependence -> draws ------^
#
# An error method is a function of the fit, its dependence (infer-dependence.R) and any options,
# which users give by name. If it takes `R` and the user named no method, it runs on a private
# random stream. It returns a list with `label`, the method in a few words, and one of
#
#   influence  function of a level's number that gives its `new_influence()`. If the estimates mix
#              several, also their `count`, and `combine`: a function of the list of them that gives
#              the `maps` of `combined()`.
#   draws      R x p m replicates, level after level, whose covariance is the estimates'; NA if lost
#   tables     list of m matrices with a row for each term, for a method that gives only bounds;
#              then also `bounds`, the names of their two end columns, and `level`. Such a method
#              takes `alpha`, through which confint() asks for a level.
#
# Draws and tables cover either all the coefficients or only those that are not NA. It may add
#
#   df           the degrees of freedom of the t statistics, if not those of the dependence
#   findings     list of m lists; see infer-findings.R
#   inversions   list of m intervals that the standard errors do not give; see infer-intervals.R
#   middle       that of all the influences, if the rows do not give it; or a function that makes it
#   extras       list of m named lists, for summary(covariance = TRUE)
#
# Most estimators need only `check_influence()`, `smooth_influence()`, `mean_influence()` or
# `refit_errors()`.

#' @param fit An estimate.
#' @param se `NULL` for the default, or a string: the name of one of its error methods.
#' @param ... Options of the method.
#' @param joint Flag: is the covariance across levels wanted?
#' @return The method's list, with its name `method`, the `dependence`, `df`, and the p x m
#'   `coefficients`. Unless it has `tables`, also `std_errors` and `withheld` (no interval either),
#'   likewise; the `levels` and `middle` of `sandwich()`; and each level's covariance, in `blocks`.
#'   `notes` has a character vector for each level.
#' @noRd
fit_errors <- function(fit, se = NULL, ..., cluster = NULL, lag = NULL, counts = NULL,
                       joint = FALSE) {
  fit <- migrated(fit)
  declared <- traits(fit)
  methods <- error_methods(declared, fit)
  name <- error_method_name(methods, se)
  options <- spelt_out(list(...), c(method_options(methods[[name]]), "cluster"))
  cluster <- cluster %||% options[["cluster"]]
  options[["cluster"]] <- NULL
  dependence <- (declared$dependence %||% fit_dependence)(fit, cluster, lag, counts)
  run <- function(...) methods[[name]](fit, dependence, ...)
  options <- accepted_options(options, methods, name)
  errors <- if (is.null(se) && "R" %in% method_options(methods[[name]])) {
    with_private_stream(do.call(run, options, quote = TRUE))
  } else {
    do.call(run, options, quote = TRUE)
  }
  if (!is.null(dependence$survey) && is.null(errors$influence %||% errors$by_design)) {
    refuse_dependence(dependence, paste0("se = \"", name, "\""))
  }
  dependence <- errors$dependence %||% dependence
  b <- coef_by_level(fit)
  errors[c("method", "strict", "dependence", "coefficients")] <-
    list(name, name == names(methods)[1L], dependence, b)
  residual_df <- repeated_rows(fit, dependence) - max(fit_rank(fit))
  errors$df <- errors[["df"]] %||% min(dependence$df, residual_df)
  if (is.null(errors$influence)) {
    errors$levels <- lapply(seq_len(ncol(b)), function(k) {
      list(findings = fit_findings(fit, k, dependence))
    })
    errors <- if (is.null(errors$tables)) from_draws(errors, fit) else with_all_terms(errors)
  } else {
    errors$label <- paste(c(errors$label, dependence$label), collapse = ", ")
    errors[c("levels", "middle")] <- sandwich(errors, dependence, ncol(b), joint, errors$strict)
    errors$influence <- NULL
    if (errors$strict) errors <- with_refitted_percentiles(errors, fit)
  }
  with_findings(errors, rounding_findings(fit))
}

#' `fit_errors()` for a caller that cannot do with bounds alone
#' @noRd
fit_covariance <- function(fit, se = NULL, ..., joint = FALSE) {
  errors <- fit_errors(fit, se, ..., joint = joint)
  if (is.null(errors[["blocks"]])) {
    stop_tauline(
      "se", "`se = \"", errors$method, "\"` gives bounds for each coefficient, but no covariance. ",
      "Choose another `se`, or leave it out."
    )
  }
  errors
}

#' @param errors Result of `fit_covariance(joint = TRUE)`.
#' @return The covariance of all the coefficients, level after level; `NA` where they have no error.
#' @noRd
stacked_covariance <- function(errors) {
  if (length(errors$blocks) == 1L) {
    return(errors$blocks[[1L]])
  }
  without_unknown(joint_covariance(errors, nrow(errors$coefficients)), is.na(c(errors$std_errors)))
}

# Other packages centre their intervals on coef(), so they need any bias in with its covariance.
mean_squared_errors <- function(errors) {
  cov <- stacked_covariance(errors)
  if (is.null(errors[["bias"]])) cov else cov + tcrossprod(c(errors[["bias"]]))
}

without_unknown <- function(cov, unknown) {
  if (any(unknown)) cov[unknown, ] <- cov[, unknown] <- NA_real_
  cov
}

# Options ------------------------------------------------------------------------------------------

error_methods <- function(traits, fit = list()) {
  if (is.character(traits$errors)) stop_tauline("se", traits$errors)
  survey <- .subset2(fit, "dependence")$survey
  if (is.null(survey)) traits$errors else survey_methods(traits, survey)
}

error_method_name <- function(methods, se) {
  if (is.null(se)) names(methods)[1L] else check_choice(se, names(methods), "se")
}

method_options <- function(method) names(formals(method))[-1:-2]

dependence_options <- c("cluster", "lag", "counts")

accepted_options <- function(options, methods, name) {
  options <- without_nulls(options)
  if (length(options) == 0L) {
    return(options)
  }
  given <- names(options) %||% character(length(options))
  unused <- !given %in% method_options(methods[[name]])
  for (option in given[unused]) {
    takers <- names(Filter(function(method) option %in% method_options(method), methods))
    warn_tauline("argument", if (!nzchar(option)) {
      "An argument without a name has no effect."
    } else if (length(takers) == 0L) {
      paste0("Unknown argument: `", option, "`. It has no effect.")
    } else {
      paste0(
        "`", option, "` does not apply to `se = \"", name, "\"`, only to ", listed(takers, "\""),
        ". It has no effect."
      )
    })
  }
  options[!unused]
}

# Draws and bounds ---------------------------------------------------------------------------------

#' Put draws in the form of `sandwich()`, with a column of the middle for each
#'
#' The draws themselves are then the sides, which keeps the digits that predictions need.
#' @noRd
from_draws <- function(errors, fit) {
  b <- errors$coefficients
  errors$draws <- over_all_terms(errors$draws, b)
  if (errors$strict) errors <- with_few_units(errors, fit)
  filled <- fill_lost_draws(errors$draws)
  moves <- t.default(filled) - colMeans(filled)
  for (k in seq_len(ncol(b))) {
    side <- moves[level_span(k, nrow(b)), , drop = FALSE] / sqrt(max(ncol(moves) - 1, 0))
    side[is.na(b[, k]), ] <- 0
    errors$levels[[k]][c("side", "span")] <- list(side, seq_len(ncol(side)))
    if (wants_percentiles(errors$levels[[k]]$findings)) {
      errors$levels[[k]]$moves <- level_moves(errors$draws, b, k)
    }
  }
  errors
}

over_all_terms <- function(draws, b) {
  if (ncol(draws) == length(b)) unname(draws) else t(with_aliased(t(draws), !is.na(c(b))))
}

#' @return `NULL`, or the complete draws of level k less its estimate, a column for each.
#' @noRd
level_moves <- function(draws, b, k) {
  moves <- t.default(draws[, level_span(k, nrow(b)), drop = FALSE]) - b[, k]
  moves[is.na(b[, k]), ] <- 0
  complete <- !is.na(colSums(moves))
  if (sum(complete) >= 2L) moves[, complete, drop = FALSE]
}

# Fits of more rows than this are not bootstrapped unasked.
most_refitted_rows <- 1e5

# Levels on a mass point whose influence cannot be solved again take the bootstrap's percentiles.
with_refitted_percentiles <- function(errors, fit) {
  lacking <- which(vapply(errors$levels, function(level) {
    is.null(level$moves) && wants_percentiles(level$findings)
  }, NA))
  can_refit <- !is.null(traits(fit)$refit) && can_resample(errors$dependence$survey$design)
  if (length(lacking) == 0L || !can_refit || nobs(fit) > most_refitted_rows) {
    return(errors)
  }
  draws <- with_private_stream(refit_errors(fit, errors$dependence))$draws
  for (k in lacking) errors$levels[[k]]$moves <- level_moves(draws, errors$coefficients, k)
  errors
}

with_all_terms <- function(errors) {
  b <- errors$coefficients
  errors$tables <- lapply(seq_len(ncol(b)), function(k) {
    table <- errors$tables[[k]]
    if (nrow(table) < nrow(b)) {
      table <- table[match(seq_len(nrow(b)), which(!is.na(b[, k]))), , drop = FALSE]
    }
    `rownames<-`(table, rownames(b))
  })
  errors
}
