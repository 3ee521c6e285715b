# Each term's share of a reweighted decomposition. With the means m and RIF coefficients g of the
# first, the reweighted and the second sample, a column's share of the composition is
# (m[[2]] - m[[1]]) * g[[1]], and its share of the structure is m[[3]] * (g[[3]] - g[[2]]).

# After the three quantiles come each term's share of the composition, and then of the structure.
detailed_contrast <- function(contrast, terms) {
  part <- rep(c("composition", "structure"), length(terms) + 0:1)
  shares <- cbind(matrix(0, length(part), 3L), diag(length(part)))
  rownames(shares) <- paste0(part, ":", c(terms, "(Intercept)", terms))
  contrast <- cbind(contrast, matrix(0, 3L, length(part)))
  rbind(contrast, do.call(rbind, lapply(unique(part), function(name) {
    own <- shares[part == name, , drop = FALSE]
    `rownames<-`(
      rbind(own, contrast[name, ] - colSums(own)), c(rownames(own), paste0(name, ":remainder"))
    )
  })))
}

#' Add the shares to a model, as further quantiles that move one for one with their shifts
#' @param samples,laws Lists: the three `subpopulation()`s, and their laws.
#' @noRd
with_details <- function(model, samples, laws, tau) {
  x <- samples[[1L]]$x
  m <- lapply(samples, function(sample) column_totals(x, sample$shares))
  in_term <- outer(unique(samples[[1L]]$assign), samples[[1L]]$assign, `==`)
  # The matrix that weights the columns for each part, and sums them by term.
  by_term <- function(composition = 0, structure = 0) {
    rbind(t(t(in_term) * composition)[-1L, , drop = FALSE], t(t(in_term) * structure))
  }
  by_slopes <- list(by_term(m[[2L]] - m[[1L]]), by_term(0, -m[[3L]]), by_term(0, m[[3L]]))
  kernels <- lapply(laws, rif_kernels, tau)
  at_level <- function(k) lapply(kernels, `[[`, k)
  fitted <- Map(rif_regressions, samples, lapply(samples, rif_regressors), kernels)
  regressions <- function(k) lapply(fitted, `[[`, k)
  slopes <- function(k) lapply(regressions(k), `[[`, "coefficients")
  shares <- function(k) c(Reduce(`+`, Map(`%*%`, by_slopes, slopes(k))))
  unknown <- vapply(seq_along(tau), FUN.VALUE = logical(nrow(by_term())), function(k) {
    on_atom <- vapply(at_level(k), `[[`, NA, "on_atom")
    rowSums(by_term(on_atom[1L], any(on_atom[-1L]))) > 0
  })
  parts <- function(k) {
    g <- slopes(k)
    by_means <- list(by_term(-g[[1L]]), by_term(g[[1L]]), by_term(0, g[[3L]] - g[[2L]]))
    products <- Map(share_products, samples, regressions(k), by_slopes, by_means, m)
    own <- list(
      score = native_sum_products(do.call(c, products)), width = 1 + abs(shares(k)),
      room = rep(Inf, nrow(by_term()))
    )
    c(model$parts(k), list(own))
  }
  describe <- function() {
    notes <- lapply(seq_along(tau), function(k) unique(unlist(lapply(at_level(k), rif_notes))))
    c(model$describe(), list(level_notes = notes))
  }
  list(
    quantiles = function(k, shifts) {
      rbind(model$quantiles(k, shifts), shares(k) + shifts[-(1:3), , drop = FALSE])
    },
    parts = parts, count = 3L + nrow(by_term()), describe = describe,
    missing = rbind(matrix(FALSE, 3L, length(tau)), unknown)
  )
}

#' The rows' influence on the shares through one sample, as its `products`
#' @param by_slopes,by_means Matrices: the shares' derivatives in its coefficients and its `means`.
#' @noRd
share_products <- function(sample, regression, by_slopes, by_means, means) {
  by_means[, 1L] <- by_means[, 1L] - by_means %*% means # the intercept's column centres the others
  map <- cbind(by_slopes %*% regression$map, by_means)
  sample$products(list(regression$terms(), sample$x), t(map))
}
