#' Mixtures of quantile regressions
#'
#' For rows that come from several populations, each with its own regression, when nothing says
#' which. The errors of each have an unknown density whose `tau` quantile is zero (Wu and Yao 2016).
#' It is taken to have one mode, without which parallel planes could not be told apart.
#' The fit alternates between weighted exact fits with kernel densities of their residuals, and each
#' row's chances of membership; the steps shorten when they start to circle. Within a component the
#' errors must not depend on the predictors.
#'
#' There are local solutions. Each of the `starts` takes a few steps at the median, and the most
#' likely is run to the end. Every level sets out from its memberships, so a component is the same
#' population at all of them. The starts are the same on every call, and leave R's random stream
#' alone.
#'
#' A component *collapses* if it is left with too few rows to fit, or closes in on rows that lie
#' exactly on one plane. Either gives a warning, and no intervals. A start that leaves a
#' component too few rows is used only if there is no other. If the response has many ties, the
#' same holds for one that closes in on a plane.
#'
#' The criterion for the number of components is BIC. Its likelihood is that at the median, with
#' each row left out of the densities, and it counts each component's coefficients, share and scale.
#'
#' The errors are `se = "boot"`, with `R = 100` draws. Where components overlap, one can take in
#' another's long tail and bias both. So the draws start from blurred memberships, smooth half as
#' much, and are measured from the estimate. They take the number of components as given. Components
#' that overlap much are hardly told from one with an odd density, so they get no intervals; nor
#' does a mixture whose BIC is worse than one component's. `vignette("distributions")` reports
#' coverage.
#'
#' @inheritParams rq_treatment
#' @inheritParams rq
#' @param formula A model formula.
#' @param components Whole number; or several, among which the criterion chooses.
#' @param starts Whole number: the starts to try for each number of components.
#' @return An estimate with the methods of [rq_treatment()]. Its terms are `1:x`, `2:x` and so on,
#'   by falling share. It has the fields
#'   * `shares`: by component, and at several levels by level;
#'   * `memberships`: each row's chance of each component, likewise; rows of weight zero are left
#'     out;
#'   * `criterion`: a data frame with the `logLik` and `BIC` of each number of `components`, and
#'     whether it `collapsed`. One component is always among them.
#'
#'   `predict()` gives each component's quantiles: rows by components, and at several levels by
#'   level.
#' @references Wu, Q. and Yao, W. (2016). Mixtures of quantile regressions. *Computational
#'   Statistics and Data Analysis*, 93, 162-176.
#' @examples
#' fit <- rq_mixture(Petal.Length ~ Sepal.Width, data = iris, components = 1:2)
#' fit
#' fit$criterion
#' table(max.col(fit$memberships), iris$Species)
#' @export
rq_mixture <- function(formula, tau = 0.5, data, subset, weights, na.action, components = 2L,
                       starts = 20L, contrasts = NULL, ..., cluster = NULL, lag = NULL,
                       counts = FALSE) {
  refuse_dots(...)
  tau <- open_levels(tau)
  starts <- check_count(starts)
  if (length(components) == 0L) stop_argument(components, "components", "one or more whole numbers")
  components <- sort(unique(vapply(components, check_count, 0L, name = "components")))
  design <- model_design(match.call(), parent.frame(), formula, if (!missing(data)) data)
  problem <- mixture_problem(weighted_rows(design), check_flag(counts))
  if (as.double(max(components)) * (ncol(problem$x) + 2) > problem$size) {
    stop_tauline(
      "data", problem$size, " rows are too few for ", max(components), " `components`, each of ",
      "which needs two more rows than it has coefficients. Use fewer components or terms."
    )
  }
  asked <- components
  components <- union(1L, asked)
  searches <- lapply(components, best_mixture, problem, starts)
  criterion <- data.frame(components, logLik = vapply(searches, `[[`, 0, "log_likelihood"))
  parameters <- components * (sum(free_columns(problem$x)) + 2) - 1
  criterion$BIC <- log(problem$size) * parameters - 2 * criterion$logLik
  criterion$collapsed <- vapply(searches, function(run) any(run$state != 0L), NA)
  spurious <- vapply(searches, is_spurious, NA, problem)
  chosen <- order(!components %in% asked, spurious, criterion$BIC)[1L]
  found <- mixture_levels(problem, tau, with_tails(problem, searches[[chosen]]), design)
  fit <- new_estimate(
    design, found$coefficients, found$terms, tau, "tauline_mixture",
    shares = found$shares, memberships = found$memberships, states = found$states,
    settled = found$settled, criterion = criterion
  )
  for (note in unique(unlist(lapply(seq_along(tau), mixture_troubles, fit)))) {
    warn_tauline("convergence", note)
  }
  with_dependence(fit, lag, counts)
}

mixture_steps <- c(trial = 10L, whole = 200L)

