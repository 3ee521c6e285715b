# rq() and predict() through the formula, on data as people hold it, beside lm() and quantreg.
source("bench/common.R")
set.seed(1)

numbers <- function(n, p) {
  x <- matrix(rnorm(n * (p - 1)), n)
  data.frame(y = rowSums(x) + rt(n, 3), x)
}

mixed <- function(n) {
  d <- numbers(n, 4)
  d$region <- factor(sample(12, n, TRUE))
  d$sector <- sample(letters[1:5], n, TRUE)
  d$age <- sample(18:80, n, TRUE)
  d
}

fit_race <- function(name, formula, d) {
  peers <- list(lm = function() lm(formula, d))
  if (nrow(d) <= 1000) peers$quantreg <- function() quantreg::rq(formula, data = d)
  race(name, function() rq(formula, data = d), peers)
}

predict_race <- function(name, formula, d) {
  ours <- rq(formula, data = d)
  theirs <- lm(formula, d[seq_len(min(nrow(d), 1e4)), ])
  race(name, function() predict(ours, d), list(lm = function() predict(theirs, d)))
}

large <- numbers(1e6, 20)
report("formula", rbind(
  fit_race("200 x 3", y ~ ., numbers(200, 3)),
  fit_race("200 x 20, factors", y ~ ., mixed(200)),
  fit_race("1e4 x 20", y ~ ., numbers(1e4, 20)),
  fit_race("1e6 x 20", y ~ ., large),
  fit_race("1e6 x 20, missing values", y ~ ., within(large, X1[seq(1, 1e6, 100)] <- NA)),
  fit_race("1e6 x 20, factors", y ~ ., mixed(1e6)),
  predict_race("predict 200 x 3", y ~ ., numbers(200, 3)),
  predict_race("predict 1e6 x 20", y ~ ., large)
))
