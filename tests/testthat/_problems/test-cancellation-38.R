# Extracted from test-cancellation.R:38

# prequel ----------------------------------------------------------------------
spells <- function(seed, length, origin = 1.7e9) {
  d <- with_seed(seed, data.frame(u = runif(300), e = rnorm(300), v = rexp(300), g = factor(1:15)))
  d$start <- origin + 3e7 * (d$u - 0.5)
  d$end <- d$start + length * d$v
  transform(d, duration = end - start, y = u + v + e)
}

# test -------------------------------------------------------------------------
d <- spells(1, 10)
close <- rq(y ~ start + end, -1, d)$sol[c("tau", "end"), ]
apart <- rq(y ~ u + duration, -1, d)$sol[c("tau", "duration"), ]
expect_equal(unname(close), unname(apart), tolerance = 1e-5)
