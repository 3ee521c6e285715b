/* The certificate of an interior point's answer on a reduced design. */
#ifndef TL_FIT_SPARSE_CHECK_H
#define TL_FIT_SPARSE_CHECK_H

#include "base/problem.h"
#include "design/reduced.h"

typedef struct {
  bool is_balanced; /* X'a + pull is zero, up to rounding */
  bool is_optimal;  /* and the relative duality gap is below 1e-10 */
  double reach;     /* if not: a residual beyond this size has the right sign */
} tl_verdict;

/* `fit` has the design's coefficients, and was solved as a change from those of `origin`. Improves
 * its duals. If it is optimal, sets its loss, and makes the residuals on the plane zero. */
tl_verdict tl_sparse_check(tl_context *context, const tl_reduced *reduced,
                           const tl_problem *problem, const double *origin, tl_solution *fit);

#endif
