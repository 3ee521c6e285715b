# The sandwich written out, for a matrix that says how much each pair of rows counts.
written_out <- function(fit, pairs) {
  bread <- summary(fit, se = "ker", covariance = TRUE)$Hinv
  scores <- model.matrix(fit) * (fit$weights %||% 1) * (fit$tau - 0.5 + sign(resid(fit)) / 2)
  bread %*% crossprod(scores, pairs %*% scores) %*% bread
}
same_cluster <- function(id) outer(id, id, `==`) / (1 - 1 / length(unique(id)))

panel <- function() {
  d <- transform(toy(600), firm = rep(1:30, 20), year = rep(1:20, each = 30))
  transform(d, y = y + sin(firm) * (1 + x) + cos(3 * year) * (1 - 2 * x))
}

test_that("clustered and Newey-West errors follow their formulas", {
  d <- panel()
  fit <- rq(y ~ x, 0.3, d, weights = w)
  follows <- function(pairs, ...) {
    expect_equal(vcov(fit, "ker", ...), written_out(fit, pairs), ignore_attr = TRUE)
  }
  follows(same_cluster(d$firm), cluster = ~firm)
  follows(same_cluster(paste(d$firm, d$g)), cluster = ~ firm:g)
  either <- same_cluster(d$firm) + same_cluster(d$year) - same_cluster(1:600)
  follows(either, cluster = ~ firm + year)
  follows(pmax(1 - abs(outer(1:600, 1:600, `-`)) / 5, 0), lag = 4)
  expect_equal(summary(fit, cluster = ~ firm + year)$rdf, 19)
})

test_that("clusters follow subset, missing values and zero weights", {
  d <- panel()
  d$y[c(3, 50)] <- NA
  d$w[c(8, 70)] <- 0
  fit <- rq(y ~ x, data = d, subset = z > -1, weights = w, na.action = na.exclude)
  used <- d[d$z > -1 & !is.na(d$y) & d$w > 0, ]
  want <- vcov(rq(y ~ x, data = used, weights = w), cluster = used$firm)
  for (cluster in list(~firm, d$firm, d["firm"], d$firm[d$z > -1], as.character(used$firm))) {
    expect_equal(vcov(fit, cluster = cluster), want)
  }
  backwards <- rq(y ~ x, data = used, subset = rev(seq_along(y)), weights = w)
  expect_equal(vcov(backwards, cluster = ~firm), want)
})

test_that("a bad cluster or lag is named", {
  d <- panel()
  fit <- rq(y ~ x, data = d)
  expect_error(vcov(fit, cluster = 1:7), "has 7 values")
  expect_error(vcov(fit, cluster = "firm"), "such as ~ id")
  expect_error(vcov(fit, cluster = ~nowhere), "nowhere")
  expect_error(vcov(fit, cluster = ~ firm + year + g), "one or two")
  expect_error(vcov(fit, cluster = replace(d$firm, 2, NA)), "missing in 1")
  expect_error(vcov(fit, cluster = rep(1, 600)), "at least two")
  expect_error(vcov(fit, lag = 600), "`lag` must be")
  expect_error(vcov(fit, lag = 2, cluster = ~firm), "cannot go with `cluster`")
  d <- d[600:1, ]
  expect_error(vcov(fit, cluster = ~firm), "changed since")
})

test_that("the covariance across levels is that of the Brownian bridge", {
  fit <- rq(y ~ x, c(0.25, 0.6), toy(300))
  s <- summary(fit, se = "nid", covariance = TRUE)
  joint <- vcov(fit, se = "nid")
  expect_equal(unname(joint[1:2, 3:4]), 0.25 * 0.4 * s[[1]]$Hinv %*% s[[1]]$J %*% s[[2]]$Hinv)
  expect_equal(unname(joint[3:4, 3:4]), s[[2]]$cov)
  expect_identical(rownames(joint)[4], "tau= 0.60:x")
})

