/* In Douglas and Rachford's form. Each row has a state v = r + u, where r is its residual and u its
 * dual times `step` / kink. Clipping v to the slopes gives u; least squares, weighted by the kinks,
 * then gives the plane whose residuals f come nearest r - u; and v moves by f - r. */
#include "solver/admm.h"

#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "sample/select.h"

#include <math.h>
#include <string.h>

/* Any over-relaxation below 2 converges, and so does any step, here in median absolute residuals.
 */
static const double RELAXATION = 1.8, STEP = 1.2;
/* A round after which fewer than this many rows for each column have changed side is the last. The
 * simplex then needs about a tenth of a pivot for each column. */
static const double SETTLED = 0.04;
enum { ROUND = 10, MOST_ROUNDS = 30, BLOCK_ROWS = 128 };

typedef struct {
  const tl_problem *problem;
  double step, relaxation;
  double *kink, *level; /* hi - lo, and hi over that */
  tl_whitening whitening;
  double scale; /* (X' diag(kink) X)^-1 = scale T T' */
  double *coef, *state;
  signed char *side; /* as at the end of the last round */
} splitting;

static double scaled_dual(const splitting *s, int i) {
  const double hi = s->step * s->level[i], lo = hi - s->step, v = s->state[i];
  return v > hi ? hi : v < lo ? lo : v;
}

/* Moves the states, and sums the next least-squares problem while the rows are in cache. */
static void advance_rows(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const splitting *s = data;
  double f[BLOCK_ROWS];
  tl_dense(worker)->combine(&s->problem->x, rows, -1, s->coef, s->problem->y + rows.from, f);
  for (int k = 0, i = rows.from; k < rows.count; k++, i++) {
    s->state[i] += s->relaxation * (f[k] - s->state[i] + scaled_dual(s, i));
    f[k] = s->kink[i] * (f[k] - s->state[i] + 2 * scaled_dual(s, i));
  }
  tl_dense(worker)->accumulate(&s->problem->x, rows, f, sum);
}

static void iterate(tl_context *context, const splitting *s) {
  const tl_problem *problem = s->problem;
  const int p = problem->x.p;
  const tl_mark mark = tl_mark_now(context);
  double *gradient = TL_ZEROS(context, double, p), *white = TL_NEW(context, double, p);
  if (problem->pull) tl_dense(context)->add_scaled(p, s->step, problem->pull, gradient);
  tl_run_pass(context, &(tl_pass){advance_rows, s, problem->x.n, BLOCK_ROWS, 2.0 * p, (size_t)p},
              gradient);
  tl_whiten_gradient(context, &s->whitening, gradient, white);
  for (int j = 0; j < p; j++) white[j] *= s->scale;
  tl_unwhiten_step(context, &s->whitening, white, s->coef, s->coef);
  tl_release(context, mark);
}

/* How many rows have changed side since the last call. */
static int count_changes(const splitting *s) {
  int changes = 0;
  for (int i = 0; i < s->problem->x.n; i++) {
    const double r = s->state[i] - scaled_dual(s, i);
    const signed char side = (signed char)((r > 0) - (r < 0));
    changes += side != s->side[i] && s->kink[i] > 0;
    s->side[i] = side;
  }
  return changes;
}

/* c if T'X' diag(kink) X T is I / c, as one column of it shows; else 0. */
static double whitening_scale(tl_context *context, const splitting *s,
                              const tl_whitening *offered) {
  const tl_matrix *x = &s->problem->x;
  const int p = x->p;
  double *image = TL_NEW(context, double, x->n), *sum = TL_ZEROS(context, double, 2 * p);
  tl_matrix_combine(context, x, 1, offered->transform.column[p - 1], NULL, image);
  tl_dense(context)->multiply_each(x->n, s->kink, image, image);
  tl_matrix_accumulate(context, x, image, sum);
  double *column = sum + p;
  tl_whiten_gradient(context, offered, sum, column);
  const double own = column[p - 1];
  return tl_dense(context)->dot(p - 1, column, column) < 1e-12 * own * own ? 1 / own : 0;
}

/* False if a slope is infinite, the columns lack rank, or most rows lie on the plane already. */
static bool start(tl_context *context, const tl_whitening *offered, splitting *s) {
  const tl_problem *problem = s->problem;
  const int n = problem->x.n;
  for (int i = 0; i < n; i++) {
    s->kink[i] = tl_slope_hi(&problem->slopes, i) - tl_slope_lo(&problem->slopes, i);
    s->level[i] = s->kink[i] > 0 ? tl_slope_hi(&problem->slopes, i) / s->kink[i] : 0;
  }
  tl_matrix_combine(context, &problem->x, -1, s->coef, problem->y, s->state);
  if (!tl_vector_is_finite(s->kink, n) || !tl_vector_is_finite(s->state, n)) return false;
  s->step = STEP * tl_rough_quantile(context, s->state, n, 0.5, true);
  if (s->step == 0) return false;
  const double scale = offered ? whitening_scale(context, s, offered) : 0;
  const bool fits = offered && scale > 0;
  s->whitening = fits ? *offered : tl_whiten(context, &problem->x, s->kink);
  s->scale = fits ? scale : 1;
  return s->whitening.rank == problem->x.p;
}

const double *tl_admm_point(tl_context *context, const tl_problem *problem,
                            const tl_whitening *offered, const double *rough) {
  const int n = problem->x.n, p = problem->x.p;
  double *coef = TL_CLONE(context, double, rough, p);
  const tl_mark mark = tl_mark_now(context);
  splitting s = {.problem = problem,
                 .kink = TL_NEW(context, double, n),
                 .level = TL_NEW(context, double, n),
                 .coef = coef,
                 .state = TL_NEW(context, double, n),
                 .side = TL_ZEROS(context, signed char, n)};
  const int rounds = start(context, offered, &s) ? MOST_ROUNDS : 0;
  bool settled = false;
  for (int round = 0; round < rounds && !settled; round++) {
    for (int k = 0; k < ROUND; k++) {
      iterate(context, &s);
      s.relaxation = RELAXATION; /* the first plane did not come from the states */
    }
    settled = count_changes(&s) < SETTLED * p;
    tl_poll(context);
  }
  tl_release(context, mark);
  return settled && tl_vector_is_finite(coef, p) ? coef : NULL;
}
