test_that("constrained fits equal the linear program", {
  d <- toy()
  x <- model.matrix(~ x + z + g, d)
  limits <- rbind(c(0, -1, 0, 0, 0), c(0, 0, 1e6, 0, 0), c(0, 0, 0, 1, -1), c(0, 0, 0, -1, 1))
  r <- c(-1, 2e5, 0, 0)
  best <- by_lp(x, d$y, 0.3, d$w, r_matrix = limits, r = r)
  for (method in c("auto", "fnc", "sfnc")) {
    fit <- rq(y ~ x + z + g, 0.3, d, weights = w, method = method, R = limits, r = r)
    expect_equal(fit$rho, best$loss, tolerance = 1e-10)
    expect_equal(coef(summary(fit))[, 1], coef(fit))
    expect_match(summary(fit)$notes, "bound of 4 of 4", all = FALSE)
  }
  expect_equal(rq.fit.fnc(x, d$y, limits, r, 0.3, weights = d$w)$rho, best$loss)
  expect_equal(rq.fit.sfnc(x, d$y, limits, r, 0.3, weights = d$w)$rho, best$loss)
  expect_equal(coef(rq(y ~ x + z, data = d, R = cbind(x = -1), r = -1))[["x"]], 1)
})

test_that("infeasible and malformed constraints are errors", {
  for (method in c("fnc", "sfnc")) {
    fit <- function(...) rq(y ~ x + g, data = toy(), method = method, ...)
    expect_error(fit(R = cbind(gb = c(1, -1)), r = c(2, -1)), class = "tauline_error_infeasible")
    expect_error(fit(R = diag(3), r = 0), "4 columns")
    expect_error(fit(R = diag(4), r = 1:2), "`r` must be")
    expect_error(fit(), "both `R` and `r`")
  }
  z <- sparse_design(1:3, rep(1L, 3), c(1, 1, -1), 3L, 1L)
  slopes <- list(lo = c(-1, 0, 0), hi = c(1, Inf, Inf))
  expect_error(check_feasible(z, z$x, c(0, 2, -1), slopes), "infeasible")
  expect_null(check_feasible(z, z$x, c(0, 1, -2), slopes))
})

test_that("the non-crossing fit is the joint optimum", {
  tau <- c(0.3, 0.35, 0.4, 0.45)
  for (n in c(30, 150)) {
    d <- toy(n, seed = n)
    x <- model.matrix(~ poly(x, 2) + z, d)
    fit <- rq(y ~ poly(x, 2) + z, tau, d, weights = w, noncrossing = TRUE)
    order <- diff(diag(4)) %x% x
    best <- by_lp(diag(4) %x% x, rep(d$y, 4), rep(tau, each = n), d$w, 0, order, numeric(3 * n))
    expect_equal(sum(fit$rho), best$loss, tolerance = 1e-9)
    expect_gt(min(diff(t(fitted(fit)))), -1e-10)
    expect_match(summary(update(fit, noncrossing = FALSE))[[1]]$notes, "cross", all = FALSE)
    expect_false(any(grepl("quantiles cross", summary(fit)[[1]]$notes)))
  }
})

test_that("screening does not change the non-crossing fit", {
  d <- transform(toy(1500), z = z^3, y = round(y * x, 1))
  x <- model.matrix(~ x + z, d)
  tau <- c(0.1, 0.12, 0.5)
  whole <- rbind(diag(3) %x% x, diff(diag(3)) %x% x, diag(3) %x% cbind(0, 0, 1))
  slopes <- bind_slopes(row_slopes(rep(tau, each = 1500), NULL, 4500), floor_slopes(3003))
  best <- native_solve(
    whole, c(rep(d$y, 3), numeric(3003)), slopes$lo, slopes$hi, solver = "simplex"
  )
  fit <- rq(y ~ x + z + I(2 * x), tau, d, noncrossing = TRUE, R = cbind(z = 1), r = 0)
  expect_equal(sum(fit$rho), best$loss, tolerance = 1e-10)
})

