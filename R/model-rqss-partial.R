# The errors of an additive fit with many knots. The covariance of all its heights takes time cubic
# in their number, but a summary needs only the linear coefficients. So the smooth terms are
# partialled out of the linear columns by sparse least squares (Frisch, Waugh and Lovell).

most_dense_knots <- 300L

has_many_knots <- function(fit) {
  knots <- lapply(fit[["qss"]], function(term) {
    if (is.matrix(term$places)) nrow(term$places) else lengths(term$active)
  })
  is.null(fit[["all_errors"]]) && max(Reduce(`+`, knots, 0L)) > most_dense_knots
}

# Bands need the errors of the heights too, however many there are.
with_all_errors <- function(fit) `[[<-`(fit, "all_errors", TRUE)

# A surface is kept flat across an edge by a row with this many times the data's mean weight.
flat_edge_weight <- 1e5

#' The residuals of the columns of `v` on some of the model's blocks
#' @param kept Integer vector: those blocks, of which the linear one is the first.
#' @noRd
partialled <- function(fit, k, blocks, kept, v, weights) {
  edges <- Map(c(list(NULL), fit[["qss"]])[kept], blocks[kept], f = function(term, block) {
    if (is.matrix(term$places)) {
      some_rows(term$bends, term$active[[k]])
    } else {
      sparse_design(integer(), integer(), double(), 0L, block$p)
    }
  })
  edges <- bind_entries(edges, down = TRUE, across = TRUE)
  x <- bind_entries(list(side_by_side_rows(blocks[kept]), edges), down = TRUE, across = FALSE)
  if (x$p == 0L) {
    return(v)
  }
  weights <- c(weights, rep(flat_edge_weight * mean(weights), edges$n))
  found <- native_sparse_project(x, rbind(v, matrix(0, edges$n, ncol(v))), weights)
  found$residuals[seq_len(nrow(v)), , drop = FALSE]
}

#' @return A list: the `blocks` of level k, its `check_level()`, the rows' `weights` and `density`.
#' @noRd
partial_model <- function(fit, k, dependence) {
  used <- used_frame(fit)
  level <- check_level(used_residuals(fit, k), used$y, fit[["tau"]][k])
  sizes <- whitened_rows(matrix(1, nobs(fit)), TRUE, used$weights, dependence)
  sizes$columns <- seq_len(fit[["edf"]][k])
  density <- uniform_density(sizes, level)
  list(
    blocks = shape_blocks(fit, k, used$frame, flat = FALSE), level = level, weights = used$weights,
    density = (1 - borrowed_density) * density + borrowed_density * mean(density)
  )
}

partialled_influence <- function(fit, k, dependence) {
  model <- partial_model(fit, k, dependence)
  x <- as_dense(model$blocks[[1L]])
  if (ncol(x) == 0L) {
    return(withheld_errors(fit, dependence, "The fit has no linear terms.")$influence(k))
  }
  weights <- times(model$density, model$weights)
  x <- partialled(fit, k, model$blocks, seq_along(model$blocks)[-1L], x, weights)
  free <- free_columns(x) & !is.na(coef_by_level(fit)[, k])
  design <- whitened_rows(x, free, model$weights, dependence)
  influence <- density_influence(design, model$level, model$density)
  findings <- c(
    level_findings(design, model$level, rank = fit[["edf"]][k]), repeated_finding(fit, x, free)
  )
  replace(influence, c("findings", "extras"), list(c(findings, influence$findings), NULL))
}

#' Wald's statistic of smooth term j, if the rows are independent and have one density
#' @noRd
sparse_wald <- function(fit, k, j, dependence) {
  if (!is.null(dependence$sums) || interpolates(fit)) {
    return(NA_real_)
  }
  model <- partial_model(fit, k, dependence)
  weights <- model$weights %||% rep(1, nobs(fit))
  own <- smooth_total(fit[["qss"]][j], used_frame(fit)$frame)[, k, drop = FALSE]
  own <- partialled(fit, k, model$blocks, seq_along(model$blocks)[-(j + 1L)], own, weights)
  density <- weighted.mean(model$density, weights * (model$level$residuals != 0))
  unit <- if (dependence$counts) 1 else sum(weights^2) / sum(weights)
  density^2 * sum(weights * own^2) / unit / (model$level$tau * (1 - model$level$tau))
}
