# The data of a fit that selects columns, from a matrix or a formula. A problem is a list:
#   x           double matrix or "dgCMatrix", without the intercept's column
#   y, weights  the response less any offset, and NULL or a double vector
#   names       the columns' names; `named` says whether the user gave them
#   intercept   flag
#   tau, loss   the level, and "quantile" or "expectile"
#   call        as typed
# and from a formula also `assign`, `offset`, `clusters` and `model`, which new_frame() needs.

feature_problem <- function(x, y, weights, intercept) {
  if (missing(x) || missing(y)) {
    stop_tauline("argument", "Give the predictors `x` and the response `y`, or a formula.")
  }
  x <- check_features(x)
  y <- check_response_vector(y, nrow(x))
  if (!all_finite(y, if (!isS4(x)) x)) stop_not_finite_entry(list(y = y, x = x))
  names <- colnames(x) %||% character(ncol(x))
  blank <- is.na(names) | names == ""
  if (any(blank)) names[blank] <- paste0("V", which(blank))
  list(
    x = x, y = native_copy(y), weights = native_copy(check_weights(weights, nrow(x))),
    names = native_copy(names), named = !any(blank), intercept = check_flag(intercept)
  )
}

#' @return A double matrix or a "dgCMatrix".
#' @noRd
check_features <- function(x, name = "x") {
  if (!isS4(x) || methods::is(x, "denseMatrix")) {
    return(check_design_matrix(x, name))
  }
  need_package("Matrix", "A sparse `x`")
  if (inherits(x, "dgCMatrix") && all(dim(x) > 0L) && all_finite(x@x)) {
    return(x)
  }
  entries <- check_sparse_matrix(x, name)
  Matrix::sparseMatrix(
    entries$i, entries$j,
    x = entries$value, dims = c(entries$n, entries$p), dimnames = list(NULL, entries$names)
  )
}

#' @param call,env The matched call of a formula method, and where it was made.
#' @param name String: the generic.
#' @noRd
formula_problem <- function(call, env, name, formula, data) {
  call <- generic_call(call, name)
  design <- frame_design(model_frame(call, env, formula, data), call, eval(call$contrasts, env))
  slopes <- design$assign > 0L
  if (!any(slopes)) stop_tauline("formula", "`formula` has no predictors to choose from.")
  structure(class = "tauline_problem", list(
    x = design$x[, slopes, drop = FALSE], y = native_copy(design$y), weights = design$weights,
    names = design$names[slopes], named = TRUE, intercept = !all(slopes), call = call,
    assign = design$assign[slopes], offset = design$offset, rows = row_labels(design$frame),
    clusters = frame_clusters(design$frame),
    reordered = !is.null(call[["subset"]]) && is_reordered(design$frame, data),
    model = design[c("terms", "xlevels", "contrasts", "call", "na.action")]
  ))
}

is_reordered <- function(frame, data) {
  rows <- row.names(frame)
  places <- if (is.data.frame(data)) match(rows, row.names(data)) else attr(frame, "row.names")
  !isFALSE(is.unsorted(places))
}

#' The problem of a default method, whose `x` is a matrix or comes from the formula method
#' @param intercept `NULL` if the user did not give it.
#' @noRd
as_problem <- function(x, y, weights, intercept, call) {
  if (missing(x) || !inherits(x, "tauline_problem")) {
    problem <- feature_problem(x, y, weights, intercept %||% TRUE)
    problem$x <- native_copy(problem$x) # the fit keeps it
    problem$call <- call
    return(problem)
  }
  if (!is.null(intercept) && check_flag(intercept) != x$intercept) {
    stop_tauline("argument", "A formula sets its own intercept. Drop it with `- 1`.")
  }
  unclass(x)
}

with_loss <- function(problem, tau, loss) {
  problem$tau <- single_level(check_levels(tau, open = TRUE))
  problem$loss <- check_choice(loss, c("quantile", "expectile"))
  problem
}

single_level <- function(tau) {
  if (length(tau) > 1L) {
    stop_tauline("tau", "`tau` must be one level here, not ", length(tau), ". Fit each in turn.")
  }
  tau
}

