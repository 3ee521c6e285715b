#' Engel's household budgets
#'
#' The income and food expenditure of 235 Belgian working-class households, from which Ernst Engel
#' argued that the share spent on food falls as income rises.
#'
#' @format A data frame with 235 rows and two columns, both in Belgian francs a year: `income` and
#'   `foodexp`.
#' @source Engel (1857), as used by Koenker, R. and Bassett, G. (1982), Robust tests for
#'   heteroscedasticity based on regression quantiles, *Econometrica*, 50, 43-61. The values are
#'   those that the quantreg package distributes.
#' @examples
#' rq(foodexp ~ income, tau = c(0.1, 0.5, 0.9), data = engel)
#' @docType data
#' @keywords datasets
#' @usage engel
#' @name engel
NULL

#' Boscovich's five arcs
#'
#' Five measurements of the length of a degree of latitude, from which Roger Boscovich estimated
#' the ellipticity of the earth in the eighteenth century by least absolute deviations.
#'
#' @format A data frame with five rows, named by place, and two columns: `x`, the squared sine of
#'   the latitude, and `y`, the length of a degree less 56,700, in toises.
#' @source Boscovich's measurements, as given in Koenker, R. (2005), *Quantile Regression*,
#'   Cambridge University Press. The values are those that the quantreg package distributes.
#' @examples
#' rq(y ~ x, tau = -1, data = Bosco)
#' @docType data
#' @keywords datasets
#' @usage Bosco
#' @name Bosco
NULL
