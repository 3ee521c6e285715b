# Confidence sets for treatment effects that hold however weak the instruments are.

#' Confidence sets that are robust to weak instruments
#'
#' The values `a` of the treatments' coefficients at which the instruments have no significant
#' effect on the quantile of `y - d'a`. The test is the rank-score form of Chernozhukov and
#' Hansen's, and keeps its size whether or not the instruments are related to the treatment. When
#' they are weak the set is wide, unbounded or in several pieces; when they contradict each other it
#' is empty.
#'
#' With one treatment the whole line is searched and the ends are refined. With two or three, the
#' default grid spans six standard errors each way, and each coefficient's range over the set is
#' reported, as infinite where the set reaches the edge. With more, give a `grid`.
#'
#' @param object A fit of [rq_iv()].
#' @param level Number: the coverage.
#' @param grid `NULL`, or the values to test, as for [rq_iv()].
#' @param cluster,lag,counts As for [summary.rq()]. By default, those of the fit.
#' @param x A confidence set.
#' @param ... Graphical arguments.
#' @return `iv_confidence_set()` gives a list of class `"tauline_iv_set"` with two data frames.
#'   `intervals` has the columns `term`, `tau`, `lower` and `upper`, and a row for each piece;
#'   `tests` has each value tried, with its `tau`, `statistic` and `p.value`.
#' @examples
#' set.seed(1)
#' d <- data.frame(z = rnorm(300), u = rnorm(300))
#' d$treat <- 0.3 * d$z + d$u + rnorm(300)
#' d$y <- d$treat + d$u
#' set <- iv_confidence_set(rq_iv(y ~ 1 | treat ~ z, data = d))
#' set
#' plot(set)
#' @export
iv_confidence_set <- function(object, level = 0.95, grid = NULL, cluster = NULL, lag = NULL,
                              counts = NULL) {
  if (!inherits(object, "tauline_iv")) stop_argument(object, "object", "a fit of `rq_iv()`")
  level <- check_number(level, 0, 1, open = TRUE)
  dependence <- fit_dependence(object, cluster, lag, counts)
  problem <- fit_iv_problem(object, dependence)
  if (!is.null(grid)) grid <- check_iv_grid(grid, problem)
  terms <- colnames(problem$d)
  found <- lapply(seq_along(object[["tau"]]), function(k) {
    tau <- object[["tau"]][k]
    tested <- tested_effects(problem, tau, coef_by_level(object)[terms, k], dependence, grid)
    pieces <- accepted_set(tested, level)
    list(
      intervals = data.frame(
        term = rep_len(terms, nrow(pieces)), tau, lower = pieces[, 1L], upper = pieces[, 2L]
      ),
      tests = data.frame(
        `colnames<-`(tested$values, terms), tau, tested[c("statistic", "p.value")],
        check.names = FALSE
      )
    )
  })
  stacked <- function(part) `rownames<-`(do.call(rbind, lapply(found, `[[`, part)), NULL)
  structure(
    list(intervals = stacked("intervals"), tests = stacked("tests"), level = level),
    class = "tauline_iv_set"
  )
}

#' @return A list: the `values` tried, a row for each; their `statistic` and `p.value`; and `test`,
#'   which gives the p-value of any other.
#' @noRd
tested_effects <- function(problem, tau, estimate, dependence, grid = NULL) {
  values <- grid %||% default_effects(problem, tau, estimate)
  values <- values[order(values[, 1L]), , drop = FALSE]
  score <- function(effect) iv_score(problem, tau, c(effect), dependence)
  p_value <- function(statistic) pchisq(statistic, length(problem$z), lower.tail = FALSE)
  statistic <- unlist(lapply_with_progress(asplit(values, 1L), score, "testing"), use.names = FALSE)
  list(
    values = values, statistic = statistic, p.value = p_value(statistic),
    test = function(effect) p_value(score(effect))
  )
}

#' @return A matrix with the ends of each piece of the set or, for several treatments, of each.
#' @noRd
accepted_set <- function(tested, level) {
  inside <- tested$p.value >= 1 - level
  if (ncol(tested$values) > 1L) {
    return(accepted_ranges(tested$values, inside))
  }
  accepted_pieces(tested$values[, 1L], inside, function(a) tested$test(a) >= 1 - level)
}

