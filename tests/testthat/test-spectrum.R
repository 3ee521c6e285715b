wave_columns <- function(n, k) cbind(1, cospi(2 * k * 1:n / n), sinpi(2 * k * 1:n / n))

test_that("every ordinate comes from an optimal fit, with or without ties", {
  smooth <- with_seed(1, c(arima.sim(list(ar = 0.8), 600)))
  tau <- c(0.02, 0.31, 0.9)
  for (y in list(smooth, round(smooth), smooth[1:211], smooth + 5 * cospi(1:600 / 3))) {
    n <- length(y)
    z <- rq_spectrum(y, tau)$transform
    excess <- sapply(seq_len(n %/% 2), function(k) {
      x <- wave_columns(n, k)
      slopes <- rbind(Re(z[k, ]), -Im(z[k, ])) / if (2 * k == n) n else n / 2
      rest <- y - x[, -1] %*% slopes
      loss <- sapply(1:3, function(j) native_fit(x[, 1], rest[, j], tau[j])$loss)
      loss / native_fit(x, y, tau)$loss - 1
    })
    expect_lt(max(abs(excess)), 1e-9)
  }
})

test_that("the copula periodogram and its smoothing follow their definitions", {
  for (n in c(128, 101)) {
    y <- with_seed(9, c(arima.sim(list(ar = 0.5), n)))
    found <- rq_spectrum(y, c(0.3, 0.7), "copula", span = 5)
    d <- sapply(c(0.3, 0.7), function(tau) fft(rank(y) / n <= tau))[-1, ]
    raw <- d[, 1] * Conj(d[, 2]) / (2 * pi * n)
    half <- seq_len(n %/% 2)
    expect_equal(found$periodogram, Mod(d[half, ])^2 / (2 * pi * n), ignore_attr = TRUE)
    apart <- abs(outer(half, seq_len(n - 1), `-`))
    weights <- pmax(1 - (pmin(apart, n - apart) / 6)^2, 0)
    cross <- cross_spectrum(found, tau = c(0.3, 0.7))$cross
    expect_equal(cross, c(weights %*% raw) / rowSums(weights))
  }
})

test_that("bands hold the flat spectrum and zero coherence of independent values", {
  y <- with_seed(2, matrix(rnorm(400 * 40), 400))
  flat <- c(regression = 0.21 / dnorm(qnorm(0.3))^2, copula = 0.21 / (2 * pi))
  for (type in names(flat)) {
    found <- rq_spectrum(y, 0.3, type)
    expect_equal(mean(found$lower < flat[type] & found$upper > flat[type]), 0.95, tolerance = 0.04)
    lower <- sapply(1:20, function(j) cross_spectrum(found, 2 * j - 0:1, 0.3)$lower)
    expect_equal(mean(lower == 0), 0.95, tolerance = 0.04)
  }
  expect_true(all(is.na(rq_spectrum(y[1:100], 0.01)$lower)))
  expect_output(print(rq_spectrum(pmax(y[1:200], 0), 0.3)), "tied")
})

test_that("frequencies are in the units of the series, and a lead has a positive phase", {
  found <- rq_spectrum(ldeaths, 0.5, span = 1)
  expect_equal(found$frequency, spectrum(ldeaths, plot = FALSE, fast = FALSE)$freq)
  expect_equal(found$frequency[which.max(found$periodogram)], 1)
  y <- with_seed(3, rnorm(1001))
  for (type in c("regression", "copula")) {
    pair <- rq_spectrum(data.frame(early = y[-1], late = y[-1001]), 0.3, type)
    cross <- cross_spectrum(pair, tau = 0.3)[50:400, ]
    expect_equal(cross$phase, 2 * pi * cross$frequency, tolerance = 0.03)
    expect_gt(min(pair$coherence[50:400, 1, "early and late"]), 0.9)
  }
})

test_that("spectra are tidied and plotted", {
  skip_if_not_installed("generics")
  withr::local_pdf(NULL)
  found <- rq_spectrum(cbind(mdeaths, fdeaths), 1:3 / 4)
  rows <- generics::tidy(found)
  expect_equal(rows$estimate[rows$series == "fdeaths" & rows$tau == 0.5], found$spectrum[, 2, 2])
  expect_identical(plot(found, "levels")$panels, c("mdeaths", "fdeaths"))
  expect_identical(plot(found, "coherence")$panels, "mdeaths and fdeaths")
})

test_that("gaps are named, and missing ends are left out", {
  y <- c(lynx)
  expect_error(rq_spectrum(replace(y, c(7, 9), NA)), "missing in rows 7, 9")
  expect_error(rq_spectrum(replace(y, 7, Inf)), "infinite in row 7")
  expect_equal(rq_spectrum(c(NA, y, NA)), rq_spectrum(y))
  expect_error(rq_spectrum(y[1:5]), "At least 8")
  expect_error(rq_spectrum(y, span = 100), "`span`")
  skip_if_not_installed("zoo")
  expect_error(rq_spectrum(zoo::as.zoo(ldeaths)[-20]), "skips periods after row 19")
  days <- as.Date("2024-01-01") + 0:170
  weekdays <- days[as.POSIXlt(days)$wday %in% 1:5][1:114]
  expect_equal(rq_spectrum(zoo::zoo(y, weekdays)), rq_spectrum(y))
  expect_error(rq_spectrum(zoo::zoo(y, days[-5][1:114])), "after row 4")
})
