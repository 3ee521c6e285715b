std_errors_of <- function(fit, ...) unname(sqrt(diag(vcov(fit, ...))))

test_that("the errors are those of the known density", {
  d <- toy(3e4)
  d$y <- 1e3 + d$x + (1 + 3 * d$x) * (d$y - 1 - 2 * d$x)
  d$time <- 1.7e9 + 100 * d$z
  tau <- c(0.5, 0.8)
  fit <- rq(y ~ x + g + time, tau, as_table(d), weights = w)
  x <- model.matrix(~ x + g + I(time - 1.7e9), d)
  bread <- lapply(tau, function(level) {
    solve(crossprod(x, x * d$w * dnorm(qnorm(level)) / (1 + 3 * d$x)))
  })
  truth <- function(j, k) {
    (min(tau[c(j, k)]) - tau[j] * tau[k]) * diag(bread[[j]] %*% crossprod(x * d$w) %*% bread[[k]])
  }
  cov <- unname(vcov(fit))
  expect_lt(max(abs(sqrt(diag(cov)[c(2:5, 7:10)] / c(truth(1, 1)[-1], truth(2, 2)[-1])) - 1)), 0.15)
  expect_lt(max(abs(diag(cov[2:5, 7:10]) / truth(1, 2)[-1] - 1)), 0.25)
})

test_that("a table that is fetched whole has the errors of its rows in memory", {
  d <- toy(150)[c(1:150, 1:30), ]
  d$lone <- as.double(seq_len(180) == 77)
  tau <- c(0.5, 0.85)
  expect_equal(
    vcov(rq(y ~ x + g + lone, tau, as_table(d), weights = w)),
    vcov(rq(y ~ x + g + lone, tau, d, weights = w))
  )
})

test_that("a sampled table has about those errors, with far-out rows and a growing spread", {
  d <- toy(2e4)
  d$y <- (0.1 + d$x^2) * (d$y - 1 - 2 * d$x)
  d$z[c(11, 9000)] <- c(300, 120)
  table <- as_table(d)
  errors <- replicate(2, std_errors_of(rq(y ~ x + z, 0.9, table, sample_rows = 4000)))
  expect_lt(max(abs(log(errors / std_errors_of(rq(y ~ x + z, 0.9, d))))), 0.2)
  expect_equal(errors[, 1L], errors[, 2L], tolerance = 0.005)
})

test_that("a rare level gets a wide error", {
  d <- toy(2e4)
  d$rare <- rep(c("yes", "no"), c(49, 2e4 - 49))
  error <- std_errors_of(rq(y ~ x + rare, data = as_table(d)))[3L]
  expect_equal(error, 0.5 / dnorm(0) / 7, tolerance = 0.4)
})

test_that("a quantile on a mass point has no error, and says why", {
  d <- toy(3000)
  d$y[d$g == "c" & d$w > 1] <- 2
  errors <- summary(rq(y ~ 0 + g, data = as_table(d)))
  expect_identical(unname(is.na(coef(errors)[, "Std. Error"])), c(FALSE, FALSE, TRUE))
  expect_output(print(errors), "tied")
})

clustered_rows <- function() {
  d <- toy(6000)
  d$id <- rep(1:100, each = 60)
  d$year <- rep(1:60, 100)
  d$x <- d$x[d$id]
  d$y <- d$y + 2 * d$z[d$id]
  d
}

test_that("clustered errors have the middle that the rows give", {
  d <- clustered_rows()
  tau <- c(0.3, 0.6)
  fit <- rq(y ~ x + g, tau, as_table(d), weights = w, cluster = ~ id + year)
  x <- model.matrix(~ x + g, d)
  r <- d$y - x %*% coef(fit)
  slopes <- d$w * (rep(tau, each = 6000) - 0.5 + sign(round(r, 10)) / 2)
  parts <- fit$table$sandwich
  scores <- cbind(x %*% parts$basis * slopes[, 1L], x %*% parts$basis * slopes[, 2L])
  middle <- function(id) {
    totals <- rowsum(scores, id)
    crossprod(totals) * nrow(totals) / (nrow(totals) - 1)
  }
  expect_equal(parts$clustered$middle, middle(d$id) + middle(d$year) - middle(1:6000))
  expect_output(print(summary(fit)), "100\\s+by\\s+60\\s+clusters")
})

