# One small call of every estimator. The tests of shared behaviour, the saved fits and
# tools/stress.R all run this catalogue, so a new estimator needs only a line here.

# Calls on the columns of a data frame `d`. Each gives a model.
model_calls <- alist(
  rq = rq(y ~ x + g, 0.4, d),
  rqs = rq(y ~ x + g, c(0.3, 0.6), d),
  weighted = rq(y ~ x + g, 0.4, d, weights = w, method = "fn"),
  process = rq(y ~ x + g, -1, d),
  sparse = rq(y ~ x + g, 0.4, d, method = "sfn"),
  effects = rq(y ~ x + g | id, 0.4, d),
  constrained = rq(y ~ x + g, 0.4, d, method = "fnc", R = cbind(0, 0, 1, -1), r = 0),
  noncrossing = rq(y ~ x + g, c(0.3, 0.6), d, noncrossing = TRUE),
  lasso = rq(y ~ x + g, 0.4, d, method = "lasso", lambda = 2),
  lassos = rq(y ~ x + g, c(0.3, 0.6), d, method = "lasso", lambda = 2),
  scad = rq(y ~ x + g, 0.4, d, method = "scad", lambda = 0.5),
  scads = rq(y ~ x + g, c(0.3, 0.6), d, method = "scad", lambda = 0.5),
  conquer = rq(y ~ x + g, 0.4, d, method = "conquer"),
  conquers = rq(y ~ x + g, c(0.3, 0.6), d, method = "conquer"),
  panel = rq_panel(y ~ x + g | id, c(0.3, 0.6), d),
  location_scale = rq_location_scale(y ~ x + g | id, c(0.3, 0.6), d),
  mixed = rq_mixed(y ~ x + g + (1 | id), 0.4, d),
  composite = rq_composite(y ~ x + g, c(0.3, 0.6), d),
  curve = rqss(y ~ qss(x, lambda = 20) + g, 0.4, d),
  surface = rqss(y ~ qss(cbind(x, z), lambda = 2) + g, 0.4, d),
  gam = rq_gam(y ~ s(x, k = 6) + g, c(0.3, 0.6), d),
  powell = crq(Curv(pmin(y, 9), 9, "right") ~ x + g, 0.4, d),
  powells = crq(Curv(pmin(y, 9), 9, "right") ~ x + g, c(0.3, 0.6), d),
  portnoy = crq(survival::Surv(y, seen) ~ x + g, c(0.3, 0.6), d, method = "Portnoy"),
  peng_huang = crq(survival::Surv(y, seen) ~ x + g, c(0.3, 0.6), d, method = "PengHuang"),
  competing = crq(survival::Surv(y, factor(seen * (1 + (w > 1.3)))) ~ x + g, 0.3, d, cause = "1"),
  late_entry = crq(survival::Surv(y - 9 * w, y, seen) ~ x + g, 0.4, d),
  intervals = crq(survival::Surv(y - w, y + 1 - w / 2, type = "interval2") ~ x + g, 0.4, d),
  recurrent = rq_recurrent(
    survival::Surv(0 * y, exp(y), seen) ~ x + g, 0.5, d,
    id = ~ seq_along(z)
  ),
  selection = rq_selection(y ~ x + g, 0.4, d, selection = I(seen & w + count / 9 > 1) ~ w),
  mismeasured = rq_mismeasured(y ~ w + x + g, 0.4, d, error_sd = c(w = 0.1)),
  nonlinear = nlrq(y ~ a * exp(b * x), d, list(a = 4, b = 0.01), 0.4),
  dynamic = dynrq(y ~ L(y) + x + g, 0.4, d),
  iv = rq_iv(y ~ g | x ~ z, 0.4, d),
  counts = rq_counts(count ~ x + g, 0.4, d, jitters = 5),
  binary = rq_binary(y > 6 ~ x + g, 0.4, d, starts = 3),
  contour = rq_contour(cbind(y, z) ~ x + g, 0.2, d, directions = 8),
  hill = Hill(y - 6 ~ x, 0.1, d),
  pickands = Pickands(y ~ x, 0.1, d),
  expectile = expectile_reg(y ~ x + g, 0.4, d),
  shortfall = rq_shortfall(y ~ x + g, 0.4, d),
  path = rq_path(y ~ x + g + w, 0.4, d, nlambda = 5),
  subsets = rq_subset(y ~ x + g + w, 0.4, d, size = 1:2),
  cv = rq_cv(y ~ x + g + w, 0.4, d, nlambda = 5, foldid = rep_len(1:3, length(d[[1]]))),
  chosen = rq_choose(rq_path(y ~ x + g + w, 0.4, d, nlambda = 5), "pivotal", draws = 50),
  effect = rq_effect(y ~ x + g + w, 0.4, d, targets = 1),
  pieces = rq_by(y ~ x + g, 0.4, d, window = 60, step = 20),
  table = rq(y ~ x + g, 0.4, as_table(d))
)

