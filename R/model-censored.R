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
#' | `"Powell"` | `Curv(y, yc)` | at limits that are known for every row |
#'
#' The first two sweep a grid of levels, starting from the tail that is not censored, and assume
#' that the model is linear at all the levels passed. The sweep ends where the data no longer
#' identify a quantile, and further levels are `NA`. `"Portnoy2"` is another name for `"Portnoy"`.
#' An event is taken to come before a censoring at the same time.
#'
#' Powell's loss is not convex. The fit is its global minimum where an exact search is cheap, and
#' otherwise the best of many local minima: see [crq.fit.pow()]. A level is `NA` if the rows whose
#' fitted quantile is uncensored do not determine the plane.
#'
#' @inheritParams rq
#' @param formula Formula whose response is a `Surv` object, of type "right" or "left", or a `Curv`.
#' @param taus Numeric vector of levels, strictly between 0 and 1. The default is 0.5 for Powell's
#'   method and `1:4 / 5` for the others, whose other levels `coef()` and `summary()` can give
#'   later.
#' @param method String: see the table. The default is `"Powell"` for a `Curv` response and
#'   `"Portnoy"` otherwise.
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
#'   Powell, J. L. (1986). Censored regression quantiles. *Journal of Econometrics*, 32, 143-155.
#' @seealso [summary.crq()], [QTECox()]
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
                method = c("Powell", "Portnoy", "Portnoy2", "PengHuang"), contrasts = NULL, ...,
                cluster = NULL, lag = NULL, counts = FALSE) {
  taus <- if (!missing(taus)) open_levels(taus, "taus")
  design <- model_design(match.call(), parent.frame(), response = censored_response)
  if (any(grepl("^(survival::)?cluster[(]", names(design$frame)))) {
    stop_tauline("formula", "`cluster()` is no term here. Give `cluster = ~ id`.")
  }
  response <- raw_response(design$frame)
  method <- censored_method(if (!missing(method)) method, response)
  ctype <- attr(response, "ctype") %||% attr(response, "type")
  fit <- if (method == "Powell") {
    powell_fit(design, taus %||% 0.5, ctype, ...)
  } else {
    sweep_fit(design, taus, method, ctype, ...)
  }
  with_dependence(fit, lag, counts)
}

censored_method <- function(method, response) {
  has_limits <- inherits(response, "tauline_curv")
  method <- method %||% if (has_limits) "Powell" else "Portnoy"
  method <- sub("^Por(t|tn|tno)?$", "Portnoy", method)
  method <- check_choice(method, c("Powell", "Portnoy", "Portnoy2", "PengHuang"))
  if (method == "Powell" && !has_limits) {
    stop_tauline(
      "method", "Powell's method needs the censoring limit of every row. Write the response as ",
      "`Curv(y, yc, ctype)`, or use `method = \"Portnoy\"`."
    )
  }
  if (method != "Powell" && has_limits) {
    stop_tauline(
      "method", "`method = \"", method, "\"` needs a response made by `survival::Surv()`. ",
      "For a `Curv()` response, use `method = \"Powell\"`."
    )
  }
  method
}

#' @return Two columns, with any offset taken off: the response, and its status or limit.
#' @noRd
censored_response <- function(frame) {
  y <- raw_response(frame)
  has_limits <- inherits(y, "tauline_curv")
  if (!has_limits && !(inherits(y, "Surv") && attr(y, "type") %in% c("right", "left"))) {
    stop_tauline(
      "response", "The response ", listed(names(frame)[1L]), " must be `Curv(y, yc)`, or ",
      "`survival::Surv(time, event)` censored on the right or left. Without censoring, use `rq()`."
    )
  }
  y <- matrix(as.double(unclass(y)), ncol = 2L)
  offset <- frame_offset(frame) %||% 0
  y <- y - c(rep_len(offset, nrow(y)), rep_len(offset * has_limits, nrow(y)))
  if (!all_finite(y[, 1L]) || anyNA(y)) stop_not_finite(frame)
  y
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
  structure(both, ctype = ctype, class = "tauline_curv")
}

#' @export
`[.tauline_curv` <- function(x, i, j, drop = TRUE) {
  if (!missing(j)) {
    return(unclass(x)[i, j, drop = drop])
  }
  structure(unclass(x)[i, , drop = FALSE], ctype = attr(x, "ctype"), class = class(x))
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
  design$y <- design$y[, 1L]
  design
}

sweep_fit <- function(design, taus, method, ctype, grid = NULL, ...) {
  refuse_dots(...)
  used <- weighted_rows(design)
  sol <- sweep_solution(used$x, used$y[, 1L], used$y[, 2L], used$weights, grid, ctype, method)
  design$y <- design$y[, 1L]
  whole <- is.null(taus)
  if (whole) taus <- 1:4 / 5
  without_loss(new_fit(
    design, interpolate_solution(sol, taus), taus, c("tauline_crq", "crq"),
    method = method, ctype = ctype, sol = sol, grid = grid, whole = whole, rho = NA,
    edf = sum(!is.na(sol[, 1L])) - 2L
  ))
}

#' A sweep as if it had been fitted at other levels
#' @noRd
sweep_at <- function(fit, taus) {
  if (is.null(taus) || identical(taus, fit[["tau"]])) {
    return(fit)
  }
  if (fit[["method"]] == "Powell") {
    stop_tauline("tau", "A Powell fit holds only its own levels. Refit with other `taus`.")
  }
  fit[["tau"]] <- check_levels(taus, name = "taus")
  b <- interpolate_solution(fit[["sol"]], fit[["tau"]])
  labels <- if (length(taus) > 1L) level_labels(fit[["tau"]])
  fit[["coefficients"]] <- by_level(b, rownames(b), labels)
  fit[c("residuals", "fitted.values")] <- NULL
  fit
}
