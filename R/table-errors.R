# Standard errors of a fit on a table, from the sums that the fit keeps.

#' @export
declared_traits.tauline_table <- function(fit) {
  new_traits(
    list(sandwich = table_errors),
    dependence = table_dependence, residuals = NULL, restrictions = table_restrictions
  )
}

# The clusters stay in the table, so the error method looks them up.
table_dependence <- function(fit, cluster, lag, counts) {
  refuse_table_dependence(lag, counts)
  list(cluster = cluster, counts = FALSE)
}

refuse_table_dependence <- function(lag, counts) {
  if (!is.null(lag) || check_flag(counts %||% FALSE, "counts")) {
    stop_tauline(
      "argument", "A table takes neither `lag` nor `counts`. Bring its rows into R with ",
      "`dplyr::collect()`."
    )
  }
}

table_errors <- function(fit, dependence, data = NULL) {
  parts <- fit[["table"]]$sandwich
  cluster <- dependence$cluster
  if (is.null(cluster) && !is.null(data)) {
    stop_tauline("argument", "`data` is needed only with `cluster`. Leave it out.")
  }
  clustered <- if (is.null(cluster)) parts$clustered
  if (!is.null(cluster) && !isFALSE(cluster)) clustered <- clustered_anew(fit, cluster, data)
  free <- is_estimated(fit)
  design <- list(basis = crossprod(selection(free), parts$basis %*% parts$whitening))
  to_white <- diag(length(parts$levels)) %x% t(parts$whitening / parts$unit)
  middle <- if (!is.null(clustered)) {
    congruent(to_white, clustered$middle + (clustered$own_pull %||% 0))
  }
  if (length(clustered$expressions) > 1L) middle <- without_negatives(middle)
  influence <- function(k) {
    level <- parts$levels[[k]]
    tau <- fit[["tau"]][k]
    findings <- table_findings(level, tau, nobs(fit))
    influence <- new_influence(design, level$independent, NULL, tau, findings = findings)
    if (is.null(clustered)) {
      return(c(influence, list(moves = if (!is.null(level$moves)) design$basis %*% level$moves)))
    }
    span <- level_span(k, sum(free))
    influence$bread <- clustered$widening[k] * level$bread
    influence$concentration <- clustered$concentration
    c(influence, list(middle = middle[span, span, drop = FALSE]))
  }
  list(
    label = "kernel sandwich", influence = influence, middle = middle,
    dependence = c(clustered[c("df", "label", "notes")], list(counts = FALSE))
  )
}

#' What `level_findings()` says of a fit in memory
#' @param level Result of `table_level()`.
#' @noRd
table_findings <- function(level, tau, n) {
  if (all(level$sides == 0)) {
    return(perfect_finding())
  }
  c(flat_finding(level$flat), if (length(level$tied) > 0L) {
    mass_point_finding("Many rows", level$tied)
  } else {
    heap <- if (!is.null(level$moves)) heap_finding()
    c(tail_finding(tau, n, ncol(level$bread), level$sides), heap)
  })
}

# Tests --------------------------------------------------------------------------------------------

table_restrictions <- function(larger, smaller) {
  rows <- function(fit) {
    model <- fit[["table"]]$model
    fixed <- model$variables[variables_of(model, c("response", "weights", "offset"))]
    list(fit[["table"]]$query, model$subset, model$n, unname(lapply(fixed, `[[`, "sql")))
  }
  if (!inherits(smaller, "tauline_table") || !identical(rows(larger), rows(smaller))) {
    stop_tauline(
      "anova", "The fits must be of the same response and weights on the same rows of one table. ",
      "If a variable has missing values, remove them from the table with `dplyr::filter()`."
    )
  }
  restrictions_by_name(larger, smaller)
}
