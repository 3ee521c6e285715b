#include "base/random.h"
#include "linalg/matrix.h"
#include "select/tableau.h"
#include "solver/rounding.h"

#include <math.h>
#include <string.h>

enum { LEAST_ROOM = 32 };
static const double NUDGE = 1e-60;
/* Gains below this share of the largest possible gradient are rounding. */
static const double GAIN_TOLERANCE = 1e-13;
/* A row that moves less than this along a unit edge depends on the rows already chosen. */
static const double INDEPENDENT = 1e-9;

static tl_tableau *new_tableau(tl_context *context, tl_working *working, int room) {
  const tl_selection *model = working->model;
  const int n = model->x.n, width = tl_padded(room), rows = tl_padded(n) + width;
  const int components = tl_min(room, n + 1);
  tl_tableau *t = TL_NEW(context, tl_tableau, 1);
  *t = (tl_tableau){.context = context,
                    .working = working,
                    .slopes = tl_quantile_slopes(model->tau, model->weight),
                    .n = n,
                    .first_active = tl_padded(n),
                    .room = room,
                    .tolerance = GAIN_TOLERANCE * working->moments.total *
                                 sqrt(model->tau * (1 - model->tau)),
                    .response_spread = tl_response_spread(model->y, n),
                    .stale = true,
                    .column = TL_NEW(context, int, room),
                    .slot_of = TL_ZEROS(context, int, model->x.p + 1),
                    .place = TL_NEW(context, tl_place, room),
                    .active = TL_NEW(context, int, components),
                    .values = TL_NEW(context, const double *, components),
                    .component = tl_columns_new(context, room, components),
                    .listed = TL_NEW(context, int, rows + 1),
                    .breakpoints = TL_NEW(context, tl_breakpoint, rows)};
  t->edges.component = t->component;
  double **const short_fields[] = {&t->unit,         &t->price,     &t->gradient,  &t->lo,
                                   &t->hi,           &t->factor,    &t->direction, &t->scratch,
                                   &t->edges.square, &t->edges.rate};
  for (int k = 0; k < 10; k++) *short_fields[k] = TL_ZEROS(context, double, width);
  double **const long_fields[] = {&t->residual, &t->change, &t->speed, &t->nudge, &t->dual};
  for (int k = 0; k < 5; k++) *long_fields[k] = TL_ZEROS(context, double, rows + 1);
  tl_random random = {0};
  for (int i = 0; i < rows; i++) t->nudge[i] = NUDGE * tl_random_uniform(&random);
  return t;
}

static tl_matrix edge_matrix(const tl_tableau *t) {
  return tl_matrix_of(t->component, t->edges.width, t->edges.p);
}

/* out[place] = v'components, over the padded width. */
static void along_edges(const tl_tableau *t, const double *v, double *out) {
  const tl_matrix edges = edge_matrix(t);
  tl_dense(t->context)->combine(&edges, (tl_range){0, edges.n}, 1, v, NULL, out);
}

void tl_tableau_mix_edges(const tl_tableau *t, const double *v, double *out) {
  const tl_matrix edges = edge_matrix(t);
  memset(out, 0, (size_t)edges.p * sizeof *out);
  tl_dense(t->context)->accumulate(&edges, (tl_range){0, t->places}, v, out);
}

static double entry(const tl_tableau *t, int row, int slot) {
  return t->slot_values[slot][row] * t->unit[slot];
}

static void set_place(tl_tableau *t, int place, tl_place holds) {
  t->place[place] = holds;
  t->lo[place] = holds.row < 0 ? -t->price[holds.slot] : tl_slope_lo(&t->slopes, holds.row);
  t->hi[place] = holds.row < 0 ? t->price[holds.slot] : tl_slope_hi(&t->slopes, holds.row);
}

static void set_place_count(tl_tableau *t, int count) {
  t->places = count;
  t->edges.width = tl_padded(count);
}

