skip_if_not_installed("survey")

api <- new.env()
utils::data("api", package = "survey", envir = api)
errors_of <- function(fit, ...) unname(sqrt(diag(vcov(fit, ...))))
stratified <- survey::svydesign(~1, strata = ~stype, weights = ~pw, fpc = ~fpc, data = api$apistrat)
two_stage <- survey::svydesign(~ dnum + snum, fpc = ~ fpc1 + fpc2, data = api$apiclus2)

test_that("the design's variance of a mean is the survey package's", {
  totals <- data.frame(stype = c("E", "H", "M"), Freq = c(4421, 755, 1018))
  designs <- list(
    stratified, two_stage, survey::postStratify(two_stage, ~stype, totals),
    survey::calibrate(stratified, ~api99, c(6194, 3914069)), subset(two_stage, stype == "E"),
    survey::as.svrepdesign(stratified)
  )
  for (design in designs) {
    fit <- expectile_reg(api00 ~ 1, 0.5, design)
    dependence <- fit_dependence(fit)
    influence <- mean_influence(cbind(used_residuals(fit, 1L)), used_weights(fit), dependence)
    found <- sandwich(list(influence = function(k) influence), dependence, 1L, FALSE, FALSE)
    want <- survey::svymean(~api00, design)
    expect_equal(unname(coef(fit)), unname(coef(want)))
    # A replicate's mean is a ratio, which differs from its linearisation in the second order.
    expect_equal(c(congruent(found$levels[[1]]$side, found$levels[[1]]$middle)), c(vcov(want)),
      tolerance = if (inherits(design, "svyrep.design")) 1e-3 else 1e-8
    )
  }
})

test_that("replicate weights give the errors of refitting with each", {
  set.seed(1)
  for (mse in c(FALSE, TRUE)) {
    design <- survey::as.svrepdesign(stratified, "subbootstrap", replicates = 30, mse = mse)
    want <- survey::withReplicates(design, function(w, data) {
      c(coef(rq(api00 ~ ell, c(0.317, 0.717), cbind(data, w), weights = w)))
    })
    fit <- rq(api00 ~ ell, c(0.317, 0.717), design)
    expect_equal(c(vcov(fit)), c(vcov(want)))
    expect_equal(summary(fit)[[1]]$rdf, survey::degf(design))
  }
})

test_that("a jackknife of single rows gets the sandwich", {
  fit <- rq(api00 ~ ell, 0.4, survey::as.svrepdesign(stratified))
  expect_equal(errors_of(fit), errors_of(rq(api00 ~ ell, 0.4, stratified)))
})

test_that("subsets, missing values and a design's own subset agree", {
  want <- errors_of(rq(api00 ~ meals, 0.517, subset(two_stage, stype == "E")))
  expect_equal(errors_of(rq(api00 ~ meals, 0.517, two_stage, subset = stype == "E")), want)
  gaps <- update(two_stage, meals = ifelse(stype == "E", meals, NA))
  expect_equal(errors_of(rq(api00 ~ meals, 0.517, gaps, model = FALSE)), want)
})

test_that("what cannot go with a design is refused by name", {
  expect_error(rq(api00 ~ ell, 0.5, stratified, weights = pw), "`weights` cannot go with a survey")
  expect_error(rq(api00 ~ ell, 0.5, stratified, cluster = ~dnum), "`cluster` cannot go")
  fit <- rq(api00 ~ ell, 0.5, stratified)
  expect_error(summary(fit, lag = 2), "`lag` cannot go")
  for (se in c("rank", "iid", "BLB")) expect_error(summary(fit, se = se), "survey design")
  set.seed(2)
  expect_equal(errors_of(fit, se = "boot"), errors_of(fit), tolerance = 0.3)
})

test_that("every estimator uses a design or refuses it by name", {
  d <- transform(catalogue_data(240), stratum = seq_len(240) %% 4)
  design <- survey::svydesign(~id, strata = ~stratum, weights = ~w, data = d)
  without_errors <- c("weighted", "process", "table", "path", "subsets", "cv", "chosen", "pieces")
  for (name in Filter(can_run, setdiff(names(model_calls), without_errors))) {
    said <- tryCatch(
      fit_errors(fit_on(model_calls[[name]], design))$label,
      tauline_error = conditionMessage
    )
    plain <- tryCatch(fit_errors(fit_on(model_calls[[name]], d)), tauline_error = conditionMessage)
    expect_true(grepl("survey design|replicate weights", said) || identical(said, plain), name)
  }
})

test_that("a design with joint probabilities has subpopulations", {
  utils::data("election", package = "survey", envir = api)
  joint <- survey::ppsmat(api$election_jointprob)
  design <- survey::svydesign(~1, fpc = ~p, data = api$election_pps, pps = joint)
  fit <- rq(Bush ~ Kerry, 0.5, design, subset = Bush > 1e4)
  expect_equal(df.residual(fit), min(survey::degf(subset(design, Bush > 1e4)), nobs(fit) - 2))
  expect_equal(errors_of(fit), errors_of(rq(Bush ~ Kerry, 0.5, subset(design, Bush > 1e4))))
  expect_error(vcov(fit, se = "boot"), "cannot be resampled")
})

test_that("a design in two phases is not resampled", {
  design <- survey::twophase(list(~1, ~1), subset = ~ I(snum %% 2 == 0), data = api$apisrs)
  expect_error(vcov(rq(api00 ~ ell, 0.5, design), se = "boot"), "cannot be resampled")
})

test_that("replicate weights show which terms rest on one cluster", {
  one_stage <- survey::svydesign(~dnum, weights = ~pw, data = api$apiclus1)
  set.seed(3)
  for (compress in c(TRUE, FALSE)) {
    design <- survey::as.svrepdesign(one_stage, "bootstrap", replicates = 40, compress = compress)
    ends <- confint(rq(api00 ~ ell + I(dnum == 716), 0.5, design))
    expect_equal(unname(is.na(ends[, 1L])), c(FALSE, FALSE, TRUE))
  }
})

test_that("a calibrated design gets errors on a mass point, though it cannot be resampled", {
  design <- survey::calibrate(stratified, ~api99, c(6194, 3914069))
  fit <- rq_composite(round(api00 / 150) ~ stype, c(0.4, 0.6), design)
  expect_output(print(summary(fit)), "tied")
})
