firms <- function(count = 20, periods = 6, seed = 1) {
  with_seed(seed, {
    d <- data.frame(firm = rep(seq_len(count), each = periods), year = 2000 + seq_len(periods))
    effect <- rnorm(count)[d$firm]
    d$x <- effect + rnorm(nrow(d))
    d$g <- sample(c("a", "b", "c"), nrow(d), TRUE)
    d$w <- sample(0:3, nrow(d), TRUE, prob = c(1, 3, 3, 3))
    d$y <- effect + d$x + rnorm(nrow(d))
    d
  })
}

test_that("any number of effects equals the linear program", {
  d <- firms()
  x <- model.matrix(~ x + factor(firm) + factor(year) + g, d)
  fit <- rq(y ~ x | firm + year + g, c(0.3, 0.5), d, weights = w)
  for (k in 1:2) expect_equal(fit$rho[k], by_lp(x, d$y, fit$tau[k], d$w)$loss, tolerance = 1e-10)
  effects <- fixed_effects(fit)
  rebuilt <- d$x %o% coef(fit)[1, ] + effects$firm[as.character(d$firm), ] +
    effects$year[as.character(d$year), ] + effects$g[d$g, ]
  expect_equal(c(rebuilt), c(fitted(fit)))
  expect_equal(predict(fit, d), fitted(fit))
  expect_identical(residual_df(fit), sum(d$w > 0) - qr(x[d$w > 0, ])$rank)
})

test_that("singletons, unconnected groups and absorbed predictors are handled", {
  d <- firms()
  d$year[d$firm > 10] <- d$year[d$firm > 10] + 50
  d <- rbind(d, transform(d[1, ], firm = 99))
  d$size <- sqrt(d$firm)
  fit <- rq(y ~ size + x | firm + year, 0.3, d)
  expect_equal(fit$rho, rq(y ~ x + factor(firm) + factor(year), 0.3, d)$rho, tolerance = 1e-10)
  expect_identical(is.na(coef(fit)), c(size = TRUE, x = FALSE))
  expect_identical(unname(resid(fit)[121]), 0)
  new <- data.frame(x = 0, size = 1, firm = c(1, 1, 77, NA), year = c(2002, 2052, 2002, 2002))
  expect_warning(values <- predict(fit, new), "2 of the rows")
  expect_identical(unname(is.na(values)), c(FALSE, TRUE, TRUE, TRUE))
  expect_true(is.finite(coef(summary(fit))["x", 2]))
})

test_that("formulas with a bar follow subset, missing values, offsets, dots and update", {
  d <- firms()[c("y", "x", "firm", "year")]
  d$firm[3] <- NA
  fit <- rq(y ~ . + offset(x) | firm, 0.3, d[-4], subset = x > -2, na.action = na.exclude)
  dense <- rq(y ~ x + offset(x) + factor(firm), 0.3, d, subset = x > -2, na.action = na.exclude)
  expect_equal(coef(fit), coef(dense)["x"])
  expect_identical(is.na(resid(fit)), is.na(resid(dense)))
  plain <- rq(y ~ x | firm, 0.3, d)
  expect_equal(
    update(plain, . ~ . + I(x^2) | . + year)$rho, rq(y ~ x + I(x^2) | firm + year, 0.3, d)$rho
  )
  expect_equal(update(plain, tau = 0.6)$rho, rq(y ~ x | firm, 0.6, d)$rho)
  d$late <- d$year > 2003
  expect_equal(rq(y ~ x | firm:late, 0.3, d)$rho, rq(y ~ x + factor(firm) * late, 0.3, d)$rho)
  medians <- rq(y ~ 1 | year, 0.33, d)
  expect_equal(unname(predict(medians, data.frame(year = 2001))), sort(d$y[d$year == 2001])[7])
})

test_that("a timestamp is as good as a centred predictor", {
  d <- firms()
  moved <- rq(y ~ I(1.7e9 + 1000 * x) | firm + year, 0.3, d)
  expect_equal(
    unname(1000 * coef(moved)), unname(coef(rq(y ~ x | firm + year, 0.3, d))), tolerance = 1e-7
  )
})

