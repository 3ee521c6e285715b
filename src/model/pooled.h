/* The distribution that planes at many levels imply. Given x, the response is x'b(U) for a uniform
 * U, where b is linear between the levels and constant beyond them. Planes may cross. */
#ifndef TL_MODEL_POOLED_H
#define TL_MODEL_POOLED_H

#include "base/context.h"

typedef struct {
  tl_matrix x;
  tl_matrix planes;     /* a column of coefficients for each level */
  const double *levels; /* rising */
} tl_pooled;

/* out[i] = P(response <= y[i] | row i) */
void tl_pooled_ranks(tl_context *context, const tl_pooled *model, const double *y, double *out);

/* out[k] = sum over rows of weight * P(response <= points[k] | row), for `count` rising points. */
void tl_pooled_shares(tl_context *context, const tl_pooled *model, const double *weight,
                      const double *points, int count, double *out);

#endif
