#include "design/design.h"

#include "kernel/dense.h"
#include "linalg/cholesky.h"
#include "linalg/matrix.h"

#include <math.h>

/* A pivot this small beside its diagonal entry is rounding error. */
static const double LOST_PIVOT = 1e-15;

typedef struct {
  tl_matrix x;
  double *factor;
} dense_design;

static double row_size(const tl_design *x, int row) {
  const dense_design *self = x->data;
  double size = 0;
  for (int j = 0; j < x->p; j++) size += fabs(self->x.column[j][row]);
  return size;
}

static void multiply(const tl_context *context, const tl_design *x, tl_range rows,
                     const double *coef, double *out) {
  const dense_design *self = x->data;
  tl_dense(context)->combine(&self->x, rows, 1, coef, NULL, out);
}

static void accumulate(const tl_context *context, const tl_design *x, tl_range rows,
                       const double *v, double *sum) {
  const dense_design *self = x->data;
  tl_dense(context)->accumulate(&self->x, rows, v, sum);
}

static tl_status factor(tl_context *context, const tl_design *x, const double *weight) {
  const dense_design *self = x->data;
  tl_matrix_gram(context, &self->x, weight, self->factor);
  tl_cholesky_factor(context, x->p, LOST_PIVOT, self->factor);
  return TL_OK;
}

static void solve(tl_context *context, const tl_design *x, double tolerance, double *v) {
  (void)tolerance;
  const dense_design *self = x->data;
  tl_cholesky_solve(context, x->p, self->factor, v);
}

tl_design tl_dense_design(tl_context *context, const tl_matrix *x) {
  dense_design *self = TL_NEW(context, dense_design, 1);
  *self = (dense_design){*x, TL_NEW(context, double, tl_offset(x->p, x->p))};
  return (tl_design){.n = x->n,
                     .p = x->p,
                     .slice_rows = tl_slice_rows(x),
                     .entries = (double)x->n * x->p,
                     .data = self,
                     .row_size = row_size,
                     .multiply = multiply,
                     .accumulate = accumulate,
                     .factor = factor,
                     .solve = solve};
}
