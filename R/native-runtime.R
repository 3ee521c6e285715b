# What every call into C shares: the options it runs under, and the wording of its outcomes.

instruction_sets <- c("base", "avx2", "avx512")
option_symbols <- alist(tauline.threads, tauline.kernels, tauline.progress)
machine <- new.env(parent = emptyenv())

#' The second argument of every `.Call`
#' @return A list: `threads`, `isa` (the widest instruction set allowed) and `progress`.
#' @noRd
runtime <- function() {
  # A small fit takes less time than reading and checking the options in R.
  changed <- .Call(ffi_changed_options, option_symbols, machine$options)
  if (!is.null(changed)) {
    machine$runtime <- checked_runtime(changed[[1L]], changed[[2L]])
    machine$options <- changed
  }
  machine$runtime
}

checked_runtime <- function(threads, kernels) {
  kernels <- check_choice(kernels %||% "avx512", instruction_sets, "options(tauline.kernels)")
  list(
    threads = check_count(threads %||% default_threads(), name = "options(tauline.threads)"),
    isa = match(kernels, instruction_sets) - 1L,
    progress = if (progress_wanted()) show_progress
  )
}

# In the order of tl_status, after TL_OK.
failures <- c(
  memory = "There is not enough memory for this computation. Use fewer rows, columns or levels.",
  interrupted = "The computation was interrupted.",
  convergence = paste(
    "The solver reached its iteration limit before an optimum, so there is no result.",
    "Rescale or drop nearly collinear columns, or try another `method`."
  ),
  unbounded = "The problem has no minimum: the data do not identify this quantile.",
  infeasible = "The constraints are infeasible: no coefficients satisfy them all. Relax one.",
  rank = "The columns of the design are linearly dependent. Drop the redundant ones.",
  not_finite = "The data hold missing or infinite values. Remove or replace them.",
  numerical = paste(
    "The solver lost too much precision to certify an optimum, so there is no result.",
    "Centre and rescale the data, or drop nearly collinear columns."
  )
)

#' Stop with class `tauline_error_<failure>` unless a `.Call` succeeded
#' @param result List with the integer `status`.
#' @return `result`.
#' @noRd
checked <- function(result) {
  status <- result$status
  if (status != 0L) stop_tauline(names(failures)[status], failures[[status]])
  result
}
