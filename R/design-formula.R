# The one parser of formulas. In full, a formula reads
# `y ~ x + (1 + t | g) | id[t] + region:year | treatments ~ instruments`, of which each
# estimator names the parts that it accepts, and the others are refused.

as_formula <- function(x, env) {
  if (inherits(x, "formula")) {
    return(x)
  }
  if (is_string(x) && grepl("~", x, fixed = TRUE)) {
    return(as.formula(x, env))
  }
  if (!is_call_to(x, "~") || is.object(x)) stop_argument(x, "formula", "a formula, such as y ~ x")
  eval(x, env)
}

has_bar <- function(formula) {
  if (is_string(formula) && grepl("|", formula, fixed = TRUE)) formula <- str2lang(formula)
  is.call(formula) && is_call_to(.subset2(formula, length(unclass(formula))), "|")
}

#' Cut a formula at its bars and at a second tilde, with no checks
#' @return A list: the `model` formula before any bar; and the expressions `bars` (a list),
#'   `treatments` and `instruments`.
#' @noRd
split_formula <- function(formula) {
  model <- plain_formula(formula)
  has_instruments <- length(model) == 3L && is_call_to(model[[2L]], "~")
  if (has_instruments) model <- `attributes<-`(model[[2L]], attributes(model))
  bars <- list()
  while (has_bar(model)) {
    bars <- c(model[[length(model)]][[3L]], bars)
    model[[length(model)]] <- model[[length(model)]][[2L]]
  }
  if (!has_instruments) {
    return(list(model = model, bars = bars))
  }
  last <- seq_along(bars) == length(bars)
  treatments <- bars[last][1L][[1L]]
  list(model = model, bars = bars[!last], treatments = treatments, instruments = formula[[3L]])
}

#' @param accept Character vector, of "effects", "slopes", "random", "instruments" and the names of
#'   `special_terms`.
#' @return `split_formula()`'s list, with any random effects taken out of `model`, and with:
#'   * `formula`, the whole;
#'   * `effects`, a named list: for each, the variables whose combinations are its groups;
#'   * `slopes`, a list like it: each effect's `variables` in brackets, and the flag `intercept`;
#'   * `random`, a list: each term's `terms` and `group` (expressions), and the flag `correlated`.
#' @noRd
parse_formula <- function(formula, env, accept = character()) {
  formula <- as_formula(formula, env)
  home <- environment(formula) %||% env
  parts <- split_formula(formula)
  check_instruments(parts, accept)
  if (any(all.names(formula) %in% names(special_terms))) check_special_terms(formula, home, accept)
  right <- parts$model[[length(parts$model)]]
  random <- random_terms(c(right, parts$bars, parts$treatments, parts$instruments))
  if (length(random) > 0L && !"random" %in% accept) stop_random_term(random[[1L]])
  for (term in random) right <- without_term(right, term)
  parts$model[[length(parts$model)]] <- right
  parts$random <- lapply(random, function(term) {
    list(terms = term[[2L]], group = term[[3L]], correlated = is_call_to(term, "|"))
  })
  c(parts, list(formula = formula), parse_effects(parts$bars, home, accept))
}

formula_operators <- c("+", "-", "*", "/", ":", "^", "%in%")

#' @return A list of expressions: the operands of nested calls to `operators`.
#' @noRd
operands <- function(expression, operators) {
  if (!is_call_to(expression, c(operators, "("))) {
    return(list(expression))
  }
  unlist(lapply(call_arguments(expression), operands, operators))
}

stop_formula <- function(...) stop_tauline("formula", "`formula` ", ...)

