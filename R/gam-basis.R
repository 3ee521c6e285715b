# The bases and penalties of smooth terms, which mgcv builds.

gam_basis_settings <- list(
  size = 20L, # of a basis in one variable, unless `k` is given
  # Such a default is doubled, at most twice, if the centre uses more than this share of it.
  share = 0.75, doublings = 2L,
  columns = 250L, # but time is cubic in the columns, so not if the model already has more
  setup_rows = 4000L, # from which knots are placed and a basis is centred
  nodes = c(2000L, 200L) # for each variable of a term in one or two, if it must be interpolated
)

#' Give a `gam_term()` its basis
#' @param frame The rows in use.
#' @param knots `NULL` or a list named by variable, as for `mgcv::gam()`.
#' @return The term with mgcv's `smooth`; any `shift` and `map` that follow it; its `penalties`; for
#'   a factor `by`, the `groups` that get a copy of it; if `k` may grow, its `larger` value; and the
#'   flag `ample` if that could not help.
#' @noRd
with_basis <- function(term, frame, knots) {
  values <- term_variables(term, frame)
  by <- if (!is.null(term$by)) gam_variable(term$by, frame)
  if (term$kind == "functional") {
    term$grid <- check_grid(term, values[[1L]])
    values <- list(v1 = term$grid)
  } else if (any(vapply(c(values, list(by)), is.matrix, NA))) {
    stop_term(term$label, "has a matrix. For a curve in each row, use functional(curves, grid).")
  }
  values <- setup_rows(values)
  # mgcv's way to ask for the default is k = -1.
  is_open <- !is.null(term$larger) || isTRUE((term$options[["k"]] %||% -1) == -1)
  term$options$k <- if (is_open) term$larger else term$options[["k"]]
  term$options <- basis_options(term, values, by)
  knots <- without_nulls(`names<-`(
    lapply(term$variables, function(x) knots[[frame_label(x)]]), names(values)
  ))
  term$larger <- if (is_open && all(lengths(knots) <= 2L)) larger_basis(term, values)
  if (!is.null(term$direction)) knots$v1 <- knots$v1 %||% quantile_knots(values$v1, term$options)
  centred <- term$kind != "functional" && is.null(term$direction) && !is.double(by)
  with_smooth(term, mgcv_smooth(term, values, knots, centred), values, by)
}

# What the fit needs of mgcv's `smooth`, without its matrices.
with_smooth <- function(term, smooth, values, by) {
  if (!is.null(term$direction)) {
    # A sum of B-splines is monotone if its coefficients are, so their steps are the parameters.
    term$map <- term$direction * lower.tri(diag(ncol(smooth$X)))[, -ncol(smooth$X)]
    term$shift <- colMeans(smooth$X %*% term$map)
    smooth$S <- lapply(smooth$S, congruent, side = t(term$map))
  }
  term$size <- ncol(term$map %||% smooth$X)
  term$ample <- length(values) == 1L && term$size + 1L >= length(unique(values$v1))
  term$penalties <- term_penalties(smooth, term$size)
  term$groups <- if (is.factor(by)) levels(by)[if (is.ordered(by)) -1L else TRUE]
  smooth[c("X", "S")] <- list(NULL, list())
  if (!is.null(smooth$form)) environment(smooth$form) <- baseenv()
  c(term, list(smooth = smooth))
}

mgcv_smooth <- function(term, values, knots, centred) {
  refuse <- function(condition) {
    said <- sub("[.[:space:]]*$", "", conditionMessage(condition))
    j <- match(sub(" .*", "", said), names(values))
    if (!is.na(j)) said <- paste(listed(frame_label(term$variables[[j]])), substring(said, 4L))
    stop_term(term$label, "has no basis: ", said, ". Change `k` or `bs`, or make it a linear term.")
  }
  tryCatch(error = refuse, {
    spec <- do.call(mgcv_maker(term$kind), c(lapply(names(values), as.name), term$options))
    smooth <- mgcv::smoothCon(spec, list2DF(values), if (length(knots) > 0L) knots, centred)
    smooth <- smooth[[1L]]
    # t2() predicts in a basis of its own, which is the one that is fitted here.
    if (!is.null(smooth[["Xp"]])) smooth[c("X", "S")] <- smooth[c("Xp", "Sp")]
    smooth[c("Xp", "Sp")] <- NULL
    smooth
  })
}

# An even sample of the sorted rows, with each variable's ends, and all its values if they are few.
setup_rows <- function(values) {
  n <- length(values[[1L]])
  most <- gam_basis_settings$setup_rows
  if (n <= most) {
    return(values)
  }
  needed <- lapply(values, function(x) {
    few <- few_values(x, if (is.factor(x)) Inf else most / 10)
    if (is.null(few)) c(which.min(x), which.max(x)) else match(few, x)
  })
  even <- order(values[[1L]])[seq.int(1, n, length.out = most)]
  lapply(values, `[`, unique(c(even, unlist(needed))))
}

#' @return The sorted distinct values, or `NULL` if they are more than `most`.
#' @noRd
few_values <- function(x, most) {
  if (length(unique(x[seq_len(min(length(x), 2 * most))])) <= most) {
    distinct <- unique(x)
    if (length(distinct) <= most) sort(distinct)
  }
}

