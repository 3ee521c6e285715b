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
  columns <- if (inherits(cluster, "formula")) {
    cluster_columns(cluster, function(variables) outside_clusters(fit, variables, cluster))
  } else {
    lapply(cluster_columns(cluster), on_frame_rows, fit = fit)
  }
  lapply(columns, function(ids) complete_codes(on_weighted_rows(fit, ids)))
}

#' The clusters that were given when fitting
#' @return `NULL`, or a list of one or two integer vectors over the rows of `frame`, with any
#'   attribute `survey` that it has.
#' @noRd
frame_clusters <- function(frame) {
  clusters <- attr(frame, "clusters")
  if (!is.null(clusters)) {
    structure(lapply(clusters, first_appearance), survey = attr(frame, "survey"))
  }
}

#' The value of a call's `cluster`: from `data`, the caller, or else the home of the model's formula
#' @noRd
cluster_argument <- function(expression, data, home, caller) {
  typed <- typed_argument(expression, caller)
  outside <- setdiff(all.vars(typed), names(data))
  if (is_call_to(typed, "~") || (!identical(typed, expression) && length(outside) > 0L)) {
    return(eval(expression, caller))
  }
  # A wrapper's `cluster = cluster` means its own formula, even if a column has that name.
  held <- if (is.symbol(typed)) tryCatch(eval(typed, caller), error = function(e) NULL)
  if (inherits(held, "formula")) {
    return(held)
  }
  eval(typed, data, if (all(vapply(outside, exists, NA, caller))) caller else home)
}

#' @param n Integer: the rows of the data.
#' @return `NULL`, or a list of integer vectors over those rows, which may hold `NA`.
#' @noRd
data_clusters <- function(cluster, data, n) {
  if (is.null(cluster)) {
    return(NULL)
  }
  columns <- cluster_columns(cluster, function(variables) {
    tryCatch(eval(variables, data, environment(cluster)), error = function(e) {
      stop_tauline("cluster", "`cluster` cannot be found in the data: ", conditionMessage(e), ".")
    })
  })
  sizes <- lengths(columns)
  if (any(sizes != n)) {
    stop_tauline(
      "cluster", "`cluster` has ", sizes[sizes != n][1L], " values, but the data have ", n,
      " rows. Name it by a formula, such as ~ id."
    )
  }
  columns
}

# A row of weight zero needs no cluster, and joins that of the first row in use.
with_complete_clusters <- function(frame) {
  weights <- frame_response(frame, function(frame) NULL)$weights
  used <- if (is.null(weights)) TRUE else weights > 0
  `attr<-`(frame, "clusters", lapply(attr(frame, "clusters"), function(codes) {
    complete_codes(codes[used])
    replace(codes, is.na(codes), codes[used][1L])
  }))
}

#' @param evaluate Function that gives the values of a formula's call `list(...)` of variables.
#' @return A list of one or two integer vectors.
#' @noRd
cluster_columns <- function(cluster, evaluate = NULL) {
  if (inherits(cluster, "formula")) {
    cluster <- formula_clusters(cluster, evaluate)
  } else if (is.matrix(cluster)) {
    cluster <- lapply(seq_len(ncol(cluster)), function(j) cluster[, j])
  } else if (!is.list(cluster) || inherits(cluster, "POSIXlt")) {
    cluster <- list(cluster)
  }
  if (!length(cluster) %in% 1:2) {
    stop_tauline(
      "cluster", "`cluster` must give one or two variables, not ", length(cluster),
      ". For their combinations, use `~ a:b`."
    )
  }
  unname(lapply(cluster, coded_cluster))
}

coded_cluster <- function(ids) {
  is_vector <- (is.atomic(ids) && NCOL(ids) == 1L) || inherits(ids, "POSIXlt")
  if (!is_vector || (is.character(ids) && length(ids) <= 2L)) {
    stop_argument(ids, "cluster", "a formula such as ~ id, or a vector with a value for each row")
  }
  first_appearance(ids)
}

formula_clusters <- function(formula, evaluate) {
  if (length(formula) != 2L || any(c(".", "|") %in% all.names(formula))) {
    stop_tauline("cluster", "`cluster` must be a one-sided formula such as ~ id or ~ firm + year.")
  }
  terms <- terms(formula)
  if (length(labels(terms)) == 0L) {
    return(list())
  }
  codes <- lapply(evaluate(attr(terms, "variables")), coded_cluster)
  lapply(asplit(attr(terms, "factors"), 2L), function(used) Reduce(crossed_codes, codes[used > 0]))
}

outside_clusters <- function(fit, variables, formula) {
  home <- environment(formula)
  if (all(all.vars(formula) %in% names(fit[["model"]]))) {
    return(eval(variables, model.frame(fit), home))
  }
  source <- fit_source(fit, home) %||% stop_no_clusters(lost_words)
  found <- tryCatch(eval(variables, source$data, home), error = function(e) {
    stop_no_clusters(conditionMessage(e))
  })
  lapply(found, on_frame_rows, fit = fit, source = source)
}

stop_no_clusters <- function(reason, name = "cluster") {
  stop_tauline(
    name, "`", name, "` cannot be matched with the data of the fit: ", reason,
    if (name == "cluster") {
      ". Give `cluster` when fitting, or pass a vector with a value for each row of the fit."
    } else {
      ". Pass the data as `newdata`."
    }
  )
}

lost_words <- "they are no longer to be found, or have changed since the fit"

#' A vector over the rows of the data, cut down to those of the model frame if its length fits
#' @param source `NULL`, or the result of `fit_source()`.
#' @noRd
on_frame_rows <- function(fit, values, source = NULL, name = "cluster") {
  size <- NROW(fit[["model"]] %||% fit[["residuals"]])
  rows <- complete_rows(fit, size)
  if (is.null(source) && has_subset(fit)) {
    # A vector as long as the frame needs no data, unless the subset may have reordered them.
    in_order <- length(values) == size && !is.unsorted(attr(model.frame(fit), "row.names"))
    if (!in_order) source <- fit_source(fit) %||% stop_no_clusters(lost_words, name)
  }
  if (identical(length(values), source$n)) rows <- source
  if (length(values) == rows$n) values[rows$rows] else values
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
