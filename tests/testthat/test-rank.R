rank_data <- function(n = 50, seed = 1) {
  with_seed(seed, {
    x <- cbind(a = 1, b = runif(n), c = rnorm(n))
    list(x = x, y = x[, 2] + (1 + x[, 2]) * rnorm(n), w = runif(n, 0.5, 2))
  })
}

opened <- function(table) replace(table, abs(table) > 1e300, Inf * sign(table[abs(table) > 1e300]))

test_that("rank intervals are quantreg's", {
  skip_if_not_installed("quantreg")
  settings <- expand.grid(n = c(13, 50, 300), tau = c(0.11, 0.47, 0.8), iid = c(TRUE, FALSE))
  for (k in which(settings$iid | settings$n == 300)) {
    d <- rank_data(settings$n[k], k)
    for (interp in c(TRUE, FALSE)) {
      arguments <- list(
        d$x, d$y, settings$tau[k],
        ci = TRUE, iid = settings$iid[k], interp = interp, tcrit = k %% 2 == 0
      )
      ours <- do.call(rq.fit.br, arguments)
      theirs <- suppressWarnings(do.call(quantreg::rq.fit.br, arguments))
      expect_equal(ours$coefficients, opened(theirs$coefficients), tolerance = 1e-6)
      if (!interp && all(is.finite(ours$coefficients))) {
        expect_equal(ours$c.values, theirs$c.values, tolerance = 1e-6)
        expect_equal(ours$p.values, theirs$p.values, tolerance = 1e-6)
      }
    }
  }
})

test_that("the rank test rejects just beyond the outer bounds, and not just inside", {
  d <- rank_data(80)
  for (y in list(d$y, round(d$y, 1))) {
    bounds <- rank_intervals(d$x, y, 0.3, d$w, interp = FALSE)$coefficients
    p_at <- function(j, value) {
      shifted <- y - value * d$x[, j]
      rq.test.rank(d$x[, -j], d$x[, j], shifted, score = "tau", tau = 0.3, weights = d$w)$pvalue
    }
    for (j in 1:3) {
      expect_lt(max(p_at(j, bounds[j, 2] - 1e-6), p_at(j, bounds[j, 5] + 1e-6)), 0.1)
      expect_gt(min(p_at(j, bounds[j, 2] + 1e-6), p_at(j, bounds[j, 5] - 1e-6)), 0.1)
    }
  }
})

test_that("with ties, the statistics are the slopes of the profiled loss", {
  x <- cbind(1, cars$speed)
  for (tau in c(0.25, 0.5)) {
    found <- rank_intervals(x, cars$dist, tau, interp = FALSE)
    for (j in 1:2) {
      profile <- function(v) rq.fit(x[, -j], cars$dist - v * x[, j], tau)$rho
      slopes <- mapply(found$coefficients[j, -1], c(-1, -1, 1, 1) * 1e-4, FUN = function(v, h) {
        (profile(v + h) - profile(v)) / h
      })
      norm <- sqrt(tau * (1 - tau) * sum(lm.fit(x[, -j, drop = FALSE], x[, j])$residuals^2))
      expect_equal(unname(-slopes / norm), unname(rev(found$c.values[j, ])), tolerance = 1e-6)
    }
  }
})

test_that("tied responses give the Kruskal-Wallis test, in any order of the rows", {
  g <- gl(3, 100)
  y <- with_seed(1, rpois(300, 2))
  x1 <- model.matrix(~g)[, -1]
  found <- rq.test.rank(rep(1, 300), x1, y)
  expect_equal(2 * found$Tn, unname(kruskal.test(y, g)$statistic), tolerance = 0.005)
  sign_test <- function(rows) rq.test.rank(rep(1, 300), x1[rows, ], y[rows], score = "tau")$Tn
  expect_equal(sign_test(order(y)), sign_test(1:300))
})

test_that("rank intervals follow the units, and cope with odd designs", {
  d <- rank_data()
  table <- function(...) rank_intervals(...)$coefficients
  usual <- table(d$x, d$y, 0.3)
  units <- c(1e-8, 1e6, 1)
  expect_equal(table(d$x * rep(units, each = 50), d$y * 1e-9, 0.3) * units * 1e9, usual)
  expect_equal(table(cbind(d$x, d = d$x[, 2]), d$y, 0.3), rbind(usual, d = NA))
  present <- table(d$x, d$y, 0.3, rep(1:0, c(40, 10)))
  expect_equal(present, table(d$x[1:40, ], d$y[1:40], 0.3))
  expect_identical(unname(table(d$x[1:3, ], d$y[1:3], 0.5)[, 3]), rep(Inf, 3))
  alone <- table(d$x[, 1, drop = FALSE], d$y, 0.5, interp = FALSE)
  expect_equal(unname(alone[1, -1]), sort(d$y)[c(20, 21, 30, 31)])
})

