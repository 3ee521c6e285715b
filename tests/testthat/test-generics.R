# Every generic that users try, on every estimator in helper-estimators.R: it gives an answer that
# agrees with the others, or refuses in the package's words.

for (package in c("generics", "ggplot2", "knitr")) skip_if_not_installed(package)
d <- catalogue_data()
calls <- c(
  model_calls[Filter(can_run, names(model_calls))], distribution_calls, series_calls,
  alist(groups = rq_by(y ~ x, c(0.3, 0.6), d, by = ~g))
)
# Their errors come from hundreds of refits, by the same code as their siblings'.
calls[c("lassos", "scad", "scads", "conquers", "powells")] <- NULL
printed <- function(x) utils::capture.output(print(x))

methods <- alist(
  print = printed(fit), coef = coef(fit), summary = summary(fit), vcov = vcov(fit),
  confint = confint(fit), predict = predict(fit, d[1:4, ]), own = predict(fit),
  fitted = fitted(fit), residuals = residuals(fit), anova = printed(anova(fit)),
  itself = anova(fit, fit), tidy = generics::tidy(fit), glance = generics::glance(fit),
  augment = generics::augment(fit, data = d), plot = list(plot(fit)),
  autoplot = ggplot2::autoplot(fit), update = update(fit), nobs = nobs(fit),
  formula = formula(fit), logLik = logLik(fit), AIC = AIC(fit), model.matrix = model.matrix(fit),
  knit_print = utils::capture.output(knitr::knit_print(fit))
)

answers <- function(fit) {
  found <- lapply(methods, function(method) tryCatch(eval(method), tauline_error = identity))
  Filter(function(answer) !inherits(answer, "tauline_error"), found)
}

expect_one_story <- function(fit, found) {
  table <- generics::tidy(fit, conf.int = TRUE)
  shown <- generics::tidy(found$summary, conf.int = TRUE)
  linear <- table$term %in% shown$term # a summary leaves out the coefficients of splines
  expect_equal(as.list(shown), lapply(table, `[`, linear))
  expect_equal(cbind(table$conf.low, table$conf.high), unname(found$confint))
  expect_identical(table$p.value < 0.05, table$conf.low > 0 | table$conf.high < 0)
  # The covariance of a short panel has the squared bias in it.
  bias <- table$estimate - table$statistic * table$std.error
  expect_equal(unname(diag(found$vcov)), table$std.error^2 + bias^2)
  expect_s3_class(knitr::knit_print(found$summary), "knit_asis")
}

for (name in names(calls)) {
  test_that(paste("the generics answer or refuse for", name), {
    withr::local_pdf(NULL)
    fit <- fit_on(calls[[name]], d)
    found <- expect_silent(answers(fit))
    has_errors <- inherits(fit, "tauline_estimate") && name != "process"
    needed <- c(
      "print", "tidy", "plot", "autoplot", "knit_print",
      if (has_errors) c("coef", "summary", "vcov", "confint", "glance", "update", "nobs"),
      if (name %in% names(model_calls)) "predict"
    )
    expect_equal(setdiff(needed, names(found)), character())
    expect_equal(names(found)[lengths(found) == 0], character())
    expect_false(any(grepl("Length +Class +Mode", printed(found$summary))))
    if (has_errors) expect_one_story(fit, found)
    # A chosen step keeps the call of its whole path.
    if (!is.null(found$update) && name != "chosen") expect_equal(coef(found$update), found$coef)
    if (!is.null(found[["fitted"]])) expect_equal(numbers_in(found$own), numbers_in(found$fitted))
    if (!is.null(found[["logLik"]])) expect_true(all(found$AIC > -2 * found$logLik))
    if (!is.null(found$augment[[".fitted"]])) {
      expect_equal(sort(found$augment$.fitted), sort(numbers_in(found$own)))
    }
  })
}
