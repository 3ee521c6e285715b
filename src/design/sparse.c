#include "design/sparse.h"

#include "kernel/dense.h"
#include "linalg/matrix.h"

#include <math.h>
#include <string.h>

enum { LEAST_SLICE_ROWS = 8192, SCATTER_COST = 4, MAX_REFINEMENTS = 8 };

/* Shares of the diagonal that are added to it, so that rounding leaves the matrix definite. */
static const double LEAST_RIDGE = 1e-15, RIDGE_GROWTH = 30, MOST_RIDGE = 1e-7;
/* Rows times border columns that take as long as the dense factor of the usual largest core. */
static const double BORDER_ENTRIES = 2e6;
/* Refinement ends when it changes the fitted values by less than this share of the residuals. */
static const double REFINED = 1e-9;

static double row_size(const tl_design *x, int row) {
  const tl_compressed *rows = &((const tl_sparse_design *)x->data)->gram.rows;
  double size = 0;
  for (int e = rows->start[row]; e < rows->start[row + 1]; e++)
    size += fabs(tl_compressed_value(rows, e));
  return size;
}

static void multiply(const tl_context *context, const tl_design *x, tl_range rows,
                     const double *coef, double *out) {
  (void)context;
  tl_compressed_multiply(&((const tl_sparse_design *)x->data)->gram.rows, rows, coef, out);
}

static void accumulate(const tl_context *context, const tl_design *x, tl_range rows,
                       const double *v, double *sum) {
  (void)context;
  tl_compressed_accumulate(&((const tl_sparse_design *)x->data)->gram.rows, rows, v, sum);
}

/* The Gram matrix of the columns at unit length, but for its diagonal. */
static void assemble(tl_context *context, const tl_sparse_design *z, const double *weight) {
  const tl_compressed *upper = &z->gram.upper;
  tl_sparse_gram_fill(context, &z->gram, weight);
  for (int j = 0; j < upper->lines; j++) {
    const int last = upper->start[j + 1] - 1;
    const bool counts = upper->value[last] > 0 && !z->left_out[j];
    z->scale[j] = counts ? 1 / sqrt(upper->value[last]) : 0;
    for (int e = upper->start[j]; e < last; e++)
      upper->value[e] *= z->scale[j] * z->scale[upper->index[e]];
  }
}

/* Raises the ridge until the factorisation succeeds. */
static tl_status factor_with_ridge(tl_context *context, const tl_sparse_design *z,
                                   const double *weight, double *ridge) {
  const tl_compressed *upper = &z->gram.upper;
  while (*ridge < MOST_RIDGE) {
    assemble(context, z, weight);
    for (int j = 0; j < upper->lines; j++) upper->value[upper->start[j + 1] - 1] = 1 + *ridge;
    if (z->cholesky.factor(context, z->cholesky.data, upper)) return TL_OK;
    *ridge *= RIDGE_GROWTH;
  }
  return TL_NUMERICAL_FAILURE;
}

static tl_status factor(tl_context *context, const tl_design *x, const double *weight) {
  double ridge = LEAST_RIDGE;
  return factor_with_ridge(context, x->data, weight, &ridge);
}

static void solve(tl_context *context, const tl_design *x, double tolerance, double *v) {
  (void)tolerance;
  const tl_sparse_design *z = x->data;
  tl_dense(context)->multiply_each(x->p, v, z->scale, v);
  z->cholesky.solve(context, z->cholesky.data, x->p, v);
  tl_dense(context)->multiply_each(x->p, v, z->scale, v);
}

static tl_status factor_crossed(tl_context *context, const tl_design *x, const double *weight) {
  tl_crossed_factor(context, ((const tl_sparse_design *)x->data)->crossed, weight, NULL);
  return TL_OK;
}

static void solve_crossed(tl_context *context, const tl_design *x, double tolerance, double *v) {
  tl_crossed_solve(context, ((const tl_sparse_design *)x->data)->crossed, tolerance, v);
}

/* Each slice of rows has its own sums, one a column, so it should have more rows than that. */
static int slice_rows(const tl_entries *z) {
  const int rows = tl_max(tl_max(LEAST_SLICE_ROWS, z->p), tl_block_count(z->n, TL_MAX_SLICES));
  return tl_block_count(rows, TL_BLOCK_ROWS) * TL_BLOCK_ROWS;
}

