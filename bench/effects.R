# Treatment effects, differences in differences, RIF regression, decompositions and mixtures.
#   Rscript bench/effects.R speed       a million rows, with errors; ROWS changes that
#   Rscript bench/effects.R coverage    how often default 95% intervals hold the truth
# SAMPLES sets the samples of each study, and ONLY is a pattern that picks some studies.
source("bench/common.R")
parts <- if (length(commandArgs(TRUE)) > 0L) commandArgs(TRUE) else c("speed", "coverage")

# Speed -------------------------------------------------------------------------------------------

if ("speed" %in% parts) {
  set.seed(1)
  n <- as.numeric(Sys.getenv("ROWS", "1e6"))
  d <- data.frame(matrix(rnorm(5 * n), n), after = 0:1, id = sample(n / 20, n, TRUE))
  d$offer <- rbinom(n, 1, plogis(d$X1 / 2))
  d$treated <- d$offer * rbinom(n, 1, 0.8)
  d$y <- d$X1 + d$X2 + d$treated + (1 + d$treated / 2) * rnorm(n)
  model <- y ~ X1 + X2 + X3 + X4 + X5
  calls <- alist(
    "rq_treatment" = rq_treatment(y ~ treated, tau, d, controls = model[-2]),
    "rq_treatment, instrument" =
      rq_treatment(y ~ treated, tau, d, controls = model[-2], instrument = ~offer),
    "rq_did" = rq_did(y ~ treated, tau, d, period = ~after),
    "rq_unconditional" = rq_unconditional(model, tau, d),
    "rq_unconditional, fixed effects" = rq_unconditional(y ~ X1 + X2 + X3 + X4 + X5 | id, tau, d),
    "rq_decompose, conditional" = rq_decompose(model, tau, d, group = ~treated),
    "rq_decompose, reweighted" =
      rq_decompose(model, tau, d, group = ~treated, method = "reweighted"),
    "rq_decompose, rif" = rq_decompose(model, tau, d, group = ~treated, method = "rif"),
    "rq_mixture, 1% of the rows" = rq_mixture(I(y + 8 * after) ~ X1, tau, d[seq_len(n / 100), ])
  )
  timed <- function(tau) {
    with_errors <- function(call) seconds(function() summary(eval(call, list(tau = tau))))
    signif(vapply(calls, with_errors, 0), 3)
  }
  report("effects", data.frame(
    case = names(calls), rows = n, median_s = timed(0.5), quartiles_s = timed(1:3 / 4)
  ))
}

# Coverage ----------------------------------------------------------------------------------------

# Populations. Each has the response `y`, and what it would be `with` and `without` treatment.
selected <- function(n, shape = identity, strength = 0.5, shared = 0) {
  d <- data.frame(a = rnorm(n), b = runif(n), id = seq_len(n) %% (n %/% 40))
  noise <- rnorm(n) + shared * rnorm(n %/% 40)[d$id + 1]
  d$treated <- runif(n) < plogis(strength * d$a - d$b + 0.3)
  if (shared > 0) d$treated <- d$id %% 3 == 0
  d$without <- shape(d$a + d$b + noise)
  d$with <- shape(d$a + d$b + 1 + 1.5 * noise)
  transform(d, y = ifelse(treated, with, without))
}
encouraged <- function(n, shape = identity, compliers = 0.5) {
  d <- selected(n, shape)
  d$offer <- d$treated
  kind <- sample(3, n, TRUE, c(compliers, (1 - compliers) / 2, (1 - compliers) / 2))
  d$treated <- ifelse(kind == 1, d$offer, kind == 2)
  transform(d, y = ifelse(treated, with, without) + c(0, 1, -1)[kind])
}
two_periods <- function(n, shape = identity, persistence = 0) {
  d <- data.frame(id = rep(seq_len(n / 2), each = 2), after = 0:1)
  d$treated <- d$id %% 2
  noise <- sqrt(persistence) * rnorm(n / 2)[d$id] + sqrt(1 - persistence) * rnorm(n)
  skill <- 0.3 * d$treated + (1 - 0.2 * d$treated) * noise
  d$without <- shape(ifelse(d$after == 1, 0.5 + 1.2 * skill, skill))
  d$with <- shape(1.5 + 1.5 * skill)
  transform(d, y = ifelse(treated * after == 1, with, without))
}
# Here `with` is the response under the first group's structure.
two_groups <- function(n, shape = identity) {
  d <- data.frame(second = 0:1, z = rbinom(n, 1, 0.3))
  d$x <- rnorm(n, 0.5 * d$second)
  noise <- rnorm(n) * (1 + d$z)
  transform(d, y = shape((1 + second / 2) * x + z + noise), with = shape(x + z + noise))
}

