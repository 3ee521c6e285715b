# Levels that are fitted together, so that their planes do not cross within the data.

#' How far each level lies above the next, beyond rounding
#' @param residuals Matrix with a column for each level.
#' @param y Double vector.
#' @noRd
crossings <- function(residuals, y) {
  m <- ncol(residuals)
  excess <- residuals[, -1L, drop = FALSE] - residuals[, -m, drop = FALSE]
  excess - residual_blur(residuals, y)
}

# One for each row.
residual_blur <- function(residuals, y) {
  1e-12 * typical_size(residuals[, 1L]) + 1e-14 * pmax(typical_size(y), abs(y))
}

# Starts from the separate fits. Rows far from a level's plane are summed into one above it and one
# below, and only some rows are kept from crossing; both relax the problem, so a solution that
# leaves every row on its side and in order solves the whole.
solve_noncrossing <- function(x, y, tau, weights, constraints) {
  found <- solve_constrained(x, y, tau, weights, constraints)
  weights <- weights %||% rep(1, length(y))
  used <- weights > 0
  excess <- crossings(found$residuals, y) * used
  if (!any(excess > 0)) {
    return(found)
  }
  columns <- !is.na(found$coefficients[, 1L])
  rows <- if (!is.null(constraints)) as_dense(constraints$rows)[, columns, drop = FALSE]
  problem <- list(
    x = x[, columns, drop = FALSE], y = y, tau = tau, weights = weights, rows = rows,
    bounds = constraints$bounds
  )
  joint <- uncross(problem, found$residuals, excess)
  found$coefficients[columns, ] <- joint$coefficients
  found$residuals <- joint$residuals
  found
}

uncross <- function(problem, separate, excess) {
  used <- problem$weights > 0
  band <- 4L * ncol(problem$x) + ceiling(2 * sqrt(length(used)))
  above <- separate > 0
  nearness <- -abs(separate)
  nearness[!used, ] <- -Inf
  near <- (largest_in_columns(nearness, band) | separate == 0) & used
  ordered <- array(FALSE, dim(excess))
  repeat {
    ordered <- ordered | largest_in_columns(excess, 2L * ncol(problem$x)) & excess > 0
    joint <- solve_relaxed(problem, near, above, ordered)
    blur <- residual_blur(joint$residuals, problem$y)
    astray <- used & !near & joint$residuals * (2 * above - 1) < -blur
    excess <- crossings(joint$residuals, problem$y) * (used & !ordered)
    if (!any(astray) && !any(excess > 0)) {
      return(joint)
    }
    # A plane that has run far leaves many rows astray; those nearest the separate fit come first.
    near <- near | astray & largest_in_columns(ifelse(astray, nearness, -Inf), band)
    band <- ceiling(1.5 * band)
  }
}

largest_in_columns <- function(values, count) {
  n <- nrow(values)
  place <- max(n - count + 1L, 1L)
  least <- apply(values, 2L, function(column) sort.int(column, partial = place)[place])
  values >= rep(least, each = n)
}

#' @param near,above Logical matrices, rows by levels: the rows kept, and the others' sides.
#' @param ordered Logical matrix: the rows at which each level is kept below the next.
#' @noRd
solve_relaxed <- function(problem, near, above, ordered) {
  levels <- lapply(seq_along(problem$tau), function(k) {
    level_rows(problem, k, near[, k], above[, k])
  })
  spanning <- do.call(rbind, lapply(levels[unique(c(1L, length(levels)))], `[[`, "x"))
  basis <- orthonormal_basis(spanning)
  blocks <- lapply(levels, function(level) matrix_entries(level$x %*% basis))
  pairs <- which(ordered, arr.ind = TRUE)
  at <- matrix_entries(problem$x[pairs[, 1L], , drop = FALSE] %*% basis)
  lower <- at$j + at$p * (pairs[at$i, 2L] - 1L)
  gaps <- sparse_design(rep(at$i, 2L), c(lower, lower + at$p), c(-at$value, at$value), at$n, 0L)
  a <- bind_entries(list(bind_entries(blocks, TRUE, TRUE), gaps), down = TRUE, across = FALSE)
  y <- c(unlist(lapply(levels, `[[`, "y")), numeric(gaps$n))
  found <- solve_general(a, y, do.call(bind_slopes, c(levels, list(floor_slopes(gaps$n)))))
  coefficients <- basis_coefficients(basis, found$coefficients)
  residuals <- problem$y - design_product(problem$x, coefficients)
  is_data <- unlist(lapply(levels, function(level) seq_along(level$y) <= level$count))
  residuals[near][found$residuals[which(is_data)] == 0] <- 0
  list(coefficients = coefficients, residuals = residuals)
}

# The rows kept at level k, the means of the rest on each side, and the user's constraints.
level_rows <- function(problem, k, near, above) {
  sides <- cbind(above, !above) * (problem$weights * !near)
  totals <- colSums(sides)
  scale <- ifelse(totals > 0, 1 / totals, 0)
  slopes <- row_slopes(problem$tau[k], c(problem$weights[near], totals))
  c(bind_slopes(slopes, floor_slopes(length(problem$bounds))), list(
    x = rbind(problem$x[near, , drop = FALSE], scale * crossprod(sides, problem$x), problem$rows),
    y = c(problem$y[near], scale * crossprod(sides, problem$y), problem$bounds), count = sum(near)
  ))
}
