#' Standard errors and tests of a fit's coefficients
#'
#' The coefficients of any fit with their standard errors, at one level or many. The default gives
#' the same table on every call, draws no random numbers, and prints the name of its method.
#'
#' @section Methods:
#' These are the choices of `se` for [rq()]. Other estimators list theirs on their own pages. The
#' methods `"nid"`, `"ker"`, `"iid"` and `"rank"` give quantreg's numbers.
#'
#' | `se` | Method | Its options |
#' |---|---|---|
#' | `"adaptive"` | The default: a kernel sandwich with a bandwidth for each row. | `hs` |
#' | `"nid"` | Hendricks and Koenker's sandwich, from fits at two nearby levels. | `hs` |
#' | `"ker"` | Powell's sandwich, with one Gaussian kernel for all rows. | `hs` |
#' | `"iid"` | Assumes that the errors have the same density at every row. | `hs` |
#' | `"rank"` | Bounds from inverting a rank test, at 90% by default. | `alpha`, `iid` |
#' | `"boot"` | The bootstrap; see [boot.rq()]. | `R`, `bsmethod`, `mofn`, `U` |
#' | `"BLB"` | The bag of little bootstraps, for large data. | `gamma`, `R` |
#' | `"extreme"` | Bounds by subsampling, for levels far in a tail. | `alpha`, `R`, `mofn`, `kex` |
#'
#' @section The default:
#' The covariance is \eqn{\tau (1 - \tau) H^{-1} X'X H^{-1}}, where \eqn{H = \sum_i f_i x_i x_i'}
#' and \eqn{f_i} is a triweight kernel at row \eqn{i}'s residual. That row's bandwidth is
#' proportional to the standard error of its fitted value, so it follows both the spread of the
#' errors and the leverage; bandwidths and covariance are computed in turn until they agree. Rows
#' and clusters that dominate \eqn{H} are then discounted, more so in the tails, since they pull the
#' fit towards themselves. Where the plane only approximates a curved quantile, the middle of the
#' sandwich grows to the observed variance of the scores.
#'
#' In small samples, for terms that rest on few rows, and for a heaped or top-coded response, the
#' estimate is put to a test. The scores are pulled by about two standard deviations, both ways
#' along the four flattest axes of \eqn{H}, and the problem is solved again. If the fit moves
#' clearly further than \eqn{H} predicts, the errors widen to match. They also widen until
#' leaving out any of the three rows of highest leverage, if those lie far out, moves the fit by no
#' more than two standard errors. The result does not depend on units, on the order of the rows or
#' on how the terms are coded.
#'
#' @section Coverage:
#' The share of 500 simulated samples in which a 95% interval held the truth, from
#' `Rscript bench/inference.R coverage` in the source repository. Each figure has a standard error
#' of about one point. The cases of independent rows have levels 0.5 and 0.9, and errors that are
#' normal, skewed or heavy-tailed, with a spread that is constant or grows with a predictor.
#'
#' | Interval | Case | Coverage | For comparison |
#' |---|---|---|---|
#' | default | 1000 rows, 3 coefficients | 95-97% | `"nid"`: 92-97% |
#' | default | 100 rows, 3 coefficients | 93-98% | `"nid"`: 88-98% |
#' | default | 400 rows, 20 coefficients | 93-96% | `"nid"`: 84-94% |
#' | default | a line fitted to a parabola | 95-96% | `"nid"`: 71-99% |
#' | default | a level of 6 or 30 rows among 2000 | 94-95% | `"nid"`: 0-90% |
#' | default | top-coded or count response; 200 or 2000 rows | 94-98% | `"nid"`: 86-93% |
#' | `cluster` | 15 or 50 clusters of 20 rows | 94-96% | without it: 68-77% |
#' | two-way | 40 by 30 clusters | 96-97% | without it: 63-69% |
#' | `lag = "auto"` | autocorrelation 0.7; 200 or 1000 rows | 92-95% | without it: 82-88% |
#' | uniform | nine deciles; 200 or 1000 rows | 93-95% | pointwise: 73-79% |
#' | prediction | 100 or 1000 rows; 3 or 10 coefficients | 95-96% | conformal: 95-96% |
#'
#' A missing interval counts as a miss, except on the mass points of the top-coded and count
#' responses. The default is least reliable where one or two rows beyond the fit decide a term, and
#' for a coarsely rounded response with weak predictors, whose estimates jump between mass points.
#'
#' @section Dependence and weights:
#' Three more arguments say how the rows relate. A method that cannot honour one refuses it.
#'
#' * `cluster`: a formula such as `~ id`, or a vector with a value for each row of the data or of
#'   the fit. `~ firm + year` or a list of two vectors clusters two ways; `~ state:year` clusters on
#'   the combinations. Sandwiches sum the scores by cluster, and tests have one degree of freedom
#'   fewer than there are clusters. `se = "boot"` resamples whole clusters.
#' * `lag`: a whole number of lags for Newey and West's errors, the rows being consecutive times.
#'   `"auto"` takes \eqn{1.3 \sqrt{n}}.
#' * `counts = TRUE`: the weights count repeats, and the result is that of repeating the rows.
#'   Otherwise they are sampling or precision weights, whose scale does not matter.
#'
#' @section When there is no standard error:
#' It is `NA`, and a note under the table gives the reason. A coefficient may be aliased, or rest on
#' a single row. No row may lie beyond the fit, so that the tail is too thin. Or so many responses
#' are tied with the fit that the quantile sits on a mass point, where estimates jump between a few
#' values. In the last two cases a method that you name gives what it can, with the note.
#'
#' @param object A fit.
#' @param se String: the method. The default is the first one listed for the estimator.
#' @param covariance Flag: keep the covariance matrix, and the parts it was made from?
#' @param hs Flag: Hall and Sheather's bandwidth, rather than Bofinger's? See [bandwidth.rq()].
#' @param U Matrix of resampling draws to reuse; see [boot.rq()].
#' @param gamma Number: the subsets of `se = "BLB"` have `n^gamma` rows.
#' @param ... `cluster`, `lag`, `counts`, and the options of the method.
#' @param x A summary.
#' @param digits Whole number: significant digits to print.
#' @return At one level, a list of class `"tauline_summary"` and `"summary.rq"`. At several, an
#'   unnamed list of those, of class `"tauline_summaries"` and `"summary.rqs"`.
#'
#'   | Field | Value |
#'   |---|---|
#'   | `coefficients` | Estimates, standard errors, t values and p-values; or bounds. |
#'   | `corrected` | In [short_panels], the estimates less their bias, on which the tests rest. |
#'   | `pseudo_r2` | Koenker and Machado's: one minus the loss over that of a constant. |
#'   | `method`, `label`, `notes` | The `se` used, its description, and remarks on the result. |
#'   | `rdf` | The degrees of freedom of the tests. |
#'   | `residuals` | The residuals times the weights. |
#'   | `call`, `terms`, `tau` | As in the fit. |
#'   | `cov` | With `covariance = TRUE`. Sandwiches add `Hinv`, `J` and the mean density `scale`. |
#'   | `B` | Likewise, the draws of a bootstrap. |
#' @references Koenker, R. (2005). *Quantile Regression*, chapter 3. Cambridge University Press.
#' @seealso [vcov.tauline_estimate()] for covariances and intervals; [predict.tauline_fit()].
#' @examples
#' fit <- rq(foodexp ~ income, data = engel)
#' summary(fit)
#' summary(fit, se = "nid")
#' summary(rq(foodexp ~ income, c(0.1, 0.5, 0.9), engel))
#'
#' # Scripts for quantreg may call the methods by name.
#' summary.rq(fit, se = "iid")
#' summary.rqs(rq(foodexp ~ income, c(0.25, 0.75), engel), se = "iid")
#'
#' # Each chick is weighed many times.
#' summary(rq(weight ~ Time + Diet, data = ChickWeight), cluster = ~Chick)
#' @aliases summary.rq summary.rqs summary.tauline_fit
#' @export
summary.tauline_estimate <- function(object, se = NULL, covariance = FALSE, hs = TRUE, U = NULL,
                                     gamma = 0.7, ...) {
  covariance <- check_flag(covariance)
  errors <- fit_errors(
    object, se,
    hs = if (!isTRUE(hs)) hs, U = U, gamma = if (!missing(gamma)) gamma, ...
  )
  summarised(migrated(object), errors, covariance)
}

