# New data, put in the form of the data that a fit was made from.

#' The design of new data
#' @param fit A fit.
#' @param newdata Data frame or list, or `NULL` for the rows of the fit.
#' @param ... For the usual method: `na.action`; `response`, a flag that asks for `y` (with the
#'   offset left in); and `blocks`.
#' @return A list: `x`, `offset`, `y`, `frame` and `na.action`.
#' @noRd
new_design <- function(fit, newdata, ...) UseMethod("new_design")

#' @export
new_design.tauline_fit <- function(fit, newdata, na.action = na.pass, response = FALSE,
                                   blocks = FALSE, ...) {
  design <- frame_for(fit, newdata, na.action, response)
  frame <- design$frame
  design$x <- design_columns(attr(frame, "terms"), frame, fit[["contrasts"]], blocks)$x
  design
}

# What new_design() gives, but for the columns.
frame_for <- function(fit, newdata, na.action, response) {
  frame <- if (is.null(newdata)) model.frame(fit) else new_frame(fit, newdata, na.action, response)
  omitted <- attr(frame, "na.action")
  if (is.null(newdata) && !identical(na.action, na.pass)) omitted <- omitted_as(omitted, na.action)
  list(
    offset = frame_offset(frame), y = if (response) numeric_response(frame), frame = frame,
    na.action = omitted
  )
}

# The rows that a fit left out are gone, but `action` still says whether to pad, drop or refuse.
omitted_as <- function(omitted, action) {
  trial <- drop_missing(list2DF(list(row = c(0, if (!is.null(omitted)) NA))), action)
  kind <- oldClass(attr(trial, "na.action"))
  if (is.null(kind)) omitted else `class<-`(omitted, kind)
}

#' The model frame of new data, with the factor levels and the units of the fit
#' @param fit List with `terms`, `xlevels` and `call`.
#' @noRd
new_frame <- function(fit, newdata, na.action = na.pass, response = FALSE) {
  fit <- unclass(fit)
  terms <- if (response) fit[["terms"]] else delete.response(fit[["terms"]])
  offset <- fit[["call"]][["offset"]]
  if (is.atomic(newdata) && is.null(dim(newdata))) newdata <- vector_data(newdata, terms)
  newdata <- plain_data(check_data(newdata, "newdata"), c(terms, offset))
  used <- predictor_columns(terms)
  terms <- with_unused_blank(terms, used)
  refuse_stale_variables(fit[["model"]], symbol_names(attr(terms, "predvars")), newdata, terms)
  frame <- withCallingHandlers(
    evaluate_frame(terms, newdata, if (!is.null(offset)) {
      list(offset = eval(offset, newdata, terms_scope(terms)))
    }),
    error = function(e) stop_if_absent(attr(terms, "predvars"), newdata, terms_scope(terms))
  )
  if (is.data.frame(newdata) && .row_names_info(frame, 2L) != .row_names_info(newdata, 2L)) {
    stop_elsewhere(paste("`newdata` has", nrow(newdata), "rows, but they have", nrow(frame)))
  }
  refuse_extracted(attr(terms, "predvars"), newdata, terms_scope(terms))
  given <- attr(attr(frame, "terms"), "dataClasses")[used]
  numeric <- given == "numeric" & attr(terms, "dataClasses")[names(given)] %in% "numeric"
  for (j in used[!numeric]) {
    frame <- with_column(frame, j, like_fitted(.subset2(frame, j), names(frame)[j], fit))
  }
  drop_missing(frame, na.action)
}

# A bare vector is one row if it names the variables, or else the values of the only one.
vector_data <- function(values, terms) {
  variables <- setdiff(all.vars(attr(terms, "variables")), names(attr(terms, "constants")))
  if (length(variables) > 0L && all(variables %in% names(values))) {
    return(list2DF(as.list(values)))
  }
  if (length(variables) == 1L) list2DF(setNames(list(values), variables)) else values
}

# New data need not hold a variable that the formula only takes away, as in y ~ . - id.
with_unused_blank <- function(terms, predictors) {
  variables <- attr(terms, "predvars") %||% attr(terms, "variables")
  used <- c(if (attr(terms, "response") == 1L) 1L, predictors, attr(terms, "offset")) + 1L
  unused <- if (length(used) > 0L) seq_along(variables)[-c(1L, used)]
  for (j in unused) variables[[j]] <- variables[[used[1L]]]
  `attr<-`(terms, "predvars", variables)
}

