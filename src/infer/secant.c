#include "infer/secant.h"

#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "linalg/whiten.h"
#include "resample/bootstrap.h"
#include "solver/simplex.h"

#include <math.h>

static const double NORMAL_975 = 1.959963984540054;
/* Up to so many rows, setting up a screened fit for each pull costs more than it saves. */
enum { MOST_PIVOTED_ROWS = 1000 };

/* v = T'^-1 v: a whitened gradient in the coordinates of x. */
static void unwhiten_gradient(const tl_context *context, const tl_matrix *basis, double *v) {
  for (int j = 0; j < basis->p; j++)
    v[j] = (v[j] - tl_dense(context)->dot(j, basis->column[j], v)) / basis->column[j][j];
}

/* An order of the p x count points in which each is the nearest left to the one before. That point
 * x has the least |x|^2 - 2 x'last, so those left are kept as rows, beside their squares. */
static const int *short_tour(tl_context *context, const double *points, int p, int count) {
  const tl_dense_kernels *dense = tl_dense(context);
  int *order = TL_NEW(context, int, count);
  double **left = tl_columns_new(context, count, p + 1), *key = TL_NEW(context, double, count);
  for (int k = 0; k < count; k++) {
    const double *point = points + tl_offset(p, k);
    order[k] = k;
    for (int j = 0; j < p; j++) left[j][k] = point[j];
    left[p][k] = dense->dot(p, point, point);
  }
  const tl_matrix rows = tl_matrix_of(left, count, p);
  for (int k = 1; k < count; k++) {
    const double *last = points + tl_offset(p, order[k - 1]);
    dense->combine(&rows, (tl_range){k, count - k}, -2, last, left[p] + k, key + k);
    int nearest = k;
    double least = INFINITY;
    for (int m = k; m < count; m++) {
      nearest = key[m] < least ? m : nearest;
      least = key[m] < least ? key[m] : least;
    }
    for (int j = 0; j <= p; j++) left[j][nearest] = left[j][k];
    const int chosen = order[nearest];
    order[nearest] = order[k];
    order[k] = chosen;
  }
  return order;
}

/* One simplex takes the pulls in `order`, each from the last vertex. False if one defeats it. */
static bool pivot_under_pulls(tl_context *context, const tl_problem *problem, const double *pulls,
                              const int *order, int count, double *moves) {
  const int p = problem->x.p;
  tl_simplex *simplex =
      tl_simplex_new_at(context, problem, NULL, TL_ZEROS(context, double, p), NULL);
  if (!simplex) return false;
  for (int k = 0; k < count; k++) {
    const double *pull = pulls + tl_offset(p, order[k]);
    double *move = moves + tl_offset(p, order[k]);
    tl_simplex_add_pull(simplex, 1, pull);
    const tl_status status = tl_simplex_descend(simplex);
    tl_simplex_add_pull(simplex, -1, pull);
    if (status == TL_OK) {
      tl_simplex_coef(simplex, move);
      continue;
    }
    if (status != TL_UNBOUNDED) return false;
    for (int j = 0; j < p; j++) move[j] = NAN;
    tl_simplex_start(simplex, NULL, NULL, 0);
  }
  return true;
}

static tl_status screen_under_pulls(tl_context *context, const tl_problem *problem, double tau,
                                    const double *pulls, int count, double *moves) {
  const int p = problem->x.p;
  const tl_bootstrap plan = {.problem = *problem,
                             .levels = 1,
                             .replicates = count,
                             .tau = &tau,
                             .coef = TL_ZEROS(context, double, p),
                             .scheme = {.units = p, .size = p},
                             .given = pulls,
                             .effect = TL_BOOT_PULL};
  return tl_bootstrap_run(context, &plan, moves, NULL);
}

