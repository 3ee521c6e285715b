# Fits that version 0.2.0 saved, brought to today's layout. design-migrate.R reads what they hold in
# place of hashes and of the values of their groups.

#' @return The estimate in today's layout; anything else as it is.
#' @noRd
migrated <- function(fit) {
  if (inherits(fit, "tauline_estimate") || !inherits(fit, classes_before_estimates)) {
    return(fit)
  }
  class <- sub("^(tauline_(lasso|conquer))s$", "\\1", class(fit))
  fit <- unclass(fit)
  # An expectile fit kept its `cluster` as given, to be looked up for each summary.
  if (!is.null(fit[["cluster"]])) fit$dependence <- list(unread = fit[["cluster"]])
  if (!is.null(fit[["table"]]$sandwich)) {
    fit$table$sandwich <- whitened_sandwich(fit$table$sandwich)
    fit$table$model$cells <- Inf
  }
  if (class[1L] == "tauline_effect") {
    labels <- if (length(fit$tau) > 1L) level_labels(fit$tau)
    fit$coefficients <- by_level(fit$table$estimate, fit$problem$names[fit$targets], labels)
    fit[c("nobs", "edf")] <- list(rows_with_weight(fit$problem), max(lengths(fit$controls)) + 2L)
    fit$weights <- fit$problem$weights
  }
  ours <- startsWith(class, "tauline_")
  structure(fit, class = c(class[ours], "tauline_estimate", class[!ours]))
}

# A table's breads were in the coordinates of its SQL, and its mass points were a quadratic form.
whitened_sandwich <- function(old) {
  whitening <- qr.coef(qr(old$basis, LAPACK = TRUE), old$design$basis)
  back <- solve(whitening, tol = 0)
  white <- function(square) old$design$unit * back %*% tcrossprod(square, back)
  levels <- lapply(old$levels, function(level) {
    form <- eigen(white(level$excess), symmetric = TRUE)
    list(
      bread = white(level$bread), independent = white(level$curved), flat = level$open,
      tied = form$vectors[, form$values > 0, drop = FALSE],
      sides = if (level$perfect) 0 else level$tail
    )
  })
  if (!is.null(old$clustered)) {
    old$clustered$notes <- c(old$clustered$notes, paste(
      "Saved by tauline 0.2.0, whose errors are too small for a term that rests on few clusters.",
      "To allow for that, give `cluster` again, and the table as `data`."
    ))
  }
  list(
    basis = old$basis, whitening = whitening, unit = old$design$unit, levels = levels,
    clustered = old$clustered
  )
}

classes_before_estimates <- c("tauline_fit", "tauline_effect")

#' The lines of NAMESPACE that give those classes the methods of their parent, which they lack
#' @evalNamespace parent_methods()
#' @noRd
parent_methods <- function() {
  methods <- grep("[.]tauline_estimate$", ls(environment(parent_methods)), value = TRUE)
  homes <- c(
    tidy = "generics", glance = "generics", autoplot = "ggplot2", coeftest = "lmtest",
    coefci = "lmtest", linearHypothesis = "car", modelparm = "multcomp",
    get_coef = "marginaleffects", set_coef = "marginaleffects", get_vcov = "marginaleffects",
    sanitize_model_specific = "marginaleffects", model_performance = "performance",
    r2 = "performance", model_parameters = "parameters",
    ci = "parameters", standard_error = "parameters", p_value = "parameters",
    bootstrap_model = "parameters", get_parameters = "insight", find_parameters = "insight",
    get_statistic = "insight", get_varcov = "insight", get_df = "insight", n_obs = "insight",
    model_info = "insight", link_inverse = "insight", link_function = "insight",
    find_formula = "insight", augment = "generics", deltaMethod = "car", waldtest = "lmtest"
  )
  cells <- expand.grid(method = methods, class = classes_before_estimates, stringsAsFactors = FALSE)
  generic <- sub("[.]tauline_estimate$", "", cells$method)
  has_own <- paste0(generic, ".", cells$class) %in% ls(environment(parent_methods))
  generic <- ifelse(generic %in% names(homes), paste0(homes[generic], "::", generic), generic)
  sprintf("S3method(%s,%s,%s)", generic, cells$class, cells$method)[!has_own]
}
