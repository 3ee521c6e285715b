test_that("tests are quantreg's", {
  skip_if_not_installed("quantreg")
  d <- toy(151)
  both <- function(models, ...) {
    ours <- lapply(models, function(m) rq(m[[1]], m[[2]], d))
    theirs <- suppressWarnings(lapply(models, function(m) quantreg::rq(m[[1]], m[[2]], d)))
    method <- if (length(models) == 1) quantreg::anova.rqs else quantreg::anova.rq
    found <- do.call(anova, c(ours, list(...)))
    wanted <- suppressWarnings(do.call(method, c(theirs, list(...))))
    expect_equal(found$table, wanted$table, tolerance = 1e-5)
  }
  nested <- list(list(y ~ x, 0.31), list(y ~ x + z + w, 0.31), list(y ~ 1, 0.31))
  for (se in c("nid", "ker")) {
    both(nested, se = se)
    both(list(list(y ~ x + z, 1:3 / 4)), se = se)
    both(list(list(y ~ x + z, 1:3 / 4)), se = se, joint = FALSE)
    both(list(list(y ~ x + z, 0.7), list(y ~ x + z, 0.2)), se = se)
  }
  both(nested, test = "rank")
  both(nested, test = "rank", score = "normal")
})

test_that("one restriction is the square of the summary's t value, with any errors", {
  d <- toy(200)
  d$id <- rep(1:25, 8)
  large <- rq(y ~ x + z, 0.4, d)
  small <- rq(y ~ x, 0.4, d)
  choices <- list(list(), list(se = "iid"), list(se = "boot", R = 50), list(cluster = ~id))
  for (options in choices) {
    row <- coef(with_seed(1, do.call(summary, c(list(large), options))))["z", ]
    nested <- with_seed(1, do.call(anova, c(list(small, large), options)))$table
    terms <- with_seed(1, do.call(anova, c(list(large), options)))$table
    expect_equal(c(nested$Tn, nested$pvalue), unname(c(row[3]^2, row[4])))
    expect_equal(unlist(terms["z", ]), unlist(nested))
  }
})

test_that("nesting is about column spaces and offsets", {
  d <- toy()
  d$time <- 1.7e9 + 1e3 * d$x
  for (test in c("Wald", "rank", "anowar")) {
    run <- function(a, b) {
      with_seed(1, anova(rq(a, 0.31, d), rq(b, 0.31, d), test = test))$table
    }
    usual <- run(y ~ x + I(x^2), y ~ x)
    expect_equal(run(y ~ poly(x, 2), y ~ x), usual, tolerance = 1e-6)
    expect_equal(run(y ~ x + I(2 * x) + I(x^2), y ~ I(1 - x)), usual, tolerance = 1e-6)
    expect_equal(run(y ~ time + z, y ~ I(time / 4)), run(y ~ x + z, y ~ x), tolerance = 1e-5)
    expect_equal(
      run(y ~ x + z, y ~ z + offset(2 * x)), run(I(y - 2 * x) ~ x + z, I(y - 2 * x) ~ z),
      tolerance = 1e-6
    )
    expect_error(run(y ~ log(x) + z, y ~ x), "not nested")
    expect_error(run(y ~ w + z, y ~ time), "not nested")
    expect_error(run(y ~ x + w, y ~ x + offset(z)), "not nested.*offset")
    expect_error(run(y ~ x + z, w ~ x), "same response")
    expect_error(run(y ~ x, y ~ I(2 * x)), "nothing to test")
  }
  expect_error(anova(rq(y ~ x + z, data = d), rq(y ~ x, data = d[-1, ])), "same rows")
})

test_that("the table of terms does not depend on the coding of factors", {
  d <- toy(301)
  for (test in c("Wald", "rank")) {
    usual <- anova(rq(y ~ x * g, 0.31, d), test = test)$table
    summed <- anova(rq(y ~ x * g, 0.31, d, contrasts = list(g = "contr.sum")), test = test)$table
    expect_equal(summed, usual, tolerance = 1e-6)
    expect_identical(setNames(usual$ndf, rownames(usual)), c(x = 1, g = 2, `x:g` = 2))
  }
})

