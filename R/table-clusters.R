# Clustered errors of a fit on a table: a pass for each way of clustering, and two more if some
# clusters have much of the leverage.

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
  is_explicit <- is_one_sided && !"." %in% all.vars(cluster)
  expressions <- if (is_explicit) lapply(labels(terms(cluster)), str2lang)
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
#' @return The `cluster_facts()`; `middle` (p m x p m, in the sandwich's basis) and what `own_pull`
#'   adds to it; `expressions`; each level's `widening`; and the `concentration` of an influence.
#' @noRd
cluster_scores <- function(model, ways, kept) {
  keys <- lapply(ways, `[[`, "sql")
  if (length(keys) == 2L) keys[[3L]] <- unlist(keys)
  keys <- lapply(keys, sql_numbered, "k")
  found <- lapply(keys, cluster_pass, model, kept)
  facts <- cluster_facts(vapply(found, `[[`, 0, "count"))
  # In memory each cluster's sum is corrected for its own leverage. Here the share of the squared
  # scores that few clusters hold stands for that, and `own_pull` amends it for the heavy ones.
  leverage <- pmin(do.call(pmax, lapply(found, `[[`, "share")), most_cluster_leverage)
  power <- discount_power(vapply(kept$planes, `[[`, 0, "tau"))
  own_pull <- 0
  concentration <- list()
  for (way in seq_along(ways)) {
    heavy <- if (found[[way]]$heavy > 0) heavy_clusters(keys[[way]], model, kept)
    if (is.null(heavy)) next
    correction <- own_pull_correction(heavy, kept$sandwich, leverage, power)
    own_pull <- own_pull + facts$factors[way] * correction
    concentration <- c(concentration, list(native_cluster_degrees(heavy$cluster, heavy$design)))
  }
  middle <- Reduce(`+`, Map(function(way, factor) factor * way$middle, found, facts$factors))
  c(facts, list(
    middle = middle, own_pull = own_pull,
    expressions = lapply(ways, `[[`, "expression"), widening = (1 - leverage)^-power,
    concentration = concentration
  ))
}

# There may be nearly as many clusters as rows, so their scores stay in the engine too.
cluster_pass <- function(keys, model, kept) {
  engine <- model$engine
  basis <- diag(length(kept$planes)) %x% kept$sandwich$basis
  scores <- sql_numbered(sql_mapped(engine, paste0("g", seq_len(ncol(basis))), basis), "h")
  sizes <- sql_score_sizes(engine, kept)
  from <- sql_layer(engine, sql_cluster_totals(model, keys, kept), c(scores, sizes))
  products <- sql_numbered(sql_cross_products(names(scores)), "m")
  unknown <- sql_case(paste(names(keys), "IS NULL", collapse = " OR "), "n", 0L)
  sums <- c(
    n = "SUM(n)", checksum = "SUM(checksum)", clusters = "COUNT(*)",
    unplaced = sprintf("SUM(%s)", unknown), products,
    heavy = sprintf("SUM(%s)", sql_case(sql_is_heavy(engine), 1L, 0L)),
    sql_numbered(sprintf("SUM(%s)", names(sizes)), "second"),
    sql_numbered(sprintf("SUM(%1$s * %1$s)", names(sizes)), "fourth")
  )
  found <- scan_groups(engine, from, character(), sums, "summing by cluster")
  confirm_unchanged(model, found)
  confirm_clusters(found$clusters, found$unplaced)
  middle <- unlist(found[names(products)])[symmetric_positions(ncol(basis))]
  moment <- function(name) unlist(found[paste0(name, seq_along(sizes))], use.names = FALSE)
  list(
    middle = matrix(middle, ncol(basis)), count = found$clusters, heavy = found$heavy,
    share = moment("fourth") / pmax(moment("second")^2, .Machine$double.xmin)
  )
}

#' SQL for the squared length of a cluster's whitened scores at each level
#' @noRd
sql_score_sizes <- function(engine, kept) {
  basis <- orthonormal_map(kept$sandwich)
  sql_numbered(prefix = "q", lapply(seq_along(kept$planes), function(k) {
    scores <- sql_mapped(engine, paste0("g", level_span(k, ncol(basis))), basis)
    sql_sum(sprintf("power(%s, 2)", scores))
  }))
}

# The weighted design times this is orthonormal.
orthonormal_map <- function(sandwich) sandwich$basis %*% sandwich$whitening / sandwich$unit

#' A query for each cluster's scores, g1, g2 ..., stacked level after level; and a bound on its
#' `leverage`
#' @param keys Named character vector: SQL for the columns that make the clusters.
#' @noRd
sql_cluster_totals <- function(model, keys, kept) {
  engine <- model$engine
  free <- is_free_column(kept)
  column <- function(coefficients) sql_plane(engine, model$blocks, coefficients)
  columns <- sql_numbered(apply(diag(length(free))[, free, drop = FALSE], 2L, column), "x")
  from <- sql_scored_rows(model, keys, kept$planes, columns)
  products <- outer(names(columns), paste0("a", seq_along(kept$planes)), paste, sep = " * ")
  sums <- c(
    checksum_sums, sql_numbered(sprintf("SUM(%s)", products), "g"),
    leverage = sprintf("SUM(%s)", sql_leverage_bound(engine, names(columns), kept$sandwich))
  )
  sql_group(from, sql_columns(names(keys)), sums)
}

is_free_column <- function(kept) !is.na(kept$planes[[1L]]$coefficients)

#' A query for the rows used, with their `keys`, `more` columns and weighted slopes a1, a2 ...
#' @param planes List: each level's plane, with `tau` and the coefficients of all columns.
#' @noRd
sql_scored_rows <- function(model, keys, planes, more) {
  engine <- model$engine
  residual <- function(plane) paste("y -", sql_plane(engine, model$blocks, plane$coefficients))
  residuals <- sql_numbered(lapply(planes, residual), "e")
  slope <- function(plane) paste("w *", sql_double(engine, plane$tau - c(1, 0.5, 0)))
  slopes <- sql_by_side(engine, planes, "a", slope)
  sql_layer(engine, sql_hashed_rows(model, residuals, keys), c(slopes, more))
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
