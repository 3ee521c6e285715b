/* The pass over X: how hard the loss presses on each group of columns. A group's pressure is the
 * length of its standardised gradient over its factor, and it stays at zero while that is at most
 * lambda * mix * the total weight. */
#ifndef TL_SELECT_PRESSURE_H
#define TL_SELECT_PRESSURE_H

#include "design/sketch.h"
#include "select/path.h"
#include "select/working.h"

typedef enum { TL_OUTSIDE, TL_INSIDE, TL_BARRED } tl_membership;

typedef struct {
  const tl_working *working;
  const tl_penalty *penalty;
  tl_membership *membership; /* one a group, kept by the caller */
  double *value;             /* one a group */
  double *gradient, *center, *per_scale, *magnitude;
  tl_sketch sketch; /* unused if it has no bytes */
} tl_pressure;

/* Lives in the context. `passes` is about how many there will be. */
tl_pressure tl_pressure_new(tl_context *context, const tl_working *working,
                            const tl_penalty *penalty, int passes);

/* Measures at the working set's scores. A value is exact if it is above `level` and its group is
 * outside the working set, and otherwise may be rough. */
void tl_pressure_measure(tl_context *context, tl_pressure *pressure, double level);

#endif
