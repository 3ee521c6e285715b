# Panels: coverage of the default intervals, and the large cases.
#   Rscript bench/panel.R [effects] [location_scale] [shrunken] [mixed] [fresh] [unseen] [scale]
source("bench/common.R")
samples <- as.integer(Sys.getenv("SAMPLES", "200"))

noises <- list(
  normal = qnorm, logistic = qlogis, uniform = function(p) qunif(p, -2, 2),
  lognormal = function(p) qlnorm(p, 0, 0.7) - 1, t4 = function(p) qt(p, 4), exponential = qexp,
  gumbel = function(p) -log(-log(p)), arcsine = function(p) -2 * cos(pi * p),
  triangular = function(p) 3 * sqrt(p) - 2, half_normal = function(p) qnorm((1 + p) / 2),
  laplace = function(p) sign(0.5 - p) * log(2 * pmin(p, 1 - p)),
  chi_squared = function(p) qchisq(p, 3) / 2
)

#' y = effects + x + scale * noise, so that the slope of x is 1 + growth * the noise's quantile
#' @param sizes Function that gives the rows of each group.
#' @param firms Number of levels of a second factor, drawn at random; 0 for a year.
#' @param serial Number: the autocorrelation of the noise, on the normal scale.
#' @param related Number: how far x follows the effects.
design <- function(sizes, noise, tau, growth = 0.5, binary = FALSE, firms = 0, serial = 0,
                   weighted = FALSE, related = 1, formula = y ~ x + z | id) {
  draw <- function() {
    sizes <- sizes()
    d <- data.frame(id = rep(seq_along(sizes), sizes), year = sequence(sizes))
    n <- nrow(d)
    level <- runif(length(sizes))[d$id]
    d$x <- if (binary) rbinom(n, 1, 0.2 + 0.6 * level) else related * level + rchisq(n, 4) / 3
    d$z <- rnorm(n)
    d$w <- if (weighted) runif(n, 0.5, 1.5) / (1 + d$x) else 1
    d$firm <- if (firms > 0) sample(firms, n, TRUE) else d$year
    shocks <- c(stats::filter(rnorm(n), serial, "recursive")) * sqrt(1 - serial^2)
    second <- if ("firm" %in% all.vars(formula)) rnorm(max(d$firm))[d$firm] else 0
    spread <- 0.5 + level + growth * d$x
    d$y <- 3 * level^2 + second + d$x + d$z + spread * noises[[noise]](pnorm(shocks))
    d
  }
  list(draw = draw, tau = tau, formula = formula, truth = 1 + growth * noises[[noise]](tau))
}

even <- function(groups, rows) function() rep(rows, groups)
uneven <- function(groups, rows) function() sample(rows, groups, TRUE)

designs <- list(
  "1000 x 4, logistic, 0.25" = design(even(1000, 4), "logistic", 0.25),
  "1000 x 6, lognormal, 0.8" = design(even(1000, 6), "lognormal", 0.8),
  "1000 x 6, lognormal, 0.2" = design(even(1000, 6), "lognormal", 0.2),
  "500 x 12, t4, 0.1" = design(even(500, 12), "t4", 0.1),
  "500 x 8, uniform, 0.75" = design(even(500, 8), "uniform", 0.75),
  "40 x 8, normal, 0.8" = design(even(40, 8), "normal", 0.8),
  "500 x 8, no bias, 0.8" = design(even(500, 8), "normal", 0.8, growth = 0),
  "800 x 8, binary, 0.8" = design(even(800, 8), "normal", 0.8, growth = 1, binary = TRUE),
  "800 x 1-14, normal, 0.85" = design(uneven(800, 1:14), "normal", 0.85),
  "500 x 10, serial, 0.8" = design(even(500, 10), "normal", 0.8, serial = 0.5),
  "500 x 10, weighted, 0.8" = design(even(500, 10), "normal", 0.8, weighted = TRUE),
  "500 x 10 and years, 0.2" =
    design(even(500, 10), "logistic", 0.2, formula = y ~ x + z | id + firm),
  "400 x 12 and 300 firms, 0.75" =
    design(even(400, 12), "normal", 0.75, firms = 300, formula = y ~ x + z | id + firm),
  "2000 x 2, lognormal, 0.5" = design(even(2000, 2), "lognormal", 0.5),
  "2000 x 3, lognormal, 0.5" = design(even(2000, 3), "lognormal", 0.5)
)

