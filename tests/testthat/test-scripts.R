# What scripts written for quantreg rely on.

model <- foodexp ~ income
rich <- data.frame(income = c(500, 2000))

# Runs `code` as a script would, outside the namespace, with the objects in `...`.
as_script <- function(code, ...) eval(substitute(code), list(...), globalenv())

test_that("the data sets are quantreg's", {
  skip_if_not_installed("quantreg")
  theirs <- new.env()
  data(list = data(package = "quantreg")$results[, "Item"], package = "quantreg", envir = theirs)
  expect_length(theirs, 9)
  for (name in names(theirs)) expect_equal(getExportedValue("tauline", name), theirs[[name]])
})

test_that("every method that quantreg exports for a fit or summary has its full name", {
  skip_if_not_installed("quantreg")
  generics <- paste0("^(", paste(c(names(quantreg_methods), "latex"), collapse = "|"), ")[.]")
  wanted <- grep(generics, getNamespaceExports("quantreg"), value = TRUE)
  absent <- setdiff(wanted, getNamespaceExports("tauline"))
  expect_equal(grep("qss[12]$", absent, invert = TRUE, value = TRUE), character())
})

test_that("a full name does what its generic does", {
  withr::local_pdf(NULL)
  fit <- rq(model, 1:3 / 4, engel)
  curve <- nlrq(dist ~ a * speed^b, cars, list(a = 1, b = 1))
  expect_equal(AIC.rqs(fit, k = -1), AIC(fit, k = -1))
  expect_equal(anova.rqs(fit, joint = FALSE), anova(fit, joint = FALSE))
  expect_equal(plot.summary.rqs(x = summary(fit), parm = 2), plot(summary(fit), parm = 2))
  by_hand <- lapply(1:3 / 4, function(tau) summary(rq(model, tau, engel)))
  expect_equal(plot.summary.rqs(`class<-`(by_hand, "summary.rqs")), plot(summary(fit)))
  expect_equal(extractAIC.nlrq(curve), extractAIC(curve))
  expect_equal(predict.nlrq(newdata = cars, curve), fitted(curve))
  expect_output(print.summary.nlrq(summary.nlrq(curve)), "Std. Error")
  expect_error(summary.rq(lm(model, engel)), "`object` must be a fit", class = "tauline_error")
})

test_that("full names take quantreg's fits", {
  skip_if_not_installed("quantreg")
  d <- transform(airquality, Month = month.abb[Month])
  shape <- log(Ozone) ~ poly(Temp, 2) + Month
  fit <- suppressWarnings(quantreg::rq(shape, 0.5, d, weights = Wind, na.action = na.exclude))
  expect_equal(predict.rq(fit, d[c(1, 70), ]), quantreg::predict.rq(fit, d[c(1, 70), ]))
  expect_equal(predict.rq(fit), fitted(fit), ignore_attr = TRUE)
  expect_equal(coef(summary.rq(fit, se = "ker")), coef(quantreg::summary.rq(fit, se = "ker")))

  several <- quantreg::rq(model, 1:3 / 4, engel)
  expect_equal(vcov(adopted(several)), vcov(rq(model, 1:3 / 4, engel)))
  nested <- lapply(c(model, foodexp ~ 1), quantreg::rq, 0.3, engel)
  expect_equal(
    anova.rqlist(nested, se = "nid")$table$Tn, quantreg::anova.rqlist(nested)$table$Tn,
    tolerance = 1e-6
  )
  process <- quantreg::rq(model, -1, engel)
  expect_equal(predict.rq.process(process, rich), predict(process, rich), ignore_attr = TRUE)

  # These are left to quantreg.
  shifted <- quantreg::rq(foodexp ~ income + offset(income), 0.5, engel)
  expect_equal(predict.rq(shifted, rich), quantreg::predict.rq(shifted, rich))
  curve <- quantreg::nlrq(dist ~ a * speed^b, cars, list(a = 1, b = 1))
  expect_equal(coef.nlrq(curve), curve$m$getPars())
  expect_equal(tau.nlrq(curve), 0.5)
})

test_that("a script's own method is found, but does not change what tauline computes", {
  fit <- rq(model, 0.5, engel)
  found <- as_script(fit = fit, process = rq(model, -1, engel), {
    logLik.rq.process <- function(fit) -1
    nobs.rq <- function(object, ...) 3
    vcov.rq <- function(object, scale = 1, ...) scale * summary(object, cov = TRUE)$cov
    predict.rq <- function(object, ...) 2 * tauline::predict.rq(object, ...)
    coef.rq <- function(object, ...) rev(NextMethod())
    list(logLik(process), nobs(fit), vcov(fit, scale = 2), predict(fit), coef(fit), AIC(fit))
  })
  wanted <- list(-1, 3, 2 * vcov(fit), 2 * fitted(fit), rev(coef(fit)), AIC(fit))
  expect_equal(found, wanted, ignore_attr = TRUE)
})

