# From an additive model to the problem that gam-solve.R takes, and back to coefficients.

smooth_blocks <- function(model, frame) {
  unlist(lapply(model$smooths, smooth_rows, frame), recursive = FALSE)
}

gam_blocks <- function(model, frame, contrasts) {
  linear <- design_columns(model$linear_terms, frame, contrasts)$x
  c(list(list(table = linear)), smooth_blocks(model, frame))
}

#' What `gam_stages()` takes. Its columns are the free linear ones, whitened, and then the smooths'.
#' @param used List: the `gam_blocks()` `x`, and `y`.
#' @noRd
gam_problem <- function(model, used) {
  used$x[[1L]]$table <- design_product(used$x[[1L]]$table, model$whitening$basis)
  lower <- lapply(model$parts, function(part) {
    rep(if (is.null(model$smooths[[part$term]]$direction)) -Inf else 0, length(part$columns))
  })
  one <- model$whitening$one
  list(
    x = used$x, y = used$y, penalties = gam_penalties(model),
    lower = c(rep(-Inf, length(one)), unlist(lower)), one = c(one, double(sum(lengths(lower))))
  )
}

# A smooth's columns among those of the problem.
solved_columns <- function(model, part) part$columns - sum(!model$whitening$free)

gam_penalties <- function(model) {
  c(list(), unlist(recursive = FALSE, lapply(model$parts, function(part) {
    lapply(model$smooths[[part$term]]$penalties, c, list(columns = solved_columns(model, part)))
  })))
}

#' @param solved Matrix with a row for each column of the problem.
#' @return The same with a row for each coefficient, of zeros if it is aliased.
#' @noRd
unwhitened <- function(model, solved) {
  linear <- seq_along(model$whitening$one)
  rbind(model$whitening$basis %*% solved[linear, , drop = FALSE], solved[-linear, , drop = FALSE])
}

stage_coefficients <- function(model, stages) {
  b <- unwhitened(model, do.call(cbind, lapply(stages$levels, `[[`, "coefficients")))
  b[which(!model$whitening$free), ] <- NA
  b
}

# Each row's quantiles, in order.
ordered_product <- function(blocks, coefficients) {
  values <- native_gam_product(blocks, replace(coefficients, is.na(coefficients), 0))
  m <- ncol(values)
  crossed <- which(rowSums(values[, -1L, drop = FALSE] < values[, -m, drop = FALSE]) > 0)
  some <- values[crossed, , drop = FALSE]
  values[crossed, ] <- matrix(some[order(row(some), some)], ncol = m, byrow = TRUE)
  values
}
