# The default errors of rq(), for a table. They rest on the rows near the fit, which the solver has
# fetched, and on cross products of all rows, which the last pass has summed. Where the kernel
# reaches further, one more pass fetches its rows; if they are too many, the pilot's stand in.

# The kernel's half-width, in standard errors of the fitted values, when not all rows are fetched.
widest_kernel <- 6

#' The parts of the sandwich, in coordinates where the design is about orthonormal
#' @param found Result of `solve_table()`.
#' @param size Number: the rows of a sample.
#' @return A list: `basis`, which turns those coordinates into coefficients; `gram`, the cross
#'   product of the weighted design; `levels`, see `table_level()`; and the `design` without rows.
#' @noRd
table_sandwich <- function(model, pilot, found, tau, size) {
  groups <- found$groups
  basis <- sparse_whitening(pilot$x)
  moment <- function(rows) design_moment(model, pilot, groups[rows, ], basis)
  gram <- moment(TRUE)
  whole <- table_whitening(groups, basis, gram)
  estimate <- function(bands, split) {
    design <- c(whole, table_sample(pilot, bands, split, whole))
    design$norms <- native_basis_norms(design$x, design$basis)
    lapply(seq_along(tau), function(k) {
      level <- sample_level(design, found$planes[[k]], k, tau[k])
      table_level(design, level, groups[[paste0("z", k)]], moment)
    })
  }
  levels <- estimate(found$bands, found$split)
  wider <- wider_bands(pilot, found, lapply(levels, `[[`, "stand_ins"))
  if (!is.null(wider) && fetch_rate(pilot, wider, near_rows_per_sample * size, 1) == 1) {
    levels <- estimate(wider, split_table(model, pilot, wider, tau, 1))
  }
  levels <- lapply(levels, `[[<-`, "stand_ins", NULL)
  list(basis = basis, gram = gram, levels = levels, design = whole[c("basis", "kept", "unit")])
}

#' A `whitened_design()` of the whole table, without its rows
#' @return Its `whitening` takes the coordinates of `basis` to orthonormal ones.
#' @noRd
table_whitening <- function(groups, basis, gram) {
  unit <- sum(groups$m1) / sum(groups$weight)
  sizes <- sqrt(diag(gram))
  parts <- floored_eigen(gram / tcrossprod(sizes), 0)
  whitening <- unit * parts$vectors / outer(sizes, sqrt(parts$values))
  list(
    kept = rep(TRUE, ncol(basis)), basis = basis %*% whitening, whitening = whitening, unit = unit,
    n = sum(groups$n), size = sum(groups$weight) / unit
  )
}

#' The rows for that design: the fetched ones, and the pilot's others, which stand for the rest
#' @return A list: `x`, `y`, `counts`, `multipliers` and `mass`. If there are `bands`, also each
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
  multipliers <- both("w") / both("n") / whole$unit
  rows <- list(
    x = rbind(split$x, x), y = both("y"), counts = c(fetched, others) / multipliers,
    multipliers = multipliers, mass = c(fetched, others)
  )
  if (is.null(bands)) {
    return(rows)
  }
  c(rows, list(in_pilot = c(integer(length(fetched)), far), pull = function(k, tau) {
    split$pulls[[k]] / whole$unit - c(crossprod(x, others * (tau - (bands[[k]]$states[far] < 0))))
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

# The bandwidths start and stay narrow enough to lie among the fetched rows, whose band has about
# the shape of the norms. So the errors do not depend on which sample was drawn.
sample_level <- function(design, plane, k, tau) {
  residuals <- plane_residuals(plane, design$x, design$y)
  level <- list(tau = tau, residuals = residuals, design_effect = 1)
  if (is.null(design$pull)) {
    return(level)
  }
  usual <- sqrt(ncol(design$basis) / design$size)
  widest <- widest_kernel * sqrt(tau * (1 - tau))
  scaled <- residuals * usual / pmax.int(design$norms, 1e-3 * usual)
  pilot <- pilot_estimate(design, scaled, tau, widest * usual / 2)
  c(level, list(widest = widest, pilot = pilot, pull = design$pull(k, tau)))
}

#' @param sides Double vector: the sign of the residuals in each group of the last pass.
#' @param moment Function that gives the cross product of some groups.
#' @return A list: the `bread`, and the `curved` one for independent rows; the `open` directions;
#'   `excess`, a quadratic form that is positive where the fit sits on a mass point; whether it is
#'   `perfect`; the range of the sides as `tail`; and the `stand_ins` of `wider_bands()`.
#' @noRd
table_level <- function(design, level, sides, moment) {
  found <- adaptive_level(design, design$norms, design$y, level)
  whitening <- design$whitening
  p <- ncol(whitening)
  in_kernel <- found$band$rows[found$band$density > 0]
  fourth_powers <- design$counts * (design$norms * design$multipliers)^4
  fourth_moment <- sum(fourth_powers[if (is.null(level$pull)) TRUE else in_kernel]) / p
  curved <- curved_bread(found$bread, level$tau, max(fourth_moment, p / design$size), {
    congruent(list(t(whitening) / design$unit), moment(sides == sign(level$tau - 0.5)))
  })
  pinned <- pinned_directions(design, which(level$residuals == 0), level$tau)
  unwhitened <- function(square) whitening %*% tcrossprod(square, whitening) / design$unit
  list(
    bread = unwhitened(found$bread), curved = unwhitened(curved), open = found$inverse$open,
    excess = unwhitened(tcrossprod(pinned) - diag(pinned_share, p)), perfect = all(sides == 0),
    tail = range(sides), stand_ins = setdiff(design$in_pilot[in_kernel], 0L)
  )
}
