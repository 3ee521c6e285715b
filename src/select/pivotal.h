/* The score at the true coefficients, whose law is known (Belloni and Chernozhukov 2011). */
#ifndef TL_SELECT_PIVOTAL_H
#define TL_SELECT_PIVOTAL_H

#include "select/model.h"

/* Draws max_j loading_j |sum_i size_i (x_ij - center_j) (tau - 1{U_i <= tau})| for uniform U, from
 * the core's own generator. `size` may be NULL for ones. */
typedef struct {
  const double *size, *center, *loading;
  double tau;
} tl_score_law;

void tl_pivotal_draws(tl_context *context, const tl_features *x, const tl_score_law *law, int draws,
                      double *largest);

#endif
