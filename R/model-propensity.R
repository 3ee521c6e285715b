# Propensity scores: the logit, the weights that it gives, and how well they do.

#' The weighted logit of `chosen` on the rows' columns, by Newton's method
#'
#' Where the columns separate the groups there is no maximum, and the scores go to 0 and 1.
#' @param chosen Logical vector.
#' @param start `NULL`, or coefficients to set out from.
#' @return A list: the coefficients, `logit`; each row's `score` and one less that, `rest`; and
#'   `first_step`, which takes the derivatives of the logarithms of some weights in the linear
#'   predictor, and gives the function that `subpopulation()` needs.
#' @noRd
propensity <- function(rows, chosen, start = NULL) {
  x <- rows$x
  basis <- white_basis(rows)
  sign <- 2 * chosen - 1
  at <- function(logit) native_logit_point(x, sign, rows$shares, logit)
  solved <- function(totals) basis %*% inverse %*% crossprod(basis, totals)
  now <- at(start %||% numeric(ncol(x)))
  for (iteration in seq_len(100L)) {
    inverse <- invert_hessian(rows_gram(x, now$curvature, basis))$bread
    step <- c(solved(now$gradient))
    if (sum(now$gradient * step) < 1e-18) break
    for (halving in 0:30) {
      tried <- at(now$logit + step / 2^halving)
      if (tried$loss <= now$loss * (1 + 1e-12)) break
    }
    now <- tried
  }
  first_step <- function(slope) {
    function(factors, values, by) {
      pulls <- rows$shares * slope * factors * x
      totals <- do.call(cbind, lapply(as_blocks(values), function(v) crossprod(pulls, v))) %*% by
      list(scale = sign / (1 + 1 / now$odds), x = x, by = solved(totals))
    }
  }
  odds <- now$odds
  odds[!chosen] <- 1 / odds[!chosen]
  list(logit = now$logit, score = 1 / (1 + odds), rest = odds / (1 + odds), first_step = first_step)
}

# The combinations of the rows' columns that are orthonormal under their shares.
white_basis <- function(rows) {
  white <- native_whitening(rows$x, rows$shares, seq_len(ncol(rows$x)))
  white$transform[, !white$aliased, drop = FALSE]
}

#' Weights that give the rows on both sides of `chosen` the same covariates
#' @param on String: "all" for those of all the rows, or "treated" for those of the chosen.
#' @return A `propensity()` with the weights as `factors`, and their `first_step` function.
#' @noRd
balancing <- function(rows, chosen, on, start = NULL) {
  found <- propensity(rows, chosen, start)
  factors <- chosen / found$score + (!chosen) / found$rest
  found$factors <- if (on == "all") factors else factors * found$score
  found$first_step <- found$first_step((if (on == "all") found$score else 1) - chosen)
  found
}

#' Stop unless the rows that are described have counterparts on both sides
#'
#' A row has none if a sample of rows like it would have under a tenth of a row on the other side.
#' Leaving out a share of such rows moves any level by up to that share, which must be less than
#' half the standard error at the median.
#' @param found Result of `balancing()`.
#' @param split A `two_values()`.
#' @param remedy String: the end of the message.
#' @noRd
check_overlap <- function(rows, chosen, found, on, split, remedy) {
  target <- subpopulation(rows, chosen | on == "all")
  chance <- if (on == "all") pmin.int(found$score, found$rest) else found$rest
  alone <- chance < 0.1 * sum(rows$shares * rows$single) & target$shares > 0
  if (sum(target$shares[alone]) > 0.25 / sqrt(target$size)) {
    stop_tauline(
      "overlap", "There is no overlap: for ", sum(alone), " of the ", length(alone), " rows, the ",
      "covariates all but decide ", listed(split$label), ", so no rows are there to compare them ",
      "with. Leave them out with `subset`, or drop the covariates that decide it", remedy, "."
    )
  }
}

#' @return A list: the `propensity` scores and their `logit`; the `balance` of each column, as its
#'   standardised difference between the two sides before and after weighting; and `notes` on both.
#' @noRd
overlap_report <- function(rows, chosen, found, split) {
  sides <- function(factors) {
    lapply(list(!chosen, chosen), function(side) subpopulation(rows, factors * side))
  }
  raw <- sides(1)
  weighted <- sides(found$factors)
  x <- rows$x # its first column is the intercept's
  means <- function(sides) lapply(sides, function(side) column_totals(x, side$shares)[-1L])
  variance <- Map(raw, means(raw), f = function(side, mean) {
    centring <- rbind(-mean, diag(1, length(mean)))
    if (length(mean) > 0L) diag(rows_gram(x, side$shares, centring)) else numeric()
  })
  deviation <- sqrt(Reduce(`+`, variance) / 2)
  deviation[deviation <= 1e-10 * abs(means(raw)[[1L]])] <- NA # a constant varies only by rounding
  gap <- function(sides) -Reduce(`-`, means(sides)) / deviation
  term <- as.character(colnames(x)[-1L])
  balance <- data.frame(term, before = gap(raw), after = gap(weighted))
  labels <- split_labels(split)
  overlap <- Map(weighted, list(!chosen, chosen), labels, f = function(side, own, name) {
    sprintf(
      "where %s they run from %.2g to %.2g, and %.0f rows count as %.0f, the heaviest with %.2f%%",
      name, min(found$score[own]), max(found$score[own]),
      sum(times(own, rows$repeats)), side$size, 100 * max(side$single)
    )
  })
  worst <- function(gaps) {
    j <- which.max(abs(gaps))
    sprintf("%.2f (%s)", abs(gaps[j]), listed(balance$term[j]))
  }
  notes <- c(
    paste0("Overlap of the propensity scores: ", paste(overlap, collapse = "; "), "."),
    paste0(
      "Balance: the largest standardised difference is ", worst(balance$before),
      " before weighting and ", worst(balance$after), " after.",
      if (any(abs(balance$after) > 0.25, na.rm = TRUE)) {
        " Above 0.25 the groups still differ: add squares or interactions, or narrow the sample."
      }
    )
  )
  if (!any(is.finite(balance$after))) notes <- NULL
  list(propensity = found$score, logit = found$logit, balance = balance, notes = notes)
}
