# Linear quantile regression on a dense design.

#' @param spec List of what `rq()` was given, with the model `frame`.
#' @noRd
fit_dense <- function(spec, ...) {
  tau <- spec$tau
  design <- frame_design(spec$frame, spec$call, spec$contrasts, blocks = TRUE)
  options <- dense_options(spec$method, tau, ...)
  found <- naming_bad_values(
    spec$frame, solve_dense(design$x, design$y, tau, design$weights, spec$method, options)
  )
  fit <- new_fit(
    design, found$coefficients, tau, rq_classes(tau),
    method = public_method(spec$method, length(design$y)), unique = found$unique,
    basis = found$basis, rhs = options$rhs, fitted = found$fitted, residuals = found$residuals,
    rho = found$loss, kept_design = if (is.null(options$ci)) kept_design(design)
  )
  if (is.null(options$ci)) {
    return(fit)
  }
  with_rank_intervals(fit, new_design(fit, NULL)$x, design$y, design$weights, options$ci)
}

# Other packages refit with `fit$method`, so it names a solver that serves them at this size.
public_method <- function(method, n) {
  if (method != "auto") method else if (n <= 5000L) "br" else "fn"
}

# It is the plainest fit, so no further class marks it.
#' @export
declared_traits.tauline_fit <- function(fit) {
  is_quantile <- is.null(.subset2(fit, "rhs"))
  new_traits(
    errors = if (is_quantile) allowing_for_panels(linear_error_methods(), fit) else no_quantile,
    refit = linear_refit, notes = linear_notes, pseudo_r2 = pseudo_r2, plain = TRUE,
    shortcut = if (is_quantile && !may_hold_panel(fit)) ordinary_errors
  )
}

no_quantile <- "A fit with its own `rhs` is no quantile, and has no standard errors."

linear_notes <- function(fit) {
  several <- "Other coefficients fit equally well: the minimum is not unique."
  crossing <- crossing_note(fit)
  unique <- .subset2(fit, "unique") %||% rep(NA, length(fit[["tau"]]))
  notes <- rep(list(crossing), length(unique))
  notes[!unique & !is.na(unique)] <- list(c(several, crossing))
  notes
}

#' Koenker and Machado's goodness of fit: the share of a constant's loss that the fit removes
#' @param fit A fit with a numeric response and the loss `rho`.
#' @param data `NULL`, or a list with its `y` and `weights`.
#' @inheritParams native_constant_losses
#' @return A number for each level, `NA` if the response is constant.
#' @noRd
pseudo_r2 <- function(fit, data = .subset2(fit, "kept_design"), expectiles = FALSE) {
  data <- data %||% frame_response(verified_frame(fit, 1L))
  null <- native_constant_losses(data$y, .subset2(fit, "tau"), data$weights, expectiles)
  null[null == 0] <- NA
  1 - as.double(.subset2(fit, "rho")) / null
}

crossing_note <- function(fit) {
  if (length(.subset2(fit, "tau")) < 2L || NCOL(fit[["residuals"]]) < 2L) {
    return(NULL)
  }
  above <- used_residuals(fit, 1L)
  crossed <- logical(length(above))
  slack <- 1e-10 * sum(abs(above)) / length(above)
  for (k in 2:ncol(fit[["residuals"]])) {
    below <- above
    above <- used_residuals(fit, k)
    crossed[above - below > slack] <- TRUE
  }
  if (any(crossed)) {
    paste0(
      "The fitted quantiles cross in ", sum(crossed), " of ", nobs(fit), " rows. To prevent that, ",
      "fit with `noncrossing = TRUE`."
    )
  }
}
