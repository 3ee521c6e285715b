# Nothing that happens after a fit changes what it reports.

reported <- function(fit, new) {
  or_nothing <- function(code) tryCatch(code, tauline_error = function(e) NULL)
  with_seed(1, suppressWarnings(numbers_in(list(
    coef(fit), predict(fit, new), or_nothing(predict(fit)), or_nothing(residuals(fit)),
    or_nothing(vcov(fit)), fit[["weights"]], fit[["problem"]][c("x", "y", "weights")]
  ))))
}

test_that("no estimator changes when its data do", {
  skip_if_not_installed("data.table")
  new <- catalogue_data(60)
  for (name in Filter(can_run, setdiff(names(model_calls), "table"))) {
    scope <- list2env(list(d = catalogue_data(60)))
    fit <- suppressWarnings(eval(model_calls[[name]], scope))
    before <- reported(fit, new)
    data.table::setorder(scope$d, z)
    data.table::set(scope$d, 1:20, c("x", "y", "w"), list(1, 2, 3))
    data.table::setattr(scope$d$g, "levels", c("c", "a", "b"))
    rm("d", envir = scope)
    expect_identical(reported(fit, new), before, label = name)
  }
})

test_that("matrices, weights, offsets and row names are the fit's own", {
  skip_if_not_installed("data.table")
  d <- catalogue_data(60)
  row.names(d) <- paste0("r", 1:60)
  X <- cbind(d$x, d$z)
  fits <- list(rq(y ~ x, 0.4, d, weights = w, offset = z), rq_path(X, d$y, weights = d$w))
  before <- serialize(fits[[2]]$problem, NULL)
  fields <- unserialize(serialize(fits[[1]][c("weights", "offset", "residuals")], NULL))
  data.table::setattr(X, "dim", c(2L, 60L))
  data.table::set(data.table::setDT(list(rows = attr(d, "row.names"))), 1L, "rows", "other")
  data.table::setorder(d, z)
  expect_identical(fits[[1]][names(fields)], fields)
  expect_identical(serialize(fits[[2]]$problem, NULL), before)
})

test_that("a large data frame is shared and checked, and a data.table is copied", {
  skip_if_not_installed("data.table")
  n <- largest_copy / 2 + 3
  d <- data.frame(x = sin(seq_len(n)), y = cos(seq_len(n)^2))
  table <- data.table::as.data.table(d)
  shared <- rq(y ~ x, data = d)
  copied <- rq(y ~ x, data = table)
  for (row in as.integer(c(1, 131073, n))) {
    value <- d$x[row]
    data.table::set(d, row, "x", -value)
    expect_error(model.frame(shared), "changed in place", class = "tauline_error_data")
    data.table::set(d, row, "x", value)
  }
  data.table::setorder(table, y)
  expect_identical(model.frame(copied)$x, model.frame(shared)$x)
})

test_that("a fit without its frame sees every value", {
  d <- toy()
  fit <- rq(y ~ poly(x, 2) + z, data = d, model = FALSE)
  expect_equal(model.matrix(fit), model.matrix(update(fit, model = TRUE)))
  for (row in 1:100) {
    d$z[row + 0:1] <- d$z[row + 1:0]
    expect_error(model.frame(fit), "have changed")
    d$z[row + 0:1] <- d$z[row + 1:0]
  }
})

test_that("functions and variables outside the data are kept as they were", {
  d <- catalogue_data(60)
  k <- 2
  settings <- list(cut = 20)
  v <- d$z
  power <- function(x, times = k) if (times == 0) 1 else x * power(x, times - 1)
  bend <- function(x) {
    d <- power(x / 10)
    d + k
  }
  fits <- list(
    rq(y ~ bend(x) + I(x * v), data = d, offset = v / k), rq(y ~ x | I(z > settings$cut), data = d),
    nlrq(y ~ a + b * bend(x), d, list(a = 1, b = 1)), dynrq(y ~ bend(L(x)), data = d),
    rqss(y ~ qss(bend(x)), data = d), rq_iv(y ~ 1 | bend(x) ~ z, data = d)
  )
  expect_named(as.list(environment(attr(terms(fits[[1]]), "constants")$bend)), c("power", "k"),
    ignore.order = TRUE
  )
  before <- lapply(fits, reported, d)
  k <- 3
  settings$cut <- 5
  v <- rev(v)
  power <- bend <- function(...) stop("redefined")
  expect_identical(lapply(fits, reported, d), before)

  bare <- rq(y ~ x + v, data = d)
  expect_equal(predict(bare, d), fitted(bare))
  v <- rev(v)
  expect_error(predict(bare, d), "lacks `v`")
})

test_that("data are found from the caller, and verified in every variable", {
  model <- as.formula("y ~ x + z + g", baseenv())
  inside <- function(rows, cluster) cluster_ids(rq(model, data = rows), cluster)
  d <- catalogue_data(60)
  expect_identical(inside(d, ~id), list(first_appearance(d$id)))
  fit <- rq(y ~ x + z + g, data = d)
  d$g <- rev(d$g)
  expect_error(cluster_ids(fit, ~id), "changed since")
})

test_that("groups are matched by value", {
  skip_if_not_installed("bit64")
  k <- rep(1:6, 10)
  d <- transform(catalogue_data(60), y = y + 10 * k)
  ids <- list(
    clocks = .POSIXct(1699156800 + 3600 * (k - 1), "America/New_York"),
    fractions = .POSIXct(1e9 + k / 8, "UTC"), digits = 1 + k * 2^-52,
    wide = bit64::as.integer64("1234567890123456000") + k,
    text = c("\u00e9", "a", "b", "c", "d", "e")[k]
  )
  for (name in names(ids)) {
    d$id <- ids[[name]]
    new <- d[60:31, ]
    if (inherits(new$id, "POSIXct")) attr(new$id, "tzone") <- "Asia/Tokyo"
    if (is.character(new$id)) new$id <- iconv(new$id, "UTF-8", "latin1")
    fits <- lapply(c(y ~ x | id, y ~ factor(id) + x, y ~ x | factor(id)), rq, 0.43, d)
    for (fit in fits) {
      expect_equal(fit$rho, rq(y ~ x + factor(k), 0.43, d)$rho, label = name)
      expect_equal(predict(fit, new), fitted(fit)[60:31], label = name)
    }
    expect_length(unique(names(fixed_effects(fits[[1]])$id)), 6)
    expect_identical(cluster_ids(fits[[1]], ~id), list(k))
  }
})

test_that("labels that look alike match nothing, and combinations stay apart", {
  d <- transform(catalogue_data(60), a = c("p:q", "p"), b = c("r", "q:r"), dose = c(0.1 + 0.2, 1))
  d$when <- as.POSIXct(c("2020-01-01 09:00", "2020-01-01 10:00"), "UTC")
  crossed <- rq(y ~ x | a:b, data = d)
  expect_length(unique(names(fixed_effects(crossed)[[1]])), 2)
  expect_equal(predict(crossed, d[60:1, ]), rev(fitted(crossed)))
  new <- data.frame(x = d$x[1], dose = 0.3, when = as.POSIXct("2020-01-01 09:00", "Asia/Tokyo"))
  expect_error(predict(rq(y ~ factor(when), data = d), new), "new levels")
  expect_warning(predict(rq(y ~ x | when, data = d), new), "new group")
  fit <- rq(y ~ x + factor(dose), data = d)
  expect_equal(predict(fit, new), fitted(fit)[1])
})
