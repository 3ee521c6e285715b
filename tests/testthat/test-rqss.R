wavy <- function(n = 60, seed = 1) {
  with_seed(seed, {
    d <- data.frame(x = round(runif(n), 3), z = rnorm(n), u = runif(n), w = sample(3, n, TRUE))
    d$y <- sin(5 * d$x) + d$z / 2 + rnorm(n, 0, 0.3)
    d
  })
}

# The columns, penalty rows and constraint rows of a curve with a knot at every value.
full_curve <- function(x, constraint = "N", order = 1) {
  places <- sort(unique(x))
  rises <- diff(diag(length(places)))[, -1]
  changes <- if (order == 1) diff(rises / diff(places)) else rises
  shapes <- list(I = rises, D = -rises, V = changes, C = -changes, N = rises[0, ])
  list(
    columns = outer(x, places[-1], "==") + 0, changes = changes,
    shape = do.call(rbind, shapes[strsplit(constraint, "")[[1]]])
  )
}

smooth_by_lp <- function(linear, term, d, tau, lambda, ...) {
  padded <- function(rows) cbind(matrix(0, nrow(rows), ncol(linear)), rows)
  extra <- nrow(term$changes)
  by_lp(
    rbind(cbind(linear, term$columns), padded(term$changes)), c(d$y, numeric(extra)),
    rep(c(tau, 0.5), c(nrow(d), extra)), c(d$w, rep_len(lambda, extra)), ...,
    r_matrix = padded(term$shape), r = numeric(nrow(term$shape))
  )$loss
}

penalised_loss <- function(fit) {
  fit$fidelity + sum(vapply(fit$qss, function(s) s$lambda * s$penalty / 2, 0))
}

test_that("every shape of curve equals the linear program with all its knots", {
  shapes <- c("N", "I", "D", "V", "C", "VI", "VD", "CI", "CD")
  cases <- rbind(data.frame(shape = shapes, order = 1), data.frame(shape = shapes[1:3], order = 0))
  for (k in seq_len(nrow(cases))) {
    for (lambda in c(0, 0.05, 1)) {
      d <- wavy(seed = k)
      if (lambda == 0.05) d$y <- round(2 * d$y)
      shape <- cases$shape[k]
      fit <- rqss(y ~ z + qss(x, shape, lambda, Dorder = cases$order[k]), 0.3, d, weights = w)
      best <- smooth_by_lp(cbind(1, d$z), full_curve(d$x, shape, cases$order[k]), d, 0.3, lambda)
      expect_equal(penalised_loss(fit), best, tolerance = 1e-8, label = paste(k, lambda))
      expect_equal(predict(fit, d)[, 1], fitted(fit))
    }
  }
})

test_that("two curves with a lasso equal the linear program", {
  d <- wavy()
  fit <- rqss(
    y ~ z + I(z^2) + qss(x, "C", 0.1) + qss(u, lambda = 0.3), 0.6, d, w, method = "lasso",
    lambda = 30
  )
  a <- full_curve(d$x, "C")
  b <- full_curve(d$u)
  beside <- function(p, q) {
    rbind(cbind(p, matrix(0, nrow(p), ncol(q))), cbind(matrix(0, nrow(q), ncol(p)), q))
  }
  both <- list(
    columns = cbind(a$columns, b$columns), changes = beside(a$changes, 3 * b$changes),
    shape = beside(a$shape, b$shape)
  )
  penalty <- c(0, 15, 15, numeric(ncol(both$columns)))
  best <- smooth_by_lp(cbind(1, d$z, d$z^2), both, d, 0.6, 0.1, penalty = penalty)
  expect_equal(penalised_loss(fit) + 15 * sum(abs(coef(fit)[2:3])), best, tolerance = 1e-8)
})

