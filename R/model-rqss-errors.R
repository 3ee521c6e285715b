#' Summaries, intervals and plots of additive fits
#'
#' Given its knots, an [rqss()] fit is a linear quantile regression. Its errors are the kernel
#' sandwich of that regression. They do not count on the penalty or a constraint to reduce the
#' variance, which leaves room for the bias of smoothing. If `lambda` was chosen from the data, the
#' bands also allow for bends in long straight pieces. A bend that the data hardly show can still
#' leave the band, and so can any bend under a large given `lambda`.
#'
#' The F tests are approximate. `vcov()`, `confint()` and `tidy()` cover the linear coefficients.
#' Beyond 300 knots or vertices, these take a uniform kernel and sparse algebra, unless
#' `cov = TRUE`. The F tests then assume one density for all rows, and are given only if the rows
#' are independent. What a smooth term shares with another term, as in `x + qss(x)`, can be split
#' between them at will, so neither part gets an error. Up to 300 knots the smooth term then has no
#' test; beyond, the test is of what it does not share.
#'
#' `plot()` draws each smooth term: a curve with the other terms at their means, or the contours
#' of a surface. Uniform bands, from Hotelling's tube, cover a whole curve at once; they
#' also allow for a bend halfway between each two knots.
#'
#' @param object,x A fit of [rqss()].
#' @param cov,covariance Flag: add the covariances `Vcov` of the linear coefficients, and `Vqss` of
#'   each smooth term's heights at its knots?
#' @param ... For `summary()` and `predict()`, `cluster` or `lag` as in [summary.rq()]. For
#'   `plot()`, graphical arguments such as `main`, `xlab` and `col`; or `which`, `along` and
#'   `by` for the plots that every fit has.
#' @param newdata `NULL` or a data frame.
#' @param interval String: `"none"`, `"confidence"`, or `"prediction"` for a new response, which
#'   refits as in [predict.tauline_fit()].
#' @param se.fit Flag: return a list of the predictions `fit`, their errors `se.fit`, and `df`?
#' @param level,coverage Number: the coverage of the intervals or bands.
#' @param na.action Function for the missing values in `newdata`.
#' @param bands `NULL`, `TRUE` or a string: `"pointwise"`, `"uniform"` or `"both"`.
#' @param rug,jit,shade Flags: mark the data along the axis, jitter them if tied, fill the bands?
#' @param add Flag: draw on the current plot? The curve is then the intercept plus the term.
#' @param select Integer vector: the smooth terms to draw.
#' @param titles `NULL`, or a title for each of them.
#' @param pages,render As in quantreg: all terms go on one page, and a surface is a `"contour"`.
#' @param bcol `NULL`, or the colours of the uniform and the pointwise band.
#' @return `summary()` gives that of [summary.rq()] with `qsstab`, `fidelity`, `edf`, `n`,
#'   `formula`, and each term's `penalty`, `qssedfs` and `lambdas`. `predict()` gives a matrix with
#'   a column for each level. With `interval` it has the columns `yhat`, `ylower` and `yupper`, and
#'   several levels add a dimension. `plot()` gives, invisibly, the `x`, `blo` and `bhi` of each
#'   curve's bands.
#' @examples
#' fit <- rqss(dist ~ qss(speed, lambda = 5), data = cars)
#' summary(fit)
#' predict(fit, data.frame(speed = c(10, 20)), interval = "confidence")
#' plot(fit, bands = "both")
#'
#' # quantreg's names for the same
#' summary.rqss(fit)$qsstab
#' predict.rqss(fit, data.frame(speed = 15))
#' plot.rqss(fit)
#' @aliases summary.rqss predict.rqss plot.rqss
#' @export
summary.tauline_rqss <- function(object, cov = covariance, ..., covariance = FALSE) {
  cov <- check_flag(cov, if (missing(cov)) "covariance" else "cov")
  if (cov) object <- with_all_errors(object)
  errors <- fit_errors(object, ...)
  summarised(object, errors, cov, "tauline_rqss_summaries", function(summary, k) {
    added <- smooth_summary(object, errors, k, cov)
    summary[names(added)] <- added
    colnames(summary$coefficients)[1L] <- "Estimate"
    if (cov) summary$Vcov <- summary[["cov"]]
    `class<-`(summary, c("tauline_rqss_summary", "tauline_summary", "summary.rqss"))
  })
}

