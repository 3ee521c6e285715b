by_hand <- function(call, d, fold, trains = `!=`, folds = unique(fold)) {
  parts <- lapply(folds, function(k) {
    as.matrix(predict(fit_on(call, d[trains(fold, k), ]), d[fold == k, ]))
  })
  do.call(rbind, parts)[rownames(d)[fold %in% folds], , drop = FALSE]
}

test_that("held-out predictions are those of fits on the other rows", {
  d <- transform(catalogue_data(), x = x + z / 100)
  fold <- rep(1:3, each = 40)
  calls <- c(model_calls[c("rqs", "weighted", "noncrossing", "expectile")], alist(
    rq(y ~ x + offset(z / 9), 0.317, d), rqss(y ~ qss(x) + offset(z / 9), 0.317, d, weights = w)
  ))
  for (call in calls) {
    found <- rq_cv(fit_on(call, d), foldid = fold)
    held <- by_hand(call, d, fold)
    expect_equal(c(found$predicted), c(held), tolerance = 1e-5, label = deparse1(call))
  }
  expect_equal(unname(found$loss), pinball_loss(d$y, held, 0.317, d$w))
  call <- quote(rq_counts(count ~ x + offset(z / 9), 0.317, d))
  found <- rq_cv(fit_on(call, d), foldid = fold)
  expect_gt(mean(found$predicted == by_hand(call, d, fold)), 0.9) # the jitters differ
  # One step from the whole fit stands for a nonlinear refit.
  call <- quote(nlrq(y ~ a * exp(b * x), d, list(a = 4, b = 0.01), 0.317))
  found <- rq_cv(fit_on(call, d), foldid = fold)
  expect_equal(c(found$predicted), c(by_hand(call, d, fold)), tolerance = 0.005)
})

test_that("every fit is validated or refused with its reason", {
  d <- catalogue_data()
  for (name in Filter(can_run, names(model_calls))) {
    fit <- suppressWarnings(fit_on(model_calls[[name]], d))
    if (!inherits(fit, "tauline_estimate")) next
    found <- tryCatch(rq_cv(fit, foldid = rep(1:3, each = 40)), tauline_error = conditionMessage)
    if (is.character(found)) {
      expect_match(found, "cannot", label = name)
    } else {
      expect_true(all(found$loss > 0 & is.finite(found$loss)), label = name)
    }
  }
})

test_that("folds keep clusters whole, or run forward", {
  d <- catalogue_data()
  d$y[5] <- NA
  call <- quote(rq(y ~ z, 0.317, d))
  for (found in list(
    rq_cv(fit_on(call, d), 3, cluster = ~id), rq_cv(rq(y ~ z, 0.3, d, cluster = ~id), 3),
    rq_cv(y ~ z + x, 0.3, d, nlambda = 3, nfolds = 3, cluster = ~id)
  )) {
    expect_true(all(rowSums(table(d$id[-5], found$foldid) > 0) == 1))
  }
  found <- rq_cv(fit_on(call, d), 3, forward = TRUE)
  expect_false(is.unsorted(found$foldid))
  held <- by_hand(call, d[-5, ], found$foldid, `<`, 2:4)
  expect_equal(unname(found$loss), pinball_loss(d[rownames(held), "y"], held, 0.317))
  expect_equal(rq_cv(rq(y ~ z, 0.317, d, lag = 2), 3)$loss, found$loss)
  path <- rq_cv(y ~ z, 0.317, d, lambda = c(1, 0), nfolds = 3, forward = TRUE)
  expect_equal(path$cvm[2], unname(found$loss))
  subsets <- rq_cv(y ~ z, 0.317, d, size = 0:1, nfolds = 3, forward = TRUE)
  expect_equal(subsets$cvm[2], unname(found$loss))
  expect_error(rq_cv(rq(y ~ x | id, 0.4, d), 3, cluster = ~id), "cluster = FALSE")
  expect_error(rq_cv(fit_on(call, d), foldid = d$id, cluster = ~id), "not both")
})

test_that("several levels give what each gives alone", {
  d <- catalogue_data()
  fold <- rep_len(1:3, 120)
  validated <- function(tau) rq_cv(y ~ x + g + w, tau, d, nlambda = 6, foldid = fold)
  both <- validated(c(0.7, 0.3))
  expect_equal(coef(both)[, 2], coef(validated(0.7))[, 1])
  expect_equal(predict(both, d[1:2, ])[, 1], predict(validated(0.3), d[1:2, ])[, 1])
  path <- rq_path(y ~ x + g + w, c(0.3, 0.7), d, nlambda = 6)
  expect_equal(rq_cv(path, foldid = fold)[[2]]$cvm, both[[2]]$cvm)
  expect_equal(coef(rq_choose(path, "bic"))[, 1], coef(rq_choose(path[[1]]))[, 1])
  expect_identical(generics::tidy(both)$tau, rep(c(0.3, 0.7), each = 6))
  expect_output(print(both), "tau = 0.3.*tau = 0.7")
})

test_that("a lasso has no intervals unless its bootstrap is asked for", {
  fit <- rq(mpg ~ wt + hp, 1:2 / 3, mtcars, method = "lasso", lambda = 3)
  expect_true(all(is.na(confint(fit))))
  expect_output(print(summary(fit)), "rq_effect")
  expect_true(all(is.finite(confint(fit, se = "boot", R = 20))))
})

test_that("a row whose level is held out with it is not scored, whichever level is the base", {
  d <- transform(catalogue_data(), rare = c("z", rep_len(c("a", "b"), 119)), w = c(1, 0, w[-1:-2]))
  fold <- rep_len(1:3, 120)
  found <- lapply(c("a", "z"), function(base) {
    d$rare <- relevel(factor(d$rare), base)
    rq_cv(rq(y ~ z * rare, 0.317, d, weights = w), foldid = fold)
  })
  expect_equal(found[[1]]$predicted, found[[2]]$predicted)
  expect_identical(which(is.na(found[[1]]$predicted)), 1L)
  expect_error(rq_cv(rq(y ~ z + factor(id), 0.317, d), 3, cluster = ~id), "No held-out row")
})

test_that("one fold has no error, and several levels can be updated", {
  d <- catalogue_data()
  expect_identical(unname(rq_cv(rq(y ~ z, 0.3, d), 1, forward = TRUE)$std.error), NA_real_)
  path <- rq_path(y ~ x + w, c(0.3, 0.7), d, nlambda = 3)
  larger <- rq_path(y ~ x + w + z, c(0.3, 0.7), d, nlambda = 3)
  expect_equal(coef(update(path, . ~ . + z)), coef(larger))
  expect_error(logLik(path), "has no likelihood")
})
