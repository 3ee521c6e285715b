# The default fit and each solver beside quantreg's fastest method and least squares, and the large
# fits as a multiple of two plain passes over X.
source("bench/common.R")
set.seed(1)

draw <- function(n, p) {
  x <- cbind(1, matrix(rnorm(n * (p - 1)), n))
  list(x = x, y = drop(x %*% rep(1, p)) + (1 + 0.3 * abs(x[, 2])) * rt(n, 3))
}

# First, while the process holds no freed memory that a fit could use unseen.
report("fit-growth", do.call(rbind, lapply(c(1e5, 1e6, 1e7), function(n) {
  d <- draw(n, 20)
  data.frame(
    rows = n, x_megabytes = round(8 * length(d$x) / 2^20),
    fit_megabytes = round(peak_megabytes(rq.fit(d$x, d$y, 0.7))),
    milliseconds = signif(1e3 * seconds(function() rq.fit(d$x, d$y, 0.7)), 3)
  )
})))

from_data <- function(formula, name, package) {
  frame <- model.frame(formula, get(data(list = name, package = package, envir = environment())))
  list(x = model.matrix(formula, frame), y = as.double(model.response(frame)))
}

quantreg_fitters <- function(d, tau, methods) {
  sapply(methods, function(method) {
    fitter <- getExportedValue("quantreg", paste0("rq.fit.", method))
    function() fitter(d$x, d$y, tau)
  })
}

fit_race <- function(name, d, tau = 0.7, methods = NULL) {
  n <- nrow(d$x)
  if (is.null(methods)) {
    methods <- c(if (n <= 2000) "br", if (n <= 6e4) "fnb", if (n > 2000) c("pfn", "pfnb"))
  }
  peers <- quantreg_fitters(d, tau, methods)
  row <- race(name, function() rq.fit(d$x, d$y, tau), peers, forked = "pfnb" %in% methods)
  ones <- rep(1, ncol(d$x))
  row$against_lm_fit <- signif(1e3 * seconds(function() .lm.fit(d$x, d$y)) / row$tauline_ms, 3)
  # R's own product, on the BLAS and without its scan for missing values.
  old <- options(matprod = "blas")
  on.exit(options(old))
  two_passes <- 2e3 * seconds(function() d$x %*% ones)
  row$in_double_passes <- if (length(d$x) >= 1e6) signif(row$tauline_ms / two_passes, 2) else NA
  row
}

ratings <- function(n) {
  x <- cbind(1, matrix(sample(5, 4 * n, TRUE), n))
  list(x = x, y = pmin(5, pmax(1, round(2 + 0.2 * x[, 2] + rnorm(n)))))
}

wages <- log(wage) ~ experience + I(experience^2) + education + ethnicity + smsa + region + parttime
prices <- log(price) ~ log(carat) + cut + color + clarity
fits <- rbind(
  fit_race("200 x 3", draw(200, 3)),
  fit_race("1,000 x 10", draw(1000, 10)),
  fit_race("10,000 x 20", draw(1e4, 20)),
  fit_race("100,000 x 10, tau 0.99", draw(1e5, 10), 0.99),
  fit_race("100,000 x 50", draw(1e5, 50)),
  fit_race("1,000,000 x 20", draw(1e6, 20)),
  fit_race("5,000 x 200", draw(5000, 200)),
  fit_race("CPS1988", from_data(wages, "CPS1988", "AER"), 0.5),
  fit_race("diamonds", from_data(prices, "diamonds", "ggplot2"), 0.5),
  fit_race("ratings, 100,000 x 5", ratings(1e5), 0.5, c("fnb", "pfn"))
)
report("fit", fits)
cat("Geometric mean of the ratios:", signif(exp(mean(log(fits$ratio))), 3), "\n")

solver_race <- function(name, d, method, peer) {
  race(name, function() rq.fit(d$x, d$y, 0.7, method), quantreg_fitters(d, 0.7, peer))
}
many <- draw(1e5, 10)
frame <- with(draw(4000, 8), data.frame(y, x[, -1]))
report("fit-solvers", rbind(
  solver_race("simplex, 10,000 x 20", draw(1e4, 20), "br", "br"),
  solver_race("interior point, 100,000 x 50", draw(1e5, 50), "fn", "fnb"),
  race(
    "99 levels, 100,000 x 10", function() rq.fit.pfnb(many$x, many$y, 1:99 / 100),
    quantreg_fitters(many, 1:99 / 100, "pfnb")
  ),
  race(
    "process, 4,000 x 8", function() rq(y ~ ., -1, frame),
    list(br = function() quantreg::rq(y ~ ., -1, frame))
  )
))
