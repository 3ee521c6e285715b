# Fourier transforms, and smoothing over frequencies.

#' The sums of `x[t, ] exp(-2 pi i k t / n)` for k from 1 to n / 2
#'
#' fft() takes time in proportion to the largest prime factor of n, so awkward lengths go through
#' Bluestein's convolution.
#' @noRd
fourier_transform <- function(x) {
  n <- nrow(x)
  k <- seq_len(n %/% 2L)
  x <- x[c(n, seq_len(n - 1L)), , drop = FALSE] + 0
  if (nextn(n) == n) {
    return(mvfft(x)[k + 1L, , drop = FALSE])
  }
  size <- nextn(2L * n)
  chirp <- exp(-1i * pi * ((seq_len(n) - 1)^2 %% (2 * n)) / n)
  kernel <- fft(Conj(c(chirp, numeric(size - 2L * n + 1L), rev(chirp[-1L]))))
  product <- mvfft(rbind(x * chirp, matrix(0, size - n, ncol(x)))) * kernel
  mvfft(product, inverse = TRUE)[k + 1L, , drop = FALSE] * chirp[k + 1L] / size
}

span_weights <- function(span) 1 - (-span:span / (span + 1))^2

#' Weighted means around the circle of frequencies, without frequency zero
#' @param values Matrix with a row for each of the frequencies up to 1/2.
#' @param mirror 1, or -1 if they change sign at negative frequencies.
#' @noRd
smoothed_ordinates <- function(values, n, span, mirror = 1) {
  k <- (1L - span):(n %/% 2L + span) %% n
  padded <- rbind(0, values)[pmin(k, n - k) + 1L, , drop = FALSE] * ifelse(2 * k > n, mirror, 1)
  sums <- stats::filter(cbind(k > 0L, padded), span_weights(span))
  sums <- matrix(sums, length(k))[span + seq_len(nrow(values)), , drop = FALSE]
  sums[, -1L, drop = FALSE] / sums[, 1L]
}

#' The relative variance of those means. Near 0 and 1/2 the same ordinate enters twice.
#' @noRd
smoothing_variance <- function(n, span) {
  weights <- span_weights(span)
  variance <- rep(sum(weights^2) / sum(weights)^2, n %/% 2L)
  edges <- which(pmin(seq_along(variance), n / 2 - seq_along(variance)) <= span)
  variance[edges] <- vapply(edges, FUN.VALUE = 0, function(centre) {
    k <- (centre + -span:span) %% n
    own <- weights * (k > 0L)
    sum(own^2, own * own[match(n - k, k)], na.rm = TRUE) / sum(own)^2
  })
  variance
}
