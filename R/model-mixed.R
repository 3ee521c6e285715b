#' Quantile regression with random effects
#'
#' Geraci and Bottai's (2014) model: each group has normal random intercepts or slopes \eqn{u}, and
#' given those the response has the quantile \eqn{x'\beta + z'u}. The fit maximises a working
#' likelihood in which the errors have an asymmetric Laplace distribution, at each level by itself.
#'
#' @section Which quantile it estimates:
#' It is the quantile *within a group*, given that group's effects. \eqn{x'\beta} is the quantile of
#' a typical group, whose effects are zero. It is not that of the population: at level 0.9, more
#' than a tenth of all rows lie above it. For the population's, use `rq(y ~ x, cluster = ~ id)`.
#'
#' The effects must be unrelated to the predictors; if they may not be, use [rq_panel()] or
#' `rq(y ~ x | id)`. Errors are seldom Laplace, and in short groups that shifts the intercept, and
#' the slope of any predictor that changes the spread. Intervals are widened for both;
#' [short_panels] has their coverage.
#'
#' @section Computation and errors:
#' The integral over the first random effect is exact, so a model with only a random intercept has
#' no quadrature error. Further effects take Gauss-Hermite nodes that are centred and scaled for
#' each group. The package lqmm fits the same model with fixed nodes; its log-likelihood is an
#' approximation to this one, and can lie on either side of it.
#'
#' `summary()` has a sandwich that is clustered by group, and so does not rest on the working
#' likelihood; `se = "boot"` resamples the groups. Other clusters must each hold whole groups. A
#' group counts in proportion to the mean of its `weights`, and their ratios to that mean weigh its
#' rows; `counts = TRUE` repeats rows within their groups instead.
#'
#' @param formula A formula such as `y ~ x + (1 + t | id)`, as in lme4, with an intercept and one
#'   grouping variable. `(t || id)` and `(1 | id) + (0 + t | id)` give uncorrelated effects.
#' @param tau Numeric vector of levels, strictly between 0 and 1.
#' @inheritParams rq
#' @param nodes `NULL`, or a whole number: the nodes for each random effect after the first. The
#'   default is 11 for two effects, 7 for three, 5 for four, and 3 for five or six.
#' @return `rq_mixed()` gives a fit with the usual methods. `predict()` adds the effects of groups
#'   that were seen, and 0 for new ones; with `effects = FALSE` it adds none, and needs no groups.
#'
#'   `ranef()` gives a list with a data frame of the groups' predicted effects, their posterior
#'   means. `VarCorr()` gives one with the effects' covariance matrix, which has the attributes
#'   `stddev` and `correlation`. At several levels, both give a list of those unless `tau` picks
#'   one. They hand other models on to the package nlme.
#' @references Geraci, M. and Bottai, M. (2014). Linear quantile mixed models. *Statistics and
#'   Computing*, 24, 461-479.
#' @examples
#' fit <- rq_mixed(log(weight) ~ Time + Diet + (1 + Time | Chick), 0.75, ChickWeight)
#' summary(fit)
#' VarCorr(fit)$Chick
#' head(ranef(fit)$Chick)
#' predict(fit, data.frame(Time = 10, Diet = "1", Chick = c("3", "new")))
#' @order 1
#' @export
rq_mixed <- function(formula, tau = 0.5, data, subset, weights, na.action, nodes = NULL,
                     contrasts = NULL, cluster = NULL, lag = NULL, counts = FALSE) {
  tau <- open_levels(tau)
  if (!is.null(lag)) stop_argument(lag, "lag", "left out, as the errors are clustered by group")
  design <- mixed_design(match.call(), parent.frame(), formula, if (!missing(data)) data)
  q <- ncol(design$z)
  if (q == 1L) warn_idle(list(nodes = nodes), "one random effect is integrated exactly")
  nodes <- nodes %||% c(3L, 11L, 7L, 5L, 3L, 3L)[q]
  nodes <- check_count(nodes, 3L, floor(min(1e5^(1 / (q - 1)), 60)))
  copies <- if (check_flag(counts)) check_counts(design$weights)
  problem <- mixed_problem(design, design$correlated, nodes, copies)
  if (length(problem$codes) < 2L || length(problem$codes) == sum(problem$weights)) {
    stop_tauline(
      "data", "Random effects need two groups or more, some with several rows; ",
      listed(names(design$groups)), " has ", length(problem$codes), " in ", length(problem$y),
      " rows."
    )
  }
  groups <- design$groups[[1L]]
  found <- lapply_with_progress(tau, function(level) {
    mixed_estimates(solve_mixed(problem, level), problem, nlevels(groups))
  })
  gather <- function(field) do.call(cbind, lapply(found, `[[`, field))
  random <- lapply(found, `[`, c("effects", "covariance"))
  fitted <- slope_values(design$x, gather("coefficients")) + random_part(random, design$z, groups)
  fit <- new_fit(
    design, gather("coefficients"), tau, c("tauline_mixed", "tauline_grouped"),
    fitted = fitted, formula = design$formula, effect_terms = design$effects,
    groups = design$groups, random = random, random_terms = design$random, nodes = nodes,
    correlated = design$correlated, scale = c(gather("scale")),
    likelihood = c(gather("likelihood")), theta = gather("theta")
  )
  with_dependence(fit, NULL, counts)
}

