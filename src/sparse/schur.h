/* Cholesky factors of sparse symmetric matrices, given as the columns of their upper triangle
 * with rising indices and the diagonal last. */
#ifndef TL_SPARSE_SCHUR_H
#define TL_SPARSE_SCHUR_H

#include "sparse/compressed.h"

/* One pattern, factored many times. The matrices have a diagonal of about 1. */
typedef struct {
  void *data;
  /* False if rounding made the matrix indefinite. */
  bool (*factor)(tl_context *context, void *data, const tl_compressed *upper);
  void (*solve)(tl_context *context, void *data, int p, double *v);
  /* What the columns eliminated before it left of each column's diagonal entry. */
  void (*pivots)(void *data, int p, double *out);
} tl_sparse_cholesky;

/* For matrices that are diagonal but for their first `core` rows and columns, as that of a large
 * factor is: eliminates the diagonal part and factors what it leaves as a dense matrix. */
tl_sparse_cholesky tl_schur_cholesky(tl_context *context, int core);

#endif
