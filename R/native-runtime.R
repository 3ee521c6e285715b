# What every call into C shares: the options it runs under, and the wording of its outcomes.

instruction_sets <- c("base", "avx2", "avx512")
machine <- new.env(parent = emptyenv())

#' The second argument of every `.Call`
#' @return A list: `threads`, `isa` (the widest instruction set allowed) and `progress`.
#' @noRd
runtime <- function() {
  threads <- getOption("tauline.threads")
  kernels <- getOption("tauline.kernels")
  list(
    threads = if (is.null(threads)) {
      machine$threads %||% default_threads()
    } else {
      check_count(threads, name = "options(tauline.threads)")
    },
    isa = if (is.null(kernels)) {
      2L
    } else {
      match(check_choice(kernels, instruction_sets, "options(tauline.kernels)"), instruction_sets) - 1L
    },
    progress = if (progress_wanted()) show_progress
  )
}

default_threads <- function() {
  cores <- .Call(ffi_machine, list(), list(threads = 1L, isa = 0L))$cores
  under_check <- nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_"))
  machine$threads <- if (under_check) 2L else max(2L, cores %/% 2L)
}

#' @return String: the instruction set that the kernels run on.
#' @noRd
native_instruction_set <- function() {
  instruction_sets[.Call(ffi_machine, list(), runtime())$isa + 1L]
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
  infeasible = "The constraints are infeasible: no coefficients satisfy them all. Relax or drop one.",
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