tl_status tl_pulled_moves(tl_context *context, const tl_equations *equations, const double *pulls,
                          int count, double *moves) {
  const tl_white_design *design = equations->design;
  const int p = design->x.p;
  const tl_mark mark = tl_mark_now(context);
  double *given = TL_CLONE(context, double, pulls, tl_offset(p, count));
  for (int k = 0; k < count; k++) {
    double *pull = given + tl_offset(p, k);
    unwhiten_gradient(context, &design->basis, pull);
    if (equations->pull) tl_dense(context)->add_scaled(p, 1, equations->pull, pull);
  }
  const tl_problem problem = {design->x, equations->residuals,
                              tl_quantile_slopes(equations->tau, design->mass), NULL};
  const bool pivoted = design->x.n <= MOST_PIVOTED_ROWS &&
                       pivot_under_pulls(context, &problem, given,
                                         short_tour(context, pulls, p, count), count, moves);
  const tl_status status =
      pivoted ? TL_OK : screen_under_pulls(context, &problem, equations->tau, given, count, moves);
  for (int k = 0; status == TL_OK && k < count; k++)
    tl_whiten_step(context, &design->basis, moves + tl_offset(p, k));
  tl_release(context, mark);
  return status;
}

typedef struct {
  const tl_white_design *design;
  const tl_kernel_hessian *kernel;
  const tl_matrix *axes;
} kernel_axes;

static void add_kernel_fourths(tl_context *worker, const void *data, tl_range near, double *sum) {
  const kernel_axes *job = data;
  const tl_scan *scan = &job->kernel->scan;
  double **along = tl_columns_new(worker, near.count, job->axes->p);
  tl_dense(worker)->product(&scan->z, near, job->axes, along);
  double weight[TL_BLOCK_ROWS];
  for (int k = 0; k < near.count; k++) {
    const double w = tl_or_one(job->design->weights, scan->rows[near.from + k]);
    weight[k] = job->kernel->density[near.from + k] * w * w * w;
  }
  for (int j = 0; j < job->axes->p; j++) {
    for (int squarings = 0; squarings < 2; squarings++)
      tl_dense(worker)->multiply_each(near.count, along[j], along[j], along[j]);
    sum[j] += tl_dense(worker)->dot(near.count, weight, along[j]);
  }
}

void tl_effective_rows(tl_context *context, const tl_equations *equations,
                       const tl_kernel_hessian *kernel, const tl_axes *axes, double *rows) {
  const int count = axes->vectors.p;
  const kernel_axes job = {equations->design, kernel, &axes->vectors};
  for (int j = 0; j < count; j++) rows[j] = 0;
  tl_run_pass(context,
              &(tl_pass){add_kernel_fourths, &job, kernel->scan.count, TL_BLOCK_ROWS,
                         2.0 * axes->vectors.n, (size_t)count},
              rows);
  for (int j = 0; j < count; j++) rows[j] = axes->values[j] / rows[j];
}

/* a += u v' */
static void add_outer(const tl_context *context, int p, const double *u, const double *v,
                      double *a) {
  for (int j = 0; j < p; j++) tl_dense(context)->add_scaled(p, v[j], u, a + tl_offset(p, j));
}

/* Turns the moves against an axis and along it into secants, and returns the longer. One that has
 * no end is `limit` tangents long. */
static double *longer_secant(const tl_context *context, const tl_axes *axes, int k, double scale,
                             double limit, double *moves) {
  const int p = axes->vectors.n;
  const double *axis = axes->vectors.column[k];
  double length[2];
  for (int side = 0; side < 2; side++) {
    double *secant = moves + tl_offset(p, side);
    const bool endless = !tl_vector_is_finite(secant, p);
    for (int i = 0; i < p; i++)
      secant[i] = endless ? limit * axis[i] / axes->values[k] : (2 * side - 1) * scale * secant[i];
    length[side] = tl_dense(context)->dot(p, secant, axis);
  }
  return moves + tl_offset(p, length[1] > length[0]);
}

