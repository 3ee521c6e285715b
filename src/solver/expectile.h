/* Expectile regression (Newey and Powell 1987):
 *   minimise over b:  sum_i w_i |tau - 1{r_i < 0}| r_i^2,   r = y - X b. */
#ifndef TL_SOLVER_EXPECTILE_H
#define TL_SOLVER_EXPECTILE_H

#include "base/context.h"
#include "base/problem.h"

/* The problem has quantile slopes and no pull. `start` is NULL or a nearby point, in which NaN
 * counts as 0. Fills `coef` (NaN where aliased), `loss`, `iterations` and any of `residuals`,
 * `fitted` and `dual`, the loss's derivatives. TL_NOT_FINITE if x or y is not finite. */
tl_status tl_expectile_fit(tl_context *context, const tl_problem *problem, const double *start,
                           tl_solution *out);

#endif
