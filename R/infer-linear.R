# The error methods of a linear quantile regression, and of fits that are one once linearised.

linear_error_methods <- function() {
  list(
    adaptive = adaptive_errors, nid = nid_errors, ker = ker_errors, iid = iid_errors,
    rank = rank_errors, boot = boot_errors, BLB = blb_errors, extreme = extreme_errors
  )
}

linear_refit <- function(fit) {
  used <- fit_design(fit, blocks = TRUE)
  refit <- function(multipliers = NULL, tau = fit[["tau"]]) {
    weights <- times_weights(used$weights, multipliers)
    native_fit(used$x, used$y, tau, weights, residuals = FALSE)$coefficients
  }
  # Many draws share one screening band.
  structure(refit, together = function(multipliers) {
    scheme <- new_scheme("wxy", nobs(fit), ncol(multipliers))
    found <- native_bootstrap(linear_problem(fit), scheme, multipliers)$coefficients
    with_aliased(t.default(found), rep(is_estimated(fit), length(fit[["tau"]])))
  })
}

#' A fit as the resampling methods take it
#' @return A list: `x` (a matrix, without aliased columns), `y`, `weights`, `coef` and `tau`.
#' @noRd
linear_problem <- function(fit) {
  used <- fit_design(fit)
  free <- is_estimated(fit)
  list(
    x = some_columns(dense_if_small(used$x), free), y = used$y, weights = used$weights,
    coef = coef_by_level(fit)[free, , drop = FALSE], tau = fit[["tau"]]
  )
}

#' An error method's answer for a sandwich on the fit's own columns
#' @param influence Function of the `whitened_rows()`, a `check_level()` and the level's number.
#' @noRd
linear_sandwich <- function(fit, dependence, label, influence,
                            used = fit_design(fit, blocks = TRUE)) {
  design <- whitened_rows(dense_if_small(used$x), is_estimated(fit), used$weights, dependence)
  list(label = label, influence = function(k) {
    influence(design, check_level(used_residuals(fit, k), used$y, fit[["tau"]][k]), k)
  })
}

adaptive_label <- "adaptive kernel sandwich"

adaptive_errors <- function(fit, dependence, hs = TRUE) {
  linear_sandwich(fit, dependence, adaptive_label, function(design, level, k) {
    check_influence(design, level, dependence, hs)
  })
}

delayedAssign("no_dependence", new_dependence(NULL))

# In a fit with fewer entries than this, R's overhead is most of the time of `fit_errors()`.
small_fit_entries <- 1e4

#' @return What such a fit keeps of its `frame_design()`, so as not to build it twice; else `NULL`.
#' @noRd
kept_design <- function(design) {
  is_small <- length(design$y) <= small_fit_entries / length(design$names)
  # Hashed columns are still the user's, and must be checked at each use.
  if (is_small && is.null(attr(design$frame, "hashes"))) design[c("x", "y", "weights")]
}

#' The default errors of a small fit with independent rows and no findings, as `rq_by()` gets them
#' @return `NULL` for any other fit.
#' @noRd
ordinary_errors <- function(fit) {
  fields <- unclass(fit)
  design <- fields[["kept_design"]]
  if (is.null(design) || !is.null(fields[["dependence"]])) {
    return(NULL)
  }
  b <- cbind(fields[["coefficients"]])
  n <- fields[["nobs"]]
  p <- dim(b)[1L]
  se <- if (n == length(design$y) && !any(is.na(b), is_thin_tail(fields[["tau"]], n, p))) {
    native_plain_errors(design, fields[["residuals"]], fields[["tau"]], bread_settings)
  }
  withheld <- is_vanishing(se, b)
  if (!is.null(se) && !anyNA(se) && !any(withheld)) {
    list(
      method = "adaptive", label = adaptive_label, coefficients = b, std_errors = se,
      withheld = withheld, df = n - p, dependence = no_dependence
    )
  }
}

#' @param density Function like `influence` that gives each row's density.
#' @noRd
density_sandwich <- function(fit, dependence, label, density, ...) {
  linear_sandwich(fit, dependence, label, ..., influence = function(design, level, k) {
    influence <- density_influence(design, level, density(design, level, k))
    influence$findings <- c(level_findings(design, level), influence$findings)
    influence
  })
}

nid_errors <- function(fit, dependence, hs = TRUE) {
  used <- fit_design(fit, blocks = TRUE)
  used$x <- dense_if_small(used$x)
  problem <- c(used, list(tau = fit[["tau"]]))
  densities <- nid_densities(problem, hs, repeated_rows(fit, dependence))
  label <- "Hendricks-Koenker sandwich"
  density_sandwich(fit, dependence, label, function(design, level, k) densities(k), used = used)
}

ker_errors <- function(fit, dependence, hs = TRUE) {
  density_sandwich(fit, dependence, "Powell kernel sandwich", function(design, level, k) {
    powell_density(design, level$residuals, level$tau, hs)
  })
}

iid_errors <- function(fit, dependence, hs = TRUE) {
  refuse_dependence(dependence, "se = \"iid\"")
  density_sandwich(fit, dependence, "identically distributed errors", function(design, level, k) {
    sparsity <- iid_sparsity(design, level$residuals, level$tau, hs)
    times(rep(1 / sparsity, length(level$residuals)), design$weights)
  })
}
