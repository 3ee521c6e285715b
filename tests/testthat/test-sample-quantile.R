shapes <- list(
  normal = rnorm, sorted = function(n) sort(rexp(n)), ties = function(n) as.double(rpois(n, 1)),
  constant = function(n) rep(3, n), inflated = function(n) pmax(0, rnorm(n, -1)),
  wild = function(n) 10^runif(n, -300, 300) * sample(c(-1, 1), n, TRUE),
  infinite = function(n) sample(c(-Inf, Inf, rnorm(5)), n, TRUE),
  tiny = function(n) rpois(n, 20) * 5e-324
)
quantiles <- function(...) sample_quantile(..., names = FALSE)

test_that("the nine numbered methods equal stats::quantile()", {
  probs <- c(0:100 / 100, 1 / 3, 0.001)
  with_seed(1, for (draw in shapes) {
    for (n in c(1, 2, 7, 100, 301, 5000)) {
      x <- draw(n)
      expect_equal(
        sapply(1:9, quantiles, x = x, probs = probs),
        sapply(1:9, function(type) quantile(x, probs, type = type, names = FALSE)),
        tolerance = 1e-11
      )
    }
  })
  expect_identical(sample_quantile(precip), quantile(precip))
})

test_that("NumPy's other four methods follow their definitions", {
  at <- function(method) quantiles(c(40, 10, 30, 20, 50), c(0, 0.125, 0.3, 0.375, 0.5), method)
  expect_equal(at("lower"), c(10, 10, 20, 20, 30))
  expect_equal(at("higher"), c(10, 20, 30, 30, 30))
  expect_equal(at("midpoint"), c(10, 15, 25, 25, 30))
  expect_equal(at("nearest"), c(10, 10, 20, 30, 30))
})

test_that("large samples are exact on every instruction set and thread count", {
  probs <- c(0, 1e-5, 1:9 / 10, 1)
  with_seed(2, for (draw in shapes) {
    x <- draw(210007)
    w <- sample(0:3, length(x), TRUE)
    want <- list(quantile(x, probs), quantile(rep(x, w), probs))
    for (k in 1:3) {
      with_options(list(tauline.kernels = instruction_sets[k], tauline.threads = min(k, 2)), {
        expect_equal(list(sample_quantile(x, probs), sample_quantile(x, probs, weights = w)), want)
      })
    }
  })
})

test_that("counts give the quantiles of the repeated values, at any scale", {
  probs <- 0:64 / 64
  with_seed(3, for (draw in shapes[1:6]) {
    for (n in c(3, 12, 700)) {
      x <- draw(n)
      w <- c(1, sample(0:4, n - 1, TRUE))
      want <- sapply(quantile_methods, quantiles, x = rep(x, w), probs = probs)
      for (scaled in list(w, w / sum(w), w * 0.1, w * 1e307, w * 2^-1070)) {
        expect_equal(sapply(quantile_methods, quantiles, x = x, probs = probs, scaled), want)
      }
    }
  })
})

test_that("equal weights are no weights, and zero weights are absent values", {
  x <- with_seed(4, rnorm(100))
  for (method in quantile_methods) {
    want <- quantiles(x, 0:100 / 100, method)
    expect_identical(quantiles(x, 0:100 / 100, method, rep(0.01, 100)), want)
    expect_identical(quantiles(c(NA, Inf, x), 0:100 / 100, method, rep(0:1 / 3, c(2, 100))), want)
  }
  expect_equal(quantiles(1:3, 0:1, weights = c(1e-200, 1, 1e-200)), c(1, 3))
})

test_that("rounding does not build up over many weights", {
  n <- 400000
  w <- rep(c(0.1, 0.3), n / 2)
  expect_equal(c(quantile_set(seq_len(n), 0.5, w / sum(w))), n / 2 + 0:1)
  expect_equal(c(quantile_set(rep(0:1, each = n / 2), 0.5, w)), 0:1)
})

test_that("the set holds exactly the minimisers of the pinball loss", {
  x <- c(5, 1, 4, 2, 3)
  for (w in list(NULL, c(3, 1, 2, 2, 2) / 10)) {
    for (p in 1:19 / 20) {
      loss <- vapply(1:5, function(q) pinball_loss(x, q, p, w), 0)
      expect_equal(c(quantile_set(x, p, w)), range(which(loss < min(loss) + 1e-12)))
    }
  }
  expect_equal(c(quantile_set(1:100, c(0.07, 0.29))), c(7, 29, 8, 30))
})

test_that("expectiles solve their equation", {
  tau <- c(1e-6, 0.1, 0.5, 0.9, 0.999)
  with_seed(5, for (draw in shapes[1:6]) {
    for (n in c(2, 50, 140000)) {
      x <- draw(n)
      w <- runif(n)
      e <- sample_expectile(x, tau, w, names = FALSE)
      refitted <- mapply(function(e, tau) weighted.mean(x, w * abs(tau - (x < e))), e, tau)
      expect_equal(e, refitted, tolerance = 1e-9)
    }
  })
  expect_equal(sample_expectile(precip, 0:2 / 2, names = FALSE), c(7, mean(precip), 67))
  expect_equal(sample_expectile(c(1, NA, Inf), 0:1 / 2, na.rm = TRUE, names = FALSE), c(1, Inf))
})

