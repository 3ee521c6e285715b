# What an instrumental fit declares. Its errors are those of the inverse regression, of the
# untreated response on the controls and instruments, carried to the model's coefficients.

#' @export
declared_traits.tauline_iv <- function(fit) {
  new_traits(list(sandwich = iv_errors, boot = refit_errors), refit = iv_refit, notes = iv_notes)
}

iv_refit <- function(fit) {
  problem <- fit_iv_problem(fit)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    drawn <- with_iv_weights(problem, times_weights(problem$weights, multipliers))
    over_levels(tau, problem$p, function(level) iv_level(drawn, level, fit[["grid"]])$coefficients)
  }
}

# Staiger and Stock's (1997) rule of thumb.
weak_first_stage <- 10

# From here a t test keeps its size (Lee, McCrary, Moreira and Porter 2022).
strong_first_stage <- 104.7

iv_errors <- function(fit, dependence, robust = NULL) {
  problem <- fit_iv_problem(fit, dependence)
  treatments <- ncol(problem$d)
  strength <- first_stage_strength(problem)
  weak <- strength < weak_first_stage && !isFALSE(robust)
  robust <- check_flag(robust %||% (treatments == 1L || (weak && treatments <= 3L)), "robust")
  tau <- fit[["tau"]]
  effects <- coef_by_level(fit)[colnames(problem$d), , drop = FALSE]
  list(
    label = "instrumental kernel sandwich",
    influence = function(k) {
      influence <- iv_influence(problem, tau[k], effects[, k], dependence)
      if (weak) influence$findings <- c(influence$findings, weak_finding(problem, strength))
      influence
    },
    inversions = if (robust) {
      lapply(seq_along(tau), function(k) {
        set <- set_inversion(problem, tau[k], effects[, k], dependence)
        c(set, near_wald = strength > strong_first_stage)
      })
    }
  )
}

#' The estimates' errors in terms of those, e, of the inverse regression
#'
#' The effects are off by `solve(S'WS, S'W e[z])`, where S and W are the `slope` and `precision` of
#' `iv_slopes()`. The controls are off by the regression of `xz e - d effects` on them, weighted by
#' the densities.
#' @noRd
iv_influence <- function(problem, tau, effect, dependence) {
  residuals <- inverse_fit(problem, tau, unname(effect))$residuals
  level <- check_level(residuals, problem$y, tau)
  influence <- check_influence(problem$design, level, dependence)
  slopes <- iv_slopes(problem, residuals, tau, influence$kernel)
  z <- problem$z
  to_effects <- matrix(0, length(effect), ncol(problem$xz))
  to_effects[, z] <- metric_solve(slopes$slope, slopes$precision, diag(length(z)))
  moved <- slopes$hessian - crossprod(problem$xz, slopes$weights * problem$d) %*% to_effects
  to_controls <- problem$back[-z, -z, drop = FALSE] %*%
    invert_hessian(slopes$hessian[-z, -z, drop = FALSE])$bread %*% moved[-z, , drop = FALSE]
  map <- matrix(0, problem$p, ncol(problem$xz))
  map[problem$place, ] <- rbind(to_controls, to_effects)
  mapped(influence, map)
}

#' Cragg and Donald's statistic: the least first-stage F of any combination of the treatments
#' @noRd
first_stage_strength <- function(problem) {
  size <- problem$design$size
  shares <- unit_weights(problem$weights, length(problem$y)) / length(problem$y)
  projections <- crossprod(problem$xz, shares * problem$d)
  explained <- crossprod(projections[problem$z, , drop = FALSE])
  left <- native_basis_gram(problem$d - design_product(problem$xz, projections), shares)
  share <- min(eigen(congruent(t(whitener(explained + left)), explained), TRUE, TRUE)$values)
  share / max(1 - share, 1e-12) * (size - ncol(problem$xz)) / length(problem$z)
}

weak_finding <- function(problem, strength) {
  note <- paste0(
    "The instruments are weak (first-stage F = ", signif(strength, 2L),
    "), so there is no standard error for {terms}."
  )
  new_finding(note, "errors", FALSE, diag(ncol(problem$xz))[, problem$z, drop = FALSE], 0.25)
}

iv_notes <- function(fit) {
  spare <- length(fit[["instruments"]]) - length(fit[["endogenous"]])
  roles <- lapply(fit[c("endogenous", "instruments")], toString)
  lapply(fit[["wald"]], function(wald) {
    c(
      paste0("Instruments for ", roles$endogenous, ": ", roles$instruments, "."),
      if (spare > 0L) {
        sprintf(
          "Agreement of the instruments: chi-squared %.3g on %d df, p = %.2g.",
          wald, spare, pchisq(wald, spare, lower.tail = FALSE)
        )
      }
    )
  })
}
