#' One model over many groups, windows or responses
#'
#' Fits [rq()] to each group of the data, each rolling or growing window, or each column of a matrix
#' response, with the default standard errors, in one threaded call. These *pieces* can be combined,
#' as in windows within groups. A piece that cannot be fitted is `NA` with its reason, and does not
#' stop the rest.
#'
#' Each piece gets the estimates and errors that [rq()] would give on its rows, except that the
#' columns are made once for all the data: factors keep their levels, and `poly()` its basis. So a
#' coefficient means the same in every piece, and is `NA` where the piece does not determine it.
#'
#' Windows follow the order of the rows, and count those in use: not the ones that `subset`, missing
#' values or zero weights leave out. With several responses, a missing value leaves its row out of
#' that response's fit only.
#'
#' Pieces with ties at the fit or aliased columns, and all pieces under `cluster`, `lag`, `counts`
#' or a survey design, get their errors one at a time, when `summary()`, `tidy()` or `plot()` asks.
#' That takes one or two milliseconds for each, which is no faster than a loop.
#'
#' @inheritParams rq
#' @param formula A model formula. The response may be a matrix, as in `cbind(y1, y2) ~ x`.
#' @param tau Numeric vector of levels between 0 and 1.
#' @param data A data frame, list or environment, or a survey design.
#' @param by `NULL`, or a one-sided formula such as `~ site + year`. The combinations of its
#'   variables are the groups.
#' @param window `NULL`, or a whole number: the rows in a window.
#' @param growing Flag: keep the start of the windows at the first row? `window` is then the size of
#'   the first.
#' @param step Whole number: the rows from the end of one window to that of the next.
#' @param ... For `plot()`, such arguments as `main` and `ylim`. Otherwise not used.
#' @param x,object The result of `rq_by()`.
#' @param newdata `NULL` for the rows of the fit, or a data frame.
#' @param level,conf.level Number: the coverage of the intervals.
#' @param conf.int Flag: keep the intervals?
#' @param parm Character or numeric vector: the terms to plot.
#' @return A list of class `"tauline_by"`. Its `pieces` is a data frame with a row for each: the
#'   variables of `by`; `end`, the row of the data at which a window ends; `response`; and `nobs`.
#'
#'   `coef()` adds `tau` and a column for each term. `summary()` and `tidy()` have a row for each
#'   piece, level and term, with tests, intervals and any `note`. `glance()` gives `pieces`.
#'
#'   `predict()` gives a column for each level and response. A row gets the fit of its own group.
#'   With windows, a row of the fit gets that of the last window that ended *before* it, which makes
#'   an honest forecast, such as a rolling value at risk; new rows get the last window of all.
#' @examples
#' chicks <- rq_by(weight ~ Time, c(0.1, 0.9), ChickWeight, by = ~Diet)
#' chicks
#' plot(chicks)
#'
#' # The 5% value at risk of a stock index, from the 250 days before.
#' dax <- data.frame(gain = diff(log(c(EuStockMarkets[, "DAX"]))))
#' rolling <- rq_by(gain ~ 1, 0.05, dax, window = 250)
#' mean(dax$gain < predict(rolling), na.rm = TRUE)
#'
#' summary(rq_by(cbind(mpg, qsec) ~ wt, data = mtcars))
#' @order 1
#' @export
rq_by <- function(formula, tau = 0.5, data, subset, weights, na.action, by = NULL, window = NULL,
                  growing = FALSE, step = 1L, contrasts = NULL, ..., offset, cluster = NULL,
                  lag = NULL, counts = FALSE) {
  refuse_dots(...)
  tau <- open_levels(tau)
  call <- match.call()
  variables <- by_variables(by)
  data <- check_data(if (!missing(data)) data)
  frame <- piece_frame(call, parent.frame(), formula, data, variables, by)
  by <- with_constants(by, Filter(is.call, variables), data, nrow(frame))
  design <- frame_design(frame, call, contrasts, piece_responses, blocks = TRUE)
  used <- if (is.null(design$weights)) seq_len(nrow(frame)) else which(design$weights > 0)
  keys <- setNames(.subset(frame, sprintf("(by %s)", names(variables))), names(variables))
  spans <- piece_spans(keys, used, window, check_flag(growing), check_count(step))
  y <- design$y - design$offset %||% 0
  found <- native_fit_pieces(design$x, y, tau, design$weights, spans, bread_settings)
  last <- spans$order[spans$from + spans$size - 1L]
  pieces <- c(lapply(keys, `[`, last), if (!is.null(window)) list(end = frame[["(row)"]][last]))
  pieces <- lapply(pieces, rep, ncol(y))
  if (ncol(y) > 1L) pieces$response <- rep(colnames(y), each = length(last))
  fit <- with_model_fields(design = design, list(
    coefficients = found$coefficients, errors = found$errors, beyond = found$beyond, tau = tau,
    pieces = list2DF(c(pieces, list(nobs = found$rows))), spans = spans, by = by, lag = lag,
    counts = counts, names = design$names
  ))
  # Each piece takes its own dependence; this checks the arguments once.
  if (!is.null(with_dependence(`class<-`(fit, "tauline_estimate"), lag, counts)$dependence)) {
    fit$errors[] <- NaN
  }
  `class<-`(fit, "tauline_by")
}

