# How often the 95% intervals of a fit on a table hold the truth, and how wide they are beside those
# of the same rows in memory. The errors fan out with x, and are three times as wide in a level that
# has 100 of the rows. The larger table is sampled, as any large one is. Needs RSQLite.
source("bench/common.R")

connection <- DBI::dbConnect(RSQLite::SQLite())
tau <- c(0.5, 0.9)
truth <- rbind(1 + qnorm(tau), 1 + qnorm(tau), 2 * qnorm(tau), 2 * qnorm(tau))
samples <- 200

trial <- function(n) {
  d <- data.frame(x = runif(n, 0, 2), g = rep(c("common", "rare"), c(n - 100, 100)))
  d$y <- (1 + d$x) * (1 + ifelse(d$g == "rare", 3, 1) * rnorm(n))
  fit <- rq(y ~ x * g, tau, dplyr::copy_to(connection, d, overwrite = TRUE), sample_rows = 2000)
  errors <- sqrt(diag(vcov(fit)))
  held <- c(abs(coef(fit) - truth)) < qnorm(0.975) * errors
  cbind(held, ratio = errors / sqrt(diag(vcov(rq(y ~ x * g, tau, d)))))
}

set.seed(1)
report("tables-coverage", do.call(rbind, lapply(c(300, 10000), function(n) {
  means <- rowMeans(replicate(samples, trial(n)), dims = 2)
  data.frame(
    n, samples,
    term = c("(Intercept)", "x", "grare", "x:grare"), tau = rep(tau, each = 4),
    coverage = means[, "held"], against_memory = round(means[, "ratio"], 2), row.names = NULL
  )
})))

# A treatment of a few of forty states, each with a shock of its own. It has no effect.
treatment <- function(treated) {
  d <- data.frame(state = rep(1:40, 30), x = rnorm(1200))
  d$treated <- as.double(d$state <= treated)
  d$y <- d$x + rnorm(40)[d$state] + rnorm(1200)
  table <- dplyr::copy_to(connection, d, overwrite = TRUE)
  vapply(list(table = table, memory = d), FUN.VALUE = logical(2), function(data) {
    fit <- rq(y ~ x + treated, tau, data, cluster = ~state)
    b <- coef(fit)["treated", ]
    abs(b) < qt(0.975, 39) * sqrt(diag(vcov(fit)))[c(3, 6)]
  })
}

set.seed(2)
report("tables-clusters", do.call(rbind, lapply(c(2, 5), function(treated) {
  held <- rowMeans(replicate(samples, treatment(treated)), dims = 2, na.rm = TRUE)
  data.frame(treated, samples, tau, held, row.names = NULL)
})))
