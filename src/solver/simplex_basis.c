/* The basis and its inverse, kept by rank-one updates and rebuilt when those have drifted. */
#include "linalg/matrix.h"
#include "solver/simplex_state.h"

#include <string.h>

enum { MAX_REFINEMENTS = 4 };
/* A unit row that leaves less than this outside the rows already chosen depends on them. */
static const double INDEPENDENT = 1e-9;
static const double DRIFT_TOLERANCE = 1e-12;
/* A term below this share of a response is what refinement leaves of an exact zero. */
static const double VANISHING_TERM = 1e-20;

static tl_matrix edge_matrix(const tl_simplex *s) {
  return tl_matrix_of(s->edges.component, s->edges.width, s->p);
}

/* out[j] = v'edge_j, over the padded width. */
static void along_edges(const tl_simplex *s, const double *v, double *out) {
  const tl_matrix edges = edge_matrix(s);
  s->dense->combine(&edges, (tl_range){0, edges.n}, 1, v, NULL, out);
}

/* out = sum_j v[j] edge_j */
static void mix_edges(const tl_simplex *s, const double *v, double *out) {
  const tl_matrix edges = edge_matrix(s);
  memset(out, 0, (size_t)s->p * sizeof *out);
  s->dense->accumulate(&edges, (tl_range){0, s->p}, v, out);
}

void tl_simplex_read_edge(tl_simplex *s, int place, double sign) {
  for (int k = 0; k < s->p; k++) s->direction[k] = sign * s->edges.component[k][place];
}

void tl_simplex_update_rates(tl_simplex *s) {
  along_edges(s, s->gradient, s->edges.rate);
  s->rates_stale = false;
}

/* One step of refinement, so that the rates balance the gradient even if the basis is nearly
 * singular. */
void tl_simplex_refine_rates(tl_simplex *s) {
  for (int k = 0; k < s->p; k++) {
    s->entering[k] = s->gradient[k];
    for (int j = 0; j < s->p; j++)
      s->entering[k] -= s->all.columns[k][s->basis[j]] * s->edges.rate[j];
  }
  along_edges(s, s->entering, s->factor);
  s->dense->add_scaled(s->p, 1, s->factor, s->edges.rate);
}

static void seat_row(tl_simplex *s, int place, int at) {
  const int row = tl_simplex_row_at(s->rows, at);
  s->empty_places -= s->basis[place] < 0;
  s->basis[place] = row;
  s->basis_at[place] = at;
  s->basis_lo[place] = tl_simplex_slope(s, row, -1);
  s->basis_hi[place] = tl_simplex_slope(s, row, 1);
}

void tl_simplex_exchange(tl_simplex *s, int place, int at) {
  for (int k = 0; k < s->p; k++) s->entering[k] = s->rows->columns[k][at];
  along_edges(s, s->entering, s->factor);
  const double scale = 1 / s->factor[place];
  for (int k = 0; k < s->p; k++) {
    s->direction[k] = scale * s->edges.component[k][place];
    s->edges.component[k][place] = 0;
  }
  s->factor[place] = -1;
  s->pivot->update_edges(&s->edges, s->factor, s->direction, s->gradient);
  s->rates_stale = false;
  seat_row(s, place, at);
}

static void empty_basis(tl_simplex *s) {
  for (int j = 0; j < s->p; j++) {
    memset(s->edges.component[j], 0, (size_t)s->edges.width * sizeof(double));
    s->edges.component[j][j] = s->edges.square[j] = 1;
    s->basis[j] = -1;
    s->basis_lo[j] = s->basis_hi[j] = 0;
  }
  s->empty_places = s->p;
  s->rates_stale = true;
}

/* Gauss-Jordan elimination changes component k of the edges only once place k is filled. These are
 * those components, in the order of filling. */
typedef struct {
  int count, *place;
  double **component;
} changed_components;

/* Sets `factor` to the row along each edge, and returns the empty place where it is greatest. */
static int best_place(tl_simplex *s, const changed_components *changed, int row) {
  for (int k = 0; k < s->p; k++) s->factor[k] = s->basis[k] < 0 ? s->all.columns[k][row] : 0;
  for (int m = 0; m < changed->count; m++) s->entering[m] = s->all.columns[changed->place[m]][row];
  s->dense->combine(&(tl_matrix){s->p, changed->count, (const double *const *)changed->component},
                    (tl_range){0, s->edges.width}, 1, s->entering, s->factor, s->factor);
  int best = -1;
  double greatest = INDEPENDENT;
  for (int j = 0; j < s->p; j++) {
    if (s->basis[j] >= 0 || !(fabs(s->factor[j]) > greatest)) continue;
    best = j;
    greatest = fabs(s->factor[j]);
  }
  return best;
}

