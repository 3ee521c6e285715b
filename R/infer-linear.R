# The error methods of a linear quantile regression on a dense design.

linear_error_methods <- function() {
  list(
    adaptive = adaptive_errors, nid = nid_errors, ker = ker_errors, iid = iid_errors,
    rank = with_findings(rank_errors), boot = with_findings(boot_errors),
    BLB = with_findings(blb_errors), extreme = extreme_errors
  )
}

#' @export
error_methods.tauline_rq <- function(fit) {
  if (!is.null(fit[["rhs"]])) {
    stop_tauline("se", "A fit with its own `rhs` is no quantile, and has no standard errors.")
  }
  linear_error_methods()
}

#' @export
error_methods.tauline_rqs <- error_methods.tauline_rq

#' @export
refitter.tauline_rq <- function(fit) {
  data <- fit_design(fit, blocks = TRUE)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    weights <- times_weights(data$weights, multipliers)
    native_fit(data$x, data$y, tau, weights, residuals = FALSE)$coefficients
  }
}

#' @export
refitter.tauline_rqs <- refitter.tauline_rq

#' A fit as the resampling methods take it
#' @return A list: `x` (a matrix, without aliased columns), `y`, `weights`, `coef`, `tau` and
#'   `cluster` (see `cluster_ids()`).
#' @noRd
linear_problem <- function(fit, cluster = NULL) {
  data <- fit_design(fit)
  b <- coef_by_level(fit)
  kept <- !is.na(b[, 1L])
  list(
    x = if (all(kept)) data$x else data$x[, kept, drop = FALSE], y = data$y,
    weights = data$weights, coef = b[kept, , drop = FALSE], tau = fit[["tau"]],
    cluster = cluster_ids(fit, cluster)
  )
}

#' Level k's residuals on the rows that have weight
#' @noRd
weighted_rows_residuals <- function(fit, k) {
  residuals <- plain_residuals(fit, k)
  weights <- fit[["weights"]]
  if (!is.null(weights) && length(residuals) > nobs(fit)) residuals[weights > 0] else residuals
}

# Without their names, whose strings R would otherwise have to make.
plain_residuals <- function(fit, k) {
  residuals <- fit[["residuals"]]
  if (!is.matrix(residuals)) {
    return(`attributes<-`(residuals, NULL))
  }
  before <- (k - 1) * nrow(residuals)
  residuals[(before + 1):(before + nrow(residuals))]
}

# Sandwiches ---------------------------------------------------------------------------------------

adaptive_errors <- function(fit, hs = TRUE, cluster = NULL, lag = NULL, counts = FALSE,
                            joint = FALSE) {
  setting <- linear_setting(fit, cluster, lag, counts)
  design <- setting$design
  norms <- native_basis_norms(design$x, design$basis)
  delayedAssign("fourth_moment", {
    sum(times((times(norms, design$multipliers)^2)^2, design$counts)) / ncol(design$basis)
  })
  linear_sandwich(setting, "adaptive kernel sandwich", joint, strict = TRUE, function(level) {
    found <- adaptive_level(design, norms, setting$problem$y, level, hs)
    clusters <- setting$dependence$clusters
    if (!is.null(clusters)) {
      unpulled <- list(found$band, found$inverse$bread, discount_power(level$tau))
      found$sums <- Map(without_own_pull, level$sums, clusters, MoreArgs = unpulled)
    } else if (is.null(setting$dependence)) {
      found$bread <- curved_bread(found$bread, level$tau, fourth_moment, {
        tail_gram(design, level$residuals, level$tau)
      })
    }
    found
  })
}

nid_errors <- function(fit, hs = TRUE, cluster = NULL, lag = NULL, counts = FALSE, joint = FALSE) {
  setting <- linear_setting(fit, cluster, lag, counts)
  densities <- nid_densities(setting$problem, hs, setting$design$n)
  linear_sandwich(setting, "Hendricks-Koenker sandwich", joint, function(level) {
    density_hessian(setting$design, densities(level$k))
  })
}

ker_errors <- function(fit, hs = TRUE, cluster = NULL, lag = NULL, counts = FALSE, joint = FALSE) {
  setting <- linear_setting(fit, cluster, lag, counts)
  linear_sandwich(setting, "Powell kernel sandwich", joint, function(level) {
    density_hessian(setting$design, powell_density(setting$design, level$residuals, level$tau, hs))
  })
}

iid_errors <- function(fit, hs = TRUE, counts = FALSE, joint = FALSE) {
  setting <- linear_setting(fit, counts = counts)
  linear_sandwich(setting, "identically distributed errors", joint, function(level) {
    density <- 1 / iid_sparsity(setting$design, level$residuals, level$tau, hs)
    hessian <- diag(density, ncol(setting$design$basis))
    list(inverse = invert_hessian(hessian), scale = density / setting$design$unit)
  })
}

# `scale` is the mean density of the residuals times their weights, as in quantreg.
density_hessian <- function(design, density) {
  of_weighted <- if (is.null(design$multipliers)) density else density / design$multipliers
  hessian <- native_basis_gram(design$x, times(density, design$mass), design$basis)
  list(
    inverse = invert_hessian(hessian),
    scale = sum(times(of_weighted, design$counts)) / design$n / design$unit
  )
}

linear_setting <- function(fit, cluster = NULL, lag = NULL, counts = FALSE) {
  problem <- c(fit_design(fit, blocks = TRUE), list(coef = coef_by_level(fit), tau = fit[["tau"]]))
  kept <- !is.na(problem$coef[, 1L])
  if (!any(kept)) stop_tauline("se", "Every coefficient is aliased, so none has a standard error.")
  design <- whitened_design(problem$x, kept, problem$weights, counts)
  list(
    fit = fit, problem = problem, design = design,
    dependence = row_dependence(fit, length(problem$y), cluster, lag, design$counts)
  )
}

