# How bootstrap replicates are drawn. Every estimator's bootstrap takes its randomness from here.

boot_method <- function(kind, effect, label) list(kind = kind, effect = effect, label = label)

boot_methods <- list(
  xy = boot_method("replace", "weight", "pairs bootstrap"),
  pxy = boot_method("replace", "weight", "pairs bootstrap"),
  wxy = boot_method("exponential", "weight", "exponentially weighted bootstrap"),
  pwxy = boot_method("exponential", "weight", "exponentially weighted bootstrap"),
  jack = boot_method("subset", "weight", "delete-d jackknife"),
  BLB = boot_method("exponential", "weight", "little bootstrap"),
  pwy = boot_method("uniform", "pivot", "Parzen-Wei-Ying bootstrap"),
  wild = boot_method("uniform", "wild", "wild bootstrap"),
  mcmb = boot_method("replace", "none", "Markov chain marginal bootstrap"),
  cluster = boot_method("mammen", "gradient", "wild gradient bootstrap")
)
reweighting_methods <- c("xy", "pxy", "wxy", "pwxy", "jack")

#' @param bsmethod String: a name in `boot_methods`.
#' @param n Integer: the number of rows.
#' @param R Number of replicates.
#' @param mofn `NULL`, or how many units a replicate samples.
#' @param cluster `NULL`, or each row's code from 1: the units are then the clusters.
#' @param seed `NULL` for R's stream, or an integer for streams of the package's own.
#' @return A list: the entry of `boot_methods`; `units`; `unit`, each row's if clustered; `size`,
#'   the numbers in one draw; and `deflation`, which scales replicates to the estimate's spread.
#' @noRd
new_scheme <- function(bsmethod, n, R, mofn = NULL, cluster = NULL, seed = NULL) {
  units <- max(cluster %||% n)
  size <- draw_size(bsmethod, units, mofn)
  if (is.null(seed) && bsmethod %in% c("pwxy", "BLB", "mcmb")) seed <- new_seed()
  c(boot_methods[[bsmethod]], list(
    method = bsmethod, replicates = check_count(R), units = units, unit = cluster, size = size,
    deflation = sqrt(size / (if (bsmethod == "jack") units - size else units)), seed = seed,
    rounding = is.null(seed) && RNGkind()[3L] == "Rounding"
  ))
}

# One value from R's stream, from which any number of replicates can be drawn in parallel.
new_seed <- function() sample.int(.Machine$integer.max, 1L)

draw_size <- function(bsmethod, units, mofn) {
  whole <- is.null(mofn) || isTRUE(mofn == units)
  if (bsmethod == "jack") {
    usual <- max(units - ceiling(2 * sqrt(units)), ceiling(units / 2))
    return(check_count(if (whole) usual else mofn, upper = units - 1L, name = "mofn"))
  }
  if (whole) {
    return(units)
  }
  if (!bsmethod %in% c("xy", "pxy")) {
    stop_tauline(
      "argument", "`mofn` applies to the methods \"xy\", \"pxy\" and \"jack\", not \"", bsmethod,
      "\". Leave it out."
    )
  }
  check_count(if (is.numeric(mofn)) floor(mofn) else mofn, name = "mofn")
}

samples_units <- function(scheme) scheme$kind %in% c("replace", "subset")

scheme_label <- function(scheme) {
  paste0(
    scheme$label, if (scheme$size != scheme$units) paste0(", ", scheme$size, " of ", scheme$units),
    ", ", scheme$replicates, " draws"
  )
}

#' Give a scheme of exponential weights the draws that counts and lags call for
#'
#' A row that stands for c gets the mean of c unit exponentials. Consecutive times get moving sums
#' of lag + 1 gamma variables, which are unit exponentials with Bartlett's weights as correlations.
#' @noRd
with_row_draws <- function(scheme, fit, dependence) {
  lag <- dependence$lag
  if (is.null(lag) && (!dependence$counts || !is.null(scheme$unit))) {
    return(scheme)
  }
  if (scheme$kind != "exponential") {
    refuse_dependence(dependence, paste0("bsmethod = \"", scheme$method, "\""), c("lag", "counts"))
  }
  n <- scheme$units
  counts <- used_weights(fit)
  scheme$row_draws <- function(count) {
    if (is.null(lag)) {
      return(matrix(rgamma(n * count, counts, counts), n))
    }
    steps <- matrix(rgamma((n + lag) * count, 1 / (lag + 1)), n + lag)
    pmax(native_window_sums(steps, rep(1, n + lag), lag)[lag + seq_len(n), , drop = FALSE], 0)
  }
  scheme
}

