/* Cholesky factors of sparse symmetric matrices, given as the columns of their upper triangle
 * with rising indices and the diagonal last. */
#ifndef TL_SPARSE_SCHUR_H
#define TL_SPARSE_SCHUR_H

#include "sparse/compressed.h"

/* One pattern, factored many times. The matrices have a diagonal of about 1. */
typedef struct {
  void *data;
  /* False if rounding made the matrix indefinite. May overwrite its values, and borrow them. */
  bool (*factor)(tl_context *context, void *data, const tl_compressed *upper);
  void (*solve)(tl_context *context, void *data, int p, double *v);
  /* What the columns eliminated before it left of each column's diagonal entry. */
  void (*pivots)(void *data, int p, double *out);
} tl_sparse_cholesky;

/* A dependent column's pivot is proportional to a ridge on the diagonal, so two ridges tell it from
 * the others: this share of the diagonal, and that many times more. */
static const double TL_PROBE_RIDGE = 1e-13, TL_PROBE_GROWTH = 100;

static inline bool tl_pivot_is_dependent(double first, double second) {
  return first == 0 || second > 10 * first;
}

/* For the matrices of sparse/gram.h, which are block diagonal but for their first `core` rows and
 * columns: eliminates the blocks, and factors what they leave as a dense matrix. */
tl_sparse_cholesky tl_schur_cholesky(tl_context *context, int core);

#endif
