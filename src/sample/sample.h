/* Whole samples: passes that use the context's threads and give the same sums at any count of
 * them. kernel/sample.h says which values are absent or missing. */
#ifndef TL_SAMPLE_SAMPLE_H
#define TL_SAMPLE_SAMPLE_H

#include "kernel/sample.h"

/* Borrowed; `weight` is NULL for ones. */
typedef struct {
  int n;
  const double *x, *weight;
} tl_values;

static inline tl_values tl_values_in(const tl_values *sample, tl_range rows) {
  return (tl_values){rows.count, sample->x + rows.from,
                     sample->weight ? sample->weight + rows.from : NULL};
}

/* How many of n values one task of a pass takes: it depends on n alone. */
int tl_values_per_slice(int n);

tl_census tl_take_census(tl_context *context, const tl_values *sample);

/* Tallies the sample against each column of `cuts`, which has n rows, or one for constants. */
void tl_tally_against(tl_context *context, const tl_values *sample, const tl_matrix *cuts,
                      tl_tally *tallies);

#endif
