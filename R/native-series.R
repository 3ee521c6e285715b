# Time series. Each needs finite data.

#' The Fourier transform of a series by quantile regression
#' @return Complex matrix, frequencies by levels: `n (A - iB) / 2` for the slopes A and B of the
#'   cosine and sine, and `n A` at the frequency 1/2.
#' @noRd
native_harmonics <- function(y, tau) {
  order <- order(y)
  args <- list(sorted = y[order], order = order, tau = tau)
  found <- checked(.Call(ffi_harmonics, args, runtime()))
  n <- length(y)
  (found$cosine - 1i * found$sine) * ifelse(2 * seq_len(n %/% 2L) == n, n, n / 2)
}

#' The recursion `q[t] = x[t, ] %*% b + r * q[t - 1]` with the least loss
#' @param first Number: the quantile before the first row.
#' @return A list: the `coefficients` b and r; each `persistence` r that was tried, and its `loss`.
#' @noRd
native_caviar <- function(x, y, tau, first, weights = NULL) {
  args <- list(x = x, y = y, tau = tau, first = first, weights = weights)
  checked(.Call(ffi_caviar, args, runtime()))
}
