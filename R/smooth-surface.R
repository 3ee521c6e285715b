# A smooth term in two variables: a triogram (Koenker and Mizera 2004), linear on each triangle of
# the Delaunay triangulation of its `places`. Its penalty is the total variation of its gradient:
# over the inner edges, the length of each times the change of gradient across it. The methods are
# described in smooth-curve.R; the active set is the edges across which it is flat.

#' @param x Double matrix of two columns.
#' @noRd
surface_term <- function(settings, x) {
  x <- unname(x)
  if (nrow(x) < 3L || qr(scale(x, scale = FALSE), tol = 1e-7)$rank < 2L) {
    stop_tauline(
      "data", "The points of ", listed(smooth_name(settings)),
      " lie on a line. Smooth one variable."
    )
  }
  settings$dummies <- settings$dummies %||% dummy_vertices(x, settings$ndum)
  places <- rbind(x, cbind(settings$dummies$x, settings$dummies$y))
  cells <- grid_cells(places)
  keys <- complex(real = cells[, 1L], imaginary = cells[, 2L])
  places <- places[!duplicated(keys), , drop = FALSE]
  corners <- triangulate(places, cells[!duplicated(keys), , drop = FALSE])
  structure(class = "tauline_surface", c(settings, bending_rows(places, corners), list(
    places = places, index = match(keys[seq_len(nrow(x))], unique(keys)), corners = corners,
    bend = (settings$constraint == "V") - (settings$constraint == "C")
  )))
}

# An even spread over the bounding box (Roberts' R2 sequence), less what falls outside the hull.
dummy_vertices <- function(places, count) {
  if (count == 0L) {
    return(NULL)
  }
  spread <- outer(seq_len(count), 1.324717957244746^-(1:2)) %% 1
  ends <- apply(places, 2L, range)
  points <- t(ends[1L, ] + (ends[2L, ] - ends[1L, ]) * t(spread))
  inside <- in_hull(places, points)
  list(x = points[inside, 1L], y = points[inside, 2L])
}

in_hull <- function(places, points) {
  hull <- places[grDevices::chull(places), ]
  following <- hull[c(seq_len(nrow(hull))[-1L], 1L), ]
  Reduce(`&`, lapply(seq_len(nrow(hull)), function(k) {
    twice_area(hull[k, , drop = FALSE], following[k, , drop = FALSE], points) <= 0
  }))
}

# Positive if the corners run anticlockwise.
twice_area <- function(a, b, c) {
  (b[, 1L] - a[, 1L]) * (c[, 2L] - a[, 2L]) - (b[, 2L] - a[, 2L]) * (c[, 1L] - a[, 1L])
}

# Points in one cell of a grid this fine are one vertex.
grid_size <- 2^30

spans <- function(places) apply(places, 2L, function(v) diff(range(v)))

grid_cells <- function(places) {
  round(scale(places, apply(places, 2L, min), spans(places) / grid_size))
}

#' @return Integer matrix with the three corners of each triangle, anticlockwise, in a column.
#' @noRd
triangulate <- function(places, cells) {
  sorted <- order(cells[, 1L], cells[, 2L])
  span <- spans(places)
  corners <- matrix(sorted[native_delaunay(cells[sorted, ], span[2L] / span[1L])], 3L)
  # Along a straight stretch of the boundary, rounding leaves slivers a cell or two thick.
  at <- lapply(1:3, function(k) cells[corners[k, ], , drop = FALSE])
  perimeter <- Reduce(`+`, Map(function(a, b) sqrt(rowSums((a - b)^2)), at, at[c(2L, 3L, 1L)]))
  corners[, do.call(twice_area, at) > perimeter, drop = FALSE]
}

edge_keys <- function(from, to, count) from + as.double(count) * to

#' A row for each inner edge, which is positive where the surface is convex
#' @return A list: the `bends`, and the `scale` by which each was multiplied to have size 1.
#' @noRd
bending_rows <- function(places, corners) {
  from <- c(corners)
  to <- c(corners[c(2L, 3L, 1L), ])
  opposite <- c(corners[c(3L, 1L, 2L), ])
  twin <- match(edge_keys(to, from, nrow(places)), edge_keys(from, to, nrow(places)))
  inner <- which(from < to & !is.na(twin))
  vertices <- list(from[inner], to[inner], opposite[inner], opposite[twin[inner]])
  at <- lapply(vertices, function(rows) places[rows, , drop = FALSE])
  left <- twice_area(at[[1L]], at[[2L]], at[[3L]])
  right <- twice_area(at[[2L]], at[[1L]], at[[4L]])
  values <- cbind(
    -twice_area(at[[2L]], at[[3L]], at[[4L]]), -twice_area(at[[1L]], at[[4L]], at[[3L]]), right,
    left
  ) / (left + right)
  list(
    bends = without_first_column(
      rep(seq_along(inner), 4L), unlist(vertices), c(values), length(inner), nrow(places)
    ),
    scale = left * right / (left + right) / rowSums((at[[2L]] - at[[1L]])^2)
  )
}

#' @export
term_rows.tauline_surface <- function(term) {
  n <- length(term$index)
  list(
    columns = without_first_column(seq_len(n), term$index, rep(1, n), n, nrow(term$places)),
    rows = term$bends, scale = term$scale, slopes = penalty_slopes(term, term$scale)
  )
}

#' @export
term_solution.tauline_surface <- function(term, found, tolerance) {
  term$heights <- c(0, found$coefficients)
  term$active <- which(found$residuals == 0)
  term$penalty <- sum(abs(found$residuals) / found$scale)
  term$edf <- nrow(term$places) - 1L
  term
}

#' @param active `NULL` for a column at every vertex but the first.
#' @export
#' @noRd
term_basis.tauline_surface <- function(term, x, active) {
  found <- native_locate_points(term$places, term$corners, x)
  a <- without_first_column(
    rep(seq_len(nrow(x)), each = 3L), c(term$corners[, found$triangle]), c(found$shares),
    nrow(x), nrow(term$places)
  )
  if (is.null(active)) a else matrix_entries(native_sparse_product(a, flat_surfaces(term, active)))
}

largest_surface <- 2000L

# An orthonormal basis of the heights that are flat across the `active` edges.
flat_surfaces <- function(term, active) {
  if (term$bends$p > largest_surface) {
    stop_tauline(
      "se", "Standard errors need a surface of at most ", largest_surface, " vertices, but ",
      listed(term$label), " has ", nrow(term$places), ". Round its variables."
    )
  }
  gram <- native_sparse_gram(term$bends, as.double(seq_len(term$bends$n) %in% active))
  # The planes are always among them, and must be exact to show as aliased with other terms.
  planes <- qr.Q(qr(sweep(term$places[-1L, , drop = FALSE], 2L, term$places[1L, ])))
  parts <- eigen(gram + tcrossprod(planes), symmetric = TRUE)
  cbind(planes, parts$vectors[, parts$values < 1e-12, drop = FALSE])
}
