/* The pass over X that checks the Karush-Kuhn-Tucker conditions. A group's `norm` is the length of
 * its standardised gradient over its penalty factor. Its coefficients stay at zero while
 * norm <= lambda * mix * the total weight. */
#ifndef TL_SELECT_GRADIENTS_H
#define TL_SELECT_GRADIENTS_H

#include "design/sketch.h"
#include "select/path.h"
#include "select/working.h"

typedef enum { TL_OUTSIDE, TL_INSIDE, TL_BARRED } tl_membership;

typedef struct {
  const tl_working *working;
  const tl_penalty *penalty;
  tl_membership *membership; /* one a group, kept by the caller */
  double *norm;              /* one a group */
  double *gradient, *center, *per_scale, *magnitude;
  tl_sketch sketch; /* unused if it has no bytes */
} tl_gradients;

/* Lives in the context. `passes` is about how many there will be. */
tl_gradients tl_gradients_new(tl_context *context, const tl_working *working,
                              const tl_penalty *penalty, int passes);

/* Measures at the working set's scores. A norm is exact if it is above `level` and its group is
 * outside the working set, and otherwise may be rough. */
void tl_gradients_measure(tl_context *context, tl_gradients *gradients, double level);

#endif
