/* A row's loss is convex but for one concave kink, where the plane passes its limit. Replacing
 * each such kink by its tangent gives a linear programme that lies above the loss and touches it
 * at the current plane, so solving it cannot do harm. Where that stalls, a search along the edges
 * of the vertex (Fitzenberger 1997) steps over the kinks nearby. */
#include "model/powell.h"
#include "base/random.h"
#include "fit/fit.h"
#include "linalg/matrix.h"
#include "sample/select.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The kinks that a search along an edge looks past. Further ones matter only in small samples. */
enum { REACH = 1024 };
enum { PLACES = 10007 };

typedef struct {
  double at, bend;
} kink;

typedef struct {
  tl_context *context;
  const tl_powell *problem;
  double *fitted, *lo, *hi, *speed, *weight; /* n */
  kink *kinks;                               /* 2 n */
  double *distances;                         /* 2 n */
  int *basis;                                /* p */
  double *edges;                             /* p x 2 p */
  double *trial, *other;                     /* p */
  double rounding;                           /* of the loss */
} descent;

static bool is_lower(const descent *d, double loss, double than) {
  return loss < (1 - TL_POWELL_PROGRESS) * than - d->rounding;
}

/* Leaves the plane's values in `fitted`. */
static double loss_at(descent *d, const double *coef) {
  tl_matrix_combine(d->context, &d->problem->x, 1, coef, NULL, d->fitted);
  double loss = 0;
  for (int i = 0; i < d->problem->x.n; i++)
    loss += tl_powell_row_loss(d->problem, i, d->problem->y[i] - d->fitted[i]);
  return loss;
}

/* Gauss-Jordan on the transpose of the given rows, so that row j of the right half of the p x 2 p
 * row-major `work` is the edge that moves row j by 1 and holds the others. False if singular. */
static bool find_edges(const tl_matrix *x, const int *rows, double *work) {
  const int p = x->p, width = 2 * p;
  for (int j = 0; j < p; j++)
    for (int k = 0; k < width; k++)
      work[tl_offset(width, j) + (size_t)k] = k < p ? x->column[j][rows[k]] : k - p == j;
  for (int k = 0; k < p; k++) {
    double *const row = work + tl_offset(width, k), *best = row;
    for (int j = k + 1; j < p; j++)
      if (fabs(work[tl_offset(width, j) + (size_t)k]) > fabs(best[k]))
        best = work + tl_offset(width, j);
    const double pivot = best[k];
    if (pivot == 0) return false;
    for (int c = 0; c < width; c++) {
      const double scaled = best[c] / pivot;
      best[c] = row[c];
      row[c] = scaled;
    }
    for (int j = 0; j < p; j++) {
      double *const other = work + tl_offset(width, j);
      const double factor = j == k ? 0 : other[k];
      for (int c = k; c < width; c++) other[c] -= factor * row[c];
    }
  }
  return true;
}

static const double *edge(const double *work, int p, int j) {
  return work + tl_offset(2 * p, j) + p;
}

/* Solves the tangent problem at the plane in `fitted`, and moves `coef` to its vertex. */
static tl_status solve_tangent(descent *d, double *coef) {
  const tl_powell *problem = d->problem;
  for (int i = 0; i < problem->x.n; i++) {
    const bool censored = problem->y[i] >= problem->limit[i];
    const bool beyond = !censored && d->fitted[i] > problem->limit[i];
    d->lo[i] = censored || beyond ? 0 : problem->tau - 1;
    d->hi[i] = beyond ? 1 : problem->tau;
  }
  const tl_slopes slopes = {.row_lo = d->lo, .row_hi = d->hi, .weight = problem->weight};
  memcpy(d->trial, coef, (size_t)problem->x.p * sizeof *coef);
  return tl_fit(d->context, &(tl_problem){problem->x, problem->y, slopes, NULL}, TL_METHOD_SCREEN,
                &(tl_hint){d->trial, problem->x.n / 50.0},
                &(tl_solution){.coef = coef, .basis = d->basis});
}

static int by_place(const void *a, const void *b) {
  const double left = ((const kink *)a)->at, right = ((const kink *)b)->at;
  return (left > right) - (left < right);
}

/* Sorts the nearest REACH of the `count` kinks to the front, and returns their number. */
static int nearest_kinks(descent *d, int count) {
  if (count > REACH) {
    for (int k = 0; k < count; k++) d->distances[k] = d->kinks[k].at;
    const double furthest = tl_select(d->distances, count, REACH);
    int kept = 0;
    for (int k = 0; k < count; k++)
      if (d->kinks[k].at < furthest) d->kinks[kept++] = d->kinks[k];
    count = kept;
  }
  qsort(d->kinks, (size_t)count, sizeof(kink), by_place);
  return count;
}

/* The best step t > 0 along sign * speed, as `at`, and the change of loss there, as `bend`. */
static kink search_ray(descent *d, double sign) {
  const tl_powell *problem = d->problem;
  double slope = 0;
  int count = 0;
  for (int i = 0; i < problem->x.n; i++) {
    const double speed = sign * d->speed[i], size = problem->weight[i] * fabs(speed);
    if (speed == 0) continue;
    if (speed > 0) slope -= problem->tau * size;
    const kink pair[] = {{(problem->y[i] - d->fitted[i]) / speed, size},
                         {(problem->limit[i] - d->fitted[i]) / speed, (problem->tau - 1) * size}};
    for (int k = 0; k < 2; k++) {
      if (pair[k].at <= 0)
        slope += pair[k].bend;
      else if (isfinite(pair[k].at))
        d->kinks[count++] = pair[k];
    }
  }
  count = nearest_kinks(d, count);
  kink best = {0, 0}, here = {0, 0};
  for (int k = 0; k < count; k++) {
    here = (kink){d->kinks[k].at, here.bend + slope * (d->kinks[k].at - here.at)};
    slope += d->kinks[k].bend;
    if (here.bend < best.bend - TL_POWELL_PROGRESS * fabs(best.bend)) best = here;
  }
  return (kink){sign * best.at, best.bend};
}

