# A solver-independent judge of quantile-regression fits.  Base R only.
#
#   certify(x, y, tau, weights, coef)      is coef optimal, up to rounding?
#   excess_loss(x, y, tau, weights, coef)  if not, by how much does it miss?
#
# coef minimises sum(w * rho(y - x %*% coef)) exactly when some vector `a` has
#   a[i] = tau (r[i] > 0),  tau - 1 (r[i] < 0),  in between (r[i] = 0)
# and t(w * x) %*% a = 0.  Two tolerances make this usable in floating point.
#
# Primal.  r[i], computed in twice the working precision, counts as zero if
#   |r[i]| <= ulps * eps * (|y[i]| + |x[i, ]| . |coef|) + slack * typical_spread(y).
#   The first term is what storing coef in doubles costs; the second covers
#   coefficients that should be 0 and come out as 1e-17.  So TRUE means
#   "optimal for a response moved by no more than this".
# Dual.  With q an orthonormal basis of w * x, we require
#   ||t(q) %*% a|| <= 1000 * eps * sqrt(n).
#
# Neither depends on the units of y, of the weights, or of any column of x.

norm2 <- function(v) sqrt(sum(v^2))

# start + x %*% b as if in twice the working precision (Dot2 of Ogita, Rump
# and Oishi 2005).  Entries must be below 1e300 in size.
accurate_product <- function(x, b, start = 0) {
  high_half <- function(v) (s <- 134217729 * v) - (s - v)
  total <- start + numeric(nrow(x))
  error <- 0
  for (j in which(b != 0)) {
    u <- x[, j]
    uh <- high_half(u)
    ul <- u - uh
    bh <- high_half(b[j])
    bl <- b[j] - bh
    term <- u * b[j]
    updated <- total + term
    z <- updated - total
    error <- error + (((total - (updated - z)) + (term - z)) +
      (ul * bl - (((term - uh * bh) - ul * bh) - uh * bl)))
    total <- updated
  }
  total + error
}

# A nearly orthonormal basis of w * x.  Unlike qr.Q(), it spans the right
# space to working precision even when x is ill conditioned.
orthonormal_basis <- function(x, w) {
  decomposition <- qr(w * x, tol = 1e-13)
  if (decomposition$rank < ncol(x)) stop("x is rank deficient; cannot judge")
  r <- qr.R(decomposition)
  to_basis <- backsolve(r, diag(ncol(x)))
  cancellation <- colSums(apply(r, 2, norm2) * abs(to_basis))
  q <- x %*% to_basis
  for (j in which(cancellation > 50)) {
    q[, j] <- accurate_product(x, to_basis[, j])
  }
  w * q
}

# The typical distance of y from its median, ignoring ties and outliers.
typical_spread <- function(y) {
  d <- abs(y - median(y))
  if (any(d > 0)) median(d[d > 0]) else abs(y[1])
}

judged_problem <- function(x, y, tau, weights, coef, ulps, slack) {
  x <- unname(as.matrix(x))
  coef <- as.double(coef)
  w <- if (is.null(weights)) rep(1, nrow(x)) else as.double(weights)
  stopifnot(length(y) == nrow(x), length(w) == nrow(x), all(w >= 0),
            length(coef) == ncol(x), length(tau) == 1, tau > 0, tau < 1)
  x <- x[w > 0, , drop = FALSE]
  y <- as.double(y)[w > 0]
  w <- w[w > 0]
  if (!all(is.finite(coef))) return(NULL)
  r <- accurate_product(x, -coef, y)
  if (!all(is.finite(r))) return(NULL)
  s <- typical_spread(y)
  tol <- ulps * .Machine$double.eps * (abs(y) + drop(abs(x) %*% abs(coef))) + slack * s
  list(q = orthonormal_basis(x, w), r = w * r, tol = w * tol, size = w * s)
}

# The point nearest the origin in the affine hull of the columns of `points`.
nearest_affine <- function(points) {
  first <- points[, 1]
  if (ncol(points) == 1) return(list(point = first, lambda = 1))
  edges <- qr(points[, -1, drop = FALSE] - first, tol = 1e-14)
  lambda <- -qr.coef(edges, first)
  lambda[is.na(lambda)] <- 0
  list(point = qr.resid(edges, first), lambda = c(1 - sum(lambda), lambda))
}