test_that("columns and groups equal one sample at a time", {
  probs <- c(0.9, 0.1, 0.5)
  each <- function(f, x, by) sapply(split(x, by, drop = TRUE), f, probs)
  x <- mtcars$mpg
  expect_equal(sample_quantile(mtcars, probs), sapply(mtcars, quantile, probs))
  expect_equal(sample_quantile(as.matrix(mtcars), probs), sapply(mtcars, quantile, probs))
  for (by in list(mtcars$cyl, mtcars[c("cyl", "vs")], replace(letters[mtcars$gear], 1, NA))) {
    expect_equal(sample_quantile(x, probs, by = by), each(quantile, x, by))
    expect_equal(sample_expectile(x, probs, by = by), each(sample_expectile, x, by))
  }
  all <- quantile_set(mtcars[1:3], probs, mtcars$wt, by = mtcars$am)
  expect_equal(all[, , "disp", "1"], with(mtcars[mtcars$am == 1, ], quantile_set(disp, probs, wt)))
  expect_equal(c(sample_quantile(1:2, 0.5, by = factor(c(1, 1), 1:2))), c(1.5, NA))
  by <- rep(1:20000, 5)
  expect_equal(c(sample_quantile(seq_along(by), 0.5, by = by)), 40000 + 1:20000)
})

test_that("data are taken as users hold them, and left alone", {
  x <- c(3, 1, 2, NA)
  expect_equal(quantiles(x, 0.5, na.rm = TRUE), 2)
  expect_identical(x, c(3, 1, 2, NA))
  expect_equal(quantiles(as.Date("2020-01-01") + 0:2, 0.5), as.Date("2020-01-02"))
  expect_equal(quantiles(as.difftime(1:3, units = "mins"), 0.5), as.difftime(2, units = "mins"))
  expect_equal(quantiles(numeric(), 0.5), NA_real_)
  expect_equal(quantiles(rep(NA, 1000), 0.5, na.rm = TRUE), NA_real_)
  expect_equal(quantiles(c(rep(NA, 9999), 4), 0.5, na.rm = TRUE), 4)
  expect_length(sample_quantile(1:3, numeric()), 0)
  skip_if_not_installed("bit64")
  expect_equal(quantiles(bit64::as.integer64(1:3), 0.5), 2)
})

test_that("bad input is named", {
  expect_error(sample_quantile(c(1, NA)), "na.rm", class = "tauline_error_missing")
  expect_error(sample_quantile(letters), "`x` must be numeric")
  expect_error(sample_quantile(iris), "x$Species", fixed = TRUE)
  expect_error(sample_quantile(1:3, 95), "probs")
  expect_error(sample_quantile(1:3, c(0.5, NA)), "probs")
  expect_error(sample_quantile(1:3, method = 10), "method")
  expect_error(sample_quantile(1:3, method = "mean"), "median_unbiased")
  for (w in list(c(1, -1, 1), c(1, NA, 1), c(1, Inf, 1), c(0, 0, 0), 1:2, letters[1:3])) {
    expect_error(sample_quantile(1:3, weights = w), "weights")
  }
  expect_error(sample_quantile(1:3, by = 1:2), "by")
})

test_that("quantreg's names work", {
  x <- c(3, 9, 1, 7, 5, 20, 11, 15, 13, 40)
  expect_equal(unclass(kuantile(x, c(0.5, 0.52), type = 6)), quantile(x, c(0.5, 0.52), type = 6))
  expect_output(print(kuantile(x)), "50%")
  expect_equal(kselect(x, c(5, 3, 3, 10)), sort(x)[c(5, 3, 3, 10)])
  expect_error(kselect(x, 11), "from 1 to 10")
  expect_equal(q489(x, c(0.25, 0.5)), c(5, 9))
  expect_equal(kunique(c(4, 2, 4, 9)), list(ix = c(2, 1, 2, 3), xU = c(2, 4, 9)))
  expect_equal(with_seed(1, dither(1:4 * 2)), 1:4 * 2 + with_seed(1, runif(4, -1, 1)))
  expect_equal(floor(with_seed(1, dither(diag(2), "right"))), diag(2))
  expect_error(dither(c(1, 1)), "value")
  expect_equal(with_seed(1, dither(c(0.1 + 0.2, 0.3, 1.3))), with_seed(1, dither(c(0.3, 0.3, 1.3))))
})

test_that("a call with only `x` and `probs` answers as any other does", {
  samples <- list(numeric(), 1, c(a = 2, b = -Inf, c = 5), sin(1:100), sin(1:5000))
  levels <- list(0.5, 0:4 / 4, 1:6 / 7, c(1e-12, 0.07, 1 - 1e-9), c(0.9, 0.1), 0.5 + c(0, 1e-9))
  for (x in samples) {
    for (probs in levels) {
      expect_identical(sample_quantile(x, probs), sample_quantile(x, probs, "linear"))
    }
  }
  expect_error(sample_quantile(c(1, NA), 0.5), "na.rm")
  expect_error(sample_quantile(c(1, 2), NaN), "probs")
})