#' The set as an inversion (infer-intervals.R). The interval is its range, so the p-value is the
#' least level at which it lies wholly on one side of zero.
#' @noRd
set_inversion <- function(problem, tau, estimate, dependence) {
  force(list(problem, tau, estimate, dependence))
  delayedAssign("tested", tested_effects(problem, tau, estimate, dependence))
  at <- utils::tail(problem$place, ncol(problem$d))
  bounds <- function(level) {
    pieces <- accepted_set(tested, level)
    ends <- matrix(NA_real_, problem$p, 2L)
    ends[at, ] <- if (length(at) == 1L) range(pieces) else pieces
    ends
  }
  p_values <- function() {
    sides <- apply(tested$values, 2L, function(values) {
      values <- ifelse(values == max(values), Inf, ifelse(values == min(values), -Inf, values))
      min(max(tested$p.value[values <= 0]), max(tested$p.value[values >= 0]))
    })
    replace(rep(NA_real_, problem$p), at, if (max(tested$p.value) < 0.05) NA else sides)
  }
  note <- function() {
    paste0(
      "The interval and p-value of ", listed(colnames(problem$d)), " invert a test that is robust ",
      "to weak instruments; see iv_confidence_set().",
      if (max(tested$p.value) < 0.05) " It rejects every value, so the instruments disagree."
    )
  }
  list(terms = seq_len(problem$p) %in% at, bounds = bounds, p_values = p_values, note = note)
}

default_effects <- function(problem, tau, estimate) {
  slopes <- with_slopes(problem, tau, inverse_fit(problem, tau, unname(estimate)))$slopes
  information <- crossprod(slopes$slope, slopes$precision %*% slopes$slope)
  if (length(estimate) == 1L) {
    line <- line_of_effects(problem, unname(estimate), 1 / sqrt(drop(information)))
    return(cbind(unique(c(0, line))))
  }
  if (length(estimate) > 3L) {
    stop_tauline("argument", "With more than three treatments, give the values to test as `grid`.")
  }
  errors <- sqrt(diag(solve(information, tol = 0)))
  steps <- seq(-6, 6, length.out = if (length(estimate) == 2L) 41L else 17L)
  as.matrix(expand.grid(Map(function(b, error) b + error * steps, estimate, errors)))
}

#' The runs of accepted values on a line, with their ends found by bisection
#' @param accepts Function of one value.
#' @return A two-column matrix; one row of NA if the set is empty.
#' @noRd
accepted_pieces <- function(values, inside, accepts) {
  if (!any(inside)) {
    return(cbind(NA_real_, NA_real_))
  }
  end_of <- function(k, outward) {
    if (!(k + outward) %in% seq_along(values)) {
      return(outward * Inf)
    }
    bracket <- values[c(k, k + outward)]
    for (halving in 1:6) bracket[2L - accepts(mean(bracket))] <- mean(bracket)
    mean(bracket)
  }
  change <- diff(c(FALSE, inside, FALSE))
  cbind(vapply(which(change > 0), end_of, 0, -1), vapply(which(change < 0) - 1, end_of, 0, 1))
}

accepted_ranges <- function(values, inside) {
  t(apply(values, 2L, function(column) {
    ends <- if (any(inside)) range(column[inside]) else c(NA, NA)
    ifelse(ends == range(column), c(-Inf, Inf), ends)
  }))
}

#' @export
print.tauline_iv_set <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  cat(100 * x$level, "% confidence set, robust to weak instruments:\n", sep = "")
  print(x$intervals, digits = digits, row.names = FALSE, ...)
  if (anyNA(x$intervals$lower)) cat("NA: the set is empty; no value tried suits all instruments.\n")
  invisible(x)
}

set_chart <- function(set) {
  tests <- set$tests
  terms <- unique(set$intervals$term)
  profiles <- do.call(rbind, lapply(terms, function(term) {
    highest <- aggregate(tests["p.value"], list(value = tests[[term]], tau = tests$tau), max)
    ends <- unlist(set$intervals[set$intervals$term == term, c("lower", "upper")])
    span <- range(ends[is.finite(ends)], quantile(highest$value, c(0.25, 0.75)))
    cbind(highest, term)[abs(highest$value - mean(span)) <= diff(span), ]
  }))
  new_chart(
    chart_hline(1 - set$level),
    chart_lines(
      profiles$value, profiles$p.value,
      panel = profiles$term, series = level_series(profiles$tau)
    ),
    xlab = "Coefficient", ylab = "p-value", legend = "Quantile", free = "x", ylim = 0:1
  )
}

#' @rdname iv_confidence_set
#' @export
plot.tauline_iv_set <- function(x, ...) draw_chart(set_chart(x), ...)

#' @exportS3Method ggplot2::autoplot
autoplot.tauline_iv_set <- function(object, ...) ggplot_chart(set_chart(object), ...)
