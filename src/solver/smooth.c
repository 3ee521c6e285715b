#include "solver/smooth.h"

#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "linalg/thin.h"
#include "linalg/whiten.h"
#include "solver/band.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { STEPS_PER_PRECONDITIONER = 12, MAX_TRIALS = 40 };
enum { ROW_WORK = 6 }; /* a row's score costs about this many multiply-adds */
/* The curvature given to rows beyond the bandwidth when those within it lack rank. */
static const double FAR_CURVATURE = 0.01;

typedef struct {
  tl_context *context;
  const tl_problem *problem;
  const tl_thin *thin; /* NULL, or a quicker form of its design */
  const tl_smooth_settings *settings;
  const tl_smoother *smoother;
  tl_smooth_rows rows;
  double bandwidth;
  int *near, near_count;
  double curvature; /* of the rows within the bandwidth, summed */
  tl_preconditioner preconditioner;
  double step;    /* along `direction`, for the passes */
  double *answer; /* NULL, or where the caller wants the residuals */
  double *change, *gradient, *white, *direction;
} descent;

/* Enough near rows for a preconditioner, but never so many that it outweighs a few steps. */
static int preconditioner_rows(const descent *d) {
  const int n = d->problem->x.n, p = d->problem->x.p;
  return tl_max(4 * p + 30, tl_min(40 * p + 200, 12 * (n / tl_max(p, 12))));
}

static double curvature_of(const tl_smooth_rows *rows, int i) {
  return rows->half[i & rows->varies] * rows->sharpness[i & rows->varies];
}

/* Thins the list of near rows, sparing those of high leverage, and gives each its curvature. */
static int thin_near_rows(descent *d, double *weight) {
  const double *spread = d->settings->spread;
  const double share = (double)preconditioner_rows(d) / d->near_count;
  double credit = 0.5;
  int count = 0;
  for (int k = 0; k < d->near_count; k++) {
    const int i = d->near[k];
    const double wish = spread ? share * spread[i] * spread[i] : share,
                 chance = wish < 1 ? wish : 1;
    credit += chance;
    if (credit < 1) continue;
    credit -= 1;
    d->near[count] = i;
    weight[count++] = curvature_of(&d->rows, i) / chance;
  }
  return count;
}

static tl_preconditioner fresh_preconditioner(descent *d) {
  const tl_matrix *x = &d->problem->x;
  double *weight = d->change;
  const int count = thin_near_rows(d, weight);
  const tl_matrix near = tl_matrix_rows(d->context, x, d->near, count);
  const tl_whitening of_near = tl_whiten(d->context, &near, weight);
  if (of_near.rank == x->p) return (tl_preconditioner){of_near, d->curvature};
  d->curvature = 0;
  for (int i = 0; i < x->n; i++) {
    const bool inside = fabs(d->rows.residual[i] * d->rows.sharpness[i & d->rows.varies]) <= 1;
    weight[i] = curvature_of(&d->rows, i) * (inside ? 1 : FAR_CURVATURE);
    d->curvature += weight[i];
  }
  return (tl_preconditioner){tl_whiten(d->context, x, weight), d->curvature};
}

/* If `preconditioner` is NULL, one is made from the rows within the bandwidth. */
static bool set_bandwidth(descent *d, const tl_preconditioner *preconditioner) {
  const tl_smooth_settings *settings = d->settings;
  const tl_smooth_kernels *kernels = tl_smooth(d->context);
  const tl_matrix *x = &d->problem->x;
  d->bandwidth = settings->bandwidth;
  if (settings->bandwidth == 0) {
    const tl_residuals all = {x->n, x->p, d->rows.residual, settings->spread, NULL};
    d->bandwidth =
        tl_band_holding(d->context, &all, fmin(settings->support_rows, 0.9 * x->n)).width;
  }
  if (!(d->bandwidth > 1e-290 && d->bandwidth < INFINITY)) return false;
  d->curvature = kernels->set_bandwidth(&d->rows, d->bandwidth, settings->spread, x->n);
  if (!preconditioner) d->near_count = kernels->list_support(&d->rows, d->near);
  d->preconditioner = preconditioner ? *preconditioner : fresh_preconditioner(d);
  return d->preconditioner.whitening.rank > 0 && d->curvature > 0;
}

/* Passes over the rows ------------------------------------------------------------------------ */

static tl_smooth_rows block_of(const descent *d, tl_range rows) {
  const tl_smooth_rows *all = &d->rows;
  const int from = rows.from & all->varies;
  return (tl_smooth_rows){tl_padded(rows.count), all->varies,      all->residual + rows.from,
                          all->mid + from,       all->half + from, all->sharpness + from};
}

