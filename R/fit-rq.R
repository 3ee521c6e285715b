#' Quantile regression
#' @export
rq <- function(formula, tau = 0.5, data, subset, weights, na.action, method = "auto", model = TRUE,
               contrasts = NULL, ...) {
  tau <- fit_levels(tau)
  design <- model_design(match.call(), parent.frame(), blocks = TRUE)
  solver <- switch(method, br = "simplex", fn = , fnb = "interior", "screen")
  found <- naming_bad_values(design$frame, native_fit(
    design$x, design$y, tau, design$weights, solver,
    fitted = TRUE, drop = TRUE
  ))
  new_fit(
    design, found$coefficients, tau, rq_classes(tau),
    method = if (method == "auto") "br" else method, unique = found$unique, basis = found$basis,
    fitted = found$fitted, residuals = found$residuals, rho = found$loss
  )
}

rq_classes <- function(tau) if (length(tau) == 1L) c("tauline_rq", "rq") else c("tauline_rqs", "rqs")
