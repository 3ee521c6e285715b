#' What `rq.fit(x, y, tau)` returns, if it takes no conversion and nothing goes wrong
#' @return A "tauline_solution". Anything else has no class, and leaves the case to `fit_matrix()`.
#' @noRd
native_plain_solution <- function(x, y, tau) {
  .Call(ffi_plain_solution, list(x = x, y = y, tau = tau), runtime())
}
