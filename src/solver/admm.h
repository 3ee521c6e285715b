/* The alternating direction method of multipliers (Boyd et al. 2011) for the problem
 * of base/problem.h. It factors once, where the interior point does so at every step, and so comes
 * near the optimum sooner when the columns are very many. */
#ifndef TL_SOLVER_ADMM_H
#define TL_SOLVER_ADMM_H

#include "base/problem.h"
#include "linalg/whiten.h"

/* A plane round which few rows still change sides, from a `rough` one; NULL if that takes too long
 * or a slope is infinite. It lives in the context. `offered` is NULL, or a whitening that may be
 * the rows' own. */
const double *tl_admm_point(tl_context *context, const tl_problem *problem,
                            const tl_whitening *offered, const double *rough);

#endif
