#include "sparse/schur.h"

#include "linalg/cholesky.h"

#include <string.h>

enum { POLL_EVERY = 64 };

typedef struct {
  int core;
  const tl_compressed *upper;
  double *factor; /* of the core's Schur complement */
} schur;

static double diagonal(const tl_compressed *upper, int j) {
  return upper->value[upper->start[j + 1] - 1];
}

/* The pattern of an earlier column of the same block is the beginning of this one's. */
static void eliminate(const schur *self, int j) {
  const tl_compressed *upper = self->upper;
  const int *index = upper->index + upper->start[j];
  const double *value = upper->value + upper->start[j], inverse = 1 / diagonal(upper, j);
  for (int a = 0; a < tl_line_count(upper, j) - 1; a++) {
    const double scale = value[a] * inverse;
    if (index[a] < self->core) {
      double *column = self->factor + tl_offset(self->core, index[a]);
      for (int b = 0; b <= a; b++) column[index[b]] -= scale * value[b];
    } else {
      double *column = upper->value + upper->start[index[a]];
      for (int b = 0; b <= a; b++) column[b] -= scale * value[b];
    }
  }
}

static bool factor(tl_context *context, void *data, const tl_compressed *upper) {
  schur *self = data;
  const int core = self->core;
  self->upper = upper;
  memset(self->factor, 0, tl_offset(core, core) * sizeof(double));
  for (int j = 0; j < core; j++)
    for (int e = upper->start[j]; e < upper->start[j + 1]; e++)
      self->factor[tl_offset(core, j) + (size_t)upper->index[e]] = upper->value[e];
  for (int j = upper->lines - 1; j >= core; j--) {
    if (!(diagonal(upper, j) > 0)) return false;
    eliminate(self, j);
    if (j % POLL_EVERY == 0) tl_poll(context);
  }
  return tl_cholesky_factor(context, core, 0, self->factor) == core;
}

static void solve(tl_context *context, void *data, int p, double *v) {
  const schur *self = data;
  const tl_compressed *upper = self->upper;
  for (int j = p - 1; j >= self->core; j--) {
    const double scale = v[j] / diagonal(upper, j);
    for (int e = upper->start[j]; e < upper->start[j + 1] - 1; e++)
      v[upper->index[e]] -= scale * upper->value[e];
  }
  tl_cholesky_solve(context, self->core, self->factor, v);
  for (int j = self->core; j < p; j++) {
    double left = v[j];
    for (int e = upper->start[j]; e < upper->start[j + 1] - 1; e++)
      left -= upper->value[e] * v[upper->index[e]];
    v[j] = left / diagonal(upper, j);
  }
}

static void pivots(void *data, int p, double *out) {
  const schur *self = data;
  for (int j = 0; j < self->core; j++) {
    const double root = self->factor[tl_offset(self->core + 1, j)];
    out[j] = root * root;
  }
  for (int j = self->core; j < p; j++) out[j] = diagonal(self->upper, j);
}

tl_sparse_cholesky tl_schur_cholesky(tl_context *context, int core) {
  schur *self = TL_NEW(context, schur, 1);
  *self = (schur){.core = core, .factor = TL_NEW(context, double, tl_offset(core, core))};
  return (tl_sparse_cholesky){self, factor, solve, pivots};
}
