# What bench/survey.R times: the rows, and a table of jobs on them.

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
  x <- cbind(one = 1, slopes)
  c(d, list(
    d = d, n = n, x = x, slopes = slopes, sparse = SparseM::as.matrix.csr(x), series = ts(d$y),
    time = pmin(d$y, d$limit), event = d$y < d$limit
  ))
}

model <- y ~ a + b + c
lifetime <- survival::Surv(time, event) ~ a + b
quartiles <- 1:3 / 4
floors <- SparseM::as.matrix.csr(diag(4))

# A step is a call on `fit`, or a pair of them: ours, and the peer's.
methods <- alist(summary = summary(fit), predict = predict(fit, d), plot = plot(fit))
resampled <- c(methods[2L], alist(summary = summary(fit, R = 20)))
few_rows <- alist(predict = predict(fit, d[1:10, ]))
on_matrix <- alist(predict = predict(fit, slopes), plot = plot(fit))
# The peers' plots of a fit draw no bands and no legend.
bare_plot <- function(...) {
  list("plot, like for like" = c(as.call(c(quote(plot), quote(fit), ...)), quote(plot(fit))))
}

# `ours` and the peers in `...` are calls on the rows. Each of `steps` is then timed on our fit and
# on the fastest peer's. Peers whose time grows faster than the rows stop at `peers_to` rows.
job <- function(ours, ..., steps = list(), peers_to = Inf) {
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

# lm() solves an easier problem than an expectile. This is the same one, as base R would solve it.
reweighted_lm <- function(fit_with, tau) {
  weights <- rep(0.5, n)
  repeat {
    fit <- fit_with(weights)
    before <- weights
    weights <- abs(tau - (c(fit$residuals, use.names = FALSE) < 0))
    if (identical(weights, before)) {
      return(fit)
    }
  }
}

quietly <- function(code) {
  capture.output(invisible(code))
  code
}

estimators <- list(
  linear = list(
    rq = job(rq(model, 0.7, d),
      br = quantreg::rq(model, 0.7, d), fn = quantreg::rq(model, 0.7, d, method = "fn"),
      steps = c(methods, alist("summary, nid" = summary(fit, se = "nid")))
    ),
    "rq, beside lm" = job(rq(model, 0.7, d), lm = lm(model, d)),
    "rq, 3 levels" = job(rq(model, quartiles, d),
      br = quantreg::rq(model, quartiles, d),
      fn = quantreg::rq(model, quartiles, d, method = "fn"),
      steps = c(
        methods, bare_plot(bands = FALSE, legend = FALSE),
        alist("plot of summary" = plot(summary(fit)), anova = anova(fit))
      ),
      peers_to = 1e4
    ),
    "rq, process" = twin(rq(model, -1, d),
      steps = c(few_rows, methods[3L], bare_plot(bands = FALSE, ols = FALSE, legend = FALSE)),
      peers_to = 100
    ),
    rq.fit = job(rq.fit(x, y, 0.7),
      br = quantreg::rq.fit.br(x, y, 0.7), pfn = quantreg::rq.fit.pfn(x, y, 0.7)
    ),
    rq.wfit = twin(rq.wfit(x, y, 0.7, b, method = "fn")),
    rq.fit.br = twin(rq.fit.br(x, y, 0.7), peers_to = 1e4),
    rq.fit.fnb = twin(rq.fit.fnb(x, y, 0.7)),
    rq.fit.pfn = twin(rq.fit.pfn(x, y, 0.7)),
    # quantreg's own rq.fit.pfnb() is slower than this peer here, and can crash R.
    rq.fit.pfnb = job(rq.fit.pfnb(x, y, quartiles), qfnb = quantreg::rq.fit.qfnb(x, y, quartiles)),
    rq.fit.qfnb = twin(rq.fit.qfnb(x, y, quartiles)),
    rq.fit.ppro = twin(rq.fit.ppro(x, y, quartiles)),
    rqs.fit = twin(rqs.fit(x, cbind(y, u, curve)), peers_to = 1e4),
    boot.rq = twin(boot.rq(x, y, R = 20), peers_to = 1e4),
    lprq = twin(lprq(a, y, h = 0.5, m = 10), peers_to = 1e4),
    lm.fit.recursive = twin(lm.fit.recursive(slopes, y)),
    sample_quantile = job(sample_quantile(y, 1:9 / 10),
      collapse = collapse::fquantile(y, 1:9 / 10), stats = quantile(y, 1:9 / 10)
    ),
    sample_expectile = job(sample_expectile(y, 0.9)),
    kuantile = twin(kuantile(y, 1:9 / 10)),
    q489 = twin(q489(y, 0.7)),
    akj = twin(akj(y, -2:2), peers_to = 1e4)
  ),
  structured = list(
    "rq, effects" = job(rq(y ~ a + b | id, 0.7, d),
      sfn = quantreg::rq(y ~ a + b + id, 0.7, d, method = "sfn"), steps = methods, peers_to = 1e4
    ),
    "rq, noncrossing" = job(rq(model, quartiles, d, noncrossing = TRUE), steps = methods),
    "rq, constrained" = twin(rq(model, 0.5, d, method = "fnc", R = diag(4), r = rep(0.1, 4)),
      steps = methods
    ),
    rq.fit.fnc = twin(rq.fit.fnc(x, y, diag(4), rep(0.1, 4))),
    rq.fit.sfn = twin(rq.fit.sfn(sparse, y)),
    rq.fit.sfnc = twin(rq.fit.sfnc(sparse, y, floors, rep(0.1, 4))),
    # Without a constraint, quantreg's can crash R.
    rq.fit.hogg = twin(rq.fit.hogg(slopes, y, R = diag(6)[4L, , drop = FALSE], r = 0)),
    qrisk = twin(qrisk(slopes, mu = 0.5)),
    srisk = twin(srisk(slopes, mu = 0.5)),
    rq_composite = job(rq_composite(model, quartiles, d), steps = methods),
    rq_panel = job(rq_panel(y ~ a + b | id, data = d), steps = c(resampled, methods[3L])),
    rqss = job(rqss(y ~ qss(b, lambda = 1) + a, data = d),
      quantreg = with(list(qss = quantreg::qss), quantreg::rqss(y ~ qss(b) + a, data = d)),
      steps = c(methods, bare_plot(rug = FALSE)), peers_to = 100
    ),
    "rqss, fit alone" = job(rqss(y ~ qss(b, lambda = 1), data = d),
      quantreg = with(list(qss = quantreg::qss), quantreg::rqss(y ~ qss(b), data = d)),
      peers_to = 1e4
    )
  ),
  selection = list(
    rq.fit.lasso = twin(rq.fit.lasso(x, y, lambda = 1)),
    rq.fit.scad = twin(rq.fit.scad(x, y, lambda = 1)),
    "rq, lasso" = twin(rq(model, 0.5, d, method = "lasso", lambda = 1), steps = resampled),
    rq.fit.conquer = job(rq.fit.conquer(x, y, 0.7), conquer = conquer::conquer(slopes, y, 0.7)),
    "rq, conquer" = twin(rq(model, 0.7, d, method = "conquer", kernel = "Gaussian"),
      steps = c(methods[2L], alist(summary = summary(fit, B = 20))), peers_to = 1e4
    ),
    expectile_reg = job(expectile_reg(model, 0.9, d), lm = lm(model, d), steps = methods),
    "expectile_reg, like for like" = job(expectile_reg(model, 0.9, d),
      lm = reweighted_lm(function(w) lm(y ~ a + b + c, d, weights = w), 0.9),
      steps = list(summary = alist(summary(fit), sandwich::sandwich(fit)))
    ),
    "expectile_reg, matrix" = job(expectile_reg(slopes, y, 0.9), lm.fit = lm.fit(x, y)),
    "expectile_reg, matrix, like for like" = job(expectile_reg(slopes, y, 0.9),
      lm.wfit = reweighted_lm(function(w) lm.wfit(x, y, w), 0.9)
    ),
    rq_path = job(rq_path(model, 0.5, d, nlambda = 20),
      steps = c(methods[2L], alist(rq_choose = rq_choose(fit)))
    ),
    "rq_path, matrix" = job(rq_path(slopes, y, nlambda = 20),
      hqreg = hqreg::hqreg(slopes, y, "quantile", nlambda = 20),
      steps = c(on_matrix, bare_plot(legend = FALSE))
    ),
    rq_cv = job(rq_cv(model, 0.5, d, nlambda = 20, nfolds = 5), steps = methods[2L]),
    "rq_cv, matrix" = job(rq_cv(slopes, y, nlambda = 20, nfolds = 5),
      hqreg = quietly(hqreg::cv.hqreg(slopes, y, method = "quantile", nlambda = 20, nfolds = 5)),
      steps = on_matrix
    ),
    rq_subset = job(rq_subset(model, 0.5, d, size = 2), steps = methods[-1L]),
    "rq_subset, matrix" = job(rq_subset(slopes, y, size = 2), steps = on_matrix[1L]),
    rq_effect = job(rq_effect(model, 0.5, d, targets = "a")),
    "rq_effect, matrix" = job(rq_effect(slopes, y, targets = "a"), steps = methods[-2L])
  ),
  censored = list(
    Portnoy = twin(crq(lifetime, data = d, method = "Portnoy"),
      steps = c(few_rows, resampled[2L], methods[3L]), peers_to = 100
    ),
    PengHuang = twin(crq(lifetime, data = d, method = "PengHuang"),
      steps = c(few_rows, resampled[2L]), peers_to = 100
    ),
    crq.fit.por = twin(crq.fit.por(x, time, event), peers_to = 1e4),
    crq.fit.pen = twin(crq.fit.pen(x, time, event), peers_to = 100),
    Powell = job(crq(Curv(pmax(y, 0), 0) ~ a + b, 0.5, d), steps = resampled),
    crq.fit.pow = twin(crq.fit.pow(x, pmax(y, 0), numeric(n)), peers_to = 100),
    nlrq = twin(nlrq(curve ~ k * exp(r * b), d, list(k = 1, r = 0.5)), steps = methods)
  ),
  others = list(
    dynrq = twin(dynrq(series ~ L(series, 1:2), method = "fn"),
      steps = methods[-2L], peers_to = 1e4
    ),
    rq_counts = job(rq_counts(count ~ a + b, data = d), steps = methods),
    rq_binary = job(rq_binary(y > 1 ~ a + b, data = d), steps = resampled),
    rq_iv = job(rq_iv(y ~ a | treat ~ c, data = d), steps = methods),
    rq_contour = job(rq_contour(cbind(y, u) ~ 1, data = d), steps = c(methods[-2L], few_rows)),
    Hill = job(Hill(size ~ b, 0.9, d), steps = c(resampled, methods[3L])),
    Pickands = job(Pickands(size ~ b, 0.9, d), steps = resampled),
    Hill.fit = twin(Hill.fit(x, size, 0.9), peers_to = 1e4),
    Pickands.fit = twin(Pickands.fit(x, size, 0.9, 2), peers_to = 1e4)
  )
)