# Calls whose estimates describe a population, not a row; test-distributions.R runs them.
distribution_calls <- alist(
  treatment = rq_treatment(y ~ seen, 0.41, d, controls = ~ x + g),
  did = rq_did(y ~ I(x > 20), 0.41, d, period = ~ I(w > 1)),
  unconditional = rq_unconditional(y ~ x + g, c(0.31, 0.61), d),
  absorbed = rq_unconditional(y ~ x | id, 0.41, d),
  conditional = rq_decompose(y ~ x + g, 0.41, d, group = ~ I(w > 1)),
  rif = rq_decompose(y ~ x + g, c(0.31, 0.61), d, group = ~ I(w > 1), method = "rif"),
  mixture = rq_mixture(I(y + 12 * (w > 1.2)) ~ x, 0.41, d, starts = 2)
)

# Calls on one series.
series_calls <- alist(spectrum = rq_spectrum(d$y), caviar = rq_caviar(d$y, 0.2))

# Calls on a matrix `X`, whose first column is the intercept, and on `y`, `w` and `seen`.
matrix_calls <- alist(
  rq.fit(X, y), rq.wfit(X, y, 0.4, w), rq.fit.br(X, y, ci = TRUE), rq.fit.fnb(X, y),
  rq.fit.pfn(X, y), rq.fit.pfnb(X, y, 1:2 / 3), rq.fit.qfnb(X, y, 1:2 / 3),
  rq.fit.ppro(X, y, 1:2 / 3), rq.fit.sfn(X, y), rq.fit.fnc(X, y, cbind(0, 1, 0), 0),
  rq.fit.sfnc(X, y, cbind(0, 1, 0), 0), rq.fit.lasso(X, y), rq.fit.scad(X, y),
  rq.fit.conquer(X, y), rq.fit.hogg(X[, -1], y), rqs.fit(X, cbind(y, w)),
  crq.fit.pow(X, pmin(y, 9), rep(9, length(y)), left = FALSE), crq.fit.por(X, y, seen),
  crq.fit.por2(X, y, seen), crq.fit.pen(X, y, seen), Hill.fit(X, y - 6, 0.1),
  Pickands.fit(X, y, 0.1), lprq(X[, 2], y, h = 5, m = 5), lm.fit.recursive(X[, -1], y),
  expectile_reg(X[, -1], y), rq_path(X[, -1], y, nlambda = 5), rq_subset(X[, -1], y, size = 1),
  rq_spectrum(y), rq_caviar(y, 0.2),
  rq_cv(X[, -1], y, nlambda = 5, foldid = rep_len(1:3, length(y))),
  rq_effect(X[, -1], y, targets = 1), sample_quantile(y, weights = w), sample_expectile(y),
  quantile_set(y), kuantile(y), q489(y), akj(y), qrisk(X[, -1], mu = 10), srisk(X[, -1], mu = 10)
)
names(matrix_calls) <- vapply(matrix_calls, function(call) format(call[[1]]), "")

# The suggested packages that an entry needs.
catalogue_packages <- list(
  gam = "mgcv",
  portnoy = "survival", peng_huang = "survival", competing = "survival", late_entry = "survival",
  intervals = "survival", recurrent = "survival", table = c("dbplyr", "RSQLite")
)

can_run <- function(name) {
  all(vapply(catalogue_packages[[name]], requireNamespace, NA, quietly = TRUE))
}

# Evenly spread sequences stand in for random numbers, so the data are the same in every version
# of R and leave the random stream alone. `x` is whole, so that a date or integer can hold it.
catalogue_data <- function(n = 120) {
  spread <- function(prime) ((seq_len(n)^2 * sqrt(prime)) %% 1) * 0.998 + 0.001
  z <- 30 * spread(2)
  x <- round(z + 10 * spread(3))
  g <- factor(letters[1 + floor(3 * spread(5))])
  y <- 3 + 0.1 * x + 0.5 * (g == "b") + qnorm(spread(7))
  data.frame(
    y, x, z, g,
    w = 0.5 + spread(11), id = factor(seq_len(n) %% max(4, n %/% 20)),
    count = qpois(spread(13), exp(1 + x / 30)), seen = spread(17) < 0.85
  )
}

# The variables that the calls of either kind read.
catalogue_scope <- function(d = catalogue_data(), parent = parent.frame()) {
  X <- cbind(one = 1, x = d$x, z = d$z)
  list2env(list(d = d, X = X, y = d$y, w = d$w, seen = d$seen), parent = parent)
}

fit_on <- function(call, d) eval(call, list(d = d), parent.frame())

# Every number in a result, without its names and shape.
numbers_in <- function(x) {
  if (is.list(x)) {
    return(as.double(unlist(lapply(unclass(x), numbers_in), use.names = FALSE)))
  }
  if (is.numeric(x) || is.logical(x)) as.double(unclass(x)) else double()
}

# What a saved fit must go on giving. A class that has no intervals gives no numbers for them.
saved_numbers <- function(fit, new) {
  or_nothing <- function(code) tryCatch(code, tauline_error = function(e) NULL)
  utils::capture.output(print(fit), or_nothing(print(summary(fit))))
  estimates <- if (inherits(fit, "tauline_spectrum")) summary(fit) else coef(fit)
  list(
    coef = numbers_in(estimates), predict = numbers_in(or_nothing(predict(fit, new))),
    confint = numbers_in(or_nothing(confint(fit)))
  )
}
