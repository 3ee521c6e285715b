/* Many candidate columns, dense or sparse, of which a fit uses a few. They are read in place: only
 * a column that is asked for is ever made dense. Results are the same at any thread count. */
#ifndef TL_DESIGN_FEATURES_H
#define TL_DESIGN_FEATURES_H

#include "base/context.h"

typedef struct {
  int n, p;
  const double *const *column; /* the dense columns, or NULL for... */
  const int *start, *row;      /* ...compressed sparse ones */
  const double *value;
} tl_features;

/* Weighted means, and standard deviations that divide by the total weight. */
typedef struct {
  double total;
  int rows; /* those of positive weight */
  double *mean, *sd;
} tl_moments;

/* Column j, in place or written to the n values of `room`. Column p is the intercept's. */
const double *tl_features_column(const tl_features *x, int j, double *room);

/* Some columns as a matrix, which lives in the context. */
tl_matrix tl_features_matrix(tl_context *context, const tl_features *x, const int *which,
                             int count);

/* out[k] = X' v->column[k] */
void tl_features_cross(tl_context *context, const tl_features *x, const tl_matrix *v,
                       double *const *out);

/* Fills `out` with arrays from the context. A constant column has an sd of exactly 0. `weight`
 * may be NULL. TL_NOT_FINITE if x is not finite. */
tl_status tl_features_moments(tl_context *context, const tl_features *x, const double *weight,
                              tl_moments *out);

#endif
