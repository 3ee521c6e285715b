# Rows that hide their response or a predictor (src/model/latent.h): the self-consistent quantile
# process, the fit at chosen levels to the candidates that it gives, and the errors of both steps.

# At a round level, equal shares leave many optima, among which the columns' coding would choose.
tie_breaker <- 1e-7

#' @param x Matrix of full rank: the candidates, row after row.
#' @param sizes Integer vector: how many each row has.
#' @param lower,upper Double vectors: the bounds of each row's response.
#' @param weights `NULL` or a double vector, for the rows.
#' @param prior Double vector: the candidates' probabilities.
#' @param guess A list with likely `x`, `y` and `weights`, from which the process starts.
#' @param counts Flag: do the weights count repeats?
#' @return The `problem` of `native_latent()`, with each candidate's `owner` and a `start`.
#' @noRd
latent_problem <- function(x, sizes, lower, upper, weights, prior, guess, counts) {
  size <- if (counts) sum(weights %||% length(lower)) else length(lower)
  # Interpolating and smoothing K knots is off by O(1 / K^2), which falls faster than the errors.
  count <- min(max(round(1.7 * (size / ncol(x))^(1 / 3)), 3), 40)
  knots <- sin(pi / 2 * seq_len(count) / (count + 1))^2 + tie_breaker
  start <- native_fit(guess$x, guess$y, knots, guess$weights, residuals = FALSE)$coefficients
  start[is.na(start)] <- 0
  residuals <- guess$y - c(design_product(guess$x, start[, ceiling(count / 2)]))
  list(
    x = x, first = c(0L, cumsum(sizes)), owner = rep.int(seq_along(sizes), sizes), lower = lower,
    upper = upper, weights = weights %||% rep(1, length(lower)), prior = prior, knots = knots,
    spread = max(typical_size(residuals), 1e-9 * typical_size(guess$y), 1e-100), start = start,
    size = size, smoother = knot_smoother(knots),
    # Fixed places would leave the far tails empty, and each round would draw them in further.
    stagger = (order(order(lower, upper)) * (sqrt(5) - 1) / 2) %% 1
  )
}

# Left alone, the rounds gather the law into atoms, as nonparametric likelihood does. So each knot
# then moves part of the way to a curve through its neighbours (Silverman and others 1990). A cubic
# in normal scores keeps the law's skewness and kurtosis, as in Cornish and Fisher's expansion; a
# line would draw the law towards the normal, and bias the slopes under heavy tails.
knot_smoother <- function(knots, share = 0.3) {
  z <- qnorm(knots)
  smoother <- diag(length(z))
  for (k in seq_along(z)[-c(1L, length(z))]) {
    others <- utils::head(order(abs(seq_along(z) - k))[-1L], 4L)
    powers <- outer(z[others] - z[k], seq_along(others) - 1L, `^`)
    smoother[c(k, others), k] <- c(1 - share, share * solve(powers)[1L, ])
  }
  smoother
}

most_latent_rounds <- 200L

#' @param process `NULL`, or the process if it is already known.
#' @return As `native_latent()`, with the candidates' `weights`.
#' @noRd
latent_solution <- function(problem, process = NULL) {
  found <- if (is.null(process)) {
    native_latent(problem, problem$start, most_latent_rounds, 0.02 / sqrt(problem$size))
  } else {
    native_latent(problem, process)
  }
  c(found, list(weights = problem$weights[problem$owner] * found$share))
}

latent_planes <- function(problem, found, tau) {
  levels <- sorted_distinct(tau)
  nudged <- levels + tie_breaker * 4 * levels * (1 - levels)
  b <- native_fit(problem$x, found$y, nudged, found$weights, residuals = FALSE)$coefficients
  b[, match(tau, levels), drop = FALSE]
}

#' The `refitter()` of a fit with the field `process`
#' @param drawn Function of multipliers that gives a `latent_problem()`, or `NULL` if there is none.
#' @param planes Function like `latent_planes()`.
#' @noRd
latent_refit <- function(fit, drawn, planes = latent_planes) {
  function(multipliers = NULL, tau = fit[["tau"]]) {
    problem <- drawn(multipliers)
    if (is.null(problem)) {
      return(matrix(NA_real_, nrow(coef_by_level(fit)), length(tau)))
    }
    found <- latent_solution(problem, if (is.null(multipliers)) fit[["process"]])
    with_aliased(planes(problem, found, tau), problem$free)
  }
}

