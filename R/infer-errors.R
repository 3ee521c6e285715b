# Runs an error method (see infer-protocol.R) and brings its answer into one shape.

#' The errors of a fit's coefficients
#' @param fit A "tauline_fit".
#' @param se `NULL` for the default, or a string: a name in `error_methods(fit)`.
#' @param ... Options of the method.
#' @param joint Flag: is `cov` wanted?
#' @return The method's list, in which `blocks`, `cov` and `draws` cover all the coefficients, with
#'   `method`, `df`, m `notes`, and the p x m `coefficients` and `std_errors`. If it has a `basis`,
#'   `core` and `core_blocks` are the covariances in those coordinates.
#' @noRd
fit_errors <- function(fit, se = NULL, ..., joint = FALSE) {
  methods <- error_methods(fit)
  name <- error_method_name(methods, se)
  takes <- method_options(methods[[name]])
  options <- accepted_options(list(...), methods, name)
  if ("joint" %in% takes) options$joint <- joint
  run <- function(...) methods[[name]](fit, ...)
  errors <- if (is.null(se) && "R" %in% takes) {
    with_private_stream(do.call(run, options, quote = TRUE))
  } else {
    do.call(run, options, quote = TRUE)
  }
  errors$method <- name
  errors$coefficients <- coef_by_level(fit)
  errors$df <- errors[["df"]] %||% df.residual(fit)
  errors$notes <- notes_by_level(errors[["notes"]], ncol(errors$coefficients))
  if (is.null(errors[["tables"]])) with_covariances(errors, joint) else with_tables(errors)
}

#' `fit_errors()` for a caller that cannot do with bounds alone
#' @noRd
fit_covariance <- function(fit, se = NULL, ..., joint = FALSE) {
  errors <- fit_errors(fit, se, ..., joint = joint)
  if (is.null(errors[["blocks"]])) {
    stop_tauline(
      "se", "`se = \"", errors$method, "\"` gives bounds for each coefficient, but no covariance. ",
      "Choose another `se`, or leave it out."
    )
  }
  errors
}

error_method_name <- function(methods, se) {
  if (is.null(se)) names(methods)[1L] else check_choice(se, names(methods), "se")
}

method_options <- function(method) names(formals(attr(method, "wraps") %||% method))[-1L]

# Ignoring one of these would answer another question than the one asked.
binding_options <- c("cluster", "lag", "counts")

accepted_options <- function(options, methods, name) {
  options <- without_nulls(options)
  if (isFALSE(options[["counts"]])) options$counts <- NULL
  if (length(options) == 0L) {
    return(options)
  }
  given <- names(options) %||% character(length(options))
  takes <- method_options(methods[[name]])
  unused <- !given %in% takes & !"..." %in% takes
  for (option in given[unused]) refuse_option(option, methods, name)
  options[!unused]
}

refuse_option <- function(option, methods, name) {
  if (!nzchar(option)) {
    return(warn_tauline("argument", "An argument without a name has no effect."))
  }
  takers <- names(Filter(function(method) option %in% method_options(method), methods))
  said <- if (length(takers) > 0L) {
    paste0(
      "`", option, "` does not apply to `se = \"", name, "\"`, only to ", listed(takers, "\""), "."
    )
  } else if (option %in% binding_options) {
    paste0("`", option, "` is not available for this kind of fit.")
  } else {
    paste0("Unknown argument: `", option, "`.")
  }
  if (option %in% binding_options) stop_tauline("argument", said)
  warn_tauline("argument", said, " It has no effect.")
}

level_extras <- function(errors, k) {
  extras <- errors$extras[[k]]
  if (is.function(extras)) extras() else extras
}

notes_by_level <- function(notes, m) if (is.list(notes)) notes else rep(list(notes), m)

#' @return The positions of level `k` in a stack of levels with `p` entries each.
#' @noRd
level_span <- function(k, p) (k - 1L) * p + seq_len(p)

# Covariances --------------------------------------------------------------------------------------

with_covariances <- function(errors, joint) {
  b <- errors$coefficients
  errors <- if (!is.null(errors[["draws"]])) {
    from_draws(errors, joint)
  } else if (!is.null(errors[["basis"]])) {
    from_basis(errors, joint)
  } else {
    from_matrices(errors)
  }
  variances <- vapply(errors$blocks, diag, numeric(nrow(b)))
  errors$std_errors <- replace(b, TRUE, sqrt(pmax.int(variances, 0)))
  without_unusable(errors)
}

#' A square matrix over all the coefficients, from one that may lack those not `kept`
#' @noRd
padded <- function(square, kept) {
  attributes(square) <- list(dim = rep(NROW(square), 2L))
  if (nrow(square) == length(kept)) {
    return(square)
  }
  whole <- matrix(NA_real_, length(kept), length(kept))
  whole[kept, kept] <- square
  whole
}

