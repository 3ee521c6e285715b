# The functions that an engine computes, each written so that it gives what R does: also for NULL,
# NaN, infinities, negative numbers and halves. A rule takes the function's name, the `scope` (with
# the whole `call`) and the call's arguments.

# Functions that R itself can spell with simpler ones.
sql_rewrites <- list(
  ceiling = function(x) bquote(-floor(-.(x))),
  trunc = function(x) bquote(sign(.(x)) * floor(abs(.(x)))),
  sign = function(x) bquote(ifelse(.(x) > 0, 1, ifelse(.(x) < 0, -1, 0))),
  as.logical = function(x) bquote(.(x) != 0),
  log2 = function(x) bquote(log(.(x), 2)),
  log10 = function(x) bquote(log(.(x), 10)),
  log1p = function(x) {
    bquote(ifelse(abs(.(x)) < 1e-4, .(x) * (1 - .(x) * (1 / 2 - .(x) / 3)), log(1 + .(x))))
  },
  expm1 = function(x) {
    bquote(ifelse(abs(.(x)) < 1e-4, .(x) * (1 + .(x) * (1 / 2 + .(x) / 6)), exp(.(x)) - 1))
  },
  asinh = function(x) {
    small <- bquote(log1p(abs(.(x)) + .(x)^2 / (1 + sqrt(1 + .(x)^2))))
    bquote(sign(.(x)) * ifelse(abs(.(x)) < 1e9, .(small), log(abs(.(x))) + log(2)))
  },
  tanh = function(x) bquote(1 / (1 + 2 / expm1(2 * .(x)))),
  xor = function(x, y) bquote(as.logical(.(x)) != as.logical(.(y))),
  if_else = function(condition, true, false) bquote(ifelse(.(condition), .(true), .(false))),
  case_when = function(..., .default = NA) {
    Reduce(right = TRUE, init = .default, x = list(...), function(case, rest) {
      if (isTRUE(case[[2L]])) case[[3L]] else
        bquote(ifelse(.(case[[2L]]) %in% TRUE, .(case[[3L]]), .(rest)))
    })
  },
  coalesce = function(...) {
    Reduce(function(a, b) bquote(ifelse(is.na(.(a)), .(b), .(a))), list(...), right = TRUE)
  }
)

sql_rule <- function(name) {
  switch(name,
    `+` = , `-` = , `*` = translate_arithmetic,
    `/` = translate_division,
    `%%` = , `%/%` = translate_remainder,
    `^` = translate_power,
    abs = , sin = , cos = , tan = , atan = , exp = , sqrt = , floor = translate_elementary,
    log = translate_logarithm,
    round = translate_rounding,
    as.numeric = , as.double = , as.integer = translate_conversion,
    `==` = , `!=` = , `<` = , `<=` = , `>` = , `>=` = translate_comparison,
    `&` = , `|` = , `!` = translate_logic,
    `%in%` = translate_membership,
    pmin = , pmax = translate_extreme,
    is.na = translate_missing,
    ifelse = translate_choice,
    cut = translate_intervals
  )
}

# Numbers ------------------------------------------------------------------------------------------

#' SQL for operands as doubles. Dates and times among them must count in one unit.
#' @noRd
sql_operands <- function(expressions, scope, keep_nan = FALSE) {
  units <- lapply(expressions, function(expression) {
    value <- preview_value(expression, scope)
    if (inherits(value, "Date")) "days" else if (inherits(value, "POSIXt")) "secs" else
      attr(value, "units")
  })
  if (length(unique(unlist(units))) > 1L) {
    stop("it mixes units of time. Apply `as.numeric()` to each part")
  }
  vapply(expressions, sql_number, "", scope, keep_nan)
}

sql_within_integers <- function(sql, scope) {
  if (!is.integer(preview_value(scope$call, scope))) {
    return(sql)
  }
  reason <- paste(listed(deparse1(scope$call)), "overflows R's integers. Use `as.numeric()`")
  sql_unless(scope, sprintf("abs(%s) >= 2147483648", sql), reason, sql)
}

translate_arithmetic <- function(name, scope, ...) {
  is_time <- vapply(list(...), function(e) inherits(preview_value(e, scope), "POSIXt"), NA)
  if (sum(is_time) > 1L) {
    stop("R picks the unit of a difference of times from all rows. Apply `as.numeric()` to each")
  }
  parts <- sql_operands(list(...), scope, keep_nan = TRUE)
  sql <- paste(c(if (length(parts) == 1L) "0", parts), collapse = paste0(" ", name, " "))
  sql_within_integers(sql, scope)
}

translate_conversion <- function(name, scope, x) {
  if (name == "as.integer") x <- bquote(trunc(as.numeric(.(x))))
  sql_within_integers(sql_number(x, scope, keep_nan = name != "as.integer"), scope)
}

