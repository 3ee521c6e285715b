/* An orthonormal basis of a matrix's columns, and its rank, by repeated Cholesky factorisation.
 * Each round resolves four more digits of collinearity; well-conditioned columns need one. */
#ifndef TL_LINALG_WHITEN_H
#define TL_LINALG_WHITEN_H

#include "base/context.h"

#include <float.h>
#include <math.h>

/* A column is aliased if what the earlier ones leave of it is below this share of its norm. */
#define TL_ALIAS_TOLERANCE 1e-11

/* The most that may be left of an aliased column: too little of its `own` length to use, or the
 * rounding of the terms that cancelled, whose lengths add up to `magnitude`. */
static inline double tl_alias_remainder(double own, double magnitude) {
  return fmax(TL_ALIAS_TOLERANCE * own, 64 * DBL_EPSILON * magnitude);
}

/* A `magnitude` beyond this calls for accurate sums. */
#define TL_HEAVY_CANCELLATION 1e3

/* Squared norms above this, or below its reciprocal, may have overflowed or underflowed. */
#define TL_SAFE_SQUARE 1e200

typedef struct {
  int rank; /* -1 if x is not finite */
  /* The upper triangle T, p x p, for which X T has orthonormal columns under the weights. For an
   * aliased column, T holds the combination that vanishes, with 1 on the diagonal. */
  tl_matrix transform;
  bool *aliased;
  /* The norm that each column of X T would have if its terms did not cancel. */
  double *magnitude;
} tl_whitening;

/* A whitening that stands in for that of other rows of the same kind. */
typedef struct {
  tl_whitening whitening;
  double weight; /* of the rows that it was made from, summed */
} tl_preconditioner;

/* `weight` may be NULL. */
tl_whitening tl_whiten(tl_context *context, const tl_matrix *x, const double *weight);

/* The same, but slower to call a column aliased: for columns that have passed tl_whiten() on other
 * rows or weights, and may lie just on the other side of its limit here. */
tl_whitening tl_whiten_leniently(tl_context *context, const tl_matrix *x, const double *weight);

/* out = X T, to nearly full precision however much cancels. */
void tl_whiten_rows(tl_context *context, const tl_whitening *whitening, const tl_matrix *x,
                    double *const *out);

/* out = T'v: a gradient, or a row, in the white coordinates. */
void tl_whiten_gradient(const tl_context *context, const tl_whitening *whitening, const double *v,
                        double *out);

/* v = T^-1 v: a step in the white coordinates. No column may be aliased. */
void tl_whiten_step(const tl_context *context, const tl_matrix *transform, double *v);

/* out = start + T v: a step in the original coordinates. `start` may be NULL or `out`. */
void tl_unwhiten_step(const tl_context *context, const tl_whitening *whitening, const double *v,
                      const double *start, double *out);

#endif
