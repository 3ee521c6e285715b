test_that("best subsets are those of enumeration on correlated columns", {
  for (seed in 1:4) {
    d <- sparse_truth(40, 9, seed, correlation = 0.9)
    for (loss in c("quantile", "expectile")) {
      fit <- rq_subset(d$x, d$y, 0.3, 2:4, loss = loss)
      expect_equal(fit$rho, sapply(2:4, by_enumeration, x = d$x, y = d$y, tau = 0.3, loss = loss))
      expect_true(all(fit$proven))
    }
  }
})

test_that("the search alone finds columns that help only together", {
  d <- sparse_truth(300, 400)
  d$x[, 4] <- d$x[, 3] + 0.3 * d$x[, 4]
  y <- d$y + 8 * (d$x[, 3] - d$x[, 4])
  fit <- rq_subset(d$x, y, 0.5, 4, effort = 0)
  expect_identical(fit$active, 1:4)
  expect_false(fit$proven)
  expect_optimal(cbind(1, d$x[, 1:4]), y, 0.5, coef(fit)[1:5])
})

test_that("keep, weights and a dropped intercept are honoured", {
  d <- sparse_truth(50, 8, correlation = 0.7)
  fit <- rq_subset(d$x, d$y, 0.6, 3, keep = "V8", weights = d$w)
  expect_equal(fit$rho, by_enumeration(d$x, d$y, 0.6, 3, keep = 8, w = d$w))
  expect_true(coef(fit)[["V8"]] != 0)
  through_zero <- rq_subset(d$x, d$y, 0.6, 0:1, intercept = FALSE)
  single <- vapply(1:8, function(j) rq.fit(d$x[, j], d$y, 0.6)$rho, 0)
  expect_equal(through_zero$rho, c(sum(d$y * (0.6 - (d$y < 0))), min(single)))
  expect_equal(rq_subset(y ~ x + z + g, data = toy(), size = 3, keep = "g")$active, c(1, 3, 4))
  expect_error(rq_subset(d$x, d$y, size = 1, keep = 1:2), "`keep`")
  expect_error(rq_subset(d$x, d$y, size = 9), "`size`")
  expect_error(rq_subset(d$x, d$y, keep = "age"), "age")
})

test_that("repeated, constant and sparse columns, and perfect fits, do no harm", {
  skip_if_not_installed("Matrix")
  d <- sparse_truth(40, 5)
  x <- cbind(d$x * (abs(d$x) > 0.5), 1, 0)
  x <- cbind(x, x[, 1])
  for (loss in c("quantile", "expectile")) {
    fit <- rq_subset(x, d$y, 0.4, c(2, 8), loss = loss)
    expect_identical(fit$df, c(2L, 5L))
    sparse <- rq_subset(Matrix::Matrix(x, sparse = TRUE), d$y, 0.4, c(2, 8), loss = loss)
    expect_equal(sparse$rho, fit$rho)
    expect_identical(rq_subset(x, 1 + x[, 2], 0.4, 3, loss = loss)$active, 2L)
  }
})