#' @param estimator Function of a design and its data that gives a fit.
coverage <- function(topic, designs, estimator) {
  options(tauline.threads = 1)
  rows <- lapply(designs, function(design) {
    set.seed(1)
    errors <- replicate(samples, {
      fit <- suppressWarnings(estimator(design, design$draw()))
      c(coef(fit)[["x"]], confint(fit, "x")) - design$truth
    })
    data.frame(
      coverage = mean((errors[2, ] <= 0 & errors[3, ] >= 0) %in% TRUE),
      withheld = mean(is.na(errors[2, ])), bias = mean(errors[1, ]),
      centre_bias = mean(errors[2:3, ], na.rm = TRUE),
      centre_sd = sd(colMeans(errors[2:3, ]), na.rm = TRUE),
      half_width = median(errors[3, ] - errors[2, ], na.rm = TRUE) / 2
    )
  })
  report(paste0("panel-", topic), cbind(design = names(designs), round(do.call(rbind, rows), 3)))
}

one_factor <- Filter(function(design) !"firm" %in% all.vars(design$formula), designs)

#' Ten rows a worker, a hundred a firm, and twenty years
#' @param graph Rows fall in any firm ("random"), in one of five neighbours along a "chain", or but
#'   for one in a thousand in "regions" of fifty.
workers <- function(n, graph) {
  firms <- n / 100
  d <- data.frame(id = sample(n / 10, n, TRUE), year = sample(20, n, TRUE), x = runif(n))
  home <- (d$id - 1) %/% 10
  anywhere <- sample(firms, n, TRUE)
  d$firm <- switch(graph,
    random = anywhere,
    chain = pmin(home + sample(5, n, TRUE), firms),
    regions = ifelse(runif(n) < 0.001, anywhere, home %/% 50 * 50 + sample(50, n, TRUE))
  )
  d$y <- rnorm(n / 10)[d$id] + rnorm(firms)[d$firm] + d$year / 10 + d$x + (1 + d$x) * rnorm(n)
  d
}

# Each case has a process of its own, so that none finds memory that another has left.
large <- function(estimator, formula, n, graph = "random", tau = 0.8) {
  parallel::mccollect(parallel::mcparallel({
    set.seed(1)
    d <- workers(n, graph)
    megabytes <- peak_megabytes({
      fitting <- system.time(fit <- match.fun(estimator)(formula, tau, d))[["elapsed"]]
      summarising <- system.time(summary(fit))[["elapsed"]]
    })
    data.frame(
      estimator, formula = format(formula), rows = n, graph, fit_seconds = round(fitting, 1),
      summary_seconds = round(summarising, 1), megabytes = round(megabytes)
    )
  }))[[1]]
}