#' @param chosen Column numbers, column names, names of a formula's terms, or a logical vector.
#' @return Distinct column numbers.
#' @noRd
find_columns <- function(problem, chosen, name) {
  p <- length(problem$names)
  if (is.logical(chosen) && length(chosen) == p && !anyNA(chosen)) chosen <- which(chosen)
  if (is.character(chosen)) chosen <- named_columns(problem, chosen, name)
  if (!is.null(chosen) && !(is.numeric(chosen) && all(chosen %in% seq_len(p)))) {
    stop_argument(chosen, name, paste("column names, or column numbers from 1 to", p))
  }
  unique(as.integer(chosen))
}

named_columns <- function(problem, chosen, name) {
  terms <- attr(problem$model$terms, "term.labels")[problem$assign]
  found <- lapply(chosen, function(one) union(which(problem$names == one), which(terms == one)))
  if (any(lengths(found) == 0L)) {
    stop_tauline(
      "argument", "`", name, "` names ", listed(chosen[lengths(found) == 0L]),
      ", but the columns are ", listed(problem$names), "."
    )
  }
  unlist(found)
}

#' @return A dense matrix: the intercept's column, if the problem has one, and then `columns`.
#' @noRd
chosen_design <- function(problem, columns, x = problem$x) {
  chosen <- unname(as.matrix(x[, columns, drop = FALSE]))
  if (problem$intercept) cbind(1, chosen) else chosen
}

summed_loss <- function(problem, residuals, weights = problem$weights) {
  power <- if (problem$loss == "expectile") 2 else 1
  sum(times(expectile_weights(residuals, problem$tau) * abs(residuals)^power, weights))
}

#' The exact, unpenalised fit on some columns
#' @return A list: `coefficients` (of `chosen_design()`, 0 if aliased), `residuals` and `loss`.
#' @noRd
refit_columns <- function(problem, columns) {
  x <- chosen_design(problem, columns)
  y <- problem$y
  expectile <- problem$loss == "expectile"
  if (ncol(x) == 0L) {
    return(list(coefficients = numeric(), residuals = y, loss = summed_loss(problem, y)))
  }
  found <- (if (expectile) native_expectiles else native_fit)(x, y, problem$tau, problem$weights)
  coefficients <- c(found$coefficients)
  coefficients[is.na(coefficients)] <- 0
  list(coefficients = coefficients, residuals = c(found$residuals), loss = found$loss)
}

#' The predictors of new rows
#' @param newx Matrix or data frame; `NULL` for the rows of the fit.
#' @return A list: `x`, with the problem's columns, `offset` and the names of the `rows`.
#' @noRd
new_features <- function(problem, newx) {
  if (is.null(newx)) {
    rows <- problem$rows %||% rownames(problem$x)
    return(list(x = problem$x, offset = problem$offset, rows = rows))
  }
  if (is.null(problem$model)) {
    x <- matching_columns(problem, newx)
    return(list(x = x, rows = rownames(x)))
  }
  design <- new_design.tauline_fit(problem$model, newx)
  x <- if (problem$intercept) design$x[, -1L, drop = FALSE] else design$x
  list(x = x, offset = design$offset, rows = row_labels(design$frame))
}

matching_columns <- function(problem, newx) {
  p <- length(problem$names)
  if (is.null(dim(newx)) && is.atomic(newx) && p > 1L) newx <- t(newx)
  if (problem$named && !is.null(colnames(newx)) && !identical(colnames(newx), problem$names)) {
    absent <- setdiff(problem$names, colnames(newx))
    if (length(absent) > 0L) {
      stop_tauline("newdata", "`newx` lacks the columns ", listed(absent), ".")
    }
    newx <- newx[, problem$names, drop = FALSE]
  }
  newx <- check_features(newx, "newx")
  if (ncol(newx) != p) {
    stop_tauline("newdata", "`newx` must have the fit's ", p, " columns, not ", ncol(newx), ".")
  }
  newx
}
