skip_if_not_installed("mgcv")

wave_quantile <- function(x, tau) sin(2 * pi * x) + (0.3 + 0.4 * x) * qnorm(tau)
wave <- function(n) {
  transform(data.frame(x = runif(n), z = runif(n), g = gl(2, 1, n)), y = wave_quantile(x, runif(n)))
}
rmse <- function(a, b) sqrt(mean((a - b)^2))

test_that("curves are near the truth at the centre and in a tail, and lines stay lines", {
  withr::local_seed(1)
  d <- wave(2000)
  fit <- rq_gam(y ~ s(x) + s(z), c(0.5, 0.98), d)
  expect_lt(rmse(fitted(fit)[, 1], wave_quantile(d$x, 0.5)), 0.06)
  expect_lt(rmse(fitted(fit)[, 2], wave_quantile(d$x, 0.98)), 0.11)
  expect_equal(fitted(fit)[, 2], fitted(update(fit, tau = 0.98)))
  expect_equal(predict(fit, d), fitted(fit))
  expect_lt(max(rq_gam(I(x + rnorm(2000)) ~ s(x), c(0.03, 0.5), d)$edf), 5)
})

test_that("a tail that bends alone leaves the other straight", {
  withr::local_seed(1)
  d <- data.frame(x = runif(4000))
  at <- function(u) qnorm(u) * (1 + (u > 0.5) * 2 * sin(pi * d$x)^8)
  fit <- rq_gam(at(runif(4000)) ~ s(x), c(0.1, 0.9), d)
  expect_lt(rmse(fitted(fit)[, 1], at(0.1)), 0.08)
  expect_lt(rmse(fitted(fit)[, 2], at(0.9)), 0.2)
})

test_that("a stage minimises its stated objective, within bounds", {
  withr::local_seed(1)
  x <- cbind(1, matrix(rnorm(900), 300))
  y <- c(x %*% c(1, 1, -1, 0.5)) + rnorm(300)
  w <- runif(300, 0.5, 1.5)
  s <- runif(300, 0.5, 2)
  found <- native_gam_fit(list(
    x = list(list(table = x)), y = y, weights = w, scale = s, tau = 0.8, bandwidth = 0.5,
    gram = crossprod(x, w / s^2 * x), pooled = FALSE, prior = c(0, 0, 0, 2), start = double(4),
    lower = c(-Inf, -Inf, 0, -Inf), lambda = 30, fixed = 1L,
    penalties = list(list(columns = 3:4, matrix = diag(2), rank = 2L))
  ))
  v <- seq(-0.9975, 0.9975, 0.005)
  objective <- function(b) {
    u <- outer(c(y - x %*% b) / s, 0.5 * v, "+")
    loss <- (u * (0.8 - (u < 0))) %*% (1 - v^2) / sum(1 - v^2)
    sum(w * loss) / found$kappa + 15 * sum((b[3:4] - c(0, 2))^2)
  }
  best <- optim(c(1, 1, 1, 1), objective, method = "L-BFGS-B", lower = c(-Inf, -Inf, 0, -Inf))
  expect_identical(found$coefficients[3], 0)
  expect_lt(objective(found$coefficients), best$value + 0.005)
})

test_that("with a quadratic loss, the penalties are mgcv's by REML", {
  withr::local_seed(1)
  d <- transform(wave(600), y = y + 2 * x * z^2)
  peer <- mgcv::gam(y ~ te(x, z), data = d, method = "REML")
  x <- unname(model.matrix(peer))
  penalties <- lapply(term_penalties(peer$smooth[[1]], 24L), c, list(columns = 2:25))
  found <- run_stage(
    list(x = list(list(table = x)), penalties = penalties, gram = crossprod(x), one = double(25)),
    y = d$y, weights = rep(1, 600), scale = rep(1, 600), bandwidth = 1e3, start = double(25),
    lower = rep(-Inf, 25), fixed = is_null_penalty(penalties)
  )
  expect_lt(rmse(x %*% found$coefficients, fitted(peer)), 0.005)
})

test_that("interpolated tables give the basis itself, and its cross-products", {
  withr::local_seed(1)
  d <- transform(wave(9000), z = round(z, 1))
  fit <- rq_gam(y ~ g + s(x, by = g) + s(z), 0.7, d)
  blocks <- fit_design(fit)$blocks
  expect_identical(vapply(blocks[-1], function(block) ncol(block$share), 0L), c(2L, 2L, 1L))
  expect_equal(predict(fit, d[1:50, ]), fitted(fit)[1:50], tolerance = 1e-5)
  w <- rexp(9000) * (d$x > 0.2)
  x <- gam_matrix(blocks)
  expect_equal(native_gam_gram(blocks, w), crossprod(x, w * x), ignore_attr = TRUE)
  expect_identical(coef(withr::with_options(list(tauline.threads = 1), update(fit))), coef(fit))
})

