# The default errors of rq(), for a table. They rest on the rows near the fit, which the solver has
# fetched, and on the cross products of table-moments.R. Where the kernel reaches further, one
# more pass fetches its rows; if they are too many, the pilot's stand in.

# The kernel's half-width, in standard errors of the fitted values, when not all rows are fetched.
widest_kernel <- 6

#' The parts of the sandwich, in coordinates where the design is about orthonormal
#' @param found Result of `solve_table()`.
#' @return A list: `basis`, which turns those coordinates into coefficients; `whitening`, which
#'   makes them exactly orthonormal for weights over `unit`; and `levels`, see `table_level()`.
#' @noRd
table_sandwich <- function(model, pilot, found, tau) {
  moments <- found$moments
  whole <- table_whitening(model, pilot$basis, moments)
  estimate <- function(split) {
    design <- sample_design(split, whole)
    y <- split$rows$y
    lapply(seq_along(tau), function(k) {
      residuals <- plane_residuals(found$planes[[k]], split$x, y)
      pull <- if (!is.null(split$pulls)) missing_pull(k, split, design, tau)
      beyond <- if (!is.null(pull)) moments$tails[[k]] # else these are all the rows
      tail <- if (!is.null(beyond)) congruent(t(whole$whitening) / whole$unit, beyond)
      table_level(design, check_level(residuals, y, tau[k], pull), moments$sides[[k]], tail, split)
    })
  }
  levels <- estimate(found$split)
  wider <- wider_bands(pilot, found, lapply(levels, `[[`, "stand_ins"))
  if (!is.null(wider) && fetch_rate(pilot, wider, found$allowed, 1) == 1) {
    levels <- estimate(split_table(model, pilot, wider, tau, 1))
  }
  levels <- lapply(levels, `[[<-`, "stand_ins", NULL)
  list(basis = pilot$basis, whitening = whole$whitening, unit = whole$unit, levels = levels)
}

#' The sizes and the basis of a `whitened_rows()` of the whole table
#' @return Its `whitening` takes the coordinates of `basis` to orthonormal ones. Both are triangles.
#' @noRd
table_whitening <- function(model, basis, moments) {
  gram <- moments$gram
  unit <- moments$squared_weight / model$weight
  sizes <- sqrt(diag(gram))
  parts <- eigen(gram / tcrossprod(sizes), symmetric = TRUE)
  values <- pmax(parts$values, 1e-13 * parts$values[1L])
  root <- chol(congruent(parts$vectors, diag(values, length(values))))
  whitening <- backsolve(root, diag(unit, length(values))) / sizes
  list(
    basis = basis %*% whitening, whitening = whitening, unit = unit,
    n = model$n, size = model$weight / unit
  )
}

#' A split's rows as a `whitened_rows()` of the whole table, for whose other rows some stand in
#' @param whole Result of `table_whitening()`.
#' @noRd
sample_design <- function(split, whole) {
  rows <- split$rows
  mass <- fetched_weights(split) / whole$unit
  places <- stand_in_places(split)
  mass[places] <- rows$stands_for[places] * (whole$size - sum(mass)) / sum(rows$stands_for[places])
  weights <- rows$w / rows$n / whole$unit
  p <- ncol(whole$basis)
  c(whole[c("basis", "unit", "n", "size")], list(
    x = split$x, free = !logical(p), columns = seq_len(p), triangle = whole$basis,
    counts = mass / weights, weights = weights, mass = mass
  ))
}

#' By how much the table's gradient at level k exceeds that of the rows of `design`
#' @noRd
missing_pull <- function(k, split, design, tau) {
  places <- stand_in_places(split)
  slopes <- numeric(nrow(split$rows))
  slopes[places] <- design$mass[places] * (tau[k] - split$rows[[paste0("s", k)]][places])
  split$pulls[[k]] / design$unit - column_totals(design$x, slopes)
}

#' @param stand_ins List: for each level, the rows of the pilot that stood in within the kernel.
#' @return Bands that hold every level's kernel, or `NULL` if those of the fit did.
#' @noRd
wider_bands <- function(pilot, found, stand_ins) {
  if (all(lengths(stand_ins) == 0L)) {
    return(NULL)
  }
  Map(found$planes, found$bands, stand_ins, f = function(plane, band, rows) {
    r <- pilot_residuals(pilot, plane) / pilot$reach$values
    plane$edges <- c(-1, 1) * max(1.5 * abs(r[rows]), abs(band$edges))
    c(plane, list(states = band_states(r, plane$edges)))
  })
}

#' @param sides Double vector: the range of the signs of all the residuals.
#' @param tail As for `native_check_bread()`.
#' @param split That from which `design` was made.
#' @return A list: the `bread`, and that for `independent` rows, with any percentiles' `moves`; the
#'   `flat` and the `tied` directions; `sides`; and the `stand_ins` of `wider_bands()`.
#' @noRd
table_level <- function(design, level, sides, tail, split) {
  variance <- level$tau * (1 - level$tau)
  # The bandwidths start and stay narrow enough to lie among the fetched rows, whose band has about
  # the shape of the norms. So the errors do not depend on which sample was drawn.
  widest <- if (is.null(level$pull)) Inf else widest_kernel * sqrt(variance)
  influence <- check_influence(design, level, NULL, widest = widest, tail = tail)
  kernel <- influence$kernel
  influence$map <- diag(ncol(design$basis)) # so the moves stay whitened
  influence$middle <- variance * influence$map
  influence <- with_percentiles(influence, NULL)
  list(
    bread = kernel$bread, independent = influence$bread, moves = influence$moves,
    flat = kernel$flat, tied = native_tied_directions(design, level)$directions, sides = sides,
    stand_ins = split$stand_ins[stand_in_places(split) %in% kernel$rows]
  )
}