test_that("predict takes quantreg's loose arguments", {
  fit <- rq(model, 1:19 / 20, engel)
  expect_equal(predict(fit, rich, type = ""), predict(fit, rich))
  expect_equal(predict(fit, rich, "Qhat", TRUE)[[2]](0.5), predict(fit, rich)[2, 10])
  expect_equal(predict(fit, new = rich, step = TRUE)[[2]](0.5), predict(fit, rich)[2, 10])
  expect_equal(predict(fit, rich$income), predict(fit, rich))
  expect_warning(AIC(fit, edfThresh = 0.1), "`edfThresh` has no effect")

  two <- rq(mpg ~ log(wt) + hp, 0.5, mtcars)
  expect_equal(predict(two, c(hp = 90, wt = 2)), predict(two, data.frame(wt = 2, hp = 90)))
  expect_error(predict(two, c(2, 90)), "`newdata` must be a data frame")
  curve <- nlrq(dist ~ a * speed^b, cars, list(a = 1, b = 1))
  expect_equal(predict(curve, 1:3), coef(curve)[[1]] * (1:3)^coef(curve)[[2]], ignore_attr = TRUE)
})

test_that("a density with a given bandwidth is the mixture of its kernels", {
  fit <- rq(model, 1:10 / 10 - 0.05, engel)
  density <- predict(fit, rich, type = "fhat", h = 200, alpha = 0)[[1]]
  at <- c(0, 350, 700)
  mixture <- rowMeans(outer(at, predict(fit, rich)[1, ], dnorm, sd = 200))
  expect_equal(density(at), mixture, tolerance = 1e-3)
  expect_equal(sum(density(-2000:3000)), 1, tolerance = 1e-3)
  expect_warning(predict(fit, rich, type = "fhat", bw = 3), "Unknown argument: `bw`")
})

test_that("plots need no transparency", {
  file <- withr::local_tempfile()
  withr::local_postscript(file)
  fit <- rq(model, 1:3 / 4, engel)
  expect_no_warning({
    plot(summary(fit))
    plot(fit, which = "curves", bands = TRUE)
    plot(rq(model, 0.5, engel))
    plot(rqss(dist ~ qss(speed), data = cars), bands = "both", add = TRUE)
  })
  expect_equal(device_colour(c("black", "#FF000080"), 0.4), c("#999999FF", "#FFCCCCFF"))
})

test_that("a model frame stands for its formula, data and weights", {
  shape <- log(Ozone) ~ poly(Temp, 2) + factor(Month)
  frame <- model.frame(shape, airquality, weights = Wind, na.action = na.exclude)
  given <- rq(frame, 0.3)
  usual <- rq(shape, 0.3, airquality, weights = Wind, na.action = na.exclude)
  expect_equal(residuals(given), residuals(usual))
  expect_equal(predict(given, airquality[c(1, 99), ]), predict(usual, airquality[c(1, 99), ]))
  expect_equal(coef(rq(cars[2:1], 0.31)), coef(rq(dist ~ speed, 0.31, cars)))
})

test_that("options may be abbreviated", {
  fit <- rq(model, 0.5, engel)
  drawn <- function(...) withr::with_seed(1, coef(summary(fit, se = "boot", R = 20, ...)))
  expect_equal(drawn(bs = "wxy"), drawn(bsmethod = "wxy"))
  expect_equal(drawn(clus = rep(1:47, 5)), drawn(cluster = rep(1:47, 5)))
  bounds <- coef(rq(model, 0.5, engel, ci = TRUE, alp = 0.3))
  expect_equal(coef(summary(fit, se = "rank", alp = 0.3)), bounds)
})

test_that("either package's Curv() works in the other's crq()", {
  skip_if_not_installed("quantreg")
  d <- data.frame(y = pmax(engel$foodexp, 400), x = replace(engel$income, 3, NA), limit = 400)
  b <- coef(crq(Curv(y, limit) ~ x, 0.5, d))
  expect_equal(coef(crq(quantreg::Curv(y, limit, "left") ~ x, 0.5, d)), b)
  # quantreg may stop at a local optimum, and warns of it.
  theirs <- function(formula) {
    suppressWarnings(quantreg::crq(formula, 0.5, d, method = "Powell"))$coefficients
  }
  local <- theirs(Curv(y, limit) ~ x)
  expect_equal(local, theirs(quantreg::Curv(y, limit, "left") ~ x))
  loss <- function(b) sum(abs(d$y - pmax(d$limit, b[[1]] + b[[2]] * d$x)), na.rm = TRUE)
  expect_lte(loss(b), loss(local) * (1 + 1e-12))
})

test_that("one smooth term predicts its own part of the fit", {
  fit <- rqss(mpg ~ qss(disp, lambda = 50) + qss(cbind(wt, hp), lambda = 2), data = mtcars)
  parts <- predict.qss1(fit$qss[[1]], mtcars)$y + predict.qss2(fit$qss[[2]], mtcars)$z
  expect_equal(c(parts) + coef(fit)[[1]], unname(fitted(fit)))
  expect_error(predict(fit$qss[[1]], cars), "lacks `disp`")
})
