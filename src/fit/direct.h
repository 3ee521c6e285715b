/* Solving on all of a problem's rows, which must have full rank. */
#ifndef TL_FIT_DIRECT_H
#define TL_FIT_DIRECT_H

#include "solver/interior.h"
#include "solver/split.h"

/* By the simplex from `start` and the p rows `basis`. Either may be NULL, or the array in `out`. */
tl_status tl_solve_by_simplex(tl_context *context, const tl_screening *screening,
                              const double *start, const int *basis, tl_solution *out);

/* A point well inside the rows nearest the optimum, by the interior point; NULL if that fails. It
 * lives in the context. `whitening` and `iterations` may each be NULL. */
const double *tl_central_point(tl_context *context, const tl_problem *problem,
                               const tl_whitening *whitening, tl_interior_settings settings,
                               int *iterations);

/* By the simplex, after the interior point or ADMM where that is quicker: for many columns. */
tl_status tl_solve_directly(tl_context *context, const tl_screening *screening, const double *start,
                            tl_solution *out);

#endif
