# Where the data cannot give a standard error, and how to say so. Each finding is a list of `notes`
# and `undetermined(x, se)`, which tells for linear functions of the coefficients (the rows of `x`,
# with the standard errors `se`) which of them have none.

#' Directions in which no residual tells of the density, as for a factor level with one row
#' @param open Matrix of such directions in the design's basis.
#' @param kept Logical vector: the coefficients that are not `NA`.
#' @param terms Character vector: the names of all the coefficients.
#' @noRd
open_findings <- function(design, open, kept, terms) {
  if (length(open) == 0L) {
    return(list())
  }
  basis <- matrix(0, length(kept), ncol(design$basis))
  basis[kept, ] <- design$basis[design$kept, ]
  undetermined <- function(x, se) share_within(x, basis, open) > 1e-10
  list(undetermined = undetermined, notes = paste0(
    "No standard error for ", listed(terms[which(kept & undetermined(diag(length(kept))))]),
    ": too few rows lie near the fit to tell how it would vary."
  ))
}

#' The share of each row's squared length, after whitening, that lies in some `directions`
#' @noRd
share_within <- function(x, basis, directions) {
  whole <- native_basis_norms(x, basis)
  ifelse(whole > 0, (native_basis_norms(x, basis %*% directions) / whole)^2, 0)
}

#' Mass points and thin tails of one level of a linear fit
#' @param design Function that gives the `whitened_design()`, which healthy data never need.
#' @param n,p Numbers of rows, with repeats, and of coefficients.
#' @param strict Flag: withhold every error that these put in doubt, or only those that vanish?
#' @noRd
level_findings <- function(design, residuals, tau, n, p, strict) {
  zeros <- which(residuals == 0)
  if (length(zeros) == length(residuals)) {
    return(withheld("Every row is tied with the fit, so nothing shows how it would vary."))
  }
  repeated <- n > length(residuals)
  ties <- if (repeated || length(zeros) >= p + least_ties - 1L) {
    tie_findings(design(), residuals, zeros, tau, strict)
  }
  ties %||% tail_findings(residuals, tau, n, p, strict)
}

withheld <- function(note) list(notes = note, undetermined = function(x, se) rep(TRUE, nrow(x)))

least_ties <- 5L

#' The whitened directions in which the fit sits on a mass point, as columns
#'
#' Take a direction in which a share of the rows, effectively `count` of them, are tied with the
#' fit. The fitted level varies there by sqrt(tau (1 - tau) share / count). If the ties span three
#' times that, most samples give the very same estimate, and normal theory does not describe it.
#' @param zeros Integer vector: the rows that are tied with the fit.
#' @noRd
pinned_directions <- function(design, zeros, tau) {
  z <- times(native_basis_rows(design$x, design$basis, zeros), design$multipliers[zeros])
  parts <- symmetric_eigen(native_basis_gram(z, design$counts[zeros]))
  share <- parts$values
  count <- share^2 / colSums(times(design_product(z, parts$vectors)^4, design$counts[zeros]))
  pinned <- which(count > least_ties - 0.5 & count * share > 9 * tau * (1 - tau))
  parts$vectors[, pinned, drop = FALSE]
}

# A linear function has no error if more than this share of it lies in those directions.
pinned_share <- 0.95

tie_findings <- function(design, residuals, zeros, tau, strict) {
  pinned <- pinned_directions(design, zeros, tau)
  if (ncol(pinned) == 0L) {
    return(NULL)
  }
  usual <- sqrt(tau * (1 - tau)) * pilot_estimate(design, residuals, tau)$sparsity
  tied <- sum(design$counts[zeros] %||% length(zeros))
  list(
    undetermined = function(x, se) {
      ratio <- se / (usual * native_basis_norms(x, design$basis))
      inside <- share_within(x, design$basis, pinned) > pinned_share
      is.na(ratio) | (if (strict) inside | ratio < 0.05 else ratio < 1e-6)
    },
    notes = paste0(
      sprintf("%.0f of %.0f rows are tied with the fit, ", tied, design$n),
      "so this quantile sits on a mass point. Estimates there jump rather than vary smoothly, so ",
      "standard errors are rough", if (strict) ", and NA for terms that the ties fix",
      ". For rounded values see dither(), and for counts rq_counts()."
    )
  )
}

tail_findings <- function(residuals, tau, n, p, strict) {
  expected <- n * min(tau, 1 - tau)
  if (expected >= max(5, 2 * p)) {
    return(list())
  }
  side <- if (tau < 0.5) "below" else "above"
  beyond <- if (tau < 0.5) min(residuals) < 0 else max(residuals) > 0
  if (!beyond || expected < 1) {
    note <- paste0(
      "The tail is too thin for standard errors: no row lies ", side, " the fit. ",
      "Use a level nearer 0.5, fewer terms or more data."
    )
    return(if (strict) withheld(note) else list(notes = note))
  }
  list(notes = paste0(
    "The tail is thin: about ", round(expected), " of the rows should lie ", side, " the fit, for ",
    p, if (p == 1L) " coefficient" else " coefficients", ". The standard errors are rough."
  ))
}

#' Two findings as one. The second one's notes are dropped if the first withholds errors too.
#' @noRd
both_findings <- function(first, second) {
  if (is.null(first$undetermined)) {
    return(list(notes = c(first$notes, second$notes), undetermined = second$undetermined))
  }
  if (is.null(second$undetermined)) {
    return(first)
  }
  list(notes = first$notes, undetermined = function(x, se) {
    first$undetermined(x, se) | second$undetermined(x, se)
  })
}
