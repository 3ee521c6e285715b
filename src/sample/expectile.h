/* Sample expectiles (Newey and Powell 1987): the e at which
 *   tau sum w max(x - e, 0) = (1 - tau) sum w max(e - x, 0). */
#ifndef TL_SAMPLE_EXPECTILE_H
#define TL_SAMPLE_EXPECTILE_H

#include "sample/sample.h"

/* `census` is the sample's, and counts at least one value. Levels 0 and 1 give the extremes.
 * TL_NUMERICAL_FAILURE means that a sum overflowed. */
tl_status tl_sample_expectiles(tl_context *context, const tl_values *sample,
                               const tl_census *census, const double *levels, int count,
                               double *out);

/* sum w |tau - 1{x < centre}| (x - centre)^2, which the expectile minimises. */
double tl_expectile_loss_about(tl_context *context, const tl_values *sample, double tau,
                               double centre);

#endif
