if (requireNamespace("testthat", quietly = TRUE)) {
  library(testthat)
  library(tauline)
  test_check("tauline")
}