test_that("values that nearly tie give the fit of values that do", {
  d <- transform(wavy(20000), x = round(x, 2))
  term <- full_curve(d$x)
  x <- rbind(cbind(1, term$columns), cbind(0, term$changes))
  d$x <- with_seed(2, d$x + 1e-10 * runif(20000))
  for (lambda in c(1, 0.002)) {
    slopes <- row_slopes(rep(c(0.2, 0.5), c(20000, 99)), rep(c(1, lambda), c(20000, 99)))
    tied <- native_solve(x, c(d$y, numeric(99)), slopes$lo, slopes$hi)$loss
    expect_equal(penalised_loss(rqss(y ~ qss(x, lambda = lambda), 0.2, d)), tied, tolerance = 1e-9)
  }
})

test_that("the dual of a large fit certifies every knot", {
  d <- wavy(10000)
  d$x <- with_seed(2, d$x + 1e-3 * runif(10000))
  for (lambda in c(1, 0.3)) {
    fit <- rqss(y ~ qss(x, lambda = lambda), 0.2, d)
    term <- fit$qss$x
    knots <- term$places[term$active[[1]]]
    slopes <- diff(term$heights[term$active[[1]]]) / diff(knots)
    hinges <- function(at) outer(d$x, at, function(x, knot) pmax(x - knot, 0))
    basis <- cbind(1, hinges(knots[-length(knots)]))
    a <- 0.2 - (resid(fit) < 0)
    on <- which(resid(fit) == 0)
    pull <- c(0, 0, lambda / 2 * sign(diff(slopes))) - crossprod(basis[-on, ], a[-on])
    a[on] <- qr.solve(t(basis[on, ]), pull, tol = 1e-15)
    expect_true(all(a > -0.8 - 1e-4 & a < 0.2 + 1e-4))
    beyond <- rev(cumsum(rev(a[order(d$x)])))[-1]
    expect_lt(max(abs(cumsum(beyond * diff(sort(d$x))))), lambda / 2 * (1 + 1e-5))
  }
})

test_that("a triogram equals the linear program built from its triangles' gradients", {
  d <- wavy(30)
  for (shape in c("N", "C")) {
    fit <- rqss(y ~ qss(cbind(x, u), shape, 0.2) + z, 0.4, d, w)
    corners <- fit$qss[[1]]$corners
    points <- cbind(1, d$x, d$u)
    expect_identical(ncol(corners), 2L * 30L - 2L - length(chull(points[, -1])))
    plane <- function(k) solve(points[corners[, k], ], diag(30)[corners[, k], ])
    adjoin <- function(p) length(intersect(corners[, p[1]], corners[, p[2]])) == 2
    pairs <- Filter(adjoin, combn(ncol(corners), 2, simplify = FALSE))
    changes <- t(vapply(pairs, FUN.VALUE = numeric(30), function(p) {
      edge <- intersect(corners[, p[1]], corners[, p[2]])
      normal <- c(1, -1) * rev(points[edge[1], -1] - points[edge[2], -1])
      side <- sign(sum(normal * (points[setdiff(corners[, p[2]], edge), -1] - points[edge[1], -1])))
      side * c(normal %*% (plane(p[2]) - plane(p[1]))[-1, ])
    }))[, -1]
    term <- list(
      columns = diag(30)[, -1], changes = changes, shape = -changes[shape == "C", , drop = FALSE]
    )
    expect_equal(
      penalised_loss(fit), smooth_by_lp(cbind(1, d$z), term, d, 0.4, 0.2), tolerance = 1e-8
    )
    expect_equal(predict(fit, d)[, 1], fitted(fit))
  }
  d$y <- d$x + 2 * d$u
  flat <- rqss(y ~ qss(cbind(x, u), ndum = 10), data = d)
  expect_equal(c(predict(flat, data.frame(x = 0.5, u = 0.4))), 1.3)
  expect_lte(predict(flat, data.frame(x = 9, u = 9)), max(d$y) + 1e-9)
})

