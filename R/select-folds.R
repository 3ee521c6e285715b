# Which rows cross-validation holds out. Folds are a list: `id`, each row's fold from 1; the folds
# that are `scored`; the flag `forward`; and a `label`.

#' @param used Logical vector: the rows that have weight. Every fold gets some.
#' @param omitted The rows of the data that were left out, for which `foldid` may have labels.
#' @param nfolds `NULL` if the user did not give it.
#' @param clusters `NULL`, or a list of codes over the rows that have weight.
#' @noRd
new_folds <- function(used, omitted, nfolds, foldid, clusters, forward) {
  forward <- check_flag(forward)
  if (!is.null(foldid) && !is.null(clusters)) {
    stop_tauline("argument", "Give `foldid` or `cluster`, not both.")
  }
  if (length(clusters) > 1L) {
    stop_tauline("cluster", "Folds can follow only one way of clustering. Give it as `cluster`.")
  }
  id <- if (is.null(foldid)) {
    unit <- first_appearance(clusters[[1L]] %||% seq_len(sum(used)))
    replace(rep(1L, length(used)), used, drawn_folds(max(unit), nfolds, forward)[unit])
  } else {
    given_folds(without_omitted(foldid, omitted, length(used)), used)
  }
  scored <- (1L + forward):max(id)
  if (!is.null(nfolds) && check_count(nfolds) != length(scored)) {
    stop_tauline(
      "argument", "`nfolds` is ", nfolds, ", but `foldid` has ", length(scored), " folds to score."
    )
  }
  list(id = id, scored = scored, forward = forward, label = paste0(
    length(scored), "-fold cross-validation", if (!is.null(clusters)) " by cluster",
    if (forward) ", forward in time"
  ))
}

# Forward in time there is one more block, since the first is only fitted.
drawn_folds <- function(units, nfolds, forward) {
  if (units < 2L) stop_tauline("data", "Cross-validation needs two or more rows or clusters.")
  most <- units - forward
  nfolds <- check_count(nfolds %||% min(10L, most), 2L - forward, most, "nfolds")
  if (forward) {
    as.integer(ceiling(seq_len(units) * (nfolds + 1) / units))
  } else {
    sample(rep_len(seq_len(nfolds), units))
  }
}

given_folds <- function(foldid, used) {
  if (!is.atomic(foldid) || length(foldid) != length(used) || anyNA(foldid)) {
    wanted <- paste(length(used), "labels, one for each row and none missing")
    stop_argument(foldid, "foldid", wanted)
  }
  id <- match(foldid, sort(unique(foldid[used])), nomatch = 1L)
  if (max(id) < 2L) stop_tauline("argument", "`foldid` must have at least two different labels.")
  id
}

#' @return Logical vector: the rows from which fold k is predicted.
#' @noRd
training_rows <- function(folds, k) if (folds$forward) folds$id < k else folds$id != k

#' @param means Matrix with a row for each fold.
#' @param shares Double vector: the folds' shares of the weight.
#' @return The standard error of each column's weighted mean; `NA` from a single fold.
#' @noRd
fold_errors <- function(means, shares) {
  df <- if (length(shares) > 1L) length(shares) - 1 else NA
  sqrt(colSums(shares * sweep(means, 2L, colSums(shares * means))^2) / df)
}
