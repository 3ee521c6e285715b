two_lines <- function(n) {
  d <- data.frame(x = runif(n), rare = runif(n) < 0.3)
  transform(d, y = ifelse(rare, 12 - 2 * x, 3 * x) + rnorm(n))
}

test_that("components that lie far apart are each group's own fit", {
  set.seed(1)
  d <- two_lines(300)
  before <- .Random.seed
  fit <- rq_mixture(y ~ x, c(0.25, 0.5), d, components = 1:3, starts = 5)
  expect_identical(.Random.seed, before)
  own <- lapply(split(d, d$rare), function(rows) coef(rq(y ~ x, c(0.25, 0.5), rows)))
  expect_equal(coef(fit), do.call(rbind, own), tolerance = 0.05, ignore_attr = TRUE)
  expect_equal(rownames(coef(fit)), c("1:(Intercept)", "1:x", "2:(Intercept)", "2:x"))
  expect_equal(fit$shares[2L, 1L], mean(d$rare), tolerance = 0.01)
  expect_equal(unname(fit$memberships[, 2L, 1L] > 0.5), d$rare)
  expect_equal(c(predict(fit, data.frame(x = 0))), c(coef(fit)[c(1, 3), ]))
  expect_equal(dim(predict(fit, d[0, ])), c(0, 2, 2))
})

test_that("one population is one component", {
  set.seed(2)
  d <- transform(data.frame(x = runif(301)), y = x + rnorm(301))
  expect_equal(
    unname(coef(rq_mixture(y ~ x, 0.5, d, components = 1:2))), unname(coef(rq(y ~ x, 0.5, d)))
  )
  expect_true(all(is.na(confint(rq_mixture(y ~ x, 0.5, d), R = 5))))
})

test_that("a collapse is reported", {
  d <- transform(data.frame(x = 1:60), y = ifelse(x %% 3 == 0, 100 - x / 9, x / 7))
  expect_warning(expect_warning(fit <- rq_mixture(y ~ x, 0.5, d), "1 collapsed"), "2 collapsed")
  expect_equal(unname(coef(fit)), c(0, 1 / 7, 100, -1 / 9))
  expect_true(all(is.na(confint(fit, R = 5))))
  expect_error(rq_mixture(y ~ x, 0.5, d, components = 20), "too few")
})

test_that("the thread count changes no draw", {
  set.seed(3)
  fit <- rq_mixture(y ~ x, 0.5, two_lines(200), starts = 2)
  errors <- function(count) withr::with_options(list(tauline.threads = count), vcov(fit, R = 20))
  expect_identical(errors(1), errors(2))
})

test_that("memberships settle where lines meet and the errors are skewed", {
  set.seed(1)
  for (sample in 1:10) {
    d <- data.frame(x = runif(500), sign = ifelse(runif(500) < 0.35, -1, 1))
    d$y <- 10 * d$sign * (d$x - 1) + 2 * (rexp(500) - qexp(0.25))
    expect_true(rq_mixture(y ~ x, 0.25, d)$settled)
  }
})

test_that("the errors include the bias of a long tail that lies under another component", {
  set.seed(1)
  d <- data.frame(x = runif(1500, -2, 2), rare = runif(1500) < 0.3)
  d$y <- ifelse(d$rare, 4, d$x) + 1.5 * rexp(1500)
  ends <- confint(rq_mixture(y ~ x, 0.75, d, starts = 3), R = 10)
  truth <- c(0, 1, 4, 0) + c(1.5, 0) * qexp(0.75)
  expect_true(all(ends[, 1] < truth & truth < ends[, 2]))
})

test_that("a term that no spare row of a component informs has no interval", {
  set.seed(1)
  d <- two_lines(300)
  d$kind <- replace(rep("a", 300), which(!d$rare)[1L], "lone")
  fit <- rq_mixture(y ~ x + kind, c(0.4, 0.5), d, starts = 5)
  unknown <- is.na(confint(fit, R = 20)[, 1L])
  expect_equal(unname(unknown), grepl("lone", names(unknown)))
  expect_output(print(summary(fit, R = 20)), "No standard error for `1:kindlone`")
  expect_false(anyNA(curve_test(fit, "1:x", R = 20)$p.value))
})