smooth_summary <- function(fit, errors, k, cov) {
  smooths <- fit[["qss"]]
  at_level <- function(field) vapply(smooths, function(term) as.double(term[[field]][k]), 0)
  roots <- if (!has_many_knots(fit) && !interpolates(fit)) {
    model <- shape_model(fit, errors, k)
    lapply(model$columns[-1L], function(at) model$root[at, , drop = FALSE])
  }
  withheld <- errors$withheld[, k]
  if (!is.null(roots)) withheld <- model$withheld(diag(nrow(model$root)))
  row_of <- wald_rows(errors)
  tests <- lapply(seq_along(smooths), function(j) {
    if (is.null(roots)) {
      is_withheld <- length(withheld) > 0L && all(withheld)
      wald <- if (is_withheld) NA else sparse_wald(fit, k, j, errors$dependence)
      return(row_of(wald, max(smooths[[j]]$edf[k], 1)))
    }
    if (nrow(roots[[j]]) == 0L) { # steps that never leave zero
      return(row_of(0, 1))
    }
    white <- whitener(tcrossprod(roots[[j]]))
    wald <- sum(crossprod(white, shape_coordinates(smooths[[j]], k))^2)
    row_of(if (any(withheld[model$columns[[j + 1L]]])) NA else wald, ncol(white))
  })
  table <- cbind(
    EDF = at_level("edf"), Lambda = at_level("lambda"), Penalty = at_level("penalty"),
    `F value` = vapply(tests, `[[`, 0, "Tn"), `Pr(>F)` = vapply(tests, `[[`, 0, "pvalue")
  )
  c(if (cov) list(Vqss = lapply(roots, tcrossprod)), list(
    qsstab = table, fidelity = fit[["fidelity"]][k], edf = fit[["edf"]][k], n = nobs(fit),
    formula = formula(fit), penalty = at_level("penalty"), qssedfs = at_level("edf"),
    lambdas = at_level("lambda")
  ))
}

# A term's coefficients on the columns of term_basis().
shape_coordinates <- function(term, k) {
  active <- term$active[[k]]
  if (!is.matrix(term$places)) {
    return(term$heights[active[-1L], k])
  }
  c(crossprod(flat_surfaces(term, active), term$heights[-1L, k]))
}

#' @export
print.tauline_rqss_summary <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  NextMethod()
  print_smooth_tests(x, digits)
  invisible(x)
}

#' @export
print.tauline_rqss_summaries <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  NextMethod()
  for (level in x) print_smooth_tests(level, digits)
  invisible(x)
}

print_smooth_tests <- function(x, digits) {
  if (nrow(x$qsstab) > 0L) {
    cat(
      "\nSmooth terms at ", level_labels(x$tau, "tau = "), ", with approximate tests:\n", sep = ""
    )
    printCoefmat(
      x$qsstab, digits, signif.stars = FALSE, cs.ind = NULL, tst.ind = 4L, has.Pvalue = TRUE
    )
  }
  cat("Fidelity ", format(x$fidelity, digits = digits), "; total edf ", x$edf, ".\n", sep = "")
}

# The linear model at the knots --------------------------------------------------------------------

#' @param frame A model frame with finite values.
#' @param flat Flag: keep to the surfaces that are flat where the fit is? Else one for each vertex.
#' @return A list of sparse designs: the linear columns, and those of each smooth term at level k.
#' @noRd
shape_blocks <- function(fit, k, frame, flat = TRUE) {
  linear <- sparse_columns(fit[["linear_terms"]], frame, fit[["contrasts"]])$x
  c(list(linear), lapply(fit[["qss"]], function(term) {
    x <- smooth_values(frame, term)
    a <- term_basis(term, x, if (flat || !is.matrix(x)) term$active[[k]])
    `[[<-`(a, "value", times(a$value, smooth_multiplier(frame, term)[a$i]))
  }))
}

shape_columns <- function(fit, k, frame) {
  blocks <- shape_blocks(fit, k, frame)
  within_memory(nrow(frame), vapply(blocks, `[[`, 0, "p"), do.call(cbind, lapply(blocks, as_dense)))
}

#' @export
declared_traits.tauline_rqss <- function(fit) {
  new_traits(
    list(sandwich = shape_errors),
    pseudo_r2 = pseudo_r2, linear = FALSE, jacobian = shape_jacobian, planes = smooth_planes,
    estimated = is_estimated, determined = function(values, fit, design) {
      determined_by_lines(
        values, fit, linear_columns(fit, design), straight_lines(fit[["qss"]], design$frame)
      )
    },
    restrictions = function(larger, smaller) {
      stop_tauline("anova", "`anova()` cannot compare penalised fits. Use `summary()` or `AIC()`.")
    }
  )
}

# A piece with a few rows says nothing of the density, so each borrows this share from the rest.
borrowed_density <- 0.1

