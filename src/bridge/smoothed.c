/* Convolution-smoothed regression from a start, under one set of weights or many. */
#include "base/threads.h"
#include "bridge/bridge.h"
#include "kernel/convolution.h"
#include "linalg/matrix.h"
#include "solver/smooth.h"

#include <string.h>

typedef struct {
  tl_problem problem; /* its weights are n x count */
  tl_smooth_settings settings;
  const double *start;
  double *coef, *residuals;
  int *iterations, *converged;
} smoothing;

/* In the order of R's `smoothing_kernels`. */
static const tl_smoother *smoother_at(const tl_context *context, int index) {
  const tl_convolution_kernels *kernels = tl_convolution(context);
  const tl_smoother *const all[] = {&kernels->gaussian, &kernels->logistic,
                                    &tl_smooth(context)->uniform, &kernels->parabolic,
                                    &kernels->triangular};
  return all[index];
}

static tl_status smooth_one(tl_context *worker, void *data, int index) {
  const smoothing *job = data;
  tl_problem problem = job->problem;
  if (problem.slopes.weight) problem.slopes.weight += tl_offset(problem.x.n, index);
  tl_solution fit = {.coef = job->coef + tl_offset(problem.x.p, index),
                     .residuals = job->residuals};
  memcpy(fit.coef, job->start, (size_t)problem.x.p * sizeof *fit.coef);
  const tl_status status = tl_smooth_fit(worker, &problem, &job->settings, &fit);
  job->iterations[index] = fit.iterations;
  job->converged[index] = status == TL_OK;
  return TL_OK;
}

static SEXP smoothed(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const int count = r_integer(args, "count");
  const double *weights = r_optional_doubles(args, "weights", (R_xlen_t)x.n * count);
  SEXP result = R_RESULT(context, "coefficients", "residuals", "iterations", "converged");
  smoothing job = {.problem = {x, r_doubles(args, "y", x.n),
                               tl_quantile_slopes(r_number(args, "tau"), weights), NULL},
                   .settings = {.smoother = smoother_at(context, r_integer(args, "kernel")),
                                .bandwidth = r_number(args, "h"),
                                .tolerance = r_number(args, "tol"),
                                .max_steps = r_integer(args, "steps")},
                   .start = r_doubles(args, "start", x.p),
                   .coef = r_new_doubles(result, "coefficients", x.p, count),
                   .residuals = count == 1 ? r_new_doubles(result, "residuals", x.n, 1) : NULL,
                   .iterations = r_new_integers(result, "iterations", count, R_VECTOR),
                   .converged = r_new_integers(result, "converged", count, R_VECTOR)};
  return r_finish(result,
                  tl_parallel_for(context, count, 100.0 * count * x.n * x.p, smooth_one, &job));
}

static SEXP smoothed_scores(tl_context *context, SEXP args) {
  const int n = r_length(args, "residuals"), padded = tl_padded(n);
  const double *residuals = r_doubles(args, "residuals", n);
  const double tau = r_number(args, "tau"), h = r_number(args, "h");
  double **by_row = tl_columns_new(context, n, 5), *score = by_row[4];
  const tl_smooth_rows rows = {padded, -1, by_row[0], by_row[1], by_row[2], by_row[3]};
  for (int i = 0; i < padded; i++) {
    rows.residual[i] = i < n ? residuals[i] : 0;
    rows.mid[i] = tau - 0.5;
    rows.half[i] = 0.5;
    rows.sharpness[i] = 1 / h;
  }
  smoother_at(context, r_integer(args, "kernel"))->scores(&rows, 0, rows.half, score);
  SEXP result = R_RESULT(context, "scores");
  memcpy(r_new_doubles(result, "scores", n, R_VECTOR), score, (size_t)n * sizeof *score);
  return r_finish(result, TL_OK);
}

SEXP ffi_smoothed_scores(SEXP args, SEXP runtime) {
  return r_with_context(smoothed_scores, args, runtime);
}

SEXP ffi_smoothed(SEXP args, SEXP runtime) { return r_with_context(smoothed, args, runtime); }
