boot_data <- function(n = 60, p = 3, seed = 1) {
  with_seed(seed, {
    x <- cbind(1, matrix(rnorm(n * (p - 1)), n))
    list(x = x, y = drop(x %*% rep(1, p)) + (1 + 0.5 * abs(x[, 2])) * rnorm(n))
  })
}

test_that("draws are those of sample() and rexp(), and leave the stream where they do", {
  same <- function(bsmethod, n, mofn, theirs) {
    ours <- with_seed(4, c(native_draw(new_scheme(bsmethod, n, 3, mofn)), runif(1)))
    expect_identical(ours, with_seed(4, c(replicate(3, theirs()), runif(1))))
  }
  for (n in c(1, 2, 7, 1024, 1025, 32768, 32769, 70000)) {
    same("wxy", n, NULL, function() rexp(n))
    same("xy", n, NULL, function() sample.int(n, n, TRUE))
    if (n > 2) same("jack", n, n - 1, function() sample.int(n, n - 1))
  }
})

test_that("draws follow the generator and the sampler that the user chose", {
  with_seed(1, {
    kinds <- suppressWarnings(RNGkind("L'Ecuyer-CMRG", sample.kind = "Rounding"))
    draws <- lapply(c("xy", "jack", "wxy"), function(bsmethod) {
      set.seed(2)
      c(native_draw(new_scheme(bsmethod, 100L, 1)))
    })
    calls <- alist(sample(100, 100, TRUE), sample(100, 80), rexp(100))
    theirs <- lapply(calls, function(call) {
      set.seed(2)
      eval(call)
    })
    RNGkind(kinds[1], kinds[2], kinds[3])
  })
  expect_equal(draws, theirs, tolerance = 0)
})

test_that("seeded replicates are quantreg's", {
  skip_if_not_installed("quantreg")
  d <- boot_data()
  for (tau in c(0.31, 0.5, 0.83)) {
    for (bsmethod in c("xy", "pxy", "wxy", "jack", "pwy", "wild")) {
      b <- rq.fit(d$x, d$y, tau)$coefficients
      ours <- with_seed(3, boot.rq(d$x, d$y, tau, 12, bsmethod))
      theirs <- with_seed(3, quantreg::boot.rq(d$x, d$y, tau, 12, bsmethod, coef = b))
      # quantreg's wild replicates depend on the rounding of residuals that should be zero.
      if (bsmethod == "wild" && tau != 0.5) next
      expect_equal(ours$B, theirs$B, tolerance = 1e-5, label = paste(bsmethod, tau))
      if (!is.null(theirs$U)) expect_equal(ours$U, theirs$U)
    }
  }
  expect_equal(
    with_seed(3, boot.rq(d$x, d$y, 0.31, 5, mofn = 30)$B),
    with_seed(3, quantreg::boot.rq(d$x, d$y, 0.31, 5, mofn = 30)$B)
  )
  U <- matrix(with_seed(1, rnorm(12)), 3)
  expect_equal(boot.rq.pwy(U, d$x, d$y, 0.3), quantreg::boot.rq.pwy(U, d$x, d$y, 0.3))
})

test_that("replicates solved on a band are optimal on all rows", {
  d <- boot_data(4000)
  weights <- with_seed(2, runif(4000, 0.2, 3))
  tau <- c(0.1, 0.6)
  tied <- round(d$y)
  for (y in list(d$y, tied)) {
    found <- with_seed(1, boot.rq(d$x, y, tau, 14, "wxy", weights = weights))
    pairs <- with_seed(1, boot.rq(d$x, y, tau[1], 14))
    for (r in c(1, 9:14)) {
      for (k in 1:2) expect_optimal(d$x, y, tau[k], found$B[r, , k], weights * found$U[, r])
      expect_optimal(d$x, y, tau[1], pairs$B[r, ], tabulate(pairs$U[, r], 4000))
    }
  }
})

test_that("gradient and wild replicates solve their own equations", {
  d <- boot_data(4000)
  tau <- 0.7
  solved <- function(pull) native_solve(d$x, d$y, tau - 1, tau, c(pull))$coefficients
  pivot <- with_seed(1, boot.rq(d$x, d$y, tau, 12, "pwy"))
  expect_equal(pivot$B[12, ], solved(crossprod(d$x, (pivot$U[, 12] < tau) - tau)))

  fit <- native_fit(d$x, d$y, tau, dual = TRUE, drop = TRUE)
  clustered <- with_seed(1, boot.rq(d$x, d$y, tau, 12, cluster = rep(1:100, 40)))
  expect_equal(clustered$B[12, ], solved(-crossprod(d$x, clustered$U[, 12] * fit$dual)))
  expect_identical(clustered$U[1:100, ], clustered$U[101:200, ])

  wild <- with_seed(1, boot.rq(d$x, d$y, tau, 12, "wild"))
  r <- fit$residuals
  size <- abs(r + hat(d$x, FALSE) * (tau - (r < 0)) / akj(r, 0)$dens)
  expect_optimal(d$x, d$y - r + 2 * ((wild$U[, 12] > tau) - tau) * size, tau, wild$B[12, ])
})

