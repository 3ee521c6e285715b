/* Quantiles or expectiles of every column of a matrix, in every group of its rows. */
#ifndef TL_SAMPLE_GROUPS_H
#define TL_SAMPLE_GROUPS_H

#include "sample/quantile.h"

typedef struct {
  tl_matrix x;
  const double *weight; /* NULL: all 1 */
  const int *group;     /* from 1 to `groups`, anything else leaving a row out; NULL: one group */
  int groups;
  bool expectiles; /* instead of the query's rule */
  bool skip_missing;
  double empty; /* the result for a sample without values */
  tl_quantile_query query;
} tl_samples;

/* The numbers that each sample gives. */
static inline int tl_results_per_sample(const tl_samples *samples) {
  const bool both_ends = !samples->expectiles && samples->query.rule == TL_QUANTILE_SET;
  return samples->query.count * (both_ends ? 2 : 1);
}

/* Fills `out` by level, then column, then group. TL_NOT_FINITE means a weight that is negative or
 * not finite, or a missing value that is not to be skipped. */
tl_status tl_describe_samples(tl_context *context, const tl_samples *samples, double *out);

#endif