quantile_gap <- function(a, b, tau) unname(quantile(a, tau, type = 1) - quantile(b, tau, type = 1))
rounded <- function(y) round(2 * y) / 2
heaped <- function(y) ifelse(runif(length(y)) < 0.4, round(y), round(y, 1))
floored <- function(y) pmax(y, 0)
large <- 1e6

# A study gives its `truth`, and the `interval` of one sample.
treatment <- function(n, tau, ..., on = "all", clustered = FALSE) {
  list(
    truth = function() {
      d <- selected(large, ...)
      with(d[d$treated | on == "all", ], quantile_gap(with, without, tau))
    },
    interval = function() {
      fit <- rq_treatment(y ~ treated, tau, selected(n, ...), controls = ~ a + b, on = on)
      confint(fit, cluster = if (clustered) seq_len(n) %% (n %/% 40))
    }
  )
}
compliers <- function(n, tau, ...) {
  list(
    truth = function() with(encouraged(large, ...), quantile_gap(with, without, tau)),
    interval = function() {
      d <- encouraged(n, ...)
      confint(rq_treatment(y ~ treated, tau, d, controls = ~ a + b, instrument = ~offer))
    }
  )
}
did <- function(n, tau, ..., method = "changes") {
  list(
    truth = function() {
      d <- two_periods(2 * large, ...)
      if (method == "quantiles") {
        return(coef(rq_did(y ~ treated, tau, d, period = ~after, method = method)))
      }
      with(d[d$treated * d$after == 1, ], quantile_gap(with, without, tau))
    },
    interval = function() {
      d <- two_periods(n, ...)
      confint(rq_did(y ~ treated, tau, d, period = ~after, method = method, cluster = ~id))
    }
  )
}
# The truth is the effect of shifting the predictor, on the response before any rounding.
unconditional <- function(n, tau, shape = identity, seen = identity, has_effects = FALSE) {
  model <- if (has_effects) y ~ x | id else y ~ x + rare
  draw <- function(n) {
    d <- data.frame(id = seq_len(n) %% (n / 5), rare = runif(n) < 0.02)
    effect <- has_effects * rnorm(n / 5)[d$id + 1] / 2
    d$x <- rnorm(n) + effect
    transform(d, index = x + effect + rnorm(n))
  }
  list(
    truth = function() {
      q <- quantile(draw(large)$index, tau, names = FALSE)
      (shape(q + 1e-4) - shape(q)) / 1e-4
    },
    interval = function() {
      confint(rq_unconditional(model, tau, transform(draw(n), y = seen(shape(index)))), "x")
    }
  )
}
rare_dummy <- list(truth = function() 0, interval = function() {
  d <- data.frame(y = rnorm(1000), rare = rep(0:1, c(980, 20)))
  confint(rq_unconditional(y ~ rare, 0.95, d), "rare")
})
decomposition <- function(n, tau, method, term = "composition", ...) {
  fit <- function(d) rq_decompose(y ~ x + z, tau, d, group = ~second, method = method)
  list(
    truth = function() {
      d <- two_groups(2 * large, ...)
      second <- d[d$second == 1, ]
      switch(term,
        composition = quantile_gap(second$with, d$y[d$second == 0], tau),
        structure = quantile_gap(second$y, second$with, tau),
        coef(fit(d))[[term]]
      )
    },
    interval = function() confint(fit(two_groups(n, ...)), term)
  )
}
# The larger component has the slope 1. The coverage is that of the worst of the four coefficients.
mixture <- function(n, tau, gap, slope = -1, errors = qnorm) {
  list(truth = function() c(errors(tau), 1, errors(tau) + gap, slope), interval = function() {
    d <- data.frame(x = runif(n, -2, 2), rare = runif(n) < 0.3)
    d$y <- ifelse(d$rare, gap + slope * d$x, d$x) + errors(runif(n))
    confint(rq_mixture(y ~ x, tau, d))
  })
}

