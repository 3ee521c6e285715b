# Laws that every estimator in helper-estimators.R obeys. An exemption says why its law cannot hold.
# test-estimators.R has the laws about untidy data for models, and test-ownership.R those about
# data that change later; here they are extended to the rest.

d <- transform(catalogue_data(121), copies = 1 + seq_len(121) %% 3)
but <- function(calls, ...) calls[!names(calls) %in% c(...)]
estimators <- c(but(model_calls[Filter(can_run, names(model_calls))], "table"), distribution_calls)
estimators$groups <- quote(rq_by(y ~ x, 0.41, d, by = ~g))
# At round levels these have many optima.
estimators$effects[[3]] <- estimators$pieces[[3]] <- estimators$powell[[3]] <- 0.413
estimators$counts[[3]] <- 0.413
estimators$composite[[3]] <- c(0.313, 0.607)

or_nothing <- function(code) tryCatch(code, tauline_error = function(e) NULL)

# The call with `change()` applied to the part of it that has the formula.
at_formula <- function(call, change) {
  if (!identical(call[[1]], quote(rq_choose))) {
    return(change(call))
  }
  `[[<-`(call, 2, change(call[[2]]))
}

with_arguments <- function(call, ...) {
  given <- as.list(substitute(...()))
  at_formula(call, function(call) `[<-`(call, names(given), given))
}

# The call with `unit * response + origin` for its response, or for each time or limit in it.
with_response <- function(call, unit, origin) {
  moved <- function(part) {
    head <- if (is.call(part)) format(part[[1]]) else ""
    if (head == "~") {
      return(`[[<-`(part, 2, moved(part[[2]])))
    }
    if (!head %in% c("Curv", "survival::Surv")) {
      return(bquote(I(.(unit) * (.(part)) + .(origin))))
    }
    is_time <- vapply(as.list(part), function(a) is.numeric(a) || "y" %in% all.vars(a), NA)
    `[<-`(part, is_time, lapply(as.list(part)[is_time], moved))
  }
  at_formula(call, function(call) `[[<-`(call, 2, moved(call[[2]])))
}

# Their errors take hundreds of refits, by code that their siblings share.
slow_errors <- c("lassos", "scad", "scads", "conquers", "powells", "mixture")
resampled <- c(
  "conquer", "powell", "portnoy", "peng_huang", "late_entry", "recurrent", "hill", "pickands"
)

# What a fit says, in forms that do not depend on its basis: `quantiles` at some rows or, if it
# predicts none, the `effects` other than that of `x`; and its slopes' `tests`.
findings <- function(fit, new, tests = TRUE) {
  table <- if (tests) or_nothing(with_seed(1, generics::tidy(fit)))
  # rq_effect() predicts only its targets' part.
  quantiles <- numbers_in(if (!inherits(fit, "tauline_effect")) or_nothing(predict(fit, new)))
  b <- if (length(quantiles) == 0) coef_by_level(fit)
  list(
    quantiles = quantiles, effects = numbers_in(b[!rownames(b) %in% c("(Intercept)", "x"), ]),
    tests = numbers_in(table[["statistic"]][!grepl("Intercept|^s[(]", table[["term"]])])
  )
}

found_by <- function(name, call = estimators[[name]], data = d, new = d[1:9, ], tests = TRUE) {
  tests <- tests && !name %in% slow_errors
  suppressWarnings(findings(fit_on(call, data), new, tests))
}

skip_if_not_installed("generics")
plain <- sapply(names(estimators), found_by, simplify = FALSE)

# The errors of rq_mismeasured() rest on numerical derivatives.
expect_same <- function(found, wanted, name, tolerance = NULL) {
  tolerance <- tolerance %||% if (name == "mismeasured") 1e-3 else 1e-5
  expect_equal(found, wanted, tolerance = tolerance, label = name)
}

# Counts and flags have no units, a contour's directions mix two responses, and the curve of
# nlrq() and its start are written in the user's units.
unitless <- c("counts", "binary", "contour", "nonlinear")

