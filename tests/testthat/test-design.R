# The formula layer against model.frame() and model.matrix().

design_of <- function(formula, data, subset, weights, na.action, contrasts, offset, ...) {
  model_design(match.call(), parent.frame(), ...)
}

mixed_data <- function(n = 120) {
  d <- toy(n)
  with_seed(2, within(d, {
    o <- ordered(sample(c("low", "mid", "high"), n, TRUE), c("low", "mid", "high"))
    text <- sample(c("p", "q", "R", "s"), n, TRUE)
    flag <- z > 0
    m <- matrix(rnorm(2 * n), n)
    day <- as.Date("2020-01-01") + sample(500, n)
    `odd name` <- rnorm(n)
  }))
}

test_that("designs equal model.matrix()", {
  d <- mixed_data()
  formulas <- c(
    y ~ 1, y ~ x - 1, y ~ ., y ~ g * x, y ~ g:x, y ~ 0 + g + o, y ~ 0 + x + g:o, y ~ x:g + o - 1,
    y ~ g:o:flag, y ~ g / text, y ~ flag - 1, y ~ poly(x, 3) * g, y ~ m:g + m, y ~ scale(x) + w,
    y ~ `odd name` * log(`odd name`^2), y ~ day + I(x > 0.5), y ~ (g + o + text)^2 - g:o,
    y ~ C(g, sum) + cut(x, 3L), y ~ cbind(x, z, 1 / w) + poly(z, 1), y ~ g + offset(z) - x
  )
  for (formula in formulas) {
    expected <- model.matrix(formula, d)
    rownames(expected) <- NULL
    design <- design_of(formula, d)
    expect_equal(design$x, expected, label = deparse(formula))
    expect_identical(names(design$frame), names(model.frame(formula, d)))
    blocks <- design_of(formula, d, blocks = TRUE)$x
    expect_equal(unlist(lapply(blocks, as_numbers)), c(expected))
  }
})

test_that("contrasts are honoured however they are given", {
  d <- mixed_data()
  chosen <- list(g = contr.sum, o = "contr.helmert", text = contr.poly(4)[, 1:2])
  expect_equal(
    design_of(y ~ g * o + text, d, contrasts = chosen)$x,
    `rownames<-`(model.matrix(y ~ g * o + text, d, chosen), NULL)
  )
  with_options(list(contrasts = c("contr.SAS", "contr.sum")), {
    expect_equal(c(design_of(y ~ g + o, d)$x), c(model.matrix(y ~ g + o, d)))
  })
  expect_warning(design_of(y ~ g, d, contrasts = list(x = "contr.sum")), "`x`")
  expect_error(design_of(y ~ g, d, contrasts = "contr.sum"), "named list")
})

test_that("rows are chosen and named as lm() does it", {
  for (n in c(120, 6000)) {
    d <- toy(n)
    d$x[c(3, 9)] <- c(NA, NaN)
    d$w[5] <- NA
    d$g[11] <- NA
    for (rows in list(TRUE, d$z > 0, -(1:4), c(20:1, 2, 2), d$g != "a", d$x > 0.2)) {
      ours <- design_of(y ~ x + g, d, rows, w)
      theirs <- lm(y ~ x + g, d, rows, w)
      expect_equal(c(ours$x), c(model.matrix(theirs)))
      expect_identical(row_labels(ours$frame), names(resid(theirs)))
      expect_equal(ours$na.action, theirs$na.action, ignore_attr = "names")
      expect_identical(ours$xlevels, theirs$xlevels)
    }
  }
  expect_identical(row_labels(design_of(mpg ~ wt, mtcars, c("Valiant", "Fiat 128"))$frame), c(
    "Valiant", "Fiat 128"
  ))
  expect_error(design_of(y ~ x, d, na.action = na.fail), "missing")
  expect_error(design_of(y ~ x, d, na.action = na.pass), "`x` must be finite.*row 3")
  expect_error(design_of(y ~ x, d, na.action = "na.nothing"), "na.action")
  expect_length(design_of(y ~ z, d, na.action = function(frame) frame[1:7, ])$y, 7)
})

test_that("arguments may come through a wrapper's dots", {
  wrapper <- function(...) design_of(...)
  d <- toy()
  outside <- local({
    mine <- rep(2, 101)
    wrapper(y ~ x, d, weights = mine)
  })
  expect_equal(outside$weights, rep(2, 101))
  own_weights <- function(formula, inner = d$w) design_of(formula, d, weights = inner)
  expect_equal(own_weights(y ~ x)$weights, d$w)
  expect_equal(wrapper(y ~ x, d, weights = w, subset = z > 0)$weights, d$w[d$z > 0])
})

