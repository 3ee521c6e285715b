# Where the data cannot give an error or an interval, and how to say so. A finding is a list:
#   note         a sentence for the summary, in which "{terms}" stands for those that it withholds
#   withholds    NULL, "errors", or "intervals" as well
#   always       flag: does it also withhold from a method that the user has named?
#   directions   NULL for all estimates; or whitened columns, and then only the linear functions
#   share        ...that have more than this share of their squared length there
#   least        NULL; or errors below this, for each unit of that length, are withheld too
#   percentile   flag: should the intervals come from resampling?
#   map          optional: from the coordinates of `directions` to the terms, if not the influence's

new_finding <- function(note, withholds = NULL, always = FALSE, directions = NULL, share = 0,
                        least = NULL, percentile = FALSE) {
  list(list(
    note = note, withholds = withholds, always = always, directions = directions, share = share,
    least = least, percentile = percentile
  ))
}

#' Which linear functions of an influence's parameters a finding concerns
#' @param x Matrix with a row for each function.
#' @param map That of the influence, or `NULL` if the errors have another source.
#' @param se Double vector: their standard errors.
#' @param strict Flag: is the method the default?
#' @noRd
is_concerned <- function(finding, x, map, se, strict) {
  binds <- (strict || finding$always) && !is.null(finding$withholds %||% finding$directions)
  if (is.null(finding$directions) || is.null(map)) {
    return(rep(binds && is.null(finding$directions), length(se)))
  }
  whole <- rows_norms(x, map)
  inside <- rows_norms(x, map %*% finding$directions)^2 > finding$share * whole^2
  too_small <- se < whole * (finding$least %||% 0) * if (strict) 1 else 1e-5
  (binds & inside | too_small) %in% TRUE
}

#' @param flat Matrix: the directions in which no residual tells of the density, as for a factor
#'   level with one row.
#' @noRd
flat_finding <- function(flat) {
  if (length(flat) == 0L) {
    return(list())
  }
  note <- "No standard error for {terms}: too few rows lie near the fit to tell how it would vary."
  new_finding(note, "intervals", TRUE, flat, 1e-10)
}

#' Mass points and thin tails of one level
#' @param design A `whitened_rows()`. For healthy data only its sizes are read.
#' @param level A `check_level()`.
#' @param heap Number: the largest share of the kernel that one value of the response holds.
#' @param rank Number: the parameters, if they are more than the design's columns.
#' @noRd
level_findings <- function(design, level, heap = 0, rank = length(design$columns),
                           zeros = which(level$residuals == 0)) {
  if (length(zeros) == length(level$residuals)) {
    return(perfect_finding())
  }
  tied <- sum(design$counts[zeros] %||% length(zeros))
  ties <- if (tied >= rank + least_ties - 1L) find_mass_point(design, level, zeros, tied, rank)
  if (!is.null(ties)) {
    return(ties)
  }
  tail <- tail_finding(level$tau, design$n, rank, level$residuals)
  c(tail, if (heap >= bread_settings$percentile_heap) heap_finding())
}

perfect_finding <- function() {
  note <- "Every row is tied with the fit, so nothing shows how it would vary."
  new_finding(note, "intervals", TRUE)
}

#' A smooth loss leaves no exact zeros. The residuals of its perfect fit differ only by rounding.
#' @noRd
rounding_findings <- function(fit) {
  residuals <- .subset2(fit, "residuals")
  fitted <- .subset2(fit, "fitted.values")
  n <- NROW(residuals)
  within_rounding <- function(rows, size_of) {
    isTRUE(max(residuals[rows]) - min(residuals[rows]) <= 3e-14 * size_of(abs(fitted[rows])))
  }
  is_perfect <- is.double(residuals) && n > 1L && length(fitted) == length(residuals) &&
    within_rounding(seq_len(min(n, 20L)), max) && within_rounding(seq_len(n), median)
  if (is_perfect) perfect_finding()
}

