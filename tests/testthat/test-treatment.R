trial <- function(n) {
  d <- data.frame(a = rnorm(n), w = runif(n, 1, 3))
  d$offer <- runif(n) < plogis(d$a)
  d$kind <- sample(3, n, TRUE, c(4, 1, 1))
  d$treated <- ifelse(d$kind == 1, d$offer, d$kind == 2)
  transform(d, y = a + c(0, 2, -2)[kind] + treated + rnorm(n))
}

test_that("the effects are those of weights from glm()", {
  set.seed(1)
  d <- trial(500)
  p <- fitted(glm(treated ~ a, quasibinomial, d, weights = w))
  gap <- function(weights) {
    arm <- function(own) weighted_quantile(d$y, 1:3 / 4, d$w * weights * own)
    arm(d$treated) - arm(!d$treated)
  }
  fit <- rq_treatment(y ~ treated, 1:3 / 4, d, weights = w, controls = ~a)
  expect_equal(c(coef(fit)), gap(ifelse(d$treated, 1 / p, 1 / (1 - p))))
  expect_equal(c(coef(update(fit, on = "treated"))), gap(ifelse(d$treated, 1, p / (1 - p))))
  expect_equal(fit$propensity, unname(p), tolerance = 1e-7)
  expect_lt(abs(fit$balance$after), abs(fit$balance$before) / 4)
  expect_output(print(summary(fit)), "Overlap.*Balance")
  expect_equal(c(diff(coef(marginal_quantiles(fit)))), c(coef(fit)))
  expect_equal(coef(update(fit, controls = ~ a + I(2 * a))), coef(fit))
  expect_equal(
    coef(update(fit, data = d[c("y", "a", "treated", "w")], controls = ~ . - w)), coef(fit)
  )
})

test_that("any two values are a treatment", {
  set.seed(2)
  d <- trial(200)
  want <- coef(rq_treatment(y ~ treated, 0.5, d))
  codings <- list(c(3, 7), c("control", "drug"), .Date(1:2), factor(2:3, 1:3), factor(2:1, 2:1))
  for (values in codings) {
    expect_equal(
      coef(rq_treatment(y ~ treated, 0.5, transform(d, treated = values[treated + 1]))), want
    )
  }
  expect_error(rq_treatment(y ~ kind, 0.5, d), "two values")
  expect_error(rq_treatment(y ~ treated + a, 0.5, d), "controls")
  expect_error(rq_treatment(y ~ treated, 0.5, d, controls = ~ treated * a), "covariate")
})

test_that("overlap is needed only for the rows that are described", {
  set.seed(3)
  d <- transform(trial(400), never = a < -1)
  d$treated[d$never] <- FALSE
  expect_error(
    rq_treatment(y ~ treated, 0.5, d, controls = ~never), class = "tauline_error_overlap"
  )
  fit <- rq_treatment(y ~ treated, 0.43, d, controls = ~never, on = "treated")
  expect_equal(coef(fit), coef(rq_treatment(y ~ treated, 0.43, d, subset = !never)))
})

test_that("an instrument gives the effect on compliers, however it is coded", {
  set.seed(4)
  d <- trial(2e4)
  fit <- rq_treatment(y ~ treated, 1:3 / 4, d, controls = ~a, instrument = ~offer)
  expect_lt(max(abs(coef(fit) - 1)), 0.15)
  expect_equal(fit$compliers, 2 / 3, tolerance = 0.03)
  expect_equal(confint(update(fit, instrument = ~ I(!offer))), confint(fit))
  weak <- update(fit, instrument = ~ I(w > 2))
  expect_true(all(is.na(confint(weak))))
  expect_output(print(summary(weak)), "weak")
})

test_that("on a mass point the interval is that between order statistics", {
  set.seed(5)
  d <- data.frame(treated = rep(0:1, each = 200), y = c(rep(0, 200), rpois(200, 3.6)))
  fit <- rq_treatment(y ~ treated, 0.5, d)
  expect_equal(c(confint(fit)), sort(d$y[201:400])[qbinom(c(0.025, 0.975), 200, 0.5) + 0:1])
  expect_output(print(summary(fit)), "mass point")
})

periods <- function(n) {
  d <- data.frame(group = rep(0:1, each = n / 2), after = 0:1, id = rep(seq_len(n / 2), each = 2))
  transform(d, y = rnorm(n / 2)[id] + group / 2 + after + group * after + rnorm(n) / 3)
}

