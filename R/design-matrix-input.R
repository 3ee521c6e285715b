# A design and a response that the user gives as a matrix and a vector.

#' @return A double matrix with at least one row and one column.
#' @noRd
check_design_matrix <- function(x, name = "x") {
  if (!is.matrix(x) || !is.double(x) || is.object(x)) x <- as_double_matrix(x, name)
  if (length(x) == 0L) stop_tauline("data", "`", name, "` has no rows or no columns.")
  x
}

as_double_matrix <- function(x, name) {
  if (is.data.frame(x)) {
    x <- list2DF(lapply(x, plain_column))
    text <- !vapply(x, function(column) is.numeric(column) || is.logical(column), NA)
    if (any(text)) {
      stop_tauline(
        "data", "`", name, "` must be numeric, but ", listed(names(x)[text]), " is not. ",
        "Use a formula, or `model.matrix()`."
      )
    }
  }
  if (isS4(x) || is.data.frame(x)) x <- as.matrix(x)
  x <- plain_column(x)
  if (!(is.numeric(x) || is.logical(x)) || length(dim(x)) > 2L) {
    stop_argument(x, name, "a numeric matrix")
  }
  matrix(as_numbers(x), NROW(x), NCOL(x), dimnames = if (is.matrix(x)) dimnames(x))
}

#' @return `n` doubles.
#' @noRd
check_response_vector <- function(y, n) {
  if (is.double(y) && length(y) == n && bare_numbers(list(y))) {
    return(y)
  }
  if (is.data.frame(y) && length(y) == 1L) y <- y[[1L]]
  y <- plain_column(y)
  if (!any(is.double(y), is.numeric(y), is.logical(y)) || length(y) != n) {
    stop_argument(y, "y", paste("a numeric vector of", n, "values, one for each row of `x`"))
  }
  as_numbers(y)
}

#' @param arguments Named list of vectors and matrices, one of which is not finite.
#' @noRd
stop_not_finite_entry <- function(arguments) {
  for (name in names(arguments)) {
    values <- arguments[[name]]
    bad <- which(!is.finite(values))[1L]
    if (is.na(bad)) next
    stop_tauline(
      "not_finite", "`", name, "` must be finite, but `", name, "[",
      toString(arrayInd(bad, dim(values) %||% length(values))), "]` is ", values[bad],
      ". Remove that row, or use a formula and `na.action`."
    )
  }
}

#' The `x` and `y` of a matrix fitter
#' @return A list of the two, as finite doubles.
#' @noRd
check_matrices <- function(x, y) {
  x <- check_design_matrix(x)
  y <- check_response_vector(y, nrow(x))
  if (!all_finite(x, y)) stop_not_finite_entry(list(x = x, y = y))
  list(x = x, y = y)
}
