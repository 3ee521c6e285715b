# A nonlinear formula as a function of its parameters. A curve is a list:
#   expression   the right side of the formula
#   data         environment with the variables of the rows, whose parent is the formula's
#   shape        named list of starting values, which says how a flat vector splits into parameters
#   n            the number of rows

#' @param frame Model frame whose plain names are the variables of `formula`.
#' @param constants Named list of the other values and the functions that `formula` uses.
#' @noRd
new_curve <- function(formula, frame, shape, constants = list()) {
  list(
    expression = formula[[length(formula)]], shape = shape, n = .row_names_info(frame, 2L),
    data = list2env(c(unclass(frame), constants), parent = environment(formula))
  )
}

#' @param theta Double vector: all the parameters.
#' @return Named list of them, in their shapes.
#' @noRd
curve_parameters <- function(curve, theta) {
  owner <- rep.int(seq_along(curve$shape), lengths(curve$shape))
  parameters <- curve$shape
  for (j in seq_along(parameters)) parameters[[j]][] <- theta[owner == j]
  parameters
}

evaluate_curve <- function(curve, theta) {
  eval(curve$expression, curve_parameters(curve, theta), curve$data)
}

#' @return Double vector with a value for each row.
#' @noRd
curve_values <- function(curve, theta) {
  values <- evaluate_curve(curve, theta)
  if (!is.numeric(values) || !length(values) %in% c(1L, curve$n)) {
    stop_tauline(
      "formula", "The right side of `formula` must give one number for each of the ", curve$n,
      " rows, but it gives ", describe(values), "."
    )
  }
  if (length(values) == curve$n) as.double(values) else rep.int(as.double(values), curve$n)
}

starting_values <- function(curve, theta) {
  values <- function() withCallingHandlers(curve_values(curve, theta), condition = stop_if_category)
  stop_if_category <- function(problem) {
    if (call_name(conditionCall(problem)) %in% c("Ops.factor", "Math.factor")) {
      categories <- Filter(is.factor, as.list(curve$data))
      stop_tauline(
        "data", "`formula` does arithmetic on text or a factor: ", listed(names(categories)),
        ". If it holds numbers, convert it with `as.numeric(as.character())`."
      )
    }
  }
  withCallingHandlers(suppressWarnings(values()), error = function(e) {
    stop_if_time(curve, e)
    is_unknown <- function(name) is.function(get0(name, curve$data, ifnotfound = identity))
    unknown <- Filter(is_unknown, setdiff(all.vars(curve$expression), names(curve$shape)))
    if (length(unknown) > 0L) {
      stop_tauline("start", listed(unknown), " in `formula` is in neither `data` nor `start`.")
    }
  })
}

stop_if_time <- function(curve, problem) {
  is_time <- function(x) inherits(x, c("Date", "POSIXt", "difftime"))
  times <- names(Filter(is_time, as.list(curve$data)))
  blamed <- grepl("\"(Date|POSIXt|difftime)\"", conditionMessage(problem))
  if (blamed && length(times) > 0L) {
    stop_tauline(
      "data", "`formula` does arithmetic on dates or times: ", listed(times),
      ". Convert them with `as.numeric()`."
    )
  }
}

#' The curve at a point that the search chose, which may lie outside the model's domain
#' @return `NULL` there.
#' @noRd
trial_values <- function(curve, theta) {
  values <- tryCatch(suppressWarnings(curve_values(curve, theta)), error = function(e) NULL)
  if (!is.null(values) && all_finite(values)) values
}

#' The derivatives of the curve
#' @param values The curve at `theta`.
#' @return An n x p matrix.
#' @noRd
curve_jacobian <- function(curve, theta, values = curve_values(curve, theta)) {
  own_gradient(curve, theta) %||% symbolic_gradient(curve, theta) %||%
    difference_quotients(curve, theta, values)
}

