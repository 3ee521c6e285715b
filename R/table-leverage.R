# The clusters of a table that have more than a slight leverage. The leverages add up to p, so there
# are at most about 100 p of them however many clusters there are, and R can hold their cross
# products. From those it finds, as in memory, the directions that rest on few clusters.

# As in src/infer/clusters.c.
slight_leverage <- 0.01

sql_is_heavy <- function(engine) paste("leverage >=", sql_double(engine, 0.9 * slight_leverage))

#' SQL for at least a row's leverage, in the sparse basis, where it costs few products
#'
#' If v has the cross product G = D C D, with D diagonal and C a matrix of correlations, then
#' v' G^-1 v is at most the squared length of v / D over the least eigenvalue of C.
#' @param columns Character vector: SQL for the free columns of the design.
#' @noRd
sql_leverage_bound <- function(engine, columns, sandwich) {
  inverse_root <- sandwich$whitening / sandwich$unit
  sizes <- sqrt(colSums(solve(inverse_root, tol = 0)^2))
  map <- sandwich$basis * rep(norm(inverse_root * sizes, "2") / sizes, each = length(sizes))
  paste("w * w *", sql_sum(sprintf("power(%s, 2)", sql_mapped(engine, columns, map))))
}

#' @param keys Named character vector: SQL for the columns that make the clusters.
#' @return A list: a `design` of a few rows for each such cluster, which have its cross product in
#'   white coordinates; each row's `cluster`; and for each level the matrix of the clusters' white
#'   `scores`. `NULL` if none has any leverage.
#' @noRd
heavy_clusters <- function(keys, model, kept) {
  free <- is_free_column(kept)
  model <- with_features(model)
  pilot <- list(features = standard_features(model, fetch_first_rows(model)), free = free)
  groups <- heavy_cluster_sums(keys, model, kept, pilot$features)
  basis <- orthonormal_map(kept$sandwich)
  parts <- split(groups, groups$heavy)
  leverages <- lapply(parts, function(part) design_moment(model, pilot, part, basis))
  # The fit's basis may come from a sample, but a lone cluster shows by having exactly all of it.
  exact <- matrix_function(Reduce(`+`, leverages), function(values) 1 / sqrt(values))
  heavy <- names(parts) != "0"
  if (!any(heavy)) {
    return(NULL)
  }
  roots <- lapply(unname(leverages[heavy]), function(square) square_as_rows(square) %*% exact)
  scores <- lapply(seq_along(kept$planes), function(k) {
    sums <- as.matrix(groups[sprintf("g%d", level_span(k, length(model$features)))])
    by_column <- column_sums(model, groups)(sums %*% pilot$features$back)[, free, drop = FALSE]
    rowsum(by_column, groups$heavy)[heavy, , drop = FALSE] %*% basis
  })
  list(
    design = list(x = do.call(rbind, roots), basis = diag(ncol(basis))), scores = scores,
    cluster = rep(seq_along(roots), vapply(roots, nrow, 0L))
  )
}

# A fit does not keep its features. Any will do, so they are made anew.
with_features <- function(model) {
  model$grouped <- grouped_factors(model, length(model$names))
  replace(model, c("features", "feature_of"), table_features(model$blocks, model$grouped))
}

fetch_first_rows <- function(model) {
  query <- sql_limit(sql_select(row_keys(model), sql_model_rows(model)), preview_rows)
  rows <- list2DF(as_doubles(engine_query(model$engine, query)))
  if (nrow(rows) == 0L || !do.call(all_finite, rows)) stop_table_changed()
  rows
}

#' @return A data frame of the `sql_moments()` and the scores g1, g2 ... of the features, by cell
#'   and by `heavy`, which numbers the heavy clusters and is 0 for all others.
#' @noRd
heavy_cluster_sums <- function(keys, model, kept, features) {
  engine <- model$engine
  number <- c(id = sprintf("ROW_NUMBER() OVER (ORDER BY %s)", toString(names(keys))))
  totals <- sql_cluster_totals(model, keys, kept)
  heavy <- sql_select(c(names(keys), number), totals, sql_is_heavy(engine))
  columns <- features$sql
  rows <- sql_scored_rows(model, keys, kept$planes, features$columns)
  from <- sprintf(
    "SELECT r.*, COALESCE(h.id, 0) AS heavy FROM (%s) r LEFT JOIN (%s) h ON %s",
    rows, heavy, sql_all(sprintf("r.%1$s = h.%1$s", names(keys)))
  )
  products <- outer(columns, paste0("a", seq_along(kept$planes)), paste, sep = " * ")
  scores <- sql_numbered(sprintf("SUM(%s)", products), "g")
  sums <- c(checksum_sums, sql_moments(model, columns), scores)
  engine$tally$scans <- engine$tally$scans + 1L # the join reads the table twice
  groups <- scan_groups(engine, from, c("heavy", model$grouped), sums, "weighing large clusters")
  confirm_unchanged(model, groups)
}

#' @return As few rows as will have the cross product `square`, but at least one.
#' @noRd
square_as_rows <- function(square) {
  parts <- eigen(square, symmetric = TRUE)
  used <- union(1L, which(parts$values > 1e-12))
  t(parts$vectors[, used, drop = FALSE]) * sqrt(pmax(parts$values[used], 0))
}

#' What the middle gains when each heavy cluster's scores are corrected as by `without_own_pull()`
#'
#' Its share of the Hessian is taken to be that of the cross product. In a tail few clusters make up
#' the Hessian, which the scores show but overstate, so a smaller share is moved halfway to theirs.
#' @param allowed,power Double vectors: at each level, the leverage that all clusters are corrected
#'   for anyway, and the correction's power.
#' @noRd
own_pull_correction <- function(heavy, sandwich, allowed, power) {
  corrected <- Map(heavy$scores, allowed, power, f = function(scores, allowed, power) {
    moves <- rowSums(heavy$design$x * scores[heavy$cluster, , drop = FALSE])
    leverage <- c(rowsum(moves^2, heavy$cluster)) / pmax(rowSums(scores^2), .Machine$double.xmin)
    leverage <- pmin(pmax(leverage, (leverage + allowed) / 2), most_cluster_leverage)
    scores * ((1 - allowed) / (1 - leverage))^power
  })
  back <- solve(sandwich$whitening / sandwich$unit, tol = 0)
  middle <- function(scores) crossprod(do.call(cbind, lapply(scores, `%*%`, back)))
  middle(corrected) - middle(heavy$scores)
}
