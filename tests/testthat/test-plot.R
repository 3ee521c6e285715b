drawn <- function(code) {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  before <- graphics::par("mfrow", "mar", "oma", "cex")
  value <- expect_silent(code)
  expect_equal(graphics::par("mfrow", "mar", "oma", "cex"), before)
  value
}

test_that("coefficient plots return what they draw", {
  fit <- rq(y ~ x + g, 1:3 / 4, toy(), weights = w)
  mean_fit <- lm(y ~ x + g, toy(), weights = w)
  expect_equal(drawn(plot(fit)), cbind(coef(fit), ols = coef(mean_fit)))
  expect_equal(drawn(plot(fit, 2, FALSE)), coef(fit)[2, , drop = FALSE])
  value <- drawn(plot(summary(fit), level = 0.8))
  expect_equal(value$z[, 2:3, "ols"], confint(mean_fit, level = 0.8), ignore_attr = TRUE)
  middle <- rq(y ~ x + g, 0.5, toy(), weights = w)
  expect_equal(value$z[, 1, 2], coef(middle))
  expect_true(all(value$Ylim[1, ] <= value$z[, 2, 1] & value$z[, 3, 1] <= value$Ylim[2, ]))
  expect_equal(drawn(plot(summary(fit), ylim = value$Ylim * 2))$Ylim, value$Ylim * 2)
  value <- drawn(plot(summary(middle), ols = FALSE))
  expect_equal(value$z[, 2:3, 1], confint(middle), ignore_attr = TRUE)
})

test_that("quantreg's arguments are taken", {
  fit <- rq(foodexp ~ income, 1:4 / 5, engel)
  drawn(plot(fit, mfrow = 2:1, main = c("a", "b"), col = 1:2, lty = 2:3, type = "l", las = 1))
  drawn(plot(
    summary(fit),
    parm = 2, mar = c(5, 4, 2, 2), main = "", xlab = "tau", ylab = quote(beta), cex = 1, pch = 19,
    col = gray(c(0, 0.75)), border = 1, lcol = 2
  ))
  drawn(plot(summary(fit, se = "rank")))
  drawn(plot(rq(foodexp ~ income, -1, engel), 1, 2))
})

test_that("curves are predictions at typical values, in the rows used", {
  d <- toy()
  d$y[3] <- NA
  fit <- rq(y ~ poly(x, 2) + log(w) + g + offset(z), c(0.2, 0.8), d, subset = x > 0.2)
  curves <- drawn(plot(fit, which = "curves"))
  upper <- curves[curves$tau == 0.8, ]
  expect_equal(upper$fit, unname(predict(fit, upper)[, 2]))
  expect_equal(range(upper$x[upper$g == "b"]), range(subset(d[-3, ], x > 0.2 & g == "b")$x))
  expect_true(all(curves$lower < curves$fit & curves$fit < curves$higher))
  expect_equal(nrow(drawn(plot(fit, along = ~g))), 6)
  expect_length(unique(drawn(plot(fit, by = FALSE))$g), 1)
})

test_that("awkward fits plot", {
  d <- toy()
  d$day <- as.Date("2020-01-01") + 1:101
  d$`odd name` <- d$x > 0.5
  d$pair <- cbind(d$x, d$z)
  models <- list(y ~ day + `odd name`, y ~ x + I(2 * x), y ~ w + pair, w ~ g, y ~ x + factor(w))
  for (model in models) {
    fit <- rq(model, data = d, weights = rep(0:1, c(5, 96)))
    for (which in plot_kinds) drawn(plot(fit, which = which))
  }
  drawn(plot(rq(y ~ 1, data = d)))
  drawn(plot(rq(y ~ x, 0:1, d[1:2, ])))
  drawn(plot(rq(y ~ x, 1:2 / 3, d), which = "diagnostics"))
  drawn(plot(quantile_coverage(rq(y ~ x, 1:2 / 3, d), by = ~g)))
})

test_that("bad plot arguments are named", {
  fit <- rq(y ~ log(x), 1:2 / 3, toy())
  expect_error(plot(fit, parm = "z"), "parm")
  expect_error(plot(fit, along = "z"), "along")
  expect_error(plot(fit, which = "diagnostics", parm = 1), "parm")
  expect_error(plot(fit, ylim = 1), "ylim")
  expect_error(plot(fit, mfrow = 2), "mfrow")
  drawn(expect_warning(plot(fit, colour = 2), "colour"))
  expect_error(plot(rq(y ~ 1, data = toy()), which = "curves"), "predictor")
  fit$call$data <- quote(gone)
  expect_error(plot(fit, which = "curves"), "`data`")
  drawn(plot(fit, data = toy()))
})

test_that("layers with and without series mix", {
  chart <- new_chart(
    chart_band(1:2, 0, c(1, Inf)), chart_points(1:2, 1:2, series = level_series(1:2 / 3)),
    xlab = "x", ylab = "y"
  )
  expect_equal(legend_keys(drawn(draw_chart(chart)))$label, c("33.3%", "66.7%"))
})