#' @param class `NULL`, or a class to put first at several levels.
#' @param finish Function of a level's summary and its number, for what an estimator adds.
#' @noRd
summarised <- function(fit, errors, covariance, class = NULL, finish = function(level, k) level) {
  declared <- traits(fit)
  m <- length(fit[["tau"]])
  r2 <- if (!is.null(declared$pseudo_r2)) declared$pseudo_r2(fit)
  notes <- if (!is.null(declared$notes)) declared$notes(fit)
  levels <- lapply(seq_len(m), function(k) {
    own_notes <- if (is.list(notes)) notes[[k]] else notes
    summary <- level_summary(unclass(fit), errors, k, r2[k], own_notes)
    if (covariance) {
      extras <- errors$levels[[k]]$extras
      extras <- if (is.null(extras)) errors$extras[[k]] else extras()
      summary <- c(summary, list(cov = errors$blocks[[k]]), extras)
    }
    finish(`class<-`(without_nulls(summary), c("tauline_summary", "summary.rq")), k)
  })
  if (m > 1L) class(levels) <- c(class, "tauline_summaries", "summary.rqs")
  # The plot of a summary compares it with least squares under the same dependence.
  fit[["dependence"]] <- errors$dependence$given
  `attr<-`(if (m > 1L) levels else levels[[1L]], "fit", fit_reader(fit))
}

