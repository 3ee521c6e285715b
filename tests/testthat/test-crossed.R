workers <- function(n, people, firms, graph = "random") {
  with_seed(1, {
    d <- data.frame(person = sample(people, n, TRUE), year = sample(4, n, TRUE), x = rnorm(n))
    home <- ceiling(d$person / people * firms)
    d$firm <- switch(graph,
      random = sample(firms, n, TRUE),
      chain = home + sample(0:2, n, TRUE),
      islands = ifelse(runif(n) < 0.05, sample(firms, n, TRUE), home)
    )
    transform(d, y = x + rnorm(people)[person] + sin(firm) + rt(n, 3), w = sample(0:3, n, TRUE))
  })
}

indicators_of <- function(d, names) group_indicators(lapply(d[names], factor))

test_that("conjugate gradients reach the loss and the rank of the simplex", {
  for (graph in c("random", "chain", "islands")) {
    d <- transform(workers(700, 90, 24, graph), sector = firm %% 3)
    cases <- list(
      list(by = c("person", "firm"), y = d$y), list(by = c("firm", "person"), y = round(d$y)),
      list(by = c("year", "person", "sector", "firm"), y = d$y, weights = as.double(d$w))
    )
    for (case in cases) {
      z <- indicators_of(d, case$by)
      x <- cbind(d$x, d$firm + d$person)
      slopes <- list(tau = c(0.1, 0.5), weights = case$weights)
      found <- native_sparse_fit(z, x, case$y, slopes, library = cholmod(0L))
      best <- native_fit(cbind(as_dense(z), x), case$y, slopes$tau, slopes$weights)
      expect_equal(found$loss, best$loss, tolerance = 1e-10)
      expect_identical(colSums(is.na(found$coefficients)), colSums(is.na(best$coefficients)))
    }
  }
})

test_that("large crossed fits carry their certificate, at any thread count alike", {
  for (graph in c("random", "chain", "islands")) {
    d <- workers(25000, 2500, 900, graph)
    fit <- with_options(list(tauline.threads = 2), rq(y ~ x | person + firm + year, 0.3, d))
    dual <- c(fit$scores)
    left <- d$y - predict(fit, d)
    sums <- c(sum(dual * d$x), unlist(lapply(d[c("person", "firm", "year")], rowsum, x = dual)))
    expect_lt(max(abs(sums)), 1e-8)
    expect_true(all(dual > -0.7 - 1e-12 & dual < 0.3 + 1e-12))
    expect_equal(sum(dual * d$y), sum(left * (0.3 - (left < 0))), tolerance = 1e-10)
  }
  single <- with_options(list(tauline.threads = 1), rq(y ~ x | person + firm + year, 0.3, d))
  expect_identical(fixed_effects(single), fixed_effects(fit))
  d[c("person", "firm", "year")] <- lapply(d[c("person", "firm", "year")], factor)
  expect_equal(rq(y ~ x + firm + person + year, 0.3, d)$rho, fit$rho, tolerance = 1e-10)
})

test_that("projections on large crossed factors leave nothing in any group", {
  for (graph in c("random", "chain", "islands")) {
    d <- workers(25000, 2500, 900, graph)
    z <- indicators_of(d, c("person", "firm", "year"))
    weights <- d$w * exp(2 * d$x)
    v <- cbind(d$y, cos(d$firm) + d$year)
    found <- native_sparse_project(z, v, weights)
    expect_equal(found$residuals, v - native_sparse_product(z, found$coefficients))
    sums <- lapply(d[c("person", "firm", "year")], rowsum, x = weights * found$residuals[, 1L])
    expect_lt(max(abs(unlist(sums))), 1e-8)
    expect_lt(max(abs(found$residuals[weights > 0, 2L])), 1e-9)
  }
})

test_that("weights that span many orders need no dense fit to fall back on", {
  for (seed in 1:40) {
    d <- with_seed(seed, data.frame(
      f = sample(10, 28, TRUE), g = sample(8, 28, TRUE), x = rnorm(28), y = rnorm(28),
      w = exp(5 * rnorm(28))
    ))
    z <- indicators_of(d, c("f", "g"))
    best <- native_fit(cbind(as_dense(z), d$x), d$y, 0.4, d$w)$loss
    for (core in c(800L, 0L)) {
      slopes <- list(tau = 0.4, weights = d$w)
      found <- native_sparse_fit(z, cbind(d$x), d$y, slopes, library = cholmod(core))
      expect_lte(found$loss, best * (1 + 1e-9) + 1e-12 * sum(d$w * abs(d$y)))
    }
  }
})

test_that("a table of two factors is projected as a sparse design is", {
  d <- transform(workers(900, 80, 6), region = person %% 5, late = year + 4 * (person > 40))
  v <- cbind(d$y + 1e6, d$x, 0.1)
  for (by in list("firm", c("person", "year"), c("region", "person"), c("person", "late"))) {
    groups <- lapply(d[by], factor)
    z <- group_indicators(groups)
    weights <- as.double(d$w * (d$person != 1 & d$year != 1))
    found <- group_projection(groups, weights)(v)
    exact <- lm.wfit(as_dense(z), v, weights)
    expect_identical(found$rank, exact$rank)
    expect_equal(found$residuals[weights > 0, ], exact$residuals[weights > 0, ], tolerance = 1e-7)
    expect_equal(found$residuals, v - native_sparse_product(z, found$coefficients))
  }
})

test_that("group slopes are eliminated in blocks, with no general sparse factor", {
  d <- workers(600, 60, 8)
  trends <- list(x = cbind(2000 + d$year, d$w), owner = c(1L, 1L), intercept = c(TRUE, TRUE))
  z <- effects_columns(lapply(d[c("person", "firm")], factor), trends)
  unused <- replace(cholmod(7L), "factor", list(function(parts) stop("not needed")))
  found <- native_sparse_fit(z, cbind(d$x), d$y, list(tau = 0.3), library = unused)
  expect_equal(found$loss, native_fit(cbind(as_dense(z), d$x), d$y, 0.3)$loss, tolerance = 1e-10)
})
