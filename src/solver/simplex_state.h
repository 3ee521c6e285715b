/* What the simplex's parts share. Everything is in white coordinates with rows of unit length:
 * row i is z_i = T'x_i / length_i, and its slopes are multiplied by length_i.
 *
 * simplex_basis.c   the basis and its inverse
 * simplex_rows.c    the residuals and the long step
 * simplex_window.c  the windows of near rows that keep it short
 * simplex_pivot.c   the pivoting rules
 * simplex_check.c   the check against the original rows, and the answer
 * simplex.c         set-up and changes to the problem */
#ifndef TL_SOLVER_SIMPLEX_STATE_H
#define TL_SOLVER_SIMPLEX_STATE_H

#include "kernel/dense.h"
#include "kernel/pivot.h"
#include "kernel/vertex.h"
#include "linalg/whiten.h"
#include "solver/breakpoints.h"
#include "solver/simplex.h"

#include <math.h>

/* All the rows, or a window on those near the plane. */
typedef struct {
  tl_matrix z;
  double *const *columns;
  double *residual; /* never 0; infinite for the basis, zero rows and the padding */
  int *origin;      /* a window's rows among all; NULL for all */

  /* A window is exact while the plane has moved less than `radius`. */
  double *moved, radius;
  int *outer_at; /* its rows among those round it */
  int capacity, pivots, delay, wait;
} tl_simplex_rows;

enum { TL_WINDOWS = 2 };

struct tl_simplex {
  tl_context *context;
  const tl_dense_kernels *dense;
  const tl_pivot_kernels *pivot;
  int n, p;
  tl_problem problem;
  tl_whitening whitening;
  double response_spread;

  /* By row, padded with zeros. */
  double *lo, *hi; /* the problem's own slopes */
  double *length, *reciprocal, *nudge;
  double *side;
  double slope_unit; /* slopes are multiplied by this, to be of order 1 */
  double cap;        /* stands in for an infinite slope: an exact penalty once large enough */
  bool constrained;
  tl_simplex_rows all, window[TL_WINDOWS], *rows;
  double recent_crossings;

  /* By place in the basis. An empty place has row -1 and zero slopes. */
  int *basis, *basis_at, empty_places;
  double *basis_lo, *basis_hi, *anchor; /* anchor: the point that empty places hold on to */
  tl_edges edges;

  /* The sum of the pull and of dual times row outside the basis. */
  double *gradient, *pull;
  double gradient_size, gradient_drift; /* the norm of its terms; the sum of its updates */
  bool rates_stale;

  int pivots, pivots_at_check;
  double highest; /* the largest |y| in the basis since it last fell far; at first, infinite */
  tl_side_watcher watcher;
  void *watcher_data;

  /* Scratch. */
  double *change, *speed, *direction, *factor, *entering, *point, **basis_x;
  int *listed;
  tl_breakpoint *breakpoints;
};

/* Where a long step ends. The first `crossed` breakpoints lie before it. */
typedef struct {
  int at, crossed; /* at: the entering row's place in `rows`, or -1 if nothing stops the step */
  double length;
} tl_step;

/* The dual of a row on the given side, in the working scale. */
static inline double tl_simplex_slope(const tl_simplex *s, int row, int side) {
  const double slope = side > 0 ? s->hi[row] : s->lo[row];
  if (side == 0) return 0;
  return isinf(slope) ? copysign(s->cap, slope) : slope * s->slope_unit * s->length[row];
}

static inline int tl_simplex_row_at(const tl_simplex_rows *rows, int at) {
  return rows->origin ? rows->origin[at] : at;
}

static inline void tl_simplex_set_side(tl_simplex *s, int row, int side) {
  if (s->watcher && side != s->side[row]) s->watcher(s->watcher_data, row, (int)s->side[row], side);
  s->side[row] = side;
}

static inline tl_vertex_rows tl_simplex_vertex_rows(const tl_simplex *s) {
  return (tl_vertex_rows){tl_padded(s->n), s->lo,    s->hi,  s->length,
                          s->reciprocal,   s->nudge, s->side};
}

/* Gains below this, per unit length of an edge, are rounding. */
static inline double tl_simplex_tolerance(const tl_simplex *s) {
  return 1e-12 * s->gradient_size + 1e-15 * s->gradient_drift;
}

/* simplex_basis.c */
void tl_simplex_build_basis(tl_simplex *s, const int *rows, int count);
void tl_simplex_read_edge(tl_simplex *s, int place, double sign);
void tl_simplex_exchange(tl_simplex *s, int place, int at);
void tl_simplex_update_rates(tl_simplex *s);
void tl_simplex_refine_rates(tl_simplex *s);
void tl_simplex_mend_basis(tl_simplex *s);
bool tl_simplex_solve_basis(tl_simplex *s, double *coef, double *leftover);

/* simplex_rows.c */
tl_step tl_simplex_find_step(tl_simplex *s, double length, double gain);
void tl_simplex_take_step(tl_simplex *s, const tl_step *step, int place, int leaving_side);
void tl_simplex_add_row(tl_simplex *s, int row, double dual);
void tl_simplex_sum_gradient(tl_simplex *s);

/* simplex_window.c. A `step` is along `direction`; closing takes the innermost window. */
bool tl_simplex_stays_in_windows(const tl_simplex *s, double step);
void tl_simplex_move_windows(tl_simplex *s, double step);
void tl_simplex_consider_window(tl_simplex *s, int crossed);
void tl_simplex_close_window(tl_simplex *s);

/* simplex_pivot.c */
tl_status tl_simplex_pivot_to_optimum(tl_simplex *s);

/* simplex_check.c */
void tl_simplex_refresh(tl_simplex *s, bool keep_sides);

#endif
