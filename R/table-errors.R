# Standard errors of a fit on a table, from the sums that the fit keeps. Clusters take a pass more.

#' @export
error_methods.tauline_table <- function(fit) list(sandwich = table_errors)

#' @export
refitter.tauline_table <- function(fit) refitter.default(fit)

#' @export
summary_facts.tauline_table <- function(fit) list()

table_errors <- function(fit, cluster = NULL, data = NULL) {
  parts <- fit[["table"]]$sandwich
  tau <- fit[["tau"]]
  clustered <- if (is.null(cluster)) parts$clustered else clustered_anew(fit, cluster, data)
  if (is.null(cluster) && !is.null(data)) {
    stop_tauline("argument", "`data` is needed only with `cluster`. Leave it out.")
  }
  p <- ncol(parts$basis)
  middle <- function(j, k) {
    if (is.null(clustered)) {
      return((min(tau[c(j, k)]) - tau[j] * tau[k]) * parts$gram)
    }
    clustered$middle[(j - 1L) * p + seq_len(p), (k - 1L) * p + seq_len(p), drop = FALSE]
  }
  errors <- list(
    label = paste(c("kernel sandwich", clustered$label), collapse = ", "),
    cov = stack_sandwich(parts$breads, middle), basis = parts$basis, df = clustered$df
  )
  if (any(unlist(parts$tied))) without_tied(errors, parts$tied) else errors
}

without_tied <- function(errors, tied) {
  basis <- diag(length(tied)) %x% errors$basis
  cov <- basis %*% errors$cov %*% t(basis)
  cov[unlist(tied), ] <- cov[, unlist(tied)] <- NA
  note <- paste(
    "Many rows are tied on the fitted plane, so the quantile sits on a mass point. The coefficients",
    "that those rows fix have no standard error."
  )
  notes <- lapply(tied, function(flags) if (any(flags)) note)
  list(label = errors$label, cov = cov, df = errors$df, notes = notes)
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
  cluster_scores(model, cluster_variables(engine, cluster), coef_by_level(fit), fit[["tau"]], kept)
}

cluster_expressions <- function(cluster) {
  is_one_sided <- inherits(cluster, "formula") && length(cluster) == 2L
  expressions <- if (is_one_sided) lapply(labels(terms(cluster)), str2lang)
  if (!length(expressions) %in% 1:2) {
    stop_argument(cluster, "cluster", "a formula of one or two of the table's columns, such as ~ id")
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
#' @return A list: `middle` (p m x p m, in the sandwich's basis), `df`, `label` and `expressions`.
#' @noRd
cluster_scores <- function(model, ways, coefficients, tau, kept) {
  keys <- lapply(ways, `[[`, "sql")
  if (length(keys) == 2L) keys[[3L]] <- unlist(keys)
  found <- lapply(keys, cluster_pass, model, coefficients, tau, kept)
  middle <- found[[1L]]$middle
  if (length(found) == 3L) {
    spectrum <- eigen(middle + found[[2L]]$middle - found[[3L]]$middle, symmetric = TRUE)
    middle <- spectrum$vectors %*% (t(spectrum$vectors) * pmax(spectrum$values, 0))
  }
  counts <- vapply(found, `[[`, 0, "count")[seq_along(ways)]
  expressions <- lapply(ways, `[[`, "expression")
  words <- sprintf("%s (%.0f clusters)", vapply(expressions, deparse1, ""), counts)
  list(
    middle = middle, df = min(counts) - 1, expressions = expressions,
    label = paste("clustered by", paste(words, collapse = " and "))
  )
}

# There may be nearly as many clusters as rows, so their scores stay in the engine too.
cluster_pass <- function(keys, model, coefficients, tau, kept) {
  engine <- model$engine
  keys <- sql_columns(names(more <- sql_numbered(keys, "k")))
  free <- which(!is.na(coefficients[, 1L]))
  columns <- vapply(free, function(j) sql_plane(engine, model$blocks, +(seq_along(model$names) == j)), "")
  planes <- apply(coefficients, 2L, sql_plane, engine = engine, blocks = model$blocks)
  from <- sql_layer(engine, sql_model_rows(model, more), sql_numbered(paste("y -", planes), "e"))
  slopes <- lapply(seq_along(tau), function(k) {
    conditions <- c(sql_on_plane(engine, kept$planes[[k]], paste0("e", k)), sprintf("e%d < 0", k))
    paste("w *", sql_case(conditions, sql_double(engine, c(0, tau[k] - 1)), sql_double(engine, tau[k])))
  })
  from <- sql_layer(engine, from, c(sql_numbered(slopes, "a"), sql_numbered(columns, "x")))
  products <- outer(paste0("x", seq_along(free)), paste0("a", seq_along(tau)), paste, sep = " * ")
  scores <- sql_numbered(sprintf("SUM(%s)", products), "g")
  from <- sql_group(engine, from, keys, c(checksum_sums, scores))
  whitened <- sql_mapped(engine, names(scores), diag(length(tau)) %x% kept$sandwich$basis)
  from <- sql_layer(engine, from, sql_numbered(whitened, "h"))
  middle <- sql_numbered(sql_cross_products(paste0("h", seq_along(scores))), "m")
  unknown <- sprintf("SUM(%s)", sql_case(paste(keys, "IS NULL", collapse = " OR "), "n", "0"))
  sums <- c(n = "SUM(n)", checksum = "SUM(checksum)", count = "COUNT(*)", unknown = unknown, middle)
  found <- scan_groups(engine, from, character(), sums, "summing by cluster")
  confirm_unchanged(model, found)
  confirm_clusters(found$count, found$unknown)
  middle <- matrix(unlist(found[names(middle)])[symmetric_positions(length(scores))], length(scores))
  list(middle = middle * found$count / (found$count - 1), count = found$count)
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

#' @export
nesting_restrictions.tauline_table <- function(larger, smaller) {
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
