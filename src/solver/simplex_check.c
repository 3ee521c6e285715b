/* Pivots work on running sums. An answer counts only once it holds for the original rows. */
#include "base/random.h"
#include "linalg/matrix.h"
#include "solver/rounding.h"
#include "solver/simplex_state.h"

#include <string.h>

enum { MAX_CHECKS = 40, RAY_RECHECKS = 2, MAX_CAP_RISES = 5 };
static const double CAP_RISE = 100;
/* Below this share of the rounding's ceiling, even accurate sums cannot tell a sign. */
static const double UNRESOLVED = 1e-11;
/* Of the step from the rounded coefficients to the vertex, as a share of its size. */
static const double LEFTOVER_PRECISION = 1e-13;
/* Of the white rows, as a share of their terms before those cancel: 26 bits beyond a double's. */
static const double WHITE_PRECISION = 0x1p-78;
/* An edge whose loss rises by less than this many tolerances is flat. */
static const double FLAT_EDGE = 1e3;

/* The original rows at the current vertex. `residual` borrows the simplex's scratch. */
typedef struct {
  double *coef, *residual;
  tl_rounding rounding;
} vertex;

static vertex measure_vertex(tl_simplex *s) {
  double *coef = TL_NEW(s->context, double, 2 * s->p), *leftover = coef + s->p;
  double *residual = s->change, *excess = s->speed;
  const bool rounded = tl_simplex_solve_basis(s, coef, leftover);
  tl_matrix_combine_accurately(s->context, &s->problem.x, -1, coef, s->problem.y, residual);
  for (int i = s->n; i < tl_padded(s->n); i++) residual[i] = 0;
  /* Rounding the coefficients moved the plane, but a row exactly on it stays there. */
  if (rounded) {
    const tl_vertex_rows rows = tl_simplex_vertex_rows(s);
    tl_matrix_combine(s->context, &(tl_matrix){rows.n, s->p, s->all.z.column}, 1, leftover, NULL,
                      excess);
    double noise = 0;
    for (int j = 0; j < s->p; j++) {
      const double precision = LEFTOVER_PRECISION + WHITE_PRECISION * s->whitening.magnitude[j];
      noise = fmax(noise, precision * fabs(leftover[j]));
    }
    tl_vertex(s->context)->correct(&rows, excess, noise, residual);
  }
  for (int j = 0; j < s->p; j++)
    if (s->basis[j] >= 0) residual[s->basis[j]] = 0;
  return (vertex){coef, residual, tl_rounding_at(&s->problem, coef, s->response_spread)};
}

static bool sides_hold(const tl_simplex *s, const vertex *at) {
  const tl_vertex_rows rows = tl_simplex_vertex_rows(s);
  const int count = tl_vertex(s->context)->strays(&rows, at->residual, s->listed);
  for (int k = 0; k < count; k++)
    if (!tl_is_on_plane(&at->rounding, s->listed[k], at->residual[s->listed[k]])) return false;
  return true;
}

/* A side for a row on the plane: a finite one, or at random so that the duals nearly cancel. */
static int side_of_tie(const tl_simplex *s, int row) {
  if (isinf(s->lo[row]) || isinf(s->hi[row])) return isinf(s->lo[row]) ? 1 : -1;
  const double chance = tl_random_uniform(&(tl_random){(uint64_t)row});
  return s->lo[row] + chance * (s->hi[row] - s->lo[row]) < 0 ? 1 : -1;
}

