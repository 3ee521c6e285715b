# Progress of long work: one line on the console, rewritten in place and erased at the end.

progress_wanted <- function() isTRUE(getOption("tauline.progress", interactive()))

#' @param share Number: the share done, negative if unknown. `NULL` erases the line.
#' @param label String: what is being done.
#' @noRd
show_progress <- function(share, label = "working") {
  text <- if (!is.null(share)) {
    paste0("tauline: ", label, if (share >= 0) sprintf(", %.0f%% done", 100 * share) else " ...")
  }
  message(sprintf("\r%-60s\r", text %||% ""), appendLF = FALSE)
}

#' `lapply()` that shows progress once it has run for two seconds
#' @param x Vector or list.
#' @param f Function of one element.
#' @param label String: what is being done.
#' @return A list.
#' @noRd
lapply_with_progress <- function(x, f, label = "working") {
  if (!progress_wanted()) {
    return(lapply(x, f))
  }
  first_report <- next_report <- Sys.time() + 2
  on.exit(if (next_report > first_report) show_progress(NULL))
  done <- 0L
  lapply(x, function(element) {
    if (Sys.time() > next_report) {
      show_progress(done / length(x), label)
      next_report <<- Sys.time() + 0.5
    }
    done <<- done + 1L
    f(element)
  })
}

#' @param f Function of one level that gives `size` numbers.
#' @return A `size` x m matrix.
#' @noRd
over_levels <- function(tau, size, f) {
  matrix(unlist(lapply_with_progress(tau, f, "fitting"), use.names = FALSE), size, length(tau))
}

#' @return A list of runs of at most `size` of the numbers from 1 to `count`.
#' @noRd
in_batches <- function(count, size) {
  unname(split(seq_len(count), (seq_len(count) - 1L) %/% max(size, 1L)))
}