least_ties <- 5L

find_mass_point <- function(design, level, zeros, tied, rank) {
  rows <- sprintf("%.0f of %.0f rows", tied, design$n)
  variance <- level$tau * (1 - level$tau)
  if (is_sparse(design$x) || rank != length(design$columns)) {
    is_mass <- tied - rank > 3 * sqrt(variance * design$n) && has_ties(design, level, zeros, rank)
    return(if (is_mass) mass_point_finding(rows))
  }
  found <- native_tied_directions(design, level)
  if (ncol(found$directions) > 0L) {
    mass_point_finding(rows, found$directions, 0.05 * sqrt(variance) * found$sparsity)
  }
}

#' @param rows String: which rows are tied.
#' @noRd
mass_point_finding <- function(rows, directions = NULL, least = NULL) {
  note <- paste(
    rows, "are tied with the fit, so this quantile sits on a mass point, where estimates jump",
    "rather than vary smoothly. For rounded values see dither(), and for counts rq_counts()."
  )
  new_finding(note, "errors", FALSE, directions, 0.95, least, TRUE)
}

# Repeats of the rows that any fit passes through are no ties. Rows that differ are, if they are
# more than the fit has parameters, or if they share responses.
has_ties <- function(design, level, zeros, rank) {
  y <- level$response[zeros]
  key <- rows_product(design$x, sin(seq_len(column_count(design$x))))[zeros]
  rows <- length(unique(complex(real = y, imaginary = key + (level$group[zeros] %||% 0))))
  rows - min(rank, length(unique(y))) >= least_ties
}

heap_finding <- function() {
  new_finding("Many rows near the fit are tied at one value of the response.", percentile = TRUE)
}

is_thin_tail <- function(tau, n, rank) n * pmin.int(tau, 1 - tau) < max(5, 2 * rank)

#' @param n,rank Numbers: the rows, with their repeats, and the parameters.
#' @param residuals Double vector; only their range is read.
#' @noRd
tail_finding <- function(tau, n, rank, residuals) {
  if (!is_thin_tail(tau, n, rank)) {
    return(list())
  }
  expected <- n * min(tau, 1 - tau)
  side <- if (tau < 0.5) "below" else "above"
  beyond <- if (tau < 0.5) min(residuals) < 0 else max(residuals) > 0
  if (!beyond || expected < 1) {
    return(new_finding(withholds = "intervals", paste0(
      "The tail is too thin for standard errors: ",
      if (beyond) "less than one row should lie " else "no row lies ", side, " the fit. ",
      "Use a level nearer 0.5, fewer terms or more data."
    )))
  }
  new_finding(paste0(
    "The tail is thin: about ", round(expected), " of the rows should lie ", side, " the fit, for ",
    rank, ngettext(rank, " parameter", " parameters"), ". The standard errors are rough."
  ))
}

#' The findings of level k, for errors that come from no influence
#' @noRd
fit_findings <- function(fit, k, dependence) {
  residuals <- traits(fit)$residuals
  b <- coef_by_level(fit)[, k]
  if (is.null(residuals) || all(is.na(b))) {
    return(list())
  }
  residuals <- residuals(fit, k)
  told <- which(!is.na(residuals))
  rank <- rep_len(fit_rank(fit), k)[k]
  tau <- fit[["tau"]][k]
  if (!dependence$counts && sum(residuals[told] == 0) < min(rank + least_ties - 1L, length(told))) {
    return(tail_finding(tau, length(told), rank, residuals[told]))
  }
  used <- fit_design(fit)
  x <- some_rows(used$x, told)
  design <- whitened_rows(x, !is.na(b), used$weights[told], dependence)
  level <- check_level(residuals[told], as.matrix(used$y)[told, 1L], tau)
  level_findings(design, c(level, list(group = unclass(used$groups[[1L]])[told])), rank = rank)
}
