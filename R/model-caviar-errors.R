# The errors of CAViaR.

#' @return The derivatives of level k's `caviar_quantiles()` in its coefficients.
#' @noRd
caviar_gradients <- function(fit, k, later = NULL) {
  y <- model.frame(fit)$y
  b <- coef_by_level(fit)[, k, drop = FALSE]
  q <- caviar_quantiles(y, b, fit[["tau"]][k], fit[["form"]], later)
  pushes <- rbind(0, cbind(caviar_news(c(y, later), fit[["form"]]), q[-nrow(q)]))
  matrix(stats::filter(pushes, b[nrow(b)], "recursive"), nrow(pushes))
}

caviar_errors <- function(fit, dependence) {
  refuse_dependence(dependence, "rq_caviar()", "cluster")
  y <- model.frame(fit)$y
  rows <- seq_along(y)[-1L] # the first quantile is given
  influences <- lapply(seq_along(fit[["tau"]]), function(k) {
    x <- some_rows(caviar_gradients(fit, k), rows)
    design <- whitened_rows(x, rep(TRUE, ncol(x)), NULL, dependence)
    level <- solved_level(design, level_residuals(fit, k)[rows], y[rows], fit[["tau"]][k])
    influence <- check_influence(design, level, dependence)
    density <- sum(influence$kernel$density) / design$size
    influence$findings <- c(influence$findings, clustering_finding(fit, k, density))
    influence
  })
  df <- min(dependence$df, residual_df(fit))
  list(
    label = adaptive_label, influence = function(k) influences[[k]],
    inversions = Map(profile_inversion, fit[["profile"]], influences, list(dependence), df)
  )
}

#' The interval of the persistence r: the hull of the values whose loss is near enough the least
#'
#' Near its minimum the profile rises by (r - estimate)^2 / (2 h), where h is r's entry in the
#' inverse Hessian. So 2 h / var(r) times the rise is a squared t statistic.
#' @noRd
profile_inversion <- function(profile, influence, dependence, df) {
  p <- nrow(influence$map)
  side <- influence$map[p, , drop = FALSE] %*% influence$bread
  variance <- c(congruent(side, score_covariance(list(influence), dependence)))
  scale <- 2 * sum(side * influence$map[p, ]) / variance
  if (!isTRUE(scale > 0 && scale < Inf)) {
    return(NULL)
  }
  statistic <- sqrt(scale * (profile$loss - min(profile$loss)))
  end <- function(inner, outer, limit) {
    if (!outer %in% seq_along(statistic)) {
      return(as.double(outer > inner))
    }
    approx(statistic[c(inner, outer)], profile$persistence[c(inner, outer)], limit)$y
  }
  bounds <- function(level) {
    limit <- critical_value(level, df)
    inside <- range(which(statistic <= limit))
    matrix(mapply(end, inside, inside + c(-1L, 1L), limit), p, 2L, byrow = TRUE)
  }
  list(
    terms = seq_len(p) == p, bounds = bounds,
    p_values = function() rep(2 * pt(-statistic[1L], df), p)
  )
}

#' Without clustering every persistence fits alike. That is judged by the likelihood ratio against a
#' constant quantile (Koenker and Machado 1999).
#' @noRd
clustering_finding <- function(fit, k, density) {
  y <- model.frame(fit)$y
  tau <- fit[["tau"]][k]
  gain <- native_fit(rep(1, length(y)), y, tau)$loss - fit[["rho"]][k]
  if (2 * density * gain / (tau * (1 - tau)) < qchisq(0.999, nrow(coef_by_level(fit)) - 1L)) {
    new_finding(withholds = "intervals", paste(
      "No standard errors: a constant quantile fits almost as well, so the persistence is not",
      "identified. Use a longer series or a level nearer the tails, or `rq(y ~ 1)`."
    ))
  }
}
