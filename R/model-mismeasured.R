#' Quantile regression with mismeasured predictors
#'
#' Noise in a predictor flattens its slope, by a different amount at each level. This is Wei and
#' Carroll's correction, for noise whose size is known or is shown by repeated measurements.
#'
#' Each row gets a grid of candidates for its true values. They are weighted by their normal law
#' given the measurements and the other predictors, and by the density of the response under the
#' quantile process, which is fitted again until it settles. So the model must be linear at all
#' levels, the noise independent of everything else, and the true predictor about normal given the
#' others. Transform a skewed predictor first, or its intervals will be wide.
#'
#' The default errors are a sandwich that allows for every step. They grow by the bias that the true
#' predictor's skewness and kurtosis would cause, and with the share of the residuals' variance that
#' is noise in the predictors; above 80% they are withheld. `vignette("models")` reports their
#' coverage. `se = "boot"` repeats every step, but allows for neither bias.
#'
#' `predict()` takes true values of the predictors. Fitted values and residuals are at the measured
#' ones.
#'
#' @inheritParams rq
#' @param formula A model formula. Each mismeasured variable must be a term of its own; it may also
#'   enter interactions and functions such as `I(w^2)`.
#' @param tau Numeric vector of levels strictly between 0 and 1.
#' @param data A data frame, list or environment.
#' @param error_sd Named numeric vector: the standard deviation of the noise in each mismeasured
#'   variable. Name them as the formula does, as in `c("log(dose)" = 0.2)`.
#' @param replicates A formula such as `w ~ w2 + w3`, or a list of them: further measurements of the
#'   variable `w`, from which its noise is estimated. They may be missing in some rows. Up to four
#'   variables can be mismeasured in all.
#' @param ... Unknown arguments are an error.
#' @return A fit of class `"tauline_mismeasured"`, with the fields of an [rq()] fit that apply;
#'   `error_sd`; and `reliability`, the share of one measurement's variance, given the other
#'   predictors, that is not noise.
#' @references Wei, Y. and Carroll, R. J. (2009). Quantile regression with measurement error.
#'   *Journal of the American Statistical Association*, 104, 1129-1143.
#' @examples
#' # If the speeds were read with an error of 2 mph
#' rq_mismeasured(dist ~ speed, c(0.25, 0.75), cars, error_sd = c(speed = 2))
#' @export
rq_mismeasured <- function(formula, tau = 0.5, data, subset, weights, na.action, error_sd = NULL,
                           replicates = NULL, contrasts = NULL, ..., cluster = NULL, lag = NULL,
                           counts = FALSE) {
  refuse_dots(...)
  tau <- open_levels(tau)
  extras <- replicate_extras(replicates)
  noisy <- c(check_error_sd(error_sd), vapply(extras, function(extra) NA_real_, 0))
  if (!length(noisy) %in% 1:4 || anyDuplicated(names(noisy))) {
    stop_tauline(
      "argument", "Name from one to four mismeasured variables, each once: in `error_sd`, as in ",
      "c(w = 0.5), or in `replicates`, as in w ~ w2."
    )
  }
  design <- model_design(match.call(), parent.frame(), extras = extras)
  used <- framed_rows(design)
  problem <- mismeasured_problem(used, noisy, design$contrasts, check_flag(counts))
  found <- latent_solution(problem)
  fit <- new_fit(
    design, with_aliased(latent_planes(problem, found, tau), problem$free), tau,
    "tauline_mismeasured",
    method = "WeiCarroll", noisy = noisy, error_sd = sqrt(problem$law$noise),
    reliability = problem$law$reliability, process = found$process, rounds = found$rounds
  )
  with_dependence(without_loss(fit), lag, counts)
}

check_error_sd <- function(error_sd) {
  is_named <- !is.null(names(error_sd)) && all(nzchar(names(error_sd)))
  is_valid <- is.numeric(error_sd) && is_named && all(is.finite(error_sd) & error_sd >= 0)
  if (!is.null(error_sd) && !is_valid) {
    stop_argument(error_sd, "error_sd", "named standard deviations, such as c(w = 0.5)")
  }
  error_sd
}