test_that("other containers give the same design", {
  d <- toy()
  expected <- design_of(y ~ log(x) + g, d)$x
  expect_equal(design_of(y ~ log(x) + g, as.list(d))$x, expected)
  expect_equal(design_of("y ~ log(x) + g", list2env(d))$x, expected)
  expect_equal(design_of(DAX ~ SMI, EuStockMarkets)$y, c(EuStockMarkets[, "DAX"]))
  skip_if_not_installed("tibble")
  expect_equal(design_of(y ~ log(x) + g, tibble::as_tibble(d))$x, expected)
  skip_if_not_installed("data.table")
  expect_equal(design_of(y ~ log(x) + g, data.table::as.data.table(d))$x, expected)
})

test_that("a small frame of bare numbers is the one that naming the default na.action gives", {
  frame_of <- function(formula, data, na.action) model_frame(match.call(), parent.frame())
  d <- toy()[c("y", "x", "z", "w")]
  outside <- d$x^2
  tables <- list(
    d, d[c(9:3, 3), ], replace(d, cbind(4, 2), NaN), cbind(d, x = 0), cbind(d, `NA` = 1),
    transform(d, z = z > 0), `attr<-`(d, "na.action", "na.omit")
  )
  for (data in tables) {
    for (model in c(y ~ x + z, y ~ w:x - 1, y ~ 1, ~x, y ~ x + outside, y ~ log(x))) {
      if (nrow(data) < nrow(d) && "outside" %in% all.vars(model)) next
      expect_identical(frame_of(model, data), frame_of(model, data, na.omit))
    }
  }
  expect_false(is.null(plain_frame(terms(y ~ x + w), d)))
  expect_identical(design_of(y ~ x, d, offset = z)$y, d$y - d$z)
  expect_error(frame_of(y ~ x, d[0, ]), "no rows")
  withr::local_options(na.action = function(frame) frame[1:5, ])
  expect_identical(nrow(frame_of(y ~ x, d)), 5L)
})

test_that("wrapped numbers are their values, inside functions too", {
  d <- toy()
  d$count <- d$w * 1e10
  expected <- design_of(count ~ I(count / 3) + poly(w, 2), d, weights = w)[c("x", "y", "weights")]
  skip_if_not_installed("bit64")
  wide <- transform(d, count = bit64::as.integer64(count), w = bit64::as.integer64(w))
  found <- design_of(count ~ I(count / 3) + poly(w, 2), wide, weights = w)
  expect_equal(found[names(expected)], expected)
  skip_if_not_installed("haven")
  d$coded <- haven::labelled_spss(as.double(d$w), c(refused = 5), na_values = 5)
  expect_equal(design_of(y ~ log(coded), d)$x[, 2], log(d$w[d$w != 5]))
  d$named <- haven::labelled(d$w, c(one = 1L, two = 2L))
  expect_equal(design_of(y ~ haven::as_factor(named), d)$xlevels[[1]][1:2], c("one", "two"))
})

test_that("slips in the data are named", {
  d <- toy()
  d$id <- paste0("case", 1:101)
  d$price <- replace(format(d$z), 4, "n/a")
  d$age <- as.character(20 + 1:101 %% 15)
  d$site <- "north"
  d$nested <- as.list(1:101)
  expect_error(design_of(y ~ x + id, d), "`id`.*identifier")
  expect_error(design_of(y ~ price, d), "`price` holds numbers as text.*n/a")
  expect_warning(design_of(y ~ age, d), "`age` holds numbers as text")
  expect_silent(design_of(y ~ factor(age), d))
  expect_error(design_of(y ~ site, d), "`site` has only the level")
  expect_error(design_of(y ~ g, d, g == "a"), "`g` has only the level")
  expect_error(design_of(y ~ nested, d), "`nested` must hold numbers")
  expect_error(design_of(y ~ time, d), "missing from the data")
  expect_error(design_of(y ~ x[-1], d), "lengths differ")
  expect_error(design_of(y ~ x, d, weights = 1:3), "`weights` has 3")
  expect_error(design_of(price ~ x, d), "numeric")
  expect_error(design_of(cbind(x, y) ~ z, d), "one numeric column")
  expect_error(design_of(~x, d), "no response")
  expect_error(design_of(y ~ 0, d), "no term")
  expect_error(design_of(y ~ x, structure(list(), class = "tbl_lazy")), "collect")
  expect_error(design_of(y ~ x, d[0, ]), "no rows")
  expect_error(design_of(y ~ x, transform(d, x = NA)), "missing in `x`")
  expect_error(design_of(y ~ x + offset(g), d), "offset")
  expect_warning(expect_equal(design_of(y ~ x + y, d)$names, c("(Intercept)", "x")), "response")
})

