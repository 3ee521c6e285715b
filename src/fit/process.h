/* The whole quantile process by parametric pivoting (Koenker and d'Orey 1987). */
#ifndef TL_FIT_PROCESS_H
#define TL_FIT_PROCESS_H

#include "base/context.h"
#include "base/problem.h"

/* The levels at which the plane changes, from 0 to 1. Each plane is optimal up to the next level,
 * and the last repeats the one before. The arrays live in the context. */
typedef struct {
  int count;
  double *tau, *loss;
  double *coef; /* p x count; NaN for an aliased column */
} tl_process;

/* Of the problem's slopes only the weights are used. If `dual` is given, it gets the duals at the
 * `count` levels that an earlier call found, n each, scaled to lie between 0 and 1. */
tl_status tl_fit_process(tl_context *context, const tl_problem *problem, tl_process *out,
                         double *dual);

#endif