test_that("differences in differences follow their formulas", {
  set.seed(6)
  d <- periods(404)
  cell <- function(g, t) d$y[d$group == g & d$after == t]
  at <- function(g, t, tau = 1:3 / 4) quantile(cell(g, t), tau, type = 1, names = FALSE)
  fit <- rq_did(y ~ group, 1:3 / 4, d, period = ~after)
  expect_equal(c(coef(fit)), at(1, 1) - at(0, 1, ecdf(cell(0, 0))(at(1, 0))))
  expect_equal(
    c(coef(update(fit, method = "quantiles"))), at(1, 1) - at(1, 0) - at(0, 1) + at(0, 0)
  )
  expect_lt(sum(diag(vcov(fit, cluster = d$id))), sum(diag(vcov(fit))) / 1.5)
  expect_true(all(is.na(confint(fit, cluster = d$group))))
})

test_that("changes that the controls do not show are not identified", {
  set.seed(7)
  d <- transform(periods(400), y = y + 3 * group)
  fit <- rq_did(y ~ group, c(0.05, 0.9), d, period = ~after)
  expect_equal(c(is.na(coef(fit))), c(FALSE, TRUE))
  expect_output(print(summary(fit)), "outside\\s+the\\s+range")
  tied <- rq_did(round(y + after / 2) ~ group, 0.4, periods(4000), period = ~after)
  expect_lt(tied$bounds[1L], tied$bounds[2L])
  expect_true(confint(tied)[1L] <= tied$bounds[1L] && confint(tied)[2L] >= tied$bounds[2L])
})

test_that("periods out of order and empty cells are refused", {
  d <- periods(40)
  expect_error(rq_did(y ~ group, 0.5, d, period = ~ factor(c("pre", "post")[after + 1])), "order")
  expect_error(rq_did(y ~ I(group * after), 0.5, d, period = ~after), "both periods")
  expect_error(rq_did(y ~ group, 0.5, d), "`period`")
})

test_that("a constant control has no balance to report", {
  set.seed(1)
  d <- transform(trial(534), year = 1985)
  fit <- rq_treatment(y ~ treated, 0.5, d, controls = ~ a + year)
  expect_equal(fit$balance[1L, ], update(fit, controls = ~a)$balance)
  expect_equal(c(fit$balance$before[2L], fit$balance$after[2L]), c(NA_real_, NA_real_))
})

test_that("each formula finds its variables where it was written", {
  set.seed(1)
  d <- trial(300)
  other <- rnorm(300)
  own <- local({
    other <- d$a
    coin <- d$offer
    list(controls = ~other, split = ~coin)
  })
  found <- rq_treatment(y ~ treated, 0.5, d, controls = own$controls, instrument = own$split)
  want <- rq_treatment(y ~ treated, 0.5, d, controls = ~a, instrument = ~offer)
  expect_equal(confint(found), confint(want))
  did <- function(period) coef(rq_did(y ~ treated, 0.5, d, period = period))
  expect_equal(did(own$split), did(~offer))
  gap <- function(group) coef(rq_decompose(y ~ a, 0.5, d, group = group))
  expect_equal(gap(own$split), gap(~offer))
})

test_that("a dot never stands for a variable that splits the rows", {
  set.seed(1)
  d <- trial(300)[c("y", "a", "w", "treated")]
  scores <- function(controls) rq_treatment(y ~ treated, 0.5, d, controls = controls)$propensity
  expect_equal(scores(~ .^2), unname(fitted(glm(treated ~ a * w, binomial, d))), tolerance = 1e-7)
  expect_equal(scores(~ . - treated), scores(~ a + w))
  expect_error(scores(~ a | w), "as a factor")
  limit <- 2
  gap <- rq_decompose(y ~ ., 0.5, d, group = ~ w > limit)
  expect_equal(coef(gap), coef(rq_decompose(y ~ a + treated, 0.5, d, group = ~ w > 2)))
  expect_equal(coef(update(gap, . ~ . - treated)), coef(update(gap, y ~ a)))
})

test_that("treated compliers are counted among the rows that are encouraged", {
  set.seed(1)
  d <- transform(trial(500), withheld = !offer)
  fit <- rq_treatment(y ~ treated, 0.5, d, controls = ~a, instrument = ~withheld, on = "treated")
  odds <- exp(predict(glm(offer ~ a, binomial, d)))
  untold <- weighted.mean(d$treated, odds * d$withheld)
  expect_equal(fit$compliers, mean(d$treated[d$offer]) - untold, tolerance = 1e-6)
  expect_match(fit$notes[1L], "of the rows with withheld = FALSE")
})