test_that("models at several levels are compared jointly or level by level", {
  d <- toy(200)
  fits <- function(tau) list(rq(y ~ x + z, tau, d), rq(y ~ x, tau, d))
  expect_identical(anova.rqlist(fits(1:2 / 3))$table$ndf, 2)
  expect_equal(
    anova.rqlist(fits(1:2 / 3), joint = FALSE, se = "ker")$table$Tn[2],
    anova.rqlist(fits(2 / 3), se = "ker")$table$Tn
  )
})

test_that("equal slopes can be tested with any errors, and a singular test is missing", {
  d <- with_seed(1, data.frame(x = runif(600), id = rep(1:60, 10), e = rnorm(600)))
  d$y <- (1 + 4 * d$x) * d$e
  fit <- rq(y ~ x, 1:3 / 4, d)
  for (options in list(list(), list(se = "iid"), list(se = "boot"), list(cluster = ~id))) {
    expect_lt(with_seed(1, do.call(anova, c(list(fit), options)))$table$pvalue, 1e-3)
  }
  few <- with_seed(1, anova(fit, se = "boot", R = 2))
  expect_identical(few$table$pvalue, NA_real_)
  expect_output(print(few), "singular")
  expect_output(print(anova(fit)), "Df Resid Df F value")
})

test_that("arguments that a test cannot honour are refused", {
  d <- toy()
  fit <- rq(y ~ x + z, data = d)
  levels <- rq(y ~ x, 1:3 / 4, d)
  expect_error(anova(fit, test = "rank", cluster = ~g), "cluster")
  expect_warning(anova(fit, test = "anowar", se = "nid"), "`se`")
  expect_warning(anova(fit, score = "normal"), "score")
  expect_error(anova(fit, se = "rank"), "covariance")
  expect_error(anova(levels, test = "rank"), "Wald")
  expect_error(anova(rq(y ~ 0 + x, 1:3 / 4, d)), "intercept")
  expect_error(anova(fit, rq(y ~ x, 0.3, d)), "same levels")
  expect_error(anova(fit, lm(y ~ x, d)), "lm")
})

shifted <- function(spread, seed = 1, n = 300) {
  with_seed(seed, within(data.frame(x = runif(n), z = rnorm(n)), y <- x + spread(x) * rnorm(n)))
}

test_that("the standardised process is quantreg's", {
  skip_if_not_installed("quantreg")
  d <- shifted(function(x) 1 + x)
  for (nullH in c("location", "location-scale")) {
    ours <- rqProcess(y ~ x + z, d, 2:12 / 14, nullH)
    theirs <- suppressWarnings(quantreg::rqProcess(y ~ x + z, d, 2:12 / 14, nullH))
    fields <- c("taus", "qtaus", "vhat", "n")
    expect_equal(ours[fields], theirs[fields], tolerance = 1e-5, ignore_attr = TRUE)
  }
})

test_that("Khmaladze's test tells a shift from a change of scale, in any units", {
  run <- function(d, ...) KhmaladzeTest(y ~ x + z, d, 2:18 / 20, ...)
  fanned <- shifted(function(x) 1 + 5 * x, n = 800)
  with_seed(1, {
    before <- .Random.seed
    found <- run(fanned)
    expect_identical(.Random.seed, before)
  })
  expect_lt(found$pvalues[["x"]], 0.05)
  expect_gt(run(fanned, "location-scale")$pvalue, 0.05)
  expect_gt(run(shifted(function(x) 1))$pvalue, 0.05)
  expect_equal(run(transform(fanned, y = 1e4 * y, x = x / 100)), found, tolerance = 1e-5)
  expect_output(print(found), "All slopes")
  expect_error(KhmaladzeTest(y ~ 1, fanned), "covariate")
  expect_error(KhmaladzeTest(y ~ x | I(z > 0), fanned, 2:18 / 20), "no bar")
  expect_error(KhmaladzeTest(y ~ x, fanned, 1:3 / 4), "`taus`")
})

test_that("the transformation removes a drift along the density", {
  taus <- 5:95 / 100
  process <- list(taus = taus, quantiles = qnorm(taus), nullH = "location")
  drift <- dnorm(qnorm(taus))
  left <- martingale_transform(process, 1) %*% (drift / sqrt(taus * (1 - taus)))
  expect_lt(max(abs(left)), 0.1 * diff(range(drift)))
})
