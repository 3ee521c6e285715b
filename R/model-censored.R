# Censored quantile regression: the formula interface, and the fit at chosen levels.

#' Censored quantile regression
#'
#' Fits conditional quantiles of a response that is sometimes seen only as a bound, such as a
#' survival time or a top-coded wage.
#'
#' | `method` | Response | Censoring |
#' |---|---|---|
#' | `"Portnoy"` | `survival::Surv(time, event)` | random; Kaplan-Meier without predictors |
#' | `"PengHuang"` | `survival::Surv(time, event)` | random; Nelson-Aalen without predictors |
#' | `"PengHuang"` | `Surv(entry, time, event)` | random, with late entry |
#' | `"PengFine"` | `Surv(time, factor(status))` | random, with competing risks |
#' | `"Turnbull"` | `Surv(lower, upper, type = "interval2")` | to intervals, which may be open |
#' | `"Powell"` | `Curv(y, yc)` | at limits that are known for every row |
#'
#' Portnoy and Peng-Huang sweep a grid of levels from the tail that is not censored, and assume
#' that the model is linear at all the levels passed. The sweep ends where the data no longer
#' identify a quantile, and further levels are `NA`. `"Portnoy2"` is another name for `"Portnoy"`.
#' An event is taken to come before a censoring at the same time.
#'
#' Powell's loss is not convex. The fit is its global minimum where an exact search is cheap, and
#' otherwise the best of many local minima: see [crq.fit.pow()]. A level is `NA` if the rows whose
#' fitted quantile is uncensored do not determine the plane.
#'
#' @section Late entry:
#' A row joins the risk set when the sweep passes its entry, which must be independent of its time
#' given the predictors. No first step is needed. As with Kaplan-Meier, the quantiles are those of
#' subjects who reach the earliest entries. For logarithms, take those of both times; `log(0)` is a
#' valid entry.
#'
#' @section Competing risks:
#' The first level of the status is censoring. A level is then a value of the cumulative incidence
#' of `cause`, and levels that it does not reach are `NA`. Events are weighted by Kaplan-Meier's law
#' of censoring. By default one law serves all rows, unless a score test finds at the 0.1% level
#' that censoring depends on the predictors; then rows are stratified along the combination that it
#' finds. Rows whose fitted quantile lies beyond the end of follow-up are left out of that level.
#'
#' @section Intervals:
#' Each interval is spread over the law that the quantile process gives its row, and the process is
#' fitted again until it is self-consistent, as Turnbull's estimator is for one sample. So the model
#' must be linear at all levels, but no distribution is assumed: the process has more knots as the
#' rows grow. Intervals are withheld where the data leave a quantile to interpolation, as when all
#' rows share a few visits and the predictors are factors. The fit has no residuals.
#'
#' @inheritParams rq
#' @param formula Formula whose response is a `Surv` or a `Curv` object: see the table.
#' @param taus Numeric vector of levels, strictly between 0 and 1. The default is 0.5 for Powell's
#'   method, `1:4 / 10` for competing risks and otherwise `1:4 / 5`. Except for Powell's method,
#'   `coef()` and `summary()` can give other levels later.
#' @param method String: see the table. The default is the first that suits the response.
#' @param cause For competing risks: the level of the status that is of interest.
#' @param censoring For competing risks: `NULL`, or a one-sided formula for the strata within which
#'   censoring is independent of the predictors, such as `~ centre`, or `~ 1` for none.
#' @param ... `grid` for the sweeps, or `start` and `maxit` for Powell's method: see
#'   [crq.fit.por()].
#' @param y Numeric vector: the response as observed.
#' @param yc Numeric vector, or one number: the limits at which `y` is censored.
#' @param ctype String: `"left"` if `y >= yc`, `"right"` if `y <= yc`.
#' @return `crq()` gives a fit of class `"tauline_crq"`, with the fields of an [rq()] fit at `taus`
#'   and with `ctype`. A sweep adds `sol`, a matrix with a column for each level of the grid that is
#'   identified: the level, the coefficients, and the quantile at the mean of the predictors.
#'   For Powell's method the fitted values and residuals are those of the censored response, and
#'   `predict()` gives the quantile before censoring.
#'
#'   `Curv()` gives a two-column matrix.
#' @references Portnoy, S. (2003). Censored regression quantiles. *Journal of the American
#'   Statistical Association*, 98, 1001-1012.
#'
#'   Peng, L. and Huang, Y. (2008). Survival analysis with quantile regression models. *Journal of
#'   the American Statistical Association*, 103, 637-649.
#'
#'   Peng, L. and Fine, J. P. (2009). Competing risks quantile regression. *Journal of the American
#'   Statistical Association*, 104, 1440-1453.
#'
#'   Powell, J. L. (1986). Censored regression quantiles. *Journal of Econometrics*, 32, 143-155.
#' @seealso [summary.crq()], [QTECox()], [rq_recurrent()], `vignette("event-times")`
#' @examples
#' capped <- transform(cars, dist = pmin(dist, 60))
#' crq(Curv(dist, 60, "right") ~ speed, taus = 0.5, data = capped)
#'
#' if (requireNamespace("survival", quietly = TRUE)) {
#'   fit <- crq(survival::Surv(log(time), status) ~ age + sex, data = survival::lung)
#'   coef(fit, taus = c(0.25, 0.5, 0.99))
#' }
#' @export
crq <- function(formula, taus, data, subset, weights, na.action,
                method = c("Powell", "Portnoy", "Portnoy2", "PengHuang", "PengFine", "Turnbull"),
                contrasts = NULL, ..., cause = NULL, censoring = NULL, cluster = NULL, lag = NULL,
                counts = FALSE) {
  taus <- if (!missing(taus)) open_levels(taus, "taus")
  counts <- check_flag(counts)
  extras <- list(censoring = grouping_extra(censoring, "censoring"))
  design <- event_design(match.call(), parent.frame(), formula, censored_response, extras)
  type <- censoring_type(design$frame)
  method <- censored_method(if (!missing(method)) method, type)
  if (method != "PengFine" && !is.null(c(cause, censoring))) {
    stop_tauline(
      "argument", "`cause` and `censoring` are for competing risks. Make the status a factor ",
      "whose first level is censoring, as in `Surv(time, factor(status))`."
    )
  }
  response <- raw_response(design$frame)
  ctype <- attr(response, "ctype") %||% attr(response, "type")
  fit <- switch(method,
    Powell = powell_fit(design, taus %||% 0.5, ctype, ...),
    PengFine = competing_fit(design, taus %||% (1:4 / 10), cause, is.null(censoring), counts, ...),
    Turnbull = interval_fit(design, taus %||% (1:4 / 5), counts, ...),
    sweep_fit(design, taus, method, if (type == "left") "left" else "right", ...)
  )
  with_dependence(fit, lag, counts)
}

