/* Weighted order statistics, many at once, without sorting. One pass counts the values into
 * buckets, a second gathers the few buckets that hold a target, and so on until partitioning is
 * cheaper. The time hardly depends on the number of targets. */
#ifndef TL_SAMPLE_LOCATE_H
#define TL_SAMPLE_LOCATE_H

#include "sample/sample.h"

/* `value` is the least at which the cumulative weight reaches `mass`, or the greatest if none
 * does. Without weights `mass` is a rank, from 1. With them, `through` is that cumulative weight.
 */
typedef struct {
  double mass;
  double value, through;
} tl_target;

/* The targets' masses must not fall, and some value must be present. The sample is only read. */
void tl_locate(tl_context *context, const tl_values *sample, tl_target *targets, int count);

#endif
