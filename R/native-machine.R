# What this process may use of the machine, which a scheduler or a container may have limited.

# Half the cores, since two threads of one core share its vector units.
default_threads <- function() {
  usual <- if (nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_"))) 2L else .Call(ffi_core_count) %/% 2L
  asked <- strtoi(Sys.getenv("OMP_THREAD_LIMIT"), 10L)
  allowed <- c(.Call(ffi_allowed_cores), ceiling(cpu_quota()), asked[isTRUE(asked > 0L)])
  as.integer(min(max(usual, 2L), allowed))
}

#' @param ... Passed to `control_files()`.
#' @return Number: the cores' worth of time that Linux's control groups allow; `Inf` for no limit.
#' @noRd
cpu_quota <- function(...) {
  shares <- c(
    vapply(control_files("", "cpu.max", ...), function(words) words[1L] / words[2L], 0),
    unlist(control_files("cpu", "cpu.cfs_quota_us", ...)) /
      unlist(control_files("cpu", "cpu.cfs_period_us", ...))
  )
  min(shares[which(shares > 0)], Inf)
}

#' @return Number: the bytes of memory that this process may fill.
#' @noRd
available_memory <- function(...) {
  limits <- c(
    control_files("", "memory.max", ...), control_files("memory", "memory.limit_in_bytes", ...)
  )
  min(checked(.Call(ffi_installed_memory, list(), runtime()))$bytes, unlist(limits), na.rm = TRUE)
}

#' The numbers in a file of this process's control group, and in those of the groups above it
#' @param controller String: that of version 1, or "" for version 2.
#' @return A list of double vectors. The word "max" is `NA`.
#' @noRd
control_files <- function(controller, name, root = "/sys/fs/cgroup", own = "/proc/self/cgroup") {
  lines <- if (file.exists(own)) readLines(own, warn = FALSE)
  start <- sprintf("^[0-9]+:(.*,)?%s(,[^:]*)?:/", controller)
  steps <- unlist(strsplit(sub(start, "", grep(start, lines, value = TRUE)), "/", fixed = TRUE))
  files <- file.path(Reduce(file.path, steps, file.path(root, controller), accumulate = TRUE), name)
  lapply(files[file.access(files, 4L) == 0L], scan, na.strings = "max", quiet = TRUE)
}