studies <- list(
  "rq_treatment, 100 rows" = treatment(100, 0.5),
  "rq_treatment, lognormal, tau 0.9" = treatment(500, 0.9, exp),
  "rq_treatment, tau 0.02 of 400" = treatment(400, 0.02),
  "rq_treatment, poor overlap" = treatment(1000, 0.75, strength = 1.5),
  "rq_treatment, poor overlap, on the treated" =
    treatment(1000, 0.75, strength = 1.5, on = "treated"),
  "rq_treatment, rounded" = treatment(1000, 0.6, rounded),
  "rq_treatment, heaped" = treatment(1000, 0.6, heaped),
  "rq_treatment, at the edge of the zeros" = treatment(500, 0.35, floored),
  "rq_treatment, 6 of 18 clusters treated" = treatment(720, 0.5, shared = 1, clustered = TRUE),
  "rq_treatment, compliers" = compliers(2000, 0.25),
  "rq_treatment, 15% compliers" = compliers(2000, 0.5, compliers = 0.15),
  "rq_treatment, compliers, rounded" = compliers(2000, 0.5, rounded),
  "rq_did, 50 rows a cell" = did(200, 0.5),
  "rq_did, panel" = did(1000, 0.25, persistence = 0.8),
  "rq_did, lognormal, tau 0.9" = did(1000, 0.9, exp),
  "rq_did, rounded" = did(2000, 0.6, rounded),
  "rq_did, quantiles, panel" = did(1000, 0.75, persistence = 0.8, method = "quantiles"),
  "rq_unconditional, tau 0.95 of 300" = unconditional(300, 0.95),
  "rq_unconditional, 20,000 rows" = unconditional(20000, 0.5),
  "rq_unconditional, lognormal, tau 0.1" = unconditional(2000, 0.1, function(y) exp(y / 2)),
  "rq_unconditional, lognormal, tau 0.9" = unconditional(2000, 0.9, function(y) exp(y / 2)),
  "rq_unconditional, whole numbers" = unconditional(5000, 0.8, seen = round),
  "rq_unconditional, heaped" = unconditional(5000, 0.5, seen = heaped),
  "rq_unconditional, fixed effects" = unconditional(1000, 0.75, has_effects = TRUE),
  "rq_unconditional, a dummy of 20 rows, tau 0.95" = rare_dummy,
  "rq_decompose, conditional, 200 rows" = decomposition(200, 0.5, "conditional"),
  "rq_decompose, conditional, structure, tau 0.9" =
    decomposition(1000, 0.9, "conditional", "structure"),
  "rq_decompose, conditional, rounded" =
    decomposition(1000, 0.6, "conditional", "structure", rounded),
  "rq_decompose, reweighted" = decomposition(1000, 0.75, "reweighted"),
  "rq_decompose, reweighted, heaped" = decomposition(1000, 0.6, "reweighted", "structure", heaped),
  "rq_decompose, rif, a share of the composition" =
    decomposition(1000, 0.75, "rif", "composition:x"),
  "rq_decompose, rif, a share of the structure" = decomposition(1000, 0.25, "rif", "structure:x"),
  "rq_mixture, parallel lines 5 apart" = mixture(300, 0.5, 5, 1),
  "rq_mixture, crossing lines" = mixture(300, 0.75, 0, -3),
  "rq_mixture, overlapping" = mixture(300, 0.5, 1, -0.5),
  "rq_mixture, heavy tails" = mixture(300, 0.5, 6, 0, function(u) qt(u, 3)),
  "rq_mixture, a long tail under the other" = mixture(300, 0.75, 4, 0, function(u) 1.5 * qexp(u)),
  "rq_mixture, lognormal" = mixture(400, 0.6, 3.5, 0.3, function(u) qlnorm(u, 0, 0.6)),
  "rq_mixture, at the limit of overlap" = mixture(300, 0.3, 1.5, -0.8, function(u) qlogis(u) / 2)
)

if ("coverage" %in% parts) {
  samples <- as.integer(Sys.getenv("SAMPLES", "400"))
  chosen <- grep(Sys.getenv("ONLY"), names(studies), value = TRUE)
  report("effects-coverage", do.call(rbind, lapply(chosen, function(name) {
    set.seed(1)
    truth <- studies[[name]]$truth()
    count <- if (startsWith(name, "rq_mixture")) samples %/% 2L else samples
    ends <- replicate(count, simplify = "array", matrix(nrow = length(truth), ncol = 2L, tryCatch(
      suppressWarnings(studies[[name]]$interval()) - truth,
      tauline_error_overlap = function(e) NA
    )))
    lower <- matrix(ends[, 1L, ], ncol = count)
    upper <- matrix(ends[, 2L, ], ncol = count)
    data.frame(
      case = name, samples = count, no_interval = sum(is.na(lower[1L, ])),
      coverage = round(min(rowMeans(lower <= 1e-9 & upper >= -1e-9, na.rm = TRUE)), 3),
      median_width = signif(median(upper - lower, na.rm = TRUE), 3)
    )
  })))
}