test_that("results follow the units of the response", {
  # The knot of SCAD's penalty, and quantreg's bandwidth for conquer, are in the response's units.
  for (name in names(but(estimators, unitless, "scad", "scads", "conquer", "conquers"))) {
    for (unit in c(1e-9, 1e9)) {
      found <- found_by(name, with_response(estimators[[name]], unit, 0))
      found[c("quantiles", "effects")] <- lapply(found[c("quantiles", "effects")], `/`, unit)
      expect_same(found, plain[[name]], name)
    }
  }
})

test_that("results follow the origin of the response", {
  # Recurrent events are timed from 0, and Hill's index is one of ratios.
  for (name in names(but(estimators, unitless, "recurrent", "hill"))) {
    found <- found_by(name, with_response(estimators[[name]], 1, 1e6))
    found$quantiles <- found$quantiles - 1e6
    # A decomposition takes values that agree to 11 digits for ties.
    expect_same(found, plain[[name]], name, if (name == "conditional") 1e-3)
  }
})

test_that("the units and origin of a predictor change nothing", {
  expect_unmoved <- function(calls, data) {
    for (name in names(calls)) {
      expect_same(found_by(name, data = data, new = data[1:9, ]), plain[[name]], name)
    }
  }
  # These calls compare `x` with a number, or fix the length of a binary fit's coefficients.
  calls <- but(estimators, "nonlinear", "did", "binary")
  # The detailed structure effects of a decomposition are measured from x = 0.
  expect_unmoved(but(calls, "rif"), transform(d, x = x + 1e6))
  # A given `lambda` is in the predictor's units.
  penalised <- c("lasso", "lassos", "scad", "scads", "curve", "surface")
  for (unit in c(1e-9, 1e9)) expect_unmoved(but(calls, penalised), transform(d, x = x * unit))
})

# Time runs down the rows of lags and windows, and each row of counts has its own jitter.
ordered <- c("dynamic", "pieces", "counts")
unordered <- but(estimators, ordered)
# The jackknife halves each group in the order of its rows, and the folds go with the rows.
unordered$location_scale <- with_arguments(unordered$location_scale, jackknife = FALSE)
unordered$cv <- with_arguments(unordered$cv, foldid = d$count %% 3)

test_that("the order of the rows changes nothing", {
  for (name in names(unordered)) {
    # A bootstrap, and the starts of a binary fit, draw rows by their number.
    tests <- !name %in% c(resampled, "binary")
    on <- function(data) found_by(name, unordered[[name]], data, tests = tests)
    expect_same(on(d[order(d$w), ]), on(d), name)
  }
})

test_that("whole weights are repeated rows", {
  repeated <- d[rep(seq_len(121), d$copies), ]
  # These place their grids by the number or rank of rows, and agree to within the grid's error.
  gridded <- list(gam = 1e-3, intervals = 5e-3, mismeasured = 1e-3)
  # Draws go by the row, and so do grids and the folds and penalty of rq_effect(). In a panel, the
  # copies of a row on the fit can share its dual in many ways.
  other_errors <- c(
    resampled, "binary", names(gridded), "effect", "effects", "panel", "location_scale", "mixed"
  )
  # A subject's spells cannot repeat.
  for (name in names(but(unordered, "recurrent"))) {
    call <- with_arguments(unordered[[name]], weights = NULL)
    # A fitter sees weights but not `counts`, and conquer's default bandwidth goes by the rows.
    if (startsWith(name, "conquer")) call$h <- 0.3
    weighted <- with_arguments(call, weights = copies)
    # A path has no errors, and so no `counts`.
    if (!name %in% c("path", "subsets", "cv", "chosen")) weighted$counts <- TRUE
    on <- function(call, data) found_by(name, call, data, tests = !name %in% other_errors)
    expect_same(on(weighted, d), on(call, repeated), name, gridded[[name]])
  }
})

test_that("a weight of zero, `subset` and a missing value each leave a row out", {
  kept <- d$z > 6
  holed <- transform(d, y = ifelse(kept, y, NA), count = ifelse(kept, count, NA))
  # Lags and windows reach across the rows left out, and `foldid` labels the rows of `subset`.
  for (name in names(but(estimators, "dynamic", "pieces", "cv"))) {
    call <- with_arguments(estimators[[name]], weights = 1 + 0 * z)
    on <- function(call, data = d) {
      found_by(name, call, data, d[kept, ][1:9, ], tests = !name %in% resampled)
    }
    wanted <- on(call, d[kept, ])
    expect_same(on(with_arguments(call, subset = z > 6)), wanted, name)
    expect_same(on(with_arguments(call, weights = 1 * (z > 6))), wanted, name)
    expect_same(on(call, holed), wanted, name)
  }
})

