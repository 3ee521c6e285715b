test_that("a table gives the optimum that its rows give in memory", {
  d <- toy(3e4)
  d$x[1:10] <- NA
  d$g[11:15] <- NA
  d$w[16:100] <- 0
  fit <- expect_same_fit(y ~ log(x) + z * g, d, tau = c(0.1, 0.5, 0.9), weights = w,
                         sample_rows = 4000)
  expect_equal(fit$table$dropped, 15)
  expect_s3_class(fit, "rqs")
})

test_that("the hard problems reach a certified optimum", {
  all_families <- nzchar(Sys.getenv("TAULINE_ENGINE"))
  families <- if (all_families) names(hard_families) else c(
    "likert", "zero_inflated", "perfect_fit", "year_polynomial", "cauchy", "wide_weights"
  )
  for (family in families) {
    for (seed in eval(str2lang(Sys.getenv("SEEDS", "2")))) {
      problem <- hard_families[[family]](seed)
      given <- hard_table(problem)
      # The least sample, so that small problems are screened too.
      call <- quote(rq(given$formula, problem$tau, as_table(given$data), sample_rows = 100))
      if (!is.null(problem$weights)) call$weights <- quote(w)
      fit <- eval(call)
      label <- paste0(family, "(", seed, ")")
      expect_optimal(problem$x, problem$y, problem$tau, coef(fit), problem$weights, label)
      loss <- rq(problem$y ~ problem$x - 1, problem$tau, weights = problem$weights)$rho
      size <- abs(problem$y) + abs(problem$x) %*% abs(coef(fit))
      expect_lte(abs(fit$rho - loss), 1e-14 * sum(size * (problem$weights %||% 1)), label = label)
    }
  }
})

test_that("a small sample narrows its band over more passes", {
  fit <- expect_same_fit(y ~ x + z, toy(3e4), sample_rows = 400)
  expect_gt(fit$table$scans, 4)
  expect_lt(fit$table$fetched, 1e4)
})

test_that("distinct rows tied on the plane stay in the engine", {
  d <- toy(3e4)
  d$y[d$w > 1] <- 0
  fit <- expect_same_fit(y ~ x + z, d, sample_rows = 500)
  expect_lt(fit$table$fetched, 1e4)
})

test_that("rare levels, rare dummies and aliased columns are found", {
  d <- toy(2e4)
  d$g <- as.character(d$g)
  d$g[c(7, 9000, 19999)] <- c("once", "twice", "twice")
  d$spike <- replace(numeric(2e4), 12345, 1)
  d$h <- ifelse(d$g == "b" | d$z > 0, "up", "down") # leaves cells of g:h empty
  fit <- expect_same_fit(y ~ x + z + I(x - z) + spike + g * h, d, tau = 0.7, sample_rows = 1000)
  expect_false(anyNA(coef(fit)[c("spike", "gonce", "gtwice")]))
})

test_that("factors with too many combinations to group by give the same fit and errors", {
  skip_if_not_installed("dbplyr")
  d <- toy(4000)
  d$h <- letters[d$w]
  model <- table_model(quote(rq(formula = y ~ x * g + h)), environment(), as_table(d))
  solve <- function(grouped) {
    model$grouped <- grouped
    model[c("features", "feature_of")] <- table_features(model$blocks, grouped)
    pilot <- draw_pilot(model, 1000)
    found <- solve_table(model, pilot, 0.3, 1000)
    sandwich <- table_sandwich(model, pilot, found, 0.3)
    with(sandwich, list(found$loss, congruent(basis %*% whitening, levels[[1L]]$bread)))
  }
  expect_equal(solve("v4")[[1L]], rq(y ~ x * g + h, 0.3, d)$rho)
  expect_equal(solve("v4"), solve(c("v3", "v4")), tolerance = 1e-2)
})

test_that("the fit and its errors do not depend on the sample that the engine draws", {
  d <- toy(6000)
  d$g <- rep(c("a", "b", "c"), 2000) # an even count in each, so that the medians are intervals
  table <- as_table(d)
  before <- get0(".Random.seed", globalenv())
  fits <- replicate(3, rq(y ~ g, data = table, sample_rows = 1000), simplify = FALSE)
  expect_identical(get0(".Random.seed", globalenv()), before)
  expect_false(fits[[1L]]$unique)
  tables <- lapply(fits, function(fit) coef(summary(fit)))
  expect_equal(tables[2:3], tables[c(1, 1)], tolerance = 1e-9)
})

test_that("doubles reach the engine with every bit", {
  skip_if_not_installed("dbplyr")
  engine <- table_engine(as_table(toy(2)))
  x <- with_seed(1, c(rnorm(200) * 10^runif(200, -300, 300), 0.1, 1 / 3, 2^53 + 2, 0, Inf, -Inf))
  query <- sql_select(sql_numbered(sql_double(engine, x), "a"), engine$table)
  expect_identical(unlist(engine_query(engine, query)[1L, ], use.names = FALSE), x)
})