test_that("levels never cross and monotone terms never turn, beyond the data too", {
  withr::local_seed(1)
  d <- wave(200)
  new <- data.frame(x = seq(-1, 2, 0.002))
  q <- predict(rq_gam(y ~ s(x), 1:19 / 20, d), new)
  expect_gte(min(diff(t(q))), 0)
  q <- predict(rq_gam(y ~ s(x, monotone = "decreasing"), c(0.1, 0.5, 0.9), d), new)
  expect_lte(max(diff(q)), 1e-10)
  expect_gt(q[626, 2] - q[876, 2], 1)
})

test_that("cyclic terms, varying coefficients and random effects find their truth", {
  withr::local_seed(1)
  d <- transform(wave(2000), id = gl(40, 50), v = rnorm(2000), hour = runif(2000, 0, 24))
  truth <- with(d, cos(pi * hour / 12) + v * sin(3 * z) + rnorm(40)[id])
  fit <- rq_gam(
    truth + rnorm(2000) / 2 ~ s(hour, bs = "cc") + s(z, by = v) + s(id, bs = "re"), 0.5, d,
    knots = list(hour = c(0, 24))
  )
  expect_lt(rmse(fitted(fit), truth), 0.11)
  ends <- predict(fit, transform(d[c(1, 1), ], hour = c(0, 24)))
  expect_equal(ends[[1]], ends[[2]])
})

test_that("a functional term recovers its coefficient on an uneven grid", {
  withr::local_seed(1)
  withr::local_pdf(NULL)
  grid <- (0:60 / 60)^2
  frequency <- 0:9 * pi
  scores <- matrix(rnorm(8000), 800)
  d <- list(curves = scores %*% cos(outer(frequency, grid)), y = scores[, 3] / 2 + rnorm(800) / 5)
  drawn <- plot(rq_gam(y ~ functional(curves, grid), 0.5, d))[["functional(curves)"]]
  expect_lt(rmse(drawn$fit, cos(2 * pi * drawn$grid)), 0.08)
  expect_true(all(drawn$lower < drawn$fit & drawn$fit < drawn$higher))
})

test_that("units, offsets and weights act as they should", {
  withr::local_seed(1)
  d <- transform(wave(400), w = rep(0:3, 100))
  fit <- rq_gam(y ~ s(x) + z, 0.8, d)
  moved <- rq_gam(I(1e6 + 1e3 * y) ~ s(I(1e9 + 1e5 * x)) + z, 0.8, d)
  expect_equal((fitted(moved) - 1e6) / 1e3, fitted(fit), tolerance = 1e-5)
  expect_equal(predict(rq_gam(I(y + w) ~ s(x) + z + offset(w), 0.8, d), d), fitted(fit) + d$w)
  weighted <- update(fit, weights = w)
  rescaled <- update(fit, weights = 10 * w, subset = w > 0)
  expect_equal(vcov(rescaled), vcov(weighted), tolerance = 1e-6)
  counted <- update(weighted, counts = TRUE)
  repeated <- update(fit, data = d[rep(1:400, d$w), ])
  bands <- lapply(list(counted, repeated), predict, d, se.fit = TRUE)
  expect_equal(bands[[1]], bands[[2]], tolerance = 1e-3)
})

test_that("bands cover, also under clusters, and tests tell a curve from none", {
  withr::local_seed(1)
  new <- data.frame(x = 1:9 / 10, z = 0.5)
  covers <- function(band, truth) mean(band[, "lower"] < truth & truth < band[, "higher"])
  found <- rowMeans(replicate(30, {
    d <- transform(wave(400), id = gl(100, 4))
    fit <- rq_gam(y ~ s(x) + s(z), 0.9, d)
    copied <- rq_gam(y ~ s(x), 0.9, transform(d[rep(1:100, each = 4), ], id = d$id), cluster = ~id)
    bands <- lapply(list(fit, copied), predict, new, interval = "confidence")
    c(vapply(bands, covers, 0, wave_quantile(new$x, 0.9)), summary(fit)$smooths[, "Pr(>F)"] < 0.05)
  }))
  expect_gt(found[[1]], 0.88)
  expect_gt(found[[2]], 0.85)
  expect_equal(found[["s(x)"]], 1)
  expect_lt(found[["s(z)"]], 0.2)
})