test_that("clustered errors match the spread of the estimates, even with two rows a group", {
  for (periods in c(2, 7)) {
    tables <- vapply(1:60, function(seed) {
      coef(summary(rq(y ~ x | firm, 0.5, firms(300, periods, seed))))[1, 1:2]
    }, numeric(2))
    expect_equal(mean(tables[2, ]) / sd(tables[1, ]), 1, tolerance = 0.25)
  }
  expect_match(summary(rq(y ~ x | firm + year, data = firms()))$label, "20 clusters")
})

test_that("the jackknife is twice the estimate less the halves' mean, and removes bias", {
  d <- firms(30, 8)
  slope <- function(rows) coef(rq(y ~ x | firm, 0.3, d[rows, ]))
  expected <- 2 * slope(TRUE) - (slope(d$year <= 2004) + slope(d$year > 2004)) / 2
  fit <- rq(y ~ x | firm, 0.3, d[with_seed(1, sample(240)), ], jackknife = ~year)
  expect_equal(coef(fit), expected, tolerance = 1e-7)
  expect_equal(predict(fit), fitted(fit))

  d <- transform(firms(3000, 10), x = with_seed(2, runif(3e4, 0, 3)))
  d$y <- d$firm %% 7 + (1 + d$x) * with_seed(3, rnorm(3e4))
  fit <- rq(y ~ x | firm, 0.8, d, jackknife = TRUE)
  expect_lt(abs(coef(fit) - qnorm(0.8)), abs(fit$uncorrected - qnorm(0.8)) / 2)
})

test_that("the panel model equals the linear program", {
  d <- firms(8, 5)
  tau <- c(0.25, 0.6)
  x <- cbind(diag(2) %x% cbind(1, d$x), rbind(diag(8)[d$firm, ], diag(8)[d$firm, ]))
  for (lambda in c(0, 0.7, 50)) {
    fit <- rq_panel(y ~ x | firm, tau, d, weights = w, lambda = lambda, tau_weights = 1:2)
    best <- by_lp(x, rep(d$y, 2), rep(tau, each = 40), c(d$w, 2 * d$w), rep(c(0, lambda), c(4, 8)))
    effects <- fixed_effects(fit)$firm
    expect_equal(sum(1:2 * fit$rho) + lambda * sum(abs(effects)), best$loss, tolerance = 1e-9)
    expect_equal(predict(fit, d), fitted(fit))
  }
  expect_true(all(effects == 0))
})

test_that("the panel's errors cluster by individual and leave the random stream alone", {
  fit <- rq_panel(y ~ x | firm, 0.5, firms())
  with_seed(1, {
    before <- .Random.seed
    found <- summary(fit)
    expect_identical(.Random.seed, before)
  })
  expect_match(found$label, "20 clusters")
  expect_equal(unname(predict(fit, data.frame(x = 1, firm = 0))), sum(coef(fit)))
})

test_that("what a bar cannot do is refused", {
  d <- firms()
  expect_error(rq(y ~ x | firm | year, data = d), "one bar")
  expect_error(rq(y ~ x | firm * year, data = d), "joined by")
  expect_error(rq(y ~ x | firm, 1:2 / 3, d, noncrossing = TRUE), "no constraints")
  expect_error(rq(y ~ x | firm, data = d, jacknife = TRUE), "jacknife")
  expect_error(rq(y ~ x | firm, data = firms(9, 2), jackknife = TRUE), "both halves")
  expect_error(predict(rq(y ~ x | firm, data = d), d, interval = "confidence"), "no confidence")
  expect_error(predict(rq(y ~ x | firm, data = d), d["x"]), "lacks `firm`")
  expect_error(rq_panel(y ~ x, data = d), "after a bar")
  expect_error(fixed_effects(rq(y ~ x, data = d)), "fixed effects")
})