# The methods for each type of response, the default first.
censored_methods <- list(
  Curv = "Powell", right = c("Portnoy", "Portnoy2", "PengHuang"),
  left = c("Portnoy", "Portnoy2", "PengHuang"), counting = "PengHuang", mright = "PengFine",
  interval = "Turnbull"
)

censoring_type <- function(frame) {
  y <- raw_response(frame)
  type <- if (is_curv(y)) "Curv" else if (inherits(y, "Surv")) attr(y, "type")
  if (identical(type, "mcounting")) {
    stop_tauline(
      "response", "`crq()` takes late entry or competing risks, but not both. For the time to the ",
      "first event of any cause, make the status 0 or 1."
    )
  }
  if (!isTRUE(type %in% names(censored_methods))) {
    stop_tauline(
      "response", "The response ", listed(names(frame)[1L]), " must be made by `survival::Surv()` ",
      "or `Curv(y, yc)`. Without censoring, use `rq()`."
    )
  }
  type
}

censored_method <- function(method, type) {
  suited <- censored_methods[[type]]
  method <- sub("^Por(t|tn|tno)?$", "Portnoy", method %||% suited[1L])
  method <- sub("^Pe(n|ng)?$", "PengHuang", method)
  method <- check_choice(method, unique(unlist(censored_methods)))
  if (!method %in% suited) {
    needs <- switch(method,
      Powell = "the censoring limit of every row, as in `Curv(y, yc, ctype)`",
      PengFine = "a status that is a factor, as in `Surv(time, factor(status))`",
      Turnbull = "`Surv(lower, upper, type = \"interval2\")`",
      "`survival::Surv(time, event)`"
    )
    stop_tauline(
      "method", "`method = \"", method, "\"` needs ", needs, ". For this response, use ",
      "`method = \"", suited[1L], "\"`."
    )
  }
  method
}

#' @return A matrix, with any offset taken off: the response; its status or limit; and under late
#'   entry, the entry. For intervals, their two ends.
#' @noRd
censored_response <- function(frame) {
  type <- censoring_type(frame)
  y <- unclass(raw_response(frame))
  y <- matrix(as.double(y), nrow(y))
  if (type == "counting") y <- y[, c(2L, 3L, 1L), drop = FALSE]
  if (anyNA(y) || (type != "interval" && !all_finite(y[, 1L]))) stop_not_finite(frame)
  if (type == "interval") y <- censoring_intervals(y, frame)
  is_time <- c(TRUE, type %in% c("Curv", "interval"), TRUE)[seq_len(ncol(y))]
  offset <- frame_offset(frame)
  if (!is.null(offset)) y[, is_time] <- y[, is_time] - offset
  y
}

# survival codes the status as 0 to 3: censored on the right, exact, on the left, and on both sides.
censoring_intervals <- function(y, frame) {
  lower <- replace(y[, 1L], y[, 3L] == 2, -Inf)
  upper <- ifelse(y[, 3L] == 3, y[, 2L], replace(y[, 1L], y[, 3L] == 0, Inf))
  refuse_rows(frame, lower == Inf | upper == -Inf, "The time is infinite", "Correct or drop it.")
  if (!any(is.finite(lower)) || !any(is.finite(upper))) {
    stop_tauline("unbounded", "No quantile is identified: every interval is open on the same side.")
  }
  cbind(lower, upper, deparse.level = 0L)
}