test_that("a design beyond any memory is refused before it is built", {
  d <- data.frame(y = 1:2e5, a = gl(5e4, 4), b = gl(4e4, 5))
  skip_if(is.infinite(available_memory()))
  expect_error(design_of(y ~ a:b, d), "`a:b`", class = "tauline_error_memory")
})

test_that("new data are put in the levels and units of the fit", {
  d <- mixed_data()
  d$gap <- as.difftime(d$w, units = "days")
  d$id <- seq_len(nrow(d))
  fit <- design_of(y ~ poly(x, 2) + text + gap + day + flag + id - id, d)
  columns <- function(new) {
    frame <- new_frame(fit, new)
    c(design_columns(attr(frame, "terms"), frame, fit$contrasts)$x)
  }
  new <- d[7:8, names(d) != "id"]
  units(new$gap) <- "hours"
  expect_equal(columns(new), c(fit$x[7:8, ]))
  expect_error(columns(transform(new, text = "zz")), "`text` has new levels")
  expect_error(columns(transform(new, day = as.POSIXct(day))), "`day` was Date")
  expect_error(columns(transform(new, flag = "yes")), "`flag` was logical")
  expect_error(columns(new[names(new) != "gap"]), "lacks `gap`")
})

test_that("clusters follow the rows of the frame, and choose none", {
  clusters_of <- function(formula, data, ...) {
    frame_clusters(model_frame(match.call(), parent.frame()))
  }
  d <- transform(toy(), id = c(NA, rep(1:20, 5)))
  d$x[1] <- NA
  held <- ~ id + g
  want <- lapply(unname(d[-(1:2), c("id", "g")]), function(v) match(v, unique(v)))
  expect_identical(clusters_of(y ~ x, d, subset = -2, cluster = held), want)
  expect_identical(clusters_of(y ~ x, d, subset = -2, cluster = d[c("id", "g")]), want)
  own_action <- function(frame) frame[-(1:2), ]
  expect_identical(clusters_of(y ~ x, d, na.action = own_action, cluster = id), want[1])
  expect_error(clusters_of(y ~ z, d, cluster = ~id), "missing in 1")
  expect_error(clusters_of(y ~ z, d, cluster = 1:7), "has 7 values")
})

test_that("the parser returns the parts of a formula", {
  parts <- parse_formula(
    y ~ 0 + x + (1 + t || g) | id[t, u] + a:b + firm[[t]] | d ~ z, environment(),
    c("effects", "slopes", "random", "instruments")
  )
  expect_equal(parts$model, y ~ 0 + x)
  expect_equal(parts$random, list(list(terms = quote(1 + t), group = quote(g), correlated = FALSE)))
  expect_equal(unname(parts$effects), list(alist(id), alist(a, b), alist(firm)))
  expect_equal(parts$slopes[[1]], list(variables = alist(t, u), intercept = TRUE))
  expect_false(parts$slopes[[3]]$intercept)
  expect_equal(parts[c("treatments", "instruments")], alist(treatments = d, instruments = z))
})

test_that("other packages' syntax is refused with the way out", {
  d <- transform(toy(), id = rep_len(1:5, 101))
  advice <- list(
    "random" = c(y ~ (x | id), y ~ x + (x || id), y ~ x || id, y ~ x | id + (x | g), y ~ z:(1 | g)),
    "one bar" = c(y ~ x | 1, y ~ x | 0, y ~ x | id | g, y ~ x | id %in% g, y ~ x | offset(id)),
    "rq_iv" = c(y ~ x | z ~ w, y ~ x + (z ~ w), y ~ x | id | (z ~ w)),
    "rq_gam" = c(y ~ s(x), y ~ mgcv::te(x, z)), "rqss" = c(y ~ qss(x)),
    "cluster = " = c(y ~ x + cluster(id)),
    "as a factor" = c(y ~ x + strata(g), y ~ x + Error(id / g)), "on its left" = c(y | w ~ x),
    "no lag" = c(y ~ stats::lag(x), y ~ log(stats::lag(x, -1))), "one group" = c(y ~ x | id > 9)
  )
  for (words in names(advice)) {
    for (formula in advice[[words]]) {
      expect_error(rq(formula, data = d), words, class = "tauline_error_formula")
    }
  }
  expect_error(rq_iv(y ~ (x | id) | z ~ w, data = d), "random")
  named <- transform(d, s = x, cluster = id)
  expect_equal(rq(y ~ s | cluster, data = named)$rho, rq(y ~ x | id, data = d)$rho)
  s <- function(x) x^2
  name <- "id"
  expect_equal(rq(y ~ s(x) | d[[name]], data = d)$rho, rq(y ~ I(x^2) | id, data = d)$rho)
  expect_equal(rq(y ~ (x > 0.5 | z > 1), data = d)$rho, rq(y ~ I(x > 0.5 | z > 1), data = d)$rho)
})
