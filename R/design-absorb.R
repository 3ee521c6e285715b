# Least squares on the effects of groups.

#' @param groups List of factors.
#' @param weights `NULL` or doubles that are not negative.
#' @param trends As in design-trends.R.
#' @return A function of a matrix that gives its `residuals`, and its `coefficients` on the
#'   `effects_columns()`, with their `rank`. Those that the data leave undetermined are arbitrary.
#' @noRd
group_projection <- function(groups, weights = NULL, trends = NULL) {
  sizes <- vapply(groups, nlevels, 0L)
  n <- length(groups[[1L]])
  is_table <- length(groups) == 2L && min(sizes) <= 100L && prod(sizes) <= min(4 * n, 2^30)
  if (!is.null(trends) || (length(groups) > 1L && !is_table)) {
    z <- effects_columns(groups, trends)
    return(function(v) native_sparse_project(z, v, weights))
  }
  codes <- lapply(groups, as.integer)
  weights <- weights %||% rep(1, n)
  if (is_table) {
    return(table_projection(codes, sizes, weights))
  }
  mean_projection(codes[[1L]], sizes[[1L]], weights)
}

mean_projection <- function(codes, size, weights) {
  mass <- c(native_cluster_sums(weights, rep(1, length(codes)), codes, size))
  rank <- sum(mass > 0)
  mass[mass == 0] <- 1
  means_of <- function(v) native_cluster_sums(v, weights, codes, size) / mass
  # The rounding of a long sum could pass for variation within the group.
  is_long <- max(tabulate(codes, size)) > 50L
  function(v) {
    means <- means_of(v)
    if (is_long) means <- means + means_of(v - some_rows(means, codes))
    list(coefficients = means, residuals = v - some_rows(means, codes), rank = rank)
  }
}

#' Two factors whose table is mostly filled, as people by years are. Taking out the means of the
#' larger leaves a small Laplacian, at a fifth of the cost of analysing a sparse design.
#' @noRd
table_projection <- function(codes, sizes, weights) {
  by_size <- order(sizes, decreasing = TRUE)
  large <- codes[[by_size[1L]]]
  small <- codes[[by_size[2L]]]
  cells <- large + max(sizes) * (small - 1L)
  table <- native_cluster_sums(weights, rep(1, length(cells)), cells, prod(sizes))
  dim(table) <- sizes[by_size]
  shares <- table / pmax(rowSums(table), .Machine$double.xmin)
  links <- `diag<-`(crossprod(table, shares), 0)
  laplacian <- qr(diag(rowSums(links), min(sizes)) - links, tol = 1e-11)
  rm(cells, table)
  demean <- mean_projection(large, max(sizes), weights)
  function(v) {
    within <- demean(v)
    own <- qr.coef(laplacian, native_cluster_sums(within$residuals, weights, small, min(sizes)))
    own[is.na(own)] <- 0
    shared <- shares %*% own
    effects <- list(within$coefficients - shared, own)[by_size]
    effects <- Map(sweep, effects, 2L, list(effects[[2L]][1L, ]), c("+", "-"))
    list(
      coefficients = rbind(effects[[1L]], some_rows(effects[[2L]], -1L)),
      residuals = within$residuals + some_rows(shared, large) - some_rows(own, small),
      rank = within$rank + laplacian$rank
    )
  }
}
