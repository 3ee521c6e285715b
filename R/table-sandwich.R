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
  estimate <- function(bands, split) {
    rows <- table_sample(pilot, bands, split, whole)
    design <- sample_design(rows, whole)
    lapply(seq_along(tau), function(k) {
      residuals <- plane_residuals(found$planes[[k]], rows$x, rows$y)
      pull <- if (!is.null(rows$pull)) c(crossprod(whole$basis, rows$pull(k, tau[k])))
      beyond <- if (!is.null(pull)) moments$tails[[k]] # else these are all the rows
      tail <- if (!is.null(beyond)) congruent(t(whole$whitening) / whole$unit, beyond)
      level <- check_level(residuals, rows$y, tau[k], pull)
      table_level(design, level, moments$sides[[k]], tail, rows$in_pilot)
    })
  }
  levels <- estimate(found$bands, found$split)
  wider <- wider_bands(pilot, found, lapply(levels, `[[`, "stand_ins"))
  if (!is.null(wider) && fetch_rate(pilot, wider, found$allowed, 1) == 1) {
    levels <- estimate(wider, split_table(model, pilot, wider, tau, 1))
  }
  levels <- lapply(levels, `[[<-`, "stand_ins", NULL)
  list(basis = pilot$basis, whitening = whole$whitening, unit = whole$unit, levels = levels)
}

#' The sizes and the basis of a `whitened_rows()` of the whole table
#' @return Its `whitening` takes the coordinates of `basis` to orthonormal ones.
#' @noRd
table_whitening <- function(model, basis, moments) {
  gram <- moments$gram
  unit <- moments$squared_weight / model$weight
  sizes <- sqrt(diag(gram))
  parts <- eigen(gram / tcrossprod(sizes), symmetric = TRUE)
  values <- pmax(parts$values, 1e-13 * parts$values[1L])
  whitening <- unit * parts$vectors / outer(sizes, sqrt(values))
  list(
    basis = basis %*% whitening, whitening = whitening, unit = unit,
    n = model$n, size = model$weight / unit
  )
}

#' The rows for that design: the fetched ones, and the pilot's others, which stand for the rest
#' @return A list: `x`, `y`, `counts`, `weights` and `mass`. If there are `bands`, also each
#'   row's place `in_pilot`, or 0; and `pull`, a function of a level's number and its value: by how
#'   much the table's gradient exceeds that of these rows.
#' @noRd
table_sample <- function(pilot, bands, split, whole) {
  far <- if (!is.null(bands)) which(!near_in_pilot(bands))
  both <- function(name) c(split$rows[[name]], pilot$rows[[name]][far])
  x <- pilot$x[far, , drop = FALSE]
  fetched <- split$rows$w / whole$unit
  others <- pilot$rows$stands_for[far]
  others <- others * (whole$size - sum(fetched)) / sum(others)
  weights <- both("w") / both("n") / whole$unit
  rows <- list(
    x = rbind(split$x, x), y = both("y"), counts = c(fetched, others) / weights,
    weights = weights, mass = c(fetched, others)
  )
  if (is.null(bands)) {
    return(rows)
  }
  c(rows, list(in_pilot = c(integer(length(fetched)), far), pull = function(k, tau) {
    split$pulls[[k]] / whole$unit - column_totals(x, others * (tau - (bands[[k]]$states[far] < 0)))
  }))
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

# Those rows as a `whitened_rows()`, in the whole table's basis.
sample_design <- function(rows, whole) {
  z <- design_product(rows$x, whole$basis)
  identity <- diag(ncol(z))
  c(rows[c("counts", "weights", "mass")], whole[c("unit", "n", "size")], list(
    x = z, free = !logical(ncol(z)), columns = seq_len(ncol(z)), basis = identity,
    triangle = identity
  ))
}

#' @param sides Double vector: the range of the signs of all the residuals.
#' @param tail As for `native_check_bread()`.
#' @param in_pilot As `table_sample()` gives it.
#' @return A list: the `bread`, and that for `independent` rows, with any percentiles' `moves`; the
#'   `flat` and the `tied` directions; `sides`; and the `stand_ins` of `wider_bands()`.
#' @noRd
table_level <- function(design, level, sides, tail, in_pilot) {
  variance <- level$tau * (1 - level$tau)
  # The bandwidths start and stay narrow enough to lie among the fetched rows, whose band has about
  # the shape of the norms. So the errors do not depend on which sample was drawn.
  widest <- if (is.null(level$pull)) Inf else widest_kernel * sqrt(variance)
  influence <- check_influence(design, level, NULL, widest = widest, tail = tail)
  kernel <- influence$kernel
  influence$middle <- diag(variance, ncol(design$x))
  influence <- with_percentiles(influence, NULL)
  list(
    bread = kernel$bread, independent = influence$bread, moves = influence$moves,
    flat = kernel$flat, tied = native_tied_directions(design, level)$directions, sides = sides,
    stand_ins = setdiff(in_pilot[kernel$rows], 0L)
  )
}