test_that("ranks are the scores of the order statistics when there is no covariate", {
  y <- rank_data(20)$y
  process <- rq(y ~ 1, tau = -1)
  values <- list(
    wilcoxon = function(t) t - 0.5, normal = qnorm, sign = function(t) sign(t - 0.5),
    tau = function(t) 0.33 - (t < 0.33), interquartile = function(t) (abs(t - 0.5) > 0.25) - 0.5,
    normalscale = function(t) 1 - qnorm(t)^2, lehmann = function(t) 1 + log(1 - t),
    halfnormalscale = function(t) 0.5 - pmax(qnorm(t), 0)^2
  )
  check <- function(found, value) {
    grid <- value(ppoints(2e5))
    expect_equal(found$ranks, colMeans(matrix(grid, ncol = 20))[rank(y)], tolerance = 1e-3)
    expect_equal(found$A2, mean(grid^2), tolerance = 1e-3)
  }
  for (score in names(values)) check(ranks(process, score, 0.33), values[[score]])
  check(ranks(process, trim = c(0.2, 0.7)), function(t) pmin(pmax(t, 0.2), 0.7) - 0.475)
  check(ranks(process, trim = 0.12), function(t) pmin(pmax(t, 0.12), 0.88) - 0.5)
})

test_that("rank tests are quantreg's", {
  skip_if_not_installed("quantreg")
  d <- rank_data(90)
  both <- function(..., tolerance = 1e-5) {
    arguments <- list(d$x[, 1:2], cbind(d$x[, 3], d$x[, 2]^2), d$y, tau = 0.31, ...)
    expect_equal(
      unlist(do.call(rq.test.rank, arguments)),
      unlist(suppressWarnings(do.call(quantreg::rq.test.rank, arguments))),
      tolerance = tolerance, label = toString(list(...))
    )
  }
  scores <- c("wilcoxon", "normal", "sign", "tau", "interquartile", "lehmann")
  for (score in c(scores, "normalscale")) both(score = score)
  # quantreg approximates the step that holds a kink of the score function.
  both(score = "halfnormalscale", tolerance = 1e-3)
  both(trim = c(0.2, 0.7), tolerance = 1e-3)
  both(score = "tau", iid = FALSE)
  both(score = "tau", weights = d$w)
  both(pvalue = "chisq")
  both(delta0 = c(0.5, 1), omega = 0.3)
})

test_that("anowar compares the fall in the loss with its weighted replicates", {
  d <- rank_data(1500)
  x0 <- d$x[, 1:2]
  found <- with_seed(1, rq.test.anowar(x0, d$x[, 3], d$y, 0.4, R = 30))
  fits <- list(rq.fit(x0, d$y, 0.4), rq.fit(d$x, d$y, 0.4))
  expect_equal(found$Tn, fits[[1]]$rho - fits[[2]]$rho)
  weights <- with_seed(1, native_draw(new_scheme("pwxy", 1500L, 30)))
  falls <- apply(weights, 2, function(w) {
    between <- vapply(fits, function(fit) level_losses(fit$residuals, 0.4, w), 0)
    rq.wfit(x0, d$y, 0.4, w)$rho - rq.wfit(d$x, d$y, 0.4, w)$rho + diff(between)
  })
  expect_equal(found$pvalue, (1 + sum(falls >= found$Tn)) / 31)
})

test_that("bad input is named", {
  d <- rank_data()
  refused <- function(pattern, ...) {
    expect_error(rq.test.rank(d$x[, 1:2], y = d$y, ...), pattern, class = "tauline_error")
  }
  refused("nothing to test", x1 = 2 * d$x[, 2])
  refused("rows", x1 = 1:3)
  refused("`score`", x1 = d$x[, 3], score = "logrank")
  refused("`trim`", x1 = d$x[, 3], score = "normal", trim = 0.1)
  refused("`trim`", x1 = d$x[, 3], trim = c(0.7, 0.2))
  refused("`iid", x1 = d$x[, 3], iid = FALSE)
  expect_error(ranks(rq(d$y ~ 1)), "process")
})
