/* Powell's (1986) estimator for censoring from above at known limits:
 *
 *   minimise over b:  sum_i w_i rho_tau(y_i - min(limit_i, x_i'b)),   y_i <= limit_i.
 *
 * The loss is not convex. Needs finite x and y, and full column rank; a limit may be infinite. */
#ifndef TL_MODEL_POWELL_H
#define TL_MODEL_POWELL_H

#include "base/context.h"

typedef struct {
  tl_matrix x;
  const double *y, *limit;
  const double *weight; /* positive */
  double tau;
  int max_steps, restarts;
} tl_powell;

typedef struct {
  double *coef; /* p, the caller's */
  double loss;
  bool converged;
} tl_powell_fit;

/* Descends from `fit->coef` to a vertex that no move along one of its edges improves, and
 * keeps the lowest of that and the `restarts` descents from points near the best so far. */
tl_status tl_powell_descend(tl_context *context, const tl_powell *problem, tl_powell_fit *fit);

/* The global minimum, by trying every plane through p rows. */
void tl_powell_enumerate(tl_context *context, const tl_powell *problem, tl_powell_fit *fit);

#endif
