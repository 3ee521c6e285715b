d <- transform(toy(), odd = z)
names(d)[ncol(d)] <- "a_b&c<d>%"
fit <- rq(y ~ x + `a_b&c<d>%`, c(0.25, 0.75), d)

lines_of <- function(...) {
  file <- tempfile()
  latex(..., file = file)
  readLines(paste0(file, ".tex"))
}

test_that("a summary knits to a table in each format, with its names escaped", {
  skip_if_not_installed("knitr")
  knit_to <- function(format, option = "echo = FALSE", after = NULL) {
    old <- knitr::opts_knit$get()
    on.exit(knitr::opts_knit$restore(old))
    knitr::opts_knit$set(rmarkdown.pandoc.to = format)
    chunk <- c(sprintf("```{r, %s}", option), "summary(fit)", after, "```")
    knitr::knit(text = chunk, quiet = TRUE)
  }
  count <- function(pattern, text) lengths(gregexpr(pattern, text, fixed = TRUE))
  expect_equal(count("<table", knit_to("html")), 1)
  expect_match(knit_to("html", "collapse = TRUE", "nobs(fit)"), "``` ?r\nnobs")
  expect_match(knit_to("html"), "a_b&amp;c&lt;d&gt;%", fixed = TRUE)
  expect_equal(count("\\begin{tabular}", knit_to("latex")), 1)
  expect_match(knit_to("latex"), "a\\_b\\&c\\textless{}d\\textgreater{}\\%", fixed = TRUE)
  expect_match(knit_to("docx"), "a\\_b\\&c\\<d\\>%", fixed = TRUE)
  fit <- rqss(dist ~ qss(speed), data = cars)
  expect_match(knitr::knit_print(summary(fit)), "Lambda")
})

test_that("a knitted table has the levels side by side, with its facts, in readable digits", {
  skip_if_not_installed("knitr")
  row_of <- function(summary, start, below = 0) {
    lines <- strsplit(knitr::knit_print(summary), "\n")[[1]]
    trimws(strsplit(lines[which(startsWith(lines, start)) + below], "|", fixed = TRUE)[[1]][-1:-2])
  }
  curved <- rq(foodexp ~ income + I(income^2), c(0.25, 0.75), engel)
  s <- summary(curved)
  expect_equal(as.double(row_of(s, "|income")), unname(coef(curved)[2, ]), tolerance = 0.002)
  expect_lt(max(abs(as.double(row_of(s, "|I(inc")) / coef(curved)[3, ] - 1)), 0.01)
  expect_match(row_of(s, "|I(inc", 1), "^[(]0[.]0000[0-9]{3}[)]$")
  expect_equal(row_of(s, "|N "), c("235", "235"))
  expect_equal(row_of(s, "|Pseudo"), sprintf("%.3f", sapply(s, `[[`, "pseudo_r2")))
  expect_match(knitr::knit_print(summary(curved, se = "nid")), summary(curved, "nid")[[1]]$label)
  iv <- rq_iv(mpg ~ hp | wt ~ disp, c(0.3, 0.6), mtcars)
  bounds <- confint(iv, "wt")
  expect_equal(row_of(summary(iv), "|wt", 1), sprintf("[%.2f, %.2f]", bounds[, 1], bounds[, 2]))
  expect_match(lines_of(summary(iv)), sprintf("(%.3f,", bounds[1]), fixed = TRUE, all = FALSE)
})

test_that("latex() puts errors or intervals under the estimates", {
  s <- summary(fit)
  cell <- sprintf("\\underset{(%.2f)}{%.2f}", coef(s[[2]])["x", 2], coef(fit)["x", 2])
  expect_match(grep("^x &", lines_of(s, digits = 2), value = TRUE), cell, fixed = TRUE)
  turned <- lines_of(s, digits = 2, transpose = TRUE)
  expect_match(grep("^0.75 &", turned, value = TRUE), cell, fixed = TRUE)
  ranks <- table.rq(y ~ x, c(0.25, 0.75), data = d)
  bounds <- do.call(sprintf, c("(%.3f,\\,%.3f)", as.list(unname(coef(ranks[[1]])["x", 2:3]))))
  expect_match(grep("^x &", lines_of(ranks), value = TRUE), bounds, fixed = TRUE)
  expect_length(grep("^x & .* & .* & .* & ", lines_of(s[[1]])), 1)
})

test_that("latex() takes summaries that a script gathered, or that quantreg made", {
  gathered <- lapply(fit$tau, function(tau) summary(update(fit, tau = tau), se = "iid"))
  class(gathered) <- "summary.rqs"
  expect_equal(lines_of(gathered), lines_of(summary(fit, se = "iid")))
  withr::local_dir(withr::local_tempdir())
  latex.summary.rqs(gathered)
  expect_equal(dir(), "gathered.tex")
  skip_if_not_installed("quantreg")
  theirs <- summary(quantreg::rq(y ~ x, fit$tau, d), se = "iid")
  slope <- sprintf("%.2f", coef(theirs[[1]])["x", 1])
  expect_match(lines_of(theirs, digits = 2), slope, all = FALSE, fixed = TRUE)
})

test_that("every option of a table has its effect", {
  x <- matrix(c(1.234, -20.5, Inf, NA, 3e-9, 6), 3, dimnames = list(c("a", "b", "c"), c("u", "v")))
  has <- function(text, ...) expect_match(lines_of(x, ...), text, fixed = TRUE, all = FALSE)
  has("b & $-20.5$ & $0.000$ \\\\", cdec = c(1, 3))
  has("c & $\\infty$ & $6.00$ \\\\", rdec = c(0, 1, 2))
  has("a & $1{\\cdot}2$ &  \\\\", dec = 1, cdot = TRUE)
  has("3 \\times 10^{-9}", digits = 2)
  has("{rD{.}{.}{-1}D{.}{.}{-1}}", dcolumn = TRUE, rowlabel.just = "r")
  has("\\multicolumn{2}{c}{both}", cgroup = "both")
  has("\\textbf{last}", rgroup = c("first", "last"), n.rgroup = 2:1)
  has(
    "\\caption[short]{long}\\label{mine}",
    caption = "long", caption.lot = "short", label = "mine"
  )
  has("\\newpage", longtable = TRUE, lines.page = 2)
  has("\\\\hline", double.slash = TRUE)
  expect_match(lines_of(x, table.env = FALSE)[1], "tabular")
  expect_error(lines_of(x, cdec = 1:3), "`cdec`")
  expect_error(lines_of(x, rgroup = c("p", "q")), "`n.rgroup`")
})

test_that("a summary's decimals are used, or said to have no effect", {
  fit <- rq(foodexp ~ income, 0.5, engel)
  expect_output(latex(summary(fit), file = "", dec = 1), "income & $0.6$", fixed = TRUE)
  expect_output(latex(summary(fit), file = "", cdec = 2:5), "income & $0.56$", fixed = TRUE)
  several <- summary(update(fit, tau = 1:2 / 3))
  expect_warning(latex(several, file = tempfile(), dec = 1), "`dec` has no effect")
})
