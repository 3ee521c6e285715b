/* Dense matrices as a whole: making them, and products that use the context's threads. */
#ifndef TL_LINALG_MATRIX_H
#define TL_LINALG_MATRIX_H

#include "linalg/pass.h"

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

/* Copies the upper triangle below the diagonal. */
void tl_mirror_upper(int p, double *a);

/* out = the length of each row of X `by` */
void tl_matrix_product_lengths(tl_context *context, const tl_matrix *x, const tl_matrix *by,
                               double *out);

#endif