test_that("every method finds the known spread, and the known correlation across levels", {
  n <- 1500
  x <- cbind(1, with_seed(1, rnorm(n)))
  y <- with_seed(2, sample(qnorm(ppoints(n))))
  truth <- sqrt(0.3 * 0.7 / n) / dnorm(qnorm(0.3))
  for (bsmethod in c("xy", "wxy", "pwxy", "jack", "pwy", "wild", "mcmb", "cluster")) {
    B <- with_seed(1, boot.rq(x, y, c(0.7, 0.3), 300, bsmethod)$B)
    expect_equal(sd(B[, 1, 2]) / truth, 1, tolerance = 0.25, label = bsmethod)
    expect_equal(cor(B[, 1, 1], B[, 1, 2]), 3 / 7, tolerance = 0.4, label = bsmethod)
    expect_gt(mean(B[, 1, 1]), mean(B[, 1, 2]))
  }
  half <- with_seed(1, boot.rq(x, y, 0.3, 300, "jack", mofn = 750)$B)
  expect_equal(sd(half[, 1]) / truth, 1, tolerance = 0.2)
  little <- with_seed(1, boot.rq(x, y, 0.3, 300, "BLB", blbn = 4 * n)$B)
  expect_equal(sd(little[, 1]) / truth, 0.5, tolerance = 0.25)
})

test_that("results do not depend on the threads, and large draws are kept as a record", {
  d <- boot_data(30000, 2)
  run <- function(threads, ...) {
    with_options(list(tauline.threads = threads), with_seed(1, boot.rq(d$x, d$y, 0.3, 36, ...)))
  }
  one <- run(1)
  expect_identical(run(3)$B, one$B)
  expect_identical(run(3, "pwxy")$B, run(1, "pwxy")$B)
  expect_lt(object.size(one$U), 1e4)
  expect_identical(dim(one$U), c(30000L, 36L))
  expect_identical(as.matrix(one$U), with_seed(1, matrix(sample(30000, 30000 * 36, TRUE), 30000)))
  expect_output(print(one$U), "30000 x 36")
  expect_identical(run(2, U = TRUE)$U[, 2], one$U[, 2])
  with_seed(9, {
    before <- .Random.seed
    expect_identical(boot.rq(d$x, d$y, 0.3, U = one$U)$B, one$B)
    expect_identical(.Random.seed, before)
  })
})

test_that("the fitters take given draws", {
  d <- boot_data()
  pairs <- with_seed(1, boot.rq(d$x, d$y, 0.31, 5))
  weighted <- with_seed(1, boot.rq(d$x, d$y, 0.31, 5, "wxy"))
  expect_identical(boot.rq.xy(d$x, d$y, pairs$U, 0.31), pairs$B)
  expect_identical(boot.rq.pxy(d$x, d$y, pairs$U, 0.31), pairs$B)
  expect_identical(boot.rq.wxy(d$x, d$y, weighted$U, 0.31), weighted$B)
  expect_identical(boot.rq(d$x, d$y, 0.31, U = pairs$U)$B, pairs$B)
  expect_identical(dim(boot.rq.pwxy(d$x, d$y, 0.31, R = 7)$B), c(7L, 3L))
  expect_identical(dim(boot.rq.mcmb(d$x, d$y, R = 7)), c(7L, 3L))
})

test_that("a lost column is missing, never zero", {
  d <- boot_data()
  x <- cbind(d$x, rare = rep(1:0, c(1, 59)), twice = 2 * d$x[, 2])
  found <- with_seed(1, boot.rq(x, d$y, R = 30))
  expect_identical(is.na(found$B[, "rare"]), colSums(found$U == 1) == 0)
  expect_false(anyNA(found$B[, 1:3]))
  expect_true(all(is.na(found$B[, "twice"])))
  reference <- with_seed(1, boot.rq(cbind(d$x, 1 - x[, "rare"]), d$y, R = 30))
  expect_identical(is.na(reference$B[, 1]), colSums(found$U == 1) == 0)

  filled <- fill_lost_draws(found$B[, 1:4])
  expect_equal(apply(filled, 2, sd), apply(found$B[, 1:4], 2, sd, na.rm = TRUE))
  fit <- rq(d$y ~ x[, 2:4])
  expect_output(print(with_seed(1, summary(fit, se = "boot"))), "undetermined")
})

