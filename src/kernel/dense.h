/* Products of dense matrices and vectors over a range of rows, on one thread. Vectors with an
 * entry per row start at the range's first row. linalg/matrix.h has the whole-matrix forms. */
#ifndef TL_KERNEL_DENSE_H
#define TL_KERNEL_DENSE_H

#include "kernel/dispatch.h"

typedef struct {
  double (*dot)(int n, const double *a, const double *b);
  /* y += alpha x */
  void (*add_scaled)(int n, double alpha, const double *x, double *y);
  /* out = a * b, entry by entry; `out` may be either */
  void (*multiply_each)(int n, const double *a, const double *b, double *out);
  /* out = start + alpha X coef; `start` may be NULL for zeros, or `out` itself */
  void (*combine)(const tl_matrix *x, tl_range rows, double alpha, const double *coef,
                  const double *start, double *out);
  /* The same with 26 more bits of precision in the sums; alpha is 1 or -1. */
  void (*combine_accurately)(const tl_matrix *x, tl_range rows, double alpha, const double *coef,
                             const double *start, double *out);
  /* sum += X'v */
  void (*accumulate)(const tl_matrix *x, tl_range rows, const double *v, double *sum);
  /* out += A'B, a column-major a->p x b->p matrix. */
  void (*cross)(const tl_matrix *a, const tl_matrix *b, tl_range rows, double *out);
  /* out += X' diag(weight) X, of which only the upper triangle is meaningful. `weight` may be NULL.
   */
  void (*gram)(const tl_matrix *x, tl_range rows, const double *weight, double *out);
  /* out[j] = X by->column[j], where by->n = x->p. Trailing zeros of `by` cost nothing, so an upper
   * triangle takes half the time. */
  void (*product)(const tl_matrix *x, tl_range rows, const tl_matrix *by, double *const *out);
  /* out = the length of each row of that product */
  void (*product_lengths)(const tl_matrix *x, tl_range rows, const tl_matrix *by, double *out);
  /* to[j][at + k] = X[rows[k], j]. */
  void (*gather)(const tl_matrix *x, const int *rows, int count, double *const *to, int at);
  /* Lists the i at which v is not zero, and counts them. */
  int (*list_nonzeros)(int n, const double *v, int *list);
} tl_dense_kernels;

TL_DECLARE_KERNELS(dense)

#endif
