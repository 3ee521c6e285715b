# Standard errors of a fit on a table, from the sums that the fit keeps. Clusters take a pass more.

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
  middle <- if (!is.null(clustered)) congruent(to_white, clustered$middle)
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

# Clusters -----------------------------------------------------------------------------------------

clustered_anew <- function(fit, cluster, data) {
  kept <- fit[["table"]]
  expressions <- cluster_expressions(cluster)
  if (identical(expressions, kept$sandwich$clustered$expressions) && is.null(data)) {
    return(kept$sandwich$clustered)
  }
  data <- data %||% tryCatch(
    eval(fit[["call"]][["data"]], environment(fit[["terms"]])),
    error = function(e) NULL
  )
  engine <- if (inherits(data, "tbl_lazy")) table_engine(data)
  if (!identical(engine$name, kept$engine)) {
    stop_tauline(
      "data", "Clustering takes a pass over the table in ", kept$engine, ". Give that table as ",
      "`data`, or give `cluster` to `rq()`, whose fit then keeps the result."
    )
  }
  model <- c(kept$model, list(engine = engine))
  cluster_scores(model, cluster_variables(engine, cluster), kept)
}

cluster_expressions <- function(cluster) {
  is_one_sided <- inherits(cluster, "formula") && length(cluster) == 2L
  expressions <- if (is_one_sided) lapply(labels(terms(cluster)), str2lang)
  if (!length(expressions) %in% 1:2) {
    stop_argument(cluster, "cluster", "a formula of one or two columns, such as ~ id")
  }
  expressions
}

#' @return A list with an element for each way of clustering: `expression` and `sql`, that of the
#'   columns whose combinations are its clusters.
#' @noRd
cluster_variables <- function(engine, cluster) {
  expressions <- cluster_expressions(cluster)
  scope <- table_scope(engine, expressions, environment(cluster))
  members <- function(e) if (called_name(e) == ":") unlist(lapply(e[-1L], members)) else list(e)
  sql <- function(member) {
    variable <- table_variable(member, scope)
    if (is.symbol(member)) sql_value(member, scope) else variable$sql # long identifiers stay whole
  }
  lapply(expressions, function(e) list(expression = e, sql = vapply(members(e), sql, "")))
}

#' The middle of the clustered sandwich; with two ways, both less their intersection
#' @param ways Result of `cluster_variables()`.
#' @param kept The `table` field of the fit.
#' @return The `cluster_facts()`, `middle` (p m x p m, in the sandwich's basis), `expressions`, and
#'   each level's `widening`.
#' @noRd
cluster_scores <- function(model, ways, kept) {
  keys <- lapply(ways, `[[`, "sql")
  if (length(keys) == 2L) keys[[3L]] <- unlist(keys)
  found <- lapply(keys, cluster_pass, model, kept)
  facts <- cluster_facts(vapply(found, `[[`, 0, "count"))
  middle <- Reduce(`+`, Map(function(way, factor) factor * way$middle, found, facts$factors))
  if (length(found) > 1L) middle <- without_negatives(middle)
  # In memory each cluster's sum is corrected for its own leverage. Here the concentration of the
  # squared scores in few clusters stands for that.
  leverage <- do.call(pmax, lapply(found, `[[`, "concentration"))
  power <- discount_power(vapply(kept$planes, `[[`, 0, "tau"))
  c(facts, list(
    middle = middle, expressions = lapply(ways, `[[`, "expression"),
    widening = (1 - pmin(leverage, most_cluster_leverage))^-power
  ))
}

# There may be nearly as many clusters as rows, so their scores stay in the engine too.
cluster_pass <- function(keys, model, kept) {
  engine <- model$engine
  keys <- sql_numbered(keys, "k")
  basis <- diag(length(kept$planes)) %x% kept$sandwich$basis
  scores <- sql_numbered(sql_mapped(engine, paste0("g", seq_len(ncol(basis))), basis), "h")
  sizes <- sql_score_sizes(engine, kept)
  from <- sql_layer(engine, sql_cluster_totals(model, keys, kept$planes), c(scores, sizes))
  products <- sql_numbered(sql_cross_products(names(scores)), "m")
  unknown <- sql_case(paste(names(keys), "IS NULL", collapse = " OR "), "n", 0L)
  sums <- c(
    n = "SUM(n)", checksum = "SUM(checksum)", clusters = "COUNT(*)",
    unplaced = sprintf("SUM(%s)", unknown), products,
    sql_numbered(sprintf("SUM(%s)", names(sizes)), "second"),
    sql_numbered(sprintf("SUM(%1$s * %1$s)", names(sizes)), "fourth")
  )
  found <- scan_groups(engine, from, character(), sums, "summing by cluster")
  confirm_unchanged(model, found)
  confirm_clusters(found$clusters, found$unplaced)
  middle <- unlist(found[names(products)])[symmetric_positions(ncol(basis))]
  moment <- function(name) unlist(found[paste0(name, seq_along(sizes))], use.names = FALSE)
  concentration <- moment("fourth") / pmax(moment("second")^2, .Machine$double.xmin)
  list(middle = matrix(middle, ncol(basis)), count = found$clusters, concentration = concentration)
}

#' SQL for the squared length of a cluster's whitened scores at each level
#' @noRd
sql_score_sizes <- function(engine, kept) {
  basis <- kept$sandwich$basis %*% kept$sandwich$whitening / kept$sandwich$unit
  sql_numbered(prefix = "q", lapply(seq_along(kept$planes), function(k) {
    scores <- sql_mapped(engine, paste0("g", level_span(k, ncol(basis))), basis)
    sql_sum(sprintf("power(%s, 2)", scores))
  }))
}

#' A query for each cluster's scores, g1, g2 ..., stacked level after level
#' @param keys Named character vector: SQL for the columns that make the clusters.
#' @param planes List: each level's plane, with `tau` and the coefficients of all columns.
#' @noRd
sql_cluster_totals <- function(model, keys, planes) {
  engine <- model$engine
  fitted <- function(coefficients) sql_plane(engine, model$blocks, coefficients)
  residuals <- lapply(planes, function(plane) paste("y -", fitted(plane$coefficients)))
  residuals <- sql_numbered(residuals, "e")
  slopes <- sql_numbered(prefix = "a", Map(planes, names(residuals), f = function(plane, e) {
    values <- sql_double(engine, plane$tau - c(0.5, 1, 0))
    sides <- c(sql_on_plane(engine, plane, e), paste(e, "< 0"))
    paste("w *", sql_case(sides, values[1:2], values[3L]))
  }))
  free <- !is.na(planes[[1L]]$coefficients)
  columns <- sql_numbered(apply(diag(length(free))[, free, drop = FALSE], 2L, fitted), "x")
  from <- sql_layer(engine, sql_model_rows(model, keys), residuals)
  from <- sql_layer(engine, from, c(slopes, columns))
  products <- outer(names(columns), names(slopes), paste, sep = " * ")
  sums <- c(checksum_sums, sql_numbered(sprintf("SUM(%s)", products), "g"))
  sql_group(from, sql_columns(names(keys)), sums)
}

confirm_clusters <- function(count, unknown) {
  if (unknown > 0) {
    stop_tauline(
      "cluster", "`cluster` is missing in ", format(unknown, scientific = FALSE), " of the rows ",
      "used. Fill it in, or leave those rows out of the fit."
    )
  }
  if (count < 2) stop_tauline("cluster", "`cluster` has one value, but at least 2 are needed.")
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
