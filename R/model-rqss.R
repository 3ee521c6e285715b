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
#' `qss(x, by = g)` fits a curve for each level of a factor, each with its own `lambda`. If `g` is
#' numeric the curve multiplies it, as a coefficient that varies with `x`. Either way `g` is added
#' to the linear terms.
#'
#' @section Choosing lambda:
#' By default each term's `lambda` is chosen at each level, over a falling grid, to minimise the
#' check loss, plus half the penalty, plus \eqn{3 g k (1 + k / 2m)}. Here \eqn{k} is the dimension
#' of the fit, in which a term's first bend counts twice, and \eqn{m} the rows expected in the
#' nearer tail. \eqn{g = \tau (1 - \tau) / 2f} is what a useless parameter gains on average, where
#' the density \eqn{f} comes from the residuals that are not zero. So the rule suits any units and
#' any level, and gross outliers do not change it. It takes the rows to be independent: with strong
#' dependence, give a larger `lambda`.
#'
#' A number is in the units of `x` for a curve, and is about ten times quicker to fit. quantreg's
#' default is `lambda = 1`.
#'
#' @inheritParams rq
#' @param formula A formula whose smooth terms are calls to `qss()`.
#' @param tau Numeric vector of levels, each fitted on its own unless `noncrossing`.
#' @param noncrossing Flag: keep the levels in order at every row? The level nearest the median is
#'   fitted first, and each other is held beyond its inner neighbour. A single curve is then in
#'   order between the rows too; beyond them use [rearrange()].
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
#' @param by Optional variable: a factor, or numbers.
#' @param w Must be `NULL`; give `weights` to `rqss()`.
#' @return A fit with the usual methods and those of [summary.tauline_rqss()]. Its `coefficients`
#'   are the linear ones and then the heights of each smooth term at its points after the first.
#'   `qss` has an element for each smooth term, whose `xyz` holds the points and the heights.
#'   `fidelity` is the check loss, `edf` the dimension of the fit, and `lambdas` the penalties.
#'   `y` is the response.
#' @references Koenker, R., Ng, P. and Portnoy, S. (1994). Quantile smoothing splines.
#'   *Biometrika*, 81, 673-680.
#'
#'   Koenker, R. and Mizera, I. (2004). Penalized triograms: total variation regularization for
#'   bivariate smoothing. *Journal of the Royal Statistical Society B*, 66, 145-163.
#' @seealso [lprq()]
#' @examples
#' fit <- rqss(Ozone ~ qss(Temp, "I") + Wind, c(0.25, 0.75), airquality)
#' fit
#' predict(fit, data.frame(Temp = c(70, 100), Wind = 10))
#' plot(fit, bands = "pointwise")
#'
#' rqss(weight ~ qss(Time, by = Diet), c(0.1, 0.5, 0.9), ChickWeight, noncrossing = TRUE)
#' @export
rqss <- function(formula, tau = 0.5, data, weights, subset, na.action, method = "sfn",
                 lambda = NULL, contrasts = NULL, ztol = 0, control = list(), cluster = NULL,
                 lag = NULL, counts = FALSE, noncrossing = FALSE) {
  call <- match.call()
  tau <- fit_levels(tau)
  method <- check_choice(method, c("sfn", "sfnc", "lasso"))
  ignore_control(control)
  design <- additive_design(call, parent.frame(), formula, if (!missing(data)) data, contrasts)
  options <- list(
    ztol = check_number(ztol, 0), lasso = check_lasso(lambda, method, design$assign),
    noncrossing = check_flag(noncrossing), counts = check_flag(counts)
  )
  check_tunable(design, tau, counts)
  found <- additive_levels(design, design$weights, tau, options)
  with_dependence(additive_fit(design, found, tau, method, options), lag, counts)
}

#' @rdname rqss
#' @export
qss <- function(x, constraint = "N", lambda = "auto", ndum = 0, dummies = NULL, Dorder = 1,
                w = NULL, by = NULL) {
  # Our formulas never call this, so any call from quantreg's code wants quantreg's own term.
  is_quantreg <- function(frame) environmentName(topenv(frame)) == "quantreg"
  call <- match.call()
  call[[1L]] <- if (any(vapply(sys.frames(), is_quantreg, NA))) {
    getExportedValue("quantreg", "qss")
  } else {
    smooth_term
  }
  eval(call, parent.frame())
}

