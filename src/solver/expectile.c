#include "solver/expectile.h"

#include "kernel/dense.h"
#include "linalg/cholesky.h"
#include "linalg/matrix.h"
#include "linalg/whiten.h"
#include "solver/newton.h"
#include "solver/subsample.h"

#include <math.h>
#include <string.h>

/* From this many times the pilot's rows on, a pilot saves more than it costs. */
enum { PILOT_RATIO = 6, LEAST_PILOT = 2000 };

static const double GRADIENT_TOLERANCE = 1e-13;
/* Columns are whitened first if the others leave less than this share of one's squares. */
static const double WELL_CONDITIONED = 1e-8;

/* A fit on a sample of the rows; NULL if the data are small. */
static const double *pilot_fit(tl_context *context, const tl_problem *problem) {
  const double n = problem->x.n, wanted = fmax(2 * cbrt(n * n * problem->x.p), LEAST_PILOT);
  if (PILOT_RATIO * wanted > n) return NULL;
  const tl_sample rows = tl_sample_rows(context, problem, NULL, (int)wanted);
  const tl_problem sample = tl_sample_problem(context, problem, &rows);
  tl_solution fit = {.coef = TL_NEW(context, double, problem->x.p)};
  return tl_expectile_fit(context, &sample, NULL, &fit) == TL_OK ? fit.coef : NULL;
}

static tl_newton begin(tl_context *context, const tl_problem *problem, const double *start,
                       const tl_solution *out) {
  const int n = problem->x.n, p = problem->x.p;
  tl_newton newton = tl_newton_new(context, &problem->x);
  newton.loss = tl_expectile_loss(&problem->slopes);
  newton.coef = TL_NEW(context, double, p);
  newton.residuals = out->residuals ? out->residuals : TL_NEW(context, double, n);
  newton.scores = out->dual ? out->dual : TL_NEW(context, double, n);
  for (int j = 0; j < p; j++) newton.coef[j] = start && !isnan(start[j]) ? start[j] : 0;
  tl_matrix_combine(context, &problem->x, -1, newton.coef, problem->y, newton.residuals);
  tl_newton_refresh(context, &newton);
  double sums[2];
  tl_ramp(context)->moments(n, newton.curvature, NULL, 0, sums);
  for (int j = 0; j < p; j++)
    newton.magnitude[j] = sqrt(newton.gram[tl_offset(p + 1, j)] / sums[0]);
  return newton;
}

static tl_status finish(tl_context *context, const tl_problem *problem, tl_newton *newton,
                        tl_solution *out) {
  const tl_dense_kernels *dense = tl_dense(context);
  const int n = problem->x.n;
  const tl_status status = tl_newton_solve(context, newton, GRADIENT_TOLERANCE);
  memcpy(out->coef, newton->coef, (size_t)problem->x.p * sizeof *out->coef);
  out->loss = dense->dot(n, newton->scores, newton->residuals) / 2;
  out->iterations = newton->iterations;
  const double *residuals = newton->residuals, one = 1;
  if (out->fitted)
    dense->combine(&(tl_matrix){n, 1, &residuals}, (tl_range){0, n}, -1, &one, problem->y,
                   out->fitted);
  return status;
}

static bool is_well_conditioned(tl_context *context, tl_newton *newton) {
  const int p = newton->x.p;
  memcpy(newton->hessian, newton->gram, tl_offset(p, p) * sizeof *newton->hessian);
  if (tl_cholesky_factor(context, p, WELL_CONDITIONED, newton->hessian) < p) return false;
  /* A pivot may be large only by the rounding of earlier ones, which the inverse reveals. */
  double *inverse = TL_NEW(context, double, tl_offset(p, p));
  tl_cholesky_invert(context, p, newton->hessian, inverse);
  for (int j = 0; j < p; j++)
    if (inverse[tl_offset(p + 1, j)] * newton->gram[tl_offset(p + 1, j)] * WELL_CONDITIONED > 1)
      return false;
  return true;
}

static tl_status fit_whitened(tl_context *context, const tl_problem *problem, tl_solution *out) {
  const int n = problem->x.n, p = problem->x.p;
  const tl_whitening whitening = tl_whiten(context, &problem->x, problem->slopes.weight);
  if (whitening.rank < 0) return TL_NOT_FINITE;
  double **white = tl_columns_new(context, n, p);
  tl_whiten_rows(context, &whitening, &problem->x, white);
  for (int j = 0; j < p; j++)
    if (whitening.aliased[j]) memset(white[j], 0, (size_t)n * sizeof(double));
  const tl_problem turned = {tl_matrix_of(white, n, p), problem->y, problem->slopes, NULL};
  tl_newton newton = begin(context, &turned, NULL, out);
  if (!isfinite(newton.score_size)) return TL_NOT_FINITE;
  const tl_status status = finish(context, &turned, &newton, out);
  tl_unwhiten_step(context, &whitening, newton.coef, NULL, out->coef);
  for (int j = 0; j < p; j++)
    if (whitening.aliased[j]) out->coef[j] = NAN;
  return status;
}

tl_status tl_expectile_fit(tl_context *context, const tl_problem *problem, const double *start,
                           tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  tl_newton newton = begin(context, problem, start ? start : pilot_fit(context, problem), out);
  const tl_status status = isfinite(newton.score_size) && is_well_conditioned(context, &newton)
                               ? finish(context, problem, &newton, out)
                               : fit_whitened(context, problem, out);
  tl_release(context, mark);
  return status;
}