/* The new edge moves the slot, and the active ones so that the basis's rows stay on the plane. */
static void append_idle(tl_tableau *t, int slot) {
  const int place = t->places;
  for (int j = 0; j < place; j++)
    t->factor[j] = t->place[j].row < 0 ? 0 : -entry(t, t->place[j].row, slot);
  tl_tableau_mix_edges(t, t->factor, t->direction);
  for (int c = 0; c < t->edges.p; c++) t->component[c][place] = t->direction[c];
  t->edges.square[place] = 1 + tl_dense(t->context)->dot(t->edges.p, t->direction, t->direction);
  set_place(t, place, (tl_place){-1, slot});
  set_place_count(t, place + 1);
}

static void remove_place(tl_tableau *t, int place) {
  const int last = t->places - 1;
  for (int c = 0; c < t->edges.p; c++) {
    t->component[c][place] = t->component[c][last];
    t->component[c][last] = 0;
  }
  t->place[place] = t->place[last];
  t->edges.square[place] = t->edges.square[last];
  t->edges.square[last] = t->edges.rate[last] = t->lo[last] = t->hi[last] = 0;
  set_place_count(t, last);
}

void tl_tableau_activate(tl_tableau *t, int place) {
  const int c = t->edges.p++, slot = t->place[place].slot;
  memset(t->component[c], 0, (size_t)tl_padded(t->room) * sizeof(double));
  t->component[c][place] = 1;
  t->active[c] = slot;
  t->values[c] = t->slot_values[slot];
  t->place[place].slot = -1;
}

static void remove_component(tl_tableau *t, int c) {
  const int last = --t->edges.p;
  double *spare = t->component[c], *residual = t->residual + t->first_active;
  t->component[c] = t->component[last];
  t->component[last] = spare;
  t->active[c] = t->active[last];
  t->values[c] = t->values[last];
  residual[c] = residual[last];
  residual[last] = INFINITY;
}

/* The gradient by component, with the duals of the penalty rows. */
static const double *active_gradient(tl_tableau *t) {
  for (int c = 0; c < t->edges.p; c++) {
    const int slot = t->active[c];
    t->scratch[c] = t->gradient[slot] + copysign(t->price[slot], t->residual[t->first_active + c]);
  }
  return t->scratch;
}

void tl_tableau_update_rates(tl_tableau *t) {
  along_edges(t, active_gradient(t), t->edges.rate);
  for (int j = 0; j < t->places; j++)
    if (t->place[j].slot >= 0) t->edges.rate[j] += t->gradient[t->place[j].slot];
}

/* factor = how far a row of data moves along each edge */
static void project_row(tl_tableau *t, int row) {
  for (int c = 0; c < t->edges.p; c++) t->scratch[c] = entry(t, row, t->active[c]);
  along_edges(t, t->scratch, t->factor);
  for (int j = 0; j < t->places; j++)
    if (t->place[j].slot >= 0) t->factor[j] += entry(t, row, t->place[j].slot);
}

void tl_tableau_exchange(tl_tableau *t, int place, int at) {
  const int leaving = at - t->first_active;
  if (leaving < 0) {
    project_row(t, at);
    set_place(t, place, (tl_place){at, -1});
  } else {
    memcpy(t->factor, t->component[leaving], (size_t)t->edges.width * sizeof(double));
    set_place(t, place, (tl_place){-1, t->active[leaving]});
    remove_component(t, leaving);
  }
  const double scale = 1 / t->factor[place];
  for (int c = 0; c < t->edges.p; c++) {
    t->direction[c] = scale * t->component[c][place];
    t->component[c][place] = 0;
  }
  t->factor[place] = -1;
  for (int j = 0; j < t->places; j++) {
    const int slot = t->place[j].slot;
    t->edges.square[j] = slot >= 0;
    t->edges.rate[j] = slot >= 0 ? t->gradient[slot] : 0;
  }
  tl_wide_edges(t->context)->update(&t->edges, t->factor, t->direction, active_gradient(t));
}

/* The place of the idle slot, not zero in the working fit, that a row moves with most; or -1. */
static int best_place(tl_tableau *t, int row) {
  int best = -1;
  double best_score = INDEPENDENT * INDEPENDENT;
  project_row(t, row);
  for (int j = 0; j < t->places; j++) {
    const double score = t->factor[j] * t->factor[j] / t->edges.square[j];
    if (t->place[j].slot < 0 || t->working->coef[t->place[j].slot] == 0 || score <= best_score)
      continue;
    best = j;
    best_score = score;
  }
  return best;
}

