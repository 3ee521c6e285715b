# The packages that make tables of coefficients must show what summary() and confint() do.

d <- transform(toy(300), id = rep(1:30, 10))
one <- rq(y ~ x + g, 0.3, d)
many <- rq(y ~ x + g, c(0.3, 0.7), d)
clustered <- rq(y ~ x + g, 0.3, d, cluster = ~id)
errors_of <- function(fit, ...) unname(sqrt(diag(vcov(fit, ...))))
tests_of <- function(fit, ...) generics::tidy(fit, conf.int = TRUE, ...)

# Their intervals come from clusters, an inverted test, percentiles, and a fit that only estimates.
kinds <- list(
  clustered, rq_iv(mpg ~ hp | wt ~ disp, c(0.3, 0.6), mtcars), rq(round(y) ~ g, 0.5, d),
  expectile_reg(y ~ x, c(0.3, 0.7), d, lag = 2), rq_effect(y ~ x + z, 0.4, d, targets = 1)
)

test_that("lmtest has the tests of summary() and the intervals of confint()", {
  skip_if_not_installed("lmtest")
  skip_if_not_installed("generics")
  for (fit in kinds) {
    expect_equal(unname(lmtest::coeftest(fit)[, 4]), tests_of(fit)$p.value)
    expect_equal(lmtest::coefci(fit, level = 0.8), confint(fit, level = 0.8))
    expect_equal(confint(lmtest::coeftest(fit)), confint(fit))
  }
  expect_equal(lmtest::coefci(one, "x", se = "rank"), confint(one, "x", se = "rank"))
  normal <- lmtest::coeftest(one, df = Inf)
  expect_equal(normal[, "Pr(>|z|)"], 2 * pnorm(-abs(normal[, "z value"])))
})

test_that("parameters has them too", {
  skip_if_not_installed("parameters")
  skip_if_not_installed("generics")
  for (fit in kinds) {
    table <- expect_silent(parameters::model_parameters(fit))
    expected <- tests_of(fit)[c("estimate", "std.error", "conf.low", "p.value")]
    expect_equal(c(table[c("Coefficient", "SE", "CI_low", "p")]), c(expected), ignore_attr = TRUE)
    expect_equal(parameters::ci(fit, 0.8)$CI_high, unname(confint(fit, level = 0.8)[, 2]))
    expect_equal(parameters::p_value(fit)$p, expected$p.value)
    expect_equal(insight::get_parameters(fit)$Estimate, expected$estimate)
    expect_equal(insight::get_varcov(fit), vcov(fit), ignore_attr = "errors")
  }
})

test_that("parameters and performance honour their arguments", {
  skip_if_not_installed("parameters")
  skip_if_not_installed("performance")
  table <- function(...) parameters::model_parameters(...)
  expect_equal(table(many, p_adjust = "holm")$p, p.adjust(table(many)$p, "holm"))
  expect_equal(table(many, keep = "^x$")$Coefficient, unname(coef(many)["x", ]))
  expect_equal(table(many, se = "nid")$SE, errors_of(many, se = "nid"))
  expect_equal(table(one, vcov = "CL", vcov_args = list(cluster = ~id))$p, table(clustered)$p)
  expect_error(table(one, vcov = "HC3"), "already allows")
  drawn <- withr::with_seed(1, table(clustered, bootstrap = TRUE, iterations = 40))
  expect_equal(drawn$SE, withr::with_seed(1, errors_of(clustered, se = "boot", R = 40)))
  expect_equal(drawn$t, drawn$Coefficient / drawn$SE)
  expect_equal(dim(parameters::bootstrap_model(many, 20)), c(20, 8))
  scale <- sd(ChickWeight$Time) / sd(ChickWeight$weight)
  chicks <- rq(weight ~ Time, 0.45, ChickWeight, cluster = ~Chick)
  for (method in c("refit", "basic")) {
    expect_equal(table(chicks, standardize = method)$SE[2], scale * errors_of(chicks)[2])
  }
  expect_error(table(many, standardize = "basic"), "\"refit\" for a fit at several levels")
  expect_error(table(one, standardize = "basic", se = "rank"), "lacks a standard error")
  expect_error(table(one, se = "rank", ci = c(0.8, 0.95)), "one interval")
  expect_error(parameters::ci(one, se = "rank", alpha = 0.2), "one interval")
  expect_named(performance::model_performance(one, metrics = "BIC"), c("nobs", "BIC"))
  expect_equal(performance::model_performance(many)$`AIC (tau = 0.7)`, AIC(many)[[2]])
  expect_equal(unname(performance::r2(one)), summary(one)$pseudo_r2)
  expect_error(performance::model_performance(one, metrics = "RMSE"), "`metrics`")
})