test_that("a default basis grows until it holds the truth, and a given one does not", {
  withr::local_seed(1)
  d <- data.frame(x = runif(3000), z = runif(3000))
  truth <- with(d, 2 * exp(-20 * ((x - 0.4)^2 + (z - 0.6)^2)) + sin(7 * x * z))
  d$y <- truth + rnorm(3000) / 4
  band <- predict(rq_gam(y ~ te(x, z), 0.5, d), d, interval = "confidence")
  expect_gt(mean(band[, "lower"] < truth & truth < band[, "higher"]), 0.9)
  expect_output(print(summary(rq_gam(y ~ te(x, z, k = 5), 0.5, d))), "Raise `k`")
  d$y <- sin(50 * d$x) + rnorm(3000) / 4
  expect_lt(rmse(fitted(rq_gam(y ~ s(x), 0.5, d)), sin(50 * d$x)), 0.05)
  expect_length(coef(rq_gam(y ~ s(x), 0.5, d, knots = list(x = 0:19 / 19))), 20)
})

test_that("bands hold a trend among correlated errors, and the steep end of a curve", {
  withr::local_seed(1)
  x <- 1:400 / 400
  covers <- function(fit, at, truth) {
    band <- predict(fit, data.frame(x = at), interval = "confidence")
    mean((band[, "lower"] < truth & truth < band[, "higher"]) %in% TRUE)
  }
  found <- rowMeans(replicate(25, {
    trend <- rq_gam(sin(6 * x) + 0.6 * c(arima.sim(list(ar = 0.8), 400)) ~ s(x), lag = "auto")
    fan <- rq_gam(exp(4 * x) * (1 + 0.3 * rnorm(400)) ~ s(x), 0.95)
    at <- 1:9 / 10
    c(covers(trend, at, sin(6 * at)), covers(fan, 0.98, exp(3.92) * (1 + 0.3 * qnorm(0.95))))
  }))
  expect_gt(found[1], 0.88)
  expect_gt(found[2], 0.6)
})

test_that("summaries, tables and plots name the terms", {
  withr::local_seed(1)
  withr::local_pdf(NULL)
  fit <- rq_gam(y ~ g + s(x, by = g) + ti(x, z), c(0.3, 0.7), wave(400))
  terms <- c("s(x):g1", "s(x):g2", "ti(x,z)")
  expect_identical(rownames(summary(fit)[[2]]$coefficients), c("(Intercept)", "g2"))
  expect_output(print(summary(fit)), "ti(x,z), tau = 0.7", fixed = TRUE)
  expect_identical(tidy.tauline_gam(fit, smooths = TRUE)$term, rep(terms, 2))
  expect_identical(rownames(anova(update(fit, tau = 0.3))$table), c("g", terms))
  expect_named(plot(fit), terms)
  expect_s3_class(plot(fit, which = "curves"), "data.frame")
  expect_error(plot(fit, select = 4), "from 1 to 3")
})

test_that("a quantile on a mass point gets no band", {
  withr::local_seed(1)
  fit <- rq_gam(pmax(y, 0.5) ~ s(z), c(0.2, 0.95), wave(500))
  band <- predict(fit, data.frame(z = 0.5), interval = "confidence")
  expect_identical(unname(is.na(band[1, "lower", ])), c(TRUE, FALSE))
  expect_equal(band[1, "fit", 1], 0.5, tolerance = 0.01)
})

test_that("bad input names the term and the way out", {
  withr::local_seed(1)
  d <- transform(wave(100), few = 1:5, two = 1:2)
  d$m <- matrix(rnorm(600), 100)
  refused <- function(formula, words, ...) {
    expect_error(rq_gam(formula, data = d, ...), words, fixed = TRUE, class = "tauline_error")
  }
  refused(y ~ s(few, k = 8), "`s(few)` needs 8 distinct values, but has 5. Use `k = 5`")
  refused(y ~ s(two), "Make it a linear term")
  refused(y ~ te(two, x), "`te(two,x)` has no basis: `two`")
  refused(y ~ g + s(two, x, k = 200), "`s(two,x)` has no basis")
  refused(y ~ s(g), "`bs = \"re\"`")
  refused(y ~ s(x), "beyond `tau = 0.999`, which needs 1000", tau = 0.999)
  refused(I(0 * y) ~ s(x), "`I(0 * y)` is constant")
  refused(y ~ s(x) - 1, "intercept")
  refused(y ~ s(x):g, "s(x, by = g)")
  refused(y ~ s(x, by = "g"), "`\"g\"` where a variable belongs")
  refused(y ~ s(x, 5), "name the other arguments")
  refused(y ~ s(x, sp = 1), "does not take `sp`")
  refused(y ~ s(x, monotone = TRUE), "increasing")
  refused(y ~ s(x, bs = "cc", monotone = "increasing"), "can be monotone only")
  refused(y ~ s(m), "functional(curves, grid)")
  refused(y ~ functional(m, 1:5), "6 distinct numbers")
  refused(y ~ functional(x), "needs a matrix")
  refused(y ~ s(x), "`knots`", knots = list(z = 0:1))
})

