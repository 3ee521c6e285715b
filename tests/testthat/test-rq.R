test_that("known answers are reproduced", {
  expect_equal(unname(coef(rq(foodexp ~ income, data = engel))), c(81.4822474, 0.5601806))
  sol <- rq(y ~ x, tau = -1, data = Bosco)$sol
  expect_equal(sol["tau", ], c(0, 0.2133774, 0.4778956, 0.7320197, 1), tolerance = 1e-6)
  expect_equal(sol["x", 1:4], c(490.5336, 560.5692, 800.1431, 713.0950), tolerance = 1e-6)
})

for (method in c("auto", "br", "fn")) {
  test_that(paste("method", method, "ends at a certified optimum on hard problems"), {
    for (family in names(hard_families)) {
      large <- startsWith(family, "large_")
      for (seed in if (large) match(method, c("auto", "br", "fn")) else 1:3) {
        h <- hard_families[[family]](seed)
        fit <- rq(h$y ~ h$x - 1, h$tau, weights = h$weights, method = method)
        expect_false(anyNA(coef(fit)))
        expect_optimal(h$x, h$y, h$tau, coef(fit), h$weights, paste(family, seed))
      }
    }
  })
}

test_that("every method solves the linear program, with weights and several levels", {
  d <- toy()
  x <- model.matrix(~ x + g, d)
  best <- lapply(c(0.23, 0.77), function(tau) by_lp(x, d$y - d$z, tau, d$w))
  for (method in names(dense_solvers)) {
    fit <- rq(y ~ x + g + offset(z), c(0.77, 0.23, 0.77), d, weights = w, method = method)
    expect_equal(fit$rho, sapply(best, `[[`, "loss"))
    expect_equal(unname(coef(fit)), sapply(best, `[[`, "coef"))
    expect_equal(fitted(fit), x %*% coef(fit) + d$z)
    expect_equal(resid(fit), d$y - fitted(fit))
    expect_equal(colSums(resid(fit) == 0), c(4, 4), ignore_attr = TRUE)
  }
})

test_that("fits have quantreg's fields and values", {
  skip_if_not_installed("quantreg")
  ours <- rq(foodexp ~ income, 0.3, engel)
  theirs <- quantreg::rq(foodexp ~ income, 0.3, engel)
  for (field in c("coef", "resid", "fitted", "rho", "tau", "x", "y", "dual", "method", "formula")) {
    expect_equal(do.call(`$`, list(ours, field)), do.call(`$`, list(theirs, field)), label = field)
  }
  expect_equal(c(logLik(ours)), c(logLik(theirs)))
  expect_equal(AIC(ours, k = -1), AIC(theirs, k = -1))
  expect_equal(extractAIC(ours), c(extractAIC(theirs)))
  expect_identical(capture.output(ours)[-2], capture.output(theirs)[-2])
  tau <- c(0.9, 0.1, 1 / 3)
  expect_equal(coef(rq(y ~ x, tau, toy())), coef(quantreg::rq(y ~ x, tau, toy())))
  ours <- rq(y ~ x, -1, toy(30))
  theirs <- quantreg::rq(y ~ x, -1, toy(30))
  expect_equal(ours$sol, theirs$sol)
  expect_equal(ours$dsol, theirs$dsol)
  expect_equal(c(predict(ours, toy(3))), c(quantreg::predict.rq.process(theirs, toy(3))))
})

test_that("the dual certifies a weighted fit", {
  d <- toy()
  fit <- rq(y ~ x + z, 0.3, d, weights = w - 1)
  expect_true(all(fit$dual >= 0 & fit$dual <= 1))
  expect_equal(drop(crossprod(fit$x, fit$dual)), 0.7 * colSums(fit$x))
  expect_equal(fit$dual[resid(fit) != 0], as.numeric(resid(fit) > 0)[resid(fit) != 0])
})

test_that("the process holds the fit at every level", {
  d <- toy()
  process <- rq(y ~ x + offset(z), -1, d, weights = w)
  tau <- c(0.123, 0.567, 0.891)
  at <- findInterval(tau, process$tau)
  fit <- rq(y ~ x + offset(z), tau, d, weights = w)
  expect_equal(coef(process)[, at], coef(fit), ignore_attr = TRUE)
  expect_equal(resid(process)[, at], resid(fit), ignore_attr = TRUE)
  expect_output(print(process), "solutions")
  expect_error(rq(y ~ x, -1, d, method = "fn"), "whole process")
})

