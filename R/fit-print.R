# The first and last lines of a printed fit.

print_call <- function(x) {
  cat("Call:\n", paste(deparse(x[["call"]], nlines = 20L), collapse = "\n"), "\n\n", sep = "")
}

print_degrees <- function(x) {
  counts <- format(c(nobs(x), df.residual(x)), scientific = FALSE, trim = TRUE)
  cat("\nDegrees of freedom:", counts[1L], "total;", counts[2L], "residual\n")
  invisible(x)
}