static void eliminate(tl_simplex *s, changed_components *changed, int place) {
  const double scale = 1 / s->factor[place];
  changed->place[changed->count] = place;
  changed->component[changed->count++] = s->edges.component[place];
  s->factor[place] = -1;
  for (int m = 0; m < changed->count; m++) {
    double *component = changed->component[m];
    const double multiple = scale * component[place];
    component[place] = 0;
    s->dense->add_scaled(s->edges.width, -multiple, s->factor, component);
  }
}

/* Needs the window closed. */
void tl_simplex_build_basis(tl_simplex *s, const int *rows, int count) {
  empty_basis(s);
  if (count == 0) return;
  const tl_mark mark = tl_mark_now(s->context);
  changed_components changed = {0, TL_NEW(s->context, int, s->p),
                                TL_NEW(s->context, double *, s->p)};
  for (int k = 0; k < count && s->empty_places > 0; k++) {
    const int place = rows[k] < 0 ? -1 : best_place(s, &changed, rows[k]);
    if (place < 0) continue;
    eliminate(s, &changed, place);
    seat_row(s, place, rows[k]);
    if (k % 64 == 63) tl_poll(s->context);
  }
  tl_release(s->context, mark);
  /* A zero update, which computes the edges' lengths. */
  memset(s->direction, 0, (size_t)s->p * sizeof *s->direction);
  s->pivot->update_edges(&s->edges, s->factor, s->direction, s->gradient);
}

/* Tries the inverse on one vector, and rebuilds it if the error is well above rounding. */
void tl_simplex_mend_basis(tl_simplex *s) {
  if (s->empty_places > 0) return;
  for (int j = 0; j < s->p; j++) s->factor[j] = 1 / sqrt(s->edges.square[j]);
  mix_edges(s, s->factor, s->direction);
  for (int k = 0; k < s->p; k++)
    for (int j = 0; j < s->p; j++) s->factor[j] -= s->all.columns[k][s->basis[j]] * s->direction[k];
  if (s->dense->dot(s->p, s->factor, s->factor) <= s->p * DRIFT_TOLERANCE * DRIFT_TOLERANCE) return;
  const tl_mark mark = tl_mark_now(s->context);
  tl_simplex_build_basis(s, TL_CLONE(s->context, int, s->basis, s->p), s->p);
  tl_release(s->context, mark);
}

/* The white step that puts the basis's original rows on the plane. False if they are already.
 * An error in one of their residuals moves the whole plane, and would give false sides to tied rows
 * whose own terms are all near zero; so these sums are the most precise. */
static bool correction(tl_simplex *s, const double *coef, double *step) {
  const tl_matrix rows = tl_matrix_of(s->basis_x, s->p, s->p);
  bool needed = false;
  tl_vertex(s->context)->basis_residuals(&rows, coef, s->basis_x[s->p], s->factor);
  for (int j = 0; j < s->p; j++) {
    s->factor[j] *= s->basis[j] < 0 ? 0 : s->reciprocal[s->basis[j]];
    needed |= s->factor[j] != 0;
  }
  mix_edges(s, s->factor, step);
  return needed;
}

static void snap_zeros(const tl_simplex *s, double *coef) {
  const double *y = s->basis_x[s->p];
  double least = INFINITY;
  for (int j = 0; j < s->p; j++)
    if (y[j] != 0 && fabs(y[j]) < least) least = fabs(y[j]);
  for (int k = 0; k < s->p && least < INFINITY; k++) {
    int j = 0;
    while (j < s->p && fabs(s->basis_x[k][j] * coef[k]) <= VANISHING_TERM * least) j++;
    if (j == s->p) coef[k] = 0;
  }
}

/* Iterative refinement with accurate residuals. `leftover`, if given, gets the white step from
 * the rounded coefficients to the exact vertex. Returns whether there is such a step. */
bool tl_simplex_solve_basis(tl_simplex *s, double *coef, double *leftover) {
  const int p = s->p;
  for (int k = 0; k < p; k++) coef[k] = s->empty_places > 0 ? s->anchor[k] : 0;
  if (s->empty_places == p) return false;
  for (int k = 0; k <= p; k++) {
    const double *from = k < p ? s->problem.x.column[k] : s->problem.y;
    for (int j = 0; j < p; j++) s->basis_x[k][j] = s->basis[j] < 0 ? 0 : from[s->basis[j]];
  }
  for (int round = 0; round < MAX_REFINEMENTS && correction(s, coef, s->direction); round++) {
    tl_unwhiten_step(s->context, &s->whitening, s->direction, NULL, s->entering);
    bool settled = true;
    for (int k = 0; k < p; k++) {
      coef[k] += s->entering[k];
      settled &= fabs(s->entering[k]) <= 1e-10 * fabs(coef[k]);
    }
    if (settled) break;
  }
  if (s->empty_places == 0) snap_zeros(s, coef);
  return leftover && correction(s, coef, leftover);
}

void tl_simplex_coef(tl_simplex *simplex, double *coef) {
  tl_simplex_solve_basis(simplex, coef, NULL);
}

const int *tl_simplex_basis(const tl_simplex *simplex) { return simplex->basis; }
