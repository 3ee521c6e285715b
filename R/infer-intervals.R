# From covariances and findings to standard errors, tests and intervals.
#
# Where intervals do not come from the standard errors, a level has an inversion: a list of `terms`,
# flags for the coefficients that it concerns; `bounds(level)`, which gives two columns; and
# `p_values()`, which are below 1 - level exactly if the bounds leave out zero; and any `note()`.
# It is `near_wald` if an interval from a standard error, where there is one, would cover too.

#' Standard errors of linear functions of a level's parameters, and what its findings withhold
#' @param level An element of the `levels` of `fit_errors()`.
#' @param x Matrix with a row for each function. It may lack the last parameters.
#' @return A list: `se`, `NA` where withheld; `withheld`, flags for those that get no interval
#'   either; and for each finding, the flags of those that it `concerns`.
#' @noRd
linear_errors <- function(level, x, strict, se = NULL) {
  own <- function(by) if (!is.null(by)) by[seq_len(ncol(x)), , drop = FALSE]
  se <- se %||% rows_norms(x, own(level_root(level)))
  concerns <- lapply(level$findings, function(finding) {
    is_concerned(finding, x, own(finding$map %||% level$map), se, strict)
  })
  withheld <- logical(length(se))
  for (j in seq_along(concerns)) {
    withholds <- level$findings[[j]]$withholds
    if (!is.null(withholds)) se[concerns[[j]]] <- NA
    if (identical(withholds, "intervals")) withheld <- withheld | concerns[[j]]
  }
  list(se = se, withheld = withheld, concerns = concerns)
}

level_root <- function(level) {
  if (is.null(level$middle)) level$side else level$side %*% symmetric_root(level$middle)
}

#' Add to the result of a method the fields that `fit_errors()` describes
#' @param shared The findings of every level, beside its own.
#' @noRd
with_findings <- function(errors, shared = NULL) {
  b <- errors$coefficients
  errors$std_errors <- errors$withheld <- array(NA, dim(b), dimnames(b))
  errors$inversions <- errors$inversions %||% vector("list", ncol(b))
  errors$notes <- vector("list", ncol(b))
  for (k in seq_len(ncol(b))) {
    errors$levels[[k]]$findings <- c(errors$levels[[k]]$findings, errors$findings[[k]], shared)
    level <- errors$levels[[k]]
    found <- if (is.null(errors$tables)) coefficient_errors(level, b[, k], errors$strict)
    notes <- finding_notes(level, rownames(b), found)
    errors$notes[k] <- list(c(notes, errors$dependence$notes))
    if (is.null(found)) next
    errors$blocks[k] <- list(found$block)
    errors$std_errors[, k] <- found$se
    errors$withheld[, k] <- found$withheld
    if (!is.null(level$bias)) {
      errors$bias <- errors$bias %||% array(0, dim(b))
      errors$bias[, k] <- ifelse(is.na(found$se), 0, level$bias)
      errors$inversions[[k]] <- corrected_inversion(b[, k], errors$bias[, k], found$se, errors$df)
    }
    if (!is.null(level$moves)) {
      errors$inversions[[k]] <- over_inversion(
        errors$inversions[[k]], percentile_inversion(b[, k], level$moves)
      )
    }
  }
  errors
}

#' @return As `linear_errors()`, with the covariance as `block`, and the flags `vanishing`.
#' @noRd
coefficient_errors <- function(level, estimate, strict) {
  p <- length(estimate)
  side <- level$side[seq_len(p), , drop = FALSE]
  block <- if (is.null(level$middle)) tcrossprod(side) else congruent(side, level$middle)
  se <- sqrt(pmax.int(block[seq.int(1L, by = p + 1L, length.out = p)], 0))
  found <- linear_errors(level, diag(p), strict, se)
  found$vanishing <- is_vanishing(found$se, estimate) %in% TRUE
  found$se[found$vanishing | !is.finite(found$se) | is.na(estimate)] <- NA
  found$concerns <- lapply(found$concerns, `&`, !is.na(estimate))
  found$block <- without_unknown(`dimnames<-`(block, NULL), is.na(found$se))
  found
}

# An error of zero is no estimate, and would give a p-value of zero.
is_vanishing <- function(se, estimate) se <= 4 * .Machine$double.eps * abs(estimate)

#' @param found `NULL`, or the result of `coefficient_errors()`.
#' @noRd
finding_notes <- function(level, terms, found) {
  notes <- vapply(level$findings, `[[`, "", "note")
  concerned <- lapply(seq_along(notes), function(j) terms[found$concerns[[j]]])
  names_terms <- grepl("{terms}", notes, fixed = TRUE)
  # One that withholds everything leaves the others nothing to say.
  decisive <- which(!names_terms & lengths(concerned) > 0L)
  if (length(decisive) > 0L && all(found$withheld)) {
    return(notes[decisive[1L]])
  }
  for (j in which(names_terms)) {
    notes[j] <- paste(strsplit(notes[j], "{terms}", TRUE)[[1L]], collapse = listed(concerned[[j]]))
  }
  said <- unique(notes[!names_terms | lengths(concerned) > 0L])
  c(said, if (!is.null(found)) percentile_note(level, terms, found))
}

