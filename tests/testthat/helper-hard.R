# Hard quantile-regression problems that real users bring.
#
# hard_families[[name]](seed) returns list(x, y, tau, weights).  `x` includes
# the intercept where there is one and has full column rank on the rows with
# positive weight.  Consecutive seeds cycle through a family's variants (tau,
# degree, scale), so seeds 1:3 cover them all.  Names starting with "large_"
# have n >= 20,000.  The caller's random number stream is left untouched.

hard_problem <- function(x, y, tau, weights = NULL) {
  x <- matrix(as.double(x), NROW(x))
  colnames(x) <- paste0("x", seq_len(ncol(x)))
  list(x = x, y = as.double(y), tau = tau, weights = weights)
}

with_own_seed <- function(generate) {
  force(generate)
  function(seed) with_seed(seed, generate(seed))
}

by_seed <- function(seed, ...) c(...)[(seed - 1) %% ...length() + 1]
usual_tau <- function(seed) by_seed(seed, 0.5, 0.25, 0.9)

# An intercept and p - 1 standard normal columns.
gaussian_x <- function(n, p) cbind(1, matrix(rnorm(n * (p - 1)), n))
# An intercept and p - 1 columns drawn from `values`.
discrete_x <- function(n, p, values) {
  cbind(1, matrix(sample(values, n * (p - 1), TRUE), n))
}
# Treatment contrasts for the integer codes `g`.
dummy_columns <- function(g) outer(g, sort(unique(g))[-1], "==") + 0
# rowSums() rather than %*%, so that the data do not depend on the BLAS.
noisy_y <- function(x) rowSums(x) + rnorm(nrow(x))
likert <- function(z) pmin(5, pmax(1, round(z)))