basis_options <- function(term, values, by) {
  options <- term$options
  is_curve <- length(values) == 1L && term$kind %in% c("s", "functional")
  if (!any(options[["bs"]] %in% c("re", "fs", "sz", "mrf")) && any(vapply(values, is.factor, NA))) {
    stop_term(
      term$label, "has a factor or text, not numbers. Use it as a linear term, as `by`, or with ",
      "`bs = \"re\"`."
    )
  }
  if (!is.null(term$direction)) {
    options$bs <- options[["bs"]] %||% "bs"
    if (!all(is_curve, !is.double(by), options$bs %in% c("bs", "ps"))) {
      stop_term(
        term$label, "can be monotone only in one variable, with `bs` \"bs\" or \"ps\" and no ",
        "numeric `by`."
      )
    }
  }
  if (!is_curve || isTRUE(options[["bs"]] %in% c("re", "mrf"))) {
    return(options)
  }
  curve_options(term, options, length(unique(values[[1L]])))
}

# A curve's default is a cubic spline with knots at quantiles, which costs nothing to set up.
curve_options <- function(term, options, distinct) {
  options$bs <- options[["bs"]] %||% if (is.null(options[["m"]])) "cr" else "tp"
  least <- if (identical(options$bs, "cr")) 3L else 4L
  if (!is.null(options[["k"]])) check_count(options$k, least, name = "k")
  if (distinct < (options[["k"]] %||% least)) {
    stop_term(
      term$label, "needs ", options[["k"]] %||% least, " distinct values, but has ", distinct, ". ",
      if (distinct >= least) paste0("Use `k = ", distinct, "`, or make") else "Make",
      " it a linear term or a factor."
    )
  }
  adaptive <- identical(options$bs, "ad") # mgcv's own default is larger
  if (!adaptive) options$k <- options[["k"]] %||% min(gam_basis_settings$size, distinct)
  options
}

#' @return The `k` that about doubles the basis of a curve, a tensor product or a thin-plate
#'   surface; or `NULL` for other terms, or if the variables have no more values.
#' @noRd
larger_basis <- function(term, values) {
  k <- term$options[["k"]]
  bs <- term$options[["bs"]] %||% "tp"
  is_spline <- all(bs %in% c("cr", "cs", "cc", "ps", "cp", "bs", "tp", "ts"))
  if (!is_spline || length(values) > 2L || !is.null(term$options[["d"]])) {
    return(NULL)
  }
  if (term$kind %in% c("s", "functional")) {
    k <- k %||% 30L
    larger <- min(2L * k, length(unique(complex(0L, values$v1, values$v2 %||% 0))))
  } else {
    k <- k %||% 5L
    larger <- pmin(round(k * 2^(1 / length(values))), lengths(lapply(unname(values), unique)))
  }
  if (any(larger > k)) larger
}

quantile_knots <- function(x, options) {
  if (options$bs == "bs") {
    degree <- (options[["m"]] %||% 3L)[1L]
    inner <- sample_quantile(unique(x), seq(0, 1, length.out = options$k - degree + 1L))
    steps <- diff(inner)[c(1L, length(inner) - 1L)]
    unname(c(min(x) - steps[1L] * degree:1, inner, max(x) + steps[2L] * 1:degree))
  }
}

#' @return A list of penalties, each a `matrix` and its `rank` (0 if it overlaps another). The last
#'   may be flagged `null`: it holds what the others leave free, such as a straight line.
#' @noRd
term_penalties <- function(smooth, size) {
  if (length(smooth$S) == 0L) {
    return(list())
  }
  matrices <- lapply(smooth$S, function(s) symmetric_part(s) / max(abs(s)))
  ranks <- pmin(smooth$rank, size)
  free <- if (length(matrices) == 1L) size - ranks
  parts <- if (!isTRUE(free == 0L)) eigen(Reduce(`+`, matrices), symmetric = TRUE)
  free <- free %||% sum(parts$values < 1e-11 * parts$values[1L])
  if (sum(ranks) + free != size) ranks <- integer(length(matrices))
  penalties <- Map(list, matrix = matrices, rank = as.integer(ranks), null = FALSE)
  if (free == 0L) {
    return(penalties)
  }
  null <- tcrossprod(parts$vectors[, size + 1L - seq_len(free), drop = FALSE])
  c(penalties, list(list(matrix = null, rank = as.integer(free), null = TRUE)))
}

check_grid <- function(term, curves) {
  if (!is.matrix(curves)) stop_term(term$label, "needs a matrix with a curve in each row.")
  grid <- term$grid %||% seq(0, 1, length.out = ncol(curves))
  points <- if (is.atomic(grid) && !is.character(grid) && !is.factor(grid)) as_numbers(grid)
  if (length(points) != ncol(curves) || !all(is.finite(points)) || anyDuplicated(points) > 0L) {
    stop_argument(grid, "grid", paste(
      ncol(curves), "distinct numbers, one for each column of", listed(term$label)
    ))
  }
  points
}

# The trapezoid rule, for points in any order.
quadrature_weights <- function(grid) {
  gaps <- diff(sort(grid))
  ((c(0, gaps) + c(gaps, 0)) / 2)[rank(grid)]
}