level_summary <- function(fit, errors, k, pseudo_r2, notes) {
  b <- errors$coefficients
  residuals <- fit[["residuals"]]
  if (NCOL(residuals) == ncol(b) && ncol(b) > 1L) residuals <- residuals[, k]
  tests <- level_tests(errors, k, fit[["tau"]][k])
  inverted <- if (!is.null(tests$inversion$note)) tests$inversion$note()
  aliased <- aliased_note(rownames(b)[is.na(b[, k])], nrow(b))
  c(list(call = fit[["call"]], terms = fit[["terms"]]), tests, list(
    residuals = if (is.numeric(residuals)) times(residuals, fit[["weights"]]),
    nobs = fit[["nobs"]], method = errors$method, label = errors$label, level = errors[["level"]],
    corrected = if (!is.null(errors[["bias"]])) corrected_coefficients(errors)[, k],
    pseudo_r2 = pseudo_r2, notes = c(aliased, errors$notes[[k]], inverted, notes, character())
  ))
}

# In a function, so that str() and all.equal() do not wander through the whole fit.
fit_reader <- function(fit) {
  force(fit)
  function() fit
}

#' @rdname summary.tauline_estimate
#' @usage NULL
#' @rawNamespace export(summary.rq)
summary.rq <- function(object, ...) summary(check_fit(object), ...)

#' @rdname summary.tauline_estimate
#' @usage NULL
#' @rawNamespace export(summary.rqs)
summary.rqs <- summary.rq

aliased_note <- function(terms, p) {
  if (length(terms) == p) {
    "The data do not identify the coefficients at this level."
  } else if (length(terms) > 0L) {
    paste0("Not estimated, since other terms determine them: ", listed(terms), ".")
  }
}

#' @export
coef.tauline_summary <- function(object, ...) object[["coefficients"]]

#' @export
coef.tauline_summaries <- function(object, ...) {
  tables <- lapply(object, coef)
  names(tables) <- level_labels(vapply(object, `[[`, 0, "tau"))
  simplify2array(tables)
}

# Printing -----------------------------------------------------------------------------------------

#' @rdname summary.tauline_estimate
#' @export
print.tauline_summary <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  print_levels(list(x), digits, ...)
  invisible(x)
}

#' @rdname summary.tauline_estimate
#' @export
print.tauline_summaries <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  print_levels(unclass(x), digits, ...)
  invisible(x)
}