interpolates <- function(fit) max(fit[["edf"]]) >= nobs(fit)

shape_errors <- function(fit, dependence) {
  if (interpolates(fit)) {
    note <- "The fit passes through every row, so it has no standard errors. Raise `lambda`."
    return(withheld_errors(fit, dependence, note, nrow(as.matrix(fit[["coefficients"]]))))
  }
  if (has_many_knots(fit)) {
    return(list(
      label = "uniform kernel sandwich, given the knots",
      influence = function(k) partialled_influence(fit, k, dependence)
    ))
  }
  used <- used_frame(fit)
  list(label = paste0(adaptive_label, ", given the knots"), influence = function(k) {
    x <- shape_columns(fit, k, used$frame)
    free <- free_columns(x)
    design <- whitened_rows(x, free, used$weights, dependence)
    level <- solved_level(design, used_residuals(fit, k), used$y, fit[["tau"]][k])
    borrow <- if (length(fit[["qss"]]) > 0L) borrowed_density else 0
    influence <- check_influence(design, level, dependence, borrow = borrow)
    findings <- c(influence$findings, repeated_finding(fit, x, free))
    replace(influence, c("findings", "extras"), list(findings, NULL))
  })
}

#' The solver splits at will what a smooth term shares with other terms, as in `x + qss(x)`
#' @param x Matrix whose first columns stand for the linear terms.
#' @param free Logical vector: its columns that are not aliased.
#' @noRd
repeated_finding <- function(fit, x, free) {
  repeated <- replace(!free, which(!is_estimated(fit)), FALSE)
  if (!any(repeated)) {
    return(list())
  }
  null <- null_combinations(x, free, FALSE)
  size <- replace(attr(null, "size"), attr(null, "size") == 0, 1)
  note <- "No standard error for {terms}: a smooth term can take up the same effect."
  directions <- qr.Q(qr(size * null[, repeated[!free], drop = FALSE]))
  finding <- new_finding(note, "intervals", TRUE, directions, 1e-10)
  lapply(finding, c, list(map = diag(1 / size, length(size))))
}

shape_jacobian <- function(fit, design, k) {
  known <- which(is.finite(predict_by_level(fit, design)[, k]))
  x <- shape_columns(fit, k, take_rows(design$frame, known))
  some_rows(x, match(seq_len(nrow(design$frame)), known))
}

#' @return A list: a `root` of the covariance of the coefficients of `shape_columns()`, its `df`,
#'   the `columns` of each block, the `blocks`, and a function that flags the linear functions, as
#'   rows of a matrix, whose intervals are `withheld`.
#' @noRd
shape_model <- function(fit, errors, k) {
  blocks <- shape_blocks(fit, k, used_frame(fit)$frame)
  list(
    root = level_root(errors$levels[[k]]), df = errors$df, blocks = blocks,
    columns = consecutive(vapply(blocks, `[[`, 0, "p")),
    withheld = function(x) linear_errors(errors$levels[[k]], x, errors$strict)$withheld
  )
}

# A penalty chosen from the data straightens any bend that they do not prove. So bands allow for
# one in each piece that spans more than this share of the places.
longest_piece <- 1 / 8

with_spare_knots <- function(fit) {
  fit[["qss"]] <- lapply(fit[["qss"]], function(term) {
    if (isTRUE(term$tuned) && !is.matrix(term$places)) {
      term$active <- lapply(term$active, function(knots) {
        ends <- c(knots[-1L], length(term$places))
        parts <- ceiling((ends - knots) / max(longest_piece * length(term$places), 4))
        step <- rep((ends - knots) / parts, parts)
        sort(union(knots, rep(knots, parts) + as.integer((sequence(parts) - 1L) * step)))
      })
    }
    term
  })
  fit
}

#' @rdname summary.tauline_rqss
#' @export
predict.tauline_rqss <- function(object, newdata = NULL,
                                 interval = c("none", "confidence", "prediction"), level = 0.95,
                                 na.action = na.pass, ..., se.fit = FALSE) {
  interval <- check_choice(interval, c("none", "confidence", "prediction"))
  found <- predict.tauline_fit(
    with_all_errors(with_spare_knots(object)), newdata,
    interval = interval, level = level, na.action = na.action, ..., se.fit = se.fit
  )
  if (interval == "none") {
    return(if (is.numeric(found)) as.matrix(found) else found)
  }
  renamed <- function(table) `colnames<-`(table, c("yhat", "ylower", "yupper"))
  if (se.fit) `[[<-`(found, "fit", renamed(found$fit)) else renamed(found)
}
