test_that("predictions rebuild data-dependent terms, and keep missing rows", {
  d <- toy()
  fit <- rq(y ~ poly(x, 2) + scale(z) + g, c(0.2, 0.8), d)
  new <- transform(d[3:6, ], g = as.character(g))
  expect_equal(predict(fit, new), fitted(fit)[3:6, ])
  new$g[2] <- NA
  expect_identical(unname(is.na(predict(fit, new)[, 1])), c(FALSE, TRUE, FALSE, FALSE))
  expect_identical(rownames(predict(fit, new, na.action = na.omit)), c("3", "5", "6"))
  expect_length(predict(rq(y ~ x + g, data = d), d[0, ]), 0)
  expect_equal(unname(predict(rq(y ~ 1, data = d), d[1:2, ])), rep(median(d$y), 2))
  expect_equal(predict.rqs(fit, d), predict(fit, d))
})

test_that("bad requests are named", {
  fit <- rq(y ~ x, data = toy())
  expect_error(predict(fit, data.frame(x = "1")), "`x` was numeric")
  expect_error(predict(fit, data.frame(u = 1), type = "median"), "`type`")
  expect_warning(predict(fit, type = "direct"), "`interval`")
  expect_error(predict(fit, stepfun = TRUE), "several levels")
  expect_warning(predict(fit, new_data = toy()), "`new_data`")
})

test_that("the process of one sample is its empirical distribution", {
  y <- toy(20)$y
  process <- rq(y ~ 1, -1)
  grid <- c(y, seq(-5, 8, 0.1))
  expect_equal(predict(process, data.frame(a = 1), type = "Fhat")(grid), ecdf(y)(grid))
  steps <- predict(process, data.frame(a = 1), stepfun = TRUE)
  expect_equal(steps(1:9 / 10 + 0.01), quantile(y, 1:9 / 10 + 0.01, names = FALSE, type = 1))
})

test_that("rearrangement sorts steps and keeps their widths and continuity", {
  f <- stepfun(c(1, 2, 4, 7), c(5, 3, 9, 1, 4))
  expect_equal(rearrange(f)(c(1, 3.9, 4, 4.9, 5, 7)), c(1, 1, 3, 3, 9, 9))
  expect_equal(rearrange(f, 0, 8)(0:7), c(1, 1, 1, 3, 4, 5, 9, 9))
  left <- stepfun(c(1, 2, 4, 7), c(5, 3, 9, 1, 4), right = TRUE)
  expect_equal(rearrange(left)(c(4, 4.1, 5, 5.1)), c(1, 3, 3, 9))
  tau <- 1:19 / 20
  rising <- stepfun(tau, c(1, 1:19))
  expect_identical(rearrange(list(rising))[[1]](tau), rising(tau))
  expect_equal(rearrange(rbind(c(3, 1, 2), c(4, 6, 5))), rbind(1:3, 4:6))
  expect_error(rearrange(sin), "`f`")
  expect_error(rearrange(f, 3, 2), "`xmax`")
})

test_that("a row that the data do not determine gets no prediction", {
  fit <- rq(y ~ x + z, c(0.3, 0.7), transform(toy(), z = 2 * x))
  expect_warning(found <- predict(fit, data.frame(x = 1, z = 2:3), interval = "conf"), "aliased")
  expect_equal(unname(apply(is.na(found), 1, mean)), 0:1)
})

test_that("variables that are not taken from `newdata` are refused", {
  d <- toy()
  fit <- rq(d$y ~ d$x)
  expect_error(predict(fit, data.frame(x = 1:2)), "outside `newdata`")
  expect_error(predict(fit, transform(d, x = x + 1)), "`d\\$x` differs")
  expect_equal(predict(fit, d), fitted(fit))
})

test_that("prediction intervals cover where the model cannot shift up or down", {
  draw <- function(n) transform(data.frame(x = rexp(n)^2), y = 2 * x + rnorm(n))
  d <- with_seed(1, draw(1000))
  new <- with_seed(2, draw(5000))
  for (fit in list(rq(y ~ x - 1, 0.5, d), nlrq(y ~ a * x^b, d, c(a = 1, b = 1)))) {
    bounds <- predict(fit, new, interval = "prediction", level = 0.9)
    expect_equal(mean(bounds[, 2] <= new$y & new$y <= bounds[, 3]), 0.9, tolerance = 0.03)
  }
})

test_that("a row gets NA if it parts a smooth's variable from a term that repeats it", {
  skip_if_not_installed("mgcv")
  set.seed(1)
  d <- data.frame(x = runif(300), z = runif(300), g = gl(2, 150), w = 1)
  d <- transform(d, twin = 2 * x + 1, y = sin(4 * x) + z + rnorm(300) / 5)
  d[1, c("twin", "w")] <- 0
  new <- data.frame(x = 0.3, twin = c(1.6, 2.6), z = 0.5, g = factor(1, 1:2))
  fits <- list(
    rq_gam(y ~ twin + s(x), data = d, weights = w),
    rq_gam(y ~ s(twin) + z + te(x, z), data = d[-1, ]),
    rq_gam(y ~ twin + g + s(x, by = g), 1:2 / 3, d[-1, ]),
    rqss(y ~ twin + qss(x, lambda = 1), data = d, weights = w),
    rqss(y ~ twin + qss(cbind(x, z), lambda = 1), data = d[-1, ]),
    rqss(y ~ 0 + qss(twin, lambda = 1) + qss(x, lambda = 1), data = d[-1, ])
  )
  for (fit in fits) {
    expect_warning(found <- cbind(predict(fit, new)), "linear function of other terms")
    expect_equal(unname(is.na(found[, 1])), c(FALSE, TRUE))
    expect_false(anyNA(expect_silent(predict(fit, d[-1, ]))))
  }
  determined <- list(
    rq_gam(y ~ twin + s(x), data = d), rq_gam(y ~ x + s(x), data = d),
    rq_gam(y ~ twin + s(x, by = z), data = d[-1, ])
  )
  for (fit in determined) expect_false(anyNA(expect_silent(predict(fit, new))))
})