static void adopt_sides(tl_simplex *s, const vertex *at) {
  const tl_mark mark = tl_mark_now(s->context);
  const tl_vertex_rows rows = tl_simplex_vertex_rows(s);
  const double *old = s->watcher ? TL_CLONE(s->context, double, s->side, s->n) : NULL;
  const int unresolved =
      tl_vertex(s->context)
          ->take_sides(&rows, at->residual, UNRESOLVED * at->rounding.ceiling, s->listed);
  for (int k = 0; k < unresolved && s->listed[k] < s->n; k++) {
    const int i = s->listed[k];
    const double r = at->residual[i];
    if (r != 0 && !tl_is_on_plane(&at->rounding, i, r))
      s->side[i] = r > 0 ? 1 : -1;
    else if (s->side[i] == 0)
      s->side[i] = side_of_tie(s, i);
  }
  for (int j = 0; j < s->p; j++)
    if (s->basis[j] >= 0) s->side[s->basis[j]] = 0;
  for (int i = 0; old && i < s->n; i++)
    if (s->side[i] != old[i]) s->watcher(s->watcher_data, i, (int)old[i], (int)s->side[i]);
  tl_release(s->context, mark);
}

static void drop_window(tl_simplex *s) {
  s->rows = &s->all;
  memcpy(s->basis_at, s->basis, (size_t)s->p * sizeof *s->basis);
}

/* Replaces the running sums by fresh ones. True if the rows were on the sides believed. */
static bool refresh_at(tl_simplex *s, bool keep_sides, vertex *at) {
  drop_window(s);
  tl_simplex_mend_basis(s);
  *at = measure_vertex(s);
  const bool held = keep_sides && s->empty_places == 0 && sides_hold(s, at);
  if (!held) adopt_sides(s, at);
  const tl_vertex_rows rows = tl_simplex_vertex_rows(s);
  tl_vertex(s->context)->working_residuals(&rows, at->residual, s->all.residual);
  tl_simplex_sum_gradient(s);
  s->pivots_at_check = s->pivots;
  return held;
}

void tl_simplex_refresh(tl_simplex *s, bool keep_sides) {
  const tl_mark mark = tl_mark_now(s->context);
  refresh_at(s, keep_sides, &(vertex){0});
  tl_release(s->context, mark);
}

static bool is_zero(const vertex *at, int row) {
  const double r = at->residual[row];
  return fabs(r) <= at->rounding.ceiling && tl_is_on_plane(&at->rounding, row, r);
}

static bool violates_constraint(const tl_simplex *s, const vertex *at) {
  for (int i = 0; s->constrained && i < s->n; i++) {
    const double r = at->residual[i];
    if (isinf(r > 0 ? s->hi[i] : s->lo[i]) && !tl_is_on_plane(&at->rounding, i, r)) return true;
  }
  return false;
}

static void write_solution(tl_simplex *s, const vertex *at, tl_solution *out) {
  memcpy(out->coef, at->coef, (size_t)s->p * sizeof *out->coef);
  if (out->basis) memcpy(out->basis, s->basis, (size_t)s->p * sizeof *out->basis);
  if (out->dual) tl_simplex_refine_rates(s);
  for (int i = 0; out->dual && i < s->n; i++) out->dual[i] = tl_simplex_dual(s, i);
  if (!out->residuals) return;
  double loss = 0;
  for (int i = 0; i < s->n; i++) {
    const double by_side[] = {s->lo[i], s->hi[i]}, slope = by_side[at->residual[i] > 0];
    const bool zero = isinf(slope) || is_zero(at, i);
    const double r = out->residuals[i] = zero ? 0 : at->residual[i];
    if (!zero) loss += slope * r;
    if (out->fitted) out->fitted[i] = s->problem.y[i] - r;
  }
  out->loss = loss;
}

/* A small pull that makes the loss fall along every flat edge. False if there is no such edge. */
static bool tip_flat_edges(const tl_simplex *s, double *tip) {
  bool found = false;
  for (int j = 0; j < s->p; j++) {
    const double margin = FLAT_EDGE * tl_simplex_tolerance(s) * sqrt(s->edges.square[j]);
    const int sign = (s->edges.rate[j] + s->basis_lo[j] >= -margin) -
                     (s->edges.rate[j] + s->basis_hi[j] <= margin);
    for (int k = 0; sign != 0 && k < s->p; k++)
      tip[k] += 100 * sign * margin * s->all.columns[k][s->basis[j]];
    found |= sign != 0;
  }
  return found;
}

