# Packages that form their own Wald intervals must agree with summary(), or give no number.

set.seed(1)
d <- transform(toy(300), id = rep(1:60, 5), w = scale(x)[, 1] + 2.5 * rnorm(300))
panel <- rq(y ~ x + g | id, 0.7, d)
p_of <- function(fit, term) coef(summary(fit))[[term, 4]]
refusal <- "No Wald interval or test for .*`x`"

# The interval of `x` is an inverted test, of percentiles, and withheld.
others <- list(
  iv = rq_iv(y ~ g | x ~ w, 0.6, d), tied = rq(pmax(y, 2) ~ x + g, 0.3, d),
  thin = rq(y ~ x + g, 0.001, d)
)

test_that("anova() tests one coefficient as summary() does", {
  for (fit in others[1:2]) expect_equal(anova(fit)$table["x", "pvalue"], p_of(fit, "x"))
  fit <- rq(pmax(y, 2) ~ x + g, c(0.3, 0.9), d)
  found <- anova(fit, update(fit, . ~ g), joint = FALSE)$table
  expect_equal(found$pvalue, unname(coef(summary(fit))["x", 4, ]))
})

test_that("emmeans has no errors for what involves such a coefficient", {
  skip_if_not_installed("emmeans")
  for (fit in others) {
    expect_warning(trend <- emmeans::emtrends(fit, ~1, "x"), refusal)
    expect_true(is.na(summary(trend)$SE))
    expect_equal(summary(trend)$x.trend, coef(fit)[["x"]])
  }
  means <- suppressWarnings(emmeans::emmeans(others$iv, "g"))
  expect_equal(summary(pairs(means), adjust = "none")$p.value[1], p_of(others$iv, "gb"))
  logged <- update(others$iv, log(y + 9) ~ .)
  means <- summary(emmeans::emmeans(logged, "g", robust = FALSE), type = "response")
  at <- data.frame(x = mean(d$x), g = means$g)
  expect_equal(log(means$response + 9), unname(predict(logged, at)))
  wald <- summary(emmeans::emtrends(others$iv, ~1, "x", robust = FALSE))
  expect_equal(wald$upper.CL, confint(others$iv, "x", robust = FALSE)[[2]])
  mixed <- rq(pmax(y, 2) ~ x + g, c(0.3, 0.9), d)
  expect_false(anyNA(summary(expect_silent(emmeans::emmeans(mixed, "g", tau = 0.9)))$SE))
})

test_that("car refuses those hypotheses, and tests the others as summary() does", {
  skip_if_not_installed("car")
  for (fit in others) {
    expect_error(car::linearHypothesis(fit, "x = 1"), refusal)
    expect_error(car::deltaMethod(fit, "x / gb"), refusal)
    expect_warning(table <- car::Anova(fit), refusal)
    expect_true(is.na(table["x", 3]))
  }
  for (fit in list(others$iv, panel)) {
    expect_equal(car::linearHypothesis(fit, "gb", test = "F")[2, "Pr(>F)"], p_of(fit, "gb"))
    expect_equal(car::deltaMethod(fit, "2 * gb")$SE, 2 * coef(summary(fit))[["gb", 2]])
  }
  given <- car::linearHypothesis(others$iv, "x", vcov. = vcov(others$iv))
  expect_equal(given$Chisq[2], coef(summary(others$iv))[["x", 3]]^2)
})

test_that("strong instruments and ties beside the fit leave Wald tests alone", {
  skip_if_not_installed("car")
  strong <- rq_iv(y ~ g | x ~ w, 0.6, transform(d, w = x + w / 50))
  for (fit in list(strong, rq(mag ~ x, 0.1, transform(quakes, x = depth)))) {
    expect_false(is.null(summary(fit)$inversion))
    expect_equal(car::deltaMethod(fit, "2 * x")$SE, 2 * coef(summary(fit))[["x", 2]])
  }
})

test_that("multcomp and waldtest() refuse as car does", {
  skip_if_not_installed("multcomp")
  for (fit in others) expect_error(multcomp::glht(fit, "x = 0"), refusal)
  for (fit in list(others$iv, panel)) {
    expect_equal(summary(multcomp::glht(fit, "gb = 0"))$test$pvalues[[1]], p_of(fit, "gb"))
  }
  skip_if_not_installed("lmtest")
  expect_error(lmtest::waldtest(others$tied, . ~ . - x), refusal)
  own <- d
  fit <- rq(y ~ x + g, 0.3, own, cluster = ~id)
  expect_equal(lmtest::waldtest(fit, . ~ . - x)[2, "Pr(>F)"], p_of(fit, "x"))
})

test_that("waldtest() takes the errors asked for, and needs only those that it tests", {
  skip_if_not_installed("lmtest")
  own <- transform(d, lone = seq_along(x) == 1)
  fit <- rq(y ~ x + g, 0.3, own)
  p <- p_of(update(fit, cluster = ~id), "x")
  expect_equal(lmtest::waldtest(fit, "x", vcov = ~id)[2, "Pr(>F)"], p)
  expect_equal(lmtest::waldtest(update(fit, . ~ g), fit, cluster = ~id)[2, "Pr(>F)"], p)
  found <- lmtest::waldtest(fit, "g", "x", se = "nid", test = "F")
  nid <- function(fit) vcov(fit, se = "nid")
  slope <- update(fit, . ~ x)
  none <- update(fit, . ~ 1)
  expect_equal(found, lmtest::waldtest.default(fit, slope, none, vcov = nid, test = "F"))
  fit <- update(fit, . ~ . + lone)
  expect_equal(lmtest::waldtest(fit, "x", test = "F")[2, "Pr(>F)"], p_of(fit, "x"))
  expect_error(lmtest::waldtest(fit, "lone"), "No Wald interval")
})

test_that("a given covariance is matched by name, and what it overrules is reported", {
  skip_if_not_installed("lmtest")
  fit <- rq(y ~ x + g, 0.3, d)
  v <- vcov(fit)
  expect_equal(lmtest::coeftest(fit, v[4:1, 4:1])[, 2], sqrt(diag(v)))
  expect_warning(lmtest::coeftest(fit, v, cluster = ~id), "`cluster` has no effect")
  expect_warning(lmtest::coeftest(fit, "nid", se = "ker"), "`se` has no effect")
  expect_silent(lmtest::coeftest(fit, vcov, cluster = ~id))
})

test_that("glht() needs no hypotheses, and says when they are for one level", {
  skip_if_not_installed("multcomp")
  fit <- rq(y ~ x + g, 0.3, d)
  expect_equal(vcov(multcomp::glht(fit)), vcov(fit))
  expect_error(multcomp::glht(update(fit, tau = 1:2 / 3), multcomp::mcp(g = "Tukey")), "one level")
})

test_that("sandwich is told where the robust errors are", {
  skip_if_not_installed("sandwich")
  expect_error(sandwich::vcovCL(others$iv, d$id), "robust already")
})

test_that("marginaleffects has no errors then", {
  skip_if_not_installed("marginaleffects")
  for (fit in others) {
    said <- capture_warnings(slope <- marginaleffects::avg_slopes(fit, d, variables = "x"))
    expect_match(said, refusal, all = FALSE)
    expect_equal(slope$estimate, coef(fit)[["x"]], tolerance = 1e-6)
    expect_true(all(is.na(slope$conf.low)))
  }
})
