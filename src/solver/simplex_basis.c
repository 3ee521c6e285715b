/* The basis and its inverse, kept by rank-one updates and rebuilt when those have drifted. */
#include "linalg/matrix.h"
#include "solver/rounding.h"
#include "solver/simplex_state.h"

#include <string.h>

enum { MAX_REFINEMENTS = 4, PANEL_ROWS = 24 };
/* A unit row that leaves less than this outside the rows already chosen depends on them. */
static const double INDEPENDENT = 1e-9;
static const double DRIFT_TOLERANCE = 1e-12;
/* A term below this share of a response is what refinement leaves of an exact zero. */
static const double VANISHING_TERM = 1e-20;
/* Refinement ends once it changes no coefficient by more than this share. */
static const double SETTLED = 1e-10;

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

/* along[b] = row b of the panel along each edge. */
static void panel_along_edges(tl_simplex *s, const changed_components *changed, const int *rows,
                              int count, double *const *along) {
  const int width = s->edges.width;
  if (changed->count > 0) {
    double **entries = tl_columns_new(s->context, changed->count, count);
    for (int m = 0; m < changed->count; m++)
      for (int b = 0; b < count; b++) entries[b][m] = s->all.columns[changed->place[m]][rows[b]];
    const tl_matrix components = tl_matrix_of(changed->component, width, changed->count),
                    by = tl_matrix_of(entries, changed->count, count);
    tl_matrix_product(s->context, &components, &by, along);
  } else {
    for (int b = 0; b < count; b++) memset(along[b], 0, (size_t)width * sizeof **along);
  }
  for (int k = 0; k < s->p; k++)
    for (int b = 0; s->basis[k] < 0 && b < count; b++) along[b][k] += s->all.columns[k][rows[b]];
}

/* The empty place on whose edge a row is greatest, or -1 if it depends on the rows seated. */
static int best_place(const tl_simplex *s, const double *along) {
  int best = -1;
  double greatest = INDEPENDENT;
  for (int j = 0; j < s->p; j++) {
    if (s->basis[j] >= 0 || !(fabs(along[j]) > greatest)) continue;
    best = j;
    greatest = fabs(along[j]);
  }
  return best;
}

/* One step of elimination on some vectors, where `factor` has -1 in place of its `pivot`. */
static void eliminate(const tl_simplex *s, const double *factor, int place, double pivot,
                      double *const *vectors, int count) {
  for (int m = 0; m < count; m++) {
    const double multiple = vectors[m][place] / pivot;
    vectors[m][place] = 0;
    s->dense->add_scaled(s->edges.width, -multiple, factor, vectors[m]);
  }
}

typedef struct {
  const changed_components *changed;
  int older, width;
} panel_update;

/* The panel's steps are linear, and took the unit vector of each place that they filled to that
 * place's component. So they take an older component c to the rest of c plus those times c's
 * entries there. */
static void update_older(tl_context *worker, const void *data, tl_range older, double *sum) {
  (void)sum;
  const panel_update *job = data;
  const changed_components *changed = job->changed;
  const int count = changed->count - job->older, *places = changed->place + job->older;
  double *const *own = changed->component + older.from;
  double **entries = tl_columns_new(worker, count, older.count);
  double **added = tl_columns_new(worker, job->width, older.count);
  for (int m = 0; m < older.count; m++)
    for (int b = 0; b < count; b++) {
      entries[m][b] = own[m][places[b]];
      own[m][places[b]] = 0;
    }
  const tl_matrix newer = tl_matrix_of(changed->component + job->older, job->width, count),
                  by = tl_matrix_of(entries, count, older.count);
  tl_dense(worker)->product(&newer, (tl_range){0, job->width}, &by, added);
  for (int m = 0; m < older.count; m++)
    tl_dense(worker)->add_scaled(job->width, 1, added[m], own[m]);
}

/* Seats those of a few rows that are independent. Taken together, they change the older components
 * by a product of matrices, which is several times quicker than a pass for each. */
