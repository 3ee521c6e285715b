# Designs with a known truth, for the coverage of the default errors. The default's constants were
# chosen on those marked "tuning"; the others serve only to judge it.
#
# A design is a list: `draw()` gives a data frame whose first column is the response, `tau` is the
# level, and `truth` holds the coefficients to be covered, by name.

#' @param response Function of the data frame of predictors.
#' @param truth `NULL` to take it from a fit to two million rows.
simulated <- function(set, name, n, tau, predictors, response, truth = NULL) {
  draw <- function(size = n) {
    d <- predictors(size)
    data.frame(y = response(d), d)
  }
  set.seed(1)
  truth <- truth %||% coef(rq(y ~ ., tau, draw(2e6)))[["x"]]
  name <- sprintf("%s, n = %d, tau = %g", name, n, tau)
  list(set = set, name = name, draw = draw, tau = tau, truth = c(x = truth))
}

#' y = (base + rise * x) * error, beside `noise` idle predictors
spreading <- function(set, name, n, tau, x, base, rise, error, quantile, noise = 1) {
  predictors <- function(n) data.frame(x = x(n), z = matrix(rnorm(n * noise), n))
  response <- function(d) (base + rise * d$x) * error(nrow(d))
  simulated(set, name, n, tau, predictors, response, rise * quantile(tau))
}

#' Samples of a real data set, whose own fit is the truth for every slope
sampled <- function(set, name, n, tau, package, formula) {
  frame <- model.frame(formula, get(data(list = name, package = package, envir = environment())))
  population <- data.frame(y = model.response(frame), model.matrix(formula, frame)[, -1])
  list(
    set = set, name = sprintf("%s, n = %d, tau = %g", name, n, tau), tau = tau,
    draw = function() population[sample.int(nrow(population), n, TRUE), ],
    truth = coef(rq(y ~ ., tau, population))[-1]
  )
}

`%||%` <- function(x, fallback) if (is.null(x)) fallback else x

over <- function(f, n, tau, ...) {
  cells <- expand.grid(n = n, tau = tau)
  shared <- list(...)
  lapply(seq_len(nrow(cells)), function(k) do.call(f, c(cells[k, ], shared), quote = TRUE))
}

one_in <- function(k) function(n) rep_len(c(1, numeric(k - 1)), n)
normal_x <- function(n) data.frame(x = rnorm(n), z = rnorm(n))
uniform_x <- function(n) data.frame(x = runif(n))

tuning_designs <- function() {
  spread <- function(name, ..., n = c(100, 400, 2000), tau = c(0.5, 0.9)) {
    over(spreading, n, tau, set = "tuning", name = name, ...)
  }
  other <- function(name, n, tau, ...) over(simulated, n, tau, set = "tuning", name = name, ...)
  real <- function(name, n, tau, ...) over(sampled, n, tau, set = "tuning", name = name, ...)
  normal <- function(title, ...) spread(name = title, ..., error = rnorm, quantile = qnorm)
  skewed_x <- function(n) rlnorm(n, 0, 0.75)
  c(
    normal("constant spread", x = skewed_x, base = 1, rise = 0),
    normal("fan", x = runif, base = 1, rise = 2),
    normal("leverage", x = skewed_x, base = 0.5, rise = 1),
    normal("tight fifth", x = one_in(5), base = 5, rise = -4),
    normal("level of 1.5%", x = one_in(66), base = 1, rise = 3, n = c(400, 2000)),
    spread("skewed", x = runif, base = 1, rise = 2, error = rexp, quantile = qexp, n = 100),
    spread(
      "20 columns",
      x = runif, base = 1, rise = 2, error = rexp, quantile = qexp, noise = 18, n = 400
    ),
    spread(
      "t(2)",
      x = runif, base = 1, rise = 2, error = function(n) rt(n, 2), quantile = function(p) qt(p, 2),
      n = 100
    ),
    other("parabola", 1000, c(0.5, 0.9), predictors = normal_x, truth = 0, response = function(d) {
      d$x^2 + rnorm(nrow(d))
    }),
    other("two modes", 300, 0.5, predictors = uniform_x, truth = 0, response = function(d) {
      (1 + d$x) * rnorm(nrow(d), sample(c(-2, 2), nrow(d), TRUE))
    }),
    other("top-coded", c(200, 2000), 0.75, predictors = normal_x, response = function(d) {
      pmin(d$x + rnorm(nrow(d)), 0.2)
    }),
    other("rounded", 400, 0.6, predictors = normal_x, response = function(d) {
      round(0.35 * d$x + rnorm(nrow(d)))
    }),
    other("Poisson", c(200, 2000), 0.5, predictors = normal_x, response = function(d) {
      rpois(nrow(d), exp(1.5 + 0.3 * d$x))
    }),
    other(
      "earnings with zeros", 445, 0.3,
      predictors = function(n) data.frame(x = rbinom(n, 1, 0.42), z = matrix(rnorm(n * 8), n)),
      truth = qgamma(0.05 / 0.75, 1.5, scale = 5600), response = function(d) {
        rbinom(nrow(d), 1, 0.65 + 0.1 * d$x) * rgamma(nrow(d), 1.5, scale = 4700 + 900 * d$x)
      }
    ),
    real("CPS1988", 150, 0.9, package = "AER", formula = log(wage) ~ education + experience +
      ethnicity + parttime),
    real("diamonds", 1500, 0.1, package = "ggplot2", formula = price ~ carat + depth + table + x +
      color),
    real("NMES1988", 1500, 0.1, package = "AER", formula = visits ~ chronic + age + gender +
      income + insurance),
    real("STAR", 3000, 0.5, package = "AER", formula = mathk ~ stark)
  )
}

