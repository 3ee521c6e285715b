# The C solvers on the general problem, below any user interface.

fanning <- function(n, p, seed = 1) {
  with_seed(seed, {
    x <- cbind(1, matrix(rexp(n * (p - 1)), n))
    list(x = x, y = rowSums(x) + (0.2 + x[, 2]) * rnorm(n), w = rpois(n, 2) + 0)
  })
}

test_that("levels that share a band are each optimal, with their own duals", {
  d <- fanning(12000, 4)
  tau <- c(1:9 / 100, 40:52 / 100, 0.9)
  for (weights in list(NULL, d$w)) {
    fit <- native_fit(d$x, d$y, tau, weights, dual = TRUE)
    for (k in seq_along(tau)) expect_optimal(d$x, d$y, tau[k], fit$coefficients[, k], weights)
    expect_lt(max(abs(crossprod(d$x, fit$dual))), 1e-7)
    expect_equal(fit$residuals, d$y - d$x %*% fit$coefficients)
  }
})

test_that("a wide problem ends at a vertex", {
  d <- fanning(1500, 80)
  fit <- native_fit(d$x, d$y, 0.3, drop = TRUE)
  expect_optimal(d$x, d$y, 0.3, fit$coefficients)
  expect_setequal(which(fit$residuals == 0), fit$basis)
})

test_that("a very wide problem is optimal, and leaves the simplex few pivots", {
  d <- fanning(900, 190)
  for (weights in list(NULL, d$w)) {
    fit <- native_fit(d$x, d$y, 0.3, weights, drop = TRUE)
    expect_optimal(d$x, d$y, 0.3, fit$coefficients, weights)
    expect_lt(fit$iterations, 95)
  }
  on_plane <- rowSums(d$x) + c(rep(0, 880), 1:20)
  expect_equal(native_fit(d$x, on_plane, 0.5, drop = TRUE)$coefficients, rep(1, 190))
  expect_error(native_fit(d$x, replace(d$y, 7, NaN), 0.5), class = "tauline_error_not_finite")
})

test_that("a wrong hint changes nothing", {
  d <- fanning(20000, 3)
  hinted <- native_fit(d$x, d$y, 0.8, start = c(-1e6, 40, 0), crossings = 1)
  expect_equal(hinted$coefficients, native_fit(d$x, d$y, 0.8)$coefficients)
})

test_that("ties on a plane whose coefficients are not representable are solved", {
  with_seed(2, {
    x <- cbind(1, matrix(rbinom(15000, 1, 0.3), 5000))
    x <- cbind(x, rbinom(5000, 1, 0.1) * sample(14, 5000, TRUE))
    y <- rbinom(5000, 1, 0.1 + 0.06 * x[, 5]) + 0
  })
  for (solver in names(solvers)) {
    expect_optimal(x, y, 0.6, native_fit(x, y, 0.6, solver = solver)$coefficients)
  }
})

test_that("values that are not finite are found wherever they lie", {
  d <- fanning(30000, 3)
  for (bad in c(NA, Inf)) {
    for (row in c(1, 17777, 30000)) {
      expect_error(native_fit(d$x, replace(d$y, row, bad), 0.5), class = "tauline_error_not_finite")
      x <- replace(d$x, cbind(row, 3), bad)
      expect_error(native_fit(x, d$y, 1:9 / 10), class = "tauline_error_not_finite")
      expect_error(native_fit(x, d$y, 0.5, solver = "interior"), class = "tauline_error_not_finite")
    }
  }
})

test_that("units at the ends of the range of doubles do not matter", {
  d <- fanning(2000, 3)
  plain <- native_fit(d$x, d$y, 0.4)$coefficients
  for (unit in c(1e-250, 1e250)) {
    expect_equal(native_fit(d$x, d$y * unit, 0.4)$coefficients / unit, plain)
    expect_equal(native_fit(d$x * unit, d$y, 0.4)$coefficients * unit, plain)
    expect_equal(native_fit(d$x, d$y, 0.4, rep(unit, 2000))$coefficients, plain)
  }
})

test_that("problems without an optimum say which kind they are", {
  one <- matrix(1, 4)
  expect_error(native_solve(one, 1:4 + 0, -1, 1, pull = 5), class = "tauline_error_unbounded")
  expect_error(
    native_solve(one, 1:4 + 0, c(-Inf, -1, -1, 0), c(0, 1, 1, Inf)),
    class = "tauline_error_infeasible"
  )
  expect_equal(native_solve(one, 1:4 + 0, c(-Inf, -1, -1, -1), c(0, 1, 1, 1))$coefficients, 1)
})

test_that("the process is optimal between its breakpoints, with ties and weights", {
  d <- fanning(600, 3)
  for (y in list(d$y, round(d$y))) {
    path <- native_process(round(d$x), y, d$w)
    expect_true(all(diff(path$tau) > 0))
    for (k in round(seq(1, length(path$tau) - 1, length.out = 12))) {
      expect_optimal(round(d$x), y, mean(path$tau[k + 0:1]), path$coefficients[, k], d$w)
      residuals <- y - round(d$x) %*% path$coefficients[, k]
      expect_equal(path$loss[k], sum(d$w * residuals * (path$tau[k] - (residuals < 0))))
    }
  }
})

test_that("a forked child can use threads after its parent has", {
  skip_on_os("windows")
  d <- fanning(1e5, 12)
  fit <- function(tau) native_fit(d$x, d$y, tau)$coefficients
  expect_identical(lapply(1:2 / 3, fit), parallel::mclapply(1:2 / 3, fit, mc.cores = 2))
})

