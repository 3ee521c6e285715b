# Methods of rq() that are functions of their own, named `rq.fit.*`.

named_fitter <- function(method, tau, env) {
  name <- paste0("rq.fit.", method)
  fitter <- get0(name, topenv(), "function", inherits = FALSE) %||% get0(name, env, "function")
  if (is.null(fitter)) {
    known <- c(names(dense_solvers), "sfn", "fnc", "sfnc", "lasso", "scad", "conquer")
    rule <- paste0("one of ", listed(known, "\""), " or the end of a function's name `rq.fit.*`")
    stop_argument(method, "method", rule)
  }
  if (tau[1L] < 0) stop_no_process(method)
  fitter
}

call_fitter <- function(fitter, x, y, tau, weights, ...) {
  if (is.null(weights)) {
    fitter(x, y, tau = tau, ...)
  } else if ("weights" %in% names(formals(fitter))) {
    fitter(x, y, tau = tau, weights = weights, ...)
  } else {
    fitter(x * weights, y * weights, tau = tau, ...)
  }
}

# A fitter may add fields, and in `class` the classes that go before those of a plain fit.
fit_named <- function(spec, ...) {
  tau <- spec$tau
  fitter <- named_fitter(spec$method, tau, spec$env)
  design <- frame_design(spec$frame, spec$call, spec$contrasts)
  found <- lapply_with_progress(tau, function(level) {
    call_fitter(fitter, design$x, design$y, level, design$weights, ...)
  })
  coefficients <- unlist(lapply(found, `[[`, "coefficients"), use.names = FALSE)
  if (!is.numeric(coefficients) || length(coefficients) != ncol(design$x) * length(tau)) {
    stop_tauline(
      "method", "`rq.fit.", spec$method, "` must return one coefficient for each column."
    )
  }
  own <- as.character(found[[1L]][["class"]])
  theirs <- !startsWith(own, "tauline_")
  if (length(tau) > 1L) own[theirs] <- paste0(own[theirs], "s")
  coefficients <- matrix(as.double(coefficients), ncol = length(tau))
  fit <- new_fit(design, coefficients, tau, c(own, rq_classes(tau)), method = spec$method)
  for (name in setdiff(names(found[[1L]]), c(names(fit), "class", "x", "y"))) {
    fit[[name]] <- if (length(tau) == 1L) found[[1L]][[name]] else across_levels(found, name)
  }
  fit
}

across_levels <- function(found, name) {
  values <- lapply(found, `[[`, name)
  if (is.character(values[[1L]]) && length(unique(values)) == 1L) {
    return(values[[1L]])
  }
  if (all(vapply(values, is.atomic, NA))) simplify2array(values) else values
}
