/* Fits whose rows stand once for each of several levels, or above constraints. The levels are
 * screened side by side, so that only the rows near the planes are ever copied into one problem. */
#ifndef TL_FIT_STACK_H
#define TL_FIT_STACK_H

#include "base/context.h"
#include "base/problem.h"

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

#endif
