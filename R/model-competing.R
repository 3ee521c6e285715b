# Competing risks (Peng and Fine 2009): quantiles of one cause's cumulative incidence. Its events
# are weighted by the inverse of the chance of not yet being censored.

competing_fit <- function(design, taus, cause, automatic_strata, counts, ...) {
  refuse_dots(...)
  causes <- attr(raw_response(design$frame), "states")
  cause <- if (is.null(cause) && length(causes) == 1L) causes else cause
  if (length(cause) != 1L || !as.character(cause) %in% causes) {
    stop_argument(cause, "cause", paste("the event of interest, one of", listed(causes, "\"")))
  }
  used <- framed_rows(design)
  strata <- .subset2(used$frame, "(censoring)")
  rows <- competing_rows(used, used$y[, 1L], used$y[, 2L], match(cause, causes), strata)
  if (!any(rows$own)) stop_tauline("data", "No row has the `cause` \"", cause, "\".")
  if (automatic_strata) rows$strata <- censoring_strata(rows, counts)
  design$y <- design$y[, 1L]
  without_loss(new_fit(
    design, competing_planes(rows, taus), taus, c("tauline_competing", "tauline_crq", "crq"),
    method = "PengFine", ctype = "right", cause = as.character(cause), strata = rows$strata,
    edf = sum(rows$free)
  ))
}

competing_rows <- function(used, y, status, cause, strata) {
  free <- free_columns(used$x)
  list(
    x = some_columns(used$x, free), y = y, free = free, censored = status == 0,
    own = status == cause, weights = used$weights %||% rep(1, length(y)), strata = strata
  )
}

fitted_competing_rows <- function(fit) {
  used <- fit_design(fit)
  cause <- match(fit[["cause"]], attr(raw_response(used$frame), "states"))
  competing_rows(used, used$y, used$censoring, cause, fit[["strata"]])
}

#' Each stratum's rows by time. An event comes before a censoring at the same time.
#' @noRd
in_time_order <- function(rows) {
  sorted <- order(rows$y, rows$censored)
  sorted <- sorted[rows$weights[sorted] > 0]
  if (is.null(rows$strata)) list(sorted) else split(sorted, rows$strata[sorted])
}

sums_onward <- function(v) rev.default(cumsum(rev.default(v)))

#' Kaplan-Meier's law of the censoring times
#' @return `rows` with their `order`; the `boost`, 1 / G, of the cause's events; and the `horizon`,
#'   beyond which nobody is followed.
#' @noRd
with_censoring_law <- function(rows) {
  rows$order <- in_time_order(rows)
  rows$boost <- numeric(length(rows$y))
  rows$horizon <- rep(Inf, length(rows$y))
  rounding <- 1e-9 * typical_size(rows$y)
  for (i in rows$order) {
    last <- i[length(i)]
    hazard <- (rows$censored[i] * rows$weights[i] / sums_onward(rows$weights[i]))[-length(i)]
    rows$boost[i] <- rows$own[i] / cumprod(c(1, 1 - hazard))
    if (rows$censored[last]) rows$horizon[i] <- rows$y[last] + rounding
  }
  rows
}

# One law for all rows biases the fit if censoring depends on the predictors. Where Cox's score test
# shows that, rows are grouped along the direction that it finds, more finely as they grow.
censoring_strata <- function(rows, counts) {
  i <- in_time_order(rows)[[1L]]
  x <- whitened(rows$x)$x
  weights <- rows$weights[i]
  # Rows that are censored together share one risk set, and say nothing if they empty it.
  tie <- cumsum(c(TRUE, diff(rows$y[i]) != 0 | diff(rows$censored[i]) != 0))
  at_risk <- function(v) sums_onward(weights * v)[!duplicated(tie)]
  whole <- at_risk(1)
  staying <- (c(whole[-1L], 0) / whole)[tie] * rows$censored[i]
  gaps <- matrix(nrow = length(i), vapply(seq_len(ncol(x)), FUN.VALUE = weights, function(j) {
    (staying > 0) * (x[i, j] - (at_risk(x[i, j]) / whole)[tie])
  }))
  gaps[abs(gaps) <= 1e-8] <- 0
  score <- column_totals(gaps, weights)
  inverse <- invert_hessian(rows_gram(gaps, staying * if (counts) weights else weights^2))
  direction <- inverse$bread %*% score
  df <- ncol(x) - ncol(inverse$flat)
  if (df == 0L || pchisq(sum(direction * score), df, lower.tail = FALSE) > 0.001) {
    return(NULL)
  }
  index <- round(c(design_product(x, direction)), 9L)
  count <- ceiling((if (counts) sum(weights) else length(i))^(1 / 3) / 2)
  ends <- sort(unique(index))
  if (length(ends) > count) {
    ends <- weighted_quantile(index, seq_len(count) / count, if (counts) rows$weights)
  }
  first_appearance(findInterval(index, ends, left.open = TRUE))
}

