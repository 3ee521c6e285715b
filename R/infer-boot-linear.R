# Bootstraps of linear quantile regressions, which run in C. A `problem` is a list of `x` (a matrix
# of full rank), `y`, `weights` (`NULL` or positive), the rising levels `tau`, and `coef` (p x m).

#' The error method "boot"; see `?boot.rq` for the options
#' @noRd
boot_errors <- function(fit, dependence, R = 200, bsmethod = NULL, mofn = NULL, U = NULL) {
  if (!is.null(dependence$lag)) {
    if (!is.null(U)) refuse_dependence(dependence, "U", "lag")
    return(refit_errors(fit, dependence, R, bsmethod %||% "wxy", mofn))
  }
  problem <- linear_problem(fit)
  found <- boot_draws(problem, dependence, check_count(R, 2L), bsmethod, mofn, U)
  columns <- lapply(seq_along(problem$tau), level_span, ncol(problem$x))
  list(
    label = found$label, draws = found$draws,
    extras = lapply(columns, function(j) list(B = found$B[, j, drop = FALSE], U = found$U)),
    findings = lapply(columns, function(j) lost_draws_finding(found$draws[, j, drop = FALSE]))
  )
}

lost_draws_finding <- function(draws) {
  lost <- sum(!complete.cases(draws))
  if (lost > 0L) {
    new_finding(paste(
      lost, "of the", nrow(draws), "draws left a coefficient undetermined, and do not count",
      "towards its error. With rare categories, bsmethod = \"wxy\" loses none."
    ))
  }
}

#' Replicates of a linear quantile regression, the same draws serving all its levels
#' @param bsmethod `NULL` for the usual method, or a name in `boot_methods`.
#' @param U As for `settle_draws()`.
#' @param population `NULL`, or for "BLB" the number of rows that these stand for.
#' @return The list of `boot_result()`, whose `draws` are R x p m, and `B` and `U` of `boot.rq()`.
#' @noRd
boot_draws <- function(problem, dependence, R, bsmethod, mofn, U, population = NULL) {
  clusters <- dependence$clusters
  bsmethod <- choose_boot_method(bsmethod, clusters, population)
  if (length(clusters) > 1L && !is.null(U)) {
    stop_tauline("argument", "`U` cannot be used with two-way clusters. Call `set.seed()` instead.")
  }
  n <- nrow(problem$x)
  if (!is.null(population)) problem$spread <- rep(sqrt(n / population), n)
  # Repeated rows share their cluster, so with clusters a count is just a weight.
  if (dependence$counts && is.null(clusters)) problem <- counted_problem(problem, bsmethod)
  if (!is.null(problem$spread) && is.null(population)) bsmethod <- "wxy"
  found <- over_dependence(dependence, length(problem$tau), function(cluster) {
    boot_one_way(problem, new_scheme(bsmethod, nrow(problem$x), R, mofn, cluster), U)
  })
  found$B <- found$B %||% found$draws
  found
}

choose_boot_method <- function(bsmethod, cluster, population) {
  bsmethod <- check_choice(
    bsmethod %||% if (is.null(cluster)) "xy" else "cluster", names(boot_methods), "bsmethod"
  )
  if ((bsmethod == "BLB") == is.null(population)) {
    stop_tauline("argument", "`bsmethod = \"BLB\"` and `blbn` go together, in `boot.rq()`.")
  }
  if (is.null(cluster) || bsmethod %in% reweighting_methods) {
    return(bsmethod)
  }
  if (bsmethod %in% c("mcmb", "BLB")) {
    stop_tauline("cluster", "`bsmethod = \"", bsmethod, "\"` takes no `cluster`. Use \"wxy\".")
  }
  "cluster"
}

# Counts that sum to more than this, and to many times the rows, are not expanded into rows.
largest_repeated_rows <- 1e6

# Where the rows are too many to repeat, a row's multiplier gets the variance of the mean of theirs.
counted_problem <- function(problem, bsmethod) {
  counts <- problem$weights
  if (sum(counts) > max(largest_repeated_rows, 4 * length(counts)) &&
    bsmethod %in% setdiff(reweighting_methods, "jack")) {
    return(c(problem, list(spread = 1 / sqrt(counts))))
  }
  repeat_rows(problem)
}

