/* The Frisch-Newton interior point (Portnoy and Koenker 1997) with Mehrotra's (1992) corrector,
 * for the problem of base/problem.h on any design. Needs finite data. */
#ifndef TL_SOLVER_INTERIOR_H
#define TL_SOLVER_INTERIOR_H

#include "base/problem.h"
#include "design/design.h"

typedef struct {
  const double *start; /* p values near the answer; NULL starts from least squares */
  double gap;          /* the duality gap to reach, as a share of the rows' costs */
  int max_iterations;  /* 0: a limit that no solvable problem should meet */
} tl_interior_settings;

/* Fills `coef` and `iterations` of `out`, and `residuals`, `fitted`, `loss` and `dual` where it
 * has room for them. The answer is near the centre of the optimal set, so no residual is exactly
 * zero. On TL_ITERATION_LIMIT or TL_NUMERICAL_FAILURE `out` holds the last iterate, which is
 * finite; infeasible and unbounded problems end in one of those. Frees what it allocates. */
tl_status tl_interior_solve(tl_context *context, const tl_problem *problem,
                            const tl_interior_settings *settings, tl_solution *out);

/* The same with `x` in place of the problem's matrix. */
tl_status tl_interior_solve_on(tl_context *context, const tl_design *x, const tl_problem *problem,
                               const tl_interior_settings *settings, tl_solution *out);

#endif
