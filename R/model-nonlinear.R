# Nonlinear quantile regression: the interface and the fit.

#' Nonlinear quantile regression
#'
#' Fits a curve written as for [nls()] to one or more quantiles. Each step solves the linearised
#' problem exactly within a trust region. The result is a local minimum; a fit that has not reached
#' one gives a warning, and says so when printed or summarised.
#'
#' @inheritParams rq
#' @param formula,form Formula whose right side is an expression in variables and parameters, or a
#'   self-starting model such as [SSlogis()].
#' @param data Data frame, list or environment.
#' @param start Named list or vector of starting values. A parameter may be a vector, as in
#'   `b[group]`. Not needed for a self-starting model.
#' @param tau Numeric vector of levels, strictly between 0 and 1.
#' @param control List of arguments for `nlrq.control()`.
#' @param trace Flag: print the loss and the parameters at each step?
#' @param method,k,big,beta Settings of quantreg's interior-point search, which this one does not
#'   have. Values other than the defaults give a warning.
#' @param maxiter Whole number: the most steps.
#' @param InitialStepSize Number: how far the first step may move the curve, in units of the mean
#'   absolute residual. 0 makes it very cautious.
#' @param eps Number: the search ends when no step of this size, in those units, lowers the loss.
#' @param object A fit of `nlrq()`.
#' @param type String: `"rho"` gives the residuals times `tau` above the curve and `1 - tau` below.
#' @param newdata Data frame, list or the only variable's values; by default the data of the fit.
#' @param interval,level,se.fit,... As for [predict.rq()].
#' @return A fit of class `"tauline_nlrq"`, with the fields of an [rq()] fit and with `converged`
#'   and `iterations`, one for each level. `m` is a list of functions in the manner of [nls()]:
#'   `fitted`, `resid`, `rho`, `deviance`, `gradient`, `Rmat`, `getPars`, `getAllPars`, `getEnv`,
#'   `formula`, `tau` and `predict`; `nlrqModel()` gives that list at `start`. Standard errors are
#'   those of the model linearised at the estimate; `summary()` keeps their covariance as `cov`.
#' @aliases summary.nlrq predict.nlrq
#' @examples
#' fit <- nlrq(rate ~ SSmicmen(conc, top, half), Puromycin, tau = c(0.25, 0.75))
#' fit
#' predict(fit, data.frame(conc = c(0.1, 1)))
#' summary(nlrq(dist ~ a * speed^b, cars, start = list(a = 1, b = 1)))
#' tau.nlrq(fit)
#' nlrq(dist ~ a * speed^b, cars, list(a = 1, b = 1), control = nlrq.control(maxiter = 30))
#' nlrqModel(dist ~ a * speed^b, 0.5, cars, list(a = 1, b = 1))$deviance()
#' @order 1
#' @export
nlrq <- function(formula, data = NULL, start = NULL, tau = 0.5, control = list(), trace = FALSE,
                 method = "L-BFGS-B", subset, weights, na.action, cluster = NULL, lag = NULL,
                 counts = FALSE) {
  call <- match.call()
  tau <- open_levels(tau)
  trace <- check_flag(trace)
  if (!is.list(control)) stop_argument(control, "control", "a list, as from `nlrq.control()`")
  control <- do.call(nlrq.control, control)
  warn_idle(list(method = setdiff(method, "L-BFGS-B")), no_such_setting)
  fit <- nonlinear_model(call, parent.frame(), formula, data, start)
  problem <- nonlinear_problem(fit)
  found <- lapply_with_progress(tau, label = "fitting", function(level) {
    search_level(c(problem, tau = level), unlist(fit$start, use.names = FALSE), control, trace)
  })
  with_dependence(nonlinear_fit(fit, found, tau, call, control), lag, counts)
}

#' @return A list: `formula`, the frame `model`, `constants` and `start`.
#' @noRd
nonlinear_model <- function(call, env, formula, data, start) {
  formula <- as_formula(formula, env)
  if (!is.null(start)) start <- check_start(start)
  model <- nonlinear_frame(call, env, formula, check_data(data), parameter_names(formula, start))
  list(
    formula = formula, model = model$frame, constants = model$constants,
    start = start %||% self_start(formula, model$frame, model$constants)
  )
}

#' @rdname nlrq
#' @export
nlrqModel <- function(form, tau, data, start) {
  model <- nonlinear_model(quote(nlrqModel()), parent.frame(), form, data, start)
  problem <- c(nonlinear_problem(model), tau = check_number(tau, 0, 1, open = TRUE))
  theta <- unlist(model$start, use.names = FALSE)
  point <- c(curve_point(problem, theta, starting_values(problem$curve, theta)), iterations = 0L)
  nonlinear_fit(model, list(point), problem$tau, match.call(), NULL)[["m"]]
}

