/* Conditional autoregressive quantiles (Engle and Manganelli 2004):
 *
 *   q_t = x_t'b + r q_(t-1),  for t = 1 to n, from a given q_0.
 *
 * Given r, q_t - r^t q_0 is linear in b, on the columns filtered by v_t = x_t + r v_(t-1). So the
 * loss is profiled by exact fits, and only the persistence r, from 0 to 1 - 1/n, is searched. */
#ifndef TL_MODEL_CAVIAR_H
#define TL_MODEL_CAVIAR_H

#include "base/context.h"
#include "base/problem.h"

typedef struct {
  double *coef; /* the caller's: b and then r */
  int count;    /* the values of r that were tried, which rise, and the least loss at each */
  double *persistence, *loss;
} tl_caviar;

/* `problem` holds x, of full rank, and y and the slopes. The profile lives in the context. */
tl_status tl_fit_caviar(tl_context *context, const tl_problem *problem, double first,
                        tl_caviar *out);

#endif
