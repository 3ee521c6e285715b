/* Fits whose rows stand once for each of several levels, or above constraints. The levels are
 * screened side by side, so that only the rows near the planes are ever copied into one problem. */
#ifndef TL_FIT_STACK_H
#define TL_FIT_STACK_H

#include "base/context.h"
#include "base/problem.h"
#include "design/sparse.h"

typedef struct {
  tl_matrix x;
  const double *y, *weight; /* `weight` may be NULL */
  int levels;
  const double *tau, *level_weight;
  bool intercepts;      /* does each level get one, before the slopes that they share? */
  tl_matrix constraint; /* constraint b >= bound; it may have no rows */
  const double *bound;
} tl_stack;

static inline int tl_stack_width(const tl_stack *stack) {
  return stack->x.p + (stack->intercepts ? stack->levels : 0);
}

/* Fills the coefficients, NaN where aliased; the n residuals of each level in turn; the loss and
 * the iterations. */
tl_status tl_fit_stack(tl_context *context, const tl_stack *stack, tl_solution *out);

typedef struct {
  const double *coef;        /* of each level in turn, fitted alone under the constraints */
  double slack;              /* a crossing or a residual up to this is rounding */
  tl_sparse_library library; /* for many levels times many columns */
} tl_separate_fits;

/* Gives each level its own coefficients, which meet the constraints and keep its plane below the
 * next at every row with weight. Needs rising levels, no `intercepts` and no aliased column. If the
 * separate fits do not cross, they are the answer and `out` is not filled. */
tl_status tl_fit_noncrossing(tl_context *context, const tl_stack *stack,
                             const tl_separate_fits *separate, tl_solution *out, bool *crossed);

#endif