test_that("counts equal repeated rows", {
  d <- toy()
  counted <- rq(y ~ x, 0.31, d, weights = w)
  repeated <- rq(y ~ x, 0.31, d[rep(seq_len(nrow(d)), d$w), ])
  errors <- function(fit, ...) with_seed(1, coef(summary(fit, ...)))
  for (bsmethod in c("xy", "wxy", "wild")) {
    expect_equal(
      errors(counted, se = "boot", bsmethod = bsmethod, counts = TRUE),
      errors(repeated, se = "boot", bsmethod = bsmethod)
    )
  }
  for (se in c("BLB", "extreme", "rank")) {
    expect_equal(errors(counted, se = se, counts = TRUE), errors(repeated, se = se))
  }
  many <- boot_data(20000, 2)
  spread <- function(...) sd(with_seed(1, boot.rq(many$x, many$y, R = 100, ...))$B[, 1])
  expect_equal(spread(weights = rep(64, 20000), counts = TRUE) / spread() * 8, 1, tolerance = 0.5)
})

test_that("clustered replicates have the clustered spread, one way and two", {
  d <- with_seed(1, within(expand.grid(i = 1:50, j = 1:50), {
    x <- rnorm(50)[i] + rnorm(50)[j]
    noise <- rnorm(2500)
    y <- rnorm(50)[i] + rnorm(50)[j] + noise
  }))
  fit <- rq(y ~ x, data = d)
  errors <- function(fit, ...) with_seed(1, sqrt(diag(vcov(fit, ...))))
  for (cluster in list(~i, ~ i + j)) {
    for (bsmethod in c("cluster", "xy", "wxy", "jack")) {
      ratio <- errors(fit, se = "boot", bsmethod = bsmethod, cluster = cluster) /
        errors(fit, se = "ker", cluster = cluster)
      expect_lt(max(abs(log(ratio))), 0.3, label = bsmethod)
    }
  }
  free <- rq(noise ~ x, data = d)
  ratio <- errors(free, se = "boot", cluster = ~ i + j) / errors(free, se = "boot")
  expect_lt(max(abs(log(ratio))), 0.3)
})

test_that("any estimator can be bootstrapped, under any dependence", {
  y <- with_seed(1, c(arima.sim(list(ar = 0.5), 200)))
  d <- data.frame(y, w = rep(1:4, 50), g = rep(1:50, each = 4))
  mean_fit <- expectile_reg(y ~ 1, 0.5, d)
  for (bsmethod in c("xy", "wxy", "jack")) {
    found <- with_seed(5, vcov(mean_fit, se = "boot", R = 400, bsmethod = bsmethod))
    expect_equal(sqrt(c(found) * 200) / sd(y), 1, tolerance = 0.12)
  }
  counted <- update(mean_fit, weights = w, counts = TRUE)
  for (fit in list(update(mean_fit, lag = 6), update(mean_fit, cluster = ~g), counted)) {
    expect_equal(c(with_seed(5, vcov(fit, se = "boot", R = 1000)) / vcov(fit)), 1, tolerance = 0.15)
  }
  expect_error(vcov(counted, se = "boot", bsmethod = "jack"), "`counts`", class = "tauline_error")
  scheme <- new_scheme("wxy", 6L, 1L, cluster = c(1L, 2L, 1L, 3L, 2L, 1L))
  w <- with_seed(1, c(scheme_sampler(scheme)(1L)))
  expect_identical(w, with_seed(1, rexp(3))[c(1, 2, 1, 3, 2, 1)])
})

test_that("little bootstraps find the known spread, and extremal intervals the known quantile", {
  d <- with_seed(1, data.frame(x = rnorm(10000), y = rnorm(10000)))
  little <- with_seed(1, coef(summary(rq(y ~ x, data = d), se = "BLB", R = 50)))
  expect_equal(unname(little[, 2]) / sqrt(pi / 2 / 10000), c(1, 1), tolerance = 0.2)
  for (tau in c(0.003, 0.997)) {
    table <- with_seed(1, coef(summary(rq(y ~ x, tau, d), se = "extreme", alpha = 0.02)))
    truth <- c(qnorm(tau), 0)
    expect_true(all(table[, "ciL"] < truth & truth < table[, "ciU"]))
    expect_lt(max(table[, "ciU"] - table[, "ciL"]), 0.6)
  }
})

test_that("bad input is named", {
  d <- boot_data()
  refused <- function(pattern, ...) {
    expect_error(boot.rq(d$x, d$y, ...), pattern, class = "tauline_error")
  }
  refused("`R`", R = 0)
  refused("`bsmethod`", bsmethod = "pairs")
  refused("`mofn`", mofn = 2)
  refused("`mofn`", bsmethod = "wxy", mofn = 30)
  refused("`cluster`", cluster = 1:5)
  refused("`cluster`", cluster = rep(1, 60))
  refused("`cluster` is missing in 1 ", cluster = c(1:59, NA))
  refused("`U`", U = matrix(61, 60, 2))
  refused("`U`", U = matrix(NA_real_, 60, 2))
  refused("`U`", bsmethod = "wxy", U = matrix(-1, 60, 2))
  refused("`blbn`", bsmethod = "BLB")
  refused("clusters", clusters = 1:60)
  expect_error(boot.rq(d$x, replace(d$y, 7, NA)), "y\\[7\\]")
})