parts <- list(
  effects = function() {
    factors <- design(even(80, 6), "normal", 0.8, growth = 2, formula = y ~ x + z + factor(id))
    trends <- design(even(400, 14), "normal", 0.8, formula = y ~ x + z | id[year])
    all <- c(designs, list("80 x 6 as a factor, 0.8" = factors, "400 x 14, trends, 0.8" = trends))
    coverage("effects", all, function(design, d) rq(design$formula, design$tau, d, weights = w))
  },
  location_scale = function() {
    coverage("location-scale", designs, function(design, d) {
      rq_location_scale(design$formula, design$tau, d, weights = w)
    })
  },
  shrunken = function() {
    coverage("shrunken", one_factor, function(design, d) {
      rq_panel(design$formula, design$tau, d, weights = w)
    })
  },
  mixed = function() {
    random <- function(...) design(..., related = 0, formula = y ~ x + z + (1 | id))
    coverage("mixed", estimator = function(design, d) rq_mixed(design$formula, design$tau, d), list(
      "200 x 6, even spread, 0.8" = random(even(200, 6), "logistic", 0.8, growth = 0),
      "25 x 10, even spread, 0.25" = random(even(25, 10), "t4", 0.25, growth = 0),
      "300 x 1-9, even spread, 0.1" = random(uneven(300, 1:9), "lognormal", 0.1, growth = 0),
      "200 x 6, normal, 0.5" = random(even(200, 6), "normal", 0.5),
      "100 x 20, normal, 0.8" = random(even(100, 20), "normal", 0.8),
      "500 x 6, lognormal, 0.8" = random(even(500, 6), "lognormal", 0.8),
      "500 x 6, normal, 0.9" = random(even(500, 6), "normal", 0.9)
    ))
  },
  # Only the allowances of rq() and rq_panel() were derived after a look at these designs.
  fresh = function() {
    fresh <- list(
      "2000 x 5, uniform, 0.75" = design(even(2000, 5), "uniform", 0.75, related = 0),
      "1000 x 3, exponential, 0.5" = design(even(1000, 3), "exponential", 0.5, related = 0),
      "400 x 7, gumbel, 0.3" = design(even(400, 7), "gumbel", 0.3, growth = 1, related = 0),
      "200 x 4-20, t4, 0.85" = design(uneven(200, 4:20), "t4", 0.85, growth = 1, related = 0)
    )
    coverage("fresh-effects", fresh, function(design, d) rq(y ~ x + z | id, design$tau, d))
    coverage("fresh-location-scale", fresh, function(design, d) {
      rq_location_scale(y ~ x + z | id, design$tau, d)
    })
    coverage("fresh-mixed", fresh, function(design, d) {
      rq_mixed(y ~ x + z + (1 | id), design$tau, d)
    })
    coverage("fresh-shrunken", fresh, function(design, d) rq_panel(y ~ x + z | id, design$tau, d))
  },
  # No rule was chosen with these in view.
  unseen = function() {
    unseen <- list(
      "4000 x 4, uniform, 0.3" = design(even(4000, 4), "uniform", 0.3, growth = 0.3),
      "2000 x 7, arcsine, 0.8" = design(even(2000, 7), "arcsine", 0.8),
      "2000 x 6, triangular, 0.2" = design(even(2000, 6), "triangular", 0.2, growth = 2),
      "1500 x 3-12, uniform, 0.8" = design(uneven(1500, 3:12), "uniform", 0.8, growth = 1),
      "1500 x 9, half-normal, 0.15" = design(even(1500, 9), "half_normal", 0.15),
      "2000 x 5, Laplace, 0.7" = design(even(2000, 5), "laplace", 0.7, growth = 1),
      "2000 x 3, chi-squared, 0.6" = design(even(2000, 3), "chi_squared", 0.6, binary = TRUE)
    )
    coverage("unseen-effects", unseen, function(design, d) rq(y ~ x + z | id, design$tau, d))
  },
  scale = function() {
    crossed <- lapply(c("random", "chain", "regions"), function(graph) {
      rbind(
        large("rq", y ~ x | id + firm, 2e6, graph),
        large("rq", y ~ x | id + firm + year, 2e6, graph)
      )
    })
    report("panel-scale", rbind(
      large("rq", y ~ x | id, 2e6), large("rq", y ~ x | id[year] + year, 2e6),
      do.call(rbind, crossed), large("rq_location_scale", y ~ x | id + year, 1e7),
      large("rq_location_scale", y ~ x | id + firm, 2e6),
      large("rq_panel", y ~ x | id, 3e5, tau = 1:3 / 4), large("rq_mixed", y ~ x + (1 | id), 1e6),
      large("rq_mixed", y ~ x + (x | id), 1e5)
    ))
  }
)
for (part in if (length(commandArgs(TRUE))) commandArgs(TRUE) else names(parts)) parts[[part]]()
