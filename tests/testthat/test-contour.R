cloud <- function(n) {
  with_seed(1, within(data.frame(x = runif(n), a = rnorm(n), b = rnorm(n)), b <- b + a))
}

test_that("without predictors the region holds the points of that Tukey depth", {
  d <- cloud(61)
  y <- cbind(d$a, d$b)
  depth <- apply(y, 1, function(point) {
    angles <- atan2(y[, 2] - point[2], y[, 1] - point[1]) + pi / 2
    angles <- c(angles + 1e-7, angles - 1e-7)
    heights <- sweep(y, 2, point) %*% rbind(cos(angles), sin(angles))
    min(colSums(heights <= 0), colSums(heights >= 0))
  })
  fit <- rq_contour(cbind(a, b) ~ 1, c(0.1, 0.2), d, directions = 720)
  expect_identical(unname(predict(fit, type = "inside")), outer(depth, 61 * c(0.1, 0.2), `>=`))
})

test_that("normal data give ellipses that move with the predictor", {
  d <- transform(cloud(8000), a = a + 3 * x, b = b)
  fit <- rq_contour(cbind(a, b) ~ x, 0.1, d, directions = 48)
  corners <- predict(fit, data.frame(x = c(0.3, 0.7)))
  centred <- corners$a - 3 * c(0.3, 0.7)[corners$row]
  expect_lt(max(abs(sqrt(centred^2 + (corners$b - centred)^2) - qnorm(0.9))), 0.1)
  expect_equal(unname(fit$coverage), pchisq(qnorm(0.9)^2, 2), tolerance = 0.04)
})

test_that("regions follow a change of units, and weights are repeats", {
  d <- transform(cloud(101), w = rep_len(0:2, 101))
  region <- function(...) as.matrix(predict(rq_contour(..., tau = 0.123, directions = 24))[3:4])
  plain <- region(cbind(a, b) ~ 1, data = d, weights = w)
  expect_equal(region(cbind(a, b) ~ 1, data = d[rep(1:101, d$w), ]), plain)
  scaled <- region(cbind(a = a * 1e6, b = b * 1e-6) ~ 1, data = d, weights = w)
  expect_equal(scaled %*% diag(c(1e-6, 1e6)), plain, ignore_attr = TRUE)
})

test_that("a direction's line is a regression quantile", {
  d <- cloud(200)
  fit <- rq_contour(cbind(a, b) ~ x, 0.21, d, directions = 8)
  expect_equal(coef(summary(fit)), coef(summary(rq(a ~ x + b, 0.21, d))))
  expect_equal(confint(fit, angle = 90), confint(rq(b ~ x + a, 0.21, d)))
  expect_identical(nlevels(contour_chart(fit, NULL)$layers[[2]]$data$series), 3L)
})

test_that("bad input is named", {
  d <- cloud(30)
  expect_error(rq_contour(a ~ x, data = d), "two numeric responses")
  expect_error(rq_contour(cbind(a, b) ~ 1, 0.5, d), "below 0.5")
  expect_error(rq_contour(cbind(a, 2 * a + x) ~ x, data = d), "on a line")
  expect_identical(nrow(predict(rq_contour(cbind(a, b) ~ 1, 0.499, d))), 0L)
})

test_that("a wild response hardly moves a region", {
  d <- with_seed(1, data.frame(y = rnorm(300), z = rnorm(300)))
  extent <- function(d) sapply(predict(rq_contour(cbind(y, z) ~ 1, 0.1, d))[c("y", "z")], range)
  expect_equal(extent(transform(d, y = replace(y, 1, 1e9))), extent(d), tolerance = 0.05)
})