#' @return Named list of calls, each of which gives a variable's `replicate_summary()`.
#' @noRd
replicate_extras <- function(replicates) {
  if (!is.null(replicates) && !is.list(replicates)) replicates <- list(replicates)
  extras <- lapply(replicates, function(formula) {
    is_valid <- inherits(formula, "formula") && length(formula) == 3L
    variables <- if (is_valid && !"." %in% all.names(formula)) attr(terms(formula), "variables")
    if (length(variables) < 3L) stop_argument(formula, "replicates", "a formula such as w ~ w2")
    as.call(c(list(replicate_summary), as.list(variables)[-1L]))
  })
  setNames(extras, vapply(replicates, function(formula) frame_label(formula[[2L]]), ""))
}

#' @return A matrix: each row's mean, number of measurements, and sum of squares about the mean.
#' @noRd
replicate_summary <- function(...) {
  columns <- lapply(list(...), plain_column)
  is_valid <- function(x) is.numeric(x) && !any(is.infinite(x)) || all(is.na(x))
  if (!all(vapply(columns, is_valid, NA)) || length(unique(vapply(columns, NROW, 0L))) > 1L) {
    stop_tauline("argument", "`replicates` must name numeric columns, with no infinite value.")
  }
  values <- do.call(cbind, columns)
  means <- rowMeans(values, na.rm = TRUE)
  unname(cbind(means, rowSums(!is.na(values)), rowSums((values - means)^2, na.rm = TRUE)))
}

#' @param used A `framed_rows()`.
#' @param noisy Named double vector: each variable's noise, `NA` if it has replicates.
#' @return A `latent_problem()` with the `free` columns, the `law`, and the candidates' `values`.
#' @noRd
mismeasured_problem <- function(used, noisy, contrasts, counts) {
  n <- length(used$y)
  columns <- function(values, rows = seq_len(n)) columns_at(used$frame, rows, values, contrasts)
  free <- free_columns(used$x)
  measured <- measurements(used$frame, noisy)
  # The columns that do not move with the mismeasured variables help to predict them.
  at_top <- columns(some_rows(apply(measured$means, 2L, range), rep(2L, n)))
  exact <- colSums(columns(measured$means) != at_top) == 0
  law <- measurement_law(measured, cbind(1, used$x[, exact, drop = FALSE]), used$weights, noisy)
  grid <- normal_grid(length(noisy))
  size <- length(grid$prior)
  rows <- rep(seq_len(n), each = size)
  values <- law$centres[rows, , drop = FALSE]
  for (pattern in seq_along(law$roots)) {
    own <- which(law$pattern[rows] == pattern)
    steps <- grid$points %*% law$roots[[pattern]]
    values[own, ] <- values[own, ] + steps[rep_len(seq_len(size), length(own)), ]
  }
  guess <- list(x = some_columns(columns(law$centres), free), y = used$y, weights = used$weights)
  problem <- latent_problem(
    some_columns(columns(values, rows), free), rep(size, n), used$y, used$y, used$weights,
    rep(grid$prior, n), guess, counts
  )
  c(problem, list(free = free, law = law, values = values))
}

