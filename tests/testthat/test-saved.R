# Fits that tools/save-fits stored stand for those in users' files.

files <- dir(test_path("fixtures"), "[.]rds$", full.names = TRUE)
names(files) <- sub("[.]rds$", "", basename(files))
saved <- lapply(files, readRDS)
d <- catalogue_data(80)
models <- c(model_calls[Filter(can_run, names(model_calls))], distribution_calls, series_calls)

# Saved fits that hold other fields than their class's entry in the catalogue.
saved_variants <- alist(
  clustered_expectile = expectile_reg(y ~ x + g, 0.4, d, cluster = d$count),
  jackknife = rq(y ~ x | id, 0.4, d, jackknife = TRUE),
  sparse_expectile = expectile_reg(
    Matrix::Matrix(cbind(x = d$x, z = d$z), sparse = TRUE), d$y, c(0.3, 0.6)
  )
)

test_that("every class of fit has a saved one", {
  classes <- lapply(saved, function(entry) class(migrated(entry$fit)))
  unsaved <- models[!names(models) %in% names(saved)]
  has_class <- vapply(unsaved, function(call) list(class(fit_on(call, d))) %in% classes, NA)
  expect_equal(names(unsaved)[!has_class], character())
})

# The methods behind the intervals may improve, but not move them or change their order of size.
expect_sound_intervals <- function(now, then, name) {
  expect_identical(is.finite(now), is.finite(then), info = name)
  ends <- lapply(list(now = now, then = then), matrix, ncol = 2L)
  widths <- lapply(ends, function(bounds) bounds[, 2L] - bounds[, 1L])
  shift <- abs(rowMeans(ends$now) - rowMeans(ends$then)) / widths$then
  expect_true(all(shift < 0.25 & abs(log(widths$now / widths$then)) < 1, na.rm = TRUE), info = name)
}

test_that("saved fits print, summarise and predict in a new R process", {
  skip_if_not(dir.exists(file.path(find.package("tauline"), "Meta")), "tauline is not installed")
  skip_if_not_installed("Matrix")
  # A table's fit needs neither the database nor its packages.
  usable <- files[endsWith(names(files), "table") | vapply(names(files), can_run, NA)]
  script <- withr::local_tempfile(fileext = ".R")
  answers <- withr::local_tempfile(fileext = ".rds")
  writeLines(con = script, deparse(bquote({
    .libPaths(.(.libPaths()))
    library(tauline)
    source(.(test_path("helper-estimators.R")))
    entries <- lapply(.(unname(usable)), readRDS)
    saveRDS(lapply(entries, function(entry) saved_numbers(entry$fit, entry$new)), .(answers))
  })))
  output <- system2(file.path(R.home("bin"), "Rscript"), shQuote(script), TRUE, TRUE)
  expect_true(file.exists(answers), info = paste(output, collapse = "\n"))
  found <- setNames(readRDS(answers), names(usable))
  for (name in names(found)) {
    stored <- saved[[name]]$numbers
    expect_equal(found[[name]][c("coef", "predict")], stored[c("coef", "predict")], info = name)
    if (inherits(migrated(saved[[name]]$fit), "tauline_lasso")) {
      expect_true(all(is.na(found[[name]]$confint)), info = name) # they would not cover
    } else if (name == "hill") {
      # The stored Wald interval reaches below zero, and is too short above.
      expect_true(found$hill$confint[1] == 0 && found$hill$confint[2] > stored$confint[2])
    } else {
      expect_sound_intervals(found[[name]]$confint, stored$confint, name)
    }
    # A table's fit keeps its errors. Others must give those of the same fit made today; some come
    # from refits, which rounding can send to another of several optima.
    call <- c(models, saved_variants)[[name]]
    today <- stored
    if (!endsWith(name, "table")) today <- saved_numbers(fit_on(call, d), saved[[name]]$new)
    if (isTRUE(all.equal(today$coef, stored$coef))) {
      expect_equal(found[[name]]$confint, today$confint, tolerance = 1e-3, info = name)
    }
  }
})

test_that("a fit holds no column that its model does not use", {
  d$unused <- matrix(as.double(seq_len(80 * 2000)), 80)
  scope <- list2env(list(d = d))
  # The formula's environment belongs to the user, as it does in an lm() fit.
  bytes <- function(fit) {
    length(serialize(fit, NULL, refhook = function(env) if (identical(env, scope)) "home"))
  }
  sizes <- vapply(models[names(models) != "table"], function(call) bytes(eval(call, scope)), 0)
  expect_equal(names(sizes)[sizes > 2e5], character())
})