tl_status tl_widen_to_secants(tl_context *context, const tl_equations *equations,
                              const tl_bread_settings *settings, const tl_axes *axes,
                              const double *rows, double *bread, double *bend) {
  const int p = axes->vectors.n, count = axes->vectors.p;
  const double *deviation = axes->deviations;
  const double caution = settings->caution + settings->tail_caution * fabs(2 * equations->tau - 1);
  double *pulls = TL_NEW(context, double, tl_offset(p, 2 * count));
  double *moves = TL_NEW(context, double, tl_offset(p, 2 * count));
  for (int k = 0; k < 2 * count; k++) {
    const double size =
        deviation[k / 2] * settings->secant_pull / (1 + caution / sqrt(rows[k / 2]));
    for (int i = 0; i < p; i++)
      pulls[tl_offset(p, k) + (size_t)i] = (k % 2 ? size : -size) * axes->vectors.column[k / 2][i];
  }
  const tl_status status = tl_pulled_moves(context, equations, pulls, 2 * count, moves);
  for (int k = 0; status == TL_OK && k < count; k++) {
    const double *axis = axes->vectors.column[k];
    const double limit = 1 + settings->secant_limit * sqrt(rows[k]);
    double *secant = longer_secant(context, axes, k, 1 / (NORMAL_975 * deviation[k]), limit,
                                   moves + tl_offset(p, 2 * k));
    const double ratio = tl_dense(context)->dot(p, secant, axis) * axes->values[k];
    for (int side = 0; side < 2; side++) {
      const double length = tl_dense(context)->dot(p, moves + tl_offset(p, 2 * k + side), axis);
      *bend = fmax(*bend, fabs(length * axes->values[k] - 1));
    }
    if (!(ratio > 1)) continue;
    /* Secants are noisy, so one counts in full only once it is `secant_ramp` longer. */
    const double share =
        ratio - 1 < settings->secant_ramp ? pow((ratio - 1) / settings->secant_ramp, 2) : 1;
    const double stretch = fmin(settings->secant_margin, limit / ratio);
    for (int i = 0; i < p; i++)
      secant[i] = share * (stretch * secant[i] - axis[i] / axes->values[k]);
    add_outer(context, p, secant, axis, bread);
  }
  return status;
}

static tl_status move_without(tl_context *context, const tl_equations *equations, int row,
                              double *move) {
  tl_white_design design = *equations->design;
  double *mass = TL_NEW(context, double, design.x.n);
  for (int i = 0; i < design.x.n; i++) mass[i] = tl_or_one(design.mass, i);
  mass[row] *= fmax(1 - 1 / tl_or_one(design.counts, row), 0);
  design.mass = mass;
  tl_equations without = *equations;
  without.design = &design;
  return tl_pulled_moves(context, &without, TL_ZEROS(context, double, design.x.p), 1, move);
}

tl_status tl_widen_to_deletion(tl_context *context, const tl_equations *equations,
                               const tl_bread_settings *settings, const tl_kernel_hessian *kernel,
                               double *bread) {
  const tl_white_design *design = equations->design;
  const tl_dense_kernels *dense = tl_dense(context);
  const int p = design->x.p, row = kernel->scan.leverages.remote;
  const double least = fmax(settings->remote_leverage, settings->remoteness * p / design->size);
  if (pow(kernel->scan.leverages.remote_root, 2) < least) return TL_OK;
  double *move = TL_NEW(context, double, p), *pull = TL_NEW(context, double, p);
  const tl_status status = move_without(context, equations, row, move);
  if (status != TL_OK || !tl_vector_is_finite(move, p)) return status;

  /* The tangent explains the move by the pull H move. Cut to two standard deviations, that pull
   * must still account for the whole of it. */
  const tl_matrix h = tl_matrix_view(context, kernel->hessian, p, p),
                  b = tl_matrix_view(context, bread, p, p);
  double *explained = TL_NEW(context, double, p);
  tl_matrix_combine(context, &h, 1, move, NULL, pull);
  tl_matrix_combine(context, &b, 1, pull, NULL, explained);
  const double variance = equations->tau * (1 - equations->tau) * equations->design_effect;
  const double size = sqrt(dense->dot(p, pull, pull)), allowed = 2 * sqrt(variance);
  const double share = dense->dot(p, explained, move) / dense->dot(p, move, move) * allowed / size;
  if (!(share < 1)) return TL_OK;
  for (int i = 0; i < p; i++) pull[i] *= (1 - share) / (allowed * size);
  add_outer(context, p, move, pull, bread);
  return TL_OK;
}