# Those that the other files leave out.
others <- c(distribution_calls, estimators["groups"], series_calls)
said <- function(fit) {
  numbers_in(if (inherits(fit, "tauline_mixture")) predict(fit) else generics::tidy(fit))
}
told <- lapply(others, function(call) said(fit_on(call, d)))

test_that("tibbles, data tables and labelled columns give the clean result", {
  for (package in c("tibble", "data.table", "haven", "bit64")) skip_if_not_installed(package)
  labelled <- transform(
    d,
    y = haven::labelled(y, c(none = 0)), x = bit64::as.integer64(x), w = haven::labelled(w)
  )
  for (data in list(tibble::as_tibble(d), data.table::as.data.table(d), labelled)) {
    for (name in names(others)) expect_same(said(fit_on(others[[name]], data)), told[[name]], name)
  }
})

test_that("nothing changes when the data do", {
  skip_if_not_installed("data.table")
  for (name in names(others)) {
    data <- data.table::copy(d)
    fit <- fit_on(others[[name]], data)
    before <- serialize(fit, NULL, refhook = function(env) "")
    data.table::setorder(data, z)
    data.table::set(data, 1:20, c("x", "y", "w"), list(1, 2, 3))
    expect_identical(serialize(fit, NULL, refhook = function(env) ""), before, label = name)
    expect_same(said(fit), told[[name]], name)
  }
})

test_that("a fit says the same after saving and loading, without its data", {
  reloaded <- function(fit) {
    unserialize(serialize(fit, NULL, refhook = function(env) ""), function(name) globalenv())
  }
  for (name in names(estimators)) {
    fit <- reloaded(suppressWarnings(fit_on(estimators[[name]], d)))
    found <- suppressWarnings(findings(fit, d[1:9, ], !name %in% slow_errors))
    expect_same(found, plain[[name]], name, 1e-12)
  }
  for (name in names(series_calls)) {
    expect_same(said(reloaded(fit_on(series_calls[[name]], d))), told[[name]], name, 1e-12)
  }
})

test_that("fits of matrices follow the rows and the units, and refuse a missing value", {
  on <- function(call, data) eval(call, catalogue_scope(data))
  estimates <- function(call, data) {
    found <- on(call, data)
    if (is.list(found)) found <- found[names(found) != "problem"]
    if (any(names(found) %in% c("coefficients", "sol"))) found <- found[c("coefficients", "sol")]
    numbers_in(found)
  }
  # These read the rows as a series, or their folds go with the rows.
  in_order <- c("lm.fit.recursive", "rq_spectrum", "rq_caviar", "rq_cv")
  for (name in names(but(matrix_calls, in_order))) {
    call <- matrix_calls[[name]]
    expect_same(estimates(call, d[order(d$w), ]), estimates(call, d), name)
  }
  # conquer's bandwidth is in the response's units. The other fitters are those of models above.
  for (name in setdiff(grep("^rq[.]w?fit", names(matrix_calls), value = TRUE), "rq.fit.conquer")) {
    call <- matrix_calls[[name]]
    expect_same(estimates(call, transform(d, y = 1e9 * y)) / 1e9, estimates(call, d), name)
  }
  holed <- transform(d, x = replace(x, 5, NA), y = replace(y, 5, NA))
  for (call in but(matrix_calls, "lprq")) expect_error(on(call, holed), class = "tauline_error")
  expect_equal(on(matrix_calls$lprq, holed), on(matrix_calls$lprq, d[-5, ]))
})

test_that("series follow their units, and a missing value is refused", {
  caviar <- function(y) unname(fitted(rq_caviar(y, 0.2)))
  spectrum <- function(y, ...) generics::tidy(rq_spectrum(y, ...))$estimate
  for (unit in c(1e-9, 1e9)) {
    expect_equal(caviar(d$y * unit) / unit, caviar(d$y), tolerance = 1e-5)
    expect_equal(spectrum((d$y + 1e3) * unit) / unit^2, spectrum(d$y), tolerance = 1e-5)
    expect_equal(spectrum((d$y + 1e3) * unit, type = "copula"), spectrum(d$y, type = "copula"))
  }
  holed <- transform(d, y = replace(y, 50, NA))
  for (call in series_calls) expect_error(fit_on(call, holed), class = "tauline_error")
})

