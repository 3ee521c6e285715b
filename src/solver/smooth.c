#include "solver/smooth.h"

#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "linalg/whiten.h"
#include "solver/band.h"

#include <math.h>
#include <string.h>

enum { STEPS_PER_PRECONDITIONER = 12, MAX_TRIALS = 40 };
/* The curvature lent to rows outside the band when those inside lack rank. */
static const double FAR_CURVATURE = 0.01;

typedef struct {
  tl_context *context;
  const tl_problem *problem;
  const tl_smooth_settings *settings;
  const tl_smoother *smoother;
  tl_smooth_rows rows;
  double bandwidth;
  int *near, near_count;
  double curvature; /* of the rows within the band, summed */
  tl_whitening preconditioner;
  double *change, *gradient, *white, *direction;
} descent;

/* Enough near rows for a preconditioner, but never so many that it outweighs a few steps. */
static int preconditioner_rows(const descent *d) {
  const int n = d->problem->x.n, p = d->problem->x.p;
  return tl_max(4 * p + 30, tl_min(40 * p + 200, 12 * (n / tl_max(p, 12))));
}

/* Thins the list of near rows, sparing those of high leverage, and gives each its curvature. */
static int thin_near_rows(descent *d, double *weight) {
  const double *spread = d->settings->spread;
  const double share = (double)preconditioner_rows(d) / d->near_count;
  double credit = 0.5;
  int count = 0;
  d->curvature = 0;
  for (int k = 0; k < d->near_count; k++) {
    const int i = d->near[k];
    const double wish = spread ? share * spread[i] * spread[i] : share,
                 chance = wish < 1 ? wish : 1;
    const double curvature = d->rows.half[i] * d->rows.sharpness[i];
    d->curvature += curvature;
    credit += chance;
    if (credit < 1) continue;
    credit -= 1;
    d->near[count] = i;
    weight[count++] = curvature / chance;
  }
  return count;
}

static bool precondition(descent *d) {
  const tl_matrix *x = &d->problem->x;
  double *weight = d->change;
  const int count = thin_near_rows(d, weight);
  const tl_matrix near = tl_matrix_rows(d->context, x, d->near, count);
  d->preconditioner = tl_whiten(d->context, &near, weight);
  if (d->preconditioner.rank == x->p) return true;
  d->curvature = 0;
  for (int i = 0; i < x->n; i++) {
    const bool inside = fabs(d->rows.residual[i] * d->rows.sharpness[i]) <= 1;
    weight[i] = d->rows.half[i] * d->rows.sharpness[i] * (inside ? 1 : FAR_CURVATURE);
    d->curvature += weight[i];
  }
  d->preconditioner = tl_whiten(d->context, x, weight);
  return d->preconditioner.rank > 0;
}

static bool set_band(descent *d) {
  const tl_smooth_settings *settings = d->settings;
  const tl_matrix *x = &d->problem->x;
  d->bandwidth = settings->bandwidth;
  if (settings->bandwidth == 0) {
    const tl_residuals all = {x->n, x->p, d->rows.residual, settings->spread, NULL};
    d->bandwidth = tl_band_holding(d->context, &all, fmin(settings->band_rows, 0.9 * x->n)).width;
  }
  if (!(d->bandwidth > 1e-290 && d->bandwidth < INFINITY)) return false;
  d->near_count =
      tl_smooth(d->context)->set_band(&d->rows, d->bandwidth, settings->spread, x->n, d->near);
  return precondition(d);
}

/* Takes the step, and returns the squared length of the new gradient in the preconditioner's
 * metric. `white` then holds the preconditioned gradient. */
static double step_and_differentiate(descent *d, double step) {
  const tl_problem *problem = d->problem;
  const int p = problem->x.p;
  d->smoother->scores(&d->rows, step, d->change, d->change);
  for (int j = 0; j < p; j++) d->gradient[j] = problem->pull ? problem->pull[j] : 0;
  tl_matrix_accumulate(d->context, &problem->x, d->change, d->gradient);
  tl_whiten_gradient(d->context, &d->preconditioner, d->gradient, d->white);
  for (int j = 0; j < p; j++) d->white[j] = d->preconditioner.aliased[j] ? 0 : d->white[j];
  return tl_dense(d->context)->dot(p, d->white, d->white);
}

