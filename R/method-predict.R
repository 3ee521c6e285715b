#' Predict quantiles
#'
#' Fitted quantiles at new values of the predictors: as points, with intervals, or as each row's
#' conditional quantile, distribution or density function.
#'
#' Planes fitted at different levels can cross, so a row's quantiles need not rise; [rearrange()]
#' puts them in order. The distribution function always rises: it gives the k-th smallest predicted
#' quantile the k-th level. `predict.rq()`, `predict.rqs()` and `predict.rq.process()` are there for
#' scripts that call quantreg's methods by name.
#'
#' @param object A fit.
#' @param newdata Data frame of predictors. The default is the rows of the fit.
#' @param type String. For a confidence interval: `"none"` (from the standard errors),
#'   `"percentile"` (of bootstrap predictions) or `"direct"` (from fits at nearby levels). For a
#'   prediction interval: `"none"` or `"conformal"`. With `stepfun = TRUE`: `"Qhat"` (the quantile
#'   function), `"Fhat"` (the distribution function) or `"fhat"` (the density).
#' @param interval String: `"none"`, `"confidence"` for the quantile, or `"prediction"` for a new
#'   response.
#' @param level Number: the coverage of the interval.
#' @param na.action Function for missing values in `newdata`. The default predicts `NA`. Without
#'   `newdata`, `na.exclude` gives `NA` for the rows that the fit left out and `na.omit` skips them;
#'   the default does as the fit did.
#' @param ... For intervals and standard errors, arguments of `summary()` such as `se` and
#'   `cluster`.
#' @param se.fit Flag: return standard errors too?
#' @param stepfun Flag: return functions? It needs several levels or the process. A `type` of
#'   `"Fhat"` or `"fhat"` implies it.
#' @return A named vector at one level, or a matrix with a column for each. With `interval`, a
#'   matrix with the columns `fit`, `lower` and `higher`, or an array of one for each level. With
#'   `se.fit`, a list of `fit`, `se.fit` and `df`. With `stepfun`, a list of functions, or the bare
#'   function if there is one row.
#' @examples
#' new <- data.frame(income = c(500, 1000))
#' predict(rq(foodexp ~ income, c(0.1, 0.5, 0.9), engel), new)
#' predict(rq(foodexp ~ income, data = engel), new, interval = "confidence")
#'
#' process <- rq(foodexp ~ income, tau = -1, data = engel)
#' cdf <- predict(process, new, type = "Fhat", stepfun = TRUE)
#' cdf[[2]](600)
#'
#' # quantreg's names for the same
#' predict.rq(rq(foodexp ~ income, data = engel), new)
#' predict.rqs(rq(foodexp ~ income, c(0.1, 0.9), engel), new)
#' predict.rq.process(process, new, stepfun = TRUE)[[1]](0.5)
#' @export
predict.tauline_fit <- function(object, newdata = NULL, type = "none",
                                interval = c("none", "confidence", "prediction"), level = 0.95,
                                na.action = na.pass, ..., se.fit = FALSE, stepfun = type_is_curve) {
  type <- check_choice(type, prediction_types)
  type_is_curve <- type %in% c("Fhat", "fhat")
  interval <- check_choice(interval, c("none", "confidence", "prediction"))
  level <- check_number(level, 0, 1, open = TRUE)
  with_errors <- check_flag(se.fit) || interval != "none"
  stepfun <- check_flag(stepfun)
  check_prediction_request(type, with_errors, stepfun)
  if (!with_errors) warn_dots(...)
  if (!any(with_errors, stepfun) && keeps_predictions(object, newdata, na.action)) {
    return(napredict(attr(object[["model"]], "na.action"), object[["fitted.values"]]))
  }
  design <- new_design(object, newdata, na.action = na.action, blocks = !with_errors)
  if (!is.null(newdata)) warn_not_estimable(object, design)
  values <- napredict(design$na.action, predict_by_level(object, design))
  if (with_errors) {
    padded <- function(values) napredict(design$na.action, values)
    rows <- list(x = padded(design$x), codes = lapply(design$codes, padded))
    if (type %in% c("Qhat", "response")) type <- "none"
    return(predict_with_errors(object, rows, values, interval, level, type, se.fit, ...))
  }
  if (stepfun) {
    return(conditional_functions(values, object, type))
  }
  drop_level(values)
}