test_that("mice pools each level by Rubin's rules", {
  skip_if_not_installed("mice")
  holed <- transform(d[c("y", "x", "id")], x = replace(x, 1:30, NA))
  imputed <- mice::mice(holed, m = 3, maxit = 1, seed = 1, printFlag = FALSE)
  fits <- with(imputed, rq(y ~ x, c(0.25, 0.75)))
  pooled <- expect_silent(mice::pool(fits))$pooled
  b <- sapply(fits$analyses, coef)
  expect_equal(as.character(pooled$term), rownames(vcov(fits$analyses[[1]])))
  expect_equal(pooled$estimate, rowMeans(b))
  expect_equal(pooled$t, rowMeans(sapply(fits$analyses, errors_of)^2) + 4 / 3 * apply(b, 1, var))
  expect_equal(mice::pool(with(imputed, rq(y ~ x, cluster = id)))$pooled$dfcom, c(29, 29))
  rounded <- expect_silent(mice::pool(with(imputed, rq(round(4 * y) ~ x, 0.3))))
  expect_false(anyNA(rounded$pooled$t))
  said <- capture_warnings(tied <- mice::pool(with(imputed, rq(pmax(y, 2) ~ x, 0.3))))
  expect_match(said, "No Wald interval", all = FALSE)
  expect_true(all(is.na(tied$pooled$t)))
})

test_that("texreg has a column for each level, with its facts", {
  skip_if_not_installed("texreg")
  expect_equal(texreg::extract(one, se = "nid")@se, errors_of(one, se = "nid"))
  shown <- texreg::screenreg(list(lm(y ~ x, d), clustered, many))
  for (text in c("tau = 0.3 +tau = 0.7", "Pseudo R", "30 clusters[)] +29", "obs. +300 +300")) {
    expect_match(shown, text)
  }
  expect_equal(texreg::extract(kinds[[2]])[[2]]@ci.low, unname(confint(kinds[[2]])[4:6, 1]))
  expect_equal(texreg::extract(kinds[[5]])@coef, unname(coef(kinds[[5]])))
  expect_false("package:quantreg" %in% search())
})

test_that("modelsummary shows the errors that it names, also beside least squares", {
  skip_if_not_installed("modelsummary")
  shown <- function(...) unlist(modelsummary::modelsummary(..., output = "data.frame"))
  has <- function(text, ...) expect_equal(setdiff(text, shown(...)), character())
  under <- function(errors) sprintf("(%.3f)", errors)
  has(c(under(errors_of(one)), "300", sprintf("%.3f", summary(one)$pseudo_r2)), one)
  has(c(under(errors_of(one, se = "nid")), summary(one, "nid")$label), one, se = "nid")
  has(c(under(errors_of(clustered)), summary(clustered)$label), clustered)
  has(under(2 * errors_of(one)), one, vcov = 4 * vcov(one))
  has(under(errors_of(many)), many, shape = term ~ tau)
  r2 <- sprintf("%.3f", sapply(summary(many), `[[`, "pseudo_r2"))
  has(c(under(errors_of(many)), r2), list(lm(y ~ x, d), many), shape = term ~ model + group)
  between <- function(bounds) sprintf("[%.3f, %.3f]", bounds[, 1], bounds[, 2])
  has(between(confint(clustered)), one, vcov = ~id, statistic = "conf.int")
  iv <- rq_iv(y ~ g | x ~ w, 0.6, transform(d, w = x + z))
  has(between(confint(iv)), iv, statistic = "conf.int")
  has(between(confint(iv, cluster = ~id)), iv, vcov = ~id, statistic = "conf.int")
})

test_that("gtsummary shows the intervals", {
  skip_if_not_installed("gtsummary")
  skip_if_not_installed("broom.helpers")
  body <- gtsummary::tbl_regression(clustered, conf.level = 0.9)$table_body
  expect_equal(body$conf.low[1], confint(clustered, "x", 0.9)[1], ignore_attr = TRUE)
})

test_that("every estimate has its facts", {
  skip_if_not_installed("generics")
  rows <- catalogue_data()
  for (name in Filter(can_run, names(model_calls))) {
    fit <- fit_on(model_calls[[name]], rows)
    if (!inherits(fit, "tauline_estimate")) next
    expect_true(all(generics::glance(fit)$df.residual <= residual_df(fit)), label = name)
  }
})
