/* What the interior-point solver needs of an n x p design X, however it is stored. */
#ifndef TL_DESIGN_DESIGN_H
#define TL_DESIGN_DESIGN_H

#include "base/context.h"

typedef struct tl_design tl_design;

/* Tolerances of `solve`: for a guess, and for an answer that one refinement makes exact. */
static const double TL_ROUGH_SOLVE = 1e-3, TL_FINE_SOLVE = 1e-10;

/* The products are safe in threads; their vectors with an entry per row start at the range's
 * first row. `factor` and `solve` are called from the thread that made the design. */
struct tl_design {
  int n, p;
  int slice_rows; /* rows to a task: a multiple of TL_BLOCK_ROWS that depends on X alone */
  double entries; /* multiply-adds in one product */
  void *data;

  /* The sum of the absolute values in one row */
  double (*row_size)(const tl_design *x, int row);
  /* out = X coef */
  void (*multiply)(const tl_context *context, const tl_design *x, tl_range rows, const double *coef,
                   double *out);
  /* sum += X'v */
  void (*accumulate)(const tl_context *context, const tl_design *x, tl_range rows, const double *v,
                     double *sum);
  /* Factors X' diag(weight) X. Directions that rounding has swamped are left out or damped. */
  tl_status (*factor)(tl_context *context, const tl_design *x, const double *weight);
  /* v = (X' diag(weight) X)^-1 v, by the latest factor. An iterative method may leave the relative
   * error `tolerance` in the fitted values X v. */
  void (*solve)(tl_context *context, const tl_design *x, double tolerance, double *v);
};

/* Lives in `context` and borrows the columns of `x`. */
tl_design tl_dense_design(tl_context *context, const tl_matrix *x);

#endif