/* Newton's method on the line, kept inside a bracket. 0 if the loss falls without end. */
static double search_line(const descent *d, double initial_fall) {
  const double *pull = d->problem->pull;
  const double pulled = pull ? tl_dense(d->context)->dot(d->problem->x.p, pull, d->direction) : 0;
  double step = 1, low = 0, high = INFINITY;
  for (int trial = 0; trial < MAX_TRIALS; trial++) {
    const tl_line_point at = d->smoother->along(&d->rows, step, d->change);
    const double fall = at.fall + pulled;
    *(fall > 0 ? &low : &high) = step;
    const double newton = step + fall / at.curvature;
    const bool trusted = newton >= low && newton <= fmin(high, 4 * step);
    if (fabs(fall) <= 0.3 * initial_fall) return trusted ? newton : step;
    step = trusted ? newton : isinf(high) ? 4 * step : (low + high) / 2;
  }
  return isinf(high) ? 0 : step;
}

static tl_status conjugate_gradients(descent *d, int steps, tl_solution *out) {
  const tl_dense_kernels *dense = tl_dense(d->context);
  const int p = d->problem->x.p;
  /* The decrement of a step that moves the typical near row by one bandwidth. */
  const double unit = d->curvature * d->bandwidth * d->bandwidth;
  double step = 0, previous = INFINITY;
  memset(d->direction, 0, (size_t)p * sizeof *d->direction);
  for (int k = 0;; k++) {
    const double decrement = step_and_differentiate(d, step);
    if (!(decrement < INFINITY)) return TL_NUMERICAL_FAILURE;
    if (decrement <= d->settings->tolerance * d->settings->tolerance * unit) return TL_OK;
    if (k == steps) return TL_ITERATION_LIMIT;
    const double memory = decrement < previous ? decrement / previous : 0;
    for (int j = 0; j < p; j++) d->direction[j] *= memory;
    tl_unwhiten_step(d->context, &d->preconditioner, d->white, d->direction, d->direction);
    previous = decrement;
    tl_matrix_combine(d->context, &d->problem->x, 1, d->direction, NULL, d->change);
    step = search_line(d, decrement);
    if (!(step > 0)) return TL_UNBOUNDED;
    dense->add_scaled(p, step, d->direction, out->coef);
    out->iterations++;
    if (tl_offset(d->problem->x.n, p) > 1 << 18) tl_poll(d->context);
  }
}

static void set_up(descent *d, const double *coef) {
  const tl_problem *problem = d->problem;
  const int n = problem->x.n, p = problem->x.p, padded = tl_padded(n);
  double **by_row = tl_columns_new(d->context, n, 5);
  for (int k = 0; k < 5; k++)
    for (int i = n; i < padded; i++) by_row[k][i] = 0;
  d->rows = (tl_smooth_rows){padded, by_row[0], by_row[1], by_row[2], by_row[3]};
  d->change = memset(by_row[4], 0, (size_t)n * sizeof(double));
  d->near = TL_NEW(d->context, int, n);
  d->gradient = TL_NEW(d->context, double, 3 * p);
  d->white = d->gradient + p;
  d->direction = d->white + p;
  tl_screen(d->context)->fill_slopes(&problem->slopes, (tl_range){0, n}, d->rows.mid, d->rows.half);
  tl_smooth(d->context)->centre_slopes(&d->rows);
  tl_matrix_combine(d->context, &problem->x, -1, coef, problem->y, d->rows.residual);
}

/* From a poor start the band was sized on inflated residuals, and now holds far too many rows. */
static bool band_is_stale(const descent *d) {
  const tl_smooth_settings *settings = d->settings;
  const tl_residuals all = {d->problem->x.n, d->problem->x.p, d->rows.residual, settings->spread,
                            NULL};
  return settings->bandwidth == 0 &&
         tl_screen(d->context)->count_within(&all, (tl_band){d->bandwidth, 0}) >
             2 * settings->band_rows;
}

tl_status tl_smooth_fit(tl_context *context, const tl_problem *problem,
                        const tl_smooth_settings *settings, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  descent d = {.context = context,
               .problem = problem,
               .settings = settings,
               .smoother = settings->smoother ? settings->smoother : &tl_smooth(context)->uniform};
  set_up(&d, out->coef);
  const tl_mark prepared = tl_mark_now(context);
  tl_status status = TL_ITERATION_LIMIT;
  out->iterations = 0;
  for (int round = 0; round < settings->max_steps && out->iterations < settings->max_steps;
       round++) {
    tl_release(context, prepared);
    const int steps = tl_min(STEPS_PER_PRECONDITIONER, settings->max_steps - out->iterations);
    status = set_band(&d) ? conjugate_gradients(&d, steps, out) : TL_NUMERICAL_FAILURE;
    if (status == TL_OK ? !band_is_stale(&d) : status != TL_ITERATION_LIMIT) break;
  }
  if (out->residuals)
    memcpy(out->residuals, d.rows.residual, (size_t)problem->x.n * sizeof(double));
  if (settings->curvature)
    *settings->curvature = d.preconditioner;
  else
    tl_release(context, mark);
  return status;
}
