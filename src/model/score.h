/* The smoothed maximum score estimator (Horowitz 1992; Kordas 2006):
 *
 *   maximise over unit vectors b:  sum_i gain_i K(x_i'b / h),
 *
 * K being the distribution function of the biweight kernel on [-1, 1]. X should be whitened. */
#ifndef TL_MODEL_SCORE_H
#define TL_MODEL_SCORE_H

#include "base/context.h"

typedef struct {
  tl_matrix x;
  const double *gain;
  double bandwidth;
} tl_score;

/* Climbs from each of the `count` columns of `coef` to a local maximum, on the threads. Overwrites
 * them, and gives each one's `value`. */
tl_status tl_score_climb(tl_context *context, const tl_score *problem, int count, double *coef,
                         double *value);

#endif
