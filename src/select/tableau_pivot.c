#include "select/tableau.h"

#include <math.h>

/* A row that moves less than this per unit step is parallel to the edge. */
static const double PARALLEL = 1e-10;
/* Each batch of breakpoints reaches this many times as far as the nearest one left. */
static const double BATCH_REACH = 6;
enum { PIVOTS_BETWEEN_POLLS = 32 };

static int row_count(const tl_tableau *t) { return t->first_active + tl_padded(t->edges.p); }

/* change = how far each row moves along the edge */
static void follow_edge(tl_tableau *t, int place, int sign) {
  const tl_matrix x = tl_tableau_columns(t);
  for (int c = 0; c < tl_padded(x.p); c++)
    t->change[t->first_active + c] = c < x.p ? sign * t->component[c][place] : 0;
  for (int c = 0; c < x.p; c++)
    t->scratch[c] = t->change[t->first_active + c] * t->unit[t->active[c]];
  tl_dense(t->context)->combine(&x, (tl_range){0, x.n}, 1, t->scratch, NULL, t->change);
}

static double jump(const tl_tableau *t, int at) {
  if (at >= t->first_active) return 2 * t->price[t->active[at - t->first_active]];
  return t->slopes.weight ? t->slopes.weight[at] : 1;
}

/* The long step: the breakpoint at which crossings have used up the gain, or -1. */
static int find_stop(tl_tableau *t, double length, double gain) {
  const tl_pivot_kernels *pivot = tl_pivot(t->context);
  const int rows = row_count(t);
  double top = pivot->speeds(rows, PARALLEL * length, t->change, t->residual, t->speed);
  for (int crossed = 0, count = 1; top > 0 && count > 0; crossed += count) {
    count = pivot->collect(rows, t->speed, top / BATCH_REACH, top, t->listed, &top);
    for (int k = 0; k < count; k++) {
      const int at = t->listed[k];
      t->breakpoints[crossed + k] =
          (tl_breakpoint){t->speed[at], jump(t, at) * fabs(t->change[at]), at};
    }
    const int stop = tl_exhaust_gain(t->breakpoints + crossed, count, &gain);
    if (stop >= 0) return crossed + stop;
  }
  return -1;
}

/* Gives a row its residual after the step, and lists it if it is of the data. */
static int settle_row(tl_tableau *t, int at, double residual, int count) {
  t->residual[at] = residual;
  t->change[at] = 0;
  if (at >= t->first_active) return count;
  const double dual =
      isinf(residual) ? 0 : (signbit(residual) ? tl_slope_lo : tl_slope_hi)(&t->slopes, at);
  t->listed[count] = at;
  t->speed[count] = dual - t->dual[at];
  t->dual[at] = dual;
  return count + 1;
}

static void take_step(tl_tableau *t, int stop, int leaving, int sign) {
  const double step = 1 / t->breakpoints[stop].speed;
  int count = 0;
  for (int k = 0; k < stop; k++) {
    const int at = t->breakpoints[k].at;
    const double beyond = t->residual[at] - step * t->change[at];
    count = settle_row(t, at, copysign(beyond, -t->residual[at]), count);
  }
  count = settle_row(t, t->breakpoints[stop].at, INFINITY, count);
  count = settle_row(t, leaving, -sign * step, count);
  tl_pivot(t->context)->shift(row_count(t), step, t->change, t->nudge, t->residual);
  for (int slot = 0; slot < t->slots; slot++) {
    const double *values = t->slot_values[slot];
    double sum = 0;
    for (int k = 0; k < count; k++) sum += t->speed[k] * values[t->listed[k]];
    t->gradient[slot] += sum * t->unit[slot];
  }
}

static bool pivot_once(tl_tableau *t, int place) {
  const double forward = t->edges.rate[place] + t->lo[place],
               back = -t->edges.rate[place] - t->hi[place];
  const double length = sqrt(t->edges.square[place]);
  const int sign = forward > back ? 1 : -1;
  const int leaving = t->place[place].row < 0 ? t->first_active + t->edges.p : t->place[place].row;
  if (t->place[place].row < 0) tl_tableau_activate(t, place);
  follow_edge(t, place, sign);
  const int stop = find_stop(t, length, fmax(forward, back) - t->tolerance * length);
  if (stop < 0) return false;
  take_step(t, stop, leaving, sign);
  tl_tableau_exchange(t, place, t->breakpoints[stop].at);
  return true;
}

int tl_tableau_descend(tl_tableau *t) {
  const int limit = 200 * (t->slots + 10) + 4 * t->n;
  const tl_edges priced = {
      .p = t->places, .width = t->edges.width, .square = t->edges.square, .rate = t->edges.rate};
  tl_tableau_update_rates(t);
  for (int pivots = 0; pivots < limit; pivots++) {
    const int place = tl_pivot(t->context)->steepest(&priced, t->lo, t->hi, t->tolerance);
    if (place < 0) return pivots;
    if (!pivot_once(t, place)) break;
    if (pivots % PIVOTS_BETWEEN_POLLS == PIVOTS_BETWEEN_POLLS - 1) tl_poll(t->context);
  }
  return -1;
}