test_that("the fit holds nothing of the table's size, and works after it is saved", {
  model <- as.formula("y ~ x + g", baseenv())
  small <- rq(model, data = as_table(toy(200)))
  fit <- rq(model, 0.3137, as_table(toy(1e4)), sample_rows = 2000)
  expect_lt(length(serialize(fit, NULL)), length(serialize(small, NULL)) + 200)
  restored <- unserialize(serialize(fit, NULL))
  expect_equal(vcov(restored), vcov(fit))
  expect_equal(predict(restored, toy(5)), predict(rq(y ~ x + g, 0.3137, toy(1e4)), toy(5)))
  expect_error(residuals(fit), "holds no rows")
  expect_error(fitted(fit), "holds no rows")
  expect_error(model.matrix(fit), "holds no rows")
  expect_error(predict(fit), "newdata")
})

test_that("predictions on a lazy table are a lazy table", {
  d <- toy(300)
  fit <- rq(y ~ log(x) + z * g + (w > 2) + offset(z), c(0.25, 0.5), as_table(d))
  new <- transform(d[1:20, c("x", "z", "g", "w")], g = as.character(g), id = 1:20)
  want <- predict(fit, new)
  new$g[1] <- "unseen"
  new$z[2] <- NA
  want[1:2, ] <- NA
  lazy <- predict(fit, as_table(new))
  expect_s3_class(lazy, "tbl_lazy")
  got <- as.data.frame(dplyr::collect(lazy))
  expect_named(got, c(names(new), ".fitted_0.25", ".fitted_0.5"))
  expect_equal(unname(as.matrix(got[order(got$id), 6:7])), unname(want), tolerance = 1e-13)
  expect_error(predict(fit, as_table(new), interval = "confidence"), "collect")
  expect_error(predict(fit, as_table(new["x"])), "`z`", class = "tauline_error_term")
})

test_that("lazy predictions on PostgreSQL look a level up once", {
  skip_unless_engine("postgresql")
  table <- as_table(transform(toy(1000), g = paste0("level", 1:100)))
  query <- dbplyr::remote_query(predict(rq(y ~ x + g, data = table), table))
  plan <- DBI::dbGetQuery(test_connection(), paste("EXPLAIN VERBOSE", query))[[1L]]
  expect_lte(sum(unlist(gregexpr("'level77'", plan, fixed = TRUE)) > 0), 2)
})

test_that("the widest design fits the engine's limits", {
  skip_if_not(nzchar(Sys.getenv("TAULINE_ENGINE")), "slow")
  d <- as.data.frame(outer(1:1100 - 0.5, 1:1000, function(i, j) cos(pi * i * j / 1100)))
  d <- rbind(transform(d, V1 = with_seed(1, rnorm(1100))), NA)
  model <- table_model(quote(rq(formula = V1 ~ .)), environment(), as_table(d))
  pilot <- draw_pilot(model, 1e5)
  plane <- new_plane(pilot, rep(0.01, 1000))
  split <- split_table(model, pilot, list(new_band(pilot, plane, 100)), 0.5, 1)
  r <- plane_residuals(plane, pilot$x, pilot$rows$y)
  far <- !pilot$rows$y %in% head(split$rows$y, fetched_count(split))
  expect_equal(split$pulls[[1L]], drop(crossprod(pilot$x, far * (0.5 - (r < 0)))))
})

test_that("what a table cannot do is refused by name", {
  d <- transform(toy(1200), id = paste0("row", 1:1200))
  table <- as_table(d)
  expect_error(rq(y ~ x, -1, table), "process")
  expect_error(rq(y ~ x, data = table, method = "br"), "`method`")
  expect_error(rq(y ~ x | g, data = table), "factor\\(id\\)")
  expect_error(rq(y ~ x, data = table, taus = 0.5), "taus")
  expect_error(rq(y ~ x, data = table, sample_rows = -1), "`sample_rows`")
  expect_error(rq(y ~ x, data = table, na.action = na.pass), "`na.action`")
  expect_error(rq(y ~ log(z), data = table, na.action = na.fail), "missing values")
  expect_error(rq(y ~ ., data = table), "`id`.*identifier")
  as_text <- as_table(transform(toy(50), x = as.character(x)))
  expect_error(rq(y ~ x, data = as_text), "`x` holds numbers as text")
  expect_error(rq(g ~ x, data = table), "`g` must be numeric")
  expect_error(rq(y ~ x:y, data = table), "right side")
  expect_error(rq(y ~ x, data = table, weights = d$w), "`weights`.*no column of the table")
  expect_error(rq(~x, data = table), "no response")
  expect_error(rq(y ~ x, data = table, weights = z), "`weights` must not be negative")
  expect_error(rq(y ~ x, data = table, weights = 0 * w), "no rows")
  expect_error(rq(y ~ x, data = table, subset = x > 2), "no rows")
  expect_error(rq(y ~ x, data = table, subset = w), "`subset` must be a condition")
  expect_error(rq(y ~ x, data = dplyr::filter(table, x > 2)), "no rows")
  expect_error(rq(y ~ log(w - 1), data = table), "`log\\(w - 1\\)` must be finite")
  expect_error(rq(y ~ I(x / (w - 1)), data = table), "must be finite")
  expect_error(rq(y ~ x, data = dbplyr::lazy_frame(x = 1, y = 1)), "DuckDB")
})
