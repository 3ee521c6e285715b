# What fits saved by 0.2.0 hold in place of hashes and of the values of their groups.

# Their `checksum` has each column's sum of squares and 32 evenly spread values.
has_old_checksum <- function(fit, frame) {
  then <- fit[["checksum"]]
  both <- seq_len(min(length(then), length(frame)))
  now <- lapply(unname(.subset(frame, both)), function(x) {
    x <- if (is.character(x)) match(x, x) else as_numbers(x)
    c(crossprod(x), x[seq.int(1, length(x), length.out = min(length(x), 32L))])
  })
  is.null(then) || isTRUE(all.equal(then[both], now, tolerance = 1e-10))
}

#' @return The attribute `values` of the fit's effect `label`, from its frame or else its labels.
#' @noRd
old_group_values <- function(fit, label) {
  groups <- fit[["groups"]][[label]]
  variables <- vapply(fit[["effect_terms"]][[label]], frame_label, "")
  if (is.null(fit[["model"]])) {
    return(list(levels(groups)))
  }
  lapply(.subset(fit[["model"]], variables), `[`, match(seq_len(nlevels(groups)), unclass(groups)))
}