#' @param estimate Function of a `linear_level()` that gives its `scale` and `inverse`, the
#'   `invert_hessian()` of its whitened Hessian. It may correct the `sums` or the `bread`.
#' @noRd
linear_sandwich <- function(setting, label, joint, estimate, strict = FALSE) {
  design <- setting$design
  tau <- setting$problem$tau
  terms <- rownames(setting$problem$coef)
  p <- sum(design$kept)
  across <- if (is.null(setting$dependence)) bridge_covariance(tau) else tcrossprod(tau * 0 + 1)
  sandwich_errors(design, across = across, setting$dependence, label, joint, level = function(k) {
    level <- linear_level(setting, k)
    found <- estimate(level)
    inverse <- found$inverse
    findings <- both_findings(
      level_findings(function() design, level$residuals, tau[k], design$n, p, strict),
      open_findings(design, inverse$open, design$kept, terms)
    )
    bread <- found$bread %||% inverse$bread
    extras <- later_extras(design, terms, inverse$bread, found$scale)
    c(findings, list(bread = bread, sums = found$sums %||% level$sums, extras = extras))
  })
}

# What quantreg adds under `covariance = TRUE`. Forcing the arguments lets go of the level's rows.
later_extras <- function(design, terms, bread, scale) {
  force(list(design, terms, bread, scale))
  function() {
    basis <- design$basis[design$kept, , drop = FALSE]
    gram <- padded(crossprod(backsolve(basis, diag(design$unit, ncol(basis)))), design$kept)
    list(
      Hinv = congruent(list(design$basis), bread) / design$unit,
      J = `dimnames<-`(gram, list(terms, terms)), scale = scale
    )
  }
}

# `design_effect` is the factor by which dependence inflates the variance, on average.
linear_level <- function(setting, k) {
  tau <- setting$problem$tau[k]
  residuals <- weighted_rows_residuals(setting$fit, k)
  level <- list(k = k, tau = tau, residuals = residuals, design_effect = 1)
  if (!is.null(setting$dependence)) {
    design <- setting$design
    sums <- setting$dependence$sums(design$x, times(check_scores(residuals, tau), design$mass))
    level$sums <- lapply(sums, design_product, design$basis)
    total <- sum(setting$dependence$factors * vapply(level$sums, function(s) sum(s^2), 0))
    level$design_effect <- max(1, total / (ncol(design$basis) * tau * (1 - tau)))
  }
  level
}

# Resampling ---------------------------------------------------------------------------------------

#' An error method that also reports mass points and thin tails
#' @noRd
with_findings <- function(method) {
  wrapper <- function(fit, ...) {
    errors <- method(fit, ...)
    counts <- list(...)[["counts"]] %||% FALSE
    delayedAssign("design", linear_setting(fit, counts = counts)$design)
    n <- if (counts && !is.null(fit[["weights"]])) sum(fit[["weights"]]) else nobs(fit)
    tau <- fit[["tau"]]
    findings <- lapply(seq_along(tau), function(k) {
      residuals <- weighted_rows_residuals(fit, k)
      level_findings(function() design, residuals, tau[k], n, fit_rank(fit)[1L], strict = FALSE)
    })
    own <- notes_by_level(errors$notes, length(tau))
    errors$notes <- Map(c, own, lapply(findings, `[[`, "notes"))
    errors$undetermined <- lapply(findings, `[[`, "undetermined")
    errors$df <- errors[["df"]] %||% (n - fit_rank(fit)[1L])
    errors
  }
  `attr<-`(wrapper, "wraps", method)
}

# What a summary adds ------------------------------------------------------------------------------

#' @export
summary_facts.tauline_rq <- function(fit) {
  several <- "Other coefficients fit equally well: the minimum is not unique."
  crossing <- crossing_note(fit)
  list(
    pseudo_r2 = pseudo_r2(fit),
    notes = lapply(seq_along(fit[["tau"]]), function(k) {
      c(if (isFALSE(fit[["unique"]][k])) several, crossing)
    })
  )
}

#' @export
summary_facts.tauline_rqs <- summary_facts.tauline_rq

#' Koenker and Machado's goodness of fit: the share of a constant's loss that the fit removes
#' @param fit A fit with a numeric response and the check loss `rho`.
#' @return A number for each level, `NA` if the response is constant.
#' @noRd
pseudo_r2 <- function(fit) {
  data <- frame_response(model.frame(fit))
  tau <- fit[["tau"]]
  constants <- rbind(weighted_quantile(data$y, tau, data$weights))
  null <- summed_losses(data$y, constants, tau, data$weights)
  replace(1 - as.vector(fit[["rho"]]) / null, null == 0, NA)
}

crossing_note <- function(fit) {
  if (NCOL(fit[["residuals"]]) < 2L) {
    return(NULL)
  }
  above <- plain_residuals(fit, 1L)
  crossed <- logical(length(above))
  slack <- 1e-10 * sum(abs(above)) / length(above)
  for (k in 2:ncol(fit[["residuals"]])) {
    below <- above
    above <- plain_residuals(fit, k)
    crossed[above - below > slack] <- TRUE
  }
  count <- sum(crossed & (fit[["weights"]] %||% 1) > 0)
  if (count > 0L) {
    paste0(
      "The fitted quantiles cross in ", count, " of ", nobs(fit), " rows. To prevent that, ",
      "fit with `noncrossing = TRUE`."
    )
  }
}
