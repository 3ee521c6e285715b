test_that("rqs.fit fits each response", {
  d <- toy()
  x <- cbind(1, d$x)
  b <- rqs.fit(x, cbind(y = d$y, z = d$z), 0.3)
  expect_optimal(x, d$y, 0.3, b["y", ])
  expect_optimal(x, d$z, 0.3, b["z", ])
  expect_error(rqs.fit(x, cbind(1:3)), "101 rows")
})

test_that("recursive least squares is least squares on the first rows", {
  x <- cbind(cars$speed, cars$speed^2)
  b <- lm.fit.recursive(x, cars$dist)
  expect_true(all(b[, 1:4] == 0)) # only two speeds so far
  for (n in c(5, 20, 50)) {
    expect_equal(b[, n], coef(lm(cars$dist ~ x, subset = 1:n)), ignore_attr = TRUE)
  }
})

test_that("combos lists every subset, changing one member at a time", {
  for (p in c(1, 3, 4, 7)) {
    subsets <- combos(7, p)
    expect_setequal(apply(subsets, 2, toString), apply(combn(7, p), 2, toString))
    changed <- vapply(seq_len(ncol(subsets))[-1], function(k) {
      length(setdiff(subsets[, k], subsets[, k - 1]))
    }, 0L)
    expect_true(all(changed == 1L))
  }
  expect_error(combos(100, 50), "too many")
})

test_that("critval is the pointwise value for a point, and quantreg's for a tube", {
  expect_equal(c(critval(0), critval(0, 0.1, 7)), c(qnorm(0.975), qt(0.95, 7)))
  skip_if_not_installed("quantreg")
  expect_equal(critval(10, 0.1, 20), quantreg::critval(10, 0.1, 20), tolerance = 1e-5)
})

test_that("Munge writes values into a formula", {
  munged <- Munge(y ~ qss(x, lambda = l[2]) + m[, 1] + poly(z, k), l = c(1, 2.5), k = 3)
  expect_equal(munged, y ~ qss(x, lambda = 2.5) + m[, 1] + poly(z, 3))
})

test_that("rqs.fit() marks aliased columns and names an entry that is not finite", {
  x <- cbind(1, cars$speed, 2 * cars$speed)
  y <- cbind(cars$dist, sqrt(cars$dist))
  expect_equal(rqs.fit(x, y, 0.33)[2L, ], rq.fit(x, y[, 2L], 0.33)$coefficients)
  expect_error(rqs.fit(x, replace(y, 53L, NA)), "y[3, 2]", fixed = TRUE)
})
