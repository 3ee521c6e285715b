by_data <- function(groups = 8, rows = 60) {
  n <- groups * rows
  d <- data.frame(id = sample(rep(seq_len(groups), rows)), x = runif(n), z = rnorm(n), w = rexp(n))
  transform(d, y = id + x + (1 + x) * rt(n, 4), count = rpois(n, 2), unit = sample(15, n, TRUE))
}

expect_piece <- function(table, alone) {
  expect_equal(table[test_columns], coefficient_table(alone)[test_columns], ignore_attr = TRUE)
}

test_that("each group gets what rq() gives on its rows", {
  set.seed(1)
  d <- by_data()
  calls <- alist(
    rq(y ~ x + z, c(0.013, 0.317, 0.913), d), rq(y ~ x + offset(z), 0.713, d, weights = w),
    rq(count ~ I(x > 0.5), 0.513, d), rq(y ~ x, 0.413, d, cluster = ~unit),
    rq(y ~ x, 0.413, d, lag = 2), rq(y ~ x, 0.413, d, weights = count, counts = TRUE)
  )
  for (call in calls) {
    table <- summary(eval(as.call(c(quote(rq_by), as.list(call)[-1], by = ~id))))
    for (k in c(1, 5, 8)) {
      expect_piece(table[table$id == k, ], eval(`[[<-`(call, "subset", bquote(id == .(k)))))
    }
  }
})

test_that("windows roll, grow and step, also within groups", {
  set.seed(2)
  d <- by_data(2, 100)
  d$x[20] <- NA
  table <- summary(rq_by(y ~ x, c(0.317, 0.617), d, window = 50))
  expect_equal(unique(table$end), 51:200)
  expect_piece(table[table$end == 150, ], rq(y ~ x, c(0.317, 0.617), d[101:150, ]))
  table <- summary(rq_by(y ~ x, 0.317, d, window = 50, growing = TRUE, step = 30))
  expect_equal(unique(table$end), seq(51, 200, 30))
  expect_piece(table[table$end == 141, ], rq(y ~ x, 0.317, d[1:141, ]))
  table <- summary(rq_by(y ~ z, 0.317, d, by = ~id, window = 40))
  rows <- which(d$id == 2)[31:70]
  expect_piece(table[table$end == max(rows), ], rq(y ~ z, 0.317, d[rows, ]))
})

test_that("a missing value leaves only its own response", {
  set.seed(3)
  d <- transform(by_data(1), z = replace(z, 1:9, NA), y = replace(y, 9:12, NA), none = NA)
  fit <- rq_by(cbind(y, z, none) ~ x, 0.317, d)
  expect_equal(fit$pieces$nobs, c(56, 51, 0))
  table <- summary(fit)
  expect_piece(table[table$response == "z", ], rq(z ~ x, 0.317, d))
  expect_match(table$note[5], "missing in every row")
  expect_equal(predict(fit, d)[, 1], predict(rq(y ~ x, 0.317, d), d))
})

test_that("a bad group is NA with its reason, and the rest stand", {
  set.seed(4)
  d <- transform(by_data(5, 30), g = sample(letters[1:3], 150, TRUE))
  d <- d[(d$id != 1 | !duplicated(d$id)) & (d$id != 2 | d$g != "a") & (d$id != 3 | d$g != "c"), ]
  d$y[d$id == 4][1] <- Inf
  fit <- rq_by(y ~ x + g, 0.413, d, by = ~id)
  known <- !is.na(coef(fit)[-(1:3)])
  # Without its first level, a factor's contrasts and the intercept would mean something else.
  expect_equal(unname(known[2:3, ]), rbind(1:4 == 2, 1:4 != 4))
  table <- summary(fit)
  expect_true(all(is.na(table$std.error[table$id %in% c(1, 4)])))
  expect_match(table$note[table$id == 4], "must be finite")
  expect_piece(table[table$id == 5, ], rq(y ~ x + g, 0.413, d, subset = id == 5))
})

test_that("predictions use a row's own group, and only earlier windows", {
  set.seed(5)
  d <- transform(by_data(3, 40), day = as.Date("2020-01-01") + id)
  fit <- rq_by(y ~ x, 0.317, d, by = ~day)
  alone <- rq(y ~ x, 0.317, d, subset = id == 2)
  expect_equal(predict(fit)[d$id == 2], predict(alone))
  new <- data.frame(x = 0.5, day = as.Date("2020-01-01") + c(2, 9, NA))
  expect_equal(unname(predict(fit, new)), c(predict(alone, new)[[1]], NA, NA))
  rolling <- rq_by(y ~ x, 0.317, d, window = 30)
  expect_equal(unname(is.na(predict(rolling))), seq_len(120) <= 30)
  expect_equal(predict(rolling)[71], predict(rq(y ~ x, 0.317, d[41:70, ]), d[71, ]))
  expect_equal(predict(rolling, new), predict(rq(y ~ x, 0.317, d[91:120, ]), new))
})

test_that("the thread count changes nothing, and every kind of piece plots", {
  set.seed(6)
  d <- by_data(30, 40)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  for (options in list(list(by = ~id), list(window = 1000), list(by = ~ id > 9, window = 300))) {
    fits <- lapply(1:2, function(threads) {
      old <- options(tauline.threads = threads)
      on.exit(options(old))
      do.call(rq_by, c(list(y ~ x, c(0.25, 0.5), quote(d)), options))
    })
    expect_identical(fits[[1]]$errors, fits[[2]]$errors)
    expect_silent(plot(fits[[1]]))
  }
})

test_that("bad pieces are refused by name", {
  d <- by_data(2, 20)
  expect_error(rq_by(y ~ x, data = d, by = "id"), "`by` must be a one-sided formula")
  expect_error(rq_by(y ~ x, data = d, window = 41), "`window`")
  expect_error(rq_by(y ~ x, data = d, step = 2), "need a `window`")
  expect_error(rq_by(y ~ x, data = d, windwo = 2), "`windwo`")
  expect_error(predict(rq_by(y ~ x, data = d, by = ~id), d["x"]), "lacks `id`")
})

test_that("groups made with an outside constant predict new rows, whatever becomes of it", {
  limit <- 3.3
  fit <- rq_by(mpg ~ hp, 0.4, mtcars, by = ~ I(wt > limit))
  limit <- 0
  heavy <- mtcars[mtcars$wt > 3.3, ]
  expect_equal(predict(fit, heavy), predict(rq(mpg ~ hp, 0.4, heavy)))
  expect_equal(predict(fit, mtcars), predict(fit))
  expect_error(predict(fit, mtcars["hp"]), "lacks `wt`")
})
