/* The certificate of an interior point's answer on a reduced design. */
#ifndef TL_FIT_SPARSE_CHECK_H
#define TL_FIT_SPARSE_CHECK_H

#include "base/problem.h"
#include "design/reduced.h"

#include <float.h>
#include <math.h>

/* The last steps are long, so aiming well past the promised gap costs about one more. */
static const double TL_AIMED_GAP = 1e-13;
/* Only the sign of a residual matters beyond this many typical ones. */
static const double TL_DISTANT = 100;

/* Typical sizes on the rows that have two finite slopes, which no outlying response can inflate. */
typedef struct {
  double width, residual, response;
  double median_width; /* which no outlying weight can inflate either */
} tl_sparse_scales;

/* What the residual of a row with this response may be out by. */
static inline double tl_rounding_of(tl_sparse_scales typical, double y) {
  return 64 * DBL_EPSILON * (typical.response + typical.residual + fabs(y));
}

/* The typical residual, or if the fit is exact the least that rounding lets it see. */
static inline double tl_clear_residual(tl_sparse_scales typical) {
  return fmax(typical.residual, tl_rounding_of(typical, 0));
}

typedef struct {
  bool is_optimal; /* X'a + pull is zero up to rounding, and the relative gap is below 1e-10 */
  bool is_tilted;  /* what is left of it could still move the plane to a far outlier */
  tl_sparse_scales typical;
} tl_verdict;

/* `fit` has the design's coefficients, and was solved as a change from those of `origin` (NULL:
 * zero). Improves its duals. If it is optimal, sets its loss, and makes the residuals on the plane
 * zero. */
tl_verdict tl_sparse_check(tl_context *context, const tl_reduced *reduced,
                           const tl_problem *problem, const double *origin, tl_solution *fit);

#endif
