# Timestamps and their difference: `duration` is aliased, but only after many digits cancel.
spells <- function(seed, length, origin = 1.7e9) {
  d <- with_seed(seed, data.frame(u = runif(300), e = rnorm(300), v = rexp(300), g = factor(1:15)))
  d$start <- origin + 3e7 * (d$u - 0.5)
  d$end <- d$start + length * d$v
  transform(d, duration = end - start, y = u + v + e)
}

test_that("the difference of two close columns is aliased, and its effect is kept", {
  estimators <- list(
    function(terms, d) rq(reformulate(terms, "y"), 0.37, d),
    function(terms, d) expectile_reg(reformulate(terms, "y"), 0.7, d),
    function(terms, d) rq(as.formula(paste("y ~", terms, "| g")), 0.37, d),
    function(terms, d) rq_location_scale(as.formula(paste("y ~", terms, "| g")), 0.7, d),
    function(terms, d) rq_panel(as.formula(paste("y ~", terms, "| g")), 0.37, d, lambda = 1)
  )
  cases <- rbind(
    expand.grid(seed = 1:8, length = 1100, origin = 0),
    expand.grid(seed = 1:2, length = c(100, 1), origin = 1.7e9)
  )
  for (estimate in estimators) {
    gaps <- mapply(cases$seed, cases$length, cases$origin, FUN = function(...) {
      d <- spells(...)
      b <- coef(estimate("start + end + duration", d))
      if (!is.na(b[["duration"]])) {
        return(Inf)
      }
      abs(b[["end"]] / coef(estimate("u + duration", d))[["duration"]] - 1)
    })
    expect_lt(max(gaps), 1e-4)
  }
})

test_that("the process of two close columns reaches its last level", {
  d <- spells(1, 10)
  process <- rq(y ~ start + end, -1, d)$sol
  tau <- c(0.013, 0.37, 0.81, 0.9991)
  expect_equal(
    process["end", findInterval(tau, process["tau", ])],
    coef(rq(y ~ u + duration, tau, d))["duration", ], ignore_attr = TRUE, tolerance = 1e-6
  )
})
