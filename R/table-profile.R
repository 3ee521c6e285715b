# The first pass over a table: how many rows are complete, and which levels they have.

profile_table <- function(model, batches = factor_batches(model)) {
  tagged <- 0
  totals <- NULL
  model$cells <- 1
  for (batch in batches) {
    groups <- profile_pass(model, batch)
    if (is.null(groups)) {
      return(profile_table(model, as.list(factor_variables(model))))
    }
    seen <- profile_totals(model, groups)
    if (!identical(seen$checksum, (totals %||% seen)$checksum)) stop_table_changed()
    totals <- seen
    groups <- groups[groups$status != 2, ]
    for (name in batch) {
      variable <- profile_levels(model$variables[[name]], groups[[name]], groups, model$scope)
      if (anyNA(variable$codes)) { # as from factor(x, levels = ), which makes other values missing
        model$variables[[name]]$excluded <- variable$values[is.na(variable$codes)]
        return(profile_table(model, batches))
      }
      model$variables[[name]] <- variable
      tags <- (seq_along(variable$levels) - 1) %% code_modulus
      tagged <- tagged + sum(variable$checksums * tags)
    }
    model$cells <- model$cells * sum(groups$status == 0)
  }
  inspect_categories(model, totals$n)
  totals$checksum <- totals$checksum + tagged
  c(model, totals)
}

# The rules look only at whether there are about as many levels as rows, so a few rows will do.
inspect_categories <- function(model, n) {
  for (variable in model$variables[variables_of(model, "predictor", "category")]) {
    rows <- rep_len(seq_along(variable$levels), min(n, 10 * most_table_columns))
    inspect_levels(variable$levels[rows], variable$label, variable$is_text)
  }
}

# Factors share a pass while their combinations, to judge by the first rows, are few.
factor_batches <- function(model) {
  batches <- list(character())
  combinations <- 1
  for (name in factor_variables(model)) {
    count <- max(length(unique(model$variables[[name]]$preview)), 2)
    if (combinations * count > 1e5) {
      batches <- c(list(character()), batches)
      combinations <- 1
    }
    batches[[1L]] <- c(batches[[1L]], name)
    combinations <- combinations * count
  }
  batches
}

most_profile_groups <- 3e5

#' @return A data frame with a row for each combination of the `batch` and `status`: 0 for rows
#'   that are used, 1 for those of weight zero, 2 for those with a missing value, and -j for
#'   those whose jth number is infinite. `NULL` if the combinations are too many.
#' @noRd
profile_pass <- function(model, batch) {
  engine <- model$engine
  weight <- variables_of(model, "weights")
  largest <- sql_double(engine, .Machine$double.xmax)
  finite <- sprintf("(%1$s BETWEEN -%2$s AND %2$s)", names(model$sizes), largest)
  # The sum settles most rows with one comparison; statistics on the columns may settle them all.
  fine <- sprintf("(abs%s <= %s OR %s)", sql_sum(names(model$sizes)), largest, sql_all(finite))
  usable <- sql_case(sprintf("%s > 0", c(weight, "1")[1L]), 0L, 1L)
  status <- sql_case(
    c(sql_all(c(fine, sql_complete(model, names(model$sizes)))), sql_complete(model)),
    c(usable, sql_case(paste("NOT", finite), -seq_along(finite))), 2L
  )
  checks <- model$scope$checks$conditions
  failed <- if (length(checks) > 0L) c(failed = sql_case(checks, seq_along(checks), 0L))
  hash <- sql_case("status = 0", sql_hash(engine, model$sizes, model$mixed), 0L)
  sums <- c(
    n = "COUNT(*)", checksum = sprintf("SUM(%s) + COUNT(*)", hash),
    weight = sprintf("SUM(%s)", weight), lightest = sprintf("MIN(%s)", weight),
    failed = sprintf("MAX(%s)", names(failed))
  )
  from <- sql_layer(engine, sql_variables(model, failed), c(status = status))
  query <- sql_group(from, sql_columns(c("status", batch)), sums)
  groups <- engine_scan(engine, sql_limit(query, most_profile_groups), "counting rows and levels")
  if (nrow(groups) == most_profile_groups) {
    return(if (length(batch) == 1L) stop_too_many_levels(model$variables[[batch]]$label))
  }
  numeric <- c("status", names(sums))
  groups[numeric] <- as_doubles(groups[numeric])
  if (any(groups$failed > 0)) {
    stop_tauline("term", "In some rows ", names(checks)[max(groups$failed)], ".")
  }
  groups
}

profile_totals <- function(model, groups) {
  used <- groups[groups$status == 0, ]
  complete <- groups[groups$status != 2, ]
  if (any(groups$status < 0)) {
    infinite <- names(model$sizes)[-max(groups$status[groups$status < 0])]
    stop_tauline(
      "not_finite", listed(model$variables[[infinite]]$label), " must be finite, but in some rows ",
      "it is infinite. Recode these values, or leave their rows out with `subset` or ",
      "`dplyr::filter()`."
    )
  }
  if (any(complete$lightest < 0)) {
    stop_tauline(
      "weights", "`weights` must not be negative, but the least is ", min(complete$lightest),
      ". Use 0 to leave a row out."
    )
  }
  if (nrow(used) == 0L) stop_no_table_rows()
  list(
    n = sum(used$n), weight = sum(used[["weight"]] %||% used$n), checksum = sum(used$checksum),
    dropped = sum(groups$n[groups$status == 2])
  )
}

#' @param found Vector: the variable's value in each of the `groups`.
#' @return The variable with its `values`, `codes` and `levels`, and for each level the `counts`
#'   and `checksums` of its rows.
#' @noRd
profile_levels <- function(variable, found, groups, scope) {
  if (variable$kind == "logical") {
    variable[c("values", "codes", "levels")] <- list(0:1, 0:1, c(FALSE, TRUE))
  } else {
    variable$values <- unique(found)
    if (length(variable$values) > most_table_columns) stop_too_many_levels(variable$label)
    made <- category_levels(variable, variable$values, scope)
    variable[names(made)] <- made
  }
  codes <- variable$codes[match(found, variable$values)]
  total <- function(x) totals_by(x * (groups$status == 0), codes + 1L, length(variable$levels))
  variable[c("counts", "checksums")] <- list(total(groups$n), total(groups$checksum))
  variable
}

#' @param groups Vector of whole numbers from 1 to `count`.
#' @return The sum of `x` in each group.
#' @noRd
totals_by <- function(x, groups, count) {
  as.vector(tapply(x, factor(groups, seq_len(count)), sum, default = 0))
}

stop_too_many_levels <- function(label) {
  stop_tauline(
    "size", listed(label), " has more than ", most_table_columns, " different values, the most ",
    "that a fit on a table takes. If it is an identifier, leave it out, as in `y ~ . - ", label,
    "`; if it holds numbers as text, convert it with `dplyr::mutate()`."
  )
}