#' @return A function that gives the rows' values in the next `count` draws, a column for each.
#' @noRd
scheme_sampler <- function(scheme) {
  if (!is.null(scheme$row_draws)) {
    return(scheme$row_draws)
  }
  drawn <- 0L
  function(count) {
    scheme$replicates <- count
    values <- native_draw(scheme, drawn)
    drawn <<- drawn + count
    if (samples_units(scheme)) {
      cells <- values + scheme$units * (col(values) - 1)
      values <- matrix(as.double(tabulate(cells, scheme$units * count)), scheme$units)
    }
    if (is.null(scheme$unit)) values else values[scheme$unit, , drop = FALSE]
  }
}

# The draws `U` -------------------------------------------------------------------------------

# Draws with more entries than this are not stored, but made again when they are asked for.
largest_stored_draws <- 1e6

#' Settle where a scheme's draws come from
#' @param U `NULL` for new draws, `TRUE` for new draws in a matrix, or the `U` of an earlier result.
#' @param n Integer: the number of rows.
#' @return A list: `scheme`; `given`, the draws if they have been made; `state`, that of R's stream
#'   if they are to be made again; and `U`, for the user.
#' @noRd
settle_draws <- function(scheme, U, n) {
  if (inherits(U, "tauline_draws")) {
    return(recorded_draws(scheme, U))
  }
  if (!is.null(U) && !isTRUE(U)) {
    return(given_draws(scheme, U, n))
  }
  if (isTRUE(U) || as.double(max(n, scheme$size)) * scheme$replicates <= largest_stored_draws) {
    given <- native_draw(scheme)
    return(list(scheme = scheme, given = given, U = draws_for_user(scheme, given)))
  }
  record <- list(scheme = scheme, state = if (is.null(scheme$seed)) stream_state())
  list(scheme = scheme, U = structure(record, class = "tauline_draws"))
}

# Samples are integers, and the multipliers of clusters are repeated for their rows.
draws_for_user <- function(scheme, draws) {
  if (samples_units(scheme)) {
    `storage.mode<-`(draws, "integer")
  } else if (is.null(scheme$unit)) {
    draws
  } else {
    draws[scheme$unit, , drop = FALSE]
  }
}

recorded_draws <- function(scheme, U) {
  same <- c("kind", "units", "unit")
  if (!identical(U$scheme[same], scheme[same])) {
    stop_tauline("argument", "`U` was drawn for other rows or another `bsmethod`. Leave it out.")
  }
  taken <- c("replicates", "size", "deflation", "seed", "rounding")
  scheme[taken] <- U$scheme[taken]
  list(scheme = scheme, state = U$state, U = U)
}

given_draws <- function(scheme, U, n) {
  given <- check_design_matrix(U, "U")
  if (samples_units(scheme)) {
    if (!isTRUE(all(given >= 1 & given <= scheme$units & given == floor(given)))) {
      stop_tauline("argument", "`U` must hold whole numbers from 1 to ", scheme$units, ".")
    }
    scheme <- new_scheme(scheme$method, n, ncol(given), nrow(given), scheme$unit)
    scheme$size <- nrow(given)
  } else {
    check_multipliers(given, n, scheme$kind)
    if (!is.null(scheme$unit)) given <- given[!duplicated(scheme$unit), , drop = FALSE]
    scheme$replicates <- ncol(given)
  }
  list(scheme = scheme, given = given, U = U)
}

check_multipliers <- function(U, n, kind) {
  allowed <- switch(kind,
    uniform = list(range = c(0, 1), words = "numbers from 0 to 1"),
    exponential = list(range = c(0, Inf), words = "finite weights, none negative"),
    list(range = c(-Inf, Inf), words = "finite numbers")
  )
  if (nrow(U) != n || !all_finite(U) || min(U) < allowed$range[1L] || max(U) > allowed$range[2L]) {
    stop_tauline(
      "argument", "`U` must have ", n, " rows of ", allowed$words, ", and a column for each draw."
    )
  }
}

#' @export
as.matrix.tauline_draws <- function(x, ...) {
  from_stream_state(x$state, draws_for_user(x$scheme, native_draw(x$scheme)))
}

#' @export
`[.tauline_draws` <- function(x, ...) as.matrix(x)[...]

#' @export
dim.tauline_draws <- function(x) {
  scheme <- x$scheme
  by_row <- !is.null(scheme$unit) && !samples_units(scheme)
  c(if (by_row) length(scheme$unit) else scheme$size, scheme$replicates)
}

#' @export
print.tauline_draws <- function(x, ...) {
  cat(
    "Random input of the ", scheme_label(x$scheme), ".\nas.matrix() gives its ", nrow(x), " x ",
    ncol(x), " values.\n",
    sep = ""
  )
  invisible(x)
}