diagonal_blocks <- function(cov, m) {
  lapply(seq_len(m), function(k) {
    span <- level_span(k, nrow(cov) %/% m)
    cov[span, span, drop = FALSE]
  })
}

from_matrices <- function(errors) {
  kept <- !is.na(errors$coefficients)
  if (is.null(errors[["cov"]])) {
    errors$blocks <- lapply(seq_len(ncol(kept)), function(k) padded(errors$blocks[[k]], kept[, k]))
    if (ncol(kept) == 1L) errors$cov <- errors$blocks[[1L]]
  } else {
    errors$cov <- padded(errors$cov, c(kept))
    errors$blocks <- diagonal_blocks(errors$cov, ncol(kept))
  }
  errors
}

from_basis <- function(errors, joint) {
  m <- ncol(errors$coefficients)
  basis <- errors$basis
  errors$core <- errors[["cov"]]
  errors$core_blocks <- errors[["blocks"]] %||% diagonal_blocks(errors$core, m)
  errors$blocks <- lapply(errors$core_blocks, function(core) congruent(list(basis), core))
  errors$cov <- if (joint) congruent(rep(list(basis), m), errors$core)
  from_matrices(errors)
}

#' `A %*% middle %*% t(A)`, where `A` is block-diagonal with the matrices `sides`
#' @noRd
congruent <- function(sides, middle) {
  if (length(sides) == 1L) {
    return(symmetric_part(tcrossprod(sides[[1L]] %*% middle, sides[[1L]])))
  }
  apply_sides <- function(square) {
    do.call(rbind, lapply(seq_along(sides), function(k) {
      sides[[k]] %*% square[level_span(k, ncol(sides[[k]])), , drop = FALSE]
    }))
  }
  symmetric_part(apply_sides(t(apply_sides(middle))))
}

symmetric_part <- function(square) (square + t.default(square)) / 2

from_draws <- function(errors, joint) {
  b <- errors$coefficients
  draws <- unname(errors$draws)
  if (ncol(draws) != length(b)) {
    draws <- matrix(NA_real_, nrow(draws), length(b))
    draws[, !is.na(b)] <- errors$draws
  }
  spread <- function(x) cov(x, use = if (anyNA(x)) "pairwise.complete.obs" else "everything")
  errors$draws <- draws
  errors$blocks <- lapply(seq_len(ncol(b)), function(k) {
    spread(draws[, level_span(k, nrow(b)), drop = FALSE])
  })
  errors$cov <- if (joint) spread(draws)
  errors
}

# An error of zero is no estimate, and would give a p-value of zero.
without_unusable <- function(errors) {
  b <- errors$coefficients
  se <- errors$std_errors
  excused <- is.na(b) | undetermined_coefficients(errors)
  vanishing <- !excused & !is.na(se) & se <= 4 * .Machine$double.eps * abs(b)
  unusable <- excused | vanishing | !is.finite(se)
  if (!any(unusable)) {
    return(errors)
  }
  for (k in which(colSums(unusable) > 0L)) {
    lost <- unusable[, k]
    errors$blocks[[k]][lost, ] <- errors$blocks[[k]][, lost] <- NA_real_
    errors$notes[k] <- list(c(errors$notes[[k]], vanishing_note(rownames(b)[vanishing[, k]])))
  }
  errors$std_errors[unusable] <- NA_real_
  if (!is.null(errors[["cov"]])) errors$cov[c(unusable), ] <- errors$cov[, c(unusable)] <- NA_real_
  errors
}

undetermined_coefficients <- function(errors) {
  found <- array(FALSE, dim(errors$std_errors))
  for (k in which(lengths(errors[["undetermined"]]) > 0L)) {
    found[, k] <- errors$undetermined[[k]](diag(nrow(found)), errors$std_errors[, k])
  }
  found
}

vanishing_note <- function(terms) {
  if (length(terms) > 0L) {
    paste0(
      "No standard error for ", listed(terms), ": the estimate does not vary, as happens when ",
      "many responses are tied or the fit is perfect."
    )
  }
}

# Bounds -------------------------------------------------------------------------------------------

with_tables <- function(errors) {
  b <- errors$coefficients
  errors$tables <- lapply(seq_len(ncol(b)), function(k) {
    table <- errors$tables[[k]]
    if (nrow(table) < nrow(b)) {
      table <- table[match(seq_len(nrow(b)), which(!is.na(b[, k]))), , drop = FALSE]
    }
    `rownames<-`(table, rownames(b))
  })
  errors
}

critical_value <- function(level, df) qt((1 + level) / 2, max(df, 1))
