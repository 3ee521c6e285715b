# Bootstraps, rank statistics and tests: their speed, and how often each rejects a true null.
#   Rscript bench/resampling.R [speed] [memory] [tests] [intervals] [khmaladze]
source("bench/common.R")

draw <- function(n, p) {
  x <- cbind(1, matrix(rnorm(n * (p - 1)), n))
  list(x = x, y = drop(x %*% rep(1, p)) + (1 + 0.3 * abs(x[, 2])) * rt(n, 3))
}

boot_race <- function(name, d, bsmethod, against = bsmethod, R = 200, ...) {
  peers <- sapply(against, function(method) {
    function() {
      quantreg::boot.rq(d$x, d$y, 0.5, R, method, coef = quantreg::rq.fit.fnb(d$x, d$y)$coef, ...)
    }
  })
  race(paste(bsmethod, name), function() boot.rq(d$x, d$y, 0.5, R, bsmethod, ...), peers)
}

speed <- function() {
  small <- draw(1000, 10)
  large <- draw(1e4, 10)
  cps <- get(utils::data("CPS1988", package = "AER", envir = environment()))
  wages <- list(y = log(cps$wage), x = model.matrix(
    ~ experience + I(experience^2) + education + ethnicity + smsa + region + parttime, cps
  ))
  ranked <- list(small$x[, 1:8], small$x[, 9:10], small$y)
  rbind(
    boot_race("200 x 3", draw(200, 3), "xy"),
    do.call(rbind, Map(boot_race, "1000 x 10", list(small), c("xy", "pwy", "wild", "mcmb"))),
    boot_race("1000 x 10", small, "cluster", cluster = rep(1:50, 20)),
    boot_race("1e4 x 10", large, "wxy", "pwxy"),
    boot_race("1e4 x 10", large, "pwxy"),
    boot_race("CPS1988", wages, "xy", "pwxy"),
    race(
      "rank intervals 1000 x 10", function() rq.fit.br(small$x, small$y, ci = TRUE),
      list(br = function() quantreg::rq.fit.br(small$x, small$y, ci = TRUE))
    ),
    race(
      "Wilcoxon test 1000 x 10", function() do.call(rq.test.rank, ranked),
      list(rq.test.rank = function() do.call(quantreg::rq.test.rank, ranked))
    )
  )
}

memory <- function() {
  d <- draw(2e5, 10)
  megabytes <- function(R) round(peak_megabytes(boot.rq(d$x, d$y, R = R)))
  data.frame(case = "xy 2e5 x 10", R = c(50, 500), megabytes = c(megabytes(50), megabytes(500)))
}

# 200 rows in which z1 and z2 have no effect; `fan` spreads the errors with x and with z1's size.
null_data <- function(fan, n = 200) {
  d <- data.frame(x = runif(n), z1 = rnorm(n), z2 = rexp(n))
  d$y <- d$x + (1 + fan * (d$x + abs(d$z1))) * rt(n, 3)
  d
}

# 40 clusters of 10, or 30 by 30 crossed ones, with both x and the errors correlated within them.
clustered_data <- function(two_way) {
  d <- if (two_way) expand.grid(i = 1:30, j = 1:30) else expand.grid(i = 1:40, j = 1:10)
  shock <- function() rnorm(40)[d$i] + two_way * rnorm(30)[d$j] + rnorm(nrow(d))
  transform(d, x = shock(), y = shock())
}

# The percentage of samples for which each element of `one_sample()` is TRUE.
percent <- function(samples, one_sample) round(100 * rowMeans(replicate(samples, one_sample())), 1)

nested_rejections <- function(fan, tau) {
  d <- null_data(fan)
  fits <- list(rq(y ~ x + z1 + z2, tau, d), rq(y ~ x, tau, d))
  rejects <- function(...) anova.rqlist(fits, ...)$table$pvalue <= 0.05
  c(
    Wald = rejects(), `Wald, nid` = rejects(se = "nid"), `Wald, boot` = rejects(se = "boot"),
    `rank, tau` = rejects(test = "rank"), anowar = rejects(test = "anowar", R = 99),
    `rank, wilcoxon` = rejects(test = "rank", score = "wilcoxon"),
    `rank, normal` = rejects(test = "rank", score = "normal")
  )
}

slope_rejections <- function() {
  fit <- rq(y ~ x + z1 + z2, 1:3 / 4, null_data(0))
  rejects <- function(...) anova(fit, ...)$table$pvalue <= 0.05
  c(default = rejects(), nid = rejects(se = "nid"), boot = rejects(se = "boot"))
}

tests <- function() {
  nested <- Map(c(0, 0, 1), c(0.5, 0.9, 0.5), f = function(fan, tau) {
    size <- percent(500, function() nested_rejections(fan, tau))
    errors <- c("iid", "fanning")[fan + 1]
    data.frame(null = "nested", errors, tau, test = names(size), size)
  })
  size <- percent(500, slope_rejections)
  slopes <- data.frame(null = "equal slopes", errors = "iid", tau = NA, test = names(size), size)
  do.call(rbind, c(nested, list(slopes)))
}

covers <- function(fit, truth, ...) {
  bounds <- confint(fit, "x", level = 0.95, ...)
  bounds[1] <= truth && truth <= bounds[2]
}

clustered_coverage <- function(d, ids) {
  fit <- rq(y ~ x, data = d)
  vapply(c("cluster", "xy"), FUN.VALUE = NA, function(bsmethod) {
    covers(fit, 0, se = "boot", bsmethod = bsmethod, cluster = d[ids], R = 100)
  })
}

intervals <- function() {
  methods <- c("xy", "wxy", "jack", "pwy", "wild", "mcmb")
  cases <- list(
    "200 rows, fanning, median" = function() {
      fit <- rq(y ~ x + z1, data = null_data(1))
      c(
        vapply(methods, function(m) covers(fit, 1, se = "boot", bsmethod = m, R = 100), NA),
        rank = covers(fit, 1, se = "rank"),
        `rank, not iid` = covers(fit, 1, se = "rank", iid = FALSE)
      )
    },
    "2000 rows" = function() {
      d <- null_data(0, 2000)
      c(
        `BLB, median` = covers(rq(y ~ x + z1, data = d), 1, se = "BLB", R = 50),
        `extreme, 0.99` = covers(rq(y ~ x + z1, 0.99, d), 1, se = "extreme")
      )
    },
    "40 clusters" = function() clustered_coverage(clustered_data(FALSE), "i"),
    "30 by 30 clusters" = function() clustered_coverage(clustered_data(TRUE), c("i", "j"))
  )
  do.call(rbind, lapply(names(cases), function(case) {
    coverage <- percent(500, cases[[case]])
    data.frame(case, method = names(coverage), coverage)
  }))
}

khmaladze <- function() {
  rates <- percent(200, function() {
    d <- data.frame(x = runif(300), z = rnorm(300), e = rnorm(300))
    rejects <- function(formula, nullH) {
      KhmaladzeTest(formula, d, nullH = nullH, R = 99)$pvalue <= 0.05
    }
    c(
      "location, true" = rejects(x + e ~ x + z, "location"),
      "location-scale, true" = rejects((1 + 2 * x) * e ~ x + z, "location-scale"),
      "location, false" = rejects((1 + 2 * x) * e ~ x + z, "location")
    )
  })
  data.frame(null = names(rates), rejected = rates)
}

parts <- c("speed", "memory", "tests", "intervals", "khmaladze")
for (part in if (length(commandArgs(TRUE)) > 0) commandArgs(TRUE) else parts) {
  set.seed(1)
  report(paste0("resampling-", part), match.fun(part)())
}