/* Moves to the lowest point on any edge of the vertex. Stays if none is lower. */
static void jump_along_edge(descent *d, tl_powell_fit *fit) {
  const tl_matrix *x = &d->problem->x;
  if (d->basis[x->p - 1] < 0 || !find_edges(x, d->basis, d->edges)) return;
  double fall = -TL_POWELL_PROGRESS * fit->loss;
  bool found = false;
  for (int j = 0; j < x->p; j++) {
    const double *direction = edge(d->edges, x->p, j);
    tl_matrix_combine(d->context, x, 1, direction, NULL, d->speed);
    for (int sign = -1; sign <= 1; sign += 2) {
      const kink best = search_ray(d, sign);
      if (best.bend >= fall) continue;
      for (int k = 0; k < x->p; k++) d->trial[k] = fit->coef[k] + best.at * direction[k];
      fall = best.bend;
      found = true;
    }
    tl_poll(d->context);
  }
  const double loss = found ? loss_at(d, d->trial) : fit->loss;
  if (!is_lower(d, loss, fit->loss)) return;
  memcpy(fit->coef, d->trial, (size_t)x->p * sizeof(double));
  fit->loss = loss;
}

static tl_status descend(descent *d, const tl_powell *problem, bool jumps, tl_powell_fit *fit) {
  d->problem = problem;
  fit->loss = loss_at(d, fit->coef);
  fit->converged = false;
  /* Rounding can make the two kinds of step undo each other, so progress is a new lowest loss. */
  double lowest = fit->loss;
  for (int step = 0; step < problem->max_steps && !fit->converged; step++) {
    const tl_mark mark = tl_mark_now(d->context);
    const tl_status status = solve_tangent(d, fit->coef);
    if (status != TL_OK) return status;
    tl_release(d->context, mark);
    fit->loss = loss_at(d, fit->coef);
    if (jumps && !is_lower(d, fit->loss, lowest)) jump_along_edge(d, fit);
    fit->converged = !is_lower(d, fit->loss, lowest);
    lowest = fit->loss;
  }
  return TL_OK;
}

/* Exponential multiples of the weights. Each is drawn from its row's place in the range of the
 * fitted values, so that neither the rows' order nor the units change it. */
static void resample_weights(descent *d, const double *coef, int round, double *weight) {
  const tl_powell *problem = d->problem;
  double least = INFINITY, most = -INFINITY;
  loss_at(d, coef);
  for (int i = 0; i < problem->x.n; i++) {
    least = fmin(least, d->fitted[i]);
    most = fmax(most, d->fitted[i]);
  }
  for (int i = 0; i < problem->x.n; i++) {
    const double place = most > least ? (d->fitted[i] - least) / (most - least) : 0;
    tl_random random = tl_random_stream((uint64_t)round, (uint64_t)(PLACES * place + 0.5));
    weight[i] = -problem->weight[i] * log(tl_random_uniform(&random));
  }
}

/* Bootstrap restarting: a minimum of the reweighted loss is a new start nearby. */
static tl_status restart(descent *d, const tl_powell *problem, int round, tl_powell_fit *best) {
  const size_t bytes = (size_t)problem->x.p * sizeof(double);
  tl_powell resampled = *problem;
  resample_weights(d, best->coef, round, d->weight);
  resampled.weight = d->weight;
  tl_powell_fit trial = {.coef = memcpy(d->other, best->coef, bytes)};
  tl_status status = descend(d, &resampled, false, &trial);
  d->problem = problem;
  if (status == TL_OK) status = descend(d, problem, false, &trial);
  const bool is_new = is_lower(d, trial.loss, best->loss) || is_lower(d, best->loss, trial.loss);
  if (status == TL_OK && is_new) status = descend(d, problem, true, &trial);
  if (status == TL_OK && trial.converged && is_lower(d, trial.loss, best->loss))
    *best = (tl_powell_fit){memcpy(best->coef, trial.coef, bytes), trial.loss, true};
  return status;
}

tl_status tl_powell_descend(tl_context *context, const tl_powell *problem, tl_powell_fit *fit) {
  const size_t n = (size_t)problem->x.n, p = (size_t)problem->x.p;
  descent d = {.context = context,
               .problem = problem,
               .fitted = TL_NEW(context, double, n),
               .lo = TL_NEW(context, double, n),
               .hi = TL_NEW(context, double, n),
               .speed = TL_NEW(context, double, n),
               .kinks = TL_NEW(context, kink, 2 * n),
               .distances = TL_NEW(context, double, 2 * n),
               .basis = TL_NEW(context, int, p),
               .edges = TL_NEW(context, double, 2 * p * p),
               .weight = TL_NEW(context, double, n),
               .trial = TL_NEW(context, double, p),
               .other = TL_NEW(context, double, p)};
  for (size_t i = 0; i < n; i++) d.rounding += 1e-14 * problem->weight[i] * fabs(problem->y[i]);
  tl_status status = descend(&d, problem, true, fit);
  for (int round = 0; round < problem->restarts && status == TL_OK; round++)
    status = restart(&d, problem, round, fit);
  return status;
}