check_instruments <- function(parts, accept) {
  pieces <- c(call_arguments(parts$model), parts$bars, parts$treatments, parts$instruments)
  inner <- unlist(lapply(pieces, operands, c(formula_operators, "|")))
  has_tilde <- any(vapply(inner, is_call_to, NA, "~"))
  if (!"instruments" %in% accept) {
    if (has_tilde || !is.null(parts$instruments)) {
      stop_formula("has a second `~`. For instruments, use `rq_iv(y ~ x | d ~ z)`.")
    }
  } else if (has_tilde || is.null(parts$treatments) || length(parts$model) != 3L) {
    stop_formula(
      "must read `y ~ controls | treatments ~ instruments`, such as ",
      "`wage ~ age | school ~ distance`. With no controls, write `y ~ 1 | d ~ z`."
    )
  }
  if (length(parts$model) == 3L && is_model_bar(parts$model[[2L]])) {
    stop_formula("has a bar on its left. Give one response, and put a logical \"or\" in `I()`.")
  }
}

# Random effects -----------------------------------------------------------------------------------

# A bar after a comparison, as in (x > 1 | z > 1), can only be a logical "or".
is_model_bar <- function(expression) {
  tests <- c("<", ">", "<=", ">=", "==", "!=", "!", "&", "%in%", "is.na")
  is_call_to(expression, c("|", "||")) && !is_call_to(operands(expression, "|")[[1L]], tests)
}

random_terms <- function(expressions) {
  Filter(is_model_bar, unlist(lapply(expressions, operands, formula_operators)))
}

without_term <- function(expression, term) {
  if (identical(expression, call("(", term))) {
    return(1)
  }
  if (!is_call_to(expression, c("+", "-"))) {
    return(expression)
  }
  rest <- lapply(as.list(expression)[-1L], without_term, term)
  # A 1 in its place would undo an earlier `0 +`.
  if (identical(expression[[length(expression)]], call("(", term))) {
    return(rest[[1L]])
  }
  as.call(c(expression[[1L]], rest))
}

stop_random_term <- function(term) {
  stop_formula(
    "has the random effect `(", deparse1(term), ")`, which this fit does not take. Write `y ~ x | ",
    deparse1(term[[3L]]), "` in `rq()` for fixed effects, or use `rq_mixed()` for random ones. ",
    "Put a logical \"or\" in `I()`."
  )
}

# Effects after a bar ------------------------------------------------------------------------------

parse_effects <- function(bars, home, accept) {
  if (length(bars) == 0L) {
    return(NULL)
  }
  if (!"effects" %in% accept) {
    stop_formula(
      "has a bar, but this fit takes no fixed effects. Add ", listed(deparse1(bars[[1L]])),
      " as a factor, or write a logical \"or\" inside `I()`."
    )
  }
  typed <- unique(operands(bars[[1L]], "+"))
  names(typed) <- vapply(typed, frame_label, "")
  found <- lapply(typed, parse_effect, home)
  is_odd <- function(e) {
    !is.language(e) || identical(e, quote(.)) || is_call_to(e, c(formula_operators, "offset"))
  }
  named <- unlist(lapply(found, `[`, c("groups", "variables")))
  if (length(bars) > 1L || any(vapply(named, is_odd, NA))) {
    stop_formula(
      "may have one bar, and after it variables joined by `+` or `:`, as in ",
      "y ~ x | firm + region:year + id[t, I(t^2)]. It has `",
      paste("|", lapply(bars, deparse1), collapse = " "), "`."
    )
  }
  for (label in if (!"slopes" %in% accept) names(found)) refuse_slopes(found[[label]], label)
  found <- merged_effects(found)
  slopes <- lapply(found, `[`, c("variables", "intercept"))
  list(effects = lapply(found, `[[`, "groups"), slopes = slopes)
}

# `id + id[[t]]` is `id[t]`.
merged_effects <- function(found) {
  keys <- vapply(found, function(effect) deparse1(effect$groups), "")
  same <- unname(split(found, match(keys, keys)))
  names(same) <- vapply(same, function(terms) paste(names(terms), collapse = " + "), "")
  lapply(same, function(terms) {
    list(
      groups = terms[[1L]]$groups, variables = as.list(unique(trend_variables(terms))),
      intercept = any(vapply(terms, `[[`, NA, "intercept"))
    )
  })
}

