/* Sparse designs, alone or beside dense columns. */
#ifndef TL_DESIGN_SPARSE_H
#define TL_DESIGN_SPARSE_H

#include "design/design.h"
#include "sparse/crossed.h"
#include "sparse/schur.h"

/* A general sparse Cholesky, for designs that leave more than `largest_core` columns once the
 * blocks of sparse/gram.h are eliminated, and that sparse/crossed.h does not take. */
typedef struct {
  tl_sparse_cholesky cholesky;
  int largest_core;
} tl_sparse_library;

/* Column j of the design is column gram.order[j] of the matrix that it was made from. */
typedef struct {
  tl_design design;
  tl_sparse_gram gram;
  tl_crossed *crossed; /* if not NULL, it solves in place of `cholesky` and `scale` */
  tl_sparse_cholesky cholesky;
  bool *left_out; /* solves give these columns zero */
  double *scale;  /* of the latest factor: what brings each column to unit length, or 0 */
} tl_sparse_design;

tl_sparse_design *tl_sparse_design_new(tl_context *context, const tl_entries *z,
                                       const tl_sparse_library *library);

/* Leaves out enough columns for the rest to be independent on the rows with weight, and factors.
 * It works from Z'Z, so a column that is within about 1e-6 of the others may be left out too. */
tl_status tl_sparse_design_reduce(tl_context *context, tl_sparse_design *z, const double *weight);

/* The columns of `z` followed by those of `x`. Borrows both. */
tl_design tl_bordered_design(tl_context *context, const tl_sparse_design *sparse,
                             const tl_matrix *x);

/* Weighted least squares by the latest factor, refined: replaces v by its residual, and adds the
 * coefficients to `coef`. */
void tl_design_project(tl_context *context, const tl_design *z, const double *weight, double *v,
                       double *coef);

#endif