static void fill_slopes(const tl_context *context, const descent *d, tl_range rows) {
  const tl_smooth_rows block = block_of(d, rows);
  tl_screen(context)->fill_slopes(&d->problem->slopes, rows, block.mid, block.half);
  tl_smooth(context)->centre_slopes(&block);
}

/* out = start + alpha X direction */
static void along_direction(tl_context *worker, const descent *d, tl_range rows, double alpha,
                            const double *start, double *out) {
  if (d->thin)
    tl_thin_combine(worker, d->thin, rows, alpha, d->direction, start, out);
  else
    tl_dense(worker)->combine(&d->problem->x, rows, alpha, d->direction, start, out);
}

static void start_rows(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const descent *d = data;
  const tl_problem *problem = d->problem;
  const tl_smooth_rows block = block_of(d, rows);
  (void)sum;
  if (block.varies) fill_slopes(worker, d, rows);
  memset(d->change + rows.from, 0, (size_t)block.n * sizeof *d->change);
  along_direction(worker, d, rows, -1, problem->y + rows.from, block.residual);
}

static void differentiate_rows(tl_context *worker, const void *data, tl_range rows,
                               double *gradient) {
  const descent *d = data;
  const tl_smooth_rows block = block_of(d, rows);
  double *change = d->change + rows.from;
  d->smoother->scores(&block, d->step, change, change);
  if (d->thin)
    tl_thin_accumulate(worker, d->thin, rows, change, gradient);
  else
    tl_dense(worker)->accumulate(&d->problem->x, rows, change, gradient);
  for (int i = rows.count; i < block.n; i++) change[i] = 0;
}

static void probe_rows(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const descent *d = data;
  const tl_smooth_rows block = block_of(d, rows);
  const tl_line_point at = d->smoother->along(&block, d->step, d->change + rows.from);
  (void)worker;
  sum[0] += at.fall;
  sum[1] += at.curvature;
}

static void aim_and_probe_rows(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const descent *d = data;
  along_direction(worker, d, rows, 1, NULL, d->change + rows.from);
  probe_rows(worker, data, rows, sum);
}

/* Takes the last step. */
static void finish_rows(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const descent *d = data;
  double *residual = d->rows.residual + rows.from;
  (void)sum;
  tl_dense(worker)->add_scaled(rows.count, -d->step, d->change + rows.from, residual);
  if (d->answer) memcpy(d->answer + rows.from, residual, (size_t)rows.count * sizeof *residual);
}

/* All the passes claim the same work, so that they are cut alike and rows stay with a thread. */
static void run_pass(const descent *d, tl_pass_step step, int sum_length, double *sum) {
  const tl_matrix *x = &d->problem->x;
  tl_run_pass(d->context,
              &(tl_pass){step, d, x->n, 2 * TL_BLOCK_ROWS, x->p + ROW_WORK, (size_t)sum_length},
              sum);
}

/* The descent --------------------------------------------------------------------------------- */

/* Takes the step, and returns the squared length of the new gradient in the preconditioner's
 * metric. `white` then holds the preconditioned gradient. */
static double step_and_differentiate(descent *d) {
  const tl_whitening *whitening = &d->preconditioner.whitening;
  const double *pull = d->problem->pull, scale = d->preconditioner.weight / d->curvature;
  const int p = d->problem->x.p;
  for (int j = 0; j < p; j++) d->gradient[j] = pull ? pull[j] : 0;
  run_pass(d, differentiate_rows, p, d->gradient);
  tl_whiten_gradient(d->context, whitening, d->gradient, d->white);
  for (int j = 0; j < p; j++) d->white[j] = whitening->aliased[j] ? 0 : scale * d->white[j];
  return tl_dense(d->context)->dot(p, d->white, d->white) / scale;
}

/* Newton's method on the line, kept inside a bracket. 0 if the loss falls without end. */
static double search_line(descent *d, double initial_fall) {
  const double *pull = d->problem->pull;
  const double pulled = pull ? tl_dense(d->context)->dot(d->problem->x.p, pull, d->direction) : 0;
  double step = 1, low = 0, high = INFINITY;
  for (int trial = 0; trial < MAX_TRIALS; trial++) {
    double sum[2] = {pulled, 0};
    d->step = step;
    run_pass(d, trial == 0 ? aim_and_probe_rows : probe_rows, 2, sum);
    const double fall = sum[0], curvature = sum[1];
    *(fall > 0 ? &low : &high) = step;
    const double newton = step + fall / curvature;
    const bool trusted = newton >= low && newton <= fmin(high, 4 * step);
    if (fabs(fall) <= 0.3 * initial_fall) return trusted ? newton : step;
    step = trusted ? newton : isinf(high) ? 4 * step : (low + high) / 2;
  }
  return isinf(high) ? 0 : step;
}