smooth_term <- function(x, constraint = "N", lambda = "auto", ndum = 0, dummies = NULL, Dorder = 1,
                        w = NULL, by = NULL) {
  Dorder <- check_count(Dorder, 0L, 1L)
  shapes <- c("N", "I", "D", if (Dorder == 1L) c("V", "C", "VI", "VD", "CI", "CD"))
  if (!is.null(w)) stop_tauline("argument", "`qss()` does not use `w`. Give `weights` to `rqss()`.")
  tuned <- identical(lambda, "auto")
  if (is.character(lambda) && !tuned) stop_argument(lambda, "lambda", "a number or \"auto\"")
  structure(class = "tauline_smooth", list(
    variable = substitute(x), by = substitute(by), constraint = check_choice(constraint, shapes),
    Dorder = Dorder, tuned = tuned, lambda = if (tuned) NA_real_ else check_number(lambda, 0),
    ndum = check_count(ndum, 0L), dummies = check_dummies(dummies)
  ))
}

check_tunable <- function(design, tau, counts) {
  tuned <- names(Filter(function(term) term$tuned, design$smooths))
  y <- design$y[(design$weights %||% 1) > 0]
  n <- if (counts) total_weight(design) else length(y)
  bare <- tau[n * pmin(tau, 1 - tau) < 1 - 1e-9]
  reason <- if (all(y == y[1L])) {
    "the response is constant. Check it"
  } else if (length(bare) > 0L) {
    paste0(
      "none of the ", round(n), " rows should lie beyond ", level_labels(bare[1L], "tau = "),
      ". Use a level nearer 0.5"
    )
  }
  if (length(tuned) > 0L && !is.null(reason)) {
    stop_tauline(
      "data", "The smoothness of ", listed(paste0("qss(", tuned, ")")), " cannot be chosen: ",
      reason, ", or give `lambda` in `qss()`."
    )
  }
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

#' Solve a model at each level, on the rows that have weight
#' @param model List: the `frame`, `linear_terms`, `contrasts`, and the settings of its `smooths`.
#' @param options List: `ztol`, `lasso`, `noncrossing` and `counts`.
#' @return A list of `solve_additive()`s.
#' @noRd
additive_levels <- function(model, weights, tau, options) {
  used <- framed_rows(list(weights = weights), model$frame)
  problem <- c(options, list(
    y = frame_response(used$frame)$y, weights = used$weights, linear = linear_columns(model, used)
  ))
  terms <- lapply(model$smooths, new_term, used$frame)
  found <- lapply_with_progress(tau, function(level) tune_additive(problem, terms, level))
  if (options$noncrossing) without_crossings(problem, found, tau) else found
}

# Rows that `by` takes out of a term are put at its first place, where it is 0.
new_term <- function(settings, frame) {
  x <- smooth_values(frame, settings)
  multiplier <- smooth_multiplier(frame, settings)
  rows <- which(rep_len((multiplier %||% 1) != 0, NROW(x)))
  term <- (if (is.matrix(x)) surface_term else curve_term)(settings, some_rows(x, rows))
  term$index <- replace(rep(1L, NROW(x)), rows, term$index)
  term$multiplier <- multiplier
  term
}

#' @return A list: the `linear` coefficients by level, and the stored terms, `qss`.
#' @noRd
additive_planes <- function(found) {
  terms <- found[[1L]]$terms
  terms[] <- lapply(seq_along(terms), function(j) {
    stored_term(lapply(found, function(level) level$terms[[j]]))
  })
  list(linear = do.call(cbind, lapply(found, `[[`, "linear")), qss = terms)
}

#' @param rows List with a model `frame`.
#' @return Their fitted values by level, without any offset.
#' @noRd
additive_values <- function(model, planes, rows) {
  sparse_product(linear_columns(model, rows), planes$linear) + smooth_total(planes$qss, rows$frame)
}

linear_columns <- function(model, rows) {
  sparse_columns(model[["linear_terms"]], rows$frame, model[["contrasts"]])$x
}

additive_fit <- function(design, found, tau, method, options) {
  gather <- function(field) do.call(cbind, lapply(found, `[[`, field))
  planes <- additive_planes(found)
  smooths <- planes$qss
  heights <- lapply(smooths, function(term) term$heights[-1L, , drop = FALSE])
  linear <- `dimnames<-`(planes$linear, list(design$names, level_labels(tau)))
  design$names <- c(design$names, unlist(use.names = FALSE, Map(function(label, values) {
    paste0(label, seq_len(nrow(values)))
  }, names(smooths), heights)))
  residuals <- gather("residuals")
  if (nrow(residuals) < length(design$y)) {
    all_rows <- design$y - additive_values(design, planes, design)
    all_rows[design$weights > 0, ] <- residuals
    residuals <- all_rows
  }
  solved_fit(
    design, list(coefficients = do.call(rbind, c(list(linear), heights)), residuals = residuals),
    tau, c("tauline_rqss", "rqss"),
    method = method, formula = design$formula, linear_terms = design$linear_terms, qss = smooths,
    fidelity = c(gather("fidelity")), edf = c(gather("edf")), n = length(found[[1L]]$residuals),
    lambdas = drop(do.call(rbind, lapply(smooths, `[[`, "lambda"))), options = options,
    y = numeric_response(design$frame), line_relations = additive_relations(design)
  )
}

additive_relations <- function(design) {
  used <- framed_rows(design)
  line_relations(used$x, straight_lines(design$smooths, used$frame))
}

#' One term, from its solutions at all the levels
#' @noRd
stored_term <- function(levels) {
  term <- levels[[1L]]
  term[c("index", "multiplier", "knots", "wanted", "linear")] <- NULL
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
    times(heights, smooth_multiplier(frame, term))
  }))
}

