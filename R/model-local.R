#' Locally linear quantile regression
#'
#' Fits a line at each of `m` evenly spaced points, weighting the rows by a Gaussian kernel.
#'
#' @param x,y Numeric vectors: the predictor and the response. Incomplete rows are left out.
#' @param h Positive number: the kernel's standard deviation, in the units of `x`.
#' @param tau Numeric vector of levels, strictly between 0 and 1.
#' @param m Whole number: how many points.
#' @return A list: the points `xx`, and the fitted values `fv` and slopes `dv` there, with a column
#'   for each level if there are several. A slope is `NA` where only one value of `x` has weight.
#' @seealso [rqss()]
#' @examples
#' fit <- lprq(cars$speed, cars$dist, h = 3)
#' plot(cars)
#' lines(fit$xx, fit$fv)
#' @export
lprq <- function(x, y, h, tau = 0.5, m = 50) {
  if (inherits(x, c("Date", "POSIXct", "difftime"))) x <- as_numbers(x)
  x <- check_design_matrix(x)
  if (ncol(x) != 1L) stop_argument(x, "x", "one numeric vector")
  y <- check_response_vector(y, nrow(x))
  if (missing(h)) stop_tauline("argument", "`h` is missing. Give a bandwidth in the units of `x`.")
  h <- check_number(h, 0, open = TRUE)
  tau <- inner_levels(tau)
  complete <- !is.na(x) & !is.na(y)
  if (!any(complete)) stop_tauline("data", "There are no rows without a missing value.")
  data <- list(x = x[complete], y = y[complete])
  if (!all_finite(data$x, data$y)) stop_not_finite_entry(data)
  xx <- seq(min(data$x), max(data$x), length.out = check_count(m))
  lines <- local_lines(data$x, data$y, xx, h, tau)
  labels <- if (length(tau) > 1L) level_labels(tau)
  part <- function(j) by_level(t(matrix(lines[j, , ], length(tau))), NULL, labels)
  list(xx = xx, fv = part(1L), dv = part(2L))
}

# Rows this many bandwidths farther than the nearest have less than 1e-17 of its weight.
kernel_reach <- 9

#' @return An array: height and slope, by level, by point.
#' @noRd
local_lines <- function(x, y, points, h, tau) {
  by_x <- order(x, method = "radix")
  x <- x[by_x]
  y <- y[by_x]
  rising <- sort(unique(tau))
  below <- findInterval(points, x)
  nearest <- pmin(points - x[below], abs(x[pmin(below + 1L, length(x))] - points))
  first <- findInterval(points - nearest - kernel_reach * h, x, left.open = TRUE) + 1L
  last <- findInterval(points + nearest + kernel_reach * h, x)
  lines <- lapply_with_progress(seq_along(points), function(k) {
    rows <- min(first[k], below[k]):max(last[k], below[k])
    offsets <- x[rows] - points[k]
    exponents <- (offsets / h)^2
    weights <- exp(0.5 * (min(exponents) - exponents))
    design <- list(rep(1, length(rows)), offsets)
    found <- native_fit(design, y[rows], rising, weights, residuals = FALSE)
    found$coefficients[, match(tau, rising)]
  })
  array(unlist(lines), c(2L, length(tau), length(points)))
}