#' @return A `panel_design()` with the random effects' columns `z`, the one-sided formulas of their
#'   terms in `random`, and the logical matrix `correlated`.
#' @noRd
mixed_design <- function(call, env, formula, data) {
  parts <- parse_formula(formula, env, "random")
  groups <- unique(lapply(parts$random, `[[`, "group"))
  if (length(groups) != 1L || is_call_to(groups[[1L]], c("/", "+", "*"))) {
    stop_formula("must have random effects of one grouping variable, as in y ~ x + (1 + t | id).")
  }
  data <- check_data(data)
  fixed <- terms_without(parts$model, groups, data, env)
  if (attr(fixed, "intercept") == 0L) stop_formula("must keep its intercept in `rq_mixed()`.")
  random <- lapply(parts$random, function(term) eval(call("~", term$terms), baseenv()))
  # The frame also needs the variables that have random slopes but no fixed ones.
  whole <- stats::formula(fixed)
  side <- length(whole)
  for (label in unlist(lapply(random, labels_of))) {
    whole[[side]] <- call("+", whole[[side]], str2lang(label))
  }
  added <- setdiff(labels_of(whole), labels_of(fixed))
  whole[[side]] <- call("|", whole[[side]], groups[[1L]])
  design <- panel_design(call, env, whole, data, coding = attr(fixed, "factors"))
  is_fixed <- !design$assign %in% match(added, labels_of(design$terms))
  design[c("names", "assign")] <- list(design$names[is_fixed], design$assign[is_fixed])
  design$x <- some_columns(design$x, is_fixed)
  design$z <- random_columns(random, design$frame)
  term <- attr(design$z, "term")
  if (!length(term) %in% 1:6 || anyDuplicated(colnames(design$z)) > 0L) {
    stop_formula("needs one to six distinct random effects: it has ", length(term), ".")
  }
  correlated <- outer(term, term, `==`) & vapply(parts$random, `[[`, NA, "correlated")[term]
  diag(correlated) <- TRUE
  dimnames(correlated) <- rep(list(colnames(design$z)), 2L)
  replace(design, c("formula", "random", "correlated"), list(parts$formula, random, correlated))
}

labels_of <- function(formula) attr(terms(formula, allowDotAsName = TRUE), "term.labels")

# Factors are coded by treatment contrasts, whatever the session's options.
random_columns <- function(random, frame) {
  if (is.null(attr(frame, "terms"))) attr(frame, "terms") <- terms(~1)
  blocks <- lapply(random, function(formula) {
    factors <- intersect(rownames(attr(terms(formula), "factors")), names(Filter(is.factor, frame)))
    coding <- if (length(factors) > 0L) lapply(frame[factors], function(f) "contr.treatment")
    model.matrix(formula, frame, coding)
  })
  z <- `rownames<-`(do.call(cbind, blocks), NULL)
  structure(z, term = rep(seq_along(blocks), vapply(blocks, ncol, 0L)))
}

#' @param random List with each level's `effects`.
#' @param codes Each row's group: 0 for a new one, whose effects are `unseen`.
#' @return The rows x levels matrix of z'u.
#' @noRd
random_part <- function(random, z, codes, unseen = 0) {
  do.call(cbind, lapply(random, function(level) {
    rowSums(z * rbind(unseen, level$effects)[as.integer(codes) + 1L, , drop = FALSE])
  }))
}