held_out_designs <- function() {
  spread <- function(name, n, tau, ...) over(spreading, n, tau, set = "held out", name = name, ...)
  other <- function(name, n, tau, ...) over(simulated, n, tau, set = "held out", name = name, ...)
  real <- function(name, n, tau, ...) over(sampled, n, tau, set = "held out", name = name, ...)
  c(
    spread("Cauchy", c(60, 600), c(0.25, 0.8),
      x = rexp, base = 1, rise = 0.5, error = rcauchy, quantile = qcauchy
    ),
    spread("lognormal", c(150, 3000), c(0.05, 0.95),
      x = runif, base = 0.2, rise = 3, error = rlnorm, quantile = qlnorm, noise = 3
    ),
    spread("bounded", c(80, 800), c(0.15, 0.7),
      x = rnorm, base = 1, rise = 0, error = runif, quantile = qunif
    ),
    spread("Pareto predictor", c(200, 2000), c(0.5, 0.85),
      x = function(n) runif(n)^-0.6, base = 1, rise = 0.3, error = rlogis, quantile = qlogis
    ),
    spread("level of 2.5%", c(400, 1200), c(0.3, 0.75),
      x = one_in(40), base = 2, rise = -1, error = rnorm, quantile = qnorm, noise = 4
    ),
    spread("45 columns", 900, c(0.25, 0.5),
      x = runif, base = 1, rise = 1, error = rlogis, quantile = qlogis, noise = 43
    ),
    other("exponential curve", c(300, 3000), c(0.1, 0.8),
      predictors = normal_x, response = function(d) exp(d$x) + rnorm(nrow(d)) / 2
    ),
    other("a gap", c(200, 1000), 0.3, predictors = uniform_x, response = function(d) {
      d$x + rnorm(nrow(d), ifelse(runif(nrow(d)) < 0.3, -4, 0))
    }),
    other("far-out rows", c(500, 1000), 0.5,
      predictors = \(n) data.frame(x = ifelse(runif(n) < 0.001, runif(n, 100, 400), rnorm(n))),
      response = function(d) d$x * (d$x < 50) + rnorm(nrow(d))
    ),
    other("floor", c(300, 3000), c(0.2, 0.35), predictors = normal_x, response = function(d) {
      pmax(0.5 + 0.6 * d$x + rnorm(nrow(d)), 0)
    }),
    other("five-point scale", c(250, 2500), c(0.3, 0.5), predictors = normal_x, response = \(d) {
      findInterval(0.6 * d$x + rlogis(nrow(d)), c(-2, -0.7, 0.4, 1.8))
    }),
    other("heaped at fives", c(300, 3000), 0.75, predictors = uniform_x, response = function(d) {
      y <- 30 + 10 * d$x + 8 * rnorm(nrow(d))
      ifelse(runif(nrow(d)) < 0.6, 5 * round(y / 5), y)
    }),
    real("HousePrices", c(120, 500), c(0.1, 0.75), package = "AER", formula = price ~ lotsize +
      bedrooms + aircon + garage),
    real("CreditCard", 600, c(0.25, 0.9), package = "AER", formula = expenditure ~ income + age +
      owner + reports),
    real("CPSSW8", c(200, 2000), c(0.1, 0.5), package = "AER", formula = earnings ~ gender + age +
      education),
    real("txhousing", 800, c(0.2, 0.95), package = "ggplot2", formula = median ~ sales + listings +
      inventory + year),
    real("Fertility2", 2000, c(0.6, 0.8), package = "AER", formula = work ~ morekids + age + afam),
    real("CollegeDistance", 700, c(0.25, 0.7), package = "AER", formula = education ~ score +
      distance + gender + income)
  )
}
