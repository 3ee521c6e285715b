/* A sparse matrix Z beside dense columns X, as a well-conditioned design of full rank: dependent
 * columns are left out, twins are separated, and X is made orthogonal to Z and to itself. */
#ifndef TL_DESIGN_REDUCED_H
#define TL_DESIGN_REDUCED_H

#include "design/sparse.h"
#include "design/twins.h"

typedef struct {
  tl_twins twins;
  tl_sparse_design *z;    /* of twins.z */
  tl_design design;       /* z, then the `kept` dense columns */
  tl_matrix dense;        /* those columns, each of mean square 1 */
  double **columns;       /* the same, to be written */
  int p, kept;            /* p counts all the original columns: Z's, then X's */
  const double *presence; /* 1 for a row that counts towards the rank, or 0 */
  int *dense_order;       /* X's columns: first those kept, in their order, then the others */
  double **recipe;        /* for each of those: its coefficients on z and X */
  double *length;         /* of each original column */
} tl_reduced;

/* Borrows `presence`. */
tl_status tl_reduce(tl_context *context, const tl_entries *z, const tl_matrix *x,
                    const double *presence, const tl_sparse_library *library, tl_reduced *out);

/* Makes the dense columns orthogonal under `weight`, which is positive on the rows present, so that
 * a direction that only the lightest rows determine has a column of its own. */
tl_status tl_reduced_reweigh(tl_context *context, tl_reduced *reduced, const double *weight);

/* Coefficients of the design to those of the original columns; NaN for those left out. */
void tl_reduced_expand(const tl_reduced *reduced, const double *coef, double *original);

/* A pull on the original columns to one on the design's. Overwrites `original`. */
void tl_reduced_pull(const tl_reduced *reduced, double *original, double *pull);

/* Re-expresses `count` expanded solutions, p values each, so that the NaNs fall on the columns that
 * depend on those of lower `rank`, a permutation of 0, ..., p - 1. TL_NUMERICAL_FAILURE if a column
 * was left out that is only nearly dependent; TL_UNBOUNDED if `pull` favours a dependence. */
tl_status tl_reduced_alias(tl_context *context, const tl_reduced *reduced, const int *rank,
                           const double *pull, int count, double *coef);

#endif