void tl_tableau_rebuild(tl_tableau *t) {
  const tl_working *working = t->working;
  t->edges.p = 0;
  while (t->places > 0) remove_place(t, t->places - 1);
  for (int slot = 0; slot < working->count; slot++)
    if (working->coef[slot] != 0) append_idle(t, slot);
  for (int i = 0; i < t->first_active + tl_padded(t->room); i++)
    t->residual[i] = i < t->n && tl_row_is_present(&t->slopes, i) ? t->nudge[i] : INFINITY;
  for (int k = 0; k < working->basis_count; k++) {
    const int row = working->basis[k], place = best_place(t, row);
    if (place < 0) continue;
    tl_tableau_activate(t, place);
    tl_tableau_exchange(t, place, row);
    t->residual[row] = INFINITY;
    if (k % 64 == 63) tl_poll(t->context);
  }
  for (int slot = 0; slot < working->count; slot++)
    if (working->coef[slot] == 0) append_idle(t, slot);
  for (int c = 0; c < t->edges.p; c++)
    t->residual[t->first_active + c] = t->nudge[t->first_active + c];
  /* Rows on the plane take the side of their dual. */
  for (int i = 0; i < t->n; i++)
    if (working->scores[i] < 0 && isfinite(t->residual[i])) t->residual[i] = -t->nudge[i];
}

/* Where the column of an old slot is now, or -1. */
static int moved_slot(const tl_tableau *t, int old) {
  const int column = t->column[old], slot = t->slot_of[column];
  return slot < t->working->count && t->working->column[slot] == column ? slot : -1;
}

static void read_slots(tl_tableau *t) {
  const tl_working *working = t->working;
  t->slot_values = tl_working_matrix(working).column;
  for (int slot = 0; slot < working->count; slot++) {
    t->slot_of[working->column[slot]] = slot;
    t->unit[slot] = 1 / tl_working_entry(working, slot);
    t->price[slot] = working->run[slot].norm * t->unit[slot];
  }
}

/* Drops the places of retired columns and adds the new ones. False if an active one has left. */
static bool follow_slots(tl_tableau *t) {
  const int count = t->working->count;
  const tl_mark mark = tl_mark_now(t->context);
  bool *known = TL_ZEROS(t->context, bool, count), intact = true;
  const double *old_gradient = TL_CLONE(t->context, double, t->gradient, t->slots);
  for (int old = 0; old < t->slots; old++) {
    const int slot = moved_slot(t, old);
    if (slot < 0) continue;
    known[slot] = true;
    t->gradient[slot] = old_gradient[old];
  }
  for (int c = 0; intact && c < t->edges.p; c++) {
    t->active[c] = moved_slot(t, t->active[c]);
    intact = t->active[c] >= 0;
    if (intact) t->values[c] = t->slot_values[t->active[c]];
  }
  for (int j = t->places - 1; intact && j >= 0; j--)
    if (t->place[j].row < 0 && (t->place[j].slot = moved_slot(t, t->place[j].slot)) < 0)
      remove_place(t, j);
  for (int j = 0; intact && j < t->places; j++) set_place(t, j, t->place[j]);
  for (int slot = 0; intact && slot < count; slot++) {
    if (known[slot]) continue;
    append_idle(t, slot);
    t->gradient[slot] =
        t->unit[slot] * tl_dense(t->context)->dot(t->n, t->slot_values[slot], t->dual);
  }
  tl_release(t->context, mark);
  return intact;
}

tl_tableau *tl_tableau_follow(tl_context *context, tl_working *working) {
  if (!working->tableau || working->tableau->room < working->count) {
    tl_working_drop_cache(context, working);
    const int room = tl_min(working->model->x.p + 1, tl_max(LEAST_ROOM, 3 * working->count));
    working->tableau = new_tableau(context, working, room);
  }
  tl_tableau *t = working->tableau;
  read_slots(t);
  if (!t->stale) t->stale = !follow_slots(t);
  t->slots = working->count;
  memcpy(t->column, working->column, (size_t)working->count * sizeof *t->column);
  return t;
}