test_that("anova() of a contrast of quantiles tests its terms, not the design's columns", {
  for (call in c(distribution_calls$did, quote(rq_decompose(y ~ x + z, 0.41, d, group = ~seen)))) {
    fit <- fit_on(call, d)
    expect_equal(anova(fit)$table$Tn, generics::tidy(fit)$statistic^2)
  }
})

test_that("nested fits are compared when outcomes are unseen or intervals are open", {
  skip_if_not_installed("survival")
  open <- quote(survival::Surv(ifelse(z < 3, NA, y - w), y + 1, type = "interval2"))
  calls <- list(with_arguments(estimators$selection, theta = 0.1), bquote(crq(.(open) ~ x, 0.4, d)))
  for (call in calls) {
    smaller <- fit_on(call, d)
    larger <- update(smaller, . ~ . + z)
    table <- generics::tidy(larger)
    expect_equal(anova(larger, smaller)$table$Tn, table$statistic[table$term == "z"]^2)
  }
})

test_that("folds follow a `subset` that reorders the rows, or are refused", {
  folds <- d$count %% 3
  held_out <- function(fit) rq_cv(fit, foldid = folds)$predicted
  reversed <- held_out(rq(y ~ z, 0.413, d, subset = 121:1))
  expect_equal(rev(c(reversed)), c(held_out(rq(y ~ z, 0.413, d))))
  expect_error(rq_cv(y ~ x + z, 0.4, d, subset = 121:1, foldid = folds), "reorders")
  shuffled <- d[order(d$w), ]
  expect_s3_class(rq_cv(y ~ x + z, 0.4, shuffled, subset = z > 0, foldid = folds), "tauline_cv")
})

test_that("the likelihood of expectiles counts repeated rows", {
  expect_equal(
    c(logLik(expectile_reg(y ~ x, 0.4, d, weights = copies, counts = TRUE))),
    c(logLik(expectile_reg(y ~ x, 0.4, d[rep(seq_len(121), d$copies), ])))
  )
})

test_that("a mixture's predictions are padded by `na.exclude`", {
  call <- with_arguments(distribution_calls$mixture, na.action = na.exclude)
  padded <- predict(fit_on(call, transform(d, x = replace(x, 3, NA))))
  expect_equal(padded[-3, ], predict(fit_on(call, d[-3, ])))
  expect_true(all(is.na(padded[3, ])))
})

test_that("nested unconditional fits are compared by the Wald test of what one lacks", {
  for (formula in c(y ~ x + z, y ~ x + z | id)) {
    larger <- rq_unconditional(formula, 0.41, d)
    table <- generics::tidy(larger)
    test <- anova(larger, update(larger, . ~ . - z))$table
    expect_equal(test$Tn, table$statistic[table$term == "z"]^2)
  }
  expect_error(anova(larger, rq_unconditional(y ~ x, 0.41, d)), "after the bar")
  expect_error(anova(larger, rq_unconditional(w ~ x | id, 0.41, d)), "same response")
})

# tools/stress.R measures how soon long work stops. Here the signal lands anywhere in a short fit.
test_that("an interrupt reaches the user, and leaves the session as it was", {
  skip_on_cran()
  skip_on_os("windows")
  session <- Sys.getpid()
  calls <- c(estimators, series_calls)
  set.seed(1)
  before <- list(options(), .Random.seed)
  for (name in names(calls)) {
    outcome <- tryCatch(interrupt = function(e) "stopped", {
      parallel::mcparallel(detached = TRUE, mc.set.seed = FALSE, {
        Sys.sleep(0.01)
        tools::pskill(session, tools::SIGINT)
      })
      deadline <- Sys.time() + 30
      while (Sys.time() < deadline) suppressWarnings(fit_on(calls[[name]], d))
    })
    expect_identical(outcome, "stopped", label = name)
    expect_identical(list(options(), .Random.seed), before, label = name)
    if (name %in% names(plain)) {
      expect_same(found_by(name, tests = FALSE)[1:2], plain[[name]][1:2], name, 1e-12)
    }
  }
})