#' @return A named list of expressions.
#' @noRd
by_variables <- function(by) {
  if (is.null(by)) {
    return(list())
  }
  is_simple <- inherits(by, "formula") && length(by) == 2L && !any(c(".", "|") %in% all.names(by))
  variables <- if (is_simple) as.list(attr(terms(by), "variables"))[-1L]
  if (length(variables) == 0L) stop_argument(by, "by", "a one-sided formula such as ~ site")
  labels <- vapply(variables, frame_label, "")
  taken <- intersect(labels, c("end", "response", "nobs", "term", "tau", "note", test_columns))
  if (length(taken) > 0L) {
    stop_tauline(
      "by", "`by` has ", listed(taken), ", which names a column of the result. Rename it."
    )
  }
  setNames(variables, labels)
}

#' The model frame, with each row's groups as "(by name)" and its place in the data as "(row)"
#' @noRd
piece_frame <- function(call, env, formula, data, variables, by) {
  terms <- terms_without(as_formula(formula, env), variables, data, env)
  groups <- lapply(lapply(variables, group_column, data, environment(by)), exact_column)
  extras <- c(
    setNames(groups, sprintf("by %s", names(groups))),
    list(row = bquote(base::seq_len(base::NROW(.(attr(terms, "variables")[[2L]])))))
  )
  call$na.action <- sparing_responses(chosen_na_action(call, env, data))
  model_frame(call, env, terms, data, extras)
}

#' An `na.action` that sees a matrix response as missing only where all its columns are
#' @noRd
sparing_responses <- function(action) {
  force(action)
  function(frame) {
    y <- raw_response(frame)
    if (NCOL(y) == 1L || !anyNA(y)) {
      return(drop_missing(frame, action))
    }
    frame[[1L]] <- replace(seq_len(nrow(y)), rowSums(!is.na(y)) == 0, NA)
    kept <- drop_missing(frame, action)
    `[[<-`(kept, 1L, value = y[kept[[1L]], , drop = FALSE])
  }
}

piece_responses <- function(frame) {
  y <- raw_response(frame)
  if (NCOL(y) == 1L || !(is.numeric(y) || is.logical(y)) || inherits(y, "Surv")) {
    return(cbind(numeric_response(frame)))
  }
  labels <- colnames(y) %||% character(ncol(y))
  labels <- make.unique(ifelse(nzchar(labels), labels, paste0("y", seq_along(labels))))
  matrix(as_numbers(y), nrow(y), dimnames = list(NULL, labels))
}

#' @param keys List of the grouping columns.
#' @param used Integer vector: the rows in use.
#' @return A list: those rows in the `order` of their groups; each span's first place `from` among
#'   them, and its `size`; and whether spans `overlap`.
#' @noRd
piece_spans <- function(keys, used, window, growing, step) {
  codes <- lapply(unname(keys), function(key) unclass(value_factor(key[used])))
  if (anyNA(unlist(codes))) stop_tauline("by", "`by` has missing values. Use `na.omit`.")
  sorted <- do.call(order, c(codes, list(used)))
  size <- if (length(keys) > 0L) tabulate(first_appearance(Reduce(crossed_codes, codes)[sorted]))
  size <- size %||% length(used)
  from <- cumsum(size) - size + 1L
  if (is.null(window)) {
    if (growing || step > 1L) stop_tauline("window", "`growing` and `step` need a `window`.")
    return(list(order = used[sorted], from = from, size = size, overlap = FALSE))
  }
  window <- check_count(window, upper = max(size))
  count <- pmax((size - window) %/% step + 1L, 0L)
  moved <- sequence(count, 0L, step)
  list(
    order = used[sorted], from = rep(from, count) + moved * !growing,
    size = window + moved * growing, overlap = 4 * step <= window
  )
}

#' Piece k as a fit of its own
#' @noRd
piece_fit <- function(x, k, frame = verified_frame(x)) {
  spans <- x$spans
  span <- (k - 1L) %% length(spans$from) + 1L
  frame <- take_rows(frame, spans$order[spans$from[span] + seq_len(spans$size[span]) - 1L])
  y <- raw_response(frame)
  frame[[1L]] <- y <- if (NCOL(y) > 1L) y[, (k - 1L) %/% length(spans$from) + 1L] else y
  if (all(is.na(y))) stop_tauline("data", "The response is missing in every row.")
  if (anyNA(y)) frame <- take_rows(frame, which(!is.na(y)))
  spec <- list(frame = frame, call = x$call, tau = x$tau, contrasts = x$contrasts, method = "auto")
  fit_dense(spec)
}