test_that("a mass point is found in a table of counts, as in its rows", {
  withr::local_seed(1)
  rows <- transform(data.frame(x = rep(1:6, 300)), y = round(sin(x) + rnorm(1800)), n = 1)
  table <- aggregate(n ~ x + y, rows, sum)
  expect_true(all(is.na(vcov(rq_gam(y ~ s(x), 0.5, rows)))))
  expect_true(all(is.na(vcov(rq_gam(y ~ s(x), 0.5, table, weights = n, counts = TRUE)))))
})

test_that("only a rare group's own coefficients, curve and predictions get no errors", {
  withr::local_seed(1)
  d <- transform(wave(300), g = rep(c("a", "b", "one", "three"), c(150, 146, 1, 3)))
  fit <- rq_gam(y ~ g + z + s(x, by = g, k = 6), 0.8, d)
  found <- summary(fit)
  expect_named(which(is.na(found$coefficients[, 2])), c("gone", "gthree"))
  expect_named(which(is.na(found$smooths[, 4])), c("s(x):gone", "s(x):gthree"))
  band <- predict(fit, interval = "confidence")
  expect_identical(unname(which(is.na(band[, "lower"]))), 297:300)
})

test_that("t2() leaves a plane unpenalised, in the basis that is fitted", {
  withr::local_seed(1)
  d <- wave(200)
  term <- with_basis(gam_term(quote(t2(x, z, k = 4)), d, globalenv()), d, NULL)
  plane <- qr.solve(basis_at(term, list(v1 = d$x, v2 = d$z)), d$x - mean(d$x))
  rough <- Reduce(`+`, lapply(Filter(function(p) !p$null, term$penalties), `[[`, "matrix"))
  expect_lt(sum(plane * rough %*% plane), 1e-10 * sum(plane^2))
})

test_that("a date gets dates on its axis, and no other variable does", {
  withr::local_seed(1)
  withr::local_pdf(NULL)
  d <- transform(wave(200), day = as.Date("2020-01-01") + 1:200)
  fit <- rq_gam(y ~ s(day) + g + s(x, by = g), data = d, weights = as.double(g == 1))
  limits <- function(select, k) panel_limits(gam_chart(fit, select, FALSE, 0.95, list()), k, "x")
  expect_equal(limits(1, 1), range(d$day[d$g == 1]))
  expect_equal(limits(NULL, 1), c(2020, 2020.55), tolerance = 1e-5)
  expect_equal(limits(NULL, 2), range(d$x[d$g == 1]))
  skip_if_not_installed("ggplot2")
  expect_no_error(ggplot2::ggplot_build(ggplot2::autoplot(fit)))
})

test_that("a group that is one cluster loses its error, and the others keep theirs, as in rq()", {
  withr::local_seed(1)
  d <- transform(wave(400), id = rep(1:40, each = 10), g = rep(c("a", "b", "c"), c(200, 190, 10)))
  d$y <- ifelse(d$g == "c", 0.01, 1) * rnorm(400)
  lacking <- function(fit) names(which(is.na(coef(summary(fit))[, 2])))
  expect_identical(lacking(rq(y ~ g + x, data = d, cluster = ~id)), "gc")
  expect_identical(lacking(rq_gam(y ~ g + s(x), data = d, cluster = ~id)), "gc")
})

test_that("a response with little or no noise is fitted closely", {
  skip_if_not_installed("mgcv")
  for (seed in 1:6) {
    n <- c(60, 200, 2000)[seed %% 3 + 1]
    d <- with_seed(seed, data.frame(x = runif(n), z = rnorm(n) + 50, e = rnorm(n)))
    for (noise in c(0, 1e-9)) {
      d$y <- 3.1 + 0.7 * d$x + (seed > 3) * d$z + noise * d$e
      fit <- rq_gam(y ~ z + s(x), c(0.1, 0.5), d)
      expect_lt(max(abs(residuals(fit))), 1e-5)
    }
  }
})
