# What treatment effects, decompositions, RIF regressions and mixtures all owe their users.

d <- transform(catalogue_data(240), copies = 1 + count %% 3, unit = seq_len(240) %% 40)
with_options <- function(call, ...) as.call(c(as.list(call), substitute(...())))
results <- function(call, data = d, ...) {
  unlist(coefficient_table(fit_on(call, data), ...)[c("estimate", "std.error")], use.names = FALSE)
}
analytic <- distribution_calls[names(distribution_calls) != "mixture"]

test_that("they have uniform bands, and can be refitted", {
  for (name in names(distribution_calls)) {
    fit <- fit_on(distribution_calls[[name]], d)
    expect_true(all(is.finite(confint(fit, uniform = TRUE))), label = name)
    expect_equal(
      c(refitter(fit)()), c(coef(fit)), tolerance = 0.01, ignore_attr = TRUE, label = name
    )
    expect_equal(coef(update(fit, data = d[240:1, ])), coef(fit), tolerance = 0.01, label = name)
  }
})

test_that("counts are repeated rows, and a weight of zero is no row", {
  repeated <- d[rep(seq_len(240), d$copies), ]
  for (name in names(analytic)) {
    call <- analytic[[name]]
    counted <- results(with_options(call, weights = copies, counts = TRUE))
    expect_equal(counted, results(call, repeated), tolerance = 0.02, label = name)
    zeroed <- results(with_options(call, weights = 3 * (z > 4)))
    expect_equal(zeroed, results(with_options(call, subset = z > 4)), label = name)
  }
})

test_that("clusters can be given when fitting or later, or come from a survey", {
  skip_if_not_installed("survey")
  design <- survey::svydesign(~unit, weights = ~w, data = d)
  for (name in names(analytic)) {
    call <- with_options(analytic[[name]], weights = w)
    clustered <- results(with_options(call, cluster = ~unit))
    expect_equal(results(call, cluster = d$unit), clustered, label = name)
    expect_equal(results(analytic[[name]], design), clustered, tolerance = 0.01, label = name)
  }
  replicates <- survey::as.svrepdesign(design, "JK1")
  expect_true(all(is.finite(results(distribution_calls$mixture, replicates))))
  expect_true(all(is.finite(results(analytic$treatment, replicates, se = "boot"))))
})

test_that("the default errors are those of the bootstrap", {
  set.seed(1)
  large <- catalogue_data(1500)
  for (name in setdiff(names(analytic), "absorbed")) {
    fit <- fit_on(analytic[[name]], large)
    ratio <- sqrt(diag(vcov(fit)) / diag(vcov(fit, se = "boot", R = 60)))
    expect_lt(max(abs(log(ratio[!grepl("remainder", names(ratio))]))), 0.4, label = name)
  }
})

test_that("untidy data give the clean result, and bad input is refused", {
  holed <- transform(rbind(d, transform(d[1:2, ], y = NA)), g = as.character(g))
  for (name in names(distribution_calls)) {
    call <- distribution_calls[[name]]
    expect_equal(coef(fit_on(call, holed)), coef(fit_on(call, d)), label = name)
    expect_error(fit_on(with_options(call, wieghts = w), d), "wieghts")
    expect_error(fit_on(call, transform(d, y = replace(y, 3, Inf))), "Inf in row 3")
    expect_error(fit_on(call, d[0, ]), class = "tauline_error")
  }
})

test_that("a level beyond the data has no interval", {
  for (name in names(distribution_calls)) {
    fit <- suppressWarnings(fit_on(`[[<-`(distribution_calls[[name]], 3L, 0.001), d))
    expect_true(all(is.na(confint(fit))), label = name)
  }
})