test_that("levels, transformations, missing values and extrapolation work together", {
  d <- wavy(200)
  d$x[3] <- NA
  d$w[1:20] <- 0
  formula <- y ~ qss(scale(x), lambda = 0.5) + qss(u^2 + 1) + offset(z / 2)
  fit <- rqss(formula, c(0.2, 0.8), d, w, na.action = na.exclude)
  expect_equal(predict(fit, d[1:9, ]), fitted(fit)[1:9, ])
  expect_equal(fitted(fit)[, 2], fitted(rqss(formula, 0.8, d, w, na.action = na.exclude)))
  beyond <- predict(fit, data.frame(x = 2:4, u = 0.5, z = 0))
  expect_equal(c(diff(beyond, differences = 2)), c(0, 0))
  expect_identical(dim(predict(fit, d, interval = "confidence")), c(200L, 3L, 2L))
})

test_that("the automatic lambda finds a curve, and leaves a line alone", {
  d <- wavy(1000)
  fit <- rqss(y ~ qss(x) + qss(z), data = d)
  expect_lt(sqrt(mean((fitted(fit) - sin(5 * d$x) - d$z / 2)^2)), 0.05)
  expect_lte(fit$qss$z$edf, 2)
})

test_that("summaries, bands and plots agree with each other", {
  d <- wavy(400)
  fit <- rqss(y ~ qss(x, lambda = 0.3) + z + qss(u, lambda = 1), data = d)
  found <- summary(fit, cov = TRUE)
  expect_equal(found$coef["z", "Std. Error"] / (0.3 * sqrt(pi / 2 / 400)), 1, tolerance = 0.3)
  expect_equal(unname(vcov(fit)), found$Vcov)
  expect_identical(unname(found$qsstab[, "Pr(>F)"] < 0.01), c(TRUE, FALSE))
  expect_output(print(found), "Smooth terms")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  one <- rqss(y ~ qss(x, lambda = 0.3), data = d)
  bands <- plot(one, bands = "both")[[1]]
  expect_equal(
    bands$blo[, 2], unname(predict(one, data.frame(x = bands$x), "confidence")[, "ylower"])
  )
  se <- predict(one, data.frame(x = bands$x), se.fit = TRUE)
  expect_equal(unname(se$fit - qt(0.975, se$df) * se$se.fit), bands$blo[, 2])
  expect_true(all(bands$blo[, 1] < bands$blo[, 2]))
})

test_that("bad smooth terms are named", {
  d <- transform(wavy(), g = gl(2, 30), one = 1)
  expect_error(rqss(y ~ qss(x):z, data = d), "only be added")
  expect_error(rqss(y ~ qss(g), data = d), "`g` is not")
  expect_warning(rqss(y ~ qss(x), data = d, control = list(maxiter = 1)), "no effect")
  expect_error(rqss(y ~ qss(one), data = d), "one value")
  expect_error(rqss(y ~ qss(x, "V", Dorder = 0), data = d), "`constraint`")
  expect_error(rqss(y ~ qss(x, lambda = -1), data = d), "`lambda`")
  expect_error(rqss(y ~ qss(x), data = d, lambda = 2), "put it in `qss()`", fixed = TRUE)
  expect_error(rqss(y ~ qss(1 / (x - x[1])), data = d), "finite")
})

test_that("lprq() fits a weighted line at each point", {
  d <- wavy()
  fit <- lprq(d$x, d$y, 0.1, c(0.7, 0.3), m = 5)
  for (k in 1:5) {
    offsets <- d$x - fit$xx[k]
    expect_optimal(cbind(1, offsets), d$y, 0.3, c(fit$fv[k, 2], fit$dv[k, 2]), dnorm(offsets / 0.1))
  }
  expect_equal(lprq(c(NA, d$x), c(1, d$y), 0.1, 0.7, 5)$fv, fit$fv[, 1])
  expect_error(lprq(d$x, d$y, 0), "`h`")
})