# With more levels than this, each term gets a table, with a row for each level.
most_level_tables <- 3L

print_levels <- function(levels, digits, ...) {
  digits <- check_count(digits, 1L, 22L)
  tables <- lapply(levels, function(level) {
    table <- level$coefficients
    cbind(table[, 1L, drop = FALSE], Corrected = level[["corrected"]], table[, -1L, drop = FALSE])
  })
  first <- levels[[1L]]
  tau <- level_labels(vapply(levels, `[[`, 0, "tau"), "")
  r2 <- unlist(lapply(levels, `[[`, "pseudo_r2"))
  if (!is.null(r2)) r2 <- round(r2, 12L) + 0 # no negative zero
  cat("Call:\n", paste(deparse(first[["call"]]), collapse = "\n"), "\n", sep = "")
  by_term <- length(levels) > most_level_tables
  if (by_term) {
    for (j in seq_len(nrow(first$coefficients))) {
      table <- t(vapply(tables, function(table) table[j, ], tables[[1L]][1L, ]))
      rownames(table) <- paste("tau =", tau)
      print_table(rownames(first$coefficients)[j], table, digits, ...)
    }
    if (!is.null(r2)) print_table("Pseudo R-squared", setNames(round(r2, 3L), tau), digits)
  } else {
    titles <- paste0("tau = ", tau, if (!is.null(r2)) sprintf(", pseudo R-squared %.3f", r2))
    for (k in seq_along(levels)) print_table(titles[k], tables[[k]], digits, ...)
  }
  print_inversions(levels, tau, digits)
  cat("", method_lines(first), note_lines(lapply(levels, `[[`, "notes"), tau), sep = "\n")
}

# Intervals that the standard errors do not give.
print_inversions <- function(levels, tau, digits) {
  ends <- do.call(rbind, Map(levels, tau, f = function(level, tau) {
    inversion <- level[["inversion"]]
    if (is.null(inversion) || !is.null(level[["tests"]] %||% inversion$corrected)) {
      return(NULL)
    }
    prefix <- if (length(levels) > 1L) paste0("tau = ", tau, ": ")
    labels <- list(paste0(prefix, rownames(level$coefficients)), c("2.5 %", "97.5 %"))
    some_rows(`dimnames<-`(inversion$bounds(0.95), labels), inversion$terms)
  }))
  if (!is.null(ends)) print_table("Intervals", ends, digits)
}

print_table <- function(title, table, digits, signif.stars = FALSE, ...) {
  cat("\n", title, ":\n", sep = "")
  if ("Pr(>|t|)" %in% colnames(table) && !all(is.na(table[, ncol(table) - 2L]))) {
    printCoefmat(table, digits = digits, signif.stars = signif.stars, na.print = "NA", ...)
  } else {
    print(table, digits = digits, ...)
  }
}

method_lines <- function(summary) {
  count <- function(n) format(n, big.mark = ",", scientific = FALSE)
  what <- if (is.null(summary[["bounds"]])) "Standard errors" else "Bounds"
  is_inverted <- all(summary[["inversion"]]$terms %||% FALSE) && is.null(summary[["corrected"]])
  has_t_tests <- what != "Bounds" && !is_inverted
  tests <- if (has_t_tests && is.finite(summary$rdf)) {
    paste0("; t tests on ", count(summary$rdf), " degrees of freedom")
  }
  c(
    strwrap(paste0(what, " (se = \"", summary$method, "\"): ", summary$label, "."), exdent = 2L),
    paste0(count(summary$nobs), " rows", tests, ".")
  )
}

#' Each distinct note once, with the levels that it concerns unless those are all
#' @noRd
note_lines <- function(notes, tau) {
  unlist(lapply(unique(unlist(notes)), function(note) {
    at <- vapply(notes, function(said) note %in% said, NA)
    where <- if (!all(at)) paste0(" (tau = ", listed(tau[at], ""), ")")
    strwrap(paste0("Note", where, ": ", note), exdent = 2L)
  }))
}
