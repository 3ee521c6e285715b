#' Quantile differences in differences
#'
#' The effect on the treated of a treatment that one of two groups gets in the second of two
#' periods. At each level it is that group's quantile afterwards, less the counterfactual one that
#' it would have had untreated.
#'
#' `method = "changes"` is changes-in-changes (Athey and Imbens 2006): a treated value would have
#' changed as the *same value* did among the controls. The counterfactual is the same on any scale
#' of the response. A level is `NA` if the treated group's earlier quantile lies outside the
#' controls' earlier range. `method = "quantiles"` takes the change at the *same level* among the
#' controls, so it depends on the scale.
#'
#' Where many earlier controls are tied at the treated group's quantile, changes-in-changes
#' identifies only bounds. The estimate then supposes that both groups are spread alike within the
#' tie, as in Athey and Imbens's discrete model. The interval does not, and spans the bounds.
#'
#' The rows may be two separate samples, or a panel with a row for each unit and period. For a
#' panel, give the units as `cluster`. If whole regions were treated and there are several of
#' each kind, give those.
#'
#' @inheritSection marginal_quantiles Standard errors
#' @inheritParams rq_treatment
#' @param formula `response ~ group`. The group has two values of any type. The second, in the
#'   order of `factor()`, marks the treated group in both periods.
#' @param period One-sided formula of a variable with two values: numbers, dates, flags, or a factor
#'   whose levels are in order of time.
#' @param method String: `"changes"` or `"quantiles"`.
#' @return An estimate with one term, named after the group, with the methods of [rq_treatment()].
#'   `quantiles` holds the counterfactual and observed quantiles. For `"changes"`, `bounds` holds
#'   the least and greatest effect that ties allow.
#' @references Athey, S. and Imbens, G. W. (2006). Identification and inference in nonlinear
#'   difference-in-differences models. *Econometrica*, 74, 431-497.
#' @examples
#' chicks <- subset(ChickWeight, Diet %in% c(1, 3) & Time %in% c(4, 18))
#' summary(rq_did(weight ~ Diet, c(0.3, 0.5), chicks, period = ~Time, cluster = ~Chick))
#' @export
rq_did <- function(formula, tau = 0.5, data, subset, weights, na.action, period = NULL,
                   method = c("changes", "quantiles"), ..., cluster = NULL, lag = NULL,
                   counts = FALSE) {
  refuse_dots(...)
  tau <- open_levels(tau)
  method <- check_choice(method, c("changes", "quantiles"))
  formula <- as_formula(formula, parent.frame())
  splits <- list(
    group = lone_variable(formula, "formula", "y ~ group", 2L),
    period = lone_variable(period, "period", "~ after")
  )
  data <- if (!missing(data)) data
  design <- split_design(match.call(), parent.frame(), formula, data, 1, splits, list(period))
  group <- design$splits$group
  periods <- check_period_order(design$splits$period)
  new_marginal(
    design, tau, "tauline_did", did_model, matrix(c(-1, 1), 1L, dimnames = list(group$label, NULL)),
    c("counterfactual", "observed"), lag, counts,
    formula = formula, splits = design$splits, method = method,
    heading = paste0(
      if (method == "changes") "Changes in changes" else "Differences in differences",
      ": the effect where ", split_labels(group)[2L], ", from ", periods[1L], " to ",
      periods[2L], "."
    )
  )
}

# The alphabet puts "post" before "pre", and "after" before "before".
check_period_order <- function(period) {
  is_words <- is.character(period$second) && !all(grepl("^[0-9]{4}", period$labels))
  if (is_words || grepl("^(post|after)", period$labels[1L], ignore.case = TRUE)) {
    stop_tauline(
      "data", "The period ", listed(period$label), " has the values ", listed(period$labels, "\""),
      ", which may not be in order of time. Make it a factor with the earlier level first."
    )
  }
  split_labels(period)
}

#' @export
declared_traits.tauline_did <- function(fit) marginal_traits(did_model)

# The four cells are the controls before and after, and then the treated before and after.
did_model <- function(fit, rows) {
  cell <- 1L + in_second(fit, rows, "period") + 2L * in_second(fit, rows, "group")
  labels <- lapply(fit$splits, split_labels)
  names <- paste(rep(labels$group, each = 2L), "and", labels$period)
  empty <- setdiff(1:4, cell)
  if (length(empty) > 0L) {
    stop_tauline(
      "data", "No row has ", names[empty[1L]], ". Both groups must be seen in both periods, so ",
      "mark the treated group before its treatment too."
    )
  }
  laws <- lapply(1:4, function(j) sample_law(subpopulation(rows, cell == j)))
  if (fit$method == "changes") {
    return(changes_model(laws, names, fit[["tau"]]))
  }
  model <- separate_laws(laws, list(tau = fit[["tau"]], laws = names), list)
  cells <- model$quantiles
  model$quantiles <- function(k, shifts) rbind(c(-1, 1, 1, 0), c(0, 0, 0, 1)) %*% cells(k, shifts)
  model
}

changes_model <- function(laws, names, tau) {
  # Where the treated group's earlier quantile ranks among the earlier controls.
  rank <- function(levels, ties = tie_position(laws[[3L]], levels)) {
    law_share(laws[[1L]], law_quantile(laws[[3L]], levels), ties)
  }
  quantiles <- function(k, shifts) {
    levels <- tau[k] - shifts[3L, ]
    # An error starts from the end of the tie that lies its way, so that intervals span the bounds.
    ties <- ifelse(shifts[1L, ] == 0, tie_position(laws[[3L]], levels), shifts[1L, ] > 0)
    rbind(
      law_quantile(laws[[2L]], rank(levels, ties) + shifts[1L, ] - shifts[2L, ]),
      law_quantile(laws[[4L]], tau[k] - shifts[4L, ])
    )
  }
  earlier <- law_quantile(laws[[3L]], tau)
  range <- range(laws[[1L]]$values)
  outside <- earlier < range[1L] | earlier > range[2L]
  parts <- function(k) {
    parts <- Map(law_part, laws, c(rank(tau[k]), rank(tau[k]), tau[k], tau[k]), names)
    if (outside[k]) parts[[1L]]$findings <- parts[[2L]]$findings <- NULL
    parts
  }
  describe <- function() {
    ends <- lapply(1:0, function(ties) rank(tau, ties))
    bounds <- do.call(rbind, lapply(ends, function(level) {
      replace(law_quantile(laws[[4L]], tau) - law_quantile(laws[[2L]], level), outside, NA)
    }))
    tied <- (ends[[1L]] - ends[[2L]]) * laws[[1L]]$size
    is_wide <- bounds[1L, ] < bounds[2L, ] & tied >= least_ties
    notes <- lapply(seq_along(tau), function(k) {
      if (outside[k]) {
        sprintf(paste(
          "Not identified: the treated group's earlier quantile lies outside the range of the",
          "earlier controls, %.4g to %.4g."
        ), range[1L], range[2L])
      } else if (is_wide[k]) {
        sprintf("Ties only bound the effect, from %.4g to %.4g.", bounds[1L, k], bounds[2L, k])
      }
    })
    list(bounds = by_level(bounds, c("lower", "upper"), level_labels(tau)), level_notes = notes)
  }
  list(
    quantiles = quantiles, parts = parts, count = 4L, missing = rbind(outside, FALSE),
    describe = describe
  )
}
