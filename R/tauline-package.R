#' tauline: exact and fast quantile regression
#'
#' Quantile regression with the interface of quantreg. Start with [rq()] or `vignette("tauline")`;
#' `vignette("from-quantreg")` lists what differs.
#'
#' @section Options:
#' * `tauline.threads`: the number of threads, a whole number. The default is half the cores, but
#'   at least 2; and no more than the process's CPU affinity, its container's quota or
#'   `OMP_THREAD_LIMIT` allow, which may be 1. Results are the same at any count.
#' * `tauline.progress`: `TRUE` shows progress for work that takes more than a few seconds. The
#'   default is `TRUE` in interactive use.
#' * `tauline.kernels`: the widest vector instructions to use: `"base"`, `"avx2"` or `"avx512"`.
#'   The default is the widest that the processor has. Sums differ in their last digits between
#'   them.
#'
#' @useDynLib tauline, .registration = TRUE
#' @import stats
#' @keywords internal
"_PACKAGE"