test_that("non-crossing fits of ties, timestamps and many levels reach the unscreened loss", {
  set.seed(1)
  n <- 4000
  plain <- cbind(1, runif(n, 0, 4), rnorm(n))
  noisy <- plain[, 2] + plain[, 3] + 2 * rnorm(n) - 3
  few <- 1:300
  cases <- list(
    zeros = list(x = plain, y = pmax(0, noisy), tau = c(0.1, 0.3, 0.5, 0.7)),
    weighted = list(x = plain, y = pmax(0, noisy), tau = 3:5 / 8, w = rexp(n) * (runif(n) > 0.2)),
    discrete = list(x = round(plain), y = pmax(0, round(noisy)), tau = 3:6 / 8),
    curved = list(x = plain, y = exp(noisy / 2), tau = c(0.1, 0.5, 0.9)),
    rare = list(x = cbind(plain, seq_len(n) %in% 7:9), y = noisy, tau = c(0.5, 0.505, 0.51)),
    wide = list(x = cbind(plain, matrix(rnorm(6 * n), n))[few, ], y = noisy[few], tau = 1:19 / 20)
  )
  for (case in cases) {
    m <- length(case$tau)
    rows <- nrow(case$x)
    w <- case$w %||% rep(1, rows)
    order <- diff(diag(m)) %x% case$x[w > 0, ]
    slopes <- row_slopes(rep(case$tau, each = rows), rep(w, m))
    all <- bind_slopes(slopes, floor_slopes(nrow(order)))
    whole <- native_solve(
      rbind(diag(m) %x% case$x, order), c(rep(case$y, m), numeric(nrow(order))), all$lo, all$hi,
      solver = "simplex"
    )
    timed <- case$x
    timed[, 2] <- 1.7e9 + 86400 * timed[, 2]
    for (x in list(case$x, timed)) {
      found <- solve_noncrossing(x, case$y, case$tau, case$w, NULL)
      residuals <- case$y - x %*% found$coefficients
      expect_equal(found$residuals, residuals, tolerance = 1e-9)
      loss <- sum(pmax(slopes$lo * residuals, slopes$hi * residuals))
      expect_equal(loss, whole$loss, tolerance = 1e-10)
      expect_lt(max(diff(t(residuals[w > 0, ]))), 1e-9)
    }
  }
})

test_that("composite fits equal the linear program", {
  d <- toy(40)
  tau <- c(0.7, 0.2)
  x <- cbind(diag(2) %x% rep(1, 40), rep(d$x, 2), rep(d$z, 2))
  lp <- function(w, ...) by_lp(x, rep(d$y, 2), rep(tau, each = 40), w, ...)
  fit <- rq_composite(y ~ x + z, tau, d, weights = w, tau_weights = c(3, 1))
  expect_equal(sum(c(1, 3) * fit$rho), lp(c(3 * d$w, d$w))$loss)
  expect_identical(coef(fit)[-1, 1], coef(fit)[-1, 2])
  limit <- cbind(0, 0, -1, 0)
  found <- rq.fit.hogg(cbind(d$x, d$z), d$y, tau, c(3, 1), limit, -0.5)
  expect_equal(found$rho, lp(rep(c(3, 1), each = 40), r_matrix = limit, r = -0.5)$loss)
  expect_error(rq_composite(y ~ 0 + x, data = d), "intercept")
  expect_error(rq_composite(y ~ x, data = d, tau_weights = 1:2), "9 positive")
})

test_that("composite errors follow the theory for normal errors", {
  d <- toy(4000)
  tau <- 1:9 / 10
  variance <- sum(outer(tau, tau, pmin) - tau %o% tau) / sum(dnorm(qnorm(tau)))^2
  se <- coef(summary(rq_composite(y ~ x + z, tau, d))[[3]])["z", 2]
  expect_equal(se / sqrt(variance / 4000), 1, tolerance = 0.1)
})

