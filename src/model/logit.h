/* The pass over rows of one Newton step for a weighted logit. */
#ifndef TL_MODEL_LOGIT_H
#define TL_MODEL_LOGIT_H

#include "base/context.h"

typedef struct {
  tl_matrix x;
  const double *sign; /* 1 for a chosen row, else -1 */
  const double *weight;
} tl_logit_problem;

/* At `coef`: each row's `odds` against its outcome, kept finite and positive, and its weighted
 * `curvature`. The p + 1 `sums` are the log likelihood's gradient, and then minus its value. */
void tl_logit_point(tl_context *context, const tl_logit_problem *problem, const double *coef,
                    double *odds, double *curvature, double *sums);

#endif