test_that("clusters can be asked for later, while the table is there", {
  d <- clustered_rows()
  table <- as_table(d)
  fit <- rq(y ~ x, data = table)
  clustered <- std_errors_of(fit, cluster = ~id)
  expect_gt(clustered[2L], 3 * std_errors_of(fit)[2L])
  expect_equal(clustered, std_errors_of(rq(y ~ x, data = d), cluster = ~id), tolerance = 0.2)
  expect_error(vcov(fit, cluster = d$id), "`cluster` must be a formula")
  expect_error(vcov(fit, cluster = ~ log(z)), "`cluster` is missing")
  expect_error(vcov(fit, cluster = ~id, data = as_table(d[-1, ])), "changed")
  moved <- table
  table <- NULL
  expect_error(vcov(fit, cluster = ~id), "Give that table as `data`")
  expect_equal(std_errors_of(fit, cluster = ~id, data = moved), clustered)
})

test_that("confint, anova and intervals for new rows follow from the sandwich", {
  d <- toy(4000)
  d$z[1] <- NA
  table <- as_table(d)
  fit <- rq(y ~ x + g, data = table)
  expect_equal(unname(confint(fit)[, 2L] - coef(fit)), qt(0.975, 3996) * std_errors_of(fit))
  b <- coef(fit)[3:4]
  wald <- drop(b %*% solve(vcov(fit)[3:4, 3:4], b)) / 2
  expect_equal(anova(fit, rq(y ~ x, data = table))$table$Tn, wald)
  expect_gt(anova(rq(y ~ x + g, 1:3 / 4, table))$table$pvalue, 0.01)
  expect_error(anova(rq(y ~ x + z, data = table), rq(y ~ x, data = table)), "same rows")
  expect_error(anova(fit, rq(y ~ w, data = table)), "nested")
  expect_error(summary(fit, se = "boot"), "sandwich")
  bounds <- predict(fit, data.frame(x = 0, g = "a"), interval = "confidence")
  expect_equal(unname(bounds[1L, 2:3]), unname(confint(fit)[1L, ]))
})

test_that("few clusters widen the errors in a tail about as they do in memory", {
  ratios <- with_seed(1, replicate(10, {
    d <- data.frame(id = rep(1:25, 20), x = rnorm(25) + 0.3 * rnorm(500))
    d$y <- rnorm(25) + rnorm(500)
    in_table <- std_errors_of(rq(y ~ x, 0.9, as_table(d), cluster = ~id))
    in_table / std_errors_of(rq(y ~ x, 0.9, d), cluster = ~id)
  }))
  expect_equal(mean(ratios), 1, tolerance = 0.15)
})

# Forty states, of which the first few are treated, each with a shock of its own.
treated_states <- function(treated, size = 50) {
  with_seed(3, {
    d <- data.frame(state = rep(sprintf("s%02d", 1:40), each = size), x = rnorm(40 * size))
    d$treated <- as.double(d$state %in% sprintf("s%02d", seq_len(treated)))
    d$y <- d$x + rep(rnorm(40), each = size) + rnorm(40 * size)
    transform(d, w = 1 + (x > 0), t = 1:size)
  })
}

test_that("a term that rests on two clusters is widened as in memory", {
  d <- treated_states(2)
  table <- as_table(d)
  for (cluster in c(~state, ~ state + t)) {
    fit <- rq(y ~ x + treated, c(0.5, 0.8), table, weights = w, cluster = cluster)
    in_memory <- rq(y ~ x + treated, c(0.5, 0.8), d, weights = w, cluster = cluster)
    expect_lt(max(abs(log(std_errors_of(fit) / std_errors_of(in_memory)))), 0.35)
    expect_output(print(summary(fit)), "treated.*fewer\\s+than\\s+five\\s+clusters")
  }
})

test_that("the clusters' degrees of freedom are those of the rows", {
  d <- treated_states(3)
  d$g <- letters[1 + d$t %% 3]
  d$state[1001:2000] <- paste0("small", 1:1000) # too slight to be fetched
  fit <- rq(y ~ x * g + treated, 0.5, as_table(d), weights = w, cluster = ~state, sample_rows = 400)
  x <- model.matrix(~ x * g + treated, d)
  design <- whitened_rows(x, rep(TRUE, 7), as.double(d$w), list(counts = FALSE))
  in_memory <- native_cluster_degrees(match(d$state, unique(d$state)), design)
  expect_equal(fit$table$sandwich$clustered$concentration[[1L]]$df, in_memory$df, tolerance = 1e-6)
})

test_that("a term that rests on one cluster has no error", {
  table <- as_table(treated_states(1))
  fit <- rq(y ~ x + treated, data = table, sample_rows = 400)
  errors <- summary(fit, cluster = ~state)
  expect_identical(unname(is.na(coef(errors)[, "Std. Error"])), c(FALSE, FALSE, TRUE))
  expect_output(print(errors), "single\\s+cluster")
})

test_that("many slight clusters take one pass", {
  fit <- rq(y ~ x, data = as_table(transform(toy(4000), id = 1:2000)), cluster = ~id)
  expect_identical(fit$table$scans, 3L)
})
