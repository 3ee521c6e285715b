# Sample quantiles beside the fastest of collapse, quantreg and base R.
source("bench/common.R")
set.seed(1)

deciles <- 1:9 / 10
plain <- function(name, x, probs = deciles) {
  race(name, function() sample_quantile(x, probs), list(
    collapse = function() collapse::fquantile(x, probs),
    kuantile = function() quantreg::kuantile(x, probs)
  ))
}

x <- rnorm(2e6)
w <- runif(2e6)
group <- factor(sample(1e4, 2e6, TRUE))
columns <- matrix(x, 200)

report("sample", rbind(
  plain("deciles of 100", x[1:100]),
  plain("deciles of 1e4", x[1:1e4]),
  plain("deciles of 1e7", rnorm(1e7)),
  plain("median of 2e6", x, 0.5),
  plain("percentiles of 2e6", x, 1:99 / 100),
  plain("deciles of 2e6, sorted", sort(x)),
  plain("deciles of 2e6, very skewed", exp(5 * x)),
  plain("deciles of 2e6, ties", round(x)),
  race("weighted quartiles of 2e6", function() sample_quantile(x, 1:3 / 4, weights = w), list(
    collapse = function() collapse::fquantile(x, 1:3 / 4, w = w)
  )),
  race("medians of 1e4 groups", function() sample_quantile(x, 0.5, by = group), list(
    collapse = function() collapse::fmedian(x, group)
  )),
  race("medians of 1e4 columns", function() sample_quantile(columns, 0.5), list(
    collapse = function() collapse::fmedian(columns)
  )),
  race("expectile of 2e6", function() sample_expectile(x, 0.9), list(
    uniroot = function() uniroot(function(e) sum(abs(0.9 - (x < e)) * (x - e)), range(x))
  )),
  race("pinball loss of 2e6", function() pinball_loss(x, w, 0.9), list(
    base = function() mean((x - w) * (0.9 - (x < w)))
  ))
))