#' @export
coef_by_level.tauline_rqss <- function(fit) NextMethod()[seq_along(fit[["assign"]]), , drop = FALSE]

#' @export
new_design.tauline_rqss <- function(fit, newdata, na.action = na.pass, response = FALSE,
                                    blocks = FALSE, ...) {
  design <- frame_for(fit, newdata, na.action, response)
  if (!blocks) {
    design$x <- `colnames<-`(as_dense(linear_columns(fit, design)), rownames(coef_by_level(fit)))
  } else if (!all(is_estimated(fit))) {
    design$x <- linear_columns(fit, design) # for determined(), which takes it sparse
  }
  design
}

#' @export
fit_design.tauline_rqss <- function(fit, ...) {
  used <- used_frame(fit)
  c(used, list(x = linear_columns(fit, used)))
}

own_planes <- function(fit) list(linear = coef_by_level(fit), qss = fit[["qss"]])

#' @export
predict_by_level.tauline_rqss <- function(fit, design) {
  labelled_values(additive_values(fit, own_planes(fit), design), fit, design)
}

# As `linear_planes()`. A penalty that was chosen from the data is chosen again.
smooth_planes <- function(fit) {
  options <- fit[["options"]] %||% stop_tauline(
    "refit", "This fit was saved without its settings, so it cannot be refitted. Fit it again."
  )
  used <- used_frame(fit)
  refit <- function(multipliers = NULL, tau = fit[["tau"]]) {
    smooths <- lapply(fit[["qss"]], function(term) {
      term$lambda <- if (term$tuned) NA_real_ else term$lambda[1L]
      unclass(term)[intersect(names(term), c(names(smooth_term()), "label", "group"))]
    })
    model <- c(fit[c("linear_terms", "contrasts")], list(frame = used$frame, smooths = smooths))
    additive_planes(additive_levels(model, times_weights(used$weights, multipliers), tau, options))
  }
  rank <- max(fit_rank(fit))
  list(
    refit = refit, own = own_planes(fit), rank = rank, tail_rows = 2 * rank,
    at = function(planes, rows) additive_values(fit, planes, rows)
  )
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
