#' Linear constraints and quantiles that do not cross
#'
#' Two arguments of [rq()] restrict the coefficients. `R` and `r` impose \eqn{R b \ge r} at every
#' level. `noncrossing = TRUE` fits all the levels together: it minimises their summed loss among
#' the fits whose quantiles are in order at every row of the data (Bondell, Reich and Wang 2010).
#' They are then also in order anywhere between those rows, but may cross beyond them. The two
#' can be combined.
#'
#' `R` has a row for each constraint and a column for each coefficient. If it has column names, it
#' needs only the columns that it uses. `r` has one bound, or one for each row of `R`. Write an
#' equation as two opposite inequalities. Constraints that cannot all hold are an error.
#'
#' `summary()` reports the constrained fit itself. Its default errors do not count on any
#' constraint to reduce the variance, so they are cautious where one binds, and it says so;
#' `se = "boot"` refits under the constraints.
#'
#' @name rq_constraints
#' @seealso [rq.fit.fnc()] for matrices, and [rearrange()] for sorting fitted quantiles.
#' @examples
#' rq(stack.loss ~ ., data = stackloss, R = cbind(Acid.Conc. = 1), r = 0)
#'
#' fit <- rq(stack.loss ~ ., tau = 1:4 / 5, data = stackloss, noncrossing = TRUE)
#' all(diff(t(fitted(fit))) > -1e-10)
NULL

fit_constrained <- function(spec, ..., R = NULL, r = NULL, noncrossing = FALSE, control = list()) {
  options <- given_options(...)
  refuse_unsupported(ci = options$ci, rhs = options$rhs)
  ignore_control(control)
  tau <- spec$tau
  design <- frame_design(spec$frame, spec$call, spec$contrasts)
  constraints <- requested_constraints(spec, R, r, design$names)
  solver <- if (noncrossing) solve_noncrossing else solve_constrained
  solved_fit(
    design, solver(design$x, design$y, tau, design$weights, constraints), tau,
    c("tauline_constrained", rq_classes(tau)),
    method = if (is.null(constraints)) "br" else "fnc", constraints = constraints,
    noncrossing = if (noncrossing) TRUE
  )
}

requested_constraints <- function(spec, R, r, names) {
  if (spec$method %in% c("fnc", "sfnc") || asks_constraints(R = R, r = r)) {
    check_constraints(R, r, length(names), names)
  }
}

#' @export
declared_traits.tauline_constrained <- function(fit) {
  sandwiches <- linear_error_methods()[c("nid", "ker", "iid")]
  new_traits(
    c(adaptive = constrained_errors, sandwiches, boot = refit_errors),
    refit = constrained_refit, notes = constrained_notes, pseudo_r2 = pseudo_r2
  )
}

# True constraints can only bring the fit nearer the truth, so it gets the errors of the free one.
constrained_errors <- function(fit, dependence, hs = TRUE) {
  linear_sandwich(fit, dependence, adaptive_label, function(design, level, k) {
    level <- solved_level(design, level$residuals, level$response, level$tau)
    check_influence(design, level, dependence, hs)
  })
}

constrained_refit <- function(fit) {
  used <- fit_design(fit)
  solver <- if (isTRUE(fit[["noncrossing"]])) solve_noncrossing else solve_constrained
  function(multipliers = NULL, tau = fit[["tau"]]) {
    weights <- times_weights(used$weights, multipliers)
    solver(used$x, used$y, tau, weights, fit[["constraints"]])$coefficients
  }
}

constrained_notes <- function(fit) {
  joint <- if (isTRUE(fit[["noncrossing"]])) "The levels were fitted together, so as not to cross."
  Map(c, linear_notes(fit), binding_notes(fit[["constraints"]], coef_by_level(fit)), list(joint))
}

#' @param coefficients Matrix with a column for each note.
#' @noRd
binding_notes <- function(constraints, coefficients) {
  if (is.null(constraints)) {
    return(list(NULL))
  }
  rows <- constraints$rows
  slack <- sparse_product(rows, coefficients) - constraints$bounds
  rows$value <- abs(rows$value)
  size <- sparse_product(rows, abs(coefficients) + 1e-3 * mean(abs(coefficients), na.rm = TRUE))
  lapply(colSums(slack <= 1e-9 * size), function(count) {
    if (count > 0L) {
      paste0(
        "The fit is at the bound of ", count, " of ", rows$n, " constraints. Its errors are those ",
        "of the fit without them, and its intervals assume that they are true."
      )
    }
  })
}