test_that("a legend stays inside the plot and off the data", {
  points <- expand.grid(x = 1:20, y = 1:20)
  for (inches in c(3.5, 7)) {
    for (labels in list(c("a", "b"), letters[1:11], strrep(c("a", "b"), 60))) {
      chart <- new_chart(
        chart_points(points$x, points$y, series = rep_len(labels, 400)),
        xlab = "x", ylab = "y", legend = "Title", log = if (inches < 7) "y" else ""
      )
      grDevices::pdf(NULL, inches, inches)
      draw_chart(restyle_chart(chart, legend = FALSE))
      place <- legend_place(chart, panel_contents(chart)[[1]], legend_keys(chart))
      draw_chart(chart)
      box <- do.call(draw_legend, c(place$arguments, plot = FALSE))$rect
      usr <- par("usr")
      grDevices::dev.off()
      x <- box$left + c(0, box$w)
      y <- box$top - c(box$h, 0)
      expect_true(all(findInterval(x, usr[1:2]) == 1, findInterval(y, usr[3:4]) == 1))
      heights <- if (inches < 7) log10(points$y) else points$y
      expect_false(any(findInterval(points$x, x) == 1 & findInterval(heights, y) == 1))
    }
  }
})

test_that("thinning keeps distinct rows from all parts", {
  rows <- thinned_rows(1e6)
  expect_equal(anyDuplicated(rows), 0)
  expect_equal(tabulate(rows %% 4 + 1), rep(2500, 4), tolerance = 0.02)
})

test_that("autoplot shows the same numbers", {
  skip_if_not_installed("ggplot2", "3.4.0")
  fit <- rq(y ~ x + g, 1:3 / 4, toy())
  plot <- ggplot2::autoplot(fit, type = "l")
  expect_setequal(ggplot2::layer_data(plot, length(plot$layers))$y, c(coef(fit)))
  objects <- list(summary(fit), update(fit, tau = 0.5), quantile_coverage(fit, by = ~g))
  for (object in objects) drawn(ggplot2::ggplot_build(ggplot2::autoplot(object)))
  drawn(print(ggplot2::autoplot(fit, along = "x")))
})

test_that("geom_rq() fits each group, with weights", {
  skip_if_not_installed("ggplot2", "3.4.0")
  plot <- ggplot2::ggplot(toy(), ggplot2::aes(x, y, colour = g, weight = w)) +
    geom_rq(tau = c(0.3, 0.6), formula = y ~ poly(x, 2), se = TRUE, n = 5)
  points <- drawn(ggplot2::layer_data(plot))
  expect_length(unique(points$group), 6)
  fit <- rq(y ~ poly(x, 2), 0.3, toy(), g == "a", weights = w)
  expect_equal(points$y[1:5], unname(predict(fit, points[1:5, ])))
  expect_true(all(points$ymin < points$ymax))
  expect_error(geom_rq(tau = 50), "tau")
  expect_error(geom_rq(formula = log(y) ~ x), "formula")
})

test_that("options of bands take effect or are refused", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  fit <- rq(dist ~ speed, data = cars)
  expect_identical(rownames(plot(fit, level = 0.5)), names(coef(fit)))
  expect_error(plot(fit, which = "diagnostics", errors = list(se = "nid")), "errors")
  smooth <- rqss(dist ~ qss(speed, lambda = 5), data = cars)
  expect_true("lower" %in% names(plot(smooth, which = "curves", bands = TRUE)))
  expect_error(plot(smooth, which = "curves", coverage = 0.5), "coverage")
})

test_that("bands have confint()'s level, and a legend names only what is drawn", {
  fit <- rq(foodexp ~ income, c(0.25, 0.75), engel)
  chart <- fit_chart(fit, NULL, list(), NULL, list())
  expect_equal(chart$layers[[1]]$data$y, unname(confint(fit)[, 1]))
  expect_true("95% confidence" %in% legend_keys(chart)$label)
  expect_false("Quantile regression" %in% legend_keys(restyle_lines(chart, "n", NULL))$label)
  beyond <- rq(foodexp ~ income, c(0.9998, 0.9999), engel)
  expect_true(all(is.na(confint(beyond))))
  labels <- legend_keys(fit_chart(beyond, NULL, list(), NULL, list()))$label
  expect_equal(labels, c("Quantile regression", "Least squares"))
})

test_that("a plot of coefficients shows where its intervals are centred, and where they lack", {
  d <- transform(toy(300), id = rep(1:60, 5))
  chart_of <- function(fit) fit_chart(fit, "coefficients", list(), NULL, list())
  crosses <- function(chart) Filter(function(layer) layer$pch == 4, chart$layers)
  for (tau in list(0.7, c(0.3, 0.7))) {
    fit <- rq(y ~ x | id, tau, d)
    expect_equal(crosses(chart_of(fit))[[1]]$data$y, unname(rowMeans(confint(fit))))
    expect_length(crosses(chart_of(rq(y ~ x, tau, d))), 0)
  }
  expect_null(chart_of(fit)$note)
  expect_match(chart_of(rq(y ~ x, c(0.001, 0.5), d))$note, "missing")
})