test_that("prediction intervals hold new responses of the groups that were seen", {
  with_seed(1, {
    level <- rnorm(80, 0, 3)
    draw <- function() {
      d <- data.frame(firm = rep(1:80, 8), x = runif(640))
      within(d, y <- level[firm] + (1 + x) * rnorm(640))
    }
    d <- draw()
    new <- draw()
  })
  for (fit in list(rq(y ~ x | firm, data = d), rq_panel(y ~ x | firm, 0.5, d))) {
    for (type in c("none", "conformal")) {
      bounds <- predict(fit, new, type, "prediction", level = 0.8)
      held <- mean(bounds[, "lower"] <= new$y & new$y <= bounds[, "higher"], na.rm = TRUE)
      expect_gt(held, 0.76)
      expect_lt(held, 0.92)
      expect_lt(median(bounds[, "higher"] - bounds[, "lower"], na.rm = TRUE), 6)
    }
  }
  unseen <- predict(fit, data.frame(x = 0, firm = 0), interval = "prediction")
  expect_identical(unname(is.na(unseen[1L, ])), c(FALSE, TRUE, TRUE))
})

test_that("the slope's error in a short panel matches its spread away from the median", {
  draws <- with_seed(1, replicate(150, {
    d <- data.frame(firm = rep(1:300, 5), x = rnorm(1500), y = rnorm(1500))
    coef(summary(rq(y ~ x | firm, 0.25, d)))[1:2]
  }))
  expect_equal(mean(draws[2L, ]) / sd(draws[1L, ]), 1, tolerance = 0.15)
})

test_that("the jackknife does not order the rows by a sum of variables", {
  d <- transform(ChickWeight, week = Time %/% 7, day = Time %% 7)
  expect_error(rq(weight ~ Time | Chick, 0.5, d, jackknife = ~ week + day), "one variable")
  by_time <- rq(weight ~ Time | Chick, 0.5, d, jackknife = ~Time)
  expect_equal(coef(update(by_time, jackknife = ~ I(7 * week + day))), coef(by_time))
})

test_that("a row that an aliased slope would decide gets no prediction under effects", {
  d <- transform(catalogue_data(400), a = gl(2, 1, 400), b = gl(2, 2, 400), year = gl(8, 50))
  d$id <- factor(seq_len(400) %/% 4 %% 21)
  d <- transform(d, own = sin(as.integer(id)))[d$a == 1 | d$b == 1, ]
  new <- rbind(d[1:2, ], transform(d[1L, ], a = d$a[2L], b = d$b[3L]), transform(d[1L, ], own = 5))
  missing <- function(fit) {
    expect_no_warning(predict(fit, d))
    expect_warning(values <- predict(fit, new), "depends on the aliased")
    unname(which(is.na(as.matrix(values)[, 1L])))
  }
  expect_equal(missing(rq(y ~ x + own + a * b | id, 0.4, d)), 3:4)
  expect_equal(missing(rq(y ~ x + own + a * b | id + year, c(0.4, 0.6), d)), 3:4)
  expect_equal(missing(rq(y ~ own + a * b | id[x], 0.4, d)), 3:4)
  expect_equal(missing(rq(y ~ own | id, 0.4, d)), 4L)
  expect_equal(missing(rq_location_scale(y ~ x + own + a * b | id, 0.4, d)), 3:4)
  expect_equal(missing(rq_panel(y ~ x + own + a * b | id, 0.4, d, lambda = 1)), 3L)
  expect_equal(missing(rq_mixed(y ~ x + own + a * b + (1 | id), 0.4, d)), 3L)
})

test_that("emmeans finds an empty cell under effects, whether or not the fit kept its frame", {
  skip_if_not_installed("emmeans")
  d <- transform(catalogue_data(400), a = gl(2, 1, 400), b = gl(2, 2, 400), id = gl(20, 20))
  d <- d[d$a == 1 | d$b == 1, ]
  for (model in c(TRUE, FALSE)) {
    means <- emmeans::emmeans(rq(y ~ a * b | id, 0.4, d, model = model), ~ a * b)
    expect_equal(which(is.na(summary(pairs(means))$estimate)), c(3L, 5L, 6L))
  }
})
