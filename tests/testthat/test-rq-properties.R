# What must hold of any exact fit, on seeded problems from tiny to large enough to be screened.

random_problem <- function(seed) {
  with_seed(seed, {
    n <- c(15, 200, 3000, 40000)[seed %% 4 + 1]
    p <- sample(2:7, 1)
    x <- cbind(1, matrix(rt(n * (p - 1), 4), n))
    tied <- seed %% 3 == 0
    if (tied) x <- round(x)
    y <- rowSums(x) + (1 + abs(x[, 2])) * rnorm(n)
    list(
      x = x, y = if (tied) round(y) else y, tau = runif(1, 0.03, 0.97), tied = tied,
      counts = sample(0:3, n, TRUE, c(1, 5, 2, 2)), order = sample(n), shift = rnorm(p),
      mix = qr.Q(qr(matrix(rnorm(p * p), p))) * 10^runif(p, -1, 1)
    )
  })
}

problems <- lapply(1:12, random_problem)

# With ties the minimum need not be unique, so only the loss is compared.
expect_same_fit <- function(fit, base, coefficients = base$coef, scale = 1) {
  expect_equal(fit$rho, scale * base$rho, tolerance = 1e-9)
  if (isTRUE(base$unique)) expect_equal(fit$coef, drop(coefficients), tolerance = 1e-7)
}

test_that("fits are equivariant in scale, sign, shift and parametrisation", {
  for (h in problems) {
    base <- rq.fit(h$x, h$y, h$tau)
    expect_optimal(h$x, h$y, h$tau, base$coef)
    expect_same_fit(rq.fit(h$x, 1e7 * h$y, h$tau), base, 1e7 * base$coef, 1e7)
    expect_same_fit(rq.fit(h$x, -h$y, 1 - h$tau), base, -base$coef)
    expect_same_fit(rq.fit(h$x, h$y + h$x %*% h$shift, h$tau), base, base$coef + h$shift)
    expect_same_fit(rq.fit(h$x %*% h$mix, h$y, h$tau), base, solve(h$mix, base$coef))
  }
})

test_that("row order does not matter, and weights are repeated rows", {
  for (h in problems) {
    expect_same_fit(rq.fit(h$x[h$order, ], h$y[h$order], h$tau), rq.fit(h$x, h$y, h$tau))
    rows <- rep(seq_along(h$y), h$counts)
    expect_same_fit(rq.fit(h$x[rows, ], h$y[rows], h$tau), rq.wfit(h$x, h$y, h$tau, h$counts))
  }
})

test_that("every solver agrees with every other, alone or among several levels", {
  for (h in problems) {
    base <- rq.fit(h$x, h$y, h$tau)
    for (method in c("br", "fn")) expect_same_fit(rq.fit(h$x, h$y, h$tau, method), base)
    expect_equal(rq(h$y ~ h$x - 1, c(0.01, h$tau, 0.99))$rho[2], base$rho, tolerance = 1e-9)
  }
})

test_that("instruction sets agree, and thread counts agree to the last bit", {
  for (h in problems) {
    fit <- function(...) with_options(list(...), rq.fit(h$x, h$y, h$tau))
    base <- fit(tauline.threads = 1)
    for (set in instruction_sets) expect_same_fit(fit(tauline.kernels = set), base)
    for (count in c(2, 3, 8)) expect_true(identical(fit(tauline.threads = count), base))
  }
})

test_that("a fit leaves its data and the random stream alone", {
  d <- toy(20000)
  copy <- unserialize(serialize(d, NULL))
  with_seed(1, {
    before <- .Random.seed
    rq(y ~ x + g, c(0.2, 0.5), d, weights = w)
    expect_identical(.Random.seed, before)
  })
  expect_identical(d, copy)
})
