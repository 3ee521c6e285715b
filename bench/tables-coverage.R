# How often the 95% intervals of a fit on a table hold the truth. The errors fan out with x, and are
# three times as wide in a level that has 100 of the rows. Needs RSQLite.
source("bench/common.R")

connection <- DBI::dbConnect(RSQLite::SQLite())
tau <- c(0.5, 0.9)
truth <- rbind(1 + qnorm(tau), 1 + qnorm(tau), 2 * qnorm(tau), 2 * qnorm(tau))

holds <- function(n) {
  d <- data.frame(x = runif(n, 0, 2), g = rep(c("common", "rare"), c(n - 100, 100)))
  d$y <- (1 + d$x) * (1 + ifelse(d$g == "rare", 3, 1) * rnorm(n))
  fit <- rq(y ~ x * g, tau, dplyr::copy_to(connection, d, overwrite = TRUE))
  abs(coef(fit) - truth) < qnorm(0.975) * sqrt(diag(vcov(fit)))
}

set.seed(1)
n <- 5000
samples <- 200
coverage <- rowMeans(replicate(samples, holds(n)), dims = 2)
report("tables-coverage", data.frame(
  n, samples,
  term = rownames(coverage), tau = rep(tau, each = nrow(coverage)), coverage = c(coverage)
))