# Engines answer x / 0 with NULL or an error; R's answer is x * Inf.
translate_division <- function(name, scope, a, b) {
  parts <- sql_operands(list(a, b), scope)
  quotient <- paste(parts, collapse = " / ")
  if (is_constant_term(b, scope) && isTRUE(preview_value(b, scope) != 0)) {
    return(quotient)
  }
  by_zero <- sql_case(paste(parts[1L], c("> 0", "< 0")), sql_double(scope$engine, c(Inf, -Inf)))
  sql_case(paste(parts[2L], "= 0"), by_zero, quotient)
}

# R works in extended precision, which doubles match only while floor(a / b) * b is exact.
translate_remainder <- function(name, scope, a, b) {
  engine <- scope$engine
  parts <- sql_operands(list(a, b), scope)
  scale <- if (is_constant_term(b, scope) && isTRUE(preview_value(b, scope) %% 1 != 0)) 1024 else 1
  divisor <- paste(parts[2L], "*", scale)
  inexact <- sprintf(
    "(%s <> %s OR abs(%s) + abs(%s) > %s)", divisor, sql_floor(engine, divisor), parts[1L],
    parts[2L], sql_double(engine, 2^52 / scale)
  )
  reason <- paste(
    listed(deparse1(scope$call)), "has a fractional divisor or a huge value, which an engine would",
    "round unlike R. Scale both sides to whole numbers"
  )
  sql <- sql_floor(engine, sql_number(call("/", a, b), scope))
  if (name == "%%") sql <- sprintf("%s - %s * %s", parts[1L], sql, parts[2L])
  if (is.integer(preview_value(scope$call, scope))) sql <- sql_case(paste(parts[2L], "<> 0"), sql)
  sql_unless(scope, inexact, reason, sql)
}

translate_power <- function(name, scope, a, b) {
  engine <- scope$engine
  parts <- sql_operands(list(a, b), scope)
  if (is_constant_term(b, scope) && isTRUE(preview_value(b, scope) == 2)) {
    return(sql_product(parts[c(1L, 1L)]))
  }
  special <- c(
    sprintf("%s = 1 OR %s = 0", parts[1L], parts[2L]),
    sprintf("%s < 0 AND %s <> %s", parts[1L], parts[2L], sql_floor(engine, parts[2L])),
    sprintf("%s = 0 AND %s < 0", parts[1L], parts[2L])
  )
  sql_case(special, sql_double(engine, c(1, NA, Inf)), sprintf("power(%s)", toString(parts)))
}

# Some engines' floor() gives an integer, which cannot hold a large double.
sql_floor <- function(engine, x) {
  small <- sprintf("abs(%s) < %s", x, sql_double(engine, 2^52))
  sql_case(small, sql_cast(engine, sprintf("floor(%s)", x)), x)
}

translate_elementary <- function(name, scope, x) {
  engine <- scope$engine
  x <- sql_number(x, scope)
  sql <- sprintf("%s(%s)", name, x)
  switch(name,
    floor = sql_floor(engine, x),
    sqrt = sql_case(paste(x, ">= 0"), sql),
    exp = sql_case(paste(x, c("< -745", "> 709.78")), sql_double(engine, c(0, Inf)), sql),
    sin = , cos = , tan = sql_case(sprintf("abs(%s) < %s", x, sql_double(engine, Inf)), sql),
    sql
  )
}

translate_logarithm <- function(name, scope, x, base = NULL) {
  engine <- scope$engine
  value <- sql_number(x, scope)
  sql <- sprintf(engine$log, value)
  if (!is.null(base)) {
    if (!is_constant_term(base, scope) || !constant_value(base, scope) %in% c(2, 10)) {
      return(sql_value(bquote(log(.(x)) / log(.(base))), scope))
    }
    # In these two bases R's logarithm of a whole power is whole.
    base <- constant_value(base, scope)
    sql <- paste(sql, "/", sql_double(engine, log(base)))
    whole <- sql_floor(engine, paste(sql, "+ 0.5"))
    is_power <- sprintf("power(%s, %s) = %s", sql_double(engine, base), whole, value)
    sql <- sql_case(is_power, whole, sql)
  }
  sql_case(paste(value, c("> 0", "= 0")), c(sql, sql_double(engine, -Inf)))
}

# As ?round says, R takes the nearer of the two candidates, and the even one if they are equally
# near. It leaves a number alone if that would keep over 15 digits.
translate_rounding <- function(name, scope, x, digits = 0) {
  engine <- scope$engine
  digits <- constant_value(digits, scope)
  if (!digits %in% -15:15) stop("`digits` must be a whole number from -15 to 15")
  if (inherits(preview_value(x, scope), "POSIXt")) stop("`round()` is for numbers, not times")
  x <- sql_number(x, scope)
  size <- sprintf("abs(%s)", x)
  scale <- sql_double(engine, 10^digits)
  whole <- sql_cast(engine, sprintf("floor(%s * %s)", size, scale))
  down <- paste(whole, "/", scale)
  up <- sprintf("(%s + 1) / %s", whole, scale)
  lead <- sprintf("(%s - %s) - (%s - %s)", up, size, size, down)
  take_down <- sprintf("%1$s > 0 OR (%1$s = 0 AND %2$s = 2 * floor(%2$s / 2))", lead, whole)
  rounded <- paste(sql_case(paste(x, "< 0"), "-1", "1"), "*", sql_case(take_down, down, up))
  limit <- if (digits == 0) 2^52 else 2^ceiling((15 - digits) * log2(10) - 0.5)
  sql_case(paste(size, "<", sql_double(engine, limit)), rounded, x)
}