# D() reads other functions wrongly or not at all: it ignores the mean of pnorm(), for one.
arithmetic <- c("+", "-", "*", "/", "^", "(")
smooth_functions <- c("exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "atan", "tanh")

is_elementary <- function(expression, home) {
  if (!is.call(expression)) {
    return(is.symbol(expression) || is.numeric(expression))
  }
  name <- if (is.symbol(expression[[1L]])) as.character(expression[[1L]]) else ""
  known <- name %in% arithmetic || (name %in% smooth_functions && length(expression) == 2L)
  known && identical(get0(name, home, mode = "function"), baseenv()[[name]]) &&
    all(vapply(as.list(expression)[-1L], is_elementary, NA, home))
}

#' Exact derivatives, which take one pass for each parameter
#' @return The Jacobian, or `NULL` if the curve is not elementary or a derivative is not finite.
#' @noRd
symbolic_gradient <- function(curve, theta) {
  if (length(theta) != length(curve$shape) || !is_elementary(curve$expression, curve$data)) {
    return(NULL)
  }
  parameters <- curve_parameters(curve, theta)
  gradient <- vapply(names(parameters), FUN.VALUE = numeric(curve$n), function(name) {
    slope <- suppressWarnings(eval(D(curve$expression, name), parameters, curve$data))
    if (length(slope) == curve$n) slope else rep_len(slope, curve$n)
  }, USE.NAMES = FALSE)
  attributes(gradient) <- list(
    dim = c(curve$n, length(theta)), dimnames = list(NULL, names(parameters))
  )
  if (all_finite(gradient)) gradient
}

# Arithmetic keeps a "gradient" attribute without updating it, so only a bare model's is trusted.
own_gradient <- function(curve, theta) {
  if (is.null(self_starting_model(curve$expression, curve$data))) {
    return(NULL)
  }
  gradient <- attr(evaluate_curve(curve, theta), "gradient")
  parameters <- names(curve$shape)
  fits <- identical(dim(gradient), c(curve$n, length(theta))) && all_finite(gradient)
  if (fits && setequal(colnames(gradient), parameters)) gradient[, parameters, drop = FALSE]
}

self_starting_model <- function(expression, home) {
  model <- if (is.call(expression)) tryCatch(eval(expression[[1L]], home), error = function(e) NULL)
  if (inherits(model, "selfStart")) model
}

# Central differences, or one-sided ones at the edge of the domain.
difference_quotients <- function(curve, theta, values) {
  known <- is.finite(values)
  size <- max(abs(values[known]), 0)
  shifted <- function(j, step) {
    moved <- suppressWarnings(curve_values(curve, replace(theta, j, theta[j] + step)))
    if (all_finite(moved[known])) moved
  }
  column <- function(j, step) {
    up <- shifted(j, step)
    down <- shifted(j, -step)
    ((up %||% values) - (down %||% values)) / (step * max(1L, 2L - is.null(up) - is.null(down)))
  }
  columns <- lapply(seq_along(theta), function(j) {
    step <- 1e-5 * if (theta[j] == 0) 1 else abs(theta[j])
    slope <- column(j, step)
    # A parameter near zero gives no scale, so the step is set by the change in the curve.
    change <- step * max(abs(slope[known]), 0)
    if (change == 0) {
      column(j, max(step, 1e-5))
    } else if (change < 1e-8 * size && step < 1e-5) {
      column(j, min(step * 1e-6 * size / change, 1e-5))
    } else if (change > 1e-3 * size && size > 0) {
      column(j, step * max(1e-4 * size / change, 1e-5))
    } else {
      slope
    }
  })
  matrix(unlist(columns), curve$n, dimnames = list(NULL, names(unlist(curve$shape))))
}

#' The model frame of a nonlinear formula
#' @param parameters Character vector: the names that are not data.
#' @return A list: `frame`, with the response first, and `constants`.
#' @noRd
nonlinear_frame <- function(call, env, formula, data, parameters) {
  home <- environment(formula)
  response <- if (length(formula) == 3L) formula[[2L]]
  names <- setdiff(all.vars(formula[[length(formula)]]), parameters)
  values <- lapply(structure(names, names = names), find_variable, data, home)
  sized <- if (is.null(response)) values else list(eval(response, data, home))
  n <- max(0L, vapply(sized, NROW, 0L))
  by_row <- vapply(values, function(v) is.atomic(v) && NROW(v) == n, NA)
  right <- Reduce(function(a, b) call("+", a, b), lapply(names[by_row], as.name), 1)
  model <- as.formula(call("~", response %||% call("numeric", n), right), home)
  used <- free_names(formula[[length(formula)]])
  constants <- native_copy(Filter(Negate(is.function), without_nulls(values[!by_row])))
  used <- used[!used %in% c(parameters, names[by_row], names(constants))]
  list(
    frame = model_frame(call, env, model, data, inspect = FALSE, copy = TRUE),
    constants = c(constants, captured(used, home))
  )
}

#' @return The names of the parameters: those of `start`, or of a self-starting model.
#' @noRd
parameter_names <- function(formula, start) {
  right <- formula[[length(formula)]]
  if (!is.null(start)) {
    unused <- setdiff(names(start), all.vars(right))
    if (length(unused) > 0L) {
      stop_tauline("start", "`start` names ", listed(unused), ", which `formula` does not use.")
    }
    return(names(start))
  }
  model <- self_starting_model(right, environment(formula))
  if (is.null(model)) {
    stop_tauline(
      "start", "`start` is missing. Give each parameter a starting value, as in ",
      "`start = list(a = 1, b = 0.5)`, or use a self-starting model such as `SSlogis()`."
    )
  }
  unlist(lapply(as.list(match.call(model, right))[attr(model, "pnames")], all.vars), FALSE, FALSE)
}

#' @return A named list of double vectors.
#' @noRd
check_start <- function(start) {
  values <- if (is.list(start) || is.numeric(start)) as.list(start)
  named <- length(setdiff(names(values), "")) == max(length(values), 1L)
  finite <- vapply(values, function(v) is.numeric(v) && length(v) > 0L && all(is.finite(v)), NA)
  if (!named || !all(finite)) {
    stop_argument(start, "start", "finite numbers with distinct names, as in `list(a = 1, b = 2)`")
  }
  lapply(values, function(v) (if (length(v) == 1L) unname(v) else v) + 0)
}

self_start <- function(formula, frame, constants) {
  data <- as.list(frame)[names(frame) %in% all.vars(formula)]
  data <- c(data, Filter(Negate(is.function), constants))
  data[[".response"]] <- numeric_response(frame)
  formula[[2L]] <- quote(.response)
  start <- tryCatch(check_start(getInitial(formula, data)), error = function(e) {
    stop_tauline(
      "start", "The self-starting model found no starting values (", conditionMessage(e),
      "). Give them in `start`."
    )
  })
  # Some models answer with their own names for the parameters.
  wanted <- parameter_names(formula, NULL)
  if (setequal(names(start), wanted)) start else structure(start, names = wanted)
}
