# The solver as it treats a large table, on rows few enough for a test.
solve_as_large <- function(formula, data, tau, size, ...) {
  testthat::skip_if_not_installed("dbplyr")
  call <- as.call(c(quote(rq), formula = formula, as.list(substitute(list(...)))[-1L]))
  model <- table_model(call, environment(), as_table(data))
  pilot <- draw_pilot(model, size)
  passes <- with_options(list(tauline.progress = TRUE), testthat::capture_messages(
    found <- solve_table(model, pilot, tau, size, large = TRUE)
  ))
  c(found, list(model = model, pilot = pilot, checked = any(grepl("checking", passes))))
}

test_that("a bound and the sample take the place of the last pass", {
  d <- toy(6e4)
  tau <- c(0.5, 0.6)
  found <- solve_as_large(y ~ x + g, d, tau, 25000, weights = w)
  expect_false(found$checked)
  expect_equal(found$loss, unname(rq(y ~ x + g, tau, d, weights = w)$rho), tolerance = 1e-12)
  x <- model.matrix(~ x + g, d)
  for (k in 1:2) expect_optimal(x, d$y, tau[k], found$planes[[k]]$coefficients, d$w)
  gram <- crossprod(d$w * x %*% found$pilot$basis)
  expect_lt(max(abs(Re(eigen(solve(gram, found$moments$gram))$values) - 1)), 0.08)
})

test_that("the cross products are summed if a sample would miss far-out rows", {
  d <- toy(4e4)
  d$x[777] <- 300
  found <- solve_as_large(y ~ x, d, 0.5, 8000)
  expect_true(found$checked)
  expect_equal(found$moments$gram, crossprod(cbind(1, d$x) %*% found$pilot$basis))
})

test_that("the bound holds no move that takes a summed row across the plane", {
  d <- toy(5000)
  d$g[1:20] <- "b"
  d$z <- 1e3 + d$z^3
  found <- solve_as_large(y ~ x + z * g, d, 0.3, 500)
  band <- found$bands[[1L]]
  summed <- !d$y %in% head(found$split$rows$y, fetched_count(found$split))
  x <- model.matrix(~ x + z * g, d)[summed, ]
  r <- d$y[summed] - drop(x %*% band$coefficients)
  holds <- function(move) {
    plane <- new_plane(found$pilot, band$coefficients + move)
    stays_in_band(plane, band, found$model, found$pilot, found$split)
  }
  # For each of the rows that are easiest to reach, the shortest move that reaches it.
  towards <- x %*% chol2inv(qr.R(qr(x)))
  leverage <- rowSums(towards * x)
  moves <- (towards * r / leverage)[order(r^2 / leverage)[1:20], ]
  expect_false(any(apply(moves, 1L, holds)))
  expect_true(holds(moves[1L, ] / 20))
})

test_that("the rows that many levels need for their errors cost no passes to narrow", {
  found <- solve_as_large(y ~ x, toy(4e4), 1:9 / 10, 2000)
  expect_gt(fetched_count(found$split), 4 * 2000)
  expect_lte(found$model$engine$tally$scans, 5L)
})

# A table's pilot, and the curvature at its median plane.
sampled <- function(data, size, ...) {
  testthat::skip_if_not_installed("dbplyr")
  call <- as.call(c(quote(rq), formula = y ~ x, as.list(substitute(list(...)))[-1L]))
  model <- table_model(call, environment(), as_table(data))
  pilot <- draw_pilot(model, size)
  list(pilot = pilot, curvature = sampled_curvature(pilot, pilot_plane(pilot, 0.5), 0.5))
}

test_that("Newton's step leaves little of a plane's error, and is refused if its kernels differ", {
  set.seed(1)
  d <- data.frame(x = runif(1e5))
  d$y <- d$x + rnorm(1e5)
  best <- coef(rq(y ~ x, data = d))
  found <- sampled(d, 1e4)
  # The engine's sample has no seed, so the start is set and its gradient computed here.
  start <- new_plane(found$pilot, unname(best) + c(0.05, 0.05))
  pull <- colSums(cbind(1, d$x) * (0.5 - (d$y < cbind(1, d$x) %*% start$coefficients)[, 1L]))
  step <- newton_step(found$pilot, found$curvature, start, pull, 0.01)
  expect_lt(abs(sum((step$plane$coefficients - best) * c(1, 0.5))), 0.075 / 5)
  expect_lt(step$error, 0.01)
  biased <- found$curvature
  biased$inverses[[2L]] <- 3 * biased$inverses[[2L]]
  expect_null(newton_step(found$pilot, biased, start, pull, 0.01))
  expect_null(sampled(transform(d, y = round(3 * y)), 1e4)$curvature)
})

test_that("the edge for the kernel follows the standard errors of the fitted values", {
  set.seed(2)
  d <- data.frame(x = runif(1e5), w = rexp(1e5))
  d$y <- (1 + 2 * d$x) * rnorm(1e5)
  x <- cbind(1, d$x)
  bread <- solve(crossprod(x, x * d$w * dnorm(0) / (1 + 2 * d$x)))
  truth <- bread %*% crossprod(x * d$w) %*% bread / 4
  for (unit in c(1, 1e150)) {
    found <- sampled(transform(d, y = unit * y), 4e4, weights = w)
    pilot <- found$pilot
    errors <- sqrt(rowSums(pilot$x %*% truth * pilot$x)) / pilot$reach$values
    edge <- kernel_edge(pilot, found$curvature, 0.5, 0)
    expect_equal(edge / unit / widest_kernel / max(errors), 1, tolerance = 0.2)
  }
})

test_that("rare levels lessen what the sums alone are expected to gain", {
  skip_if_not_installed("dbplyr")
  skew <- function(g) {
    d <- data.frame(y = sin(seq_along(g)), g)
    draw_pilot(table_model(quote(rq(formula = y ~ g)), environment(), as_table(d)), 1e4)$reach$skew
  }
  expect_equal(skew(rep(letters[1:4], 2000)), 1)
  expect_gt(skew(rep(letters[1:4], c(7970, 10, 10, 10))), 2)
})
