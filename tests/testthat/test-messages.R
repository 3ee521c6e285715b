# The wording of errors. Each names the argument, the value and the way out.

expect_messages <- function(...) {
  scope <- catalogue_scope(parent = parent.frame())
  scope$fit <- rq(y ~ x + g, 0.4, scope$d)
  lines <- lapply(eval(substitute(alist(...))), function(call) {
    said <- tryCatch(eval(call, scope), tauline_error = conditionMessage)
    c(deparse1(call), strwrap(if (is.character(said)) said else "NO ERROR", 96L, 2L, 2L))
  })
  expect_snapshot_output(writeLines(unlist(lines)))
}

test_that("bad formulas and data", {
  expect_messages(
    rq(), rq("y", data = d), rq(~x, data = d), rq(y ~ 0, data = d), rq(g ~ x, data = d),
    rq(y ~ x, 2, d), rq(y ~ x, "a", d), rq(y ~ x, NA, d), rq(y ~ x, data = 1), rq(y ~ x, d),
    rq(y ~ x, data = d[0, ]), rq(y ~ x, data = transform(d, x = NA)),
    rq(y ~ log(x - min(x)), data = d), rq(y ~ g, data = d, subset = g == "a"),
    rq(y ~ x, data = d, subset = list(1)), rq(y ~ x, data = d, weights = -w),
    rq(y ~ x, data = d, weights = 1:3), rq(y ~ x, data = d, na.action = 1),
    rq(y ~ x, data = d, method = "simplex"), rq(y ~ x, data = d, wieghts = w),
    rq(y ~ x + (x | id), data = d), rq(y ~ x || id, data = d), rq(y ~ lag(x), data = d),
    rq(y ~ x | id, -1, d), rq(y ~ x | id, data = d, noncrossing = TRUE),
    rq(y ~ x, data = d, R = cbind(0, c(1, -1)), r = c(1, 1)),
    rq(y ~ x, data = d, R = diag(3), r = 0)
  )
})

test_that("bad matrices", {
  expect_messages(
    rq.fit(X, y[-1]), rq.fit(letters, y), rq.fit(X, replace(y, 3, NA)), rq.wfit(X, y, 0.5, 0 * w),
    rq.fit.fnb(X, y, rhs = 1), rq.fit.lasso(X, y, lambda = -1), sample_quantile(letters),
    sample_quantile(y, 2), rq_path(X[, -1], y, nlambda = 0), rq_subset(X[, -1], y, size = 9)
  )
})

test_that("bad requests for errors", {
  expect_messages(
    summary(fit, se = "robust"), summary(fit, cluster = "id"), summary(fit, cluster = 1:7),
    summary(fit, cluster = ~ id + g + z), summary(fit, cluster = rep(1, 120)),
    summary(fit, cluster = replace(d$id, 1, NA)), summary(fit, lag = -1),
    summary(fit, lag = 2, cluster = d$id), summary(fit, se = "iid", cluster = d$id),
    rq(y ~ x, 0.5, d, weights = w, counts = TRUE), summary(fit, se = "boot", R = 1),
    summary(fit, se = "boot", bsmethod = "wild", mofn = 20), vcov(fit, se = "rank"),
    confint(fit, "w"), confint(fit, level = 95), anova(fit, fit), anova(fit, 1),
    anova(fit, rq(y ~ z, 0.4, d)), curve_test(fit)
  )
})

test_that("bad requests of a fit", {
  expect_messages(
    predict(fit, data.frame(x = 1)), predict(fit, data.frame(x = 1, g = "new")),
    predict(fit, data.frame(x = "1", g = "a")), predict(fit, d, interval = "wide"),
    coef(fit, tau = 0.9), fixed_effects(fit), rq_iv(y ~ g | x + w ~ z, 0.5, d),
    rq_counts(y ~ x, 0.5, d), rq_binary(y ~ x, 0.5, d), nlrq(y ~ a * x^b, d, list(a = 1))
  )
})