# `id[t]` is an intercept and a slope for each `id`, and `id[[t]]` the slope alone. Brackets after a
# list or a matrix pick a column, as usual.
parse_effect <- function(expression, home) {
  groups <- operands(expression, c(":", "^"))
  effect <- list(groups = groups, variables = list(), intercept = TRUE)
  for (k in which(vapply(groups, is_call_to, NA, c("[", "[[")))) {
    indexed <- tryCatch(eval(groups[[k]][[2L]], home), error = function(e) NULL)
    if (is.list(indexed) || is.matrix(indexed) || is.environment(indexed)) next
    effect$groups[[k]] <- groups[[k]][[2L]]
    effect$variables <- c(effect$variables, as.list(groups[[k]])[-(1:2)])
    effect$intercept <- is_call_to(groups[[k]], "[")
  }
  effect
}

refuse_slopes <- function(effect, label) {
  if (length(effect$variables) > 0L) {
    groups <- vapply(effect$groups, deparse1, "")
    factors <- paste0("factor(", groups, ")", collapse = ":")
    stop_formula(
      "has the group slopes ", listed(label), ", which this fit does not take. Write `",
      paste0("+ ", factors, ":", lapply(effect$variables, deparse1), collapse = " "),
      if (effect$intercept) paste(" |", paste(groups, collapse = ":")), "`."
    )
  }
}

# Terms that mean something to other packages ------------------------------------------------------

smooth_advice <- "Use `rq_gam()`, whose smooth terms are `s()`, `te()` and `ti()`."
group_advice <- "Write groups as a factor, or after a bar as in y ~ x | id."
special_terms <- c(
  s = smooth_advice, te = smooth_advice, ti = smooth_advice, t2 = smooth_advice,
  lo = smooth_advice, pspline = smooth_advice, qss = "Use `rqss()`.",
  strata = group_advice, frailty = group_advice, Error = group_advice,
  ridge = "For a penalty, use `rq_path()`.", cluster = "Give clusters as `cluster = ~ id`."
)

# A user's own function may have one of those names.
check_special_terms <- function(formula, home, accept) {
  for (term in operands(formula, c(formula_operators, "~", "|"))) {
    name <- called_name(term)
    if (!name %in% names(special_terms) || name %in% accept) next
    own <- if (is.symbol(term[[1L]])) get0(name, home, mode = "function")
    if (is.null(own) || is_package_function(own, name)) {
      stop_formula(
        "has the term ", listed(deparse1(term)), ", which this fit does not take. ",
        special_terms[[name]]
      )
    }
  }
}

# A formula with none of these words needs no parsing.
parsed_words <- c("~", "|", "||", names(special_terms))

#' @return A list of the calls in `expression`, at any depth, to these functions of any package.
#' @noRd
calls_to <- function(expression, names) {
  if (is.call(expression) && any(all.names(expression) %in% names)) {
    inner <- unlist(lapply(call_arguments(expression), calls_to, names))
    c(if (called_name(expression) %in% names) list(expression), inner)
  }
}

# stats::lag() moves only the times of a series, which a model frame ignores.
refuse_idle_lags <- function(terms, data) {
  home <- environment(terms)
  for (call in calls_to(attr(terms, "variables"), "lag")) {
    if (!identical(eval(call[[1L]], home), stats::lag)) next
    if (!inherits(eval(match.call(stats::lag, call)$x, data, home), c("zoo", "pseries"))) {
      stop_formula(
        "has ", listed(deparse1(call)), ", but `stats::lag()` shifts no values, so this is no ",
        "lag. Use `L()` in `dynrq()`, or add the lagged column to the data."
      )
    }
  }
}

plain_formula <- function(terms) {
  attributes(terms) <- list(class = "formula", .Environment = attr(terms, ".Environment"))
  terms
}
