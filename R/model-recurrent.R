#' Regression for the times of recurrent events
#'
#' Models the logarithm of the time by which a subject is expected to have had a given number of
#' events (Sun and others 2016). That number takes the place of a quantile's level, so a predictor
#' may hasten the first events and not the later ones. A positive coefficient means fewer events.
#'
#' Each row is a spell in which a subject was watched, and ends in an event or not. Subjects may
#' enter late and have gaps, but some must be watched from time 0, and when they are watched must
#' not depend on their events. The fit sweeps upwards from no events, as [crq()] does, so the model
#' must hold at all smaller numbers too. Numbers that the data do not reach are `NA`. If predictors
#' change between spells, they set the rate of events within each.
#'
#' The errors come from 200 refits with a random weight for each subject. The fit's `tau` holds
#' `events`, and so does that column of `tidy()`. `predict()` gives times, or with `type = "link"`
#' their logarithms.
#'
#' @inheritParams rq
#' @param formula Formula whose response is `survival::Surv(start, stop, event)`, in times that are
#'   not logged.
#' @param events Numeric vector of positive numbers of events, which need not be whole.
#' @param data A data frame, list or environment.
#' @param id One-sided formula that names the subject.
#' @param cluster `NULL` for errors by subject, or a formula for larger groups, as in [rq()].
#' @param ... Unknown arguments are an error.
#' @return A fit of class `"tauline_recurrent"`, with the fields of an [rq()] fit that apply.
#' @references Sun, X., Peng, L., Huang, Y. and Lai, H. J. (2016). Generalizing quantile regression
#'   for counting processes with applications to recurrent events. *Journal of the American
#'   Statistical Association*, 111, 145-156.
#' @examples
#' if (requireNamespace("survival", quietly = TRUE)) {
#'   fit <- rq_recurrent(
#'     survival::Surv(tstart, tstop, status) ~ treat, c(0.1, 0.3), survival::cgd, id = ~id
#'   )
#'   print(summary(fit))
#'   predict(fit, data.frame(treat = c("placebo", "rIFN-g")))
#' }
#' @export
rq_recurrent <- function(formula, events = 1, data, subset, weights, na.action, id,
                         contrasts = NULL, ..., cluster = NULL) {
  refuse_unsupported(lag = list(...)[["lag"]], counts = list(...)[["counts"]])
  refuse_dots(...)
  if (!is.numeric(events) || length(events) == 0L || !all(is.finite(events) & events > 0)) {
    stop_argument(events, "events", "one or more positive numbers")
  }
  events <- sorted_distinct(as.double(events))
  subject <- grouping_extra(if (!missing(id)) id, "id") %||%
    stop_tauline("argument", "`id` must be a one-sided formula for the subject, such as ~ id.")
  design <- event_design(match.call(), parent.frame(), formula, spell_response, list(id = subject))
  used <- framed_rows(design)
  check_spells(used$frame)
  b <- recurrent_planes(used)(cbind(rep(1, nrow(used$x))), events, TRUE)
  fit <- new_fit(
    design, matrix(b, ncol = length(events)), events, "tauline_recurrent",
    method = "recurrent", edf = sum(free_columns(used$x))
  )
  fit$fitted.values <- exp(fit$fitted.values) # times, as predict() gives
  with_dependence(fit, NULL, FALSE)
}

#' @return Three columns: the logarithm of each spell's end, its status, and that of its start.
#' @noRd
spell_response <- function(frame) {
  y <- raw_response(frame)
  if (!inherits(y, "Surv") || attr(y, "type") != "counting") {
    stop_tauline(
      "response", "The response ", listed(names(frame)[1L]), " must be ",
      "`survival::Surv(start, stop, event)`, with an event that is 0 or 1."
    )
  }
  y <- unclass(y)
  refuse_rows(frame, y[, 1L] < 0, "The spell starts before 0", "Give times that are not logged.")
  if (!all_finite(y)) stop_not_finite(frame)
  offset <- frame_offset(frame) %||% 0
  unname(cbind(log(y[, 2L]) - offset, y[, 3L], log(y[, 1L]) - offset))
}

check_spells <- function(frame) {
  y <- unclass(raw_response(frame))
  id <- .subset2(frame, "(id)")
  sorted <- order(id, y[, 1L])
  earlier <- sorted[-length(sorted)]
  later <- sorted[-1L]
  overlap <- id[earlier] == id[later] & y[later, 1L] < y[earlier, 2L] * (1 - 1e-10)
  refuse_rows(
    frame, sort(union(earlier[overlap], later[overlap])), "Spells of one subject overlap",
    "Each must start where the last stopped, or later; check `id`."
  )
  if (min(y[, 1L]) > 0 || !any(y[, 3L] == 1) || length(unique(id)) < 2L) {
    stop_tauline("data", if (min(y[, 1L]) > 0) {
      "No subject is watched from time 0. Subtract the earliest start from all the times."
    } else {
      "The data need at least one event, and two subjects in `id`."
    })
  }
}

#' @param used A `weighted_rows()`, whose `y` is a `spell_response()`.
#' @return A function of multipliers, rows by draws, and of rising numbers of events, which gives a
#'   column of coefficients for each draw. A `fine` grid is for estimates.
#' @noRd
recurrent_planes <- function(used) {
  # An event is a row of its own, beside the end of its spell.
  events <- which(used$y[, 2L] == 1)
  rows <- c(seq_len(nrow(used$y)), events)
  status <- rep(0:1, c(nrow(used$y), length(events)))
  problem <- sweep_problem(
    used$x[rows, , drop = FALSE], used$y[rows, 1L], status, used$weights[rows], "right",
    "recurrent", ifelse(status == 1, -Inf, used$y[rows, 3L])
  )
  problem$rows <- rows[problem$rows]
  function(multipliers, wanted, fine = FALSE) {
    steps <- if (fine) sweep_steps(length(rows)) else draw_steps
    # Even steps up to each number in turn, so that a small one does not get a coarse grid.
    grid <- unlist(Map(c(0, wanted[-length(wanted)]), wanted, f = function(from, to) {
      count <- ceiling(steps * (to - from) / to)
      c(from + (to - from) * seq_len(count - 1) / count, to)
    }))
    swept_planes(problem, multipliers, c(end_margin(length(rows)) * min(wanted, 1), grid), wanted)
  }
}

#' @export
declared_traits.tauline_recurrent <- function(fit) {
  notes <- level_notes(
    "The coefficients are for the log time until so many events are expected.",
    "subjects are not watched for so many events."
  )
  planes <- function(fit) {
    stop_tauline("argument", "This model of expected counts gives no interval for a new time.")
  }
  new_traits(
    list(boot = sweep_errors),
    refit = function(fit) {
      planes <- recurrent_planes(fit_design(fit))
      batched(function(multipliers, tau = fit[["tau"]]) planes(multipliers, tau), fit)
    },
    cluster = function(fit) list(first_appearance(in_use(model.frame(fit)[["(id)"]], fit))),
    link = function(values, tau) exp(values), planes = planes, notes = notes,
    loss = "count", response = spell_response, residuals = NULL, observed = FALSE
  )
}
