# Fixed effects, smoothers and constraints: speed beside quantreg, and growth with size.
#   Rscript bench/sparse.R [races] [scale] [coverage]
source("bench/common.R")
set.seed(1)
parts <- commandArgs(TRUE)
wanted <- function(part) length(parts) == 0 || part %in% parts

# Twenty rows a firm, twenty years and five slopes.
panel <- function(n, slopes = 5) {
  d <- data.frame(matrix(rnorm(slopes * n), n))
  d$firm <- sample(n / 20, n, TRUE)
  d$year <- sample(20, n, TRUE)
  d$y <- rnorm(n / 20)[d$firm] + rowSums(d[seq_len(slopes)]) + rt(n, 3)
  d
}

if (wanted("races")) {
  d <- transform(panel(1e5, 2), firm = factor(firm), year = factor(year))
  curve <- data.frame(x = runif(2e4))
  curve$y <- sin(6 * curve$x) + rnorm(2e4)
  their_curve <- with(list(qss = quantreg::qss), y ~ qss(x, lambda = 1))
  x <- cbind(1, matrix(rnorm(9e4), 1e4))
  y <- rowSums(x) + rt(1e4, 3)
  limits <- -diag(10)[2:4, ]
  u <- x[1:3000, 2]
  sfn <- function() quantreg::rq(y ~ X1 + X2 + firm + year, data = d, method = "sfn")
  report("sparse", rbind(
    race(
      "two-way effects, 1e5 rows", function() rq(y ~ . | firm + year, data = d), list(sfn = sfn)
    ),
    race("the same as factors", function() rq(y ~ ., data = d), list(sfn = sfn)),
    race("rqss, 2e4 rows", function() rqss(y ~ qss(x, lambda = 1), data = curve), list(
      rqss = function() quantreg::rqss(their_curve, data = curve)
    )),
    race("3 constraints, 1e4 x 10", function() rq.fit.fnc(x, y, limits, rep(-0.9, 3)), list(
      fnc = function() quantreg::rq.fit.fnc(x, y, limits, rep(-0.9, 3))
    )),
    race("lprq, 3000 rows", function() lprq(u, y[1:3000], 0.3), list(
      lprq = function() quantreg::lprq(u, y[1:3000], 0.3)
    ))
  ))
}

if (wanted("scale")) {
  report("sparse-scale", do.call(rbind, lapply(c(2e5, 2e6), function(n) {
    d <- panel(n)
    megabytes <- peak_megabytes(time <- system.time(rq(y ~ . | firm + year, data = d))[["elapsed"]])
    data.frame(rows = n, firms = n / 20, seconds = round(time, 2), megabytes = round(megabytes))
  })))
}

# The default 95% interval for the slope under two-way effects, when firms differ in spread.
if (wanted("coverage")) {
  settings <- data.frame(
    firms = c(500, 200, 100, 40), years = c(2, 5, 10, 50), tau = c(2, 1, 2, 3) / 4
  )
  settings$covered <- do.call(mapply, c(settings, FUN = function(firms, years, tau) {
    d <- expand.grid(firm = seq_len(firms), year = seq_len(years))
    mean(replicate(400, {
      d$x <- rnorm(firms) + rnorm(nrow(d))
      d$y <- rnorm(firms) + d$year / 5 + d$x + runif(firms, 0.5, 1.5) * rt(nrow(d), 5)
      prod(confint(rq(y ~ x | firm + year, tau, d)) - 1) < 0
    }))
  }))
  report("sparse-coverage", settings)
}
