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
#' @param cluster `NULL`, or a formula or vector that gives one cluster to each row.
#' @param parm Names or numbers of coefficients.
#' @param robust Flag: give the treatments the range of the robust set? Otherwise all the intervals
#'   come from the standard errors. By default it is used for one treatment, unless `...` asks for
#'   anything but one `cluster`. It cannot allow for `lag`, `counts`, `uniform` or two-way clusters.
#' @param x A confidence set.
#' @param ... For `confint()`, the arguments of [summary.rq()]; for the plots, graphical ones.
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
iv_confidence_set <- function(object, level = 0.95, grid = NULL, cluster = NULL) {
  if (!inherits(object, "tauline_iv")) stop_argument(object, "object", "a fit of `rq_iv()`")
  problem <- fit_iv_problem(object)
  critical <- qchisq(check_number(level, 0, 1, open = TRUE), length(problem$z))
  if (!is.null(grid)) grid <- check_iv_grid(grid, problem)
  ids <- cluster_ids(object, cluster)
  if (length(ids) > 1L) stop_argument(cluster, "cluster", "one variable, for a robust set")
  found <- lapply(seq_along(object[["tau"]]), function(k) {
    tau <- object[["tau"]][k]
    test <- function(effect) iv_score(problem, tau, effect, ids[[1L]])
    values <- grid %||% default_effects(problem, tau, coef_by_level(object)[colnames(problem$d), k])
    values <- `colnames<-`(values[order(values[, 1L]), , drop = FALSE], colnames(problem$d))
    statistic <- unlist(lapply_with_progress(asplit(values, 1L), function(a) test(c(a)), "testing"))
    pieces <- if (ncol(values) == 1L) {
      accepted_pieces(values[, 1L], statistic <= critical, function(a) test(a) <= critical)
    } else {
      accepted_ranges(values, statistic <= critical)
    }
    list(
      intervals = data.frame(
        term = rep_len(colnames(values), nrow(pieces)), tau,
        lower = pieces[, 1L], upper = pieces[, 2L]
      ),
      tests = data.frame(
        values, tau, statistic,
        p.value = pchisq(statistic, length(problem$z), lower.tail = FALSE), check.names = FALSE
      )
    )
  })
  stacked <- function(part) `rownames<-`(do.call(rbind, lapply(found, `[[`, part)), NULL)
  structure(
    list(intervals = stacked("intervals"), tests = stacked("tests"), level = level),
    class = "tauline_iv_set"
  )
}

default_effects <- function(problem, tau, estimate) {
  slopes <- with_slopes(problem, tau, inverse_fit(problem, tau, unname(estimate)))$slopes
  information <- crossprod(slopes$slope, slopes$precision %*% slopes$slope)
  if (length(estimate) == 1L) {
    return(cbind(line_of_effects(problem, unname(estimate), 1 / sqrt(drop(information)))))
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

# What a call asks of the errors that the robust set cannot give.
set_obstacles <- function(fit, options) {
  asked <- function(name) !is.null(options[[name]]) && !isFALSE(options[[name]])
  c(
    sprintf("`%s`", Filter(asked, c("lag", "counts", "uniform"))),
    if (length(cluster_ids(fit, options[["cluster"]])) > 1L) "two-way clusters"
  )
}

# For each level, what a summary says of weak instruments.
set_notes <- function(fit, options) {
  if (length(fit[["endogenous"]]) > 1L || length(set_obstacles(fit, options)) > 0L) {
    return(rep("These errors assume strong instruments; see iv_confidence_set().", length(fit$tau)))
  }
  sets <- iv_confidence_set(fit, cluster = options[["cluster"]])$intervals
  vapply(fit[["tau"]], FUN.VALUE = "", function(tau) {
    paste0("95% set, robust to weak instruments: ", set_words(sets[sets$tau == tau, ]), ".")
  })
}

#' @export
summary.tauline_iv <- function(object, ...) {
  summary <- NextMethod()
  notes <- set_notes(object, list(...))
  if (length(notes) == 1L) {
    summary$notes <- c(summary$notes, notes)
  } else {
    for (k in seq_along(notes)) summary[[k]]$notes <- c(summary[[k]]$notes, notes[k])
  }
  summary
}

set_words <- function(pieces) {
  if (anyNA(pieces$lower)) {
    return("empty")
  }
  paste0("[", signif(pieces$lower, 4L), ", ", signif(pieces$upper, 4L), "]", collapse = " and ")
}

#' @export
print.tauline_iv_set <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  cat(100 * x$level, "% confidence set, robust to weak instruments:\n", sep = "")
  print(x$intervals, digits = digits, row.names = FALSE, ...)
  if (anyNA(x$intervals$lower)) cat("NA: the set is empty; no value tried suits all instruments.\n")
  invisible(x)
}

#' @rdname iv_confidence_set
#' @export
confint.tauline_iv <- function(object, parm, level = 0.95, ..., robust = NULL) {
  options <- Filter(function(value) !is.null(value) && !isFALSE(value), list(...))
  obstacles <- set_obstacles(object, options)
  asks_for_errors <- length(options) > ("cluster" %in% names(options))
  robust <- robust %||% !any(length(object$endogenous) > 1L, asks_for_errors, nzchar(obstacles))
  if (check_flag(robust) && length(obstacles) > 0L) {
    stop_tauline(
      "argument", "The robust set cannot allow for ", obstacles[1L], ". Use `robust = FALSE`."
    )
  }
  bounds <- if (missing(parm)) {
    confint.tauline_fit(object, level = level, ...)
  } else {
    confint.tauline_fit(object, parm, level, ...)
  }
  if (!robust) {
    return(bounds)
  }
  pieces <- iv_confidence_set(object, level, cluster = options[["cluster"]])$intervals
  b <- coef_by_level(object)
  level_start <- (match(pieces$tau, object[["tau"]]) - 1L) * nrow(b)
  names <- stacked_names(b)[level_start + match(pieces$term, rownames(b))]
  for (name in intersect(names, rownames(bounds))) {
    bounds[name, ] <- range(pieces[names == name, c("lower", "upper")])
  }
  bounds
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
