/* Pivots work on running sums. An answer counts only once fresh sums over the working columns show
 * that its dual is feasible and complementary. */
#include "linalg/matrix.h"
#include "select/tableau.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MAX_CHECKS = 9, WINDOWED_CHECKS = 3, REFINEMENTS = 2, PICKING_COST = 16 };
/* A residual or effect below this share of the slopes' effects and the response's spread is zero.
 */
static const double ZERO_EFFECT = 1e-13;
/* The dual must balance each column to this many tolerances of the gain. */
static const double BALANCE = 100;
/* With edges longer than this, small gains can hide large steps. */
static const double LONGEST_EDGE = 1e6;

/* Some columns on rows that include the basis: place j, if it holds a row, is row `at[j]`. */
typedef struct {
  tl_matrix x;
  const double *y;
  int *at;
} basis_rows;

/* Picking a row out costs as much as passing over many, so a large basis is left among the rest. */
static basis_rows rows_of_basis(const tl_tableau *t, tl_matrix x) {
  basis_rows rows = {x, t->working->model->y, TL_NEW(t->context, int, t->places)};
  int *picked = TL_NEW(t->context, int, t->places), count = 0;
  const bool picks = PICKING_COST * t->edges.p < t->n;
  for (int j = 0; j < t->places; j++) {
    rows.at[j] = picks && t->place[j].row >= 0 ? count : t->place[j].row;
    if (t->place[j].row >= 0) picked[count++] = t->place[j].row;
  }
  if (!picks) return rows;
  rows.x = tl_matrix_rows(t->context, &x, picked, count);
  rows.y = tl_vector_rows(t->context, rows.y, picked, count);
  return rows;
}

/* Solves the basis for the active coefficients, into `direction`, and for the working residuals. */
static void solve_basis(tl_tableau *t) {
  const tl_mark mark = tl_mark_now(t->context);
  const tl_matrix x = tl_tableau_columns(t);
  const basis_rows rows = rows_of_basis(t, x);
  const double *left = rows.y;
  memset(t->direction, 0, (size_t)x.p * sizeof(double));
  for (int round = 0; round < REFINEMENTS; round++, left = t->change) {
    if (round > 0) tl_matrix_combine(t->context, &rows.x, -1, t->scratch, rows.y, t->change);
    for (int j = 0; j < t->places; j++) t->factor[j] = rows.at[j] < 0 ? 0 : left[rows.at[j]];
    tl_tableau_mix_edges(t, t->factor, t->scratch);
    for (int c = 0; c < x.p; c++) {
      t->direction[c] += t->scratch[c];
      t->scratch[c] = t->direction[c] * t->unit[t->active[c]];
    }
  }
  tl_matrix_combine(t->context, &x, -1, t->scratch, t->working->model->y, t->working->residuals);
  tl_release(t->context, mark);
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

static void sum_gradient(tl_tableau *t) {
  const tl_matrix x = tl_working_matrix(t->working);
  memset(t->gradient, 0, (size_t)x.p * sizeof *t->gradient);
  tl_matrix_accumulate(t->context, &x, t->dual, t->gradient);
  tl_dense(t->context)->multiply_each(x.p, t->gradient, t->unit, t->gradient);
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
  const tl_sided_rows rows = {t->n,         t->residual, t->dual, t->nudge, t->slopes.weight,
                              t->slopes.lo, t->slopes.hi};
  held &= tl_wide_edges(t->context)->adopt(&rows, zero, working->residuals);
  working->basis_count = 0;
  for (int j = 0; j < t->places; j++) {
    if (t->place[j].row < 0) continue;
    working->basis[working->basis_count++] = t->place[j].row;
    on_plane &= working->residuals[t->place[j].row] == 0;
  }
  sum_gradient(t);
  tl_tableau_update_rates(t);
  return !on_plane ? DRIFTED : held ? SOUND : SIDES_CHANGED;
}

/* Completes the scores over the basis, within their bounds. sum = X'scores over those rows. */
static void score_basis(tl_tableau *t, double *sum) {
  const tl_mark mark = tl_mark_now(t->context);
  const basis_rows rows = rows_of_basis(t, tl_working_matrix(t->working));
  double *score = TL_ZEROS(t->context, double, rows.x.n);
  for (int j = 0; j < t->places; j++) {
    if (t->place[j].row < 0) continue;
    score[rows.at[j]] = fmin(t->hi[j], fmax(t->lo[j], -t->edges.rate[j]));
    t->working->scores[t->place[j].row] = score[rows.at[j]];
  }
  memset(sum, 0, (size_t)t->slots * sizeof *sum);
  tl_matrix_accumulate(t->context, &rows.x, score, sum);
  tl_release(t->context, mark);
}

/* Makes the dual the working scores, and checks it against every slot. */
static bool dual_balances(tl_tableau *t) {
  for (int j = 0; j < t->places; j++)
    if (!(t->edges.square[j] <= LONGEST_EDGE * LONGEST_EDGE)) return false;
  tl_working_take_scores(t->working, t->dual);
  score_basis(t, t->scratch);
  for (int slot = 0; slot < t->slots; slot++) {
    const double coef = t->working->coef[slot], price = t->price[slot];
    const double balance = t->gradient[slot] + t->scratch[slot] * t->unit[slot];
    const double excess = coef == 0 ? fabs(balance) - price : fabs(balance - copysign(price, coef));
    if (!(excess <= BALANCE * t->tolerance)) return false;
  }
  return true;
}

bool tl_tableau_solve(tl_context *context, tl_working *working) {
  tl_tableau *t = tl_tableau_follow(context, working);
  double share = tl_window_share(working);
  for (int check = 0, rebuilds = 0; check < MAX_CHECKS; check++) {
    if (check == WINDOWED_CHECKS) share = 1;
    if (t->stale) {
      if (rebuilds++ == 2) break;
      tl_tableau_rebuild(t);
      measure(t);
    }
    t->stale = (share < 1 ? tl_tableau_descend_nearby(t, share) : tl_tableau_descend(t)) < 0;
    if (t->stale) share = 1;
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
