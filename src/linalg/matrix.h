/* Dense matrices as a whole: making them, and products that use the context's threads. Sums are
 * taken over fixed blocks in a fixed order, so they are the same at any thread count. */
#ifndef TL_LINALG_MATRIX_H
#define TL_LINALG_MATRIX_H

#include "base/context.h"

/* Rows that a pass handles at a time, so that their vectors stay in the nearest cache. */
enum { TL_BLOCK_ROWS = 512 };

/* p uninitialised, aligned columns with room for n rows, rounded up to whole vectors. */
double **tl_columns_new(tl_context *context, int n, int p);

static inline tl_matrix tl_matrix_of(double *const *columns, int n, int p) {
  return (tl_matrix){n, p, (const double *const *)columns};
}

/* A view of a column-major array. */
tl_matrix tl_matrix_view(tl_context *context, const double *values, int n, int p);

/* A view of some columns. */
tl_matrix tl_matrix_columns(tl_context *context, const tl_matrix *x, const int *which, int count);

/* A copy of some rows. */
tl_matrix tl_matrix_rows(tl_context *context, const tl_matrix *x, const int *which, int count);

/* A copy of some entries of v, or NULL if v is. */
double *tl_vector_rows(tl_context *context, const double *v, const int *which, int count);

bool tl_vector_is_finite(const double *v, int n);

/* out = start + alpha X coef; `start` may be NULL for zeros, or `out` itself. */
void tl_matrix_combine(tl_context *context, const tl_matrix *x, double alpha, const double *coef,
                       const double *start, double *out);

/* The same with 26 more bits of precision in the sums; alpha is 1 or -1. */
void tl_matrix_combine_accurately(tl_context *context, const tl_matrix *x, double alpha,
                                  const double *coef, const double *start, double *out);

/* sum += X'v */
void tl_matrix_accumulate(tl_context *context, const tl_matrix *x, const double *v, double *sum);

/* out[j] = X by->column[j] */
void tl_matrix_product(tl_context *context, const tl_matrix *x, const tl_matrix *by,
                       double *const *out);

/* gram = X' diag(weight) X, p x p with both triangles filled; `weight` may be NULL. */
void tl_matrix_gram(tl_context *context, const tl_matrix *x, const double *weight, double *gram);

/* A pass over the rows is cut into at most TL_MAX_SLICES slices, one task each.
 * This is the rows in a slice: a multiple of 64 that depends on the matrix alone. */
enum { TL_MAX_SLICES = 32 };
int tl_slice_rows(const tl_matrix *x);

#endif
