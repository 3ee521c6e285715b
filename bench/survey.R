# Every estimator, with its summary, predict and plot, at three sizes and beside the fastest peer;
# then rq() on real data and on awkward designs.
#   Rscript bench/survey.R [SECTION...]     the names of `estimators`, "real" and "designs"
# A peer's plot() of a fit draws no bands, and lm() solves an easier problem than expectiles do.
# `growth` is the time per row over that at the size before: much above 1 needs a reason.
source("bench/common.R")
invisible(lapply(c("quantreg", "Matrix", "survival", "conquer", "collapse"), loadNamespace))
suppressMessages(library(zoo)) # quantreg's dynrq() needs it attached
grDevices::pdf(NULL)
options(width = 120, scipen = 3)
sizes <- c(100, 1e4, 1e6)
longest <- 1.5 # seconds; a job expected to take longer runs on a tenth of the rows

# Timing ------------------------------------------------------------------------------------------

# A slow job runs once, a quick one many times.
timed <- function(f) {
  before <- bench::hires_time()
  value <- suppressMessages(suppressWarnings(f()))
  time <- bench::hires_time() - before
  if (time < 0.25) time <- min(time, suppressMessages(suppressWarnings(seconds(f, 0.03))))
  list(value = value, time = time)
}

# The time, value and name of the fastest peer that does not fail.
fastest <- function(peers) {
  runs <- lapply(peers, function(f) tryCatch(timed(f), error = function(e) NULL))
  runs <- Filter(Negate(is.null), runs)
  if (length(runs) == 0L) {
    return(list(time = NA, name = NA))
  }
  best <- which.min(vapply(runs, `[[`, 0, "time"))
  c(runs[[best]], name = names(runs)[best])
}

result_row <- function(case, n, own, peer) {
  data.frame(
    case = case, n = as.integer(n), tauline_ms = signif(1e3 * own$time, 3), peer = peer$name,
    peer_ms = signif(1e3 * peer$time, 3), ratio = signif(peer$time / own$time, 3)
  )
}

# Estimators --------------------------------------------------------------------------------------

draw_rows <- function(n) {
  set.seed(1)
  d <- data.frame(a = rnorm(n), b = runif(n), c = rexp(n), u = rt(n, 4), limit = rnorm(n, 4))
  d$y <- 1 + d$a + d$b + (1 + d$b) * d$u / 2
  d$count <- rpois(n, exp(0.5 * d$a))
  d$treat <- d$c + d$u / 2
  d$size <- exp(d$b) / sqrt(runif(n))
  d$curve <- 2 * exp(d$b) + d$u / 4
  d$id <- factor(rep_len(seq_len(max(5, n / 100)), n))
  slopes <- as.matrix(d[c("a", "b", "c")])
  c(d, list(d = d, n = n, x = cbind(one = 1, slopes), slopes = slopes, series = ts(d$y)))
}
drawn <- new.env()
rows_of <- function(n) {
  if (is.null(drawn[[format(n)]])) drawn[[format(n)]] <- draw_rows(n)
  drawn[[format(n)]]
}

model <- y ~ a + b + c
lifetime <- survival::Surv(pmin(y, limit), y < limit) ~ a + b
quartiles <- 1:3 / 4
methods <- alist(summary = summary(fit), predict = predict(fit, d), plot = plot(fit))

# `ours` and the peers in `...` are calls on the rows. Peers run on at most `peers_to` rows, and
# each of `steps` is then timed on our fit and on the fastest peer's.
job <- function(ours, ..., steps = list(), peers_to = 1e4) {
  peers <- eval(substitute(alist(...)))
  list(ours = substitute(ours), peers = peers, steps = steps, peers_to = peers_to)
}

# A job beside quantreg's function of the same name.
twin <- function(ours, ...) {
  made <- job(NULL, ...)
  made$ours <- theirs <- substitute(ours)
  theirs[[1L]] <- call("::", quote(quantreg), theirs[[1L]])
  made$peers$quantreg <- theirs
  made
}

