#' Predict quantiles
#'
#' Fitted quantiles at new values of the predictors: as points, with intervals, or as each row's
#' conditional quantile, distribution or density function.
#'
#' Planes fitted at different levels can cross, so a row's quantiles need not rise; [rearrange()]
#' puts them in order. The distribution function always rises: it gives the k-th smallest predicted
#' quantile the k-th level.
#'
#' A row whose prediction depends on an aliased coefficient gets `NA`, with a warning. So does one
#' that parts a smooth term's variable from a term that repeats it in the data.
#'
#' @param object A fit.
#' @param newdata Data frame of predictors, or a vector if the model has one variable. The default
#'   is the rows of the fit.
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
#'   `cluster`. For densities, `h`, `alpha`, `kappa` and `iker1` of [akj()].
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
#' @aliases predict.rq predict.rqs predict.rq.process
#' @export
predict.tauline_fit <- function(object, newdata = NULL, type = "none",
                                interval = c("none", "confidence", "prediction"), level = 0.95,
                                na.action = na.pass, stepfun = type_is_curve, ..., se.fit = FALSE) {
  declared <- traits(object)
  type <- prediction_type(type, declared)
  type_is_curve <- type %in% c("Fhat", "fhat")
  if (is.logical(interval)) { # at several levels, quantreg's fourth argument is `stepfun`
    stepfun <- interval
    interval <- "none"
  }
  interval <- check_choice(interval, c("none", "confidence", "prediction"))
  level <- check_number(level, 0, 1, open = TRUE)
  with_errors <- any(check_flag(se.fit), interval != "none")
  stepfun <- any(check_flag(stepfun), type == "fhat")
  link <- if (type != "link") declared$link
  check_prediction_request(type, with_errors, stepfun)
  if (!is.null(link)) check_linked_request(se.fit, stepfun)
  if (!any(with_errors, type == "fhat")) warn_dots(...)
  if (!any(with_errors, stepfun) && keeps_predictions(object, newdata, na.action)) {
    return(napredict(attr(object[["model"]], "na.action"), object[["fitted.values"]]))
  }
  blocks <- !(with_errors & declared$linear)
  design <- new_design(object, newdata, na.action = na.action, blocks = blocks)
  values <- predict_by_level(object, design)
  if (!is.null(newdata)) values <- determined_rows(values, object, design, declared$determined)
  if (stepfun) {
    return(conditional_functions(napredict(design$na.action, values), object, type, ...))
  }
  found <- if (with_errors) {
    predict_with_errors(object, design, values, interval, level, type, se.fit, ...)
  } else {
    drop_level(napredict(design$na.action, values))
  }
  if (is.null(link)) found else link(found, object[["tau"]])
}

#' @param further The fit's trait `determined`.
#' @noRd
determined_rows <- function(values, fit, design, further) {
  values <- determined(values, fit, null_product(fit, design))
  if (is.null(further)) values else further(values, fit, design)
}

keeps_predictions <- function(fit, newdata, na.action) {
  is.null(newdata) && identical(na.action, na.pass) && traits(fit)$plain &&
    !is.null(fit[["fitted.values"]]) && !is.null(fit[["model"]])
}

prediction_types <- c(
  "none", "percentile", "direct", "conformal", "Qhat", "Fhat", "fhat", "response"
)

prediction_type <- function(type, declared) {
  choices <- c(prediction_types, if (!is.null(declared$link)) "link")
  if (identical(type, "")) "none" else check_choice(type, choices)
}

check_linked_request <- function(se.fit, stepfun) {
  if (se.fit || stepfun) stop_tauline("argument", "`se.fit` and `stepfun` need `type = \"link\"`.")
}

check_prediction_request <- function(type, with_errors, stepfun) {
  if (with_errors && (stepfun || type %in% c("Fhat", "fhat"))) {
    stop_tauline("argument", "Functions have no `interval` or `se.fit`. Ask for one or the other.")
  }
  if (!with_errors && type %in% c("percentile", "direct", "conformal")) {
    warn_idle(list(type = type), "it names a kind of interval, so set `interval` too")
  }
}

null_tolerance <- function(null) 1e-6 * sum(abs(null) * attr(null, "size"))

breaks_relation <- function(null, product) abs(product(null)) > null_tolerance(null)

null_product <- function(fit, design) {
  function(null) {
    effects <- attr(null, "effects")
    if (is.null(effects)) {
      return(rows_product(design$x, null))
    }
    codes <- design$codes %||% lapply(design$groups, as.integer)
    groups <- effects_columns(codes, design$trends, vapply(fit[["groups"]], nlevels, 0L))
    design$x %*% null - rows_product(groups, effects)
  }
}

#' A new row that breaks the relation among aliased columns has no one prediction, and gets `NA`
#' @param values Matrix: the predictions at each level, or the columns from which they will follow.
#' @param product Function that multiplies the new rows by a matrix.
#' @noRd
determined <- function(values, fit, product = function(null) rows_product(values, null)) {
  null <- null_directions(fit, mixed = TRUE)
  if (is.null(null)) {
    return(values)
  }
  reason <- paste("it depends on the aliased", listed(names(which(!estimated_columns(fit)))))
  without_open_rows(values, breaks_relation(null, product), reason)
}

#' @param open Logical vector: the rows whose prediction the data do not determine.
#' @param reason String.
#' @noRd
without_open_rows <- function(values, open, reason) {
  open <- which(open & rowSums(!is.na(values)) > 0)
  if (length(open) > 0L) {
    warn_tauline(
      "newdata", "The data do not determine the prediction in ", length(open), " of the rows of ",
      "`newdata`, which get NA: ", reason, "."
    )
    values[open, ] <- NA
  }
  values
}
