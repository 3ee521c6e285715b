# What the estimators for incomplete responses share: reading their frames.

#' A design whose frame is screened as rows with missing values leave it
#' @param screen Function of that frame, and of the function that drops them. It gives the frame.
#' @param extras,response As for `model_design()`.
#' @noRd
screened_design <- function(call, env, formula, screen, extras, response) {
  data <- eval(call[["data"]], env)
  action <- chosen_na_action(call, env, data)
  screened <- call
  screened$na.action <- function(frame) screen(frame, function(frame) drop_missing(frame, action))
  frame <- model_frame(screened, env, formula, data, extras)
  frame_design(frame, call, eval(call[["contrasts"]], env), response)
}

#' The same for a response that may be a call of `Surv()`
#'
#' That turns impossible rows into missing values, which would then be dropped unseen.
#' @noRd
event_design <- function(call, env, formula, response, extras = NULL) {
  formula <- as_formula(formula, env)
  left <- formula[[2L]]
  if (is.call(left) && deparse1(left[[1L]]) %in% c("Surv", "survival::Surv")) {
    given <- as.list(left)[-1L]
    given[c("type", "origin")] <- NULL
    extras$complete <- as.call(c(list(complete.cases), unname(given)))
  }
  screen <- function(frame, drop) drop(check_survival_rows(frame))
  design <- screened_design(call, env, formula, screen, extras, response)
  if (any(grepl("^(survival::)?cluster[(]", names(design$frame)))) {
    stop_tauline("formula", "`cluster()` is no term here. Give `cluster = ~ id`.")
  }
  design
}

check_survival_rows <- function(frame) {
  y <- raw_response(frame)
  complete <- .subset2(frame, "(complete)")
  if (is.null(complete)) {
    return(frame)
  }
  type <- attr(y, "type")
  y <- unclass(y)
  complete <- complete & (.subset2(frame, "(weights)") %||% 1) != 0
  if (ncol(y) == 3L) {
    late <- complete & is.na(y[, if (type == "interval") 3L else 1L])
    if (type == "interval") late <- late & is.finite(y[, 1L])
    refuse_rows(frame, late, if (type == "interval") {
      "The interval ends before it starts"
    } else {
      "The exit is not after the entry"
    }, "Correct the times, or leave those rows out with `subset`.")
  }
  refuse_rows(
    frame, complete & type != "interval" & is.na(y[, ncol(y)]), "`Surv()` cannot read the status",
    "It must be 0 or 1; for competing risks, make it a factor whose first level is censoring."
  )
  with_column(frame, "(complete)", NULL)
}

#' Stop, naming the rows of a frame that break a model's premise
#' @param broken Logical vector, or row numbers.
#' @param what,remedy Strings.
#' @noRd
refuse_rows <- function(frame, broken, what, remedy) {
  if (is.logical(broken)) broken <- which(broken)
  if (length(broken) > 0L) {
    rows <- listed(row_labels(frame)[broken], "")
    stop_tauline("data", what, " in row", if (length(broken) > 1L) "s", " ", rows, ". ", remedy)
  }
}

#' One-sided formula as an extra variable of a frame: the combinations of its variables
#' @noRd
grouping_extra <- function(formula, name) {
  # A bare column, as in survival's `id = id`, cannot be evaluated here.
  formula <- tryCatch(formula, error = function(e) {
    stop_tauline(
      "argument", "`", name, "` must be a one-sided formula, such as ~ group: ", conditionMessage(e)
    )
  })
  if (is.null(formula)) {
    return(NULL)
  }
  if (!inherits(formula, "formula") || length(formula) != 2L || "." %in% all.names(formula)) {
    stop_argument(formula, name, "a one-sided formula, such as ~ group")
  }
  codes <- function(...) {
    replace(Reduce(crossed_codes, lapply(list(...), first_appearance)), !complete.cases(...), NA)
  }
  variables <- as.list(attr(terms(formula), "variables"))[-1L]
  if (length(variables) > 0L) as.call(c(list(codes), variables))
}
