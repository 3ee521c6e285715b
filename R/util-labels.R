# Numbers as people read them.

#' @param probs Numeric vector.
#' @param digits Integer: the fewest significant digits.
#' @return Character vector, with as many digits as tell the numbers apart.
#' @noRd
percent_labels <- function(probs, digits = 7L) {
  for (digits in digits:17L) {
    labels <- sprintf("%.*g%%", digits, 100 * probs)
    if (!anyDuplicated(labels) || sum(duplicated(labels)) == sum(duplicated(probs))) break
  }
  labels
}

distinct_numbers <- function(x) {
  for (digits in 3:17) {
    text <- formatC(x, digits, 1L, format = "fg")
    if (!anyDuplicated(text)) break
  }
  text
}

# Without the zeros that pad a level to the width of others: "tau= 0.50" becomes "tau= 0.5".
unpadded <- function(labels) sub("([.][0-9]*[1-9])0+$|[.]0+$", "\\1", labels)
