# The first and last lines of a printed fit.

print_call <- function(x) {
  cat("Call:\n", paste(deparse(x[["call"]], nlines = 20L), collapse = "\n"), "\n\n", sep = "")
}

# The rows less the free parameters, however the rows depend on each other.
residual_df <- function(fit) repeated_rows(fit) - max(fit_rank(migrated(fit)))

print_degrees <- function(x) {
  counts <- format(c(nobs(x), residual_df(x)), scientific = FALSE, trim = TRUE)
  cat("\nDegrees of freedom:", counts[1L], "total;", counts[2L], "residual\n")
  invisible(x)
}
