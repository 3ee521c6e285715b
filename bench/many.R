# rq_by() beside a loop over quantreg's fits, both with standard errors.
source("bench/common.R")

draw <- function(n, p) {
  x <- matrix(rnorm(n * (p - 1)), n)
  data.frame(y = rowSums(x) + (1 + 0.3 * abs(x[, 1])) * rt(n, 3), x)
}

looped <- function(pieces, tau) {
  list(nid = function() {
    lapply(pieces, function(rows) quantreg::summary.rq(quantreg::rq(y ~ ., tau, rows), se = "nid"))
  })
}

set.seed(1)
group <- rep(1:1000, each = 100)
groups <- draw(1e5, 3)
counts <- transform(groups, y = rpois(1e5, exp(2 + X1 / 3)))
series <- draw(1499, 4)
by_group <- function(d) function() summary(rq_by(y ~ ., 0.5, cbind(d, group), by = ~group))
report("many", rbind(
  race("1,000 groups of 100", by_group(groups), looped(split(groups, group), 0.5)),
  race("the same, of counts", by_group(counts), looped(split(counts, group), 0.5)),
  race(
    "1,000 windows of 500", function() summary(rq_by(y ~ ., 0.05, series, window = 500)),
    looped(lapply(0:999, function(k) series[k + 1:500, ]), 0.05)
  )
))