# Is the origin among the t(q) %*% a?  Wolfe's (1976) nearest-point method
# ends with a proof either way: a convex combination of admissible `a` whose
# image is negligible, or a direction along which the loss falls.  A step is
# one pass over the zero residuals, so heavy ties are cheap.
check_subgradient <- function(q, r, zero, tau) {
  tol <- 1000 * .Machine$double.eps * sqrt(nrow(q))
  fixed <- colSums(q * ifelse(zero, tau, tau - (r < 0)))
  free <- q[zero, , drop = FALSE]
  corner <- function(d) fixed - colSums(free[free %*% d > 0, , drop = FALSE])
  points <- cbind(corner(fixed))
  lambda <- 1
  d <- points[, 1]
  for (step in seq_len(1000 + 200 * ncol(q))) {
    if (norm2(points %*% lambda) <= tol) return(list(optimal = TRUE))
    if (norm2(d) == 0) break
    v <- corner(d)
    if (sum(v * d) > tol / 2 * norm2(d)) {
      return(list(optimal = FALSE, direction = d / norm2(d)))
    }
    points <- cbind(points, v)
    lambda <- c(lambda, 0)
    repeat { # move towards the affine minimiser, dropping spent corners
      target <- nearest_affine(points)
      out <- which(target$lambda < 0)
      if (length(out) == 0) break
      room <- lambda[out] / (lambda[out] - target$lambda[out])
      spent <- out[which.min(room)]
      lambda <- pmax(0, lambda + min(room) * (target$lambda - lambda))[-spent]
      points <- points[, -spent, drop = FALSE]
    }
    lambda <- target$lambda
    d <- target$point
  }
  list(optimal = NA)
}

# The t that minimises sum(rho(r - t * v)): a weighted quantile of r / v.
best_step <- function(r, v, tau) {
  moving <- which(v != 0)
  t <- r[moving] / v[moving]
  v <- v[moving]
  o <- order(t)
  t[o[which.max(cumsum(abs(v[o])) >= sum(v * (tau - (v < 0))))]]
}

# Descend from residuals r0 to a certified minimum, from vertex to vertex.
# Returns the change in the fitted values, or NULL if it does not get there.
descend_to_minimum <- function(q, r0, tau) {
  p <- ncol(q)
  row_norm <- sqrt(rowSums(q^2))
  delta <- numeric(p)
  for (step in seq_len(500 + 100 * p)) {
    change <- drop(q %*% delta)
    r <- r0 - change
    zero <- abs(r) <= 1e-12 * row_norm * norm2(delta)
    r[zero] <- 0
    check <- check_subgradient(q, r, zero, tau)
    if (is.na(check$optimal)) return(NULL)
    if (check$optimal) return(change)
    d <- check$direction
    active <- zero & row_norm > 0
    if (any(active)) { # short of a vertex, keep the zero residuals at zero
      s <- svd(q[active, , drop = FALSE] / row_norm[active], nu = 0, nv = p)
      null <- s$v[, -seq_len(sum(s$d > 1e-9 * s$d[1])), drop = FALSE]
      along <- drop(null %*% crossprod(null, colSums(q * (tau - (r < 0)))))
      if (norm2(along) > 1e-9) d <- along / norm2(along)
    }
    delta <- delta + best_step(r, drop(q %*% d), tau) * d
  }
  NULL
}

# TRUE: optimal.  FALSE: a descent direction exists, or coef is not finite.
# NA: undecided.  Test with isTRUE().
certify <- function(x, y, tau, weights = NULL, coef, ulps = 8, slack = 1e-12) {
  z <- judged_problem(x, y, tau, weights, coef, ulps, slack)
  if (is.null(z)) return(FALSE)
  check_subgradient(z$q, z$r, abs(z$r) <= z$tol, tau)$optimal
}

# c(absolute, relative): the loss at coef less the minimum loss; NA if the
# minimum could not be certified.  `relative` divides by the minimum loss with
# residuals capped at 1000 * typical_spread(y), so that one outlier cannot hide a bad
# fit, or by sum(w) * typical_spread(y) when the minimum is a perfect fit.
excess_loss <- function(x, y, tau, weights = NULL, coef) {
  z <- judged_problem(x, y, tau, weights, coef, ulps = 0, slack = 0)
  if (is.null(z)) return(c(absolute = Inf, relative = Inf))
  change <- descend_to_minimum(z$q, z$r, tau)
  if (is.null(change)) return(c(absolute = NA_real_, relative = NA_real_))
  rho <- function(r) r * (tau - (r < 0))
  best <- z$r - change
  # Row by row, so that a huge residual does not swamp the difference.
  gain <- ifelse((z$r < 0) == (best < 0), change * (tau - (best < 0)),
                 rho(z$r) - rho(best))
  excess <- max(0, sum(gain))
  scale <- sum(rho(sign(best) * pmin(abs(best), 1000 * z$size)))
  if (scale <= 1e-12 * sum(z$size)) scale <- sum(z$size)
  if (scale == 0) scale <- 1 # y is identically zero and has no units
  c(absolute = excess, relative = excess / scale)
}