hard_families <- lapply(FUN = with_own_seed, list(
  # Control: any solver should pass -----------------------------------------
  benign = function(seed) {
    x <- gaussian_x(500, 5)
    hard_problem(x, noisy_y(x), usual_tau(seed))
  },

  # Ties and degeneracy -----------------------------------------------------
  likert = function(seed) {
    x <- discrete_x(3000, 9, 1:5)
    y <- likert(2 + 0.2 * x[, 2] + 0.1 * x[, 3] + rnorm(3000))
    hard_problem(x, y, usual_tau(seed))
  },
  counts = function(seed) {
    x <- cbind(discrete_x(2000, 6, 0:1), sample(18:80, 2000, TRUE))
    y <- rpois(2000, exp(0.3 * x[, 2] + 0.005 * x[, 7]))
    hard_problem(x, y, usual_tau(seed))
  },
  binary_y = function(seed) {
    x <- discrete_x(1000, 12, 0:1)
    hard_problem(x, rbinom(1000, 1, 0.4 + 0.2 * x[, 2]), usual_tau(seed))
  },
  all_dummies = function(seed) {
    g <- lapply(c(20, 12, 5), sample, size = 2000, replace = TRUE)
    x <- cbind(1, do.call(cbind, lapply(g, dummy_columns)))
    hard_problem(x, round(g[[1]] / 10 + rnorm(2000)), usual_tau(seed))
  },
  duplicated_rows = function(seed) {
    x <- gaussian_x(40, 6)
    rows <- sample(rep(1:40, 50))
    hard_problem(x[rows, ], noisy_y(x)[rows], usual_tau(seed))
  },
  zero_inflated = function(seed) {
    x <- gaussian_x(2000, 8)
    y <- rbinom(2000, 1, plogis(x[, 2] / 2 - 1)) * rlnorm(2000, 6)
    hard_problem(x, y, by_seed(seed, 0.5, 0.25, 0.75))
  },
  top_coded = function(seed) {
    x <- gaussian_x(1500, 6)
    y <- pmin(100, round(95 + 3 * x[, 2] + 10 * rnorm(1500), 1))
    hard_problem(x, y, by_seed(seed, 0.75, 0.9, 0.7))
  },
  constant_y = function(seed) {
    hard_problem(gaussian_x(500, 5), rep(by_seed(seed, 1, 0, 36.6), 500), usual_tau(seed))
  },
  perfect_fit = function(seed) {
    x <- gaussian_x(500, 6)
    hard_problem(x, rowSums(x) / 3, usual_tau(seed))
  },
  tau_n_integer = function(seed) {
    x <- cbind(1, dummy_columns(rep(1:5, each = 20)))
    hard_problem(x, noisy_y(x), usual_tau(seed))
  },

  # Shapes ------------------------------------------------------------------
  n_equals_p = function(seed) {
    x <- gaussian_x(8, 8)
    hard_problem(x, noisy_y(x), usual_tau(seed))
  },
  n_equals_p_plus_1 = function(seed) {
    x <- gaussian_x(9, 8)
    hard_problem(x, noisy_y(x), usual_tau(seed))
  },
  no_intercept = function(seed) {
    x <- matrix(rpois(1800, 0.7), 600) # about one row in eight is all zero
    hard_problem(x, noisy_y(x), usual_tau(seed))
  },
  b_splines = function(seed) {
    t <- rbeta(1000, 2, 2)
    hard_problem(cbind(1, splines::bs(t, df = 30)), sin(12 * t) + t * rnorm(1000),
            by_seed(seed, 0.5, 0.05, 0.95))
  },
  sorted_y = function(seed) {
    x <- gaussian_x(3000, 4)
    y <- noisy_y(x)
    hard_problem(x[order(y), ], sort(y), usual_tau(seed))
  },

  # Conditioning and scale --------------------------------------------------
  near_collinear = function(seed) {
    x <- gaussian_x(500, 4)
    x <- cbind(x, x[, 2] + by_seed(seed, 1e-5, 1e-7, 1e-9) * rnorm(500))
    hard_problem(x, noisy_y(x), usual_tau(seed))
  },
  year_polynomial = function(seed) {
    year <- sample(1970:2024, 600, TRUE)
    y <- sin((year - 1970) / 10) + rnorm(600, sd = 0.3)
    hard_problem(outer(year, 0:by_seed(seed, 2, 3, 4), "^"), y, usual_tau(seed))
  },
  timestamps = function(seed) {
    u <- sort(runif(1000)) # over a year, a day or five minutes
    time <- 1.7e9 + u * by_seed(seed, 365 * 86400, 86400, 300)
    hard_problem(cbind(1, time, rnorm(1000)), 20 + 3 * u + rnorm(1000), usual_tau(seed))
  },
  scaled_columns = function(seed) {
    x <- gaussian_x(500, 6)
    scales <- c(1, 1e-8, 1e-4, 1, 1e4, 1e8)
    hard_problem(sweep(x, 2, scales, "*"), noisy_y(x), usual_tau(seed))
  },
  tiny_column = function(seed) { # a concentration in mol/L, say
    x <- gaussian_x(500, 3)
    scales <- c(1, 1, by_seed(seed, 1e-10, 1e-12, 1e-15))
    hard_problem(sweep(x, 2, scales, "*"), noisy_y(x), usual_tau(seed))
  },
  tiny_y = function(seed) {
    x <- gaussian_x(500, 4)
    hard_problem(x, 1e-12 * noisy_y(x), usual_tau(seed))
  },
  huge_y = function(seed) {
    x <- gaussian_x(500, 4)
    hard_problem(x, 1e12 * noisy_y(x), usual_tau(seed))
  },
  offset_y = function(seed) {
    x <- gaussian_x(500, 4)
    hard_problem(x, by_seed(seed, 1e6, 1e8, 1.7e9) + noisy_y(x), usual_tau(seed))
  },

  # Tails -------------------------------------------------------------------
  one_outlier = function(seed) {
    x <- gaussian_x(500, 4)
    hard_problem(x, replace(noisy_y(x), sample(500, 1), 1e15), usual_tau(seed))
  },
  cauchy = function(seed) {
    x <- cbind(1, matrix(rcauchy(8000), 2000))
    hard_problem(x, rowSums(x) + rcauchy(2000), usual_tau(seed))
  },
  extreme_tau = function(seed) {
    x <- gaussian_x(by_seed(seed, 3000, 3000, 300), 5)
    hard_problem(x, noisy_y(x), by_seed(seed, 0.001, 0.999, 0.001))
  },

  # Weights -----------------------------------------------------------------
  wide_weights = function(seed) {
    x <- gaussian_x(800, 5)
    hard_problem(x, noisy_y(x), usual_tau(seed), 10^runif(800, -6, 6))
  },
  tiny_weights = function(seed) { # unnormalised kernel or likelihood weights
    x <- gaussian_x(800, 5)
    hard_problem(x, noisy_y(x), usual_tau(seed), runif(800) * by_seed(seed, 1e-6, 1e-9, 1e-12))
  },
  zero_weights = function(seed) {
    x <- gaussian_x(800, 5)
    hard_problem(x, noisy_y(x), usual_tau(seed), as.double(rpois(800, 0.5)))
  },

  # Large: aimed at subsampling and preprocessing ---------------------------
  large_rare_levels = function(seed) {
    g <- sample(rep(1:6, c(15000, 14982, 10, 5, 2, 1)))
    x <- cbind(gaussian_x(30000, 2), dummy_columns(g))
    hard_problem(x, noisy_y(x), usual_tau(seed))
  },
  large_leverage = function(seed) {
    x <- cbind(gaussian_x(30000, 3), rlnorm(30000, 0, 3))
    y <- noisy_y(x)
    top <- order(x[, 4], decreasing = TRUE)[1:5]
    y[top] <- -y[top] # the five most extreme rows contradict the rest
    hard_problem(x, y, usual_tau(seed))
  },
  large_sorted = function(seed) { # a log file: time order, trend, season
    u <- seq_len(20000) / 20000
    x <- cbind(1, 1.7e9 + u * 365 * 86400, sin(2 * pi * 52 * u))
    hard_problem(x, exp(3 * u) + x[, 3] + 3 * u * rexp(20000), usual_tau(seed))
  },
  large_zero_inflated = function(seed) {
    x <- gaussian_x(50000, 5)
    y <- rbinom(50000, 1, plogis(x[, 2] / 2 - 1)) * rlnorm(50000, 6)
    hard_problem(x, y, by_seed(seed, 0.5, 0.7, 0.9))
  },
  large_ties = function(seed) {
    x <- discrete_x(100000, 5, 1:5)
    y <- likert(2 + 0.2 * x[, 2] + 0.1 * x[, 3] + rnorm(100000))
    hard_problem(x, y, usual_tau(seed))
  },
  large_extreme_tau = function(seed) {
    x <- gaussian_x(100000, 4)
    hard_problem(x, rowSums(x) + rt(100000, 2), by_seed(seed, 0.001, 0.999, 0.0001))
  }
))
