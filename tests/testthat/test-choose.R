test_that("cross-validation is that of separate fits without each fold", {
  d <- sparse_truth(60, 15)
  fold <- rep(c("a", "b", "c"), 20)
  cases <- list(
    list(rq_path, lambda = c(0.2, 0.05)), list(rq_path, lambda = 2:1 / 10, penalty = "adaptive"),
    list(rq_path, lambda = c(0.5, 0.1), loss = "expectile"), list(rq_subset, size = 1:2)
  )
  for (case in cases) {
    losses <- sapply(unique(fold), function(k) {
      out <- fold == k
      fit <- do.call(case[[1]], c(list(d$x[!out, ], d$y[!out], 0.3, weights = d$w[!out]), case[-1]))
      r <- d$y[out] - predict(fit, d$x[out, ])
      colSums(d$w[out] * abs(0.3 - (r < 0)) * abs(r)^(1 + (fit$loss == "expectile")))
    })
    cv <- do.call(rq_cv, c(list(d$x, d$y, 0.3, weights = d$w, foldid = fold), case[-1]))
    expect_equal(cv$cvm, unname(rowSums(losses)) / sum(d$w))
  }
})

test_that("the two rules of cross-validation follow their definitions and the seed", {
  d <- sparse_truth(90, 30)
  cv <- with_seed(1, rq_cv(d$x, d$y, nlambda = 20, nfolds = 5))
  best <- which.min(cv$cvm)
  expect_identical(cv$lambda.min, cv$lambda[best])
  expect_identical(cv$lambda.1se, max(cv$lambda[cv$cvm <= cv$cvup[best]]))
  expect_identical(coef(cv), coef(cv$fit, s = cv$lambda.1se))
  expect_identical(predict(cv, d$x, s = "lambda.min"), predict(cv$fit, d$x, s = cv$lambda.min))
  one_thread <- with_options(list(tauline.threads = 1), with_seed(1, rq_cv(cv$fit, nfolds = 5)))
  expect_identical(one_thread$cvm, cv$cvm)
  expect_output(print(cv), "5-fold")
  expect_identical(tidy.tauline_cv(cv)$estimate, cv$cvm)
  expect_s3_class(with_seed(1, rq_cv(y ~ x + z, 0.4, toy(), size = 0:2, nfolds = 3)), "tauline_cv")
  expect_error(rq_cv(d$x, d$y, nfolds = 1), "`nfolds`")
  expect_error(rq_cv(d$x, d$y, foldid = 1:3), "`foldid`")
})

test_that("BIC and the pivotal rule find the true columns, in the middle and in a tail", {
  d <- sparse_truth(600, 80)
  for (loss in c("quantile", "expectile")) {
    for (tau in c(0.5, 0.9)) {
      path <- rq_path(d$x, d$y, tau, loss = loss, nlambda = 20, lambda.min.ratio = 0.05)
      expect_identical(rq_choose(path, "bic")$active, 1:2)
      expect_identical(rq_choose(path, "pivotal")$active, 1:2)
      sizes <- rq_subset(d$x, d$y, tau, 1:4, loss = loss, effort = 0)
      expect_identical(rq_choose(sizes)$active, 1:2)
    }
  }
  expect_identical(rq_choose(rq_path(d$x, replace(d$y, 1, 1e6), nlambda = 40))$active, 1:2)
})

test_that("a refit is the plain fit, and the rules leave the random stream alone", {
  d <- sparse_truth(200, 40)
  with_seed(1, {
    before <- .Random.seed
    fit <- rq_path(d$x, d$y, 0.3, "pivotal")
    expect_equal(coef(fit, refit = TRUE)[1:3], unname(coef(rq(d$y ~ d$x[, 1:2], 0.3))))
    expect_identical(.Random.seed, before)
  })
  expect_equal(rq_choose(fit, "pivotal", multiple = 2.2)$lambda, 2 * fit$lambda)
})

test_that("double selection covers where a refit after the lasso does not", {
  covered <- with_seed(1, replicate(60, {
    x <- matrix(rnorm(150 * 40), 150)
    dose <- 2 * x[, 1] + rnorm(150)
    x <- cbind(dose, x)
    y <- dose + 0.6 * x[, 2] + x[, 3] + rnorm(150)
    chosen <- rq_path(x, y, lambda = "pivotal", penalty.factor = c(0, rep(1, 40)))$active
    ends <- rbind(confint(rq_effect(x, y, 0.5, "dose")), confint(rq(y ~ x[, chosen]))[2, ])
    ends[, 1] < 1 & 1 < ends[, 2]
  }))
  expect_gt(mean(covered[1, ]), 0.85)
  expect_lt(mean(covered[2, ]), 0.5)
})

test_that("effects have their methods, for formulas, expectiles and several levels", {
  d <- toy(300)
  fit <- rq_effect(y ~ x + z + g, c(0.3, 0.6), d, targets = c("x", "g"), loss = "expectile")
  expect_identical(dim(coef(fit)), c(3L, 2L))
  chosen <- model.matrix(~ x + z + g, d)[, c("x", fit$controls[[1]])]
  expect_equal(coef(fit)[["x", 1]], coef(expectile_reg(d$y ~ chosen, 0.3))[[2]])
  expect_equal(unname(confint(fit)[, 1]), tidy.tauline_effect(fit)$conf.low)
  expect_equal(unname(predict(fit, d)), unname(model.matrix(~ x + g, d)[, -1] %*% coef(fit)))
  expect_output(print(fit), "double selection")
  path <- rq_path(y ~ x + z + g, 0.4, d)
  expect_equal(confint(path, "x"), confint(rq_effect(y ~ x + z + g, 0.4, d, targets = "x")))
  expect_error(rq_effect(y ~ x + z, data = d), "`targets`")
  expect_error(rq_effect(y ~ x + I(2 * x), data = d, targets = "x"), "cannot be told")
})

test_that("fitted values and residuals are those of the chosen step, on the fit's own rows", {
  cv <- rq_cv(mpg ~ wt + hp, 0.5, mtcars, nlambda = 10, foldid = rep(1:4, 8))
  line <- cbind(1, mtcars$wt, mtcars$hp) %*% coef(cv)
  expect_equal(c(fitted(cv)), c(line))
  expect_equal(c(residuals(cv)), mtcars$mpg - c(line))
  expect_identical(nobs(cv), 32L)
  expect_equal(confint(cv, "wt"), confint(cv$fit, "wt"))
  expect_error(residuals(cv$fit, newdata = mtcars[32:1, ]), "newdata")
})
