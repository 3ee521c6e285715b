#' Sample quantiles and expectiles
#'
#' `sample_quantile()` gives quantiles by any of the thirteen usual definitions, with weights and by
#' groups. `quantile_set()` gives all the values that qualify as a quantile, and
#' `sample_expectile()` the analogue of a quantile for squared loss. None of them sorts the data.
#'
#' @section Methods:
#' | `method` | Number | Rank for probability p | Between two ranks |
#' |---|---|---|---|
#' | `"inverted_cdf"` | 1 | n p | the higher |
#' | `"averaged_inverted_cdf"` | 2 | n p | the higher; at a whole rank, its mean with the next |
#' | `"closest_observation"` | 3 | n p | the nearer, or else the even one |
#' | `"interpolated_inverted_cdf"` | 4 | n p | interpolates |
#' | `"hazen"` | 5 | n p + 1/2 | interpolates |
#' | `"weibull"` | 6 | (n + 1) p | interpolates |
#' | `"linear"` | 7 | (n - 1) p + 1 | interpolates |
#' | `"median_unbiased"` | 8 | (n + 1/3) p + 1/3 | interpolates |
#' | `"normal_unbiased"` | 9 | (n + 1/4) p + 3/8 | interpolates |
#' | `"lower"`, `"higher"` | | (n - 1) p + 1 | the lower, the higher |
#' | `"midpoint"` | | (n - 1) p + 1 | their mean |
#' | `"nearest"` | | (n - 1) p + 1 | the nearer, or else the odd one |
#'
#' The names are NumPy's. The numbers are Hyndman and Fan's, and give the same values as `type` in
#' [stats::quantile()].
#'
#' @section Weights:
#' The lightest value counts as one observation and the others in proportion, so n is
#' `sum(w) / min(w)` over the positive weights. Each method then finds its rank as above. To
#' interpolate at rank h is to average the sorted values over the ranks from h - 1 to h. Hence:
#'
#' * The scale of the weights never matters, nor does the order of the rows.
#' * Equal weights give the unweighted value, and a value of weight zero is absent.
#' * Counts, the least of which is 1, give the quantiles of the repeated values. Methods 1 and 2 and
#'   `quantile_set()` do so for any counts, and minimise the weighted [pinball_loss()].
#' * Probabilities 0 and 1 give the least and greatest values.
#'
#' Cumulative weights that differ by less than 4e-15 of the total are taken as equal, so the
#' rounding in `w / sum(w)` moves nothing.
#'
#' @param x Numeric vector, or a matrix or data frame whose columns are taken one by one. Dates,
#'   times and time differences keep their class in a vector of results.
#' @param probs Numeric vector of probabilities from 0 to 1, in any order.
#' @param method String or whole number: see Methods.
#' @param weights Optional numeric vector, one for each row: finite and not negative.
#' @param by Optional groups: a vector with one value for each row, or a list or data frame of such
#'   vectors. As in [split()], a row whose group is missing is left out.
#' @param na.rm Flag: leave out missing values of `x`? Otherwise they are an error.
#' @param names Flag: label the result?
#' @return For a vector `x`, one number for each probability; `quantile_set()` gives a matrix with
#'   a row for each, and the columns `lower` and `upper`. Columns of `x` add a dimension after
#'   those, and so do groups. A sample without values gives `NA`.
#' @references Hyndman, R. J. and Fan, Y. (1996). Sample quantiles in statistical packages.
#'   *The American Statistician* 50, 361-365.
#' @seealso `vignette("sample-quantiles")`, [pinball_loss()], [kuantile()].
#' @examples
#' sales <- c(10000, 10, 50, 100)
#' sample_quantile(sales, c(0.05, 0.5, 0.95))
#' sample_quantile(sales, 0.5, method = "inverted_cdf", weights = c(1, 2, 2, 6))
#' quantile_set(sales, c(0.4, 0.5))
#' sample_expectile(sales, c(0.1, 0.5, 0.9))
#'
#' sample_quantile(iris$Sepal.Length, 1:3 / 4, by = iris$Species)
#' sample_quantile(iris[1:4], c(0.1, 0.9))
#' @export
sample_quantile <- function(x, probs = 0:4 / 4, method = "linear", weights = NULL,
                            by = NULL, na.rm = FALSE, names = TRUE) {
  plain <- if (nargs() == 2L - missing(probs)) native_plain_quantiles(x, probs, "linear", TRUE)
  if (!is.null(plain)) {
    return(plain)
  }
  method <- if (is.numeric(method)) {
    quantile_methods[check_count(method, upper = 9L)]
  } else {
    check_choice(method, quantile_methods)
  }
  describe_samples(x, probs, method, weights, by, na.rm, names)
}

#' @rdname sample_quantile
#' @export
quantile_set <- function(x, probs = 0:4 / 4, weights = NULL, by = NULL, na.rm = FALSE,
                         names = TRUE) {
  describe_samples(x, probs, "set", weights, by, na.rm, names)
}

#' @rdname sample_quantile
#' @export
sample_expectile <- function(x, probs = 0:4 / 4, weights = NULL, by = NULL, na.rm = FALSE,
                             names = TRUE) {
  describe_samples(x, probs, "expectile", weights, by, na.rm, names)
}

describe_samples <- function(x, probs, rule, weights, by, na.rm, names) {
  columns <- as_sample(x, "x")
  n <- NROW(x)
  levels <- check_probs(probs)
  group <- as_groups(by, n)
  weights <- if (n > 0L || length(weights) > 0L) check_weights(weights, n)
  values <- withCallingHandlers(
    native_samples(columns, levels, rule, weights, group, check_flag(na.rm)),
    tauline_error_not_finite = function(condition) {
      stop_tauline("missing", "`x` has missing values. Use `na.rm = TRUE` to leave them out.")
    }
  )
  shape <- c(
    length(levels), if (rule == "set") 2L, if (is_table(x)) ncol(x),
    if (!is.null(by)) nlevels(group)
  )
  labels <- if (check_flag(names)) sample_labels(x, levels, rule, group)
  if (length(shape) > 1L) array(values, shape, labels) else like(setNames(values, labels[[1L]]), x)
}

sample_labels <- function(x, probs, rule, group) {
  c(
    list(percent_labels(probs)), if (rule == "set") list(c("lower", "upper")),
    if (is_table(x)) list(colnames(x)), if (!is.null(group)) list(levels(group))
  )
}

#' Probabilities, forgiving the rounding of `seq()` just outside 0 and 1
#' @noRd
check_probs <- function(probs) {
  if (is.double(probs)) {
    if (isTRUE(all(probs >= 0 & probs <= 1))) {
      return(as.double(probs))
    }
    probs[abs(probs - 1) < 1e-14 & probs > 1] <- 1
    probs[abs(probs) < 1e-14 & probs < 0] <- 0
  }
  check_levels(probs, name = "probs")
}
