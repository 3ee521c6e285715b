#' Quantile curves in ggplot2
#'
#' A layer like `ggplot2::geom_quantile()` that fits with [rq()], so it needs no other package, and
#' that can add confidence bands. It fits each group and panel apart, and honours the aesthetic
#' `weight`.
#'
#' @param mapping,data,position,na.rm,show.legend,inherit.aes As for any ggplot2 layer.
#' @param ... Fixed aesthetics, such as `colour` or `linewidth`.
#' @param tau,quantiles Numeric vector of levels; the second name is `geom_quantile()`'s.
#' @param formula A formula in `x` and `y`, such as `y ~ splines::ns(x, 4)`.
#' @param se Flag: draw pointwise confidence bands?
#' @param level Number: their coverage.
#' @param n Whole number: the points on each curve.
#' @param method.args Named list of further arguments to [rq()], such as `noncrossing = TRUE`.
#' @return A ggplot2 layer. For `ggplot2::after_stat()` it computes `quantile`, the level as a
#'   number, and `tau`, the level as an ordered factor.
#' @examples
#' if (requireNamespace("ggplot2", quietly = TRUE)) {
#'   library(ggplot2)
#'   ggplot(engel, aes(income, foodexp)) +
#'     geom_point() +
#'     geom_rq(aes(colour = after_stat(tau)), tau = c(0.1, 0.5, 0.9), se = TRUE)
#' }
#' @export
geom_rq <- function(mapping = NULL, data = NULL, ..., tau = quantiles, formula = y ~ x, se = FALSE,
                    level = 0.95, n = 101, method.args = list(), quantiles = c(0.25, 0.5, 0.75),
                    position = "identity", na.rm = FALSE, show.legend = NA, inherit.aes = TRUE) {
  need_package("ggplot2", "`geom_rq()`")
  if (!inherits(formula, "formula") || !identical(formula[[2L]], quote(y))) {
    stop_argument(formula, "formula", "a formula with `y` alone on its left, such as y ~ x")
  }
  if (!is.list(method.args)) stop_argument(method.args, "method.args", "a named list")
  model <- list(
    formula = formula, tau = fit_levels(tau), points = check_count(n, 2L), arguments = method.args,
    errors = if (check_flag(se)) list(level = check_number(level, 0, 1, open = TRUE))
  )
  stat <- ggplot2::ggproto(
    "StatRq", ggplot2::Stat,
    required_aes = c("x", "y"), optional_aes = "weight", dropped_aes = "weight",
    compute_group = function(data, scales) group_curves(data, model)
  )
  ggplot2::layer(
    stat = stat, geom = ggplot2::GeomSmooth, mapping = mapping, data = data, position = position,
    show.legend = show.legend, inherit.aes = inherit.aes,
    params = list(na.rm = na.rm, se = as.logical(se), orientation = "x", ...)
  )
}

#' @param data Data frame of one group's `x`, `y` and perhaps `weight`.
#' @param model List of the layer's settings.
#' @return A data frame with the points of each curve.
#' @noRd
group_curves <- function(data, model) {
  data$x <- as.double(data$x)
  if (length(unique(data$x)) < 2L) {
    return(data.frame())
  }
  arguments <- list(model$formula, tau = model$tau, data = data, weights = data$weight)
  fit <- do.call(rq, c(arguments, model$arguments))
  x <- seq(min(data$x), max(data$x), length.out = model$points)
  curves <- predicted_curves(fit, data.frame(x), model$errors)
  series <- level_series(curves$tau)
  points <- data.frame(
    x,
    y = curves$fit, quantile = curves$tau, tau = series,
    group = paste(data$group[1L], as.integer(series))
  )
  if (!is.null(model$errors)) points[c("ymin", "ymax")] <- curves[c("lower", "higher")]
  points
}
