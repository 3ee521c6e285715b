# Powell's estimator, for censoring limits that are known for every row.

#' @rdname crq.fit.por
#' @export
crq.fit.pow <- function(x, y, yc, tau = 0.5, weights = NULL, start = NULL, left = TRUE,
                        maxit = 500) {
  tau <- check_number(tau, 0, 1, open = TRUE)
  ctype <- if (check_flag(left)) "left" else "right"
  given <- check_matrices(x, y)
  both <- unclass(Curv(given$y, yc, ctype))
  if (anyNA(both)) stop_argument(yc, "yc", "numbers with none missing")
  design <- list(x = given$x, y = both, weights = check_weights(weights, nrow(both)))
  b <- powell_coefficients(design, tau, ctype, start, maxit)
  list(
    coefficients = structure(drop(b), names = colnames(given$x)),
    residuals = both[, 1L] - censored_fitted(design, b, ctype)
  )
}

powell_fit <- function(design, taus, ctype, start = NULL, maxit = 500, ...) {
  refuse_dots(...)
  b <- powell_coefficients(design, taus, ctype, start, maxit)
  fitted <- censored_fitted(design, b, ctype)
  design$y <- design$y[, 1L]
  class <- c("tauline_crq", if (length(taus) > 1L) "crqs" else "crq")
  new_fit(design, b, taus, class, method = "Powell", ctype = ctype, fitted = fitted)
}

censored_fitted <- function(design, b, ctype) {
  (if (ctype == "left") pmax else pmin)(design_product(design$x, b), design$y[, 2L])
}

#' @param design List with `x`, `weights`, and `y`: the response and its limits.
#' @return A p x m matrix.
#' @noRd
powell_coefficients <- function(design, taus, ctype, start, maxit) {
  maxit <- check_count(maxit)
  used <- weighted_rows(design)
  free <- free_columns(used$x)
  start <- powell_start(start, design, free)
  b <- over_levels(taus, sum(free), function(tau) {
    found <- powell_level(used, free, tau, ctype, start, maxit)
    if (!found$converged) {
      warn_tauline(
        "convergence", "At tau = ", tau, " the loss was still falling after ", maxit,
        " steps. Raise `maxit`."
      )
    }
    found$coefficients
  })
  if (anyNA(b)) {
    warn_tauline(
      "unidentified", "At tau = ", toString(taus[is.na(b[1L, ])]), " the quantile is censored in ",
      "too many rows to be identified, so its coefficients are NA. Use a ",
      if (ctype == "left") "higher" else "lower", " level."
    )
  }
  with_aliased(b, free)
}

#' @return `NULL`, "global", or the coefficients of the free columns.
#' @noRd
powell_start <- function(start, design, free) {
  n <- nrow(design$x)
  if (identical(start, "global") && choose(n, sum(free)) > 1e9) {
    stop_tauline(
      "argument", "`start = \"global\"` would try ", signif(choose(n, sum(free)), 2L),
      " planes, and the limit is 1e9. Leave `start` out."
    )
  }
  if (is.null(start) || identical(start, "global")) start else starting_plane(start, design, free)
}

starting_plane <- function(start, design, free) {
  if (!is.numeric(start) || length(start) != length(free) || !all(is.finite(start))) {
    stop_argument(start, "start", paste(length(free), "coefficients or row numbers, or \"global\""))
  }
  if (anyDuplicated(start) || !all(start %in% seq_len(nrow(design$x)))) {
    return(as.double(start[free]))
  }
  through <- native_fit(design$x[start, free, drop = FALSE], design$y[start, 1L], 0.5, drop = TRUE)
  replace(through$coefficients, is.na(through$coefficients), 0)
}

