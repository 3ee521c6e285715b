# Small data and independent answers that many test files share.

# The value of `code` under a seed. The caller's random stream is left as it was.
with_seed <- function(seed, code) {
  old <- get0(".Random.seed", globalenv(), inherits = FALSE)
  on.exit(if (is.null(old)) {
    rm(".Random.seed", envir = globalenv())
  } else {
    assign(".Random.seed", old, globalenv())
  })
  set.seed(seed, "Mersenne-Twister", "Inversion", "Rejection")
  code
}

with_options <- function(new, code) {
  old <- options(new)
  on.exit(options(old))
  code
}

toy <- function(n = 101, seed = 1) {
  with_seed(seed, {
    d <- data.frame(
      x = runif(n), z = rnorm(n), g = factor(sample(c("a", "b", "c"), n, TRUE)),
      w = sample(5, n, TRUE)
    )
    d$y <- 1 + 2 * d$x + rnorm(n)
    d
  })
}

expect_optimal <- function(x, y, tau, coef, weights = NULL, label = "The fit") {
  kept <- !is.na(coef)
  verdict <- certify(as.matrix(x)[, kept, drop = FALSE], y, tau, weights, coef[kept], ulps = 64)
  testthat::expect(isTRUE(verdict), paste(label, "is not certified as optimal."))
}

# Minimises sum(w * rho(y - x b)) + sum(penalty * |b|) subject to r_matrix b >= r, by GLPK.
by_lp <- function(x, y, tau = 0.5, w = 1, penalty = 0, r_matrix = matrix(0, 0, ncol(x)), r = NULL) {
  testthat::skip_if_not_installed("Rglpk")
  n <- nrow(x)
  p <- ncol(x)
  rows <- rbind(
    cbind(x, -x, diag(n), -diag(n)),
    cbind(r_matrix, -r_matrix, matrix(0, length(r), 2 * n))
  )
  cost <- c(rep(rep_len(penalty, p), 2), rep_len(tau * w, n), rep_len((1 - tau) * w, n))
  found <- Rglpk::Rglpk_solve_LP(cost, unname(rows), rep(c("==", ">="), c(n, length(r))), c(y, r))
  stopifnot(found$status == 0)
  list(coef = found$solution[1:p] - found$solution[p + 1:p], loss = found$optimum)
}
