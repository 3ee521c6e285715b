#include "additive/additive.h"

#include <math.h>
#include <string.h>

#include "base/threads.h"
#include "kernel/convolution.h"
#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "linalg/pass.h"

/* The penalties are chosen during the first steps only, so that the rest descend on one function.
 */
enum { CHOOSING_STEPS = 12, MOST_STEPS = 200, MOST_TRIALS = 60 };
static const double SETTLED = 0.003; /* the squared length of a last step, in standard errors */

typedef struct {
  const tl_additive *problem;
  tl_smooth_rows rows;
  double *change, *score, *curvature; /* by row, padded like `rows` */
  double step;                        /* along `change`, the direction of the fitted values */
} workspace;

static workspace new_workspace(tl_context *context, const tl_additive *problem,
                               const double *coef) {
  const int n = problem->x.n, padded = tl_padded(n);
  double **v = tl_columns_new(context, padded, 7);
  for (int k = 0; k < 7; k++) memset(v[k] + n, 0, (size_t)(padded - n) * sizeof **v);
  const workspace work = {problem, {padded, -1, v[0], v[1], v[2], v[3]}, v[4], v[5], v[6], 0};
  tl_tabulated_product(context, &problem->x, coef, work.change);
  for (int i = 0; i < n; i++) {
    const double precision = 1 / problem->scale[i], weight = problem->weight[i] * precision;
    work.rows.residual[i] = problem->y[i] - work.change[i];
    work.rows.mid[i] = weight * (problem->tau - 0.5);
    work.rows.half[i] = weight / 2;
    work.rows.sharpness[i] = precision / problem->bandwidth;
  }
  return work;
}

static tl_smooth_rows some_rows(const workspace *work, tl_range rows) {
  const tl_smooth_rows *all = &work->rows;
  const int at = rows.from;
  return (tl_smooth_rows){tl_padded(rows.count), -1,
                          all->residual + at,    all->mid + at,
                          all->half + at,        all->sharpness + at};
}

/* Weighted sums over the rows, in the units of u; NEAR counts those within the bandwidth. */
enum { WEIGHT, SQUARED_SLOPE, CURVATURE, NEAR, TOTALS };

/* Takes the step, and finds each row's score and curvature there. */
static void move_rows(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const workspace *work = data;
  const tl_smooth_rows own = some_rows(work, rows);
  const double *weight = work->problem->weight + rows.from, h = work->problem->bandwidth;
  double *curvature = work->curvature + rows.from, total[TOTALS] = {0};
  tl_convolution(worker)->parabolic.scores(&own, work->step, work->change + rows.from,
                                           work->score + rows.from);
  for (int i = 0; i < rows.count; i++) {
    const double v = own.residual[i] * own.sharpness[i], square = v * v;
    const double inside = square < 1, kernel = 0.75 * (1 - (square < 1 ? square : 1));
    const double slope = work->score[rows.from + i] * work->problem->scale[rows.from + i];
    curvature[i] = 2 * own.half[i] * own.sharpness[i] * kernel;
    total[WEIGHT] += weight[i];
    total[SQUARED_SLOPE] += weight[i] > 0 ? slope * slope / weight[i] : 0;
    total[CURVATURE] += weight[i] * kernel;
    total[NEAR] += weight[i] * inside;
  }
  total[CURVATURE] /= h;
  for (int k = 0; k < TOTALS; k++) sum[k] += total[k];
}

static void probe_rows(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const workspace *work = data;
  const tl_smooth_rows own = some_rows(work, rows);
  const tl_line_point point =
      tl_convolution(worker)->parabolic.along(&own, work->step, work->change + rows.from);
  sum[0] += point.fall;
  sum[1] += point.curvature;
}

static void over_rows(tl_context *context, const workspace *work, tl_pass_step step, double *sum) {
  memset(sum, 0, TOTALS * sizeof *sum);
  tl_run_pass(context, &(tl_pass){step, work, work->problem->x.n, TL_BLOCK_ROWS, 8, TOTALS}, sum);
}

/* The objective along a line: its first rate of fall, the penalty's part, and how far it goes. */
typedef struct {
  double fall, longest, kappa;
  tl_line_point penalty;
} line;

/* Sets the step to one at which little of the fall is left, by Newton's method within a bracket. */
static void search_line(tl_context *context, workspace *work, const line *along) {
  double low = 0, high = INFINITY, sum[TOTALS];
  work->step = 1;
  for (int trial = 0; trial < MOST_TRIALS; trial++) {
    over_rows(context, work, probe_rows, sum);
    const double t = work->step;
    const double fall = sum[0] / along->kappa + along->penalty.fall - t * along->penalty.curvature;
    if (fabs(fall) <= 0.1 * along->fall || (fall > 0 && t >= along->longest)) return;
    *(fall > 0 ? &low : &high) = t;
    const double next = t + fall / (sum[1] / along->kappa + along->penalty.curvature);
    if (isinf(high))
      work->step = fmin(fmin(next, 4 * t), along->longest);
    else
      work->step = next > low && next < high ? next : (low + high) / 2;
  }
  work->step = low;
}

/* Few rows near the fit tell little of how the density varies, so the Hessian leans on the pooled
 * one as if that came from one more of them for every three degrees of freedom. */