test_that("portfolios have the least risk at their mean", {
  x <- with_seed(
    1, matrix(rt(300, 5), 100) %*% diag(1:3 / 20) + rep(c(0.03, 0.06, 0.1), each = 100)
  )
  shortfall <- function(h) -sum(c(0.7, 0.3) * (cumsum(sort(x %*% h)) / 1:100)[c(10, 30)])
  free <- c(qr.Q(qr(cbind(1, colMeans(x))), complete = TRUE)[, 3])
  best <- qrisk(x)
  expect_equal(c(sum(best$pihat), best$muhat, best$shortfall), c(1, 0.07, shortfall(best$pihat)))
  expect_lte(
    best$shortfall,
    optimize(function(t) shortfall(best$pihat + t * free), c(-2, 2))$objective + 1e-12
  )
  safest <- srisk(x)
  expect_equal(c(sum(safest$pihat), safest$muhat), c(1, 0.07))
  expect_equal(c(free %*% cov(x) %*% safest$pihat), 0)
  long <- qrisk(x, mu = max(colMeans(x)) - 0.002, R = diag(3), r = 0)
  expect_gte(min(long$pihat), -1e-12)
  expect_equal(qrisk(x, mu = long$muhat, R = rbind(-1, diag(2)), r = c(-1, 0, 0)), long)
  expect_error(qrisk(x, mu = 1, R = diag(3), r = 0), "infeasible")
})

test_that("screened composite and constrained fits reach the loss of the simplex on all rows", {
  set.seed(1)
  n <- 6000
  plain <- cbind(a = rnorm(n), b = runif(n))
  noisy <- plain[, 1] + (1 + 3 * plain[, 2]) * rt(n, 3)
  cases <- list(
    plain = list(x = plain, y = noisy),
    sorted = list(x = plain[order(noisy), ], y = sort(noisy)),
    weighted = list(x = plain, y = noisy, w = rexp(n) * (runif(n) > 0.2)),
    tied = list(x = round(plain), y = round(noisy / 3)),
    rare = list(x = cbind(plain[, 1], seq_len(n) %in% 7:9), y = noisy),
    skewed = list(x = exp(3 * plain), y = noisy),
    aliased = list(x = plain[, c(1, 1)], y = noisy)
  )
  tau <- c(0.05, 0.5, 0.8)
  shares <- c(1, 0.2, 3)
  for (case in cases) {
    stacked <- cbind(diag(3) %x% rep(1, n), rep(1, 3) %x% case$x)
    slopes <- row_slopes(rep(tau, each = n), shares %x% (case$w %||% rep(1, n)))
    for (bound in list(NULL, 1.5, 40)) {
      limits <- if (!is.null(bound)) list(rows = rbind(c(0, 0, 0, 1, 0)), bounds = bound)
      found <- native_fit_stack(case$x, case$y, tau, case$w, shares, TRUE, limits)
      all <- bind_slopes(slopes, floor_slopes(length(bound)))
      whole <- native_solve(
        rbind(stacked, limits$rows), c(rep(case$y, 3), bound), all$lo, all$hi,
        solver = "simplex"
      )
      residuals <- rep(case$y, 3) - c(design_product(stacked, found$coefficients))
      expect_equal(c(found$residuals), residuals)
      expect_equal(sum(pmax(slopes$lo * residuals, slopes$hi * residuals)), whole$loss)
      expect_equal(found$loss, whole$loss)
      expect_gte(found$coefficients[4], (bound %||% -Inf) - 1e-9)
      expect_gte(sum(found$residuals == 0), 3)
    }
  }
  expect_error(
    rq.fit.fnc(plain, noisy, rbind(c(1, 0), c(-1, 0)), c(1, 0)),
    class = "tauline_error_infeasible"
  )
})

test_that("a problem with no minimum is not solved by tightening its constraints", {
  for (seed in 1:6) {
    x <- with_seed(seed, cbind(1, matrix(rnorm(600), 200)))
    equality <- c(0, x[1, -1])
    expect_error(class = "tauline_error_unbounded", native_solve(
      rbind(x, equality, -equality), c(sin(1:200), 1, -1), c(rep(-0.5, 200), 0, 0),
      c(rep(0.5, 200), Inf, Inf),
      pull = c(100.5, 0, 0, 0)
    ))
  }
})