# A variable that `newdata` lacks is looked up by name, and may no longer be the one fitted.
refuse_stale_variables <- function(frame, names, newdata, terms) {
  absent <- names[names %in% names(frame) & !names %in% names(newdata)]
  for (name in if (is.list(newdata)) absent) {
    if (!same_values(frame[[name]], get0(name, terms_scope(terms)))) stop_absent(absent)
  }
}

# A term such as `d$x` is read from `d`, whatever `newdata` has in its column `x`.
refuse_extracted <- function(expression, newdata, scope) {
  if (!"$" %in% all.names(expression)) {
    return()
  }
  for (part in Filter(is.call, call_arguments(expression))) refuse_extracted(part, newdata, scope)
  if (is_call_to(expression, "$") && !any(free_names(expression) %in% names(newdata))) {
    new <- newdata[[as.character(expression[[3L]])]]
    old <- eval(expression, scope)
    if (length(new) == length(old) && length(old) > 1L && !same_values(old, new)) {
      stop_elsewhere(paste(listed(deparse1(expression)), "differs from that column of `newdata`"))
    }
  }
}

stop_elsewhere <- function(sign) {
  stop_tauline(
    "newdata", "The model's variables were found outside `newdata`: ", sign, ". Give its columns ",
    "the names in the formula, and fit with `data =` in place of `$`."
  )
}

stop_absent <- function(names) {
  stop_tauline("newdata", "`newdata` lacks ", listed(names), ", which the model uses.")
}

stop_if_absent <- function(expression, newdata, scope) {
  used <- free_names(expression)
  wanted <- setdiff(used[names(used) == "value"], c("", names(newdata)))
  found <- lapply(wanted, get0, envir = scope)
  absent <- wanted[vapply(found, function(x) is.null(x) || is.function(x), NA)]
  if (length(absent) > 0L) stop_absent(absent)
}

like_fitted <- function(x, label, fit) {
  levels <- fit[["xlevels"]][[label]]
  if (!is.null(levels)) {
    return(with_levels(x, levels, label))
  }
  unit <- attr(fit[["terms"]], "times")[label]
  if (isTRUE(!is.na(unit))) {
    return(in_time_unit(x, unit, label))
  }
  fitted <- attr(fit[["terms"]], "dataClasses")[label]
  given <- .MFclass(x)
  if (!isTRUE(fitted != given) || all(c(fitted, given) %in% c("numeric", "nmatrix.1"))) {
    return(x)
  }
  if (fitted != "numeric" || given != "logical") stop_changed_type(label, fitted, x)
  as.double(x)
}

in_time_unit <- function(x, unit, label) {
  if (inherits(x, "difftime") && !unit %in% c("Date", "POSIXct")) {
    return(as.double(x, units = unit))
  }
  if (!inherits(x, unit) && !all(is.na(x))) {
    stop_changed_type(label, if (unit %in% c("Date", "POSIXct")) unit else "difftime", x)
  }
  as_numbers(x)
}

stop_changed_type <- function(label, fitted, x) {
  given <- if (is.matrix(x)) .MFclass(x) else class(x)[1L]
  words <- sub("^nmatrix[.](.*)", "a matrix of \\1 columns", c(fitted, given))
  stop_tauline(
    "newdata", listed(label), " was ", words[1L], " in the fit, but is ", words[2L],
    " in `newdata`. Convert it."
  )
}

with_levels <- function(x, levels, label) {
  codes <- if (is.factor(x)) match(levels(x), levels)[x] else match(x, levels)
  unknown <- if (anyNA(codes)) unique(x[is.na(codes) & !is.na(x)])
  if (length(unknown) > 0L) {
    stop_tauline(
      "newdata", listed(label), " has new levels in `newdata`: ", listed(unknown, "\""),
      ". The fit knows ", listed(levels, "\""), "."
    )
  }
  `attributes<-`(codes, list(levels = levels, class = "factor"))
}