static void find_hessian(tl_context *context, const workspace *work, const double *total, double df,
                         tl_additive_fit *fit) {
  const tl_additive *problem = work->problem;
  const int p = problem->x.p;
  const double pooled = problem->pooled ? 1 : df / (df + 3 * total[NEAR]);
  const double mean_curvature = total[CURVATURE] / total[WEIGHT];
  if (!problem->pooled) tl_tabulated_gram(context, &problem->x, work->curvature, fit->hessian);
  for (size_t k = 0; k < tl_offset(p, p); k++) {
    const double own = problem->pooled ? 0 : (1 - pooled) * fit->hessian[k];
    fit->hessian[k] = (own + pooled * mean_curvature * problem->gram[k]) / fit->kappa;
  }
}

/* out = start + alpha A v, for a symmetric p x p matrix. */
static void add_product(const tl_context *context, int p, const double *a, double alpha,
                        const double *v, const double *start, double *out) {
  for (int j = 0; j < p; j++)
    out[j] = (start ? start[j] : 0) + alpha * tl_dense(context)->dot(p, a + tl_offset(p, j), v);
}

/* Newton's step within the bounds. With `df`, the penalties are chosen first, and that is set. */
static line find_direction(tl_context *context, const workspace *work, const tl_additive_fit *fit,
                           double *df, double *direction) {
  const tl_additive *problem = work->problem;
  const tl_dense_kernels *dense = tl_dense(context);
  const int p = problem->x.p;
  const tl_mark mark = tl_mark_now(context);
  double **v = tl_columns_new(context, p, 4), *a = TL_ZEROS(context, double, tl_offset(p, p));
  double *descent = v[0], *departure = v[1], *room = v[2], *pull = v[3];
  tl_tabulated_sums(context, &problem->x, work->score, descent);
  for (int j = 0; j < p; j++) {
    descent[j] /= fit->kappa;
    departure[j] = fit->coef[j] - problem->prior[j];
    room[j] = problem->lower[j] - fit->coef[j];
  }
  add_product(context, p, fit->hessian, 1, departure, descent, pull);
  if (df) *df = tl_choose_penalties(context, &problem->penalties, fit->hessian, pull, departure);

  tl_add_penalties(&problem->penalties, a);
  double *whole = TL_CLONE(context, double, a, tl_offset(p, p));
  for (size_t k = 0; k < tl_offset(p, p); k++) whole[k] += fit->hessian[k];
  add_product(context, p, a, -1, departure, descent, descent);
  tl_bounded_minimum(context, p, whole, descent, room, direction);

  add_product(context, p, a, 1, direction, NULL, pull);
  line along = {dense->dot(p, descent, direction),
                INFINITY,
                fit->kappa,
                {-dense->dot(p, pull, departure), fmax(dense->dot(p, pull, direction), 0)}};
  for (int j = 0; j < p; j++)
    if (direction[j] < 0) along.longest = fmin(along.longest, room[j] / direction[j]);
  tl_release(context, mark);
  return along;
}

static void report_rows(const workspace *work, tl_additive_fit *fit) {
  const tl_additive *problem = work->problem;
  fit->loss = 0;
  for (int i = 0; i < problem->x.n; i++) {
    const double v = work->rows.residual[i] * work->rows.sharpness[i], size = fabs(v);
    const double rounded = size < 1 ? 0.375 + v * v * (0.75 - 0.125 * v * v) : size;
    const double slope = size < 1 ? v * (1.5 - 0.5 * v * v) : copysign(1, v);
    fit->loss += problem->weight[i] * ((problem->tau - 0.5) * v + rounded / 2);
    fit->scores[i] = (problem->tau - 0.5 + slope / 2) / fit->kappa;
  }
  fit->loss *= problem->bandwidth;
}

tl_status tl_fit_additive(tl_context *context, const tl_additive *problem, tl_additive_fit *fit) {
  const int p = problem->x.p;
  const tl_mark mark = tl_mark_now(context);
  tl_expect_work(context, 20.0 * problem->x.n * p);
  for (int j = 0; j < p; j++) fit->coef[j] = fmax(fit->coef[j], problem->lower[j]);
  workspace work = new_workspace(context, problem, fit->coef);
  double *direction = TL_NEW(context, double, p), total[TOTALS], df = 0;
  over_rows(context, &work, move_rows, total);
  fit->converged = false;
  for (int steps = 0; steps < MOST_STEPS && !fit->converged; steps++) {
    const bool choosing = steps < CHOOSING_STEPS;
    const double n = total[WEIGHT];
    /* The floors are for a start that is far from every row, and for a perfect fit. */
    total[CURVATURE] = fmax(total[CURVATURE], 0.1 / problem->bandwidth);
    if (choosing)
      fit->kappa = fmax(total[SQUARED_SLOPE] / fmax(n - df, n / 10), 1e-10) * n / total[CURVATURE];
    find_hessian(context, &work, total, steps > 0 ? fmax(df, 1) : p, fit);
    const line along = find_direction(context, &work, fit, choosing ? &df : NULL, direction);
    if (!isfinite(along.fall)) return TL_NUMERICAL_FAILURE;
    fit->converged = along.fall < SETTLED;
    if (along.fall <= 0) break;
    tl_tabulated_product(context, &problem->x, direction, work.change);
    search_line(context, &work, &along);
    for (int j = 0; j < p; j++)
      fit->coef[j] = fmax(fit->coef[j] + work.step * direction[j], problem->lower[j]);
    over_rows(context, &work, move_rows, total);
  }
  report_rows(&work, fit);
  tl_release(context, mark);
  return TL_OK;
}
