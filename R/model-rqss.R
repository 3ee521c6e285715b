#' Additive quantile smoothing
#'
#' `rqss()` fits a sum of linear terms and of smooth ones, which `qss()` marks in the formula. It
#' minimises the check loss plus, for each smooth term, `lambda / 2` times its roughness.
#'
#' | Term | Shape | Roughness: the total variation of |
#' |---|---|---|
#' | `qss(x)` | straight between knots that it chooses among the values of `x` | its slope |
#' | `qss(x, Dorder = 0)` | steps | itself |
#' | `qss(cbind(x, z))` | a plane on each triangle of points | its gradient |
#'
#' The fit is exact. A curve starts with a few knots and gains more until the dual solution proves
#' that no other would help, so close or tied values of `x` do no harm. Each smooth term is 0 at
#' its first point. Beyond the data a curve goes on straight, steps stay level, and a surface has
#' the height of the nearest point of its edge.
#'
#' `lambda` has the units of `x` for a curve. `lambda = "auto"` chooses it, at each level, to
#' minimise Schwarz's criterion, `AIC(fit, k = -1)`, over a falling grid. Gross outliers are
#' pulled in first, so that they do not flatten the curve.
#'
#' @inheritParams rq
#' @param formula A formula whose smooth terms are calls to `qss()`.
#' @param tau Numeric vector of levels, each fitted on its own.
#' @param method String: `"sfn"` or `"sfnc"`, which mean the same, or `"lasso"` to add
#'   `lambda / 2` times the absolute linear coefficients.
#' @param lambda For `qss()`, a number that is not negative, or `"auto"`. For `rqss()` with
#'   `method = "lasso"`, one number for all but the intercept, or one for each linear coefficient.
#' @param ztol Number: residuals no larger than this count as zero in the dimension of the fit.
#' @param control Accepted with a warning: the fit sizes its own workspace and is always exact.
#' @param x Numeric vector or matrix of two columns; any expression, such as `log(x)`.
#' @param constraint String: `"N"` for none, `"I"` increasing, `"D"` decreasing, `"V"` convex,
#'   `"C"` concave, or `"VI"`, `"VD"`, `"CI"`, `"CD"`. Steps take only `"I"` and `"D"`, and
#'   surfaces only `"V"` and `"C"`.
#' @param ndum,dummies For a surface, further vertices: about `ndum` spread evenly, or those of a
#'   list with `x` and `y`.
#' @param Dorder 1 or 0: the derivative whose variation is penalised.
#' @param w Must be `NULL`; give `weights` to `rqss()`.
#' @return A fit with the usual methods and those of [summary.tauline_rqss()]. Its `coefficients`
#'   are the linear ones and then the heights of each smooth term at its points after the first.
#'   `qss` has an element for each smooth term, whose `xyz` holds the points and the heights.
#'   `fidelity` is the check loss, `edf` the dimension of the fit, and `lambdas` the penalties.
#' @references Koenker, R., Ng, P. and Portnoy, S. (1994). Quantile smoothing splines.
#'   *Biometrika*, 81, 673-680.
#'
#'   Koenker, R. and Mizera, I. (2004). Penalized triograms: total variation regularization for
#'   bivariate smoothing. *Journal of the Royal Statistical Society B*, 66, 145-163.
#' @seealso [lprq()]
#' @examples
#' fit <- rqss(Ozone ~ qss(Temp, "I", lambda = "auto") + Wind, c(0.25, 0.75), airquality)
#' fit
#' predict(fit, data.frame(Temp = c(70, 100), Wind = 10))
#' plot(fit, bands = "pointwise")
#' @export
rqss <- function(formula, tau = 0.5, data, weights, subset, na.action, method = "sfn",
                 lambda = NULL, contrasts = NULL, ztol = 0, control = list(), cluster = NULL,
                 lag = NULL, counts = FALSE) {
  call <- match.call()
  tau <- fit_levels(tau)
  method <- check_choice(method, c("sfn", "sfnc", "lasso"))
  ignore_control(control)
  design <- additive_design(call, parent.frame(), formula, if (!missing(data)) data, contrasts)
  used <- if (!is.null(design$weights)) which(design$weights > 0)
  frame <- if (is.null(used)) design$frame else take_rows(design$frame, used)
  problem <- c(frame_response(frame), list(
    linear = sparse_columns(design$linear_terms, frame, contrasts)$x, ztol = check_number(ztol, 0),
    lasso = check_lasso(lambda, method, design$assign)
  ))
  terms <- lapply(design$smooths, function(settings) {
    x <- smooth_values(frame, settings)
    if (is.matrix(x)) surface_term(settings, x) else curve_term(settings, x)
  })
  found <- lapply_with_progress(tau, function(level) tune_additive(problem, terms, level))
  with_dependence(additive_fit(design, found, tau, used, method), lag, counts)
}

#' @rdname rqss
#' @export
qss <- function(x, constraint = "N", lambda = 1, ndum = 0, dummies = NULL, Dorder = 1, w = NULL) {
  Dorder <- check_count(Dorder, 0L, 1L)
  shapes <- c("N", "I", "D", if (Dorder == 1L) c("V", "C", "VI", "VD", "CI", "CD"))
  if (!is.null(w)) stop_tauline("argument", "`qss()` does not use `w`. Give `weights` to `rqss()`.")
  is_auto <- identical(lambda, "auto")
  if (is.character(lambda) && !is_auto) stop_argument(lambda, "lambda", "a number or \"auto\"")
  structure(class = "tauline_smooth", list(
    variable = substitute(x), constraint = check_choice(constraint, shapes), Dorder = Dorder,
    lambda = if (is_auto) NA_real_ else check_number(lambda, 0), ndum = check_count(ndum, 0L),
    dummies = check_dummies(dummies)
  ))
}

