# Each package against answers worked from coef() and vcov().

d <- transform(toy(300), id = rep(1:60, 5))
one <- rq(y ~ x + g, 0.3, d)
many <- rq(y ~ x + g, c(0.3, 0.7), d)
errors_of <- function(fit, ...) unname(sqrt(diag(vcov(fit, ...))))
slope_gap <- c(0, -1, 0, 0, 0, 1, 0, 0)
gap_error <- sqrt(drop(slope_gap %*% vcov(many) %*% slope_gap))

test_that("tidy() and glance() have a row for each term and level", {
  skip_if_not_installed("broom")
  tidied <- broom::tidy(many, conf.int = TRUE, conf.level = 0.9)
  expect_s3_class(tidied, "tbl_df")
  expect_equal(tidied$estimate, c(coef(many)))
  expect_equal(tidied$std.error, errors_of(many))
  expect_equal(tidied$tau, rep(c(0.3, 0.7), each = 4))
  expect_equal(tidied$conf.low[1:4], unname(confint(one, level = 0.9)[, 1]))
  expect_equal(broom::tidy(one, se.type = "nid")$std.error, errors_of(one, se = "nid"))
  expect_equal(broom::tidy(one, cluster = ~id)$std.error, errors_of(one, cluster = ~id))
  expect_named(broom::tidy(one, "rank"), c("term", "estimate", "conf.low", "conf.high", "tau"))
  expect_equal(broom::tidy(summary(many)), broom::tidy(many))
  expect_equal(broom::glance(many)$AIC, c(AIC(many)))
  expect_equal(broom::glance(many)[1, ], broom::glance(one))
  expect_equal(nrow(broom::tidy(rq(y ~ x, -1, Bosco))), 10)
})

test_that("augment() lines its columns up with the data", {
  skip_if_not_installed("broom")
  added <- broom::augment(many)
  expect_equal(added$.resid, c(t(resid(many))))
  expect_equal(added$y, added$.fitted + added$.resid)
  expect_equal(added$.tau, rep(c(0.3, 0.7), 300))
  new <- broom::augment(many, newdata = d[1:2, ], interval = "confidence", se_fit = TRUE)
  bounds <- predict(many, d[1:2, ], interval = "confidence")
  expect_equal(new$.upper, c(t(bounds[, "higher", ])))
  expect_equal(new$.resid, added$.resid[1:4])
  expect_length(new$.se.fit, 4)
  expect_named(broom::augment(one, newdata = d[c("x", "g")]), c("x", "g", ".fitted", ".tau"))
  d$x[2] <- NA
  holed <- rq(y ~ x, data = d, na.action = na.exclude)
  expect_equal(broom::augment(holed, data = d)$.fitted, unname(fitted(holed)))
  expect_equal(nrow(broom::augment(holed)), 299)
  expect_equal(broom::augment(rq(mpg ~ wt, data = mtcars))$.rownames, rownames(mtcars))
})

test_that("augment() finds the rows of sorted data, or refuses them", {
  sorted <- d[order(d$x), ]
  expect_equal(augment.tauline_fit(one, sorted)$.fitted, unname(predict(one, sorted)))
  expect_error(augment.tauline_fit(one, `rownames<-`(sorted, NULL)), "other values")
})

test_that("augment() gives each row of rq_by() the fit of its own group", {
  d$x[2] <- NA
  added <- augment.tauline_by(rq_by(cbind(y, z) ~ x, c(0.31, 0.71), d, by = ~g), d)
  found <- added[added$g == "b" & added$.tau == 0.71 & added$.response == "z", ]
  own <- d[d$g == "b", ]
  expect_equal(found$.fitted, unname(predict(rq(z ~ x, 0.71, own), own)))
})

test_that("emmeans gets means, offsets, aliasing and contrasts across levels", {
  skip_if_not_installed("emmeans")
  at <- data.frame(x = mean(d$x), g = c("a", "b", "c"))
  means <- summary(emmeans::emmeans(one, "g", se = "nid"))
  expect_equal(means$emmean, unname(predict(one, at)))
  expect_equal(means$SE, unname(predict(one, at, se.fit = TRUE, se = "nid")$se.fit))
  expect_equal(summary(emmeans::emmeans(many, ~ g | tau))$emmean, c(predict(many, at)))
  expect_equal(summary(emmeans::emmeans(many, "g", tau = 0.3))$emmean, means$emmean)
  expect_equal(summary(pairs(emmeans::emtrends(many, "tau", "x")))$SE, gap_error)
  shifted <- rq(y ~ g + offset(x), data = d)
  expect_equal(summary(emmeans::emmeans(shifted, "g"))$emmean, unname(predict(shifted, at)))
  cells <- transform(d, h = z > 0)
  cells <- cells[cells$g != "b" | cells$h, ]
  grid <- summary(emmeans::emmeans(rq(y ~ g * h, data = cells), ~ g * h))
  expect_identical(is.na(grid$emmean), grid$g == "b" & grid$h == "FALSE")
})