static tl_status conjugate_gradients(descent *d, int steps, tl_solution *out) {
  const tl_dense_kernels *dense = tl_dense(d->context);
  const int p = d->problem->x.p;
  /* The decrement of a step that moves the typical near row by the tolerance. */
  const double reach = d->settings->tolerance * d->bandwidth, enough = d->curvature * reach * reach;
  double previous = INFINITY, decrement = INFINITY;
  memset(d->direction, 0, (size_t)p * sizeof *d->direction);
  for (int k = 0; k < steps && decrement > enough; k++) {
    decrement = step_and_differentiate(d);
    d->step = 0;
    if (!(decrement < INFINITY)) return TL_NUMERICAL_FAILURE;
    const double memory = decrement < previous ? decrement / previous : 0;
    for (int j = 0; j < p; j++) d->direction[j] *= memory;
    tl_unwhiten_step(d->context, &d->preconditioner.whitening, d->white, d->direction,
                     d->direction);
    previous = decrement;
    d->step = search_line(d, decrement);
    if (!(d->step > 0)) return decrement > enough ? TL_UNBOUNDED : TL_OK;
    dense->add_scaled(p, d->step, d->direction, out->coef);
    out->iterations++;
  }
  return decrement > enough ? TL_ITERATION_LIMIT : TL_OK;
}

/* The padding lies far from the plane, and never moves. */
static void set_up(descent *d, const double *coef) {
  const tl_slopes *slopes = &d->problem->slopes;
  const int n = d->problem->x.n, p = d->problem->x.p;
  const bool alike = tl_rows_are_alike(slopes) && !d->settings->spread;
  double **by_row = tl_columns_new(d->context, n, 2);
  double **own = tl_columns_new(d->context, alike ? TL_MAX_LANES : n, 3);
  d->rows = (tl_smooth_rows){tl_padded(n), alike ? 0 : -1, by_row[0], own[0], own[1], own[2]};
  d->change = by_row[1];
  for (int i = n; i < tl_padded(n); i++) {
    d->rows.residual[i] = DBL_MAX;
    if (!alike) d->rows.mid[i] = d->rows.half[i] = 0;
  }
  if (alike) fill_slopes(d->context, d, (tl_range){0, TL_MAX_LANES});
  d->near = TL_NEW(d->context, int, n);
  d->gradient = TL_NEW(d->context, double, 3 * p);
  d->white = d->gradient + p;
  d->direction = memcpy(d->white + p, coef, (size_t)p * sizeof *coef);
  run_pass(d, start_rows, 0, NULL);
}

/* From a poor start the bandwidth was sized on inflated residuals, and now holds far too many
 * rows. */
static bool bandwidth_is_stale(const descent *d) {
  const tl_smooth_settings *settings = d->settings;
  const tl_residuals all = {d->problem->x.n, d->problem->x.p, d->rows.residual, settings->spread,
                            NULL};
  return settings->bandwidth == 0 &&
         tl_screen(d->context)->count_within(&all, (tl_band){d->bandwidth, 0}) >
             2 * settings->support_rows;
}

/* A borrowed preconditioner that suits the rows needs few steps. It is allowed more as p grows,
 * since a fresh one costs O(p^2) a row. */
static int steps_with_preconditioner(int p) { return 4 + p / 50; }

tl_status tl_smooth_fit(tl_context *context, const tl_problem *problem,
                        const tl_smooth_settings *settings, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  descent d = {.context = context,
               .problem = problem,
               .thin = tl_thin_new(context, &problem->x),
               .settings = settings,
               .answer = out->residuals,
               .smoother = settings->smoother ? settings->smoother : &tl_smooth(context)->uniform};
  set_up(&d, out->coef);
  const tl_mark prepared = tl_mark_now(context);
  tl_status status = TL_ITERATION_LIMIT;
  const tl_preconditioner *preconditioner = NULL;
  out->iterations = 0;
  for (int round = 0; round < settings->max_steps && out->iterations < settings->max_steps;
       round++) {
    tl_release(context, prepared);
    preconditioner = round == 0 ? settings->preconditioner : NULL;
    const int steps =
        tl_min(preconditioner ? steps_with_preconditioner(problem->x.p) : STEPS_PER_PRECONDITIONER,
               settings->max_steps - out->iterations);
    d.step = 0;
    status = set_bandwidth(&d, preconditioner) ? conjugate_gradients(&d, steps, out)
                                               : TL_NUMERICAL_FAILURE;
    run_pass(&d, finish_rows, 0, NULL);
    if (status == TL_OK ? !bandwidth_is_stale(&d) : status != TL_ITERATION_LIMIT) break;
  }

  if (settings->curvature && !preconditioner)
    *settings->curvature = d.preconditioner.whitening;
  else
    tl_release(context, mark);
  return status;
}