estimators <- list(
  linear = list(
    rq = job(rq(model, 0.7, d),
      br = if (n <= 100) quantreg::rq(model, 0.7, d) else stop("slow"),
      fn = quantreg::rq(model, 0.7, d, method = "fn"), steps = methods
    ),
    "rq, beside lm" = job(rq(model, 0.7, d), lm = lm(model, d), peers_to = 1e6),
    "rq, 3 levels" = job(rq(model, quartiles, d),
      br = if (n <= 100) quantreg::rq(model, quartiles, d) else stop("slow"),
      fn = quantreg::rq(model, quartiles, d, method = "fn"),
      steps = c(methods, alist("plot with bands" = plot(summary(fit))))
    ),
    "rq, process" = twin(rq(model, -1, d),
      steps = alist(predict = predict(fit, d[1:100, ]), plot = plot(fit)), peers_to = 100
    ),
    rq.fit = job(rq.fit(x, y, 0.7),
      br = if (n <= 100) quantreg::rq.fit.br(x, y, 0.7) else stop("slow"),
      pfn = quantreg::rq.fit.pfn(x, y, 0.7), peers_to = 1e6
    ),
    rq.wfit = twin(rq.wfit(x, y, 0.7, b, method = "fn")),
    rq.fit.br = twin(rq.fit.br(x, y, 0.7)),
    rq.fit.fnb = twin(rq.fit.fnb(x, y, 0.7)),
    rq.fit.pfn = twin(rq.fit.pfn(x, y, 0.7)),
    # quantreg's own rq.fit.pfnb() is slower than this peer here, and can crash R.
    rq.fit.pfnb = job(rq.fit.pfnb(x, y, quartiles), qfnb = quantreg::rq.fit.qfnb(x, y, quartiles)),
    rq.fit.qfnb = twin(rq.fit.qfnb(x, y, quartiles)),
    rq.fit.ppro = twin(rq.fit.ppro(x, y, quartiles)),
    rqs.fit = twin(rqs.fit(x, cbind(y, u, curve))),
    lprq = twin(lprq(a, y, h = 0.5, m = 10)),
    lm.fit.recursive = twin(lm.fit.recursive(slopes, y)),
    sample_quantile = job(sample_quantile(y, 1:9 / 10),
      collapse = collapse::fquantile(y, 1:9 / 10), stats = quantile(y, 1:9 / 10), peers_to = 1e6
    ),
    sample_expectile = job(sample_expectile(y, 0.9)),
    kuantile = twin(kuantile(y, 1:9 / 10), peers_to = 1e6),
    q489 = twin(q489(y, 0.7), peers_to = 1e6),
    akj = twin(akj(y, -2:2), peers_to = 100)
  ),
  structured = list(
    "rq, effects" = job(rq(y ~ a + b | id, 0.7, d),
      sfn = quantreg::rq(y ~ a + b + id, 0.7, d, method = "sfn"), steps = methods
    ),
    "rq, noncrossing" = job(rq(model, quartiles, d, noncrossing = TRUE), steps = methods),
    rq.fit.fnc = twin(rq.fit.fnc(x, y, diag(4), rep(0.1, 4))),
    rq.fit.sfn = twin(rq.fit.sfn(SparseM::as.matrix.csr(x), y)),
    rq.fit.hogg = twin(rq.fit.hogg(slopes, y), peers_to = 100),
    qrisk = twin(qrisk(slopes, mu = 0.5), peers_to = 100),
    srisk = twin(srisk(slopes, mu = 0.5)),
    rq_composite = job(rq_composite(model, quartiles, d), steps = methods),
    rq_panel = job(rq_panel(y ~ a + b | id, data = d), steps = methods[-1L]),
    rqss = job(rqss(y ~ qss(b, lambda = 1) + a, data = d),
      quantreg = with(list(qss = quantreg::qss), quantreg::rqss(y ~ qss(b) + a, data = d)),
      steps = methods, peers_to = 100
    ),
    "rqss, fit alone" = job(rqss(y ~ qss(b, lambda = 1), data = d),
      quantreg = with(list(qss = quantreg::qss), quantreg::rqss(y ~ qss(b), data = d))
    )
  ),
  selection = list(
    rq.fit.lasso = twin(rq.fit.lasso(x, y, lambda = 1)),
    rq.fit.scad = twin(rq.fit.scad(x, y, lambda = 1)),
    rq.fit.conquer = job(rq.fit.conquer(x, y, 0.7), conquer = conquer::conquer(slopes, y, 0.7)),
    expectile_reg = job(expectile_reg(model, 0.9, d), lm = lm(model, d), steps = methods[1:2]),
    "expectile_reg, matrix" = job(expectile_reg(slopes, y, 0.9), lm.fit = lm.fit(x, y)),
    rq_path = job(rq_path(model, 0.5, d, nlambda = 20)),
    "rq_path, matrix" = job(rq_path(slopes, y, nlambda = 20),
      hqreg = hqreg::hqreg(slopes, y, "quantile", nlambda = 20),
      steps = alist(predict = predict(fit, slopes), plot = plot(fit))
    ),
    rq_cv = job(rq_cv(slopes, y, nlambda = 20, nfolds = 5),
      hqreg = capture.output(
        hqreg::cv.hqreg(slopes, y, method = "quantile", nlambda = 20, nfolds = 5)
      )
    ),
    rq_subset = job(rq_subset(model, 0.5, d, size = 2), steps = methods[1:2]),
    rq_effect = job(rq_effect(slopes, y, targets = "a"), steps = methods[-2L])
  ),
  censored = list(
    Portnoy = twin(crq(lifetime, data = d, method = "Portnoy"),
      steps = alist(predict = predict(fit, d[1:100, ]), summary = summary(fit, R = 20)),
      peers_to = 100
    ),
    PengHuang = twin(crq(lifetime, data = d, method = "PengHuang"), peers_to = 100),
    Powell = job(crq(Curv(pmax(y, 0), 0) ~ a + b, 0.5, d),
      steps = alist(predict = predict(fit, d), summary = summary(fit, R = 20))
    ),
    crq.fit.pow = twin(crq.fit.pow(x, pmax(y, 0), numeric(n)), peers_to = 100),
    nlrq = twin(nlrq(curve ~ k * exp(r * b), d, list(k = 1, r = 0.5)), steps = methods)
  ),
  others = list(
    dynrq = twin(dynrq(series ~ L(series, 1:2), method = "fn"), steps = methods[-2L]),
    rq_counts = job(rq_counts(count ~ a + b, data = d), steps = methods),
    rq_binary = job(rq_binary(y > 1 ~ a + b, data = d),
      steps = alist(predict = predict(fit, d), summary = summary(fit, R = 20))
    ),
    rq_iv = job(rq_iv(y ~ a | treat ~ c, data = d), steps = methods),
    rq_contour = job(rq_contour(cbind(y, u) ~ 1, data = d), steps = methods[-2L]),
    Hill = job(Hill(size ~ b, 0.9, d), steps = methods),
    Hill.fit = twin(Hill.fit(x, size, 0.9)),
    Pickands.fit = twin(Pickands.fit(x, size, 0.9, 2))
  )
)

