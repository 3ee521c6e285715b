/* Powell's (1986) estimator for censoring from above at known limits:
 *
 *   minimise over b:  sum_i w_i rho_tau(y_i - min(limit_i, x_i'b)),   y_i <= limit_i.
 *
 * The loss is not convex. Needs finite x and y, and full column rank; a limit may be infinite. */
#ifndef TL_MODEL_POWELL_H
#define TL_MODEL_POWELL_H

#include "base/context.h"

/* The relative fall in loss that counts as progress. */
#define TL_POWELL_PROGRESS 1e-11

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

/* `residual` is y_i - x_i'b. */
static inline double tl_powell_row_loss(const tl_powell *problem, int i, double residual) {
  const double least = problem->y[i] - problem->limit[i], r = residual > least ? residual : least;
  return problem->weight[i] * r * (problem->tau - (r < 0));
}

/* Descends from `fit->coef` to a vertex that no move along one of its edges improves, and
 * keeps the lowest of that and the `restarts` descents from points near the best so far. */
tl_status tl_powell_descend(tl_context *context, const tl_powell *problem, tl_powell_fit *fit);

/* These two take the result of a descent, and replace it if they find a lower loss. */

/* The global minimum, by searching the line of planes through each p - 1 rows. Takes time in
 * proportion to n choose(n, p - 1). */
tl_status tl_powell_enumerate(tl_context *context, const tl_powell *problem, tl_powell_fit *fit);

/* The best of `starts` descents from planes through p random rows. Earlier rows are drawn more
 * often, so those nearest the plane of `fit` should come first. */
tl_status tl_powell_exchange(tl_context *context, const tl_powell *problem, int starts,
                             tl_powell_fit *fit);

#endif