check_dummies <- function(dummies) {
  if (is.null(dummies)) {
    return(NULL)
  }
  points <- if (is.list(dummies)) lapply(c(x = "x", y = "y"), function(name) dummies[[name]])
  values <- unlist(points)
  if (!is.numeric(values) || !all(is.finite(values)) || length(points$x) != length(points$y)) {
    stop_argument(dummies, "dummies", "a list of finite `x` and `y` of one length")
  }
  lapply(points, as.double)
}

#' @return Double vector: the penalty of each linear column.
#' @noRd
check_lasso <- function(lambda, method, assign) {
  if (method != "lasso") {
    if (!is.null(lambda)) {
      stop_tauline(
        "argument", "`lambda` here needs `method = \"lasso\"`. For smoothing, put it in `qss()`."
      )
    }
    return(numeric(length(assign)))
  }
  are_penalties <- is.numeric(lambda) && all(is.finite(lambda) & lambda >= 0)
  if (!are_penalties || !length(lambda) %in% c(1L, length(assign))) {
    stop_argument(
      lambda, "lambda", paste("one number or", length(assign), "of them, none negative")
    )
  }
  if (length(lambda) == 1L) lambda * (assign > 0L) else as.double(lambda)
}

# The fit ------------------------------------------------------------------------------------------

additive_fit <- function(design, found, tau, used, method) {
  gather <- function(field) do.call(cbind, lapply(found, `[[`, field))
  smooths <- lapply(`names<-`(seq_along(design$smooths), names(design$smooths)), function(k) {
    stored_term(lapply(found, function(level) level$terms[[k]]))
  })
  heights <- lapply(smooths, function(term) term$heights[-1L, , drop = FALSE])
  linear <- `dimnames<-`(gather("linear"), list(design$names, level_labels(tau)))
  design$names <- c(design$names, unlist(use.names = FALSE, Map(function(label, values) {
    paste0(label, seq_len(nrow(values)))
  }, names(smooths), heights)))
  residuals <- gather("residuals")
  if (length(used) %in% seq_len(length(design$y) - 1L)) {
    all_rows <- design$y - sparse_product(design$x, linear) - smooth_total(smooths, design$frame)
    all_rows[used, ] <- residuals
    residuals <- all_rows
  }
  solved_fit(
    design, list(coefficients = do.call(rbind, c(list(linear), heights)), residuals = residuals),
    tau, c("tauline_rqss", "rqss"),
    method = method, formula = design$formula, linear_terms = design$linear_terms, qss = smooths,
    fidelity = c(gather("fidelity")), edf = c(gather("edf")), n = length(found[[1L]]$residuals),
    lambdas = drop(do.call(rbind, lapply(smooths, `[[`, "lambda")))
  )
}

#' One term, from its solutions at all the levels
#' @noRd
stored_term <- function(levels) {
  term <- levels[[1L]]
  term[c("index", "knots", "wanted", "linear")] <- NULL
  for (field in c("lambda", "edf", "penalty")) term[[field]] <- unlist(lapply(levels, `[[`, field))
  term$heights <- do.call(cbind, lapply(levels, `[[`, "heights"))
  term$active <- lapply(levels, `[[`, "active")
  term$xyz <- cbind(term$places, term$heights)
  term
}

#' @param x Finite values of the term's variable.
#' @return A matrix of its heights there, with a column for each level.
#' @noRd
term_heights <- function(term, x) {
  if (is.matrix(x)) {
    return(native_sparse_product(term_basis(term, x, NULL), term$heights[-1L, , drop = FALSE]))
  }
  do.call(cbind, lapply(seq_along(term$active), function(k) {
    active <- term$active[[k]]
    native_sparse_product(term_basis(term, x, active), term$heights[active[-1L], k])
  }))
}

smooth_total <- function(smooths, frame) {
  Reduce(`+`, init = 0, lapply(smooths, function(term) {
    x <- smooth_values(frame, term)
    unknown <- !is.finite(rowSums(as.matrix(x)))
    x[unknown] <- 0
    heights <- term_heights(term, x)
    heights[unknown, ] <- NA
    heights
  }))
}

#' @export
coef_by_level.tauline_rqss <- function(fit) NextMethod()[seq_along(fit[["assign"]]), , drop = FALSE]

#' @export
new_design.tauline_rqss <- function(fit, newdata, na.action = na.pass, response = FALSE,
                                    blocks = FALSE, ...) {
  design <- frame_for(fit, newdata, na.action, response)
  design$linear <- sparse_columns(fit[["linear_terms"]], design$frame, fit[["contrasts"]])$x
  if (!blocks) design$x <- `colnames<-`(as_dense(design$linear), rownames(coef_by_level(fit)))
  design
}

#' @export
predict_by_level.tauline_rqss <- function(fit, design) {
  linear <- sparse_product(design$linear, coef_by_level(fit))
  labelled_values(linear + smooth_total(fit[["qss"]], design$frame), fit, design)
}

#' @export
print.tauline_rqss <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  print_call(x)
  cat("Linear coefficients:\n")
  linear <- coef_by_level(x)
  print(drop_level(linear), digits = digits, ...)
  cat("\n")
  sizes <- do.call(rbind, lapply(x[["qss"]], function(term) rbind(term$lambda, term$edf)))
  table <- rbind(sizes, x[["edf"]], x[["fidelity"]])
  shown <- matrix(vapply(table, format, "", digits = digits), nrow(table))
  rows <- sprintf("qss(%s) %s", rep(names(x[["qss"]]), each = 2L), c("lambda", "edf"))
  dimnames(shown) <- list(c(rows, "Total edf", "Fidelity"), colnames(linear))
  print(shown, quote = FALSE, right = TRUE)
  invisible(x)
}
