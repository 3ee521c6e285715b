# Reading calls and formulas.

is_call_to <- function(expression, names) {
  is.call(expression) && is.symbol(expression[[1L]]) &&
    any(as.character(expression[[1L]]) == names)
}

# Formulas and terms have `[` methods of their own, so their class goes first.
call_arguments <- function(call) unname(as.list(unclass(call))[-1L])

# Without a prefix of R's own packages, so that `dplyr::lag()` is not taken for `lag()`.
call_name <- function(expression) called_name(expression, "^(stats|base)::")

# Without the prefix of any package.
called_name <- function(expression, prefix = "^[[:alnum:].]+::") {
  if (!is.call(expression)) {
    return("")
  }
  head <- expression[[1L]]
  if (is.symbol(head)) as.character(head) else sub(prefix, "", deparse1(head))
}

#' Complete the names that are abbreviated, as R does for a function's own arguments
#' @param arguments List.
#' @param known Character vector: the full names.
#' @noRd
spelt_out <- function(arguments, known) {
  found <- pmatch(names(arguments), known)
  if (any(!is.na(found))) names(arguments)[!is.na(found)] <- known[found[!is.na(found)]]
  arguments
}

#' What a generic of `(x, ...)` dispatches on: a formula wherever it was given, or else `x`
#' @noRd
formula_or_first <- function(x, ...) {
  if ("formula" %in% ...names() || (!missing(x) && is_string(x))) y ~ x else if (!missing(x)) x
}

#' A method's matched call, as the user typed it
#' @param name String: the generic.
#' @noRd
generic_call <- function(call, name) {
  call[[1L]] <- as.name(name)
  call
}