#' The design of some rows of a frame, with other `values` for the variables that name their columns
#' @noRd
columns_at <- function(frame, rows, values, contrasts) {
  terms <- attr(frame, "terms")
  changed <- take_columns(frame, rows)
  for (name in colnames(values)) changed[[name]] <- values[, name]
  predvars <- as.list(attr(terms, "predvars"))[-1L]
  own <- match(colnames(values), names(frame))
  moved <- unlist(lapply(as.list(attr(terms, "variables"))[own + 1L], all.vars))
  for (j in setdiff(seq_along(predvars)[-1L], own)) {
    if (!any(all.vars(predvars[[j]]) %in% moved)) next
    known <- c(names(frame), names(attr(terms, "constants")))
    is_term <- is.numeric(frame[[j]]) && !j %in% attr(terms, "offset")
    if (!is_term || !all(all.vars(predvars[[j]]) %in% known)) {
      stop_tauline(
        "formula", listed(names(frame)[j]), " uses a mismeasured variable, so it must be a ",
        "numeric term whose variables are terms too. Compute the variable in `data` first."
      )
    }
    changed[[j]] <- suppressWarnings(eval(predvars[[j]], changed, terms_scope(terms)))
  }
  changed <- structure(changed, class = "data.frame", row.names = .set_row_names(length(rows)))
  x <- design_columns(terms, `attr<-`(changed, "terms", terms), contrasts)$x
  if (!all_finite(x)) {
    stop_tauline(
      "formula", "A term is not finite at some likely values of ", listed(colnames(values)),
      ". Give the noise on the scale of that term, such as the logarithm."
    )
  }
  x
}

#' A lattice in a ball, with probabilities that give it the standard normal's mean and covariance
#' @noRd
normal_grid <- function(dimension) {
  step <- 0.4 * dimension
  line <- step * seq(-3.8 %/% step, 3.8 %/% step)
  points <- as.matrix(expand.grid(rep(list(line), dimension)))
  points <- points[rowSums(points^2) < 3.8^2, , drop = FALSE]
  prior <- proportions(exp(-rowSums(points^2) / 2))
  list(points = unname(points) / sqrt(sum(prior * points[, 1L]^2)), prior = unname(prior))
}

#' @export
declared_traits.tauline_mismeasured <- function(fit) {
  delayedAssign("used", fit_design(fit))
  drawn <- function(multipliers = NULL) {
    rows <- reweighted(used, multipliers)
    mismeasured_problem(rows, fit[["noisy"]], fit[["contrasts"]], has_counts(fit))
  }
  errors <- function(fit, dependence) mismeasured_errors(fit, dependence, drawn())
  refit <- function(fit) {
    latent_refit(fit, function(by) tryCatch(drawn(by), tauline_error_noise = function(e) NULL))
  }
  notes <- function(fit) {
    sprintf(
      "Corrected for noise in `%s`: standard deviation %.3g, reliability %.2f.",
      names(fit[["noisy"]]), fit[["error_sd"]], fit[["reliability"]]
    )
  }
  new_traits(
    list(sandwich = errors, boot = refit_errors), refit,
    notes = notes, residuals = NULL, observed = FALSE
  )
}

# Where noise makes up much of the residuals, the response's own law is a small difference of large
# ones. The rounds leave it too wide and the slopes too flat, by about share / sqrt(1 - share^2)
# standard errors; that rule comes from simulation.
mismeasured_errors <- function(fit, dependence, problem) {
  share <- noise_share(problem, fit[["process"]])
  errors <- latent_errors(fit, dependence, problem, measurement_effects(problem))
  list(label = errors$label, influence = function(k) {
    influence <- errors$influence(k)
    influence$bread <- influence$bread / sqrt(1 - min(share, 0.8)^2)
    influence$findings <- c(influence$findings, if (share > 0.8) {
      new_finding(withholds = "intervals", paste(
        "No standard errors: noise in the predictors makes up nearly all of the residuals, so the",
        "data barely show the response's own spread. Check its size, or average more measurements."
      ))
    })
    influence
  })
}

# The share of the residuals' variance that is due to noise in the fitted median. It is also the
# share of that noise which the response reveals.
noise_share <- function(problem, process) {
  fitted <- c(design_product(problem$x, process[, ceiling(ncol(process) / 2)])) / problem$spread
  unknown <- function(share) {
    means <- colSums(matrix(share * fitted, ncol = length(problem$weights)))
    weighted.mean((fitted - means[problem$owner])^2, problem$weights[problem$owner] * share) + 1e-6
  }
  max(1 - unknown(latent_solution(problem, process)$share) / unknown(problem$prior), 0)
}
