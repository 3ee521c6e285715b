/* Order statistics by partial sorting. No NaNs. */
#ifndef TL_SAMPLE_SELECT_H
#define TL_SAMPLE_SELECT_H

#include "base/context.h"

/* Rearranges v so that v[k] is its k-th smallest, counting from 0, with none larger before it
 * and none smaller after it. Returns v[k]. */
double tl_select(double *v, int n, int k);

/* Roughly the value that a `share` of v, or of its absolute values, lies below: from a sample
 * large enough to put the count on the rarer side within a third, or a fifth if n is large. */
double tl_rough_quantile(tl_context *context, const double *v, int n, double share, bool absolute);

#endif