# A function that evaluates a call on the rows that are in the workspace, where some peers look.
on_rows <- function(call, fit = NULL) {
  force(fit)
  function() eval(call, list(fit = fit), globalenv())
}

# `spent` has the seconds per row of each step at the size before.
time_job <- function(name, job, n, spent) {
  if (isTRUE(spent["fit"] * n > longest)) n <- n / 10
  list2env(rows_of(n), globalenv())
  own <- timed(on_rows(job$ours))
  peer <- fastest(if (n <= job$peers_to) lapply(job$peers, on_rows))
  steps <- lapply(names(job$steps), function(step) {
    if (isTRUE(spent[step] * n > longest)) {
      return(NULL)
    }
    call <- job$steps[[step]]
    theirs <- if (!is.na(peer$name)) setNames(list(on_rows(call, peer$value)), peer$name)
    ours <- timed(on_rows(call, own$value))
    cbind(step = step, result_row(name, n, ours, fastest(theirs)))
  })
  do.call(rbind, c(list(cbind(step = "fit", result_row(name, n, own, peer))), steps))
}

survey_job <- function(name, job) {
  spent <- c(fit = NA)
  results <- NULL
  for (n in sizes) {
    found <- time_job(name, job, n, if (n > 1e4) spent else c(fit = NA))
    per_row <- setNames(found$tauline_ms / 1e3 / found$n, found$step)
    found$growth <- signif(per_row / spent[found$step], 2)
    spent <- per_row
    results <- rbind(results, found)
  }
  results[order(results$step), c(2L, 1L, 3:8)]
}

# Single fits -------------------------------------------------------------------------------------

