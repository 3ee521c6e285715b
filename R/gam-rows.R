# Smooth terms at the rows of a frame, as tables and interpolation weights.

#' @param values List of the term's variables, complete and at least one row long.
#' @return The matrix of its basis there.
#' @noRd
basis_at <- function(term, values) {
  need_package("mgcv", "A smooth term")
  table <- mgcv::PredictMat(term$smooth, list2DF(values))
  if (!is.null(term$map)) table <- table %*% term$map - rep(term$shift, each = nrow(table))
  matrix(table, ncol = term$size)
}

#' @return The term at the rows of `frame`, as native-gam.R takes it: a list with an element for
#'   each of its groups. A row with a missing value gives `NA`.
#' @noRd
smooth_rows <- function(term, frame) {
  values <- term_variables(term, frame)
  if (term$kind == "functional") {
    integrals <- quadrature_weights(term$grid) * basis_at(term, list(v1 = term$grid))
    return(list(list(table = values$v1 %*% integrals)))
  }
  known <- Reduce(`&`, lapply(values, is.finite))
  block <- if (any(known)) {
    tabulated(term, if (all(known)) values else lapply(values, `[`, known))
  } else {
    list(table = matrix(0, 1L, term$size), node = cbind(0L), share = cbind(0))
  }
  if (!all(known) || length(known) == 0L) {
    rows <- pmax(cumsum(known), 1L)
    block$node <- block$node[rows, , drop = FALSE]
    block$share <- block$share[rows, , drop = FALSE] * ifelse(known, 1, NA)
  }
  if (is.null(term$by)) {
    return(list(block))
  }
  by <- gam_variable(term$by, frame)
  factors <- if (is.null(term$groups)) list(by) else lapply(term$groups, `==`, by)
  lapply(factors, function(factor) `[[<-`(block, "share", block$share * factor))
}

# A table on the grid of the variables' nodes, if that is much shorter than the rows themselves.
tabulated <- function(term, values) {
  n <- length(values[[1L]])
  most <- c(gam_basis_settings$nodes, Inf)[min(sum(!vapply(values, is.factor, NA)), 3L)]
  nodes <- lapply(values, variable_nodes, max(most, 0))
  if (2 * prod(lengths(nodes)) > n) {
    node <- cbind(seq_len(n) - 1L)
    return(list(table = basis_at(term, values), node = node, share = cbind(rep(1, n))))
  }
  node <- 0L
  share <- 1
  stride <- 1L
  for (j in seq_along(values)) {
    x <- unclass(values[[j]])
    at <- as.double(nodes[[j]])
    below <- findInterval(x, at)
    beyond <- (x - at[below]) / c(diff(at), 1)[below]
    node <- node + stride * (below - 1L)
    if (any(beyond > 0)) {
      node <- c(node, node + stride * (beyond > 0))
      share <- c(share * (1 - beyond), share * beyond)
    }
    stride <- stride * length(at)
  }
  list(
    table = basis_at(term, expand.grid(nodes, KEEP.OUT.ATTRS = FALSE)), node = matrix(node, n),
    share = matrix(share, n, length(node) %/% n)
  )
}

# A variable's own values if they are few; otherwise points spread evenly, and as the data are.
variable_nodes <- function(x, most) {
  few_values(x, if (is.factor(x)) Inf else most) %||% sorted_distinct(c(
    range(x), seq(min(x), max(x), length.out = most / 2),
    sample_quantile(x[seq.int(1, length(x), length.out = 2e4)], seq_len(most / 2) / (most / 2 + 1))
  ))
}

#' @param blocks List of terms, as native-gam.R takes them.
#' @return Their matrix.
#' @noRd
gam_matrix <- function(blocks) {
  do.call(cbind, lapply(blocks, function(block) {
    table <- block$table
    if (is.null(block$node)) table else native_gam_product(list(block), diag(ncol(table)))
  }))
}

#' @return A list with an element for each group of each smooth: the `term`'s number, the `group`,
#'   a `label`, and its `columns`, which follow the first `before`.
#' @noRd
smooth_parts <- function(smooths, before) {
  parts <- list()
  for (j in seq_along(smooths)) {
    term <- smooths[[j]]
    for (group in term$groups %||% "") {
      label <- paste0(term$label, if (!is.null(term$by)) paste0(":", frame_label(term$by), group))
      label <- utils::tail(make.unique(c(part_labels(parts), label), "_"), 1L)
      columns <- before + seq_len(term$size)
      parts <- c(parts, list(list(term = j, group = group, label = label, columns = columns)))
      before <- before + term$size
    }
  }
  parts
}

part_labels <- function(parts) vapply(parts, `[[`, "", "label")
