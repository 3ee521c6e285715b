/* Pivots work on running sums. An answer counts only once fresh sums over the working columns show
 * that its dual is feasible and complementary. */
#include "linalg/matrix.h"
#include "select/tableau.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MAX_CHECKS = 6, REFINEMENTS = 2 };
/* A residual or effect below this share of the slopes' effects and the response's spread is zero.
 */
static const double ZERO_EFFECT = 1e-13;
/* The dual must balance each column to this many tolerances of the gain. */
static const double BALANCE = 100;
/* With edges longer than this, small gains can hide large steps. */
static const double LONGEST_EDGE = 1e6;

/* Solves the basis for the active coefficients, into `direction`, and the residuals, into `change`.
 */
static void solve_basis(tl_tableau *t) {
  const tl_matrix x = tl_tableau_columns(t);
  const double *y = t->working->model->y, *left = y;
  memset(t->direction, 0, (size_t)x.p * sizeof(double));
  for (int round = 0; round < REFINEMENTS; round++, left = t->change) {
    for (int j = 0; j < t->places; j++)
      t->factor[j] = t->place[j].row < 0 ? 0 : left[t->place[j].row];
    tl_tableau_mix_edges(t, t->factor, t->scratch);
    for (int c = 0; c < x.p; c++) {
      t->direction[c] += t->scratch[c];
      t->scratch[c] = t->direction[c] * t->unit[t->active[c]];
    }
    tl_matrix_combine(t->context, &x, -1, t->scratch, y, t->change);
  }
}

static double rounding_level(const tl_tableau *t) {
  double level = ZERO_EFFECT * t->response_spread;
  for (int c = 0; c < t->edges.p; c++) {
    const bool is_intercept = t->column[t->active[c]] == t->working->model->x.p;
    level += (is_intercept ? 4 * DBL_EPSILON : ZERO_EFFECT) * fabs(t->direction[c]);
  }
  return level;
}

/* Takes a fresh residual; one that is zero keeps its side. False if the side has changed. */
static bool adopt(tl_tableau *t, int at, double fresh) {
  const double old = t->residual[at];
  t->residual[at] = fresh == 0 ? copysign(t->nudge[at], old) : fresh;
  return signbit(old) == signbit(t->residual[at]);
}

/* gradient = X'dual */
static void sum_gradient(const tl_tableau *t, const double *dual, double *gradient) {
  const tl_matrix x = tl_working_matrix(t->working);
  memset(gradient, 0, (size_t)x.p * sizeof *gradient);
  tl_matrix_accumulate(t->context, &x, dual, gradient);
  tl_dense(t->context)->multiply_each(x.p, gradient, t->unit, gradient);
}

typedef enum { SOUND, SIDES_CHANGED, DRIFTED } verdict;

/* Makes the vertex the working fit, and replaces the running sums by fresh ones. */
static verdict measure(tl_tableau *t) {
  tl_working *working = t->working;
  solve_basis(t);
  const double zero = rounding_level(t);
  bool held = true, on_plane = true;
  memset(working->coef, 0, (size_t)t->slots * sizeof(double));
  for (int c = 0; c < t->edges.p; c++) {
    const double coef = fabs(t->direction[c]) <= zero ? 0 : t->direction[c];
    working->coef[t->active[c]] = coef * t->unit[t->active[c]];
    held &= adopt(t, t->first_active + c, -coef);
  }
  for (int i = 0; i < t->n; i++) {
    const double r = working->residuals[i] = fabs(t->change[i]) <= zero ? 0 : t->change[i];
    t->dual[i] = 0;
    if (isinf(t->residual[i])) continue;
    held &= adopt(t, i, r);
    t->dual[i] = t->residual[i] > 0 ? tl_slope_hi(&t->slopes, i) : tl_slope_lo(&t->slopes, i);
  }
  working->basis_count = 0;
  for (int j = 0; j < t->places; j++) {
    if (t->place[j].row < 0) continue;
    working->basis[working->basis_count++] = t->place[j].row;
    on_plane &= working->residuals[t->place[j].row] == 0;
  }
  sum_gradient(t, t->dual, t->gradient);
  tl_tableau_update_rates(t);
  return !on_plane ? DRIFTED : held ? SOUND : SIDES_CHANGED;
}

/* Completes the dual over the basis, within its bounds, and checks it against every slot. */
static bool dual_balances(tl_tableau *t) {
  tl_working *working = t->working;
  memcpy(working->scores, t->dual, (size_t)t->n * sizeof(double));
  for (int j = 0; j < t->places; j++) {
    if (!(t->edges.square[j] <= LONGEST_EDGE * LONGEST_EDGE)) return false;
    if (t->place[j].row >= 0)
      working->scores[t->place[j].row] = fmin(t->hi[j], fmax(t->lo[j], -t->edges.rate[j]));
  }
  double *balance = t->scratch;
  sum_gradient(t, working->scores, balance);
  for (int slot = 0; slot < t->slots; slot++) {
    const double coef = working->coef[slot], price = t->price[slot];
    const double excess =
        coef == 0 ? fabs(balance[slot]) - price : fabs(balance[slot] - copysign(price, coef));
    if (!(excess <= BALANCE * t->tolerance)) return false;
  }
  return true;
}

bool tl_tableau_solve(tl_context *context, tl_working *working) {
  tl_tableau *t = tl_tableau_follow(context, working);
  for (int check = 0, rebuilds = 0; check < MAX_CHECKS; check++) {
    if (t->stale) {
      if (rebuilds++ == 2) break;
      tl_tableau_rebuild(t);
      measure(t);
    }
    t->stale = tl_tableau_descend(t) < 0;
    const verdict found = t->stale ? DRIFTED : measure(t);
    if (found == SIDES_CHANGED) continue;
    t->stale = found == DRIFTED || !dual_balances(t);
    if (t->stale) continue;
    working->loss = tl_dense(context)->dot(t->n, working->scores, working->residuals);
    working->gap = 0;
    return true;
  }
  t->stale = true;
  return false;
}