repeat_rows <- function(problem) {
  counts <- problem$weights
  if (sum(counts) * ncol(problem$x) > 2^28) {
    stop_tauline(
      "memory", "This method would repeat the rows, ", format(sum(counts), big.mark = ","),
      " in all. Use the default errors, or `se = \"boot\"` with `bsmethod = \"wxy\"`."
    )
  }
  problem$weights <- NULL
  problem_rows(problem, rep.int(seq_along(counts), counts))
}

problem_rows <- function(problem, rows) {
  problem$x <- problem$x[rows, , drop = FALSE]
  problem$y <- problem$y[rows]
  problem$weights <- problem$weights[rows]
  problem
}

boot_one_way <- function(problem, scheme, U) {
  if (scheme$method == "mcmb") {
    if (!is.null(U)) stop_tauline("argument", "`bsmethod = \"mcmb\"` takes no `U`. Leave it out.")
    return(boot_result(mcmb_replicates(problem, scheme), problem$coef, scheme))
  }
  source <- settle_draws(scheme, U, nrow(problem$x))
  scheme <- source$scheme
  if (samples_units(scheme) && is.null(scheme$unit)) {
    check_count(scheme$size, ncol(problem$x), name = "mofn")
  }
  replicates <- from_stream_state(source$state, linear_replicates(problem, scheme, source$given))
  scheme$deflation <- linear_deflation(scheme, ncol(problem$x))
  c(
    boot_result(replicates, problem$coef, scheme),
    list(B = scheme$deflation * replicates, U = source$U)
  )
}

# At its usual size the jackknife of rows has quantreg's factor, which tends to the delete-d one.
linear_deflation <- function(scheme, p) {
  n <- as.double(scheme$units)
  usual <- scheme$method == "jack" && is.null(scheme$unit) &&
    scheme$size == draw_size("jack", n, NULL)
  if (usual) (scheme$size - p + 1) / sqrt(n * (n - scheme$size)) else scheme$deflation
}

linear_replicates <- function(problem, scheme, given) {
  if (scheme$effect == "wild") {
    return(wild_replicates(problem, scheme, given))
  }
  # The dual stands in for the scores: it sums to zero against x, even where residuals tie at zero.
  scale <- if (scheme$effect == "gradient") {
    in_shuffled_order(problem, function(shuffled) solve_problem(shuffled, dual = TRUE)$dual)
  }
  native_bootstrap(problem, scheme, given, scale, problem$spread)$coefficients
}

solve_problem <- function(problem, ...) {
  native_fit(problem$x, problem$y, problem$tau, problem$weights, ...)
}

# Feng, He and Hu (2011). The fitted plane is taken out, so that each replicate is a move from it.
wild_replicates <- function(problem, scheme, given) {
  weights <- problem$weights %||% 1
  leverage <- rowSums(qr.Q(full_qr(weights * problem$x))^2)
  fit <- solve_problem(problem)
  scale <- vapply(seq_along(problem$tau), function(k) {
    r <- weights * fit$residuals[, k]
    sparsity <- if (any(r != 0)) 1 / akj(r, 0)$dens else 0
    abs(r + leverage * (problem$tau[k] - (r < 0)) * sparsity) / weights
  }, problem$y)
  problem$coef <- 0 * fit$coefficients
  # R's sample() gives its smaller uniforms to the likelier multiplier.
  moves <- native_bootstrap(problem, scheme, given, scale, mirrored = problem$tau[1L] <= 0.5)
  moves$coefficients + rep(fit$coefficients, each = scheme$replicates)
}

# The columns are known to be independent, so none is set aside.
full_qr <- function(x) qr(x, tol = 0)

mcmb_replicates <- function(problem, scheme) {
  weights <- problem$weights %||% 1
  fit <- solve_problem(problem, dual = TRUE)
  parts <- full_qr(weights * problem$x)
  moves <- native_mcmb(
    qr.Q(parts), weights * fit$residuals, fit$dual / weights, problem$tau, scheme$replicates,
    scheme$seed
  )
  moves[] <- backsolve(qr.R(parts), matrix(moves, ncol(problem$x)))
  t(moves + c(fit$coefficients))
}
