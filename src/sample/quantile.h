/* Sample quantiles by the definitions of Hyndman and Fan (1996) and of NumPy.
 *
 * With weights, the lightest value counts as one observation and the others in proportion. Each
 * definition reads its place from that count, and interpolation takes the mean of the weighted
 * quantile function over one observation's width, which spans at most two values. */
#ifndef TL_SAMPLE_QUANTILE_H
#define TL_SAMPLE_QUANTILE_H

#include "sample/sample.h"

/* R/native-sample.R names these, in this order. */
typedef enum {
  TL_INVERTED_CDF,
  TL_AVERAGED_INVERTED_CDF,
  TL_CLOSEST_OBSERVATION,
  TL_INTERPOLATED_INVERTED_CDF,
  TL_HAZEN,
  TL_WEIBULL,
  TL_LINEAR,
  TL_MEDIAN_UNBIASED,
  TL_NORMAL_UNBIASED,
  TL_LOWER,
  TL_HIGHER,
  TL_MIDPOINT,
  TL_NEAREST,
  TL_QUANTILE_SET,   /* all the lower ends of the check loss's minimisers, then the upper ends */
  TL_ORDER_STATISTIC /* the levels are ranks from 1; no weights */
} tl_quantile_rule;

typedef struct {
  tl_quantile_rule rule;
  const double *levels; /* not falling, from 0 to 1 */
  int count;
  double rank_fuzz; /* without weights, the first three rules round ranks up by this share */
} tl_quantile_query;

/* `census` is the sample's, and counts at least one value. */
void tl_sample_quantiles(tl_context *context, const tl_values *sample, const tl_census *census,
                         const tl_quantile_query *query, double *out);

#endif