#' @rdname nlrq
#' @export
nlrq.control <- function(maxiter = 100, k = 2, InitialStepSize = 1, big = 1e20, eps = 1e-7,
                         beta = 0.97) {
  warn_idle(Map(setdiff, list(k = k, big = big, beta = beta), c(2, 1e20, 0.97)), no_such_setting)
  list(
    maxiter = check_count(maxiter), InitialStepSize = check_number(InitialStepSize, 0),
    eps = check_number(eps, 0, 1, open = TRUE)
  )
}

no_such_setting <- "the trust-region search has only `maxiter`, `InitialStepSize` and `eps`"

fit_curve <- function(fit, frame = fit[["model"]]) {
  new_curve(fit[["formula"]], frame, fit[["start"]], fit[["constants"]])
}

#' @return A list: the `curve`, `y`, `weights` and `rows` of the rows that have weight.
#' @noRd
nonlinear_problem <- function(fit) {
  frame <- fit[["model"]]
  used <- framed_rows(frame_response(frame), frame)
  if (!all_finite(used$y)) stop_not_finite(frame)
  list(curve = fit_curve(fit, used$frame), y = used$y, weights = used$weights, rows = used$rows)
}

# A search that fails or wanders had a poor start, and often does better from the median's curve.
search_level <- function(problem, theta, control, trace = FALSE) {
  values <- starting_values(problem$curve, theta)
  if (!all_finite(values)) {
    stop_tauline(
      "start", "At the starting values the model gives ", values[!is.finite(values)][1L], " in ",
      sum(!is.finite(values)), " of ", length(values), " rows. Choose another `start`."
    )
  }
  found <- minimise_curve(problem, theta, control, trace)
  if ((is.null(found$failure) && found$iterations <= 15L) || problem$tau == 0.5) {
    return(found)
  }
  middle <- minimise_curve(replace(problem, "tau", 0.5), theta, control)
  lower_point(found, minimise_curve(problem, middle$theta, control, trace))
}

nonlinear_fit <- function(fit, found, tau, call, control) {
  frame <- fit$model
  curve <- fit_curve(fit)
  design <- c(frame_parts(frame, call), list(names = names(unlist(fit$start))))
  failures <- vapply(found, function(level) level$failure %||% "", "")
  fitted <- do.call(cbind, lapply(found, function(level) curve_values(curve, level$theta)))
  fit <- new_fit(
    design, unlist(lapply(found, `[[`, "theta")), tau, c("tauline_nlrq", "nlrq"),
    formula = fit$formula, constants = fit$constants, start = fit$start, control = control,
    data = call[["data"]], converged = failures == "", failures = failures,
    iterations = vapply(found, `[[`, 0L, "iterations"), rho = vapply(found, `[[`, 0, "loss"),
    fitted = fitted, residuals = settled_residuals(design$y - fitted)
  )
  for (note in unlist(convergence_notes(fit))) warn_tauline("convergence", note)
  fit[["m"]] <- model_functions(fit)
  fit
}

#' @return A list with a sentence, or `NULL`, for each level.
#' @noRd
convergence_notes <- function(fit) {
  lapply(seq_along(fit[["tau"]]), function(k) {
    if (!fit[["converged"]][k]) {
      paste0(
        "The fit at tau = ", fit[["tau"]][k], " has not converged: ", fit[["failures"]][k],
        ". Try another `start`, or a simpler model."
      )
    }
  })
}

model_functions <- function(fit) {
  force(fit)
  list(
    fitted = function() unname(fit[["fitted.values"]]),
    resid = function() unname(fit[["residuals"]]),
    rho = function() unname(tilted_residuals(fit)),
    deviance = function() fit[["rho"]],
    gradient = function() curve_jacobian(fit_curve(fit), coef_by_level(fit)[, 1L]),
    Rmat = function() qr.R(qr(fit_design(fit)$x)),
    getPars = function() coef(fit),
    getAllPars = function() coef(fit),
    getEnv = function() {
      curve <- fit_curve(fit)
      list2env(curve_parameters(curve, coef_by_level(fit)[, 1L]), curve$data)
    },
    formula = function() fit[["formula"]],
    tau = function() fit[["tau"]],
    predict = function(newdata = NULL) predict(fit, newdata)
  )
}

tilted_residuals <- function(fit) {
  r <- fit[["residuals"]]
  r * abs(rep(fit[["tau"]], each = NROW(r)) - (r < 0))
}
