# Errors for packages that form their own Wald intervals. Where those would not cover, as with
# middling instruments or on a mass point, or ours are withheld, they get no standard error.
# `errors` is the result of `requested_errors(joint = TRUE)`.

#' Errors about the estimates less their known bias, as our own intervals are
#' @noRd
centred <- function(errors) {
  if (is.null(errors[["bias"]])) {
    return(errors)
  }
  errors$stacked <- stacked_covariance(errors)
  errors$coefficients <- corrected_coefficients(errors)
  `[[<-`(errors, "bias", NULL)
}

#' @return Flags over the estimated coefficients: those for which a Wald interval would not cover.
#' @noRd
lacks_wald <- function(errors) {
  lacking <- is.na(errors$std_errors)
  for (k in seq_along(errors$levels)) {
    # Where ties fix the fit, a sum of coefficients can jump though none of them does.
    jumps <- errors$strict && any(vapply(errors$levels[[k]]$findings, function(finding) {
      finding$percentile && !is.null(finding$withholds)
    }, NA))
    unlike_wald <- inverted_terms(errors, k) & !isTRUE(errors$inversions[[k]]$near_wald)
    lacking[, k] <- lacking[, k] | jumps | unlike_wald
  }
  lacking[!is.na(errors$coefficients)]
}

#' @param wanted Flags over the estimated coefficients: those to warn of.
#' @return The `estimated_covariance()`, `NA` for the coefficients that lack a Wald interval.
#' @noRd
wald_covariance <- function(errors, wanted = TRUE) {
  lacking <- lacks_wald(errors)
  if (any(lacking & wanted)) warn_tauline("se", why_no_wald(errors, lacking & wanted))
  without_unknown(estimated_covariance(errors), lacking)
}

#' The same for given hypotheses, which are refused if they involve such a coefficient
#' @param x Matrix with a row for each, over all the coefficients or those that are estimated.
#' @noRd
tested_covariance <- function(errors, x) {
  estimated <- !is.na(c(errors$coefficients))
  involved <- if (is.numeric(x)) colSums(x != 0) > 0
  if (length(involved) == length(estimated)) involved <- involved[estimated]
  refused <- if (length(involved) == sum(estimated)) lacks_wald(errors) & involved
  if (any(refused)) stop_tauline("se", why_no_wald(errors, refused))
  cov <- wald_covariance(errors, FALSE)
  replace(cov, is.na(cov), 0)
}

why_no_wald <- function(errors, flags) {
  b <- errors$coefficients
  notes <- errors$notes[col(b)[!is.na(b)][flags]]
  paste(collapse = " ", c(
    paste0("No Wald interval or test for ", listed(stacked_names(b)[!is.na(b)][flags]), "."),
    utils::head(c(unlist(notes), "Its own interval does not come from a standard error."), 1L),
    "Use summary(), confint(), anova() or predict(); ?`other-packages` has more."
  ))
}
