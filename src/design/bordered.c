/* A design [Z X], factored through that of Z and the Schur complement of the dense columns X. */
#include "design/sparse.h"

#include "base/threads.h"
#include "kernel/dense.h"
#include "linalg/cholesky.h"
#include "linalg/matrix.h"

#include <string.h>

/* The share of a diagonal entry that the subtraction of the Schur complement may get wrong. */
static const double CANCELLATION = 1e-14;

typedef struct {
  const tl_design *z;
  tl_design dense;
  tl_matrix x;
  const double *weight;
  double **cross, **solved; /* [Z X]'DX, and (Z'DZ)^-1 Z'DX */
  double *factor;
  tl_crossed *crossed; /* if not NULL, it solves in place of `solved` and `factor` */
} bordered;

static double row_size(const tl_design *x, int row) {
  const bordered *self = x->data;
  return self->z->row_size(self->z, row) + self->dense.row_size(&self->dense, row);
}

static void multiply(const tl_context *context, const tl_design *x, tl_range rows,
                     const double *coef, double *out) {
  const bordered *self = x->data;
  self->z->multiply(context, self->z, rows, coef, out);
  tl_dense(context)->combine(&self->x, rows, 1, coef + self->z->p, out, out);
}

static void accumulate(const tl_context *context, const tl_design *x, tl_range rows,
                       const double *v, double *sum) {
  const bordered *self = x->data;
  self->z->accumulate(context, self->z, rows, v, sum);
  tl_dense(context)->accumulate(&self->x, rows, v, sum + self->z->p);
}

static tl_status cross_column(tl_context *worker, void *data, int j) {
  const bordered *self = data;
  const tl_design *z = self->z;
  double weighted[TL_BLOCK_ROWS];
  memset(self->cross[j], 0, (size_t)z->p * sizeof(double));
  for (int block = 0; block < tl_block_count(z->n, TL_BLOCK_ROWS); block++) {
    const tl_range rows = tl_block(z->n, TL_BLOCK_ROWS, block);
    tl_dense(worker)->multiply_each(rows.count, self->x.column[j] + rows.from,
                                    self->weight + rows.from, weighted);
    z->accumulate(worker, z, rows, weighted, self->cross[j]);
  }
  return TL_OK;
}

/* Sets `cross`, and leaves X'DX in `factor` too. */
static void fill_cross(tl_context *context, bordered *self, const double *weight) {
  const int k = self->x.p;
  if (k == 0) return;
  self->weight = weight;
  tl_parallel_for(context, k, self->z->entries * k, cross_column, self);
  tl_matrix_gram(context, &self->x, weight, self->factor);
  for (int j = 0; j < k; j++)
    memcpy(self->cross[j] + self->z->p, self->factor + tl_offset(k, j), (size_t)k * sizeof(double));
}

static tl_status factor(tl_context *context, const tl_design *x, const double *weight) {
  bordered *self = x->data;
  const tl_design *z = self->z;
  const int k = self->x.p;
  const tl_status status = z->factor(context, z, weight);
  if (status != TL_OK) return status;
  fill_cross(context, self, weight);
  for (int j = 0; j < k; j++) {
    double *column = self->factor + tl_offset(k, j);
    z->solve(context, z, TL_FINE_SOLVE,
             memcpy(self->solved[j], self->cross[j], (size_t)z->p * sizeof(double)));
    column[j] *= 1 + CANCELLATION;
    for (int i = 0; i <= j; i++)
      column[i] -= tl_dense(context)->dot(z->p, self->cross[i], self->solved[j]);
  }
  tl_cholesky_factor(context, k, 0, self->factor);
  return TL_OK;
}

static void solve(tl_context *context, const tl_design *x, double tolerance, double *v) {
  const bordered *self = x->data;
  const tl_dense_kernels *dense = tl_dense(context);
  const int p = self->z->p, k = self->x.p;
  self->z->solve(context, self->z, tolerance, v);
  for (int j = 0; j < k; j++) v[p + j] -= dense->dot(p, self->cross[j], v);
  tl_cholesky_solve(context, k, self->factor, v + p);
  for (int j = 0; j < k; j++) dense->add_scaled(p, -v[p + j], self->solved[j], v);
}

static tl_status factor_crossed(tl_context *context, const tl_design *x, const double *weight) {
  bordered *self = x->data;
  fill_cross(context, self, weight);
  tl_crossed_factor(context, self->crossed, weight, self->cross);
  return TL_OK;
}

static void solve_crossed(tl_context *context, const tl_design *x, double tolerance, double *v) {
  tl_crossed_solve(context, ((const bordered *)x->data)->crossed, tolerance, v);
}

tl_design tl_bordered_design(tl_context *context, const tl_sparse_design *sparse,
                             const tl_matrix *x) {
  const tl_design *z = &sparse->design;
  if (x->p == 0 && !sparse->crossed) return *z;
  bordered *self = TL_NEW(context, bordered, 1);
  *self = (bordered){.z = z,
                     .dense = tl_dense_design(context, x),
                     .x = *x,
                     .cross = tl_columns_new(context, z->p + x->p, x->p),
                     .solved = tl_columns_new(context, z->p, x->p),
                     .factor = TL_NEW(context, double, tl_offset(x->p, x->p))};
  if (sparse->crossed) self->crossed = tl_crossed_widen(context, sparse->crossed, x->p);
  return (tl_design){.n = z->n,
                     .p = z->p + x->p,
                     .slice_rows = z->slice_rows,
                     .entries = z->entries + self->dense.entries,
                     .data = self,
                     .row_size = row_size,
                     .multiply = multiply,
                     .accumulate = accumulate,
                     .factor = sparse->crossed ? factor_crossed : factor,
                     .solve = sparse->crossed ? solve_crossed : solve};
}