test_that("grids, rows of points and near ties get a Delaunay triangulation of their hull", {
  grid <- as.matrix(expand.grid(1:9 / 10, 1:9 / 10))
  shapes <- with_seed(1, list(
    grid, grid[rowSums(grid) < 1.05, ], cbind(0:1, runif(300)), cbind(1e4 * runif(80), runif(80)),
    rbind(grid, grid * 3 / 3 + 1e-16), cbind(cospi(1:40 / 20), sinpi(1:40 / 20))
  ))
  for (x in shapes) {
    y <- sin(seq_len(nrow(x)))
    fit <- rqss(y ~ qss(x, lambda = 0.01))
    points <- fit$qss[[1]]$places
    area <- function(rows) det(cbind(1, points[rows, ]))
    hull <- rev(chull(points))
    fan <- rbind(hull[1], hull[-c(1, length(hull))], hull[-(1:2)])
    corners <- fit$qss[[1]]$corners
    expect_equal(sum(abs(apply(corners, 2, area))), sum(apply(fan, 2, area)))
    lifted <- rowSums(points^2)
    depth <- apply(corners, 2, function(rows) {
      max(cbind(1, points) %*% solve(cbind(1, points[rows, ]), lifted[rows]) - lifted)
    })
    expect_lt(max(depth), 1e-6 * max(lifted))
    expect_equal(predict(fit, list(x = x)), fitted(fit), tolerance = 1e-6, ignore_attr = TRUE)
  }
})

test_that("shaped curves of skewed variables fit beside many groups", {
  d <- with_seed(110, {
    x <- rlnorm(1500, 0, 1.5)
    z <- x * rlnorm(1500)
    g <- factor(sample(200, 1500, TRUE))
    data.frame(x, z, g, y = sqrt(x) + log(z) + rnorm(200)[g] + rt(1500, 3) / 5)
  })
  fit <- rqss(y ~ qss(x, "CI", 100) + qss(z, "I", 0.01) + g, data = d)
  # Given the curves, each effect is its group's median.
  expect_equal(fit$fidelity, sum(abs(resid(fit) - ave(resid(fit), d$g, FUN = median))) / 2)
  mirrored <- rqss(I(-y) ~ g + qss(z, "D", 0.01) + qss(x, "VD", 100), data = d[1500:1, ])
  expect_equal(penalised_loss(mirrored), penalised_loss(fit))
})

test_that("what a smooth term shares with a linear one gets no error, and the rest keeps its own", {
  d <- transform(toy(1500), twin = 2 * x + 1, double_z = 2 * z)
  for (lambda in c(1, 3e-4)) { # few knots, and too many for the dense errors
    fit <- rqss(y ~ z + twin + qss(x, lambda = lambda), data = d)
    apart <- rqss(y ~ z + double_z + qss(x, lambda = lambda), data = d)
    expect_identical(has_many_knots(fit), lambda < 1)
    errors <- coef(summary(fit))[, "Std. Error"]
    expect_identical(is.na(errors), c(`(Intercept)` = TRUE, z = FALSE, twin = TRUE))
    expect_identical(is.na(confint(fit)[, 1]), is.na(errors))
    expect_equal(errors[["z"]], coef(summary(apart))["z", "Std. Error"], tolerance = 1e-3)
    expect_output(print(summary(fit)), "No standard error for `\\(Intercept\\)`, `twin`")
  }
  fit <- rqss(y ~ z + x + qss(x, lambda = 1), data = d)
  apart <- rqss(y ~ z + qss(x, lambda = 1), data = d)
  bands <- lapply(list(fit, apart), predict, d[1:5, ], interval = "confidence")
  expect_equal(bands[[1]], bands[[2]], tolerance = 1e-4)
  expect_true(is.na(summary(fit)$qsstab[, "F value"]))
})

test_that("what a surface shares with a linear term gets no error either", {
  for (seed in 1:4) {
    d <- with_seed(seed, data.frame(x = runif(200), z = runif(200), u = rnorm(200), e = rnorm(200)))
    d$y <- sin(3 * d$x) + d$z^2 + d$u + d$e / 4
    errors <- coef(summary(rqss(y ~ u + x + qss(cbind(x, z), lambda = 5), data = d)))[, 2L]
    expect_identical(unname(is.na(errors)), c(TRUE, FALSE, TRUE))
    apart <- coef(summary(rqss(y ~ u + qss(cbind(x, z), lambda = 5), data = d)))[, 2L]
    expect_equal(errors[[2L]], apart[[2L]], tolerance = 1e-3)
  }
})
