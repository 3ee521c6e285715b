/* Pivots on the rows near the plane, while the others keep their duals. Nothing holds those to
 * their sides: one that has crossed is found by the check that follows, and pivoting goes on. */
#include "linalg/matrix.h"
#include "sample/select.h"
#include "select/tableau.h"

#include <math.h>
#include <string.h>

/* More rows lie near the plane than cross it. */
static const double ROWS_PER_CROSSING = 8, ROWS_PER_SLOT = 6, FEWEST_ROWS = 64;
static const double WIDEST_WINDOW = 0.3;

double tl_window_share(const tl_working *working) {
  const double rows =
      ROWS_PER_CROSSING * working->crossings + ROWS_PER_SLOT * working->count + FEWEST_ROWS;
  return rows < WIDEST_WINDOW * working->model->x.n ? rows / working->model->x.n : 1;
}

/* The rows nearest the plane, and then those of the basis. */
static int list_near_rows(const tl_tableau *t, double share, int *rows) {
  const double radius = tl_rough_quantile(t->context, t->residual, t->n, share, true);
  int count = tl_pivot(t->context)->within(t->first_active, t->residual, radius, rows);
  for (int j = 0; j < t->places; j++)
    if (t->place[j].row >= 0) rows[count++] = t->place[j].row;
  return count;
}

static void point_at_values(tl_tableau *t) {
  for (int c = 0; c < t->edges.p; c++) t->values[c] = t->slot_values[t->active[c]];
}

/* A tableau on some rows, which shares all that is not by row. */
static tl_tableau open_window(const tl_tableau *t, const int *rows, int count) {
  tl_context *context = t->context;
  const int penalties = tl_padded(t->room);
  tl_tableau near = *t;
  near.n = count;
  near.first_active = tl_padded(count);
  near.slot_values =
      tl_matrix_rows(context, &(tl_matrix){t->n, t->slots, t->slot_values}, rows, count).column;
  near.slopes.weight = tl_vector_rows(context, t->slopes.weight, rows, count);
  near.dual = tl_vector_rows(context, t->dual, rows, count);
  near.residual = TL_NEW(context, double, near.first_active + penalties);
  for (int k = 0; k < near.first_active; k++)
    near.residual[k] = k < count ? t->residual[rows[k]] : INFINITY;
  memcpy(near.residual + near.first_active, t->residual + t->first_active,
         (size_t)penalties * sizeof(double));
  for (int j = t->places - 1; j >= 0; j--)
    if (t->place[j].row >= 0) near.place[j].row = --count;
  point_at_values(&near);
  return near;
}

static void close_window(tl_tableau *t, const tl_tableau *near, const int *rows) {
  t->edges = near->edges;
  for (int k = 0; k < near->n; k++) {
    t->residual[rows[k]] = near->residual[k];
    t->dual[rows[k]] = near->dual[k];
  }
  memcpy(t->residual + t->first_active, near->residual + near->first_active,
         (size_t)tl_padded(t->room) * sizeof(double));
  for (int j = 0; j < t->places; j++)
    if (t->place[j].row >= 0) t->place[j].row = rows[t->place[j].row];
  point_at_values(t);
}

int tl_tableau_descend_nearby(tl_tableau *t, double share) {
  const tl_mark mark = tl_mark_now(t->context);
  int *rows = TL_NEW(t->context, int, t->first_active + t->places + 1);
  const int count = list_near_rows(t, share, rows);
  tl_tableau near = open_window(t, rows, count);
  const int pivots = tl_tableau_descend(&near);
  close_window(t, &near, rows);
  tl_release(t->context, mark);
  return pivots;
}