#' @rdname crq
#' @export
Curv <- function(y, yc, ctype = c("left", "right")) {
  ctype <- check_choice(ctype, c("left", "right"))
  y <- plain_column(y)
  yc <- plain_column(yc)
  if (!is.numeric(y)) stop_argument(y, "y", "numeric")
  if (!is.numeric(yc) || !length(yc) %in% c(1L, length(y))) {
    stop_argument(yc, "yc", paste("one number or", length(y)))
  }
  both <- cbind(time = as.double(y), ctime = rep_len(as.double(yc), length(y)))
  beyond <- which(censoring_sign(ctype) * (both[, 1L] - both[, 2L]) > 0)
  if (length(beyond) > 0L) {
    stop_tauline(
      "response", "Under ", ctype, " censoring `y` cannot lie ",
      if (ctype == "left") "below" else "above", " `yc`, but element ", beyond[1L], " is ",
      both[beyond[1L], 1L], " with the limit ", both[beyond[1L], 2L], ". Check `ctype`."
    )
  }
  structure(both, ctype = ctype, type = ctype, class = c("tauline_curv", "Surv"))
}

# Ours, or quantreg's. Both are of class "Surv", which quantreg's crq() asks for.
is_curv <- function(y) {
  inherits(y, c("tauline_curv", "Surv")) && identical(colnames(y), c("time", "ctime"))
}

#' @export
`[.tauline_curv` <- function(x, i, j, drop = TRUE) {
  if (!missing(j)) {
    return(unclass(x)[i, j, drop = drop])
  }
  ctype <- attr(x, "ctype")
  structure(unclass(x)[i, , drop = FALSE], ctype = ctype, type = ctype, class = class(x))
}

#' @export
as.data.frame.tauline_curv <- function(x, ...) as.data.frame.model.matrix(x, ...)

# The solvers know censoring from above; the other kind is its mirror image.
censoring_sign <- function(ctype) if (ctype == "left") -1 else 1
mirrored_levels <- function(tau, ctype) if (ctype == "left") 1 - tau else tau

#' @export
fit_design.tauline_crq <- function(fit, ...) {
  design <- NextMethod(blocks = FALSE)
  design$censoring <- design$y[, 2L]
  design$entry <- entry_times(design$y)
  design$y <- design$y[, 1L]
  design
}

entry_times <- function(y) if (ncol(y) == 3L) y[, 3L]

sweep_fit <- function(design, taus, method, ctype, grid = NULL, ...) {
  refuse_dots(...)
  used <- weighted_rows(design)
  entry <- entry_times(used$y)
  sol <- sweep_solution(
    used$x, used$y[, 1L], used$y[, 2L], used$weights, grid, ctype, method, entry
  )
  if (!is.null(entry)) check_risk_set(used, sol)
  design$y <- design$y[, 1L]
  whole <- is.null(taus)
  if (whole) taus <- 1:4 / 5
  without_loss(new_fit(
    design, interpolate_solution(sol, taus), taus, c("tauline_crq", "crq"),
    method = method, ctype = ctype, sol = sol, grid = grid, whole = whole, rho = NA,
    edf = sum(!is.na(sol[, 1L])) - 2L
  ))
}

# Once all who are at risk have had their event, the sweep stays there, as Kaplan-Meier's curve
# stays at 0, whoever enters later.
check_risk_set <- function(used, sol) {
  fitted <- c(design_product(used$x, sol[-c(1L, nrow(sol)), ncol(sol)]))
  above <- settled_residuals(used$y[, 1L] - fitted) > 0
  waiting <- above & used$y[, 3L] >= fitted
  rank <- function(rows) if (any(rows)) sum(free_columns(used$x[rows, , drop = FALSE])) else 0L
  if (sum(waiting) > 2L * ncol(used$x) && rank(above & !waiting) < rank(above)) {
    stop_tauline(
      "data", "For some values of the predictors nobody is left at risk while ", sum(waiting),
      " rows have yet to enter, so the data cannot link early times to late ones. Condition on ",
      "reaching a later time t0, with `Surv(pmax(entry, t0), time, event)` and ",
      "`subset = time > t0`."
    )
  }
}

#' A fit as if it had been made at other levels
#' @noRd
sweep_at <- function(fit, taus) {
  if (is.null(taus) || identical(taus, fit[["tau"]])) {
    return(fit)
  }
  if (fit[["method"]] == "Powell") {
    stop_tauline("tau", "A Powell fit holds only its own levels. Refit with other `taus`.")
  }
  taus <- check_levels(taus, is.null(fit[["sol"]]), "taus")
  b <- if (is.null(fit[["sol"]])) {
    `rownames<-`(refitter(fit)(tau = taus), rownames(coef_by_level(fit)))
  } else {
    interpolate_solution(fit[["sol"]], taus)
  }
  fit[["tau"]] <- taus
  labels <- if (length(taus) > 1L) level_labels(fit[["tau"]])
  fit[["coefficients"]] <- by_level(b, rownames(b), labels)
  fit[c("residuals", "fitted.values")] <- NULL
  fit
}
