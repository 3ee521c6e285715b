#include "design/twins.h"

#include "base/random.h"
#include "linalg/whiten.h"

#include <string.h>

/* Rounding can hide a dependence only once most of a column has cancelled. */
static const double MOSTLY_CANCELLED = 1e-2;

/* Fills `previous` through a hash table of the latest column with each set of rows. */
static bool link_twins(tl_context *context, const tl_compressed *columns, int *previous) {
  const size_t slots = 2 * (size_t)columns->lines;
  int *latest = memset(TL_NEW(context, int, slots), -1, slots * sizeof(int));
  bool found = false;
  for (int j = 0; j < columns->lines; j++) {
    previous[j] = -1;
    if (tl_line_count(columns, j) == 0) continue;
    uint64_t key = 0;
    for (int e = columns->start[j]; e < columns->start[j + 1]; e++)
      key += tl_hash((uint64_t)columns->index[e] + 1);
    size_t slot = (size_t)(key % slots);
    while (latest[slot] >= 0 && !tl_lines_match(columns, j, latest[slot]))
      slot = (slot + 1) % slots;
    previous[j] = latest[slot];
    latest[slot] = j;
    found |= previous[j] >= 0;
  }
  return found;
}

static double overlap(const tl_compressed *columns, const double *weight, int j, int k) {
  const int *row = columns->index + columns->start[j];
  const double *u = columns->value + columns->start[j], *v = columns->value + columns->start[k];
  double sum = 0;
  for (int e = 0; e < tl_line_count(columns, j); e++) sum += weight[row[e]] * u[e] * v[e];
  return sum;
}

/* Gram-Schmidt, repeated if it has to be. `squares` holds the earlier columns' squared lengths. */
static void separate(const tl_compressed *columns, const double *weight, int j, double *squares,
                     const tl_twins *twins) {
  const int count = tl_line_count(columns, j), *row = columns->index + columns->start[j];
  double *v = columns->value + columns->start[j];
  const double whole = squares[j] = overlap(columns, weight, j, j);
  for (int pass = 0; pass < 2 && twins->previous[j] >= 0; pass++) {
    double *taken = twins->taken[j];
    for (int k = twins->previous[j]; k >= 0; k = twins->previous[k]) {
      const double share = squares[k] > 0 ? overlap(columns, weight, j, k) / squares[k] : 0;
      for (int e = 0; e < count; e++) v[e] -= share * columns->value[columns->start[k] + e];
      *taken++ += share;
    }
    squares[j] = overlap(columns, weight, j, j);
    if (squares[j] > MOSTLY_CANCELLED * whole) break;
  }
  if (squares[j] > TL_ALIAS_TOLERANCE * TL_ALIAS_TOLERANCE * whole) return;
  squares[j] = 0;
  for (int e = 0; e < count; e++) v[e] *= weight[row[e]] == 0;
}

tl_twins tl_separate_twins(tl_context *context, const tl_entries *z, const double *weight) {
  tl_twins twins = {.z = *z};
  if (!z->value) return twins;
  const tl_mark mark = tl_mark_now(context);
  const tl_compressed columns = tl_compress_columns(context, z);
  int *previous = TL_NEW(context, int, z->p);
  if (!link_twins(context, &columns, previous)) {
    tl_release(context, mark);
    return twins;
  }
  int *column = TL_NEW(context, int, z->count), *earlier = TL_NEW(context, int, z->p);
  double *squares = TL_NEW(context, double, z->p);
  twins = (tl_twins){{z->n, z->p, z->count, columns.index, column, columns.value},
                     previous,
                     TL_NEW(context, double *, z->p)};
  for (int j = 0; j < z->p; j++) {
    earlier[j] = previous[j] < 0 ? 0 : earlier[previous[j]] + 1;
    twins.taken[j] = TL_ZEROS(context, double, earlier[j]);
    separate(&columns, weight, j, squares, &twins);
    for (int e = columns.start[j]; e < columns.start[j + 1]; e++) column[e] = j;
    if (earlier[j] > 0) tl_poll(context);
  }
  return twins;
}

void tl_twins_expand(const tl_twins *twins, double *coef) {
  for (int j = twins->z.p - 1; twins->previous && j >= 0; j--) {
    const double *taken = twins->taken[j];
    for (int k = twins->previous[j]; k >= 0; k = twins->previous[k]) coef[k] -= *taken++ * coef[j];
  }
}

void tl_twins_pull(const tl_twins *twins, double *pull) {
  for (int j = 0; twins->previous && j < twins->z.p; j++) {
    const double *taken = twins->taken[j];
    for (int k = twins->previous[j]; k >= 0; k = twins->previous[k]) pull[j] -= *taken++ * pull[k];
  }
}