keeps_predictions <- function(fit, newdata, na.action) {
  is.null(newdata) && identical(na.action, na.pass) &&
    class(fit)[1L] %in% c("tauline_rq", "tauline_rqs") &&
    !is.null(fit[["fitted.values"]]) && !is.null(fit[["model"]])
}

prediction_types <- c(
  "none", "percentile", "direct", "conformal", "Qhat", "Fhat", "fhat", "response"
)

check_prediction_request <- function(type, with_errors, stepfun) {
  if (with_errors && (stepfun || type %in% c("Fhat", "fhat"))) {
    stop_tauline("argument", "Functions have no `interval` or `se.fit`. Ask for one or the other.")
  }
  if (!with_errors && type %in% c("percentile", "direct", "conformal")) {
    stop_tauline("argument", "`type = \"", type, "\"` is a kind of interval. Set `interval` too.")
  }
}

#' @return The rows x levels matrix of fitted quantiles at a `new_design()`.
#' @noRd
predict_by_level <- function(fit, design) UseMethod("predict_by_level")

#' @export
predict_by_level.tauline_fit <- function(fit, design) {
  b <- coef_by_level(fit)
  values <- design_product(design$x, b)
  if (!is.null(design$offset)) values <- values + design$offset
  dimnames(values) <- list(row_labels(design$frame), colnames(b))
  values
}

#' The combinations of a fit's columns that are zero in its data
#' @return `NULL` if there are none, or a matrix with one for each aliased column. Its attribute
#'   `size` holds the typical size of the entries in each column of the design.
#' @noRd
null_directions <- function(fit) {
  basis <- fit[["basis"]]
  if (!anyNA(basis)) {
    return(NULL)
  }
  # The rows that the plane passes through have the rank of all the rows.
  aliased <- is.na(coef_by_level(fit)[, 1L])
  rows <- take_rows(model.frame(fit), na.omit(as.matrix(basis)[, 1L]))
  known <- design_columns(fit[["terms"]], rows, fit[["contrasts"]])$x
  null <- diag(length(aliased))[, aliased, drop = FALSE]
  if (!all(aliased)) {
    null[!aliased, ] <- -solve(known[, !aliased, drop = FALSE], known[, aliased], tol = 0)
  }
  structure(`colnames<-`(null, colnames(known)[aliased]), size = sqrt(colSums(known^2)))
}

# A new row that breaks the relation among aliased columns has no one prediction.
warn_not_estimable <- function(fit, design) {
  null <- if (anyNA(.subset2(fit, "basis")) && !is.null(fit[["model"]])) null_directions(fit)
  if (is.null(null)) {
    return()
  }
  slack <- 1e-6 * colSums(abs(null) * attr(null, "size"))
  departure <- abs(design_product(design$x, null))
  broken <- sum(rowSums(departure > rep(slack, each = nrow(departure))) > 0, na.rm = TRUE)
  if (broken > 0L) {
    warn_tauline(
      "newdata", "The data do not determine the prediction in ", broken, " of the rows of ",
      "`newdata`: it depends on the aliased ", listed(colnames(null)), ", taken as zero."
    )
  }
}

#' @rdname predict.tauline_fit
#' @usage NULL
#' @rawNamespace export(predict.rq)
predict.rq <- function(object, ...) predict(check_fit(object), ...)

#' @rdname predict.tauline_fit
#' @usage NULL
#' @rawNamespace export(predict.rqs)
predict.rqs <- function(object, newdata = NULL, type = "Qhat", stepfun = FALSE, ...) {
  predict(check_fit(object), newdata, type, ..., stepfun = stepfun)
}

#' @rdname predict.tauline_fit
#' @usage NULL
#' @rawNamespace export(predict.rq.process)
predict.rq.process <- predict.rqs
