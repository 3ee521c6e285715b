# A second check on the default's kernel. A far-out row that disagrees with the others can hold the
# fit where they would not put it, and another sample may well lack such a row. So the errors are
# widened until the fit without any one of them lies within about two of them.

influence_tuning <- list(
  rows = 3L, # how many rows are left out in turn, at most
  leverage = 0.1, # their least leverage...
  remoteness = 30, # ...and the least multiple of the mean leverage
  errors = 2 # how many standard errors the fit may move
)

#' @inheritParams adaptive_level
#' @param bread Matrix: the whitened bread so far.
#' @return The bread.
#' @noRd
influence_bread <- function(design, norms, level, bread) {
  usual <- ncol(bread) / design$size
  least <- sqrt(max(influence_tuning$leverage, influence_tuning$remoteness * usual))
  roots <- times(norms, design$multipliers)
  if (max(roots) < least) {
    return(bread)
  }
  far <- which(roots >= least & roots < 1 - 1e-9)
  far <- far[order(-signif(roots[far], 8L), abs(level$residuals[far]))]
  for (row in utils::head(far, influence_tuning$rows)) {
    move <- move_without(design, level, row)
    scores <- c(invert_hessian(bread, symmetric = FALSE)$bread %*% move)
    size <- sqrt(sum(scores^2))
    excess <- size / influence_tuning$errors - 1
    if (isTRUE(excess > 0)) bread <- bread + excess * tcrossprod(bread %*% scores, scores) / size^2
  }
  bread
}

#' @return How far the fit moves without one copy of a row, as `pulled_moves()` measures it.
#' @noRd
move_without <- function(design, level, row) {
  design$mass <- design$mass %||% rep(1, length(level$residuals))
  design$mass[row] <- design$mass[row] * (1 - 1 / (design$counts[row] %||% 1))
  c(pulled_moves(design, level, matrix(0, ncol(design$basis), 1L)))
}