translate_extreme <- function(name, scope, ..., na.rm = FALSE) { # nolint: object_name_linter.
  parts <- sql_operands(list(...), scope)
  skipped <- if (constant_value(na.rm, scope)) sprintf(" OR %s IS NULL", parts) else ""
  wins <- vapply(seq_along(parts), function(i) {
    beats <- paste0("(", parts[i], if (name == "pmin") " <= " else " >= ", parts, skipped, ")")
    paste(c(paste(parts[i], "IS NOT NULL"), beats[-i]), collapse = " AND ")
  }, "")
  sql_case(wins, parts)
}

# Conditions and categories ------------------------------------------------------------------------

translate_logic <- function(name, scope, ...) {
  parts <- vapply(list(...), sql_condition, "", scope)
  switch(name, `!` = paste("NOT", parts), `&` = sql_all(parts), paste(parts, collapse = " OR "))
}

translate_comparison <- function(name, scope, a, b) {
  sides <- list(a, b)
  values <- lapply(sides, preview_value, scope)
  text <- vapply(values, holds_text, NA)
  if (sum(text) == 1L) { # beside a date or time, R reads text as one
    convert <- if (inherits(values[!text][[1L]], "Date")) as.Date else as.POSIXct
    sides[text] <- list(convert(constant_value(sides[text][[1L]], scope)))
  }
  parts <- if (all(text)) vapply(sides, sql_value, "", scope) else sql_operands(sides, scope)
  paste(parts, collapse = paste0(" ", switch(name, `==` = "=", `!=` = "<>", name), " "))
}

translate_missing <- function(name, scope, x) paste(sql_key(x, scope), "IS NULL")

translate_membership <- function(name, scope, x, table) {
  set <- constant_value(table, scope, single = FALSE)
  value <- preview_value(x, scope)
  if (!holds_text(value) && !identical(oldClass(set), oldClass(value))) {
    stop("the two sides of `%in%` must have one class")
  }
  if (anyNA(set) && is.double(value)) stop("`%in%` tells NA from NaN. Use `is.na()` for those")
  members <- toString(c(sql_constant(scope$engine, set[!is.na(set)]), "NULL")) # never empty
  x <- sql_key(x, scope)
  conditions <- c(paste(x, "IS NULL"), sprintf("%s IN (%s)", x, members))
  paste(sql_case(conditions, c(+anyNA(set), 1L), "0"), "= 1")
}

translate_choice <- function(name, scope, test, yes, no) {
  if (is_constant_term(test, scope)) stop("the test of `ifelse()` must depend on a column")
  values <- lapply(list(yes, no), preview_value, scope)
  modes <- vapply(Filter(function(value) !identical(value, NA), values), is.character, NA)
  if (any(vapply(values, is.factor, NA)) || length(unique(modes)) > 1L) {
    stop("the branches of `ifelse()` must be both numbers or both character strings")
  }
  branches <- vapply(list(yes, no), sql_key, "", scope)
  chosen <- sql_case(paste0(c("", "NOT "), sql_condition(test, scope)), branches)
  if (all(vapply(values, is.logical, NA))) paste(chosen, "<> 0") else chosen
}

# Each interval holds one of its ends, so R's cut() of the breaks themselves gives every label.
translate_intervals <- function(name, scope, x, ...) {
  given <- as.list(match.call(cut.default, scope$call))[-1L]
  given <- lapply(given[names(given) != "x"], constant_value, scope, single = FALSE)
  if (length(given$breaks) < 2L) stop("its breaks depend on all rows")
  is_dated <- is.object(preview_value(x, scope))
  right <- given$right %||% !inherits(given$breaks, c("Date", "POSIXt"))
  if (is_dated != is.object(given$breaks)) stop("its breaks must have the class of what they cut")
  ends <- sort(given$breaks, decreasing = !right)
  labels <- sql_constant(scope$engine, do.call(cut, c(list(ends), given)))
  signs <- if (right) c("<", "<=") else c(">", ">=")
  limits <- sql_constant(scope$engine, ends)
  x <- sql_operands(list(x, ends[1L]), scope)[1L]
  sql_case(paste(x, rep(signs, c(1L, length(ends))), c(limits[1L], limits)), c("NULL", labels))
}
