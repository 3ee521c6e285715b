test_that("the middle expectile is least squares", {
  d <- toy()
  d$twice <- 2 * d$x
  fit <- expectile_reg(y ~ x + twice + g + offset(z), 0.5, d, weights = w)
  least <- lm(y ~ x + twice + g + offset(z), d, weights = w)
  expect_equal(coef(fit), coef(least))
  expect_equal(fitted(fit), fitted(least))
  expect_equal(c(logLik(expectile_reg(y ~ x, data = d))), c(logLik(lm(y ~ x, d))))
})

test_that("expectiles match reweighted least squares, small and large", {
  for (n in c(101, 60000)) {
    d <- toy(n)
    x <- model.matrix(~ x + z + g, d)
    fit <- expectile_reg(y ~ x + z + g, c(0.001, 0.3, 0.95), d, weights = w - 1)
    for (k in 1:3) {
      want <- by_irls(x, d$y, fit$tau[k], d$w - 1)
      expect_equal(unname(coef(fit)[, k]), want$coef, tolerance = 1e-10)
      expect_equal(fit$rho[k], want$loss)
    }
  }
})

test_that("timestamps and raw polynomials lose no accuracy", {
  d <- toy(300)
  d$time <- 1.7e9 + 1000 * d$x
  expect_equal(fitted(expectile_reg(y ~ time, 0.8, d)), fitted(expectile_reg(y ~ x, 0.8, d)))
  expect_equal(
    fitted(expectile_reg(y ~ poly(x + 10, 4, raw = TRUE), 0.8, d)),
    fitted(expectile_reg(y ~ poly(x, 4), 0.8, d)),
    tolerance = 1e-6
  )
})

test_that("expectile errors are the sandwich, with and without clusters", {
  d <- toy(4000)
  d$id <- rep(1:1000, 4)
  fit <- expectile_reg(y ~ x + z, 0.85, d, weights = w)
  x <- model.matrix(fit)
  sides <- d$w * abs(0.85 - (resid(fit) < 0))
  bread <- solve(crossprod(x, sides * x))
  scores <- x * sides * resid(fit)
  expect_equal(vcov(fit), bread %*% crossprod(scores) %*% bread, tolerance = 0.02)
  clustered <- bread %*% crossprod(rowsum(scores, d$id)) %*% bread
  expect_equal(vcov(fit, cluster = ~id), clustered, tolerance = 0.02)
  expect_equal(vcov(update(fit, cluster = ~id)), vcov(fit, cluster = ~id))
  expect_equal(diag(with_seed(1, vcov(fit, se = "boot"))), diag(vcov(fit)), tolerance = 0.25)
  band <- predict(fit, d, interval = "prediction", level = 0.8)
  expect_equal(weighted.mean(band[, 2] < d$y & d$y < band[, 3], d$w), 0.8, tolerance = 0.02)
})

test_that("expectile_reg takes matrices, and names bad input", {
  d <- toy()
  x <- cbind(x = d$x, y = d$z)
  fit <- expectile_reg(x, d$y, 0.2, weights = d$w)
  expect_equal(unname(coef(fit)), unname(coef(expectile_reg(y ~ x + z, 0.2, d, w))))
  expect_equal(unname(predict(fit, x)), unname(fitted(fit)))
  expect_length(coef(expectile_reg(x, d$y, intercept = FALSE)), 2)
  expect_error(expectile_reg(y ~ x, 1, d), "strictly")
  expect_error(expectile_reg(y ~ log(w - 1), 0.5, d), "log(w - 1)", fixed = TRUE)
})

test_that("a sparse design gives the dense fit, errors and predictions", {
  skip_if_not_installed("Matrix")
  d <- toy(3000)
  x <- model.matrix(~ x + g + I(g == "b"), d)[, -1]
  sparse_x <- Matrix::Matrix(x, sparse = TRUE)
  dense <- expectile_reg(x, d$y, c(0.1, 0.7), weights = d$w - 1)
  sparse <- expectile_reg(sparse_x, d$y, c(0.1, 0.7), weights = d$w - 1)
  expect_equal(unname(coef(sparse)), unname(coef(dense)))
  expect_equal(sparse$rho, dense$rho)
  expect_equal(unname(predict(sparse, sparse_x[1:5, ])), unname(fitted(dense)[1:5, ]))
  expect_equal(unname(vcov(sparse)), unname(vcov(dense)), tolerance = 0.02)
  id <- rep(1:1000, 3)
  expect_equal(c(vcov(sparse, cluster = id)), c(vcov(dense, cluster = id)), tolerance = 0.02)
  expect_equal(summary(sparse)[[1]]$pseudo_r2, summary(dense)[[1]]$pseudo_r2)
})

test_that("a fit without its frame notices that the data have changed", {
  d <- toy(100)
  fit <- expectile_reg(y ~ x, 0.7, d, model = FALSE)
  expect_equal(vcov(fit), vcov(expectile_reg(y ~ x, 0.7, d)))
  d$y <- 10 * d$y
  expect_error(vcov(fit), "have changed")
})

test_that("the errors of least squares are HC3, and more for a row that lies far out", {
  d <- with_seed(1, data.frame(x = c(runif(29), 4), y = rnorm(30)))
  x <- cbind(1, d$x)
  least_squares <- lm(y ~ x, d)
  h <- hatvalues(least_squares)
  influence <- x %*% solve(crossprod(x)) * resid(least_squares) / (1 - h)^pmin(pmax(7.5 * h, 1), 2)
  expect_equal(unname(vcov(expectile_reg(y ~ x, 0.5, d))), crossprod(influence))
})

test_that("the pseudo R-squared compares the loss with that of an intercept, as lm() does at 0.5", {
  d <- transform(toy(1300), w = replace(w, 1:9, 0))
  tau <- c(0.02, 0.5, 0.9)
  fit <- expectile_reg(y ~ x + z, tau, d, weights = w)
  found <- unname(vapply(summary(fit), `[[`, 0, "pseudo_r2"))
  expect_equal(found, unname(1 - fit$rho / expectile_reg(y ~ 1, tau, d, weights = w)$rho))
  expect_equal(found[2], summary(lm(y ~ x + z, d, weights = w))$r.squared)
})

test_that("a perfect fit of a smooth loss gets no errors, but a fit with little noise does", {
  d <- transform(toy(200), y = 3.1 + 0.7 * x, far = z + 50)
  fit_both <- function(d) {
    list(expectile_reg(y ~ x + far, 1:2 / 3, d), rq(y ~ x + far, 0.3, d, method = "conquer"))
  }
  for (fit in fit_both(d)) {
    expect_true(all(is.na(confint(fit))))
    expect_output(print(summary(fit)), "Every row is tied with the fit")
  }
  for (fit in fit_both(transform(d, y = y + 1e-9 * w))) expect_false(anyNA(confint(fit)))
})