test_that("a uniform band has the critical value of the largest t statistic", {
  fit <- rq(y ~ 1, c(0.25, 0.75), toy(5000))
  bounds <- confint(fit, uniform = TRUE, level = 0.9)
  critical <- (bounds[[1, 2]] - bounds[[1, 1]]) / 2 / sqrt(vcov(fit)[1, 1])
  # Two sample quartiles have the correlation 1/3.
  other_inside <- function(z) diff(pnorm(c(-critical, critical), z / 3, sqrt(8 / 9)))
  inside <- integrate(function(z) dnorm(z) * vapply(z, other_inside, 0), -critical, critical)
  expect_equal(inside$value, 0.9, tolerance = 0.01)
})

test_that("confint takes terms, levels and methods that give bounds", {
  fit <- rq(y ~ x + z, data = toy())
  table <- coef(summary(fit))
  expect_equal(c(confint(fit, 2, 0.8)), table[2, 1] + qt(c(0.1, 0.9), 98) * table[2, 2])
  ranks <- coef(summary(fit, se = "rank", alpha = 0.05))[, 2:3]
  expect_equal(confint(fit, se = "rank"), ranks, ignore_attr = TRUE)
  expect_error(confint(fit, "w"), "`parm` must be")
  expect_identical(dim(vcov(rq(y ~ x + I(2 * x), data = toy()), complete = FALSE)), c(2L, 2L))
})

test_that("any estimator's scores and Jacobian give its sandwich", {
  d <- panel()
  fit <- rq(y ~ x, data = d, weights = w)
  z <- cbind(1, d$x + d$z)
  jacobian <- crossprod(z, d$w * (1 + d$x) * model.matrix(fit))
  for (counts in c(FALSE, TRUE)) {
    dependence <- fit_dependence(fit, counts = counts)
    design <- whitened_rows(z, c(TRUE, TRUE), as.double(d$w), dependence)
    influence <- function(k) {
      bread <- solve(design$basis, solve(jacobian, solve(t(design$basis)))) * design$unit
      new_influence(design, bread, d$y - 2)
    }
    level <- sandwich(list(influence = influence), dependence, 1L, FALSE, FALSE)$levels[[1]]
    scores <- z * (d$y - 2) * d$w^(if (counts) 0.5 else 1)
    expect_equal(
      congruent(level$side, level$middle), crossprod(scores %*% t(solve(jacobian))),
      ignore_attr = TRUE
    )
  }
})

test_that("clusters are not read from data that were reordered after the fit", {
  chicks <- as.data.frame(ChickWeight)
  fits <- list(
    rq(log(weight) ~ sqrt(Time), data = chicks),
    rq(cbind(weight) ~ poly(Time, 2), data = chicks),
    rq(log(weight) ~ sqrt(Time), data = chicks, model = FALSE),
    rq(dither(weight) ~ sqrt(Time), data = chicks)
  )
  for (fit in fits) expect_equal(vcov(fit, cluster = ~Chick), vcov(fit, cluster = chicks$Chick))
  chicks <- chicks[order(chicks$Time), ]
  for (fit in fits) expect_error(vcov(fit, cluster = ~Chick), "have changed")
})

test_that("the leverage of clusters has the axes and degrees of freedom that eigen() gives", {
  for (p in c(1, 2, 5, 13, 40)) {
    cluster <- rep(1:12, c(rep(3, 6), rep(45, 6)))
    x <- with_seed(p, matrix(rt(length(cluster) * p, 4), ncol = p))
    design <- whitened_rows(x, rep(TRUE, p), NULL, list(counts = FALSE))
    z <- x %*% design$basis
    leverages <- lapply(split(seq_along(cluster), cluster), \(at) crossprod(z[at, , drop = FALSE]))
    leverages <- Filter(function(l) sum(diag(l)) >= 0.01, leverages)
    axes <- eigen(Reduce(`+`, lapply(leverages, crossprod)))$vectors[, p:1, drop = FALSE]
    found <- native_cluster_degrees(cluster, design)
    expect_equal(abs(crossprod(found$axes, axes)), diag(p), tolerance = 1e-8)
    shares <- rbind(vapply(leverages, function(l) colSums(axes * (l %*% axes)), numeric(p)))
    t <- shares^2 / (1 - shares)
    expect_equal(1 / found$df, rowSums(shares^2) + rowSums(t)^2 - rowSums(t^2))
  }
  equal <- whitened_rows(matrix(1, 60), TRUE, NULL, list(counts = FALSE))
  expect_equal(native_cluster_degrees(rep(1:6, 10), equal)$df, 5)
})