test_that("emmeans takes the lags of a dynamic fit as variables", {
  skip_if_not_installed("emmeans")
  fit <- dynrq(y ~ L(y) + g, data = d)
  means <- summary(emmeans::emmeans(fit, "g", at = list(L.y. = 2)))
  expect_equal(means$emmean, c(cbind(1, 2, rbind(0, diag(2))) %*% coef(fit)))
})

test_that("emmeans gives contrasts under fixed effects, and refuses a curve", {
  skip_if_not_installed("emmeans")
  skip_if_not_installed("Matrix")
  within <- rq(y ~ x + g | id, data = d)
  means <- emmeans::emmeans(within, "g")
  expect_true(all(is.na(summary(means)$emmean)))
  contrast <- summary(emmeans::contrast(means, "trt.vs.ctrl"), infer = TRUE, adjust = "none")
  expect_equal(cbind(contrast$lower.CL, contrast$upper.CL), unname(confint(within)[2:3, ]))
  expect_equal(contrast$p.value, unname(coef(summary(within))[2:3, 4]))
  expect_error(emmeans::emmeans(nlrq(y ~ a * exp(b * x), d, list(a = 1, b = 1)), "x"), "linear")
})

test_that("lmtest, car and multcomp test within and across levels", {
  skip_if_not_installed("lmtest")
  expect_equal(c(lmtest::coeftest(one)), c(coef(summary(one))))
  expect_equal(unname(lmtest::coeftest(many, se = "nid")[, 2]), errors_of(many, se = "nid"))
  expect_equal(unname(lmtest::coeftest(one, 4 * vcov(one))[, 2]), 2 * errors_of(one))
  expect_equal(lmtest::coefci(one), confint(one))
  small <- rq(y ~ g, 0.3, d)
  t_value <- coef(summary(one))["x", 3]
  expect_equal(lmtest::waldtest(one, small)$Chisq[2], t_value^2)
  expect_warning(ratio <- lmtest::lrtest(one, . ~ . - x), "Wald test")
  expect_equal(ratio$Chisq[2], t_value^2)
  expect_error(drop1(one, test = "Chisq"), "anova")
  expect_equal(add1(small, ~ . + x)$AIC, c(AIC(small), AIC(one)))
  skip_if_not_installed("car")
  expect_equal(car::Anova(one)["x", 2], t_value^2)
  expect_equal(car::Anova(many)[[1]], car::Anova(one))
  gap <- sum(slope_gap * coef(many))
  expect_equal(car::linearHypothesis(many, slope_gap)$Chisq[2], (gap / gap_error)^2)
  skip_if_not_installed("multcomp")
  expect_equal(c(vcov(multcomp::glht(many, rbind(slope_gap)))), gap_error^2)
  pairs <- multcomp::glht(one, multcomp::mcp(g = "Tukey"))
  expect_equal(coef(pairs)[[3]], coef(one)[["gc"]] - coef(one)[["gb"]])
})

test_that("car tests every level of any fit, with that fit's own errors", {
  skip_if_not_installed("car")
  tau <- c(0.3, 0.6)
  fits <- list(
    rq(y ~ x + g | id, tau, d), rq_panel(y ~ x + g | id, tau, d), expectile_reg(y ~ x + g, tau, d),
    rq_composite(y ~ x + g, tau, d), rq(y ~ x + I(2 * x) + g, tau, d)
  )
  for (fit in fits) {
    covariance <- vcov(fit)
    own <- c("tau= 0.6:gb", "tau= 0.6:gc")
    b <- coef(fit)[c("gb", "gc"), 2]
    wald <- sum(b * solve(covariance[own, own], b))
    expect_equal(car::Anova(fit, vcov. = covariance, test = "Chisq")[[2]]["g", "Chisq"], wald)
    expect_equal(car::linearHypothesis(fit, own, vcov. = covariance, test = "Chisq")$Chisq[2], wald)
  }
})

test_that("marginaleffects recovers slopes and their errors", {
  skip_if_not_installed("marginaleffects")
  slopes <- marginaleffects::avg_slopes(one, variables = "x", vcov = "nid")
  expect_equal(slopes$estimate, coef(one)[["x"]], tolerance = 1e-6)
  expect_equal(slopes$std.error, errors_of(one, se = "nid")[2], tolerance = 1e-3)
  slopes <- marginaleffects::avg_slopes(many, variables = "x")
  expect_equal(slopes$estimate, unname(coef(many)["x", ]), tolerance = 1e-6)
  expect_equal(slopes$std.error, errors_of(many)[c(2, 6)], tolerance = 1e-3)
  expect_equal(marginaleffects::predictions(many, d[1:2, ])$estimate, c(predict(many, d[1:2, ])))
})

