# Errors as other packages ask for them. Every adapter comes through here, so each shows what
# summary() and confint() show, under the dependence that was given when fitting.

#' @param vcov `NULL`; a kind of error, by our name or sandwich's; a formula of clusters; a matrix;
#'   or a function of the fit that gives one.
#' @param ... Arguments of `summary()`, or of that function.
#' @param vcov_args List of more of them, as insight passes them.
#' @param coverage Number: that of the bounds, for a method that gives nothing else.
#' @param joint Flag: add the covariance of all the coefficients as `stacked`, `NA` where aliased?
#' @return As `fit_errors()`. For a matrix, only what `level_tests()` reads.
#' @noRd
requested_errors <- function(fit, vcov = NULL, ..., vcov_args = NULL, coverage = 0.95,
                             joint = FALSE) {
  options <- without_nulls(c(list(...), vcov_args))
  if (is.function(vcov)) {
    vcov <- do.call(function(...) vcov(fit, ...), options, quote = TRUE)
    options <- list()
  }
  if (is.matrix(vcov)) {
    return(matrix_errors(fit, vcov, options))
  }
  options <- vcov_options(fit, vcov, options)
  run <- function(..., se = NULL) {
    if (joint) fit_covariance(fit, se, ..., joint = TRUE) else errors_at(fit, se, coverage, ...)
  }
  errors <- do.call(run, options, quote = TRUE)
  if (joint) errors$stacked <- mean_squared_errors(errors)
  errors
}

#' @return `options`, with the arguments of `summary()` that `vcov` stands for.
#' @noRd
vcov_options <- function(fit, vcov, options) {
  if (is.null(vcov) || isTRUE(vcov)) {
    return(options)
  }
  if (is.matrix(vcov) || is.function(vcov)) {
    stop_argument(vcov, "vcov", "a kind of error or a formula of clusters here")
  }
  meant <- vcov_meaning(vcov, names(error_methods(traits(fit), fit)), options)
  overruled <- Filter(function(name) !identical(options[[name]], meant[[name]]), names(meant))
  warn_idle(options[overruled], "`vcov` takes its place")
  replace(options, names(meant), meant)
}

#' @param own Character vector: the fit's choices of `se`.
#' @noRd
vcov_meaning <- function(vcov, own, options) {
  kind <- if (is_string(vcov)) sub("^vcov", "", vcov) else ""
  if (inherits(vcov, "formula")) {
    list(cluster = vcov)
  } else if (kind %in% own) {
    list(se = kind)
  } else if (kind %in% c("CL", "CR", "cluster") && !is.null(options[["cluster"]])) {
    list()
  } else if (kind %in% c("HAC", "NeweyWest")) {
    list(lag = options[["lag"]] %||% "auto")
  } else if (kind %in% c("BS", "bootstrap") && "boot" %in% own) {
    list(se = "boot")
  } else {
    stop_tauline(
      "se", "`vcov` must be a matrix, a formula of clusters, \"HAC\" or one of ", listed(own, "\""),
      ", not ", describe(vcov), ". The default already allows for heteroskedasticity."
    )
  }
}

# A table maker may fetch our covariance and hand it back. It then gets the degrees of freedom and
# the intervals that go with it, which the matrix alone does not hold.
matrix_errors <- function(fit, covariance, options) {
  b <- coef_by_level(fit)
  stacked <- aligned_covariance(covariance, b)
  se <- array(sqrt(diag(stacked)), dim(b))
  origin <- attr(covariance, "errors")
  origin <- if (is.function(origin)) origin()
  if (identical(origin$coefficients, b) && isTRUE(all.equal(c(origin$stacked), c(stacked)))) {
    return(origin)
  }
  warn_idle(options, "the covariance is given as a matrix")
  list(
    coefficients = b, std_errors = se, withheld = is.na(se), stacked = stacked,
    df = df.residual(fit), label = "from the given covariance"
  )
}

# The user's matrix over all the coefficients `b`: matched by name if it has theirs, else by place.
aligned_covariance <- function(covariance, b) {
  kept <- !is.na(c(b))
  if (!is.numeric(covariance) || !nrow(covariance) %in% c(length(kept), sum(kept)) ||
    nrow(covariance) != ncol(covariance)) {
    stop_argument(covariance, "vcov", paste("a matrix with", length(kept), "rows and columns"))
  }
  at <- if (nrow(covariance) == length(kept)) seq_along(kept) else ifelse(kept, cumsum(kept), NA)
  named <- match(stacked_names(b), rownames(covariance))
  if (!anyNA(named[kept]) && !anyDuplicated(named[kept])) at <- named
  covariance[at, at, drop = FALSE]
}

#' @return The covariance of the coefficients that are not aliased.
#' @noRd
estimated_covariance <- function(errors) {
  kept <- !is.na(c(errors$coefficients))
  names <- stacked_names(errors$coefficients)[kept]
  `dimnames<-`(errors$stacked[kept, kept, drop = FALSE], list(names, names))
}

#' @return The `coefficient_table()` of these errors, with the flags `inverted` for intervals and
#'   p-values that do not follow from the standard errors.
#' @noRd
requested_tests <- function(errors, tau, level = 0.95) {
  levels <- all_level_tests(errors, tau)
  cbind(stacked_tests(levels, level), inverted = inverted_rows(levels))
}

#' @param levels List of `level_tests()`, or of summaries.
#' @noRd
inverted_rows <- function(levels) {
  unlist(lapply(levels, function(level) {
    inverted <- level[["inversion"]]$terms %||% !is.null(level[["bounds"]])
    rep_len(unname(inverted), nrow(level[["coefficients"]]))
  }))
}

#' For packages that pass all their own arguments on
#' @return Those of the dots that some error method of the fit takes.
#' @noRd
error_arguments <- function(.fit, ...) {
  known <- unlist(lapply(error_methods(traits(.fit), .fit), method_options))
  given <- list(...)
  given[names(given) %in% c("se", "vcov_args", dependence_options, known)]
}

# The rest of the dots, which are that package's own.
other_arguments <- function(.fit, ...) {
  `[<-`(list(...), names(error_arguments(.fit, ...)), NULL)
}

#' `requested_errors()` with the `error_arguments()` among the dots
#' @noRd
picked_errors <- function(.fit, .vcov, ..., coverage = 0.95, joint = FALSE) {
  run <- function(...) requested_errors(.fit, .vcov, ..., coverage = coverage, joint = joint)
  do.call(run, error_arguments(.fit, ...), quote = TRUE)
}

inferred <- function(fit) traits(fit)$inferred(migrated(fit))

# A level's name does not depend on the others that were fitted.
level_names <- function(tau, prefix = "tau = ") unpadded(level_labels(tau, prefix))