#' @return A p x m matrix, `NA` at levels beyond the incidence.
#' @noRd
competing_planes <- function(rows, taus) {
  rows <- with_censoring_law(rows)
  events <- which(rows$boost > 0)
  x <- rows$x[events, , drop = FALSE]
  with_aliased(free = rows$free, over_levels(taus, ncol(x), function(tau) {
    # A row whose quantile lies beyond its horizon cannot show the incidence there, and is left out.
    # In the first rounds it may come back; after them the rows only dwindle, so the loop ends.
    kept <- rep(TRUE, length(rows$y))
    for (round in seq_len(length(kept) + 10L)) {
      kinks <- (rows$weights * kept * rows$boost)[events]
      b <- if (any(kinks > 0)) {
        pull <- tau * column_totals(rows$x, rows$weights * kept)
        if_bounded(native_solve(x, rows$y[events], -kinks, 0 * kinks, pull, residuals = FALSE))
      }
      if (is.null(b) || anyNA(b$coefficients)) {
        return(rep(NA_real_, ncol(x)))
      }
      followed <- is_followed(rows, b$coefficients) & (kept | round < 10L)
      if (identical(followed, kept)) break
      kept <- followed
    }
    b$coefficients
  }))
}

is_followed <- function(rows, b) c(design_product(rows$x, b)) <= rows$horizon

#' @export
declared_traits.tauline_competing <- function(fit) {
  strata <- length(unique(fit[["strata"]]))
  notes <- level_notes(c(
    paste0("The levels are the cumulative incidence of cause \"", fit[["cause"]], "\"."),
    if (strata > 0L) paste("The law of censoring is estimated within", strata, "strata.")
  ), "the incidence does not reach this level while rows are followed. Use a lower level.")
  new_traits(
    list(sandwich = competing_errors, boot = refit_errors),
    refit = function(fit) {
      rows <- fitted_competing_rows(fit)
      function(multipliers = NULL, tau = fit[["tau"]]) {
        competing_planes(reweighted(rows, multipliers), tau)
      }
    },
    notes = notes, response = censored_response, residuals = NULL, observed = FALSE
  )
}

competing_errors <- function(fit, dependence) {
  rows <- with_censoring_law(fitted_competing_rows(fit))
  equation_errors(fit, dependence, "sandwich with estimated censoring", function(b, k) {
    followed <- is_followed(rows, b)
    events <- which(rows$boost > 0 & followed)
    x <- rows$x[events, , drop = FALSE]
    bread <- equation_bread(
      x, rows$y[events], b, (rows$weights * rows$boost)[events],
      if (dependence$counts) rows$weights[events],
      fit[["tau"]][k] * column_totals(rows$x, rows$weights * followed)
    )
    below <- (1 - sign(settled_residuals(rows$y[events] - c(design_product(x, b))))) / 2
    counted <- replace(numeric(length(followed)), events, below * rows$boost[events])
    scores <- rows$x * (fit[["tau"]][k] * followed - counted)
    c(bread, list(scores = scores - censoring_effects(rows, rows$x * counted)))
  })
}

#' Each row's effect, through the law of censoring, on the weighted sums of `terms`
#'
#' It is the integral of the mean of the later rows' terms against the row's censoring martingale.
#' The sums telescope over tied rows, whose order therefore does not matter.
#' @noRd
censoring_effects <- function(rows, terms) {
  for (i in rows$order) {
    weights <- rows$weights[i]
    at_risk <- sums_onward(weights)
    for (j in seq_len(ncol(terms))) {
      later <- rows$censored[i] * sums_onward(weights * terms[i, j]) / at_risk
      terms[i, j] <- later - cumsum(c(0, (later * weights)[-length(i)] / at_risk[-1L]))
    }
  }
  terms
}