/* A dense factor's time goes with the cube of the core, and that of conjugate gradients with the
 * rows times the columns that neither of the two factors has. */
static double largest_dense_core(const tl_sparse_gram *gram, int nodes,
                                 const tl_sparse_library *library) {
  const double border = nodes > 0 ? gram->core - nodes : 0;
  return library->largest_core * cbrt(1 + border * gram->columns.length / BORDER_ENTRIES);
}

tl_sparse_design *tl_sparse_design_new(tl_context *context, const tl_entries *z,
                                       const tl_sparse_library *library) {
  tl_sparse_design *self = TL_NEW(context, tl_sparse_design, 1);
  self->design = (tl_design){.n = z->n,
                             .p = z->p,
                             .slice_rows = slice_rows(z),
                             .entries = (double)SCATTER_COST * z->count,
                             .data = self,
                             .row_size = row_size,
                             .multiply = multiply,
                             .accumulate = accumulate,
                             .factor = factor,
                             .solve = solve};
  self->gram = tl_sparse_gram_new(context, z);
  self->left_out = TL_ZEROS(context, bool, z->p);
  const int nodes =
      self->gram.core > library->largest_core ? tl_crossed_number(context, &self->gram) : 0;
  const bool is_small = self->gram.core <= largest_dense_core(&self->gram, nodes, library);
  self->crossed = nodes > 0 && !is_small ? tl_crossed_new(context, &self->gram, nodes) : NULL;
  if (self->crossed) {
    self->design.factor = factor_crossed;
    self->design.solve = solve_crossed;
    return self;
  }
  tl_sparse_gram_analyse(context, &self->gram);
  self->cholesky = is_small ? tl_schur_cholesky(context, self->gram.core) : library->cholesky;
  self->scale = TL_NEW(context, double, z->p);
  return self;
}

static tl_status leave_out_dependent(tl_context *context, tl_sparse_design *z,
                                     const double *weight) {
  const int p = z->design.p;
  double **pivots = tl_columns_new(context, p, 2), ridge = TL_PROBE_RIDGE;
  for (int k = 0; k < 2; k++) {
    const tl_status status = factor_with_ridge(context, z, weight, &ridge);
    if (status != TL_OK) return status;
    z->cholesky.pivots(z->cholesky.data, p, pivots[k]);
    ridge *= TL_PROBE_GROWTH;
  }
  for (int j = 0; j < p; j++)
    z->left_out[j] = z->scale[j] == 0 || tl_pivot_is_dependent(pivots[0][j], pivots[1][j]);
  return TL_OK;
}

tl_status tl_sparse_design_reduce(tl_context *context, tl_sparse_design *z, const double *weight) {
  const tl_status status = z->crossed ? tl_crossed_reduce(context, z->crossed, weight, z->left_out)
                                      : leave_out_dependent(context, z, weight);
  return status == TL_OK ? z->design.factor(context, &z->design, weight) : status;
}

void tl_design_project(tl_context *context, const tl_design *z, const double *weight, double *v,
                       double *coef) {
  const tl_dense_kernels *dense = tl_dense(context);
  const tl_mark mark = tl_mark_now(context);
  const tl_range all = {0, z->n};
  double *change = TL_NEW(context, double, z->p), *scratch = TL_NEW(context, double, z->n);
  double moved = INFINITY;
  for (int pass = 0; pass < MAX_REFINEMENTS; pass++) {
    dense->multiply_each(z->n, weight, v, scratch);
    const double left = dense->dot(z->n, scratch, v);
    z->accumulate(context, z, all, scratch, memset(change, 0, (size_t)z->p * sizeof *change));
    z->solve(context, z, pass == 0 ? TL_FINE_SOLVE : TL_ROUGH_SOLVE, change);
    z->multiply(context, z, all, change, scratch);
    dense->add_scaled(z->n, -1, scratch, v);
    dense->add_scaled(z->p, 1, change, coef);
    tl_poll(context);
    dense->multiply_each(z->n, scratch, scratch, scratch);
    const double before = moved;
    moved = dense->dot(z->n, scratch, weight);
    if (moved <= REFINED * REFINED * left || moved > before / 4) break;
  }
  tl_release(context, mark);
}
