#include "linalg/cholesky.h"

#include "kernel/dense.h"
#include "linalg/matrix.h"

#include <math.h>
#include <string.h>

enum { PANEL = 12, UPDATED_COLUMNS = 96 };

/* The rows from `first`, of which the next `height` are being made. */
typedef struct {
  tl_matrix r;
  int first, height;
  double *a;
} panel;

/* Takes the finished rows of R out of the panel, in some of the columns from `first` on. */
static void update_columns(tl_context *worker, const void *data, tl_range columns, double *sum) {
  (void)sum;
  const panel *own = data;
  const int first = own->first, height = own->height, from = first + columns.from;
  const tl_matrix left = {first, height, own->r.column + first};
  const tl_matrix right = {first, columns.count, own->r.column + from};
  double known[PANEL * UPDATED_COLUMNS];
  memset(known, 0, tl_offset(height, columns.count) * sizeof *known);
  tl_dense(worker)->cross(&left, &right, (tl_range){0, first}, known);
  for (int j = 0; j < columns.count; j++) {
    double *column = own->a + tl_offset(own->r.p, from + j) + first;
    for (int k = 0; k < height; k++) column[k] -= known[tl_offset(height, j) + (size_t)k];
  }
}

static void update_panel(tl_context *context, const panel *own) {
  const double work = 0.3 * own->first * own->height;
  tl_run_pass(context,
              &(tl_pass){update_columns, own, own->r.p - own->first, UPDATED_COLUMNS, work, 0},
              NULL);
  if (own->first % (16 * PANEL) == 0) tl_poll(context);
}

/* Finishes row k of R; the rows above `first` are already taken out of it. */
static bool finish_row(int p, int first, int k, double least_pivot, double *a) {
  double *own = a + tl_offset(p, k);
  double pivot = own[k];
  for (int i = first; i < k; i++) pivot -= own[i] * own[i];
  const bool kept = pivot > least_pivot && pivot > 0;
  own[k] = kept ? sqrt(pivot) : 0;
  const double scale = kept ? 1 / own[k] : 0;
  for (int j = k + 1; j < p; j += 2) { /* two at once, to halve the wait for each sum */
    double *left = a + tl_offset(p, j), *right = j + 1 < p ? left + p : left;
    double left_entry = left[k], right_entry = right[k];
    for (int i = first; i < k; i++) {
      left_entry -= own[i] * left[i];
      right_entry -= own[i] * right[i];
    }
    left[k] = kept ? left_entry * scale : 0;
    right[k] = kept ? right_entry * scale : 0;
  }
  if (!kept) memset(own, 0, (size_t)k * sizeof *own);
  return kept;
}

int tl_cholesky_factor(tl_context *context, int p, double tolerance, double *a) {
  const tl_mark mark = tl_mark_now(context);
  const tl_matrix r = tl_matrix_view(context, a, p, p);
  int rank = 0;
  for (int first = 0; first < p; first += PANEL) {
    const int height = tl_min(PANEL, p - first);
    double least_pivot[PANEL];
    for (int k = 0; k < height; k++) least_pivot[k] = tolerance * r.column[first + k][first + k];
    if (first > 0) update_panel(context, &(panel){r, first, height, a});
    for (int k = 0; k < height; k++) rank += finish_row(p, first, first + k, least_pivot[k], a);
  }
  for (int j = 0; j < p; j++)
    memset(a + tl_offset(p, j) + j + 1, 0, (size_t)(p - j - 1) * sizeof *a);
  tl_release(context, mark);
  return rank;
}

void tl_cholesky_forward(const tl_context *context, int p, const double *factor, double *v) {
  const tl_dense_kernels *dense = tl_dense(context);
  for (int j = 0; j < p; j++) {
    const double *column = factor + tl_offset(p, j);
    v[j] = column[j] > 0 ? (v[j] - dense->dot(j, column, v)) / column[j] : 0;
  }
}

void tl_cholesky_backward(const tl_context *context, int p, const double *factor, double *v) {
  const tl_dense_kernels *dense = tl_dense(context);
  for (int j = p - 1; j >= 0; j--) {
    if (v[j] == 0) continue;
    const double *column = factor + tl_offset(p, j);
    v[j] = column[j] > 0 ? v[j] / column[j] : 0;
    dense->add_scaled(j, -v[j], column, v);
  }
}

void tl_cholesky_solve(const tl_context *context, int p, const double *factor, double *v) {
  tl_cholesky_forward(context, p, factor, v);
  tl_cholesky_backward(context, p, factor, v);
}

void tl_cholesky_invert(const tl_context *context, int p, const double *factor, double *inverse) {
  memset(inverse, 0, tl_offset(p, p) * sizeof *inverse);
  for (int j = 0; j < p; j++) {
    inverse[tl_offset(p + 1, j)] = 1;
    tl_cholesky_solve(context, p, factor, inverse + tl_offset(p, j));
  }
}
