trending <- function(groups = 12, years = 15) {
  with_seed(1, {
    d <- expand.grid(year = 2000 + seq_len(years), id = seq_len(groups))
    d <- transform(d, x = rnorm(nrow(d)), u = runif(nrow(d)), w = sample(0:3, nrow(d), TRUE))
    transform(d, y = x + rnorm(groups)[id] * (year - 2005) + rnorm(nrow(d)), f = factor(id))
  })
}

test_that("group slopes have the loss of the model written with factors", {
  d <- transform(trending(), stamp = as.POSIXct("2020-01-01", "UTC") + 60 * year)
  pairs <- list(
    c(y ~ x | id[year], y ~ x + f * year), c(y ~ x | id[stamp], y ~ x + f * year),
    c(y ~ x | id + id[[year]], y ~ x + f * year), c(y ~ x | id[[u]], y ~ x + f:u),
    c(y ~ x | id[year, u] + year, y ~ x + f * (year + u) + factor(year)),
    c(y ~ 1 | id[[u]] + year[x], y ~ f:u + factor(year) * x),
    c(y ~ x | id[poly(year, 2)], y ~ x + f * poly(year, 2))
  )
  for (pair in pairs) {
    fit <- rq(pair[[1L]], c(0.3, 0.5), d, weights = w, subset = year > 2001)
    dense <- rq(pair[[2L]], c(0.3, 0.5), d, weights = w, subset = year > 2001, method = "br")
    expect_equal(fit$rho, dense$rho, tolerance = 1e-9, ignore_attr = TRUE)
    expect_equal(fit$edf, colSums(!is.na(coef(dense))), ignore_attr = TRUE)
    rows <- rownames(d)[d$year > 2001 & d$w > 0][1:20]
    expect_equal(predict(fit, d[rows, ]), fitted(fit)[rows, ], tolerance = 1e-7)
  }
})

test_that("the effects, the predictions and the errors are those of the factors", {
  d <- trending(5, 61)
  fit <- rq(y ~ x + year | id[year], 0.37, d)
  dense <- rq(y ~ 0 + x + f + f:year, 0.37, d)
  expect_equal(coef(fit), c(x = coef(dense)[["x"]], year = NA), tolerance = 1e-7)
  effects <- fixed_effects(fit)
  expect_named(effects, c("id", "id[[year]]"))
  expect_equal(unlist(effects), coef(dense)[-1L], tolerance = 1e-6, ignore_attr = TRUE)
  new <- data.frame(x = 1, year = c(2070, NA, 1990), id = 3:1, f = factor(3:1))
  expect_equal(predict(fit, new), predict(dense, new), tolerance = 1e-6)
  expect_equal(predict(fit, new, na.action = na.omit), predict(dense, new[-2L, ]), tolerance = 1e-6)
  errors <- function(fit) coef(summary(fit, cluster = ~year))["x", 2L]
  expect_equal(errors(fit), errors(dense), tolerance = 0.05)
  band <- predict(fit, d[1:3, ], interval = "prediction", level = 0.5)
  expect_true(all(is.finite(band)))
})

test_that("a slope that the data do not determine predicts nothing", {
  d <- subset(trending(), id > 1 | year == 2003)
  d$year[20] <- NA
  fit <- rq(y ~ x | id[year], data = d)
  expect_identical(nobs(fit), nrow(d) - 1L)
  new <- data.frame(x = 0, id = c(1, 1, 2, 99), year = c(2003, 2004, 2030, 2003))
  expect_warning(values <- predict(fit, new), "2 of the rows")
  expect_identical(unname(is.na(values)), c(FALSE, TRUE, FALSE, TRUE))
})

test_that("bad group slopes are named", {
  d <- trending()
  fit <- rq(y ~ x + u | id[year], data = d)
  expect_error(rq(y ~ x | id[f], data = d), "need numbers")
  expect_error(rq(y ~ x | id[year + u], data = d), "may have one bar")
  expect_error(rq(y ~ x | id[log(w)], data = d), "must be finite")
  expect_error(rq_panel(y ~ x | id[year], data = d), "factor(id):year", fixed = TRUE)
  expect_error(predict(fit, d[c("x", "u", "id")]), "year")
  expect_error(predict(fit, transform(d, year = as.Date("2020-01-01"))), "was numeric")
  expect_error(anova(fit, rq(y ~ x | id, data = d)), "same terms")
  expect_s3_class(anova(fit, update(fit, . ~ . - u)), "anova.rq")
})

test_that("a formula without an intercept is fitted so, or refused", {
  d <- with_seed(1, data.frame(id = gl(8, 15), t = runif(120), x = rnorm(120), y = 5 + rnorm(120)))
  fit <- rq(y ~ 0 + x | id[[t]], 0.3, d)
  expect_equal(coef(fit), coef(rq(y ~ 0 + x + id:t, 0.3, d))["x"])
  expect_equal(predict(fit, d), fitted(fit))
  expect_equal(coef(rq(y ~ 0 + x | id[t], 0.3, d)), coef(rq(y ~ x | id[t], 0.3, d)))
  expect_error(rq_panel(y ~ 0 + x | id, 0.3, d), "keep its intercept")
})
