#include "solver/newton.h"

#include "kernel/dense.h"
#include "linalg/cholesky.h"
#include "linalg/matrix.h"

#include <math.h>
#include <string.h>

enum { MAX_STEPS = 200, MAX_SEARCHES = 60, MAX_STALLS = 3, GATHER_ROWS = 8192 };

/* A line search ends once the slope has fallen to this share of its first value. */
static const double SEARCH_TOLERANCE = 0.01;
/* Cholesky pivots below this share of their diagonal entry are rounding. */
static const double PIVOT_TOLERANCE = 1e-14;
/* Damping is a multiple of the relative gradient, which keeps the convergence fast. The multiple
 * falls after a full step and rises after a short one. */
static const double MOST_CAUTION = 0.01, LEAST_CAUTION = 1e-8, LEAST_DAMPING = 1e-13;
/* Below this relative gradient, steps that bring no new low are put down to rounding. */
static const double ROUNDING_ZONE = 1e-9;

tl_newton tl_newton_new(tl_context *context, const tl_matrix *x) {
  const size_t square = tl_offset(x->p, x->p);
  return (tl_newton){.x = *x,
                     .caution = MOST_CAUTION,
                     .magnitude = TL_NEW(context, double, x->p),
                     .curvature = TL_ZEROS(context, double, x->n),
                     .gram = TL_ZEROS(context, double, square),
                     .by_row = TL_NEW(context, double, x->n),
                     .hessian = TL_NEW(context, double, square),
                     .descent = TL_NEW(context, double, x->p),
                     .direction = TL_NEW(context, double, x->p)};
}

/* gram += the rows whose curvature differs from `old` (NULL: zeros), times that difference. */
static void add_changed_rows(tl_context *context, tl_newton *newton, const double *old) {
  const int n = newton->x.n, p = newton->x.p, room = tl_min(n, GATHER_ROWS);
  const tl_mark mark = tl_mark_now(context);
  int *rows = TL_NEW(context, int, room);
  double *change = TL_NEW(context, double, room);
  for (int i = 0; i < n;) {
    int count = 0;
    for (; i < n && count < room; i++) {
      rows[count] = i;
      change[count] = newton->curvature[i] - (old ? old[i] : 0);
      count += change[count] != 0;
    }
    const tl_mark gathered = tl_mark_now(context);
    const tl_matrix part = tl_matrix_rows(context, &newton->x, rows, count);
    tl_matrix_gram(context, &part, change, newton->hessian);
    for (int j = 0; j < p; j++)
      tl_dense(context)->add_scaled(p, 1, newton->hessian + tl_offset(p, j),
                                    newton->gram + tl_offset(p, j));
    tl_release(context, gathered);
  }
  tl_release(context, mark);
}

void tl_newton_refresh(tl_context *context, tl_newton *newton) {
  const int n = newton->x.n, p = newton->x.p;
  double *old = newton->curvature, *now = newton->by_row;
  newton->score_size =
      tl_ramp(context)->scores(&newton->loss, n, newton->residuals, newton->scores, now);
  newton->curvature = now;
  newton->by_row = old;
  int changed = 0, curved = 0;
  for (int i = 0; i < n; i++) {
    changed += now[i] != old[i];
    curved += now[i] != 0;
  }
  if (changed == 0) return;
  if (tl_min(changed, curved) > n / 2) {
    tl_matrix_gram(context, &newton->x, now, newton->gram);
    return;
  }
  if (curved <= changed) memset(newton->gram, 0, tl_offset(p, p) * sizeof *newton->gram);
  add_changed_rows(context, newton, curved <= changed ? NULL : old);
}

/* Sets the descent and the Hessian, and returns the largest relative gradient. */
static double linearise(tl_context *context, tl_newton *newton) {
  const int p = newton->x.p;
  memset(newton->descent, 0, (size_t)p * sizeof *newton->descent);
  tl_matrix_accumulate(context, &newton->x, newton->scores, newton->descent);
  memcpy(newton->hessian, newton->gram, tl_offset(p, p) * sizeof *newton->hessian);
  if (newton->envelope)
    tl_envelope_add(newton->envelope, p, newton->coef, newton->descent, newton->hessian);
  double largest = 0;
  for (int j = 0; j < p; j++)
    if (newton->magnitude[j] > 0)
      largest = fmax(largest, fabs(newton->descent[j]) / newton->magnitude[j]);
  return largest == 0 ? 0 : fmin(1, largest / newton->score_size);
}

static void find_direction(tl_context *context, tl_newton *newton, double gradient) {
  const int p = newton->x.p;
  const double damping = newton->damping * fmax(LEAST_DAMPING, newton->caution * gradient);
  for (int j = 0; j < p; j++)
    newton->hessian[tl_offset(p + 1, j)] += damping * newton->magnitude[j] * newton->magnitude[j];
  tl_cholesky_factor(context, p, PIVOT_TOLERANCE, newton->hessian);
  memcpy(newton->direction, newton->descent, (size_t)p * sizeof *newton->direction);
  tl_cholesky_solve(context, p, newton->hessian, newton->direction);
  tl_matrix_combine(context, &newton->x, 1, newton->direction, NULL, newton->by_row);
}

static tl_bend bend_at(const tl_context *context, const tl_newton *newton, double t) {
  tl_bend bend =
      tl_ramp(context)->along(&newton->loss, newton->x.n, newton->residuals, newton->by_row, t);
  if (!newton->envelope) return bend;
  const tl_bend penalty = tl_envelope_along(newton->envelope, newton->coef, newton->direction, t);
  return (tl_bend){bend.slope + penalty.slope, bend.curve + penalty.curve};
}

/* Newton's method on the slope, which rises with t, kept inside a shrinking bracket. */
static double step_length(const tl_context *context, const tl_newton *newton, double fall) {
  double low = 0, high = INFINITY, t = 1;
  for (int search = 0; search < MAX_SEARCHES; search++) {
    const tl_bend bend = bend_at(context, newton, t);
    if (fabs(bend.slope) <= SEARCH_TOLERANCE * fall) return t;
    *(bend.slope < 0 ? &low : &high) = t;
    const double next = t - bend.slope / bend.curve;
    t = next > low && next < fmin(high, 8 * t) ? next : fmin((low + high) / 2, 8 * t);
  }
  return low;
}

tl_status tl_newton_solve(tl_context *context, tl_newton *newton, double tolerance) {
  const tl_dense_kernels *dense = tl_dense(context);
  double least = INFINITY;
  for (int step = 0, stalls = 0;; step++, newton->iterations++) {
    tl_poll(context);
    tl_newton_refresh(context, newton);
    const double gradient = linearise(context, newton);
    stalls += gradient > least / 2 && gradient < ROUNDING_ZONE;
    least = fmin(least, gradient);
    if (gradient <= tolerance || stalls == MAX_STALLS) return TL_OK;
    if (step == MAX_STEPS) return TL_ITERATION_LIMIT;
    find_direction(context, newton, gradient);
    const double fall = dense->dot(newton->x.p, newton->descent, newton->direction);
    const double t = fall > 0 ? step_length(context, newton, fall) : 0;
    if (t == 0) return TL_OK;
    newton->caution = fmin(MOST_CAUTION, fmax(LEAST_CAUTION, newton->caution * (t > 0.9    ? 0.1
                                                                                : t < 0.01 ? 3
                                                                                           : 1)));
    dense->add_scaled(newton->x.p, t, newton->direction, newton->coef);
    dense->add_scaled(newton->x.n, -t, newton->by_row, newton->residuals);
  }
}
