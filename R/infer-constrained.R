# The errors of constrained and non-crossing fits; see infer-protocol.R.

#' @export
error_methods.tauline_constrained <- function(fit) {
  c(linear_error_methods()[c("adaptive", "nid", "ker", "iid")], list(boot = refit_method()))
}

#' @export
refitter.tauline_constrained <- function(fit) {
  data <- fit_design(fit)
  solver <- if (isTRUE(fit[["noncrossing"]])) solve_noncrossing else solve_constrained
  function(multipliers = NULL, tau = fit[["tau"]]) {
    weights <- times_weights(data$weights, multipliers)
    solver(data$x, data$y, tau, weights, fit[["constraints"]])$coefficients
  }
}

#' @export
summary_facts.tauline_constrained <- function(fit) {
  facts <- NextMethod()
  joint <- if (isTRUE(fit[["noncrossing"]])) "The levels were fitted together, so as not to cross."
  facts$notes <- Map(
    c, facts$notes, binding_notes(fit[["constraints"]], coef_by_level(fit)), list(joint)
  )
  facts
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
        "The fit is at the bound of ", count, " of ", rows$n, " constraints. There the estimates ",
        "are not normal, and the standard errors are only a guide."
      )
    }
  })
}
