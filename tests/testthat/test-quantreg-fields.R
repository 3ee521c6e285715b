# Each result has the fields of quantreg's, by name and shape, but for those in the migration guide.

skip_if_not_installed("quantreg")
skip_if_not_installed("survival")

# The paths of the fields that `ours` lacks, or holds in another shape.
differences <- function(ours, theirs, path = "") {
  if (any(length(theirs) == 0L, is.language(theirs), isS4(theirs))) {
    return(NULL)
  }
  if (all(is.list(ours), is.list(theirs), !is.data.frame(theirs))) {
    if (is.null(names(theirs))) {
      return(differences(ours[[1L]], theirs[[1L]], path))
    }
    return(unlist(lapply(setdiff(names(theirs), ""), function(name) {
      differences(do.call(`$`, list(ours, name)), theirs[[name]], paste0(path, "$", name))
    })))
  }
  shape <- function(x) list(mode(x), NROW(x), NCOL(x), if (!is.null(colnames(theirs))) colnames(x))
  if (!identical(shape(ours), shape(theirs))) path
}

inputs <- list(
  model = foodexp ~ income, x = cbind(1, engel$income), y = engel$foodexp, engel = engel,
  new = engel[1:2, ], uis = uis, Surv = survival::Surv,
  returns = matrix(0.05 + sin(1:400) / 10 + cos((1:400)^2) / 10, 100)
)

# `except`: a pattern for the paths that the guide lists.
expect_fields <- function(call, except = "^$.") {
  call <- substitute(call)
  label <- deparse1(call)
  run <- function(package) {
    utils::capture.output(value <- suppressWarnings(eval(call, inputs, asNamespace(package))))
    value
  }
  ours <- run("tauline")
  theirs <- run("quantreg")
  solver <- "[$](nit|it|flag|control)\\b"
  found <- as.character(differences(ours, theirs))
  expect_equal(found[!grepl(paste0(solver, "|", except), found)], character(), label = label)
  expect_true(all(oldClass(theirs) %in% class(ours)), label = label)
}

test_that("linear fits", {
  expect_fields(rq(model, 0.5, engel, weights = income))
  expect_fields(rq(model, 1:3 / 4, engel))
  expect_fields(rq(model, 0.5, engel, ci = TRUE))
  expect_fields(rq(model, 0.5, engel, method = "fn"))
  expect_fields(rq(model, 0.5, engel, method = "sfn"), "model")
  expect_fields(rq(model, 0.5, engel, method = "fnc", R = diag(2), r = c(0, 0)))
  expect_fields(rq(model, 0.5, engel, method = "lasso", lambda = 1))
  expect_fields(rq(model, 0.5, engel, method = "scad", lambda = 1))
  expect_fields(rq(y ~ x, -1, tauline::Bosco), "^[$]tau")
})

# Not rq.fit.hogg(): quantreg's can corrupt memory.
test_that("matrix fitters", {
  expect_fields(rq.fit(x, y))
  expect_fields(rq.wfit(x, y, 0.5, y))
  expect_fields(rq.fit.br(x, y, ci = TRUE, interp = FALSE))
  expect_fields(rq.fit.fnb(x, y))
  expect_fields(rq.fit.fnc(x, y, diag(2), c(0, 0)))
  expect_fields(rq.fit.sfn(SparseM::as.matrix.csr(x), y))
  expect_fields(rq.fit.pfn(x, y))
  expect_fields(rq.fit.qfnb(x, y, 1:2 / 3))
  expect_fields(rq.fit.ppro(x, y, 1:9 / 10))
  expect_fields(rq.fit.lasso(x, y, lambda = 1))
  expect_fields(rqs.fit(x, matrix(y, 235, 3)))
})

test_that("summaries, tests and predictions", {
  expect_fields(summary(rq(model, 0.5, engel), se = "rank"))
  expect_fields(summary(rq(model, 0.5, engel), se = "iid", cov = TRUE))
  expect_fields(summary(rq(model, 0.5, engel), se = "ker", cov = TRUE))
  expect_fields(summary(rq(model, 0.5, engel), se = "boot", cov = TRUE, R = 9))
  expect_fields(summary(rq(model, 1:2 / 3, engel), se = "nid", cov = TRUE))
  expect_fields(boot.rq(x, y, R = 9))
  expect_fields(anova(rq(model, 1:3 / 4, engel), joint = FALSE))
  expect_fields(anova(rq(model, 0.5, engel), rq(foodexp ~ 1, 0.5, engel)))
  expect_fields(rq.test.rank(x[, 1, drop = FALSE], x[, 2, drop = FALSE], y))
  expect_fields(ranks(rq(model, -1, engel)))
  expect_fields(KhmaladzeTest(model, engel, taus = 2:18 / 20))
  expect_fields(predict(rq(model, 0.5, engel), new, interval = "confidence"))
  expect_fields(predict(rq(model, 1:2 / 3, engel), new))
})

test_that("other models", {
  changers <- "[$]m[$](incr|set|changeTau|trace|rho)"
  expect_fields(nlrq(dist ~ a * speed^b, cars, list(a = 1, b = 1)), changers)
  expect_fields(summary(nlrq(dist ~ a * speed^b, cars, list(a = 1, b = 1))), "^[$][BU]$")
  expect_fields(crq(Surv(Y, CENSOR) ~ FRAC, data = uis, method = "PengHuang"), "sol")
  expect_fields(summary(crq(Surv(Y, CENSOR) ~ FRAC, data = uis, method = "PengHuang"), R = 9))
  expect_fields(crq(Curv(pmax(y, 400), 400 + 0 * y, "left") ~ x[, 2], 0.5, method = "Powell"))
  expect_fields(summary(Pickands(model, 0.05, engel), B = 20))
  expect_fields(lprq(cars$speed, cars$dist, 3))
  expect_fields(qrisk(returns))
  expect_fields(srisk(returns))
  expect_fields(akj(sort(y)))
})

test_that("smoothers", {
  solver <- "^[$](resid|residuals|y|X|ierr|nrL|nrA|ncA|fake.formula|qssnames)$"
  expect_fields(rqss(dist ~ qss(speed, lambda = 2), data = cars), solver)
  expect_fields(summary(rqss(dist ~ qss(speed, lambda = 2), data = cars), cov = TRUE), "^[$]V$")
  expect_fields(predict(rqss(dist ~ qss(speed, lambda = 2), data = cars), cars))
})
