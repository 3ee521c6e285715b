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
    c(influence, list(middle = score_covariance(list(influence), dependence)))
  })
  df <- min(dependence$df, residual_df(fit))
  inversions <- Map(profile_inversion, seq_along(influences), influences, list(fit), df)
  list(label = adaptive_label, influence = function(k) influences[[k]], inversions = inversions)
}

#' Intervals from the profile of the loss in the persistence r
#'
#' Near its minimum the profile rises by (r - estimate)^2 / (2 h), where h is r's entry in the
#' inverse Hessian. So 2 h / var(r) times the rise is a squared t statistic. Given r the model is
#' linear, and another coefficient adds its own squared t statistic. An interval is the hull of the
#' values for which the sum is small enough at some r.
#' @noRd
profile_inversion <- function(k, influence, fit, df) {
  p <- nrow(influence$map)
  side <- influence$map %*% influence$bread
  cov <- congruent(side, influence$middle)
  scale <- 2 * sum(side[p, ] * influence$map[p, ]) / cov[p, p]
  if (!isTRUE(scale > 0 && scale < Inf)) {
    return(NULL)
  }
  profile <- fit[["profile"]][[k]]
  r <- sort(c(profile$persistence, tanh(0:1000 / 1000 * atanh(max(profile$persistence))), 1))
  rise <- approx(profile$persistence, sqrt(profile$loss - min(profile$loss)), r, rule = 2L)$y
  squares <- scale * rise^2
  given_r <- pmax(diag(cov) - cov[, p]^2 / cov[p, p], 0)[-p]
  fits <- profiled_fits(fit, k, r, range(r[squares < 25 & r < 1]), sqrt(given_r))
  bounds <- function(level) {
    room <- critical_value(level, df)^2 - squares
    reach <- fits$se * sqrt(replace(room, room < 0, NA))
    furthest <- function(values) apply(values, 2L, max, na.rm = TRUE)
    cbind(-furthest(reach - fits$b), furthest(reach + fits$b))
  }
  p_values <- function() {
    past_zero <- pmax(fits$b * rep(sign(coef_by_level(fit)[, k]), each = length(r)), 0)
    2 * pt(-sqrt(apply(squares + (past_zero / fits$se)^2, 2L, min)), df)
  }
  terms <- seq_len(p) == p | !wants_percentiles(influence$findings)
  list(terms = terms, bounds = bounds, p_values = p_values)
}

#' The linear fits at each persistence `r`, interpolated between a dozen within `span`
#' @param se Double vector: the other coefficients' errors, given the estimated persistence.
#' @return A list of matrices with a row for each `r`: all the coefficients `b`, and their `se`.
#' @noRd
profiled_fits <- function(fit, k, r, span, se) {
  y <- model.frame(fit)$y
  tau <- fit[["tau"]][k]
  news <- caviar_news(y[-length(y)], fit[["form"]])
  own <- seq_along(se)
  knots <- c(coef_by_level(fit)[-own, k], tanh(atanh(span[1L]) + diff(atanh(span)) * 0:11 / 11))
  found <- vapply(knots, FUN.VALUE = c(se, se), function(r) {
    x <- matrix(stats::filter(news, r, "recursive"), nrow(news))
    b <- native_fit(x, y[-1L] - first_quantile(y, tau) * r^seq_len(nrow(x)), tau)$coefficients
    c(b, sqrt(rowSums(whitened(x)$back^2)))
  })
  found[-own, ] <- found[-own, ] / found[-own, 1L] * se
  found <- apply(found, 1L, function(values) approx(knots, values, r, rule = 2L, ties = mean)$y)
  list(b = cbind(found[, own], r), se = cbind(found[, -own], 0) + .Machine$double.xmin)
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
      "identified. Use a longer series or another level, or `rq(y ~ 1)`."
    ))
  }
}