#' @param rows A `weighted_rows()`.
#' @return What `native_regression_mixture()` takes, with the `weights` and their sum, the `size`.
#' @noRd
mixture_problem <- function(rows, counts) {
  repeats <- if (counts) check_counts(rows$weights)
  weights <- repeats %||% unit_weights(rows$weights, length(rows$y))
  residuals <- native_fit(rows$x, rows$y, 0.5, rows$weights, drop = TRUE)$residuals
  typical <- function(values) weighted_quantile(abs(values), 0.9)
  size <- round(sum(weights))
  list(
    x = rows$x, y = rows$y, rows = rows$rows, weights = weights, repeats = repeats, size = size,
    residuals = residuals, smoothing = 1,
    tolerance = 0.002 / sqrt(size), # sampling moves a share by 0.5 / sqrt(n)
    is_rounded = mean(tabulate(first_appearance(rows$y)) > 1L) > 0.25,
    least_scale = max(1e-7 * typical(residuals), 1e-12 * typical(rows$y), 1e-100)
  )
}

# States are 0 if sound, 1 if tied and 2 if empty. Rounding puts rows on a plane by chance.
is_spurious <- function(run, problem) any(run$state > if (problem$is_rounded) 0L else 1L)

best_mixture <- function(components, problem, starts) {
  run <- function(start, steps) {
    native_regression_mixture(problem, 0.5, problem$weights, start, mixture_steps[[steps]])
  }
  numbers <- seq_len(if (components == 1L) 1L else starts)
  trials <- with_private_stream(lapply_with_progress(numbers, label = "starts", function(number) {
    run(mixture_start(problem, components, number), "trial")
  }))
  best <- NULL
  spurious <- vapply(trials, is_spurious, NA, problem)
  ranking <- order(spurious, -vapply(trials, `[[`, 0, "log_likelihood"))
  for (trial in trials[ranking[!spurious[ranking]]]) {
    best <- run(trial$memberships, "whole")
    if (!is_spurious(best, problem)) {
      return(best)
    }
  }
  best %||% run(trials[[ranking[1L]]]$memberships, "whole")
}

# The first start slices the residuals of one plane. The others give each row to the nearest of some
# planes, each fitted to a few random rows.
mixture_start <- function(problem, components, number) {
  n <- length(problem$y)
  nearest <- if (number == 1L) {
    ceiling(components * rank(problem$residuals, ties.method = "first") / n)
  } else {
    moves <- vapply(seq_len(components), FUN.VALUE = numeric(ncol(problem$x)), function(k) {
      few <- sample.int(n, min(n, ncol(problem$x) + 1L), prob = problem$weights, replace = TRUE)
      c(native_fit(some_rows(problem$x, few), problem$residuals[few], 0.5)$coefficients)
    })
    moves <- matrix(replace(moves, is.na(moves), 0), ncol = components)
    max.col(-abs(problem$residuals - design_product(problem$x, moves)), "first")
  }
  diag(components)[nearest, , drop = FALSE]
}

# A start cuts the tails where components meet, and a kernel density never regains them. So the
# steps are taken again from blurred memberships.
with_tails <- function(problem, search) {
  start <- blurred(search$memberships, proportions(problem$weights))
  run <- native_regression_mixture(problem, 0.5, problem$weights, start, mixture_steps[["whole"]])
  (if (all(c(run$state, search$state) == 0L)) run else search)$memberships
}

#' Fit every level from one start, and put the components in order
#' @noRd
mixture_levels <- function(problem, tau, start, design) {
  runs <- lapply_with_progress(tau, label = "fitting", function(level) {
    native_regression_mixture(problem, level, problem$weights, start, mixture_steps[["whole"]])
  })
  stacked <- function(name, rows) {
    array(unlist(lapply(runs, `[[`, name)), c(rows, ncol(start), length(tau)))
  }
  memberships <- stacked("memberships", nrow(start))
  shares <- colSums(problem$weights * memberships) / sum(problem$weights)
  falling <- order(-rowSums(shares))
  labels <- list(as.character(seq_along(falling)), if (length(tau) > 1L) level_labels(tau))
  rows <- row_labels(design$frame)[problem$rows %||% TRUE]
  list(
    coefficients = stacked("coefficients", ncol(problem$x))[, falling, ],
    terms = paste0(rep(labels[[1L]], each = ncol(problem$x)), ":", design$names),
    shares = by_level(shares[falling, ], labels[[1L]], labels[[2L]]),
    memberships = by_component(memberships[, falling, ], rows, labels[[1L]], tau),
    states = matrix(stacked("state", 1L)[, falling, ], ncol(start)),
    settled = vapply(runs, `[[`, 0, "change") < 50 * problem$tolerance
  )
}

# Rows by components, and at several levels by level.
by_component <- function(values, rows, components, tau) {
  labels <- c(list(rows, components), if (length(tau) > 1L) list(level_labels(tau)))
  array(values, lengths(labels), labels)
}

mixture_troubles <- function(k, fit) {
  ways <- c("onto rows that lie exactly on one plane", "to too few rows, and has no coefficients")
  collapsed <- which(fit$states[, k] != 0L)
  c(
    sprintf(
      "Component %d collapsed %s. Try fewer `components` or more `starts`.",
      collapsed, ways[fit$states[collapsed, k]]
    ),
    if (!fit$settled[k]) "The memberships had not settled at the last step. Try fewer `components`."
  )
}
