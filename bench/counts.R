# How often the default 95% intervals of rq_counts() hold the truth, on the scale of the link.
#   Rscript bench/counts.R [SAMPLES]
source("bench/common.R")
samples <- as.integer(c(commandArgs(TRUE), 200)[1L])

# Two groups, the second with twice the mean: the model is true at every level.
coverage <- function(n, tau, mu, size) {
  truth <- c(count_link(mu, tau, size), count_link(2 * mu, tau, size))
  truth <- c(truth[1L], diff(truth))
  g <- rep(0:1, n / 2)
  held <- replicate(samples, {
    d <- data.frame(g, y = rnbinom(n, size, mu = mu * (1 + g)))
    ends <- suppressWarnings(confint(rq_counts(y ~ g, tau, d)))
    ends[, 1L] <= truth & truth <= ends[, 2L]
  })
  data.frame(
    n, tau, mu, size,
    term = rownames(held), coverage = round(rowMeans(held, na.rm = TRUE), 3),
    withheld = rowMeans(is.na(held))
  )
}

set.seed(11)
designs <- expand.grid(
  n = c(60, 100, 400), tau = c(0.1, 0.5, 0.9), mu = c(0.5, 1.8, 5, 20), size = c(2, Inf)
)
report("counts-coverage", do.call(rbind, do.call(Map, c(coverage, designs))))
