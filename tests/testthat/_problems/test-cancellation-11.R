# Extracted from test-cancellation.R:11

# prequel ----------------------------------------------------------------------
spells <- function(seed, length, origin = 1.7e9) {
  d <- with_seed(seed, data.frame(u = runif(300), e = rnorm(300), v = rexp(300), g = factor(1:15)))
  d$start <- origin + 3e7 * (d$u - 0.5)
  d$end <- d$start + length * d$v
  transform(d, duration = end - start, y = u + v + e)
}

# test -------------------------------------------------------------------------
estimators <- list(
    function(terms, d) rq(reformulate(terms, "y"), 0.37, d),
    function(terms, d) expectile_reg(reformulate(terms, "y"), 0.7, d),
    function(terms, d) rq(as.formula(paste("y ~", terms, "| g")), 0.37, d),
    function(terms, d) rq_location_scale(as.formula(paste("y ~", terms, "| g")), 0.7, d),
    function(terms, d) rq_panel(as.formula(paste("y ~", terms, "| g")), 0.37, d, lambda = 1)
  )
