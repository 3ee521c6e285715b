/* The rows' side of a pivot: the long step along an edge. */
#include "linalg/matrix.h"
#include "solver/simplex_state.h"

#include <string.h>

/* A unit row that moves less than this per unit step is parallel to the edge. */
static const double PARALLEL = 1e-11;
/* Each batch of breakpoints reaches this many times as far as the nearest one left. */
static const double BATCH_REACH = 6;
/* What rounding can leave of a gain that a long sum of equal costs uses up exactly. */
static const double SUM_ROUNDING = 1e-9;
enum { ROWS_PER_LISTED = 10 };

static double jump(const tl_simplex *s, int row) {
  if (!s->constrained) return (s->hi[row] - s->lo[row]) * s->slope_unit * s->length[row];
  return tl_simplex_slope(s, row, 1) - tl_simplex_slope(s, row, -1);
}

/* Beyond its last kink the loss is flat, as at the levels 0 and 1, so the step ends there. */
static tl_step stop_at_last(const tl_simplex *s, int count) {
  tl_breakpoint *points = s->breakpoints;
  while (count > 0 && !(points[count - 1].cost > 0)) count--;
  if (count == 0) return (tl_step){.at = -1};
  return (tl_step){points[count - 1].at, count - 1, 1 / points[count - 1].speed};
}

static tl_step search_rows(tl_simplex *s, double length, double gain) {
  const tl_simplex_rows *rows = s->rows;
  const int n = tl_padded(rows->z.n);
  tl_matrix_combine(s->context, &(tl_matrix){n, s->p, rows->z.column}, 1, s->direction, NULL,
                    s->change);
  double top = s->pivot->speeds(n, PARALLEL * length, s->change, rows->residual, s->speed);
  const double negligible = SUM_ROUNDING * gain;
  int crossed = 0;
  while (top > 0) {
    const int count = s->pivot->collect(n, s->speed, top / BATCH_REACH, top, s->listed, &top);
    tl_breakpoint *batch = s->breakpoints + crossed;
    if (count == 0) break; /* only overflow does this */
    double total = 0;
    for (int k = 0; k < count; k++) {
      const int at = s->listed[k];
      const double cost = jump(s, tl_simplex_row_at(rows, at)) * fabs(s->change[at]);
      batch[k] = (tl_breakpoint){s->speed[at], cost, at};
      total += cost;
    }
    const bool all_crossed = total < gain - 2 * negligible; /* and then in no need of an order */
    if (all_crossed) gain -= total;
    const int stop = all_crossed ? -1 : tl_exhaust_gain(batch, count, &gain);
    if (stop >= 0) return (tl_step){batch[stop].at, crossed + stop, 1 / batch[stop].speed};
    crossed += count;
  }
  return gain <= negligible ? stop_at_last(s, crossed) : (tl_step){.at = -1};
}

/* Follows `direction`, of the given length, until crossings have used up the gain. */
tl_step tl_simplex_find_step(tl_simplex *s, double length, double gain) {
  for (;;) {
    const tl_step step = search_rows(s, length, gain);
    if (s->rows == &s->all) return step;
    if (step.at >= 0 && tl_simplex_stays_in_windows(s, step.length)) return step;
    tl_simplex_close_window(s);
  }
}

/* gradient += the listed rows times their `dual`. Many are quicker to add with all the others. */
static void add_listed_rows(tl_simplex *s, const double *dual, int count) {
  const tl_matrix *z = &s->rows->z;
  double *gradient = s->gradient, drift = 0;
  const bool many = count > z->n / ROWS_PER_LISTED;
  if (many) memset(s->change, 0, (size_t)z->n * sizeof *s->change);
  for (int k = 0; k < count; k++) {
    const int at = s->listed[k];
    const double own = s->change[at] = dual[k];
    for (int j = 0; !many && j < z->p; j++) gradient[j] += own * z->column[j][at];
    drift += fabs(own);
  }
  if (many) tl_matrix_accumulate(s->context, z, s->change, gradient);
  s->gradient_drift += drift;
}

/* Moves the plane. The row in `place` leaves for the given side, and the step's last row loses its
 * dual; the caller then exchanges them in the basis. */
void tl_simplex_take_step(tl_simplex *s, const tl_step *step, int place, int leaving_side) {
  const tl_simplex_rows *rows = s->rows;
  double *residual = rows->residual, *dual_change = s->speed;
  int count = 0;
  for (; count <= step->crossed; count++) {
    const int at = s->listed[count] = s->breakpoints[count].at;
    const int row = tl_simplex_row_at(rows, at), old = (int)s->side[row];
    const int side = count < step->crossed ? -old : 0;
    dual_change[count] = tl_simplex_slope(s, row, side) - tl_simplex_slope(s, row, old);
    tl_simplex_set_side(s, row, side);
    /* Mirrored in advance, since shift() keeps signs. */
    const double beyond = fabs(residual[at] - step->length * s->change[at]);
    residual[at] = side == 0 ? INFINITY : copysign(beyond, side);
    s->change[at] = 0;
  }
  if (s->basis[place] >= 0) {
    const int at = s->listed[count] = s->basis_at[place];
    dual_change[count++] = tl_simplex_slope(s, s->basis[place], leaving_side);
    tl_simplex_set_side(s, s->basis[place], leaving_side);
    residual[at] = copysign(step->length, leaving_side);
    s->change[at] = 0;
  }
  s->pivot->shift(tl_padded(rows->z.n), step->length, s->change, s->nudge, residual);
  tl_simplex_move_windows(s, step->length);
  add_listed_rows(s, dual_change, count);
}

void tl_simplex_add_row(tl_simplex *s, int row, double dual) {
  for (int j = 0; j < s->p; j++) s->gradient[j] += dual * s->all.columns[j][row];
  s->gradient_drift += fabs(dual);
  s->rates_stale = true;
}

void tl_simplex_sum_gradient(tl_simplex *s) {
  double *dual = s->speed;
  const tl_vertex_rows rows = tl_simplex_vertex_rows(s);
  tl_vertex(s->context)->duals(&rows, s->slope_unit, s->cap, dual);
  memcpy(s->gradient, s->pull, (size_t)s->p * sizeof *s->pull);
  tl_matrix_accumulate(s->context, &s->all.z, dual, s->gradient);
  s->gradient_size = sqrt(s->dense->dot(s->n, dual, dual) + s->dense->dot(s->p, s->pull, s->pull));
  s->gradient_drift = 0;
  for (int j = 0; j < s->p; j++) {
    if (s->basis[j] < 0) continue;
    s->basis_lo[j] = tl_simplex_slope(s, s->basis[j], -1);
    s->basis_hi[j] = tl_simplex_slope(s, s->basis[j], 1);
  }
  tl_simplex_update_rates(s);
}