test_that("marginaleffects takes fixed effects and censoring, and gives a curve no false errors", {
  skip_if_not_installed("marginaleffects")
  for (fit in list(rq(y ~ x | id, data = d), crq(Curv(pmax(y, 0), 0) ~ x, 0.7, d))) {
    slopes <- marginaleffects::avg_slopes(fit, variables = "x", newdata = d)
    expect_equal(slopes$estimate, coef(fit)[["x"]], tolerance = 1e-6)
    expect_equal(slopes$std.error, sqrt(vcov(fit)["x", "x"]), tolerance = 1e-3)
  }
  curve <- rqss(y ~ qss(x), data = d)
  expect_warning(found <- marginaleffects::predictions(curve, d[1:2, ]), "no standard errors")
  expect_equal(found$estimate, c(predict(curve, d[1:2, ])), ignore_attr = TRUE)
  expect_null(found$std.error)
})

test_that("car and multcomp take a level by its value, and car takes the errors' options", {
  skip_if_not_installed("car")
  skip_if_not_installed("multcomp")
  t_value <- coef(summary(one))["x", 3]
  for (tau in list(0.3, c(0.3, 0.7), c(0.125, 0.3))) {
    fit <- rq(y ~ x + g, tau, d)
    for (name in c("tau= 0.3:x", "tau = .30:x")) {
      expect_equal(car::linearHypothesis(fit, paste(name, "= 0"))$Chisq[2], t_value^2)
      expect_equal(c(vcov(multcomp::glht(fit, sprintf("`%s` = 0", name)))), errors_of(one)[2]^2)
    }
  }
  expect_error(car::linearHypothesis(many, "tau= 0.4:x"), "among the fitted levels")
  clustered <- coef(summary(one, cluster = ~id))["x", 4]
  expect_equal(car::linearHypothesis(one, "x", cluster = ~id)[2, "Pr(>F)"], clustered)
  expect_equal(car::Anova(one, cluster = ~id)["x", "Pr(>F)"], clustered)
  expect_error(car::Anova(one, white.adjust = TRUE), "least squares")
})

test_that("marginaleffects and ggeffects have each level's errors", {
  skip_if_not_installed("marginaleffects")
  expect_equal(marginaleffects::hypotheses(many)$std.error, errors_of(many), tolerance = 1e-4)
  gap <- marginaleffects::hypotheses(many, "`tau (0.7)_x` - `tau (0.3)_x` = 0")
  expect_equal(gap$std.error, gap_error, tolerance = 1e-4)
  skip_if_not_installed("ggeffects", "2.0.0")
  at <- data.frame(x = 1:2, g = "a")
  for (cluster in list(NULL, ~id)) {
    found <- as.data.frame(ggeffects::ggpredict(many, "x [1, 2]", vcov = cluster))
    bands <- predict(many, at, interval = "confidence", cluster = cluster)
    expect_equal(found$conf.high, c(t(bands[, "higher", ])))
  }
})

test_that("the parsnip engine fits and predicts", {
  skip_if_not_installed("parsnip", "1.3.0")
  model <- parsnip::linear_reg(engine = "tauline")
  middle <- parsnip::fit(model, y ~ x + g, d, case_weights = parsnip::frequency_weights(d$w))
  expect_equal(predict(middle, d)$.pred, unname(fitted(rq(y ~ x + g, data = d, weights = w))))
  for (fit in list(one, many)) {
    model <- parsnip::set_mode(model, "quantile regression", quantile_levels = fit$tau)
    predicted <- predict(parsnip::fit(model, y ~ x + g, d), d[1:5, ])$.pred_quantile
    expect_equal(c(as.matrix(predicted)), c(unname(predict(fit, d[1:5, ]))))
  }
})

test_that("parsnip's penalty takes effect or is refused", {
  skip_if_not_installed("parsnip", "1.3.0")
  model <- parsnip::linear_reg(penalty = 50, engine = "tauline")
  expect_error(parsnip::fit(model, y ~ x + z, d), "lambda")
  lasso <- parsnip::fit(parsnip::set_engine(model, "tauline", method = "lasso"), y ~ x + z, d)
  expect_equal(coef(lasso$fit), coef(rq(y ~ x + z, data = d, method = "lasso", lambda = 50)))
  mixed <- parsnip::linear_reg(mixture = 0.5, engine = "tauline")
  expect_error(parsnip::fit(mixed, y ~ x, d), "mixture")
})

test_that("under fixed effects, emmeans gives the contrasts that dummies determine", {
  skip_if_not_installed("emmeans")
  d <- subset(catalogue_data(), g != "a" | x < 20)
  d <- transform(d, late = factor(x >= 20), odd = as.integer(factor(id)) %% 2)
  gaps <- function(formula) {
    means <- suppressWarnings(emmeans::emmeans(rq(formula, 0.417, d), ~ late | g, nesting = NULL))
    summary(pairs(means))$estimate
  }
  found <- gaps(y ~ g * late + z + odd | id)
  expect_identical(is.na(found), c(TRUE, FALSE, FALSE))
  expect_equal(found, gaps(y ~ g * late + z + factor(id)))
})