# `excess` is our loss over the fastest peer's, less one.
race_fit <- function(name, x, y, tau) {
  n <- nrow(x)
  p <- ncol(x)
  fitters <- c(if (n <= 5000 && p <= 20) "br", if (n <= 3e4) "fnb", if (n > 500 * p) "pfn")
  peer <- fastest(sapply(fitters, function(method) {
    fitter <- getExportedValue("quantreg", paste0("rq.fit.", method))
    function() fitter(x, y, tau)
  }))
  own <- timed(function() rq.fit(x, y, tau))
  loss <- function(run) pinball_loss(y, drop(x %*% run$value$coefficients), tau)
  excess <- if (is.na(peer$name)) NA else loss(own) / loss(peer) - 1
  stopifnot(is.na(excess) || excess < 1e-9)
  cbind(result_row(name, n, own, peer), p, tau, excess = signif(excess, 2))
}

real_models <- list(
  "AER::Affairs" = affairs ~ .,
  "AER::CollegeDistance" = score ~ .,
  "AER::CreditCard" = expenditure ~ . - share - card,
  "AER::Guns" = log(violent) ~ .,
  "AER::HealthInsurance" = age ~ .,
  "AER::HousePrices" = price ~ .,
  "AER::Journals" = log(subs) ~ log(price / citations) + pages + society,
  "AER::PSID7682" = log(wage) ~ . - id,
  "AER::TeachingRatings" = eval ~ . - prof,
  "MASS::Sitka89" = size ~ Time * treat,
  "MASS::nlschools" = lang ~ IQ + GS + SES + COMB,
  "survival::nwtco" = edrel ~ . - seqno,
  "survival::rotterdam" = pgr ~ . - pid,
  "mlbench::PimaIndiansDiabetes" = insulin ~ .,
  "mlbench::Sonar" = V1 ~ .,
  "mlbench::Vehicle" = Comp ~ .,
  "mlbench::DNA" = as.integer(Class) ~ .
)

race_real <- function(name) {
  where <- strsplit(name, "::")[[1L]]
  found <- new.env()
  suppressWarnings(utils::data(list = where[2L], package = where[1L], envir = found))
  d <- found[[where[2L]]]
  if (is.null(d)) d <- getExportedValue(where[1L], where[2L])
  formula <- real_models[[name]]
  frame <- model.frame(formula, d)
  x <- model.matrix(terms(frame), frame)
  matrices <- lapply(c(0.5, 0.9), race_fit, name = name, x = x, y = model.response(frame))
  method <- sub("fnb", "fn", matrices[[1L]]$peer)
  peer <- fastest(setNames(list(function() quantreg::rq(formula, 0.5, d, method = method)), method))
  own <- timed(function() rq(formula, 0.5, d))
  whole <- result_row(paste0(name, ", formula"), nrow(x), own, peer)
  do.call(rbind, c(matrices, list(cbind(whole, p = ncol(x), tau = 0.5, excess = NA))))
}

columns <- list(
  skewed = function(n, p) matrix(rlnorm(n * p, sdlog = 2), n),
  correlated = function(n, p) rnorm(n) + matrix(rnorm(n * p, sd = 0.03), n),
  rare = function(n, p) matrix(rbinom(n * p, 1, 0.02), n)
)
shapes <- list(c(100, 2), c(1e4, 2), c(1e6, 2), c(1e4, 20), c(1e5, 20), c(1000, 300), c(1e4, 300))

race_designs <- function(kind) {
  do.call(rbind, lapply(shapes, function(shape) {
    set.seed(1)
    x <- cbind(1, columns[[kind]](shape[1L], shape[2L] - 1))
    race_fit(kind, x, rowSums(x) + (1 + abs(x[, 2L])) * rt(shape[1L], 3), 0.7)
  }))
}

# Sections ----------------------------------------------------------------------------------------

sections <- commandArgs(TRUE)
if (length(sections) == 0L) sections <- c(names(estimators), "real", "designs")
for (section in sections) {
  results <- switch(section,
    real = lapply(names(real_models), race_real),
    designs = lapply(names(columns), race_designs),
    Map(survey_job, names(estimators[[section]]), estimators[[section]])
  )
  report(paste0("survey-", section), do.call(rbind, unname(results)))
}