test_that("aliased columns are NA, and a prediction that needs them warns", {
  d <- transform(toy(), both = x + z)
  fit <- rq(y ~ x + z + both, data = d)
  expect_identical(is.na(coef(fit)), is.na(coef(lm(y ~ x + z + both, d))))
  expect_equal(df.residual(fit), 98)
  expect_equal(expect_silent(predict(fit, d)), fitted(fit))
  expect_warning(predict(fit, transform(d, both = 0)), "aliased `both`")
})

test_that("the generics of lm() work", {
  d <- toy()
  d$y[1:3] <- NA
  fit <- rq(y ~ x + z + g, data = d, na.action = na.exclude, offset = z)
  reference <- lm(y ~ x + z + g, d, na.action = na.exclude)
  expect_equal(model.matrix(fit), model.matrix(reference))
  expect_equal(c(nobs(fit), df.residual(fit)), c(98, 93))
  expect_identical(is.na(resid(fit)), is.na(resid(reference)))
  expect_equal(predict(fit), fitted(fit))
  expect_equal(predict(fit, d[4:9, ]), fitted(fit)[4:9])
  expect_equal(BIC(fit), -2 * c(logLik(fit)) + 5 * log(98))
  expect_equal(AIC(fit, update(fit, . ~ x))$df, c(5, 2))
  expect_equal(model.matrix(update(fit, model = FALSE)), model.matrix(fit))
  full <- rq(y ~ x + z + g, data = d)
  expect_equal(all.vars(formula(step(full, trace = 0, k = log(98)))), c("y", "x"))
  expect_equal(drop1(full)["z", "AIC"], c(AIC(update(full, . ~ . - z))))
  expect_s3_class(rq(y ~ x, data = d, method = "model.frame"), "data.frame")
  expect_equal(predict(unserialize(serialize(fit, NULL)), d), predict(fit, d))
})

test_that("labels tell close levels apart", {
  expect_identical(level_labels(c(0.1, 0.25)), c("tau= 0.10", "tau= 0.25"))
  expect_identical(level_labels(c(0.9991, 0.9994)), c("tau= 0.9991", "tau= 0.9994"))
  expect_identical(colnames(coef(rq(y ~ 1, 0:1, toy()))), c("tau= 0", "tau= 1"))
})

test_that("a fitter of one's own gets each level and the weights", {
  rq.fit.mine <- function(x, y, tau, note) list(coefficients = rq.fit(x, y, tau)$coef, note = note)
  fit <- rq(y ~ x, c(0.2, 0.7), toy(), weights = w, method = "mine", note = "kept")
  expect_equal(fit$rho, rq(y ~ x, c(0.2, 0.7), toy(), weights = w)$rho)
  expect_identical(fit$note, "kept")
})

test_that("bad input is named", {
  d <- toy()
  expect_error(rq(y ~ x, 95, d), "`tau`.*95", class = "tauline_error_tau")
  expect_error(rq(y ~ x, c(-1, 0.5), d), "`tau`")
  expect_error(rq(y ~ x, d), "data = ")
  expect_error(rq(y ~ x, data = d, weights = -w), "`weights`")
  expect_error(rq(y ~ x, data = d, weights = 0 * w), "all zero")
  expect_error(rq(y ~ log(w - 1), data = d), "`log\\(w - 1\\)` must be finite")
  expect_error(rq(I(y / 0) ~ x, data = d), "`I\\(y/0\\)` must be finite")
  expect_error(rq(y ~ x, data = d, taus = 0.9), "`taus`")
  expect_error(rq(y ~ x, data = d, method = "simplex"), "`method` must be one of")
  expect_error(rq(y ~ x, 1:2 / 3, d, ci = TRUE), "one level")
  expect_warning(rq(y ~ x, data = d, alpha = 0.05), "`alpha` has no effect")
  expect_error(rq(1), "`formula`")
})
