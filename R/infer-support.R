# Whether dependent rows hold enough independent information for the default errors.

#' @return `NULL`, or as `native_cluster_degrees()` with an element for each way of clustering.
#' @noRd
cluster_concentration <- function(design, dependence) {
  if (!is.null(dependence$clusters) && !is_sparse(design$x)) {
    lapply(utils::head(dependence$clusters, 2L), native_cluster_degrees, design = design)
  }
}

# Two clusters give one degree of freedom, and fewer mean that one cluster decides a direction.
least_cluster_df <- 0.7

# The clusters' sums have been enlarged for their leverage, which at one degree is counted twice.
least_stretched_df <- 1.2

#' Widen the errors along directions that rest on few clusters, such as a treatment of two states
#'
#' They grow by the ratio of the critical values at that direction's degrees of freedom and at those
#' of the tests (Imbens and Kolesar 2016), so that any interval made from the covariance covers.
#' @noRd
with_few_clusters <- function(influence, concentration, dependence) {
  ways <- Filter(function(way) !is.null(way$df), concentration)
  if (length(ways) == 0L) {
    return(influence)
  }
  stretches <- lapply(ways, function(way) {
    ratio <- qt(0.975, pmax(way$df, least_stretched_df)) / qt(0.975, dependence$df)
    way$axes %*% (ifelse(way$df < least_cluster_df, 1, pmax(ratio, 1)) * t(way$axes))
  })
  # Of two ways, the larger stretch in each direction.
  larger <- function(a, b) (a + b + matrix_function(a - b, abs)) / 2
  influence$stretch <- Reduce(larger, stretches)
  influence$bread <- influence$stretch %*% influence$bread
  influence$findings <- c(influence$findings, unlist(lapply(ways, cluster_findings), FALSE))
  influence
}

cluster_findings <- function(way) {
  too_few <- way$df < least_cluster_df
  few <- way$df < 3.5 & !too_few
  c(
    if (any(too_few)) {
      note <- "No standard error for {terms}: a single cluster cannot show how it would vary."
      new_finding(note, "intervals", TRUE, way$axes[, too_few, drop = FALSE], 0.05)
    },
    if (any(few)) {
      note <- "The errors of {terms} rest on fewer than five clusters, and are widened for that."
      new_finding(note, NULL, FALSE, way$axes[, few, drop = FALSE], 0.25)
    }
  )
}

#' Under `lag = "auto"`, rows that stay correlated across the whole window
#'
#' If all the scores within it were equal, they would have lag + 1 times the variance of independent
#' ones. From two thirds of that, the window is too short to see where the correlation ends.
#' @noRd
persistence_finding <- function(influence, dependence) {
  if (!identical(dependence$given$lag, "auto")) {
    return(NULL)
  }
  inflation <- sum(diag(influence$middle)) / sum(diag(independent_covariance(list(influence))))
  if (isTRUE(inflation > max(2 / 3 * (dependence$lag + 1), 10))) {
    new_finding(withholds = "intervals", paste(
      "No standard errors: the series is so persistent that it holds about",
      round(influence$design$n / inflation), "independent rows. Fit its differences, add lags of",
      "the response, or give `lag` as a number."
    ))
  }
}
