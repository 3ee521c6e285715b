# A user's `cluster`, as codes over the rows of a fit.

#' A user's `cluster` as codes
#' @param cluster `NULL`, a one-sided formula, a vector, or a list or data frame of two vectors.
#' @return `NULL`, or a list of one or two integer vectors over the rows of `fit_design(fit)`.
#'   Clusters are numbered in order of first appearance.
#' @noRd
cluster_ids <- function(fit, cluster) {
  if (is.null(cluster)) {
    return(NULL)
  }
  columns <- cluster_columns(fit, cluster)
  if (!length(columns) %in% 1:2) {
    stop_tauline(
      "cluster", "`cluster` must give one or two variables, not ", length(columns),
      ". For their combinations, use `~ a:b`."
    )
  }
  unname(lapply(columns, function(ids) complete_codes(on_weighted_rows(fit, ids))))
}

cluster_columns <- function(fit, cluster) {
  if (inherits(cluster, "formula")) {
    return(formula_clusters(fit, cluster))
  }
  if (is.matrix(cluster)) cluster <- as.data.frame(cluster)
  if (!is.list(cluster) || inherits(cluster, "POSIXlt")) cluster <- list(cluster)
  lapply(cluster, function(ids) on_frame_rows(fit, check_cluster_vector(ids)))
}

check_cluster_vector <- function(ids) {
  is_vector <- is.atomic(ids) || inherits(ids, "POSIXlt")
  if (!is_vector || (is.character(ids) && length(ids) <= 2L)) {
    stop_argument(ids, "cluster", "a formula such as ~ id, or a vector with a value for each row")
  }
  ids
}

formula_clusters <- function(fit, formula) {
  if (length(formula) != 2L || "." %in% all.vars(formula)) {
    stop_tauline("cluster", "`cluster` must be a one-sided formula such as ~ id or ~ firm + year.")
  }
  terms <- terms(formula)
  if (length(labels(terms)) == 0L) {
    return(list())
  }
  evaluate <- function(data) eval(attr(terms, "variables"), data, environment(formula))
  values <- if (all(all.vars(formula) %in% names(fit[["model"]]))) {
    evaluate(fit[["model"]])
  } else {
    data <- original_data(fit)
    found <- tryCatch(evaluate(data), error = function(e) stop_no_clusters(conditionMessage(e)))
    lapply(found, on_frame_rows, fit = fit, data = data)
  }
  lapply(asplit(attr(terms, "factors"), 2L), function(used) Reduce(crossed_codes, values[used > 0]))
}

stop_no_clusters <- function(reason) {
  stop_tauline(
    "cluster", "`cluster` cannot be matched with the data of the fit: ", reason,
    ". Pass a vector with a value for each row of the fit."
  )
}

# The data are found again by name, so they may no longer be those that were fitted.
original_data <- function(fit) {
  data <- tryCatch(
    check_data(eval(fit[["call"]][["data"]], environment(fit[["terms"]]))),
    error = function(e) stop_no_clusters("they are no longer to be found")
  )
  # Only the order of the rows matters here, and two variables are enough to show it.
  locate <- function(n) on_frame_rows(fit, seq_len(n), data)
  if (!is_unchanged(fit, data, locate, witnesses = 2L)) {
    stop_no_clusters("they have changed since the fit")
  }
  data
}

#' A vector over the rows of the data, cut down to those of the model frame if its length fits
#' @noRd
on_frame_rows <- function(fit, values, data = original_data(fit)) {
  if (!is.null(fit[["call"]][["subset"]])) {
    labels <- attr(model.frame(fit), "row.names")
    # A vector as long as the frame needs no data, unless the subset may have reordered them.
    settled <- length(values) == length(labels) && missing(data) && !is.unsorted(labels)
    rows <- if (!settled) subset_positions(fit, data, labels, length(values))
    if (!is.null(rows)) {
      return(values[rows])
    }
  }
  omitted <- fit[["na.action"]]
  whole <- NROW(fit[["model"]] %||% fit[["residuals"]]) + length(omitted)
  if (length(omitted) > 0L && length(values) == whole) values[-omitted] else values
}

#' Where the rows with these `labels` lie in the data, or `NULL` unless those have `n` rows
#'
#' Row names are safer than `subset` itself, whose variables may have changed since.
#' @noRd
subset_positions <- function(fit, data, labels, n) {
  terms <- fit[["terms"]]
  first <- if (is.data.frame(data)) data else eval(terms[[2L]], data, environment(terms))
  if (NROW(first) != n) {
    return(NULL)
  }
  known <- (if (is.data.frame(data)) attr(data, "row.names") else names(first)) %||% seq_len(n)
  match_row_names(labels, known)
}

on_weighted_rows <- function(fit, values) {
  weights <- fit[["weights"]]
  if (length(values) == length(weights)) values <- values[weights > 0]
  if (length(values) != nobs(fit)) {
    stop_tauline(
      "cluster", "`cluster` has ", length(values), " values, which matches neither the rows of ",
      "the data nor the ", nobs(fit), " rows of the fit. Name it by a formula, such as ~ id."
    )
  }
  values
}

first_appearance <- function(ids) {
  if (inherits(ids, c("integer64", "POSIXlt"))) ids <- as.character(ids)
  attributes(ids) <- NULL
  match(ids, unique(ids), incomparables = if (anyNA(ids)) NA)
}

crossed_codes <- function(a, b) {
  a <- first_appearance(a)
  first_appearance(a + max(a, 0, na.rm = TRUE) * (first_appearance(b) - 1))
}

complete_codes <- function(ids) {
  codes <- first_appearance(ids)
  if (anyNA(codes)) {
    stop_tauline(
      "cluster", "`cluster` is missing in ", sum(is.na(codes)), " of the rows of the fit. ",
      "Leave those rows out of the fit, or give them a cluster."
    )
  }
  if (max(codes) < 2L) stop_tauline("cluster", "`cluster` has one value. It needs at least two.")
  codes
}
