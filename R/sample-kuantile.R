#' Sample quantiles under quantreg's names
#'
#' These keep quantreg's interface and run on the same code as [sample_quantile()].
#'
#' @param x Numeric vector. A matrix is taken as one sample.
#' @param probs,tau Numeric vectors of probabilities from 0 to 1.
#' @param na.rm Flag: leave out missing values? Otherwise they are an error.
#' @param names Flag: label the result?
#' @param type Whole number from 1 to 9, as in [stats::quantile()].
#' @param ... Not used.
#' @param k Vector of ranks: whole numbers from 1 to `length(x)`, in any order.
#' @param isuniq Logical vector that marks the first occurrence of each value.
#' @return
#' * `kuantile()`: the quantiles, of class `c("tauline_kuantile", "kuantile")`.
#' * `q489()`: for each `tau`, the least value that minimises the [pinball_loss()].
#' * `kselect()`: the `k`-th smallest values.
#' * `kunique()`: a list with `xU`, the distinct values in order, and `ix`, such that `xU[ix]`
#'   is `x`.
#' @examples
#' x <- c(3, 9, 1, 7, 5, 20, 11, 15, 13, 40)
#' kuantile(x, c(0.5, 0.52))
#' q489(x, 0.25)
#' kselect(x, c(1, 4))
#' kunique(c(4, 2, 4, 9))
#' @export
kuantile <- function(x, probs = seq(0, 1, 0.25), na.rm = FALSE, names = TRUE, type = 7, ...) {
  warn_dots(...)
  method <- check_count(type, upper = 9L)
  values <- sample_quantile(one_sample(x), probs, method, na.rm = na.rm, names = names)
  structure(values, class = c("tauline_kuantile", "kuantile"))
}

#' @export
print.tauline_kuantile <- function(x, ...) {
  print(unclass(x), ...)
  invisible(x)
}

#' @export
as.data.frame.tauline_kuantile <- function(x, ..., nm = deparse1(substitute(x))) {
  as.data.frame(unclass(x), ..., nm = nm)
}

#' @rdname kuantile
#' @export
q489 <- function(x, tau = 0.5) {
  ends <- native_plain_quantiles(x, tau, "set", FALSE)
  ends[seq_along(tau)] %||% weighted_quantile(complete_sample(x), check_levels(tau))
}

#' @rdname kuantile
#' @export
kselect <- function(x, k) {
  x <- complete_sample(x)
  if (!is.numeric(k) || anyNA(k) || any(k < 1 | k > length(x) | k != round(k))) {
    stop_argument(k, "k", paste("whole numbers from 1 to", length(x)))
  }
  native_samples(x, as.double(k), "order_statistic")
}

#' @rdname kuantile
#' @export
kunique <- function(x, isuniq = !duplicated(x)) {
  x <- complete_sample(x)
  marks <- is.logical(isuniq) && length(isuniq) == length(x) && !anyNA(isuniq)
  values <- if (marks) sort(x[isuniq])
  places <- match(x, values)
  if (!marks || anyNA(places) || anyDuplicated(values)) {
    stop_argument(isuniq, "isuniq", "TRUE once for each distinct value of `x`, and otherwise FALSE")
  }
  list(ix = places, xU = values)
}

one_sample <- function(x) as.double(unlist(as_sample(x, "x"), use.names = FALSE))

complete_sample <- function(x) {
  x <- one_sample(x)
  if (anyNA(x)) stop_tauline("missing", "`x` has missing values. Drop them with `na.omit()`.")
  x
}

#' Break ties with uniform noise
#'
#' A discrete response has quantiles that stick to its values. A little noise makes it continuous.
#' The noise comes from R's random stream, so use [set.seed()] to repeat it.
#'
#' @param x Numeric vector, matrix or array.
#' @param type String: `"symmetric"` centres the noise on zero, and `"right"` makes it positive.
#' @param value Number: the width of the noise. The default is the least gap between
#'   distinct values; for counts, use 1.
#' @return `x` with the noise added.
#' @examples
#' set.seed(1)
#' dither(c(0, 0, 1, 1, 2), type = "right", value = 1)
#' @export
dither <- function(x, type = "symmetric", value = NULL) {
  if (!is.numeric(x) && !is.logical(x)) stop_argument(x, "x", "numeric")
  type <- check_choice(type, c("symmetric", "right"))
  if (is.null(value)) {
    distinct <- sort(unique(as.double(x[is.finite(x)])))
    gaps <- diff(distinct)
    gaps <- gaps[gaps > 1e-14 * abs(distinct[-1L])] # 0.1 + 0.2 is 0.3
    if (length(gaps) == 0L) {
      stop_tauline("argument", "`x` has no two distinct values to set the width. Give `value`.")
    }
    value <- min(gaps)
  }
  value <- check_number(value, lower = 0)
  start <- if (type == "right") 0 else -value / 2
  if (inherits(x, "integer64")) x <- plain_column(x)
  x + runif(length(x), start, start + value)
}
