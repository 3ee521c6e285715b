# What each stage of the default errors is worth: the coverage and width of 95% intervals with one
# stage turned off at a time, on designs that the constants were not chosen on.
#   Rscript bench/ablation.R ["held out" | tuning]      REPS=400 samples a design by default
source("bench/common.R")
source("bench/designs.R")

#' @param variants Named list of changes to the default's settings, or another `se`.
#' @return A data frame with a row for each variant and term. `width` is the median width over
#'   what the estimate's own spread needs. A missing interval is a miss.
judge <- function(design, variants, samples) {
  options(tauline.threads = 1, warn = -1)
  set.seed(sum(utf8ToInt(design$name)) + as.integer(Sys.getenv("SEED", "0")))
  usual <- tauline:::bread_settings
  on.exit(utils::assignInNamespace("bread_settings", usual, "tauline"))
  fits <- replicate(samples, rq(y ~ ., design$tau, design$draw()), simplify = FALSE)
  terms <- names(design$truth)
  off <- rbind(vapply(fits, function(fit) coef(fit)[terms], design$truth)) - design$truth
  needed <- 2 * apply(abs(off), 1, quantile, 0.95, na.rm = TRUE)
  do.call(rbind, Map(names(variants), variants, f = function(variant, change) {
    utils::assignInNamespace("bread_settings", utils::modifyList(usual, change), "tauline")
    ends <- vapply(fits, FUN.VALUE = matrix(0, length(terms), 2), function(fit) {
      confint(fit, se = change[["se"]])[terms, ]
    })
    low <- rbind(ends[, 1, ]) - design$truth
    high <- rbind(ends[, 2, ]) - design$truth
    data.frame(
      variant, design = design$name, term = terms,
      coverage = rowSums(low <= 1e-9 & high >= -1e-9, na.rm = TRUE) / samples,
      width = round(apply(high - low, 1, median, na.rm = TRUE) / needed, 2), row.names = NULL
    )
  }))
}

judge_all <- function(designs, variants, samples = as.integer(Sys.getenv("REPS", "400"))) {
  cells <- parallel::mclapply(designs, judge, variants, samples, mc.preschedule = FALSE)
  do.call(rbind, cells)
}

# Each design counts once, by its worst term for coverage and by the geometric mean for width.
overview <- function(cells) {
  do.call(rbind, lapply(split(cells, factor(cells$variant, unique(cells$variant))), function(own) {
    worst <- tapply(own$coverage, own$design, min)
    usable <- own[is.finite(log(own$width)), ]
    data.frame(
      variant = own$variant[1], designs = length(worst), under_90 = sum(worst < 0.9),
      under_93 = sum(worst < 0.93), worst = min(worst),
      mean = round(mean(tapply(own$coverage, own$design, mean)), 3),
      width = round(exp(mean(tapply(log(usable$width), usable$design, mean))), 3)
    )
  }))
}

stages <- list(
  "the default" = list(),
  "one round of bandwidths" = list(rounds = 1L),
  "no remote power" = list(remote_power = 0),
  "no leverage discount" = list(discount = 0, tail_discount = 0),
  "no secants" = list(secant_axes = 0L),
  "no deletion" = list(remoteness = Inf),
  "no misfit" = list(misfit_threshold = Inf),
  "no percentiles beside heaps" = list(percentile_heap = Inf),
  "se = \"nid\"" = list(se = "nid")
)

if (sys.nframe() == 0L) {
  tuning <- identical(commandArgs(TRUE), "tuning")
  cells <- judge_all(if (tuning) tuning_designs() else held_out_designs(), stages)
  topic <- if (tuning) "ablation-tuning" else "ablation"
  report(paste0(topic, "-default"), cells[cells$variant == "the default", -1])
  report(topic, overview(cells))
}
