# A smooth term in two variables: a triogram (Koenker and Mizera 2004), linear on each triangle of
# the Delaunay triangulation of its `places`. Its penalty is the total variation of its gradient:
# over the inner edges, the length of each times the change of gradient across it. The methods are
# described in smooth-curve.R; the active set is the edges across which it is flat.

#' @param x Double matrix of two columns.
#' @noRd
surface_term <- function(settings, x) {
  need_package("deldir", "`qss()` of two variables")
  x <- unname(x)
  keys <- complex(real = x[, 1L], imaginary = x[, 2L])
  places <- x[!duplicated(keys), , drop = FALSE]
  if (qr(scale(places, scale = FALSE), tol = 1e-9)$rank < 2L) {
    stop_tauline(
      "data", "The points of ", listed(settings$label), " lie on a line. Smooth one variable."
    )
  }
  settings$dummies <- settings$dummies %||% dummy_vertices(places, settings$ndum)
  places <- unique(rbind(places, cbind(settings$dummies$x, settings$dummies$y)))
  corners <- triangulate(places)
  structure(class = "tauline_surface", c(settings, bending_rows(places, corners), list(
    places = places, index = match(keys, unique(keys)), corners = corners,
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

#' @return Integer matrix with the three corners of each triangle, anticlockwise, in a column.
#' @noRd
triangulate <- function(places) {
  centred <- scale(places, scale = FALSE)
  centred <- centred / max(abs(centred))
  edges <- deldir::deldir(centred[, 1L], centred[, 2L], rw = c(-2, 2, -2, 2), round = FALSE)$delsgs
  from <- as.integer(c(edges$ind1, edges$ind2))
  to <- as.integer(c(edges$ind2, edges$ind1))
  # Two neighbours of a vertex that follow each other around it make a triangle with it.
  offsets <- centred[to, ] - centred[from, ]
  around <- order(from, atan2(offsets[, 2L], offsets[, 1L]))
  from <- from[around]
  to <- to[around]
  following <- ifelse(c(from[-1L], 0L) == from, c(to[-1L], 0L), to[match(from, from)])
  is_triangle <- from < to & from < following &
    edge_keys(to, following, nrow(places)) %in% edge_keys(from, to, nrow(places)) &
    twice_area(centred[from, ], centred[to, ], centred[following, ]) > 1e-14
  rbind(from, to, following, deparse.level = 0L)[, is_triangle, drop = FALSE]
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
  parts <- eigen(gram, symmetric = TRUE)
  parts$vectors[, parts$values < 1e-12, drop = FALSE]
}