static bool has_ties(const tl_simplex *s, const vertex *at) {
  for (int i = 0; i < s->n; i++)
    if (s->side[i] != 0 && is_zero(at, i)) return true;
  return false;
}

/* A flat edge leads to other optima unless tied rows block it. If the vertex survives a small
 * pull along all flat edges at once, they do. */
static tl_uniqueness judge_uniqueness(tl_simplex *s, const vertex *at) {
  double *tip = TL_ZEROS(s->context, double, s->p);
  if (!tip_flat_edges(s, tip)) return TL_UNIQUE_YES;
  if (!has_ties(s, at)) return TL_UNIQUE_NO;
  const int *basis = TL_CLONE(s->context, int, s->basis, s->p);
  s->dense->add_scaled(s->p, 1, tip, s->pull);
  tl_simplex_sum_gradient(s);
  const tl_status status = tl_simplex_pivot_to_optimum(s);
  s->dense->add_scaled(s->p, -1, tip, s->pull);
  vertex tipped;
  refresh_at(s, true, &tipped);
  if (status != TL_OK) return status == TL_UNBOUNDED ? TL_UNIQUE_NO : TL_UNIQUE_UNKNOWN;
  for (int j = 0; j < s->p; j++)
    if (!is_zero(&tipped, basis[j])) return TL_UNIQUE_NO;
  return TL_UNIQUE_YES;
}

/* Pivots until fresh sums confirm the outcome. */
static tl_status pivot_and_confirm(tl_simplex *s, vertex *at) {
  tl_status status = tl_simplex_pivot_to_optimum(s);
  for (int check = 0; check < MAX_CHECKS && status != TL_ITERATION_LIMIT; check++) {
    const bool at_vertex = s->empty_places == 0;
    if (at_vertex)
      refresh_at(s, true, at);
    else
      tl_simplex_sum_gradient(s);
    const int before = s->pivots;
    const tl_status confirmed = tl_simplex_pivot_to_optimum(s);
    if (s->pivots == before) return at_vertex ? confirmed : TL_UNBOUNDED;
    if (confirmed == TL_UNBOUNDED && status == confirmed && check >= RAY_RECHECKS) return confirmed;
    status = confirmed;
  }
  return TL_ITERATION_LIMIT;
}

/* Is the unbounded edge feasible? Then the problem is unbounded at any penalty, and raising `cap`
 * would only lose the edge's gain in rounding. */
static bool ray_is_feasible(const tl_simplex *s) {
  for (int i = 0; i < s->n; i++)
    if (s->change[i] != 0 && isinf(s->change[i] > 0 ? s->lo[i] : s->hi[i])) return false;
  return true;
}

static tl_status solve_within_constraints(tl_simplex *s, vertex *at) {
  for (int rise = 0;; rise++) {
    const tl_status status = pivot_and_confirm(s, at);
    if (!s->constrained || status == TL_ITERATION_LIMIT) return status;
    if (status == TL_OK && !violates_constraint(s, at)) return TL_OK;
    if (status == TL_UNBOUNDED && ray_is_feasible(s)) return status;
    if (rise == MAX_CAP_RISES) return status == TL_OK ? TL_INFEASIBLE : status;
    s->cap *= CAP_RISE;
    tl_simplex_sum_gradient(s);
  }
}

tl_status tl_simplex_solve(tl_simplex *simplex, tl_solution *out) {
  const tl_mark mark = tl_mark_now(simplex->context);
  const int before = simplex->pivots;
  vertex at = {0};
  tl_status status = solve_within_constraints(simplex, &at);
  out->iterations = simplex->pivots - before;
  out->unique = TL_UNIQUE_UNKNOWN;
  if (status == TL_OK && !tl_vector_is_finite(at.coef, simplex->p)) status = TL_NUMERICAL_FAILURE;
  if (status == TL_OK) {
    write_solution(simplex, &at, out);
    if (out->decide_unique) out->unique = judge_uniqueness(simplex, &at);
  }
  tl_release(simplex->context, mark);
  return status;
}