#' The error method of a fit with the fields `process` and `rounds`
#'
#' A level's equations are off by their own scores, and by what the errors of the process and of the
#' prior do to the candidates.
#' @param prior `NULL`, or a list: each candidate's `scores` for the parameters of the prior;
#'   each row's `effects` on the estimates of the first of them; and estimates of the rest, which
#'   the fit has `omitted` by taking them to be zero.
#' @noRd
latent_errors <- function(fit, dependence, problem, prior = NULL) {
  found <- latent_solution(problem, fit[["process"]])
  b <- coef_by_level(fit)[is_estimated(fit), , drop = FALSE]
  white <- whitened(problem$x, found$weights)
  unwhiten <- backsolve(white$back, diag(ncol(problem$x)))
  # Read only by levels that have an estimate.
  delayedAssign("parts", native_latent_information(
    replace(problem, "x", white["x"]), backsolve(white$back, found$process),
    backsolve(white$back, replace(b, is.na(b), 0)), fit[["tau"]],
    prior$scores %||% matrix(0, nrow(problem$x), 0L)
  ))
  delayedAssign("process", process_effects(parts, problem, fit[["rounds"]]))
  own <- seq_along(found$process)
  kept <- which(found$share > 1e-6 & found$weights > 0)
  x <- problem$x[kept, , drop = FALSE]
  counts <- (if (dependence$counts) found$weights else found$share)[kept]
  equation_errors(fit, dependence, "sandwich of both steps", function(b, k) {
    span <- level_span(k, ncol(x))
    target <- fit[["tau"]][k] * column_totals(x, found$weights[kept])
    bread <- equation_bread(x, found$y[kept], b, found$weights[kept], counts, target)
    onward <- parts$missing[, span, drop = FALSE] %*% unwhiten
    by_process <- onward[own, , drop = FALSE]
    memory <- process$memory %*% by_process %*% t.default(unwhiten %*% bread$inverse)
    bread$findings <- c(start_finding(memory), bread$findings)
    by_score <- process$total %*% by_process
    bread$scores <- parts$scores[, span] %*% unwhiten + design_product(parts$observed, by_score)
    if (is.null(prior)) {
      return(bread)
    }
    by_prior <- onward[-own, , drop = FALSE] + parts$complete[-own, , drop = FALSE] %*% by_score
    estimated <- seq_len(ncol(prior$effects))
    bread$scores <- bread$scores + prior$effects %*% by_prior[estimated, , drop = FALSE]
    c(bread, list(shifts = t.default(prior$omitted * by_prior[-estimated, , drop = FALSE])))
  })
}

#' The process as an EM algorithm would estimate it
#'
#' With C and M the complete and the missing information, s a row's score and S the smoother, a
#' round takes the row's effect d to (s + d M) C^-1 S.
#' @param parts Result of `native_latent_information()`.
#' @return A list of matrices: the `total` effect of a score on the process, and the process's
#'   `memory` of its start after very many rounds without smoothing.
#' @noRd
process_effects <- function(parts, problem, rounds) {
  own <- seq_len(ncol(parts$observed))
  complete <- parts$complete[own, , drop = FALSE]
  scale <- tcrossprod(sqrt(pmax(diag(complete), .Machine$double.xmin)))
  inverse <- invert_hessian(complete / scale)$bread / scale
  memory <- (complete - rows_gram(parts$observed, problem$weights)) %*% inverse
  smoother <- problem$smoother %x% diag(ncol(problem$x))
  power <- memory %*% smoother
  total <- inverse %*% smoother
  for (step in 1:8) { # by doubling
    if (2^(step - 1L) < max(rounds, 16L)) total <- total + total %*% power
    power <- power %*% power
    memory <- memory %*% memory
  }
  list(total = total, memory = memory)
}

#' Where the data say nothing, the rounds leave the process as they found it
#' @param memory Matrix: the effect of each coefficient of the starting process on a level's.
#' @noRd
start_finding <- function(memory) {
  p <- ncol(memory)
  shifted <- rowsum(memory, rep_len(seq_len(p), nrow(memory)))
  share <- max(Mod(eigen(shifted, only.values = TRUE)$values))
  if (!isTRUE(share < 0.3)) {
    new_finding(withholds = "intervals", paste(
      "No standard errors: the data hide too much to place this quantile, so the estimate rests on",
      "interpolation. Use a level nearer 0.5, or fewer terms."
    ))
  }
}