static void seat_panel(tl_simplex *s, changed_components *changed, const int *rows, int count) {
  const tl_mark mark = tl_mark_now(s->context);
  const panel_update job = {changed, changed->count, s->edges.width};
  double **along = tl_columns_new(s->context, job.width, count);
  panel_along_edges(s, changed, rows, count, along);
  for (int b = 0; b < count; b++) {
    const int place = best_place(s, along[b]);
    if (place < 0) continue;
    const double pivot = along[b][place];
    along[b][place] = -1;
    changed->place[changed->count] = place;
    changed->component[changed->count++] = s->edges.component[place];
    eliminate(s, along[b], place, pivot, changed->component + job.older,
              changed->count - job.older);
    eliminate(s, along[b], place, pivot, along + b + 1, count - b - 1);
    seat_row(s, place, rows[b]);
  }
  if (changed->count > job.older)
    tl_run_pass(s->context, &(tl_pass){update_older, &job, job.older, 4, 0.3 * count * s->p, 0},
                NULL);
  tl_release(s->context, mark);
}

/* Needs the window closed. */
void tl_simplex_build_basis(tl_simplex *s, const int *rows, int count) {
  empty_basis(s);
  if (count == 0) return;
  const tl_mark mark = tl_mark_now(s->context);
  changed_components changed = {0, TL_NEW(s->context, int, s->p),
                                TL_NEW(s->context, double *, s->p)};
  for (int k = 0; k < count && s->empty_places > 0;) {
    if (changed.count > 0) tl_poll(s->context);
    int panel[PANEL_ROWS], size = 0;
    for (; k < count && size < PANEL_ROWS; k++)
      if (rows[k] >= 0) panel[size++] = rows[k];
    seat_panel(s, &changed, panel, size);
  }
  tl_release(s->context, mark);
  /* A zero update, which computes the edges' lengths. */
  memset(s->factor, 0, (size_t)s->edges.width * sizeof *s->factor);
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
 * whose own terms are all near zero; so these sums are the most precise. Given `excused`, rows
 * within their own rounding stay where they are. */
static bool correction(tl_simplex *s, const double *coef, const tl_rounding *excused,
                       double *step) {
  const tl_matrix rows = tl_matrix_of(s->basis_x, s->p, s->p);
  bool needed = false;
  tl_vertex(s->context)->basis_residuals(&rows, coef, s->basis_x[s->p], s->factor);
  for (int j = 0; j < s->p; j++) {
    const int row = s->basis[j];
    const bool stays = row < 0 || (excused && tl_is_on_plane(excused, row, s->factor[j]));
    s->factor[j] *= stays ? 0 : s->reciprocal[row];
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

/* Iterative refinement with accurate residuals. False if the coefficients were still moving. */
static bool refine(tl_simplex *s, const tl_rounding *excused, double *coef) {
  bool settled = false;
  for (int round = 0; round < MAX_REFINEMENTS && !settled; round++) {
    settled = true;
    if (!correction(s, coef, excused, s->direction)) break;
    tl_unwhiten_step(s->context, &s->whitening, s->direction, NULL, s->entering);
    for (int k = 0; k < s->p; k++) {
      coef[k] += s->entering[k];
      settled &= fabs(s->entering[k]) <= SETTLED * fabs(coef[k]);
    }
  }
  if (s->empty_places == 0) snap_zeros(s, coef);
  return settled;
}

/* `leftover`, if given, gets the white step from the rounded coefficients to the exact vertex.
 * Returns whether there is such a step. */
bool tl_simplex_solve_basis(tl_simplex *s, double *coef, double *leftover) {
  const int p = s->p;
  for (int k = 0; k < p; k++) coef[k] = s->empty_places > 0 ? s->anchor[k] : 0;
  if (s->empty_places == p) return false;
  for (int k = 0; k <= p; k++) {
    const double *from = k < p ? s->problem.x.column[k] : s->problem.y;
    for (int j = 0; j < p; j++) s->basis_x[k][j] = s->basis[j] < 0 ? 0 : from[s->basis[j]];
  }
  /* A row with huge terms keeps a residual that no rounded coefficients remove, and the error of
   * each step that tries moves the other rows off the plane. So those are refined without it. */
  if (!refine(s, NULL, coef)) {
    const tl_rounding excused = tl_rounding_at(&s->problem, coef, s->response_spread);
    refine(s, &excused, coef);
  }
  return leftover && correction(s, coef, NULL, leftover);
}

void tl_simplex_coef(tl_simplex *simplex, double *coef) {
  tl_simplex_solve_basis(simplex, coef, NULL);
}

const int *tl_simplex_basis(const tl_simplex *simplex) { return simplex->basis; }