test_that("long sums of equal rows do not make the extreme levels look unbounded", {
  with_seed(3, {
    x <- cbind(1, sample(20, 30000, TRUE), rbinom(30000, 1, 0.3))
    y <- x[, 2] + rnorm(30000)
  })
  lowest <- native_solve(x, y, -1, 0, solver = "simplex")
  expect_equal(lowest$loss, 0)
  path <- native_process(x, y)
  middle <- findInterval(0.3001, path$tau)
  expect_optimal(x, y, 0.3001, path$coefficients[, middle])
})

test_that("responses that differ by hundreds of powers of ten are told apart", {
  d <- fanning(600, 3)
  responses <- list(
    tiny = ifelse(d$w > 2, d$w, -1e-200 * d$y), huge = replace(d$y, 1:3, 1e300),
    spread = 10^(300 * (d$y / max(d$y))^8)
  )
  for (y in responses) {
    for (solver in names(solvers)) {
      expect_optimal(d$x, y, 0.4, native_fit(d$x, y, 0.4, solver = solver)$coefficients)
    }
  }
})

test_that("tied planes are found whether or not the first rows sampled show them", {
  with_seed(3, for (n in c(3000, 30000)) {
    x <- cbind(1, matrix(sample(5, 3 * n, TRUE), n), rbinom(n, 1, 0.01))
    y <- pmin(5, pmax(1, round(2 + 0.2 * x[, 2] + x[, 5] + rnorm(n))))
    for (tau in c(0.05, mean(y <= 2), 0.5, 0.9)) {
      fit <- native_fit(x, y, tau, dual = TRUE, drop = TRUE)
      expect_equal(fit$loss, native_fit(x, y, tau, solver = "simplex")$loss)
      expect_lt(max(abs(crossprod(x, fit$dual))), 1e-7)
    }
  })
})

test_that("a column is aliased if only another aliased one told it apart", {
  step <- rep_len(0:2, 300)
  x <- cbind(1, 1.7e9 + 60 * step, 0.3 * step)
  x <- cbind(x, x[, 2] * x[, 3])
  y <- fanning(300, 2)$y
  fit <- native_fit(x, y, 0.5, drop = TRUE)
  expect_equal(fit$loss, native_fit(x[, c(1, 3)], y, 0.5)$loss, tolerance = 1e-6)
})

test_that("a group of zeros is fitted beside one whose trend in time cancels heavily", {
  with_seed(1, for (draw in 1:10) {
    group <- as.double(rbinom(60, 1, 0.04))
    time <- 1.7e9 + 60 * seq_along(group)
    y <- group * rnorm(60)
    fit <- native_fit(cbind(1, time, group, group * time), y, 0.5)
    counted <- native_fit(cbind(group, group * seq_along(group)) + 0, y, 0.5)
    expect_lt(abs(fit$loss - counted$loss), 1e-6)
  })
})

test_that("a column comes back if only an aliased one had made it aliased", {
  count <- c(4, 3, 2)
  time <- 1.7e9 + 60 * 0:2
  rows <- rep_len(1:3, 3000)
  x <- cbind(1, time, count, count * time, count^2 * time)[rows, ]
  expect_lt(native_fit(x, c(1, -2, 7)[rows], 0.5)$loss, 1e-3)
})

test_that("zeros on a plane that cannot be stored are solved beside trends in time", {
  time <- 1.7e9 + 60 * 1:100
  for (seed in c(36, 89, 114, 137, 152, 191, 242, 256, 264)) {
    counts <- with_seed(seed, matrix(sample(0:4, 800, TRUE), 100))
    x <- cbind(1, time, counts[, -1], counts[, -1] * time, counts[, 1])
    expect_lt(native_fit(x, counts[, 1] / 3, 0.5)$loss, 1e-12)
  }
})

test_that("screening ends, short of the stack's limit, when repairs bring every tied row back", {
  for (seed in c(593, 1012, 1034, 1101, 1313, 1833, 1883, 2764, 2999, 3029)) {
    with_seed(seed, {
      kinds <- sample(8:16, 1)
      x <- cbind(1.7e9 + 60 * 1:kinds, rnorm(kinds), matrix(rbinom(3 * kinds, 1, 0.4), kinds))
      y <- c(1e9 * rnorm(1), rep(36.6, kinds - 1))
      rows <- sample(kinds, 2000, TRUE)
      weights <- sample(0:3, 2000, TRUE) + 0
    })
    merged <- native_fit(x, y, 0.37, c(rowsum(weights, rows)))
    expect_equal(native_fit(x[rows, ], y[rows], 0.37, weights)$loss, merged$loss)
  }
})

test_that("small groups of unlike scale, which a band may miss, are fitted in the tails", {
  with_seed(1, {
    group <- sample(40, 5000, TRUE)
    x <- cbind(1, rnorm(5000), diag(40)[group, -1])
    y <- x[, 2] + exp(rnorm(40))[group] * rt(5000, 3)
  })
  for (tau in c(0.05, 0.5, 0.9)) {
    fit <- native_fit(x, y, tau, dual = TRUE, drop = TRUE)
    expect_optimal(x, y, tau, fit$coefficients)
    expect_lt(max(abs(crossprod(x, fit$dual))), 1e-7)
  }
})

test_that("designs that are mostly zeros are solved, wherever their entries crowd", {
  set.seed(1)
  n <- 3001
  for (arrangement in c("random", "sorted", "crowded")) {
    g <- sample(50, n, TRUE)
    x <- model.matrix(~ rnorm(n) + factor(if (arrangement == "sorted") sort(g) else g))
    x[, -1] <- x[, -1] * runif(n, 1, 2)
    if (arrangement == "crowded") x[10:60, -1] <- rnorm(51 * 50) # between the rows that are sampled
    y <- drop(x %*% rnorm(51)) + rt(n, 3)
    expect_optimal(x, y, 0.4, rq.fit(x, y, 0.4)$coefficients)
  }
})