percentile_note <- function(level, terms, found) {
  if (!is.null(level$moves)) {
    paste0(
      "Intervals and p-values come from the percentiles of ", ncol(level$moves), " draws.",
      if (anyNA(found$se[!found$withheld])) " A standard error is NA where ties fix the estimate."
    )
  } else if (any(found$vanishing)) {
    paste0(
      "No standard error for ", listed(terms[found$vanishing]), ": the estimate does not vary, as ",
      "happens when many responses are tied or the fit is perfect."
    )
  } else if (wants_percentiles(level$findings) && anyNA(found$se)) {
    "Terms that the ties fix have no standard error or interval."
  }
}

#' Intervals and tests that are centred on the estimates less their bias
#' @noRd
corrected_inversion <- function(estimate, bias, se, df) {
  corrected <- estimate - bias
  force(list(se, df))
  list(
    terms = bias != 0, corrected = corrected,
    bounds = function(level) corrected + outer(critical_value(level, df) * se, c(-1, 1)),
    p_values = function() 2 * pt(-abs(corrected / se), max(df, 1))
  )
}

corrected_coefficients <- function(errors) errors$coefficients - errors[["bias"]] %||% 0

#' The inversion `first` where it has terms, and `second` elsewhere
#' @noRd
over_inversion <- function(first, second) {
  if (is.null(first)) {
    return(second)
  }
  force(second)
  either <- function(a, b) replace(b, first$terms, a[first$terms])
  list(
    terms = first$terms | second$terms,
    bounds = function(level) either(first$bounds(level), second$bounds(level)),
    p_values = function() either(first$p_values(), second$p_values()), note = first$note,
    corrected = first$corrected
  )
}

#' @return Level k's inversion, without the terms that are withheld; or `NULL`.
#' @noRd
level_inversion <- function(errors, k) {
  inversion <- errors$inversions[[k]]
  terms <- if (!is.null(inversion)) inversion$terms & !errors$withheld[, k]
  if (any(terms)) replace(inversion, "terms", list(terms))
}

critical_value <- function(level, df) {
  if (length(df) == 1L) {
    return(qt((1 + level) / 2, max(df, 1)))
  }
  distinct <- unique(df) # as for the many pieces of rq_by(), which share a few
  qt((1 + level) / 2, pmax(distinct, 1))[match(df, distinct)]
}

#' @return Level k's estimates, standard errors, t values and p-values.
#' @noRd
test_table <- function(errors, k, inversion = level_inversion(errors, k)) {
  b <- errors$coefficients
  table <- t_table(corrected_coefficients(errors)[, k], errors$std_errors[, k], errors$df)
  table[, 1L] <- b[, k]
  if (!is.null(inversion)) table[inversion$terms, 4L] <- inversion$p_values()[inversion$terms]
  `dimnames<-`(table, list(dimnames(b)[[1L]], c("Value", "Std. Error", "t value", "Pr(>|t|)")))
}

t_table <- function(estimate, se, df) {
  statistic <- estimate / se
  values <- c(estimate, se, statistic, 2 * pt(-abs(statistic), pmax.int(df, 1)), use.names = FALSE)
  `dim<-`(values, c(length(estimate), 4L))
}

#' @param tests A `test_table()`.
#' @param level The coverage: one number, or one for each term.
#' @return A matrix with the two ends of each interval.
#' @noRd
interval_ends <- function(tests, inversion, df, level) {
  reach <- critical_value(level, df) * tests[, 2L]
  ends <- cbind(tests[, 1L] - reach, tests[, 1L] + reach)
  for (each in if (!is.null(inversion)) unique(level)) {
    own <- inversion$terms & level == each
    if (any(own)) ends[own, ] <- inversion$bounds(each)[own, ]
  }
  ends
}

#' @rdname combos
#' @export
critval <- function(kappa, alpha = 0.05, rdf = 0) {
  kappa <- check_number(kappa, 0)
  alpha <- check_number(alpha, 0, 1, open = TRUE)
  df <- if (identical(rdf, Inf) || check_number(rdf, 0) == 0) Inf else rdf
  excess <- function(value) {
    decay <- if (is.finite(df)) df * log1p(value^2 / df) else value^2
    kappa / pi * exp(-decay / 2) + 2 * pt(-value, df) - alpha
  }
  uniroot(excess, c(0, 5), extendInt = "downX", tol = 1e-10)$root
}