#' @param used A `weighted_rows()`.
#' @return A list: `coefficients` of the free columns, all NA if not identified, and `converged`.
#' @noRd
powell_level <- function(used, free, tau, ctype, start = NULL, maxit = 500L) {
  sign <- censoring_sign(ctype)
  x <- some_columns(used$x, free)
  y <- sign * used$y[, 1L]
  limit <- sign * used$y[, 2L]
  weights <- unit_weights(used$weights, length(y))
  tau <- mirrored_levels(tau, ctype)
  if (is.numeric(start)) start <- sign * start
  # Wild responses would swamp the loss. Moving them in changes it by a constant, at every plane
  # that stays short of them.
  ends <- tame_range(y)
  near <- pmin.int(pmax.int(y, ends[1L]), ends[2L])
  near_limit <- replace(limit, y >= limit, near[y >= limit])
  best <- powell_search(x, near, pmax.int(near_limit, near), weights, tau, start, maxit)
  fitted <- drop(design_product(x, best$coefficients))
  if (any(((y - near) * (fitted - (near + mean(ends)) / 2))[y != near] > 0)) {
    best <- powell_search(x, y, limit, weights, tau, start, maxit)
    fitted <- drop(design_product(x, best$coefficients))
  }
  inside <- fitted < limit - 1e-9 * typical_size(y - median(y))
  identified <- any(inside) && all(free_columns(x[inside, , drop = FALSE]))
  list(coefficients = best$coefficients * if (identified) sign else NA, converged = best$converged)
}

# The work that the default may spend, in rows of a line search; each takes about 25 nanoseconds.
powell_budget <- list(exact = 5e6, exchange = 1e6)

powell_search <- function(x, y, limit, weights, tau, start, maxit) {
  descend <- function(b, ...) native_powell(x, y, limit, weights, tau, b, maxit, ...)
  if (is.numeric(start)) {
    return(descend(start))
  }
  found <- lapply(ordinary_starts(x, y, y < limit, weights, tau), descend)
  losses <- vapply(found, `[[`, 0, "loss")
  best <- found[[which(losses <= min(losses) * (1 + 1e-11))[1L]]]
  n <- nrow(x)
  p <- ncol(x)
  if (all(y >= limit | limit == Inf)) {
    return(best) # the loss is convex
  }
  # There is a line through each p - 1 rows; n + 1 also counts the eliminations that lead to them.
  if (identical(start, "global") || n * choose(n + 1, p - 1) <= powell_budget$exact) {
    return(descend(best$coefficients, exact = TRUE))
  }
  if (n <= 500 * p) best <- descend(best$coefficients, restarts = 4L)
  # A descent by exchanges searches about 4 p lines, with an elimination of p columns for each.
  exchanges <- as.integer(min(100, powell_budget$exchange / (n * p * (4 + p / 5))))
  if (exchanges == 0L) {
    return(best)
  }
  # Nearest rows first, in an order that depends on neither the data's order nor their units.
  distance <- abs(y - drop(design_product(x, best$coefficients)))
  rows <- order(y >= limit, round(distance / typical_size(distance), 7L), y)
  native_powell(
    x[rows, , drop = FALSE], y[rows], limit[rows], weights[rows], tau, best$coefficients, maxit,
    exchanges = exchanges
  )
}

#' Ordinary fits to all rows and to the uncensored ones
#' @return A list of coefficient vectors.
#' @noRd
ordinary_starts <- function(x, y, seen, weights, tau) {
  lapply(c(list(weights), if (any(seen) && !all(seen)) list(weights * seen)), function(weights) {
    b <- native_fit(x, y, tau, weights, residuals = FALSE, drop = TRUE)$coefficients
    replace(b, is.na(b), 0)
  })
}

powell_refit <- function(fit) {
  used <- fit_design.tauline_fit(fit)
  estimate <- coef_by_level(fit)
  free <- free_columns(used$x)
  function(multipliers = NULL, tau = fit[["tau"]]) {
    drawn <- weighted_rows(reweighted(used, multipliers))
    with_aliased(free = free, over_levels(tau, sum(free), function(level) {
      start <- estimate[free, match(level, fit[["tau"]])]
      if (anyNA(start) && level %in% fit[["tau"]]) {
        return(start)
      }
      powell_level(drawn, free, level, fit[["ctype"]], if (!anyNA(start)) start)$coefficients
    }))
  }
}
