# Random effects. src/model/mixed.h has the definitions.

#' Integrate each group's likelihood over its effects
#' @param residuals,loadings Double vector and n x q matrix, in units of the Laplace scale.
#' @param rows List: the rows' positive `weights`, and the `start` of each group followed by n + 1.
#' @param rule List: the matrix of `nodes` and their `log_weights`.
#' @param posterior List: `mean` and `root`, with a column for each group, which place the nodes.
#' @return A list: each group's `log_likelihood`, the rows' `score`, and the new `mean` and `root`.
#' @noRd
native_mixed_integrate <- function(residuals, loadings, tau, rows, rule, posterior) {
  checked(.Call(ffi_mixed_integrate, c(
    list(residuals = residuals, loadings = loadings, tau = tau), rows[c("weights", "start")], rule,
    posterior[c("mean", "root")]
  ), runtime()))
}
